"""Reads what several studies are given: a model, a grid, and the tables to simulate on."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.options import require_count
from stangen.analysis.simulation.inputs import outcomes_to_draw, prior_values, require_simulable
from stangen.analysis.simulation.tables import design, simulate_table
from stangen.batches.runner import require_feasible
from stangen.errors import StangenError, nearest
from stangen.frontend.priors.parameters import require_priors
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.model import Model
from stangen.studies.designs import as_trials
from stangen.tables.reading import read_frame

Levels = Mapping[str, Sequence[Any]] | None


def as_model(model: Model | str, data: object, *, keep_priors: bool = True) -> Model:
    """The model on `data`, or on its own table.

    A study that simulates keeps the priors, which it draws from. One that fits `data` does not.
    """
    if not isinstance(model, Model):
        model = Model(model, data)
    elif data is not None:
        model = model.with_data(data, keep_priors=keep_priors)
    model.compiled.with_table()
    return model


def to_simulate(model: Model | str, data: object, levels: Levels = None) -> Model:
    """The model on a table that has a row for each trial."""
    return as_trials(as_model(model, data).with_levels(levels))


def read_grid(given: object, option: str, example: str) -> dict[str, list[Any]]:
    """Each name's alternatives. A single one need not be in a list."""
    if given is not None and not isinstance(given, Mapping):
        raise StangenError(f"{option}= cannot be {given!r}.", fix=f"Write {example}.")
    grid = {}
    for name, listed in (given or {}).items():
        is_list = isinstance(listed, Iterable) and not isinstance(listed, str | Mapping)
        items = list(listed) if is_list else [listed]
        grid[name] = [x.item() if isinstance(x, np.generic) else x for x in items]
        if not items or len({repr(x) for x in items}) < len(items):
            raise StangenError(
                f"{option}= cannot give {listed!r} for '{name}'.",
                fix=f"List one or more different values, as in {example}.",
            )
    return grid


def crossed(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    require_feasible(math.prod(map(len, grid.values())))
    return [dict(zip(grid, cell, strict=True)) for cell in itertools.product(*grid.values())]


def largest_table(data: object, sizes: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """The data, once for each level of every sized column that it lacks."""
    table = None if data is None else read_frame(data)
    counts = {
        name: max(require_count(size, f"The size of '{name}'") for size in listed)
        for name, listed in sizes.items()
    }
    lacking = {name: n for name, n in counts.items() if table is None or name not in table}
    if table is None:
        return design(**lacking)
    for name in lacking:
        if close := nearest(name, [str(c) for c in table if c not in sizes]):
            raise StangenError(
                f"The table has no column '{name}' to size.",
                fix=f"Did you mean '{close}'? To repeat the table, choose a name less like it.",
            )
    rows = len(table) * math.prod(lacking.values())
    if rows * table.shape[1] > limits.DESIGN_CELLS:
        raise StangenError(f"This design would have {rows:,} rows.", fix="Give smaller sizes.")
    return design(**lacking).merge(table, how="cross") if lacking else table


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


def fittable(model: Model, table: pd.DataFrame) -> Model:
    """The model on a simulated table, which must hold its outcomes and settle its priors."""
    model = model.with_data(table, keep_priors=True)
    model.compiled.observed()
    require_priors(model.compiled.parameters)
    return model
