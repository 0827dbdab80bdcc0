"""A formula's right side: Wilkinson if the data alone settles it, and otherwise arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stangen.errors import StangenError
from stangen.frontend.expressions.building import Expressions, loose_comparison
from stangen.frontend.expressions.names import value_names
from stangen.frontend.formulas.bars import Bars
from stangen.frontend.formulas.double_links import Rewrites, refuse_double_link
from stangen.frontend.formulas.terms import Terms
from stangen.frontend.statements.literals import constant
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir.expressions import Expr, call
from stangen.ir.spec import Predictor
from stangen.ir.terms import Term

_Signed = list[tuple[int, tree.Node]]
_COMPOUND = (tree.Sum, tree.Operation)


@dataclass
class Formulas:
    expressions: Expressions
    bars: Bars

    def read(
        self,
        blank: Predictor,
        right: tree.Node,
        rewrites: Rewrites | None,
        apart: Sequence[tree.Node] = (),
    ) -> Predictor:
        """Fills in a predictor's terms or body. The terms `apart` belong to other predictors.

        `rewrites` is given if the predictor has a link that the text does not write.
        """
        names = self.expressions.names
        if tree.is_operation(right, *tree.COMPARISONS) and any(
            isinstance(side, tree.Sum) or tree.is_operation(side, "*", ":")
            for side in right.operands
        ):
            raise loose_comparison(right)
        bars, rest = _split(right)
        rest = [(sign, node) for sign, node in rest if tree.unbracketed(node) not in apart]
        values = [node for _, node in rest if not names.is_intercept(node)]
        lone = None
        terms: tuple[Term, ...] = ()
        if names.needs_parameter(*values):
            if rewrites:
                refuse_double_link([node for _, node in rest], blank.link, rewrites, names)
            body: Expr | None = self._arithmetic(rest, rewrites.outright if rewrites else None)
            lone = [node.text for node in map(tree.unbracketed, values) if names.is_parameter(node)]
        else:
            reader = Terms(self.expressions)
            terms = reader.read(rest)
            body = algebra.add(*reader.offsets) if reader.offsets else None
        for bar in bars:
            self.bars.add(bar, blank.name, lone)
        return replace(blank, terms=terms, body=body)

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
            fix if is_word else f"{fix} For the number, write offset(1).",
        )

    def _require_parameter(self, node: tree.Node, outright: str | None) -> None:
        names = self.expressions.names
        by_level = names.statements.by_level
        is_written = any(names.is_parameter(n) or n.text in by_level for n in value_names(node))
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
