"""The levels that index states and the probabilities of a categorical outcome."""

from dataclasses import replace

from stangen.errors import StangenError, counted, listing
from stangen.frontend.dimensions.levels import settle
from stangen.frontend.expressions import coding
from stangen.frontend.expressions.alignment import LISTED, Alignment, Dimensions
from stangen.frontend.expressions.kinds import Kinds, observed_levels
from stangen.frontend.expressions.level_lists import needs_labels
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.table import Level
from stangen.ir.writing import label, written


def find_dimensions(
    spec: Spec, roots: list[ex.Expr], kinds: Kinds, alignment: Alignment
) -> Dimensions:
    """Each dimension has the declared categories, or else all values, of what indexes it."""
    if not alignment.is_settled:
        settle(alignment, spec, roots, kinds)
    dimensions = dict(alignment.levels)
    offered = {outcome.among.dimension for outcome in spec.outcomes if outcome.among}
    for state in spec.states.values():
        for dimension, index in zip(state.dims, state.own.arguments, strict=True):
            if dimension not in offered:  # there a side is refused as not on offer
                _refuse_side_for_option(index, dimensions[dimension] or (), kinds)
    for part in spec.walk(roots):
        if isinstance(part, ex.Pick) and not isinstance(part, ex.Vector):
            _add_listed(part, dimensions)
    for among in (outcome.among for outcome in spec.outcomes if outcome.among):
        dimensions[among.slots] = tuple(float(slot + 1) for slot in range(len(among.offers)))
    return dimensions


def _refuse_side_for_option(index: ex.Expr, levels: tuple[Level, ...], kinds: Kinds) -> None:
    """`state q[choice]`, where choice is a side and `q[left_option]` reads the options."""
    column = kinds.column(index)
    updated = observed_levels(column) if column and not column.declared else ()
    if len(updated) == 2 and len(levels) > 3:
        raise StangenError(
            f"This state is read at levels {listing(map(label, levels))}, but '{written(index)}' "
            f"updates only {listing(map(label, updated))}.",
            index.span,
            "Index it by the option that was chosen:\n"
            f"  chosen = ifelse({written(index)} == ..., left_option, right_option)\n"
            "If these are the options, declare all the levels by making the column a categorical.",
        )


def _add_listed(pick: ex.Pick, dimensions: Dimensions) -> None:
    size = len(pick.arguments) - 1
    if not pick.arguments[0].dims:
        cause = "A softmax() of listed values cannot be indexed."
        raise StangenError(cause, pick.span, "Use it whole, in categorical().")
    counting = tuple(float(place + 1) for place in range(size))
    if len(dimensions.setdefault(pick.dims[0], counting) or ()) != size:
        cause = "Every softmax() of listed values in a model must have the same length."
        raise StangenError(cause, pick.span, "Write one outcome as y | categorical ~ ...")


def number_levels(outcome: Outcome, dimensions: Dimensions, kinds: Kinds) -> Outcome:
    """Numbers a nominal response in the order of its probabilities."""
    dimension = _dimension_of(outcome)
    if dimension is None:
        return outcome
    levels, column = outcome.levels, kinds.column(outcome.response)
    if not any(
        type(part) is ex.Pick and part.dims == (dimension,) for part in ex.parts(*outcome.inputs)
    ):
        levels = dimensions[dimension]
    elif dimension == LISTED and column and column.declared:
        levels = column.levels
    listed = len(dimensions[dimension] or ())
    if levels is not None and len(levels) != listed:
        raise StangenError(
            f"softmax() lists {counted(listed, 'value')}, and '{outcome.name}' has "
            f"{counted(len(levels), 'level')}: {listing(map(label, levels))}.",
            outcome.span,
            "List one value for each level, in that order.",
        )
    if dimension == LISTED and levels and not (kinds.is_in_order(column) or kinds.is_settled):
        raise needs_labels("softmax", outcome.name, levels, outcome.span)
    outcome = replace(outcome, levels=levels, response=coding.numbered(outcome.response, levels))
    return (
        outcome.offering(replace(outcome.among, levels=levels or ())) if outcome.among else outcome
    )


def _dimension_of(outcome: Outcome) -> str | None:
    if outcome.family.support.kind != "nominal":
        return None
    dimensions = {next(iter(c.arguments.values())).dims for c in outcome.components}
    if len(dimensions) > 1 or any(len(dims) > 1 for dims in dimensions):
        raise StangenError(
            f"The probabilities of '{outcome.name}' must run over one index of one kind.",
            outcome.span,
            "For a state with two indices, read one row of it: softmax(beta*q[cue])",
        )
    return next(iter(dimensions.pop()), None)
