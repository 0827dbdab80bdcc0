"""Rows that are merged: one stands for all with its density, or they are summed up."""

from collections.abc import Iterable

import numpy as np

from stangen.ir import expressions as ex
from stangen.numeric.cells import WORTHWHILE
from stangen.optimize.records import Collapse
from stangen.stan.inputs import RowSubset
from stangen.stan.likelihood.densities import distribution
from stangen.stan.likelihood.margins import Margin
from stangen.stan.tree import Sample, Statement, Target


def merged_rows(
    margin: Margin, name: str, meaning: str, condition: ex.Expr | None, values: Iterable[ex.Expr]
) -> RowSubset | None:
    """Of the scored rows that meet a condition, one for each distribution and set of values.

    None if too few rows would merge.
    """
    inputs, outcome = margin.inputs, margin.outcome
    if not inputs.plan.is_optimized:
        return None
    chosen = np.flatnonzero(inputs.meeting(outcome, condition))
    shared = [*outcome.margin_inputs, *values]
    if not (alike := margin.lowering.finder.partition(shared, chosen, WORTHWHILE)):
        return None
    (cell, first), rows, name = alike, inputs.kept[chosen], f"{name}_distinct"
    size, index = inputs.subset_names(outcome, name)
    declare, kind = inputs.program.declare, f"array[{size}] int<lower=1, upper=N>"
    declare(size, "int<lower=1>", f"{meaning}, once those alike are merged", lambda: first.size)
    declare(index, kind, "which they are", lambda: chosen[first] + 1)
    return RowSubset(index, size, name, rows[first], members=(rows, cell))


def merged_weights(margin: Margin, subset: RowSubset) -> str:
    """The total weight that each of some merged rows stands for."""
    inputs, collapse = margin.inputs, margin.inputs.plan.collapse
    assert inputs.plan.bound
    assert subset.members
    rows, cell = subset.members
    weights = inputs.plan.bound.weights(margin.outcome).astype(float)
    if collapse:
        weights[collapse.first] = collapse.count
    hint, kind = f"{margin.outcome.name}_{subset.name}_repeats", f"vector[{subset.size}]"
    return inputs.given(hint, kind, "rows that each stands for", np.bincount(cell, weights[rows]))


def pooled_lines(margin: Margin, collapse: Collapse) -> list[Statement]:
    """The likelihood of merged rows, from their sufficient statistics."""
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
