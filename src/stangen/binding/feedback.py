"""Refuses a simulation that would pair new outcomes with what was recorded for the old ones."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.dependence import (
    in_order,
    is_settled_by,
    share_on_earlier_row,
    share_on_own_row,
    share_within_cells,
)
from stangen.binding.exact_rules import follows_exactly
from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome, columns_of
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.numeric.censoring import emptied_columns
from stangen.numeric.rows import Rows

FOLLOWS_IN_A_STATE, _FOLLOWS, _IS_FUNCTION = 0.04, 0.5, 0.8
"""The shares of a column that an outcome must explain. A two-step task's second state, with common
transitions of 70%, has about 0.1. Outside states, less would mistake an omitted predictor."""
LAGS = (1, 2, 3)


def refuse_recorded_feedback(
    spec: Spec,
    rows: Rows,
    simulated: Collection[str],
    fixed: Collection[str],
    also: Collection[ex.Expr] = (),
) -> None:
    """Refuses a state that learns from a simulated outcome, and from a column recorded with it.

    It looks at the states that the outcomes read, and that the expressions in `also` do.
    """
    roots = [*spec.inputs, *also]
    for state in (state for state in spec.states_read(roots) if not state.is_residual):
        outcomes = [c for c in spec.columns(state.steps, history=False) if c in simulated]
        if not outcomes:
            continue
        recorded = _recorded(spec, state.steps, {*simulated, *_marks(spec, simulated)})
        learned = (o for o in spec.outcomes if {*o.columns} & {*outcomes})
        cues = [shown_before(spec, outcome) for outcome in learned]
        for column in (c for c in recorded if not cues or any(c.name not in own for own in cues)):
            if column.name not in fixed and _varies_within_sequences(rows, column.name):
                name, outcome = column.name, outcomes[0]
                raise StangenError(
                    f"The state '{state.name}' learns from '{outcome}', which would be simulated, "
                    f"and from '{name}', which was recorded for other values of '{outcome}'.",
                    column.span,
                    "There are three ways out.\n"
                    f"Define it from what each option offered:\n"
                    f"  {name} = ifelse({outcome} == 1, {name}_1, {name}_2)\n"
                    f"Model the task:\n  {name} ~ bernoulli(ifelse({outcome} == 1, 0.8, 0.2))\n"
                    f"If it does not depend on '{outcome}', keep it: fixed=[\"{name}\"], or "
                    f"--fixed {name}",
                )


def refuse_recorded_consequences(
    bound: Bound, outcomes: list[Outcome], fixed: Collection[str]
) -> None:
    """Refuses a column that the table shows to follow from an outcome that would be simulated."""
    spec = bound.layout.spec
    simulated = columns_of(outcomes)
    roots = [e for outcome in outcomes if not outcome.is_task for e in outcome.inputs]
    steps = [e for state in spec.states_read(roots) if not state.is_residual for e in state.steps]
    in_states = _values_used(spec, steps, simulated) - shown_before(spec, spec.outcomes[0])
    labels = spec.identifiers
    recorded = _values_used(spec, [*roots, *steps], simulated) - {*simulated, *labels}
    recorded -= _marks(spec, simulated)
    at = in_order(bound)
    table = {name: values[0, at] for name, values in bound.rows.columns.items()}
    # What a state learns from, such as an opponent's move, may be settled before the outcome.
    environment = {*spec.columns(steps, history=False)} - {*simulated, *labels}
    for outcome in outcomes:
        before = shown_before(spec, outcome)
        cues = [table[name] for name in sorted(before - labels)]
        sources = [source for source in outcome.columns if not np.isnan(table[source]).all()]
        for source, name in itertools.product(sources, sorted(recorded - {*fixed})):
            column, y = table[name], table[source]
            if outcome.per:  # its copies on the other rows are no further evidence
                y = np.where(bound.rows.firsts[outcome.name][at], y, np.nan)
            if any(share_on_earlier_row(column, y, lag) > _IS_FUNCTION for lag in LAGS):
                way = f"Define it by a lag, such as:\n  {name} = lag({source}, start=0)"
                raise _follows(name, f"an earlier row's '{source}'", way)
            if name in before or is_settled_by(column, y, cues):
                continue
            others = [] if name in environment else [table[other] for other in sorted(environment)]
            least = FOLLOWS_IN_A_STATE if name in in_states else _FOLLOWS
            if (
                share_on_own_row(column, y, cues) > least
                or share_within_cells(column, y, others) > _IS_FUNCTION
                or share_within_cells(column, y, [*others, *cues]) > _IS_FUNCTION
                or follows_exactly(bound, name, outcome, source, cues)
            ):
                way = (
                    f"Define it by an expression of {source}:\n  {name} = ...\n"
                    f"Or model it as part of the task:\n  {name} ~ FAMILY(...)"
                )
                raise _follows(name, f"'{source}'", way)


def refuse_lag_of_a_miss(bound: Bound, outcomes: list[Outcome]) -> None:
    """The fit drops the row after a miss, so the model does not say what happens on it."""
    inputs = [expr for outcome in outcomes for expr in outcome.inputs]
    if found := lags_of_misses(bound, outcomes, inputs):
        lag, rewritten = next(iter(found.items()))
        raise StangenError(
            f"{lag.name} has no value after a missed trial, so a simulation cannot go on.",
            lag.span,
            f"Give it one, such as 0:\n  {rewritten}",
        )


def lags_of_misses(
    bound: Bound, outcomes: Iterable[Outcome], roots: Iterable[ex.Expr]
) -> dict[ex.Lag, str]:
    """The roots' lags that a miss of one of the outcomes leaves empty, each with a rewrite."""
    spec, scope, found = bound.layout.spec, bound.scope(), {}
    lags = [part for part in spec.walk(roots) if isinstance(part, ex.Lag)]
    for outcome, lag in itertools.product(outcomes, lags):
        if emptied_columns(spec, outcome) & {*spec.columns([lag.of], history=False)}:
            kind = outcome.additions["cens"]
            if not scope.known_rows([lag.of])[np.abs(scope.by_row(kind)) > 0].all():
                start = f", start={written(lag.start)}" if lag.start else ""
                found[lag] = f"lag(ifelse({written(kind)} != 0, 0, {written(lag.of)}){start})"
    return found


def _marks(spec: Spec, simulated: Collection[str]) -> set[str]:
    """The columns that mark censored rows, which a simulation writes with its values."""
    return {mark for o in spec.outcomes if o.name in simulated for mark in spec.marks(o)}


def _follows(name: str, source: str, way: str) -> StangenError:
    return StangenError(
        f"In the table, '{name}' follows from {source}, which would be simulated while '{name}' "
        "stayed as it was recorded.",
        fix=f'{way}\nIf it was settled beforehand, keep it: fixed=["{name}"], or --fixed {name}',
    )


def shown_before(spec: Spec, outcome: Outcome) -> set[str]:
    """The columns that an outcome responds to on its own row, and those that they respond to."""
    found = {*spec.row_predictors(outcome)}
    earlier = [other for other in spec.outcomes if found & {*other.columns}]
    return found.union(*(shown_before(spec, other) for other in earlier))


def _is_compared_with(expr: ex.Expr, simulated: Collection[str]) -> bool:
    """The opponent's move or the right answer, beside an outcome."""
    if not (isinstance(expr, ex.Call) and expr.name in ("==", "!=")):
        return False
    sides = map(algebra.unnamed, expr.arguments)
    return any(isinstance(side, ex.Column) and side.name in simulated for side in sides)


def _values_used(spec: Spec, roots: list[ex.Expr], simulated: Collection[str]) -> set[str]:
    parts = ex.reachable(
        roots, lambda expr: [] if _is_compared_with(expr, simulated) else spec.sources(expr)
    )
    return {part.name for part in parts if isinstance(part, ex.Column)}


def _recorded(spec: Spec, roots: Iterable[ex.Expr], simulated: Collection[str]) -> list[ex.Column]:
    """The plain columns in an update, but for those that plainly hold whatever was chosen."""

    def is_outcome(expr: ex.Expr) -> bool:
        return any(column in simulated for column in spec.columns([expr], history=False))

    def step(expr: ex.Expr) -> list[ex.Expr]:
        if isinstance(expr, ex.Read) or _is_compared_with(expr, simulated):
            return []
        if isinstance(expr, ex.Call) and expr.name == "ifelse" and is_outcome(expr.arguments[0]):
            # Each option has columns of its own.
            yes, no = ({*spec.columns([b], history=False)} for b in expr.arguments[1:])
            if not spec.needs_parameter(expr) and yes and no and not yes & no:
                return [expr.arguments[0]]
        if isinstance(expr, ex.Vector | ex.Chosen):
            return _not_one_options_own(spec, expr.arguments[1:], simulated)
        return spec.sources(expr)

    parts = ex.reachable(roots, step)
    return [part for part in parts if isinstance(part, ex.Column) and part.name not in simulated]


def _not_one_options_own(
    spec: Spec, entries: Sequence[ex.Expr], simulated: Collection[str]
) -> list[ex.Expr]:
    """Where options have columns of their own, only the columns that they share are in doubt."""
    by_entry = [[*dict.fromkeys(_recorded(spec, [entry], simulated))] for entry in entries]
    uses = Counter(column for columns in by_entry for column in columns)
    own = [column for column, count in uses.items() if count == 1]
    has_own = sum(not {*own}.isdisjoint(columns) for columns in by_entry) > 1
    return [column for column in uses if not (has_own and column in own)]


def _varies_within_sequences(rows: Rows, column: str) -> bool:
    assert rows.order
    values = rows.columns[column][0]
    at_start = values[rows.order.steps[0]][rows.order.sequence]
    return not np.array_equal(values, at_start, equal_nan=True)
