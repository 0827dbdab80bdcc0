"""Looks for the posterior's modes, from several points that the priors allow.

Chains that all started at one mode could not disagree, so a second mode would pass in silence.
"""

from dataclasses import replace

import numpy as np

from stangen.evaluate.likelihood import log_likelihood
from stangen.evaluate.states import TableScope
from stangen.ir.arrays import Array
from stangen.plan.pilot import Pilot, Point
from stangen.priors.linearity import used_nonlinearly

_SEARCHES = 4
_MOST_STEPS = 30
_APART = 4.0
"""Posterior sds between two modes."""
_RIVALLING = 6.0
"""How much lower, in log density, a mode may be and still get a chain."""


@np.errstate(all="ignore")
def find_modes(pilot: Pilot) -> list[Point]:
    """The highest first, then those that rival it. A lone point may have no density."""
    spec, first = pilot.layout.spec, _guess(pilot, 0)
    is_mixture = any(len(outcome.components) > 1 for outcome in spec.scored)
    is_nonlinear = any(spec.predictors[name].role is None for name in used_nonlinearly(spec))
    if not (pilot.is_feasible and (is_mixture or is_nonlinear)):
        return [first]
    found: list[tuple[Point, Array]] = []
    for search in range(_SEARCHES * (1 + is_mixture)):
        if mode := _ascend(pilot, _guess(pilot, search) if search else first, found):
            found.append(mode)
    heights = {point: pilot.height(point) for point, _ in found}
    ranked = sorted(heights, key=heights.__getitem__, reverse=True)
    # A mixture's other modes are mostly its own components, swapped: chains keep one labelling.
    rivals = [p for p in ranked[1:] if heights[p] > heights[ranked[0]] - _RIVALLING]
    return [*ranked[:1], *([] if is_mixture else rivals)] or [first]


def _ascend(
    pilot: Pilot, point: Point, known: list[tuple[Point, Array]]
) -> tuple[Point, Array] | None:
    """A new mode with its population's sds; None if the ascent fails, or meets a known one."""
    for _ in range(_MOST_STEPS if np.isfinite(pilot.height(point)) else 0):
        if any((abs(point.population - m.population) < _APART * sd).all() for m, sd in known):
            return None
        if (solved := pilot.solve(point)) is None:
            return None
        approximation, gradient = solved
        step = approximation.solver.solve(gradient)
        moved = pilot.climb(point, step)
        if gradient @ step < 0.5 or moved is point:
            # A saddle or a plateau looks wide, and must not hide the modes around it.
            sds = np.sqrt(np.diag(approximation.population_covariance))
            return moved, np.minimum(sds, 0.1 * pilot.coordinates.typical[1])
        point = moved
    return None


def _guess(pilot: Pilot, search: int) -> Point:
    """The best of some points about the priors' centres: close by at first, and then further."""
    coordinates, rng = pilot.coordinates, np.random.default_rng(search)
    centres, widths = coordinates.typical
    sds = {
        group: np.array([_first_sd(pilot, effect.sd) for effect in effects])
        for group, effects in pilot.layout.effects.items()
    }
    best = Point(centres, {group: np.zeros(shape) for group, shape in pilot.shapes.items()}, sds)
    count = int(np.clip(400_000 // pilot.bound.rows.size, 2, 12))
    for reach in (1.0, 2.0, 4.0, 4.0, 8.0, 8.0):
        shares = np.full(count // 2, 2.0) if search else np.geomspace(0.01, 1, count)
        u = centres + reach * shares[:, None] * widths * rng.uniform(
            -1, 1, (shares.size, widths.size)
        )
        for places in coordinates.ordered:
            u[:, places] = np.sort(u[:, places]) + np.linspace(-1, 1, len(places))
        unshifted = u.copy()
        for _ in range(4 if coordinates.shifts.any() else 0):
            u = unshifted - coordinates.shift(coordinates.natural(u))
        scope = TableScope(pilot.layout, pilot.bound.rows, pilot.values(best, u))
        heights = log_likelihood(scope).sum(axis=1) + coordinates.log_prior(u)
        heights = np.where(np.isfinite(heights), heights, -np.inf)
        if heights.max() > -np.inf:
            return replace(best, population=u[np.argmax(heights)])
        best = replace(best, population=u[0]) if reach == 1 else best
    return best


def _first_sd(pilot: Pilot, name: str) -> float:
    if name not in pilot.coordinates.sds:
        return pilot.coordinates.fixed[name]
    coordinate = pilot.coordinates.sds[name]
    return float(coordinate.interval.constrain(np.array(coordinate.typical[0] - 1)))
