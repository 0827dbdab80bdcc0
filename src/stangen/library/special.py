"""Special functions in log space, which keep their digits where SciPy's underflow."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from itertools import accumulate

import numpy as np

from stangen.ir.arrays import Array

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
TINY = sys.float_info.min
_NEAR_UNDERFLOW = 1e-200
_FRACTION_STEPS = 60
_FEW_LEVELS = 4

Tails = tuple[Array, Array]
"""The log CDF, and the log of its complement."""


class _SciPySpecial:
    """The functions of `scipy.special`, which is imported when one is first called."""

    def __getattr__(self, name: str) -> Callable[..., Array]:
        if name.startswith("_"):
            raise AttributeError(name)

        def function(*arguments: Array, **options: object) -> Array:
            from scipy import special

            return np.asarray(getattr(special, name)(*arguments, **options))

        return function


sp = _SciPySpecial()


@np.errstate(all="ignore")
def log1m_exp(x: Array) -> Array:
    """log(1 - exp(x)) for x <= 0."""
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


@np.errstate(all="ignore")
def log_diff_exp(larger: Array, smaller: Array) -> Array:
    """log(exp(larger) - exp(smaller)), or -inf where there is no positive difference."""
    return np.where(larger <= smaller, -np.inf, larger + log1m_exp(smaller - larger))


@np.errstate(all="ignore")
def log_sum(terms: Iterable[Array]) -> Array:
    """log(sum(exp(terms))), of terms that broadcast together, or over an array's first axis."""
    return np.asarray(reduce(np.logaddexp, terms))


@np.errstate(all="ignore")
def times_log(count: Array, log_value: Array) -> Array:
    """count * log_value, where 0 * -inf is 0."""
    return np.where(count == 0, 0.0, count * log_value)


def normal_score(log_cdf: Array, log_ccdf: Array) -> Array:
    """The inverse normal CDF of a probability, from the smaller of its two log tails."""
    score = sp.ndtri_exp(np.minimum(log_cdf, log_ccdf))
    return np.where(log_cdf <= log_ccdf, score, -score)


def log_choose(n: Array, k: Array) -> Array:
    return np.asarray(-np.log1p(n) - sp.betaln(n - k + 1, k + 1))


def log_sequence(successes: Array, failures: Array, logit: Array) -> Array:
    """The log probability of so many successes and failures, in one given order."""
    return times_log(successes, sp.log_expit(logit)) + times_log(failures, sp.log_expit(-logit))


def log_inv_cloglog(x: Array) -> Array:
    return np.where(x < -40, x, log1m_exp(-np.exp(x)))


def pick(stack: Array, level: Array) -> Array:
    """Each row's entry in a stack of levels. A level off the stack gets the nearest."""
    if len(stack) > _FEW_LEVELS:
        place = np.nan_to_num(np.ceil(level).clip(1, len(stack)) - 1).astype(int)
        others = np.indices(stack.shape[1:], sparse=True)
        return np.where(np.isnan(level), np.nan, stack[(place, *others)])
    result = np.where(np.isnan(level), np.nan, stack[0])
    for index in range(1, len(stack)):
        result = np.where(level > index, stack[index], result)
    return result


def log_counts(counts: Array, log_weights: Array) -> Array:
    return np.asarray((times_log(counts, log_weights) - sp.gammaln(counts + 1)).sum(axis=0))


def log_shares(shares: Array, log_weights: Array, log_scale: Array) -> Array:
    shapes = np.exp(log_weights + log_scale)
    return np.asarray(((shapes - 1) * np.log(shares) - sp.gammaln(shapes)).sum(axis=0))


def log_sum_of_levels(stack: Array) -> Array:
    largest = np.max(stack, axis=0)
    return np.asarray(largest + np.log(np.exp(stack - largest).sum(axis=0)))


@cache
def legendre_rule(count: int) -> tuple[Array, Array]:
    """The nodes and weights of Gauss-Legendre quadrature from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def log_integral(log_f: Callable[[Array], Array], start: Array, width: Array) -> Array:
    """The log of the integral of a function that falls smoothly, by up to e^30, from `start`."""
    peak, rule = log_f(start), zip(*legendre_rule(24), strict=True)
    total = sum(weight * np.exp(log_f(start + width * node) - peak) for node, weight in rule)
    return np.asarray(peak + np.log(width * total))


def _log_with_far_tail(p: Array, far_tail: Callable[..., Array], *arguments: Array) -> Array:
    """log(p), by `far_tail(*arguments)` where p is close to underflow."""
    result = np.array(np.log(p))
    far = p < _NEAR_UNDERFLOW
    if far.any():
        result[far] = far_tail(*(np.broadcast_to(each, p.shape)[far] for each in arguments))
    return result


def _log_beta_far_tail(x: Array, rest: Array, a: Array, b: Array) -> Array:
    """The continued fraction of DLMF 8.17.22."""
    fraction = np.ones(x.shape)
    for m in range(_FRACTION_STEPS, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 - odd / (1 + even / fraction)
    return np.asarray(a * np.log(x) + b * np.log(rest) - sp.betaln(a, b) - np.log(a * fraction))


@np.errstate(all="ignore")
def log_beta_tails(x: Array, rest: Array, a: Array, b: Array) -> Tails:
    """Of a beta distribution. `rest` is 1 - x, given apart so that neither is rounded to 1."""
    x, rest, a, b = np.broadcast_arrays(x, rest, a, b)
    other = np.array(sp.betainc(b, a, rest))
    p = np.array(sp.betainc(a, b, x))
    # Close to 1, only the complement of the argument has its digits.
    for value, arguments in ((p, (b, a, rest)), (other, (a, b, x))):
        rounded = arguments[2] < 1e-4
        value[rounded] = sp.betaincc(*(each[rounded] for each in arguments))
    below = _log_with_far_tail(p, _log_beta_far_tail, x, rest, a, b)
    above = _log_with_far_tail(other, _log_beta_far_tail, rest, x, b, a)
    return np.where(other < 0.5, np.log1p(-other), below), np.where(p < 0.5, np.log1p(-p), above)


def log_beta_tails_at_logit(logit: Array, a: Array, b: Array) -> Tails:
    return log_beta_tails(sp.expit(logit), sp.expit(-logit), a, b)


def _log_gamma_far_below(x: Array, a: Array) -> Array:
    """The continued fraction of DLMF 8.9.1."""
    fraction = np.ones(x.shape)
    for m in range(_FRACTION_STEPS, -1, -1):
        fraction = a + 2 * m - (a + m) * x / (a + 2 * m + 1 + (m + 1) * x / fraction)
    return np.asarray(a * np.log(x) - x - sp.gammaln(a) - np.log(fraction))


def _log_gamma_far_above(x: Array, a: Array) -> Array:
    """Legendre's continued fraction."""
    fraction = x
    for m in range(_FRACTION_STEPS, 0, -1):
        fraction = x - a + 2 * m - 1 + m * (a - m) / fraction
    return np.where(np.isinf(x), -np.inf, a * np.log(x) - x - sp.gammaln(a) - np.log(fraction))


@np.errstate(all="ignore")
def log_gamma_tails(x: Array, a: Array) -> Tails:
    """Of a gamma distribution with shape a and rate 1."""
    p, q = sp.gammainc(a, x), sp.gammaincc(a, x)
    return (
        np.where(q < 0.5, np.log1p(-q), _log_with_far_tail(p, _log_gamma_far_below, x, a)),
        np.where(p < 0.5, np.log1p(-p), _log_with_far_tail(q, _log_gamma_far_above, x, a)),
    )


def student_quantile(nu: Array, u: Array) -> Array:
    return np.where(u == 0, -np.inf, np.where(u == 1, np.inf, sp.stdtrit(nu, u)))


def log_skew_normal_tails(z: Array, alpha: Array) -> Tails:
    """The light tail is integrated. It and the heavy tail sum to twice a normal tail."""
    distance, slant = np.abs(z), np.abs(alpha)
    reach = 60 / (1 + slant**2)
    width = reach / (np.sqrt(distance**2 + reach) + distance)
    integral = log_integral(lambda x: sp.log_ndtr(-slant * x) - x**2 / 2, distance, width)
    light = math.log(2) - LOG_SQRT_2PI + integral
    heavy = log_diff_exp(math.log(2) + sp.log_ndtr(-distance), light)
    outer = np.where((z > 0) == (alpha > 0), heavy, light)
    inner = log1m_exp(outer)
    return np.where(z > 0, inner, outer), np.where(z > 0, outer, inner)


def log_delayed(z: Array, rate: Array) -> Array:
    """log P(Z <= z < Z + E), for a standard normal Z and an exponential E."""
    scaled = np.log(sp.erfcx((rate - z) / math.sqrt(2)) / 2) - z**2 / 2
    return np.where(z < rate, scaled, rate * (rate / 2 - z) + sp.log_ndtr(z - rate))


def log_delayed_share(z: Array, rate: Array) -> Array:
    """log P(z < Z + E | Z <= z). Far below 0 it is too small to find as a difference of logs."""
    ratio = sp.erfcx((rate - z) / math.sqrt(2)) / sp.erfcx(-z / math.sqrt(2))
    near = np.where(z < 0, np.log(ratio), log_delayed(z, rate) - sp.log_ndtr(z))
    return np.where(z < -1e4, -np.log1p(-rate / z), near)


@np.errstate(all="ignore")
def log_wald_survival(time: Array, drift: Array, threshold: Array) -> Array:
    """The log probability that a diffusion with noise 1 has yet to reach its threshold."""
    root = np.sqrt(time)
    z = (threshold - drift * time) / root
    return np.asarray(sp.log_ndtr(z) + log1m_exp(log_delayed_share(z, 2 * threshold / root)))


def log_von_mises_arc(start: Array, end: Array, kappa: Array) -> Array:
    """The log integral of exp(kappa (cos(t) - 1)), over the half turns on which that only falls."""
    total = np.array(-np.inf)
    for peak, side in ((-2 * np.pi, 1), (0, -1), (0, 1), (2 * np.pi, -1)):
        ends = [np.clip(side * (angle - peak), 0, np.pi) for angle in (start, end)]
        near, far = ends[::side]
        if not np.all(far <= near):
            faded = np.arccos(np.maximum(np.cos(near) - 30 / kappa, -1))
            width = np.maximum(np.minimum(far, faded) - near, 0)
            part = log_integral(lambda t: -2 * kappa * np.sin(t / 2) ** 2, near, width)
            total = np.logaddexp(total, part)
    return total


def _beta_binomial_terms(trials: Array, a: Array, b: Array) -> Iterator[Array]:
    """The log probability of each count in turn, from 0."""
    for k in np.arange(np.nanmax(trials, initial=0) + 1):
        log_p = log_choose(trials, k) + sp.betaln(k + a, trials - k + b) - sp.betaln(a, b)
        yield np.where(k > trials, -np.inf, log_p)


def log_beta_binomial_tails(y: Array, trials: Array, a: Array, b: Array) -> Tails:
    below = above = np.array(-np.inf)
    for k, log_p in enumerate(_beta_binomial_terms(trials, a, b)):
        below = np.logaddexp(below, np.where(k > y, -np.inf, log_p))
        above = np.logaddexp(above, np.where(k <= y, -np.inf, log_p))
    return below, above


def beta_binomial_quantile(trials: Array, a: Array, b: Array, u: Array) -> Array:
    cumulated = accumulate(map(np.exp, _beta_binomial_terms(trials, a, b)))
    return np.asarray(np.minimum(sum(np.heaviside(u - p, 0.0) for p in cumulated), trials))
