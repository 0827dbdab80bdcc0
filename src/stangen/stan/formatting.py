"""Lays out Stan text: loads the templates, indents, aligns comments and breaks long lines."""

import functools
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from stangen.stan import tree

WIDTH = 100
_COMMENT = "  // "
_BREAKS = {" | ": 0, ", ": 1, " ? ": 2, " : ": 2, " + ": 3, " - ": 3, " .* ": 4, " * ": 4}
"""Where a line may be broken, each with how tightly it binds."""
_SHORTEST = 24
"""Of the code before a break."""

_Line = tuple[str, str]
"""Indented code, and the remark beside it."""


def comment(text: str) -> str:
    """Users' text, made unable to end the comment that holds it."""
    return re.sub(r"[^\S ]|[\x00-\x1f\x7f-\x9f]", " ", text).rstrip()


def printed(statements: Sequence[tree.Statement]) -> list[str]:
    """The lines of one of a program's blocks."""
    runs = itertools.groupby(_lines(statements, "  "), lambda line: bool(line[1]))
    return [text for _, run in runs for text in _aligned(list(run))]


def _lines(statements: Sequence[tree.Statement], indent: str) -> Iterator[_Line]:
    for statement in statements:
        if isinstance(statement, tree.Comment):
            yield from _fitted(indent, "", statement.text)
        elif isinstance(statement, tree.Verbatim):
            for line in statement.text.strip().split("\n"):
                code, _, remark = line.partition("// ")
                depth = len(line) - len(line.lstrip())
                yield from _fitted(indent + " " * depth, code.strip(), remark)
        else:
            yield from _fitted(indent, _first_line(statement), statement.remark)
        if isinstance(statement, tree.For | tree.If | tree.Braces):
            yield from _lines(statement.body, indent + "  ")
            yield f"{indent}}}", ""


def _first_line(statement: tree.Statement) -> str:
    match statement:
        case tree.Declare(kind, name, value):
            return f"{kind} {name} = {value};" if value else f"{kind} {name};"
        case tree.Assign(left, value, operator):
            return f"{left} {operator} {value};"
        case tree.Sample(left, distribution):
            return f"{left} ~ {distribution};"
        case tree.Target(value):
            return f"target += {value};"
        case tree.Reject(message):
            return f'reject("{message}");'
        case tree.For(variable, over):
            return f"for ({variable} in {over}) {{"
        case tree.If(test):
            return f"if ({test}) {{"
    return "{"


def _fitted(indent: str, code: str, remark: str) -> list[_Line]:
    """A remark that has no room beside its code goes above it."""
    remark = comment(remark)
    if code and len(indent + code + _COMMENT + remark) <= WIDTH:
        return [(indent + code, remark)]
    opening = f"{indent}// "
    lines = textwrap.wrap(remark, WIDTH, initial_indent=opening, subsequent_indent=opening)
    if code:
        lines += _broken(indent + code, indent)
    return [(line, "") for line in lines or [""]]


def _aligned(run: list[_Line]) -> list[str]:
    """Remarks start in the column that suits most of them."""

    def suits(column: int, code: str, remark: str) -> bool:
        return len(code) <= column <= WIDTH - len(_COMMENT + remark)

    if not run[0][1]:
        return [code for code, _ in run]
    widths = sorted({len(code) for code, _ in run})
    column = max(widths, key=lambda width: sum(suits(width, *line) for line in run))
    return [
        (code.ljust(column) if suits(column, code, remark) else code) + _COMMENT + remark
        for code, remark in run
    ]


def _broken(line: str, indent: str) -> list[str]:
    """Breaks at an operator, or else after the equals sign, or else after a bracket."""
    pieces: list[str] = []
    while len(line) > WIDTH:
        head, equals, value = line.partition(" = ")
        if equals and not pieces and len(head) < WIDTH - 2 and len(indent + value) + 4 <= WIDTH:
            return [f"{head} =", f"{indent}    {value}"]
        start = len(indent) + _SHORTEST
        after_equals = len(f"{head} =") if equals and len(head) < WIDTH - 2 else 0
        place = _at_operator(line, start) or after_equals or line.rfind("(", start, WIDTH) + 1
        if not place:
            break
        pieces.append(line[:place])
        line = f"{indent}    {line[place:].lstrip()}"
    return [*pieces, line]


def _at_operator(line: str, start: int) -> int:
    """The last of the loosest operators in the fewest brackets; 0 if none fits."""
    depths = list(itertools.accumulate((c in "([") - (c in ")]") for c in line[:WIDTH]))
    ranks = {
        place: (depths[place], tightness)
        for place in range(start, WIDTH - 1)
        for sign, tightness in _BREAKS.items()
        if line.startswith(sign, place)
    }
    place = min(reversed(ranks), key=ranks.__getitem__, default=0)
    # A comma ends its line, and any other operator opens the next.
    return place + 1 if line[place] == "," else place


@functools.cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("stangen.templates", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = comment
    return environment
