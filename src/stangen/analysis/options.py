"""Reads and checks the options that several questions share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stangen.errors import StangenError, suggestion
from stangen.ir.writing import label

Names = str | Iterable[str] | None


def choice(value: str, option: str, allowed: Iterable[str]) -> str:
    """An option's value, which must be one of a few words."""
    allowed = list(allowed)
    if value not in allowed:
        raise StangenError(
            f"{option} cannot be {value!r}.", fix=suggestion(str(value), allowed, "choices")
        )
    return value


def require_count(value: int, option: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise StangenError(
            f"{option} cannot be {value!r}.", fix=f"Give a whole number, {least} or more."
        )
    return int(value)


def as_list(names: Names) -> list[str]:
    if names is None:
        return []
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return [str(names)] if is_one else [level_text(name) for name in names]


def distinct_names(names: Names) -> list[str]:
    return list(dict.fromkeys(as_list(names)))


def level_text(level: Any) -> str:
    if not isinstance(level, float):
        return str(level)
    return label(level if level.is_integer() else float(f"{level:.15g}"))


def generator(seed: int | None) -> np.random.Generator:
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise StangenError(f"The seed cannot be {seed!r}.", fix="Give a whole number, 0 or more.")
    return np.random.default_rng(seed)
