"""Refuses a simulation that would pair new choices with payoffs recorded for other choices."""

from collections.abc import Collection

import numpy as np

from stangen.errors import StangenError
from stangen.evaluate.rows import Rows
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec


def refuse_recorded_feedback(
    spec: Spec, rows: Rows, simulated: Collection[str], fixed: Collection[str]
) -> None:
    live = {
        p.name
        for p in spec.walk(e for o in spec.outcomes for e in o.inputs)
        if isinstance(p, ex.Read)
    }
    for state in (state for state in spec.states.values() if state.name in live):
        outcomes = [c for c in spec.columns(state.steps, history=False) if c in simulated]
        recorded = _recorded(spec, state.steps, simulated) if outcomes else []
        for column in recorded:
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


def _recorded(
    spec: Spec, roots: tuple[ex.Expr, ...], simulated: Collection[str]
) -> list[ex.Column]:
    """The plain columns in an update, but for those that plainly hold whatever was chosen."""

    def is_outcome(expr: ex.Expr) -> bool:
        return any(column in simulated for column in spec.columns([expr], history=False))

    def step(expr: ex.Expr) -> list[ex.Expr]:
        if isinstance(expr, ex.Read):
            return []
        if isinstance(expr, ex.Call) and expr.name in ("==", "!="):
            # The opponent's move or the right answer, which the outcome is compared with.
            inner = [algebra.unnamed(side) for side in expr.arguments]
            if any(isinstance(side, ex.Column) and side.name in simulated for side in inner):
                return []
        if isinstance(expr, ex.Call) and expr.name == "ifelse" and is_outcome(expr.arguments[0]):
            # Each option has columns of its own.
            yes, no = ({*spec.columns([b], history=False)} for b in expr.arguments[1:])
            if not spec.needs_parameter(expr) and yes and no and not yes & no:
                return [expr.arguments[0]]
        return spec.sources(expr)

    parts = ex.reachable(roots, step)
    return [part for part in parts if isinstance(part, ex.Column) and part.name not in simulated]


def _varies_within_sequences(rows: Rows, column: str) -> bool:
    assert rows.order
    values = rows.columns[column][0]
    return not np.array_equal(
        values, values[rows.order.steps[0]][rows.order.sequence], equal_nan=True
    )
