"""The mean of a quantity in each of some conditions, with everything else held equal."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from stangen.analysis.averaging import (
    averages,
    fitted_weights,
    followers_of,
    with_values,
)
from stangen.analysis.quantities import Quantity, read_quantity
from stangen.analysis.rows import PredictionRows, prediction_rows
from stangen.analysis.simulating import generator
from stangen.analysis.splitting import column, rows_by_level
from stangen.binding.followers import Follower
from stangen.errors import StangenError, counted, listing, suggestion, warn
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.table import Level
from stangen.ir.writing import label
from stangen.numeric.expectations import answerable
from stangen.numeric.rows import Rows
from stangen.posterior.fitted_model import FittedModel
from stangen.tables.lacking import TRIMMED, require_column

_MOST_LEVELS = 12
"""Above this many, a column is more likely a measurement than a set of conditions."""


@dataclass(frozen=True)
class Conditions:
    """Which column to set, and what to hold. `Fit.contrast` describes each field."""

    between: str
    levels: Sequence[Any] | None
    at: Mapping[str, Any]
    by: str | None


@dataclass(frozen=True, eq=False)
class Means:
    draws: dict[str, Array]
    """For each level that was set: (chain, draw), followed by the axes."""
    axes: dict[str, list[Any]]
    """The levels of `by` and those of the quantity, where there are any."""


def adjusted_means(
    fit: FittedModel,
    expression: str,
    conditions: Conditions,
    *,
    data: object,
    groups: str,
    seed: int | None,
) -> Means:
    """Sets every row to each level in turn, and averages the expression's expectation."""
    between, spec = conditions.between, fit.compiled.spec
    if not isinstance(conditions.at, Mapping) or between in conditions.at:
        raise StangenError(
            f"at cannot be {conditions.at!r}.", fix='Hold other columns than between: at={"x": 0}'
        )
    quantity = read_quantity(fit, expression, [between, *conditions.at])
    if TRIMMED in fit.data.attrs and between not in spec.readings:
        require_column(fit.data, between)
    _check_columns(spec, quantity, conditions)
    rows, weights = _weighted_rows(fit, quantity, data, groups)
    held = {name: _level(fit, name, value) for name, value in conditions.at.items()}
    followers = followers_of(rows, [between, *held], quantity.roots, history=True)
    for follower in followers:
        if follower.rule is None:
            raise _cannot_move(follower, "the table does not show how to move it")
    by_level = {}
    for level in _levels(fit, conditions):
        codes = {name: rows.rows.code(x) for name, x in (held | {between: level}).items()}
        # Each condition gets the same new groups, or their noise would count as a difference.
        asked = replace(with_values(rows, codes, followers), rng=generator(seed))
        _require_moved(asked.rows, followers)
        asked.require_history(map(ex.Column, quantity.recorded(spec)))
        by_level[label(level)] = asked
    axes, cells = _cells(list(by_level.values()), quantity, conditions.by, weights)
    # Where simulation is needed, its noise should be small beside the posterior's spread.
    fitted = max(len(fit.data), weights.sum())
    repeats = int(np.clip(20 * fitted / min(map(len, cells)), 20, 500))
    draws = {n: averages(x, quantity, cells, weights, repeats=repeats) for n, x in by_level.items()}
    if not all(np.isfinite(x).all() for x in draws.values()):
        raise StangenError(
            f"{quantity.text} is undefined in one of the conditions, for some rows or draws.",
            fix="Give a factor only levels that were fitted, and look for a log of 0 or less.",
        )
    for follower in followers:
        warn(
            f"In the table, {follower.name} is a function of {listing(follower.sources)}, so it "
            f'was moved along. To hold it instead, give at={{"{follower.name}": ...}}.'
        )
    if not conditions.by:
        draws = {name: x[:, :, 0] for name, x in draws.items()}
    return Means(draws, axes | quantity.levels)


def _require_moved(rows: Rows, followers: list[Follower]) -> None:
    for follower in followers:
        has_sources = np.all([~np.isnan(rows.columns[name]) for name in follower.sources], axis=0)
        if (has_sources & ~np.isfinite(rows.columns[follower.name])).any():
            raise _cannot_move(follower, "the table does not give it at the values that are set")


def _cannot_move(follower: Follower, reason: str) -> StangenError:
    name, sources = follower.name, follower.sources
    example = ":".join(sources) if sources[1:] else f"log({sources[0]})"
    ways = f"Write how '{name}' is computed in the model, as in {example}, and fit again."
    if follower.rule:
        ways += " Or set values that the table has."
    return StangenError(
        f"In the table, '{name}' is a function of {listing(map(repr, sources))}. It cannot stay as "
        f"recorded while '{sources[0]}' is set, and {reason}.",
        fix=f'{ways} To hold it regardless, give at={{"{name}": ...}}.',
    )


def _check_columns(spec: Spec, quantity: Quantity, conditions: Conditions) -> None:
    used = quantity.recorded(spec)
    together = {column for outcome in quantity.unknowns.values() for column in outcome.columns}
    for name in (conditions.between, *conditions.at):
        if name not in used:
            fix = "Write it in the model's own names, such as an outcome's or a parameter's."
            raise StangenError(
                f"{quantity.text} does not depend on '{name}'.",
                fix=suggestion(str(name), used, "columns that it uses") if used else fix,
            )
    for name in (conditions.between, *conditions.at, conditions.by or ""):
        if name in together and (name == conditions.by or name not in quantity.unknowns):
            raise StangenError(
                f"The model draws '{name}' together with {quantity.text}, so a contrast cannot "
                "hold it, or split the rows by it.",
                fix=f'Compare its levels in simulated data: fit.check(by="{name}")',
            )


def _weighted_rows(
    fit: FittedModel, quantity: Quantity, data: object, groups: str
) -> tuple[PredictionRows, Array]:
    """The rows to average over, and how many times each counts."""
    bound, spec = fit.compiled.with_table(), fit.compiled.spec
    asked = prediction_rows(fit, data, quantity.roots, groups=groups)
    own = [o for o in spec.scored if {*o.columns} & {*quantity.unknowns}]
    parts = {p for p in spec.walk(quantity.roots) if isinstance(p, ex.Linear | ex.Read)}
    outcomes = own or [o for o in spec.scored if parts & {*spec.walk(o.inputs)}] or [*spec.scored]
    if data is None:
        each = np.array([bound.weights(outcome) for outcome in outcomes])
    else:
        # New rows without the weights' column count once each.
        given = [o.additions.get("weights", ex.Number(1.0)) for o in outcomes]
        given = [w for w in given if {*spec.columns([w])} <= {*asked.frame}] or [ex.Number(1.0)]
        asked = prediction_rows(fit, asked.frame, [*quantity.roots, *given], groups=groups)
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


def _recorded_levels(fit: FittedModel, name: str) -> list[Level]:
    bound = fit.compiled.with_table()
    recorded = bound.table.columns[name]
    is_fitted = fitted_weights(bound) > 0
    present = np.unique(recorded.values[is_fitted & ~np.isnan(recorded.values)]).tolist()
    if recorded.kind == "text":
        return [recorded.levels[int(place)] for place in present]
    return [level for level in recorded.levels if level in present] or list(present)


def _level(fit: FittedModel, name: str, value: object) -> Level:
    """A value that a column could hold."""
    recorded = fit.compiled.with_table().table.columns[name]
    if (
        recorded.kind != "text"
        and isinstance(value, Real | np.bool_)
        and math.isfinite(float(value))
    ):
        return float(value)
    levels = [label(level) for level in _recorded_levels(fit, name)]
    if recorded.kind == "text" and str(value) in levels:
        return str(value)
    fix = suggestion(str(value), levels, "levels") if recorded.kind == "text" else "Give a number."
    raise StangenError(f"'{name}' cannot be {value!r}.", fix=fix)


def _levels(fit: FittedModel, conditions: Conditions) -> list[Level]:
    name, given = conditions.between, conditions.levels
    if given is None:
        levels = _recorded_levels(fit, name)
    else:
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        levels = list(dict.fromkeys(_level(fit, name, x) for x in (given if is_list else [given])))
    if len(levels) < 2 or (given is None and len(levels) > _MOST_LEVELS):
        raise StangenError(
            f"'{name}' has {counted(len(levels), 'value')} to compare: "
            f"{listing(map(label, levels), most=4)}.",
            fix="Name two or more with levels=[a, b].",
        )
    return levels


def _cells(
    conditions: list[PredictionRows], quantity: Quantity, by: str | None, weights: Array
) -> tuple[dict[str, list[Any]], list[Array]]:
    """The rows that each average is over: those that have the quantity in every condition."""
    known = [answerable(asked.scope(), quantity.expr, quantity.unknowns) for asked in conditions]
    at = np.flatnonzero(np.all(known, axis=0) & (weights > 0))
    cells = {(None,): at} if at.size else {}
    if by is not None:
        cells = rows_by_level([column(conditions[0].frame, by).iloc[at]], at)
    if not cells:
        raise StangenError(f"No row has all that {quantity.text} needs.", fix="Fill those cells.")
    return {by: [level for (level,) in cells]} if by else {}, list(cells.values())
