"""Learns from the training data: which rows count, and the levels, means and knots on them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from stangen.binding.latents import keep_slots, number_slots, sources_of
from stangen.binding.loading import index_groups, load_rows
from stangen.binding.sizes import check_sizes
from stangen.binding.structures import check_member_weights, learn_structure
from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir.algebra import unlagged
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Encoding, Layout, factor_key
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.table import Level, Table, sorted_levels
from stangen.ir.terms import Factor, Together
from stangen.ir.writing import label, written
from stangen.numeric.forecasts import count_gaps, steps_in_time
from stangen.numeric.once import scattered_levels
from stangen.numeric.rows import Rows, distinct_rows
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
        used = set(spec.columns(outcome.inputs, history=False))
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
        return self._most(expr, self.modelled) > 0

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
        return self._most(expr, self.weights)

    def informing(self, expr: ex.Expr) -> Array:
        """The rows on which it moves the posterior. At weight 0, only a residual can."""

        def rows(outcome: Outcome) -> Array:
            if outcome.latent or outcome.residuals:
                return self.modelled(outcome)
            return self.weights(outcome)

        return self._most(expr, rows) > 0

    def _most(self, expr: ex.Expr, by_row: Callable[[Outcome], Array]) -> Array:
        spec = self.layout.spec
        for state in (state for state in spec.states.values() if not state.is_residual):
            if expr in spec.walk([state.start, *state.steps], history=False):
                return np.ones(self.rows.size)
        if any(expr in spec.walk(chain.inputs, history=False) for chain in spec.chains):
            return np.ones(self.rows.size)
        outcomes = [o for o in spec.outcomes if expr in spec.walk(o.needs, history=False)]
        each = map(by_row, [o for o in outcomes if not o.is_task] or outcomes)
        return np.asarray(np.max([np.zeros(self.rows.size), *each], axis=0))


def learn(
    spec: Spec, table: Table, encoding: Encoding | None = None, whole: Bound | None = None
) -> Bound:
    """Binds the training data, learning its encoding unless that is given.

    If rows of a `whole` are held out, they keep the true values of `me` that they have there.
    """
    if table.size == 0:
        raise StangenError("The data has no rows.", fix="Check the file, or the filter.")
    needs = [expr for outcome in spec.outcomes for expr in outcome.needs]
    needs += [e for latent in spec.latents for own in sources_of(spec, latent) for e in own]
    rows = load_rows(spec, table, needs)
    outcomes = (column for outcome in spec.outcomes for column in outcome.columns)
    lacking = [column for column in outcomes if np.isnan(rows.columns[column]).all()]
    layout = Layout(spec, encoding or Encoding())
    _find_latents(layout, rows, lacking)
    counted_rows = _counted(layout, rows, lacking)
    needed = {*spec.columns(spec.likelihood)}
    bound = Bound(layout, table, rows, counted_rows, tuple(c for c in lacking if c in needed))
    if encoding is None:
        _Learner(bound).learn(needs)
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


class _Presence(TableScope):
    """Asks which cells are there before anything is learned, taking lacking outcomes as given."""

    lacking: Iterable[str] = ()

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
    scope = _Presence(layout, replace(rows, settled={}), {})
    scope.lacking = lacking
    latents = [latent for latent in layout.spec.latents if latent.column not in lacking]
    number_slots(scope, latents)
    for latent in latents:
        if (first := rows.slots[latent.column].first_rows()).size:
            layout.latent_rows[latent] = first


def _counted(layout: Layout, rows: Rows, lacking: list[str]) -> dict[str, Array]:
    scope = _Presence(layout, replace(rows, settled={}), {})
    scope.lacking = lacking
    found = {outcome.name: scope.known_rows(outcome.needs) for outcome in layout.spec.outcomes}
    for outcome in layout.spec.scored:
        if not found[outcome.name].any():
            columns = layout.spec.columns(outcome.needs, history=False)
            gaps = {c: np.isnan(rows.columns[c]) for c in columns if c not in lacking}
            empty = [repr(c) for c, gap in gaps.items() if gap.all()]
            partial = [repr(c) for c, gap in gaps.items() if gap.any()]
            cause = f"{listing(partial)} are never all there"
            fix = "Check how the data was read, or leave that out of the model."
            if empty:
                cause = f"{listing(empty)} {'have' if len(empty) > 1 else 'has'} no values"
            elif (
                "subset" in outcome.additions and not scope.known(outcome.additions["subset"]).any()
            ):
                cause = "its subset() is never true"
            elif outcome.per and scattered_levels(layout.spec, rows, outcome):
                cause = f"each '{outcome.per.name}' has {listing(partial)} on different rows"
                fix = "Repeat a level's values on all of its rows."
            elif not partial:
                cause = "it reads a state that has no value"
            raise StangenError(
                f"No row of '{outcome.name}' is left to fit: {cause}.",
                outcome.span,
                fix,
            )
    return found


def dropped_notes(bound: Bound) -> list[str]:
    """Counts, by column, the rows that missing cells take out of the fit."""
    if bound.lacking:
        return []
    spec, scope, notes = bound.layout.spec, bound.scope(), []

    def gaps(roots: tuple[ex.Expr, ...], among: Array) -> str:
        names = spec.columns(roots, history=False)
        counts = {name: np.isnan(bound.rows.columns[name][0, among]).sum() for name in names}
        parts = [*spec.walk(roots, history=False)]
        plain = {*roots, *(e for p in parts if p not in spec.latents for e in spec.sources(p))}
        for latent in (p for p in spec.latents if p in parts and p.children[0] not in plain):
            counts[latent.column] = (~scope.known_rows([latent]))[among].sum()
        lags = (part for part in parts if isinstance(part, ex.Lag))
        counts |= {lag.name: (~scope.known_rows([lag]))[among].sum() for lag in lags}
        found = [f"'{name}' on {count:,}" for name, count in counts.items() if count]
        return listing(found) or "the start of a state"

    for outcome in spec.scored:
        due = bound.rows.firsts.get(outcome.name, np.ones(bound.rows.size, dtype=bool))
        if subset := outcome.additions.get("subset"):
            due = due & (scope.by_row(subset.children[0]) != 0)
        if (dropped := due & ~bound.modelled(outcome)).any():
            whole = counted(int(due.sum()), "level" if outcome.per else "row")
            notes.append(
                f"Dropped {int(dropped.sum()):,} of {whole} from "
                f"'{outcome.name}'. Missing: {gaps(outcome.needs, dropped)}."
            )
            if outcome.per and (apart := scattered_levels(spec, bound.rows, outcome)):
                notes[-1] += (
                    f" In {counted(apart, 'level')} of '{outcome.per.name}' those cells are there, "
                    "but on different rows. Repeat a level's values on all of its rows."
                )
        if outcome.residuals and (gaps_in_time := _gaps_in_time(bound, outcome)):
            notes.append(
                f"The fitted rows of '{outcome.name}' have {counted(gaps_in_time, 'gap')} in time. "
                "The residuals on either side of a gap count as neighbours."
            )
    for state in spec.states_read(spec.likelihood):
        is_own = not (state.is_lag or state.is_residual)
        if is_own and (held := ~scope.known_rows(state.steps)).any():
            notes.append(
                f"The state '{state.name}' stays as it was on {counted(int(held.sum()), 'row')}. "
                f"Missing: {gaps(state.steps, held)}."
            )
    for chain in (outcome.chain for outcome in spec.scored if outcome.chain):
        if (held := ~scope.known_rows(chain.inputs)).any():
            notes.append(
                f"The hidden state of '{chain.outcome}' stays as it was on "
                f"{counted(int(held.sum()), 'row')}. Missing: {gaps(chain.inputs, held)}."
            )
    return notes


def _gaps_in_time(bound: Bound, outcome: Outcome) -> int:
    steps = steps_in_time(bound.scope(), bound.counted[outcome.name])[1]
    return count_gaps(steps, steps)


class _Learner:
    def __init__(self, bound: Bound) -> None:
        self.bound, self.scope = bound, bound.scope()
        self.spec, self.encoding = bound.layout.spec, bound.layout.encoding

    def learn(self, roots: list[ex.Expr]) -> None:
        parts = list(self.spec.walk(roots))
        standardized = [part for part in parts if isinstance(part, ex.Standardized)]
        for part in sorted(standardized, key=lambda part: len([*self.spec.walk([part])])):
            among = self._observations(part)
            x = self._finite(Factor(written(part), part.arguments[0]), least=2, among=among)
            spread = float(np.std(x, ddof=1)) if part.name == "scale" else 1.0
            self.encoding.constants[written(part)] = [float(np.mean(x)), spread]
        for name in self.spec.predictors:
            used = self.bound.users(ex.Linear(name))
            for factor in (factor for term in self.spec.all_terms(name) for factor in term):
                if factor.has_levels:
                    self.encoding.levels[factor_key(name, factor)] = self._levels(factor, used)
                elif factor.fewest_values:
                    # As in brms, a curve is laid out on the fitted rows alone.
                    is_curve = factor.expansion == "added"
                    among = used if is_curve else self._observations(ex.Linear(name))
                    self.encoding.constants[factor_key(name, factor)] = [
                        constant
                        for part, rows in self._parts(factor, among)
                        for constant in part.learn(
                            self._finite(part, least=factor.fewest_values, among=rows)
                        )
                    ]
        for group in self.spec.groupings:
            self.encoding.groups[group.name] = self._group_levels(group)
        for fastest in (part for part in parts if isinstance(part, ex.Fastest)):
            limits = time_limits(self.bound, self.spec.outcome(fastest.outcome), fastest.cells)
            self.encoding.fastest[written(fastest)] = [[*c, t] for c, (t, _) in limits.items()]

    def _parts(self, factor: Factor, among: Array | slice) -> list[tuple[Factor, Array | slice]]:
        """What learns apart, each under its own name and with its own rows."""
        if not (factor.learns_by_level and (by := factor.by) and by.has_levels):
            return [(factor, among)]
        assert isinstance(among, np.ndarray)
        levels = self._levels(by, among)
        places = self.bound.rows.places(self.scope.by_row(by.expr), levels)
        return [
            (replace(factor, name=f"{factor.name}:{by.name}{suffix}"), among & (places == place))
            for place, suffix in enumerate(by.suffixes(levels))
        ]

    def _observations(self, expr: ex.Expr) -> Array | slice:
        """Every row; but one for each level, if only outcomes under per() use the expression."""
        users = [o for o in self.spec.outcomes if expr in self.spec.walk(o.needs)]
        if not users or not all(outcome.per for outcome in users):
            return slice(None)
        return self.bound.rows.firsts[users[0].name]

    def _finite(self, factor: Factor, *, least: int, among: Array | slice = slice(None)) -> Array:
        """As in R, from every row that has a value, even one that is then dropped."""
        expr = factor.expr
        variables = expr.arguments if isinstance(expr, Together) else (expr,)
        x = np.column_stack([self.scope.by_row(variable)[among] for variable in variables])
        x = x[np.isfinite(x).all(axis=1)]
        if (count := distinct_rows(list(x.T), len(x))[1].size) < least:
            raise StangenError(
                f"{factor.name} needs at least {least} different values, and the data has {count}.",
                expr.span,
                factor.fewer_values(count),
            )
        return np.asarray(x if isinstance(expr, Together) else x[:, 0])

    def _in_order(self, expr: ex.Expr, levels: Iterable[Level]) -> list[Level]:
        inner = unlagged(expr)
        ordered = sorted_levels(levels)
        column = self.bound.table.columns.get(inner.name) if isinstance(inner, ex.Column) else None
        if column and column.levels:
            places = {level: place for place, level in enumerate(column.levels)}
            return sorted(ordered, key=lambda level: places.get(level, len(places)))
        return ordered

    def _levels(self, factor: Factor, used: Array) -> list[Level]:
        values = self.scope.by_row(factor.expr)[used]
        found = self.bound.rows.levels_of(np.unique(values[~np.isnan(values)]))
        for outcome in self.spec.outcomes:
            is_own = unlagged(factor.expr) == ex.Column(outcome.name)
            if is_own and outcome.name in self.bound.lacking:
                found = list(dict.fromkeys([*(outcome.levels or ()), *found]))
        levels = self._in_order(factor.expr, [0.0, 1.0] if factor.is_truth else found)
        unseen = [c for c in self.spec.columns([factor.expr]) if c in self.bound.lacking]
        if unseen and len(levels) < 2:
            raise StangenError(
                f"The levels of '{factor.name}' are not known until '{unseen[0]}' has values.",
                factor.expr.span,
                f"Give '{unseen[0]}' example values that bring out every level. A simulation "
                "replaces them.",
            )
        if len(levels) < 2:
            state = f"is always {label(levels[0])}" if levels else "has no values"
            raise StangenError(
                f"'{factor.name}' {state} on the rows that are fitted, so it has no effect to "
                "estimate.",
                factor.expr.span,
                "Leave it out of the formula, or add rows with another level.",
            )
        return factor.all_levels(levels)

    def _group_levels(self, group: Group) -> list[list[Level]]:
        used, blocks = self.bound.group_users(group), self.bound.layout.blocks(group)
        each = (self.bound.rows.combinations(member.columns) for member in group.members)
        seen = (found[at] for index, found in each for at in np.unique(index[used & (index >= 0)]))
        levels, columns = list(dict.fromkeys(seen)), group.members[0].columns
        if len(levels) < 2:
            raise StangenError(
                f"The group '{group.name}' has one level, "
                f"{':'.join(map(label, levels[0])) if levels else 'or none'}, so nothing can vary "
                "across it.",
                blocks[0].span if blocks else None,
                "Leave out the bar, or add data from more levels.",
            )
        ranks = [
            {v: i for i, v in enumerate(self._in_order(ex.Column(name), {*values}))}
            for name, values in zip(columns, zip(*levels, strict=True), strict=True)
        ]
        levels.sort(key=lambda level: [rank[v] for rank, v in zip(ranks, level, strict=True)])
        return [list(level) for level in levels]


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
        used &= scope.by_row(outcome.additions["cens"]) <= 0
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
