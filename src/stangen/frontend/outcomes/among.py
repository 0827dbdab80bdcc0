"""`among=c(left, right)`: the columns that hold the levels on offer."""

from collections.abc import Sequence

from stangen.errors import StangenError, listing
from stangen.frontend.expressions.alignment import LISTED, Join
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.kinds import Kinds, observed_levels
from stangen.frontend.statements.literals import check_call
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.offers import Among
from stangen.ir.table import Level
from stangen.ir.writing import column_text, written
from stangen.tables.missing import as_typed, both_readings, no_offer_codes

_EXAMPLE = "among=c(left, right)"


def read_among(
    nodes: Sequence[tree.Node | None],
    column: str,
    arguments: Sequence[ex.Expr],
    expressions: Expressions,
) -> Among | None:
    """`nodes` has each family's `among`, and `arguments` what is written in those families' calls.

    The first argument that has a dimension runs over the levels of the `column` that is chosen.
    """
    given = [node for node in nodes if node]
    if not given:
        return None
    node, (offers, *others) = given[0], (_offers(node, expressions) for node in given)
    if len(given) < len(nodes) or any({*other} != {*offers} for other in others):
        cause = "A mixture's families must all choose among the same offers."
        raise StangenError(cause, node.span, f"Write among={node.text} in each.")
    if not expressions.kinds.is_settled:
        _refuse_quoted_columns(offers, column, expressions.kinds)
        _refuse_no_offer(offers, column, expressions.kinds)
    dims = next((argument.dims for argument in arguments if argument.dims), ())
    if len(dims) != 1 or LISTED in dims:
        raise StangenError(
            "among= picks from a vector that has a value for each level, and this call has none.",
            node.span,
            "Give it a state with one index, as in beta*q, or define a vector:\n"
            f"  values[{column}] = c(a, b, c)",
        )
    expressions.alignment.note(dims[0])
    for part in ex.parts(*arguments):
        if isinstance(part, ex.Reduce):
            _note_reduced(part, dims[0], expressions)
    return Among.of(offers, dims[0], column)


def _offers(node: tree.Node, expressions: Expressions) -> tuple[ex.Expr, ...]:
    if not tree.is_call(node, "c"):
        cause = "among= lists the columns that hold the levels on offer."
        raise StangenError(cause, node.span, f"Write {_EXAMPLE}.")
    check_call(node, 2, limits.OFFERS, f"{_EXAMPLE}, with up to {limits.OFFERS} columns")
    offers = tuple(expressions.data(offer, "An offer") for offer in node.arguments)
    if len({*offers}) < len(offers):
        raise StangenError("among= lists an offer twice.", node.span, "Keep one.")
    return offers


def _refuse_quoted_columns(offers: Sequence[ex.Expr], name: str, kinds: Kinds) -> None:
    chosen = kinds.column(ex.Column(name))
    for word in (offer for offer in offers if isinstance(offer, ex.Text)):
        if kinds.column(ex.Column(word.value)) and not (chosen and word.value in chosen.levels):
            cause = f"In quotes, {written(word)} is a level and not the column of that name."
            raise StangenError(
                cause, word.span, f"For the column, write {column_text(word.value)}."
            )


def _refuse_no_offer(offers: Sequence[ex.Expr], name: str, kinds: Kinds) -> None:
    """A level such as -99, which may be an option or the lack of one."""
    columns = {offer: column for offer in offers if (column := kinds.column(offer))}
    chosen = kinds.column(ex.Column(name))
    taken: set[Level] = {*(chosen.levels or observed_levels(chosen))} if chosen else set()
    codes = no_offer_codes([{*observed_levels(column)} for column in columns.values()], taken)
    for offer, column in columns.items():
        found = [level for level in observed_levels(column) if level in codes]
        if found and not column.declared:
            shown = listing(map(as_typed, found))
            raise StangenError(
                f"'{written(offer)}' holds {shown}, which may be an option or stand for no offer.",
                offer.span,
                both_readings(written(offer), found, "offer"),
            )


def _note_reduced(total: ex.Reduce, dimension: str, expressions: Expressions) -> None:
    dims = total.arguments[0].dims
    if len(dims) > 1 or LISTED in dims:
        raise StangenError(
            "Beside among=, this must run over one index, so that it can leave out levels.",
            total.span,
            "Read one row of the state, as in q[cue].",
        )
    expressions.alignment.beside.append(Join(dimension, dims[0], total.span))
