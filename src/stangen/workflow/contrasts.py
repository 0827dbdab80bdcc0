"""How a quantity differs between conditions, with everything else held equal."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from stangen.data.binding import index_groups
from stangen.deriving import read_expression
from stangen.errors import StangenError, listing, suggestion
from stangen.evaluate.states import TableScope
from stangen.fitted import Fit
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.table import Level
from stangen.ir.writing import label
from stangen.predicting import Question, choice, expected
from stangen.results.summaries import estimates
from stangen.simulating import generator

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
    roots: tuple[ex.Expr, ...]
    compute: Callable[[Question, TableScope], Array]
    levels: dict[str, Sequence[Level]]
    """If it has a value for each level of something: that thing's name, and its levels."""


def contrast(
    fit: Fit,
    expression: str,
    comparison: Comparison,
    *,
    data: object,
    groups: str,
    prob: float,
    seed: int | None,
) -> pd.DataFrame:
    """For each pair of levels: mean, sd and interval of the difference, and P(difference > 0)."""
    quantity, between = _quantity(fit, expression), comparison.between
    _check_columns(fit, quantity, comparison)
    question = fit.question(data, quantity.roots, groups=groups, seed=seed)
    held = {name: _level(fit, name, value) for name, value in comparison.at.items()}
    questions = {
        label(level): _with_values(question, held | {between: level}, seed)
        for level in _levels(fit, comparison)
    }
    labels, cells = _cells(list(questions.values()), quantity, comparison.by)
    means = {name: _averages(asked, quantity, cells) for name, asked in questions.items()}
    pairs = {f"{b} - {a}": means[b] - means[a] for a, b in itertools.combinations(means, 2)}
    axes = {"contrast": list(pairs), **labels, **quantity.levels}
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    draws = np.stack(list(pairs.values()), axis=2).reshape(-1, len(index))
    table = estimates(draws, index if len(axes) > 1 else index.get_level_values(0), prob)
    return table.assign(probability=(draws > 0).mean(axis=0))


def _quantity(fit: Fit, text: str) -> _Quantity:
    spec = fit.model.compiled.spec
    for outcome in spec.scored:
        if text == outcome.name:
            has_levels = outcome.family.support.has_levels
            levels: dict[str, Sequence[Level]] = {text: outcome.levels or ()} if has_levels else {}
            return _Quantity(text, outcome.inputs, partial(expected, outcome=outcome), levels)
    expr = read_expression(fit.model.compiled, fit.posterior, text)
    levels = {f"{expr.axis}_level": spec.axes[expr.axis] or ()} if expr.axis else {}
    return _Quantity(text, (expr,), lambda _, scope: scope.value(expr), levels)


def _check_columns(fit: Fit, quantity: _Quantity, comparison: Comparison) -> None:
    if not isinstance(comparison.at, Mapping) or comparison.between in comparison.at:
        raise StangenError(
            f"at cannot be {comparison.at!r}.", fix='Hold other columns than between: at={"x": 0}'
        )
    used = fit.model.compiled.spec.columns(quantity.roots)
    for name in (comparison.between, *comparison.at):
        if name not in used:
            fix = "Write it in the model's own names, such as an outcome's or a parameter's."
            raise StangenError(
                f"{quantity.text} does not depend on '{name}'.",
                fix=suggestion(str(name), used, "columns that it uses") if used else fix,
            )


def _recorded_levels(fit: Fit, name: str) -> list[Level]:
    column = fit.model.compiled.with_table().table.columns[name]
    present = np.unique(column.values[~np.isnan(column.values)]).tolist()
    if column.kind == "text":
        return [column.levels[int(place)] for place in present]
    return [level for level in column.levels if level in present] or list(present)


def _level(fit: Fit, name: str, value: object) -> Level:
    """A value that a column could hold."""
    column = fit.model.compiled.with_table().table.columns[name]
    if column.kind != "text" and isinstance(value, Real | np.bool_) and math.isfinite(float(value)):
        return float(value)
    levels = [label(level) for level in _recorded_levels(fit, name)]
    if column.kind == "text" and str(value) in levels:
        return str(value)
    fix = suggestion(str(value), levels, "levels") if column.kind == "text" else "Give a number."
    raise StangenError(f"'{name}' cannot be {value!r}.", fix=fix)


def _levels(fit: Fit, comparison: Comparison) -> list[Level]:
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


def _with_values(question: Question, values: Mapping[str, Level], seed: int | None) -> Question:
    """The same rows in the same sequences, with some columns set to one value."""
    rows = question.rows
    changed = {name: np.full((1, rows.size), rows.code(level)) for name, level in values.items()}
    rows = replace(rows, columns=rows.columns | changed, groups={}, unseen={}, settled={})
    index_groups(question.compiled.layout, rows)
    # Each condition gets the same new groups, or their noise would count as a difference.
    return replace(question, rows=rows, rng=generator(seed))


def _cells(
    questions: list[Question], quantity: _Quantity, by: str | None
) -> tuple[dict[str, list[Any]], list[Array]]:
    """The rows that each average is over: those that have the quantity in every condition."""
    frame, layout = questions[0].frame, questions[0].compiled.layout
    known = [TableScope(layout, asked.rows, {}).known_rows(quantity.roots) for asked in questions]
    at = np.flatnonzero(np.all(known, axis=0))
    cells = {None: at} if at.size else {}
    if by is not None:
        key = frame[choice(by, "by", frame.columns)].iloc[at].reset_index(drop=True)
        cells = {level: x.to_numpy() for level, x in pd.Series(at).groupby(key, observed=True)}
    if not cells:
        raise StangenError(f"No row has all that {quantity.text} needs.", fix="Fill those cells.")
    return {by: list(cells)} if by else {}, list(cells.values())


def _averages(question: Question, quantity: _Quantity, cells: list[Array]) -> Array:
    """(chain, draw, cell), followed by the quantity's levels if it has any."""

    def average(scope: TableScope) -> Array:
        values = quantity.compute(question, scope)
        values = np.broadcast_to(values, (*values.shape[:-1], scope.size))
        return np.stack([values[..., rows].mean(axis=-1) for rows in cells], axis=-1)

    means = question.map(average)
    if not np.isfinite(means).all():
        raise StangenError(
            f"{quantity.text} is undefined in one of the conditions, for some rows or draws.",
            fix="Give a factor only levels that were fitted, and look for a log of 0 or less.",
        )
    return means
