"""Sets columns to chosen values, and averages expectations over rows, as they were weighted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stangen.data.binding import index_groups
from stangen.data.learning import Bound
from stangen.evaluate.states import TableScope
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.predicting import Question


def addition(scope: TableScope, outcome: Outcome, name: str, default: float) -> Array:
    """Each row's trials, weight or other addition."""
    expr = outcome.additions.get(name)
    return scope.by_row(expr) if expr else np.full(scope.size, default)


def row_weights(scope: TableScope, outcome: Outcome, scored: Array) -> Array:
    """0 for a row that is not scored, or has no trials."""
    has_trials = addition(scope, outcome, "trials", 1.0) > 0
    weights = np.nan_to_num(addition(scope, outcome, "weights", 1.0), nan=1.0)
    return np.where(scored & has_trials, weights, 0.0)


def fitted_weights(bound: Bound, outcome: Outcome) -> Array:
    """How many times each row of the table counted in the fit of an outcome."""
    return row_weights(bound.scope(), outcome, bound.counted[outcome.name])


def with_values(question: Question, codes: Mapping[str, Array | float]) -> Question:
    """The same rows in the same sequences, with some columns set: to one code, or to one a row."""
    rows = question.rows
    changed = {name: np.full((1, rows.size), code) for name, code in codes.items()}
    rows = replace(rows, columns=rows.columns | changed, groups={}, unseen={}, settled={})
    index_groups(question.compiled.layout, rows)
    return replace(question, rows=rows, empty=question.empty - codes.keys())


def cell_means(values: Array, cells: Sequence[Array], weights: Array) -> Array:
    """From (..., rows) to (..., cells): the weighted mean over each cell's rows."""
    values = np.broadcast_to(values, (*values.shape[:-1], weights.size))
    return np.stack([values[..., at] @ (weights[at] / weights[at].sum()) for at in cells], axis=-1)
