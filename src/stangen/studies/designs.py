"""The tables that a study simulates on: with a row for each trial, and at other sizes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.columns import only_grouping
from stangen.analysis.options import level_text, require_count
from stangen.analysis.simulation.tables import design
from stangen.errors import StangenError, counted, nearest
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.model import Model
from stangen.tables.reading import read_frame

_MOST_CONDITIONS = 12


def as_trials(model: Model) -> Model:
    """The model with a row for each trial that a whole weight counts.

    Simulated once and then weighted, those trials would all have the same noise. A row in a
    sequence or under per() is one trial whatever its weight, and so is one with a fraction.
    """
    bound, spec = model.compiled.with_table(), model.compiled.spec
    weights = np.array([bound.weights(outcome) for outcome in spec.scored])
    counts = np.where(weights % 1 == 0, weights, 1).max(axis=0, initial=1)
    if bound.rows.order or bound.rows.firsts or (counts == 1).all():
        return model
    name = _column_of_counts(spec)
    _require_room(counts.sum(), model.data, "Give smaller weights.")
    source = np.repeat(np.arange(counts.size), counts.astype(int))
    table = model.data.iloc[source].reset_index(drop=True)
    table[name] = np.where(counts > 1, 1, bound.table.columns[name].values)[source]
    return model.with_data(table, keep_priors=True)


def _column_of_counts(spec: Spec) -> str:
    given = [outcome.additions.get("weights") for outcome in spec.scored]
    first = next(expr for expr in given if expr is not None)
    uses = [expr for outcome in spec.outcomes for expr in (outcome.response, *outcome.inputs)]
    if (
        isinstance(first, ex.Column)
        and {*given} == {first}
        and first.name not in spec.columns(uses)
    ):
        return first.name
    raise StangenError(
        f"weights({written(first)}) counts repeated trials, and a study must simulate each of "
        "them. It can do so only if one column weighs every outcome, and does nothing else.",
        first.span,
        "Put the counts in such a column, or give a table with a row for each trial.",
    )


def _require_room(rows: float, table: pd.DataFrame, fix: str) -> None:
    if rows * table.shape[1] > limits.DESIGN_CELLS:
        raise StangenError(f"This design would have {rows:,.0f} rows.", fix=fix)


def largest_table(data: object, sizes: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """The data, once for each level of every sized column that it lacks."""
    table = None if data is None else read_frame(data)
    counts = {
        name: max(require_count(size, f"The size of '{name}'") for size in listed)
        for name, listed in sizes.items()
    }
    lacking = {name: n for name, n in counts.items() if table is None or name not in table}
    if table is None:
        return design(**lacking)
    for name in lacking:
        if close := nearest(name, [str(c) for c in table if c not in sizes]):
            raise StangenError(
                f"The table has no column '{name}' to size.",
                fix=f"Did you mean '{close}'? To repeat the table, choose a name less like it.",
            )
    _require_room(len(table) * math.prod(lacking.values()), table, "Give smaller sizes.")
    return design(**lacking).merge(table, how="cross") if lacking else table


def resized(model: Model, sizes: Mapping[str, int]) -> pd.DataFrame:
    """The model's table, with so many levels of each of some columns."""
    spec, table = model.compiled.spec, model.data
    labels = only_grouping(spec, spec.inputs) | {*(spec.sequence.within if spec.sequence else ())}
    predictors = [
        name for name in spec.columns(spec.inputs) if name not in labels | spec.outcome_columns
    ]
    for name, size in sizes.items():
        if size > (held := table[name].nunique()) and (name in predictors or not held):
            raise StangenError(
                f"The table has {counted(held, 'level')} of '{name}', not {size}. The model "
                "computes with its values, so more cannot be made up.",
                fix="Give a smaller size, or a larger table in data=.",
            )
        table = _extended(table, name, math.ceil(size / held))
    kept = np.ones(len(table), dtype=bool)
    for name, size in sizes.items():
        codes = pd.factorize(table[name], sort=True)[0]
        is_in_order = name in predictors or (spec.sequence and name == spec.sequence.order)
        traits = [] if is_in_order else _traits(table.filter(predictors), codes)
        kept &= np.isin(codes, _representative(traits, size))
    return table[kept]


def _extended(table: pd.DataFrame, name: str, copies: int) -> pd.DataFrame:
    """So many copies of the table, in which a column's numbers run on or its labels are new."""
    if copies == 1:
        return table
    _require_room(len(table) * copies, table, "Give smaller sizes.")
    codes, levels = pd.factorize(table[name], sort=True)
    found = pd.concat([table[codes >= 0]] * copies, ignore_index=True)
    places = np.concatenate([codes[codes >= 0] + copy * len(levels) for copy in range(copies)])
    if (values := np.asarray(levels)).dtype.kind in "iuf":
        values = values.astype(np.result_type(values, np.int64))
        found[name] = np.add.outer((np.ptp(values) + 1) * np.arange(copies), values).ravel()[places]
    else:
        names = [level_text(level) for level in levels]
        names += [f"{text} (copy {copy})" for copy in range(1, copies) for text in names]
        found[name] = pd.Categorical(np.array(names)[places], names)
    return found


def _traits(predictors: pd.DataFrame, codes: Array) -> list[Array]:
    """Each level's value of the conditions that differ only between levels, and of all together."""
    by_level = predictors[codes >= 0].groupby(codes[codes >= 0])
    traits = [
        pd.factorize(by_level[name].first(), use_na_sentinel=False)[0]
        for name in predictors
        if by_level[name].nunique().max() == 1
    ]
    traits = [x for x in traits if x.max() < min(_MOST_CONDITIONS, x.size - 1)]
    return [*traits, np.unique(traits, axis=1, return_inverse=True)[1].ravel()] if traits else []


def _representative(traits: list[Array], size: int) -> list[int]:
    """The first levels; or if they have traits, each time the first of the least represented."""
    if not traits:
        return list(range(size))
    kinds = np.array(traits)
    totals = np.array([np.bincount(trait)[trait] for trait in traits])
    taken, found = np.zeros(kinds.shape), list[int]()
    for _ in range(size):
        shares = (taken / totals).sum(axis=0)
        shares[found] = np.inf
        found.append(int(shares.argmin()))
        taken += kinds == kinds[:, found[-1:]]
    return found
