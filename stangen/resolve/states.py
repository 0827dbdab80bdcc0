"""States, their sequence, and the levels that index them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir.algebra import unnamed
from stangen.ir.spec import Outcome, Sequence, Spec, State
from stangen.ir.table import Level
from stangen.ir.writing import label, written
from stangen.resolve import coding
from stangen.resolve.bars import read_group
from stangen.resolve.expressions import LISTED, Expressions
from stangen.resolve.kinds import Kinds, observed_levels
from stangen.resolve.literals import is_constant
from stangen.syntax import tree

Axes = dict[str, tuple[Level, ...] | None]


def read_sequence(node: tree.Sequence, expressions: Expressions) -> Sequence:
    column = expressions.names.column(node.order)
    if column is not None and column.kind == "text" and not (column.ordered or column.codes):
        raise StangenError(
            f"'{node.order.name}' is text, so it does not put trials in order.",
            node.order.span,
            "Use a column of trial numbers.",
        )
    within = read_group(node.group, expressions).columns if node.group else ()
    return Sequence(node.order.name, within, node.span)


def read_state(node: tree.State, expressions: Expressions) -> State:
    name, axes = node.name.name, expressions.axes[node.name.name]
    for index in node.indices:
        if is_constant(index) or isinstance(index, tree.String) or len(set(axes)) < len(axes):
            fix = f"Write state {name}[choice] = ..., which keeps a value for each level."
            raise StangenError("A state's indices are different columns.", index.span, fix)
    if len(axes) > 2:
        raise StangenError("A state has at most two indices.", node.span, "Join two columns.")
    if node.otherwise and not axes:
        cause = f"'else' updates an indexed state's other levels, and '{name}' has no index."
        raise StangenError(cause, node.otherwise.span, "For a condition, use ifelse().")
    indices = tuple(expressions.data(index, "An index") for index in node.indices)
    otherwise = None
    if node.otherwise:
        otherwise = expressions.build(node.otherwise, arithmetic=True)
        expressions.kinds.require_number(otherwise)
        if otherwise.axis != ", ".join(axes):
            expressions.single(otherwise, node.otherwise)
    start, update = expressions.number(node.start), expressions.number(node.update)
    return State(name, axes, start, ex.Read(name, indices), update, otherwise, node.name.span)


def check_states(spec: Spec, roots: Iterable[ex.Expr]) -> None:
    outcomes = {column for outcome in spec.outcomes for column in outcome.columns}
    for state in spec.states.values():
        for part in spec.walk([state.start], history=False):
            if isinstance(part, ex.Read) or (isinstance(part, ex.Column) and part.name in outcomes):
                raise StangenError(
                    f"A state's start cannot use '{part.name}', which is not known until the "
                    "first trial is over."
                    if isinstance(part, ex.Column)
                    else f"A state's start cannot use the state '{part.name}'.",
                    part.span,
                    "Start it from a number, a parameter or a plain column.",
                )
    for part in spec.walk(roots):
        if isinstance(part, ex.Read | ex.Position) and spec.sequence is None:
            raise StangenError(
                "States and position() need the order of trials.",
                spec.states[part.name].span if isinstance(part, ex.Read) else part.span,
                "Add a line such as:\n  sequence trial | subject",
            )
        indices = part.arguments if isinstance(part, ex.Read) else ()
        if spec.reads_state(*indices):
            fix = "Index it by a column or a level."
            raise StangenError("An index cannot depend on a state.", part.span, fix)


def find_axes(spec: Spec, roots: list[ex.Expr], kinds: Kinds) -> Axes:
    """Each axis has the declared categories, or else all values, of what indexes it."""
    indices: dict[str, list[ex.Expr]] = {a: [] for s in spec.states.values() for a in s.axes}
    picks = [part for part in spec.walk(roots) if isinstance(part, ex.Pick)]
    for part in spec.walk(roots):
        if isinstance(part, ex.Read):
            for axis, index in zip(spec.states[part.name].axes, part.arguments, strict=False):
                indices[axis].append(index)
    for outcome in spec.outcomes:
        if (axis := _axis_of(outcome)) in indices:
            indices[axis].append(outcome.response)
    binary = {o.name: o.levels for o in spec.outcomes if o.family.support.kind == "binary"}
    binary |= {o.decision: (0.0, 1.0) for o in spec.outcomes if o.decision}
    axes = {axis: _levels(found, kinds, binary) for axis, found in indices.items()}
    for state in spec.states.values():
        if len(state.axes) == 2:
            known = all(axes[axis] for axis in state.axes)
            size = len(axes[state.axes[0]] or ()) * len(axes[state.axes[1]] or ())
            axes[", ".join(state.axes)] = _counting(size) if known else None
    for pick in picks:
        axis = pick.arguments[0].axis
        if axis is None or len(axes.setdefault(axis, _counting(len(pick.arguments) - 1)) or ()) != (
            len(pick.arguments) - 1
        ):
            raise StangenError(
                "A softmax() of listed values cannot be indexed, and all such lists in a model "
                "have one length.",
                pick.span,
                "Use it whole, in categorical().",
            )
    return axes


def number_levels(outcome: Outcome, axes: Axes, kinds: Kinds) -> Outcome:
    """Numbers a nominal response in the order of its probabilities."""
    axis = _axis_of(outcome)
    if axis is None:
        return outcome
    levels, column = outcome.levels, kinds.column(outcome.response)
    if not _picks(outcome):
        levels = axes[axis]
    elif axis == LISTED and column and column.declared:
        levels = column.levels
    if levels is not None and len(levels) != len(axes[axis] or ()):
        raise StangenError(
            f"softmax() lists {counted(len(axes[axis] or ()), 'value')}, and '{outcome.name}' has "
            f"{counted(len(levels), 'level')}: {listing(map(label, levels))}.",
            outcome.span,
            "List one value for each level, in that order.",
        )
    return replace(outcome, levels=levels, response=coding.numbered(outcome.response, levels))


def _axis_of(outcome: Outcome) -> str | None:
    if outcome.family.support.kind != "nominal":
        return None
    axes = {next(iter(c.arguments.values())).axis or "" for c in outcome.components}
    if len(axes) > 1 or ", " in next(iter(axes)):
        raise StangenError(
            f"The probabilities of '{outcome.name}' must run over one index of one kind.",
            outcome.span,
            "For a state with two indices, read one row of it: softmax(beta*q[cue])",
        )
    return axes.pop()


def _picks(outcome: Outcome) -> bool:
    return any(isinstance(part, ex.Pick) for part in ex.parts(*outcome.inputs))


def _counting(size: int) -> tuple[Level, ...]:
    return tuple(float(place + 1) for place in range(size))


def _sources(index: ex.Expr) -> list[ex.Expr]:
    inner = unnamed(index)
    if isinstance(inner, ex.Call) and inner.name == "ifelse":
        return [source for branch in inner.arguments[1:] for source in _sources(branch)]
    return [inner]


def _levels(
    indices: list[ex.Expr], kinds: Kinds, binary: Mapping[str, tuple[Level, ...] | None]
) -> tuple[Level, ...] | None:
    literals = [index for index in indices if isinstance(index, ex.Number | ex.Text)]
    declared: list[Level] = []
    values: set[Level] = set()
    lacking = False
    for source in (s for index in indices if index not in literals for s in _sources(index)):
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
