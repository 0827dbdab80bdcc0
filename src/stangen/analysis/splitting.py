"""Splits rows into cells: by the levels of columns, or into bins."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.options import Names, distinct_names, level_text
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.tables.lacking import require_column

_MOST_VALUES = 12
"""A column of fractions that has more values than this is cut into quarters."""


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column, with its rows numbered from 0."""
    require_column(frame, name)
    return frame[name].reset_index(drop=True)


def is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def quarters(values: pd.Series) -> tuple[list[str], Array] | None:
    """For numbers too many to be levels: their quarters' names, and the edges between those."""
    if not is_numeric(values) or values.nunique() <= _MOST_VALUES or not (values % 1).any():
        return None
    edges = np.unique(values.astype(float).quantile(np.linspace(0, 1, 5)))
    texts = distinct_texts(edges)
    return [f"{a} to {b}" for a, b in pairwise(texts)], edges[1:-1]


def distinct_texts(numbers: Array) -> list[str]:
    """Distinct numbers, with enough digits to tell them apart."""
    digits = next(d for d in range(3, 18) if len({f"{x:.{d}g}" for x in numbers}) == len(numbers))
    return [f"{x:.{digits}g}" for x in numbers]


def _in_quarters(values: pd.Series) -> pd.Series:
    """The values themselves, or their quarters if they are too many."""
    if not (cut := quarters(values)):
        return values
    names, edges = cut
    return pd.cut(values.astype(float), [-np.inf, *edges, np.inf], labels=names)


def _without_rounding_errors(values: pd.Series) -> pd.Series:
    """0.1 + 0.2 and 0.3 are one level, as they have one name. The least stands for them all."""
    if values.dtype.kind != "f":
        return values
    distinct = values.dropna().drop_duplicates().sort_values()
    least = distinct.groupby(distinct.map(level_text).to_numpy()).transform("first")
    return values if least.equals(distinct) else values.map(least.set_axis(distinct))


def rows_by_level(keys: list[Any], at: Array) -> dict[tuple[Any, ...], Array]:
    """The rows `at` for each combination of some keys, which have a value for each of them."""
    return {level: x.to_numpy() for level, x in pd.Series(at, at).groupby(keys, observed=True)}


def split_rows(
    frame: pd.DataFrame, by: Sequence[str], at: Array, *, in_quarters: bool = False
) -> dict[tuple[Any, ...], Array]:
    """The rows `at` for each combination of some columns' levels; with no column, all under ()."""
    if not by:
        return {(): at}
    keys = [_without_rounding_errors(column(frame, name).iloc[at]) for name in by]
    found = rows_by_level([*map(_in_quarters, keys)] if in_quarters else keys, at)
    if not found:
        raise missing_everywhere(by)
    return found


def missing_everywhere(names: Iterable[str]) -> StangenError:
    cause = f"'{':'.join(names)}' is missing on every row that is used."
    return StangenError(cause, fix="Name another column.")


def named_cells(frame: pd.DataFrame, by: Names, usable: Array) -> dict[str, Array]:
    """The usable rows by their levels' names, joined by colons. Measurements go in quarters."""
    found = split_rows(frame, distinct_names(by), np.flatnonzero(usable), in_quarters=True)
    return {":".join(map(level_text, level)): rows for level, rows in found.items()}


def bins_of(x: Array, at: Array, bins: int) -> list[Array]:
    """Some rows in bins of x: one for each value if those are few, and else of equal counts."""
    x = x[at]
    if np.unique(x).size > 2 * bins:
        x = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    return list(rows_by_level([x], at).values())


def cell_numbers(cells: Iterable[Array], size: int) -> Array:
    """Each row's cell, from 0, or -1 if it is in none."""
    numbers = np.full(size, -1)
    for number, at in enumerate(cells):
        numbers[at] = number
    return numbers
