"""The accumulators' functions where their closed forms cancel or underflow, in NumPy and Stan."""

import itertools

import numpy as np
import pytest
import stanli
from numpy.testing import assert_allclose
from scipy import special, stats

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import FAMILIES
from stangen.library.functions import FUNCTIONS
from stangen.stan.library import definitions

# Time, drift, threshold, start and sd; and time, drift and threshold.
BALLISTIC = np.array(
    [
        *itertools.product(
            [1e-4, 0.03, 0.4, 100], [-30, -4, 2.5, 50], [1], [1e-12, 1e-4, 0.9], [1, 0.3]
        )
    ]
)
DIFFUSING = np.array(
    [*itertools.product([1e-4, 0.4, 100, 1e4], [-30, -0.1, 2.5, 50], [0.01, 1, 30])]
)


def log_mean(log_f):
    """Over (0, 1), by Gauss-Legendre panels that shrink toward both ends."""
    ends = np.geomspace(1e-14, 0.01, 50)
    marks = np.unique([0, *ends, *np.linspace(0.01, 0.99, 99), *(1 - ends), 1])
    nodes, weights = np.polynomial.legendre.leggauss(10)
    half = np.diff(marks)[:, None] / 2
    return special.logsumexp(log_f(marks[:-1, None] + half * (nodes + 1)) + np.log(half * weights))


def by_quadrature(time, drift, threshold, start, sd):
    """The log density, survival and arrival: SciPy's truncated normal, averaged over the start."""
    speed = (-drift / sd, np.inf, drift, sd)

    def averaged(log_f):
        return log_mean(lambda share: log_f((threshold - start * share) / time))

    def log_slower(x):
        z, zero = (x - drift) / sd, -drift / sd
        high = np.where(z > 0, special.log_ndtr(-zero), special.log_ndtr(z))
        low = np.where(z > 0, special.log_ndtr(-z), special.log_ndtr(zero))
        return high + np.log1p(-np.exp(low - high)) - special.log_ndtr(-zero)

    return (
        averaged(lambda x: stats.truncnorm.logpdf(x, *speed) + np.log(x / time)),
        averaged(log_slower),
        averaged(lambda x: special.log_ndtr((drift - x) / sd) - special.log_ndtr(drift / sd)),
    )


def in_stan(name, points):
    """Values, and their gradients as (points, arguments)."""
    rows, count = points.shape
    call = f"{name}({', '.join(f'x{k}' for k in range(count))})"
    blocks = "".join(f"vector[{rows}] x{k};" for k in range(count))
    blocks = f"parameters {{ {blocks} vector[{rows}] w; }} model {{ target += w' * {call}; }}"
    model = stanli.Model(stan_code="functions {" + "\n".join(definitions(call)) + "}" + blocks)
    gradient = model.log_prob_grad(np.r_[points.T.ravel(), np.ones(rows)])[1]
    return gradient[-rows:], gradient[:-rows].reshape(count, rows).T


def test_the_ballistic_functions_equal_quadrature():
    expected = np.array([by_quadrature(*point) for point in BALLISTIC])
    for place, name in enumerate(["log_lba_density", "log_lba_survival", "log_lba_arrival"]):
        assert_allclose(FUNCTIONS[name].numpy(*BALLISTIC.T), expected[:, place], 1e-9, 1e-9)


def test_the_wald_survivor_is_what_its_density_leaves():
    def log_left(time, drift, threshold):
        def log_later(share):
            t = time / share**2
            log_density = stats.norm.logpdf(threshold, drift * t, np.sqrt(t)) + np.log(
                threshold / t
            )
            return log_density + np.log(2 * t / share)

        return np.logaddexp(np.log1p(-np.exp(2 * threshold * min(drift, 0))), log_mean(log_later))

    # The quadrature cannot find a narrow peak long after the time.
    points = DIFFUSING[np.abs(DIFFUSING[:, 0] * DIFFUSING[:, 1]) > 0.5 * DIFFUSING[:, 2]]
    with np.errstate(divide="ignore"):
        expected = [log_left(*point) for point in points]
    assert_allclose(FUNCTIONS["log_wald_survival"].numpy(*points.T), expected, 1e-9, 1e-9)


@pytest.mark.parametrize(
    "name", ["log_lba_density", "log_lba_survival", "log_lba_arrival", "log_wald_survival"]
)
def test_stan_has_the_same_values_and_their_gradients(name):
    points, function = BALLISTIC if "lba" in name else DIFFUSING, FUNCTIONS[name].numpy
    (values, gradient), expected = in_stan(name, points), function(*points.T)
    assert_allclose(values, expected, 2e-7, 2e-7)
    for k, step in enumerate(1e-5 * np.eye(points.shape[1])):
        slope = (function(*(points * (1 + step)).T) - function(*(points * (1 - step)).T)) / 2e-5
        gap = np.abs(gradient[:, k] * points[:, k] - slope)
        assert (gap < 1e-3 * (1 + np.abs(slope)) + 1e-9 * np.abs(expected)).all()
    absurd = np.vstack([points * [unit, *[1] * (points.shape[1] - 1)] for unit in (1e-8, 1e6)])
    values, gradient = in_stan(name, absurd)
    assert_allclose(values, function(*absurd.T), 1e-3, 1e-3)
    assert np.isfinite(gradient).all()


def test_a_start_above_the_threshold_has_no_density():
    given = {"mu": 1.0, "threshold": 1.0, "start": np.array([0.5, 1.5]), "sd": 1.0, "ndt": 0.0}
    lba = distribution_of(FAMILIES["lba"], **given)
    for form in (lba.log_density, lba.log_cdf, lba.log_ccdf):
        assert np.isnan(form(np.array(1.0))).tolist() == [False, True]
    for form in ("log_density", "logcdf", "logccdf"):
        assert np.isfinite(in_stan(f"lba_{form}", np.array([[1, 1, 1, 0.5, 1, 0]]))[0])
        with pytest.raises(RuntimeError, match="evaluation failed"):
            in_stan(f"lba_{form}", np.array([[1, 1, 1, 1.5, 1, 0]]))


def test_a_wald_that_drifts_away_may_never_arrive():
    wald = distribution_of(FAMILIES["wald"], mu=np.array(-0.4), threshold=np.array(1.0), ndt=0.2)
    finishing, mirror = np.exp(-0.8), stats.invgauss(1 / 0.4, 0.2)
    times = np.array([0.3, 1, 20])
    assert_allclose(np.exp(wald.log_density(times)), finishing * mirror.pdf(times))
    assert_allclose(np.exp(wald.log_cdf(times)), finishing * mirror.cdf(times))
    assert_allclose(wald.quantile(np.array([0.2, 0.5])), [mirror.ppf(0.2 / finishing), np.inf])
    assert wald.mean() == np.inf
    drawn = wald.draw(np.random.default_rng(1), (4000,))
    assert stats.binomtest(int(np.isfinite(drawn).sum()), 4000, finishing).pvalue > 1e-3
    assert stats.kstest(drawn[np.isfinite(drawn)], mirror.cdf).pvalue > 1e-3
