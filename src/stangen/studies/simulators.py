"""What draws a study's tables, and the checks that are made of it before any fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.simulation.inputs import outcomes_to_draw, prior_values, require_simulable
from stangen.analysis.simulation.tables import simulate_table
from stangen.errors import StangenError
from stangen.frontend.priors.parameters import require_priors
from stangen.ir import expressions as ex
from stangen.model import Model


@dataclass(frozen=True)
class Simulator:
    """Draws a table from a model, given a seed."""

    model: Model
    values: Mapping[str, Any]
    fixed: Sequence[str]
    keeps_gaps: bool = False
    """An outcome stays missing where the model's table lacks it."""

    def __call__(self, seed: int) -> pd.DataFrame:
        compiled, frame = self.model.compiled, self.model.data
        table = simulate_table(
            compiled, frame, self.values, seed, self.fixed, keep_gaps=self.keeps_gaps
        )
        for outcome in compiled.spec.outcomes:
            has_levels = outcome.family.support.has_levels
            is_coded = has_levels or isinstance(outcome.response, ex.Coded)
            if is_coded and outcome.levels and table[outcome.name].dtype != "category":
                # A level that happens not to be drawn must stay in the model.
                table[outcome.name] = pd.Categorical(table[outcome.name], list(outcome.levels))
            decision = outcome.decision
            is_race = any(component.family.racers for component in outcome.components)
            if decision and is_race and table[decision].dtype != "category":
                table[decision] = pd.Categorical(table[decision], list(outcome.decision_levels))
        return table


def check_values(simulator: Simulator) -> None:
    """Finds a mistake in the values, or a missing prior to draw from, before any fit has run."""
    compiled = simulator.model.compiled
    require_simulable(compiled.layout)
    for outcome in compiled.spec.scored:
        if (groups := outcome.components[0].cutpoint_groups) and groups.is_learned:
            raise StangenError(
                f"A group's number of cutpoints follows from its highest '{outcome.name}', which "
                "would differ between simulated tables.",
                groups.group.span,
                "Say how many each group has, by a number or a column: thres(n, gr=...)",
            )
    outcomes_to_draw(compiled.with_table(), simulator.fixed)
    prior_values(compiled, simulator.values, 1, np.random.default_rng(0))


def on_simulated(model: Model, table: pd.DataFrame) -> Model:
    """The model on a simulated table, which must hold its outcomes and settle its priors."""
    model = model.with_data(table, keep_priors=True)
    model.compiled.observed()
    require_priors(model.compiled.parameters)
    return model
