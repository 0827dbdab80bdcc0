"""Rows in cells, within which some expressions cannot differ, whatever the parameters are."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.latents import Latent
from stangen.ir.outcomes import Outcome
from stangen.numeric.rows import distinct_rows
from stangen.numeric.scope import Scope, take_rows

_WORTHWHILE = 0.7
"""The most cells for each row."""


@dataclass(frozen=True, eq=False)
class Cells:
    first: Array
    """The first row of each, in the table."""
    place: Array
    """Each row's cell."""


def cells_of(table: Scope, exprs: Iterable[ex.Expr], at: Array) -> Cells | None:
    """Of some rows of a whole table. None if that would save little."""
    spec, keys, groups = table.spec, list[Array](), dict[Group, Array]()
    for part in spec.walk(exprs, history=False):
        if isinstance(part, ex.Read | ex.Belief | Latent) and spec.needs_parameter(part):
            return None
        if isinstance(part, ex.Column | ex.Total | ex.Once | ex.Position | ex.Read):
            values = take_rows(table.value(part), at)
            keys += list(values.reshape(-1, at.size)) if values.shape[-1] > 1 else []
        elif isinstance(part, ex.Linear):
            # Rows can be given levels that their columns do not tell apart.
            members = (member for group, _ in spec.varying(part.name) for member in group.members)
            groups |= {member: table.rows.groups[member][at] for member in members}
    places = []
    for key in [*keys, *groups.values()]:
        # An empty cell is one more value, since a branch that is not taken may be empty.
        distinct, place = np.unique(key, return_inverse=True)
        if distinct.size > _WORTHWHILE * at.size:
            return None
        places.append(place)
    place, first = distinct_rows(places, at.size)
    return Cells(at[first], place) if 0 < first.size <= _WORTHWHILE * at.size else None


def argument_cells(table: Scope, outcome: Outcome, at: Array) -> Cells | None:
    """Within which the outcome's families have the same arguments."""
    needed = (outcome.additions[name] for c in outcome.components for name in c.family.needs)
    return cells_of(table, [*outcome.alone.inputs, *needed], at)
