"""The distribution of a group's effects across its levels: its draws and its density."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir.arrays import Array
from stangen.ir.groups import Group, level_text
from stangen.ir.layout import Layout, freedom_name
from stangen.ir.table import Level
from stangen.numeric.matrices import group_factor
from stangen.numeric.rows import Values

Levels = Sequence[Sequence[Level]]


@dataclass(frozen=True, eq=False)
class GroupPopulation:
    """At some draws of its sds and correlations. Effects are (draws, levels, effects).

    `at` says which of the fitted levels they are of. `Structure` explains unit effects.
    """

    layout: Layout
    group: Group
    values: Values

    @cached_property
    def factors(self) -> Array:
        """(draws, strata, effects, effects)."""
        strata = range(len(self.layout.strata(self.group)))
        return np.stack([group_factor(self.layout, self.group, self.values, s) for s in strata], 1)

    @cached_property
    def inverses(self) -> Array:
        """An effect whose sd is fixed at 0 is 0, and is left as it is."""
        is_absent = np.einsum("dskk->dsk", self.factors) == 0
        return np.asarray(
            np.linalg.inv(self.factors + is_absent[..., None] * np.eye(is_absent.shape[2]))
        )

    @cached_property
    def _strata(self) -> Array:
        return np.array(self.layout.level_strata(self.group))

    @cached_property
    def _freedom(self) -> Array | None:
        """(draws, 1, 1); None if the effects are normal."""
        is_student = self.layout.spec.structure(self.group).is_student
        return self.values[freedom_name(self.group)][:, None, None] if is_student else None

    @cached_property
    def _precision(self) -> Array | None:
        """Across the fitted levels; None if they are independent."""
        covariance = known_covariance(self.layout, self.group)
        return None if covariance is None else np.linalg.inv(covariance)

    def _times(self, matrices: Array, effects: Array, at: Array | slice) -> Array:
        found, strata = np.empty((len(matrices), *effects.shape[1:])), self._strata[at]
        for stratum in range(matrices.shape[1]):
            own = strata == stratum
            found[:, own] = effects[:, own] @ matrices[:, stratum].swapaxes(1, 2)
        return found

    def scaled(self, units: Array, at: Array | slice = slice(None)) -> Array:
        return self._times(self.factors, units, at)

    def units(self, effects: Array, at: Array | slice = slice(None)) -> Array:
        return self._times(self.inverses, effects, at)

    def _noise(self, count: int, rng: np.random.Generator) -> Array:
        """Independent unit effects."""
        draws, _, _, size = self.factors.shape
        units = rng.standard_normal((draws, count, size))
        if (freedom := self._freedom) is not None:
            units *= np.sqrt(freedom / rng.chisquare(freedom, (draws, count, 1)))
        return units

    def draw(self, rng: np.random.Generator) -> Array:
        """The fitted levels' effects, drawn anew."""
        return self.scaled(self._new_units(None, (), rng))

    def _new_units(self, known: Array | None, unseen: Levels, rng: np.random.Generator) -> Array:
        """Of the unseen levels, given the fitted ones' effects; or without those, of both."""
        layout, size = self.layout, self.layout.group_size(self.group)
        first = 0 if known is None else size
        noise = self._noise(size - first + len(unseen), rng)
        if not (noise.size and layout.spec.structure(self.group).cov):
            return noise
        covariance = known_covariance(layout, self.group, unseen)
        assert covariance is not None
        root = np.linalg.cholesky(covariance)
        found = root[first:, first:] @ noise
        if known is not None:
            regression = np.linalg.solve(root[:size, :size].T, root[size:, :size].T).T
            found += regression @ self.units(known)
        return np.asarray(found)

    def extended(self, known: Array | None, unseen: Levels, rng: np.random.Generator) -> Array:
        """The fitted levels' effects, drawn anew unless they are `known`, and then unseen ones'.

        With strata, a last axis runs over those: a new level is in whichever one its row says.
        """
        units = self._new_units(known, unseen, rng)
        each = [units @ factor.swapaxes(1, 2) for factor in self.factors.swapaxes(0, 1)]
        if known is not None:
            each = [np.concatenate([known, drawn], axis=1) for drawn in each]
        return np.stack(each, axis=-1) if len(each) > 1 else each[0]

    def given_others(self, at: Array, fitted: Array | None) -> "LevelsGivenOthers":
        """`fitted` holds every level's effects. It is not needed if `at` is all of the levels."""
        if (precision := self._precision) is None:
            return LevelsGivenOthers(self, at, 0.0, None)
        own, mean = precision[np.ix_(at, at)], np.zeros(())
        if fitted is not None:
            weights = -np.linalg.solve(own, precision[at])
            weights[:, at] = 0
            mean = weights @ self.units(fitted)
        return LevelsGivenOthers(self, at, mean, np.linalg.cholesky(own).T)


@dataclass(frozen=True, eq=False)
class LevelsGivenOthers:
    """The distribution of some levels' effects, given those of all the others."""

    population: GroupPopulation
    at: Array
    mean: Array | float
    """Of their unit effects."""
    whitening: Array | None
    """The triangle that makes those independent, unless they are."""

    def draw(self, rng: np.random.Generator) -> Array:
        units = self.population._noise(self.at.size, rng)
        if self.whitening is not None:
            units = self.mean + np.linalg.inv(self.whitening) @ units
        return self.population.scaled(units, self.at)

    def log_density(self, effects: Array) -> Array:
        """(draws,), with every constant."""
        from scipy.special import gammaln

        population, size = self.population, effects.shape[2]
        units = population.units(effects, self.at) - self.mean
        scales = np.log(np.einsum("dskk->dsk", population.factors)).sum(axis=2)
        total = -scales[:, population._strata[self.at]].sum(axis=1)
        if self.whitening is not None:
            units = self.whitening @ units
            total += size * np.log(np.diag(self.whitening)).sum()
        squares = (units**2).sum(axis=2, keepdims=True)
        if (nu := population._freedom) is None:
            each = -(squares + size * math.log(2 * math.pi)) / 2
        else:
            each = gammaln((nu + size) / 2) - gammaln(nu / 2) - size / 2 * np.log(nu * math.pi)
            each = each - (nu + size) / 2 * np.log1p(squares / nu)
        return np.asarray(total + each.sum(axis=(1, 2)))


def known_covariance(layout: Layout, group: Group, unseen: Levels = ()) -> Array | None:
    """Across the fitted levels and then the unseen ones; None if levels are independent."""
    if not (name := layout.spec.structure(group).cov):
        return None
    require_related(layout, group, unseen)
    return layout.spec.tables[name].among([*layout.encoding.groups[group.name], *unseen])


def require_related(layout: Layout, group: Group, unseen: Levels) -> None:
    structure = layout.spec.structure(group)
    assert structure.cov
    table, levels = layout.spec.tables[structure.cov], layout.encoding.groups[group.name]
    if lacking := [repr(level_text(x)) for x in (*levels, *unseen) if table.place(x) is None]:
        raise StangenError(
            f"The table '{structure.cov}' lacks {listing(lacking)}, so nothing says how that level "
            f"of '{group.name}' is related to the others.",
            structure.span,
            f"Its labels are {listing(map(repr, table.labels), most=4)}. Fit with a table that has "
            "every level, or leave out those rows.",
        )


def independent_axes(covariance: Array, information: Array) -> Array:
    """Columns along which both a prior's covariance and the data's information are diagonal.

    Effects are these times a vector whose prior covariance is the identity.
    """
    root = np.linalg.cholesky(covariance)
    return np.asarray(root @ np.linalg.eigh(root.T @ information @ root)[1])
