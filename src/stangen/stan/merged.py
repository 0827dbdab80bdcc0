"""Computes a tail's probability once for all the rows that share it, since tails are slow."""

from collections.abc import Iterable

import numpy as np

from stangen.ir import expressions as ex
from stangen.optimize.collapsing import alike_rows
from stangen.stan.inputs import RowSubset
from stangen.stan.margins import Margin


def merged_rows(
    margin: Margin, name: str, meaning: str, condition: ex.Expr | None, ends: Iterable[ex.Expr]
) -> tuple[RowSubset, str] | None:
    """Of the scored rows that meet a condition, one for each distribution and pair of ends.

    They come with the total weight that each stands for. None if too few rows would merge.
    """
    inputs, outcome, plan = margin.inputs, margin.outcome, margin.inputs.plan
    if not (plan.bound and plan.is_optimized) or plan.is_textbook:
        return None
    meets = inputs.scope.by_row(condition) == 1 if condition else True
    chosen = np.flatnonzero(np.asarray(inputs.counted(outcome) & meets)[inputs.kept])
    rows = inputs.kept[chosen]
    if not (rows.size and (alike := alike_rows(plan.bound, [*outcome.inputs, *ends], rows))):
        return None
    cell, first = alike
    weights = plan.collapse.count[chosen] if plan.collapse else plan.bound.weights(outcome)[rows]
    size, index = inputs.subset_names(outcome, f"{name}_distinct")
    declare, kind = inputs.program.declare, f"array[{size}] int<lower=1, upper=N>"
    declare(size, "int<lower=1>", f"{meaning}, once those alike are merged", lambda: first.size)
    declare(index, kind, "which they are", lambda: chosen[first] + 1)
    hint, totals = f"{outcome.name}_{name}_repeats", np.bincount(cell, weights)
    repeats = inputs.given(hint, f"vector[{size}]", "rows that each stands for", totals)
    return RowSubset(index, size, f"{name}_distinct", rows[first]), repeats
