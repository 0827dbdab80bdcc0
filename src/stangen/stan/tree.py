"""The statements of a Stan program. Their expressions are text, which `printing` writes."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Statement:
    remark: str = field(default="", kw_only=True)
    """A comment beside it. Like a `Comment`, it may hold users' text."""


@dataclass(frozen=True)
class Declare(Statement):
    kind: str
    name: str
    value: str | None = None


@dataclass(frozen=True)
class Assign(Statement):
    left: str
    value: str
    operator: str = "="


@dataclass(frozen=True)
class Sample(Statement):
    left: str
    distribution: str


@dataclass(frozen=True)
class Target(Statement):
    """Adds to the log density."""

    value: str


@dataclass(frozen=True)
class Reject(Statement):
    message: str


@dataclass(frozen=True)
class Comment(Statement):
    """A comment on lines of its own. With no text, a blank line."""

    text: str = ""


@dataclass(frozen=True)
class For(Statement):
    variable: str
    over: str
    body: Sequence[Statement]


@dataclass(frozen=True)
class If(Statement):
    test: str
    body: Sequence[Statement]


@dataclass(frozen=True)
class Braces(Statement):
    """A block, whose variables are local to it."""

    body: Sequence[Statement]


@dataclass(frozen=True)
class Verbatim(Statement):
    """Statements as a template laid them out, with its own indentation."""

    text: str
