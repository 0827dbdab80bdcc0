"""The pairs of a copula's outcomes, and their names."""

import itertools
import re

from stangen.ir import expressions as ex

EVERY_PAIR, LINK = "rescor", "fisher"
"""The left of a formula for all of them, and the scale that their formulas are on."""


def pair_names(margins: tuple[str, ...]) -> list[str]:
    """Above the matrix's diagonal, row by row."""
    return [f"{EVERY_PAIR}__{a}__{b}" for a, b in itertools.combinations(margins, 2)]


def pair_spellings(margins: tuple[str, ...]) -> dict[str, str]:
    """Each pair's name, under either order of its outcomes."""
    names = pair_names(margins)
    turned = (f"{EVERY_PAIR}__{b}__{a}" for a, b in itertools.combinations(margins, 2))
    return {**dict(zip(turned, names, strict=True)), **{name: name for name in names}}


def respelled(name: str, margins: tuple[str, ...]) -> str:
    """A result name or a pattern, with the pairs that it holds in the copula's own order."""
    if not margins or EVERY_PAIR not in name:
        return name
    spellings = pair_spellings(margins)
    longest_first = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(rf"(?:{longest_first})(?![^\W_])", lambda found: spellings[found[0]], name)


def prior_target(name: str, margins: tuple[str, ...]) -> str:
    """What a prior is for, under formulas: `fisher(rescor)` is every pair's intercept."""
    return f"{name}__*" if name == f"{LINK}_{EVERY_PAIR}" else respelled(name, margins)


def correlation_of(name: str, names: list[str]) -> ex.Expr:
    """One pair's, which follows from the predictors of all."""
    place = ex.Number(float(names.index(name)))
    return ex.Defined(name, (ex.call("correlation", place, *map(ex.Linear, names)),))
