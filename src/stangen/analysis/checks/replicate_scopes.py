"""Evaluates expressions in replicates, as if the simulated outcomes had been recorded."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.censoring import Censoring, without_never
from stangen.numeric.scope import Scope
from stangen.numeric.states import Memory, StepScope, TableScope, depends_on
from stangen.numeric.supposing import SupposedRows, as_scored


def replicate_scope(
    table: TableScope,
    drawn: Mapping[str, Array],
    censoring: Mapping[str, Censoring],
    *,
    free: bool,
) -> Scope:
    """`drawn` has each simulated column's (draws, rows), as its family scores them.

    If `free`, each replicate's states follow its own outcomes; otherwise the recorded ones.
    """
    scope = SupposedRows(table, np.arange(table.size), {})
    for outcome in table.spec.outcomes:
        for name in (name for name in outcome.columns if name in drawn):
            if name in censoring:
                scope = _censored(scope, outcome, drawn[name], censoring[name])
            elif outcome.name in censoring:
                decisions = censoring[outcome.name].emptied(drawn[name], drawn[outcome.name])
                scope = as_scored(scope, outcome, name, decisions)
            else:
                scope = as_scored(scope, outcome, name, without_never(outcome, drawn[name]))
    return _OwnHistory(table, scope.given) if free else scope


def _censored(scope: SupposedRows, outcome: Outcome, y: Array, limits: Censoring) -> SupposedRows:
    table, column = scope.table, ex.Column(outcome.name)
    clipped, kinds = limits.apply(y)
    scope = as_scored(scope, outcome, outcome.name, without_never(outcome, clipped))
    values, status = scope.value(column), table.by_row(outcome.additions["cens"])
    recorded = np.unique(table.by_row(column)[status != 0])
    # exp(log(3)) is not quite 3, and an expression may compare a value with its deadline.
    for limit in recorded[~np.isnan(recorded)][:2]:
        values = np.where(np.isclose(values, limit, rtol=1e-12, atol=0), limit, values)
    marks = limits.columns(kinds, table.rows)
    return scope.also({column: values, **{ex.Column(name): x for name, x in marks.items()}})


class _OwnHistory(TableScope):
    """Rows whose outcomes differ by draw, and so every state does too."""

    def __init__(self, table: TableScope, given: Mapping[ex.Expr, Array]) -> None:
        columns = {e.name: x for e, x in given.items() if isinstance(e, ex.Column)}
        rows = replace(table.rows, columns=table.rows.columns | columns, settled={})
        super().__init__(table.layout, rows, table.values)
        for expr, values in given.items():
            self.pin(expr, values)

    def _compute(self, expr: ex.Expr) -> Array:
        if not isinstance(expr, ex.Read):
            return super()._compute(expr)
        spec, order = self.spec, self.rows.order
        assert order
        memory = Memory(self, spec.states_read([expr]), self.draws)
        is_live = depends_on(spec, lambda part: isinstance(part, ex.Read))
        found = np.empty((*([spec.size(expr.dims)] if expr.dims else []), self.draws, self.size))
        for now in order.steps:
            step = StepScope(self, now, is_live, memory)
            found[..., now] = step.value(expr)
            memory.advance(step)
        return found
