"""Expressions: each has one value for each row and draw.

It may also run along named dimensions, as a whole indexed state does along its indices. `Each` and
`Pick` bring dimensions in, and `Reduce` and `at_level` take them out.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from stangen.errors import Span
from stangen.ir.table import Level

Dims = tuple[str, ...]
"""Names from `Spec.dimensions`. Along two, the values are laid end to end, the last fastest."""


@dataclass(frozen=True, eq=False)
class Expr:
    """A node of an expression. Two are equal if all but their places in the text are."""

    span: Span | None = field(default=None, kw_only=True, repr=False)

    @property
    def children(self) -> tuple["Expr", ...]:
        return ()

    def with_children(self, children: tuple["Expr", ...]) -> "Expr":
        return self

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        names = (name for name in self.__dataclass_fields__ if name != "span")
        return (type(self), *(getattr(self, name) for name in names))

    @cached_property
    def _hash(self) -> int:
        return hash(self._identity)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expr) or self._hash != other._hash:
            return False
        return self is other or self._identity == other._identity

    def __getstate__(self) -> dict[str, object]:
        # A string's hash differs between processes, so the cached ones must not travel.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.children)

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    @cached_property
    def dims(self) -> Dims:
        """The dimensions, besides rows and draws, along which it has several values."""
        if isinstance(self, Each):
            return self.along
        if isinstance(self, Reduce):
            return ()
        return next((child.dims for child in self.children if child.dims), ())


@dataclass(frozen=True, eq=False)
class Number(Expr):
    value: float


@dataclass(frozen=True, eq=False)
class Text(Expr):
    value: str


@dataclass(frozen=True, eq=False)
class Column(Expr):
    name: str


@dataclass(frozen=True, eq=False)
class Position(Expr):
    """A row's place in its sequence, from 1."""


@dataclass(frozen=True, eq=False)
class Belief(Expr):
    """What a sequence's earlier rows say of the hidden state of an outcome's Markov mixture."""

    outcome: str
    family: int | None
    """It is the log probability that the last row came from this one. For None, it is 1 on a row
    with no earlier one and otherwise 0."""

    @property
    def children(self) -> tuple[Expr, ...]:
        return (Position(),)


@dataclass(frozen=True, eq=False)
class Linear(Expr):
    """A predictor's value, on its link scale."""

    name: str


@dataclass(frozen=True, eq=False)
class Estimate(Expr):
    """One number of a fit's results, by its name. Only questions about a fit hold these."""

    name: str


@dataclass(frozen=True, eq=False)
class Each(Expr):
    """Every level of some dimensions, in turn."""

    along: Dims


@dataclass(frozen=True, eq=False)
class Fastest(Expr):
    """The fastest response of an outcome within each cell of some columns, as learned."""

    outcome: str
    cells: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Once(Expr):
    """1 on the one row that scores an outcome in each cell of some columns, and else missing."""

    outcome: str
    cells: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Total(Expr):
    """The sum of an outcome's columns, as recorded. It stays when they are drawn anew or set."""

    columns: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Compound(Expr):
    name: str
    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_children(self, children: tuple[Expr, ...]) -> Expr:
        return replace(self, arguments=children)


class Call(Compound):
    """An operator or function from the function table."""


class Defined(Compound):
    """A named expression: a definition, or a parameter on its natural scale."""


class Read(Compound):
    """A state's value before the row's events; the arguments are its indices."""


@dataclass(frozen=True, eq=False)
class Lag(Read):
    """`of` on the sequence's previous row: a state that is missing wherever that was."""

    of: Expr
    start: Expr | None
    """Its value on a sequence's first row, if it has one."""


class Reduce(Compound):
    """`sum`, `mean`, `min`, `max` or `log_sum_exp` over the levels of its one argument."""


class Pick(Compound):
    """One expression for each level of a dimension. The first argument says which is meant."""


class Vector(Pick):
    """A `Pick` that lines up by level, and can be read at one. A lone entry is every level's."""


@dataclass(frozen=True, eq=False)
class Chosen(Compound):
    """A `Vector` at the level that the first argument gives. It needs only that level's entry."""

    dimension: str

    @property
    def whole(self) -> Vector:
        return Vector(self.name, (Each((self.dimension,)), *self.arguments[1:]))


class Offered(Compound):
    """1 where its first argument has a value that none of the others has, and else 0."""


class Subset(Compound):
    """1 where its one argument is true, and else missing."""


class Probabilities(Compound):
    """Its one argument, which must add up to 1 over its levels."""


class Standardized(Compound):
    """`scale` or `center` of its one argument, by a learned mean and standard deviation."""


@dataclass(frozen=True, eq=False)
class Coded(Compound):
    """The place of its one argument among `levels`, counted from `first`."""

    levels: tuple[Level, ...]
    first: int


def call(name: str, *arguments: Expr, span: Span | None = None) -> Call:
    return Call(name, arguments, span=span)


def reachable(roots: Iterable[Expr], step: Callable[[Expr], Iterable[Expr]]) -> Iterator[Expr]:
    """Each distinct expression that `step` leads to from the roots, in reading order."""
    seen: set[Expr] = set()
    stack = list(roots)[::-1]
    while stack:
        expr = stack.pop()
        if expr not in seen:
            seen.add(expr)
            yield expr
            stack.extend(list(step(expr))[::-1])


def parts(*roots: Expr) -> Iterator[Expr]:
    """The expressions written within the roots. `Spec.walk` also enters predictors and states."""
    return reachable(roots, lambda expr: expr.children)


def rewritten(expr: Expr, replacement: Callable[[Expr], Expr | None]) -> Expr:
    """The expression, with its outermost parts that have a replacement replaced."""
    return replacement(expr) or expr.with_children(
        tuple(rewritten(child, replacement) for child in expr.children)
    )


def at_level(expr: Expr, index: Expr) -> Expr:
    """An expression with one value a level, read at one level."""
    if isinstance(expr, Each):
        return index
    if not expr.dims:
        return expr
    if isinstance(expr, Vector):
        entries = expr.arguments[1:]
        chosen = Chosen(expr.name, (index, *entries), expr.dims[0], span=expr.span)
        return chosen if entries[1:] else entries[0]
    children = tuple(at_level(child, index) for child in expr.children)
    return children[0] if isinstance(expr, Defined) else expr.with_children(children)
