"""How much of a recorded column a recorded outcome explains, beyond what was known before it."""

import itertools

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir.arrays import Array
from stangen.numeric.rows import distinct_rows

_MOST_ROWS = 20_000
MOST_LEVELS = 12
"""A column with more values than this is taken for a measurement."""
_BINS = 20
_MOST_FEATURES = 40
_MEMORIES = (0.5, 0.2, 0.05)
"""The rates of the running means that stand for a sequence's history."""
_BY_CHANCE = 1e-4
_FEWEST_SPARE = 14
"""Residual degrees of freedom. With fewer, a column of labels fits exactly by chance too often."""
_LEAST_OTHERS = 5
"""So many rows must have another outcome than is usual for their cues."""


def in_order(bound: Bound) -> Array:
    """The first rows, sequence by sequence; with no sequence, as the table has each group's."""
    spec, columns = bound.layout.spec, bound.table.columns
    keys = [*spec.groupings[0].columns] if spec.groupings else []
    if spec.sequence and {spec.sequence.order, *spec.sequence.within} <= columns.keys():
        keys = [*spec.sequence.within, spec.sequence.order]
    ranked = np.lexsort([np.arange(bound.rows.size), *(columns[key].values for key in keys[::-1])])
    return np.asarray(ranked[:_MOST_ROWS])


def is_settled_by(column: Array, outcome: Array, cues: list[Array]) -> bool:
    """Whether some cues give the column exactly, on many rows whose outcomes still differ.

    The pair on offer is such a column, although the option that was chosen gives it too.
    """
    is_there = np.isfinite(column) & np.isfinite(outcome)
    x, y = column[is_there], _coarse(outcome, MOST_LEVELS)[is_there]
    keys = [np.nan_to_num(cue[is_there], nan=np.inf) for cue in cues]
    few = [key for key in keys if 2 * np.unique(key).size <= key.size]
    for some in [*([key] for key in few), *itertools.combinations(few[:MOST_LEVELS], 2), few]:
        cell, first = distinct_rows([*some], x.size)
        if np.array_equal(x[first][cell], x):
            pairs = distinct_rows([cell, y], x.size)[0]
            usual = np.zeros(first.size)
            np.maximum.at(usual, cell, np.bincount(pairs)[pairs])
            if x.size - usual.sum() >= _LEAST_OTHERS:
                return True
    return False


def share_on_own_row(column: Array, outcome: Array, before: list[Array]) -> float:
    """Given the columns that came before the outcome, and the history of both.

    A learner's choices track an opponent's moves, but only through the moves already seen. What
    follows from a choice depends on that very choice, perhaps in another way for each cue.
    """
    y, x = _features(outcome), _features(column)
    cues = np.column_stack([np.ones(len(y)), *map(_features, before)])[:, :_MOST_FEATURES]
    crossed = (y[:, :, None] * cues[:, None, :]).reshape(len(y), -1)[:, : 2 * _MOST_FEATURES]
    known = np.column_stack([cues, _history(np.column_stack([x, y]))])
    is_there = np.isfinite(column) & np.isfinite(outcome)
    return _share(x[is_there], known[is_there], crossed[is_there])


def share_within_cells(
    column: Array, outcome: Array, others: list[Array], *, least_rows: int = 1
) -> float:
    """Given every combination of some other columns: for a function of them and of the outcome.

    It is 0 if the cells hold fewer than `least_rows` on average, where chance explains much.
    """
    is_there = np.isfinite(column) & np.isfinite(outcome)
    x, cells = _features(column)[is_there], [_coarse(other, 2)[is_there] for other in others]
    before, spare_before = _within(x, cells)
    after, spare = _within(x, [*cells, _coarse(outcome, _BINS)[is_there]])
    if len(x) < least_rows * (len(x) - spare):
        return 0.0
    return _adjusted_share(before, after, spare_before - spare, spare)


def share_on_earlier_row(column: Array, outcome: Array, lag: int) -> float:
    """Given the outcome on the rows around it, which a slowly changing cue predicts as well."""
    # The bins catch any function of a measurement, roughly; its own value catches a copy exactly.
    y = np.column_stack([_features(outcome), _features(_coarse(outcome, MOST_LEVELS))])
    x = _features(column)
    others = (lag - 1, lag + 1, 0)
    around = (np.roll(y, other, axis=0) for other in others)
    known = np.column_stack([np.ones(len(y)), *around])
    is_there = np.isfinite(column) & np.isfinite(np.roll(outcome, lag))
    # Beside a missed trial, the row stands in for it. Such rows count only if there are few others.
    is_whole = is_there & np.all([np.isfinite(np.roll(outcome, other)) for other in others], axis=0)
    is_there = is_whole if 4 * is_whole.sum() >= is_there.sum() else is_there
    return _share(x[is_there], known[is_there], np.roll(y, lag, axis=0)[is_there])


def _coarse(values: Array, bins: int) -> Array:
    """A measurement in equally full bins; in two, by its sign."""
    there = values[np.isfinite(values)]
    if np.unique(there).size <= MOST_LEVELS:
        return values
    edges = [0.0] if bins == 2 else np.quantile(there, np.linspace(0, 1, bins + 1)[1:-1])
    return np.where(np.isfinite(values), np.digitize(values, edges, right=True), np.nan)


def _within(x: Array, keys: list[Array]) -> tuple[Array, int]:
    """Each column's sum of squares within cells, and its degrees of freedom."""
    index, first = distinct_rows([np.nan_to_num(key, nan=np.inf) for key in keys], len(x))
    means = np.zeros((first.size, x.shape[1]))
    np.add.at(means, index, x / np.bincount(index)[index, None])
    return ((x - means[index]) ** 2).sum(axis=0), len(x) - first.size


def _features(values: Array) -> Array:
    """A few levels as indicators; a measurement as itself and its sign. Missing cells are 0."""
    levels = np.unique(values[np.isfinite(values)])
    if levels.size <= MOST_LEVELS:
        return np.asarray(values[:, None] == levels[1:], dtype=float)
    values = np.where(np.isfinite(values), values, np.median(levels))
    return np.column_stack([(values - values.mean()) / values.std(), values > 0])


def _history(features: Array) -> Array:
    import pandas as pd

    earlier = pd.DataFrame(features).shift(1, fill_value=0.0)
    return np.column_stack([earlier, *(earlier.ewm(alpha=rate).mean() for rate in _MEMORIES)])


def _share(x: Array, known: Array, added: Array) -> float:
    """Of what `known` leaves of x, the share that `added` explains."""
    if not (x.size and added.size):
        return 0.0
    before, rank = _left_over(x, known)
    after, full_rank = _left_over(x, np.column_stack([known, added]))
    return _adjusted_share(before, after, full_rank - rank, len(x) - full_rank)


def _adjusted_share(before: Array, after: Array, gained: int, spare: int) -> float:
    """The largest share by which a sum of squares falls, given the degrees of freedom.

    It is 0 where chance could explain the fall.
    """
    from scipy.special import fdtrc

    is_open = before > 1e-9 * spare
    if gained < 1 or spare < _FEWEST_SPARE or not is_open.any():
        return 0.0
    before, after = before[is_open], np.maximum(after[is_open], 1e-12 * before[is_open])
    ratio = ((before - after) / gained) / (after / spare)
    shares = 1 - (after / spare) / (before / (spare + gained))
    is_real = fdtrc(gained, spare, ratio.clip(0)) < _BY_CHANCE / ratio.size
    return float(np.max(shares, where=is_real, initial=0.0))


def _left_over(x: Array, basis: Array) -> tuple[Array, int]:
    """Each column's residual sum of squares, and the rank of the basis."""
    weights, _, rank, _ = np.linalg.lstsq(basis, x, rcond=1e-9)
    return ((x - basis @ weights) ** 2).sum(axis=0), int(rank)
