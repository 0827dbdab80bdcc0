"""What was written. Every node knows where, so that any later check can point at it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeGuard, TypeVar

from stangen.errors import Span


@dataclass(frozen=True, eq=False)
class Node:
    span: Span

    @property
    def text(self) -> str:
        return self.span.text

    @property
    def children(self) -> tuple["Node", ...]:
        return ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children)

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)


AnyNode = TypeVar("AnyNode", bound=Node)


@dataclass(frozen=True, eq=False)
class Name(Node):
    name: str
    backticked: bool = False


@dataclass(frozen=True, eq=False)
class Number(Node):
    value: float


@dataclass(frozen=True, eq=False)
class String(Node):
    value: str


@dataclass(frozen=True, eq=False)
class Pattern(Node):
    """Result names with stars, on the left of a prior."""


@dataclass(frozen=True, eq=False)
class Operation(Node):
    operator: str
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True, eq=False)
class Sum(Node):
    terms: tuple[tuple[int, Node], ...]
    """Each with its sign, 1 or -1."""

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(term for _, term in self.terms)


@dataclass(frozen=True, eq=False)
class Brackets(Node):
    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str
    arguments: tuple[Node, ...]
    keywords: dict[str, Node]

    @property
    def children(self) -> tuple[Node, ...]:
        return (*self.arguments, *self.keywords.values())


@dataclass(frozen=True, eq=False)
class Applied(Node):
    """A call of a user's function: its body, with the call's arguments in their places."""

    function: str
    body: Node
    is_nested: bool
    """The call stands in another function, so its text has the names of that one's arguments."""

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.body,)


@dataclass(frozen=True, eq=False)
class Index(Node):
    base: Name
    indices: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.base, *self.indices)


@dataclass(frozen=True, eq=False)
class Bar(Node):
    """`(terms | group)`. It has no children: its names are not part of the formula around it."""

    terms: Node
    group: Node
    correlated: bool
    label: str | None = None


@dataclass(frozen=True, eq=False)
class Tilde(Node):
    targets: tuple[Node, ...]
    additions: Node | None
    right: Node


@dataclass(frozen=True, eq=False)
class Definition(Node):
    name: Name
    body: Node
    indices: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Function(Node):
    head: Call
    arguments: tuple[Name, ...]
    body: Node


@dataclass(frozen=True, eq=False)
class Declaration(Node):
    names: tuple[Name, ...]


@dataclass(frozen=True, eq=False)
class Sequence(Node):
    order: Name
    group: Node | None
    function: str | None = None
    """The term that gave it, such as `ar`, in place of a line of its own."""


@dataclass(frozen=True, eq=False)
class State(Node):
    name: Name
    indices: tuple[Node, ...]
    start: Node
    update: Node
    otherwise: Node | None


COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
STATEMENTS = (Tilde, Definition, Function, Declaration, Sequence, State)


def with_parts(node: AnyNode, change: Callable[[Node], Node]) -> AnyNode:
    """The node with each node directly inside it changed, those of bars and statements too."""

    def changed(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(changed, part))
        if isinstance(part, dict):
            return {key: changed(value) for key, value in part.items()}
        return change(part) if isinstance(part, Node) else part

    return replace(node, **{f.name: changed(getattr(node, f.name)) for f in fields(node)})


def unbracketed(node: Node) -> Node:
    while isinstance(node, Brackets):
        node = node.inner
    return node


def signed_terms(node: Node) -> list[tuple[int, Node]]:
    """The top-level terms of a sum, each with its sign."""
    found = []
    for sign, term in node.terms if isinstance(node, Sum) else ((1, node),):
        while isinstance(term, Operation) and term.operator in ("negate", "keep"):
            sign, term = (-sign if term.operator == "negate" else sign), term.operands[0]
        found.append((sign, term))
    return found


def is_call(node: Node, *functions: str) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in functions


def is_operation(node: Node, *operators: str) -> TypeGuard[Operation]:
    return isinstance(node, Operation) and node.operator in operators
