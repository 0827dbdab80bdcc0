"""How much each row counts, and averages that respect that."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from stangen.analysis.quantities import Quantity
from stangen.analysis.rows.encoding import prediction_rows
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.binding.bound import Bound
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


def cell_means(values: Array, cells: Sequence[Array], weights: Array) -> Array:
    """From (..., rows) to (..., cells): the weighted mean over each cell's rows."""
    values = np.broadcast_to(values, (*values.shape[:-1], weights.size))
    return np.stack([values[..., at] @ (weights[at] / weights[at].sum()) for at in cells], axis=-1)


def average(values: Array, weights: Array) -> Array:
    """The weighted mean along the last axis; NaN where nothing has weight."""
    with np.errstate(all="ignore"):
        total = np.where(weights == 0, 0, values * weights).sum(axis=-1)
        return np.asarray(total / weights.sum(axis=-1))
