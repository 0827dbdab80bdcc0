"""Opens one file with the reader that its suffix names."""

import gzip
import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar

import pandas as pd

from stangen.errors import StangenError, nearest
from stangen.tables.containers import as_frame
from stangen.tables.delimited import read_text
from stangen.tables.parts import Part
from stangen.tables.sources import Unread
from stangen.tables.value_labels import read_spss, read_stata
from stangen.tables.workbooks import read_sheets

T = TypeVar("T")

_EXCEL = (".xlsx", ".xlsm")
_TYPED = (".parquet", ".pq", ".dta", ".sav", ".zsav")
_UNREAD = (".xls", ".ods", ".rds", ".rda", ".rdata", ".mat", ".json", ".zip", ".edat2", ".edat3")
_SAVE_AS = "Save the table as CSV in UTF-8, as Excel (.xlsx) or as Parquet."


def read_file(path: str, given: Unread) -> list[Part]:
    suffix, source = Path(path.lower().removesuffix(".gz")).suffix, f"'{path}'"
    if suffix in _UNREAD:
        raise StangenError(f"stangen does not read {suffix} files such as {source}.", fix=_SAVE_AS)
    if suffix in _EXCEL:
        given.refuse(["sep", "encoding"], source)
        how = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
        book = _opened(path, lambda file: pd.read_excel(file, None, **how))
        return read_sheets(book, path, given.sheets)
    if suffix in _TYPED:
        given.refuse(["sep", "encoding", "sheet"], source)
        if suffix in (".sav", ".zsav"):
            return [_opened(path, lambda _: read_spss(path, source))]
        reader = read_stata if suffix == ".dta" else _read_parquet
        return [_opened(path, lambda file: reader(file, source))]
    given.refuse(["sheet"], source)
    if path == "-":
        content, source = sys.stdin.buffer.read(), "standard input"
    else:
        content = _opened(path, io.BytesIO.getvalue)
    if given.is_matrix and content.startswith((b'"",', b'"";')):
        content = b"(labels)" + content[2:]  # R's write.csv leaves the corner without a name
    return [read_text(content, source, suffix, given.sep, given.encoding)]


def _read_parquet(file: IO[bytes], source: str) -> Part:
    from pyarrow.parquet import ParquetFile

    return Part(as_frame(ParquetFile(file).read()), source)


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
        content = gzip.decompress(content) if path.lower().endswith(".gz") else content
        return reader(io.BytesIO(content))
    except StangenError:
        raise
    except ImportError as error:
        fix = 'For SPSS files, install the extra: pip install "stangen[spss]"'
        raise StangenError(f"Reading '{path}' needs another package: {error}", fix=fix) from None
    except Exception as error:  # A damaged file fails anywhere inside its format's reader.
        raise StangenError(f"Cannot read '{path}': {error}", fix=_SAVE_AS) from error
