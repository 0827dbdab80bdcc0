"""The likelihood of merged rows, from their sufficient statistics."""

from stangen.ir.arrays import Array
from stangen.optimize.records import Collapse
from stangen.stan.densities import distribution
from stangen.stan.margins import Margin
from stangen.stan.tree import Sample, Statement, Target


def pooled_lines(margin: Margin, collapse: Collapse) -> list[Statement]:
    inputs, name = margin.inputs, margin.outcome.name
    (component,), subset = margin.outcome.components, inputs.everything

    def data(key: str, hint: str, kind: str, meaning: str, values: Array) -> str:
        return inputs.declare(key, hint, kind, meaning, lambda: values)

    if collapse.kind == "binomial":
        kind = "array[N] int<lower=0>"
        total = data("total", f"{name}_sum", kind, f"the sum of {name}", collapse.total.astype(int))
        trials = data("count", "trials", kind, "out of how many trials", collapse.count.astype(int))
        binomial = distribution(margin, component, subset, trials)
        assert binomial
        return [Sample(total, binomial)]
    kind, distances = "vector[N]", "their squared distances from it, summed"
    mean = data(
        "mean", f"{name}_mean", kind, f"the mean of {name}", collapse.total / collapse.count
    )
    count = data("count", "repeats", kind, "over how many rows", collapse.count.astype(float))
    squares = data("squares", f"{name}_squares", kind, distances, collapse.squares)
    mu = margin.lowering.argument(component.arguments["mu"], "mu", subset)
    sigma = margin.lowering.printer().text(
        margin.lowering.named(component.arguments["sigma"], "sigma")
    )
    return [Target(f"pooled_normal({mean}, {squares}, {count}, {mu}, {sigma})")]
