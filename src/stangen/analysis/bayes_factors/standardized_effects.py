"""A change of variables for a group's effects, under which their posterior is nearly normal.

A normal distribution fits neither the effects themselves, which form a funnel with their sd where
the data is weak, nor their non-centered form, which forms a ridge where it is strong. Here each
level's effects are standardized by their approximate posterior, given the population's values.
So are a smooth's weights, and whatever else has a prior with an estimated scale.
Levels with a known covariance are first turned onto axes along which they are independent.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.variables import Parameter
from stangen.library.priors import named_arguments
from stangen.numeric.populations import GroupPopulation, independent_axes, known_covariance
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
    axes: Array | None
    """Under a known covariance, each of its columns stands in the place of a level."""

    @classmethod
    def learn(
        cls, layout: Layout, group: Group, information: Array, values: Values, given: Array
    ) -> "StandardizedEffects":
        axes, effects = None, values[deviations_name(group)]
        if (covariance := known_covariance(layout, group)) is not None:
            axes = independent_axes(covariance, np.diag(information[:, 0, 0]))
            information = np.einsum("ja,jkl->akl", axes**2, information)
            effects = np.linalg.inv(axes) @ effects
        precision = information + _precisions(GroupPopulation(layout, group, values))
        pulls = np.einsum("djkl,djl->djk", precision, effects)
        # A pull's variance is its precision, which grows without bound as an sd nears 0.
        weights = np.einsum("djkk->djk", precision) ** -0.5
        slopes = np.empty((*information.shape[:2], given.shape[1]))
        for level, effect in np.ndindex(information.shape[:2]):
            own = weights[:, level, effect]
            slopes[level, effect] = np.linalg.lstsq(
                given * own[:, None], pulls[:, level, effect] * own
            )[0]
        return cls(layout, group, information, slopes, axes)

    @property
    def size(self) -> int:
        return math.prod(self.information.shape[:2])

    def _normal(self, values: Values, given: Array) -> tuple[GroupPopulation, Array, Array]:
        """The population; and each level's mean and the factor of its precision."""
        population = GroupPopulation(self.layout, self.group, values)
        precision = self.information + _precisions(population)
        pull = np.einsum("jkp,dp->djk", self.slopes, given)[..., None]
        return population, np.linalg.solve(precision, pull)[..., 0], np.linalg.cholesky(precision)

    def units(self, values: Values, given: Array) -> Array:
        """(draws, size)."""
        _, mean, root = self._normal(values, given)
        effects = values[deviations_name(self.group)]
        gaps = (effects if self.axes is None else np.linalg.inv(self.axes) @ effects) - mean
        return np.asarray(np.einsum("djlk,djl->djk", root, gaps).reshape(len(given), -1))

    def effects(self, units: Array, values: Values, given: Array) -> tuple[Array, Array]:
        """The deviations, and the log density that the population gives their units."""
        population, mean, root = self._normal(values, given)
        gaps = np.linalg.solve(root.swapaxes(-1, -2), units.reshape(*mean.shape, 1))
        deviations = mean + gaps[..., 0]
        jacobian = -np.log(np.einsum("djkk->djk", root)).sum(axis=(1, 2))
        if self.axes is not None:
            deviations = self.axes @ deviations
            jacobian += mean.shape[2] * np.linalg.slogdet(self.axes)[1]
        every = population.given_others(np.arange(len(self.information)), None)
        return deviations, every.log_density(deviations) + jacobian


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


def _precisions(population: GroupPopulation) -> Array:
    """Each level's, were it independent and normal: (draws, levels, effects, effects)."""
    each = population.inverses.swapaxes(-1, -2) @ population.inverses
    return np.asarray(each[:, population.layout.level_strata(population.group)])
