"""Checks the priors whose arguments are parameters, as in `b_* ~ normal(0, tau)`."""

import itertools
from collections.abc import Mapping

import numpy as np

from stangen.errors import StangenError, listing
from stangen.frontend.resolve.checks import find_cycle
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.spec import WrittenPrior
from stangen.ir.variables import Parameter, Parameters
from stangen.ir.writing import written
from stangen.library.priors import argument_range, named_arguments
from stangen.numeric.priors import argument_value

_STEPS = np.array([1e-9, 1e-3, 0.3, 1, 3, 30, 1e4, 1e9])
"""From a bound, or either way from 0."""
_MODERATE, _MOST_POINTS = 30, 100_000


def check_hyperpriors(parameters: Parameters, priors: Mapping[str, WrittenPrior]) -> None:
    graph = {name: own for name in priors if (own := parameters[name].hyperparameters)}
    if cycle := find_cycle(graph):
        raise StangenError(
            f"The prior of '{cycle[0]}' depends on itself: {' -> '.join(cycle)}.",
            priors[cycle[0]].line,
            "Give one of these a prior of numbers.",
        )
    for name in (n for p in parameters.values() if p.name not in priors for n in p.hyperparameters):
        if parameters[name].constant == 0 == parameters[name].lower:
            cause = f"'{name}' is the scale of a prior, so it cannot be 0."
            raise StangenError(cause, priors[name].line, "For no curve, write a plain term.")
    for name in graph:
        _refuse_joint_bounds(parameters[name], parameters, priors[name])
    for prior in dict.fromkeys(priors[name] for name in graph if not priors[name].shrinkage):
        _check_ranges(prior, parameters)


def _refuse_joint_bounds(parameter: Parameter, parameters: Parameters, prior: WrittenPrior) -> None:
    """How much such a bound cuts off would change with the arguments, and has no closed form."""
    siblings = {parameters[name].prior for name in parameter.variable.entries}
    if parameter.variable.constraint == "ordered" and len(siblings) > 1:
        cause = "A prior with estimated arguments must be the same for all cutpoints."
        raise StangenError(cause, prior.line, f"Put it on {parameter.variable.name} as a whole.")
    if pair := parameter.range:
        cause = f"{pair.middle} and {pair.width} bound each other, so their priors take numbers."
        raise StangenError(cause, prior.line, "Write the numbers.")
    if parameter.simplex:
        cause = f"{listing(parameter.simplex.names)} share a total, so their priors take numbers."
        raise StangenError(cause, prior.line, "Write the numbers.")


def _check_ranges(prior: WrittenPrior, parameters: Parameters) -> None:
    """A scale that can be negative would cut its own prior short, in silence."""
    names = prior.prior.hyperparameters
    grid = itertools.product(*(_probes(parameters[name]) for name in names))
    points = np.array([*itertools.islice(grid, _MOST_POINTS)])
    # Far out, rounding may put a sound argument such as exp(x) on its bound, or at inf/inf.
    is_far = (np.abs(points) > _MODERATE).any(axis=1)
    for meaning, argument in named_arguments(prior.prior).items():
        lower, upper, words = argument_range(meaning)
        found = argument_value(argument, dict(zip(names, points.T, strict=True)))
        is_inside, is_outside = (found > lower) & (found < upper), (found < lower) | (found > upper)
        if isinstance(argument, Expr) and np.where(is_far, is_outside, ~is_inside).any():
            name = names[0] if len(names) == 1 else "NAME"
            raise StangenError(
                f"The {meaning} of {prior.prior.distribution}() must be {words}, and "
                f"{written(argument)} need not be.",
                prior.line,
                "Bound its parameter with a prior or a link, such as:\n"
                f"  {name} ~ normal(MEAN, SD, lower=0)\n  log({name}) ~ normal(MEAN, SD)",
            )


def _probes(parameter: Parameter) -> Array:
    """Values at the ends of its range, and between."""
    lower, upper = parameter.lower, parameter.upper
    if parameter.constant is not None:
        return np.array([parameter.constant])
    if np.isfinite(upper - lower):
        return np.asarray(lower + (upper - lower) * np.array([1e-9, 0.01, 0.5, 0.99, 1 - 1e-9]))
    if not parameter.is_bounded:
        return np.concatenate([_STEPS, -_STEPS])
    return np.asarray(lower + _STEPS if np.isfinite(lower) else upper - _STEPS)
