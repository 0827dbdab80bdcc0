"""Each unit's log-likelihood, given the parameters and all other units.

That is the sum over its rows, but in a mixture by group or a Markov mixture, where the other rows
also say which family the unit is from.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.library.special import log_sum
from stangen.numeric.chains import Filter
from stangen.numeric.chunking import cells_per_draw
from stangen.numeric.likelihood import (
    group_log_joint,
    log_likelihood,
    log_weight,
    margin_log_likelihood,
    scored_rows,
)
from stangen.numeric.rows import Rows
from stangen.numeric.states import TableScope
from stangen.posterior.draws import Posterior


def unit_log_likelihoods(posterior: Posterior, rows: Rows, unit: Array, hidden: Array) -> Array:
    """(draws, units). `unit` numbers each row's, and no unit is given the `hidden` rows."""
    layout, parts = posterior.layout, []
    for values in posterior.chunks(cells_per_draw(layout.spec, rows)):
        scope = TableScope(layout, rows, values)
        chained = [outcome for outcome in layout.spec.scored if outcome.chain]
        by_row = log_likelihood(scope, without=[outcome.name for outcome in chained])
        total = _sums(
            sum((_given_rest_of_chain(scope, o, unit, hidden) for o in chained), by_row), unit
        )
        for outcome in layout.spec.scored:
            if outcome.by and (at := scored_rows(scope, outcome)).size:
                # A row's equal share of its group's total gives way to the conditional density.
                shares = _sums(margin_log_likelihood(scope.subset(at), outcome), unit[at])
                conditional = _given_rest_of_group(scope, outcome, at, unit[at], hidden[at])
                total[:, : shares.shape[1]] += conditional - shares
        parts.append(total)
    return np.concatenate(parts)


@np.errstate(all="ignore")
def _given_rest_of_group(
    table: TableScope, outcome: Outcome, at: Array, unit: Array, hidden: Array
) -> Array:
    """The rest of a group, but for its hidden rows, says which family a unit is likely from."""
    assert outcome.by
    scope, group = table.subset(at), table.rows.groups[outcome.by][at]
    shape = (scope.draws, scope.size)
    weights = np.stack(
        [np.broadcast_to(scope.value(log_weight(c)), shape) for c in outcome.components]
    )
    by_row = group_log_joint(scope, replace(outcome, by=None))[1] - weights
    _, first, cell = np.unique(
        unit * (group.max() + 1) + group, return_index=True, return_inverse=True
    )
    group = np.unique(group, return_inverse=True)[1]
    # Rows that a family cannot produce are counted apart, since -inf cannot be subtracted.
    possible = np.isfinite(by_row)
    both = np.stack([np.where(possible, by_row, 0), ~possible])
    rest = _sums(both * ~hidden, group)[..., group[first]] - _sums(both * ~hidden, cell)
    with_unit, without = (
        np.logaddexp.reduce(np.where(impossible > 0, -np.inf, total + weights[..., first]))
        for total, impossible in (rest + _sums(both, cell), rest)
    )
    return _sums(with_unit - without, unit[first])


@np.errstate(all="ignore")
def _given_rest_of_chain(table: TableScope, outcome: Outcome, unit: Array, hidden: Array) -> Array:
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


def indicators(index: Array) -> sparse.csr_array:
    """(rows, levels), with a 1 at each row's level; -1 is in none."""
    at = np.flatnonzero(index >= 0)
    return sparse.csr_array((np.ones(at.size), (at, index[at])), (index.size, index.max() + 1))


def _sums(values: Array, index: Array) -> Array:
    """Adds up the last axis within each level of an index."""
    flat = values.reshape(-1, values.shape[-1]) @ indicators(index)
    return np.asarray(flat).reshape(*values.shape[:-1], -1)
