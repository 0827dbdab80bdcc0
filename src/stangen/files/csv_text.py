"""Tables as CSV. Those of results are safe to open in a spreadsheet."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?!$|\d*\.?\d+([eE][-+]?\d+)?$)")
"""The start of a cell that a spreadsheet would compute. A number or a lone sign is none."""


def csv_text(table: "pd.DataFrame", separator: str = ",") -> str:
    """An apostrophe goes before text that a spreadsheet would take for a formula."""
    import pandas as pd

    safe = table.rename(columns=_as_text)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype.kind in "OU":
            # `map` would round long integers to make room for a missing value.
            cells = [_as_text(cell) for cell in column]
            safe.isetitem(place, pd.Series(cells, table.index, dtype=object))
    return exact_csv_text(safe, separator)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def exact_csv_text(table: "pd.DataFrame", separator: str = ",") -> str:
    """Every cell as it is, to be read back as data."""
    # The writer quotes a carriage return only if its own lines end in one.
    pieces = table.to_csv(index=False, sep=separator, lineterminator="\r\n").split('"')
    outside_quotes = pieces[::2]
    pieces[::2] = [piece.replace("\r\n", "\n") for piece in outside_quotes]
    return '"'.join(pieces)
