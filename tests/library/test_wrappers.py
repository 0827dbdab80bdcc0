import numpy as np
import pytest
from library.cases import CASES
from numpy.testing import assert_allclose
from scipy import special, stats

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.distributions.wrappers import Mixture, Truncated, log_interval
from stangen.library.families import FAMILIES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:stangen")

U = np.array([1e-4, 0.2, 0.5, 0.9, 0.9999])


def normal(mu=0.0, sigma=1.0):
    return distribution_of(FAMILIES["gaussian"], mu=np.array(mu), sigma=np.array(sigma))


def poisson(mean):
    return distribution_of(FAMILIES["poisson"], mu=np.log(mean))


def test_intervals_keep_their_digits_in_both_tails():
    lower = np.array([-np.inf, -np.inf, 50, -51, 50, -1, 2])
    upper = np.array([np.inf, -50, np.inf, -50, 51, 1, 2])
    tail = special.log_ndtr(-50)
    expected = [0, tail, tail, tail, tail, np.log(special.erf(0.5**0.5)), -np.inf]
    assert_allclose(log_interval(normal(), lower, upper), expected)


@pytest.mark.parametrize("bounds", [(-1, 2), (0, np.inf), (-np.inf, -9), (9, np.inf), (45, 46)])
def test_truncated_normal_equals_scipy(bounds):
    distribution, truth = (
        Truncated(normal(), *np.array(bounds), discrete=False),
        stats.truncnorm(*bounds),
    )
    y = truth.ppf(U)
    assert_allclose(distribution.quantile(U), y, rtol=1e-8, atol=1e-10)
    assert_allclose(distribution.log_density(y), truth.logpdf(y))
    assert_allclose(distribution.log_cdf(y), np.log(U), atol=1e-7)
    assert_allclose(distribution.log_ccdf(y), np.log1p(-U), atol=1e-7)
    assert_allclose(distribution.mean(), truth.mean())
    outside = np.array(bounds) + np.array([-1, 1])
    assert_allclose(distribution.log_density(outside), -np.inf)
    assert_allclose(distribution.log_cdf(outside), [-np.inf, 0], atol=1e-12)


@pytest.mark.parametrize("bounds", [(1, np.inf), (2, 6), (1.5, 6.5), (-np.inf, 3), (60, np.inf)])
def test_truncated_counts_include_their_bounds(bounds):
    distribution, k = Truncated(poisson(4), *np.array(bounds), discrete=True), np.arange(150.0)
    p = stats.poisson.pmf(k, 4) * (k >= bounds[0]) * (k <= bounds[1])
    p /= p.sum()
    assert_allclose(np.exp(distribution.log_density(k)), p)
    assert_allclose(np.exp(distribution.log_cdf(k)), p.cumsum())
    assert_allclose(distribution.quantile(U), np.searchsorted(p.cumsum(), U))
    assert_allclose(distribution.mean(), p @ k)


def test_truncated_mean_of_huge_counts_comes_back():
    distribution = Truncated(poisson([4, 1e9]), np.array(1), np.array(np.inf), discrete=True)
    assert_allclose(distribution.mean(), [4 / -np.expm1(-4), 1e9])


def test_truncation_keeps_an_atom_on_its_bound():
    whole = next(case for case in CASES if case.name == "hurdle_lognormal").distribution()
    distribution = Truncated(whole, np.array(0), np.array(np.inf), discrete=False)
    assert_allclose(distribution.log_density(np.array(0.0)), np.log(0.3))


@pytest.mark.parametrize("case", [c for c in CASES if c.family.has_cdf], ids=lambda case: case.id)
def test_every_family_can_be_truncated_and_mixed(case):
    whole, discrete = case.distribution(), case.family.support.is_discrete
    lower, upper = whole.quantile(np.array([0.35, 0.8]))
    drawn = Truncated(whole, lower, upper, discrete=discrete).draw(np.random.default_rng(1), (300,))
    assert lower <= drawn.min() < drawn.max() <= upper
    twice = Mixture(np.log([0.4, 0.6]), [whole, whole])
    assert_allclose(twice.quantile(U + 1e-5), whole.quantile(U + 1e-5), rtol=1e-7)


def test_mixture_equals_its_weighted_parts():
    distribution = Mixture(np.log([0.3, 0.7]), [normal(-2), normal(3, 0.5)])

    def cdf(y):
        return 0.3 * stats.norm.cdf(y, -2) + 0.7 * stats.norm.cdf(y, 3, 0.5)

    y = distribution.quantile(U)
    density = 0.3 * stats.norm.pdf(y, -2) + 0.7 * stats.norm.pdf(y, 3, 0.5)
    assert_allclose(cdf(y), U)
    assert_allclose(distribution.log_density(y), np.log(density))
    assert_allclose(distribution.log_ccdf(y), np.log1p(-U))
    assert_allclose(distribution.mean(), 1.5)
    assert stats.kstest(distribution.draw(np.random.default_rng(1), (4000,)), cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if c.family.has_cdf and "dec" not in c.values],
    ids=lambda case: case.id,
)
def test_the_mean_of_every_truncated_family_is_that_of_its_density(case):
    whole, support = case.distribution(), case.family.support
    lower, upper = whole.quantile(np.array([0.02, 0.9]))
    if support.is_discrete:
        y = np.arange(lower, upper + 1)
        mass = np.exp(case.log_density(y))
    else:
        t, weights = np.polynomial.legendre.leggauss(400)
        edges = np.array([lower, *([] if case.kink is None else [case.kink]), upper])[:, None]
        widths = np.diff(edges, axis=0)
        inner = (edges[:-1] + widths * np.sin(np.pi * (t + 1) / 4) ** 2).ravel()
        weights = (weights * widths * np.pi / 4 * np.sin(np.pi * (t + 1) / 2)).ravel()
        atoms = [atom for atom in support.atoms if lower <= atom <= upper]
        y = np.array([*inner, *atoms])
        mass = np.exp(case.log_density(y)) * np.array([*weights, *np.ones(len(atoms))])
    distribution = Truncated(whole, lower, upper, discrete=support.is_discrete)
    assert_allclose(distribution.mean(), np.average(y, weights=mass), rtol=1e-5)


@pytest.mark.parametrize(("upper", "mean"), [(np.inf, 0.97 + 0.03 * 50), (20, 1)])
def test_a_truncated_mixture_keeps_a_small_far_mode(upper, mean):
    both = Mixture(np.log([0.97, 0.03]), [normal(1, 0.1), normal(50)])
    assert_allclose(Truncated(both, np.array(0), np.array(upper), discrete=False).mean(), mean)


@pytest.mark.parametrize("nu", [1.1, 2, 30])
def test_a_truncated_mean_reaches_far_into_a_heavy_tail(nu):
    whole = distribution_of(
        FAMILIES["student"], mu=np.array(0.0), sigma=np.array(1.0), nu=np.array(nu)
    )
    half = Truncated(whole, np.array(0), np.array(np.inf), discrete=False)
    assert_allclose(half.mean(), 2 * nu / (nu - 1) * stats.t.pdf(0, nu), rtol=1e-6)
