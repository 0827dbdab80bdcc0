"""What cross-validation leaves out, rows or whole groups, and what ties those together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from stangen.analysis.cross_validation.likelihoods import indicators, unit_log_likelihoods
from stangen.analysis.cross_validation.own_effects import integrate_effects
from stangen.analysis.rows.weights import fitted_weights
from stangen.compiler import Compiled
from stangen.errors import StangenError, row_listing
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.ir.spec import Spec
from stangen.numeric.rows import Rows
from stangen.posterior.draws import Posterior
from stangen.tables.lacking import require_column

_BLOCK_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Block:
    """Some units' log-likelihoods, each (draws, units)."""

    units: Array
    for_weights: Array
    for_density: Array
    """The same, unless effects were integrated out: see `integrate_effects`."""


class Units:
    """What is left out, one at a time: the scored rows, or the levels of a column."""

    def __init__(self, compiled: Compiled, frame: pd.DataFrame, by: str | None) -> None:
        self.frame, self.by, self.spec = frame, by, compiled.spec
        self.bound = bound = compiled.observed()
        self.rows = bound.rows
        # A row of weight 0 is no observation, and must not count in the standard error.
        self.scored = np.flatnonzero(fitted_weights(bound))
        self.columns = [] if by is None else _grouping_columns(self.spec, frame, by)
        self.of_row = np.full(self.rows.size, -1)
        self.of_row[self.scored], self.labels = _number_units(frame, self.scored, self.columns)

    @cached_property
    def splits_sequences(self) -> bool:
        """Whether a state carries something from one unit into another."""
        order = self.rows.order
        if order is None or not self.spec.reads_state(*self.spec.likelihood):
            return False
        return not self._holds_whole(order.sequence)

    @cached_property
    def split_chains(self) -> list[str]:
        """The Markov mixtures, if a sequence has rows in several units."""
        order, names = self.rows.order, [o.name for o in self.spec.scored if o.chain]
        return names if order and names and not self._holds_whole(order.sequence) else []

    @cached_property
    def split_mixtures(self) -> list[Group]:
        groups = (outcome.by for outcome in self.spec.scored if outcome.by)
        return [group for group in groups if not self._holds_whole(self.rows.groups[group])]

    @cached_property
    def own_groups(self) -> list[Group]:
        """The groups whose every level lies within one unit."""
        levels = {g: [self.rows.groups[m] for m in g.members] for g in self.spec.groups}
        return [group for group, indices in levels.items() if self._holds_whole(*indices)]

    def integrated(self, posterior: Posterior) -> list[Group]:
        """The groups whose effects reach no other unit, so that they can be integrated out."""
        if not self.columns or self.splits_sequences or self.split_mixtures or self.split_chains:
            return []
        layout, values = posterior.layout, posterior.values
        if any(latent.is_outcome for latent in layout.latent_rows):
            return []  # the true values may depend on the effects, and would have to move too
        return [
            group
            for group in self.own_groups
            if all(values[sd].min() > 0 for effect in layout.effects[group] for sd in effect.sds)
        ]

    def _holds_whole(self, *indices: Array) -> bool:
        index = np.stack(indices)[:, self.scored]
        pairs = (index * len(self.labels) + self.of_row[self.scored])[index >= 0]
        return len(np.unique(pairs)) == len(np.unique(index[index >= 0]))

    def blocks(
        self,
        posterior: Posterior,
        rng: np.random.Generator,
        *,
        among: Array | None = None,
        together: bool = False,
    ) -> Iterator[Block]:
        """All draws for a few units at a time, so that memory does not grow with the table.

        With `among`, only those units, and any whose rows are tied to theirs. If they are left
        out `together`, none is given the others.
        """
        linked = self._linked_rows()
        size = max(1, _BLOCK_CELLS // int(np.prod(posterior.shape)))
        wanted = self.scored if among is None else np.flatnonzero(np.isin(self.of_row, among))
        is_needed = np.isin(linked, linked[wanted])
        counts = np.bincount(linked, is_needed).astype(int)
        block_of_row = np.where(is_needed, ((np.cumsum(counts) - counts) // size)[linked], -1)
        for block in np.unique(block_of_row[wanted]):
            at = np.flatnonzero(block_of_row == block)
            units = np.setdiff1d(self.of_row[at], [-1])
            place = np.where(self.of_row[at] < 0, -1, np.searchsorted(units, self.of_row[at]))
            hidden = np.isin(at, wanted) & together
            yield Block(units, *self._evaluate(posterior, self.rows.take(at), place, hidden, rng))

    def _evaluate(
        self, posterior: Posterior, rows: Rows, unit: Array, hidden: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        def at_effects(effects: dict[Group, Array]) -> Array:
            changed = {
                deviations_name(group): x.reshape(*posterior.shape, *x.shape[1:])
                for group, x in effects.items()
            }
            moved = replace(posterior, draws={**posterior.draws, **changed})
            return unit_log_likelihoods(moved, rows, unit, hidden)

        if not (integrated := self.integrated(posterior)):
            found = at_effects({})
            return found, found
        owners = {}
        for group in integrated:
            owners[group] = np.full(size := posterior.layout.group_size(group), -1)
            for level in (rows.groups[member] for member in group.members):
                used = (unit >= 0) & (level >= 0) & (level < size)
                owners[group][level[used]] = unit[used]
        return integrate_effects(posterior, owners, at_effects, rng)

    def _linked_rows(self) -> Array:
        """Numbers the sets of rows that must be evaluated together."""
        ties = [self.of_row, *(self.rows.groups[o.by] for o in self.spec.scored if o.by)]
        ties += [self.rows.order.sequence] if self.rows.order else []
        members = sparse.hstack([indicators(index) for index in ties])
        graph = sparse.block_array([[None, members], [members.T, None]])
        labels: Array = sparse.csgraph.connected_components(graph, directed=False)[1]
        return labels[: self.rows.size]


def _grouping_columns(spec: Spec, frame: pd.DataFrame, by: str) -> list[str]:
    if not isinstance(by, str):
        fix = 'Name a column, as in by="subject", or several, as in by="subject:block".'
        raise StangenError(f"by cannot be {by!r}.", fix=fix)
    for group in (g for g in spec.groups if g.is_multiple and g.name == by and by not in frame):
        raise StangenError(
            f"A row belongs to several levels of '{by}', so those cannot be left out one by one.",
            fix=f'Leave out the rows that share a level in one column: by="{group.columns[0]}"',
        )
    columns = [by] if by in frame else [name.strip() for name in by.split(":")]
    for name in columns:
        require_column(frame, name)
    return columns


def _number_units(frame: pd.DataFrame, scored: Array, columns: list[str]) -> tuple[Array, pd.Index]:
    if not columns:
        return np.arange(len(scored)), frame.index[scored]
    cells = frame[columns].iloc[scored].reset_index(drop=True)
    if (missing := cells.isna().any(axis=1).to_numpy()).any():
        raise StangenError(
            f"'{':'.join(columns)}' is missing on {row_listing(scored[missing])}, so they are in "
            "no group.",
            fix="Choose another column, or leave out by=.",
        )
    grouped = cells.groupby(columns, observed=True)
    if grouped.ngroups < 2:
        raise StangenError(
            f"'{':'.join(columns)}' has one level, so leaving it out leaves no data.",
            fix="Choose another column, or leave out by=.",
        )
    return grouped.ngroup().to_numpy(), grouped.size().index
