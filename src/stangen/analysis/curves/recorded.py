"""What the table recorded, to lay over a curve: each row's place along the axis, and its value."""

from dataclasses import dataclass

import numpy as np

from stangen.analysis.means.averaging import Averaging
from stangen.analysis.predictions.evaluation import evaluate
from stangen.analysis.rows.weights import addition, cell_means
from stangen.analysis.scales import Angle, angle_of, is_probability
from stangen.analysis.splitting import cell_numbers, column, is_numeric, named_cells
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.posterior.fitted_model import FittedModel


@dataclass(frozen=True, eq=False)
class Recorded:
    """A curve's expression on the fitted rows, with the outcomes as they were recorded."""

    values: Array
    """(levels, rows): one row of values, unless the outcome has levels or several columns."""
    weights: Array
    """Those of the curve's own average."""
    censoring: Array
    is_share: bool
    """Single rows say little, as they are events or proportions."""
    angle: Angle | None

    def means(self, level: int, bins: list[Array]) -> Array:
        if self.angle is None:
            return cell_means(self.values[level], bins, self.weights)
        origin, unit = self.angle.origin, self.angle.unit
        pointers = np.exp(1j * (self.values[level] - origin) / unit)
        return origin + unit * np.angle(cell_means(pointers, bins, self.weights))


def recorded_values(averaging: Averaging) -> Recorded | None:
    """For an averaging over the fitted rows. None if the data does not give its quantity."""
    compiled, quantity = averaging.fit.compiled, averaging.quantity
    expr, scope = quantity.expr, averaging.rows.scope()
    parts = list(compiled.spec.walk([expr]))
    outcomes = [o for name, o in quantity.unknowns.items() if ex.Column(name) in ex.parts(expr)]
    if not outcomes or any(isinstance(p, ex.Linear | ex.Estimate) for p in parts):
        return None
    if expr.dims not in ((), outcomes[0].response.dims):
        return None
    used = np.concatenate(averaging.cells)
    values = scope.value(expr)[:, 0] if expr.dims else scope.by_row(expr)[None]
    if not np.isfinite(values[:, used]).all():
        return None

    censoring = np.zeros(averaging.weights.size)
    for outcome in outcomes:
        marks = addition(scope, outcome, "cens", 0.0)
        if marks[used].any():
            if expr not in (outcome.response, ex.Column(outcome.name)):
                # A censored value does not say which way a function of it is censored.
                return None
            censoring = marks
    if quantity.levels and not expr.dims:
        levels = outcomes[0].levels_of(quantity.text)
        values = np.array([values[0] == level for level in levels], dtype=float)
    has_trials = any("trials" in outcome.additions for outcome in outcomes)
    are_events = bool(np.isin(values[:, used], (0, 1)).all())
    is_share = is_probability(compiled, expr) and (has_trials or are_events)
    angle = angle_of(compiled.layout, quantity)
    return Recorded(values, averaging.weights, censoring, is_share, angle)


def positions(fit: FittedModel, x: str) -> tuple[Array, list[str]]:
    """Each row's place along the axis, and the names of the places if they are levels."""
    if x not in map(str, fit.data.columns):
        found = evaluate(fit, x)
        if found.dims != ("chain", "draw", "row"):
            raise StangenError(
                f"{x} does not have one value for each row.",
                fix="Name a column, or one level of a state.",
            )
        return found.to_numpy()[0].mean(axis=0), []
    if is_numeric(values := column(fit.data, x)):
        return values.to_numpy(dtype=float, na_value=np.nan), []
    cells = named_cells(fit.data, x, np.ones(len(fit.data), dtype=bool))
    places = cell_numbers(cells.values(), len(fit.data))
    return np.where(places < 0, np.nan, places), list(cells)
