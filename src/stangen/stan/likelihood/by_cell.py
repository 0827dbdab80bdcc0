"""A family's function that takes some arguments once for each cell of rows, to save slow steps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family
from stangen.ir.outcomes import Component, Outcome
from stangen.library.families.masks import masked_forms
from stangen.stan.family_functions import function_by_cell, shared_steps, typed_arguments
from stangen.stan.guards import sound_arguments
from stangen.stan.inputs import Argument, RowSubset
from stangen.stan.lowering import Lowering

_FEWEST_STEPS = 2
"""That the cells must save."""


@dataclass(frozen=True)
class ByCell:
    function: str
    index: str
    """The array that gives each row's cell."""
    rows: Mapping[str, RowSubset]
    """For each argument that the rows of a cell share: one row of each cell."""


def by_cell(
    lowering: Lowering,
    outcome: Outcome,
    component: Component,
    form: str,
    y: Argument,
    subset: RowSubset,
) -> ByCell | None:
    """Writes the function and declares the cells. None if they would save too little."""
    family, inputs, finder = component.family, lowering.inputs, lowering.finder
    if (
        not (y.values and inputs.plan.is_optimized)
        or family.support.has_levels
        or family.has_options
    ):
        return None
    exprs = [outcome.additions[name] for name in family.needs_in(form)]
    exprs += sound_arguments(inputs.spec, outcome, component).values()
    names = [name for _, name in typed_arguments(family, form)[1:]]
    shared = finder.sharing(subset, dict(zip(names, exprs, strict=False)))
    is_inside = _misses_point_masses(family, y.values())
    if shared_steps(masked_forms(family, is_inside=is_inside)[form], shared) < _FEWEST_STEPS:
        return None
    stem = "_".join(filter(None, [outcome.name, subset.name]))
    if (found := finder.within(subset, shared.values(), stem)) is None:
        return None
    distinct, index = found
    key = (family.stan.stem, form, *shared, is_inside)
    name = inputs.names.numbered(key, f"{family.stan.stem}_{form}_by_cell")
    source = function_by_cell(family, form, name, shared, is_inside=is_inside)
    if source not in inputs.program.functions:
        inputs.program.functions.append(source)
    return ByCell(name, index, dict.fromkeys(shared, distinct))


def _misses_point_masses(family: Family, y: Array) -> bool:
    """Whether it has some at the ends of its support, and every y lies between those."""
    support = family.support
    if not support.atoms or support.is_discrete or family.formulas.shift:
        return False
    return bool(np.all((support.lower < y) & (y < support.upper)))
