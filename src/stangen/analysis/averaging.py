"""Sets columns to chosen values, and averages expectations over rows, as they were weighted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stangen.analysis.quantities import Quantity
from stangen.analysis.rows import PredictionRows, only_grouping
from stangen.binding.followers import Follower, find_followers, followed
from stangen.binding.learning import Bound
from stangen.binding.loading import index_groups
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.numeric.states import TableScope


def addition(scope: TableScope, outcome: Outcome, name: str, default: float) -> Array:
    """Each row's trials, weight or other addition."""
    return scope.by_row(outcome.additions.get(name, ex.Number(default)))


def fitted_weights(bound: Bound) -> Array:
    """The most that each row counts for any outcome; 0 if it was not fitted."""
    return np.asarray(np.max([bound.weights(o) for o in bound.layout.spec.scored], axis=0))


def followers_of(
    asked: PredictionRows, moved: Collection[str], roots: Sequence[ex.Expr], *, history: bool
) -> list[Follower]:
    """The predictors in the roots that the fitted table shows to follow from the moved columns."""
    bound, spec = asked.compiled.with_table(), asked.compiled.spec
    labels = only_grouping(spec, list(roots))
    predictors = [name for name in spec.columns(roots, history=history) if name not in labels]
    return find_followers(bound, fitted_weights(bound), moved, predictors)


def with_values(
    asked: PredictionRows, codes: Mapping[str, Array | float], followers: list[Follower]
) -> PredictionRows:
    """The same rows in the same sequences, with some columns set: to one code, or to one a row."""
    rows = asked.rows
    codes = followed(asked.compiled.with_table().rows, rows, codes, followers)
    changed = {name: np.full((1, rows.size), code) for name, code in codes.items()}
    rows = replace(rows, columns=rows.columns | changed, groups={}, unseen={}, settled={})
    index_groups(asked.compiled.layout, rows)
    return replace(asked, rows=rows, empty=asked.empty - codes.keys())


def averages(
    asked: PredictionRows,
    quantity: Quantity,
    cells: Sequence[Array],
    weights: Array,
    *,
    per: ex.Expr | None = None,
    repeats: int = 200,
) -> Array:
    """The mean expectation over each cell's rows: (chain, draw, cell), and any levels.

    With `per`, such as the number of trials, it is divided by the mean of that.
    """

    def compute(scope: TableScope) -> Array:
        means = cell_means(asked.expected(scope, quantity, repeats=repeats), cells, weights)
        return means / cell_means(scope.by_row(per), cells, weights) if per else means

    return asked.map(compute)


def cell_means(values: Array, cells: Sequence[Array], weights: Array) -> Array:
    """From (..., rows) to (..., cells): the weighted mean over each cell's rows."""
    values = np.broadcast_to(values, (*values.shape[:-1], weights.size))
    return np.stack([values[..., at] @ (weights[at] / weights[at].sum()) for at in cells], axis=-1)


def average(values: Array, weights: Array) -> Array:
    """The weighted mean along the last axis; NaN where nothing has weight."""
    with np.errstate(all="ignore"):
        total = (values * weights).sum(axis=-1)
        return np.asarray(total / weights.sum(axis=-1))
