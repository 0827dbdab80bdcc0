"""The likelihood of a mixture that assigns whole groups."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.stan.inputs import Frame
from stangen.stan.margins import Margin
from stangen.stan.program import comment, lines_of, templates


def group_mixture_lines(margin: Margin) -> list[str]:
    outcome, inputs, frame = margin.outcome, margin.inputs, margin.scored()
    group, y = outcome.by, margin.observed(frame)
    assert group
    levels, named = inputs.group_size(group), inputs.names.named

    def index() -> Array:
        return inputs.scope.rows.groups[group][frame.rows()]

    declare = inputs.program.declare
    order = declare(
        named(f"{outcome.name}_by_group"),
        f"array[{frame.size}] int<lower=1>",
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
            np.searchsorted(inputs.kept, frame.rows()[np.unique(index(), return_index=True)[1]]) + 1
        ),
    )
    one_each = Frame(first, levels, "each", frame.rows)
    components = [
        {
            "name": named(margin.hint(component, "log_joint")),
            "rows": named(margin.hint(component, "log_density")),
            "weight": margin.weight(component, one_each),
            "density": margin.of_component(component, "log_density", y, frame),
        }
        for component in outcome.components
    ]
    template = templates().get_template("mixture_by_group.stan.jinja")
    return lines_of(
        template.render(
            group=comment(group.name),
            levels=levels,
            size=frame.size,
            order=order,
            ends=ends,
            components=components,
        )
    )
