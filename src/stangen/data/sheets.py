"""Finds the header and the data among rows of text, as a file or a spreadsheet holds them."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.data.containers import as_frame
from stangen.data.doubts import NAME_SEPARATOR
from stangen.data.missing import missing_words
from stangen.errors import StangenError, counted, listing, warn

Row = Sequence[str]
Lines = Iterator[tuple[int, Row]]

HEAD = 50
"""How many rows are searched for the header."""

_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_GORILLA_END = "END OF FILE"
_QUALTRICS_IDS = '{"ImportId"'
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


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


def split_header(lines: Lines, source: str, sep: str) -> tuple[Row, int, Lines]:
    """The header, the line that the data starts on, and the data."""
    head = list(itertools.islice(lines, HEAD))
    rows = [[cell.strip() for cell in row] for _, row in head]
    if not rows:
        raise StangenError(f"There is nothing in {source}.", fix="Save or export the table again.")
    place = header_position(rows)
    header, start = rows[place], place + 1
    if not is_header(header):
        raise StangenError(f"There is no header in {source}.", fix="Name the columns in a row.")
    if any(row[0].startswith(_QUALTRICS_IDS) for row in rows[start + 1 : start + 2]):
        start += 2  # Qualtrics puts the questions and their ids below the names.
    if not (body := rows[start:]):
        raise StangenError(f"There are no rows in {source}.", fix="Export the table again.")
    if skipped := [line for line, _ in head[:place] + head[place + 1 : start]]:
        warn(f"Skipped line {listing(skipped)} of {source}: the header is line {head[place][0]}.")
    if _is_second_header(body):
        raise StangenError(
            f"Line {head[start][0]} of {source} looks like a second header: {listing(body[0])}.",
            fix="Remove it, so that one row names the columns.",
        )
    header = ["", *header] if _has_row_names(header, body, sep) else header
    return header, head[start][0], itertools.chain(head[start:], lines)


def columns(header: Row, body: Iterable[tuple[int, Row]], source: str) -> list[pa.Array]:
    """A row may lack only cells that have no name, and have only empty ones too many."""
    width, named, rows = len(header), max(i for i, name in enumerate(header, 1) if name), []
    for line, row in body:
        if (len(row) < named and row[0] != _GORILLA_END) or "".join(row[width:]).strip():
            raise StangenError(
                f"Line {line} of {source} has {counted(len(row), 'cell')}, "
                f"but the header has {named}. It starts with {row[0][:40]!r}.",
                fix="Remove the line if it is not data. Otherwise give it a cell for each "
                f"column, with quotes around any cell that holds the separator. {NAME_SEPARATOR}",
            )
        rows.append((*row[:width], *[""] * (width - len(row))))
    return [pa.array([row[place] for row in rows], pa.string()) for place in range(width)]


def frame(header: Row, cells: Sequence[pa.Array], source: str, sep: str = "") -> pd.DataFrame:
    """Every cell as text, without the rows and the columns that hold no data."""
    table = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, cells))), copy=False)
    names = {*header} - {""}
    first = pc.ascii_trim_whitespace(cells[0])
    at = np.asarray(pc.is_in(first, pa.array([*names, "", _GORILLA_END])))
    odd = pd.DataFrame({place: table[place][at].str.strip() for place in table})
    are_names = odd.isin(names).sum(axis=1) > len(names) / 2
    # Where most rows are made of the columns' names, as rankings may be, they are data.
    are_names &= 2 * are_names.sum() < len(table)
    is_repeat = are_names & (odd == list(header)).all(axis=1)
    has_ids = is_repeat.any() and table[0].str.startswith(_QUALTRICS_IDS).any()
    if has_ids or (are_names & ~is_repeat).any():
        fix = "Pass the files that were joined as a list or a pattern, which matches them by name."
        raise StangenError(f"Further down, {source} has another header.", fix=fix)
    if is_repeat.any():
        warn(f"Skipped {counted(is_repeat.sum(), 'row')} of {source} repeating its header.")
    if (dropped := is_repeat | odd.isin(["", _GORILLA_END]).all(axis=1)).any():
        table = table.drop(odd.index[dropped]).reset_index(drop=True)
    last = [(i, cell) for row in table[2:].tail(1).to_numpy() for i, cell in enumerate(row) if cell]
    for place, cell in last[:1]:
        if _TOTAL.fullmatch(cell.strip()) and (table[place] == cell).sum() == 1:
            raise StangenError(f"The last row of {source} is a {cell!r}.", fix="Remove it.")
    # Without a name, a column may be nothing but a margin, or the numbers of the rows.
    margins = [r"\s*\d*\s*", *[r"\s*"] * len(header)]
    kept = [
        i for i, name in enumerate(header) if name or not table[i].str.fullmatch(margins[i]).all()
    ]
    table = as_frame(table[kept].set_axis([header[i] or f"column {i + 1}" for i in kept], axis=1))
    table.attrs["separator"] = sep
    return table


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in ("", "na", "nan") and not _NUMBER.fullmatch(cell)


def _names(row: Row, rows: Sequence[Row]) -> list[int]:
    """The places of its words that no other row has in the same column."""
    others = {pair for other in rows if other != row for pair in enumerate(other)}
    return [i for i, cell in enumerate(row) if _is_word(cell) and (i, cell) not in others]


def _is_second_header(body: Sequence[Row]) -> bool:
    """The first row is all names, and two stand over numbers or over a few repeated labels."""
    names = [i for i in _names(body[0], body) if not missing_words([body[0][i]])]
    below = [[row[i] for row in body[1:] if "".join(row[i : i + 1])] for i in names]
    regular = [c for c in below if c[3:] and (not is_header(c) or 2 * len({*c}) <= len(c))]
    return len(names) + len(missing_words(body[0])) == len(body[0]) and len(regular) > 1


def _has_row_names(header: Row, body: Sequence[Row], sep: str) -> bool:
    """R's write.table starts each row with a name, and gives the header no cell for it."""
    if any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    # A decimal comma without quotes also makes each row one cell too long.
    names, numbers = [row[0] for row in body], [str(i + 1) for i in range(len(body))]
    return names == numbers if sep == "," else len({*names}) == len(body)
