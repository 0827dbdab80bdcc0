"""Splits rows into cells: by the levels of columns, or into bins."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.options import Names, as_list, level_text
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
    digits = next(d for d in range(3, 18) if len({f"{e:.{d}g}" for e in edges}) == len(edges))
    return [f"{a:.{digits}g} to {b:.{digits}g}" for a, b in pairwise(edges)], edges[1:-1]


def as_levels(values: pd.Series) -> pd.Series:
    """The values themselves, or their quarters if they are too many."""
    if not (cut := quarters(values)):
        return values
    return pd.cut(values.astype(float), [-np.inf, *cut[1], np.inf], labels=cut[0])


def rows_by_level(keys: list[Any], at: Array) -> dict[tuple[Any, ...], Array]:
    """The rows `at` for each combination of some keys, which have a value for each of them."""
    return {level: x.to_numpy() for level, x in pd.Series(at, at).groupby(keys, observed=True)}


def cells(frame: pd.DataFrame, by: Names, usable: Array) -> dict[str, Array]:
    """The usable rows of each combination of some columns' levels; with no column, all under ""."""
    at, names = np.flatnonzero(usable), as_list(by)
    if not names:
        return {"": at}
    keys = [as_levels(column(frame, name).iloc[at]) for name in dict.fromkeys(names)]
    found = {
        ":".join(map(level_text, level)): rows for level, rows in rows_by_level(keys, at).items()
    }
    if not found:
        raise StangenError(
            f"'{':'.join(names)}' is missing on every row that is used.", fix="Name another column."
        )
    return found


def bins_of(x: Array, at: Array, bins: int) -> list[Array]:
    """Some rows in bins of x: one for each value if those are few, and else of equal counts."""
    x = x[at]
    if np.unique(x).size > 2 * bins:
        x = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    return list(rows_by_level([x], at).values())


def level_places(frame: pd.DataFrame, name: str, usable: Array) -> tuple[Array, list[str]]:
    """Each row's level of a column, from 0, or -1 if it has none; and the levels' names."""
    found, places = cells(frame, name, usable), np.full(len(frame), -1)
    for place, at in enumerate(found.values()):
        places[at] = place
    return places, list(found)
