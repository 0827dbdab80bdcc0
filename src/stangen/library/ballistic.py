"""The linear ballistic accumulator's time, in log space (Brown and Heathcote, 2008).

Its start is uniform, so the drift that arrives just at a given time is uniform over a range, and
each function is an average over that range. The closed forms of those averages cancel where the
range is narrow, and there a few Gauss-Legendre nodes are exact to rounding.
"""

import math
from collections.abc import Callable

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.special import (
    LOG_SQRT_2PI,
    legendre_rule,
    log1m_exp,
    log_diff_exp,
    log_sum,
    sp,
)

_NARROW = 0.05
"""A range over which the normal's log density changes by less than this."""

# In the standard units of the drift: `zero` is a drift of 0, and the range starts `gap` above it.
_OverRange = Callable[[Array, Array, Array], Array]
_AtPoint = Callable[[Array, Array], Array]


def checked_start(start: Array, threshold: Array) -> Array:
    return np.where((start >= 0) & (start <= threshold), start, np.nan)


def log_lba_density(time: Array, *parameters: Array) -> Array:
    """The parameters are the mean drift, the threshold, the highest start and the drift's sd."""
    return np.asarray(_averaged(_density, _density_at, time, *parameters) - np.log(time))


def log_lba_survival(time: Array, *parameters: Array) -> Array:
    return _averaged(_survival, _survival_at, time, *parameters)


def log_lba_arrival(time: Array, *parameters: Array) -> Array:
    early = _averaged(_arrival, lambda zero, gap: sp.log_ndtr(-zero - gap), time, *parameters)
    return np.where(early < -math.log(2), early, log1m_exp(log_lba_survival(time, *parameters)))


@np.errstate(all="ignore")
def _averaged(over_range: _OverRange, at_point: _AtPoint, time: Array, *parameters: Array) -> Array:
    """Given that the drift is positive."""
    drift, threshold, start, sd = parameters
    rate = np.where(sd > 0, 1 / (time * sd), np.nan)
    zero, gap, width = np.broadcast_arrays(-drift / sd, (threshold - start) * rate, start * rate)
    result = np.array(over_range(zero, gap, width))
    if (is_narrow := width * (1 + np.abs(zero + gap)) < _NARROW).any():
        result[is_narrow] = _log_mean(at_point, zero[is_narrow], gap[is_narrow], width[is_narrow])
    return np.asarray(result - sp.log_ndtr(drift / sd))


def _log_mean(at_point: _AtPoint, zero: Array, gap: Array, width: Array) -> Array:
    rule = zip(*legendre_rule(3), strict=True)
    return log_sum(math.log(weight) + at_point(zero, gap + width * node) for node, weight in rule)


def _log_normal(z: Array) -> Array:
    return np.asarray(-(z**2) / 2 - LOG_SQRT_2PI)


def _density_at(zero: Array, gap: Array) -> Array:
    return np.asarray(np.log(gap) + _log_normal(zero + gap))


def _survival_at(zero: Array, gap: Array) -> Array:
    low = np.where(zero + gap / 2 > 0, zero, -zero - gap)
    wide = log_diff_exp(sp.log_ndtr(-low), sp.log_ndtr(-low - gap))
    narrow = np.log(gap) + _log_mean(lambda a, b: _log_normal(a + b), zero, 0 * gap, gap)
    return np.where(gap * (1 + np.abs(zero)) < _NARROW, narrow, wide)


def _upper_tail(z: Array, log_height: Array) -> tuple[Array, Array]:
    """P(Z > z) and its integral from z up, in units in which the density at z has this height."""
    height, distance = np.exp(log_height), np.abs(z)
    ratio = math.sqrt(math.pi / 2) * sp.erfcx(distance / math.sqrt(2))
    inverse = 1 / distance**2
    series = inverse * (1 - 3 * inverse * (1 - 5 * inverse * (1 - 7 * inverse)))
    tail, area = height * ratio, height * np.where(distance > 100, series, 1 - distance * ratio)
    # Below 0 nothing is scaled.
    return np.where(z < 0, 1 - tail, tail), np.where(z < 0, area + distance, area)


def _ends(low: Array, width: Array) -> tuple[Array, tuple[Array, Array], tuple[Array, Array]]:
    """The log of a unit that avoids underflow, and in it `_upper_tail` at both ends of a range."""
    log_unit = np.where(low > 0, _log_normal(low), 0)
    log_height = np.where(low > 0, 0, _log_normal(low))
    after = np.where(low > 0, -width * (low + width / 2), _log_normal(low + width))
    return log_unit, _upper_tail(low, log_height), _upper_tail(low + width, after)


def _density(zero: Array, gap: Array, width: Array) -> Array:
    is_above = zero + gap + width / 2 > 0
    low = np.where(is_above, zero + gap, -zero - gap - width)
    log_unit, (tail, area), (last_tail, last_area) = _ends(low, width)
    # The mass of the range, and its first moment about the end that is nearer the mean.
    mass, moment = tail - last_tail, area - last_area - width * last_tail
    total = np.where(is_above, gap * mass + moment, (gap + width) * mass - moment)
    return np.asarray(log_unit + np.log(total / width))


def _log_mean_tail(low: Array, width: Array) -> Array:
    log_unit, (_, area), (_, last_area) = _ends(low, width)
    return np.asarray(log_unit + np.log((area - last_area) / width))


def _arrival(zero: Array, gap: Array, width: Array) -> Array:
    return _log_mean_tail(zero + gap, width)


def _survival(zero: Array, gap: Array, width: Array) -> Array:
    is_above = zero + gap + width / 2 > 0
    mean = _log_mean_tail(np.where(is_above, zero + gap, -zero - gap - width), width)
    first = sp.log_ndtr(np.where(is_above, -zero, zero))
    return np.asarray(np.maximum(first, mean) + log1m_exp(-np.abs(first - mean)))
