"""Where the chains start, and the first guess at the sampler's metric."""

from collections.abc import Mapping

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.variables import Parameters, Variable
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.optimize.correlations import SharedCorrelations
from stangen.optimize.forms.processes import adaptable
from stangen.optimize.latents import rough_moments
from stangen.optimize.modes.search import Mode
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.pilot.coordinates import Coordinate

_OVERDISPERSION = 2.0


def chain_start(
    pilot: Pilot,
    parameters: Parameters,
    mode: Mode,
    shared: SharedCorrelations | None,
    rng: np.random.Generator | None,
) -> dict[str, Array]:
    """By result name: at the mode, or with a generator, off it at random."""
    start = _scattered(pilot, mode, rng) if rng else pilot.values(mode.point)
    # What the pilot held still is scattered too.
    for process in adaptable(pilot.layout, parameters):
        for name in process.shown:
            if rng and parameters[name].constant is None:
                start[name] = _jittered(Coordinate(parameters[name]), start[name], 0.5, rng)
    return start | shared.start(rng) if shared else start


def _jittered(coordinate: Coordinate, x: Array, reach: float, rng: np.random.Generator) -> Array:
    interval = coordinate.interval
    return interval.constrain(interval.unconstrain(x) + rng.uniform(-reach, reach))


@np.errstate(all="ignore")
def _scattered(pilot: Pilot, mode: Mode, rng: np.random.Generator) -> dict[str, Array]:
    """A point of finite density, off the mode at random."""
    coordinates, point, size = pilot.coordinates, mode.point, mode.point.population.size
    places = np.arange(pilot.population_start, pilot.unknowns)
    if mode.approximation:
        covariance = mode.approximation.covariance_with(places)
        sds = np.sqrt(np.diag(covariance[places]))
        roots, vectors = np.linalg.eigh(covariance[places] / np.outer(sds, sds))
        unit = vectors @ (rng.standard_normal(size) / np.sqrt(np.maximum(roots, 1e-14)))
        move = _OVERDISPERSION * covariance @ (unit / sds)
    else:
        move = np.zeros(pilot.unknowns)
        move[places] = 0.1 * coordinates.typical[1] * rng.uniform(-1, 1, size)
    for share in (1.0, 0.3, 0.1, 0.01):
        tried = pilot.moved(point, share * move)
        if np.abs(tried.population - point.population)[coordinates.bounded].max(initial=0) > 2:
            continue
        values = pilot.values(tried)
        for name, coordinate in coordinates.sds.items():
            values[name] = _jittered(coordinate, values[name], 0.3, rng)
        density = log_likelihood(TableScope(pilot.layout, pilot.bound.rows, values)).sum()
        if np.isfinite(density + coordinates.log_prior(tried.population[None])[0]):
            return values
    return pilot.values(point)


def first_variances(
    pilot: Pilot,
    found: Approximation,
    shared: SharedCorrelations | None,
    anchors: Mapping[Variable, int],
) -> dict[str, float]:
    """Of each population parameter and sd, on the unconstrained scale that Stan samples."""
    coordinates = pilot.coordinates
    covariance = found.population_covariance
    diagonal = np.diag(covariance).copy()
    sets = pilot.layout.constrained("ordered")
    for variable, ordered in zip(sets, coordinates.ordered, strict=True):
        # Stan holds one cutpoint, and for each other the log of its gap towards that one.
        gaps = np.diff(np.eye(diagonal.size)[ordered], axis=0)
        gaps /= (gaps @ found.point.population)[:, None]
        others = np.delete(ordered, anchors.get(variable, 0))
        diagonal[others] = np.einsum("ij,jk,ik->i", gaps, covariance, gaps)
    diagonal[coordinates.bounded] = np.minimum(diagonal[coordinates.bounded], 1.0)
    result = dict(zip(coordinates.names, diagonal.tolist(), strict=True))
    for group, effects in pilot.layout.effects.items():
        result |= {sd: min(1.0, 2 / pilot.shapes[group][0]) for e in effects for sd in e.sds}
    result |= {name: variance for name, (_, variance) in rough_moments(pilot.bound).items()}
    return result | shared.variances if shared else result
