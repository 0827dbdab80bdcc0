"""Which of the point and the comma is the decimal mark, in a column such as 1.234 or 1,234."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from stangen.errors import StangenError
from stangen.tables.cells import Cells, Mark
from stangen.tables.parts import Part, row_ranges

Marks = dict[str, Mark | None]


def in_one_file(columns: Iterable[Cells], part: Part) -> Marks:
    """For each column of numbers that has a mark; None if the rest of the file leaves it open."""
    marked = [cells for cells in columns if cells.has_marked_numbers]
    # Labels such as 1.1 or 1,2 must not overrule the separator. Amounts such as 0.5 may.
    usual = {",": ".", ";": ","}.get(part.separator or "")
    proven = {c.proven_mark() for c in marked if c.proven_mark() == usual or c.has_amounts}
    # Semicolons and decimal commas are the habits of places where a point separates thousands.
    has_commas = any(cells.proven_mark() == "," for cells in marked)
    may_group = part.separator == ";" or (has_commas and part.separator != ",")
    marks: Marks = {}
    for cells in marked:
        if cells.name in part.with_points:
            marks[cells.name] = "."
        else:
            marks[cells.name] = cells.proven_mark() or _assumed(cells, proven, may_group)
    return marks


def _assumed(cells: Cells, proven: set[Mark | None], points_may_group: bool) -> Mark | None:
    if cells.has(","):
        marks = proven - {None}
        return marks.pop() if len(marks) == 1 else None
    return "." if "." in proven or not (points_may_group or "," in proven) else None


def in_each_file(
    strings: Mapping[str, pa.Array], columns: Iterable[Cells], parts: Sequence[Part]
) -> tuple[Marks, dict[str, pa.Array]]:
    """The marks of stacked files, and their columns anew, with points, where the files differ."""
    marked = [cells for cells in columns if cells.has_marked_numbers]
    are_alike = len({(part.separator, part.with_points) for part in parts}) == 1
    if len(parts) == 1 or (are_alike and not any(cells.has(",") for cells in marked)):
        return in_one_file(marked, parts[0]), {}
    pieces: dict[str, list[tuple[Part, pa.Array, Mark | None]]] = {
        cells.name: [] for cells in marked
    }
    found: dict[str, set[Mark | None]] = {name: set() for name in pieces}
    for part, rows in zip(parts, row_ranges(parts), strict=True):
        own = {name: strings[name][rows] for name in pieces}
        own_marks = in_one_file((Cells(name, text) for name, text in own.items()), part)
        for name, text in own.items():
            pieces[name].append((part, text, own_marks.get(name, ".")))
        for name, mark in own_marks.items():
            found[name].add(mark)
    marks: Marks = {name: each.pop() for name, each in found.items() if len(each) == 1}
    respelled = {
        name: pa.concat_arrays([_with_points(name, *piece) for piece in pieces[name]])
        for name in pieces.keys() - marks.keys()
    }
    return marks | dict.fromkeys(respelled, "."), respelled


def _with_points(name: str, part: Part, text: pa.Array, mark: Mark | None) -> pa.Array:
    if mark is None:
        raise StangenError(
            f"In {part.source}, the marks in column '{name}' may be decimal or separate thousands.",
            fix="Save it with decimal points, commas between columns and no thousands separators.",
        )
    text = pc.replace_substring_regex(text, r"(\d)\.(\d)" if mark == "," else r"(\d),(\d)", r"\1\2")
    return pa.chunked_array(pc.replace_substring(text, ",", ".")).combine_chunks()
