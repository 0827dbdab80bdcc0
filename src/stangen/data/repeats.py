"""Refuses an outcome that is one value for each subject, copied onto all of the subject's rows."""

from collections.abc import Iterator

import numpy as np

from stangen.data.learning import Bound
from stangen.errors import StangenError
from stangen.evaluate.rows import distinct_rows
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.ir.writing import column_text

_BY_CHANCE = 1e-6
"""Below this chance that independent rows would tie so, they are taken to be copies."""
_FEWEST_RUNS = 5


def refuse_repeated_values(bound: Bound, outcome: Outcome) -> None:
    if isinstance(outcome.additions.get("weights"), ex.Number) or outcome.by:
        return
    weights = bound.weights(outcome)
    at = np.flatnonzero(weights)
    if not at.size:
        return
    y = bound.scope().by_row(outcome.response)[at]
    tying = ((np.unique(y, return_counts=True)[1] / y.size) ** 2).sum()
    for columns in [*_groupings(bound), *_identifiers(bound, outcome, y, at)]:
        index, first = distinct_rows([bound.table.columns[c].values[at] for c in columns], y.size)
        is_constant = (index >= 0).all() and (y == y[first][index]).all()
        # Weights may already share one observation among a level's rows.
        counts_twice = is_constant and (np.bincount(index, weights[at]) > 1.001).any()
        if counts_twice and tying ** (y.size - first.size) < _BY_CHANCE:
            name, unit = outcome.name, ":".join(columns)
            raise StangenError(
                f"'{name}' has one value for each '{unit}', repeated on all of its rows. That is "
                f"{first.size:,} observations, and they would be counted as {y.size:,}.",
                outcome.span,
                f"To score it once, leave it empty on all but one row of each:\n"
                f"  data[{name!r}] = data[{name!r}].mask(data.duplicated({list(columns)!r}))\n"
                f"If every row is an observation, say so: {column_text(name)} | weights(1)",
            )


def _groupings(bound: Bound) -> list[tuple[str, ...]]:
    """The model's own groups, and its sequences."""
    spec = bound.layout.spec
    found = [group.columns for group in spec.groupings]
    return [*found, spec.sequence.within] if spec.sequence and spec.sequence.within else found


def _identifiers(bound: Bound, outcome: Outcome, y: Array, at: Array) -> Iterator[tuple[str]]:
    """The columns that change just where a measurement does, in a table with a row for each trial.

    A table that is sorted by the measurement, or whose rows are whole copies, has no such trials.
    """
    changes = np.diff(y) != 0
    steps = np.diff(y)[changes]
    is_sorted = (steps > 0).all() or (steps < 0).all()
    if outcome.family.support.is_discrete or is_sorted:
        return
    if not _FEWEST_RUNS <= steps.size + 1 <= y.size / 2:
        return
    moves = {
        name: np.diff(np.nan_to_num(column.values[at], nan=-1e300)) != 0
        for name, column in bound.table.columns.items()
    }
    if any((moved & ~changes).sum() > y.size / 4 for moved in moves.values()):
        for name, moved in moves.items():
            if name != outcome.name and moved[changes].all() and moved.sum() < y.size / 2:
                yield (name,)
