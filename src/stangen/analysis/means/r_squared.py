"""Bayesian R²: the share of an outcome's variance that its means explain, draw by draw.

As in Gelman, Goodrich, Gabry and Vehtari (2019), the residual variance is the model's own.
"""

import math
from dataclasses import replace

import numpy as np

from stangen.analysis.answers import Answer, Axis
from stangen.analysis.options import Names, distinct_names
from stangen.analysis.progress import progress_if_slow
from stangen.analysis.quantities import Quantity, outcomes_named
from stangen.analysis.rows.encoding import prediction_rows
from stangen.analysis.rows.missed_trials import unselected_text
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.rows.weights import addition, cell_means
from stangen.analysis.scales import is_circular
from stangen.analysis.splitting import cell_numbers, split_rows
from stangen.binding.bound import Bound
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written
from stangen.numeric.column_margins import column_margin
from stangen.numeric.expectations import variance
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel

_REPEATS = 20


def r_squared(fit: FittedModel, name: str | None, by: Names, seed: int | None) -> Answer:
    outcomes, columns = outcomes_named(fit.compiled.spec, name), distinct_names(by)
    lacking = [reason for outcome in outcomes if (reason := _why_none(outcome))]
    outcomes = [outcome for outcome in outcomes if not _why_none(outcome)]
    if not outcomes:
        raise StangenError(
            f"There is no R²: {listing(lacking)}.",
            fix="Judge the model with fit.check(), or compare it with a simpler one by fit.loo().",
        )
    for outcome in outcomes:
        if split := {*columns} & {*outcome.columns}:
            raise StangenError(
                f"The model draws '{min(split)}', so its R² cannot be split by it.",
                fix="Split by a predictor or a group.",
            )
    asked, bound = prediction_rows(fit, seed=seed), fit.compiled.with_table()
    levels, found = [], []
    each = [(o, c) for o in outcomes for c in o.scored_columns]
    each = [(o, c) for o, c in each if c == name] or each
    with progress_if_slow(len(each) * math.prod(fit.posterior.shape), "Averaging") as tick:
        for whole, column in each:
            outcome, weights = column_margin(whole, column), bound.weights(whole)
            by_level = split_rows(asked.frame, columns, np.flatnonzero(weights > 0))
            cells = list(by_level.values())
            if any(at.size < 2 for at in cells):
                raise StangenError(
                    f"An R² compares rows, and '{outcome.name}' has only one"
                    + (f" at some level of {listing(columns)}." if columns else "."),
                    fix="Split by a column with fewer levels." if columns else None,
                )
            explained, residual = _variances(replace(asked, tick=tick), outcome, cells, weights)
            total = explained + residual
            if whole.response.dims and not total.all():
                raise StangenError(
                    f"'{column}' never varies under the model, on some of these rows, so it has "
                    "no R².",
                    fix="Name one of the other columns, or leave out by=.",
                )
            if not np.isfinite(total).all():
                raise StangenError(
                    f"{written(outcome.response)} has no finite variance in some draws, as a "
                    "student family has none where nu is 2 or less. So it has no R².",
                    fix="Give a prior that keeps the tails lighter, or compare models by LOO.",
                )
            found.append(explained / total)
            levels += [(_scale(outcome), *level) for level in by_level]
    method = _method(bound, outcomes)
    method += f". There is none where {listing(lacking)}" if lacking else ""
    axis = Axis(("outcome", *columns), levels)
    return Answer("R²", "Bayesian R²", method, [axis], np.concatenate(found, axis=-1))


def _method(bound: Bound, outcomes: list[Outcome]) -> str:
    spec = bound.layout.spec
    parts = [
        "the share of the model's variance that is between the fitted rows' means",
        "with group effects" if spec.groups else "",
        "without the copula" if any(o.name in spec.copula for o in outcomes) else "",
        "before censoring" if any("cens" in o.additions for o in outcomes) else "",
        unselected_text(bound, outcomes, ()),
        "without the measurement error of mi()" if any(o.error for o in outcomes) else "",
    ]
    return ", ".join(filter(None, parts))


def _why_none(outcome: Outcome) -> str | None:
    if outcome.family.support.has_levels:
        kind = outcome.family.support.kind
        return f"'{outcome.name}' is {kind}, with no distances between its levels"
    if is_circular(outcome):
        return f"'{outcome.name}' is an angle, with no ordinary variance"
    return None


def _scale(outcome: Outcome) -> str:
    """The left side as written; and a count of trials as a proportion."""
    if "trials" in outcome.additions:
        return written(ex.call("/", outcome.response, outcome.additions["trials"]))
    return outcome.name if isinstance(outcome.response, ex.Coded) else written(outcome.response)


def _variances(
    asked: PredictionRows, outcome: Outcome, cells: list[Array], weights: Array
) -> tuple[Array, Array]:
    """In each cell, the variance of the rows' means and the mean of their variances."""
    whole = asked.spec.outcome(outcome.name)
    quantity = Quantity(outcome.name, outcome.response, {outcome.name: whole}, {})
    trials = np.where(weights > 0, addition(asked.scope(), outcome, "trials", 1.0), np.nan)
    # A whole weight counts as so many rows.
    sizes = np.array([max(at.size, weights[at].sum()) for at in cells])
    correction = sizes / np.maximum(sizes - 1, 1)
    cell_of = cell_numbers(cells, weights.size)

    def compute(scope: TableScope) -> Array:
        means = asked.expected(scope, quantity)
        shares = means / trials
        deviations = shares - cell_means(shares, cells, weights)[:, cell_of]
        explained = correction * cell_means(deviations**2, cells, weights)
        weighted = column_margin(asked.with_membership(scope, whole), outcome.name)
        fitted = asked.scope()
        within = variance(scope, weighted, means, fitted, asked.rng, _REPEATS) / trials**2
        return np.stack([explained, cell_means(within, cells, weights)])

    found = asked.map(compute)
    return found[..., 0], found[..., 1]
