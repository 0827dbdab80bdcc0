"""Finds the header and the data among rows of text, as a file or a spreadsheet holds them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.errors import StangenError, counted, listing, warn
from stangen.tables import strays
from stangen.tables.containers import as_frame
from stangen.tables.sources import NAME_SEPARATOR

Row = Sequence[str]
Line = tuple[int, Row]
Lines = Iterator[Line]

HEAD = 50
"""How many rows are searched for the header."""

_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)


def has_number(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def is_header(row: Row) -> bool:
    return any(map(_is_word, row))


def header_position(rows: Sequence[Row]) -> int:
    """The first row if it names the columns in use; else the first with the most names."""
    filled = [[i for i, cell in enumerate(row[1:]) if cell.strip()] for row in rows]
    unnamed = [bool({*places} - {*filled[0]}) for places in filled[1:][-5:]]
    is_numbered = all(row[0] == str(i) for i, row in enumerate(rows[1:], 1))
    if 2 * sum(unnamed) < len(unnamed) or (is_numbered and len(rows[-1]) <= len(rows[0]) + 1):
        return 0
    return max(range(len(rows)), key=lambda place: len(_names(rows[place], rows)))


def split_header(lines: Lines, source: str) -> tuple[Row, list[Line], Lines]:
    """The header, the first lines of data, and all of them."""
    top = itertools.islice(lines, HEAD)
    head: list[Line] = [(line, [cell.strip() for cell in row]) for line, row in top]
    rows = [row for _, row in head]
    if not rows:
        raise StangenError(f"There is nothing in {source}.", fix="Save or export the table again.")
    place = header_position(rows)
    start = place + 1 + strays.extra_headers(rows[place + 1 :])
    if not is_header(rows[place]):
        raise StangenError(
            f"There is no header in {source}.",
            fix="Name the columns in a row. If the numbers in its first line are their labels, "
            "write a word such as id in that line's first cell.",
        )
    if start == len(rows):
        raise StangenError(f"There are no rows in {source}.", fix="Export the table again.")
    if skipped := [line for line, _ in head[:place] + head[place + 1 : start]]:
        warn(f"Skipped line {listing(skipped)} of {source}: the header is line {head[place][0]}.")
    strays.check_first_row(rows[start:], f"Line {head[start][0]} of {source}")
    return rows[place], head[start:], itertools.chain(head[start:], lines)


def columns(header: Row, body: Iterable[Line], source: str) -> list[pa.Array]:
    """A row may lack only cells that have no name, and have only empty ones too many."""
    width, named, rows = len(header), max(i for i, name in enumerate(header, 1) if name), []
    for line, row in body:
        if (len(row) < named and row[0] != strays.END) or "".join(row[width:]).strip():
            raise StangenError(
                f"Line {line} of {source} has {counted(len(row), 'cell')}, "
                f"but the header has {named}. It starts with {row[0][:40]!r}.",
                fix="Remove the line if it is not data. Otherwise give it a cell for each "
                f"column, with quotes around any cell that holds the separator. {NAME_SEPARATOR}",
            )
        rows.append((*row[:width], *[""] * (width - len(row))))
    return [pa.array([row[place] for row in rows], pa.string()) for place in range(width)]


def frame(header: Row, cells: Sequence[pa.Array], source: str) -> pd.DataFrame:
    """Every cell as text, without the rows and the columns that hold no data."""
    table = strays.data_rows(header, pa.table(list(cells), names=list(header)), source)
    kept = [i for i, name in enumerate(header) if name or not _is_margin(table[i], i)]
    arrays = {i: pd.arrays.ArrowExtensionArray(table[i]) for i in kept}
    names = [column_name(header, i) for i in kept]
    return as_frame(pd.DataFrame(arrays, copy=False).set_axis(names, axis="columns"))


def column_name(header: Row, place: int) -> str:
    return header[place] or f"column {place + 1}"


def _is_margin(cells: pa.Array, place: int) -> bool:
    """It is empty, or comes first and counts the rows from 0 or 1."""
    cells = pc.ascii_trim_whitespace(cells)
    counts = [np.arange(start, start + len(cells)) for start in (0, 1)] if place == 0 else []
    margins = ["", *(pc.cast(count, pa.string()) for count in counts)]
    return any(pc.all(pc.equal(cells, margin)).as_py() for margin in margins)


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in ("", "na", "nan") and not _NUMBER.fullmatch(cell)


def _names(row: Row, rows: Sequence[Row]) -> list[int]:
    """The places of its words that no other row has in the same column."""
    others = {pair for other in rows if other != row for pair in enumerate(other)}
    return [i for i, cell in enumerate(row) if _is_word(cell) and (i, cell) not in others]
