"""What is left out of a Markov mixture is predicted from the rows on both sides of it."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.library.special import log_sum
from stangen.numeric.chains import Filter
from stangen.numeric.states import TableScope


@np.errstate(all="ignore")
def given_rest_of_chain(table: TableScope, outcome: Outcome, unit: Array, hidden: Array) -> Array:
    """(draws, rows) that add up, within each unit, to its log density given the other rows.

    The `hidden` rows are never among those, and the chain steps through them.
    """
    whole = Filter.of(table, outcome)
    at, sequence = whole.path.at, whole.path.is_first.cumsum() - 1
    own = np.flatnonzero(table.known_rows(outcome.needs)[at] & (unit[at] >= 0))
    is_seen, found = ~hidden[at], np.zeros((table.draws, table.size))
    # A cell is what one unit has of one sequence.
    key = sequence[own] * (unit.max() + 1) + unit[at][own]
    _, first, cell = np.unique(key, return_index=True, return_inverse=True)
    if first.size == own.size:
        weights = whole.given(is_seen).given_the_others()
        found[:, at[own]] = log_sum(weights + whole.log_densities)[:, own]
        return found
    of_cell = sequence[own[first]]
    turns = np.arange(first.size) - np.searchsorted(of_cell, of_cell)
    if not turns.any():
        found[:, at] = whole.log_likelihood()
        return found
    # Sequences are independent, so one cell of each is left out at a time.
    for turn in range(turns.max() + 1):
        is_out = np.isin(np.arange(at.size), own[turns[cell] == turn])
        gains = whole.given(is_seen | is_out).log_likelihood()
        gains = gains - whole.given(is_seen & ~is_out).log_likelihood()
        totals = np.add.reduceat(gains, np.flatnonzero(whole.path.is_first), axis=1)
        found[:, at[own[first[turns == turn]]]] = totals[:, of_cell[turns == turn]]
    return found
