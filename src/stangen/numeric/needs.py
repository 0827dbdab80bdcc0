"""Which rows need each expression. On the others it may be undefined, and nothing depends on it."""

from collections.abc import Callable, Iterator

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Spec
from stangen.numeric.likelihood import log_weight, working_arguments
from stangen.numeric.scope import Scope

Use = tuple[ex.Expr, ex.Expr | None]
"""An expression, and the test of the data that the rows which need it pass. None is all rows."""


def uses_of_outcome(spec: Spec, outcome: Outcome) -> Iterator[Use]:
    """What the distribution of a scored row is computed from."""
    for component in outcome.components:
        test = has_weight(spec, outcome, component)
        yield from ((argument, test) for argument in working_arguments(component).values())
        if component.weight:
            yield log_weight(component), None
    yield from ((pair, None) for pair in outcome.correlations)


def uses_within(spec: Spec, expr: ex.Expr) -> Iterator[Use]:
    """What it is computed from, on its own row."""
    if isinstance(expr, ex.Call) and expr.name == "ifelse" and _is_data(spec, expr.arguments[0]):
        test, yes, no = expr.arguments
        yield from ((test, None), (yes, test), (no, ex.call("not", test)))
    elif isinstance(expr, ex.Chosen) and _is_data(spec, expr.arguments[0]):
        yield expr.arguments[0], None
        for place, entry in enumerate(expr.arguments[1:], 1):
            yield entry, ex.call("==", spec.place_of(expr), ex.Number(float(place)))
    else:
        yield from ((source, None) for source in spec.sources(expr))


def has_weight(spec: Spec, outcome: Outcome, component: Component) -> ex.Expr | None:
    """A test that fails where the data gives a family of a mixture a weight of exactly 0."""
    # Probabilities are checked to add up to 1 on every scored row.
    is_checked = any(isinstance(a, ex.Probabilities) for a in component.arguments.values())
    if outcome.chain or is_checked or not component.weight:
        return None
    return _may_differ(spec, component.weight, 0.0)


def _may_differ(spec: Spec, expr: ex.Expr, value: float) -> ex.Expr | None:
    """A test that fails only where it has this value, whatever the parameters are."""
    expr = algebra.unnamed(expr)
    if isinstance(expr, ex.Number):
        return ex.Number(0.0) if expr.value == value else None
    if _is_data(spec, expr):
        return ex.call("!=", expr, ex.Number(value))
    match expr:
        case ex.Call("*", (left, right)) if value == 0:
            first, second = (_may_differ(spec, factor, 0.0) for factor in (left, right))
            return ex.call("and", first, second) if first and second else first or second
        case ex.Call("/", (share, _)) if value == 0:
            return _may_differ(spec, share, 0.0)
        case ex.Call("+", (ex.Number(whole), ex.Call("negate", (part,)))):
            return _may_differ(spec, part, whole - value)
        case ex.Call("ifelse", (test, *branches)) if _is_data(spec, test):
            tests = [_may_differ(spec, branch, value) for branch in branches]
            if any(tests):
                return ex.call("ifelse", test, *(each or ex.Number(1.0) for each in tests))
    return None


def _is_data(spec: Spec, expr: ex.Expr) -> bool:
    return not (expr.dims or spec.needs_parameter(expr))


def needed_rows(table: Scope, scored: Callable[[Outcome], Array]) -> dict[ex.Expr, Array]:
    """For each expression that the likelihood depends on, whether it does so on each row."""
    spec = table.spec
    found: dict[ex.Expr, Array] = {}
    waiting: list[tuple[ex.Expr, Array]] = []

    def passing(uses: Iterator[Use], rows: Array) -> list[tuple[ex.Expr, Array]]:
        return [(e, rows & (table.by_row(test) != 0) if test else rows) for e, test in uses]

    for outcome in spec.scored:
        rows = scored(outcome)
        waiting += passing(uses_of_outcome(spec, outcome), rows)
        waiting += [(expr, rows) for expr in (outcome.response, *outcome.additions.values())]
        moves = outcome.chain.inputs if outcome.chain else ()
        waiting += [(expr, np.ones(table.size, dtype=bool)) for expr in moves]
    while waiting:
        expr, rows = waiting.pop()
        if expr in found and not (rows & ~found[expr]).any():
            continue
        rows = found[expr] = rows | found.get(expr, False)
        waiting += passing(uses_within(spec, expr), rows)
        if isinstance(expr, ex.Read):
            waiting += _earlier(table, expr, rows)
    return found


def _earlier(table: Scope, read: ex.Read, rows: Array) -> list[tuple[ex.Expr, Array]]:
    """The start and the updates that can reach a state's reads on these rows."""
    state, order = table.spec.state_of(read), table.rows.order
    assert order
    is_first, last = order.position == 1, order.last_position(rows)
    before = order.position < last
    if state.is_lag:
        before = np.isin(np.arange(table.size), order.previous[rows & ~is_first])
    updated = before & table.known_rows(state.steps)
    starts = is_first & (last > 0)
    return [(state.start, starts), *((step, updated) for step in state.steps)]
