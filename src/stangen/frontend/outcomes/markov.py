"""Reads `markov(...)`, which stands in the place of a mixture's weights."""

import functools
import math
from collections import defaultdict
from dataclasses import replace

from stangen.errors import StangenError
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.chains import Chain, Shares
from stangen.ir.family import FamilyParameter

_TRANSITION = FamilyParameter(
    "probability", "transition probability", ("logit",), 0, 1, prior=("beta", (1, 1))
)
_START = replace(_TRANSITION, meaning="starting probability")
_ONE = ex.Number(1.0)
_NOT_TAKEN = {
    "weights": "Its rows are steps of one path, so none can count more than once. To leave a row "
    "out, leave its outcome empty.",
    "per": "Its hidden state moves from row to row. For one value a level, use a plain mixture.",
    "trunc": "Values that went unrecorded would hide steps of the chain. Keep their rows, and mark "
    "them with cens().",
}


def chain_probabilities(head: Head) -> list[tuple[FamilyParameter, tree.Node]]:
    """The arguments of its markov(), and the entries of those that are lists, with their roles."""
    if head.markov is None:
        return []
    given = [(_TRANSITION, node) for node in head.markov.arguments]
    given += [(_START, node) for node in head.markov.keywords.values()]
    return [
        (role, entry)
        for role, node in given
        for entry in (node.children if tree.is_call(node, "c") else [node])
    ]


def read_chain(head: Head, call: tree.Call, expressions: Expressions) -> Chain:
    size = len(head.parts)
    _check_setting(head, call, expressions)
    rows = ", ".join(["c(...)"] * size)
    example = "markov(stay1, stay2)" if size == 2 else f"markov({rows}), a list for each family"
    literals.check_call(call, size, size, example, ["start"])
    moves = [_shares(node, place, size, expressions) for place, node in enumerate(call.arguments)]
    if "start" in call.keywords:
        return Chain(head.name, tuple(moves), _shares(call.keywords["start"], 0, size, expressions))
    for place in range(size):
        if unreached := set(range(size)) - _reached(moves, place):
            raise StangenError(
                f"This chain never gets from family {place + 1} to family {min(unreached) + 1}, so "
                "its stationary distribution cannot be its start.",
                call.arguments[place].span,
                f"Say where it starts, as in start={'1' if size == 2 else _certain(size)} for the "
                "first family.",
            )
    return Chain(head.name, tuple(moves), None)


def _certain(size: int) -> str:
    return f"c(1{', 0' * (size - 1)})"


def _check_setting(head: Head, call: tree.Call, expressions: Expressions) -> None:
    if expressions.names.statements.sequence is None:
        fix = "Add a line such as:\n  sequence trial | subject"
        raise StangenError("markov() needs the order of trials.", call.span, fix)
    if len(head.parts) > limits.HIDDEN_STATES:
        cause = f"A Markov mixture has at most {limits.HIDDEN_STATES} families."
        raise StangenError(cause, call.span, "Use fewer.")
    if head.by:
        fix = "Its family changes from row to row, and by= keeps one for a whole group. Keep one."
        raise StangenError("A Markov mixture does not take by=.", head.by.span, fix)
    for name, fix in _NOT_TAKEN.items():
        if name in head.additions:
            cause = f"A Markov mixture does not take {name}()."
            raise StangenError(cause, head.additions[name].span, fix)


def _reached(moves: list[Shares], origin: int) -> set[int]:
    found = {origin}
    for _ in moves:
        found |= {k for j in found for k, p in enumerate(moves[j].entries) if p != ex.Number(0.0)}
    return found


def _shares(node: tree.Node, own: int, size: int, expressions: Expressions) -> Shares:
    """With two families, a lone probability is that of the family at `own`."""
    if tree.is_call(node, "c", "softmax") and len(node.arguments) == size and not node.keywords:
        if node.function == "softmax":
            return _of_logits([expressions.number(logit) for logit in node.arguments])
        return _listed(node, [_probability(entry, expressions) for entry in node.arguments])
    if size > 2 or tree.is_call(node, "c", "softmax"):
        raise StangenError(
            f"This must list {size} probabilities, one for each family in order and without names.",
            node.span,
            f"Write {_example(size)}.",
        )
    given = _probability(node, expressions)
    rest = ex.Number(1 - given.value) if isinstance(given, ex.Number) else algebra.complement(given)
    return Shares((rest, given) if own else (given, rest), 1 - own, is_whole=True)


def _example(size: int) -> str:
    names = [f"p{place}" for place in range(1, size)]
    return f"c({', '.join(names)}, {' - '.join(['1', *names])})"


def _probability(node: tree.Node, expressions: Expressions) -> ex.Expr:
    value = literals.constant(node)
    if value is None:
        expr = expressions.number(node)
        return ex.Number(0.0) if algebra.unnamed(expr) == ex.Number(0.0) else expr
    if isinstance(tree.unbracketed(node), tree.Sum) and abs(value) < 1e-15:
        value = 0.0  # 1 - 0.7 - 0.3
    if not 0 <= value <= 1:
        cause = f"A probability cannot be {node.text}."
        raise StangenError(cause, node.span, "It lies between 0 and 1.")
    return ex.Number(value, span=node.span)


def _of_logits(logits: list[ex.Expr]) -> Shares:
    entries = []
    for place, logit in enumerate(logits):
        others = logits[:place] + logits[place + 1 :]
        total = functools.reduce(functools.partial(ex.call, "log_sum_exp"), others)
        entries.append(ex.call("inv_logit", algebra.subtract(logit, total)))
    return Shares(tuple(entries), None, is_whole=True)


def _listed(node: tree.Call, entries: list[ex.Expr]) -> Shares:
    left_over = _terms(algebra.subtract(algebra.add(*entries), _ONE))
    if left_over and all(isinstance(term, ex.Number | ex.Linear) for term in left_over):
        fix = f"Write one as what the others leave: {_example(len(entries))}"
        raise StangenError("These probabilities do not add up to 1.", node.span, fix)
    rests = [place for place, entry in enumerate(entries) if min([0, *_terms(entry).values()]) < 0]
    rest = rests[0] if len(rests) == 1 and not left_over else None
    return Shares(tuple(entries), rest, is_whole=not left_over)


def _terms(expr: ex.Expr) -> dict[ex.Expr, float]:
    """A sum's terms that do not cancel, each with its multiplier. A number multiplies 1."""
    found: dict[ex.Expr, float] = defaultdict(float)

    def collect(part: ex.Expr, times: float) -> None:
        match algebra.unnamed(part):
            case ex.Number(value):
                found[_ONE] += times * value
            case ex.Call("+", terms):
                for term in terms:
                    collect(term, times)
            case ex.Call("negate", (term,)):
                collect(term, -times)
            case ex.Call("*", (ex.Number(value), term) | (term, ex.Number(value))):
                collect(term, times * value)
            case ex.Call("/", (term, ex.Number(value))) if value:
                collect(term, times / value)
            case term:
                found[term] += times

    collect(expr, 1.0)
    return {term: x for term, x in found.items() if not math.isclose(x, 0, abs_tol=1e-9)}
