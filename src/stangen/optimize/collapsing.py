"""Merges rows that share every predictor: Bernoulli to binomial, Gaussian to its sufficient
statistics, and any other family's identical rows to one with a count."""

import numpy as np

from stangen.binding.learning import Bound
from stangen.ir import expressions as ex
from stangen.numeric.rows import distinct_rows
from stangen.optimize.records import Collapse

_WORTHWHILE = 0.7
"""The share of rows that may remain."""


def collapse_rows(bound: Bound) -> Collapse | None:
    spec = bound.layout.spec
    (outcome, *others), scope = spec.scored, bound.scope()
    if others or outcome.by or "weights" in outcome.additions:
        return None
    if any(isinstance(part, ex.Read | ex.Position) for part in spec.walk(spec.likelihood)):
        return None
    kind = outcome.family.pooling if outcome.is_plain else "repeats"
    shared = outcome.needs if kind == "repeats" else outcome.components[0].arguments.values()
    at = np.flatnonzero(bound.counted[outcome.name])
    # A cell may be missing in a branch that its row does not take; infinity never occurs in data.
    columns = (bound.rows.columns[name][0, at] for name in spec.columns(shared))
    cell, first = distinct_rows([np.nan_to_num(x, nan=np.inf) for x in columns], at.size)
    if first.size > _WORTHWHILE * at.size:
        return None
    y = scope.by_row(outcome.response)[at]
    count, total = np.bincount(cell), np.bincount(cell, y)
    squares = np.bincount(cell, (y - (total / count)[cell]) ** 2)
    if kind == "binomial" and "trials" in outcome.additions:
        count = np.bincount(cell, scope.by_row(outcome.additions["trials"])[at])
    return Collapse(kind, at[first], count, total, squares) if count.max() < 2**31 else None
