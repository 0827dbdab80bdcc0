"""States, and the sequence that they step through."""

from stangen.errors import StangenError
from stangen.frontend.expressions.alignment import dimension_name
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.formulas.bars import read_group
from stangen.frontend.statements.literals import is_constant
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir.spec import Sequence, Spec, State


def read_sequence(node: tree.Sequence, expressions: Expressions) -> Sequence:
    column = expressions.names.plain_column(node.order, "The order of trials")
    if column is not None and column.kind == "text" and not (column.ordered or column.codes):
        raise StangenError(
            f"'{node.order.name}' is text, so it does not put trials in order.",
            node.order.span,
            "Use a column of trial numbers.",
        )
    within = read_group(node.group, expressions).columns if node.group else ()
    return Sequence(node.order.name, within, node.span, node.function)


def read_state(node: tree.State, expressions: Expressions) -> State:
    name, dims = node.name.name, expressions.dims[node.name.name]
    is_repeated = len({*map(dimension_name, node.indices)}) < len(dims)
    for index in node.indices:
        if is_constant(index) or isinstance(index, tree.String) or is_repeated:
            fix = f"Write state {name}[choice] = ..., which keeps a value for each level."
            raise StangenError("A state's indices are different columns.", index.span, fix)
    if len(dims) > 2:
        raise StangenError("A state has at most two indices.", node.span, "Join two columns.")
    if node.otherwise and not dims:
        cause = f"'else' updates an indexed state's other levels, and '{name}' has no index."
        raise StangenError(cause, node.otherwise.span, "For a condition, use ifelse().")
    indices = tuple(expressions.data(index, "An index") for index in node.indices)
    otherwise = None
    if node.otherwise:
        otherwise = expressions.numbers(node.otherwise)
        if len(otherwise.dims) != len(dims):
            expressions.single(otherwise, node.otherwise)
        expressions.alignment.join([dims, otherwise.dims], node.otherwise.span)
    start, update = _start(node.start, dims, expressions), expressions.number(node.update)
    return State(name, dims, start, ex.Read(name, indices), update, otherwise, node.name.span)


def _start(node: tree.Node, dims: ex.Dims, expressions: Expressions) -> ex.Expr:
    """One number, or one for each level of an index: of the last, unless it names the other."""
    start = expressions.numbers(node)
    if not dims or len(start.dims) != 1:
        return expressions.single(start, node)
    if len({*dims}) < len(dims):
        cause = "Both of this state's indices have the same levels, so its start could be either's."
        raise StangenError(cause, node.span, "Start it from one number.")
    if start.dims[0] not in dims:
        expressions.alignment.join([dims[-1:], start.dims], node.span)
    return start


def check_states(spec: Spec, roots: list[ex.Expr]) -> None:
    outcomes = spec.outcome_columns
    for state in spec.states_read(roots):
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
                "States, lag() and position() need the order of trials.",
                spec.state_of(part).span if isinstance(part, ex.Read) else part.span,
                "Add a line such as:\n  sequence trial | subject",
            )
        indices = part.arguments if isinstance(part, ex.Read) else ()
        indices = part.arguments[:1] if isinstance(part, ex.Chosen | ex.Offered) else indices
        within = spec.walk(indices, history=False)
        if any(isinstance(inner, ex.Read) and not spec.is_lag_of_data(inner) for inner in within):
            fix = "Index it by a column or a level."
            raise StangenError("An index cannot depend on a state.", part.span, fix)
