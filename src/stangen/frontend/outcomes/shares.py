"""The probabilities of levels or columns; and the response and total of a cbind() outcome."""

from stangen.errors import StangenError, counted, listing
from stangen.frontend.expressions.alignment import LISTED, Alignment, Dimensions
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.cbind import Cbind, along_columns, joined_name
from stangen.frontend.expressions.level_lists import Listed, read_level_list
from stangen.frontend.statements.literals import constant
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import column_text, label, written


def read_response(cbind: Cbind, expressions: Expressions, *, is_whole: bool) -> ex.Expr:
    """All of the columns, or else the successes."""
    entries = [expressions.data_number(entry, "An outcome") for entry in cbind.call.arguments]
    if not is_whole:
        return entries[0]
    response = along_columns("cbind", cbind.names, entries)
    expressions.alignment.note(response.dims[0], response)
    return response


def read_total(cbind: Cbind, expressions: Expressions, given: tree.Call | None) -> ex.Expr:
    """The number of trials, unless trials() gives it."""
    if not cbind.total:
        return ex.Total(cbind.names, span=cbind.call.span)
    if given:
        cause = f"{cbind.call.text} gives the number of trials already."
        raise StangenError(cause, given.span, f"Leave out {given.text}.")
    terms = ((sign, expressions.data_number(node, "An outcome")) for sign, node in cbind.total)
    return algebra.add(*(term if sign > 0 else ex.call("negate", term) for sign, term in terms))


def read_shares(node: tree.Node, cbind: Cbind, expressions: Expressions) -> ex.Expr:
    """The probabilities of the columns."""
    if isinstance(node, Listed):
        shares: ex.Expr = _listed(node, cbind, expressions)
    else:
        shares = expressions.build(node, arithmetic=True)
    if not shares.dims:
        cause = f"This is one number, and {listing(cbind.names)} need a probability each."
        fix = "List them in the order of the columns, or give softmax(a, b, ...)."
        raise StangenError(cause, node.span, fix)
    expressions.alignment.columns.setdefault(shares.dims[0], joined_name(cbind.names))
    return _adding_up(shares, node)


def read_probabilities(node: tree.Node, expressions: Expressions) -> ex.Expr:
    """Those of a nominal outcome's levels."""
    expr = expressions.build(node, arithmetic=True)
    if not expr.dims:
        raise StangenError(
            "categorical() needs one probability for each level.",
            node.span,
            "Write softmax(beta*q) for an indexed state, or softmax(a, b, c) with one value "
            "for each level. For one probability, use bernoulli().",
        )
    may_add_up = any(isinstance(part, ex.Reduce | ex.Vector) for part in ex.parts(expr))
    if tree.is_operation(node, "*") and not may_add_up:
        cause = "categorical() takes probabilities, which add up to 1."
        raise StangenError(cause, node.span, f"Write categorical(softmax({node.text})).")
    return _adding_up(expr, node)


def _adding_up(shares: ex.Expr, node: tree.Node) -> ex.Expr:
    """A softmax is sure to. Anything else is checked as it is evaluated."""
    if algebra.softmax_argument(shares):
        return shares
    return ex.Probabilities("probabilities", (shares,), span=node.span)


def _listed(call: tree.Call, cbind: Cbind, expressions: Expressions) -> ex.Pick:
    level_list = read_level_list(call)
    if len(level_list.entries) != len(cbind.names):
        raise StangenError(
            f"{call.function}() lists {counted(len(level_list.entries), 'value')}, and "
            f"{cbind.call.text} has {counted(len(cbind.names), 'column')}.",
            call.span,
            "Give each column its probability, the last too. They add up to 1.",
        )
    entries = level_list.with_levels(cbind.call.text, cbind.names, is_in_order=True, is_closed=True)
    for entry in entries.values():
        if not 0 <= (constant(entry) or 0) <= 1:
            fix = "The entries are shares of the whole, which add up to 1."
            raise StangenError(f"A probability cannot be {entry.text}.", entry.span, fix)
    return along_columns("shares", cbind.names, [*map(expressions.number, entries.values())])


def check_lined_up(outcome: Outcome, dimensions: Dimensions, alignment: Alignment) -> None:
    """Probabilities that run over some other levels go to the columns in order."""
    left = written(outcome.response)
    for component in outcome.components:
        dimension, *others = component.arguments[component.family.main.name].dims
        if others:
            cause = f"The probabilities of {left} must run over one index."
            raise StangenError(cause, outcome.span, "Read one row of the state: q[cue]")
        if (levels := dimensions[dimension]) is None:
            cause = f"The levels of '{dimension}' are needed, to pair them with these columns."
            raise StangenError(
                cause, outcome.span, "Give the data (--data FILE), with that column."
            )
        shown = listing(map(label, levels), most=20)
        if len(levels) != len(outcome.cbind):
            raise StangenError(
                f"{left} has {counted(len(outcome.cbind), 'column')}, and its probabilities have "
                f"{counted(len(levels), 'level')}: {shown}.",
                outcome.span,
                "List one column for each level, in that order.",
            )
        is_in_order = dimension in (LISTED, *alignment.in_order)
        if levels != outcome.cbind and (not is_in_order or {*levels} & {*outcome.cbind}):
            named = ", ".join(column_text(label(level)) for level in levels)
            raise StangenError(
                f"The probabilities are of {shown}, in that order, which does not say which "
                "column is whose.",
                outcome.span,
                f"Name the columns after the levels, and write cbind({named}).",
            )
