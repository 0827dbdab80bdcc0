"""Merges rows that share every predictor: Bernoulli to binomial, Gaussian to its sufficient
statistics, and any other family's identical rows to one with a count."""

from collections.abc import Iterable

import numpy as np

from stangen.binding.learning import Bound
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.numeric.alike import profiles
from stangen.optimize.records import Collapse

_WORTHWHILE = 0.7
"""The share of rows that may remain."""


def _alike_rows(bound: Bound, shared: Iterable[ex.Expr], at: Array) -> tuple[Array, Array] | None:
    """Numbers some rows alike where the expressions must be equal, and gives the first of each.

    None if a row's place in the table matters, or if merging them would save little.
    """
    spec = bound.layout.spec
    if spec.latents or any(
        isinstance(part, ex.Read | ex.Position) for part in spec.walk(spec.likelihood)
    ):
        return None
    cell, first = profiles(bound.rows, spec.walk(shared), at)
    return (cell, first) if first.size <= _WORTHWHILE * at.size else None


def collapse_rows(bound: Bound) -> Collapse | None:
    (outcome, *others), scope = bound.layout.spec.scored, bound.scope()
    if others or outcome.by or "weights" in outcome.additions:
        return None
    kind = outcome.family.pooling if outcome.is_plain else "repeats"
    shared = outcome.needs if kind == "repeats" else outcome.components[0].arguments.values()
    at = np.flatnonzero(bound.counted[outcome.name])
    if not (alike := _alike_rows(bound, shared, at)):
        return None
    cell, first = alike
    # Repeats are only counted.
    y = np.zeros(at.size) if kind == "repeats" else scope.by_row(outcome.response)[at]
    count, total = np.bincount(cell), np.bincount(cell, y)
    squares = np.bincount(cell, (y - (total / count)[cell]) ** 2)
    if kind == "binomial" and "trials" in outcome.additions:
        count = np.bincount(cell, scope.by_row(outcome.additions["trials"])[at])
    return Collapse(kind, at[first], count, total, squares) if count.max() < 2**31 else None
