"""Any expression, or the log-likelihood, for each row and draw."""

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.options import Names, as_list
from stangen.analysis.quantities import level_axes, read_expression
from stangen.analysis.rows.encoding import prediction_rows
from stangen.analysis.rows.restarts import warn_of_restarts
from stangen.analysis.splitting import split_rows
from stangen.binding.checks.outcomes import check_values
from stangen.errors import StangenError, listing
from stangen.numeric.likelihood import is_integrated, log_likelihood
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import sample_coordinates


def evaluate(
    fit: FittedModel,
    text: str,
    data: object = None,
    *,
    by: Names = None,
    groups: str = "known",
    seed: int | None = 1,
) -> xr.DataArray:
    spec, expr = fit.compiled.spec, read_expression(fit, text)
    asked = prediction_rows(fit, data, [expr], groups=groups, seed=seed)
    asked.require_history([expr])
    note = warn_of_restarts(asked, [expr])
    values = asked.values(expr)
    levels = level_axes(spec, expr)
    if not (by or spec.columns([expr]) or values.shape[2] > 1 or levels):
        coordinates = sample_coordinates(asked.posterior.shape)
        return xr.DataArray(values[..., 0], coordinates, tuple(coordinates), text)
    result = asked.labelled(values, text, **levels)
    if note:
        result.attrs["note"] = note
    if not by:
        return result
    return _by_level(asked.frame, result, as_list(by))


def _by_level(frame: pd.DataFrame, values: xr.DataArray, columns: list[str]) -> xr.DataArray:
    """A quantity that is constant within each combination of some columns, once for each."""
    array = values.to_numpy()
    at = np.flatnonzero(values.notnull().any([d for d in values.dims if d != "row"]))
    cells = split_rows(frame, columns, at)
    for level, rows in cells.items():
        within = array[:, :, rows]
        if not np.allclose(within, within[:, :, :1], rtol=1e-9, atol=0, equal_nan=True):
            raise StangenError(
                f"{values.name} is not the same on all rows where {listing(columns)} is "
                f"{listing(level)}.",
                fix="Add the columns that it depends on to by=, or leave out group effects with "
                'groups="none".',
            )
    name = ":".join(columns)
    if name in ("chain", "draw"):
        # The dimensions of the draws keep their names.
        name += "_level"
    labels = [":".join(map(str, level)) if len(level) > 1 else level[0] for level in cells]
    first = [rows[0] for rows in cells.values()]
    return values.isel(row=first).rename(row=name).assign_coords({name: labels})


def log_likelihoods(fit: FittedModel, data: object, seed: int | None) -> xr.DataArray:
    spec = fit.compiled.spec
    noisy = {outcome.name: outcome.error for outcome in spec.scored if outcome.error}
    for outcome in map(spec.outcome, noisy if data is not None else ()):
        if not is_integrated(spec, outcome):
            cause = f"Under mi(se), '{outcome.name}' has no likelihood on new rows."
            raise StangenError(cause, outcome.span, "For held-out rows, use fit.kfold().")
    asked = prediction_rows(fit, data, [*spec.likelihood, *noisy.values()], seed=seed)
    scope = asked.scope()
    for outcome in spec.scored:
        check_values(scope, outcome, scope.known_rows(outcome.needs))
    if not any(scope.known_rows(outcome.needs).any() for outcome in spec.scored):
        asked.require_history(spec.likelihood)
    result = asked.labelled(asked.map(log_likelihood), "log_likelihood")
    if note := warn_of_restarts(asked, spec.likelihood):
        result.attrs["note"] = note
    return result
