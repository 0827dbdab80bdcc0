"""From a pandas frame, whatever its dtypes, to the compiler's plain table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.data.cells import LARGEST_EXACT_INTEGER, Cells
from stangen.data.doubts import AreTimes, may_be_labels
from stangen.ir.arrays import Array
from stangen.ir.table import Table, TableColumn

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_TIMES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64")
_MAY_HOLD_NUMBERS = ("mixed", "mixed-integer")


def to_table(frame: pd.DataFrame) -> Table:
    """Type every column of a frame from `read_frame`. What is ambiguous becomes its doubt."""
    columns = {str(name): _column(str(name), series) for name, series in frame.items()}
    return Table(columns, len(frame))


def _column(name: str, series: pd.Series) -> TableColumn:
    if isinstance(series.dtype, pd.ArrowDtype):
        arrow = pa.table({name: series})[name]
        series = arrow.to_pandas(integer_object_nulls=True)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _categorical(series)
    present = series.dropna()
    held = pd.api.types.infer_dtype(present)
    if held == "boolean" and len(present):
        return TableColumn("boolean", _floats(series))
    if present.empty or (held in _NUMBERS and _fits_floats(present, held)):
        return TableColumn("number", _floats(series))
    cells = Cells(name, _strings(series, held))
    if held == "string":
        return cells.declared_text()
    if held in _TIMES:
        # R would take them as numbers, in a unit that it does not show.
        cause = f"Column '{name}' holds dates or times."
        doubt = may_be_labels(name, cause, "Convert it to numbers, such as days or seconds.")
        return replace(cells.as_text(), doubt=AreTimes(*doubt))
    return cells.column() if held in _MAY_HOLD_NUMBERS else cells.as_text()


def _categorical(series: pd.Series) -> TableColumn:
    categories, ordered = series.cat.categories, bool(series.cat.ordered)
    positions = series.cat.codes.to_numpy()
    held = pd.api.types.infer_dtype(categories)
    if categories.empty or (held in _NUMBERS and _fits_floats(categories, held)):
        numbers = categories.to_numpy(dtype=float)
        # A missing cell's position is -1, which picks the NaN.
        values = np.append(numbers, np.nan)[positions]
        return TableColumn("number", values, tuple(numbers.tolist()), True, ordered)
    values = np.where(positions < 0, np.nan, positions.astype(float))
    return TableColumn("text", values, tuple(map(str, categories)), True, ordered)


def _fits_floats(present: Any, held: str) -> bool:
    if held != "integer":
        return True
    return max(int(present.max()), -int(present.min())) <= LARGEST_EXACT_INTEGER


def _floats(series: pd.Series) -> Array:
    values = np.full(len(series), np.nan)
    present = series.notna().to_numpy(dtype=bool)
    values[present] = series[present].to_numpy(dtype=float)
    return values


def _strings(series: pd.Series, held: str) -> Any:
    if held == "string":
        strings = pa.array(series, pa.large_string(), from_pandas=True)
        return pa.table({"cells": strings})["cells"].combine_chunks()
    if series.dtype.kind == "M":
        # pandas would format each time by what else is in the column, so new rows could differ.
        times = pc.cast(pa.array(series.dt.tz_localize(None).to_numpy()), pa.large_string())
        return pc.replace_substring_regex(times, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if series.dtype == object:
        cells = [str(cell) for cell in series]
        return pa.array(cells, pa.large_string(), mask=series.isna().to_numpy())
    positions, distinct = series.factorize()
    labels = pa.array(distinct.astype(str).to_numpy(dtype=object), pa.large_string())
    return labels.take(pa.array(positions, mask=positions < 0))
