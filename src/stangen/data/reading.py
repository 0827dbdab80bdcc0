"""The one way in for tables: files, standard input, dicts and other libraries' frames."""

import csv
import io
import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stangen.data.sheets import frame_from_rows
from stangen.errors import StangenError, listing, nearest

_EXCEL = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_UNREAD = (".xls", ".ods", ".sav", ".dta", ".rds", ".rda", ".rdata", ".mat", ".json", ".zip", ".gz")
# With more code pages to choose from, a few accents in a table are too little to choose well.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SEPARATORS = [",", ";", "\t", "|", " "]
_LINES_SNIFFED = 100
_SAVE_AS = "Save the table as CSV in UTF-8, as Excel (.xlsx) or as Parquet."


def read_frame(data: object) -> pd.DataFrame:
    """`data` as a pandas frame with distinct names as text. The caller's is never changed.

    `data` is a path, "-" for standard input, a dict of columns, or a pandas, polars or Arrow frame.
    """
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
    if isinstance(data, str | os.PathLike):
        return _from_file(os.fspath(data))
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data.to_pandas(integer_object_nulls=True)
    if type(data).__module__.startswith("polars.") and type(data).__name__ == "DataFrame":
        return _from_polars(data)
    raise StangenError(
        f"The data is a {type(data).__name__}, not a table.",
        fix="Pass a pandas, polars or Arrow frame, a dict of columns, or the path of a file.",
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


def _from_file(path: str) -> pd.DataFrame:
    if path == "-":
        return _from_text(sys.stdin.buffer.read(), "standard input")
    source, suffix = f"'{path}'", Path(path).suffix.lower()
    content = _read_bytes(Path(os.path.expanduser(path)), source)
    if suffix in _UNREAD:
        raise StangenError(f"stangen does not read {suffix} files such as {source}.", fix=_SAVE_AS)
    if suffix in _EXCEL:
        return _from_excel(content, source)
    if suffix in _PARQUET:
        return _from_parquet(content, source)
    return _from_text(content, source)


def _read_bytes(path: Path, source: str) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        close = nearest(path.name, (other.name for other in path.parent.glob("*")))
        fix = f"Did you mean '{path.with_name(close)}'?" if close else "Check the path."
        raise StangenError(f"There is no file {source}.", fix=fix) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise StangenError(f"Cannot read {source}: {reason}.", fix="Check the path.") from error


def _from_parquet(content: bytes, source: str) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        return _frame(parquet.ParquetFile(pa.BufferReader(content)).read())
    except (pa.ArrowException, OSError) as error:
        raise StangenError(f"Cannot read {source} as Parquet: {error}", fix=_SAVE_AS) from error


def _from_excel(content: bytes, source: str) -> pd.DataFrame:
    try:
        sheet = pd.read_excel(
            io.BytesIO(content), header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except Exception as error:  # A damaged workbook fails in zipfile, in XML or in openpyxl.
        raise StangenError(f"Cannot read {source} as Excel: {error}", fix=_SAVE_AS) from error
    rows = [[str(cell) for cell in row] for row in sheet.fillna("NA").to_numpy()]
    return frame_from_rows(rows, f"the first sheet of {source}")


def _from_text(content: bytes, source: str) -> pd.DataFrame:
    import clevercsv

    # Fixed-width exports pad their cells with NULs.
    lines = io.StringIO(_decoded(content, source).replace("\0", ""), newline=None).readlines()
    sample = "".join(line for line in lines[:_LINES_SNIFFED] if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS) if sample else None
    separator = dialect.delimiter if dialect and dialect.delimiter else ","
    return frame_from_rows(_split(lines, separator, source), source, separator)


def _decoded(content: bytes, source: str) -> str:
    import chardet

    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    try:
        return content.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise StangenError(f"Cannot read {source} as text.", fix=_SAVE_AS) from error


def _split(lines: list[str], separator: str, source: str) -> list[tuple[str, ...]]:
    # Experiment software puts whole pages and mouse traces in one cell.
    csv.field_size_limit(2**31 - 1)
    # Without `strict`, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[tuple[str, ...]] = []
    try:
        for row in reader:
            rows.append(tuple(row))
            # Blank rows stand for the further lines of a cell, so that messages count lines.
            rows += [()] * (reader.line_num - len(rows))
    except csv.Error as error:
        raise StangenError(
            f"Line {len(rows) + 1} of {source} has a quote that does not enclose a whole cell.",
            fix='Close the quote, or write a quote inside a cell twice: "a ""b"" c".',
        ) from error
    return rows
