"""Wilkinson notation: a formula of columns to terms, coded as R codes them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from stangen.errors import StangenError
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.formulas.term_calls import WrittenCall, term_name
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import limits
from stangen.ir.expressions import Expr, parts
from stangen.ir.latents import Latent
from stangen.ir.terms import Factor, Term
from stangen.library.terms import TERMS
from stangen.library.terms.categorical import Categorical
from stangen.library.terms.uncertain import Uncertain

_Product = frozenset[Factor]
_FEWER_TERMS = "Lower the power, or list the interactions that you need."


@dataclass
class Terms:
    """Reads the terms of one formula, or of one bar."""

    expressions: Expressions
    intercept: bool = True
    offsets: list[Expr] = field(default_factory=list)
    _order: dict[Factor, int] = field(default_factory=dict)

    def read(self, terms: Iterable[tuple[int, tree.Node]]) -> tuple[Term, ...]:
        """The intercept, if there is one, then the terms by degree."""
        products = sorted(self._sum(terms, top=True), key=len)
        return (*([()] if self.intercept else []), *self._coded(products))

    def _sum(self, terms: Iterable[tuple[int, tree.Node]], *, top: bool) -> list[_Product]:
        found: dict[_Product, None] = {}
        for sign, node in terms:
            node = tree.unbracketed(node)
            if top and self._sets_intercept(sign, node):
                continue
            if top and sign > 0 and tree.is_call(node, "offset"):
                self.offsets.append(self.expressions.number(node, arithmetic=False))
            elif sign > 0:
                found |= dict.fromkeys(self._expand(node))
                _check_count(len(found), node)
            else:
                for product in self._expand(node):
                    self._remove(product, found, node)
        return list(found)

    def _sets_intercept(self, sign: int, node: tree.Node) -> bool:
        if self.expressions.names.is_intercept(node):
            self.intercept = sign > 0
        elif isinstance(node, tree.Number) and node.value in (0, 1):
            self.intercept = (node.value == 1) == (sign > 0)
        else:
            return False
        return True

    def _remove(self, product: _Product, found: dict[_Product, None], node: tree.Node) -> None:
        if product not in found:
            name = ":".join(factor.name for factor in self._in_order(product))
            raise StangenError(
                f"'-' removes a term, but '{name}' is not among the terms before it.",
                node.span,
                f"To subtract values, write I(x - {node.text}). Otherwise leave it out.",
            )
        del found[product]

    def _expand(self, node: tree.Node) -> list[_Product]:
        node = tree.unbracketed(node)
        if isinstance(node, tree.Sum) or tree.is_operation(node, "negate", "keep"):
            return self._sum(tree.signed_terms(node), top=False)
        if not tree.is_operation(node, "*", ":", "/", "^"):
            factor = self._factor(node)
            self._order.setdefault(factor, len(self._order))
            return [frozenset([factor])]
        left = self._expand(node.operands[0])
        if node.operator == "^":
            return self._power(left, node)
        if node.operator in ("*", "/"):
            self.expressions.note_product(node)
        right = self._expand(node.operands[1])
        if node.operator == "/":
            return _distinct([*left, *_cross([frozenset().union(*left)], right, node)])
        crossed = _cross(left, right, node)
        return _distinct([*left, *right, *crossed]) if node.operator == "*" else crossed

    @staticmethod
    def _power(base: list[_Product], node: tree.Operation) -> list[_Product]:
        if len(base) < 2:
            raise StangenError(
                "In a formula of columns '^' crosses terms, so this would only give "
                f"{node.operands[0].text}.",
                node.span,
                f"For the power, write I({node.text}).",
            )
        power = literals.whole(node.operands[1], "The power", least=1, most=limits.TERMS)
        found = base
        for _ in range(min(power, len(base)) - 1):
            before, found = len(found), _cross(base, found, node)
            if len(found) == before:
                break
        return found

    def _factor(self, node: tree.Node) -> Factor:
        if isinstance(node, tree.String):
            cause = f"{node.text} is text, so it cannot be a term."
            raise StangenError(cause, node.span, f"For the column, write `{node.value}`.")
        if literals.is_constant(node):
            raise StangenError(
                f"{node.text} cannot be a term of a formula of columns.",
                node.span,
                "Put arithmetic inside I(), as in I(2*x), and a fixed amount inside offset(). "
                "To fix a parameter, define it with '='.",
            )
        if tree.is_call(node, "offset"):
            fix = "Add it at the top level of the formula."
            raise StangenError("An offset cannot be part of a term.", node.span, fix)
        if tree.is_call(node, *TERMS):
            return TERMS[node.function].read(WrittenCall(node, self.expressions))
        expr = self.expressions.data(node, "A term")
        kind, column = self.expressions.kinds.of(expr), self.expressions.kinds.column(expr)
        if kind in ("text", "boolean") or (column is not None and column.declared):
            return Categorical(term_name(node), expr, is_truth=kind == "boolean")
        is_uncertain = any(isinstance(part, Latent) for part in parts(expr))
        return (Uncertain if is_uncertain else Factor)(term_name(node), expr)

    def _in_order(self, product: _Product) -> list[Factor]:
        return sorted(product, key=self._order.__getitem__)

    def _coded(self, products: list[_Product]) -> list[Term]:
        """A factor gets contrasts where an earlier term already spans the rest of its term."""
        terms = []
        stands_in_for_intercept = not self.intercept
        for place, product in enumerate(products):
            term = []
            for factor in self._in_order(product):
                rest = product - {factor}
                every_level = factor.is_categorical and bool(rest)
                every_level = every_level and not any(rest <= other for other in products[:place])
                if factor.is_categorical and not every_level and stands_in_for_intercept:
                    every_level, stands_in_for_intercept = True, False
                if factor.is_indicator and not every_level:
                    factor = Factor(factor.name, factor.expr, is_truth=True)
                term.append(replace(factor, every_level=every_level))
                term += [factor.by] if factor.by else []
            terms.append(tuple(term))
        return terms


def _distinct(products: Iterable[_Product]) -> list[_Product]:
    return list(dict.fromkeys(products))


def _cross(left: list[_Product], right: list[_Product], node: tree.Node) -> list[_Product]:
    if len(left) * len(right) > limits.CROSSED_PAIRS:
        cause = f"This crosses more than {limits.CROSSED_PAIRS:,} pairs of terms."
        raise StangenError(cause, node.span, _FEWER_TERMS)
    found: dict[_Product, None] = {}
    for one in left:
        found |= dict.fromkeys(one | other for other in right)
        _check_count(len(found), node)
    return list(found)


def _check_count(count: int, node: tree.Node) -> None:
    if count > limits.TERMS:
        cause = f"This expands to more than {limits.TERMS:,} terms."
        raise StangenError(cause, node.span, _FEWER_TERMS)
