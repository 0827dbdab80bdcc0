"""The one way in for tables: files, patterns, standard input, dicts and frames."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from stangen.errors import StangenError, listing, warn
from stangen.tables import missing_cells
from stangen.tables.containers import as_frame, widened
from stangen.tables.converting import converted
from stangen.tables.formats import read_file
from stangen.tables.missing_cells import LISTED, listed_before, without_missing
from stangen.tables.parts import Part
from stangen.tables.sources import Missing, Sheet, Unread, file_names
from stangen.tables.value_labels import with_labels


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
        The character between the cells of a text file. By default the suffix and the header say.
    encoding
        A text file's code page, such as "gbk". UTF-8, UTF-16, UTF-32 and Windows-1252 need none.
    sheet
        A workbook's sheet, by name or by position from 0. A list stacks sheets and adds the column
        `sheet`.
    missing
        What marks a missing cell, beside the usual spellings: a word or number, a list of them, or
        a dict of either by column, in which "*" is every column. A word matches as it is written,
        so "1.10" is not 1.1, and a number by its value, so 99 is also 99.0.

    Returns
    -------
    pandas.DataFrame
        A model takes it exactly as it would take the path.

    Examples
    --------
    >>> trials = stangen.read("data/sub-*.csv", missing={"key": "null", "rating": 99})
    """
    return read_frame(Unread(path, sep, encoding, sheet, missing))


def read_frame(
    data: object, *, as_text: Collection[str] = (), fitted: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Any data as a frame. A file's columns that `as_text` names are left as they are written.

    What `missing=` listed for the `fitted` table is missing here too.
    """
    given = data if isinstance(data, Unread) else Unread(data)
    paths = file_names(given.data)
    if not paths:
        given.refuse(["sep", "encoding", "sheet"], "a table in memory")
        return _cleaned([Part(as_frame(given.data), "the data")], given.missing, as_text, fitted)
    named = [(name, part) for path, name in paths.items() for part in read_file(path, given)]
    parts = [part for _, part in named]
    frame = _cleaned(parts, given.missing, as_text, fitted)
    origins = {
        "file": [name for name, _ in named] if any(paths.values()) else None,
        "sheet": [part.sheet for part in parts] if given.stacks_sheets else None,
    }
    sizes = [len(part.frame) for part in parts]
    for column, names in origins.items():
        if names:
            frame[_free_name(column, frame)] = np.repeat(np.array(names, dtype=object), sizes)
    return frame


def _cleaned(
    parts: Sequence[Part],
    missing: Missing | None,
    as_text: Collection[str],
    fitted: pd.DataFrame | None,
) -> pd.DataFrame:
    stacked = _stacked(parts, fitted)
    codes = missing_cells.codes_by_column(missing, stacked)
    for name, listed in listed_before(fitted).items():
        if name in stacked:
            codes[name] = [*codes.get(name, ()), *listed]
    frame = without_missing(stacked, codes)
    if parts[0].is_text:
        frame = converted(frame, parts, as_text)
        # Only now is it known which number 9.999 is.
        numeric = (name for name in codes if frame[name].dtype.kind in "if")
        numbers = {name: [c for c in codes[name] if not isinstance(c, str)] for name in numeric}
        frame = without_missing(frame, numbers)
    else:
        frame = with_labels(missing_cells.with_whole_numbers(stacked, frame, codes), parts, codes)
    named = missing if isinstance(missing, Mapping) else {}
    for name in named:
        if name != "*" and not frame[name].hasnans:
            warn(f"No cell of '{name}' is among those that missing= lists.")
    if codes:
        earlier = listed_before(stacked)
        frame.attrs[LISTED] = earlier | {n: [*earlier.get(n, ()), *c] for n, c in codes.items()}
    return frame


def _stacked(parts: Sequence[Part], fitted: pd.DataFrame | None) -> pd.DataFrame:
    if len({part.is_text for part in parts}) > 1:
        raise StangenError(
            "Some of the files hold text, and others have types of their own.",
            fix="Read each kind with stangen.read, and stack them with pandas.concat.",
        )
    _note_lacking_columns(parts)
    frames = [widened(part.frame, fitted) for part in parts]
    return pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]


def _free_name(name: str, frame: pd.DataFrame) -> str:
    return _free_name(f"source_{name}", frame) if name in frame else name


def _note_lacking_columns(parts: Sequence[Part]) -> None:
    names = dict.fromkeys(name for part in parts for name in part.frame)
    lacking = [
        f"{part.source} lacks {listing(gaps, most=4)}"
        for part in parts
        if (gaps := [name for name in names if name not in part.frame])
    ]
    if lacking:
        warn(f"Some columns have empty cells, since {listing(lacking, most=3)}.")
