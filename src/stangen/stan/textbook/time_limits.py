"""What a non-decision time must stay below, which Stan finds from the response times."""

from stangen.binding.learning import time_limits
from stangen.ir import expressions as ex
from stangen.ir.writing import written
from stangen.stan.lowering import Lowering
from stangen.stan.printing import REAL, ROWS
from stangen.stan.textbook import sequences, subsets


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
    if not expr.cells:
        value = f"min({times})" if outcome.is_shifted else f"median_of({times})"
        return data.declare(expr, hint, REAL, (), value=value)
    function = "shortest_by_cell" if outcome.is_shifted else "median_by_cell"
    cells = sequences.cells(inputs, expr.cells)
    value = f"{function}({times}, {rows.of(cells)}, max({cells}))[{cells}]"
    return data.declare(expr, hint, ROWS, (), value=value)
