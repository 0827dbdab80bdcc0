"""Points from which to climb to a mode: drawn from the priors, or suggested by a known mode."""

import itertools
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.priors import quantile
from stangen.numeric.states import TableScope
from stangen.optimize.pilot.approximation import Pilot, Point

_SCANNED_CELLS = 600_000
"""Rows times points, for all of one mode's scans."""
_MOST_SCANNED = 12
_MOST_PEAKS = 4
_MOST_MIRRORED = 40
_LEVEL_DIP = 3.0
"""In log density: how deep a valley, and how much lower a level's second peak, may be crossed."""


def from_priors(pilot: Pilot, search: int) -> Point:
    """The best of some points about the priors' centres: close by for search 0, else further.

    Searches 1 and 2, 3 and 4 and so on try each other's mirror images.
    """
    coordinates, rng = pilot.coordinates, np.random.default_rng((search + 1) // 2)
    centres, widths = coordinates.typical
    sds = {
        group: np.array([_first_sd(pilot, effect.sd) for effect in effects])
        for group, effects in pilot.layout.effects.items()
    }
    side = -1 if search % 2 else 1
    # Deviations of exactly 0 can be a saddle, as where they are squared or multiply each other.
    deviations = {
        group: 0.1 * side * sds[group] * rng.standard_normal(shape) if search else np.zeros(shape)
        for group, shape in pilot.shapes.items()
    }
    best = Point(centres, deviations, sds)
    count = int(np.clip(400_000 // pilot.bound.rows.size, 2, 12))
    for reach in (1.0, 2.0, 4.0, 4.0, 8.0, 8.0):
        shares = np.full(count // 2, 2.0) if search else np.geomspace(0.01, 1, count)
        moves = shares[:, None] * widths * rng.uniform(-1, 1, (shares.size, widths.size))
        u = centres + side * reach * moves
        for places in coordinates.ordered:
            u[:, places] = np.sort(u[:, places]) + np.linspace(-1, 1, len(places))
        unshifted = u.copy()
        for _ in range(4 if coordinates.shifts.any() else 0):
            u = unshifted - coordinates.shift(coordinates.natural(u))
        points = [replace(best, population=population) for population in u]
        densities = pilot.log_likelihoods(points) + coordinates.log_prior(u)
        possible = np.flatnonzero(np.isfinite(densities))
        for at in possible[np.argsort(-densities[possible], kind="stable")].tolist():
            if _has_density(pilot, points[at]):
                return replace(best, population=u[at])
        best = replace(best, population=u[0]) if reach == 1 else best
    return best


def _has_density(pilot: Pilot, point: Point) -> bool:
    """Under a copula too, given that its margins have one."""
    if not pilot.layout.spec.copula:
        return True
    scope = TableScope(pilot.layout, pilot.bound.rows, pilot.values(point))
    return bool(np.isfinite(log_likelihood(scope).sum()))


def _first_sd(pilot: Pilot, name: str) -> float:
    if name not in pilot.coordinates.sds:
        return pilot.coordinates.fixed[name]
    coordinate = pilot.coordinates.sds[name]
    return float(coordinate.interval.constrain(np.array(coordinate.typical[0] - 1)))


def coefficient_places(pilot: Pilot, predictor: str) -> list[int]:
    """Where a predictor's free coefficients are among the coordinates."""
    layout, place = pilot.layout, pilot.coordinates.place
    terms = layout.spec.predictors[predictor].terms
    names = (name for term in terms for name in layout.coefficients[predictor, term])
    return [place[name] for name in names if name in place]


def mirrored(pilot: Pilot, point: Point, predictors: Collection[str]) -> list[Point]:
    """The point with the signs of some predictors changed, group effects and all."""
    names = sorted(predictors)
    sizes = sorted(range(1, len(names) + 1), key=lambda size: (size < len(names), size))
    subsets = (subset for size in sizes for subset in itertools.combinations(names, size))
    found = []
    for subset in itertools.islice(subsets, _MOST_MIRRORED):
        population = point.population.copy()
        for place in (place for name in subset for place in coefficient_places(pilot, name)):
            interval, u = pilot.coordinates.free[place].interval, population[place]
            has_signs = interval.lower < 0 < interval.upper
            population[place] = interval.unconstrain(-interval.constrain(u)) if has_signs else -u
        deviations = {
            group: point.deviations[group] * [-1 if e.predictor in subset else 1 for e in effects]
            for group, effects in pilot.layout.effects.items()
        }
        found.append(replace(point, population=population, deviations=deviations))
    return found


def other_peaks(pilot: Pilot, point: Point, places: list[int], *, thinning: int = 1) -> list[Point]:
    """The highest other peaks that one coordinate alone meets on its way through its prior."""
    coordinates, places = pilot.coordinates, places[:_MOST_SCANNED]
    if not places:
        return []
    affordable = _SCANNED_CELLS // (pilot.bound.rows.size * len(places))
    count = max(12, min(affordable, 300) // thinning)
    shift, lines = coordinates.shift(coordinates.natural(point.population)), []
    for place in places:
        coordinate = coordinates.free[place]
        x = quantile(coordinate.parameter, np.linspace(0.002, 0.998, count))
        u = np.linspace(-4, 4, count)
        if x is not None:
            u = coordinate.interval.unconstrain(x - shift[place])
        line = np.tile(point.population, (count + 1, 1))
        line[:, place] = np.sort(np.append(u, point.population[place]))
        lines += [replace(point, population=population) for population in line]
    densities = pilot.log_posteriors(lines).reshape(len(places), -1)
    is_own = np.reshape([(p.population == point.population).all() for p in lines], densities.shape)
    peaks = np.where(_is_peak(densities) & ~is_own, densities, -np.inf).ravel()
    return [lines[at] for at in np.argsort(-peaks)[:_MOST_PEAKS] if peaks[at] > -np.inf]


def _is_peak(densities: Array) -> Array:
    """Along the last axis, whose ends are no peaks."""
    inner, is_peak = densities[..., 1:-1], np.zeros(densities.shape, bool)
    is_peak[..., 1:-1] = (inner > densities[..., :-2] + 1e-6) & (inner >= densities[..., 2:])
    return is_peak


def other_level_peaks(pilot: Pilot, point: Point, predictors: Collection[str]) -> list[Point]:
    """The point with one level moved to a rival peak of its own, for each effect that has one."""
    count = int(np.clip(_SCANNED_CELLS // (4 * pilot.bound.rows.size), 13, 101))
    found = []
    for group, effects in pilot.layout.effects.items():
        for k in (k for k, effect in enumerate(effects) if effect.predictor in predictors):
            own, sd = point.deviations[group][:, k], point.sds[group][k]
            grid = np.linspace(-3.5 * sd, 3.5 * sd, count)
            tried = np.sort(np.column_stack([np.tile(grid, (own.size, 1)), own]), axis=1)
            tables = np.repeat(point.deviations[group][None], count + 1, axis=0)
            tables[..., k] = tried.T
            points = [replace(point, deviations=point.deviations | {group: r}) for r in tables]
            densities = pilot.level_log_likelihoods(points, group) - (tried / sd) ** 2 / 2
            rivals = _beyond_a_dip(densities, (tried == own[:, None]).argmax(axis=1))
            level, at = np.unravel_index(rivals.argmax(), rivals.shape)
            if rivals[level, at] > -_LEVEL_DIP:
                moved = point.deviations[group].copy()
                moved[level, k] = tried[level, at]
                found.append(replace(point, deviations=point.deviations | {group: moved}))
    return found


def _beyond_a_dip(densities: Array, own: Array) -> Array:
    """Each row's densities less that at `own`, where a dip parts the two; elsewhere -inf."""
    at, own = np.arange(densities.shape[1]), own[:, None]
    relative = np.nan_to_num(densities - np.take_along_axis(densities, own, axis=1), nan=-np.inf)
    rightwards = np.minimum.accumulate(np.where(at >= own, relative, np.inf), axis=1)
    leftwards = np.minimum.accumulate(np.where(at <= own, relative, np.inf)[:, ::-1], axis=1)
    lowest = np.minimum(rightwards, leftwards[:, ::-1])
    return np.where(lowest < np.minimum(relative, 0) - _LEVEL_DIP, relative, -np.inf)
