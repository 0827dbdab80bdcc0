"""What custom() reads, what it writes for Stan, and the mistakes that it catches."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen.optimize.records import Options

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG, SIZE = np.random.default_rng(0), 40
TABLE = stangen.design(subject=4, trial=10).assign(
    rt=200 + RNG.rayleigh(400, SIZE),
    score=RNG.normal(-3, 1, SIZE),
    k=RNG.integers(0, 6, SIZE),
    n=RNG.integers(6, 12, SIZE),
    x=RNG.normal(size=SIZE),
    side=RNG.choice(["left", "right"], SIZE),
    late=RNG.choice([-1, 0, 0, 1], SIZE),
)
WIDTH = "; log(width) ~ normal(6, 0.5)"
RAYLEIGH = "; rayleigh(t, s) = log(t) - 2*log(s) - t^2/(2*s^2)" + WIDTH
NORMAL = "; density(v, m, s) = -((v - m)/s)^2/2 - log(s) - log(2*pi())/2"
EXPONENTIAL = "-rt/width - log(width), lower=0"
COUNT = "k*log(mu) - mu - lfactorial(k)"
MU = "; log(mu) ~ normal(1, 0.3)"

SHIFTED = stats.rayleigh(150, np.exp(6))

MEANINGS = {
    "a shift, censored": (
        "rt | cens(late) ~ custom(rayleigh(rt - shift, width), lower=shift,"
        "cdf=1 - exp(-((rt - shift)/width)^2/2)); params shift" + RAYLEIGH,
        {"log_width": 6, "shift": 150},
        lambda t: np.choose(
            t.late + 1, [SHIFTED.logcdf(t.rt), SHIFTED.logpdf(t.rt), SHIFTED.logsf(t.rt)]
        ),
    ),
    "a lower end below 0": (
        "score ~ custom(start - score, lower=start); start ~ normal(-8, 1)",
        {"start": -7},
        lambda t: stats.expon(-7).logpdf(t.score),
    ),
    "trials in a column": (
        "k ~ custom(lchoose(n, k) + lbeta(k + a, n - k + b) - lbeta(a, b), discrete=true, upper=n);"
        "a, b ~ lognormal(0, 1)",
        {"a": 2, "b": 3},
        lambda t: stats.betabinom(t.n, 2, 3).logpmf(t.k),
    ),
    "a branch that is undefined where it is not taken": (
        "score ~ custom(-ifelse(score > mu, above, sqrt(mu - score)) - log(4));"
        "above = sqrt(score - mu); mu ~ normal(-3, 1)",
        {"mu": -3},
        lambda t: stats.gennorm(0.5, -3).logpdf(t.score),
    ),
    "a density for each condition": (
        'score ~ custom(ifelse(side == "left", density(score, mu, 1), -abs(score - mu) - log(2)));'
        "mu ~ normal(-3, 1)" + NORMAL,
        {"mu": -2},
        lambda t: np.where(
            t.side == "left", stats.norm(-2).logpdf(t.score), stats.laplace(-2).logpdf(t.score)
        ),
    ),
    "a contaminant with no parameter": (
        "rt ~ mixture(w, custom(-log(3000), lower=0, upper=3000), custom(log(2) +"
        "density(rt, 500, width) + log_Phi(alpha*(rt - 500)/width))); alpha ~ normal(0, 2);"
        "params w" + NORMAL + WIDTH,
        {"w": 0.1, "alpha": 2, "log_width": 6},
        lambda t: np.log(0.1 / 3000 + 0.9 * stats.skewnorm(2, 500, np.exp(6)).pdf(t.rt)),
    ),
    "its own earlier value": (
        "score ~ custom(density(score, rho*lag(score, start=0) + beta*last, 1)); "
        "sequence trial | subject; state last = 0 -> score; rho, beta ~ normal(0, 1)" + NORMAL,
        {"rho": 0.5, "beta": 0.2},
        lambda t: stats.norm(0.7 * t.groupby("subject").score.shift(fill_value=0)).logpdf(t.score),
    ),
    "names that Stan and the masks use, beside the family of that name": (
        "rt ~ mixture(0.5, gaussian(500, sigma=200), custom(gaussian_lpdf)); past = 2*from;"
        "gaussian_lpdf = -N^2/2 - log(past*sqrt(2*pi())); N = (rt - y - x - target - size)/past;"
        "y, target ~ normal(200, 50); size = 3; log(from) ~ normal(5, 0.2)",
        {"y": 300, "target": 100, "log_from": 5},
        lambda t: np.log(
            stats.norm(500, 200).pdf(t.rt) / 2 + stats.norm(403 + t.x, 2 * np.exp(5)).pdf(t.rt) / 2
        ),
    ),
    "one function for two outcomes": (
        "score ~ custom(density(score, mu, 1)); x ~ custom(density(x, 0, tau));"
        "mu ~ normal(0, 3); tau ~ lognormal(0, 1)" + NORMAL,
        {"mu": -3, "tau": 2},
        lambda t: stats.norm(-3).logpdf(t.score) + stats.norm(0, 2).logpdf(t.x),
    ),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_the_likelihood_is_scipys_in_both_back_ends(name):
    text, values, known = MEANINGS[name]
    model = stangen.Model(text, TABLE)
    assert_allclose(model.log_likelihood(values), known(TABLE))
    assert_agrees(model, points=2, scatter=0.01)
    assert_agrees(stangen.Model(text, TABLE, optimize=False), Options(threads=2), 2, scatter=0.01)


def test_the_stan_function_has_the_users_words():
    text = "rt ~ custom(rayleigh(rt, width), lower=0)" + RAYLEIGH
    assert "vector rayleigh_log_density(vector y, vector width)" in stangen.compile(text)
    assert "rt ~ custom(rayleigh(rt, width), lower=0)" in str(stangen.Model(text, TABLE))


def test_a_definition_that_holds_the_outcome_is_printed_and_counts_as_used():
    text = "score ~ custom(-abs(gap) - log(2)); gap = score - mu; mu ~ normal(0, 3)"
    model = stangen.Model(text, TABLE)
    assert "gap = score - mu" in str(model) and not model.compiled.spec.notes


def test_a_location_has_the_default_priors_of_a_gaussians_mean():
    rest = "; m ~ x + (1 | subject); s ~ lognormal(5, 1)"
    own = stangen.Model("rt ~ custom(density(rt, m, s))" + rest + NORMAL, TABLE)
    pd.testing.assert_frame_equal(
        *(
            model.priors.sort_values("name", ignore_index=True)
            for model in (own, stangen.Model("rt ~ gaussian(m, sigma=s)" + rest, TABLE))
        )
    )


MISTAKES = [
    ("rt ~ custom(-rt/width, lower=0)" + WIDTH, r"numbers above 0: it comes to [\d.]+ where width"),
    ("rt ~ custom(exp(-rt/width)/width, lower=0)" + WIDTH, "infinity(.|\n)*takes the log"),
    ("rt ~ custom(rt/width + log(width), lower=0)" + WIDTH, "comes to infinity"),
    ("rt ~ custom(-rt/width - log(width))" + WIDTH, "over all numbers: it comes to infinity"),
    ("score ~ custom(-(score - mu)^2/2 - 0.92); mu ~ normal(0, 1)", "comes to 0.998939"),
    ("score ~ custom(density(score, mu, 1) + (n > 10)); mu ~ normal(0, 1)" + NORMAL, "2.71828"),
    (f"k ~ custom({COUNT})" + MU, "discrete=true"),
    ("k ~ custom(k*log(mu) - lfactorial(k), discrete=true)" + MU, "does not add up to 1"),
    (f"k + 1 ~ custom({COUNT.replace('k', '(k + 1)')}, discrete=true, lower=1)" + MU, "from 1"),
    (f"rt ~ custom({EXPONENTIAL}, cdf=exp(-rt/width))" + WIDTH, "cdf= disagrees"),
    (f"rt ~ custom({EXPONENTIAL}, cdf=log1m_exp(-rt/width))" + WIDTH, "not its log"),
    (f"rt ~ custom({EXPONENTIAL}, cdf=1 - exp(-rt/width/1.001))" + WIDTH, "cdf= disagrees"),
    (
        "k ~ custom(k*log(p) + log1m(p), discrete=true, cdf=1 - p^k); p ~ beta(2, 2)",
        "at 0 it is 0,",
    ),
    (f"rt | cens(late) ~ custom({EXPONENTIAL})" + WIDTH, "without a CDF"),
    (f"rt | trunc(lb=1) ~ custom({EXPONENTIAL})" + WIDTH, "without a CDF"),
    (f"rt | se(n) ~ custom({EXPONENTIAL})" + WIDTH, r"does not take se\(\)"),
    (f"rt ~ custom({EXPONENTIAL}); x | gaussian ~ 1; copula(rt, x)" + WIDTH, "Without a CDF"),
    (
        "k ~ custom(-log(n + 1), discrete=true, upper=n, cdf=(k + 1)/(n + 1)*p/p); params p;"
        "x | gaussian ~ 1; copula(k, x)",
        "ends vary by row",
    ),
    (f"log(rt) ~ custom({EXPONENTIAL})" + WIDTH, r"in terms of log\(rt\)"),
    ("rt ~ custom(-x/width - log(width))" + WIDTH, "does not depend on 'rt'"),
    (f"rt ~ custom({EXPONENTIAL}, upper=rt + 1)" + WIDTH, "cannot depend on 'rt' itself"),
    (f"rt ~ custom({EXPONENTIAL}, upper=0)" + WIDTH, "must be above"),
    (f"rt ~ custom({EXPONENTIAL}, lb=0)" + WIDTH, "no option 'lb'"),
    (f"rt ~ custom({EXPONENTIAL}, upper=100*n)" + WIDTH, "rt is above upper=100"),
    ("score ~ custom(log(tau) - tau*score, lower=0)", "needs numbers above 0"),
    (f"rt ~ custom({COUNT.replace('k', 'rt')}, discrete=true)" + MU, "needs whole numbers"),
    (f"k ~ custom({COUNT}, discrete=true, lower=-1)" + MU, "0 or more"),
    (f"k ~ custom({COUNT}, discrete=true, upper=mu)" + MU, "cannot depend on a parameter"),
    (f"k ~ custom({COUNT}, discrete=true, upper=n + 0.5)" + MU, "is not a count"),
    ("rt ~ custom(-abs(scale(rt) - mu))", "only in arithmetic"),
    ("rt ~ custom(-abs(rt - mu) - log(2)); mu ~ rt", "depends on itself"),
    ("rt | custom ~ x", "stands on the right"),
    ("rt ~ custom(rayleigh(rt, width)); width ~ rayleigh(1)" + RAYLEIGH, "is a distribution"),
]


@pytest.mark.parametrize(("text", "words"), MISTAKES)
def test_a_mistake_is_refused_before_sampling(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)


# It integrates to 1 where the prior lies, and loses its lower tail where the data lie.
CUT_SHORT = "n ~ custom(density(n, mu, 3), lower=0); mu ~ normal(100, 10)" + NORMAL


def test_a_density_that_fails_only_near_the_data_is_refused_at_the_fit():
    model = stangen.Model(CUT_SHORT, TABLE)
    with pytest.raises(stangen.StangenError, match=r"comes to 0\.99"):
        model.fit(progress=False)


def test_the_diagnostics_report_one_draw_at_which_it_fails():
    mu = np.full(120, 50.0) + RNG.normal(size=120)
    assert "integrate" not in str(made_up(CUT_SHORT, TABLE, {"mu": mu}).diagnostics)
    mu[37] = 3
    found = made_up(CUT_SHORT, TABLE, {"mu": mu}).diagnostics
    assert "comes to 0.841345 where mu is 3" in found.problems[0] and not found.converged


@pytest.mark.parametrize("sd", [10, 100, 1000])
def test_a_wide_prior_does_not_condemn_a_sound_density(sd):
    text = (
        "rt ~ custom(a*log(rt/s) - rt/s - lgamma(a) - log(rt), lower=0);"
        f"log(a), log(s) ~ normal(0, {sd})"
    )
    assert stangen.Model(text, TABLE).compiled.spec.written_densities


def test_a_mean_that_does_not_exist_is_refused():
    text = "score ~ custom(-log(pi()) - log1p((score - mu)^2)); mu ~ normal(0, 3)"
    fit = made_up(text, TABLE, draws=5)
    with pytest.raises(stangen.StangenError, match="no finite mean"):
        fit.predict()
    assert np.isfinite(fit.predict(kind="response")).all()
