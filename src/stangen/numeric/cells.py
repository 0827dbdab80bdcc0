"""Rows in cells, within which some expressions cannot differ, whatever the parameters are."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.latents import Latent
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.numeric.rows import alike_rows
from stangen.numeric.scope import Scope, take_rows

WORTHWHILE = 0.7
"""The most cells for each row."""


@dataclass(frozen=True, eq=False)
class Cells:
    first: Array
    """The first row of each, in the table."""
    place: Array
    """Each row's cell."""


def row_data(spec: Spec, exprs: Iterable[ex.Expr]) -> tuple[ex.Expr, ...] | None:
    """The data that they read on their own row. None if they read something estimated for it."""
    parts = tuple(spec.walk(exprs, history=False))
    if any(isinstance(p, ex.Read | ex.Belief | Latent) and spec.needs_parameter(p) for p in parts):
        return None
    return tuple(
        p for p in parts if isinstance(p, ex.Column | ex.Total | ex.Once | ex.Position | ex.Read)
    )


def cells_of(
    table: Scope, exprs: Collection[ex.Expr], at: Array, most: float = WORTHWHILE
) -> Cells | None:
    """Of some rows of a whole table. None if there would be more than `most` for each row."""
    spec = table.spec
    if not at.size or (data := row_data(spec, exprs)) is None:
        return None
    values = (take_rows(table.value(part), at) for part in data)
    keys = [key for each in values if each.shape[-1] > 1 for key in each.reshape(-1, at.size)]
    # Rows can be given levels that their columns do not tell apart.
    predictors = (p for p in spec.walk(exprs, history=False) if isinstance(p, ex.Linear))
    groups = (group for predictor in predictors for group, _ in spec.varying(predictor.name))
    members = dict.fromkeys(member for group in groups for member in group.members)
    keys += [table.rows.groups[member][at] for member in members]
    # One column often settles it, for far less than all of them together.
    if any(np.unique(key).size > most * at.size for key in keys):
        return None
    place, first = alike_rows(keys, at.size)
    return Cells(at[first], place) if first.size <= most * at.size else None


def argument_cells(table: Scope, outcome: Outcome, at: Array) -> Cells | None:
    """Within which the outcome's families have the same arguments."""
    needed = (outcome.additions[name] for c in outcome.components for name in c.family.needs)
    return cells_of(table, [*outcome.alone.inputs, *needed], at)
