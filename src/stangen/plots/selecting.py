"""Chooses the parameters and the panels that a figure shows."""

import re
from collections.abc import Sequence
from typing import TypeVar

from stangen.analysis.options import Names, as_list
from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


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


def first_few(
    found: dict[_Key, _Value], most: int, noun: str, *, which: str = "first"
) -> tuple[dict[_Key, _Value], str]:
    """At most that many, and a note if some are left out."""
    note = f"The {which} {most} of {len(found):,} {noun}." if len(found) > most else ""
    return dict(list(found.items())[:most]), note


def chosen_levels(found: dict[str, _Value], by: Names, only: Names) -> dict[str, _Value]:
    """Those that `only` names, in its order; or else all."""
    name, wanted = ":".join(as_list(by)), as_list(only)
    if wanted and not name:
        raise StangenError("only= picks levels of a column.", fix="Name the column with by=.")
    for level in wanted:
        if level not in found:
            raise StangenError(
                f"'{name}' has no level '{level}'.", fix=suggestion(level, found, "levels")
            )
    return {level: found[level] for level in wanted or found}


def first_panels(
    found: dict[str, Array], by: Names, only: Names, most: int
) -> tuple[dict[str, Array], str]:
    """The cells to draw, by their titles, and a note if some are left out."""
    name, wanted = ":".join(as_list(by)), as_list(only)
    titled = {f"{name} {level}".strip(): x for level, x in chosen_levels(found, by, wanted).items()}
    return (titled, "") if wanted else first_few(titled, most, f"levels of {name}")
