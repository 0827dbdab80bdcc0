"""The likelihood of a mixture that assigns whole groups."""

import numpy as np

from stangen.ir.spec import Group
from stangen.stan.inputs import Inputs, RowSubset
from stangen.stan.margins import Margin
from stangen.stan.program import from_template
from stangen.stan.tree import Assign, For, Statement


def group_mixture_lines(margin: Margin) -> list[Statement]:
    outcome, inputs, subset = margin.outcome, margin.inputs, margin.scored()
    group, y = outcome.by, margin.observed(subset)
    assert group
    levels, named = inputs.group_size(group), inputs.names.named

    order, ends, first = (
        named(f"{outcome.name}_{part}") for part in ("by_group", "group_ends", "group_rows")
    )
    sort = _sort_in_stan if inputs.plan.is_textbook else _sort_as_data
    sort(inputs, group, subset, order, ends, first)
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


_ENDS = "where each level's rows end among them"


def _sort_as_data(
    inputs: Inputs, group: Group, subset: RowSubset, order: str, ends: str, first: str
) -> None:
    index, declare = inputs.scope.rows.groups[group][subset.rows()], inputs.program.declare
    # A level with no scored row adds the log of its weights' sum, which is 0 on any row.
    one_each = np.zeros(inputs.layout.group_size(group), dtype=int)
    levels, places = np.unique(index, return_index=True)
    one_each[levels] = np.searchsorted(inputs.kept, subset.rows()[places])
    counts = np.bincount(index, minlength=one_each.size)
    by_level, meaning = (
        f"array[{inputs.group_size(group)}] int",
        f"scored rows, sorted by {group.name}",
    )
    declare(
        order,
        f"array[{subset.size}] int<lower=1>",
        meaning,
        lambda: np.argsort(index, kind="stable") + 1,
    )
    declare(ends, f"{by_level}<lower=0>", _ENDS, counts.cumsum)
    declare(first, f"{by_level}<lower=1, upper=N>", "one row of each level", lambda: one_each + 1)


def _sort_in_stan(
    inputs: Inputs, group: Group, subset: RowSubset, order: str, ends: str, first: str
) -> None:
    index, program = inputs.group_index(group), inputs.program
    by_level, meaning = (
        f"array[{inputs.group_size(group)}] int",
        f"scored rows, sorted by {group.name}",
    )
    program.derive(
        order, f"array[{subset.size}] int", f"sort_indices_asc({subset.of(index)})", meaning
    )
    levels = inputs.group_size(group)
    program.derive(ends, by_level, f"rep_array(0, {levels})", _ENDS)
    program.derive(first, by_level, f"rep_array(1, {levels})", "one row of each level")
    row = f"{subset.index}[{order}[n]]" if subset.index else f"{order}[n]"
    marks = [Assign(f"{ends}[{index}[{row}]]", "n"), Assign(f"{first}[{index}[{row}]]", row)]
    program.add("transformed_data", For("n", f"1:{subset.size}", marks))
    if subset.index:
        carried = Assign(f"{ends}[n]", f"max({ends}[n], {ends}[n - 1])", remark="if it has none")
        program.add("transformed_data", For("n", f"2:{levels}", [carried]))
