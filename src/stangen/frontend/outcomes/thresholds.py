"""What brms says of an ordinal outcome's cutpoints: the addition `thres()` and the term `cs()`."""

from dataclasses import replace

import numpy as np

from stangen.errors import StangenError, counted, row_listing
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.kinds import observed_levels
from stangen.frontend.formulas.bars import read_group
from stangen.frontend.formulas.terms import Terms
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import CutpointGroups
from stangen.ir.table import Level, TableColumn
from stangen.ir.terms import Term
from stangen.ir.writing import label

_MOST = 1000
_MOST_SPECIFIC = 30
_ONE_GROUP = (None, ("",), np.zeros(1))
_Levels = tuple[Level, ...]


def read_thres(
    head: Head, expressions: Expressions, levels: _Levels | None
) -> tuple[_Levels | None, CutpointGroups | None]:
    """The outcome's levels, which `thres(n)` may add to, and any groups of its cutpoints."""
    if (call := head.additions.get("thres")) is None:
        return levels, None
    literals.check_call(call, 0, 2, "thres(4), thres(gr=item) or thres(n, gr=item)", ("x", "gr"))
    given = literals.by_name(call, ("x", "gr"))
    group, names, places = _group(given["gr"], expressions) if "gr" in given else _ONE_GROUP
    outcome = expressions.kinds.column(ex.Column(head.name))
    y = _places(outcome, levels) if outcome and levels else np.full(1, np.nan)
    y, places = np.broadcast_arrays(y, places)
    needed = [int(y[(places == g) & (y >= 0)].max(initial=-1)) for g in range(len(names))]
    if "x" in given:
        sizes = _written_sizes(given["x"], expressions, places, len(names))
        is_over = np.any([(places == g) & (y > size) for g, size in enumerate(sizes)], axis=0)
        if is_over.any():
            cause = (
                f"'{head.name}' is above its last level on {row_listing(np.flatnonzero(is_over))}."
            )
            fix = "thres() takes the number of cutpoints, which is one fewer than that of levels."
            raise StangenError(cause, call.span, fix)
        levels = _extended(levels, max(sizes) + 1, outcome, call)
    elif levels is None:
        sizes = [2] * len(names)  # as for three levels, until the real ones are given
    else:
        sizes = [size if size >= 0 else len(levels) - 1 for size in needed]
        if 0 in sizes:
            cause = f"'{head.name}' has only its lowest level in {label(names[sizes.index(0)])}."
            fix = "Say how many cutpoints each group has, by a number or a column: thres(n, gr=...)"
            raise StangenError(cause, call.span, fix)
    return levels, CutpointGroups(group, tuple(sizes), "x" not in given) if group else None


def _group(node: tree.Node, expressions: Expressions) -> tuple[ex.Coded, _Levels, Array]:
    """Its code, its levels, and each row's place among them."""
    if len(read_group(node, expressions).columns) > 1:
        raise StangenError("gr= takes one column.", node.span, "Join them in a column of the data.")
    expr = expressions.data(node, "thres()")
    column = _column(expr, node, expressions)
    if not (names := observed_levels(column)):
        raise StangenError(f"'{node.text}' is empty.", node.span, "Give each row its group.")
    return ex.Coded("group", (expr,), names, 1, span=node.span), names, _places(column, names)


def _column(expr: ex.Expr, node: tree.Node, expressions: Expressions) -> TableColumn:
    if expressions.names.table is None:
        cause = f"The number of cutpoints depends on '{node.text}', so this model needs data."
        raise StangenError(cause, node.span, "Give the data (--data FILE).")
    if not isinstance(expr, ex.Column) or (column := expressions.kinds.column(expr)) is None:
        cause = "thres() takes a number, and plain columns of the data."
        raise StangenError(cause, node.span, "Compute it as a column.")
    return column


def _places(column: TableColumn, levels: _Levels) -> Array:
    """Of each row among the levels, from 0; NaN where it is missing."""
    found = np.full(column.values.size, np.nan)
    for place, level in enumerate(levels):
        code = column.levels.index(level) if column.kind == "text" else level
        found[column.values == code] = place
    return found


def _written_sizes(
    node: tree.Node, expressions: Expressions, places: Array, count: int
) -> list[int]:
    if literals.is_constant(node):
        return [literals.whole(node, "The number of cutpoints", least=1, most=_MOST)] * count
    values = _column(expressions.data_number(node, "thres()"), node, expressions).values
    each = [np.unique(values[(places == g) & ~np.isnan(values)]) for g in range(count)]
    if not all(own.size == 1 and own[0] in range(1, _MOST + 1) for own in each):
        raise StangenError(
            f"'{node.text}' must be one whole number from 1 to {_MOST} on all rows of a group.",
            node.span,
            "It is the number of cutpoints. Name what it differs by: thres(n, gr=item)",
        )
    return [int(own[0]) for own in each]


def _extended(
    levels: _Levels | None, count: int, outcome: TableColumn | None, call: tree.Call
) -> _Levels:
    """Whole numbers go on upwards. Declared levels must be as many as are asked for."""
    if levels and len(levels) == count:
        return levels
    first = levels[0] if levels else 1.0
    if not isinstance(first, str) and not (outcome and outcome.declared):
        longer = tuple(first + k for k in range(count))
        if longer[: len(levels or ())] == (levels or ()):
            return longer
    raise StangenError(
        f"This makes {count} levels, and the outcome has {counted(len(levels or ()), 'level')}.",
        call.span,
        "Declare all its levels by making the column an ordered categorical. There is one "
        "cutpoint fewer than there are levels.",
    )


def specific_calls(head: Head) -> list[tree.Call]:
    """The `cs()` terms of an ordinal outcome's own formula."""
    family = head.parts[0].family
    if head.is_outright or family.cutpoints != "levels":
        return []
    added = (tree.unbracketed(n) for sign, n in tree.signed_terms(head.statement.right) if sign > 0)
    calls = [node for node in added if tree.is_call(node, "cs")]
    if calls and family.orders_cutpoints:
        raise StangenError(
            f"The {family.name} family does not take cs(): its cutpoints could cross, which would "
            "make probabilities negative.",
            calls[0].span,
            "Use sratio, cratio or acat. Or let the spread differ: disc ~ 0 + x",
        )
    return calls


def specific_terms(
    calls: list[tree.Call], expressions: Expressions, count: int, groups: CutpointGroups | None
) -> list[tuple[Term, ...]]:
    """The terms at each cutpoint, which are alike but for their names: `cs(x)[1]`."""
    if groups:
        fix = "With thres(gr=), an interaction with the group lets an effect differ: x + x:item"
        raise StangenError("cs() does not go with cutpoints by group.", calls[0].span, fix)
    if count > _MOST_SPECIFIC:
        cause = f"cs() takes up to {_MOST_SPECIFIC} cutpoints, and this outcome has {count}."
        raise StangenError(cause, calls[0].span, "Merge some levels, or leave out cs().")
    for call in calls:
        literals.check_call(call, 1, 1, "cs(x) or cs(x + z)")
    reader = Terms(expressions)
    terms = reader.read(part for call in calls for part in tree.signed_terms(call.arguments[0]))
    is_plain = not reader.offsets and not any(f.expansion for term in terms for f in term)
    if not (is_plain and reader.intercept and terms[1:]):
        raise StangenError(
            "cs() takes columns, factors, polynomials, splines and their interactions.",
            calls[0].span,
            "Write offset(), mo(), s() and gp() outside it. The cutpoints are its intercepts.",
        )
    return [tuple(_at_cutpoint(term, k + 1) for term in terms[1:]) for k in range(count)]


def _at_cutpoint(term: Term, number: int) -> Term:
    *others, last = (replace(f, name=f"cs({f.name})", inside_cs=f.name) for f in term)
    return (*others, replace(last, name=f"{last.name}[{number}]"))
