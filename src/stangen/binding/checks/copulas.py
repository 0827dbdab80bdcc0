"""Checks the rows of a copula's margins, and the predictors of its correlations."""

import itertools

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.dependence import in_order
from stangen.binding.exact_rules import follows_exactly
from stangen.binding.feedback import shown_before
from stangen.errors import Span, StangenError, row_listing
from stangen.ir.margins import MarginRows, as_number
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import label, written
from stangen.library.distributions.copula import POINT
from stangen.numeric.likelihood import copula_kinds


def check_copula(bound: Bound) -> None:
    scope = bound.scope()
    margins = [scope.spec.outcome(name) for name in scope.spec.copula]
    for outcome in margins:
        is_on_bound = scope.by_row(as_number(MarginRows(outcome).is_on_bound)) == 1
        if (at := np.flatnonzero(is_on_bound & (bound.weights(outcome) > 0))).size:
            value = label(scope.by_row(outcome.response)[at[0]])
            raise StangenError(
                f"'{outcome.name}' lies exactly on a truncation bound on {row_listing(at)} "
                f"({value}). Its normal score is infinite there, so it has no density in a copula.",
                outcome.span,
                "If the values are rounded, move the bound outwards by half of their last digit.",
            )
    if margins and (weights := margins[0].additions.get("weights")):
        intervals = sum(copula_kinds(scope, outcome) > POINT for outcome in margins)
        if (at := np.flatnonzero((intervals > 2) & (scope.by_row(weights) != 1))).size:
            raise StangenError(
                f"More than two of the copula's outcomes are discrete or censored on "
                f"{row_listing(at)}, and such a row can only have a weight of 0 or 1.",
                weights.span,
                "Repeat each row as often as its weight says, and leave weights() out. Or join "
                "fewer discrete outcomes.",
            )
    _refuse_recorded_outcomes(bound)


def _refuse_recorded_outcomes(bound: Bound) -> None:
    """A correlation cannot depend on a column that follows from an outcome, as accuracy does."""
    spec = bound.layout.spec
    if not spec.correlations:
        return
    at, labels = in_order(bound), spec.identifiers
    users = {c: pair for pair in spec.correlations for c in spec.columns([pair], history=False)}
    for outcome in map(spec.outcome, spec.copula):
        before = shown_before(spec, outcome.alone)
        cues = [bound.rows.columns[name][0, at] for name in sorted(before - labels)]
        names = sorted(users.keys() - before - labels - spec.outcome_columns)
        selected = bound.counted[outcome.name]
        for name, source in itertools.product(names, outcome.columns):
            if follows_exactly(bound, name, outcome, source, cues, selected):
                raise _recorded(name, source, outcome, spec.predictors[written(users[name])].span)


def _recorded(name: str, source: str, outcome: Outcome, span: Span) -> StangenError:
    cause = f"This correlation depends on '{name}', which in the table follows from '{source}'"
    as_cause = f"If '{name}' is a cause of '{source}', put it in that outcome's formula too."
    if source == outcome.decision:
        return StangenError(
            f"{cause}. The model must say how, since it draws that decision before the scores.",
            span,
            f"Define it in the model, as in\n  correct = {source} == (stimulus > 0)\n{as_cause}",
        )
    return StangenError(
        f"{cause}, one of the copula's own outcomes. No joint distribution has such correlations.",
        span,
        "Use what is settled before the row's outcomes, such as the stimulus or "
        f"lag({name}). {as_cause}",
    )
