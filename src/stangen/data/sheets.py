"""From rows of text, as a file or a spreadsheet holds them, to a frame with a header."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.data.cells import Cells, Mark
from stangen.errors import StangenError, counted

Row = Sequence[str]

_ROWS_SEARCHED_FOR_HEADER = 50
_NOT_A_NAME = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|na|nan|", re.IGNORECASE)


def frame_from_rows(rows: Sequence[Row], source: str, separator: str = "") -> pd.DataFrame:
    """Find the header, drop what is blank, and convert the columns whose meaning is plain."""
    lines = [line for line, row in enumerate(rows, 1) if "".join(row).strip()]
    rows = [rows[line - 1] for line in lines]
    if not rows:
        raise StangenError(f"There is nothing in {source}.", fix="Save or export the table again.")
    start = _header_position(rows[:_ROWS_SEARCHED_FOR_HEADER]) + 1
    header, body = [cell.strip() for cell in rows[start - 1]], rows[start:]
    if all(_NOT_A_NAME.fullmatch(name) for name in header):
        raise StangenError(
            f"There is no header in {source}.", fix="Put the columns' names in a first row."
        )
    if not body:
        raise StangenError(f"There are no rows in {source}.", fix="Export the table again.")
    if _has_row_names(header, body, separator):
        header = ["", *header]
    _check_widths(header, body, lines[start:], source)
    return _typed_frame(_columns(header, body), separator)


def _header_position(rows: Sequence[Row]) -> int:
    """The first row if it is full; else, below any title, the first with the most words."""
    filled = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    if filled[0] == max(filled) or _are_numbered(rows[1:], len(rows[0]) + 1):
        return 0
    words = [sum(not _NOT_A_NAME.fullmatch(cell.strip()) for cell in row) for row in rows]
    return words.index(max(words))


def _are_numbered(rows: Sequence[Row], width: int) -> bool:
    return all(len(row) == width and row[0] == str(i) for i, row in enumerate(rows, 1))


def _has_row_names(header: Row, body: Sequence[Row], separator: str) -> bool:
    """R's write.table starts each row with a name, and gives the header no cell for it."""
    width = len(header) + 1
    if any(len(row) != width for row in body) or not any(row[-1].strip() for row in body):
        return False
    if separator == ",":
        # A decimal comma without quotes also makes each row one cell too long.
        return _are_numbered(body, width)
    return len({row[0] for row in body}) == len(body)


def _check_widths(header: Row, body: Sequence[Row], lines: Sequence[int], source: str) -> None:
    width = len(header)
    named = max(position for position, name in enumerate(header, 1) if name)
    for line, row in zip(lines, body, strict=True):
        if len(row) != width and (len(row) < named or "".join(row[width:]).strip()):
            raise StangenError(
                f"Line {line} of {source} has {counted(len(row), 'cell')}, "
                f"but the header has {named}. It starts with {row[0][:40]!r}.",
                fix="Remove the line if it is not data. Otherwise give it a cell for each "
                "column, with quotes around any cell that holds the separator.",
            )


def _columns(header: Row, body: Sequence[Row]) -> list[tuple[str, Any]]:
    columns = []
    for position, name in enumerate(header):
        cells = [row[position] if position < len(row) else "" for row in body]
        strings = pc.utf8_trim_whitespace(pa.array(cells, pa.large_string()))
        # Without a name, a column may be nothing but a margin, or the numbers of the rows.
        filler = r"^\d*$" if position == 0 else "^$"
        if name or not pc.all(pc.match_substring_regex(strings, filler)).as_py():
            columns.append((name or f"column {position + 1}", strings))
    return columns


def _typed_frame(columns: Sequence[tuple[str, Any]], separator: str) -> pd.DataFrame:
    cells = [Cells(name, strings) for name, strings in columns]
    proven = {column.proven_mark() for column in cells}
    series = [
        _series(column, strings, _assumed_mark(proven, strings, separator))
        for column, (_, strings) in zip(cells, columns, strict=True)
    ]
    return pd.concat(series, axis=1)


def _assumed_mark(proven: set[Mark | None], strings: Any, separator: str) -> Mark | None:
    """How to read a column such as 1.234 or 1,234, going by the rest of its file."""
    has_comma = pc.any(pc.match_substring(strings, ",")).as_py()
    if "," in proven:
        if "." in proven:
            return None if has_comma else "."
        return "," if has_comma else None
    # Semicolons are the habit of places where a point separates thousands.
    return "." if "." in proven or not (has_comma or separator == ";") else None


def _series(cells: Cells, strings: Any, decimal: Mark | None) -> pd.Series:
    column = cells.column(decimal)
    values = pd.Series(column.values, name=cells.name)
    missing = values.isna()
    if column.kind == "text":
        return strings.to_pandas().mask(missing).rename(cells.name)
    if column.kind == "boolean":
        return values.astype("boolean" if missing.any() else bool)
    whole = np.all((np.abs(column.values) < 1e15) & (column.values == np.round(column.values)))
    return values.astype("int64") if whole else values
