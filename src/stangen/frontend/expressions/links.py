"""Each parameter's link: the one written, or else its family's default for a formula."""

from collections.abc import Iterator

import numpy as np

from stangen.errors import StangenError
from stangen.frontend.expressions.kinds import Kinds, observed_levels
from stangen.frontend.expressions.names import Names, value_names
from stangen.frontend.statements.targets import FASTEST
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.pairs import correlation_of
from stangen.ir.spec import Predictor
from stangen.library.links import LINKS

_FACTORS = ("factor", "as.factor", "C", "relevel")
CELL_RULES = ((), ("lag",), ("lag", "mm"))
"""The calls in which every column makes cells of `fastest`: none in a new model. Some saved fits
took cells from lagged columns, and some from the weights of mm() too."""


def link_of(name: str, names: Names) -> tuple[str, ex.Expr | None]:
    """The link, and what its inverse is multiplied by."""
    role = names.roles.get(name)
    if target := names.links.get(name):
        link = target.link or "identity"
        if not isinstance(target.scale, tree.Node):
            return link, None if target.scale == 1 else ex.Number(target.scale)
        time = role if role and role.parameter.below_outcome else None
        if isinstance(target.scale, tree.Name):
            is_taken = names.in_table(FASTEST) or names.is_defined(FASTEST)
            if target.scale.name != FASTEST or is_taken or not time:
                return link, _scale_column(target.scale, names)
        if not time:
            cause = f"'{name}' is not a non-decision time, so it has no fastest response."
            raise StangenError(cause, target.scale.span, "Divide by a number or a column.")
        return link, _fastest(name, time.outcome, names)
    if role and role.is_own and (name in names.formulas or _bars_naming(name, names)):
        return role.parameter.links[0], None
    return "identity", None


def natural_value(name: str, names: Names) -> ex.Expr:
    link, scale = link_of(name, names)
    if link == "identity":
        return ex.Linear(name)
    if name in names.pairs and names.pairs[1:]:
        return correlation_of(name, names.pairs)
    value = LINKS[link].natural(ex.Linear(name))
    return ex.Defined(name, (algebra.multiply(scale, value) if scale else value,))


def require_link(predictor: Predictor) -> None:
    """`sigma ~ x` has its family's link, but a parameter that is passed to the family has none."""
    role, name = predictor.role, predictor.name
    if role and role.links[0] != predictor.link == "identity" and any(predictor.terms):
        raise StangenError(
            f"'{name}' is the {role.meaning} of '{predictor.outcome}', and with no link its "
            "formula could leave that range.",
            predictor.span,
            f"Write the link:\n  {role.links[0]}({name}) ~ ...\n"
            f"If no link is meant, define it:\n  {name} = bias + slope*x",
        )


def _scale_column(node: tree.Name, names: Names) -> ex.Expr:
    if not node.backticked and node.name in names.declared:
        cause = f"A link's scale is a number or a column, and '{node.name}' is a parameter."
        raise StangenError(cause, node.span, "Define the product instead: bounded = share*bound")
    column = names.plain_column(node, "A link's scale")
    expr = ex.Column(node.name, span=node.span)
    Kinds(names.table).require_number(expr)
    if column is not None and np.any(column.values <= 0):
        cause = f"A link's scale must be positive, and '{node.name}' is not."
        raise StangenError(cause, node.span, "Use a column of upper bounds.")
    return expr


def _bars(right: tree.Node) -> list[tree.Bar]:
    terms = (tree.unbracketed(term) for _, term in tree.signed_terms(right))
    return [term for term in terms if isinstance(term, tree.Bar)]


def _bars_naming(name: str, names: Names) -> list[tree.Bar]:
    if names.is_column(name):
        return []
    bars = (bar for formula in names.statements.every_formula for bar in _bars(formula.right))
    return [bar for bar in bars if any(t.text == name for _, t in tree.signed_terms(bar.terms))]


def _fastest(name: str, outcome: str, names: Names) -> ex.Expr:
    """The fastest time in each cell of a formula's factors and its coarsest bar.

    Crossing every bar (subjects by items) would leave one trial a cell, and so tie each
    non-decision time to its own response.
    """
    right = names.formulas[name][1] if name in names.formulas else None
    bars = [*(_bars(right) if right else []), *_bars_naming(name, names)]
    groups = [_group_columns(bar.group, names) for bar in bars]
    cells = min(groups, key=lambda columns: _cell_count(columns, names), default=[])
    nodes = _cell_nodes(right, names) if right else []
    for node in nodes:
        if tree.is_call(node, *_FACTORS):
            cells += [n.name for n in value_names(node) if n in nodes and names.is_column(n.name)]
        elif isinstance(node, tree.Name) and _is_categorical(node.name, names):
            cells.append(node.name)
    return ex.Fastest(outcome, tuple(dict.fromkeys(cells)))


def _group_columns(group: tree.Node, names: Names) -> list[str]:
    group = tree.unbracketed(group)
    is_whole = tree.is_call(group, *names.cells_also_from)
    return [n.name for part in (group.children if is_whole else [group]) for n in value_names(part)]


def _cell_nodes(right: tree.Node, names: Names) -> list[tree.Node]:
    """A formula's nodes outside `lag()`, whose columns say nothing of this row's cell."""
    if "lag" in names.cells_also_from:
        return list(right.walk())
    lagged = {part for node in right.walk() if tree.is_call(node, "lag") for part in node.walk()}
    return [node for node in right.walk() if node not in lagged]


def computed_cells(names: Names) -> Iterator[StangenError]:
    """`fastest` takes its cells from columns. Under `factor(x > 0)`, each x would be a cell."""
    for name, (_, right) in names.formulas.items():
        if not isinstance(link_of(name, names)[1], ex.Fastest):
            continue
        nodes = _cell_nodes(right, names)
        for call in (node for node in nodes if tree.is_call(node, *_FACTORS)):
            column = call.children[0] if call.children else call
            if isinstance(tree.unbracketed(column), tree.Name) or tree.is_call(column, *_FACTORS):
                continue
            for inner in (n for n in value_names(column) if n in nodes):
                if names.is_column(inner.name) and not _is_categorical(inner.name, names):
                    yield StangenError(
                        f"The fastest response would be taken for each value of '{inner.name}', "
                        "and not for each level of this factor.",
                        call.span,
                        f"Compute {column.text} as a column of the data, and use that.",
                    )


def _cell_count(columns: list[str], names: Names) -> int:
    known = [names.columns[name] for name in columns if name in names.columns]
    return int(np.prod([len(observed_levels(column)) for column in known]))


def _is_categorical(name: str, names: Names) -> bool:
    column = names.columns.get(name)
    if column is None or name in names.outcome_columns:
        return False
    return column.kind != "number" or column.declared or len(observed_levels(column)) <= 2
