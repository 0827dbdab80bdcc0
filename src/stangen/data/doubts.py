"""A doubt about a column that the model's text can settle."""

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


class AreTimes(MayBeLabels):
    """Dates or times, which may be meant as numbers in a term, but not where they name a group."""
