"""One outcome in the data and in its replicates, with both censored alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.checks.grouping import Members
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.rows.weights import addition
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT, INTERVAL, LEFT, Outcome
from stangen.ir.writing import label, written
from stangen.numeric.censoring import Censoring, lost_with, why_no_limits
from stangen.numeric.decisions import draw_decision
from stangen.numeric.likelihood import outcome_distribution
from stangen.numeric.missed import missed_in
from stangen.numeric.states import TableScope

_CELLS = 1_000_000
"""Of the data sets whose statistics are taken together, which needs several copies of them."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Data sets as (sets, rows), on the scale that the family scores. Any part may have one set."""

    values: Array
    weights: Array
    """0 where a row is not scored, or is not in the level that the sample is of."""
    decisions: Array | None = None
    previous: Array | None = None
    """The response before each row's in its sequence; NaN if there is none."""
    censoring: Array | None = None
    """Each value's kind of censoring, where the data and the replicates are censored alike."""

    def changed(self, change: Callable[[Array], Array]) -> "Sample":
        optional = (self.decisions, self.previous, self.censoring)
        rest = (None if x is None else change(x) for x in optional)
        return Sample(change(self.values), change(self.weights), *rest)

    def sets(self) -> list[tuple[Array, Array]]:
        """Each data set's values and weights."""
        return list(zip(self.values, np.broadcast_to(self.weights, self.values.shape), strict=True))

    def few_at_a_time(self) -> Iterator["Sample"]:
        sets, size = np.broadcast_shapes(self.values.shape, self.weights.shape)
        stride = max(1, _CELLS // max(1, size))
        for start in range(0, sets, stride):
            yield self.of_sets(slice(start, start + stride))

    def of_sets(self, some: Array | slice) -> "Sample":
        return self.changed(lambda x: x if len(x) == 1 else x[some])

    def take(self, at: Array, is_member: Array | bool) -> "Sample":
        """Some rows, of which each data set counts those that are members."""
        is_all = at.size == self.values.shape[1] and bool((at == np.arange(at.size)).all())
        taken = self if is_all else self.changed(lambda x: x[:, at])
        values, weights = np.broadcast_arrays(taken.values, taken.weights * is_member)
        return replace(taken, values=values, weights=weights)


@dataclass(frozen=True, eq=False)
class Replicates:
    """One outcome. Only the rows that have weight hold values."""

    outcome: Outcome
    observed: Sample | None
    """One data set; or one for each draw, if draws fill in censored rows or decide on levels."""
    drawn: Sample
    weights: Array
    """Of the rows that any data set may count. Each leaves out its own missed trials."""
    trials: Array | None
    censoring: Array
    """Each row's kind: EXACT, LEFT, RIGHT or INTERVAL."""
    recorded: Array
    """The response as it stands in the table."""
    limits: Censoring | None = None
    """Where the replicates are censored, if the table's censored rows share their limits."""
    is_filled_in: bool = False
    """They share none, so each draw fills in the data's censored values."""
    lost: float = 0.0
    """The share of the drawn trials that never finish."""

    @property
    def name(self) -> str:
        return written(self.outcome.response)

    def take(self, at: Array, level: Members | None = None) -> "Replicates":
        return replace(
            self,
            observed=self.observed and self.observed.take(at, level.observed if level else True),
            drawn=self.drawn.take(at, level.drawn if level else True),
            weights=self.weights[at],
            trials=None if self.trials is None else self.trials[at],
            censoring=self.censoring[at],
            recorded=self.recorded[at],
        )


def level_names(outcome: Outcome, scored: ex.Expr | None = None) -> dict[float, str]:
    """The values of a binary, ordinal or nominal response, or of a decision, and their names."""
    response = scored or outcome.response
    if isinstance(response, ex.Coded):
        return {float(i): label(x) for i, x in enumerate(response.levels, response.first)}
    if scored or outcome.family.support.kind == "binary":
        return {0.0: "0", 1.0: "1"}
    return {float(i): label(x) for i, x in enumerate(outcome.levels or (), 1)}


def decision_names(outcome: Outcome) -> dict[float, str]:
    return level_names(outcome, outcome.additions["dec"])


def outcome_replicates(
    asked: PredictionRows,
    outcome: Outcome,
    drawn: dict[str, Array],
    weights: Array,
    is_scored: Array,
    *,
    free: bool,
) -> Replicates:
    """`drawn` has every simulated column, and `is_scored` the rows that the data has."""
    scope = asked.scope()
    values = drawn[outcome.name]
    values = values if (weights > 0).all() else np.where(weights > 0, values, np.nan)
    trials = addition(scope, outcome, "trials", 1.0) if "trials" in outcome.additions else None
    decisions = np.where(weights > 0, drawn[outcome.decision], np.nan) if outcome.decision else None
    # A row that was not scored may have a factor's level for which the fit has no coefficient.
    has_none = np.isnan(values).all(axis=0) & ~is_scored
    counted_rows = weights[None] * ~has_none * ~_follows_a_miss(asked, outcome, drawn)
    replicated = Sample(values, counted_rows, decisions, _previous(scope, values))
    if {*outcome.columns} & {*asked.fitted.lacking}:
        nothing = np.zeros(scope.size)
        found = Replicates(outcome, None, replicated, weights, trials, nothing, nothing + np.nan)
        return _without_unfinished(found)
    in_data = weights * is_scored
    recorded = np.where(in_data > 0, scope.by_row(outcome.response), np.nan)
    censoring = np.where(in_data > 0, addition(scope, outcome, "cens", EXACT), EXACT)
    observed = Sample(
        recorded[None],
        in_data[None],
        addition(scope, outcome, "dec", 0.0)[None] if outcome.decision else None,
        _previous(scope, recorded[None]),
    )
    if not free:
        # Each replicated response follows the observed one, and not its replicated neighbour.
        replicated = replace(replicated, previous=observed.previous)
    found = Replicates(outcome, observed, replicated, weights, trials, censoring, recorded)
    return _without_unfinished(
        _censored_alike(asked, found, observed) if (censoring != EXACT).any() else found
    )


def _follows_a_miss(asked: PredictionRows, outcome: Outcome, drawn: dict[str, Array]) -> Array:
    """Where a replicate has no value of an outcome, since it missed the trial."""
    spec, fitted = asked.spec, asked.fitted.scope()
    whole = spec.outcome(outcome.name)
    found = missed_in(fitted, whole, drawn) & np.isnan(drawn[outcome.name])
    for other in (o for o in spec.outcomes if o.name in drawn and whole in lost_with(spec, o)):
        found = found | (np.isposinf(drawn[other.name]) & np.isnan(drawn[outcome.name]))
    return found


def _without_unfinished(rows: Replicates) -> Replicates:
    """Without the trials whose time never comes, as the data is without its missed responses."""
    if not rows.outcome.has_heavy_tail:
        return rows

    def kept(sample: Sample) -> Sample:
        is_lost = np.isposinf(sample.values)
        values = np.where(is_lost, np.nan, sample.values)
        return replace(sample, values=values, weights=sample.weights * ~is_lost)

    lost = float(np.isposinf(rows.drawn.values[:, rows.weights > 0]).mean())
    return replace(
        rows, drawn=kept(rows.drawn), observed=rows.observed and kept(rows.observed), lost=lost
    )


def _censored_alike(asked: PredictionRows, rows: Replicates, observed: Sample) -> Replicates:
    """Censors the replicates as the data was. Where that cannot be done, fills in the data."""
    fitted = asked.fitted.scope()
    if why_no_limits(fitted, rows.outcome):
        return replace(rows, observed=_filled_in(asked, rows, observed), is_filled_in=True)
    limits = Censoring.learn(fitted, rows.outcome)
    values, kinds = limits.apply(rows.drawn.values)
    if (decisions := rows.drawn.decisions) is not None:
        decisions = limits.emptied(decisions, rows.drawn.values)
    return replace(
        rows,
        observed=replace(observed, censoring=rows.censoring[None]),
        drawn=replace(rows.drawn, values=values, decisions=decisions, censoring=kinds),
        limits=limits,
    )


@np.errstate(all="ignore")
def _filled_in(asked: PredictionRows, rows: Replicates, observed: Sample) -> Sample:
    """The data, with each censored value drawn from the model within its known interval.

    A censoring time is no observation, and the rows that escaped censoring are no fair sample.
    """
    at, outcome = np.flatnonzero(rows.censoring != EXACT), rows.outcome
    y, kind = rows.recorded[None, at], rows.censoring[at]
    ends = addition(asked.scope(), outcome, "cens_upper", np.nan)[at]
    end = np.where(kind == INTERVAL, ends, np.inf)
    lower, upper = np.where(kind == LEFT, -np.inf, y), np.where(kind == LEFT, y, end)

    def draw(table: TableScope) -> Array:
        scope, weighted = table.subset(at), asked.with_membership(table, outcome)
        model = outcome_distribution(scope, weighted, decided=False)
        below, through = np.exp(model.log_cdf(lower)), np.exp(model.log_cdf(upper))
        u = below + asked.rng.random((table.draws, at.size)) * (through - below)
        drawn = np.clip(model.quantile(np.clip(u, 1e-300, 1 - 1e-15)), lower, upper)
        drawn = np.where(
            np.isfinite(drawn) | (np.isposinf(drawn) & outcome.has_heavy_tail), drawn, y
        )
        decided = [draw_decision(scope, weighted, drawn, asked.rng)] if outcome.decision else []
        return np.stack([drawn, *decided])

    recorded = [x for x in (observed.values, observed.decisions) if x is not None]
    completed = np.tile(recorded, (1, asked.posterior.shape[1], 1))
    completed[..., at] = np.moveaxis(asked.map(draw)[0], -1, 0)
    return replace(
        observed, values=completed[0], decisions=completed[1] if outcome.decision else None
    )


def _previous(scope: TableScope, values: Array) -> Array | None:
    order = scope.rows.order
    if order is None:
        return None
    return np.where(order.position > 1, values[:, order.previous], np.nan)
