"""Means of outcomes whose residuals are autocorrelated.

Earlier residuals average to 0, so a mean leaves them out. Read from the table at other values of
a predictor, they would take back part of its effect.
"""

from collections.abc import Collection

from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.numeric.integrands import Unknowns


class SpreadMattersError(StangenError):
    """A mean needs whole series of residuals."""


def over_residuals(spec: Spec, expr: ex.Expr, unknowns: Unknowns, *, free: bool) -> Unknowns:
    """The outcomes without their earlier residuals; or with them, if those must be simulated."""
    carried = [outcome for outcome in unknowns.values() if outcome.residuals]
    if not carried:
        return unknowns
    inputs = [e for outcome in unknowns.values() for e in outcome.inputs]
    is_cause = any(o.name in spec.columns(inputs, history=False) for o in carried)
    if not is_cause and _is_linear(spec, expr, [o.response for o in unknowns.values()], unknowns):
        return {name: outcome.regression for name, outcome in unknowns.items()}
    if free:
        return unknowns
    response = written(carried[0].response)
    raise SpreadMattersError(
        f"The mean of {written(expr)} depends on how far the autocorrelated residuals of "
        f"{response} spread, which takes a simulation.",
        fix=f'Add free=True. Or ask about "{response}", whose mean is exact.',
    )


def _is_linear(
    spec: Spec, expr: ex.Expr, responses: Collection[ex.Expr], columns: Collection[str]
) -> bool:
    def is_random(part: ex.Expr) -> bool:
        return any(name in columns for name in spec.columns([part], history=False))

    expr = algebra.unnamed(expr)
    if expr in responses or not is_random(expr):
        return True
    name = expr.name if isinstance(expr, ex.Call) else None
    random = [part for part in expr.children if is_random(part)]
    is_scaled = (name == "*" and not random[1:]) or (
        name == "/" and not is_random(expr.children[1])
    )
    return (name in ("+", "negate") or is_scaled) and all(
        _is_linear(spec, part, responses, columns) for part in random
    )
