"""The calls in an expression that are not rows of the table of functions."""

from stangen.errors import StangenError, suggestion
from stangen.frontend.statements import other_tools
from stangen.frontend.statements.autocorrelation import ORDERS
from stangen.frontend.statements.literals import is_constant
from stangen.frontend.statements.sorting import PRIOR_NAMES, is_outright
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.library.functions import FUNCTIONS
from stangen.library.terms import TERMS

_OVER_LEVELS = ("c", "softmax", "sum", "mean", "log_sum_exp")
SPECIAL_FUNCTIONS = (
    *_OVER_LEVELS,
    "position",
    "lag",
    "pi",
    "scale",
    "center",
    "offset",
    "I",
    "mi",
    "me",
)


def reduced(name: str, node: tree.Call, values: ex.Expr) -> ex.Expr:
    if not values.dims:
        others = {"sum": "a + b", "mean": "center(x) to subtract a column's mean"}
        listed = others.get(name, f"{node.function}(a, b)")
        raise StangenError(
            f"{node.function}() of one argument runs over the levels of an indexed state, "
            "never over rows.",
            node.span,
            f"Give it a whole state, or write {listed}.",
        )
    return ex.Reduce(name, (values,), span=node.span)


def unknown_function(node: tree.Call) -> StangenError:
    other_tools.refuse_lacking(node)
    name = node.function
    if name == "cs":
        return StangenError(
            "cs() stands alone among the terms of an ordinal outcome's own formula, and not in "
            "a bar.",
            node.span,
            "Write y | acat ~ z + cs(x), or with sratio or cratio. Put an interaction inside it: "
            "cs(x*z)",
        )
    if name == "markov":
        cause = "markov() stands alone, in the place of all of a mixture's weights."
        fix = "Write y ~ mixture(markov(stay1, stay2), gaussian(mu1), gaussian(mu2))."
        return StangenError(cause, node.span, fix)
    if name in ORDERS:
        cause = f"{name}() is about an outcome's residuals, so it is a term of that one's formula."
        fix = f"Write y ~ x + {node.text}, or y | {node.text} ~ gaussian(...)."
        return StangenError(cause, node.span, fix)
    if name in TERMS:
        return StangenError(
            f"{name}() makes columns that each need a coefficient, so it must be a term of a "
            "formula of columns.",
            node.span,
            f"Move it to a parameter's own formula:\n  bias ~ 1 + {node.text}",
        )
    if is_outright(node) or name in PRIOR_NAMES:
        return StangenError(
            f"{name}() is a distribution, so it must stand alone on the right of '~'.",
            node.span,
            "Put group terms in a parameter's own formula:\n  alpha ~ 1 + (1 | subject)",
        )
    public = [function for function, record in FUNCTIONS.items() if record.public]
    known = [*public, *SPECIAL_FUNCTIONS, *TERMS]
    if all(map(is_constant, node.children)):
        known += sorted(PRIOR_NAMES)
    fix = suggestion(name, known, "functions")
    return StangenError(f"There is no function '{name}'.", node.span, fix)
