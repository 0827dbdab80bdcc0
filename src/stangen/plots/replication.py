"""Outcomes as observed and as a model replicates them, on the same rows."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stangen import predicting
from stangen.errors import StangenError, counted
from stangen.evaluate.likelihood import outcome_law
from stangen.evaluate.states import TableScope
from stangen.fitted import Fit
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.ir.writing import label, written
from stangen.plots.selecting import Names, as_list, cells, some_draws
from stangen.predicting import Question


@dataclass(frozen=True, eq=False)
class Sample:
    """Data sets as (sets, rows), on the scale that the family scores."""

    values: Array
    decisions: Array | None = None
    previous: Array | None = None
    """The response before each row's in its sequence; NaN if there is none."""

    def take(self, at: Array) -> "Sample":
        decisions, previous = (
            None if x is None else x[:, at] for x in (self.decisions, self.previous)
        )
        return Sample(self.values[:, at], decisions, previous)


@dataclass(frozen=True, eq=False)
class Replicates:
    """One outcome. Only the rows that have weight hold values."""

    outcome: Outcome
    observed: Sample | None
    """One data set; or, with censored rows, one for each draw, which completes them."""
    drawn: Sample
    weights: Array
    trials: Array | None
    censoring: Array
    """0 for an exact row, -1 left, 1 right and 2 interval."""
    recorded: Array
    """The response as it stands in the table."""

    @property
    def name(self) -> str:
        return written(self.outcome.response)

    def take(self, at: Array) -> "Replicates":
        return Replicates(
            self.outcome,
            self.observed and self.observed.take(at),
            self.drawn.take(at),
            self.weights[at],
            None if self.trials is None else self.trials[at],
            self.censoring[at],
            self.recorded[at],
        )

    def split(self, frame: pd.DataFrame, by: Names) -> dict[str, "Replicates"]:
        """The scored rows of each level."""
        return {level: self.take(at) for level, at in cells(frame, by, self.weights > 0).items()}


@dataclass(frozen=True, eq=False)
class Replication:
    frame: pd.DataFrame
    outcomes: dict[str, Replicates]
    copula: tuple[str, ...]
    notes: tuple[str, ...]


def level_names(outcome: Outcome, scored: ex.Expr | None = None) -> dict[float, str]:
    """The values of a binary, ordinal or nominal response, or of a decision, and their names."""
    response = scored or outcome.response
    if isinstance(response, ex.Coded):
        return {float(i): label(x) for i, x in enumerate(response.levels, response.first)}
    if scored or outcome.family.support.kind == "binary":
        return {0.0: "0", 1.0: "1"}
    return {float(i): label(x) for i, x in enumerate(outcome.levels or (), 1)}


def addition(scope: TableScope, outcome: Outcome, name: str, default: float) -> Array:
    expr = outcome.additions.get(name)
    return scope.by_row(expr) if expr else np.full(scope.size, default)


def row_weights(scope: TableScope, outcome: Outcome, scored: Array) -> Array:
    """0 for a row that is not scored, or has no trials."""
    has_trials = addition(scope, outcome, "trials", 1.0) > 0
    weights = np.nan_to_num(addition(scope, outcome, "weights", 1.0), nan=1.0)
    return np.where(scored & has_trials, weights, 0.0)


def of_fit(
    fit: Fit, *, outcome: str | None, free: bool, draws: int, seed: int, fixed: Names
) -> Replication:
    question = some_draws(fit, draws).question(None, (), seed=seed)
    return replicate(question, outcome=outcome, free=free, fixed=fixed)


def replicate(question: Question, *, outcome: str | None, free: bool, fixed: Names) -> Replication:
    """One data set for each draw of a question about the model's own rows, in one chain."""
    spec, kept = question.compiled.spec, as_list(fixed)
    owners = {column: o for o in spec.scored for column in o.columns}
    wanted = [owners[predicting.choice(outcome, "The outcome", owners)]] if outcome else spec.scored
    drawn = {n: x[0] for n, x in predicting.responses(question, free=free, fixed=kept).items()}
    found = {o.name: _replicates(question, o, drawn, free) for o in wanted if o.name in drawn}
    if not found:
        raise StangenError(f"'{outcome}' is fixed, so it is not replicated.", fix="Check another.")
    usable = np.all(
        [np.isfinite(r.drawn.values[:, r.weights > 0]).all(axis=1) for r in found.values()], axis=0
    )
    if not usable.any():
        raise StangenError(
            "No draw gives data: a parameter of the family is out of range on some row.",
            fix="Give it a link, or narrower priors.",
        )
    notes = [note for r in found.values() for note in _notes(r)]
    if not usable.all():
        found = {name: _with_draws(r, usable) for name, r in found.items()}
        notes.append(
            f"{(~usable).sum():,} of {usable.size:,} draws are left out, since they give values "
            "that are undefined or infinite. Narrower priors would avoid them."
        )
    return Replication(question.frame, found, spec.copula, tuple(notes))


def _replicates(
    question: Question, outcome: Outcome, drawn: dict[str, Array], free: bool
) -> Replicates:
    bound = question.compiled.with_table()
    scope = bound.scope()
    weights = row_weights(scope, outcome, bound.drawable(outcome))
    values = np.where(weights > 0, drawn[outcome.name], np.nan)
    trials = addition(scope, outcome, "trials", 1.0) if "trials" in outcome.additions else None
    decisions = np.where(weights > 0, drawn[outcome.decision], np.nan) if outcome.decision else None
    replicated = Sample(values, decisions, _previous(scope, values))
    if {*outcome.columns} & {*bound.lacking}:
        nothing = np.zeros(scope.size)
        return Replicates(outcome, None, replicated, weights, trials, nothing, nothing + np.nan)
    recorded = np.where(weights > 0, scope.by_row(outcome.response), np.nan)
    censoring = np.where(weights > 0, addition(scope, outcome, "cens", 0.0), 0.0)
    observed = Sample(
        _completed(question, outcome, recorded, np.flatnonzero(censoring)),
        addition(scope, outcome, "dec", 0.0)[None] if outcome.decision else None,
        _previous(scope, recorded[None]),
    )
    if not free:
        # Each replicated response follows the observed one, and not its replicated neighbour.
        replicated = replace(replicated, previous=observed.previous)
    return Replicates(outcome, observed, replicated, weights, trials, censoring, recorded)


def _previous(scope: TableScope, values: Array) -> Array | None:
    order = scope.rows.order
    if order is None:
        return None
    ranked = np.lexsort((order.position, order.sequence))
    before = np.empty_like(ranked)
    before[ranked] = np.roll(ranked, 1)
    return np.where(order.position > 1, values[:, before], np.nan)


def _completed(question: Question, outcome: Outcome, recorded: Array, censored: Array) -> Array:
    """The data, with each censored value drawn from the model within its known interval.

    A censoring time is no observation, and the rows that escaped censoring are no fair sample.
    """
    if not censored.size:
        return recorded[None]
    filled = question.map(functools.partial(_draw_within, question, outcome, censored))[0]
    completed = np.tile(recorded, (len(filled), 1))
    completed[:, censored] = filled
    return completed


@np.errstate(all="ignore")
def _draw_within(question: Question, outcome: Outcome, at: Array, table: TableScope) -> Array:
    y, kind = table.by_row(outcome.response)[None, at], addition(table, outcome, "cens", 0.0)[at]
    end = np.where(kind == 2, addition(table, outcome, "cens_upper", np.nan)[at], np.inf)
    lower, upper = np.where(kind == -1, -np.inf, y), np.where(kind == -1, y, end)
    law = outcome_law(table.subset(at), outcome)
    below, through = np.exp(law.log_cdf(lower)), np.exp(law.log_cdf(upper))
    u = below + question.rng.random((table.draws, at.size)) * (through - below)
    drawn = np.clip(law.quantile(np.clip(u, 1e-300, 1 - 1e-15)), lower, upper)
    return np.where(np.isfinite(drawn), drawn, y)


def _with_draws(replicates: Replicates, kept: Array) -> Replicates:
    def cut(sample: Sample) -> Sample:
        values, decisions, previous = (
            x if x is None or len(x) == 1 else x[kept]
            for x in (sample.values, sample.decisions, sample.previous)
        )
        assert values is not None
        return Sample(values, decisions, previous)

    observed = replicates.observed
    return replace(replicates, drawn=cut(replicates.drawn), observed=observed and cut(observed))


def _notes(replicates: Replicates) -> list[str]:
    name, notes = replicates.name, []
    if unused := int((replicates.weights == 0).sum()):
        notes.append(f"{name}: the check leaves out {counted(unused, 'unscored row')}.")
    if censored := int((replicates.censoring != 0).sum()):
        notes.append(
            f"{name}: each draw fills in {counted(censored, 'censored row')} from the model, "
            "within the known limits. The observed statistics are medians over those draws."
        )
    if not np.isin(replicates.weights, (0, 1)).all():
        notes.append(
            f"{name}: statistics are weighted. A row is replicated once whatever its weight, so "
            "the intervals are too wide if weights count repeats."
        )
    return notes
