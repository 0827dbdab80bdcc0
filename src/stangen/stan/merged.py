"""Computes a density, a tail or a score once for all the rows that share it."""

from collections.abc import Iterable

import numpy as np

from stangen.ir import expressions as ex
from stangen.numeric.cells import WORTHWHILE
from stangen.stan.inputs import RowSubset
from stangen.stan.margins import Margin


def merged_rows(
    margin: Margin, name: str, meaning: str, condition: ex.Expr | None, values: Iterable[ex.Expr]
) -> RowSubset | None:
    """Of the scored rows that meet a condition, one for each distribution and set of values.

    None if too few rows would merge.
    """
    inputs, outcome = margin.inputs, margin.outcome
    if not inputs.plan.is_optimized:
        return None
    meets = inputs.scope.by_row(condition) == 1 if condition else True
    chosen = np.flatnonzero(np.asarray(inputs.counted(outcome) & meets)[inputs.kept])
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
