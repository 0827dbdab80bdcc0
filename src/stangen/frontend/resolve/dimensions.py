"""The levels that index states and the probabilities of a categorical outcome."""

from collections.abc import Mapping
from dataclasses import replace

from stangen.errors import StangenError, counted, listing
from stangen.frontend.resolve import coding, races
from stangen.frontend.resolve.expressions import LISTED
from stangen.frontend.resolve.kinds import Kinds, observed_levels
from stangen.ir import expressions as ex
from stangen.ir.algebra import branches
from stangen.ir.spec import Outcome, Spec
from stangen.ir.table import Level
from stangen.ir.writing import label, written

Dimensions = dict[str, tuple[Level, ...] | None]


def find_dimensions(spec: Spec, roots: list[ex.Expr], kinds: Kinds) -> Dimensions:
    """Each dimension has the declared categories, or else all values, of what indexes it."""
    indices: dict[str, list[ex.Expr]] = {a: [] for s in spec.states.values() for a in s.dims}
    for part in spec.walk(roots):
        if isinstance(part, ex.Read):
            for dimension, index in zip(spec.state_of(part).dims, part.arguments, strict=False):
                indices[dimension].append(index)
    for outcome in spec.outcomes:
        if (options := _dimension_of(outcome)) and options in indices:
            indices[options].append(outcome.response)
        if (options := races.race_dimension(outcome)) and options in indices:
            indices[options].append(ex.Column(outcome.decision or ""))
    binary = {o.name: o.levels for o in spec.outcomes if o.family.support.kind == "binary"}
    binary |= {o.decision: races.settled_levels(o) for o in spec.outcomes if o.decision}
    dimensions = {dimension: _levels(found, kinds, binary) for dimension, found in indices.items()}
    for state in spec.states.values():
        for dimension, index in zip(state.dims, state.own.arguments, strict=True):
            _refuse_side_for_option(index, dimensions[dimension] or (), kinds)
    for pick in (part for part in spec.walk(roots) if isinstance(part, ex.Pick)):
        _add_listed(pick, dimensions)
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
    if not any(isinstance(part, ex.Pick) for part in ex.parts(*outcome.inputs)):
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
    return replace(outcome, levels=levels, response=coding.numbered(outcome.response, levels))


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


def _levels(
    indices: list[ex.Expr], kinds: Kinds, binary: Mapping[str, tuple[Level, ...] | None]
) -> tuple[Level, ...] | None:
    literals = [index for index in indices if isinstance(index, ex.Number | ex.Text)]
    declared: list[Level] = []
    values: set[Level] = set()
    lacking = False
    for source in branches(*(index for index in indices if index not in literals)):
        if (column := kinds.column(source)) and column.declared:
            declared += column.levels
        elif column:
            values |= {0.0, 1.0} if column.kind == "boolean" else {*observed_levels(column)}
        if isinstance(source, ex.Column) and source.name in binary:
            own = {*(binary[source.name] or ())}
            values |= own if column is None or {*observed_levels(column)} <= own else set()
        elif isinstance(source, ex.Number | ex.Text):
            values.add(source.value)
        elif kinds.of(source) == "boolean":
            values |= {0.0, 1.0}
        lacking |= kinds.of(source) == "unknown"
    if len({isinstance(level, str) for level in [*declared, *values]}) > 1:
        fix = "Code every column that indexes it in the same way."
        raise StangenError("This state is indexed by text and by numbers.", indices[0].span, fix)
    rest = sorted(values, key=lambda v: (v.casefold(), v) if isinstance(v, str) else v)
    levels = tuple(dict.fromkeys([*declared, *rest]))
    if not levels and not lacking:
        cause = f"The levels of {written(indices[0])} cannot be told from the data."
        raise StangenError(cause, indices[0].span, "Add it to the data as a column.")
    for literal in literals:
        if levels and literal.value not in levels:
            raise StangenError(
                f"This state has no level {written(literal)}.",
                literal.span,
                f"An index is a level, never a position. The levels are "
                f"{listing(map(label, levels))}.",
            )
    return levels or None
