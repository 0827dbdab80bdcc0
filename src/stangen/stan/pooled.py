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
        total = inputs.given(f"{name}_sum", kind, f"the sum of {name}", collapse.total.astype(int))
        trials = inputs.given("trials", kind, "out of how many trials", collapse.count.astype(int))
        binomial = distribution(margin, component, subset, trials)
        assert binomial
        return [Sample(total, binomial)]
    kind, distances = "vector[N]", "their squared distances from it, summed"
    means = collapse.total / collapse.count
    mean = inputs.given(f"{name}_mean", kind, f"the mean of {name}", means)
    count = inputs.given("repeats", kind, "over how many rows", collapse.count.astype(float))
    squares = inputs.given(f"{name}_squares", kind, distances, collapse.squares)
    mu = margin.lowering.argument(component.arguments["mu"], "mu", subset)
    spread = margin.lowering.named(component.arguments["sigma"], "sigma")
    sigma = margin.lowering.printer().text(spread)
    return [Target(f"pooled_normal({mean}, {squares}, {count}, {mu}, {sigma})")]
