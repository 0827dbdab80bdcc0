"""Tables as CSV. Those of results are safe to open in a spreadsheet."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?!\d*\.?\d+$)")
"""The start of a cell that a spreadsheet would compute."""


def csv_text(table: "pd.DataFrame", separator: str = ",") -> str:
    """An apostrophe goes before text that a spreadsheet would take for a formula."""

    def quoted(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.apply(lambda column: column.map(quoted) if column.dtype.kind in "OU" else column)
    return exact_csv_text(safe.rename(columns=quoted), separator)


def exact_csv_text(table: "pd.DataFrame", separator: str = ",") -> str:
    """Every cell as it is, to be read back as data."""
    # The writer quotes a carriage return only if its own lines end in one.
    pieces = table.to_csv(index=False, sep=separator, lineterminator="\r\n").split('"')
    outside_quotes = pieces[::2]
    pieces[::2] = [piece.replace("\r\n", "\n") for piece in outside_quotes]
    return '"'.join(pieces)
