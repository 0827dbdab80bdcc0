"""Opens one file with the reader that its suffix names."""

import gzip
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from stangen.data import sheets
from stangen.data.containers import as_frame
from stangen.data.delimited import read_text
from stangen.data.files import Sheet
from stangen.errors import StangenError, listing, nearest, suggestion, warn

T = TypeVar("T")

EXCEL = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".ods", ".rds", ".rda", ".rdata", ".mat", ".json", ".zip", ".edat2", ".edat3")
_SAVE_AS = "Save the table as CSV in UTF-8, as Excel (.xlsx) or as Parquet."


def read_file(path: str, sep: str | None, encoding: str | None) -> pd.DataFrame:
    """Text has its "separator" in `attrs`. Stata and SPSS have their "value_labels" there."""
    if path == "-":
        return read_text(sys.stdin.buffer.read(), "standard input", sep, encoding)
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in _UNREAD:
        raise StangenError(f"stangen does not read {suffix} files such as '{path}'.", fix=_SAVE_AS)
    if suffix in (".parquet", ".pq"):
        from pyarrow.parquet import ParquetFile

        return as_frame(_opened(path, lambda file: ParquetFile(file).read()))
    if suffix == ".dta":
        return _labelled(path, lambda file, **how: pd.read_stata(file, **how))
    if suffix in (".sav", ".zsav"):
        return _labelled(path, lambda _, **how: pd.read_spss(Path(path).expanduser(), **how))
    return read_text(_opened(path, io.BytesIO.getvalue), f"'{path}'", sep, encoding)


def read_sheets(path: str, wanted: Sequence[Sheet]) -> dict[str, pd.DataFrame]:
    """The sheets that are wanted, or else the first that holds a table."""
    how = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
    book = {
        name: [(i, [*map(str, row)]) for i, row in enumerate(sheet.fillna("NA").to_numpy(), 1)]
        for name, sheet in _opened(path, lambda file: pd.read_excel(file, None, **how)).items()
    }
    book = {name: [x for x in rows if "".join(x[1]).strip()] for name, rows in book.items()}
    tables = [
        name
        for name, rows in book.items()
        if any(r[1:] or sheets.has_number(r) for _, r in rows[1:])
    ]
    found = {}
    for sheet in wanted or (tables or [0])[:1]:
        name = str(sheet if isinstance(sheet, str) else dict(enumerate(book)).get(sheet, sheet))
        if name not in book:
            fix = suggestion(name, book, "sheets")
            raise StangenError(f"There is no sheet {sheet!r} in '{path}'.", fix=fix)
        source = f"the sheet '{name}' of '{path}'"
        header, _, body = sheets.split_header(iter(book[name]), source, "")
        found[name] = sheets.frame(header, sheets.columns(header, body, source), source)
    if not wanted and (others := [other for other, rows in book.items() if rows and other != name]):
        cause = f"Beside '{name}', '{path}' has the sheets {listing(map(repr, others))}."
        fix = f"Name one, or several to stack: sheet={[name, others[0]]} (--sheet in the shell)."
        names, rows = {*found[name]}, (row for other in others for _, row in book[other])
        if any(2 * len(names & {*row}) > len(names) for row in rows):
            raise StangenError(cause, fix=fix)
        warn(f"{cause} They were not read. {fix}")
    return found


def _labelled(path: str, reader: Callable[..., pd.DataFrame]) -> pd.DataFrame:
    codes = as_frame(_opened(path, lambda file: reader(file, convert_categoricals=False)))
    words, labels = as_frame(_opened(path, reader)), {}
    for name in words.select_dtypes("category"):
        pairs = zip(codes[name], words[name], strict=True)
        labels[name] = {code: word for code, word in pairs if isinstance(word, str)}
    codes.attrs = {"value_labels": labels}
    return codes


def _opened(path: str, reader: Callable[[Any], T]) -> T:
    file = Path(path)
    try:
        content = file.expanduser().read_bytes()
    except FileNotFoundError:
        close = nearest(file.name, (other.name for other in file.parent.glob("*")))
        fix = f"Did you mean '{file.with_name(close)}'?" if close else "Check the path."
        raise StangenError(f"There is no file '{path}'.", fix=fix) from None
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise StangenError(f"Cannot read '{path}': {reason}.", fix="Check the path.") from error
    try:
        return reader(
            io.BytesIO(gzip.decompress(content) if path[-3:].lower() == ".gz" else content)
        )
    except ImportError as error:
        fix = 'For SPSS files, install the extra: pip install "stangen[spss]"'
        raise StangenError(f"Reading '{path}' needs another package: {error}", fix=fix) from None
    except Exception as error:  # A damaged file fails anywhere inside its format's reader.
        raise StangenError(f"Cannot read '{path}': {error}", fix=_SAVE_AS) from error
