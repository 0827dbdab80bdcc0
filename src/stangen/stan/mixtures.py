"""The likelihood of a mixture that assigns whole groups."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.stan.inputs import RowSubset
from stangen.stan.margins import Margin
from stangen.stan.program import from_template
from stangen.stan.tree import (
    Statement,
)


def group_mixture_lines(margin: Margin) -> list[Statement]:
    outcome, inputs, subset = margin.outcome, margin.inputs, margin.scored()
    group, y = outcome.by, margin.observed(subset)
    assert group
    levels, named = inputs.group_size(group), inputs.names.named

    def index() -> Array:
        return inputs.scope.rows.groups[group][subset.rows()]

    declare = inputs.program.declare
    order = declare(
        named(f"{outcome.name}_by_group"),
        f"array[{subset.size}] int<lower=1>",
        f"scored rows, sorted by {group.name}",
        lambda: np.argsort(index(), kind="stable") + 1,
    )
    ends = declare(
        named(f"{outcome.name}_group_ends"),
        f"array[{levels}] int<lower=1>",
        "where each level's rows end among them",
        lambda: np.cumsum(np.bincount(index())),
    )
    first = declare(
        named(f"{outcome.name}_group_rows"),
        f"array[{levels}] int<lower=1, upper=N>",
        "one row of each level",
        lambda: (
            np.searchsorted(inputs.kept, subset.rows()[np.unique(index(), return_index=True)[1]])
            + 1
        ),
    )
    one_each = RowSubset(first, levels, "each", subset.rows)
    components = [
        {
            "name": named(margin.hint(component, "log_joint")),
            "rows": named(margin.hint(component, "log_density")),
            "weight": margin.weight(component, one_each),
            "density": margin.of_component(component, "log_density", y, subset),
        }
        for component in outcome.components
    ]
    return [
        from_template(
            "mixture_by_group.stan.jinja",
            group=group.name,
            levels=levels,
            size=subset.size,
            order=order,
            ends=ends,
            components=components,
        )
    ]
