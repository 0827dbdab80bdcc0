"""What one file or one sheet holds, before its cells are converted."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

ValueLabels = Mapping[float | str, str]


@dataclass(frozen=True, eq=False)
class Part:
    frame: pd.DataFrame
    source: str
    """What messages call it."""
    is_text: bool = False
    """Every cell is text, still to be read as a number or a label."""
    separator: str | None = None
    sheet: str | None = None
    with_points: frozenset[str] = frozenset()
    """The columns in which a workbook had numbers, which are now written with a decimal point."""
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)


def row_ranges(parts: Sequence[Part]) -> list[slice]:
    """Where each one's rows are, once they are stacked."""
    ends = itertools.accumulate((len(part.frame) for part in parts), initial=0)
    return [slice(start, end) for start, end in itertools.pairwise(ends)]
