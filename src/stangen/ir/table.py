"""A table as the compiler sees it: plain arrays, free of any data-frame library."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from stangen.ir.arrays import Array

Level = float | str


def sorted_levels(levels: Iterable[Level]) -> list[Level]:
    """Numbers by size, and then text, ignoring case."""
    return sorted(levels, key=lambda v: (1, v.casefold(), v) if isinstance(v, str) else (0, v))


class MayBeLabels(NamedTuple):
    """A column may be numbers with flaws, or labels. `factor(x)` says that it is labels."""

    cause: str
    fix: str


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
    is_listed: bool = False
    """The user listed its categories for stangen, so their order is meant even if alphabetical."""
    doubt: tuple[str, str] | None = None
    """A cause and a fix, if the column cannot be read safely. A model that uses it is refused."""
    codes: bool = False
    """The text is all digits, some with leading zeros (007): labels, which may not be summed."""
    as_written: "Callable[[], TableColumn] | None" = None
    """Gives the cells as labels, if they were text that has been read as something else."""
    merges: bool = False
    """Cells that are written differently, as 1.1 and 1.10, are one number."""
    level_codes: tuple[float, ...] = ()
    """The numbers that a Stata or SPSS file had for its levels, which gave them their order."""


@dataclass(frozen=True, eq=False)
class Table:
    columns: Mapping[str, TableColumn]
    size: int
    is_settled: bool = False
    """It is read as a fit once read it, so nothing about its columns is questioned again."""
    is_trimmed: bool = False
    """It comes from a saved fit that left some columns out."""
