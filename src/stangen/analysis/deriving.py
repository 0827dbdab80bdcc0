"""What follows from a fit's draws besides predictions: expressions, and each level's values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.options import choice
from stangen.analysis.rows import PredictionRows, family_shares, prediction_rows
from stangen.errors import StangenError, listing
from stangen.ir.expressions import Expr
from stangen.ir.spec import Outcome
from stangen.ir.writing import dims_text
from stangen.numeric.levels import level_values
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import level_coordinate, sample_coordinates
from stangen.posterior.summaries import estimates
from stangen.tables.lacking import require_column


def read_expression(fit: FittedModel, text: str) -> Expr:
    """An expression in the names of the model and of its summary."""
    if not isinstance(text, str):
        raise StangenError(f"The expression cannot be {text!r}.", fix='Give text: "exp(b_x)"')
    names = [name for name, x in fit.posterior.draws.items() if x.ndim == 2]
    return fit.compiled.resolved.expression(text, names)


def evaluate(
    fit: FittedModel,
    text: str,
    data: object = None,
    *,
    by: str | Sequence[str] | None = None,
    groups: str = "known",
    seed: int | None = 1,
) -> xr.DataArray:
    spec, expr = fit.compiled.spec, read_expression(fit, text)
    asked = prediction_rows(fit, data, [expr], groups=groups, seed=seed)
    asked.require_history([expr])
    values = asked.map(lambda scope: scope.value(expr))
    levels = (
        {f"{dims_text(expr.dims)}_level": list(spec.levels_along(expr.dims))} if expr.dims else {}
    )
    if not (by or spec.columns([expr]) or values.shape[2] > 1 or levels):
        coordinates = sample_coordinates(asked.posterior.shape)
        return xr.DataArray(values[..., 0], coordinates, tuple(coordinates), text)
    result = asked.labelled(values, text, **levels)
    if not by:
        return result
    return _by_level(asked.frame, result, [by] if isinstance(by, str) else list(by))


def _by_level(frame: pd.DataFrame, values: xr.DataArray, columns: list[str]) -> xr.DataArray:
    """A quantity that is constant within each combination of some columns, once for each."""
    for name in columns:
        require_column(frame, name)
    array = values.to_numpy()
    at = np.flatnonzero(values.notnull().any([d for d in values.dims if d != "row"]))
    keys = [frame[name].iloc[at].reset_index(drop=True) for name in columns]
    cells = dict(list(pd.Series(at).groupby(keys, observed=True)))
    for level, rows in cells.items():
        within = array[:, :, rows.to_numpy()]
        if not np.allclose(within, within[:, :, :1], rtol=1e-9, atol=0, equal_nan=True):
            raise StangenError(
                f"{values.name} is not the same on all rows where {listing(columns)} is "
                f"{listing(level)}.",
                fix="Add the columns that it depends on to by=, or leave out group effects with "
                'groups="none".',
            )
    name = ":".join(columns)
    # The dimensions of the draws keep their names.
    name += "_level" * (name in ("chain", "draw"))
    labels = [":".join(map(str, level)) if len(level) > 1 else level[0] for level in cells]
    first = [rows.iloc[0] for rows in cells.values()]
    return values.isel(row=first).rename(row=name).assign_coords({name: labels})


def coefficients(trained: PredictionRows, name: str, prob: float) -> pd.DataFrame:
    layout = trained.compiled.layout
    groups = {group.name: group for group in layout.spec.groups}
    if not groups:
        raise StangenError("The model has no groups.", fix="Use fit.summary().")
    group = groups[choice(name, "The group", groups)]
    values = level_values(layout, trained.rows, group, trained.posterior.values)
    index = pd.MultiIndex.from_product(
        [level_coordinate(layout, group), list(values)], names=[name, "parameter"]
    )
    return estimates(np.stack(list(values.values()), axis=-1).reshape(-1, len(index)), index, prob)


def membership(trained: PredictionRows, outcomes: list[Outcome]) -> pd.DataFrame:
    mixtures = [outcome for outcome in outcomes if len(outcome.components) > 1]
    if not mixtures:
        names = listing(f"'{outcome.name}'" for outcome in outcomes)
        raise StangenError(f"Membership is for a mixture, and there is none in {names}.")
    if len(mixtures) > 1:
        fix = f'Name one: fit.membership("{mixtures[0].name}")'
        raise StangenError("Several outcomes are mixtures.", fix=fix)
    (mixture,), compiled = mixtures, trained.compiled
    shares = trained.map(lambda scope: family_shares(scope, mixture)[1]).mean(axis=(0, 1))
    at = np.flatnonzero(compiled.with_table().counted[mixture.name])
    index = trained.frame.index[at]
    if mixture.by:
        levels = pd.Index(level_coordinate(compiled.layout, mixture.by), name=mixture.by.name)
        index = levels[np.unique(trained.rows.groups[mixture.by][at])]
    columns = [f"{c.family.name}{place}" for place, c in enumerate(mixture.components, 1)]
    return pd.DataFrame(shares, index, columns)
