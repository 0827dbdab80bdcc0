"""Solves an expression for one of its parts: from log(rt) back to rt."""

import math
from collections.abc import Mapping, Sequence

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.writing import written

Constants = Mapping[str, Sequence[float]]
"""The centre and spread of each `scale` or `center`, by the written expression."""

_INVERSES = {
    "log": "exp",
    "exp": "log",
    "sqrt": "square",
    "logit": "inv_logit",
    "inv_logit": "logit",
    "inv_Phi": "Phi",
    "Phi": "inv_Phi",
    "negate": "negate",
}


def solve(expr: ex.Expr, unknown: ex.Expr, value: ex.Expr, constants: Constants) -> ex.Expr | None:
    """What `unknown` is where `expr` equals `value`; None unless each step can be undone."""
    if expr == unknown:
        return value
    holding = [child for child in expr.children if unknown in ex.parts(child)]
    if len(holding) != 1:
        return None
    inner = _undo(expr, holding[0], value, constants)
    return solve(holding[0], unknown, inner, constants) if inner else None


def _undo(expr: ex.Expr, child: ex.Expr, value: ex.Expr, constants: Constants) -> ex.Expr | None:
    if isinstance(expr, ex.Defined):
        return value
    if isinstance(expr, ex.Standardized) and written(expr) in constants:
        centre, spread = map(ex.Number, constants[written(expr)])
        return algebra.add(algebra.multiply(value, spread), centre)
    if not isinstance(expr, ex.Call):
        return None
    others = [other for other in expr.arguments if other != child]
    match expr.name:
        case "+":
            return algebra.subtract(value, algebra.add(*others))
        case "*":
            return ex.call("/", value, others[0])
        case "/" if expr.arguments[0] == child:
            return algebra.multiply(value, others[0])
        case "/":
            return ex.call("/", others[0], value)
        case "log10" | "log2":
            log_base = ex.Number(math.log(int(expr.name.removeprefix("log"))))
            return ex.call("exp", algebra.multiply(value, log_base))
        case "log1p":
            return algebra.subtract(ex.call("exp", value), ex.Number(1.0))
    return ex.call(_INVERSES[expr.name], value) if expr.name in _INVERSES else None
