"""Reads `ar()`, `ma()` and `arma()` as they are written. `residuals.py` gives them a meaning."""

import re
from collections.abc import Iterable
from dataclasses import replace

from stangen.errors import Span, StangenError
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import limits

ORDERS = {"ar": ("p",), "ma": ("q",), "arma": ("p", "q")}
"""The orders that each call takes."""
_ONE = tree.Number(Span("1", 0, 1), 1.0)


def as_addition(line: tree.Tilde) -> tree.Tilde:
    """An outcome's line with the term moved after its bar: it adds nothing to the predictor."""
    terms = tree.signed_terms(line.right)
    moved = [(sign, node) for sign, node in terms if sign > 0 and tree.is_call(node, *ORDERS)]
    if not moved:
        return line
    rest = [term for term in terms if term not in moved]
    added = [*(tree.signed_terms(line.additions) if line.additions else ()), *moved]
    return replace(
        line,
        additions=tree.Sum((line.additions or line.right).span, tuple(added)),
        right=tree.Sum(line.right.span, tuple(rest)) if rest else _ONE,
    )


def _calls(side: tree.Node | None) -> list[tree.Call]:
    return [n for _, n in tree.signed_terms(side) if tree.is_call(n, *ORDERS)] if side else []


def _options(call: tree.Call) -> dict[str, tree.Node]:
    order = ("time", "gr", *ORDERS[call.function], "cov")
    example = f"{call.function}(time=trial, gr=subject, {order[2]}=1)"
    literals.check_call(call, 0, len(order), example, order)
    given = {k: node for k, node in literals.by_name(call, order).items() if node.text != "NA"}
    if "cov" in given and literals.truth(given["cov"], "cov"):
        raise StangenError(
            f"{call.function}() does not take cov=TRUE: residuals with a covariance matrix are "
            "not supported.",
            given["cov"].span,
            "Leave it out. The likelihood then differs only on each sequence's first rows.",
        )
    return given


def orders(call: tree.Call) -> dict[str, int]:
    """How many coefficients `ar` and `ma` each have."""
    given, found = _options(call), {"ar": 0, "ma": 0}
    for key in ORDERS[call.function]:
        count = literals.whole(given.get(key, _ONE), key, least=0, most=limits.RESIDUAL_LAGS)
        found["ar" if key == "p" else "ma"] = count
    if not any(found.values()):
        cause = f"{call.function}() of order 0 has nothing to estimate."
        raise StangenError(cause, call.span, "Leave it out.")
    return found


def with_sequence(lines: list[tree.Tilde], written: tree.Sequence | None) -> tree.Sequence | None:
    """The model's one sequence, which each call's `time` and `gr` give or agree with."""
    calls = [call for line in lines for call in _calls(line.additions)]
    sequence = written
    for call in sorted(calls, key=lambda call: "time" not in _options(call)):
        time, group = _options(call).get("time"), _options(call).get("gr")
        if time and not isinstance(time, tree.Name):
            raise StangenError("time= takes a column.", time.span, "Write time=trial.")
        if sequence is None and time is None:
            fix = "Number them in a column, and write time=trial. The table's order never counts."
            raise StangenError(f"{call.function}() needs the order of the rows.", call.span, fix)
        if sequence is None:
            assert isinstance(time, tree.Name)
            sequence = tree.Sequence(call.span, time, group, call.function)
        is_same = _names(group) == _names(sequence.group)
        if (time or group) and not (is_same and _names(time) <= {sequence.order.name}):
            raise StangenError(
                f"A model has one order of rows, and this differs from {sequence.text}.",
                call.span,
                "Give both the same columns, or leave out time and gr here.",
            )
    return sequence


def _names(node: tree.Node | None) -> set[str]:
    return {part.name for part in node.walk() if isinstance(part, tree.Name)} if node else set()


def with_result_names(lines: list[tree.AnyNode], model: Iterable[tree.Node]) -> list[tree.AnyNode]:
    """In a model with such a term, `ar` and `ar[1]` on the left of a prior name its results."""
    tildes = (line for line in model if isinstance(line, tree.Tilde))
    having = [line for line in tildes if _calls(line.right) or _calls(line.additions)]
    ends = "|".join(re.escape(f"_{name}") for line in having for name in _names(line.targets[0]))

    def named(target: tree.Node) -> tree.Node:
        is_result = re.fullmatch(rf"(ar|ma)({ends})?(\[\d+\])?", target.text)
        return tree.String(target.span, target.text) if is_result else target

    def renamed(line: tree.AnyNode) -> tree.AnyNode:
        if not isinstance(line, tree.Tilde) or line in having or line.additions:
            return line
        is_prior = isinstance(line.right, tree.Call)
        return replace(line, targets=tuple(map(named, line.targets))) if is_prior else line

    return list(map(renamed, lines)) if having else lines
