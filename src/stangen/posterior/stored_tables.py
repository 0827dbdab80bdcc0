"""A data frame as the bytes of an Arrow file and a description of its columns, and back."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_ARROW_OBJECTS = ("date", "decimal")
_ARROW_CATEGORIES = ("string", "integer", "floating", "boolean", "datetime64", "empty")


def pack_table(frame: pd.DataFrame) -> tuple[bytes, dict[str, Any]]:
    """The Arrow file's fields are named by position, so that any column name is safe."""
    index = [frame.index.get_level_values(place) for place in range(frame.index.nlevels)]
    parts = {"index": index, "columns": [column for _, column in frame.items()]}
    fields, description = {}, dict[str, Any]()
    for part, columns in parts.items():
        description[part] = []
        for place, column in enumerate(columns):
            series = pd.Series(column).reset_index(drop=True)
            field, is_json = f"{part}{place}", _needs_json(series)
            fields[field] = _json_cells(series) if is_json else _plain_categories(series)
            description[part].append({"name": _plain(column.name), "field": field, "json": is_json})
    description["attrs"] = _nested(frame.attrs)
    table = pa.Table.from_pandas(pd.DataFrame(fields), preserve_index=False)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes(), description


def unpack_table(content: bytes, description: dict[str, Any]) -> pd.DataFrame:
    fields = pa.ipc.open_file(content).read_pandas()

    def column(entry: dict[str, Any]) -> pd.Series:
        series = fields[entry["field"]]
        if entry["json"]:
            series = pd.Series([json.loads(cell) for cell in series], dtype=object)
        return series.rename(entry["name"])

    levels = [pd.Index(column(entry)) for entry in description["index"]]
    frame = pd.DataFrame({entry["name"]: column(entry) for entry in description["columns"]})
    frame.attrs = _unnested(description["attrs"])
    return frame.set_axis(levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))


def _nested(value: object) -> object:
    """A dict becomes its pairs: JSON would turn keys, such as a simulation's levels, into text."""
    if isinstance(value, Mapping):
        return {"pairs": [[_plain(key), _nested(part)] for key, part in value.items()]}
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return [*map(_nested, value)] if isinstance(value, list | tuple) else _plain(value)


def _unnested(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unnested(part) for key, part in value["pairs"]}
    return [*map(_unnested, value)] if isinstance(value, list) else value


def _needs_json(series: pd.Series) -> bool:
    """Arrow has one type a column, where a column of Python objects may mix several."""
    if isinstance(series.dtype, pd.StringDtype) and series.dtype.storage == "python":
        return any(re.search("[\ud800-\udfff]", cell) for cell in series.dropna())
    if series.dtype == object:
        return pd.api.types.infer_dtype(series) not in _ARROW_OBJECTS
    return isinstance(series.dtype, pd.SparseDtype) or series.dtype.kind == "c"


def _json_cells(series: pd.Series) -> pd.Series:
    cells = zip(series, series.isna(), strict=True)
    return pd.Series([json.dumps(None if missing else _plain(cell)) for cell, missing in cells])


def _plain(value: object) -> object:
    """What JSON cannot hold becomes its text, which is also how a model reads it."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    return value if isinstance(value, str | int | float | None) else str(value)


def _plain_categories(series: pd.Series) -> pd.Series:
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return series
    held = pd.api.types.infer_dtype(series.cat.categories)
    if held in _ARROW_CATEGORIES:
        return series
    are_numbers = held in ("mixed-integer-float", "decimal")
    return series.cat.rename_categories(float if are_numbers else str)
