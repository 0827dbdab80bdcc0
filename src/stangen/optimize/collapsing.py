"""Merges rows that share every predictor: Bernoulli to binomial, Gaussian to its sufficient
statistics, and any other family's identical rows to one with a count."""

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir import expressions as ex
from stangen.numeric.cells import cells_of
from stangen.optimize.records import Collapse


def collapse_rows(bound: Bound) -> Collapse | None:
    spec, scope = bound.layout.spec, bound.scope()
    outcome, *others = spec.scored
    has_order = any(isinstance(part, ex.Read | ex.Position) for part in spec.walk(spec.likelihood))
    if others or has_order or spec.latents or outcome.by or "weights" in outcome.additions:
        return None
    kind = outcome.family.pooling if outcome.is_plain else "repeats"
    shared = outcome.needs if kind == "repeats" else outcome.components[0].arguments.values()
    at = np.flatnonzero(bound.counted[outcome.name])
    if not (cells := cells_of(scope, shared, at)):
        return None
    cell = cells.place
    # Repeats are only counted.
    y = np.zeros(at.size) if kind == "repeats" else scope.by_row(outcome.response)[at]
    count, total = np.bincount(cell), np.bincount(cell, y)
    squares = np.bincount(cell, (y - (total / count)[cell]) ** 2)
    if kind == "binomial" and "trials" in outcome.additions:
        count = np.bincount(cell, scope.by_row(outcome.additions["trials"])[at])
    return Collapse(kind, cells.first, count, total, squares) if count.max() < 2**31 else None
