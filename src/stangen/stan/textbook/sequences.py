"""The order of trials, which Stan finds from the columns."""

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.algebra import branches
from stangen.ir.groups import Group
from stangen.stan.inputs import Inputs, needs_data
from stangen.stan.lowering import Lowering
from stangen.stan.naming import hint_for
from stangen.stan.printing import ROWS, Stored


def cells(inputs: Inputs, columns: tuple[str, ...]) -> str:
    """Each row's combination of the columns' values, numbered from 1."""
    group = Group(columns)
    if not columns:
        return "rep_array(1, N)"
    if group in inputs.spec.groupings:
        levels = inputs.scope.rows.groups[group][inputs.kept] if inputs.plan.bound else None
        if levels is None or np.isin(levels, range(inputs.layout.group_size(group))).all():
            return inputs.group_index(group)
    return inputs.declare(
        ("cells", columns) if inputs.plan.bound else group,  # as in `Inputs.group_index`
        group.name,
        "array[N] int<lower=1>",
        f"each row's {group.name}, numbered from 1",
        lambda: np.maximum(inputs.scope.rows.combinations(columns)[0][inputs.kept], 0) + 1,
    )


def trial_order(inputs: Inputs) -> str:
    sequence, bound = inputs.spec.sequence, inputs.plan.bound
    assert sequence
    within, meaning = cells(inputs, sequence.within), "puts each sequence's rows in order"
    given = bound.table.columns.get(sequence.order) if bound else None
    if given and (given.kind == "text" or np.isnan(given.values).any()):
        trial = inputs.vector(ex.Position(), sequence.order, f"{meaning}: 1, 2, ...")
    else:
        trial = inputs.vector(ex.Column(sequence.order), sequence.order, meaning)
    name, value = inputs.names.named("trial_order"), f"in_trial_order({within}, {trial.name})"
    return inputs.program.derive(name, "array[N] int", value)


def position(inputs: Inputs) -> str:
    assert inputs.spec.sequence
    within, order = cells(inputs, inputs.spec.sequence.within), trial_order(inputs)
    name = inputs.names.named("position")
    return inputs.program.derive(name, "vector[N]", f"places_in_sequence({within}, {order})")


def shifted(data: Lowering, lag: ex.Lag, value: ex.Expr, start: ex.Expr | None) -> ex.Expr:
    """A lag of columns alone, from its value and its start as the program codes them."""
    inputs, sequence = data.inputs, data.spec.sequence
    assert sequence
    if start is None and inputs.plan.bound is None:
        raise needs_data(f"Without start=, {lag.name} drops rows, and that needs data.", lag.span)
    before = f"previous_rows({cells(inputs, sequence.within)}, {trial_order(inputs)})"
    rows = inputs.program.derive(inputs.names.named("previous_row"), "array[N] int", before)
    code = f"{data.argument(value, hint_for(lag.of), inputs.everything)}[{rows}]"
    code = f"to_vector({code})" if any(map(inputs.is_text, branches(lag))) else code
    hint = f"{hint_for(lag.of)}_shifted" if start else hint_for(lag)
    moved = data.declare(("shifted", value), hint, ROWS, (), value=code)
    if start is None:
        return moved
    is_first = ex.call("==", Stored(position(inputs), ROWS), ex.Number(1.0))
    return ex.call("ifelse", is_first, start, moved)
