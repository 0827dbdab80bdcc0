"""Evaluates rows as if some of their outcomes were other than recorded."""

from collections.abc import Mapping

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.inverting import Constants, solve
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written
from stangen.numeric.scope import Scope
from stangen.numeric.states import StepScope, TableScope, depends_on


class SupposedRows(StepScope):
    """Some rows, with given values for some expressions. States keep their recorded history."""

    def __init__(self, table: TableScope, at: Array, given: Mapping[ex.Expr, Array]) -> None:
        super().__init__(table, at, depends_on(table.spec, given.__contains__), None)
        self.table, self.given = table, given
        self.is_simulated = True
        for expr, values in given.items():
            self.pin(expr, values)

    def also(self, given: Mapping[ex.Expr, Array]) -> "SupposedRows":
        return SupposedRows(self.table, np.asarray(self.at), {**self.given, **given})


def untransformed(layout: Layout, outcome: Outcome) -> ex.Expr | None:
    """An outcome's column in terms of its left side, as in exp(log(rt)), if there is a way back."""
    response = outcome.response
    return solve(response, ex.Column(outcome.name), response, layout.encoding.constants)


def own_scale(layout: Layout, outcome: Outcome) -> tuple[str, ex.Expr]:
    """What results about an outcome are called, and are of.

    That is its column, unless the column holds levels or the left side cannot be turned back.
    """
    if isinstance(outcome.response, ex.Coded):
        return outcome.name, outcome.response
    if untransformed(layout, outcome) is None:
        return written(outcome.response), outcome.response
    return outcome.name, ex.Column(outcome.name)


def as_scored(scope: SupposedRows, outcome: Outcome, column: str, y: Array) -> SupposedRows:
    """The rows, had the family scored y for this column: the outcome's own, or its decision."""
    response = scored_as(outcome, column)
    values = column_values(scope, response, column, y, scope.layout.encoding.constants)
    values = np.full((1, 1), np.nan) if values is None else values
    return scope.also({ex.Column(column): values, response: y})


def column_values(
    scope: Scope, response: ex.Expr, column: str, y: Array, constants: Constants
) -> Array | None:
    """The column's codes that give the response y, if the response can be turned back."""
    if isinstance(response, ex.Coded):
        codes = np.array([*(scope.rows.code(level) for level in response.levels), np.nan])
        return np.asarray(codes[np.nan_to_num(y - response.first, nan=-1).astype(int)])
    scored = ex.Estimate(f"scored {column}")
    inverse = solve(response, ex.Column(column), scored, constants)
    if inverse is None:
        return None
    alone = Scope(scope.layout, scope.rows, {})
    # In cbind(n - k, k), the way back to k is through n.
    for part in ex.parts(inverse):
        if isinstance(part, ex.Column | ex.Total):
            alone.pin(part, scope.value(part))
    alone.pin(scored, y)
    return alone.value(inverse)


def scored_as(outcome: Outcome, column: str) -> ex.Expr:
    if column in outcome.cbind:
        return ex.Column(column)
    return outcome.response if column == outcome.name else outcome.additions["dec"]
