"""A density of the user's own has SciPy's draws, quantiles and means, or says that it has none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen.library.distributions.custom import DensityError, IntegrationError
from stangen.library.distributions.integrals import integrated, summed
from stangen.library.distributions.point_masses import distribution_of
from stangen.library.distributions.wrappers import Truncated

NORMAL = "-((y - m)/s)^2/2 - log(s) - log(2*pi())/2"
STUDENT = "-lbeta(a/2, 0.5) - log(s*sqrt(a)) - (a + 1)/2*log1p(((y - m)/s)^2/a)"
GAMMA = "(a - 1)*log((y - m)/s) - (y - m)/s - lgamma(a) - log(s), lower=m"
BETA = "(a - 1)*log(y) + (s - 1)*log1m(y) - lbeta(a, s), lower=0, upper=1"
POISSON = "y*log(m) - m - lfactorial(y), discrete=true"
TWO_MODES = "log(0.3*exp(-(y - m)^2/2) + 0.7*exp(-((y - a)/s)^2/2)/s) - log(2*pi())/2"
YULE = "log(a) + lbeta(y, a + 1), discrete=true, lower=1"
SHARES = np.array([1e-5, 0.02, 0.29, 0.5, 0.81, 0.999, 1 - 1e-6])[:, None]


def written(density, **values):
    text = f"y ~ custom({density}); params {', '.join(values)}"
    (component,) = stangen.Model(text).compiled.spec.outcomes[0].components
    arguments = {
        p.name: np.atleast_2d(values[p.meaning]) * 1.0 for p in component.family.parameters
    }
    return distribution_of(component.family, **arguments)


class Blend:
    def __init__(self, *parts):
        self.parts = parts

    def cdf(self, y):
        return sum(share * part.cdf(y) for share, part in self.parts)

    def mean(self):
        return sum(share * part.mean() for share, part in self.parts)

    def var(self):
        return sum(w * (p.var() + (p.mean() - self.mean()) ** 2) for w, p in self.parts)


def two_modes(m, a, s):
    return Blend((0.3, stats.norm(m)), (0.7, stats.norm(a, s)))


CONTINUOUS = {
    "milliseconds": (NORMAL, {"m": [500, 900], "s": [50, 200]}, lambda m, s: stats.norm(m, s)),
    "narrow and far": (NORMAL, {"m": [1e9, -3e5], "s": [1, 1e-3]}, lambda m, s: stats.norm(m, s)),
    "any unit": (NORMAL, {"m": [0, 0], "s": [1e-12, 1e12]}, lambda m, s: stats.norm(m, s)),
    "a peak that no term shows": (
        "-(y*y - 2*y*m + m^2)/(2*s^2) - log(s) - log(2*pi())/2",
        {"m": [300, -40], "s": [0.5, 0.1]},
        lambda m, s: stats.norm(m, s),
    ),
    "heavy tails": (
        STUDENT,
        {"a": [2.2, 3, 30], "m": 700, "s": 2},
        lambda a, m, s: stats.t(a, m, s),
    ),
    "a pole at a shift": (
        GAMMA,
        {"a": [0.05, 0.6, 1e5], "m": [0, 300, -2], "s": 40},
        lambda a, m, s: stats.gamma(a, m, s),
    ),
    "poles at both ends": (BETA, {"a": [0.1, 200], "s": [0.7, 3]}, lambda a, s: stats.beta(a, s)),
    "two modes": (
        TWO_MODES,
        {"m": [0, 1000, 5e4], "a": [3, 1500, -7], "s": [1, 0.01, 90]},
        two_modes,
    ),
    "a kink": (
        "-abs(y - m)/s - log(2*s)",
        {"m": [0.3, 800], "s": [0.01, 70]},
        lambda m, s: stats.laplace(m, s),
    ),
    "a jump": (
        "log(ifelse(y < m, 0.3/m, 0.7/(s - m))), lower=0, upper=s",
        {"m": 0.2, "s": 5.0},
        lambda m, s: Blend((0.3, stats.uniform(0, m)), (0.7, stats.uniform(m, s - m))),
    ),
    "only an upper end": (
        "(y - m)/s - log(s), upper=m",
        {"m": [-4, 60], "s": 3},
        lambda m, s: stats.weibull_max(1, m, s),
    ),
    "a long right tail": (
        "-((log(y) - m)/s)^2/2 - log(y*s) - log(2*pi())/2, lower=0",
        {"m": [6, -20], "s": [0.01, 4]},
        lambda m, s: stats.lognorm(s, 0, np.exp(m)),
    ),
}
COUNTS = {
    "small and huge": (POISSON, {"m": [1e-3, 4, 520, 1e7]}, lambda m: stats.poisson(m)),
    "narrow and large": (
        "lchoose(s, y) + y*log(m) + (s - y)*log1m(m), discrete=true, upper=3000",
        {"m": [0.999, 0.5], "s": 3000},
        lambda m, s: stats.binom(s, m),
    ),
    "a power's tail": (YULE, {"a": [2.5, 6]}, lambda a: stats.yulesimon(a)),
    "a gap": (
        "log(0.3*(y == 0) + 0.7*exp(y*log(m) - m - lgamma(y + 1))), discrete=true",
        {"m": [200, 9000]},
        lambda m: Blend((0.3, stats.binom(1, 0)), (0.7, stats.poisson(m))),
    ),
}


def both(case):
    density, values, known = case
    return written(density, **values), known(**{n: np.array(x) for n, x in values.items()})


@pytest.mark.parametrize("name", [*CONTINUOUS, *COUNTS])
def test_the_mean_and_the_variance(name):
    own, known = both((CONTINUOUS | COUNTS)[name])
    assert_allclose((own.mean() - known.mean()) / np.sqrt(known.var()), 0, atol=1e-6)
    assert_allclose(own.variance().ravel(), known.var(), rtol=1e-5)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_quantiles_draws_and_the_cdf(name):
    own, known = both(CONTINUOUS[name])
    quantiles = own.quantile(SHARES)
    assert_allclose(known.cdf(quantiles) - SHARES, 0, atol=1e-6)
    assert_allclose(np.exp(own.log_cdf(quantiles)) - SHARES, 0, atol=1e-6)
    shape = (200, quantiles.shape[1])
    drawn = own.draw(np.random.default_rng(1), shape)
    assert_allclose(known.cdf(drawn), np.random.default_rng(1).random(shape), atol=1e-5)


@pytest.mark.parametrize("name", COUNTS)
def test_a_counts_quantile_is_the_first_to_reach_its_share(name):
    own, known = both(COUNTS[name])
    k = own.quantile(SHARES)
    assert (known.cdf(k) >= SHARES - 3e-5).all() and (known.cdf(k - 1) < SHARES + 3e-5).all()
    assert_allclose(np.exp(own.log_cdf(k)), known.cdf(k), atol=3e-5)


@pytest.mark.parametrize(
    ("density", "values", "means"),
    [
        (STUDENT, {"a": [0.5, 1, 1.05], "m": 3, "s": 2}, [np.nan, np.nan, 3]),
        ("log(a) - (a + 1)*log(y), lower=1", {"a": [1, 1.2]}, [np.nan, 6]),
        (YULE, {"a": [1, 1.5]}, [np.nan, 3]),
        # Its formula overflows at 1e15, long before its tail is spent.
        ("log(20*a) + 19*log(y) - (a + 1)*log1p(y^20), lower=0", {"a": [0.04]}, [np.nan]),
        (NORMAL, {"m": [1, np.nan, 1], "s": [1, 1, -1]}, [1, np.nan, np.nan]),
    ],
)
def test_a_mean_that_does_not_exist_is_not_a_number(density, values, means):
    assert_allclose(written(density, **values).mean().ravel(), means, rtol=1e-6)


def test_a_truncated_mean_exists_only_if_the_heavy_tails_are_cut():
    cauchy = written("-log(pi()*s) - log1p((y/s)^2), cdf=0.5 + atan(y/s)/pi()", s=1)
    cut = Truncated(cauchy, np.array([0.0, 0]), np.array([3, np.inf]), discrete=False)
    assert_allclose(cut.mean().ravel(), [np.log(10) / 2 / np.arctan(3), np.nan], rtol=1e-6)


@pytest.mark.parametrize("ends", [(-np.inf, -30), (-np.inf, -6.5), (4.5, 9), (20, np.inf)])
def test_truncation_far_into_a_tail(ends):
    normal = written(f"{NORMAL}, cdf=Phi((y - m)/s)", m=0, s=1)
    cut = Truncated(normal, *map(np.array, ends), discrete=False)
    assert_allclose(stats.truncnorm(*ends).cdf(cut.quantile(SHARES)), SHARES, atol=1e-5)


def test_the_mean_of_a_function():
    own, known = both(CONTINUOUS["two modes"])
    assert_allclose(integrated(own, np.square).ravel(), known.var() + known.mean() ** 2, rtol=1e-6)
    s = np.array([0.1, 2])
    assert_allclose(integrated(written(NORMAL, m=1, s=s), np.exp), [np.exp(1 + s**2 / 2)], 1e-6)
    s = np.array([0.3, 1.2])
    found = integrated(written("-abs(y)/s - log(2*s)", s=s), np.exp)
    assert_allclose(found, [[1 / (1 - 0.3**2), np.nan]], rtol=1e-6)
    assert_allclose(summed(written(POISSON, m=3), lambda k: 0.5**k), np.exp(-1.5))


@pytest.mark.parametrize(
    ("cdf", "log_tail"),
    [
        ("1 - exp(-y/s)", -900),
        ("-expm1(-y/s)", -900),
        ("ifelse(y > 1, 1 - exp(-y/s), -expm1(-y/s))", -900),
        ("Phi(y/s)", stats.norm.logsf(900)),
        ("1 - pnorm(-y/s)", stats.norm.logsf(900)),
        ("plogis(y/s)", -900),
        ("exp(-s/y)", np.log(-np.expm1(-1 / 900))),
        ("ifelse(y < 0, exp(y/s)/2, 1 - exp(-y/s)/2)", -900 - np.log(2)),
        ("1 - (1 + y/s)*exp(-y/s)", np.log(901) - 900),
        ("1 - 1/(1 + exp(y/s))", -900),
        ("1 - 2*pnorm(-y/s)", np.log(2) + stats.norm.logsf(900)),
        ("1 - inv_logit(-s)^y", -900 * np.log1p(np.e)),
    ],
)
def test_a_written_cdf_keeps_its_upper_tail(cdf, log_tail):
    own = written(f"-y/s - log(s), lower=0, cdf={cdf}", s=1)
    assert_allclose(own.log_ccdf(np.array(900.0)), log_tail)


def test_no_draw_or_mean_is_given_of_what_is_no_density():
    wrong = written("-y/s, lower=0", s=[1, 2.5])
    for ask in (wrong.mean, lambda: wrong.draw(np.random.default_rng(0), (1, 2))):
        with pytest.raises(DensityError, match=r"comes to 2\.5 where s is 2\.5"):
            ask()
    with pytest.raises(IntegrationError, match="too narrow"):
        written(NORMAL, m=1e9 + 0.1, s=1e-9).mean()


def test_rows_that_share_their_arguments_keep_their_own_places():
    rng = np.random.default_rng(0)
    m, s = rng.integers(0, 900, (3, 2500)), rng.choice([1.0, 7], (1, 2500))
    assert_allclose(written(NORMAL, m=m, s=s).mean(), m, atol=1e-6)


def test_a_task_is_drawn_from_its_density():
    text = "y ~ x + reward; reward ~ custom(-abs(reward - 5*x) - log(2))"
    model = stangen.Model(text, pd.DataFrame({"x": np.linspace(0, 9, 3000)}))
    table = model.simulate({"b_Intercept": 0, "b_x": 1, "b_reward": 1, "sigma": 1}, seed=1)
    assert model.compiled.spec.outcome("reward").is_task
    assert stats.kstest(table.reward - 5 * table.x, "laplace").pvalue > 0.001
