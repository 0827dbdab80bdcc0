"""Draws new values of the outcomes on some rows, and puts them back in their own units."""

from collections.abc import Collection

import numpy as np

from stangen.analysis.columns import history_of
from stangen.analysis.options import Names
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.simulation.inputs import outcomes_to_draw
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.numeric.censoring import censoring_in_use, without_never
from stangen.numeric.simulation import simulate
from stangen.numeric.states import TableScope
from stangen.numeric.supposing import column_values, own_scale, scored_as


def drawn_outcomes(spec: Spec, *, free: bool, tasks: Collection[str] = ()) -> list[Outcome]:
    """Given the history, a task's outcome is drawn only if a fitted one uses it on its own row."""
    used = [*spec.columns(spec.likelihood, history=False), *tasks]
    return [
        o
        for o in spec.outcomes
        if free or not o.is_task or {o.name, *o.cbind, *spec.marks(o)} & {*used}
    ]


def responses(
    asked: PredictionRows,
    *,
    free: bool,
    fixed: Names = None,
    tasks: Collection[str] = (),
    keep_gaps: bool = False,
    keep_true: bool = False,
) -> dict[str, Array]:
    """New values of each outcome that is drawn, as its family scores them: (chain, draw, row).

    A decision comes too, under its own column's name and numbered from 0. `tasks` names
    the task's outcomes to draw even where no fitted outcome needs them. With `keep_gaps`, what is
    missing in the rows stays missing. With `keep_true`, they respond to each row's own `mi(x)`.
    """
    spec, bound = asked.spec, asked.fitted
    if free:
        outcomes = outcomes_to_draw(bound, fixed, asked=asked.rows)
    else:
        if fixed:
            raise StangenError(
                "fixed= is for a free-running simulation.", fix="Add free=True, or leave it out."
            )
        outcomes = drawn_outcomes(spec, free=False, tasks=tasks)
        asked.require_history(history_of(spec, (e for o in outcomes for e in o.inputs)))
    if all(outcome.is_task for outcome in outcomes):
        raise StangenError(
            "Every outcome is fixed, so there is nothing to predict.", fix="Fix fewer."
        )
    names = [c for o in outcomes for c in o.columns if not o.is_task or o.name in tasks]
    censoring = censoring_in_use(bound.scope(), outcomes, free=free)

    def draw(scope: TableScope) -> Array:
        weighted = [asked.with_membership(scope, outcome) for outcome in outcomes]
        rng = asked.simulation_rng
        drawn = simulate(
            scope, weighted, rng, censoring, free=free, keep_gaps=keep_gaps, keep_true=keep_true
        )
        return np.stack([drawn.responses[name] for name in names])

    return dict(zip(names, np.moveaxis(asked.map(draw), -1, 0), strict=True))


def as_recorded(
    asked: PredictionRows, outcome: Outcome, column: str, y: Array
) -> tuple[str, Array]:
    """Values that a family scored, as the column would hold them; and what they are called."""
    response = scored_as(outcome, column)
    if isinstance(response, ex.Coded):
        is_text = isinstance(response.levels[0], str)
        levels = np.array(
            [*response.levels, None if is_text else np.nan], dtype=object if is_text else float
        )
        return column, np.asarray(levels[np.nan_to_num(y - response.first, nan=-1).astype(int)])
    if column != outcome.name:
        return column, y
    return in_own_units(asked, outcome, y)


def in_own_units(asked: PredictionRows, outcome: Outcome, y: Array) -> tuple[str, Array]:
    """Undoes the left side's transformation if that can be done, and names the result."""
    layout, y = asked.compiled.layout, without_never(outcome, y)
    title, expr = own_scale(layout, outcome)
    if expr == outcome.response:
        return title, y
    values = column_values(
        asked.scope(), outcome.response, outcome.name, y, layout.encoding.constants
    )
    assert values is not None
    return title, values
