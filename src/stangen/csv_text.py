"""Tables of results as CSV that is safe to open in a spreadsheet."""

import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[-+](?!\d*\.?\d+$)")
"""The start of a cell that a spreadsheet would compute."""


def csv_text(table: "pd.DataFrame") -> str:
    """An apostrophe goes before text that a spreadsheet would take for a formula."""

    def quoted(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    safe = table.apply(lambda column: column.map(quoted) if column.dtype.kind in "OU" else column)
    return str(safe.rename(columns=quoted).to_csv(index=False, lineterminator="\n"))
