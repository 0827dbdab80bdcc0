"""The rows that a check of an expression counts, which are the same in the data and replicates."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.check_targets import CheckTarget
from stangen.analysis.replication import repeated_rows, weights_note
from stangen.analysis.rows import PredictionRows
from stangen.analysis.splitting import column
from stangen.binding.loading import index_groups, load_rows
from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome, Spec
from stangen.numeric.censoring import Censoring, why_no_limits
from stangen.numeric.states import TableScope


@dataclass(frozen=True, eq=False)
class CheckRows:
    asked: PredictionRows
    """The table's rows, each repeated as often as its weight says."""
    source: Array
    """The table's row behind each."""
    weights: Array
    """0 where a row does not count."""
    censoring: dict[str, Censoring]
    """Of the censored outcomes that the check reads."""
    notes: list[str]

    @property
    def first(self) -> Array:
        """Where each row of the table first stands."""
        return np.unique(self.source, return_index=True)[1]


def check_rows(
    asked: PredictionRows, target: CheckTarget, simulated: Collection[str], *, free: bool
) -> CheckRows:
    asked, spec = _with_columns(asked, target), asked.compiled.spec
    read = {*spec.columns(target.roots, history=free)}
    censoring = {
        outcome.name: _limits(asked, outcome)
        for outcome in spec.scored
        if outcome.name in simulated and read & _censored_columns(spec, outcome)
    }
    if not read & {*simulated, *(name for x in censoring.values() for name in x.cells)}:
        raise _nothing_simulated(spec, target, simulated)
    source, by_outcome = repeated_rows(asked)
    outcomes = _deciding(spec, target)
    usable = _complete(asked, target)[source]
    for outcome in outcomes:
        usable &= by_outcome[outcome.name] > 0
    weights = [np.where(usable, by_outcome[outcome.name], 0) for outcome in outcomes]
    _require_one_weighting(asked, outcomes, source[usable])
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
    notes += weights_note(target.text, weights[0])
    repeated = asked.take(source) if source.size > asked.rows.size else asked
    return CheckRows(repeated, source, weights[0], censoring, notes)


def _with_columns(asked: PredictionRows, target: CheckTarget) -> PredictionRows:
    """A check may read columns that the outcomes do not, and may need the order of trials."""
    spec = asked.compiled.spec
    needs = [expr for outcome in spec.outcomes for expr in outcome.needs]
    rows = load_rows(spec, asked.compiled.with_table().table, [*needs, *target.computed])
    index_groups(asked.compiled.layout, rows)
    empty = frozenset(name for name, values in rows.columns.items() if np.isnan(values).all())
    return replace(asked, rows=rows, empty=empty)


def _censored_columns(spec: Spec, outcome: Outcome) -> set[str]:
    if "cens" not in outcome.additions:
        return set()
    marks = [outcome.additions[key] for key in ("cens", "cens_upper") if key in outcome.additions]
    return {outcome.name, *({*spec.columns(marks)} - {*spec.columns(outcome.inputs)})}


def _limits(asked: PredictionRows, outcome: Outcome) -> Censoring:
    fitted = asked.compiled.with_table().scope()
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


def _nothing_simulated(spec: Spec, target: CheckTarget, simulated: Collection[str]) -> StangenError:
    fix = "Use an outcome in the expression or in by=."
    if {*spec.columns(target.roots)} & {*simulated}:
        fix = "Its states follow the recorded history. Add free=True to let them follow their own."
    elif fixed := {*spec.columns(target.roots)} & {c for o in spec.outcomes for c in o.columns}:
        fix = f"Take {listing(sorted(fixed))} out of fixed=."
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


def _complete(asked: PredictionRows, target: CheckTarget) -> Array:
    """The rows that have every cell that the check reads, and on which those can be drawn."""
    bound, spec, rows = asked.compiled.with_table(), asked.compiled.spec, asked.rows
    outcomes = {name: outcome for outcome in spec.outcomes for name in outcome.columns}
    to_come = {name: np.zeros((1, rows.size)) for name in asked.empty & outcomes.keys()}
    present = replace(rows, columns=rows.columns | to_come, settled={})
    found = TableScope(asked.compiled.layout, present, {}).known_rows(target.computed).copy()
    for name in {*spec.columns(target.computed, history=False)} & outcomes.keys():
        found &= bound.drawable(outcomes[name]) & (bound.weights(outcomes[name]) > 0)
    for name in (name for name, expr in target.by.items() if expr is None):
        found &= column(asked.frame, name).notna().to_numpy()
    return found


def _require_one_weighting(asked: PredictionRows, outcomes: list[Outcome], at: Array) -> None:
    first, *others = (asked.compiled.with_table().weights(outcome)[at] for outcome in outcomes)
    if not all(np.array_equal(first, other) for other in others):
        names = listing(f"'{outcome.name}'" for outcome in outcomes)
        raise StangenError(
            f"{names} weigh the rows differently, so a statistic of them together has no weights.",
            fix=f'Say whose weights count: outcome="{outcomes[0].name}"',
        )


def starts_note(rows: CheckRows, target: CheckTarget) -> list[str]:
    """A first trial has no last choice, though a state that carries one has a value there."""
    spec, order = rows.asked.compiled.spec, rows.asked.rows.order
    reads = [e for e in spec.walk(target.computed, history=False) if isinstance(e, ex.Read)]
    names = [f"'{read.name}'" for read in reads if not spec.needs_parameter(read)]
    if target.where or not (order and names and rows.weights[order.position == 1].any()):
        return []
    return [
        f"First trials count too, with the starting value of {listing(dict.fromkeys(names))}. "
        'where="position() > 1" leaves them out.'
    ]
