"""Reads the priors that the user wrote."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

from stangen.errors import StangenError, suggestion
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.links import link_of
from stangen.frontend.statements import literals
from stangen.frontend.statements.sorting import HALVES, PRIOR_NAMES, RESULT_PREFIXES
from stangen.frontend.statements.targets import result_name
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.shrinkage import Shrinkage
from stangen.ir.spec import WrittenPrior, on_link_scale
from stangen.ir.variables import Prior
from stangen.ir.writing import written
from stangen.library.priors import DISTRIBUTIONS, argument_range, support
from stangen.library.shrinkage import SHRINKAGE
from stangen.numeric.priors import argument_value

_EXTREME = 1e100
"""An option's square, and the inverse of that, must be finite."""
Reader = Callable[[tree.Node], float | ex.Expr]
"""Reads an argument that is not a number."""


def read_priors(statements: Iterable[tree.Tilde], read: Reader) -> Iterator[WrittenPrior]:
    for statement in statements:
        call = statement.right
        assert isinstance(call, tree.Call)
        shrinkage = read_shrinkage(call) if call.function in SHRINKAGE else None
        prior = Prior("normal", (0.0, 1.0)) if shrinkage else _prior(call, read)
        for node in statement.targets:
            yield WrittenPrior(result_name(node), prior, node.span, call.span, shrinkage)


def unread(node: tree.Node) -> ex.Expr:
    """A reader for callers that need only a prior's numbers and bounds."""
    return ex.Estimate(node.text)


def _unpacked(call: tree.Call) -> tree.Call:
    """R's `dirichlet(c(1, 2))` is `dirichlet(1, 2)`."""
    if len(call.arguments) == 1 and tree.is_call(call.arguments[0], "c"):
        return replace(call, arguments=call.arguments[0].arguments)
    return call


def _prior(call: tree.Call, read: Reader) -> Prior:
    name = call.function
    if name not in PRIOR_NAMES:
        renamed = {"gaussian": "normal", "student": "student_t"}.get(name, name)
        raise StangenError(
            f"With constant arguments this is a prior, and no prior is called '{name}'.",
            call.span,
            suggestion(renamed, sorted(PRIOR_NAMES), "priors"),
        )
    distribution = "normal" if name == "std_normal" else HALVES.get(name, name)
    expected = DISTRIBUTIONS[distribution].arguments
    example = f"{name}({'' if name == 'std_normal' else ', '.join(expected)})"
    least, most = (
        (0, 0) if name == "std_normal" else (len(expected) - (name in HALVES), len(expected))
    )
    if DISTRIBUTIONS[distribution].is_variadic:
        call = _unpacked(call)
        literals.check_call(call, 1, limits.TERMS, example)
        least, most, expected = 1, limits.TERMS, expected * len(call.arguments)
    literals.check_call(call, 0, limits.TERMS, example, ("lower", "upper"))
    keywords = {side: literals.number(node, side) for side, node in call.keywords.items()}
    values = [_argument(node, call, read) for node in call.arguments]
    if name == "uniform" and not values and keywords.keys() == {"lower", "upper"}:
        values = [keywords.pop("lower"), keywords.pop("upper")]
    else:
        literals.check_call(call, least, most, example, ("lower", "upper"))
    if name == "std_normal":
        values = [0.0, 1.0]
    elif name in HALVES:
        if len(values) < len(expected):
            values.insert(-1, 0.0)
        if isinstance(values[-2], ex.Expr):
            raise _needs_numbers(call, f"The location of {name}() is also its bound")
        keywords["lower"] = max(values[-2], keywords.get("lower", -math.inf))
    for meaning, value in zip(expected, values, strict=True):
        lower, upper, words = argument_range(meaning)
        if not (isinstance(value, ex.Expr) or lower < value < upper):
            cause = f"The {meaning} of {name}() must be {words}."
            raise StangenError(cause, call.span, f"Its arguments are {example}.")
    prior = Prior(
        distribution,
        tuple(values),
        keywords.get("lower", -math.inf),
        keywords.get("upper", math.inf),
    )
    lower, upper = support(prior)
    if lower >= upper:
        fix = "Make the lower bound smaller than the upper. To fix a value, write constant(v)."
        raise StangenError("This prior allows no values.", call.span, fix)
    return prior


def _argument(node: tree.Node, call: tree.Call, read: Reader) -> float | ex.Expr:
    if literals.is_constant(node):
        return literals.number(node, "A prior's argument")
    value, record = read(node), DISTRIBUTIONS.get(call.function)
    if isinstance(value, ex.Expr) and record and not record.scipy:
        raise _needs_numbers(call, f"{call.function}() cannot have estimated arguments")
    if isinstance(value, ex.Expr) and record and record.support:
        raise _needs_numbers(call, f"The arguments of {call.function}() set its bounds")
    return value


def _needs_numbers(call: tree.Call, reason: str) -> StangenError:
    fix = "Write numbers. To tie one parameter to another, define it: a = share*b"
    return StangenError(f"{reason}, so a parameter cannot stand there.", call.span, fix)


def hyperparameter(expressions: Expressions, node: tree.Node) -> float | ex.Expr:
    """An expression of parameters that are one number each."""
    names = expressions.names
    for part in node.walk():
        name = part.name if isinstance(part, tree.Name) else getattr(part, "function", "")
        is_own = name in names.declared or name in names.roles or names.is_defined(name)
        if name.startswith(RESULT_PREFIXES) and not (is_own or names.is_column(name)):
            raise StangenError(
                f"A prior's arguments are named parameters, and {part.text} is not one.",
                part.span,
                "A coefficient or an sd cannot stand there. Give both priors a parameter of yours.",
            )

    def estimated(expr: ex.Expr) -> ex.Expr | None:
        if isinstance(expr, ex.Linear):
            link = link_of(expr.name, names)[0]
            return ex.Estimate(on_link_scale(expr.name, link), span=expr.span)
        if not isinstance(expr, ex.Number | ex.Call | ex.Defined):
            raise StangenError(
                f"A prior's argument is one number, and {written(expr)} varies by row.",
                expr.span or node.span,
                "Use parameters and numbers. To let a parameter depend on a column, give it a "
                "formula: alpha ~ 1 + x",
            )
        return None

    with names.using_family_parameters():
        expr = ex.rewritten(expressions.number(node), estimated)
    is_fixed = not any(isinstance(part, ex.Estimate) for part in ex.parts(expr))
    return float(argument_value(expr, {})) if is_fixed else expr


def read_shrinkage(call: tree.Call) -> Shrinkage:
    kind = SHRINKAGE[call.function]
    defaults = {f.name: f.default for f in sorted(fields(kind), key=lambda f: bool(f.kw_only))}
    literals.check_call(call, 0, len(defaults), f"{call.function}()", defaults)
    options: dict[str, Any] = {}
    for name, node in literals.by_name(call, list(defaults)).items():
        if isinstance(defaults[name], bool):
            options[name] = literals.truth(node, name)
        elif isinstance(defaults[name], tuple) and tree.is_call(node, "c"):
            literals.check_call(node, 1, limits.TERMS, f"{name}=c(...), with its entries")
            options[name] = tuple(_number(entry, name) for entry in node.arguments)
        elif isinstance(defaults[name], tuple):
            options[name] = (_number(node, name),)
        else:
            options[name] = _number(node, name)
    if options.keys() >= {"par_ratio", "scale_global"}:
        cause = "par_ratio sets scale_global, to par_ratio/sqrt(rows)."
        raise StangenError(cause, call.keywords.get("par_ratio", call).span, "Give one of them.")
    return kind(**options)


def _number(node: tree.Node, name: str) -> float:
    value = literals.number(node, name)
    lower, upper, words = argument_range(name.partition("_")[0])
    if not max(lower, 1 / _EXTREME) < value < min(upper, _EXTREME):
        fix = f"Give a number of ordinary size that is {words}."
        raise StangenError(f"{name} cannot be {node.text}.", node.span, fix)
    return value
