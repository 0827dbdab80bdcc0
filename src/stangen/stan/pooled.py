"""The likelihood of merged rows, from their sufficient statistics."""

from stangen.optimize.records import Collapse
from stangen.stan.margins import Margin
from stangen.stan.statements import statement


def pooled_lines(margin: Margin, collapse: Collapse) -> list[str]:
    inputs, name = margin.inputs, margin.outcome.name
    (component,), frame = margin.outcome.components, inputs.everything
    if collapse.kind == "binomial":
        kind = "array[N] int<lower=0>"
        total = inputs.declare(
            "total", f"{name}_sum", kind, f"the sum of {name}", lambda: collapse.total.astype(int)
        )
        trials = inputs.declare(
            "count", "trials", kind, "out of how many trials", lambda: collapse.count.astype(int)
        )
        return [f"{total} ~ {statement(margin, component, frame, trials)};"]
    mean = inputs.declare(
        "mean",
        f"{name}_mean",
        "vector[N]",
        f"the mean of {name}",
        lambda: collapse.total / collapse.count,
    )
    count = inputs.declare(
        "count", "repeats", "vector[N]", "over how many rows", lambda: collapse.count * 1.0
    )
    squares = inputs.declare(
        "squares",
        f"{name}_squares",
        "vector[N]",
        "their squared distances from it, summed",
        lambda: collapse.squares,
    )
    mu, sigma = (
        margin.lowering.printer().text(margin.lowering.named(expr, hint))
        if hint == "sigma"
        else margin.lowering.argument(expr, hint, frame)
        for hint, expr in component.arguments.items()
    )
    return [f"target += pooled_normal({mean}, {squares}, {count}, {mu}, {sigma});"]
