"""Checks the rows of a copula's margins."""

import numpy as np

from stangen.binding.learning import Bound
from stangen.errors import StangenError, row_listing
from stangen.ir.margins import MarginRows, as_number
from stangen.ir.writing import label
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
