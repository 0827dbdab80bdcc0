"""Tells a mixture's mode that only swaps identical components from one that rivals it."""

from collections.abc import Sequence

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Spec
from stangen.numeric.chains import family_shares
from stangen.numeric.states import TableScope
from stangen.optimize.pilot.approximation import Pilot, Point

_SAME_FIT = 9.0
"""The most that rows' log-likelihoods may differ, as a sum of squares. Between nearby points,
that sum is about their squared distance in posterior sds."""


def relabellings(pilot: Pilot, one: Point, others: Sequence[Point]) -> Array:
    """Which fit each row as well as the one does, with identical components in other places."""
    mixtures = [margin.outcome for margin in pilot.margins if len(margin.outcome.components) > 1]
    if not (mixtures and others):
        return np.zeros(len(others), dtype=bool)
    each = zip(pilot.margins, pilot.by_row([one, *others]), strict=True)
    squares = np.sum([(rows[1:] - rows[0]) ** 2 @ m.tally.counts for m, rows in each], axis=0)
    are_relabellings = [
        square < _SAME_FIT and any(_is_swapped(pilot, mixture, one, other) for mixture in mixtures)
        for other, square in zip(others, squares.tolist(), strict=True)
    ]
    return np.array(are_relabellings)


def _is_swapped(pilot: Pilot, mixture: Outcome, one: Point, other: Point) -> bool:
    from scipy.optimize import linear_sum_assignment

    scope = TableScope(pilot.layout, pilot.bound.rows, pilot.stacked([one, other]))
    ours, theirs = np.nan_to_num(family_shares(scope, mixture)).transpose(1, 0, 2)
    shapes = [component_shape(pilot.layout.spec, component) for component in mixture.components]
    costs = np.abs(ours[:, None] - theirs).sum(axis=-1)
    costs[[[a != b for a in shapes] for b in shapes]] = np.inf
    before, after = linear_sum_assignment(costs)
    return bool((before != after).any())


def component_shape(spec: Spec, component: Component) -> object:
    """What is left of a component without the names of its parameters."""

    def unnamed(expr: ex.Expr) -> object:
        if not spec.needs_parameter(expr):
            return expr
        if isinstance(expr, ex.Linear):
            predictor = spec.predictors[expr.name]
            body = predictor.body and unnamed(predictor.body)
            return frozenset(predictor.terms), frozenset(spec.varying(expr.name)), body
        operation = expr.name if isinstance(expr, ex.Call | ex.Reduce) else type(expr)
        return operation, *map(unnamed, expr.children)

    family = component.family
    values = family.written.given if family.written else component.arguments
    return family.name, *map(unnamed, values.values())
