"""The rows that a check of an expression counts, which are the same in the data and replicates."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.checks.expression_targets import CheckTarget
from stangen.analysis.checks.replication import repeated_rows, weights_note
from stangen.analysis.columns import blank_columns, simulated_columns
from stangen.analysis.rows.missed_trials import as_replicated, unmatched_notes
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.splitting import column
from stangen.binding.bound import Bound
from stangen.binding.table_rows import index_groups, load_rows
from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome, columns_of
from stangen.ir.spec import Spec
from stangen.numeric.censoring import Censoring, lost_with, why_no_limits
from stangen.numeric.missed import empty_columns
from stangen.numeric.states import TableScope


@dataclass(frozen=True, eq=False)
class CheckRows:
    asked: PredictionRows
    """The table's rows, each repeated as often as its weight says."""
    source: Array
    """The table's row behind each."""
    weights: Array
    """0 where a row does not count."""
    in_data: Array
    """False where only a replicate can count the row, since the data missed that trial."""
    censoring: dict[str, Censoring]
    """Of the censored outcomes that the check reads."""
    notes: list[str]
    leaves_out_missed: bool
    """It reads what a missed trial leaves empty, so each data set counts its own other rows."""

    @property
    def first(self) -> Array:
        """Where each row of the table first stands."""
        return np.unique(self.source, return_index=True)[1]


def check_rows(
    asked: PredictionRows, target: CheckTarget, fixed: Collection[str], *, free: bool
) -> CheckRows:
    asked, spec = _with_columns(asked, target), asked.spec
    simulated = simulated_columns(spec, fixed)
    read = {*spec.columns(target.roots, history=free)}
    bound = asked.fitted
    fitted, replicated = bound.scope(), as_replicated(bound, simulated)
    censoring = {
        outcome.name: _limits(asked, outcome)
        for outcome in spec.scored
        if outcome.name in simulated
        and read & {*_censored_columns(spec, outcome), *empty_columns(fitted, outcome)}
    }
    if not read & {*simulated, *(name for x in censoring.values() for name in x.cells)}:
        raise _nothing_simulated(spec, target, fixed)
    source, by_outcome = repeated_rows(asked, replicated)
    outcomes = _deciding(spec, target)
    usable = _complete(asked, replicated, target)[source]
    in_data = _complete(asked, bound, target)[source]
    for outcome in outcomes:
        in_data &= bound.counted[outcome.name][source]
        usable &= by_outcome[outcome.name] > 0
    weights = [np.where(usable, by_outcome[outcome.name], 0) for outcome in outcomes]
    _require_one_weighting(replicated, outcomes, source[usable])
    if not usable.any():
        raise StangenError(
            f"No row is scored and has all of {listing(spec.columns(target.roots))}.",
            fix="Check an expression of fewer columns.",
        )
    notes = [note for name, limits in censoring.items() for note in _censoring_note(name, limits)]
    if left_out := asked.rows.size - np.unique(source[usable]).size:
        notes.append(
            f"The data and the replicates both leave out {counted(left_out, 'row')}, for a missing "
            "cell or a weight of 0."
        )
    may_be_empty = {
        c for o in spec.outcomes if o.name in simulated for c in empty_columns(fitted, o)
    }
    for outcome in (o for o in spec.scored if read & {*o.columns}):
        notes += unmatched_notes(bound, outcome, simulated)
    if emptied := read & may_be_empty:
        notes.append(
            f"A missed trial has no {listing(sorted(emptied), last='or')}, so the data and each "
            "replicate leave out their own."
        )
    unending = [o for o in spec.outcomes if o.has_heavy_tail]
    may_be_lost = columns_of(each for o in unending for each in (o, *lost_with(spec, o)))
    notes += weights_note(target.text, weights[0])
    repeated = asked.take(source) if source.size > asked.rows.size else asked
    leaves_out = bool(may_be_empty & {*spec.columns(target.roots)} or read & may_be_lost)
    return CheckRows(repeated, source, weights[0], in_data, censoring, notes, leaves_out)


def _with_columns(asked: PredictionRows, target: CheckTarget) -> PredictionRows:
    """A check may read columns that the outcomes do not, and may need the order of trials."""
    rows = load_rows(asked.spec, asked.fitted.table, [*asked.spec.needs, *target.computed])
    index_groups(asked.compiled.layout, rows)
    return replace(asked, rows=rows, empty=blank_columns(rows))


def _censored_columns(spec: Spec, outcome: Outcome) -> set[str]:
    if "cens" not in outcome.additions:
        return set()
    marks = [outcome.additions[key] for key in ("cens", "cens_upper") if key in outcome.additions]
    own = {*spec.columns(marks)} - {*spec.row_predictors(outcome)}
    return {*outcome.columns, *own}


def _limits(asked: PredictionRows, outcome: Outcome) -> Censoring:
    fitted = asked.fitted.scope()
    if reason := why_no_limits(fitted, outcome):
        raise StangenError(
            f"Replicates of '{outcome.name}' cannot be censored as the data was, since {reason}. "
            "So an expression of it cannot be compared like with like.",
            fix="Leave out the expression, statistic= and where=. The check of the outcome itself "
            "fills in censored values.",
        )
    return Censoring.learn(fitted, outcome)


def _censoring_note(name: str, limits: Censoring) -> Iterator[str]:
    if np.isfinite([limits.floor, limits.deadline]).any():
        yield f"{name}: replicates are censored as the data was, and count at their limit."


def _nothing_simulated(spec: Spec, target: CheckTarget, fixed: Collection[str]) -> StangenError:
    read, fix = {*spec.columns(target.roots)}, "Use an outcome in the expression or in by=."
    if read & simulated_columns(spec, fixed):
        fix = "Its states follow the recorded history. Add free=True to let them follow their own."
    elif kept := [outcome for outcome in spec.outcomes if read & {*outcome.columns}]:
        fix = f"Take {listing(c for o in kept for c in o.columns if c in fixed)} out of fixed=."
        for pair in (outcome.columns for outcome in kept if not {*outcome.columns} <= {*fixed}):
            fix += f" To fix one of {listing(pair)} keeps both, since they are drawn together."
    return StangenError(
        f"{target.text} is the same in the data and in every replicate, so there is nothing to "
        "check.",
        fix=fix,
    )


def _deciding(spec: Spec, target: CheckTarget) -> list[Outcome]:
    """The fitted outcomes whose rows and weights count: those that the check is closest to."""
    if target.outcome:
        return [target.outcome]
    for history, roots in itertools.product((False, True), ([target.expr], target.roots)):
        read = {*spec.columns(roots, history=history)}
        if found := [o for o in spec.scored if read & {*o.columns, *_censored_columns(spec, o)}]:
            return found
    return list(spec.scored)


def _with_outcomes(asked: PredictionRows) -> TableScope:
    """To ask which cells are there, once the outcomes that the table lacks are simulated."""
    rows, outcomes = asked.rows, asked.spec.outcome_columns
    to_come = {name: np.zeros((1, rows.size)) for name in asked.empty & outcomes}
    present = replace(rows, columns=rows.columns | to_come, settled={})
    return TableScope(asked.compiled.layout, present, {})


def _complete(asked: PredictionRows, bound: Bound, target: CheckTarget) -> Array:
    """The rows that have every cell that the check reads, and on which those can be drawn."""
    spec, outcomes = asked.spec, asked.spec.column_owners
    scope = _with_outcomes(asked)
    # Nor can a lag read a row that is not drawn.
    for name, outcome in outcomes.items():
        values = scope.rows.columns[name]
        # A replicate may respond on a trial that was missed.
        values = np.nan_to_num(values, nan=np.nanmax(values))
        scope.pin(ex.Column(name), np.where(bound.drawable(outcome), values, np.nan))
    found = scope.known_rows(target.computed).copy()
    for name in {*spec.columns(target.computed, history=False)} & outcomes.keys():
        found &= bound.drawable(outcomes[name]) & (bound.weights(outcomes[name]) > 0)
    for name in (name for name, expr in target.by.items() if expr is None):
        found &= column(asked.frame, name).notna().to_numpy()
    return found


def _require_one_weighting(bound: Bound, outcomes: list[Outcome], at: Array) -> None:
    first, *others = (bound.weights(outcome)[at] for outcome in outcomes)
    if not all(np.array_equal(first, other) for other in others):
        names = listing(f"'{outcome.name}'" for outcome in outcomes)
        raise StangenError(
            f"{names} weigh the rows differently, so a statistic of them together has no weights.",
            fix=f'Say whose weights count: outcome="{outcomes[0].name}"',
        )


def selected_rows(rows: CheckRows, target: CheckTarget, simulated: Collection[str]) -> Array | None:
    """The rows of the table that `where` picks, if they are the same in every data set."""
    spec, where = rows.asked.spec, target.where
    if where is None or spec.needs_parameter(where) or {*spec.columns([where])} & {*simulated}:
        return None
    scope = rows.asked.scope()
    return np.asarray(scope.by_row(where)[rows.first] == 1)


def starts_note(rows: CheckRows, target: CheckTarget, counted_rows: Array) -> list[str]:
    """Until a choice is made there is no last one, though a state that carries it has a value."""
    spec, order = rows.asked.spec, rows.asked.rows.order
    reads = (e for e in spec.walk(target.computed, history=False) if isinstance(e, ex.Read))
    states = {read.name: spec.state_of(read) for read in reads if not spec.needs_parameter(read)}
    if not (order and states):
        return []
    scope, early = _with_outcomes(rows.asked), {}
    for name, state in states.items():
        is_updated = scope.known_rows(state.steps)
        first_update = np.full(order.sequence.max() + 1, np.inf)
        np.minimum.at(first_update, order.sequence[is_updated], order.position[is_updated])
        is_early = order.position <= first_update[order.sequence]
        if is_early[counted_rows].any():
            early[f"'{name}'"] = is_early[counted_rows]
    if not early:
        return []
    count = int(np.any([*early.values()], axis=0).sum())
    return [
        f"First trials count too, with the starting value of {listing(early)}: "
        f"{counted(count, 'row')}, up to each sequence's first that was not missed. To leave them "
        "out, use lag() with no start."
    ]
