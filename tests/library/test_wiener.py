import numpy as np
import pytest
import stanli
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import FAMILIES
from stangen.stan.library import definitions

TIMES = 0.3 + np.geomspace(1e-7, 200, 20001)


def wiener(mu, bs, bias, dec=None):
    return distribution_of(
        FAMILIES["wiener"], dec=dec, mu=np.array(mu), bs=bs, ndt=0.3, bias=np.array(bias)
    )


SETTINGS = pytest.mark.parametrize(
    "values", [(0.8, 1.5, 0.4), (0.0, 2.0, 0.5), (-2.0, 1.0, 0.9), (1e-7, 1.0, 0.05), (3, 1.2, 0.1)]
)


@SETTINGS
def test_density_integrates_to_one_and_gives_the_mean(values):
    density = np.exp(wiener(*values).log_density(TIMES))
    assert_allclose(integrate.simpson(density, x=TIMES), 1, rtol=1e-8)
    assert_allclose(integrate.simpson(TIMES * density, x=TIMES), wiener(*values).mean(), rtol=1e-8)


@SETTINGS
def test_draws_follow_the_density_at_each_boundary(values):
    rt, dec = wiener(*values).draw_with_decision(np.random.default_rng(1), (4, 5000))
    for side in (0, 1):
        density = np.exp(wiener(*values, dec=np.array(side)).log_density(TIMES))
        cdf = integrate.cumulative_trapezoid(density, TIMES, initial=0)
        assert stats.binomtest(int(np.sum(dec == side)), dec.size, cdf[-1]).pvalue > 1e-3
        shares = np.interp(rt[dec == side], TIMES, cdf / cdf[-1])
        assert stats.kstest(shares, "uniform").pvalue > 1e-3


def test_each_row_draws_from_its_own_parameters():
    distribution = wiener([[-400, 400, 0, np.nan]], 1.0, [[0.5, 0.5, 1, 0.5]])
    rt, dec = distribution.draw_with_decision(np.random.default_rng(1), (1, 4))
    assert_allclose(dec, [[0, 1, 1, np.nan]])
    assert_allclose(rt, [[0.30125, 0.30125, 0.3, np.nan]], atol=5e-4)


FULL = {"mu": 1.2, "bs": 1.6, "ndt": 0.3, "bias": 0.45, "sv": 1.1, "sz": 0.5, "st": 0.2}
EVERY_KIND = [
    [],
    ["sv"],
    ["sz"],
    ["st"],
    ["sv", "sz"],
    ["sv", "st"],
    ["sz", "st"],
    ["sv", "sz", "st"],
]
ELAPSED = np.array([0.002, 0.03, 0.19, 0.21, 0.5, 0.53, 1.4, 40])


def kinds(*quick):
    slow = [pytest.param(k, marks=pytest.mark.validate) for k in EVERY_KIND if k not in quick]
    return pytest.mark.parametrize("varying", [*quick, *slow], ids=lambda k: "-".join(k) or "plain")


def varied(varying, dec=None, **changes):
    family = FAMILIES["wiener"].taking(varying)
    values = {p.name: np.asarray((FULL | changes)[p.name]) for p in family.parameters}
    return distribution_of(family, dec=dec, **values)


def panels(edges, nodes=8):
    """Gauss-Legendre's nodes and weights between each pair of edges, along the last axis."""
    x, w = np.polynomial.legendre.leggauss(nodes)
    half = np.diff(edges)[..., None] / 2
    found = edges[..., :-1, None] + half * (x + 1), half * w
    return [each.reshape(*edges.shape[:-1], -1) for each in found]


@np.errstate(divide="ignore")
def log_mass(distribution, edges):
    times, weights = panels(np.sort(edges))
    return special.logsumexp(distribution.log_density(times) + np.log(weights), axis=-1)


@pytest.mark.parametrize("dec", [0, 1])
@pytest.mark.parametrize("name", ["sv", "sz", "st"])
def test_each_variability_averages_the_density_without_it(name, dec):
    rest, y = [other for other in ("sv", "sz", "st") if other != name], 0.3 + ELAPSED[:, None]
    if name == "sv":
        values, weights = panels(np.linspace(-8, 10, 90))
        changes, weights = {"mu": values}, weights * stats.norm.pdf(values, 1.2, 1.1)
    elif name == "sz":
        values, weights = panels(np.linspace(0.2, 0.7, 100))
        changes, weights = {"bias": values}, weights / 0.5
    else:
        values, weights = panels(np.linspace(0.3, np.minimum(y[:, 0], 0.5), 100, axis=1))
        changes, weights = {"ndt": values}, weights / 0.2
    each = varied(rest, np.array(dec), **changes).log_density(y)
    expected = special.logsumexp(each + np.log(weights), axis=1)
    found = varied([*rest, name], np.array(dec)).log_density(y[:, 0])
    assert_allclose(found, expected, atol=3e-6, rtol=0)


@kinds([], ["sv"], ["sv", "sz", "st"])
def test_tails_mean_and_share_are_integrals_of_the_density(varying):
    distribution, y, steps = varied(varying), 0.3 + ELAPSED[:, None], np.geomspace(1e-5, 1, 30)
    corner = 0.5 + np.r_[0, 0.003, 0.01, 0.03, 0.1]
    before = np.c_[y - (y - 0.3) * steps, 0.3 + (y - 0.3) * steps, np.minimum(y, corner)]
    after = np.c_[y + 30 * np.r_[0, steps], np.maximum(y, corner)]
    assert_allclose(
        distribution.log_cdf(y[:, 0]), log_mass(distribution, np.c_[y, before]), 0, 5e-6
    )
    assert_allclose(distribution.log_ccdf(y[:, 0]), log_mass(distribution, after), 0, 5e-6)
    times, weights = panels(np.sort(np.r_[0.3 + 40 * steps, corner]))
    mean = weights * np.exp(distribution.log_density(times)) @ times
    share = weights @ np.exp(varied(varying, np.array(1)).log_density(times))
    assert_allclose([distribution.mean(), distribution.upper_probability()], [mean, share], 1e-6)


@pytest.mark.parametrize(("mu", "sv", "bias"), [(25, 0.1, 0.5), (-12, 6, 0.9), (0, 30, 0.02)])
def test_tails_and_mean_hold_for_strong_and_wide_drifts(mu, sv, bias):
    distribution = varied(["sv"], mu=mu, sv=sv, bias=bias, ndt=0.0)
    for y in (0.004, 0.05, 0.4, 3):
        before = y * np.r_[1 - np.geomspace(1e-12, 0.5, 99), np.geomspace(1e-6, 0.9, 200)]
        after = y + np.geomspace(1e-12, 40, 300)
        assert_allclose(distribution.log_cdf(y), log_mass(distribution, before), atol=1e-6)
        assert_allclose(distribution.log_ccdf(y), log_mass(distribution, after), atol=1e-6)
    times, weights = panels(np.geomspace(1e-8, 40, 300))
    mean = weights * np.exp(distribution.log_density(times)) @ times
    assert_allclose(distribution.mean(), mean, rtol=1e-6)


@kinds(["sv", "sz", "st"])
def test_draws_follow_the_density_with_variability(varying):
    rt, dec = varied(varying).draw_with_decision(np.random.default_rng(1), (20000,))
    for side in (0, 1):
        times = TIMES[::10]
        density = np.exp(varied(varying, np.array(side)).log_density(times))
        cdf = integrate.cumulative_trapezoid(density, times, initial=0)
        assert stats.binomtest(int(np.sum(dec == side)), dec.size, cdf[-1]).pvalue > 1e-3
        assert (
            stats.kstest(np.interp(rt[dec == side], times, cdf / cdf[-1]), "uniform").pvalue > 1e-3
        )


def test_no_variability_is_the_plain_model_and_a_start_past_a_boundary_is_undefined():
    none, plain, y = varied(["sv", "sz", "st"], sv=0.0, sz=0.0, st=0.0), varied([]), 0.3 + ELAPSED
    for form in ("log_density", "log_cdf", "log_ccdf"):
        assert_allclose(getattr(none, form)(y), getattr(plain, form)(y), atol=1e-9)
    assert_allclose(none.mean(), plain.mean(), rtol=1e-8)
    wide = varied(["sz"], sz=0.901)
    assert np.isnan(
        [wide.log_density(1.0), wide.mean(), wide.draw(np.random.default_rng(1), ())]
    ).all()


def in_stan(body, size):
    """A function of `theta`: the vector that the body gives, and its weighted sum's gradient."""
    blocks = f"""parameters {{ vector[7] theta; vector[{size}] pick; }}
        model {{
          int N = {size};
          {"".join(f"vector[N] {n} = rep_vector(theta[{k}], N);" for k, n in enumerate(FULL, 1))}
          vector[N] value;
          {body}
          target += dot_product(pick, value);
        }}"""
    model = stanli.Model(stan_code="functions {\n" + "\n".join(definitions(blocks)) + "}" + blocks)

    def evaluate(theta, weights=1.0):
        gradient = model.log_prob_grad(np.r_[theta, weights * np.ones(size)])[1]
        return gradient[7:], gradient[:7]

    return evaluate


@pytest.mark.parametrize("form", ["log_density", "logcdf", "logccdf"])
@kinds(["sv"], ["sv", "sz", "st"])
def test_stan_agrees_from_the_fastest_time_to_the_slowest(varying, form):
    y, family = 0.3 + np.r_[1e-6, ELAPSED, 3000], FAMILIES["wiener"].taking(varying)
    arguments = ["rep_array(0, N)"] * (form == "log_density") + [p.name for p in family.parameters]
    call = f"value = {family.stan.stem}_{form}({y.tolist()}', {', '.join(arguments)});"
    method, theta = form.replace("logc", "log_c"), np.array([*FULL.values()])
    steps = np.diag([1e-5, 1e-5, 1e-9, *[1e-5] * 4])
    around = dict(
        zip(FULL, np.vstack([theta, theta + steps, theta - steps]).T[..., None], strict=True)
    )
    expected = getattr(varied(varying, np.array(0), **around), method)(y)
    weights = 1 / (1 + np.abs(expected[0]))
    values, gradient = in_stan(call, y.size)(theta, weights)
    assert_allclose(values, expected[0], rtol=1e-9, atol=1e-9)
    slopes = (expected[1:8] - expected[8:]) @ weights / (2 * steps.sum(axis=1))
    assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-6)


def test_the_seven_parameter_density_is_stans_own():
    y = 0.3 + ELAPSED[1:-1]
    body = f"""vector[N] y = {y.tolist()}';
        for (n in 1:N) {{
          value[n] = wiener_lpdf(y[n] | bs[n], ndt[n], bias[n], mu[n], sv[n], sz[n], st[n]);
        }}"""
    values, _ = in_stan(body, y.size)(np.array([*FULL.values()]))
    assert_allclose(varied(["sv", "sz", "st"], np.array(1)).log_density(y), values, atol=1e-5)
