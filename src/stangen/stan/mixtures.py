"""The likelihood of a mixture that assigns whole groups."""

from stangen.stan.inputs import RowSubset
from stangen.stan.margins import Margin
from stangen.stan.program import from_template
from stangen.stan.tree import Statement


def group_mixture_lines(margin: Margin) -> list[Statement]:
    outcome, inputs, subset = margin.outcome, margin.inputs, margin.scored()
    group, y, named = outcome.by, margin.observed(subset), inputs.names.named
    assert group
    levels, index = inputs.group_size(group), inputs.group_index(group)
    order, ends = named(f"{outcome.name}_by_group"), named(f"{outcome.name}_group_ends")
    first = named(f"{outcome.name}_group_rows")
    names = {"group": group.name, "levels": levels, "rows": subset, "order": order, "ends": ends}
    sorting = from_template("rows_by_group.stan.jinja", index=index, first=first, **names)
    inputs.program.add("transformed_data", sorting)
    components = [
        {
            "name": named(margin.hint(component, "log_joint")),
            "rows": named(margin.hint(component, "log_density")),
            "weight": margin.weight(component, RowSubset(first, levels, "each")),
            "density": margin.of_component(component, "log_density", y, subset),
        }
        for component in outcome.components
    ]
    return [from_template("mixture_by_group.stan.jinja", components=components, **names)]
