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


@dataclass
class Formulas:
    expressions: Expressions
    bars: Bars

    def read(self, blank: Predictor, right: tree.Node, *, outright: str | None) -> Predictor:
        """Fills in a predictor's terms or body.

        `outright` is the line to offer if the formula applies a link that is there already; None
        if the link was written, or there is none.
        """
        names = self.expressions.names
        bars, rest = _split(right)
        values = [node for _, node in rest if node.text != "Intercept"]
        lone: list[str] = []
        terms: tuple[Term, ...] = ()
        if names.needs_parameter(*values):
            if outright:
                _refuse_double_link(rest, blank.link, outright)
            body: Expr | None = self._arithmetic(rest)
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

    def _arithmetic(self, terms: _Signed) -> Expr:
        parts = []
        for sign, node in terms:
            part = self.expressions.number(node)
            self._require_parameter(node)
            parts.append(part if sign > 0 else call("negate", part, span=node.span))
        return algebra.add(*parts)

    def _require_parameter(self, node: tree.Node) -> None:
        written = any(map(self.expressions.names.is_parameter, value_names(node)))
        if written or tree.is_call(node, "offset") or constant(node) not in (None, 1):
            return
        if constant(node) == 1:
            raise StangenError(
                "This formula holds a parameter, so it is arithmetic: 1 would be the number one, "
                "not an intercept.",
                node.span,
                "For an intercept, add a parameter such as bias. For the number, write offset(1).",
            )
        text = node.text
        own_formula = "" if self.expressions.names.needs_parameter(node) else text
        raise StangenError(
            f"This formula holds a parameter, so it is arithmetic, and {text} would get no "
            "coefficient.",
            node.span,
            f"To give it one, write slope*{text}. To add it as it is, write offset({text})."
            + (
                f"\nOr move it to a parameter's formula:\n  bias ~ 1 + {text}"
                if own_formula
                else ""
            ),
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


def _refuse_double_link(terms: _Signed, link: str, outright: str) -> None:
    pending = [node for _, node in terms]
    while pending:
        node = tree.unbracketed(pending.pop())
        if tree.is_operation(node, "*", "/", "negate") or isinstance(node, tree.Sum):
            pending += node.children[:1] if tree.is_operation(node, "/") else node.children
        elif isinstance(node, tree.Call):
            if R_SPELLINGS.get(node.function, node.function) in ("Phi", "inv_logit"):
                raise StangenError(
                    f"This formula is under the {link} link already, so {node.function}() would "
                    "apply a second one.",
                    node.span,
                    f"To give the value outright, write:\n  {outright}\n"
                    f"If both are meant, write the {link} link on the left.",
                )
