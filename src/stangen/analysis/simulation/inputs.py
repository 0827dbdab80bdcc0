"""What a simulation starts from: the parameters' values, and the outcomes to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stangen.analysis.columns import blank_columns
from stangen.analysis.options import Names, as_list
from stangen.binding.bound import Bound
from stangen.binding.checks.offers import refuse_values_of_the_chosen_only
from stangen.binding.feedback import (
    refuse_lag_of_a_miss,
    refuse_recorded_consequences,
    refuse_recorded_feedback,
)
from stangen.binding.table_rows import require_totals
from stangen.compiler import Compiled
from stangen.errors import StangenError, listing, suggestion
from stangen.frontend.priors.parameters import priors_to_write
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome, columns_of
from stangen.numeric.given import read_values
from stangen.numeric.prior_draws import draw_values
from stangen.numeric.priors import has_proper_prior
from stangen.numeric.rows import Rows
from stangen.posterior.draws import with_typical


def prior_values(
    compiled: Compiled, given: Mapping[str, Any] | None, draws: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Draws of every parameter: the given values, and the rest from their priors."""
    layout, parameters = compiled.layout, compiled.parameters
    values = read_values(layout, parameters, {} if given is None else given)
    unknown = [n for n, p in parameters.items() if n not in values and not has_proper_prior(p)]
    if unknown:
        raise StangenError(
            f"There is no prior to draw {listing(unknown)} from. A default needs a natural scale, "
            "which often comes from an observed outcome.",
            fix=f"Give values, or add priors. {priors_to_write(unknown)}",
        )
    return with_typical(layout, draw_values(layout, parameters, values, draws, rng))


def outcomes_to_draw(bound: Bound, fixed: Names, *, asked: Rows | None = None) -> list[Outcome]:
    """Those that a free-running simulation draws: all but the fixed ones.

    `asked` are the rows to simulate on, if not the fitted ones. They may be too few to show what
    follows from an outcome, so the fitted rows decide that.
    """
    spec, rows = bound.layout.spec, asked or bound.rows
    kept = as_list(fixed)
    blank = blank_columns(rows)
    recorded = [name for name in rows.columns if name not in blank]
    for name in kept:
        if name not in recorded:
            fix = suggestion(name, recorded, "columns that the model uses")
            raise StangenError(
                f"fixed= names '{name}', which is no recorded column of the model.", fix=fix
            )
        if any(name in spec.outcome(margin).columns for margin in spec.copula):
            raise StangenError(
                f"'{name}' is part of the copula, so it cannot be fixed.", fix="Simulate it too."
            )
    outcomes = [outcome for outcome in spec.outcomes if not {*outcome.columns} & {*kept}]
    for outcome in outcomes:
        for name in sorted(spec.marks(outcome) & {*kept} & {*spec.predicting_columns(outcomes)}):
            raise StangenError(
                f"'{name}' says whether '{outcome.name}' was censored, so it cannot be held while "
                "that is simulated.",
                fix=f"Let both follow the model, or name '{outcome.name}' in fixed= too.",
            )
    require_totals(spec, rows, (expr for outcome in outcomes for expr in outcome.inputs))
    for table in (bound.rows, rows):
        if table.order:
            refuse_recorded_feedback(spec, table, columns_of(outcomes), kept)
    refuse_values_of_the_chosen_only(bound, columns_of(outcomes))
    refuse_recorded_consequences(bound, outcomes, kept)
    refuse_lag_of_a_miss(bound, outcomes)
    return outcomes


def require_simulable(layout: Layout) -> None:
    spec = layout.spec
    for outcome in spec.outcomes:
        is_open_race = any(len(c.family.racers) == 1 for c in outcome.components)
        name = outcome.columns[-1] if is_open_race else outcome.name
        unknown_axes = is_open_race or spec.dimensions.get(name, ()) is None
        if unknown_axes or (outcome.family.support.has_levels and not outcome.levels):
            raise StangenError(
                f"The levels of '{name}' are not known, since the table does not have it.",
                outcome.span,
                f'List them: levels={{"{name}": [1, 2]}}, or --levels {name}=1,2',
            )
    for part in spec.walk(spec.inputs):
        if isinstance(part, ex.Fastest) and not any(layout.encoding.fastest.values()):
            raise StangenError(
                f"A non-decision time's formula is relative to the fastest '{part.outcome}', and "
                "there is none yet.",
                spec.outcome(part.outcome).span,
                "To simulate, give it a ceiling of its own, such as 0.5 s:\n  logit(ndt/0.5) ~ ...",
            )
