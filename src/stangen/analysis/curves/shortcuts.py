"""Makes an averaging quick enough for the many conditions of a curve.

Rows that are alike are merged, a long table is sampled, and the conditions share one pass over the
draws. Only the sampling changes a mean, and the averaging's method then says so.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.columns import columns_moving_states
from stangen.analysis.means.averaging import Averaging, averages
from stangen.analysis.options import generator
from stangen.analysis.progress import Tick
from stangen.analysis.rows.conditions import Condition
from stangen.analysis.rows.interventions import with_values
from stangen.analysis.rows.prediction_rows import PredictionRows, some_draws
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.numeric.expectations import NeedsSimulationError
from stangen.numeric.rows import alike_rows
from stangen.numeric.states import TableScope

_MOST_ROWS = 100_000
"""Conditions times the rows that each is averaged over."""
_FEWEST_ROWS = 50
_RANKING_DRAWS = 20


def with_shortcuts(averaging: Averaging, wanted: Array) -> Averaging:
    """`wanted` is (conditions, cells), and the other means may be left as NaN.

    What is simulated keeps all its rows, since they average out its noise.
    """
    conditions = averaging.conditions.each()
    if _is_simulated(averaging):
        return averaging
    cells, weights = _merged(averaging)
    most, method = max(_FEWEST_ROWS, _MOST_ROWS // int(wanted.sum())), averaging.method
    if any(at.size > most for at in cells):
        ranks = _rough_means(averaging, conditions[len(conditions) // 2], cells)
        for number, at in enumerate(cells):
            if at.size > most:
                cells[number], counts = _spread_sample(at, weights[at], ranks[at], most)
                weights[cells[number]] = counts
        method += f", on {most:,} of each curve's rows"
    shorter = replace(averaging, cells=cells, weights=weights, method=method)
    return _InOnePass(**vars(shorter), wanted=wanted) if _shares_history(averaging) else shorter


@dataclass(frozen=True, eq=False, kw_only=True)
class _InOnePass(Averaging):
    """Each condition has copies of the rows, so states and memberships are computed only once."""

    wanted: Array

    @property
    def work(self) -> int:
        return math.prod(self.rows.posterior.shape)

    def means(self, tick: Tick | None = None, shifts: Mapping[str, float] | None = None) -> Array:
        assert not shifts
        each, pairs = self.conditions.each(), np.argwhere(self.wanted)
        conditions = [each[condition] for condition, _ in pairs]
        cells = [self.cells[cell] for _, cell in pairs]
        asked = replace(_copies(self, conditions, cells), rng=generator(self.seed), tick=tick)
        at, ends = np.concatenate(cells), np.cumsum([cell.size for cell in cells])
        copied = np.split(np.arange(at.size), ends[:-1])
        means = averages(asked, self.quantity, copied, self.weights[at])
        found = np.full((*means.shape[:2], *self.wanted.shape, *means.shape[3:]), np.nan)
        found[:, :, self.wanted] = means
        return found.reshape(*means.shape[:2], *(len(axis.levels) for axis in self.axes))


def _copies(
    averaging: Averaging, conditions: list[Condition], cells: list[Array]
) -> PredictionRows:
    """Each cell's rows under the condition that goes with it, and with their recorded history."""
    rows, sizes = averaging.rows, [cell.size for cell in cells]
    codes = {
        name: np.repeat([rows.rows.code(each.columns[name]) for each in conditions], sizes)
        for name in conditions[0].columns
    }
    held = {
        state: np.repeat([each.held(rows.rows)[state] for each in conditions], sizes)
        for state in conditions[0].states
    }
    copies = rows.copies(np.concatenate(cells), averaging.quantity.roots, held)
    return with_values(copies, codes, averaging.followers)


def _moving(averaging: Averaging) -> set[str]:
    return {*averaging.conditions.columns, *(follower.name for follower in averaging.followers)}


def _shares_history(averaging: Averaging) -> bool:
    """Whether the states are the same in every condition, and copies of rows can read them."""
    spec, roots = averaging.fit.compiled.spec, averaging.quantity.roots
    return not (_moving(averaging) & columns_moving_states(spec, roots, free=averaging.free))


def _is_simulated(averaging: Averaging) -> bool:
    try:
        row = _copies(averaging.exact(), averaging.conditions.each()[:1], [averaging.cells[0][:1]])
        row = replace(row, posterior=some_draws(averaging.fit, 2).posterior)
        averages(row, averaging.quantity, [np.arange(1)], np.ones(1), repeats=0)
    except NeedsSimulationError:
        return True
    return False


def _merged(averaging: Averaging) -> tuple[list[Array], Array]:
    """One row of a cell for each combination of the other predictors, with the weight of all."""
    spec, quantity, rows = averaging.fit.compiled.spec, averaging.quantity, averaging.rows.rows
    weights = averaging.weights.astype(float)
    if any(isinstance(p, ex.Read | ex.Position) for p in spec.walk(quantity.roots, history=False)):
        return list(averaging.cells), weights
    moving = _moving(averaging)
    if {*rows.slots} & {*spec.columns(quantity.roots)} - moving:
        return list(averaging.cells), weights
    columns = [ex.Column(name) for name in quantity.recorded(spec) if name not in moving]
    totals = [part for part in spec.walk(quantity.roots) if isinstance(part, ex.Total)]
    cells, recorded = [], rows.recorded([*columns, *totals])
    for at in averaging.cells:
        place, first = alike_rows((values[at] for values in recorded), at.size)
        cells.append(at[first])
        weights[at[first]] = np.bincount(place, averaging.weights[at])
    return cells, weights


def _rough_means(averaging: Averaging, condition: Condition, cells: list[Array]) -> Array:
    """Each row's mean under one condition, from a few draws."""
    at, few = np.concatenate(cells), some_draws(averaging.fit, _RANKING_DRAWS).posterior
    asked = replace(
        _copies(averaging, [condition], [at]), posterior=few, rng=generator(averaging.seed)
    )

    def last_level(scope: TableScope) -> Array:
        means = asked.expected(scope, averaging.quantity)
        return means if means.ndim == 2 else np.asarray(means[-1])

    found = np.zeros(averaging.weights.size)
    found[at] = asked.map(last_level)[0].mean(axis=0)
    return found


def _spread_sample(at: Array, weights: Array, ranks: Array, size: int) -> tuple[Array, Array]:
    """Rows evenly spaced in order of their means, and how often each was taken.

    They stand for all the rows far better than a random sample does.
    """
    order = np.argsort(ranks)
    shares = weights[order].cumsum() / weights.sum()
    taken = at[order[np.searchsorted(shares, (np.arange(size) + 0.5) / size)]]
    return np.unique(taken, return_counts=True)
