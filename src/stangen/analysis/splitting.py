"""Splits rows into cells: by the levels of columns, or into bins."""

from itertools import pairwise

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


def _levels(values: pd.Series) -> pd.Series:
    if not (cut := quarters(values)):
        return values
    return pd.cut(values.astype(float), [-np.inf, *cut[1], np.inf], labels=cut[0])


def cells(frame: pd.DataFrame, by: Names, usable: Array) -> dict[str, Array]:
    """The usable rows of each combination of some columns' levels; with no column, all under ""."""
    at, names = np.flatnonzero(usable), as_list(by)
    if not names:
        return {"": at}
    keys = pd.DataFrame({name: _levels(column(frame, name).iloc[at]) for name in names})
    found = {
        ":".join(map(level_text, level)): rows.index.to_numpy()
        for level, rows in keys.groupby(list(keys), observed=True, sort=True)
    }
    if not found:
        raise StangenError(
            f"'{':'.join(names)}' is missing on every row that is used.", fix="Name another column."
        )
    return found


def bins_of(x: Array, bins: int) -> Array:
    """Each value's bin, from 0: its own if values are few, and otherwise one of equal counts."""
    if np.unique(x).size > 2 * bins:
        x = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    return np.unique(x, return_inverse=True)[1]


def binned(values: Array, bins: Array, weights: Array) -> Array:
    """The weighted means of (..., rows) in each bin."""
    totals = [np.bincount(bins, row * weights) for row in values.reshape(-1, bins.size)]
    return np.asarray(np.reshape(totals, (*values.shape[:-1], -1)) / np.bincount(bins, weights))
