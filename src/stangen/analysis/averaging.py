"""Sets columns to chosen values, and averages expectations over rows, as they were weighted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stangen.analysis.missed_trials import answered_shares
from stangen.analysis.quantities import Quantity
from stangen.analysis.rows import PredictionRows, only_grouping, prediction_rows
from stangen.analysis.scales import angle_of
from stangen.binding.followers import Follower, find_followers, find_outer_groups, followed
from stangen.binding.learning import Bound
from stangen.binding.loading import index_groups
from stangen.errors import StangenError, listing
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.table import Level
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel


def addition(scope: TableScope, outcome: Outcome, name: str, default: float) -> Array:
    """Each row's trials, weight or other addition."""
    return scope.by_row(outcome.additions.get(name, ex.Number(default)))


def fitted_weights(bound: Bound) -> Array:
    """The most that each row counts for any outcome; 0 if it was not fitted."""
    return np.asarray(np.max([bound.weights(o) for o in bound.layout.spec.scored], axis=0))


def weighted_rows(
    fit: FittedModel, quantity: Quantity, data: object, groups: str, defaults: Mapping[str, Level]
) -> tuple[PredictionRows, Array]:
    """The rows to average over, and how many times each counts."""
    bound, spec = fit.compiled.with_table(), fit.compiled.spec
    asked = prediction_rows(fit, data, quantity.run_roots, groups=groups, defaults=defaults)
    held = [name for name in quantity.unknowns if ex.Column(name) in ex.parts(quantity.expr)]
    own = [o for o in spec.scored if {*o.columns} & {*held}]
    parts = {p for p in spec.walk(quantity.roots) if isinstance(p, ex.Linear | ex.Read)}
    outcomes = own or [o for o in spec.scored if parts & {*spec.walk(o.inputs)}] or [*spec.scored]
    if data is None:
        each = np.array([bound.weights(outcome) for outcome in outcomes])
    else:
        # New rows without the weights' column count once each.
        given = [w for o in outcomes if (w := _weight_of_new_rows(spec, o, asked.frame))]
        given = given or [ex.Number(1.0)]
        asked = prediction_rows(fit, asked.frame, [*quantity.run_roots, *given], groups=groups)
        scope = asked.scope()
        each = np.nan_to_num([scope.by_row(weight) for weight in given])
    weights = each.max(axis=0)
    if (each < 0).any():
        raise StangenError("A row has a negative weight.", fix="Give weights of 0 or more.")
    if ((each > 0) & (each != weights)).any():
        raise StangenError(
            f"{quantity.text} concerns outcomes whose rows have different weights: "
            f"{listing(outcome.name for outcome in outcomes)}.",
            fix="Ask about one of them, or pass the rows as data=, without the weights.",
        )
    return asked, np.where(each.all(axis=0), weights, 0) if own else weights


def _weight_of_new_rows(spec: Spec, outcome: Outcome, frame: pd.DataFrame) -> ex.Expr | None:
    """None if it has weights, and the rows lack their columns."""
    weight, once = outcome.additions.get("weights", ex.Number(1.0)), outcome.additions.get("per")
    found = [x for x in (weight, once) if x and {*spec.columns([x])} <= {*frame}]
    return algebra.multiply(*found) if found else None


def followers_of(
    asked: PredictionRows,
    moved: Collection[str],
    roots: Sequence[ex.Expr],
    *,
    history: bool,
    fixed: Collection[str] = (),
) -> list[Follower]:
    """The predictors in the roots that the fitted table shows to follow from the moved columns."""
    bound, spec = asked.compiled.with_table(), asked.compiled.spec
    labels = only_grouping(spec, list(roots))
    predictors = [name for name in spec.columns(roots, history=history) if name not in labels]
    weights = fitted_weights(bound)
    # A model that is still to be simulated has no fitted row.
    weights = weights if weights.any() else weights + 1
    followers = find_followers(bound, weights, moved, predictors, fixed)
    if asked.groups == "known":
        groups = [name for name in spec.columns(roots, history=history) if name in labels]
        followers += find_outer_groups(bound, weights, moved, groups, fixed)
    return followers


def with_values(
    asked: PredictionRows, codes: Mapping[str, Array | float], followers: list[Follower]
) -> PredictionRows:
    """The same rows in the same sequences, with some columns set: to one code, or to one a row."""
    rows = asked.rows
    codes = followed(asked.compiled.with_table().rows, rows, codes, followers)
    changed = {name: np.full((1, rows.size), code) for name, code in codes.items()}
    unseen = dict(rows.unseen)
    rows = replace(rows, columns=rows.columns | changed, groups={}, unseen=unseen, settled={})
    rows.slots = {name: slots for name, slots in rows.slots.items() if name not in codes}
    index_groups(asked.compiled.layout, rows)
    return replace(asked, rows=rows, empty=asked.empty - codes.keys())


def averages(
    asked: PredictionRows,
    quantity: Quantity,
    cells: Sequence[Array],
    weights: Array,
    *,
    repeats: int = 200,
    by_answers: bool = False,
) -> Array:
    """The mean expectation over each cell's rows: (chain, draw, cell), and any levels.

    An angle's mean is the direction of all the rows' distributions together. With `by_answers`,
    a row also counts by how often its trial is answered.
    """

    def mean(scope: TableScope, parts: list[Quantity]) -> list[Array]:
        each = [asked.expected(scope, part, repeats=repeats) for part in parts]
        if not by_answers:
            return [cell_means(x, cells, weights) for x in each]
        outcomes = {o.name: asked.with_membership(scope, o) for o in quantity.unknowns.values()}
        fitted, rng = asked.compiled.with_table().scope(), asked.noise or asked.rng
        shares = answered_shares(scope, [*outcomes.values()], fitted, rng, repeats)
        total = cell_means(shares, cells, weights)
        with np.errstate(invalid="ignore"):
            return [cell_means(x * shares, cells, weights) / total for x in each]

    if angle := angle_of(asked.compiled.layout, quantity):
        parts = [replace(quantity, expr=ex.call(name, angle.radians)) for name in ("sin", "cos")]

        def direction(scope: TableScope) -> Array:
            return np.asarray(np.arctan2(*mean(scope, parts)))

        return angle.origin + angle.unit * unwrapped(asked.map(direction), 2 * np.pi)

    return asked.map(lambda scope: mean(scope, [quantity])[0])


def turned_to(angles: Array, near: Array | float, period: float) -> Array:
    """The same directions, each within half a turn of `near`."""
    return np.asarray(angles - period * np.round((angles - near) / period))


def unwrapped(angles: Array, period: float) -> Array:
    """Draws of directions, (chain, draw, ...), with the circle cut opposite to their mean."""
    centre = np.angle(np.exp(2j * np.pi * angles / period).mean(axis=(0, 1)))
    return turned_to(angles, centre * period / (2 * np.pi), period)


def cell_means(values: Array, cells: Sequence[Array], weights: Array) -> Array:
    """From (..., rows) to (..., cells): the weighted mean over each cell's rows."""
    values = np.broadcast_to(values, (*values.shape[:-1], weights.size))
    return np.stack([values[..., at] @ (weights[at] / weights[at].sum()) for at in cells], axis=-1)


def average(values: Array, weights: Array) -> Array:
    """The weighted mean along the last axis; NaN where nothing has weight."""
    with np.errstate(all="ignore"):
        total = np.where(weights == 0, 0, values * weights).sum(axis=-1)
        return np.asarray(total / weights.sum(axis=-1))
