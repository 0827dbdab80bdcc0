"""Special functions in log space, which keep their digits where SciPy's underflow."""

import importlib
import math
from collections.abc import Callable

import numpy as np

from stangen.ir.arrays import Array

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)
_TINY = 1e-200
_FRACTION_STEPS = 60


class _SciPySpecial:
    """`scipy.special`, imported on first use."""

    def __getattr__(self, name: str) -> Callable[..., Array]:
        if name.startswith("_"):
            raise AttributeError(name)
        function: Callable[..., Array] = getattr(importlib.import_module("scipy.special"), name)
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
def times_log(count: Array, log_value: Array) -> Array:
    """count * log_value, where 0 * -inf is 0."""
    return np.where(count == 0, 0.0, count * log_value)


def log_choose(n: Array, k: Array) -> Array:
    return np.asarray(-np.log1p(n) - sp.betaln(n - k + 1, k + 1))


def log_integral(log_f: Callable[[Array], Array], start: Array, width: Array) -> Array:
    """The log of the integral of a function that falls smoothly, by up to e^30, from `start`."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    peak = log_f(start)
    total = sum(
        weight / 2 * np.exp(log_f(start + width * (node + 1) / 2) - peak)
        for node, weight in zip(nodes, weights, strict=True)
    )
    return np.asarray(peak + np.log(width * total))


def _log_with_far_tail(p: Array, far_tail: Callable[..., Array], *arguments: Array) -> Array:
    """log(p), by `far_tail(*arguments)` where p is close to underflow."""
    result = np.array(np.log(p))
    far = p < _TINY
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
def log_beta_cdf(x: Array, rest: Array, a: Array, b: Array) -> Array:
    """log I_x(a, b). `rest` is 1 - x, given apart so that neither is rounded to 1."""
    x, rest, a, b = np.broadcast_arrays(x, rest, a, b)
    other = np.array(sp.betainc(b, a, rest))
    p = np.array(sp.betainc(a, b, x))
    # Close to 1, only the complement of the argument has its digits.
    for value, arguments in ((p, (b, a, rest)), (other, (a, b, x))):
        rounded = arguments[2] < 1e-4
        value[rounded] = sp.betaincc(*(each[rounded] for each in arguments))
    return np.where(
        other < 0.5, np.log1p(-other), _log_with_far_tail(p, _log_beta_far_tail, x, rest, a, b)
    )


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
def log_gamma_tails(x: Array, a: Array) -> tuple[Array, Array]:
    """The log CDF at x of a gamma distribution with shape a and rate 1, and of its complement."""
    p, q = np.asarray(sp.gammainc(a, x)), np.asarray(sp.gammaincc(a, x))
    return (
        np.where(q < 0.5, np.log1p(-q), _log_with_far_tail(p, _log_gamma_far_below, x, a)),
        np.where(p < 0.5, np.log1p(-p), _log_with_far_tail(q, _log_gamma_far_above, x, a)),
    )
