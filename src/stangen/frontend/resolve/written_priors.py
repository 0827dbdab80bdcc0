"""Reads the priors that the user wrote."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from stangen.errors import StangenError, suggestion
from stangen.frontend.resolve import literals
from stangen.frontend.resolve.statements import HALVES, PRIOR_NAMES
from stangen.frontend.resolve.targets import result_name
from stangen.frontend.syntax import tree
from stangen.ir import limits
from stangen.ir.spec import WrittenPrior
from stangen.ir.variables import Prior
from stangen.library.distributions import DISTRIBUTIONS, SIGNED_ARGUMENTS, support


def read_priors(statements: Iterable[tree.Tilde]) -> Iterator[WrittenPrior]:
    for statement in statements:
        assert isinstance(statement.right, tree.Call)
        prior = _prior(statement.right)
        for node in statement.targets:
            yield WrittenPrior(result_name(node), prior, node.span, statement.right.span)


def _unpacked(call: tree.Call) -> tree.Call:
    """R's `dirichlet(c(1, 2))` is `dirichlet(1, 2)`."""
    if len(call.arguments) == 1 and tree.is_call(call.arguments[0], "c"):
        return replace(call, arguments=call.arguments[0].arguments)
    return call


def _prior(call: tree.Call) -> Prior:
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
    keywords = {side: literals.number(node, side) for side, node in call.keywords.items()}
    values = [literals.number(node, "A prior's argument") for node in call.arguments]
    if name == "uniform" and not values and keywords.keys() == {"lower", "upper"}:
        values = [keywords.pop("lower"), keywords.pop("upper")]
    else:
        literals.check_call(call, least, most, example, ("lower", "upper"))
    if name == "std_normal":
        values = [0.0, 1.0]
    elif name in HALVES:
        if len(values) < len(expected):
            values.insert(-1, 0.0)
        keywords["lower"] = max(values[-2], keywords.get("lower", -math.inf))
    for meaning, value in zip(expected, values, strict=True):
        upper, words = (1, "between 0 and 1") if meaning == "mean" else (math.inf, "positive")
        if meaning not in SIGNED_ARGUMENTS and not 0 < value < upper:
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
