"""Sets columns to chosen values, and averages expectations over rows, as they were weighted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stangen.analysis.rows import PredictionRows, only_grouping
from stangen.binding.followers import Follower, find_followers, followed
from stangen.binding.loading import index_groups
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.numeric.states import TableScope


def addition(scope: TableScope, outcome: Outcome, name: str, default: float) -> Array:
    """Each row's trials, weight or other addition."""
    expr = outcome.additions.get(name)
    return scope.by_row(expr) if expr else np.full(scope.size, default)


def followers_of(
    asked: PredictionRows, moved: Collection[str], roots: Sequence[ex.Expr], *, history: bool
) -> list[Follower]:
    """The predictors in the roots that the fitted table shows to follow from the moved columns."""
    bound, spec = asked.compiled.with_table(), asked.compiled.spec
    weights = np.max([bound.weights(outcome) for outcome in spec.scored], axis=0)
    labels = only_grouping(spec, list(roots))
    predictors = [name for name in spec.columns(roots, history=history) if name not in labels]
    return find_followers(bound, weights, moved, predictors)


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


def cell_means(values: Array, cells: Sequence[Array], weights: Array) -> Array:
    """From (..., rows) to (..., cells): the weighted mean over each cell's rows."""
    values = np.broadcast_to(values, (*values.shape[:-1], weights.size))
    return np.stack([values[..., at] @ (weights[at] / weights[at].sum()) for at in cells], axis=-1)


def average(values: Array, weights: Array) -> Array:
    """The weighted mean along the last axis; NaN where nothing has weight."""
    with np.errstate(all="ignore"):
        total = (values * weights).sum(axis=-1)
        return np.asarray(total / weights.sum(axis=-1))
