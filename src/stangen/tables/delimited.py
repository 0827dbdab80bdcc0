"""From the bytes of a text file to its cells."""

import contextlib
import csv
import io
import itertools
import re

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stangen.errors import StangenError, warn
from stangen.tables import sheets, strays
from stangen.tables.parts import Part
from stangen.tables.sources import NAME_SEPARATOR

# With more code pages to choose from, a few accents in a table are too little to choose well.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_NAME_ENCODING = 'Name it, as in encoding="gbk", "cp1252" or "utf-8" (--encoding in the shell).'
_SEPARATORS = {".csv": ",\t;|", ".tsv": "\t,;|", ".psv": "|\t,;"}


def read_text(
    content: bytes, source: str, suffix: str, sep: str | None, encoding: str | None
) -> Part:
    # Fixed-width exports pad their cells with NULs.
    content = _as_utf8(content, source, encoding).replace(b"\0", b"")
    sep = sep or _separator(content, suffix)
    header, head, body = sheets.split_header(_rows(content, sep, source), source)
    if _has_row_names(header, [row for _, row in head], content, sep):
        warn(f"The header of {source} lacks a cell, so each row's first is taken for R's row name.")
        header = ["", *header]
    columns = _split_by_arrow(content, sep, head[0][0], len(header))
    columns = columns or sheets.columns(header, body, source)
    return Part(sheets.frame(header, columns, source), source, is_text=True, separator=sep)


def _as_utf8(content: bytes, source: str, encoding: str | None) -> bytes:
    import chardet

    whole = len(content) + 1
    found = chardet.detect(content, max_bytes=whole, include_encodings=_ENCODINGS)["encoding"]
    name = encoding or found
    if name is None:
        raise StangenError(f"The code page of {source} is not known.", fix=_NAME_ENCODING)
    if name == found == "ascii":
        return content
    try:
        text = content.decode(name)
    except (UnicodeError, LookupError) as error:
        cause = f"Cannot read {source} in that code page: {error}."
        raise StangenError(cause, fix=_NAME_ENCODING) from None
    if "utf" not in name.lower() and "utf-8" in str(found).lower():
        warn(f"Read {source} as {name}, though it looks like UTF-8, which needs no encoding=.")
    elif "utf" not in name.lower() and not encoding:
        guess = f"The code page of {source} was guessed to be {name}"
        if word := re.search(r"(?<![A-Za-z])[^\0-\x7f\xa0]{2,}(?![A-Za-z])", text):
            raise StangenError(f"{guess}, in which it has {word[0]!r}.", fix=_NAME_ENCODING)
        warn(f"{guess}. Are its accents wrong? {_NAME_ENCODING}")
    return text.replace("\ufeff", "").encode()  # Joined files keep each one's BOM.


def _separator(content: bytes, suffix: str) -> str:
    """The one under whose header most rows fit. The suffix settles a tie, and spaces come last."""
    order = _SEPARATORS.get(suffix, "\t,;|")
    tables = {sep: _top(content, sep) for sep in (*order, " ")}
    found = [sep for sep in order if tables[sep]]
    if not found:
        is_spaced = tables[" "] and (suffix not in _SEPARATORS or _is_no_phrase(tables[" "]))
        return " " if is_spaced else order[0]
    if not re.search(rb"\D,|,\D", b"\n".join(content[:10_000].splitlines()[1:-1])):
        found.sort(key=lambda sep: sep in ",|")  # Between digits, commas may be decimal marks.
    return max(found, key=lambda sep: _fit(*tables[sep]))


def _top(content: bytes, sep: str) -> list[sheets.Row]:
    """The header and the first rows below it, if `sep` makes a header of several names."""
    rows: list[sheets.Row] = []
    with contextlib.suppress(StangenError):
        rows.extend(row for _, row in itertools.islice(_rows(content, sep, ""), sheets.HEAD))
    rows = rows[sheets.header_position(rows) :] if rows else []
    return rows if rows and len(rows[0]) > 1 and sheets.is_header(rows[0]) else []


def _fit(header: sheets.Row, *body: sheets.Row) -> tuple[int, bool]:
    return sum(1 if len(row) >= len(header) else -1 for row in body), not sheets.has_number(header)


def _is_no_phrase(rows: list[sheets.Row]) -> bool:
    """Unlike "Ann Lee" or "350 ms", the rows have numbers, and differ in two places or more."""
    varying = sum(len({*cells}) > 1 for cells in zip(*rows[1:], strict=False))
    return varying > 1 and any(map(sheets.has_number, rows[1:]))


def _has_row_names(header: sheets.Row, rows: list[sheets.Row], content: bytes, sep: str) -> bool:
    """R's write.table gives them no cell in the header. They are in quotes, or count from 1."""
    names = [row[0] for row in rows]
    if any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    are_quoted = len({*names}) == len(names) and f'\n"{names[0]}"'.encode() in content
    # A decimal comma also makes each row one cell too long.
    if sep == ",":
        return are_quoted and all(map(str.isdecimal, names))
    return are_quoted or names == [str(number) for number in range(1, len(names) + 1)]


def _rows(content: bytes, sep: str, source: str) -> sheets.Lines:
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


def _split_by_arrow(content: bytes, sep: str, line: int, width: int) -> list[pa.Array]:
    """Arrow splits strict CSV ten times as fast as Python. Any other text gives no columns."""
    ends = rf"\x{ord(sep):02x}\r\n"
    cell = f'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    to_last_quote = pa.scalar(memoryview(content)[: content.rfind(b'"') + 2], pa.large_binary())
    if not pc.match_substring_regex(to_last_quote, rf"\A{cell}(?:[{ends}]{cell})*\z").as_py():
        return []
    names = [str(place) for place in range(width)]
    with contextlib.suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=line - 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=sep,
                newlines_in_values=b'"' in content,
                invalid_row_handler=lambda row: "skip" if row.text == strays.END else "error",
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        return list(table.columns)
    return []
