"""Binds a model to its training data: finds the rows that count, and learns from them."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.encoding import EncodingLearner
from stangen.binding.latents import keep_slots, number_slots, sources_of
from stangen.binding.sizes import check_sizes
from stangen.binding.structures import check_member_weights, check_tables, learn_structure
from stangen.binding.table_rows import index_groups, load_rows
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Encoding, Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.table import Table, TableColumn
from stangen.numeric.once import scattered_levels
from stangen.numeric.rows import Rows
from stangen.numeric.states import TableScope

_FITTED = "`fitted`"
"""No model can name this column, since a name cannot hold a backtick."""


def learn(
    spec: Spec, table: Table, encoding: Encoding | None = None, whole: Bound | None = None
) -> Bound:
    """Binds the training data, learning its encoding unless that is given.

    If rows of a `whole` are held out, they keep the true values of `me` that they have there.
    """
    if encoding is None:
        check_tables(spec)
    if table.size == 0:
        raise StangenError("The data has no rows.", fix="Check the file, or the filter.")
    needs = [*spec.needs]
    needs += [e for latent in spec.latents for own in sources_of(spec, latent) for e in own]
    rows = load_rows(spec, table, needs)
    lacking = [column for column in spec.column_owners if np.isnan(rows.columns[column]).all()]
    layout = Layout(spec, encoding or Encoding())
    _find_latents(layout, rows, lacking)
    counted_rows = _counted(layout, rows, lacking)
    needed = {*spec.columns(spec.likelihood)}
    bound = Bound(layout, table, rows, counted_rows, tuple(c for c in lacking if c in needed))
    if encoding is None:
        EncodingLearner(bound).learn(needs)
    index_groups(layout, rows)
    for together in spec.measured:
        is_used = np.any([(whole or bound).informing(latent) for latent in together], axis=0)
        for latent in together:
            keep_slots(layout, rows, latent, is_used)
    if encoding is None:
        check_member_weights(bound.scope())
        for group in spec.groups:
            learn_structure(bound.scope(), group, bound.group_users(group))
    check_sizes(layout, rows.size)
    return bound


def hold_out(bound: Bound, is_held: Array) -> Bound:
    """Leaves rows out of the likelihood, and keeps them in the table.

    They still feed the states, and levels, means and knots stay those of the whole table.
    Each outcome is given one more thing that a row must have to be scored, which these lack.
    """
    spec, table, needed = bound.layout.spec, bound.table, {"fitted": ex.Column(_FITTED)}
    outcomes = tuple(replace(o, additions={**o.additions, **needed}) for o in spec.outcomes)
    column = TableColumn("number", np.where(is_held, np.nan, 1.0))
    table = replace(table, columns={**table.columns, _FITTED: column})
    return learn(replace(spec, outcomes=outcomes), table, bound.layout.encoding, whole=bound)


class _Presence(TableScope):
    """Asks which cells are there before anything is learned, taking lacking outcomes as given."""

    lacking: Iterable[str] = ()

    @classmethod
    def of(cls, layout: Layout, rows: Rows, lacking: Iterable[str]) -> "_Presence":
        scope = cls(layout, replace(rows, settled={}), {})
        scope.lacking = lacking
        return scope

    def _is_known(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Column) and expr.name in self.lacking:
            return np.ones((1, 1), dtype=bool)
        if isinstance(expr, ex.Total):
            return self.known(*map(ex.Column, expr.columns))
        return super()._is_known(expr)

    def _compute(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Standardized):
            values = self.value(expr.arguments[0])
            spread = np.nanstd(values, ddof=1) if expr.name == "scale" else 1.0
            return np.asarray((values - np.nanmean(values)) / spread)
        return super()._compute(expr)


def _find_latents(layout: Layout, rows: Rows, lacking: list[str]) -> None:
    scope = _Presence.of(layout, rows, lacking)
    latents = [latent for latent in layout.spec.latents if latent.column not in lacking]
    number_slots(scope, latents)
    for latent in latents:
        if (first := rows.slots[latent.column].first_rows()).size:
            layout.latent_rows[latent] = first


def _counted(layout: Layout, rows: Rows, lacking: list[str]) -> dict[str, Array]:
    scope = _Presence.of(layout, rows, lacking)
    found = {outcome.name: scope.known_rows(outcome.needs) for outcome in layout.spec.outcomes}
    for outcome in layout.spec.scored:
        if not found[outcome.name].any():
            raise _nothing_to_fit(scope, outcome)
    return found


def _nothing_to_fit(scope: _Presence, outcome: Outcome) -> StangenError:
    spec, rows = scope.spec, scope.rows
    columns = spec.columns(outcome.needs, history=False)
    gaps = {c: np.isnan(rows.columns[c]) for c in columns if c not in scope.lacking}
    empty = [repr(c) for c, gap in gaps.items() if gap.all()]
    partial = [repr(c) for c, gap in gaps.items() if gap.any()]
    cause = f"{listing(partial)} are never all there"
    fix = "Check how the data was read, or leave that out of the model."
    if empty:
        cause = f"{listing(empty)} {'have' if len(empty) > 1 else 'has'} no values"
    elif "subset" in outcome.additions and not scope.known(outcome.additions["subset"]).any():
        cause = "its subset() is never true"
    elif outcome.per and scattered_levels(spec, rows, outcome):
        cause = f"each '{outcome.per.name}' has {listing(partial)} on different rows"
        fix = "Repeat a level's values on all of its rows."
    elif not partial:
        cause = "it reads a state that has no value"
    return StangenError(f"No row of '{outcome.name}' is left to fit: {cause}.", outcome.span, fix)
