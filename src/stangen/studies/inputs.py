"""Reads what several studies are given: a model with its table, and a grid."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stangen.batches.runner import require_feasible
from stangen.errors import StangenError
from stangen.frontend.resolve.source import Source
from stangen.ir.replay import Replay
from stangen.model import Model, rebuilt_model
from stangen.studies.designs import as_trials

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


def rewritten(model: Model, source: Source, table: pd.DataFrame) -> Model:
    """Another text, which reads its columns and scales its default priors as the model did."""
    replay = Replay(default_priors=model.default_priors, column_types=model.compiled.column_types)
    return rebuilt_model(source, table, model.compiled.planner.strategy, replay)
