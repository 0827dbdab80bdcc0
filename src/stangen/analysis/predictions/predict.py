"""What `Fit.predict` gives: each row's mean, new observation or linear predictor."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.options import Names, as_list, choice
from stangen.analysis.predictions.summaries import summarize
from stangen.analysis.progress import progress_if_slow
from stangen.analysis.quantities import names_left_side, outcome_mean, outcomes_named
from stangen.analysis.rows.conditions import (
    Condition,
    Conditions,
    as_shown,
    read_conditions,
    read_held,
    require_used,
)
from stangen.analysis.rows.encoding import prediction_rows
from stangen.analysis.rows.heavy_tails import require_light_tails
from stangen.analysis.rows.interventions import (
    read_followers,
    refuse_rewritten_history,
    require_on_own_row,
    require_possible,
    set_columns,
    warn_of_followers,
    with_unseen_levels,
)
from stangen.analysis.rows.missed_trials import unselected_text
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.rows.responses import as_recorded, drawn_outcomes, responses
from stangen.analysis.rows.restarts import warn_of_restarts
from stangen.analysis.scales import angle_of, is_circular, unwrapped
from stangen.binding.derived_columns import Follower
from stangen.errors import StangenError, counted, warn
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.numeric.censoring import without_never
from stangen.numeric.forecasts import count_gaps, steps_ahead, steps_forecast, steps_in_time
from stangen.numeric.likelihood import working_arguments
from stangen.numeric.offers import off_offer_empty
from stangen.posterior.fitted_model import FittedModel

_FAR_AHEAD = (
    "Rows that are two or more past their sequence's last recorded outcome are left empty, since "
    'the residual before them is not known. To forecast them, use kind="response" without at=.'
)


def predict(
    fit: FittedModel,
    data: object,
    *,
    kind: str,
    seed: int | None,
    groups: str,
    outcome: str | None,
    free: bool,
    fixed: Names,
    at: Mapping[str, Any] | None,
    summary: bool,
    prob: float,
) -> Any:
    """`Fit.predict` describes the options."""
    choice(kind, "kind", ("mean", "response", "linear"))
    spec, held = fit.compiled.spec, read_held(at, [])
    wanted = _wanted(spec, outcome, kind)
    needed = drawn_outcomes(spec, free=free) if kind == "response" else wanted
    roots = [expr for each in needed for expr in each.inputs]
    require_used(fit, held, "The prediction", roots, spec.columns(roots), groups)
    conditions = read_conditions(fit, [], None, held)
    if kind == "response":
        _refuse_simulated(conditions, needed, free=free, fixed=fixed)
    defaults = conditions.defaults(spec, free=free)
    asked = prediction_rows(fit, data, roots, groups=groups, seed=seed, defaults=defaults)
    if free:
        refuse_rewritten_history(asked.fitted, roots, conditions.columns, as_list(fixed))
    else:
        require_on_own_row(asked, conditions.columns, "The prediction", roots)
    followers = read_followers(asked, conditions.columns, roots) if held else []
    asked = with_unseen_levels(asked, conditions, followers)
    if summary and kind != "linear":
        _require_means(asked, wanted, outcome, kind)
    if conditions.axes and (groups == "new" or any(asked.rows.unseen.values())):
        # How many random numbers a condition's outcomes take must not change its groups.
        asked = replace(asked, noise=asked.rng.spawn(1)[0])

    def answer(condition: Condition, rows: PredictionRows) -> list[xr.DataArray]:
        is_far = np.any([steps_ahead(rows.scope(), each) > 1 for each in needed], axis=0)
        if condition.states or rows.past or rows.unset:
            rows = rows.copies(np.arange(rows.rows.size), roots, condition.held(rows.rows))
        found = _draws(rows, wanted, outcome, kind, free=free, fixed=fixed)
        if is_far.any() and (kind == "mean" or rows.history):
            warn(_FAR_AHEAD)
            found = [draws.where(xr.DataArray(~is_far, dims="row")) for draws in found]
        if summary and kind != "linear":
            return _with_whole_arcs(fit.compiled.layout, wanted, outcome, found)
        return found

    found = []
    with progress_if_slow(len(conditions.each()) * asked.rows.size, "Predicting") as tick:
        for condition in conditions.each():
            # Each condition gets the same new groups.
            rows = replace(asked, rng=deepcopy(asked.rng), noise=deepcopy(asked.noise))
            rows = set_columns(rows, condition.columns, followers, free=free)
            require_possible(rows, condition.columns, roots)
            if summary:
                rows = replace(rows, frame=_as_set(rows, conditions, condition, followers))
                of_part = partial(answer, condition)
                found.append(summarize(rows, of_part, prob, tick, are_drawn=kind == "response"))
            else:
                found.append(xr.Dataset({draws.name: draws for draws in answer(condition, rows)}))
                tick(rows.rows.size)
    warn_of_followers(followers)
    _warn_of_gaps(asked, needed)
    result = pd.concat(found) if summary else _along_axes(found, conditions)
    notes = [warn_of_restarts(asked, roots, held=conditions.states.values())]
    if kind == "mean" and (unselected := unselected_text(asked.fitted, wanted, ())):
        warn(f"These means are {unselected}.")
        notes.append(unselected)
    if any(notes):
        result.attrs["note"] = ", ".join(filter(None, notes))
    return result


def _wanted(spec: Spec, name: str | None, kind: str) -> list[Outcome]:
    """The outcomes to predict, as that kind of prediction sees them."""
    outcomes = [o for o in spec.scored if name and name == o.decision] or outcomes_named(spec, name)
    if kind == "linear":
        return [outcome.regression.alone for outcome in outcomes]
    return [outcome.alone for outcome in outcomes] if kind == "mean" else outcomes


def _require_means(
    asked: PredictionRows, outcomes: list[Outcome], name: str | None, kind: str
) -> None:
    """A summary gives means, but for the drawn times of a race, which get quantiles."""
    unseen = {(group.pool or group).name for group, levels in asked.rows.unseen.items() if levels}
    for outcome in outcomes:
        if kind == "mean" or not outcome.has_heavy_tail:
            require_light_tails(asked, outcome_mean(asked.compiled.layout, outcome, name), unseen)


def _warn_of_gaps(asked: PredictionRows, outcomes: list[Outcome]) -> None:
    bound = asked.fitted
    for outcome in (o for o in outcomes if o.residuals and asked.rows.order):
        fitted = steps_in_time(bound.scope(), bound.counted[outcome.name])[1]
        if gaps := count_gaps(steps_forecast(asked.scope(), outcome), fitted):
            warn(
                f"The forecast of '{outcome.name}' crosses {counted(gaps, 'gap')} in time. The "
                "rows on either side of a gap count as neighbours, which makes it too sure. Add "
                "a row for each time between them."
            )


def _with_whole_arcs(
    layout: Layout, outcomes: list[Outcome], name: str | None, found: list[xr.DataArray]
) -> list[xr.DataArray]:
    """Before an angle's draws are summarized, the circle is cut on their far side."""
    means = (outcome_mean(layout, outcome, name) for outcome in filter(is_circular, outcomes))
    periods = {mean.text: angle.period for mean in means if (angle := angle_of(layout, mean))}
    return [
        x.copy(data=unwrapped(x.to_numpy(), periods[str(x.name)])) if x.name in periods else x
        for x in found
    ]


def _refuse_simulated(
    conditions: Conditions, drawn: list[Outcome], *, free: bool, fixed: Names
) -> None:
    if free and conditions.states:
        raise StangenError(
            "A free run computes its own states, so at= cannot hold one.",
            fix="Leave out free=True, or the state.",
        )
    for name in conditions.columns:
        if any(name in outcome.columns for outcome in drawn) and name not in as_list(fixed):
            raise StangenError(
                f"'{name}' would be simulated, so at= cannot hold it.",
                fix=f'Add free=True, fixed="{name}".',
            )


def _as_set(
    rows: PredictionRows, conditions: Conditions, condition: Condition, followers: list[Follower]
) -> pd.DataFrame:
    """The rows' frame, with the values that they are predicted at."""
    columns: dict[str, Any] = {}
    for name in (*condition.columns, *(follower.name for follower in followers)):
        levels = rows.rows.levels_of(rows.rows.columns[name][0])
        columns[name] = as_shown(rows.fitted.table, name, levels)
    columns |= {name: condition.states[cells] for name, cells in conditions.states.items()}
    return rows.frame.assign(**columns) if columns else rows.frame


def _along_axes(found: list[xr.Dataset], conditions: Conditions) -> xr.Dataset | xr.DataArray:
    """One dimension more for each list of values. A single outcome comes as an array."""
    for axis in reversed(conditions.axes):
        (name,), size = axis.names, len(axis.levels)
        name += "_level" if name in found[0].variables else ""
        along = pd.Index([level for (level,) in axis.levels], name=name)
        found = [xr.concat(found[i : i + size], along) for i in range(0, len(found), size)]
    joined = found[0].transpose("chain", "draw", "row", ...)
    return joined if len(joined) > 1 else joined[next(iter(joined))]


def _draws(
    asked: PredictionRows,
    outcomes: list[Outcome],
    name: str | None,
    kind: str,
    *,
    free: bool,
    fixed: Names,
) -> list[xr.DataArray]:
    """`name` is how the one outcome was asked for, if it was."""
    if kind == "response":
        drawn = responses(asked, keep_true=not free, free=free, fixed=fixed)
        return _labelled_responses(asked, outcomes, name, drawn)
    if free or fixed:
        raise StangenError(
            f'free= and fixed= are for simulating, so they cannot give kind="{kind}".',
            fix='Use kind="response".',
        )
    found: list[xr.DataArray] = []
    for outcome in outcomes:
        asked.require_history(outcome.inputs)
        found += _means(asked, outcome, name) if kind == "mean" else [_linear(asked, outcome, name)]
    return found


def _means(asked: PredictionRows, outcome: Outcome, name: str | None) -> list[xr.DataArray]:
    """One array, or one for each column of a cbind()."""
    mean = outcome_mean(asked.compiled.layout, outcome, name)
    values = asked.map(partial(asked.expected, quantity=mean))
    if mean.expr.dims:
        return list(map(asked.labelled, np.moveaxis(values, -1, 0), outcome.cbind))
    column = name if name and name == outcome.decision else outcome.name
    return [_with_levels(asked, outcome, column, values, mean.text)]


def _linear(asked: PredictionRows, outcome: Outcome, name: str | None) -> xr.DataArray:
    if name and name == outcome.decision:
        cause = f"'{name}' is a decision, so it has no linear predictor."
        raise StangenError(cause, fix='For its probability, leave out kind="linear".')
    is_plain = isinstance(outcome.response, ex.Coded | ex.Column)
    title = outcome.name if is_plain else written(outcome.response)
    expr = _linear_predictor(asked.spec, outcome)
    values = asked.map(partial(off_offer_empty, among=outcome.among, expr=expr))
    return _with_levels(asked, outcome, outcome.name, values, title)


def _with_levels(
    asked: PredictionRows, outcome: Outcome, column: str, values: Array, title: str
) -> xr.DataArray:
    """Labelled, with the column's levels along any axis after the rows."""
    own = outcome.levels_of(column).values() or outcome.cbind
    levels = {f"{column}_level": [*own]} if values.ndim > 3 else {}
    return asked.labelled(values, title, **levels)


def _labelled_responses(
    asked: PredictionRows, outcomes: list[Outcome], name: str | None, drawn: dict[str, Array]
) -> list[xr.DataArray]:
    found = []
    for outcome in (outcome for outcome in outcomes if outcome.columns[0] in drawn):
        named = [name] if name and name in outcome.columns else outcome.scored_columns
        for column in outcome.columns if name is None else named:
            if column == outcome.name and names_left_side(outcome, name):
                title, values = written(outcome.response), without_never(outcome, drawn[column])
            else:
                title, values = as_recorded(asked, outcome, column, drawn[column])
            found.append(asked.labelled(values, title))
    if not found:
        raise StangenError(
            f"'{outcomes[0].name}' is fixed, so it is not predicted.", fix="Take it out of fixed=."
        )
    return found


def _linear_predictor(spec: Spec, outcome: Outcome) -> ex.Expr:
    if len(outcome.components) > 1 or outcome.family.racers:
        kind = "mixture" if len(outcome.components) > 1 else "race"
        cause = f"'{outcome.name}' is a {kind}, so it has no one linear predictor."
        raise StangenError(cause, outcome.span, "Use fit.evaluate() for a component's parameter.")
    if outcome.components[0].specific:
        cause = f"'{outcome.name}' has cs() terms, so it has no one linear predictor."
        raise StangenError(cause, outcome.span, "Ask for the probabilities of its levels.")
    own = [n for n, p in spec.predictors.items() if p.is_outcome and p.outcome == outcome.name]
    if own and not outcome.family.has_options:
        return ex.Linear(own[0])
    return next(iter(working_arguments(outcome.components[0]).values()))
