"""Which rows of each data set belong to each level of a check's `by`."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stangen.analysis.options import level_text
from stangen.analysis.quantities import read_expression
from stangen.analysis.replicate_scopes import replicate_scope
from stangen.analysis.rows import PredictionRows
from stangen.analysis.splitting import column, quarters
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.writing import dims_text
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel


@dataclass(frozen=True, eq=False)
class Members:
    """A level's rows, and for each data set which of those are in it: (sets, rows)."""

    at: Array
    observed: Array
    drawn: Array


@dataclass(frozen=True, eq=False)
class Key:
    """Each row's level of one name, as its place in `levels`, or -1: (sets, rows)."""

    levels: list[str]
    observed: Array
    drawn: Array


def members(keys: list[Key], usable: Array) -> Iterator[tuple[str, Members]]:
    """For each combination of the keys' levels that some usable row of some data set has."""
    sides = [np.zeros((1, usable.size), dtype=int)] * 2
    for key in keys:
        sides = [
            np.where((so_far < 0) | (own < 0), -1, so_far * len(key.levels) + own)
            for so_far, own in zip(sides, (key.observed, key.drawn), strict=True)
        ]
    observed, drawn = sides
    every = np.concatenate(sides)
    pairs = np.unique((every * usable.size + np.arange(usable.size))[usable & (every >= 0)])
    codes, rows = np.divmod(pairs, usable.size)
    found, starts = np.unique(codes, return_index=True)
    for code, (start, end) in zip(found, itertools.pairwise([*starts, rows.size]), strict=True):
        places = np.unravel_index(code, [len(key.levels) for key in keys])
        name = ":".join(key.levels[place] for key, place in zip(keys, places, strict=True))
        at = rows[start:end]
        yield name, Members(at, observed[:, at] == code, drawn[:, at] == code)


def read_text(asked: PredictionRows, text: str) -> ex.Expr:
    """An expression in the names of the model and of its summary."""
    return read_expression(FittedModel(asked.compiled, asked.frame, asked.posterior), text)


def read_by(asked: PredictionRows, name: str) -> ex.Expr | None:
    """What each replicate computes for itself; None for a column that they all share."""
    spec = asked.compiled.spec
    if name in {c for outcome in spec.outcomes for c in outcome.columns}:
        return ex.Column(name)
    is_computed = spec.readings.get(name) in ("state", "definition", "parameter")
    if not is_computed and (name in map(str, asked.frame.columns) or name.isidentifier()):
        column(asked.frame, name)
        return None
    expr = read_text(asked, name)
    if expr.dims:
        along = dims_text(expr.dims)
        raise StangenError(
            f"{name} has a value for each level of '{along}', so it cannot split the rows.",
            fix=f"Name one of them, such as {name}[{along}].",
        )
    if not any(isinstance(part, ex.Column | ex.Position | ex.Read) for part in spec.walk([expr])):
        cause = f"{name} is the same on every row, so it cannot split them."
        raise StangenError(cause, fix="Name a column, an outcome, a state or a definition.")
    return expr


def refuse_censoring(spec: Spec, name: str, expr: ex.Expr, *, free: bool) -> None:
    """A level that depends on what was censored would hold other rows in the data."""
    used = set(spec.columns([expr], history=free))
    for outcome in (outcome for outcome in spec.scored if "cens" in outcome.additions):
        marks = {*spec.columns([outcome.additions["cens"]])} - {*spec.columns(outcome.inputs)}
        if used & {outcome.name, *marks}:
            raise StangenError(
                f"'{name}' depends on how '{outcome.name}' was censored, so a check cannot "
                "compare its levels like with like.",
                fix="Split by another column.",
            )


def computed_key(
    asked: PredictionRows, expr: ex.Expr, drawn: Mapping[str, Array], usable: Array, *, free: bool
) -> Key:
    """`drawn` has each simulated column's (sets, rows), as its family scores them."""
    rows = asked.rows
    table = TableScope(asked.compiled.layout, rows, asked.posterior.values)
    sides = table.value(expr), replicate_scope(table, drawn, {}, free=free).value(expr)
    seen, new = (np.where(usable, side, np.nan) for side in sides)
    known = seen if np.isfinite(seen).any() else new
    values = pd.Series(known[np.isfinite(known)])
    if values.empty:
        raise StangenError("What by= names is missing on every row.", expr.span, "Name another.")
    if cut := quarters(values):
        names, inner = cut
        places = [np.where(np.isnan(x), -1, np.searchsorted(inner, x)) for x in (seen, new)]
        return Key(names, *places)
    declared = asked.compiled.with_table().table.columns.get(getattr(expr, "name", ""))
    levels = rows.levels_of(np.unique(values))
    order = [x for x in (declared.levels if declared else ()) if x in levels]
    levels = order if len(order) == len(levels) else levels
    places = [np.nan_to_num(rows.places(x, levels), nan=-1).astype(int) for x in (seen, new)]
    is_truth = declared is not None and declared.kind == "boolean"
    return Key([level_text(bool(x) if is_truth else x) for x in levels], *places)
