"""Hands a call such as `poly(x, 2)` to its kind of term, one argument at a time."""

import re
from collections.abc import Sequence

from stangen.errors import StangenError
from stangen.frontend.resolve import coding, literals
from stangen.frontend.resolve.expressions import Expressions
from stangen.frontend.syntax import tree
from stangen.ir.expressions import Expr
from stangen.ir.table import TableColumn


class WrittenCall:
    """`ir.terms.TermCall` explains its methods."""

    def __init__(self, node: tree.Call, expressions: Expressions) -> None:
        self._node, self._expressions = node, expressions
        self._given: dict[str, tree.Node] = {}
        self.function, self.subject = node.function, ""

    def takes(self, example: str, *, by_place: Sequence[str], by_name: Sequence[str]) -> None:
        literals.check_call(self._node, 1, 1 + len(by_place), example, by_name)
        self._given = literals.by_name(self._node, ("x", *by_place))
        self.subject = term_name(self._given["x"])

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

    def error(self, option: str, cause: str, fix: str) -> StangenError:
        return StangenError(cause, self._given[option].span, fix)


def term_name(node: tree.Node) -> str:
    """As results spell it. Spaces go, except within a column's name or a level."""
    if isinstance(node, tree.Name):
        return node.name
    return re.sub(r"""`([^`]*)`|("[^"]*"|'[^']*')|\s+""", r"\1\2", node.text)
