"""Sets of rows, which Stan finds from the columns and from flags for missing cells."""

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.stan.guards import can_be_undefined
from stangen.stan.inputs import Inputs, RowSubset, all_of, needs_data
from stangen.stan.lowering import Lowering
from stangen.stan.printing import ROWS, Stored

_FLAGS = "array[N] int<lower=0, upper=1>"


def flagged(inputs: Inputs, hint: str, meaning: str, mask: Array) -> Stored | None:
    """Flags the rows in a mask over the table, unless that is all of them."""
    flags = mask[inputs.kept].astype(int)
    if flags.all():
        return None
    return Stored(inputs.declare(("flags", hint), hint, _FLAGS, meaning, lambda: flags), ROWS)


def is_scored(inputs: Inputs, outcome: Outcome) -> ex.Expr | None:
    """None if every row is."""
    hint = f"{outcome.name}_is_scored"
    why = f"0 where {outcome.name} is left out: a cell is missing, or the row has no weight"
    if outcome.per:
        why = f"1 on one row for each {outcome.per.name} that has {outcome.name}"
    if subset := outcome.additions.get("subset"):
        why = f"0 where {outcome.name} is left out: outside its subset, or a cell is missing"
        if not inputs.plan.bound:
            raise needs_data("subset() drops rows, and that needs data.", subset.span)
    if inputs.plan.bound:
        return flagged(inputs, hint, why, inputs.counted(outcome))
    if outcome.per:
        return Stored(inputs.given(hint, _FLAGS, why, None), ROWS)
    weights = outcome.additions.get("weights")
    has_limit = any(p.below_outcome for c in outcome.components for p in c.family.parameters)
    if weights and (has_limit or can_be_undefined(inputs.spec, *outcome.inputs)):
        # A row of weight 0 limits no parameter, and so may have no density.
        return ex.call("!=", weights, ex.Number(0.0))
    return None


def subset(
    data: Lowering, outcome: Outcome, name: str, meaning: str, condition: ex.Expr | None
) -> RowSubset:
    """It stays in the program even if this table has no such rows."""
    inputs = data.inputs
    test, name = all_of(is_scored(inputs, outcome), condition), name if condition else "scored"
    if test is None:
        return inputs.everything
    if isinstance(test, Stored):
        marks = f"to_vector({test.name})"
    else:
        hint = f"is_{outcome.name}_{name}"
        marks = data.argument(ex.Defined(hint, (test,)), hint, inputs.everything)
    size, index = inputs.subset_names(outcome, name)
    inputs.program.derive(size, "int", f"size(rows_where({marks}))", meaning)
    inputs.program.derive(index, f"array[{size}] int", f"rows_where({marks})")
    return RowSubset(index, size, name, may_be_empty=bool(condition))
