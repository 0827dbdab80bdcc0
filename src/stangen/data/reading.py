"""The one way in for tables: files, patterns, standard input, dicts and frames."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stangen.data.containers import as_frame
from stangen.data.converting import converted, without_missing
from stangen.data.files import Missing, Sheet, Unread, file_names
from stangen.data.formats import EXCEL, read_file, read_sheets
from stangen.errors import StangenError, listing, warn


def read(
    path: object,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: Sheet | Sequence[Sheet] | None = None,
    missing: Missing | None = None,
) -> pd.DataFrame:
    """Reads a table as a model would, with options for what a file cannot say of itself.

    Parameters
    ----------
    path
        A text, Excel, Parquet, Stata or SPSS file, or "-" for standard input. A pattern such as
        "sub-*.csv", or a list, stacks files and adds the column `file`. A frame or a dict of
        columns is taken too, for the sake of `missing`.
    sep
        The character between the cells of a text file. By default the header shows it.
    encoding
        A text file's code page, such as "gbk". UTF-8, UTF-16, UTF-32 and Windows-1252 need none.
    sheet
        A workbook's sheet, by name or by position from 0. A list stacks sheets and adds the column
        `sheet`.
    missing
        What marks a missing cell, beside the usual spellings: a word or number, a list of them, or
        a dict of either by column, in which "*" is every column.

    Returns
    -------
    pandas.DataFrame
        A model takes it exactly as it would take the path.

    Examples
    --------
    >>> trials = stangen.read("data/sub-*.csv", missing={"key": "null", "rating": 99})
    """
    return read_frame(Unread(path, sep, encoding, sheet, missing))


def read_frame(data: object, *, as_text: Collection[str] = ()) -> pd.DataFrame:
    """Any data as a frame. A file's columns that `as_text` names are left as they are written."""
    given = data if isinstance(data, Unread) else Unread(data)
    paths, sheet = file_names(given.data), given.sheet
    if sheet is not None and not (paths and all(p.lower().endswith(EXCEL) for p in paths)):
        raise StangenError("sheet= is for Excel workbooks.", fix="Leave it out.")
    if not paths:
        return without_missing(as_frame(given.data), given.missing)
    is_stack = isinstance(sheet, list | tuple)
    wanted: Any = sheet if is_stack else [] if sheet is None else [sheet]
    parts: dict[tuple[str, str], pd.DataFrame] = {}
    for path, name in paths.items():
        if path.lower().endswith(EXCEL):
            parts |= {(name, title): part for title, part in read_sheets(path, wanted).items()}
        else:
            parts[name, ""] = read_file(path, given.sep, given.encoding)
    _note_lacking_columns(parts)
    files, sheets = zip(*parts, strict=True)
    sizes = [len(part) for part in parts.values()]
    frame = converted(list(parts.values()), given.missing, as_text)
    if any(files):
        frame[_free_name("file", frame)] = np.repeat(np.array(files, dtype=object), sizes)
    if is_stack:
        frame[_free_name("sheet", frame)] = np.repeat(np.array(sheets, dtype=object), sizes)
    return frame


def _free_name(name: str, frame: pd.DataFrame) -> str:
    return _free_name(f"source_{name}", frame) if name in frame else name


def _note_lacking_columns(parts: Mapping[tuple[str, str], pd.DataFrame]) -> None:
    names = dict.fromkeys(name for part in parts.values() for name in part)
    lacking = {
        " ".join(origin).strip(): gaps
        for origin, part in parts.items()
        if (gaps := [name for name in names if name not in part])
    }
    if lacking:
        each = (f"'{origin}' lacks {listing(gaps, most=4)}" for origin, gaps in lacking.items())
        warn(f"Some columns have empty cells, since {listing(each, most=3)}.")
