"""Checks the columns of a cbind() outcome: their values, their totals and their empty cells."""

import functools
import operator

import numpy as np

from stangen.binding.checks.expressions import refuse_values
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written
from stangen.numeric.scope import Scope


def check_columns(scope: Scope, outcome: Outcome, used: Array) -> None:
    support, columns = outcome.family.support, [*map(ex.Column, outcome.cbind)]
    for column in columns:
        y = scope.by_row(column)
        what = f"The {outcome.family.name} family needs {support.words}, unlike {written(column)}"
        fix = "Correct those rows."
        if not support.is_discrete:
            fix = "Divide each row by its sum. For shares of 0, model the counts by multinomial."
        elif (y[used] % 1 > 0).any():
            fix = "cbind() lists counts. For separate outcomes, give each column a line:\n"
            fix += "\n".join(f"  {written(each)} | gaussian ~ ..." for each in columns)
        refuse_values(used & ~support.holds(y), y, what, outcome.span, fix)
    found = scope.by_row(algebra.add(*columns))
    total = outcome.additions.get("trials", ex.Number(1.0))
    fix = "Divide each row by its sum."
    if "trials" in outcome.additions:
        fix = "trials() is the sum of the columns. Correct it, or leave it out."
    is_off = np.abs(found - scope.by_row(total)) > limits.SUM_ERROR
    what = f"{listing(outcome.cbind)} do not add up to {written(total)}"
    refuse_values(used & is_off, found, what, outcome.span, fix)


def refuse_ruled_out(scope: Scope, outcome: Outcome, used: Array) -> None:
    """A count in a column to which the model gives no chance, whatever its parameters are."""
    shares = (c.arguments[c.family.main.name] for c in outcome.components)
    is_zero = functools.reduce(operator.and_, (_is_zero(scope, share) for share in shares))
    is_wrong = is_zero & (scope.value(outcome.response) > 0) & used
    for column, rows in zip(outcome.cbind, is_wrong[:, 0], strict=True):
        if rows.any():
            raise StangenError(
                f"The model gives '{column}' a probability of 0 on "
                f"{row_listing(np.flatnonzero(rows))}, where the data has it above 0.",
                outcome.span,
                "The probabilities go in the order of the columns. If they do, give the model a "
                "way to reach this one, such as a lapse.",
            )


def _is_zero(scope: Scope, expr: ex.Expr) -> Array:
    """Where the data alone makes it 0."""
    expr = algebra.unnamed(expr)
    if not scope.spec.needs_parameter(expr):
        return np.asarray(scope.value(expr) == 0)
    match expr:
        case ex.Probabilities(_, (inner,)) | ex.Call("/", (inner, _)):
            return _is_zero(scope, inner)
        case ex.Pick(_, (ex.Each(), *entries)):
            return np.stack(np.broadcast_arrays(*(_is_zero(scope, entry) for entry in entries)))
        case ex.Call("*" | "+" as sign, operands):
            combine = operator.or_ if sign == "*" else operator.and_
            return functools.reduce(combine, (_is_zero(scope, operand) for operand in operands))
        case ex.Call("ifelse", (test, yes, no)) if not scope.spec.needs_parameter(test):
            return np.where(scope.value(test) != 0, _is_zero(scope, yes), _is_zero(scope, no))
    return np.zeros((1, 1), dtype=bool)
