"""The likelihood of merged rows, from their sufficient statistics."""

from stangen.optimize.records import Collapse
from stangen.stan.densities import distribution
from stangen.stan.margins import Margin
from stangen.stan.tree import Sample, Statement, Target


def pooled_lines(margin: Margin, collapse: Collapse) -> list[Statement]:
    inputs, name = margin.inputs, margin.outcome.name
    (component,), subset = margin.outcome.components, inputs.everything
    if collapse.kind == "binomial":
        kind = "array[N] int<lower=0>"
        total = inputs.declare(
            "total", f"{name}_sum", kind, f"the sum of {name}", lambda: collapse.total.astype(int)
        )
        trials = inputs.declare(
            "count", "trials", kind, "out of how many trials", lambda: collapse.count.astype(int)
        )
        binomial = distribution(margin, component, subset, trials)
        assert binomial
        return [Sample(total, binomial)]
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
    mu = margin.lowering.argument(component.arguments["mu"], "mu", subset)
    sigma = margin.lowering.printer().text(
        margin.lowering.named(component.arguments["sigma"], "sigma")
    )
    return [Target(f"pooled_normal({mean}, {squares}, {count}, {mu}, {sigma})")]
