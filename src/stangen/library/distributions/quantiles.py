"""Quantiles of distributions that have none in closed form."""

from collections.abc import Callable

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution

_LARGEST_COUNT = 2.0**53
LOG_LONGEST = 64.0
"""A time whose log is beyond this counts as never."""
_MAGNITUDE_BITS = np.int64(2**63 - 1)


def _excess(distribution: Distribution, u: Array) -> Callable[[Array], Array]:
    """A function of y with the sign of P(Y <= y) - u, in logs of the tail that u lies in."""
    low = u <= 0.5
    goal = np.where(low, np.log(u), np.log1p(-u))
    if low.all():
        return lambda y: distribution.log_cdf(y) - goal
    return lambda y: np.where(low, distribution.log_cdf(y) - goal, goal - distribution.log_ccdf(y))


@np.errstate(all="ignore")
def count_quantile(
    distribution: Distribution, u: Array, first: Array | float, last: Array | float
) -> Array:
    """By doubling and then halving a range of whole numbers."""
    u = np.asarray(u, dtype=float)
    excess = _excess(distribution, u)
    at_first = excess(np.asarray(first))
    high = first + np.zeros(at_first.shape)
    low, short = high - 1, (at_first < 0) & (u < 1)
    while short.any():
        low = np.where(short, high, low)
        high = np.where(short, np.minimum(2 * high - first + 1, last), high)
        short &= (excess(high) < 0) & (high < _LARGEST_COUNT)
    while (wide := (high - low > 1) & (high < _LARGEST_COUNT)).any():
        middle = np.floor((low + high) / 2)
        short = excess(middle) < 0
        low, high = np.where(wide & short, middle, low), np.where(wide & ~short, middle, high)
    return np.where(u == 1, last, np.where(np.isnan(at_first) & (u != 0), np.nan, high))


def _flip_negatives(bits: Array) -> Array:
    """Maps a float's bits to an integer that sorts as the float does, and back."""
    return np.where(bits < 0, bits ^ _MAGNITUDE_BITS, bits)


@np.errstate(all="ignore")
def bisect_quantile(distribution: Distribution, u: Array) -> Array:
    """By halving the range of all floats. It takes 64 steps, and finds atoms and counts exactly."""
    u = np.asarray(u, dtype=float)
    excess = _excess(distribution, np.clip(u, np.finfo(float).tiny, np.nextafter(1, 0)))
    low, high = (_flip_negatives(np.array(end).view(np.int64)) for end in (-np.inf, np.inf))
    undefined = np.isnan(excess(np.zeros(())))
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        y = _flip_negatives(middle).view(float)
        gap = excess(y)
        # A formula may overflow at an absurd value, whose sign then says which side it is on.
        short = np.where(np.isnan(gap), y < 0, gap < 0)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.where(undefined, np.nan, _flip_negatives(high).view(float) + 0.0)


@np.errstate(all="ignore")
def newton_quantile(
    distribution: Distribution, u: Array, sd: Array, lower: Array | float, upper: Array | float
) -> Array:
    """By Newton's steps on a smooth distribution's log tail, kept within a shrinking bracket."""
    u = np.asarray(u, dtype=float)
    interior = np.where((u == 0) | (u == 1), 0.5, u)
    excess = _excess(distribution, interior)
    sign, goal = np.where(interior <= 0.5, 1, -1), np.log(np.minimum(interior, 1 - interior))
    mean, odds = distribution.mean(), np.sqrt(interior / (1 - interior))
    # Cantelli's inequality brackets every quantile.
    low, high = np.maximum(mean - sd / odds, lower), np.minimum(mean + sd * odds, upper)
    y = np.clip(mean, low, high)
    for _ in range(200):
        gap = excess(y)
        moving = (np.abs(gap) > 1e-11) & (high - low > 1e-15 * np.abs(y))
        if not moving.any():
            break
        low, high = np.where(gap < 0, y, low), np.where(gap > 0, y, high)
        step = y - gap * np.exp(goal + sign * gap - distribution.log_density(y))
        y = np.where(moving, np.where((step > low) & (step < high), step, (low + high) / 2), y)
    return np.where(u == 0, lower, np.where(u == 1, upper, y))


@np.errstate(all="ignore")
def time_quantile(distribution: Distribution, u: Array, lower: Array | float) -> Array:
    """By Newton's steps in log time, which need no mean. Infinite if the time may never come."""
    u = np.asarray(u, dtype=float)
    interior = np.where((u == 0) | (u == 1), 0.5, u)
    excess = _excess(distribution, interior)
    sign, goal = np.where(interior <= 0.5, 1, -1), np.log(np.minimum(interior, 1 - interior))
    at_last = excess(lower + np.exp(LOG_LONGEST))
    x = np.zeros(at_last.shape)
    low, high, last, before = x - LOG_LONGEST, x + LOG_LONGEST, x + 8, x + 8
    for _ in range(200):
        gap = excess(y := lower + np.exp(x))
        if not (moving := (np.abs(gap) > 1e-11) & (last > 1e-13) & (at_last >= 0)).any():
            break
        low, high = np.where(gap < 0, x, low), np.where(gap > 0, x, high)
        step = -gap * np.exp(goal + sign * gap - distribution.log_density(y) - x)
        is_closing = (x + step > low) & (x + step < high) & (np.abs(step) < before / 2)
        step = np.where(moving, np.where(is_closing, step, (low + high) / 2 - x), 0)
        x, last, before = x + step, np.abs(step), last
    y = np.where((at_last < 0) | (u == 1), np.inf, np.where(u == 0, lower, y))
    return np.where(np.isnan(gap), np.nan, y)
