"""A formula's right side: Wilkinson if the data alone settles it, and otherwise arithmetic."""

from dataclasses import dataclass, replace

from stangen.errors import StangenError
from stangen.functions import R_SPELLINGS
from stangen.ir import algebra
from stangen.ir.expressions import Expr, call
from stangen.ir.spec import Predictor, Term
from stangen.resolve.bars import Bars
from stangen.resolve.expressions import Expressions
from stangen.resolve.literals import constant
from stangen.resolve.names import value_names
from stangen.resolve.terms import Terms
from stangen.syntax import tree

_Signed = list[tuple[int, tree.Node]]
_COMPOUND = (tree.Sum, tree.Operation)


@dataclass(frozen=True)
class Offers:
    """For a formula under a link that was not written: two lines that would leave no doubt."""

    outright: str
    linked: str


@dataclass
class Formulas:
    expressions: Expressions
    bars: Bars

    def read(self, blank: Predictor, right: tree.Node, offers: Offers | None) -> Predictor:
        """Fills in a predictor's terms or body."""
        names = self.expressions.names
        bars, rest = _split(right)
        values = [node for _, node in rest if not names.is_intercept(node)]
        lone = None
        terms: tuple[Term, ...] = ()
        if names.needs_parameter(*values):
            if offers:
                _refuse_double_link(rest, blank.link, offers)
            body: Expr | None = self._arithmetic(rest, offers.outright if offers else None)
            lone = [tree.unbracketed(n).text for n in values if self._is_lone(n)]
        else:
            reader = Terms(self.expressions)
            terms = reader.read(rest)
            body = algebra.add(*reader.offsets) if reader.offsets else None
        for bar in bars:
            self.bars.add(bar, blank.name, lone)
        return replace(blank, terms=terms, body=body)

    def _is_lone(self, node: tree.Node) -> bool:
        return self.expressions.names.is_parameter(tree.unbracketed(node))

    def _arithmetic(self, terms: _Signed, outright: str | None) -> Expr:
        parts = []
        for sign, node in terms:
            self._refuse_intercept(sign, node)
            part = self.expressions.number(node)
            self._require_parameter(node, outright if len(terms) == 1 else None)
            parts.append(part if sign > 0 else call("negate", part, span=node.span))
        return algebra.add(*parts)

    def _refuse_intercept(self, sign: int, node: tree.Node) -> None:
        names = self.expressions.names
        is_word = names.is_intercept(node) and node.text not in names.declared
        if not is_word and constant(node) != 1:
            return
        fix = "For an intercept, write a parameter such as bias." if sign > 0 else "Leave it out."
        raise StangenError(
            "This formula holds a parameter, so it is arithmetic, and has no intercept to "
            f"{'add' if sign > 0 else 'remove'}.",
            node.span,
            fix + " For the number, write offset(1)." * (not is_word),
        )

    def _require_parameter(self, node: tree.Node, outright: str | None) -> None:
        names = self.expressions.names
        is_written = any(map(names.is_parameter, value_names(node)))
        if is_written or tree.is_call(node, "offset") or constant(node) is not None:
            return
        text = node.text
        fix = f"To give it one, write slope*{text}. To add it as it is, write offset({text})."
        if not names.needs_parameter(node):
            term = f"I({text})" if isinstance(tree.unbracketed(node), _COMPOUND) else text
            fix += f"\nOr move it to a parameter's formula:\n  bias ~ 1 + {term}"
        elif outright:
            fix += f"\nIf it is on the natural scale already:\n  {outright.replace('...', text)}"
        raise StangenError(
            f"This formula holds a parameter, so it is arithmetic, and {text} would get no "
            "coefficient.",
            node.span,
            fix,
        )


def _split(right: tree.Node) -> tuple[list[tree.Bar], _Signed]:
    bars, rest = [], []
    for sign, node in tree.signed_terms(right):
        inner = tree.unbracketed(node)
        if not isinstance(inner, tree.Bar):
            rest.append((sign, node))
        elif sign < 0:
            raise StangenError("A bar cannot be subtracted.", node.span, "Add it with '+'.")
        else:
            bars.append(inner)
    return bars, rest


def _refuse_double_link(terms: _Signed, link: str, offers: Offers) -> None:
    pending = [tree.unbracketed(node) for _, node in terms]
    is_exp = link == "log" and len(pending) == 1 and tree.is_call(pending[0], "exp")
    while pending:
        node = tree.unbracketed(pending.pop())
        if is_exp or _is_sigmoid(node):
            raise StangenError(
                f"This formula is under the {link} link already, and this would apply a second.",
                node.span,
                f"To give the value outright, write:\n  {offers.outright}\n"
                f"If both are meant, write the link:\n  {offers.linked}",
            )
        if tree.is_operation(node, "*", "/", "negate") or isinstance(node, tree.Sum):
            pending += node.children[:1] if tree.is_operation(node, "/") else node.children


def _is_sigmoid(node: tree.Node) -> bool:
    """Phi(), inv_logit(), or the logistic curve written out: 1/(1 + exp(-x))."""
    if isinstance(node, tree.Call):
        return R_SPELLINGS.get(node.function, node.function) in ("Phi", "inv_logit")
    below = tree.unbracketed(node.operands[1]) if tree.is_operation(node, "/") else None
    return isinstance(below, tree.Sum) and any(tree.is_call(t, "exp") for t in below.children)
