"""A change of variables for a group's effects, under which their posterior is nearly normal.

A normal distribution fits neither the effects themselves, which form a funnel with their sd where
the data is weak, nor their non-centered form, which forms a ridge where it is strong. Here each
level's effects are standardized by their approximate posterior, given the population's values.
So are a smooth's weights, and whatever else has a prior with an estimated scale.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.spec import Group
from stangen.ir.variables import Parameter
from stangen.library.distributions import named_arguments
from stangen.numeric.matrices import group_factor
from stangen.numeric.priors import argument_value
from stangen.numeric.rows import Values


@dataclass(frozen=True, eq=False)
class StandardizedEffects:
    """A level's precision is its information plus the population's, and its mean that solves
    precision * mean = pull. The pull is linear in `given`, the population's (draws, numbers)."""

    layout: Layout
    group: Group
    information: Array
    """(levels, effects, effects). Any values keep the result exact."""
    slopes: Array
    """Of the pull: (levels, effects, numbers)."""

    @classmethod
    def learn(
        cls, layout: Layout, group: Group, information: Array, values: Values, given: Array
    ) -> "StandardizedEffects":
        precision = information + _population_precision(layout, group, values)[:, None]
        pulls = np.einsum("djkl,djl->djk", precision, values[deviations_name(group)])
        # A pull's variance is its precision, which grows without bound as an sd nears 0.
        weights = np.einsum("djkk->djk", precision) ** -0.5
        slopes = np.empty((*information.shape[:2], given.shape[1]))
        for level, effect in np.ndindex(information.shape[:2]):
            own = weights[:, level, effect]
            slopes[level, effect] = np.linalg.lstsq(
                given * own[:, None], pulls[:, level, effect] * own
            )[0]
        return cls(layout, group, information, slopes)

    @property
    def size(self) -> int:
        return math.prod(self.information.shape[:2])

    def _normal(self, values: Values, given: Array) -> tuple[Array, Array, Array]:
        """The population's precision; and each level's mean and the factor of its precision."""
        population = _population_precision(self.layout, self.group, values)
        precision = self.information + population[:, None]
        pull = np.einsum("jkp,dp->djk", self.slopes, given)[..., None]
        return population, np.linalg.solve(precision, pull)[..., 0], np.linalg.cholesky(precision)

    def units(self, values: Values, given: Array) -> Array:
        """(draws, size)."""
        _, mean, root = self._normal(values, given)
        gaps = values[deviations_name(self.group)] - mean
        return np.asarray(np.einsum("djlk,djl->djk", root, gaps).reshape(len(given), -1))

    def effects(self, units: Array, values: Values, given: Array) -> tuple[Array, Array]:
        """The deviations, and the log density that the population gives their units."""
        population, mean, root = self._normal(values, given)
        gaps = np.linalg.solve(root.swapaxes(-1, -2), units.reshape(*mean.shape, 1))
        deviations = mean + gaps[..., 0]
        squares = np.einsum("djk,dkl,djl->d", deviations, population, deviations)
        constant = len(self.information) * np.linalg.slogdet(population / (2 * math.pi))[1]
        jacobian = -np.log(np.einsum("djkk->djk", root)).sum(axis=(1, 2))
        return deviations, (constant - squares) / 2 + jacobian


@dataclass(frozen=True, eq=False)
class StandardizedEntries:
    """As `StandardizedEffects`, for entries that share a scale, along independent directions."""

    entries: list[Parameter]
    axes: Array
    information: Array
    """Along each axis."""
    slopes: Array
    """Of the pull: (numbers, axes)."""

    @classmethod
    def learn(
        cls, entries: list[Parameter], information: Array, values: Values, given: Array
    ) -> "StandardizedEntries":
        along, axes = np.diag(information), np.eye(len(entries))
        if len({entry.prior for entry in entries}) == 1:
            along, axes = np.linalg.eigh(information)
        blank = cls(entries, axes, along.clip(0), np.zeros((given.shape[1], len(entries))))
        if not information.any():
            return blank
        pairs = zip(blank._normal(values, given)[1].T, blank.units(values, given).T, strict=True)
        slopes = [np.linalg.lstsq(given * sd[:, None], units)[0] for sd, units in pairs]
        return replace(blank, slopes=np.transpose(slopes))

    def _normal(self, values: Values, given: Array) -> tuple[Array, Array]:
        """The entries' means, and the sds along the axes."""
        priors = [named_arguments(entry.prior) for entry in self.entries if entry.prior]
        zeros = np.zeros(len(given))
        location, scale = (
            np.column_stack([zeros + argument_value(prior[key], values) for prior in priors])
            for key in ("location", "scale")
        )
        sds = scale / np.sqrt(1 + scale**2 * self.information)
        pull = given @ self.slopes - self.information * (location @ self.axes)
        return location + (sds**2 * pull) @ self.axes.T, sds

    def units(self, values: Values, given: Array) -> Array:
        mean, sds = self._normal(values, given)
        gaps = np.column_stack([values[entry.name] for entry in self.entries]) - mean
        return np.asarray(gaps @ self.axes / sds)

    def numbers(self, units: Array, values: Values, given: Array) -> tuple[Array, Array]:
        """The entries, and the log Jacobian."""
        mean, sds = self._normal(values, given)
        return mean + (sds * units) @ self.axes.T, np.log(sds).sum(axis=1)


def _population_precision(layout: Layout, group: Group, values: Values) -> Array:
    inverse = np.linalg.inv(group_factor(layout, group, values))
    return np.asarray(inverse.swapaxes(-1, -2) @ inverse)
