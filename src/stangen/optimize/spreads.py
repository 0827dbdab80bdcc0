"""How uncertain the pilot's deviations are, and the group sds that follow from that."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.optimize.coordinates import Coordinate

_SD_GRID = np.linspace(-1.5, 1.5, 61)


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Of one group's deviations. Both are (levels, effects)."""

    variances: Array
    move: Array
    """Of one sd, in a direction that is arbitrary but always the same."""


def level_by_level(information: Array, sds: Array) -> Uncertainty:
    covariance = np.linalg.inv(information + np.diag(sds**-2))
    move = np.linalg.cholesky(covariance) @ _signs(information.shape[:2])
    return Uncertainty(np.einsum("jkk->jk", covariance), move[..., 0])


def jointly(
    covariance: Array,
    shapes: Mapping[Group, tuple[int, int]],
    places: Mapping[Group, slice],
    precisions: Mapping[Group, Array],
) -> dict[Group, Uncertainty]:
    """Related levels overlap each other and other groups too much to be taken one by one.

    Their variances are those of their independent parts, in the sum over levels.
    """
    signs, each = np.concatenate([_signs(shapes[group]).ravel() for group in places]), {}
    # With the population first, the root's last block is that of the levels given it.
    order = np.roll(np.arange(len(covariance)), -signs.size)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    moves = root[-signs.size :, -signs.size :] @ signs
    for group, shape in shapes.items():
        own = covariance[places[group], places[group]].reshape(*shape, *shape)
        variances = np.einsum("ji,jkik->jk", precisions.get(group, np.eye(shape[0])), own)
        each[group] = Uncertainty(variances, moves[places[group]].reshape(shape))
    return each


def likeliest_sd(coordinate: Coordinate, old: float, learned: float, squares: float) -> float:
    """Where its marginal posterior peaks. The data has settled `learned` of the levels."""
    u = coordinate.interval.unconstrain(np.asarray(old)) + _SD_GRID
    sd = coordinate.interval.constrain(u)
    densities = coordinate.log_prior(u) - learned * np.log(sd) - squares / (2 * sd**2)
    return float(sd[np.nanargmax(densities)])


def _signs(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], (*shape, 1))
