"""Checks the priors whose arguments are parameters, as in `b_* ~ normal(0, tau)`."""

import graphlib
from collections.abc import Mapping

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.spec import WrittenPrior
from stangen.ir.variables import Parameter, Parameters
from stangen.ir.writing import written
from stangen.library.distributions import argument_range, named_arguments
from stangen.numeric.priors import argument_value

_TRIED = 500


def check_hyperpriors(parameters: Parameters, priors: Mapping[str, WrittenPrior]) -> None:
    graph = {name: p.hyperparameters for name, p in parameters.items() if p.hyperparameters}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise StangenError(
            f"The prior of '{cycle[0]}' depends on itself: {' -> '.join(cycle)}.",
            priors[cycle[0]].line,
            "Give one of these a prior of numbers.",
        ) from None
    for name in graph:
        _refuse_joint_bounds(parameters[name], parameters, priors[name])
    for prior in dict.fromkeys(priors[name] for name in graph):
        _check_ranges(prior, parameters)


def _refuse_joint_bounds(parameter: Parameter, parameters: Parameters, prior: WrittenPrior) -> None:
    """How much such a bound cuts off would change with the arguments, and has no closed form."""
    siblings = {parameters[name].prior for name in parameter.variable.entries}
    if parameter.variable.constraint == "ordered" and len(siblings) > 1:
        cause = "A prior with estimated arguments must be the same for all cutpoints."
        raise StangenError(cause, prior.line, f"Put it on {parameter.variable.name} as a whole.")
    if parameter.simplex:
        cause = f"{listing(parameter.simplex.names)} share a total, so their priors take numbers."
        raise StangenError(cause, prior.line, "Write the numbers.")


def _check_ranges(prior: WrittenPrior, parameters: Parameters) -> None:
    """A scale that can be negative would cut its own prior short, in silence."""
    rng = np.random.default_rng(0)
    values = {name: _anywhere(parameters[name], rng) for name in prior.prior.hyperparameters}
    for meaning, argument in named_arguments(prior.prior).items():
        lower, upper, words = argument_range(meaning)
        found = argument_value(argument, values)
        if isinstance(argument, Expr) and not np.all((found > lower) & (found < upper)):
            name = prior.prior.hyperparameters[0] if len(values) == 1 else "NAME"
            raise StangenError(
                f"The {meaning} of {prior.prior.distribution}() must be {words}, and "
                f"{written(argument)} need not be.",
                prior.line,
                "Bound its parameter with a prior or a link, such as:\n"
                f"  {name} ~ normal(MEAN, SD, lower=0)\n  log({name}) ~ normal(MEAN, SD)",
            )


def _anywhere(parameter: Parameter, rng: np.random.Generator) -> Array:
    """Values from all over its bounds."""
    if parameter.constant is not None:
        return np.array([parameter.constant])
    lower, upper, steps = parameter.lower, parameter.upper, rng.normal(0, 1.5, _TRIED)
    if np.isfinite(upper - lower):
        return rng.uniform(lower, upper, _TRIED)
    if not parameter.is_bounded:
        return steps
    return lower + np.exp(steps) if np.isfinite(lower) else upper - np.exp(steps)
