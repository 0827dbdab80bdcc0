"""How two outcomes go together, in the data and in replicates."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from stangen.analysis.checks.family_statistics import per_trial
from stangen.analysis.checks.grouping import Members
from stangen.analysis.checks.replication import Replication
from stangen.analysis.checks.residual_ranks import mid_ranks, residuals
from stangen.analysis.checks.samples import Replicates, Sample, decision_names, level_names
from stangen.analysis.options import Names
from stangen.analysis.rows.weights import average
from stangen.ir.arrays import Array

RANK, RESIDUAL = "rank correlation", "residual correlation"
BINS = 5
_NO_VARIANCE = 1e-20
"""Of ranks from 0 to 1. Rounding leaves less than this."""


@dataclass(frozen=True, eq=False)
class Points:
    """Data sets of two outcomes, each array as (sets, rows)."""

    x: Array
    y: Array
    weights: Array
    x_residuals: Array
    y_residuals: Array

    def take(self, at: Array | slice, is_member: Array) -> "Points":
        """Some rows, of which each data set counts those that are members."""
        weights, ranks = self.weights[:, at] * is_member, (self.x_residuals, self.y_residuals)
        arrays = (self.x[:, at], self.y[:, at], weights, *(x[:, at] for x in ranks))
        return Points(*np.broadcast_arrays(*arrays))

    def correlation(self, kind: str) -> Array:
        """Of each data set; NaN if either outcome has only one value in it."""
        if kind == RANK:
            x, y = mid_ranks(self.x, self.weights), mid_ranks(self.y, self.weights)
            return _pearson(x, y, self.weights)
        both_vary = _varies(self.x, self.weights) & _varies(self.y, self.weights)
        found = _pearson(self.x_residuals, self.y_residuals, self.weights)
        return np.where(both_vary, found, np.nan)

    def trend(self, levels: Collection[float], share_of: float | None) -> Array:
        """The mean of y, or one value's share, at each level of x or else in each fifth of it."""
        x = self.x if levels else np.ceil(BINS * mid_ranks(self.x, self.weights)) - 1
        y = self.y if share_of is None else self.y == share_of
        return np.stack([average(y, self.weights * (x == k)) for k in levels or range(BINS)], 1)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two outcomes. A row counts as often as it does for both."""

    first: Replicates
    second: Replicates
    at: Array
    """Which of their rows the points are."""
    observed: Points | None
    drawn: Points
    kinds: tuple[str, ...]
    """The correlations that a check compares, the most telling last."""
    weakened: Array
    """The outcomes' rows where a censored value was filled in without the copula."""

    @property
    def name(self) -> str:
        return f"{self.first.name}, {self.second.name}"

    @property
    def is_weakened(self) -> bool:
        """Whether the data would seem less related than it is."""
        return bool(self.weakened[self.at].any())

    def compared(self, statistic: Callable[[Points], Array]) -> tuple[Array | None, Array]:
        """In the data, unless censoring hides it there, and in each replicate."""
        observed = statistic(self.observed) if self.observed else None
        if observed is not None and self.is_weakened:
            observed = np.full_like(observed, np.nan)
        return observed, statistic(self.drawn)

    def correlations(self, kind: str) -> tuple[Array | None, Array]:
        return self.compared(lambda points: points.correlation(kind))

    def split(self, levels: dict[str, Members]) -> dict[str, "Pair"]:
        """A whole pair's part in each level where it has rows."""
        parts = {name: self._take(m.at, m.observed, m.drawn) for name, m in levels.items()}
        return {name: part for name, part in parts.items() if part._has_rows()}

    def by_decision(self) -> dict[str, "Pair"]:
        """Each data set's rows of each decision; with none, all rows under ""."""
        parts = {"": self}
        for rows in (self.first, self.second):
            if not rows.outcome.decision:
                continue
            in_data, drawn = (rows.observed or rows.drawn).decisions, rows.drawn.decisions
            assert in_data is not None and drawn is not None
            names = decision_names(rows.outcome)
            parts = {
                f"{before}, {rows.outcome.decision} {name}".removeprefix(", "): part._take(
                    slice(None), in_data[:, self.at] == level, drawn[:, self.at] == level
                )
                for before, part in parts.items()
                for level, name in names.items()
            }
        return {name: part for name, part in parts.items() if part._has_rows()}

    def _take(self, at: Array | slice, in_data: Array, in_replicates: Array) -> "Pair":
        observed = self.observed and self.observed.take(at, in_data)
        drawn = self.drawn.take(at, in_replicates)
        return replace(self, at=self.at[at], observed=observed, drawn=drawn)

    def _has_rows(self) -> bool:
        return any(points.weights.any() for points in (self.observed, self.drawn) if points)


def pairs(replication: Replication, outcomes: Sequence[Replicates]) -> Iterator[Pair]:
    """Those that share some rows."""
    copula, ranks = replication.asked.spec.copula, cache(partial(residuals, replication))
    for a, b in itertools.combinations(outcomes, 2):
        at, is_shared = np.arange(a.weights.size), (a.weights > 0) & (b.weights > 0)
        if not is_shared.any():
            continue
        in_data, in_replicates = zip(ranks(a), ranks(b), strict=True)
        observed = None
        if a.observed and b.observed:
            observed = _points(a, b, (a.observed, b.observed), in_data)
        drawn = _points(a, b, (a.drawn, b.drawn), in_replicates)
        weakened = np.zeros(at.size, dtype=bool)
        for rows in (a, b):
            weakened |= (rows.censoring != 0) & (rows.is_filled_in and rows.outcome.name in copula)
        yield Pair(a, b, at, observed, drawn, _kinds(replication, a, b), weakened & is_shared)


def _points(
    a: Replicates, b: Replicates, samples: Sequence[Sample], ranks: Sequence[Array]
) -> Points:
    x, y = samples
    arrays = (per_trial(a, x), per_trial(b, y), np.minimum(x.weights, y.weights), *ranks)
    return Points(*np.broadcast_arrays(*arrays))


def checked_pairs(replication: Replication) -> Iterator[Pair]:
    """Those that have a correlation to compare: the copula's first, in its order."""
    known = replication.outcomes
    names = dict.fromkeys([*replication.asked.spec.copula, *known])
    outcomes = [known[name] for name in names if name in known]
    # The columns of one outcome make no pair, and their residuals take time.
    if len({_owner(replication, rows) for rows in outcomes}) > 1:
        yield from (pair for pair in pairs(replication, outcomes) if pair.kinds)


def pair_levels(replication: Replication, by: Names) -> dict[str, Members]:
    """The levels of `by`, with bins that are the same for every pair."""
    is_scored = [rows.weights > 0 for rows in replication.outcomes.values()]
    return replication.levels(by, np.any(is_scored, axis=0))


def spread(parts: Collection[Pair], kind: str) -> tuple[Array | None, Array]:
    """The sd of the levels' correlations, each by the weight of its rows.

    Among many levels some miss their intervals by chance, and this one number tests them all.
    """

    def with_weight(points: Points) -> Array:
        found = points.correlation(kind)
        return np.stack([found, points.weights.sum(axis=1) * ~np.isnan(found)])

    def sd(levels: Sequence[Array | None]) -> Array:
        values, weights = np.stack([x for x in levels if x is not None], axis=-1)
        variance = average((values - average(values, weights)[:, None]) ** 2, weights)
        return np.where((weights > 0).sum(axis=1) > 1, np.sqrt(variance), np.nan)

    observed, drawn = zip(*(part.compared(with_weight) for part in parts), strict=True)
    # A level that censoring hides has NaN for its weight, and so hides the sd.
    return None if observed[0] is None else sd(observed), sd(drawn)


def has_order(rows: Replicates) -> bool:
    return rows.outcome.family.support.kind != "nominal" or len(level_names(rows.outcome)) == 2


def _owner(replication: Replication, rows: Replicates) -> str:
    return replication.asked.spec.outcome(rows.outcome.name).name


def _kinds(replication: Replication, a: Replicates, b: Replicates) -> tuple[str, ...]:
    """A model without a copula also makes a claim about pairs: that nothing else relates them."""
    is_joined = {a.outcome.name, b.outcome.name} <= {*replication.asked.spec.copula}
    are_peers = _owner(replication, a) != _owner(replication, b) and a.outcome.per == b.outcome.per
    # Under the priors a row's replicates differ by their parameters, more than by their noise.
    has_residuals = has_order(a) and has_order(b) and not replication.asked.is_prior
    is_compared = {RANK: is_joined, RESIDUAL: has_residuals and (is_joined or are_peers)}
    return tuple(kind for kind in is_compared if is_compared[kind])


@np.errstate(all="ignore")
def _pearson(x: Array, y: Array, weights: Array) -> Array:
    x, y = (ranks - average(ranks, weights)[:, None] for ranks in (x, y))
    of_x, of_y = average(x**2, weights), average(y**2, weights)
    found = average(x * y, weights) / np.sqrt(of_x * of_y)
    return np.where(np.minimum(of_x, of_y) > _NO_VARIANCE, found, np.nan)


def _varies(values: Array, weights: Array) -> Array:
    counted = np.where(weights > 0, values, np.nan)
    return np.asarray(np.fmin.reduce(counted, axis=1) < np.fmax.reduce(counted, axis=1))
