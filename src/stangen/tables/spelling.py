"""How a number's cell is written, which matters where it is a label."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.table import Level
from stangen.ir.writing import label

WRITTEN = "written"
"""The key in a frame's `attrs` of how its numbers were written: {"item": '{"1.10": 1.1}'}.

Each column's entry is JSON, since pandas copies a dict in `attrs` at every step. It lists no
cells if the decimals were written as Python prints them.
"""


def noted_spellings(attrs: Mapping[Any, Any], name: str) -> dict[str, float] | None:
    written = attrs.get(WRITTEN)
    note = written.get(name) if isinstance(written, Mapping) else None
    return json.loads(note) if isinstance(note, str) else None


def is_plain(cell: str, value: float) -> bool:
    """Whether the number says all that the cell does, as for 2.0 and 1,5 but not for 1.10."""
    return _short(cell) in (label(value), "-0")


def number_in(text: Level) -> float | None:
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return None


def plain_number(text: str) -> float | None:
    """99 for "99", but nothing for "007" or "1.10"."""
    number = number_in(text)
    return number if number is not None and text != "nan" and is_plain(text, number) else None


def twins(cells: Any, values: Array) -> list[str]:
    """Of an Arrow array's cells, some that are one number spelled in two ways, as 1.1 and 1.10.

    Programs write 1 or 1.0, and 0.00 or -0.00, without meaning two things.
    """
    import pyarrow.compute as pc

    bits = values.view(np.int64)
    ranked = np.sort(bits)
    repeated = ranked[1:][ranked[1:] == ranked[:-1]]
    repeated = repeated[~np.isnan(repeated.view(float))]
    if not repeated.size:
        return []
    is_shared = np.asarray(pc.is_in(bits, pc.unique(repeated)))
    spellings = pc.unique(cells.filter(is_shared))
    if len(spellings) == len(pc.unique(repeated)):
        return []
    ways: dict[int, set[str]] = {}
    for number, cell in zip(bits[is_shared], cells.filter(is_shared).to_pylist(), strict=True):
        ways.setdefault(number, set()).add(_short(cell))
    return min((sorted(each) for each in ways.values() if len(each) > 1), default=[])


def _short(cell: str) -> str:
    return cell.replace(",", ".").removesuffix(".0")
