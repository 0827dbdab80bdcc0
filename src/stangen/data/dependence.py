"""How much of a recorded column a recorded outcome explains, beyond what was known before it."""

import numpy as np

from stangen.evaluate.rows import Rows
from stangen.ir.arrays import Array

_MOST_ROWS = 20_000
_MOST_LEVELS = 12
"""A column with more values than this is taken for a measurement."""
_MOST_FEATURES = 40
_MEMORIES = (0.5, 0.2, 0.05)
"""The rates of the running means that stand for a sequence's history."""
_BY_CHANCE = 1e-4


def in_order(rows: Rows) -> Array:
    """The first rows, sequence by sequence, or else as the table has them."""
    order = rows.order
    ranked = np.lexsort((order.position, order.sequence)) if order else np.arange(rows.size)
    return np.asarray(ranked[:_MOST_ROWS])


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


def share_on_last_row(column: Array, outcome: Array) -> float:
    """Given the outcome on this row and the next, which a slowly changing cue predicts as well."""
    y, x = _features(outcome), _features(column)
    known = np.column_stack([np.ones(len(y)), y, np.roll(y, -1, axis=0)])
    is_there = np.isfinite(column) & np.isfinite(np.roll(outcome, 1))
    return _share(x[is_there], known[is_there], np.roll(y, 1, axis=0)[is_there])


def _features(values: Array) -> Array:
    """A few levels as indicators; a measurement as itself and its sign. Missing cells are 0."""
    levels = np.unique(values[np.isfinite(values)])
    if levels.size <= _MOST_LEVELS:
        return np.asarray(values[:, None] == levels[1:], dtype=float)
    values = np.where(np.isfinite(values), values, np.median(levels))
    return np.column_stack([(values - values.mean()) / values.std(), values > 0])


def _history(features: Array) -> Array:
    import pandas as pd

    earlier = pd.DataFrame(features).shift(1, fill_value=0.0)
    return np.column_stack([earlier, *(earlier.ewm(alpha=rate).mean() for rate in _MEMORIES)])


def _share(x: Array, known: Array, added: Array) -> float:
    """The adjusted share of what `known` leaves of x that `added` explains; 0 if by chance."""
    from scipy.special import fdtrc

    if not (x.size and added.size):
        return 0.0
    before, rank = _left_over(x, known)
    after, full_rank = _left_over(x, np.column_stack([known, added]))
    gained, spare = full_rank - rank, len(x) - full_rank
    is_open = before > 1e-9 * len(x)
    if gained < 1 or spare < 1 or not is_open.any():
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
