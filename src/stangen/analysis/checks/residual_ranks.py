"""Residuals for checks of pairs: a value's rank among those that its row could have had.

That takes out what the predictors explain, and needs no CDF. The data is treated as one more
replicate, so nothing but a misfit sets it apart. Another outcome on the row is a predictor too,
at its value in the same data set.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stangen.analysis.checks.replicate_scopes import replicate_scope
from stangen.analysis.checks.replication import Replication
from stangen.analysis.checks.samples import Replicates, Sample
from stangen.analysis.scales import has_categories
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.censoring import censoring_in_use
from stangen.numeric.column_margins import column_margin
from stangen.numeric.drawing import Drawer, Shared
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope
from stangen.numeric.supposing import scored_as

_REDRAWS = 20


def residuals(replication: Replication, rows: Replicates) -> tuple[Array, Array]:
    """In the data and in the replicates. A time is ranked among those of its decision."""
    asked, spec = replication.asked, replication.asked.spec
    read = {*spec.columns(rows.outcome.inputs, history=False)}
    earlier = {
        column: outcome
        for outcome in spec.outcomes
        for column in (*outcome.columns, *spec.marks(outcome))
        # The true values behind a replicate's measurements are not kept.
        if column in read and outcome.name in replication.drawn and not outcome.latent
        if outcome.name != spec.outcome(rows.outcome.name).name and not asked.is_prior
    }
    if not all(_has_few_values(outcome, column) for column, outcome in earlier.items()):
        return _among_redrawn(replication, rows)
    strata = [
        (asked.scope().by_row(scored_as(outcome, column))[None], replication.drawn[column])
        for column, outcome in earlier.items()
    ]
    return _among_replicates(rows, strata)


def _has_few_values(outcome: Outcome, column: str) -> bool:
    is_plain = column == outcome.name and "cens" not in outcome.additions
    return column == outcome.decision or (has_categories(outcome) and is_plain)


def _among_replicates(rows: Replicates, strata: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Among the row's replicates that agree in the `strata`: the data's codes, and their own."""
    samples = [sample for sample in (rows.observed, rows.drawn) if sample]
    sizes = [len(sample.values) for sample in samples]

    def pooled(parts: Sequence[Array | None]) -> Array:
        """(rows, sets), from an array for each of the samples."""
        pairs = zip(parts, samples, strict=True)
        return np.concatenate([np.broadcast_to(np.asarray(x), s.values.shape) for x, s in pairs]).T

    # The data counts as one set, however many times it was filled in.
    worth = np.repeat([1, sizes[0]], sizes) if rows.observed else np.ones(sizes[0], dtype=int)
    counts = worth * pooled([sample.weights > 0 for sample in samples])
    values = pooled([sample.values for sample in samples])
    codes = [pooled([seen, drawn] if rows.observed else [drawn]) for seen, drawn in strata]
    codes += [pooled([sample.decisions for sample in samples])] if rows.outcome.decision else []
    cells = np.zeros(values.shape)
    for own in codes:
        cells = cells * (np.nanmax(own, initial=0) + 1) + own
    has_cell = ~np.isnan(cells)
    # A missed trial has no decision, and is ranked among all.
    ranks = mid_ranks(values, counts) if (counts * ~has_cell).any() else np.zeros(values.shape)
    for cell in np.unique(cells[has_cell]):
        ranks = np.where(cells == cell, mid_ranks(values, counts * (cells == cell)), ranks)
    return ranks.T[: sizes[0]], ranks.T[-sizes[-1] :]


def _among_redrawn(replication: Replication, rows: Replicates) -> tuple[Array, Array]:
    """No two replicates share a measurement, so each data set draws values of its own."""
    asked = replace(replication.asked, rng=copy.deepcopy(replication.asked.rng))
    spec, free, done = asked.spec, replication.free, 0
    simulated = [o for o in spec.outcomes if o.columns[0] in replication.drawn]
    censoring = censoring_in_use(asked.fitted.scope(), simulated, free=free)

    def ranks(table: TableScope) -> Array:
        nonlocal done
        some, done = slice(done, done + table.draws), done + table.draws
        whole = asked.with_membership(table, spec.outcome(rows.outcome.name))
        drawn = {name: x[some] for name, x in replication.drawn.items()}
        own = replicate_scope(table, drawn, censoring, free=free)
        if free:
            for weight in (c.weight for c in whole.components if whole.by and c.weight):
                own.pin(weight, table.value(weight))
        margin = replace(rows, outcome=column_margin(whole, rows.outcome.name))
        sides = [(table, rows.observed), (own, rows.drawn)]
        return np.stack([_ranks(s, margin, x.of_sets(some), asked.rng) for s, x in sides if x])

    found = asked.map(ranks)[0]
    return found[..., 0], found[..., -1]


def _ranks(scope: Scope, rows: Replicates, sample: Sample, rng: np.random.Generator) -> Array:
    below, count = np.full((), 0.5), np.ones(())
    for _ in range(_REDRAWS):
        y, decision = Drawer(scope, Shared({}), rng).margin(rows.outcome)
        y = rows.limits.apply(y)[0] if rows.limits else y
        is_alike = np.ones((scope.draws, scope.size), dtype=bool)
        if sample.decisions is not None:
            is_alike &= (decision == sample.decisions) | np.isnan(sample.decisions)
        below = below + is_alike * ((y < sample.values) + 0.5 * (y == sample.values))
        count = count + is_alike
    return np.asarray(below / count)


@np.errstate(all="ignore")
def mid_ranks(values: Array, weights: Array) -> Array:
    """Along the last axis, the share of the weight below each value, and half of that at it."""
    values, weights = np.broadcast_arrays(values, weights)
    order = np.argsort(values, axis=-1)
    ranked, weights = (np.take_along_axis(x, order, axis=-1) for x in (values, weights))
    through = weights.cumsum(axis=-1)
    is_first = np.ones(ranked.shape, dtype=bool)
    is_first[..., 1:] = ranked[..., 1:] != ranked[..., :-1]
    below = np.maximum.accumulate(np.where(is_first, through - weights, 0), axis=-1)
    ends = np.where(np.roll(is_first, -1, axis=-1), through, np.inf)
    at_or_below = np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1]
    found = np.empty(values.shape)
    np.put_along_axis(found, order, (below + at_or_below) / (2 * through[..., -1:]), axis=-1)
    return found
