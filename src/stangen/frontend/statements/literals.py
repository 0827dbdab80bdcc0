"""Numbers, truth values and words that must be known from the text alone."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from stangen.errors import StangenError, listing
from stangen.frontend.syntax import tree
from stangen.library.functions import FUNCTIONS, R_SPELLINGS

TRUTHS = {"true": True, "TRUE": True, "True": True, "false": False, "FALSE": False, "False": False}


def constant(node: tree.Node) -> float | None:
    """The value of arithmetic on numbers alone."""
    if isinstance(node, tree.Number):
        return node.value
    if isinstance(node, tree.Call) and node.function == "pi" and not node.children:
        return math.pi
    values = [constant(child) for child in node.children]
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    if isinstance(node, tree.Sum):
        return sum(sign * value for (sign, _), value in zip(node.terms, known, strict=True))
    if isinstance(node, tree.Brackets | tree.Applied) or tree.is_operation(node, "keep"):
        return known[0]
    name = node.operator if isinstance(node, tree.Operation) else getattr(node, "function", "")
    function = FUNCTIONS.get(R_SPELLINGS.get(name, name))
    if function is None or function.arity != len(known):
        return None
    with np.errstate(all="ignore"):
        return float(function.numpy(*map(np.float64, known)))


def is_constant(node: tree.Node) -> bool:
    return constant(node) is not None


def number(node: tree.Node, what: str) -> float:
    value = constant(node)
    if value is None or not math.isfinite(value):
        raise StangenError(f"{what} must be a finite number.", node.span, "Write the number.")
    return value


def whole(node: tree.Node, what: str, *, least: int, most: int) -> int:
    value = number(node, what)
    if not value.is_integer() or not least <= value <= most:
        fix = f"Give a whole number from {least} to {most}."
        raise StangenError(f"{what} cannot be {node.text}.", node.span, fix)
    return int(value)


def truth(node: tree.Node, what: str) -> bool:
    spellings = TRUTHS | {"T": True, "F": False}
    if node.text not in spellings:
        raise StangenError(f"{what} is true or false.", node.span, f"Write {what}=true.")
    return spellings[node.text]


def word(node: tree.Node) -> str:
    """A word that may be written bare or in quotes."""
    return node.value if isinstance(node, tree.String) else node.text


def by_name(call: tree.Call, order: Sequence[str]) -> dict[str, tree.Node]:
    """A call's arguments, of which those without a name take theirs in order."""
    given = dict(zip(order, call.arguments, strict=False))
    for name in given.keys() & call.keywords.keys():
        raise StangenError(f"'{name}' is given twice.", call.keywords[name].span, "Keep one.")
    return given | call.keywords


def check_call(
    call: tree.Call, least: int, most: int, example: str, keywords: Collection[str] = ()
) -> None:
    for name, value in call.keywords.items():
        if name not in keywords:
            fix = f"It takes {listing(keywords)}." if keywords else f"Write {example}."
            fix = "To compare, write '=='." if call.function in ("I", "ifelse") else fix
            raise StangenError(f"{call.function}() has no option '{name}'.", value.span, fix)
    if not least <= len(call.arguments) <= most:
        cause = f"{call.function}() has the wrong number of arguments."
        raise StangenError(cause, call.span, f"Write {example}.")
