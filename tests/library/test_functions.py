"""The special functions behind the families' Stan forms, over wide grids."""

import numpy as np
import pytest
import stanli
from numpy.testing import assert_allclose
from scipy import special

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import FAMILIES
from stangen.library.special import log_beta_tails, log_gamma_tails
from stangen.stan.library import definitions

NAMES = (
    "log_waiting_tails( "
    "log_gamma_tails( log_skew_normal_tails( log_scaled_bessel_i0( von_mises_logcdf( "
    "wiener_log_density( student_logcdf( negbinomial_logccdf("
)
STANS_OWN = """
vector stans_wiener(vector y, vector mu, vector bs, vector bias) {
  vector[rows(y)] result;
  for (n in 1:rows(y)) result[n] = wiener_lpdf(y[n] | bs[n], 0.2, bias[n], mu[n]);
  return result;
}"""


@pytest.fixture(scope="module")
def stan():
    mir = stanli.stan_to_mir("functions {" + "\n".join(definitions(NAMES)) + STANS_OWN + "}")
    return lambda name, **arguments: stanli.Function(name, mir=mir)(**arguments)


def grid(*axes):
    return [axis.ravel().astype(float) for axis in np.meshgrid(*axes)]


def assert_close(actual, desired, tolerance):
    assert np.isfinite(desired).all()
    assert_allclose(actual, desired, rtol=tolerance, atol=tolerance)


def test_gamma_tails(stan):
    a, z = grid([0.01, 0.5, 1, 3, 30, 149, 151, 1e3, 1e5], np.linspace(-12, 12, 97))
    x = np.concatenate([a * np.exp(z / np.sqrt(a + 1)), a * np.exp(z / 20), a + 1 + z / 100])
    a = np.tile(a, 3)
    assert_close(stan("log_gamma_tails", log_x=np.log(x), a=a), log_gamma_tails(x, a), 2e-8)


@pytest.mark.parametrize("count", [0, 2, 7, 14, 23, 38, 59, 83, 140])
def test_a_counts_tails_lose_nothing_by_their_fewer_steps(stan, count):
    x = np.concatenate([np.geomspace(1e-3, 1e3, 60), count + 2 + np.linspace(-2, 2, 41) * 0.9])
    a, counts = np.full(x.size, count + 1.0), [count] * x.size
    found = stan("log_waiting_tails", log_x=np.log(x), a=a, counts=counts)
    assert_close(found, log_gamma_tails(x, a), 1e-11)


def test_skew_normal_tails(stan):
    z, alpha = grid([-50, -6, -1, -0.01, 0, 0.01, 0.5, 3, 50], [-200, -5, -0.3, 0, 1, 20])
    shift = np.sqrt(2 / np.pi) * alpha / np.hypot(1, alpha)
    distribution = distribution_of(
        FAMILIES["skew_normal"], mu=shift, sigma=np.sqrt(1 - shift**2), alpha=alpha
    )
    tails = stan("log_skew_normal_tails", z=z, alpha=alpha)
    assert_close(tails, [distribution.log_cdf(z), distribution.log_ccdf(z)], 1e-8)
    assert_close(np.exp(tails[0]), special.ndtr(z) - 2 * special.owens_t(z, alpha), 1e-9)


def test_bessel(stan):
    x = np.concatenate([np.geomspace(1e-8, 1e8, 50), np.linspace(13, 15, 21)])
    assert_close(stan("log_scaled_bessel_i0", x=x), np.log(special.i0e(x)), 1e-10)


def test_von_mises_cdf(stan):
    y, mu, kappa = grid([-3.14, -2, 0, 1, 3.14], [-np.pi, -1, 0, 3, 8], [1e-3, 1, 14, 16, 5000])
    distribution = distribution_of(FAMILIES["von_mises"], mu=mu, kappa=kappa)
    assert_close(stan("von_mises_logcdf", y=y, mu=mu, kappa=kappa), distribution.log_cdf(y), 1e-8)


def test_student_cdf(stan):
    y, nu = grid([-1e9, -30, -1, -1e-9, 0, 2, 1e9], [1, 2.5, 30, 1e4])
    values = stan("student_logcdf", y=y, mu=0 * y, sigma=0 * y + 1, nu=nu)
    assert_close(
        values, distribution_of(FAMILIES["student"], mu=0, sigma=1, nu=nu).log_cdf(y), 1e-8
    )
    assert_close(np.exp(values), special.stdtr(nu, y), 1e-8)


def test_negbinomial_tail(stan):
    y, mu, shape = grid([0, 3, 200], [-30, 0, 5, 12], [0.01, 2, 1e5])
    values = stan("negbinomial_logccdf", y=y.astype(int), log_mu=mu, shape=shape)
    assert_close(
        values, distribution_of(FAMILIES["negbinomial"], mu=mu, shape=shape).log_ccdf(y), 1e-8
    )


def test_wiener_density(stan):
    times = 0.2 + np.concatenate([np.geomspace(1e-3, 30, 25), [0.3499, 0.3501]])
    y, mu, bs, bias = grid(times, [-4, 0, 1], [0.5, 1, 4], [0.001, 0.3, 0.5, 0.999])
    arguments = {"mu": mu, "bs": bs, "bias": bias}
    known = {"dec": np.ones(y.size, dtype=int), "ndt": np.full(y.size, 0.2), **arguments}
    values = stan("wiener_log_density", y=y, **known)
    assert_allclose(
        values, distribution_of(FAMILIES["wiener"], **known).log_density(y), rtol=0, atol=1e-9
    )
    # Stan's own series stop at an absolute error of 1e-6.
    assert_close(np.exp(values), np.exp(stan("stans_wiener", y=y, **arguments)), 1e-5)


def test_numpy_tails_go_past_underflow():
    x, one = np.array([1e-3]), np.ones(1)
    assert_allclose(log_beta_tails(x, 1 - x, 500 * one, one)[0], 500 * np.log(x))
    assert_allclose(log_gamma_tails(2000 * one, 2 * one)[1], np.log(2001) - 2000)
