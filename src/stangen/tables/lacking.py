"""What to say of a column that is not there."""

from typing import TYPE_CHECKING

from stangen.errors import StangenError, suggestion
from stangen.ir.table import Table

if TYPE_CHECKING:
    import pandas as pd

TRIMMED = "left_out"
"""The key in a frame's `attrs` which says that a saved fit left some of its columns out.

It lists only those that were named like a part of the model, as a true value may be.
"""


def keep_hint(data: "Table | pd.DataFrame | None") -> str:
    """A sentence to end a fix with, if a saved fit left some of the data's columns out."""
    if data is None or not (data.is_trimmed if isinstance(data, Table) else TRIMMED in data.attrs):
        return ""
    return (
        " A saved fit holds only the columns that its model uses, and those named in"
        " fit.save(path, keep=[...]) or with --keep."
    )


def require_column(data: "Table | pd.DataFrame", name: str) -> None:
    if name not in data.columns:
        fix = suggestion(str(name), data.columns, "columns") + keep_hint(data)
        raise StangenError(f"No column named '{name}' in the data.", fix=fix)
