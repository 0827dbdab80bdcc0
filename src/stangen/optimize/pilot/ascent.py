"""Climbs to the pilot's approximation, by Gauss-Newton steps and updates of the group sds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.optimize.pilot.approximation import Approximation, Pilot, Point
from stangen.optimize.pilot.coordinates import Coordinate

_MOST_STEPS = 60
_SD_GRID = np.linspace(-1.5, 1.5, 61)


@dataclass(frozen=True, eq=False)
class _Uncertainty:
    """Of one group's deviations. Both are (levels, effects)."""

    variances: Array
    move: Array
    """Of one sd, in a direction that is arbitrary but always the same."""


@np.errstate(all="ignore")
def approximate(pilot: Pilot, point: Point) -> Approximation | None:
    """None if the search does not settle."""
    if not (pilot.is_feasible and np.isfinite(pilot.log_posterior(point))):
        return None
    for _ in range(_MOST_STEPS):
        solved = pilot.solve(point)
        if solved is None:
            return None
        approximation, gradient = solved
        step = approximation.solver.solve(gradient)
        gain = float(gradient @ step)
        moved = climb(pilot, point, step)
        is_near, is_stuck = gain < 5 * pilot.unknowns, moved is point
        following = moved
        if is_near or is_stuck:
            following = _with_new_sds(pilot, moved, approximation)
        change = [np.abs(np.log(following.sds[g] / point.sds[g])).max() for g in pilot.groups]
        has_offsets = len(point.offsets) == len(pilot.groups) + bool(pilot.averaged.size)
        is_still = gain < 0.1 + 0.01 * pilot.unknowns or (is_stuck and is_near)
        if has_offsets and is_still and max(change, default=0) < 0.1:
            return approximation
        point = following
    return approximation if is_near else None


def climb(pilot: Pilot, point: Point, step: Array) -> Point:
    """Along the step, as far as that improves on the point."""
    population = step[pilot.population_start :]
    length = min(1.0, 2 / np.abs(population[pilot.coordinates.bounded]).max(initial=1e-9))
    density = pilot.log_posterior(point)
    for _ in range(14):
        tried = pilot.moved(point, length * step)
        if pilot.log_posterior(tried) > density:
            return tried
        length /= 3
    return point


def _with_new_sds(pilot: Pilot, point: Point, approximation: Approximation) -> Point:
    """Each sd where its marginal posterior peaks, and offsets of one conditional sd."""
    sds, offsets = {}, dict[Group | None, Array]()
    if pilot.averaged.size:
        precisions, axes = np.linalg.eigh(approximation.averaged_precision)
        axes *= np.where(axes[0] < 0, -1, 1)
        offsets[None] = np.zeros_like(point.population)
        widest = 15 * pilot.coordinates.typical[1][pilot.averaged].max()
        offsets[None][pilot.averaged] = axes @ precisions.clip(widest**-2) ** -0.5
    for group, uncertainty in _uncertainty(pilot, approximation).items():
        old, deviations = point.sds[group], point.deviations[group]
        learned = (1 - uncertainty.variances / old**2).sum(axis=0)
        squares = (deviations * pilot.times_precision(group, deviations)).sum(axis=0)
        sds[group], offsets[group] = old.copy(), uncertainty.move
        for k, effect in enumerate(pilot.layout.effects[group]):
            if coordinate := pilot.coordinates.sds.get(effect.sd):
                sds[group][k] = _likeliest_sd(coordinate, old[k], learned[k], squares[k])
    for share in (1.0, 0.3, 0.1):
        tried = replace(point, sds=sds, offsets={g: share * o for g, o in offsets.items()})
        if np.isfinite(pilot.log_posterior(tried)):
            return tried
    return replace(point, sds=sds, offsets={g: 0 * o for g, o in offsets.items()})


def _uncertainty(pilot: Pilot, found: Approximation) -> dict[Group, _Uncertainty]:
    if pilot.precisions:
        covariance = found.covariance_with(np.arange(pilot.unknowns))
        return _jointly(covariance, pilot.shapes, pilot.places, pilot.precisions)
    each = found.information.items()
    return {group: _level_by_level(own, found.point.sds[group]) for group, own in each}


def _level_by_level(information: Array, sds: Array) -> _Uncertainty:
    covariance = np.linalg.inv(information + np.diag(sds**-2))
    move = np.linalg.cholesky(covariance) @ _signs(information.shape[:2])
    return _Uncertainty(np.einsum("jkk->jk", covariance), move[..., 0])


def _jointly(
    covariance: Array,
    shapes: Mapping[Group, tuple[int, int]],
    places: Mapping[Group, slice],
    precisions: Mapping[Group, Array],
) -> dict[Group, _Uncertainty]:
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
        each[group] = _Uncertainty(variances, moves[places[group]].reshape(shape))
    return each


def _likeliest_sd(coordinate: Coordinate, old: float, learned: float, squares: float) -> float:
    """Where its marginal posterior peaks. The data has settled `learned` of the levels."""
    u = coordinate.interval.unconstrain(np.asarray(old)) + _SD_GRID
    sd = coordinate.interval.constrain(u)
    densities = coordinate.log_prior(u) - learned * np.log(sd) - squares / (2 * sd**2)
    return float(sd[np.nanargmax(densities)])


def _signs(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).choice([-1.0, 1.0], (*shape, 1))
