"""From the bytes of a text file to its cells."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stangen.data import sheets
from stangen.data.doubts import NAME_SEPARATOR
from stangen.errors import StangenError, warn

# With more code pages to choose from, a few accents in a table are too little to choose well.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_EXAMINED = 4_000_000
_NAME_ENCODING = 'Name its code page, as in encoding="gbk" or "cp1252" (--encoding in the shell).'


def read_text(content: bytes, source: str, sep: str | None, encoding: str | None) -> pd.DataFrame:
    """Every cell as text. `source` is the file's name in quotes."""
    # Fixed-width exports pad their cells with NULs, and joined files keep each one's BOM.
    text = _decoded(content, source, encoding).replace("\0", "").replace("\ufeff", "")
    content = content if text.isascii() and len(text) == len(content) else text.encode()
    del text
    sep = sep or _separator(content, source)
    header, line, body = sheets.split_header(_rows(content, sep, source), source, sep)
    columns = _regular_columns(content, sep, line, len(header))
    return sheets.frame(header, columns or sheets.columns(header, body, source), source, sep)


def _decoded(content: bytes, source: str, encoding: str | None) -> str:
    import chardet

    name = (
        encoding
        or chardet.detect(content, max_bytes=_EXAMINED, include_encodings=_ENCODINGS)["encoding"]
    )
    name = "utf-8" if name is None or name == "ascii" else name
    try:
        text = content.decode(name)
    except (UnicodeError, LookupError) as error:
        raise StangenError(f"Cannot read {source} as text: {error}.", fix=_NAME_ENCODING) from None
    if not (encoding or text.isascii() or name.lower().startswith("utf")):
        guess = f"The code page of {source} was guessed to be {name}"
        if word := re.search(r"(?<![A-Za-z])[^\0-\x7f\xa0]{2,}(?![A-Za-z])", text):
            raise StangenError(f"{guess}, in which it has {word[0]!r}.", fix=_NAME_ENCODING)
        warn(f"{guess}. Are its accents wrong? {_NAME_ENCODING}")
    return text


def _separator(content: bytes, source: str) -> str:
    """The one under whose header most rows fit; in a tie the tab, then the widest header's."""

    def fit(sep: str) -> tuple[int, ...]:
        rows: list[sheets.Row] = []
        with contextlib.suppress(StangenError):
            rows.extend(row for _, row in itertools.islice(_rows(content, sep, ""), sheets.HEAD))
        header, *body = rows[sheets.header_position(rows) :] if rows else [[]]
        is_prose = sep == " " and ".csv" in source and not any(map(sheets.has_number, body))
        if len(header) < 2 or is_prose or not sheets.is_header(header):
            return (0,)
        fitting = 1 + sum(len(row) >= len(header) for row in body)
        return fitting, not sheets.has_number(header), sep == "\t", len(header)

    best = max(",\t;|", key=fit)
    return best if fit(best)[0] or not fit(" ")[0] else " "


def _rows(content: bytes, sep: str, source: str) -> Iterator[tuple[int, sheets.Row]]:
    """Each row that is not blank, with the line that it starts on."""
    # Experiment software puts whole pages and mouse traces in one cell.
    csv.field_size_limit(2**31 - 1)
    lines, line = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), 1
    # Without `strict`, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise StangenError(
            f"Line {line} of {source} has a quote that does not enclose a whole cell.",
            fix=f'Close the quote, or write a quote inside a cell twice: "a ""b"" c". '
            f"{NAME_SEPARATOR}",
        ) from None


def _regular_columns(content: bytes, sep: str, line: int, width: int) -> list[pa.Array]:
    """Arrow splits strict CSV ten times as fast as Python. Any other text gives no columns."""
    # Quotes must come in pairs, each around a whole cell or next to another pair.
    codes, step, odd = np.frombuffer(content, np.uint8), 2**18, 0
    for start in range(0, len(content), step) if b'"' in content else ():
        quotes = start + np.flatnonzero(codes[start : start + step] == ord('"'))
        outside = codes.take(np.r_[quotes[odd::2] - 1, quotes[1 - odd :: 2] + 1], mode="clip")
        odd = (odd + quotes.size) % 2
        is_left_open = odd and start + step >= len(content)
        if is_left_open or outside.tobytes().translate(None, f'"\r\n{sep}'.encode()):
            return []
    names = [str(place) for place in range(width)]
    with contextlib.suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=line - 1, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=b'"' in content),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        return list(table.columns)
    return []
