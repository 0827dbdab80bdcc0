"""Where the chains start, and the first guess at the sampler's metric."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.optimize.pilot import Approximation, Pilot, Point

_OVERDISPERSION = 2.0


@np.errstate(all="ignore")
def scattered(
    pilot: Pilot, point: Point, found: Approximation | None, rng: np.random.Generator
) -> dict[str, Array]:
    """One chain's start by result name: a point of finite density, off the mode at random."""
    size = point.population.size
    if found:
        covariance = found.covariance_with(np.arange(pilot.unknowns - size, pilot.unknowns))
        within = covariance[pilot.unknowns - size :]
        roots, vectors = np.linalg.eigh(within / np.outer(*[np.sqrt(np.diag(within))] * 2))
        unit = vectors @ (rng.standard_normal(size) / np.sqrt(np.maximum(roots, 1e-14)))
        move = _OVERDISPERSION * covariance @ (unit / np.sqrt(np.diag(within)))
    else:
        move = np.zeros(pilot.unknowns)
        move[pilot.unknowns - size :] = (
            0.1 * pilot.coordinates.typical[1] * rng.uniform(-1, 1, size)
        )
    for share in (1.0, 0.3, 0.1, 0.01):
        population = point.population + share * move[pilot.unknowns - size :]
        is_bounded = [coordinate.parameter.is_bounded for coordinate in pilot.coordinates.free]
        if np.abs(population - point.population)[is_bounded].max(initial=0) > 2:
            continue
        deviations = {
            group: r + share * move[pilot.places[group]].reshape(r.shape)
            for group, r in point.deviations.items()
        }
        values = pilot.values(replace(point, population=population, deviations=deviations))
        for name, coordinate in pilot.coordinates.sds.items():
            interval = coordinate.interval
            values[name] = interval.constrain(
                interval.unconstrain(values[name]) + rng.uniform(-0.3, 0.3)
            )
        density = log_likelihood(TableScope(pilot.layout, pilot.bound.rows, values)).sum()
        if np.isfinite(density + pilot.coordinates.log_prior(population[None])[0]):
            return values
    return pilot.values(point)


def variances(pilot: Pilot, found: Approximation) -> Mapping[str, float]:
    """Of each population parameter and sd, on the unconstrained scale that Stan samples."""
    coordinates = pilot.coordinates
    covariance = found.population_covariance
    diagonal = np.diag(covariance).copy()
    for ordered in coordinates.ordered:
        # After the first, Stan holds the logs of the gaps between cutpoints.
        gaps = np.diff(np.eye(diagonal.size)[ordered], axis=0)
        gaps /= (gaps @ found.point.population)[:, None]
        diagonal[ordered[1:]] = np.einsum("ij,jk,ik->i", gaps, covariance, gaps)
    result = dict(zip(coordinates.names, diagonal.tolist(), strict=True))
    for name, coordinate in zip(coordinates.names, coordinates.free, strict=True):
        if coordinate.parameter.is_bounded:
            result[name] = min(result[name], 1.0)
    for group, effects in pilot.layout.effects.items():
        result |= {effect.sd: min(1.0, 2 / pilot.shapes[group][0]) for effect in effects}
    return result
