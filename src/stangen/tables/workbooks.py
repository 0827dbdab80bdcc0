"""From the sheets of an Excel workbook to their cells."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from stangen.errors import StangenError, listing, suggestion, warn
from stangen.tables import sheets
from stangen.tables.parts import Part
from stangen.tables.sources import Sheet


def read_sheets(book: Mapping[str, pd.DataFrame], path: str, wanted: Sequence[Sheet]) -> list[Part]:
    """The sheets that are wanted, or else the first that holds a table."""
    lines = {name: _lines(sheet) for name, sheet in book.items()}
    tables = [name for name in book if _is_table(lines[name])] or list(book)
    names = dict.fromkeys(_name(sheet, list(book), path) for sheet in wanted or tables[:1])
    parts = [_part(book[name], lines[name], name, path) for name in names]
    if not wanted:
        _note_others(parts[0], lines, path)
    return parts


def _lines(sheet: pd.DataFrame) -> list[sheets.Line]:
    rows = zip(*(_as_text(cells) for _, cells in sheet.items()), strict=True)
    return [(line, row) for line, row in enumerate(rows, 1) if "".join(row).strip()]


def _as_text(column: pd.Series) -> list[str]:
    """Beside the text 1,5 a number is written 1.2340, whose point cannot separate thousands."""
    cells = column.fillna("NA").tolist()
    if any(isinstance(cell, str) and re.search(r"\d,\d", cell) for cell in cells):
        cells = [f"{c:.4f}" if isinstance(c, float) and c == round(c, 3) else c for c in cells]
    return [str(cell) for cell in cells]


def _is_table(lines: Sequence[sheets.Line]) -> bool:
    return any(len(row) > 1 or sheets.has_number(row) for _, row in lines[1:])


def _name(sheet: Sheet, names: list[str], path: str) -> str:
    name = names[sheet] if isinstance(sheet, int) and 0 <= sheet < len(names) else str(sheet)
    if name not in names:
        fix = suggestion(name, names, "sheets")
        raise StangenError(f"There is no sheet {sheet!r} in '{path}'.", fix=fix)
    return name


def _part(sheet: pd.DataFrame, lines: Sequence[sheets.Line], name: str, path: str) -> Part:
    source = f"the sheet '{name}' of '{path}'"
    header, head, body = sheets.split_header(iter(lines), source)
    frame = sheets.frame(header, sheets.columns(header, body, source), source)
    with_points = frozenset(
        sheets.column_name(header, place)
        for place, cells in enumerate(sheet.iloc[head[0][0] - 1 :].to_numpy().T)
        if any(isinstance(cell, float) and cell % 1 > 0 for cell in cells)
    )
    return Part(frame, source, is_text=True, sheet=name, with_points=with_points)


def _note_others(part: Part, lines: Mapping[str, Sequence[sheets.Line]], path: str) -> None:
    others = [name for name in lines if lines[name] and name != part.sheet]
    if not others:
        return
    cause = f"Beside '{part.sheet}', '{path}' has the sheets {listing(map(repr, others))}."
    names, rows = {*part.frame}, (row for other in others for _, row in lines[other])
    if any(2 * len(names & {*row}) > len(names) for row in rows):
        fix = f"Name one, or several to stack: sheet={[part.sheet, others[0]]}"
        raise StangenError(cause, fix=f"{fix} (--sheet in the shell).")
    warn(f"{cause} They were not read. Name the sheet with sheet= (--sheet in the shell).")
