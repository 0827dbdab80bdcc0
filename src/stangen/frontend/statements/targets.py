"""The left of a parameter's formula or prior: a name, perhaps under a link with a scale."""

from dataclasses import dataclass

from stangen.errors import StangenError, listing
from stangen.frontend.statements.literals import constant, word
from stangen.frontend.statements.sorting import RESULT_PREFIXES, plain
from stangen.frontend.syntax import tree
from stangen.library.links import LINKS

FASTEST = "fastest"
"""A non-decision time's ceiling. Beside a column of that name, it is written fastest()."""


@dataclass(frozen=True)
class Target:
    name: str
    node: tree.Node
    link: str | None = None
    scale: float | tree.Name | tree.Call = 1.0
    """What the inverse link is multiplied by."""

    def same_link(self, other: "Target") -> bool:
        return self.link == other.link and _spelling(self.scale) == _spelling(other.scale)


def _spelling(scale: float | tree.Name | tree.Call) -> float | str:
    if isinstance(scale, tree.Call):
        return scale.function
    return scale.name if isinstance(scale, tree.Name) else scale


def read_target(node: tree.Node) -> Target:
    if isinstance(node, tree.Name):
        return Target(plain(node), node)
    if not isinstance(node, tree.Call) or len(node.children) != 1 or node.keywords:
        raise StangenError(
            "The left of this '~' must be a parameter, or a link of one.",
            node.span,
            "Write alpha ~ ... or logit(alpha) ~ ... For another outcome, name its family "
            "after a bar.",
        )
    if node.function not in LINKS or node.function == "identity":
        fix = f"The links are {listing(name for name in LINKS if LINKS[name].is_offered)}."
        raise StangenError(f"'{node.function}' is not a link.", node.span, fix)
    name, scale = _scaled(tree.unbracketed(node.arguments[0]))
    return Target(plain(name), node, node.function, scale)


def result_name(node: tree.Node) -> str:
    """The result name, or pattern, that the left of a prior stands for."""
    if names_a_parameter(node):
        target = read_target(node)
        return f"{target.link}_{target.name}" if target.link else target.name
    return "".join(node.text.split()) if isinstance(node, tree.Call) else word(node)


def names_a_parameter(node: tree.Node) -> bool:
    """A name, perhaps under a link; and not a result such as `b_log(x)`."""
    if isinstance(node, tree.Call):
        return not node.function.startswith(RESULT_PREFIXES)
    return isinstance(node, tree.Name)


def _scaled(node: tree.Node) -> tuple[tree.Name, float | tree.Name | tree.Call]:
    if isinstance(node, tree.Name):
        return node, 1.0
    if tree.is_operation(node, "*", "/"):
        name, other = node.operands
        if node.operator == "*" and constant(name) is not None:
            name, other = other, name
        number = constant(other)
        if isinstance(name, tree.Name) and number is not None and 0 < number < float("inf"):
            return name, number if node.operator == "/" else 1 / number
        if isinstance(name, tree.Name) and node.operator == "/":
            if isinstance(other, tree.Name):
                return name, other
            if tree.is_call(other, FASTEST) and not other.children:
                return name, other
    raise StangenError(
        "A link's scale is a positive number or a column.",
        node.span,
        "Write logit(2*lapse) or logit(ndt/fastest).",
    )
