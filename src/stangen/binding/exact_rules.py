"""Finds a column that was computed from an outcome within subjects, conditions or the like.

Each subject's quartiles of the response time are one. Over the whole table they look like a noisy
predictor. But within a subject they obey a rule without one exception, as no predictor does.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.dependence import MOST_LEVELS, in_order
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.library.special import sp

_BY_CHANCE = 1e-6
_LEAST_ROWS = 5
_MOST_CELLS = 40
"""So many cells of a split are looked at."""
_NEARLY_ALL = 0.9
_UNRELATED = 0.2
"""The share of a column that the outcome may explain in the cells that have no rule."""


def follows_exactly(
    bound: Bound,
    name: str,
    outcome: Outcome,
    source: str,
    cues: list[Array],
    selected: Array | None = None,
) -> bool:
    """Whether a column is a function of `source`, a column of the outcome, in some split's cells.

    `cues` are what was known before the outcome, on the rows `in_order`. Only the `selected` rows
    of the table count, if those are given.
    """
    spec, at = bound.layout.spec, in_order(bound)
    table = {other: column.values[at] for other, column in bound.table.columns.items()}
    column, y = table[name], table[source]
    is_there = np.isfinite(column) & np.isfinite(y) & (True if selected is None else selected[at])
    is_there &= ~are_copies([*table.values()])
    column, y = column[is_there], y[is_there]
    if np.unique(column).size < 2:
        return False

    groups = [group.columns for group in spec.groupings]
    groups += [spec.sequence.within] if spec.sequence else []
    units = [[table[key][is_there] for key in keys if key in table] for keys in groups]
    cues = [cue[is_there] for cue in cues]
    labels = []
    # Any two of a choice, its target and its accuracy give the third. So only an amount is
    # searched within the columns that the model says nothing about.
    if np.unique(y).size > 2 and outcome.family.support.kind != "nominal":
        others = (x[is_there] for other, x in table.items() if other not in (name, source))
        labels = [x for x in others if 1 < np.unique(x).size <= y.size / _LEAST_ROWS]
    if any(_recodes(column, cue) for cue in cues):
        return False
    return any(_has_rule(column, y, cells) for cells in _splits(units, cues, labels, y.size))


def are_copies(columns: list[Array]) -> Array:
    """The rows that repeat an earlier one, where some column shows that trials are never alike."""
    size = columns[0].size
    first = np.unique(_numbered(columns, size), return_index=True)[1]
    is_telling = any(np.unique(x).size >= _NEARLY_ALL * first.size for x in columns)
    return np.asarray(is_telling & ~np.isin(np.arange(size), first))


def _recodes(column: Array, cue: Array) -> bool:
    """Whether the column has one value for each of a cue's, as a visit's number has for its day."""
    values, first, places = np.unique(cue, return_index=True, return_inverse=True)
    return 2 * values.size <= cue.size and np.array_equal(column[first][places], column)


def _splits(
    units: list[list[Array]], cues: list[Array], labels: list[Array], size: int
) -> Iterator[Array]:
    """Each row's cell: by a group, by one cue or all, by another column, and by these together."""
    cues = [cue if np.unique(cue).size <= MOST_LEVELS else np.sign(cue) for cue in cues]
    choices = (units, [*([cue] for cue in cues), cues], [[label] for label in labels])
    numbered = ([_numbered(keys, size) for keys in [[], *choice]] for choice in choices)
    distinct = ({cells.tobytes(): cells for cells in each}.values() for each in numbered)
    for unit, cue, label in itertools.product(*distinct):
        yield (unit * size + cue) * size + label


def _numbered(keys: list[Array], size: int) -> Array:
    """Each row's combination of the keys, from 0. To be missing is one more value."""
    found = np.zeros(size, dtype=np.int64)
    for key in keys:
        places = np.unique(key, return_inverse=True)[1]
        found = np.unique(found * size + places, return_inverse=True)[1]
    return found


def _has_rule(column: Array, y: Array, cells: Array) -> bool:
    """In nearly all cells; or in most, if the others show no relation, as when no answer is right.

    A strong predictor also has cells without an exception, but it is strong in the others too.
    """
    names, sizes = np.unique(cells, return_counts=True)
    names = names[sizes >= _LEAST_ROWS]
    names = names[:: max(1, math.ceil(names.size / _MOST_CELLS))]
    members = [np.flatnonzero(cells == name) for name in names]
    members = [at for at in members if np.ptp(column[at]) > 0]
    total = sum(at.size for at in members)
    # Each cell might have been one of those that obey, or not.
    log_chance, exceptions = len(members) * np.log(2), np.zeros(0, dtype=int)
    for at in members:
        if (own := _log_chance_of_rule(column[at], y[at])) is not None:
            log_chance += own
        elif (exceptions := np.r_[exceptions, at]).size > total / 2:
            return False
    if log_chance > np.log(_BY_CHANCE) or _is_schedule(column, members):
        return False
    if exceptions.size <= (1 - _NEARLY_ALL) * total:
        return True
    return _related_share(column[exceptions], y[exceptions], cells[exceptions]) < _UNRELATED


def _log_chance_of_rule(column: Array, y: Array) -> float | None:
    """That a shuffled column would be as simple a function of y. None if it is no simple one."""
    order = np.argsort(y)
    steps, is_tied = np.diff(column[order]), np.diff(y[order]) == 0
    if steps[is_tied].any():
        return None
    counts, values = np.unique(column, return_counts=True)[1], y.size - is_tied.sum()
    directions = np.sign(steps[steps != 0])
    turns = np.count_nonzero(np.diff(directions))
    log_ways = []
    if turns == 0:  # a z-score, or numbered bins
        log_ways.append(np.log(2))
    if turns == 1:  # a mark of outliers at both ends
        log_ways.append(np.log(2) + np.log(counts + 1).sum())
    if directions.size + 1 == counts.size <= y.size / 2:  # named bins
        log_ways.append(sp.gammaln(counts.size + 1))
    if values <= y.size / 2:  # any recoding of a few values
        log_ways.append(values * np.log(counts.size))
    log_shuffles = sp.gammaln(y.size + 1) - sp.gammaln(counts + 1).sum()
    return float(min(log_ways) - log_shuffles) if log_ways else None


def _is_schedule(column: Array, members: list[Array]) -> bool:
    """The cells have the same values, once each: the days on which something steadily grew."""
    used = column[np.concatenate(members)]
    is_once = all(np.unique(column[at]).size == at.size for at in members)
    return is_once and 2 * np.unique(used).size <= used.size


def _related_share(column: Array, y: Array, cells: Array) -> float:
    """The squared correlation within a cell, beyond chance, averaged over the rows."""
    shares = np.zeros(y.size)
    for at in (cells == name for name in np.unique(cells)):
        if np.ptp(y[at]) > 0:
            shares[at] = np.corrcoef(column[at], y[at])[0, 1] ** 2 - 1 / (at.sum() - 1)
    return float(shares.mean())
