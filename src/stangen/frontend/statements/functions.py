"""Users' functions. Each call is written out where it stands, before any name has a meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

from stangen.errors import Span, StangenError
from stangen.frontend.statements.literals import by_name, check_call
from stangen.frontend.statements.sorting import PRIOR_NAMES, is_outright, plain
from stangen.frontend.syntax import tree
from stangen.ir import limits


def read_functions(nodes: Sequence[tree.Node]) -> dict[str, tree.Function]:
    found: dict[str, tree.Function] = {}
    rights = (line.right for line in nodes if isinstance(line, tree.Tilde))
    # A density of the user's may have a prior's name, unless that could be meant as the prior.
    priors = PRIOR_NAMES & {right.function for right in rights if isinstance(right, tree.Call)}
    for node in (node for node in nodes if isinstance(node, tree.Function)):
        name = node.head.function
        if name in found:
            raise StangenError(f"{name}() is defined twice.", node.head.span, "Keep one.")
        if is_outright(node.head) or name in priors:
            fix = f"Give yours another name, such as {name}_own."
            raise StangenError(f"'{name}' is a distribution.", node.head.span, fix)
        _check_arguments(node)
        found[name] = node
    return found


def _check_arguments(function: tree.Function) -> None:
    used = {part.text for part in function.body.walk() if isinstance(part, tree.Name)}
    seen: set[str] = set()
    for argument in function.arguments:
        if (name := plain(argument)) in seen:
            raise StangenError(f"Two arguments are named '{name}'.", argument.span, "Rename one.")
        if name not in used:
            cause = f"{function.head.function}() never uses its argument '{name}'."
            raise StangenError(cause, argument.span, "Check its spelling, or remove it.")
        seen.add(name)


@overload
def written_out(node: tree.Tilde, functions: Mapping[str, tree.Function]) -> tree.Tilde: ...
@overload
def written_out(node: tree.Node, functions: Mapping[str, tree.Function]) -> tree.Node: ...
def written_out(node: tree.Node, functions: Mapping[str, tree.Function]) -> tree.Node:
    """A statement or an expression, with an `Applied` for each call of these functions."""
    return _Caller(functions).rewritten(node) if functions else node


@dataclass(frozen=True)
class _Caller:
    """The place that calls stand in: the model's text, or the body of a function."""

    functions: Mapping[str, tree.Function]
    arguments: Mapping[str, tree.Node] = field(default_factory=dict)
    within: tuple[str, ...] = ()

    def rewritten(self, node: tree.Node) -> tree.Node:
        match node:
            case tree.Name(backticked=False):
                return self.arguments.get(node.name, node)
            case tree.Call() if node.function in self.functions:
                return self._applied(node, self.functions[node.function])
            case tree.Index() if not isinstance(self.rewritten(node.base), tree.Name):
                given = self.rewritten(node.base)
                cause = f"{self.within[-1]}() indexes this argument, so it must be a name."
                raise StangenError(cause, given.span, f"Define one:\n  values = {given.text}")
            case tree.Tilde() if node.additions:
                # The words after the bar are the language's own, whatever else has their names.
                inner = tree.with_parts(replace(node, additions=None), self.rewritten)
                return replace(inner, additions=self._inside_calls(node.additions))
        return tree.with_parts(node, self.rewritten)

    def _inside_calls(self, node: tree.Node) -> tree.Node:
        step = self.rewritten if isinstance(node, tree.Call) else self._inside_calls
        return tree.with_parts(node, step)

    def _applied(self, call: tree.Call, function: tree.Function) -> tree.Applied:
        name, order = call.function, [argument.name for argument in function.arguments]
        if name in self.within:
            cycle = " -> ".join([*self.within[self.within.index(name) :], name])
            fix = "A value that follows from its own past is a state."
            raise StangenError(f"{name}() calls itself: {cycle}.", call.span, fix)
        count = len(order) - len(call.keywords)
        check_call(call, count, count, function.head.text, order)
        given = {word: self.rewritten(node) for word, node in by_name(call, order).items()}
        if len(self.within) == limits.NESTING:
            raise too_large(call.span)
        body = _Caller(self.functions, given, (*self.within, name)).rewritten(function.body)
        applied = tree.Applied(call.span, name, body, is_nested=bool(self.within))
        if applied.depth > limits.NESTING or applied.size > limits.EXPRESSION_NODES:
            raise too_large(call.span)
        return applied


def too_large(span: Span) -> StangenError:
    return StangenError(
        f"With the names in it written out, this is more than {limits.NESTING} levels deep or has "
        f"more than {limits.EXPRESSION_NODES:,} parts.",
        span,
        "Simplify it, or compute part of it as a column.",
    )
