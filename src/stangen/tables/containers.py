"""Tables that are already in memory: dicts of columns, and pandas, polars and Arrow frames."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stangen.errors import StangenError, listing

_SINGLE = ("float32", "Float32", "float[pyarrow]")


def as_frame(data: Any) -> pd.DataFrame:
    """`data` as a pandas frame with distinct names as text. The caller's is never changed."""
    frame = _frame(data)
    names = [unicodedata.normalize("NFC", str(name)).strip() for name in frame.columns]
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise StangenError(
            f"The data has more than one column named {listing(repeated)}.",
            fix="Give each column a name of its own.",
        )
    return frame.set_axis(names, axis="columns")


def _frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data.to_pandas(integer_object_nulls=True)
    if type(data).__module__.startswith("polars.") and type(data).__name__ == "DataFrame":
        return _from_polars(data)
    raise StangenError(
        f"The data is a {type(data).__name__}, not a table.",
        fix="Pass a pandas, polars or Arrow frame, a dict of columns, a path, or a list of paths.",
    )


def _from_polars(data: Any) -> pd.DataFrame:
    frame = _frame(data.to_arrow())
    for name, dtype in data.schema.items():
        # Unlike an Enum, this type declares no order, and its own follows the order of the rows.
        if type(dtype).__name__ == "Categorical":
            levels = sorted(frame[name].dropna().unique(), key=lambda text: (text.lower(), text))
            frame[name] = frame[name].cat.set_categories(levels, ordered=False)
    return frame


def _from_columns(data: Mapping[Any, Any]) -> pd.DataFrame:
    columns = {name: _as_series(name, values) for name, values in data.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = listing(f"'{name}' has {len(column)}" for name, column in columns.items())
        raise StangenError(
            f"The columns differ in length: {lengths}.", fix="Give each a value for every row."
        )
    indexes = [values.index for values in data.values() if isinstance(values, pd.Series)]
    if any(not index.equals(indexes[0]) for index in indexes):
        raise StangenError(
            "The columns are pandas Series with different indexes, so their rows may not match.",
            fix="Join them in a DataFrame, or pass each one's .to_numpy() to match by position.",
        )
    frame = pd.DataFrame({name: column.reset_index(drop=True) for name, column in columns.items()})
    return frame.set_axis(indexes[0]) if indexes else frame


def _as_series(name: object, values: Any) -> pd.Series:
    if isinstance(values, list | tuple):
        # Left to itself, pandas rounds large integers to make room for a None.
        column = pd.Series(values, dtype=object)
        return column if column.hasnans else column.infer_objects()
    if np.ndim(values) != 1:
        raise StangenError(
            f"Column '{name}' is not a list of values.", fix="Give it one value for every row."
        )
    return pd.Series(values)


def widened(frame: pd.DataFrame, fitted: pd.DataFrame | None) -> pd.DataFrame:
    """Single precision becomes the shortest decimal that it stands for: 0.2, not 0.200000003.

    It stays where the `fitted` table has it, as one saved in format 1 may.
    """
    frame = frame.copy(deep=False)
    for name in _single_precision(frame) - _single_precision(fitted):
        doubles = pa.array(frame[name]).cast(pa.string()).cast(pa.float64())
        frame[name] = doubles.to_numpy(zero_copy_only=False)
    return frame


def _single_precision(frame: pd.DataFrame | None) -> set[str]:
    dtypes = {} if frame is None else frame.dtypes
    return {name for name, dtype in dtypes.items() if str(dtype) in _SINGLE}
