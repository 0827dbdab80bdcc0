"""What follows from a fit's draws besides predictions: expressions, and each level's values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.options import choice
from stangen.analysis.quantities import level_axes, outcomes_named, read_expression
from stangen.analysis.restarts import warn_of_restarts
from stangen.analysis.result_tables import ResultTable
from stangen.analysis.rows import prediction_rows
from stangen.analysis.splitting import column, rows_by_level
from stangen.binding.outcome_checks import check_values
from stangen.errors import StangenError, listing, warn
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.numeric.chains import family_shares, mixture_units
from stangen.numeric.levels import level_values
from stangen.numeric.likelihood import is_integrated, log_likelihood
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import level_coordinate, sample_coordinates
from stangen.posterior.meanings import Meanings, level_meanings, sentences
from stangen.posterior.summaries import estimates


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
    return _by_level(asked.frame, result, [by] if isinstance(by, str) else list(by))


def _by_level(frame: pd.DataFrame, values: xr.DataArray, columns: list[str]) -> xr.DataArray:
    """A quantity that is constant within each combination of some columns, once for each."""
    array = values.to_numpy()
    at = np.flatnonzero(values.notnull().any([d for d in values.dims if d != "row"]))
    cells = rows_by_level([column(frame, name).iloc[at] for name in columns], at)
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


def level_draws(fit: FittedModel, group: Group) -> dict[str, Array]:
    """Each level's own values by name, as (draws, levels)."""
    return level_values(fit.compiled.layout, prediction_rows(fit).rows, group, fit.posterior.values)


def meanings_in(fit: FittedModel, group: Group) -> Meanings:
    """What those of `level_draws` are that are not simply the level's own."""
    return level_meanings(fit.compiled.layout, prediction_rows(fit).rows, group)


def coefficients(fit: FittedModel, name: str, prob: float) -> pd.DataFrame:
    groups = {group.name: group for group in fit.compiled.spec.groups}
    if not groups:
        raise StangenError("The model has no groups.", fix="Use fit.summary().")
    group = groups[choice(name, "The group", groups)]
    values = level_draws(fit, group)
    index = pd.MultiIndex.from_product(
        [level_coordinate(fit.compiled.layout, group), list(values)], names=[name, "parameter"]
    )
    draws = np.stack(list(values.values()), axis=-1).reshape(-1, len(index))
    table, meanings = estimates(draws, index, prob), meanings_in(fit, group)
    # The table's caption is lost once a column is picked from it.
    if held := [n for n in values if n in meanings and meanings[n].holds_predictors]:
        warn(" ".join(sentences(meanings, held)))
    return ResultTable.under(sentences(meanings, values), table)


def membership(fit: FittedModel, name: str | None) -> pd.DataFrame:
    outcomes, trained = outcomes_named(fit.compiled.spec, name), prediction_rows(fit)
    mixtures = [outcome for outcome in outcomes if len(outcome.components) > 1]
    if not mixtures:
        names = listing(f"'{outcome.name}'" for outcome in outcomes)
        raise StangenError(f"Membership is for a mixture, and there is none in {names}.")
    if len(mixtures) > 1:
        fix = f'Name one: fit.membership("{mixtures[0].name}")'
        raise StangenError("Several outcomes are mixtures.", fix=fix)
    (mixture,), compiled = mixtures, trained.compiled
    shares = trained.map(lambda scope: family_shares(scope, mixture)).mean(axis=(0, 1))
    index = trained.frame.index
    if mixture.by:
        index = pd.Index(level_coordinate(compiled.layout, mixture.by), name=mixture.by.name)
    columns = [f"{c.family.name}{place}" for place, c in enumerate(mixture.components, 1)]
    return pd.DataFrame(shares, index[mixture_units(trained.scope(), mixture)], columns)
