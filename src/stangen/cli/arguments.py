"""Turns the text of arguments into what the public functions take."""

import io
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import stangen
from stangen.errors import StangenError
from stangen.tables.sources import Unread

if TYPE_CHECKING:
    import pandas as pd


def model_text(argument: str) -> str:
    if "~" in argument and not (argument.endswith(".stangen") and "\n" not in argument):
        return argument
    try:
        if argument != "-":
            return Path(argument).expanduser().read_text(encoding="utf-8-sig")
        if isinstance(sys.stdin, io.TextIOWrapper) and sys.stdin.encoding != "utf-8-sig":
            sys.stdin.reconfigure(encoding="utf-8-sig")
        return sys.stdin.read()
    except UnicodeDecodeError:
        raise StangenError(f"'{argument}' is not UTF-8 text.", fix="Save it as UTF-8.") from None
    except (OSError, ValueError, RuntimeError):
        raise StangenError(
            f"'{argument[:80]}' is neither a model nor a file that can be read.",
            fix='A model has a "~", and goes in quotes: "y ~ x".',
        ) from None


def named_priors(lines: Iterable[str] | None) -> dict[str, str]:
    priors = {}
    for line in lines or ():
        name, tilde, prior = (part.strip() for part in line.partition("~"))
        if not tilde or name in priors:
            fix = 'Give each name once, as in --prior "beta ~ normal(0, 1)".'
            raise StangenError(f"--prior cannot be {line!r}.", fix=fix)
        priors[name] = prior
    return priors


def named_files(items: Iterable[str] | None) -> dict[str, str]:
    files = {}
    for item in items or ():
        name, _, path = (part.strip() for part in item.partition("="))
        if not (name and path) or name in files:
            fix = "Give each name once, as in --table A=phylogeny.csv."
            raise StangenError(f"--table cannot be {item!r}.", fix=fix)
        files[name] = path
    return files


def number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text.strip()


def text_columns(table: "pd.DataFrame") -> list[str]:
    return [name for name in table if any(isinstance(x, str) for x in table[name].unique())]


def named_lists(
    pairs: Iterable[str] | None, option: str, labels: Collection[str] = ()
) -> dict[str, list[Any]]:
    """Options of the form NAME=A,B. The values of `labels` stay as typed: 1.10 is not 1.1."""
    found: dict[str, list[Any]] = {}
    for pair in pairs or ():
        name, equals, values = (part.strip() for part in pair.rpartition("="))
        if not (name and equals and values) or name in found:
            raise StangenError(
                f"{option} cannot be {pair!r}.", fix=f"Give each name once: {option} NAME=VALUE"
            )
        words = [value.strip() for value in values.split(",")]
        are_labels = name in labels or (option in ("--design", "--levels") and _are_labels(words))
        found[name] = words if are_labels else [number_or_text(word) for word in words]
    return found


def _are_labels(words: list[str]) -> bool:
    """As in a file's column: one is a word or starts with a zero, or two are the same number."""
    cells = [number_or_text(word) for word in words]
    is_padded = any(re.fullmatch(r"0\d+", word) for word in words)
    return is_padded or any(isinstance(x, str) for x in cells) or len({*cells}) < len({*words})


def named_values(
    pairs: Iterable[str] | None, option: str, labels: Collection[str] = ()
) -> dict[str, Any]:
    """As `named_lists`, but a list of one is that one."""
    return {
        name: v[0] if len(v) == 1 else v for name, v in named_lists(pairs, option, labels).items()
    }


def given_rows(
    data: Unread | None, design: list[str] | None, labels: Collection[str] = ()
) -> "Unread | pd.DataFrame":
    if bool(data) == bool(design):
        raise StangenError(
            "Give the rows with either --data or --design.",
            fix="For example: --design agent=100 --design trial=120",
        )
    # One whole number is a count, even for a column of labels.
    counts = {name: x for name, x in named_values(design, "--design").items() if isinstance(x, int)}
    return data or stangen.design(**named_lists(design, "--design", labels) | counts)
