"""A quick Gaussian approximation of the posterior, which is a fixed function of the data.

`Pilot` gives the density and the approximation at any point, and `ascent.py` finds the best one.
The likelihood is averaged over two points on either side of each group's estimate, one posterior
sd away: at the bare mode, groups with few rows would be overfitted, and the noise underestimated.
"""

import copy
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Effect, deviations_name
from stangen.ir.variables import Parameters
from stangen.numeric.populations import known_covariance
from stangen.optimize.pilot.chain_curvature import margin_of
from stangen.optimize.pilot.coordinates import Coordinates
from stangen.optimize.pilot.curvature import Margin, moved_features, semidefinite
from stangen.optimize.pilot.factoring import Entries, Factors, factorized, inverse, joined
from stangen.optimize.pilot.linearization import Linearization, linearized

_MOST_COORDINATES = 500
_MOST_SLOPES = 60_000_000
_MOST_CROSSED = 3_000
"""Effects outside the largest group, over which the information matrix may be dense."""
_MOST_RELATED = 2_000
"""Unknowns of a model with a known covariance, whose precision matrix is dense."""


@dataclass(frozen=True, eq=False)
class Point:
    population: Array
    """On the unbounded scale of `Coordinates`."""
    deviations: dict[Group, Array]
    """(levels, effects)."""
    sds: dict[Group, Array]
    offsets: dict[Group | None, Array] = field(default_factory=dict)
    """Added to, and taken from, the deviations: the two points that are averaged. Those under None
    are the population's."""


@dataclass(frozen=True, eq=False)
class Approximation:
    """Its unknowns are each group's deviations, level by level, and then the population's."""

    point: Point
    solver: Factors
    """The factorized precision matrix of all unknowns."""
    information: dict[Group, Array]
    """What each level's own rows say of its effects: (levels, effects, effects)."""
    unknowns: int
    averaged_precision: Array
    """Of the pilot's `averaged` numbers, given all else."""

    def covariance_with(self, places: Array) -> Array:
        """(unknowns, places)."""
        columns = np.zeros((self.unknowns, places.size))
        columns[places, np.arange(places.size)] = 1
        return self.solver.solve(columns)

    @property
    def population_covariance(self) -> Array:
        places = np.arange(self.unknowns - self.point.population.size, self.unknowns)
        return self.covariance_with(places)[places]

    @property
    def population_sds(self) -> Array:
        return np.asarray(np.sqrt(np.diag(self.population_covariance)))

    def signal(self, group: Group) -> Array:
        """What each level's own rows say of each effect, over what the hierarchy says."""
        own = np.einsum("jkk->jk", self.information[group])
        return np.asarray(own * self.point.sds[group] ** 2)


class Pilot:
    def __init__(self, bound: Bound, parameters: Parameters, averaged: Sequence[str] = ()) -> None:
        """The `averaged` parameters are so many that it averages over them, as over deviations."""
        self.bound, self.layout = bound, bound.layout
        self.coordinates = Coordinates(bound.layout, parameters)
        self.averaged = np.array([self.coordinates.place[name] for name in averaged], dtype=int)
        effects = self.layout.effects
        self.shapes = {g: (self.layout.group_size(g), len(effects[g])) for g in effects}
        # With the largest group first, factorizing the precision matrix fills in least.
        self.groups = sorted(self.shapes, key=lambda group: -int(np.prod(self.shapes[group])))
        ends = np.cumsum([0, *(np.prod(self.shapes[group]) for group in self.groups)])
        self.places = {g: slice(ends[i], ends[i + 1]) for i, g in enumerate(self.groups)}
        self.unknowns = int(ends[-1]) + len(self.coordinates.free)
        """How many there are: each group's deviations at its `places`, and then the population."""
        self.population_start = int(ends[-1])
        margins = (margin_of(bound, outcome.alone) for outcome in self.layout.spec.scored)
        self.margins = [margin for margin in margins if margin.count]
        known = {group: known_covariance(self.layout, group) for group in self.groups}
        self.precisions = {g: inverse(matrix) for g, matrix in known.items() if matrix is not None}
        """Across the levels of each group that has a known covariance."""
        self._log_posteriors: WeakKeyDictionary[Point, float] = WeakKeyDictionary()
        """A climb asks again for the point that its last step ended on."""
        self._derivatives: WeakKeyDictionary[Point, tuple[Array, Entries]] = WeakKeyDictionary()
        """The likelihood's, which climbs from one point under different priors share."""

    def group_places(self, group: Group) -> Array:
        """Where its deviations are among the unknowns: (levels, effects)."""
        return np.arange(self.unknowns)[self.places[group]].reshape(self.shapes[group])

    def values(self, point: Point) -> dict[str, Array]:
        """A point by result name, as if it were one draw."""
        return self.stacked([point])

    def stacked(self, points: Sequence[Point]) -> dict[str, Array]:
        """Several points by result name, as if they were draws."""
        values = self.coordinates.values(np.stack([point.population for point in points]))
        for group, effects in self.layout.effects.items():
            values[deviations_name(group)] = np.stack([point.deviations[group] for point in points])
            sds = np.stack([point.sds[group] for point in points], axis=1)
            for effect, sd in zip(effects, sds, strict=True):
                values |= self._by_stratum(effect, sd)
        return values

    def _by_stratum(self, effect: Effect, sd: Array) -> dict[str, Array]:
        """The pilot has one sd for all of an effect's strata, as far as their priors allow it."""
        found = {effect.sd: sd}
        for name in effect.sds[1:]:
            if (own := self.coordinates.sds.get(name)) is None:
                found[name] = np.full(sd.shape, self.coordinates.fixed[name])
                continue
            is_within = (own.interval.lower < sd) & (sd < own.interval.upper)
            found[name] = np.where(is_within, sd, own.interval.constrain(np.array(own.typical[0])))
        return found

    def times_precision(self, group: Group, deviations: Array) -> Array:
        """By their precision across levels, which is 1 without a known covariance."""
        precision = self.precisions.get(group)
        return deviations if precision is None else np.asarray(precision @ deviations)

    def with_prior_powers(self, powers: Mapping[str, float]) -> "Pilot":
        changed = copy.copy(self)
        changed.coordinates = self.coordinates.with_powers(powers)
        changed._log_posteriors = WeakKeyDictionary()
        return changed

    def with_margin(self, margin: Margin) -> "Pilot":
        """With one more term in its likelihood."""
        changed = copy.copy(self)
        changed.margins = [*self.margins, margin]
        changed._log_posteriors, changed._derivatives = WeakKeyDictionary(), WeakKeyDictionary()
        return changed

    @property
    def is_feasible(self) -> bool:
        """Whether there is something to approximate, and it is small and cheap enough."""
        directions = len(self.coordinates.free) + sum(k for _, k in self.shapes.values())
        crossed = sum(int(np.prod(self.shapes[group])) for group in self.groups[1:])
        sds = (sd for effect in self.layout.all_effects for sd in effect.sds)
        return (
            len(self.coordinates.free) <= _MOST_COORDINATES
            and directions * sum(m.count * m.at.size for m in self.margins) <= _MOST_SLOPES
            and crossed <= _MOST_CROSSED
            and not any(c.family.is_integrated for m in self.margins for c in m.outcome.components)
            and not (self.precisions and self.unknowns > _MOST_RELATED)
            and all(self.coordinates.fixed.get(sd, 1) > 0 for sd in sds)
            and bool(self.margins and self.unknowns)
        )

    def _sides(self, point: Point) -> list[Point]:
        """The points over which the likelihood is averaged."""
        if not point.offsets:
            return [point]
        return [
            replace(
                point,
                population=point.population + side * point.offsets.get(None, 0.0),
                deviations={g: r + side * point.offsets[g] for g, r in point.deviations.items()},
            )
            for side in (1, -1)
        ]

    def by_row(self, points: Sequence[Point]) -> list[Array]:
        """Each margin's log-likelihoods, as (points, its tally's rows). Offsets are left out."""
        features = moved_features(self.margins, self.stacked(points))
        return [m.log_likelihood(f) for m, f in zip(self.margins, features, strict=True)]

    def level_log_likelihoods(self, points: Sequence[Point], group: Group) -> Array:
        """(levels, points)."""
        total = np.zeros((self.shapes[group][0], len(points)))
        for margin, rows in zip(self.margins, self.by_row(points), strict=True):
            for member in group.members:
                np.add.at(total, margin.levels[member], margin.tally.by_cell(rows).T)
        return total

    def log_likelihoods(self, points: Sequence[Point]) -> Array:
        """Of the margins alone. Offsets are left out."""
        total = np.zeros(len(points))
        size = sum(m.tally.rows.size + m.count * m.at.size for m in self.margins)
        parts = min(len(points), 1 + len(points) * size // 8_000_000) if size else 0
        for part in np.array_split(np.arange(len(points)), parts) if parts else ():
            each = zip(self.margins, self.by_row([points[i] for i in part]), strict=True)
            total[part] = sum(rows @ margin.tally.counts for margin, rows in each)
        return total

    def _log_priors(self, points: Sequence[Point]) -> Array:
        squares = np.zeros(len(points))
        for place, point in enumerate(points):
            for group, r in point.deviations.items():
                squares[place] += (r * self.times_precision(group, r) / point.sds[group] ** 2).sum()
        population = np.stack([point.population for point in points])
        return np.asarray(self.coordinates.log_prior(population) - squares / 2)

    def log_posterior(self, point: Point) -> float:
        """The log posterior, given the sds."""
        if point not in self._log_posteriors:
            likelihood = self.log_likelihoods(self._sides(point)).mean()
            total = float(likelihood + self._log_priors([point])[0])
            self._log_posteriors[point] = total if np.isfinite(total) else -np.inf
        return self._log_posteriors[point]

    def log_posteriors(self, points: Sequence[Point]) -> Array:
        """As `log_posterior`, of many points at once. Offsets are left out."""
        total = self._log_priors(points) + self.log_likelihoods(points)
        return np.where(np.isfinite(total), total, -np.inf)

    def log_mass(self, found: Approximation) -> float:
        """Of the posterior about a point, by Laplace's method, up to a constant."""
        point = found.point
        centre = replace(point, offsets={}) if point.offsets else point
        total = self.log_posterior(centre) - found.solver.log_determinant / 2
        for group, effects in self.layout.effects.items():
            for effect, sd in zip(effects, point.sds[group], strict=True):
                total -= self.shapes[group][0] * np.log(sd)
                if coordinate := self.coordinates.sds.get(effect.sd):
                    total += coordinate.log_prior(coordinate.interval.unconstrain(sd))
        return float(total) if np.isfinite(total) else -np.inf

    def moved(self, point: Point, step: Array) -> Point:
        """By a step in all the unknowns."""
        population = point.population + step[self.population_start :]
        moves = {g: step[self.places[g]].reshape(shape) for g, shape in self.shapes.items()}
        deviations = {g: r + moves[g] for g, r in point.deviations.items()}
        return replace(point, population=population, deviations=deviations)

    def _linearize(self, sides: Sequence[Point]) -> list[Linearization]:
        """Each margin at each side. The sides share their sds."""
        effects = [(g, k) for g in self.groups for k in range(self.shapes[g][1])]
        sizes = [*(sides[0].sds[g][k] for g, k in effects), *self.coordinates.typical[1]]
        steps = 1e-6 * np.array(sizes)
        moves = np.vstack([np.zeros(steps.size), np.diag(steps)])
        values = self.stacked(
            [
                replace(side, population=side.population + move)
                for side in sides
                for move in moves[:, len(effects) :]
            ]
        )
        for direction, (group, k) in enumerate(effects):
            values[deviations_name(group)][direction + 1 :: len(moves), :, k] += steps[direction]
        found = []
        for margin, every in zip(self.margins, moved_features(self.margins, values), strict=True):
            places = [
                self.places[g].start + margin.levels[member] * self.shapes[g][1] + k
                for g, k in effects
                for member in g.members
            ]
            shares = [margin.shares.get(group) for group, _ in effects]
            for features in np.split(every, len(sides), axis=1):
                found.append(linearized(margin, features, steps, places, shares))
        return found

    def _likelihood_derivatives(self, point: Point) -> Iterator[tuple[Array, Entries]]:
        """The gradient and the information; and then those with no negative curvature."""
        sides, parts = self._sides(point), []
        if point not in self._derivatives:
            parts = self._linearize(sides)
            self._derivatives[point] = self._mean_over_sides(parts, len(sides), convex=False)
        yield self._derivatives[point]
        yield self._mean_over_sides(parts or self._linearize(sides), len(sides), convex=True)

    def likelihood_derivatives(self, point: Point) -> tuple[Array, Entries]:
        """The gradient and the information, which may have negative curvature."""
        return next(self._likelihood_derivatives(point))

    def _mean_over_sides(
        self, parts: Sequence[Linearization], sides: int, *, convex: bool
    ) -> tuple[Array, Entries]:
        each = [part.accumulate(self.unknowns, convex=convex) for part in parts]
        gradients, entries = zip(*each, strict=True)
        values, rows, columns = joined(itertools.chain(*entries))
        return np.sum(gradients, axis=0) / sides, (values / sides, rows, columns)

    def solve(self, point: Point) -> tuple[Approximation, Array] | None:
        """The approximation at a point, and the gradient there."""
        prior_gradient, prior = self._prior_derivatives(point)
        largest = [self.shapes[group] for group in self.groups[:1]]
        for gradient, likelihood in self._likelihood_derivatives(point):
            if solver := factorized(whole := joined([likelihood, *prior]), self.unknowns, *largest):
                information = {g: self._level_blocks(likelihood, g) for g in self.groups}
                averaged = self._averaged_block(whole)
                found = Approximation(point, solver, information, self.unknowns, averaged)
                return found, gradient + prior_gradient
        return None

    def _prior_derivatives(self, point: Point) -> tuple[Array, list[Entries]]:
        """The gradient and the curvature of the log prior, over all unknowns."""
        gradients, entries = [], []
        for group in self.groups:
            (levels, size), precisions = self.shapes[group], point.sds[group] ** -2
            gradients.append(
                -(precisions * self.times_precision(group, point.deviations[group])).ravel()
            )
            across, one, other = np.ones(levels), np.arange(levels), np.arange(levels)
            if (known := self.precisions.get(group)) is not None:
                one, other = np.nonzero(known)
                across = known[one, other]
            own = self.places[group].start + np.arange(size)
            here, there = (np.add.outer(size * level, own).ravel() for level in (one, other))
            entries.append((np.outer(across, precisions).ravel(), here, there))
        gradient, curvature = self.coordinates.prior_derivatives(point.population)
        first, (rows, columns) = self.population_start, np.nonzero(curvature)
        entries.append((curvature[rows, columns], first + rows, first + columns))
        return np.concatenate([*gradients, gradient]), entries

    def _level_blocks(self, matrix: Entries, group: Group) -> Array:
        """The blocks on the diagonal. Only multiple membership gives the group other entries."""
        values, rows, columns = matrix
        start, stop = self.places[group].start, self.places[group].stop
        levels, size = self.shapes[group]
        own = (np.minimum(rows, columns) >= start) & (np.maximum(rows, columns) < stop)
        own &= (rows - start) // size == (columns - start) // size
        cells = (rows[own] - start) * size + (columns[own] - start) % size
        blocks = np.bincount(cells, values[own], levels * size**2)
        return semidefinite(blocks.reshape(levels, size, size))

    def _averaged_block(self, matrix: Entries) -> Array:
        if not (size := self.averaged.size):
            return np.zeros((0, 0))
        values, rows, columns = matrix
        place = np.full(self.unknowns, -1)
        place[self.population_start + self.averaged] = np.arange(size)
        own = (place[rows] >= 0) & (place[columns] >= 0)
        cells = place[rows[own]] * size + place[columns[own]]
        return np.bincount(cells, values[own], size**2).reshape(size, size)
