"""A model with its training data, and the rows that count for each of its parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Layout
from stangen.ir.outcomes import EXACT, Outcome
from stangen.ir.table import Level, Table
from stangen.numeric.rows import Rows
from stangen.numeric.states import TableScope


@dataclass(frozen=True, eq=False)
class Bound:
    """A model with its training data."""

    layout: Layout
    table: Table
    rows: Rows
    counted: dict[str, Array]
    """For each outcome, whether a row is scored; or would be, once what is lacking is simulated."""
    lacking: tuple[str, ...]
    """The fitted outcomes' columns that the table has no values of."""

    def scope(self) -> TableScope:
        """For whatever needs no parameter."""
        return TableScope(self.layout, self.rows, {})

    def drawable(self, outcome: Outcome) -> Array:
        """Its counted rows on which every outcome that it uses can be drawn too."""
        spec, rows = self.layout.spec, self.counted[outcome.name]
        used = set(spec.row_predictors(outcome))
        for other in spec.outcomes:
            if other is not outcome and used & {*other.columns}:
                rows = rows & self.drawable(other)
        return rows

    def weights(self, outcome: Outcome) -> Array:
        """How much each row counts for an outcome: 0 where it is not scored or has no trials."""
        counts, given = self.counted[outcome.name], outcome.additions.get("weights")
        if "trials" in outcome.additions:
            counts = counts & (self.scope().by_row(outcome.additions["trials"]) != 0)
        if given is None or {*self.layout.spec.columns([given])} & {*self.lacking}:
            return counts.astype(float)
        return np.where(counts, self.scope().by_row(given), 0.0)

    def users(self, expr: ex.Expr) -> Array:
        """The rows on which an expression matters."""
        return self._largest_over_users(expr, self.modelled) > 0

    def modelled(self, outcome: Outcome) -> Array:
        """The rows on which it is scored, or has a true value that is estimated."""
        slots, scored = self.rows.slots.get(outcome.name), self.counted[outcome.name]
        return scored | (slots.place >= 0) if slots else scored

    def group_users(self, group: Group) -> Array:
        """The rows on which a group's level matters."""
        used = np.zeros(self.rows.size, dtype=bool)
        for name in {name for block in self.layout.blocks(group) for name, _ in block.members}:
            used |= self.users(ex.Linear(name))
        for outcome in self.layout.spec.outcomes:
            used |= self.counted[outcome.name] & (outcome.by == group)
        return used

    def weights_of(self, expr: ex.Expr) -> Array:
        """How much each row counts in the outcomes that use an expression."""
        return self._largest_over_users(expr, self.weights)

    def informing(self, expr: ex.Expr) -> Array:
        """The rows on which it moves the posterior. At weight 0, only a residual can."""

        def rows(outcome: Outcome) -> Array:
            if outcome.latent or outcome.residuals:
                return self.modelled(outcome)
            return self.weights(outcome)

        return self._largest_over_users(expr, rows) > 0

    def _largest_over_users(self, expr: ex.Expr, by_row: Callable[[Outcome], Array]) -> Array:
        """Over the outcomes that use an expression. In a state or a chain, every row counts."""
        spec = self.layout.spec
        for state in (state for state in spec.states.values() if not state.is_residual):
            if expr in spec.walk([state.start, *state.steps], history=False):
                return np.ones(self.rows.size)
        if any(expr in spec.walk(chain.inputs, history=False) for chain in spec.chains):
            return np.ones(self.rows.size)
        outcomes = [o for o in spec.outcomes if expr in spec.walk(o.needs, history=False)]
        each = map(by_row, [o for o in outcomes if not o.is_task] or outcomes)
        return np.asarray(np.max([np.zeros(self.rows.size), *each], axis=0))


def time_limits(
    bound: Bound, outcome: Outcome, cells: tuple[str, ...] = ()
) -> dict[tuple[Level, ...], tuple[float, Array]]:
    """For each cell, what a non-decision time must stay below, and the rows that say so.

    That is the fastest response. Where a mixture has a family with no such time, which can
    explain the fastest responses, it is the median, with each row counted by its weight.
    """
    scope = bound.scope()
    y, weights = scope.by_row(outcome.response), bound.weights(outcome)
    used = (weights > 0) & np.isfinite(y)
    if "cens" in outcome.additions:
        used &= scope.by_row(outcome.additions["cens"]) <= EXACT
    index, found = bound.rows.combinations(cells)
    ranked = np.flatnonzero(used & (index >= 0))
    ranked = ranked[np.argsort(index[ranked], kind="stable")]

    def limit(at: Array) -> float:
        return float(y[at].min()) if outcome.is_shifted else _weighted_median(y[at], weights[at])

    by_cell = np.split(ranked, np.flatnonzero(np.diff(index[ranked])) + 1)
    return {found[index[at[0]]]: (limit(at), at) for at in by_cell if at.size}


def _weighted_median(values: Array, weights: Array) -> float:
    """Where half of the weight lies on each side of a gap, up to rounding, it is the middle."""
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / weights.sum()
    return float(values[order][np.searchsorted(shares, [0.5 - 1e-9, 0.5 + 1e-9])].mean())
