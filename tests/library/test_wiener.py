import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from stangen.library.families import FAMILIES, distribution_of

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
