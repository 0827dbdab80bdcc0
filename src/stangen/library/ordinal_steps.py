"""What the ordinal families' formulas call, in NumPy. Each has a Stan function of the same name.

A stack has a value for each row and cutpoint. Here the cutpoints run along a last axis, and in Stan
they are laid end to end. Values for each level run along a first axis.
"""

import numpy as np

from stangen.ir.arrays import Array
from stangen.library import special


def repeated(x: Array, _count: object = None) -> Array:
    return np.asarray(x)[..., None]


def append_row(first: Array, second: Array) -> Array:
    rows = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
    return np.concatenate([np.broadcast_to(x, (*rows, x.shape[-1])) for x in (first, second)], -1)


def cutpoints_less(cutpoints: Array, mu: Array) -> Array:
    return np.asarray(np.moveaxis(cutpoints, 0, -1) - repeated(mu))


def own_cutpoints(cutpoints: Array, sizes: Array, group: Array) -> Array:
    """Each row's, along a first axis. A group that has fewer repeats its last."""
    before = np.cumsum(sizes) - sizes
    places = (before + np.minimum(k, sizes - 1) for k in range(sizes.max()))
    return np.stack([special.pick(cutpoints[at], group) for at in places])


def own_cutpoint_at(y: Array, shift: float, cutpoints: Array, sizes: Array, group: Array) -> Array:
    return special.pick(own_cutpoints(cutpoints, sizes, group), y + shift)


def own_cutpoints_less(cutpoints: Array, sizes: Array, group: Array, mu: Array) -> Array:
    return cutpoints_less(own_cutpoints(cutpoints, sizes, group), mu)


def has_cutpoint(sizes: Array, group: Array, count: int) -> Array:
    return np.heaviside(repeated(special.pick(sizes, group)) - np.arange(count), 0.0)


def _running(stack: Array) -> Array:
    """The sums of none of its entries, of one, and so on up to all."""
    return append_row(np.zeros(1), np.cumsum(stack, axis=-1))


def sequential_levels(log_stop: Array, log_go: Array, _count: object) -> Array:
    return np.moveaxis(_running(log_go) + append_row(log_stop, np.zeros(1)), -1, 0)


def adjacent_levels(log_stop: Array, log_go: Array, _count: object) -> Array:
    weights = np.moveaxis(_running(log_go) + _running(log_stop[..., ::-1])[..., ::-1], -1, 0)
    return np.asarray(weights - special.log_sum_of_levels(weights))


def log_levels_to(log_p: Array, y: Array) -> Array:
    return _log_sum([np.where(k > y, -np.inf, each) for k, each in enumerate(log_p, 1)], y)


def log_levels_above(log_p: Array, y: Array) -> Array:
    return _log_sum([np.where(k > y, each, -np.inf) for k, each in enumerate(log_p, 1)], y)


def _log_sum(terms: list[Array], y: Array) -> Array:
    return np.where(np.isnan(y), np.nan, special.log_sum(terms))
