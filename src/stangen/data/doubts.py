"""What to say of a column that is in doubt, or that is not there."""

from typing import TYPE_CHECKING, NamedTuple

from stangen.errors import StangenError, suggestion
from stangen.ir.writing import column_text

if TYPE_CHECKING:
    import pandas as pd

NAME_SEPARATOR = 'If the separator was mistaken, name it, as in sep=";" (--sep in the shell).'
TRIMMED = "left_out"
"""The key in a frame's `attrs` which says that a saved fit left some of its columns out.

It lists only those that were named like a part of the model, as a true value may be.
"""
KEEP_FIX = (
    " A saved fit holds only the columns that its model uses, and those named in"
    " fit.save(path, keep=[...]) or with --keep."
)


def require_column(frame: "pd.DataFrame", name: str) -> None:
    if name not in frame:
        fix = suggestion(str(name), frame, "columns") + (KEEP_FIX if TRIMMED in frame.attrs else "")
        raise StangenError(f"No column named '{name}' in the data.", fix=fix)


class MayBeLabels(NamedTuple):
    """The column may be numbers with flaws, or labels. `factor(x)` says that it is labels."""

    cause: str
    fix: str


def may_be_labels(column: str, cause: str, fix: str) -> MayBeLabels:
    return MayBeLabels(
        cause,
        f"{fix} If they are labels, write factor({column_text(column)}) in the formula, or use "
        '.astype("category") in pandas.',
    )
