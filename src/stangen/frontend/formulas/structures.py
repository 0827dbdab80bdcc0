"""The options of `gr` and `mm` that say how a group's effects are distributed and shared."""

from dataclasses import replace

from stangen.errors import StangenError, listing
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.formulas.term_calls import term_name
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import algebra, limits
from stangen.ir.expressions import Number, call
from stangen.ir.groups import Group, Structure
from stangen.ir.terms import Factor
from stangen.library.terms.categorical import Categorical

_SHARED = ("centered", "cor", "id", "cov", "dist")


def read_structure(node: tree.Call, expressions: Expressions) -> Structure:
    if node.function == "gr":
        literals.check_call(node, 1, 1, "gr(subject, centered=true)", (*_SHARED, "by"))
    else:
        example = "mm(school1, school2, weights=cbind(w1, w2))"
        literals.check_call(node, 2, limits.MEMBERS, example, (*_SHARED, "weights", "scale"))
    given = node.keywords
    dist = literals.word(given["dist"]) if "dist" in given else "gaussian"
    if dist not in ("gaussian", "student"):
        cause = f"Group effects have no distribution '{dist}'."
        raise StangenError(cause, given["dist"].span, 'Write dist="student" or dist="gaussian".')
    if "cov" in given and not isinstance(given["cov"], tree.Name | tree.String):
        fix = 'Write cov=A, and pass the matrix as tables={"A": frame}, or with --table A=FILE.'
        raise StangenError("cov takes the name of a table.", given["cov"].span, fix)
    if "cov" in given and dist == "student":
        cause = "Effects with a known covariance cannot have heavy tails."
        fix = "Give the heavy tails to a second bar, on a copy of the group's column."
        raise StangenError(cause, given["dist"].span, fix)
    found = Structure(
        cov=literals.word(given["cov"]).strip("`") if "cov" in given else None,
        by=_strata(given["by"], expressions) if "by" in given else None,
        is_student=dist == "student",
        span=node.span,
    )
    return found if node.function == "gr" else _with_weights(found, node, expressions)


def without_factor(node: tree.Node, expressions: Expressions) -> tree.Node:
    """What groups rows is taken as labels anyway, so `factor(g)` is `g`."""
    node = tree.unbracketed(node)
    if not tree.is_call(node, "factor", "as.factor") or len(node.arguments) != 1:
        return node
    for name, value in node.keywords.items():
        cause = f"{node.function}() has no option '{name}'."
        fix = f"Write {node.arguments[0].text} alone. To change its levels, change the column."
        expressions.refusals.append(StangenError(cause, value.span, fix))
    return without_factor(node.arguments[0], expressions)


def _strata(node: tree.Node, expressions: Expressions) -> Factor:
    node = without_factor(node, expressions)
    if not isinstance(node, tree.Name):
        raise StangenError("by takes a column.", node.span, "Write gr(subject, by=treatment).")
    expressions.names.plain_column(node, "The option by", as_labels=True)
    if node.name in expressions.names.outcome_columns:
        cause = f"'{node.name}' is an outcome, so it cannot set a group's sds."
        raise StangenError(cause, node.span, "Give a column that describes the group's levels.")
    expr = expressions.labels(node)
    is_truth = expressions.kinds.of(expr) == "boolean"
    return Categorical(term_name(node), expr, is_truth=is_truth, every_level=True)


def _with_weights(structure: Structure, node: tree.Call, expressions: Expressions) -> Structure:
    count, given = len(node.arguments), node.keywords.get("weights")
    if given is None:
        return replace(structure, weights=(Number(1 / count),) * count)
    if not tree.is_call(given, "cbind") or given.keywords or len(given.arguments) != count:
        columns = ", ".join(f"w{place + 1}" for place in range(count))
        cause = f"mm() needs a weight for each of its {count} columns."
        raise StangenError(cause, given.span, f"Write weights=cbind({columns}).")
    weights = tuple(expressions.data_number(each, "A weight of mm()") for each in given.arguments)
    if "scale" in node.keywords and not literals.truth(node.keywords["scale"], "scale"):
        return replace(structure, weights=weights)
    shares = tuple(call("/", w, algebra.add(*weights), span=given.span) for w in weights)
    return replace(structure, weights=shares, written_weights=weights)


def multiple_group(node: tree.Call, members: list[list[Group]], expressions: Expressions) -> Group:
    """`members` holds what each of the arguments of `mm` names."""
    columns = tuple(name for groups in members for group in groups for name in group.columns)
    if len({*columns}) != len(members) or len(columns) != len(members):
        cause = "mm() takes different columns, each on its own."
        raise StangenError(cause, node.span, "Write mm(school1, school2).")
    known = expressions.names.columns
    texts = [repr(name) for name in columns if name in known and known[name].kind == "text"]
    if 0 < len(texts) < len(columns):
        raise StangenError(
            f"The columns of mm() share their levels, and only {listing(texts)} can hold text.",
            node.span,
            "Make them all text, or all numbers.",
        )
    return Group(columns, is_multiple=True)
