"""What is assumed of columns that there is no data to look at."""

import re

from stangen.errors import listing

_BINARY_NAMES = ("choice", "correct")


def is_binary(outcome: str) -> bool:
    return outcome in _BINARY_NAMES


def is_time(outcome: str) -> bool:
    return bool({"rt", "time", "latency", "duration"} & {*re.split("[._]", outcome.lower())})


def family_note(outcome: str, family: str) -> str:
    return (
        f"With no values of '{outcome}' to look at, its family is taken to be {family}. "
        f"To choose: {outcome} | FAMILY ~ ..."
    )


def column_notes(numeric: list[str], beside_star: list[str], groups: list[str]) -> list[str]:
    notes = []
    if numeric:
        notes.append(f"With no data, taken as numeric columns: {listing(numeric, most=50)}.")
    if groups:
        notes.append(f"With no data, taken as grouping columns: {listing(groups, most=50)}.")
    if beside_star:
        notes.append(
            "If a name beside '*' is a parameter and not a column, declare it, keeping only the "
            f"parameters in this line: params {', '.join(beside_star)}"
        )
    return notes
