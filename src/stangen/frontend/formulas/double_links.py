"""Refuses a formula that is on its natural scale already, under a link that was not written."""

from dataclasses import dataclass

from stangen.errors import StangenError
from stangen.frontend.expressions.names import Names
from stangen.frontend.formulas.written_priors import read_priors, unread
from stangen.frontend.statements.literals import constant
from stangen.frontend.syntax import tree
from stangen.library.functions import R_SPELLINGS
from stangen.library.priors import support


@dataclass(frozen=True)
class Rewrites:
    """Two ways to write a formula that would leave no doubt about its link."""

    outright: str
    linked: str


def refuse_double_link(terms: list[tree.Node], link: str, rewrites: Rewrites, names: Names) -> None:
    only = tree.unbracketed(terms[0]) if len(terms) == 1 else None
    if only and _is_bounded_parameter(only, names):
        cause = f"'{only.text}' is on a bounded scale, and this formula is under the {link} link."
        node: tree.Node | None = only
    else:
        cause = f"This formula is under the {link} link already, and this would apply a second."
        is_exp = link == "log" and only and tree.is_call(only, "exp")
        node = only if is_exp else _sigmoid_factor(terms, names)
    if node:
        raise StangenError(
            cause,
            node.span,
            f"To give the value outright, write:\n  {rewrites.outright}\n"
            f"If the link is meant as well, write it:\n  {rewrites.linked}",
        )


def _is_bounded_parameter(node: tree.Node, names: Names) -> bool:
    """A rate, as in `choice ~ theta` with `theta ~ beta(2, 2)` or `logit(theta) ~ x`."""
    if not names.is_parameter(node):
        return False
    written = read_priors(names.statements.priors, unread)
    priors = (each.prior for each in written if each.target == node.text)
    return node.text in names.links or any(support(prior)[0] == 0 for prior in priors)


def _sigmoid_factor(terms: list[tree.Node], names: Names) -> tree.Node | None:
    pending = list(terms)
    while pending:
        node = tree.unbracketed(pending.pop())
        if _is_sigmoid(node):
            return node
        if tree.is_operation(node, "*") and any(map(_is_complement, node.operands)):
            # A defined probability may well be a predictor, but not in (1 - 2*lapse)*curve.
            for factor in node.operands:
                defined = names.statements.definitions.get(factor.text)
                if defined and _is_sigmoid(tree.unbracketed(defined.body)):
                    return factor
        if tree.is_operation(node, "*", "/", "negate") or isinstance(node, tree.Sum):
            pending += node.children[:1] if tree.is_operation(node, "/") else node.children
    return None


def _is_complement(node: tree.Node) -> bool:
    inner = tree.unbracketed(node)
    return isinstance(inner, tree.Sum) and constant(inner.children[0]) in (1, 0.5)


def _is_sigmoid(node: tree.Node) -> bool:
    """Phi(), inv_logit(), or the logistic curve written out: 1/(1 + exp(-x))."""
    if isinstance(node, tree.Call):
        return R_SPELLINGS.get(node.function, node.function) in ("Phi", "inv_logit")
    below = tree.unbracketed(node.operands[1]) if tree.is_operation(node, "/") else None
    return isinstance(below, tree.Sum) and any(tree.is_call(t, "exp") for t in below.children)
