"""Hands a call such as `poly(x, 2)` to its kind of term, one argument at a time."""

import re
from collections.abc import Sequence
from dataclasses import replace

from stangen.errors import StangenError
from stangen.frontend.expressions import coding
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import limits
from stangen.ir.expressions import Expr
from stangen.ir.table import TableColumn
from stangen.ir.terms import Factor, Together
from stangen.library.terms.categorical import Categorical


class WrittenCall:
    """`ir.terms.TermCall` explains its methods."""

    def __init__(self, node: tree.Call, expressions: Expressions) -> None:
        if tree.is_call(node, "C", "relevel") and node.arguments:
            node = replace(
                node, arguments=(_without_factor(node.arguments[0]), *node.arguments[1:])
            )
        self._node, self._expressions = node, expressions
        self._given: dict[str, tree.Node] = {}
        self.function, self.subject = node.function, ""

    def takes(
        self, example: str, *, by_place: Sequence[str], by_name: Sequence[str], variables: int = 1
    ) -> None:
        literals.check_call(self._node, 1, variables + len(by_place), example, by_name)
        self._given = literals.by_name(self._node, ("x", *by_place))
        self.subject = ",".join(map(term_name, self._node.arguments[:variables]))

    def together(self) -> Together:
        nodes = self._node.arguments
        exprs = tuple(self._expressions.data_number(node, f"{self.function}()") for node in nodes)
        for place, node in enumerate(nodes):
            if exprs[place] in exprs[:place] or literals.is_constant(node):
                cause = f"{self.function}() takes variables that differ, and no numbers by place."
                raise StangenError(cause, node.span, "Give each option by its name, as in k=5.")
        return Together("", exprs, span=self._node.span)

    def by(self) -> Factor | None:
        if (node := self._given.get("by")) is None:
            return None
        if literals.is_constant(node):
            raise StangenError(f"by cannot be {node.text}.", node.span, "Give a column.")
        if tree.is_call(node, "factor", "as.factor"):
            factor = Categorical.read(WrittenCall(node, self._expressions))
            return replace(factor, every_level=True)
        expr = self._expressions.data(node, "The option by")
        column = self.column(expr)
        if self._expressions.kinds.of(expr) == "text" or (column is not None and column.declared):
            return Categorical(term_name(node), expr, every_level=True)
        return Factor(term_name(node), expr, is_truth=self.is_truth(expr))

    def has(self, option: str) -> bool:
        return option in self._given

    def numbers(self) -> Expr:
        return self._expressions.data_number(self._given["x"], f"{self.function}()")

    def labels(self) -> Expr:
        return self._expressions.labels(self._given["x"])

    def ranks(self) -> Expr:
        expr = self._expressions.data(self._given["x"], f"{self.function}()")
        coding.require_order(expr, self._expressions.kinds)
        return expr

    def column(self, expr: Expr) -> TableColumn | None:
        return self._expressions.kinds.column(expr)

    def is_truth(self, expr: Expr) -> bool:
        return self._expressions.kinds.of(expr) == "boolean"

    def whole(self, option: str, default: int, *, least: int, most: int) -> int:
        if option not in self._given:
            return default
        return literals.whole(self._given[option], f"The {option}", least=least, most=most)

    def truth(self, option: str) -> bool:
        return option in self._given and literals.truth(self._given[option], option)

    def word(self, option: str, default: str) -> str:
        return literals.word(self._given[option]) if option in self._given else default

    def level(self, option: str) -> str | None:
        node = self._given.get(option)
        if node is None or isinstance(node, tree.String):
            return node.value if node else None
        fix = f'Write its label in quotes, and not its place: {option}="{node.text}"'
        raise StangenError(f"{option} is a level.", node.span, fix)

    def _listed(self, option: str) -> Sequence[tree.Node]:
        if (node := self._given.get(option)) is None:
            return ()
        if not tree.is_call(node, "c"):
            return (node,)
        literals.check_call(node, 1, limits.TERMS, f"{option}=c(...), with its entries")
        return node.arguments

    def words(self, option: str) -> tuple[str, ...]:
        return tuple(map(literals.word, self._listed(option)))

    def constants(self, option: str) -> tuple[float, ...]:
        return tuple(literals.number(n, f"Each entry of {option}") for n in self._listed(option))

    def error(self, option: str, cause: str, fix: str) -> StangenError:
        return StangenError(cause, self._given.get(option, self._node).span, fix)


def _without_factor(node: tree.Node) -> tree.Node:
    is_plain = tree.is_call(node, "factor", "as.factor") and len(node.children) == 1
    return node.children[0] if is_plain else node


def term_name(node: tree.Node) -> str:
    """As results spell it. Spaces go, except within a column's name or a level."""
    if isinstance(node, tree.Name):
        return node.name
    return re.sub(r"""`([^`]*)`|("[^"]*"|'[^']*')|\s+""", r"\1\2", node.text)
