"""A table as the compiler sees it: plain arrays, free of any data-frame library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from stangen.ir.arrays import Array

Level = float | str


@dataclass(frozen=True, eq=False)
class TableColumn:
    """One column.

    `values` is float64, with NaN where a cell is missing. A number is itself, a truth value is
    0 or 1, and text is its position in `levels`.
    """

    kind: Literal["number", "boolean", "text"]
    values: Array
    levels: tuple[Level, ...] = ()
    """A categorical's categories, used or not; else text's values, sorted ignoring case."""
    declared: bool = False
    """The column is a categorical: a factor, even if its categories are numbers."""
    ordered: bool = False
    doubt: tuple[str, str] | None = None
    """A cause and a fix, if the column cannot be read safely. A model that uses it is refused."""
    codes: bool = False
    """The text is all digits, some with leading zeros (007): labels, which may not be summed."""


@dataclass(frozen=True, eq=False)
class Table:
    columns: Mapping[str, TableColumn]
    size: int
