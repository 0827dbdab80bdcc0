"""Summarizes each row's predictions, as columns to put beside the row."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.progress import Tick
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.writing import label, written
from stangen.numeric.censoring import lost_with, skipped_by
from stangen.numeric.supposing import scored_as
from stangen.posterior.summaries import check_prob, estimates

_CELLS = 10_000_000
"""Draws times rows in one part of a long table."""


def summarize(
    asked: PredictionRows,
    predict_part: Callable[[PredictionRows], list[xr.DataArray]],
    prob: float,
    tick: Tick,
    *,
    are_drawn: bool = False,
) -> pd.DataFrame:
    """The rows, with columns that summarize each prediction's draws: of new outcomes, if drawn."""
    check_prob(prob)
    spec, table, parts = asked.spec, asked.frame, []
    for at, part in _in_parts(asked):
        columns = []
        for draws in predict_part(part):
            own = []
            if are_drawn:
                own = _of_race(spec, draws, prob) or _where_answered(spec, draws, prob)
            columns += own or _row_summaries(spec, draws, prob)
        parts.append(pd.concat(columns, axis=1).set_axis(at))
        tick(at.size)
    added = pd.concat(parts).sort_index()
    while added.columns.isin(table.columns).any():
        added = added.add_prefix("predicted_")
    return pd.concat([table.reset_index(drop=True), added], axis=1).set_axis(table.index)


def _row_summaries(spec: Spec, draws: xr.DataArray, prob: float) -> list[pd.DataFrame]:
    """Columns for each row: estimates of a number, or the share of each level of a text."""
    name, values = str(draws.name), draws.to_numpy().reshape(-1, *draws.shape[2:])
    if values.dtype.kind in "OU":
        (outcome,) = (outcome for outcome in spec.scored if name in outcome.columns)
        response = scored_as(outcome, name)
        assert isinstance(response, ex.Coded)
        shares = pd.DataFrame({x: (values == x).mean(axis=0) for x in response.levels})
        shares = shares.div(shares.sum(axis=1), axis=0)
        return [shares.rename(columns=lambda level: f"{name}[{level}]_share")]
    if values.ndim == 2:
        return [estimates(values, None, prob).add_prefix(f"{name}_")]
    return [
        estimates(values[..., place], None, prob).add_prefix(f"{name}[{label(level)}]_")
        for place, level in enumerate(draws[draws.dims[-1]].to_numpy().tolist())
    ]


def _of_race(spec: Spec, draws: xr.DataArray, prob: float) -> list[pd.DataFrame]:
    """A time that need not have a mean gets quantiles. Both they and a decision's shares are of
    the trials with a response."""
    name, values = str(draws.name), pd.DataFrame(draws.to_numpy().reshape(-1, draws.shape[2]))
    for outcome in (outcome for outcome in spec.scored if outcome.has_heavy_tail):
        if name == outcome.decision:
            counts = {f"[{label(x)}]": (values == x).sum() for x in outcome.decision_levels}
            shares = pd.DataFrame(counts).div(values.count(), axis=0)
            return [shares.add_prefix(name).add_suffix("_share")]
        if name in (outcome.name, written(outcome.response)):
            found = values.quantile([0.5, (1 - prob) / 2, (1 + prob) / 2]).T
            found = found.set_axis(["median", "lower", "upper"], axis=1)
            return [found.assign(missed=values.isna().mean()).add_prefix(f"{name}_")]
    return []


def _where_answered(spec: Spec, draws: xr.DataArray, prob: float) -> list[pd.DataFrame]:
    """An outcome that a missed response leaves empty is summarized over the draws that have it."""
    name, values = str(draws.name), pd.DataFrame(draws.to_numpy().reshape(-1, draws.shape[2]))
    emptied = (f for o in spec.outcomes for f in (*skipped_by(spec, o), *lost_with(spec, o)))
    if not any(name in (*outcome.columns, written(outcome.response)) for outcome in emptied):
        return []
    missed = values.isna().mean().where(values.count() > 0).to_frame(f"{name}_missed")
    if draws.dtype.kind in "OU":
        return [*_row_summaries(spec, draws, prob), missed]
    lower, upper = values.quantile([(1 - prob) / 2, (1 + prob) / 2]).to_numpy()
    found = {"mean": values.mean(), "sd": values.std(), "lower": lower, "upper": upper}
    return [pd.DataFrame(found).add_prefix(f"{name}_"), missed]


def _in_parts(asked: PredictionRows) -> Iterator[tuple[Array, PredictionRows]]:
    """The rows' positions and the rows, few enough at a time to hold their draws.

    A sequence is never split.
    """
    rows = asked.rows
    most = max(1, _CELLS // math.prod(asked.posterior.shape))
    units = rows.order.sequence if rows.order else np.arange(rows.size)
    part = ((np.bincount(units).cumsum() - 1) // most)[units]
    for number in np.unique(part):
        at = np.flatnonzero(part == number)
        yield at, asked.take(at)
