"""Adapts a group whose levels have a known covariance.

There are axes along which both that covariance and what the data says are diagonal. Along them the
effects are independent, before the data and after it, so each axis gets what a level would get.

The residual noise and other groups compete with this one for the same variation, so how much the
data says follows their sds. For a Gaussian outcome that all but integrates the effects out.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.numeric.populations import known_covariance
from stangen.optimize.pilot.approximation import Approximation, Pilot, Point
from stangen.optimize.pilot.curvature import semidefinite
from stangen.optimize.pilot.factoring import inverse
from stangen.optimize.records import Quadratic, Related

NARROWER = 0.9
"""What a rival's sd is multiplied by, to see how the information follows."""
_MOST_RIVALS = 6
_LEAST_SHARE = 0.02


def adapt_related(pilot: Pilot, found: Approximation, group: Group) -> Related:
    """With the other effects and the coefficients integrated out."""
    covariance = known_covariance(pilot.layout, group)
    assert covariance is not None
    root, sds = np.linalg.cholesky(covariance), found.point.sds[group]
    # In these units the prior is a standard normal.
    to_units = np.kron(np.linalg.inv(root), np.diag(1 / sds))
    whole, pull = _quadratic(pilot, found.point, group, to_units)
    best = int(np.einsum("jkjk->k", whole).argmax())
    told, turn = np.linalg.eigh(whole[:, best, :, best])
    along = np.einsum("ja,jkal->akl", turn, np.einsum("jkil,ia->jkal", whole, turn, optimize=True))
    information = (semidefinite(along, 1.0) / np.outer(sds, sds)).transpose(1, 2, 0)
    quadratic = Quadratic(information, (turn.T @ pull / sds).T, np.zeros((*pull.T.shape, 0)))

    shares, sizes = {}, []
    for name, size, point in list(rivals(pilot, found.point, group))[:_MOST_RIVALS]:
        moved = _quadratic(pilot, point, group, to_units)[0][:, best, :, best]
        ratio = told.clip(1e-6) / (turn * (moved @ turn)).sum(axis=0).clip(1e-6)
        if (share := ((ratio - 1) / (NARROWER**2 - 1)).clip(0, 1)).mean() > _LEAST_SHARE:
            shares[name] = share
            sizes.append(size)
    noise = np.reshape([*shares.values()], (len(shares), len(root))).T
    noise = noise / noise.sum(axis=1, keepdims=True).clip(1)
    noise = np.column_stack([(1 - noise.sum(axis=1)).clip(1e-3), noise / np.square(sizes)])
    return Related(group, root @ turn, quadratic, tuple(shares), noise)


def _quadratic(pilot: Pilot, point: Point, group: Group, to_units: Array) -> tuple[Array, Array]:
    """Given what is bounded: the information, (levels, effects, levels, effects), and the pull."""
    if (solved := pilot.solve(point)) is None:
        raise np.linalg.LinAlgError
    (found, gradient), shape, size = solved, pilot.shapes[group], len(to_units)
    bounded = pilot.population_start + np.array(pilot.coordinates.bounded, int)
    places = np.concatenate([pilot.group_places(group).ravel(), bounded])
    change = np.eye(places.size)
    change[:size, :size] = to_units
    precision = inverse(change @ found.covariance_with(places)[places] @ change.T)[:size]
    mode = found.solver.solve(gradient)[places]
    mode[:size] += point.deviations[group].ravel()
    information = precision[:, :size] - np.eye(size)
    return information.reshape(*shape, *shape), (precision @ change @ mode).reshape(shape)


def rivals(pilot: Pilot, point: Point, group: Group) -> Iterator[tuple[str, float, Point]]:
    """What may be an sd of the noise: its name, its size, and the point with that changed."""
    coordinates, predictors = pilot.coordinates, pilot.layout.spec.predictors
    natural = coordinates.natural(point.population)
    for place in coordinates.bounded:
        own, size = coordinates.free[place], float(natural[place])
        is_of_family = own.parameter.name in predictors and predictors[own.parameter.name].role
        if is_of_family and 0 <= own.parameter.lower < NARROWER * size:
            population = point.population.copy()
            population[place] = own.interval.unconstrain(np.array(NARROWER * size))
            yield own.parameter.name, size, replace(point, population=population)
    for other in (other for other in pilot.groups if other != group):
        for place, effect in enumerate(pilot.layout.effects[other]):
            if effect.sd in coordinates.sds and len(effect.sds) == 1:
                sds = point.sds[other].copy()
                sds[place] *= NARROWER
                moved = replace(point, sds=point.sds | {other: sds})
                yield effect.sd, float(point.sds[other][place]), moved
