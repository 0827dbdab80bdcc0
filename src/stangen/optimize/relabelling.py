"""Tells a mixture's mode that only swaps identical components from one that rivals it."""

from dataclasses import replace

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.outcomes import Component
from stangen.ir.spec import Spec
from stangen.numeric.chains import family_shares
from stangen.numeric.states import TableScope
from stangen.optimize.pilot import Pilot, Point

_SAME_FIT = 9.0
"""The most that rows' log-likelihoods may differ, as a sum of squares. Between nearby points,
that sum is about their squared distance in posterior sds."""


def is_relabelling(pilot: Pilot, one: Point, other: Point) -> bool:
    """Both fit each row equally well, and identical components have changed places."""
    from scipy.optimize import linear_sum_assignment

    spec, is_swapped = pilot.layout.spec, False
    mixtures = [margin for margin in pilot.margins if len(margin.outcome.components) > 1]
    if not mixtures:
        return False
    points = [replace(point, offsets={}) for point in (one, other)]
    for margin in mixtures:
        scope = TableScope(pilot.layout, pilot.bound.rows, pilot.stacked(points))
        ours, theirs = np.nan_to_num(family_shares(scope, margin.outcome)).transpose(1, 0, 2)
        shapes = [component_shape(spec, component) for component in margin.outcome.components]
        costs = np.abs(ours[:, None] - theirs).sum(axis=-1)
        costs[[[a != b for a in shapes] for b in shapes]] = np.inf
        before, after = linear_sum_assignment(costs)
        is_swapped |= bool((before != after).any())
    each = zip(pilot.margins, pilot.by_row(points), strict=True)
    squares = sum(float((rows[1] - rows[0]) ** 2 @ margin.tally.counts) for margin, rows in each)
    return is_swapped and squares < _SAME_FIT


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
