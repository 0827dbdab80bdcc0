"""What to say of a column that may be numbers or labels."""

from typing import NamedTuple

from stangen.ir.writing import column_text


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
