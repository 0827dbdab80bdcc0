"""Chooses the parameters and the panels that a figure shows."""

import re
from collections.abc import Sequence

from stangen.analysis.options import Names, as_list
from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array


def matching(wanted: Names, known: Sequence[str]) -> list[str]:
    """The known names that are wanted, in the order asked for. `*` stands for any text."""
    found = []
    for pattern in as_list(wanted):
        expression = ".*".join(map(re.escape, pattern.split("*")))
        matches = [name for name in known if re.fullmatch(expression, name)]
        if not matches:
            raise StangenError(
                f"There is no parameter '{pattern}' to draw here.",
                fix=suggestion(pattern, known, "parameters"),
            )
        found += matches
    return list(dict.fromkeys(found))


def first_panels(
    found: dict[str, Array], by: Names, only: Names, most: int
) -> tuple[dict[str, Array], str]:
    """The cells to draw, by their titles, and a note if some are left out."""
    name, wanted = ":".join(as_list(by)), as_list(only)
    if wanted and not name:
        raise StangenError("only= picks levels of a column.", fix="Name the column with by=.")
    for level in wanted:
        if level not in found:
            raise StangenError(
                f"'{name}' has no level '{level}'.", fix=suggestion(level, found, "levels")
            )
    shown = wanted or list(found)[:most]
    is_cut = not wanted and len(found) > most
    note = f"The first {most} of {len(found):,} levels of {name}." if is_cut else ""
    return {f"{name} {level}".strip(): found[level] for level in shown}, note
