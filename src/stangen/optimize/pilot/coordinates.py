"""The population-level numbers that a search moves, each on an unbounded scale."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Parameters
from stangen.library.constraints import JOINT
from stangen.numeric.intervals import Interval
from stangen.numeric.prior_draws import with_marginal_priors
from stangen.numeric.priors import log_prior, quantile


@dataclass(frozen=True, eq=False)
class Coordinate:
    parameter: Parameter
    power: float = 1.0
    """What its prior is raised to."""

    @cached_property
    def interval(self) -> Interval:
        return Interval(self.parameter.lower, self.parameter.upper)

    def log_prior(self, u: Array, shift: Array | float = 0.0) -> Array:
        """The prior density of the unbounded value, given the sum that the prior is shifted by."""
        density = log_prior(self.parameter, self.interval.constrain(u) + shift)
        return np.asarray(self.power * (density + np.log(np.abs(self.interval.slope(u)))))

    def derivatives(self, u: Array, shift: Array | float = 0.0) -> tuple[Array, Array]:
        """The log prior's slope, and a curvature that is never negative."""
        centre, width = self.typical
        step = 1e-3 * width
        low, mid, high = self.log_prior(np.add.outer([-step, 0, step], u), shift)
        slope = (high - low) / (2 * step)
        # A heavy tail is convex; there, this is the curvature that leads back to the centre.
        inward = abs(slope) / (abs(u + shift - centre) + width)
        bend = np.maximum((2 * mid - low - high) / step**2, inward)
        return slope, np.maximum(bend, 1e-12 / width**2)

    @cached_property
    def typical(self) -> tuple[float, float]:
        """The prior's mode and half its interquartile range, on the unbounded scale."""
        quantiles = quantile(self.parameter, np.linspace(0.05, 0.95, 19))
        if quantiles is None:
            return 0.0, 1.0
        if simplex := self.parameter.simplex:
            # Each weight's own centre could leave nothing for the last.
            share = simplex.total / (len(simplex.names) + 1)
            if self.parameter.lower < share < quantiles[9]:
                return float(self.interval.unconstrain(np.array(share))), 1.0
        if (pair := self.parameter.range) and self.parameter.name == pair.width:
            # A narrow range fits around nearly any middle.
            return float(self.interval.unconstrain(quantiles[0])), 1.0
        u = self.interval.unconstrain(quantiles)
        width = abs(u[14] - u[4]) / 2
        if self.parameter.is_bounded:
            u, width = np.append(u, np.linspace(-4, 4, 17)), np.fmin(width, 1.0)
        return float(u[np.argmax(np.nan_to_num(self.log_prior(u), nan=-np.inf))]), float(width)


def _alike(coordinates: list[Coordinate]) -> list[tuple[Coordinate, list[int]]]:
    """Each distinct prior, with the places that have it. A curve's many weights share one."""
    found: dict[object, tuple[Coordinate, list[int]]] = {}
    for place, coordinate in enumerate(coordinates):
        own = coordinate.parameter
        key = (own.prior, own.lower, own.upper, own.simplex, coordinate.power)
        found.setdefault(key, (coordinate, []))[1].append(place)
    return list(found.values())


class Coordinates:
    """The pilot's unknowns, variable by variable.

    It holds a variable with a joint prior at its centre, and leaves it to Stan as it is. Sds have
    updates of their own. Every other entry is free, unless a constant.
    """

    def __init__(self, layout: Layout, parameters: Parameters) -> None:
        parameters = with_marginal_priors(parameters)
        self.fixed = {n: p.constant for n, p in parameters.items() if p.constant is not None}
        for variable in layout.constrained(*JOINT):
            centre = JOINT[variable.constraint].centre(variable)
            self.fixed |= dict(zip(variable.entries, centre.tolist(), strict=True))
        moved = [p for p in parameters.values() if p.is_entry and p.constant is None]
        self.sds = {p.name: Coordinate(p) for p in moved if p.variable.role == "group_sd"}
        self.free = [Coordinate(p) for p in moved if p.variable.role != "group_sd"]
        self._alike = _alike(self.free)
        self.names = [coordinate.parameter.name for coordinate in self.free]
        self.place = {name: place for place, name in enumerate(self.names)}
        self.bounded = [place for place, c in enumerate(self.free) if c.parameter.is_bounded]
        self.ordered = [
            [self.place[name] for name in v.entries] for v in layout.constrained("ordered")
        ]
        self.shifts = np.zeros((len(self.free), len(self.free)))
        """Row k holds the weights of the parameters that k's prior is shifted by."""
        self._fixed_shifts = np.zeros(len(self.free))
        for row, coordinate in enumerate(self.free):
            prior = coordinate.parameter.prior
            for name, weight in prior.shift if prior else ():
                if name in self.place:
                    self.shifts[row, self.place[name]] = weight
                else:
                    self._fixed_shifts[row] += weight * self.fixed[name]

    def with_powers(self, powers: Mapping[str, float]) -> "Coordinates":
        """With some priors raised to a power, by result name."""

        def raised(coordinate: Coordinate) -> Coordinate:
            power = powers.get(coordinate.parameter.name)
            return replace(coordinate, power=power) if power else coordinate

        changed = copy.copy(self)
        changed.free = [raised(coordinate) for coordinate in self.free]
        changed.sds = {name: raised(coordinate) for name, coordinate in self.sds.items()}
        changed._alike = _alike(changed.free)
        return changed

    @cached_property
    def typical(self) -> tuple[Array, Array]:
        """The priors' centres and widths."""
        centres, widths = np.zeros((2, len(self.free)))
        for coordinate, places in self._alike:
            centres[places], widths[places] = coordinate.typical
        return centres, widths

    def natural(self, u: Array) -> Array:
        """(points, coordinates) to the same, on the parameters' own scales."""
        x = u.copy()
        for place in self.bounded:
            x[..., place] = self.free[place].interval.constrain(u[..., place])
        return x

    def slopes(self, u: Array) -> Array:
        return np.array([c.interval.slope(v) for c, v in zip(self.free, u, strict=True)])

    def shift(self, x: Array) -> Array:
        return np.asarray(x @ self.shifts.T + self._fixed_shifts)

    def values(self, u: Array) -> dict[str, Array]:
        fixed = {name: np.full(len(u), value) for name, value in self.fixed.items()}
        return fixed | dict(zip(self.names, self.natural(u).T, strict=True))

    def log_prior(self, u: Array) -> Array:
        """Of (points, coordinates). The gaps between cutpoints count as their Jacobian does."""
        shift, total = self.shift(self.natural(u)), np.zeros(len(u))
        for coordinate, places in self._alike:
            total += coordinate.log_prior(u[:, places], shift[:, places]).sum(axis=1)
        for places in self.ordered:
            total += np.log(np.diff(u[:, places], axis=1)).sum(axis=1)
        return total

    def prior_derivatives(self, u: Array) -> tuple[Array, Array]:
        """The prior's gradient at one point, and a curvature that is never negative."""
        shift, slopes = self.shift(self.natural(u)), self.slopes(u)
        gradient, curvature = np.zeros((2, len(u)))
        for coordinate, places in self._alike:
            gradient[places], curvature[places] = coordinate.derivatives(u[places], shift[places])
        along = np.eye(len(u)) + self.shifts * slopes / slopes[:, None]
        for places in self.ordered:
            gaps = np.diff(u[places])
            along = np.vstack([along, np.diff(np.eye(len(u))[places], axis=0)])
            gradient, curvature = np.append(gradient, 1 / gaps), np.append(curvature, gaps**-2)
        return along.T @ gradient, along.T @ (curvature[:, None] * along)
