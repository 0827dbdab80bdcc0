"""From a pandas frame, whatever its dtypes, to the compiler's plain table."""

import contextlib
import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.errors import listing
from stangen.ir.arrays import Array
from stangen.ir.table import Table, TableColumn
from stangen.ir.writing import label
from stangen.tables.cells import LARGEST_EXACT_INTEGER, Cells, may_be_labels
from stangen.tables.lacking import TRIMMED
from stangen.tables.spelling import noted_spellings, twins
from stangen.tables.value_labels import CODES, ORDERS

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_TIMES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64")
_MAY_HOLD_NUMBERS = ("mixed", "mixed-integer")


def to_table(frame: pd.DataFrame) -> Table:
    """Type every column of a frame from `read_frame`. What is ambiguous becomes its doubt."""
    columns = {
        str(name): _with_notes(str(name), _column(str(name), series), frame.attrs)
        for name, series in frame.items()
    }
    return Table(columns, len(frame), is_trimmed=TRIMMED in frame.attrs)


def as_read(frame: pd.DataFrame, table: Table, names: Iterable[str]) -> pd.DataFrame:
    """The frame, in which these columns are text or numbers as the model's table has them."""
    for name in table.columns.keys() & names:
        column, is_numeric = table.columns[name], frame[name].dtype.kind in "iuf"
        if column.merges:
            frame[name] = column.values
        elif column.kind == "text" and column.codes and is_numeric:
            places = np.nan_to_num(column.values, nan=-1).astype(int)
            frame[name] = np.array([*column.levels, None], dtype=object)[places]
    return frame


def _with_notes(name: str, column: TableColumn, attrs: Mapping[Any, Any]) -> TableColumn:
    """With what `read` noted of it, if that still holds."""
    if column.kind == "number" and not (column.declared or column.as_written):
        spellings = noted_spellings(attrs, name)
        if spellings is not None:
            labels = functools.partial(_as_written, name, column.values, spellings)
            # Digits have several spellings only if a file had leading zeros, and so labels.
            are_digits = bool(spellings) and all(map(str.isdecimal, spellings))
            return labels() if are_digits else replace(column, as_written=labels)
    noted = attrs.get(ORDERS)
    if column.declared and isinstance(noted, Mapping) and isinstance(noted.get(name), Mapping):
        places = {level: place for place, level in enumerate(column.levels)}
        column = replace(column, is_listed=noted[name] == places)
    noted = attrs.get(CODES)
    if column.declared and not column.ordered and isinstance(noted, Mapping) and noted.get(name):
        codes = [noted[name].get(level) for level in column.levels]
        if None not in codes and codes == sorted(codes):
            return replace(column, level_codes=tuple(codes))
    return column


def _as_written(name: str, values: Array, spellings: Mapping[str, float]) -> TableColumn:
    """The labels that a file's numbers were read from."""
    cells: dict[float, list[str]] = {}
    for cell, value in spellings.items():
        cells.setdefault(value, []).append(cell)
    distinct, rows = np.unique(values, return_inverse=True)
    each = [[""] if np.isnan(v) else cells.get(v, [label(v)]) for v in distinct.tolist()]
    column = Cells(name, pa.array([ways[0] for ways in each], pa.string()).take(rows)).labels()
    if ways := next((ways for ways in each if len(ways) > 1), None):
        shown = listing(map(repr, ways))
        cause = f"Column '{name}' has {shown}, which may be one level or several."
        fix = 'Spell them alike. To take them as one, use .astype("category") in pandas.'
        merges = bool(twins(pa.array(list(spellings)), np.array(list(spellings.values()))))
        return replace(column, doubt=(cause, fix), merges=merges)
    return column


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
    if _fit_floats(present, held):
        return TableColumn("number", _floats(series))
    cells = Cells(name, _strings(series, held))
    if held == "string":
        return cells.declared_text()
    if held in _TIMES:
        # R would take them as numbers, in a unit that it does not show.
        cause = f"Column '{name}' holds dates or times."
        doubt = may_be_labels(name, cause, "Convert it to numbers, such as days or seconds.")
        return replace(cells.labels(), doubt=doubt)
    return cells.column() if held in _MAY_HOLD_NUMBERS else cells.labels()


def _categorical(series: pd.Series) -> TableColumn:
    categories, ordered = series.cat.categories, bool(series.cat.ordered)
    positions = series.cat.codes.to_numpy()
    held = pd.api.types.infer_dtype(categories)
    if held == "boolean" or _fit_floats(categories, held):
        numbers = categories.to_numpy(dtype=float)
        # A missing cell's position is -1, which picks the NaN.
        values = np.append(numbers, np.nan)[positions]
        kind: Literal["boolean", "number"] = "boolean" if held == "boolean" else "number"
        return TableColumn(kind, values, tuple(numbers.tolist()), True, ordered)
    values = np.where(positions < 0, np.nan, positions.astype(float))
    return TableColumn("text", values, tuple(map(str, categories)), True, ordered)


def _fit_floats(present: pd.Series | pd.Index, held: str) -> bool:
    """All the values, if there are any, are numbers that a float holds."""
    if held == "integer" and len(present):
        return max(int(present.max()), -int(present.min())) <= LARGEST_EXACT_INTEGER
    return held in _NUMBERS or not len(present)


def _floats(series: pd.Series) -> Array:
    values = np.full(len(series), np.nan)
    present = series.notna().to_numpy(dtype=bool)
    values[present] = series[present].to_numpy(dtype=float)
    return values


def _strings(series: pd.Series, held: str) -> pa.Array:
    if held == "string":
        # Arrow refuses the stray bytes that a file's name may hold. They are escaped below.
        with contextlib.suppress(UnicodeEncodeError):
            return pa.array(series, pa.large_string(), from_pandas=True)
    if series.dtype.kind == "M":
        # pandas would format each time by what else is in the column, so new rows could differ.
        times = pc.cast(pa.array(series.dt.tz_localize(None).to_numpy()), pa.large_string())
        return pc.replace_substring_regex(times, r"( 00:00:00)?(\.0+)?$", "", max_replacements=1)
    if series.dtype == object or held == "string":
        cells = [str(cell).encode(errors="backslashreplace").decode() for cell in series]
        return pa.array(cells, pa.large_string(), mask=series.isna().to_numpy())
    positions, distinct = series.factorize()
    labels = pa.array(distinct.astype(str).to_numpy(dtype=object), pa.large_string())
    return labels.take(pa.array(positions, mask=positions < 0))
