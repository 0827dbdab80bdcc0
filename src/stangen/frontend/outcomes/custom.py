"""Makes a family of `custom(log_density, lower=, upper=, discrete=, cdf=)`.

The named values in its expressions become the family's parameters, and the outcome its `y`. From
there on it is a record like any other.
"""

import functools
import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from stangen.errors import StangenError
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.names import value_names
from stangen.frontend.statements import literals
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support, Written
from stangen.ir.symbols import Argument, Symbol, y
from stangen.ir.writing import written
from stangen.library import stan_names
from stangen.library.distributions.custom import Custom
from stangen.library.families import every_record, shapes
from stangen.library.functions import FUNCTIONS

_TRIES = 512
_SIZES = (-4, -1, -0.25, 0.25, 0.5, 1, 4, 64)
LOWER_END = FamilyParameter("lower", "lower end", ("identity", "log"), units=1, below_outcome=True)
"""The role of a parameter that is given as `lower=`."""

_EXAMPLE = "custom(log(rate) - rate*y, lower=0)"
_OWN_NAMES = """y u x zeros rng size trials dec decision ndt cutpoints share from to elapsed past
inside possible"""
"""Those that the evaluator and the Stan function of any family use."""


def blank_family(call: tree.Call) -> Family:
    """All that the call says before its names have meanings."""
    literals.check_call(call, 1, 1, _EXAMPLE, ("lower", "upper", "discrete", "cdf"))
    given, support = call.keywords, _support(call)
    cdf = y if "cdf" in given else None
    is_shifted = isinstance(given.get("lower"), tree.Name) and not support.is_discrete
    parameters = (LOWER_END,) if is_shifted else ()
    return Family("custom", support, parameters, Formulas(y, cdf, cdf), StanForms(""), Custom)


def _support(call: tree.Call) -> Support:
    given = call.keywords
    is_count = "discrete" in given and literals.truth(given["discrete"], "discrete")
    ends = {"lower": 0.0 if is_count else -math.inf, "upper": math.inf}
    words = {"lower": "0"} if is_count else {}
    for side in (side for side in ends if side in given):
        words[side] = given[side].text
        if literals.is_constant(given[side]):
            ends[side] = literals.number(given[side], f"{side}=")
            if is_count and not (ends[side] >= 0 and float(ends[side]).is_integer()):
                fix = "For values below 0, add to the outcome: y + 3 ~ custom(...)"
                raise StangenError(
                    "A count ends at a whole number, 0 or more.", given[side].span, fix
                )
    lower, upper = ends.values()
    if lower >= upper:
        raise StangenError(
            "upper= must be above the lower end.", given["upper"].span, "Check both."
        )
    links = {"lower": "from", "upper": "to"} if is_count else {"lower": "above", "upper": "below"}
    limits = (" " if is_count else " and ").join(f"{links[s]} {end}" for s, end in words.items())
    if is_count:
        return Support("count", f"whole numbers {limits}", lower, upper, closed=True)
    return Support("real", f"numbers {limits}" if words else "all numbers", lower, upper)


def read_custom(
    call: tree.Call,
    statement: tree.Tilde,
    expressions: Expressions,
    stems: list[str],
    *,
    is_whole: bool,
) -> tuple[Family, dict[str, ex.Expr]]:
    """The family, and its arguments. `stems` holds those of the model's other densities.

    If `is_whole`, it is one racer for all levels, and an argument may have a value for each.
    """
    response = expressions.data(statement.targets[0], "An outcome")
    outcome = value_names(statement.targets[0])[0].name
    blank, nodes = blank_family(call), {"density": call.arguments[0], **call.keywords}
    nodes.pop("discrete", None)
    read = expressions.numbers if is_whole else expressions.number
    given = {word: read(node) for word, node in nodes.items()}
    stem = _stem(nodes["density"], outcome, stems)
    reader = _Reader(response, outcome, {*_OWN_NAMES.split(), *stan_names.functions_of(*stems)})
    formulas = {word: reader.formula(_body(expr, outcome)) for word, expr in given.items()}
    _check_parts(blank, nodes, formulas, outcome, expressions)
    ends = {
        s: Symbol(formulas[s])
        for s in ("lower", "upper")
        if s in nodes and not literals.is_constant(nodes[s])
    }
    below, above = shapes.log_tails(Symbol(formulas["cdf"])) if "cdf" in formulas else (None, None)
    shift = given["lower"] if blank.parameters else None
    cdf_span = nodes["cdf"].span if "cdf" in nodes else None
    density, arguments = formulas["density"], {n: e for e, n in reader.arguments.items()}
    parameters = [_parameter(n, e, is_shift=e == shift) for n, e in arguments.items()]
    is_unbounded = blank.support.lower == -math.inf and not nodes.keys() & {"lower", "upper"}
    if location := shapes.location(density) if is_unbounded else None:
        main = FamilyParameter(location, written(arguments[location]), ("identity",), units=1)
        parameters = [main, *(other for other in parameters if other.name != location)]
    landmarks = shapes.peaks(density), shapes.kinks(density)
    sides = (side for side in ("lower", "upper") if side in given)
    closed = tuple(side for side in sides if _is_finite_at(given["density"], response, given[side]))
    family = replace(
        blank,
        support=replace(blank.support, closed_sides=closed),
        parameters=tuple(parameters),
        formulas=Formulas(
            Symbol(density), below, above, lower=ends.get("lower"), upper=ends.get("upper")
        ),
        stan=StanForms(stem),
        written=Written(given, *landmarks, bool(location), nodes["density"].span, cdf_span),
    )
    return family, arguments


def _body(expr: ex.Expr, outcome: str) -> ex.Expr:
    """The whole of a density is the Stan function's own value, and needs no further name."""
    return algebra.unnamed(expr) if ex.Column(outcome) in ex.parts(expr) else expr


def _check_parts(
    blank: Family,
    nodes: dict[str, tree.Node],
    formulas: dict[str, ex.Expr],
    outcome: str,
    expressions: Expressions,
) -> None:
    is_count = blank.support.is_discrete
    is_flat = "upper" in nodes and (is_count or "lower" in nodes)
    for word, node in nodes.items():
        holds_outcome = y.expr in ex.parts(formulas[word])
        if word in ("lower", "upper") and holds_outcome:
            fix = "Give a number, another column or a parameter."
            raise StangenError(f"{word}= cannot depend on '{outcome}' itself.", node.span, fix)
        if word in ("lower", "upper") and is_count:
            expressions.data(node, "The end of a count")
        if not holds_outcome and (word == "cdf" or (word == "density" and not is_flat)):
            cause = f"This {word} does not depend on '{outcome}'."
            fix = (
                f"Write it in terms of that column, as in {_EXAMPLE.replace('*y', f'*{outcome}')}."
            )
            raise StangenError(cause, node.span, fix)


def _stem(density: tree.Node, outcome: str, stems: list[str]) -> str:
    """Names the Stan functions after the user's function or definition, or else the outcome."""
    wanted = density.function if isinstance(density, tree.Applied) else outcome
    wanted = density.name if isinstance(density, tree.Name) else wanted
    wanted = re.sub(r"(^|_)(lpdf|lpmf|log_density)$", "", wanted) or outcome
    taken = {*stems, *(family.stan.stem for family in every_record())}
    stems.append(stan_names.free_name(wanted, taken))
    return stems[-1]


def _parameter(name: str, expr: ex.Expr, *, is_shift: bool) -> FamilyParameter:
    if is_shift:
        return replace(LOWER_END, name=name, meaning=written(expr))
    # The pilot keeps its steps within these bounds.
    is_share = algebra.argument_of("inv_logit", expr) is not None
    is_positive = is_share or algebra.argument_of("exp", expr) is not None
    bounds = (0 if is_positive else -math.inf, 1 if is_share else math.inf)
    return FamilyParameter(name, written(expr), (), *bounds)


@dataclass
class _Reader:
    """Rewrites expressions in terms of `y`, and of an argument for each value that they read."""

    response: ex.Expr
    outcome: str
    taken: set[str]
    arguments: dict[ex.Expr, str] = field(default_factory=dict)
    terms: dict[ex.Expr, str] = field(default_factory=dict)

    def formula(self, expr: ex.Expr, *, in_branch: bool = False) -> ex.Expr:
        """A branch may be undefined where it is not taken, so nothing in one is named ahead."""
        if expr == self.response:
            return y.expr
        if isinstance(expr, ex.Number):
            return expr
        is_open = ex.Column(self.outcome) in ex.parts(expr)
        if isinstance(expr, ex.Call) and (is_open or FUNCTIONS[expr.name].vectorized):
            first, *rest = expr.arguments
            inner = (self.formula(a, in_branch=in_branch or expr.name == "ifelse") for a in rest)
            return expr.with_children((self.formula(first, in_branch=in_branch), *inner))
        if not is_open:
            return Argument(self._name(expr, self.arguments))
        if not isinstance(expr, ex.Defined):
            raise self._unreadable(expr)
        body = self.formula(expr.arguments[0], in_branch=in_branch)
        return body if in_branch else ex.Defined(self._name(expr, self.terms), (body,))

    def _name(self, expr: ex.Expr, names: dict[ex.Expr, str]) -> str:
        if expr not in names:
            wanted = written(expr) if expr.size < 6 else "term"
            # A call of a user's function is named as it was written.
            wanted = expr.name.partition("(")[0] if isinstance(expr, ex.Defined) else wanted
            wanted = f"{wanted}_value" if wanted.startswith("case_") else wanted
            names[expr] = stan_names.free_name(wanted, self.taken | stan_names.always_taken())
            self.taken |= {names[expr], f"{names[expr]}_share"}
        return names[expr]

    def _unreadable(self, expr: ex.Expr) -> StangenError:
        if isinstance(expr, ex.Column):
            left = written(self.response)
            return StangenError(
                f"The outcome is {left}, so its density must be written in terms of {left}.",
                expr.span,
                f"For a density of '{self.outcome}' itself, put only that on the left of '~'.",
            )
        return StangenError(
            f"A density can hold its outcome, '{self.outcome}', only in arithmetic on single "
            "numbers.",
            expr.span,
            "Write out each level's term, or use mixture().",
        )


@np.errstate(all="ignore")
def _is_finite_at(density: ex.Expr, response: ex.Expr, end: ex.Expr) -> bool:
    """Whether the log density is finite at an end, for some of many values of its arguments.

    That end then belongs to the support. Stan must know beforehand, since a log of 0 spoils the
    gradient even on a row that is masked.
    """
    rng = np.random.default_rng(0)

    @functools.cache
    def value(expr: ex.Expr) -> Array:
        if expr == response:
            return value(end)
        if isinstance(expr, ex.Number):
            return np.array(expr.value, dtype=float)
        if isinstance(expr, ex.Defined):
            return value(expr.arguments[0])
        if not isinstance(expr, ex.Call):
            return np.asarray(rng.random(_TRIES) * rng.choice(_SIZES, _TRIES))
        if FUNCTIONS[expr.name].is_truth and response not in ex.parts(expr):
            return rng.integers(2, size=_TRIES).astype(float)
        return np.asarray(FUNCTIONS[expr.name].numpy(*map(value, expr.arguments)))

    return bool((np.isfinite(value(end)) & np.isfinite(value(density))).any())
