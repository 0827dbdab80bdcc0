"""Sums and integrals over a distribution. A result that is not finite is NaN."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.special import sp

Integrand = Callable[[Array], Array]

_LONGEST_SUM = 10_000
_NEGLIGIBLE = 1e-13
_HALVINGS = 6
_MOST_DOUBLINGS = 20
_SETTLED, _TOLERABLE = 1e-6, 1e-3
"""Relative errors: at the first a rule stops refining, and past the second it has failed."""


def _trapezoids(
    integrand: Integrand, reach: float, halvings: int = _HALVINGS, tolerance: float = _TOLERABLE
) -> Array:
    """Over (-reach, reach), of a function that should vanish at both ends.

    The step is halved until the result settles. With the substitutions below, this is the
    double-exponential rule of Takahasi and Mori (1974).
    """
    step, total, size, ends = 0.25, np.zeros(()), np.zeros(()), np.zeros(())
    for t in np.arange(-reach, reach + step / 2, step):
        value = integrand(t)
        total, size = total + step * value, size + step * abs(value)
        if abs(t) == reach:
            ends = ends + abs(value)
    for _ in range(halvings):
        between = sum(integrand(t) for t in np.arange(step / 2 - reach, reach, step))
        step, before = step / 2, total
        total = total / 2 + step * between
        error = abs(total - before)
        has_ends = ends > tolerance * size
        if not ((error > _SETTLED * size) & ~has_ends).any():
            break
    return np.where(has_ends | (error > tolerance * size), np.nan, total)


@np.errstate(all="ignore")
def integrated(
    distribution: Distribution,
    function: Integrand,
    breaks: Sequence[Array] = (),
    *,
    halvings: int = _HALVINGS,
    tolerance: float = _TOLERABLE,
) -> Array:
    """The mean of a function that is smooth except at `breaks`, as an integral over quantiles."""
    breaks = [*breaks, *distribution.rough_points()]
    inner = [np.nan_to_num(np.exp(distribution.log_cdf(value))) for value in breaks]
    edges = np.sort(np.broadcast_arrays(0.0, 1.0, *inner), axis=0)

    def integrand(start: Array, end: Array, t: Array) -> Array:
        share = sp.expit(np.pi * np.sinh(t))
        u = np.clip(start + (end - start) * share, 1e-300, np.nextafter(1, 0))
        slope = np.pi * np.cosh(t) * share * (1 - share)
        # Rounding blurs the breaks, which matters only to a piece of no account.
        return np.where(
            end - start > 1e-10, (end - start) * slope * function(distribution.quantile(u)), 0
        )

    return np.asarray(
        sum(
            _trapezoids(partial(integrand, *ends), 3, halvings, tolerance)
            for ends in pairwise(edges)
        )
    )


@np.errstate(all="ignore")
def around_circle(
    distribution: Distribution, function: Integrand, breaks: Sequence[Array]
) -> Array:
    """As `integrated`, but over the density of an angle, whose quantiles are slow to find."""
    inner = [np.nan_to_num(x).clip(-np.pi, np.pi) for x in (*breaks, distribution.mean())]
    edges = np.sort(np.broadcast_arrays(-np.pi, np.pi, *inner), axis=0)

    def integrand(start: Array, end: Array, t: Array) -> Array:
        share = sp.expit(np.pi * np.sinh(t))
        y, slope = start + (end - start) * share, np.pi * np.cosh(t) * share * (1 - share)
        weight = (end - start) * slope * np.exp(distribution.log_density(y))
        return np.where((end - start > 1e-10) & (weight > 1e-100), weight * function(y), 0)

    return np.asarray(sum(_trapezoids(partial(integrand, *ends), 3) for ends in pairwise(edges)))


@np.errstate(all="ignore")
def outweighs_tail(log_ccdf: Integrand, function: Integrand) -> Array:
    """Whether a function grows as fast as an upper tail falls, and so has no mean.

    Both are read as powers, so far out that a tail of the least weight has shown its nature.
    """
    near, far = np.array(1e20), np.array(1e23)
    growth = np.log(abs(function(far) / function(near)))
    return np.asarray((growth > 0.01) & (growth + log_ccdf(far) - log_ccdf(near) > -0.01))


def _terms_overflow(distribution: Distribution, function: Integrand, start: Array) -> bool:
    """Whether some sum's terms grow from `start` on, at each doubling, until they overflow."""
    is_growing, before = np.ones((), dtype=bool), np.array(-np.inf)
    for doublings in range(_MOST_DOUBLINGS):
        k = (start + 1) * 2**doublings
        log_term = distribution.log_density(k) + np.log(abs(function(k)))
        is_growing, before = is_growing & (log_term > before), log_term
        if not is_growing.any():
            break
        if doublings >= 3 and (is_growing & np.isinf(log_term)).any():
            return True
    return False


@np.errstate(all="ignore")
def summed(distribution: Distribution, function: Integrand, breaks: Sequence[Array] = ()) -> Array:
    """The mean of a function of a count. If one sum grows without end, none is taken."""
    k, last = (distribution.quantile(np.array(u)) for u in (_NEGLIGIBLE, 1 - 1e-9))
    if _terms_overflow(distribution, function, last):
        return np.full(np.broadcast_shapes(np.shape(last), np.shape(function(last))), np.nan)
    # Counts that spread over so many values are as good as continuous.
    is_wide = (last - k > _LONGEST_SUM) | (last >= 2.0**52)
    total, size = np.zeros(()), np.zeros(())
    for _ in range(4 * _LONGEST_SUM):
        probability = np.exp(distribution.log_density(k))
        term = np.where(probability == 0, 0, probability * function(k))
        total, size = total + term, size + abs(term)
        is_open = (k < last) | (abs(term) > _NEGLIGIBLE * size)
        if not (is_open & ~is_wide & np.isfinite(total)).any():
            break
        k = k + 1
    else:
        # A tail that falls as a power may never be spent.
        is_wide = is_wide | is_open
    if not is_wide.any():
        return total
    sides = [side for value in breaks for side in (np.ceil(value) - 1, value)]
    # Finer steps would only trace the stairs of the quantile function.
    return np.where(is_wide, integrated(distribution, function, sides, halvings=1), total)


@np.errstate(all="ignore")
def stepped(
    distribution: Distribution,
    function: Integrand,
    breaks: Sequence[Array],
    *,
    discrete: bool,
    is_time: bool,
) -> Array:
    """The mean of a function that is constant between its `breaks`, from the CDF alone.

    The function is read at each piece's median, which is sure to be a possible value. For a count
    or a time with a decision, whose quantiles are slow to find, it is read beside a break.
    A time that never comes is in the last piece.
    """
    points = np.sort(np.broadcast_arrays(*(np.nan_to_num(x, nan=-np.inf) for x in breaks)), axis=0)
    # A count or an atom on a break has a piece of its own.
    before = np.ceil(points) - 1 if discrete else np.nextafter(points, -np.inf)
    ends = np.sort([*before, *(np.floor(points) if discrete else points)], axis=0)
    edges = [(end, np.exp(distribution.log_cdf(end))) for end in ends]
    first, last = (np.array(-np.inf), np.zeros(())), (np.array(np.inf), np.ones(()))
    total = np.zeros(())
    for (lower, below), (upper, up_to) in pairwise([first, *edges, last]):
        if ((share := up_to - below) < _NEGLIGIBLE).all():
            continue
        if discrete:
            y = np.where(np.isposinf(upper), lower + 1, upper)
        elif is_time:
            y = _time_between(lower, upper)
        else:
            middle = np.clip(below + share / 2, _NEGLIGIBLE / 2, 1 - _NEGLIGIBLE / 2)
            y = distribution.quantile(middle)
        total = total + np.where(share < _NEGLIGIBLE, 0, share * function(y))
    return total


def _time_between(lower: Array, upper: Array) -> Array:
    """Above `lower` and at most `upper`. It is positive if that is, and clear of their rounding."""
    y = upper - np.minimum(upper - lower, abs(upper)) / 2
    return np.where(np.isposinf(upper), lower + abs(lower) + 1, np.where(y > lower, y, upper))


@np.errstate(all="ignore")
def over_density(
    distribution: Distribution, function: Integrand, lower: Array, upper: Array
) -> Array:
    """The integral of a function times a smooth density, from a finite lower end."""
    scale, room = distribution.quantile(np.array(0.5)) - lower, upper - lower

    def integrand(t: Array) -> Array:
        free = scale * np.exp(np.pi / 2 * np.sinh(t))
        squeeze = 1 / (1 + free / room)
        slope, y = np.pi / 2 * np.cosh(t) * free * squeeze**2, lower + free * squeeze
        return np.asarray(slope * np.exp(distribution.log_density(y)) * function(y))

    return _trapezoids(integrand, 3.25)


@np.errstate(all="ignore")
def mean_by_tails(distribution: Distribution, lower: Array, upper: Array) -> Array:
    """The median, plus the area under the upper tail's probability, minus that under the lower's.

    Tail probabilities keep their digits much farther out than quantiles do, as heavy tails need.
    """
    low, median, high = (distribution.quantile(np.array(u)) for u in (0.1, 0.5, 0.9))
    scale = np.maximum(high - low, 1e-12 * abs(median))

    def integrand(log_tail: Integrand, sign: int, room: Array, t: Array) -> Array:
        free = scale * np.exp(np.pi * np.sinh(t))
        squeeze = 1 / (1 + free / room)
        slope = np.pi * np.cosh(t) * free * squeeze**2
        tail = np.exp(log_tail(median + sign * free * squeeze))
        # A formula may overflow at an absurd distance, where there is no probability.
        return np.where(room > 0, slope * np.nan_to_num(tail), 0)

    above = _trapezoids(partial(integrand, distribution.log_ccdf, 1, upper - median), 5.25)
    below = _trapezoids(partial(integrand, distribution.log_cdf, -1, median - lower), 5.25)
    return np.asarray(median + above - below)


def by_distinct_cells(
    of_cells: Callable[[Mapping[str, Array]], Array],
    arguments: Mapping[str, Array],
    at_a_time: int,
) -> Array:
    """Spares a costly integral the rows that repeat. `of_cells` takes flat arguments, and its
    results lie along a first axis."""
    stacked = np.stack(np.broadcast_arrays(*arguments.values()))
    # Many rows are alike in every draw.
    by_row = np.ascontiguousarray(
        stacked.reshape(-1, stacked.shape[-1] if stacked.ndim > 1 else 1).T
    )
    keys = by_row.view(np.dtype((np.void, by_row.itemsize * by_row.shape[1]))).ravel()
    _, first, source = np.unique(keys, return_index=True, return_inverse=True)
    values = by_row[first].T.reshape(len(stacked), -1)
    parts = (values[:, at : at + at_a_time] for at in range(0, max(values.shape[1], 1), at_a_time))
    found = np.hstack([of_cells(dict(zip(arguments, part, strict=True))) for part in parts])
    found = found.reshape(len(found), by_row.shape[1] // len(stacked), first.size)[..., source]
    return found.reshape(len(found), *stacked.shape[1:])
