"""Chooses the draws, names and rows that a figure shows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from stangen.errors import StangenError, suggestion
from stangen.fitted import Fit
from stangen.ir.arrays import Array
from stangen.ir.writing import label
from stangen.posterior.draws import Posterior
from stangen.tables.lacking import require_column

Names = str | Iterable[str] | None

_MOST_VALUES = 12
"""A column of fractions that has more values than this is cut into quarters."""


def require_count(value: int, option: str, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise StangenError(
            f"{option} cannot be {value!r}.", fix=f"Give a whole number, {least} or more."
        )
    return int(value)


def require_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise StangenError(
            f"This needs a fit, not a {type(fit).__name__}.", fix="Pass what model.fit() gives."
        )
    return fit


def some_draws(fit: Fit, draws: int) -> Fit:
    """The fit as one chain of evenly spaced draws: that many, or all if it has fewer."""
    total = int(np.prod(require_fit(fit).posterior.shape))
    at = np.linspace(0, total - 1, min(total, require_count(draws, "draws", 2))).round().astype(int)
    return Fit(fit.model, posterior_at(fit.posterior, at), fit.run, fit.versions)


def posterior_at(posterior: Posterior, at: Array) -> Posterior:
    """Some of the draws, counted across the chains, as one chain."""
    return replace(
        posterior,
        draws={name: x[at][None] for name, x in posterior.values.items()},
        stats={name: x.reshape(1, -1)[:, at] for name, x in posterior.stats.items()},
    )


def as_list(names: Names) -> list[str]:
    if names is None:
        return []
    is_one = isinstance(names, str) or not isinstance(names, Iterable)
    return [str(names)] if is_one else [level_text(name) for name in names]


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


def column(frame: pd.DataFrame, name: str) -> pd.Series:
    """A column, with its rows numbered from 0."""
    require_column(frame, name)
    return frame[name].reset_index(drop=True)


def is_numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf"


def level_text(level: Any) -> str:
    return label(float(f"{level:.15g}")) if isinstance(level, float) else str(level)


def quarters(values: pd.Series) -> tuple[list[str], Array] | None:
    """For numbers too many to be levels: their quarters' names, and the edges between those."""
    if not is_numeric(values) or values.nunique() <= _MOST_VALUES or not (values % 1).any():
        return None
    edges = np.unique(values.astype(float).quantile(np.linspace(0, 1, 5)))
    digits = next(d for d in range(3, 18) if len({f"{e:.{d}g}" for e in edges}) == len(edges))
    return [f"{a:.{digits}g} to {b:.{digits}g}" for a, b in pairwise(edges)], edges[1:-1]


def _levels(values: pd.Series) -> pd.Series:
    if not (cut := quarters(values)):
        return values
    return pd.cut(values.astype(float), [-np.inf, *cut[1], np.inf], labels=cut[0])


def cells(frame: pd.DataFrame, by: Names, usable: Array) -> dict[str, Array]:
    """The usable rows of each combination of some columns' levels; with no column, all under ""."""
    at, names = np.flatnonzero(usable), as_list(by)
    if not names:
        return {"": at}
    keys = pd.DataFrame({name: _levels(column(frame, name).iloc[at]) for name in names})
    found = {
        ":".join(map(level_text, level)): rows.index.to_numpy()
        for level, rows in keys.groupby(list(keys), observed=True, sort=True)
    }
    if not found:
        raise StangenError(
            f"'{':'.join(names)}' is missing on every row that is used.", fix="Name another column."
        )
    return found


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


def bins_of(x: Array, bins: int) -> Array:
    """Each value's bin, from 0: its own if values are few, and otherwise one of equal counts."""
    if np.unique(x).size > 2 * bins:
        x = np.searchsorted(np.quantile(x, np.linspace(0, 1, bins + 1)[1:-1]), x)
    return np.unique(x, return_inverse=True)[1]


def binned(values: Array, bins: Array, weights: Array) -> Array:
    """The weighted means of (..., rows) in each bin."""
    totals = [np.bincount(bins, row * weights) for row in values.reshape(-1, bins.size)]
    return np.asarray(np.reshape(totals, (*values.shape[:-1], -1)) / np.bincount(bins, weights))
