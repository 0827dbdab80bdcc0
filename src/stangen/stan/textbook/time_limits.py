"""What a non-decision time must stay below, which Stan finds from the response times."""

from stangen.binding.bound import time_limits
from stangen.ir import expressions as ex
from stangen.ir.writing import written
from stangen.stan.lowering import Lowering
from stangen.stan.printing import REAL, ROWS
from stangen.stan.textbook import sequences, subsets

_REMARK = "what the non-decision time must stay below"


def fastest(data: Lowering, expr: ex.Fastest, hint: str) -> ex.Expr:
    inputs, outcome = data.inputs, data.spec.outcome(expr.outcome)
    if inputs.plan.bound:
        limits = time_limits(inputs.plan.bound, outcome, expr.cells).items()
        own = [[*cell, limit] for cell, (limit, _) in limits]
        if own != inputs.layout.encoding.fastest[written(expr)]:
            return inputs.vector(expr, hint)  # it was learned from another table
    cens = outcome.additions.get("cens")
    condition = cens and ex.call("<=", cens, ex.Number(0.0))
    meaning = "rows that limit the non-decision time"
    rows = subsets.subset(data, outcome, "timed", meaning, condition)
    times = inputs.observed(outcome.response, outcome.name, "the outcome", rows, bounds=None)
    hint = hint if outcome.is_shifted else f"median_{outcome.name}"
    weights = None
    if not outcome.is_shifted and (given := outcome.additions.get("weights")):
        weights = data.argument(given, "weights", rows)
    if not expr.cells:
        median = f"weighted_median({times}, {weights})" if weights else f"median_of({times})"
        value = f"min({times})" if outcome.is_shifted else median
        return data.declare(expr, hint, REAL, (), _REMARK, value)
    cells = sequences.cells(inputs, expr.cells)
    split, weights = f"{rows.of(cells)}, max({cells})", weights or f"rep_vector(1, {rows.size})"
    if outcome.is_shifted:
        by_cell = f"shortest_by_cell({times}, {split})"
    else:
        by_cell = f"median_by_cell({times}, {weights}, {split})"
    return data.declare(expr, hint, ROWS, (), _REMARK, f"{by_cell}[{cells}]")
