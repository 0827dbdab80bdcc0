"""Reads a labelled covariance matrix, for `gr(g, cov=A)`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from stangen.errors import StangenError, listing
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.groups import Covariance
from stangen.ir.writing import label
from stangen.tables.reading import read_frame
from stangen.tables.sources import Unread, data_files

_ROUNDING = 1e-6
"""How far two mirrored cells may differ, as a correlation."""
_LABELS = (
    "Levels are matched by label, and never by position. Give a DataFrame with the levels as its "
    "index and its columns, or a file with them in its header and its first column, as R's "
    "write.csv saves a matrix with dimnames."
)


def read_covariances(tables: object) -> dict[str, Covariance]:
    if not isinstance(tables, Mapping) or not all(isinstance(name, str) for name in tables):
        raise StangenError("tables= must map names to matrices.", fix='Write {"A": frame}.')
    return {name: _covariance(name, given) for name, given in tables.items()}


def _covariance(name: str, given: object) -> Covariance:
    frame = _labelled(name, given)
    rows, columns = (_labels(name, axis) for axis in (frame.index, frame.columns))
    if len(rows) > limits.RELATED_LEVELS:
        raise StangenError(
            f"The table '{name}' has {len(rows):,} levels. The limit is {limits.RELATED_LEVELS:,}.",
            fix="Keep the rows and columns of the levels that you fit or predict.",
        )
    if unmatched := sorted({*rows} ^ {*columns}):
        raise StangenError(
            f"The rows and the columns of the table '{name}' have different labels: "
            f"{listing(map(repr, unmatched))}.",
            fix=_LABELS,
        )
    cells = frame.set_axis(columns, axis=1)[rows].apply(pd.to_numeric, errors="coerce")
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    _require_covariance(name, rows, values)
    return Covariance(tuple(rows), (values + values.T) / 2)


def _labelled(name: str, given: object) -> pd.DataFrame:
    """With its rows' labels as its index."""
    frame = _read(given) if data_files(given) else given
    if not isinstance(frame, pd.DataFrame):
        cause = f"The table '{name}' has no labels: it is a {type(given).__name__}."
        raise StangenError(cause, fix=_LABELS)
    count, width = frame.shape
    if count and width == count + 1:
        return frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].to_numpy(), axis=0)
    if width != count or not count:
        cause = f"The table '{name}' is not square: it has {count:,} rows and {width:,} columns."
        raise StangenError(cause, fix=_LABELS)
    if isinstance(frame.index, pd.RangeIndex) and frame.index.equals(pd.RangeIndex(count)):
        raise StangenError(f"The rows of the table '{name}' have no labels.", fix=_LABELS)
    return frame


def _read(path: object) -> pd.DataFrame:
    path = replace(path if isinstance(path, Unread) else Unread(path), is_matrix=True)
    frame = read_frame(path)
    is_numeric = frame.iloc[:, 0].dtype.kind in "if"  # yet 1.10 is a label
    return read_frame(path, as_text=frame.columns[:1]) if is_numeric else frame


def _labels(name: str, axis: pd.Index) -> list[str]:
    if axis.to_series().isna().any():
        raise StangenError(f"A label of the table '{name}' is missing.", fix=_LABELS)
    found = [label(x) if isinstance(x, float) else str(x) for x in axis]
    if twice := [repr(text) for text, count in Counter(found).items() if count > 1]:
        cause = f"The table '{name}' has {listing(twice)} more than once."
        raise StangenError(cause, fix="Give each level one row and one column.")
    return found


def _require_covariance(name: str, labels: list[str], values: Array) -> None:
    def cell(row: int, column: int) -> str:
        return f"row '{labels[row]}', column '{labels[column]}'"

    if not np.isfinite(values).all():
        cause = f"The table '{name}' has no finite number in "
        raise StangenError(f"{cause}{cell(*np.argwhere(~np.isfinite(values))[0])}.", fix="Fill it.")
    if (variances := np.diag(values)).min() <= 0:
        place = int(variances.argmin())
        raise StangenError(
            f"The table '{name}' is not positive definite: {cell(place, place)} is "
            f"{variances[place]:g}.",
            fix="Give covariances or correlations, and not distances.",
        )
    correlations = values / np.sqrt(np.outer(variances, variances))
    if (gaps := np.abs(correlations - correlations.T)).max() > _ROUNDING:
        row, column = np.argwhere(gaps == gaps.max())[0]
        raise StangenError(
            f"The table '{name}' is not symmetric: {cell(row, column)} is {values[row, column]:g}, "
            f"and {cell(column, row)} is {values[column, row]:g}.",
            fix="Give the whole covariance matrix, and not one triangle or a Cholesky factor.",
        )
    if (least := np.linalg.eigvalsh((correlations + correlations.T) / 2)[0]) < 1e-10:
        raise StangenError(
            f"The table '{name}' is not positive definite: as correlations, its smallest "
            f"eigenvalue is {least:.2g}.",
            fix="Check for two levels with the same row, as a branch of length 0 gives, and for "
            "numbers that were rounded.",
        )
