"""How a quantity differs between conditions, with everything else held equal."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.averaging import cell_means, followers_of, with_values
from stangen.analysis.deriving import read_expression
from stangen.analysis.rows import PredictionRows, history_of, prediction_rows
from stangen.analysis.simulating import generator
from stangen.binding.followers import Follower
from stangen.errors import StangenError, listing, suggestion, warn
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.table import Level
from stangen.ir.writing import dims_text, label
from stangen.numeric.expectations import Unknowns, answerable, unknowns_of
from stangen.numeric.rows import Rows
from stangen.numeric.states import TableScope
from stangen.numeric.supposing import scored_as
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.summaries import estimates
from stangen.tables.lacking import TRIMMED, require_column

_MOST_LEVELS = 12
"""Above this many, a column is more likely a measurement than a set of conditions."""


@dataclass(frozen=True)
class Comparison:
    """Which conditions to compare, and what to hold. `Fit.contrast` describes each field."""

    between: str
    levels: Sequence[Any] | None
    at: Mapping[str, Any]
    by: str | None


@dataclass(frozen=True)
class _Quantity:
    text: str
    expr: ex.Expr
    unknowns: Unknowns
    levels: dict[str, Sequence[Level]]
    """If it has a value for each level of something: that thing's name, and its levels."""

    @property
    def roots(self) -> list[ex.Expr]:
        return [self.expr, *(expr for o in self.unknowns.values() for expr in o.inputs)]

    def recorded(self, spec: Spec) -> list[str]:
        """The columns that it reads from the rows."""
        history = spec.columns(history_of(spec, self.roots))
        return [c for c in spec.columns(self.roots) if c in history or c not in self.unknowns]


def contrast(
    fit: FittedModel,
    expression: str,
    comparison: Comparison,
    *,
    data: object,
    groups: str,
    prob: float,
    seed: int | None,
) -> pd.DataFrame:
    """For each pair of levels: mean, sd and interval of the difference, and P(difference > 0)."""
    between, spec = comparison.between, fit.compiled.spec
    if not isinstance(comparison.at, Mapping) or between in comparison.at:
        raise StangenError(
            f"at cannot be {comparison.at!r}.", fix='Hold other columns than between: at={"x": 0}'
        )
    quantity = _quantity(fit, expression, [between, *comparison.at])
    if TRIMMED in fit.data.attrs and comparison.between not in fit.compiled.spec.readings:
        require_column(fit.data, comparison.between)
    _check_columns(spec, quantity, comparison)
    question, weights = _weighted_rows(fit, quantity, data, groups)
    held = {name: _level(fit, name, value) for name, value in comparison.at.items()}
    followers = followers_of(question, [between, *held], quantity.roots, history=True)
    for follower in followers:
        if follower.rule is None:
            raise _cannot_move(follower, "the table does not show how to move it")
    questions = {}
    for level in _levels(fit, comparison):
        codes = {name: question.rows.code(x) for name, x in (held | {between: level}).items()}
        # Each condition gets the same new groups, or their noise would count as a difference.
        asked = replace(with_values(question, codes, followers), rng=generator(seed))
        _require_moved(asked.rows, followers)
        asked.require_history(map(ex.Column, quantity.recorded(spec)))
        questions[label(level)] = asked
    labels, cells = _cells(list(questions.values()), quantity, comparison.by, weights)
    means = {name: _averages(asked, quantity, cells, weights) for name, asked in questions.items()}
    pairs = {f"{b} - {a}": means[b] - means[a] for a, b in itertools.combinations(means, 2)}
    axes = {"contrast": list(pairs), **labels, **quantity.levels}
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    draws = np.stack(list(pairs.values()), axis=2).reshape(-1, len(index))
    table = estimates(draws, index if len(axes) > 1 else index.get_level_values(0), prob)
    table = table.assign(probability=(draws > 0).mean(axis=0))
    for follower in followers:
        warn(
            f"In the table, {follower.name} is a function of {listing(follower.sources)}, so it "
            f'was moved along. To hold it instead, give at={{"{follower.name}": ...}}.'
        )
    return table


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


def _quantity(fit: FittedModel, text: str, given: list[str]) -> _Quantity:
    """An outcome among the `given` columns is set, and so is not averaged over."""
    layout, spec = fit.compiled.layout, fit.compiled.spec
    for outcome in spec.outcomes:
        if text in outcome.columns:
            response = scored_as(outcome, text)
            expr: ex.Expr = response if isinstance(response, ex.Coded) else ex.Column(text)
            has_levels = outcome.family.support.has_levels
            levels: dict[str, Sequence[Level]] = {text: outcome.levels or ()} if has_levels else {}
            return _Quantity(text, expr, unknowns_of(layout, expr), levels)
    expr = read_expression(fit, text)
    levels = {f"{dims_text(expr.dims)}_level": spec.levels_along(expr.dims)} if expr.dims else {}
    return _Quantity(text, expr, unknowns_of(layout, expr, given), levels)


def _check_columns(spec: Spec, quantity: _Quantity, comparison: Comparison) -> None:
    used = quantity.recorded(spec)
    together = {column for outcome in quantity.unknowns.values() for column in outcome.columns}
    for name in (comparison.between, *comparison.at):
        if name not in used:
            fix = "Write it in the model's own names, such as an outcome's or a parameter's."
            raise StangenError(
                f"{quantity.text} does not depend on '{name}'.",
                fix=suggestion(str(name), used, "columns that it uses") if used else fix,
            )
    for name in (comparison.between, *comparison.at, comparison.by or ""):
        if name in together and (name == comparison.by or name not in quantity.unknowns):
            raise StangenError(
                f"The model draws '{name}' together with {quantity.text}, so a contrast cannot "
                "hold it, or split the rows by it.",
                fix=f'Compare its levels in simulated data: fit.check(by="{name}")',
            )


def _weighted_rows(
    fit: FittedModel, quantity: _Quantity, data: object, groups: str
) -> tuple[PredictionRows, Array]:
    """The rows to average over, and how many times each counts."""
    bound, spec = fit.compiled.with_table(), fit.compiled.spec
    question = prediction_rows(fit, data, quantity.roots, groups=groups)
    own = [o for o in spec.scored if {*o.columns} & {*quantity.unknowns}]
    parts = {p for p in spec.walk(quantity.roots) if isinstance(p, ex.Linear | ex.Read)}
    outcomes = own or [o for o in spec.scored if parts & {*spec.walk(o.inputs)}] or [*spec.scored]
    if data is None:
        each = np.array([bound.weights(outcome) for outcome in outcomes])
    else:
        # New rows without the weights' column count once each.
        given = [o.additions.get("weights", ex.Number(1.0)) for o in outcomes]
        given = [w for w in given if {*spec.columns([w])} <= {*question.frame}] or [ex.Number(1.0)]
        question = prediction_rows(fit, question.frame, [*quantity.roots, *given], groups=groups)
        scope = TableScope(bound.layout, question.rows, {})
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
    return question, np.where(each.all(axis=0), weights, 0) if own else weights


def _recorded_levels(fit: FittedModel, name: str) -> list[Level]:
    bound = fit.compiled.with_table()
    column = bound.table.columns[name]
    is_fitted = np.any([bound.weights(outcome) > 0 for outcome in fit.compiled.spec.scored], axis=0)
    present = np.unique(column.values[is_fitted & ~np.isnan(column.values)]).tolist()
    if column.kind == "text":
        return [column.levels[int(place)] for place in present]
    return [level for level in column.levels if level in present] or list(present)


def _level(fit: FittedModel, name: str, value: object) -> Level:
    """A value that a column could hold."""
    column = fit.compiled.with_table().table.columns[name]
    if column.kind != "text" and isinstance(value, Real | np.bool_) and math.isfinite(float(value)):
        return float(value)
    levels = [label(level) for level in _recorded_levels(fit, name)]
    if column.kind == "text" and str(value) in levels:
        return str(value)
    fix = suggestion(str(value), levels, "levels") if column.kind == "text" else "Give a number."
    raise StangenError(f"'{name}' cannot be {value!r}.", fix=fix)


def _levels(fit: FittedModel, comparison: Comparison) -> list[Level]:
    name, given = comparison.between, comparison.levels
    if given is None:
        levels = _recorded_levels(fit, name)
    else:
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        levels = list(dict.fromkeys(_level(fit, name, x) for x in (given if is_list else [given])))
    if len(levels) < 2 or (given is None and len(levels) > _MOST_LEVELS):
        raise StangenError(
            f"'{name}' has {len(levels):,} value{'s' * (len(levels) != 1)} to compare: "
            f"{listing(map(label, levels), most=4)}.",
            fix="Name two or more with levels=[a, b].",
        )
    return levels


def _cells(
    questions: list[PredictionRows], quantity: _Quantity, by: str | None, weights: Array
) -> tuple[dict[str, list[Any]], list[Array]]:
    """The rows that each average is over: those that have the quantity in every condition."""
    frame, layout = questions[0].frame, questions[0].compiled.layout
    scopes = (TableScope(layout, asked.rows, {}) for asked in questions)
    known = [answerable(scope, quantity.expr, quantity.unknowns) for scope in scopes]
    at = np.flatnonzero(np.all(known, axis=0) & (weights > 0))
    cells = {None: at} if at.size else {}
    if by is not None:
        require_column(frame, by)
        key = frame[by].iloc[at].reset_index(drop=True)
        cells = {level: x.to_numpy() for level, x in pd.Series(at).groupby(key, observed=True)}
    if not cells:
        raise StangenError(f"No row has all that {quantity.text} needs.", fix="Fill those cells.")
    return {by: list(cells)} if by else {}, list(cells.values())


def _averages(
    question: PredictionRows, quantity: _Quantity, cells: list[Array], weights: Array
) -> Array:
    """(chain, draw, cell), followed by the quantity's levels if it has any."""
    # Where simulation is needed, its noise should be small beside the posterior's spread.
    fitted = max(question.compiled.with_table().rows.size, weights.sum())
    repeats = int(np.clip(20 * fitted / min(map(len, cells)), 20, 500))

    def average(scope: TableScope) -> Array:
        values = question.expected(scope, quantity.expr, quantity.unknowns, repeats=repeats)
        return cell_means(values, cells, weights)

    means = question.map(average)
    if not np.isfinite(means).all():
        raise StangenError(
            f"{quantity.text} is undefined in one of the conditions, for some rows or draws.",
            fix="Give a factor only levels that were fitted, and look for a log of 0 or less.",
        )
    return means
