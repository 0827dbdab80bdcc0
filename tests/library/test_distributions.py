"""The NumPy distributions against outside densities, and against their own sums and integrals."""

import numpy as np
import pytest
from library.cases import CASES, HARD_CASES
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import every_record

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:stangen")

EVERY = (*CASES, *HARD_CASES)
ORDERED = [case for case in EVERY if case.family.has_cdf and "dec" not in case.values]
"""With a decision, the tails are not those of the density. Such a family has a file of its own."""


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.id)


def ends(case):
    support, values = case.family.support, case.values
    lower = values.get("ndt", values.get("lower", support.lower))
    upper = values.get("trials", values.get("upper", support.upper))
    return lower, len(values["cutpoints"]) + 1 if support.kind == "ordinal" else upper


def log_integral(log_f, start, end, peak):
    """By Gauss-Legendre panels that shrink towards the peak and both ends."""
    offsets = np.geomspace(1e-160, 1e-14, 220), np.geomspace(1e-14, 1e9, 500)
    offsets += (np.geomspace(1e9, 1e20, 100),) if np.isinf(peak) else ()
    marks = [at + side * np.concatenate(offsets) for at in (start, end, peak) for side in (-1, 1)]
    marks = np.unique(np.clip(np.concatenate(marks), start, end))
    marks = marks[np.isfinite(marks)]
    nodes, weights = np.polynomial.legendre.leggauss(10)
    half = np.diff(marks)[:, None] / 2
    values = log_f(marks[:-1, None] + half * (nodes + 1))
    return special.logsumexp(values + np.log(half * weights))


def outside_log_mass(case, after, through, weight=lambda y: 0):
    """log P(after < Y <= through), from the outside density alone."""
    (lower, upper), support = ends(case), case.family.support

    def log_f(y):
        return case.log_density(y) + weight(y)

    def log_between(y):
        return np.where(np.isin(y, (lower, upper)), -np.inf, log_f(y))

    last = min(upper, 60000 if case.label else 1500)
    points = np.arange(lower, last + 1) if support.is_discrete else support.atoms
    points = np.array([y for y in np.asarray(points).tolist() if after < y <= through])
    with np.errstate(all="ignore"):
        parts = [-np.inf, *(log_f(points) if points.size else ())]
        start, end = max(after, lower), min(through, upper)
        if not support.is_discrete and start < end:
            middle = float(case.distribution().mean()) if case.kink is None else case.kink
            parts.append(log_integral(log_between, start, end, middle))
    return special.logsumexp(parts)


def test_the_table_holds_every_family():
    extended = {record.stan.stem for family in every_record() for record in family.extended}
    assert {c.family.stan.stem for c in CASES} == {
        f.stan.stem for f in every_record() if not f.of_one_column
    } - extended


@over(EVERY)
def test_density_equals_the_outside_source(case):
    y = np.array(case.points, dtype=float)
    assert_allclose(case.distribution().log_density(y), case.log_density(y), rtol=1e-9, atol=1e-9)


@over(ORDERED)
def test_tails_equal_the_outside_density_summed(case):
    distribution, y = case.distribution(), np.array(case.points, dtype=float)
    below = [outside_log_mass(case, -np.inf, each) for each in y]
    above = [outside_log_mass(case, each, np.inf) for each in y]
    assert_allclose(distribution.log_cdf(y), below, rtol=1e-8, atol=1e-8)
    assert_allclose(distribution.log_ccdf(y), above, rtol=1e-8, atol=1e-8)
    assert_allclose(np.logaddexp(below, above), 0, atol=1e-8)


@over(ORDERED)
def test_past_the_support(case):
    distribution, (lower, upper) = case.distribution(), ends(case)
    y = np.array([-np.inf, lower - 1, upper + 1, np.inf])
    assert_allclose(distribution.log_density(y), -np.inf)
    assert_allclose(distribution.log_cdf(y), [-np.inf, -np.inf, 0, 0], atol=1e-15)
    assert_allclose(distribution.log_ccdf(y), [0, 0, -np.inf, -np.inf], atol=1e-15)


@over([case for case in ORDERED if case.name not in ("von_mises", "lba")])
def test_mean_equals_the_outside_density_weighted(case):
    def part(after, through):
        return np.exp(outside_log_mass(case, after, through, lambda y: np.log(np.abs(y))))

    assert_allclose(
        case.distribution().mean(), part(0, np.inf) - part(-np.inf, 0), rtol=1e-7, atol=1e-8
    )


@over(ORDERED)
def test_quantile_inverts_the_cdf(case):
    distribution, support = case.distribution(), case.family.support
    u = np.array([1e-7, 0.003, 0.21, 0.5, 0.77, 0.999, 1 - 1e-7])
    y = distribution.quantile(u)
    reached = np.exp(distribution.log_cdf(y))
    jump = np.where(
        support.is_discrete | np.isin(y, support.atoms), np.exp(distribution.log_density(y)), 0
    )
    slack = 1e-6 * np.minimum(u, 1 - u)
    assert support.holds(y).all()
    assert (reached >= u - slack).all()
    assert (reached - jump <= u + slack).all()


@over(ORDERED)
def test_draws_follow_the_cdf(case):
    distribution, support, rng = case.distribution(), case.family.support, np.random.default_rng(1)
    y = distribution.draw(rng, (2, 2000)).ravel()
    jump = np.where(
        support.is_discrete | np.isin(y, support.atoms), np.exp(distribution.log_density(y)), 0
    )
    assert support.holds(y).all()
    assert (
        stats.kstest(np.exp(distribution.log_cdf(y)) - rng.random(y.size) * jump, "uniform").pvalue
        > 1e-3
    )


@over(CASES)
def test_draws_and_rows_broadcast_and_a_missing_parameter_stays_missing(case):
    arguments = {name: value[..., None, None] for name, value in case.working().items()}
    main = case.family.main.name
    arguments[main] = arguments[main] * np.array([[1], [np.nan]])
    distribution, y = (
        distribution_of(case.family, **arguments),
        np.array([case.points], dtype=float),
    )
    assert_allclose(distribution.log_density(y)[0], case.distribution().log_density(y[0]))
    draws = distribution.draw(np.random.default_rng(1), (2, 40))
    assert np.isfinite(draws[0]).all()
    assert np.isnan(draws[1]).any()
    assert distribution.mean().shape[-2:] == (2, 1)


def test_von_mises_mean_is_the_circular_mean():
    distribution = next(case for case in HARD_CASES if case.label == "wrapped").distribution()
    y = np.linspace(-np.pi, np.pi, 2001)
    resultant = integrate.trapezoid(np.exp(1j * y + distribution.log_density(y)), y)
    assert_allclose(distribution.mean(), np.angle(resultant))


def test_categorical_draws_and_mean_are_its_probabilities():
    distribution = next(case for case in CASES if case.name == "categorical").distribution()
    counts = np.bincount(distribution.draw(np.random.default_rng(1), (5000,)).astype(int))[1:]
    assert_allclose(distribution.mean(), [0.2, 0.5, 0.3])
    assert stats.chisquare(counts, 5000 * distribution.mean()).pvalue > 1e-3
