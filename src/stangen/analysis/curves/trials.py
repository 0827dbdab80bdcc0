"""The numbers behind the figure of a state, or of any expression, across trials."""

import numpy as np

from stangen.analysis.options import level_text
from stangen.analysis.predictions.evaluation import evaluate
from stangen.analysis.rows.weights import cell_means
from stangen.analysis.splitting import column, is_numeric, rows_by_level
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.posterior.fitted_model import FittedModel


def draws_by_level(fit: FittedModel, expression: str) -> dict[str, Array]:
    """(draws, rows) for each level of an indexed state, or under "" for a single value."""
    found = evaluate(fit, expression).isel(chain=0)
    if "row" not in found.dims:
        return {"": np.repeat(found.to_numpy()[:, None], len(fit.data), axis=1)}
    if found.ndim == 2:
        return {"": found.to_numpy()}
    axis = str(found.dims[-1])
    return {
        f"{axis.removesuffix('_level')} {level_text(level)}": found.to_numpy()[..., place]
        for place, level in enumerate(found[axis].to_numpy().tolist())
    }


def trial_numbers(fit: FittedModel, x: str | None) -> tuple[Array, str]:
    """Each row's place along the axis, and what to call the axis."""
    sequence, frame = fit.compiled.spec.sequence, fit.data
    name = x or (sequence.order if sequence else None)
    if name is None:
        return np.arange(1.0, len(frame) + 1), "row"
    if is_numeric(values := column(frame, name)):
        return values.to_numpy(dtype=float, na_value=np.nan), name
    if x:
        raise StangenError(f"The column '{x}' does not hold numbers.", fix="Pass it as by instead.")
    return evaluate(fit, "position()").to_numpy()[0, 0], f"position by {name}"


def trial_means(values: Array, trials: Array, at: Array, weights: Array) -> tuple[Array, Array]:
    """The trials that some rows have, and the weighted mean of (draws, rows) at each."""
    cells, weights = list(rows_by_level([trials[at]], at).values()), weights.copy()
    for rows in cells:
        if not weights[rows].any():
            # A state still has its value on a trial at which no row was fitted.
            weights[rows] = 1
    return np.unique(trials[at]), cell_means(values, cells, weights)
