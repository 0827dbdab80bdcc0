"""Claims about a fit's parameters, and how probable each is."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from stangen.analysis.result_tables import ResultTable
from stangen.analysis.rows.encoding import prediction_rows
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.numeric.states import TableScope
from stangen.posterior.estimate_notes import has_group_effects, population_meanings, sentences
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.summaries import estimates

_POINTS = ("==", "!=")
_DIRECTIONS = ("<", "<=", ">", ">=")
_LOGIC = ("and", "or", "not")
_NO_PROBABILITY = "No probability is given for an exact value: read the interval."
_SINGLE_EQUALS = re.compile(r"""(`[^`]*`|"[^"]*"|'[^']*'|\[[^\]]*\]|\([^()]*\)|[=!<>]=)|=""")
"""Matches what may hold an equals sign of its own, so that only the claim's is left."""


def hypothesis(fit: FittedModel, *claims: str | Iterable[str], prob: float = 0.95) -> pd.DataFrame:
    """By claim: mean, sd and interval of its left side minus its right, probability and a note."""
    listed: list[str] = []
    for given in claims:
        listed += [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    if not listed or not all(isinstance(claim, str) for claim in listed):
        raise StangenError("Give one or more claims, as text.", fix='fit.hypothesis("b_x > 0")')
    names, draws = fit.posterior.table(groups=True)
    results = dict(zip(names, np.moveaxis(draws, -1, 0), strict=True))
    table = pd.concat([_judge(fit, results, claim, prob) for claim in listed])
    found = ResultTable(table.rename_axis("hypothesis"))
    found.attrs["draws"] = draws.shape[0] * draws.shape[1]
    return found


def _judge(fit: FittedModel, results: Mapping[str, Array], claim: str, prob: float) -> pd.DataFrame:
    text = _SINGLE_EQUALS.sub(lambda found: found[1] or "==", claim)
    expr = _as_in_summary(fit.compiled.resolved.expression(text, results), results)
    sides = [[_draws(fit, results, side) for side in part.arguments] for part in _claims(expr)]
    assert isinstance(expr, ex.Call)
    if expr.name in _LOGIC:
        if point := next((part for part in _claims(expr) if part.name in _POINTS), None):
            raise StangenError(
                "An exact value has no probability to combine with others.",
                point.span,
                "Give a range, such as abs(b_x) < 0.1, or make it a claim of its own.",
            )
        row, note = estimates(np.full((1, 1), np.nan), [claim], prob), "There is no one difference."
    else:
        ((left, right),) = sides
        row, note = estimates((left - right)[:, None], [claim], prob), ""
    is_point = expr.name in _POINTS
    notes = [_NO_PROBABILITY if is_point else note, *_meanings(fit, expr)]
    probability = np.nan if is_point else _draws(fit, results, expr).mean()
    return row.assign(probability=probability, note=" ".join(filter(None, notes)))


def _meanings(fit: FittedModel, expr: ex.Expr) -> list[str]:
    """What the claim is about, where that is not its parameters overall."""
    names = [part.name for part in ex.parts(expr) if isinstance(part, ex.Estimate)]
    notes = sentences(population_meanings(fit.compiled.layout), names)
    if has_group_effects(fit.compiled.spec, [expr]):
        notes.append("This is for the median group, and is not the mean of the groups.")
    return notes


def _claims(expr: ex.Expr) -> list[ex.Call]:
    """The comparisons that a claim joins."""
    if isinstance(expr, ex.Call) and expr.name in _LOGIC:
        return [claim for part in expr.arguments for claim in _claims(part)]
    if isinstance(expr, ex.Call) and expr.name in (*_POINTS, *_DIRECTIONS):
        return [expr]
    raise StangenError("This claims nothing.", expr.span, "Compare it with something: b_x > 0")


def _as_in_summary(expr: ex.Expr, results: Mapping[str, Array]) -> ex.Expr:
    """A parameter's name means its row of the summary, not its value on each row of the data."""
    if isinstance(expr, ex.Linear | ex.Defined):
        return ex.Estimate(expr.name, span=expr.span) if expr.name in results else expr
    return expr.with_children(tuple(_as_in_summary(child, results) for child in expr.children))


def _draws(fit: FittedModel, results: Mapping[str, Array], expr: ex.Expr) -> Array:
    """One number for each draw, with no group's effects."""
    used = {p.name: results[p.name] for p in ex.parts(expr) if isinstance(p, ex.Estimate)}
    posterior = replace(fit.posterior, draws={**fit.posterior.draws, **used})
    asked = replace(prediction_rows(fit, roots=[expr], groups="none"), posterior=posterior)

    def extremes(scope: TableScope) -> Array:
        values = scope.value(expr)
        return np.stack([np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)], axis=-1)

    both = asked.map(extremes).reshape(-1, 2)
    if np.isnan(both).any():
        raise StangenError(
            "This is undefined for some draws.", expr.span, "Look for a log or root of a negative."
        )
    if expr.dims or not np.allclose(both[:, 0], both[:, 1], rtol=1e-9, atol=0):
        raise StangenError(
            "This is not one number: it differs from row to row, or from level to level.",
            expr.span,
            "Write it in the names of fit.summary(), or use fit.contrast() or fit.evaluate().",
        )
    return both[:, 0]
