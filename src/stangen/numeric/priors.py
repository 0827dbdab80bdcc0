"""Priors in NumPy: their densities and quantiles."""

from typing import Any

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Parameters, Prior, Variable
from stangen.library.constraints import CONSTRAINTS, JOINT
from stangen.library.functions import FUNCTIONS
from stangen.library.priors import DISTRIBUTIONS, in_scipy
from stangen.numeric.matrices import entries_of
from stangen.numeric.rows import Values


@np.errstate(all="ignore")
def argument_value(argument: float | ex.Expr, values: Values) -> Array:
    """One of a prior's arguments, for each draw."""
    match argument:
        case ex.Estimate():
            return values[argument.name]
        case ex.Defined():
            return argument_value(argument.arguments[0], values)
        case ex.Call():
            operands = (argument_value(operand, values) for operand in argument.arguments)
            return FUNCTIONS[argument.name].numpy(*operands)
    return np.asarray(argument.value if isinstance(argument, ex.Number) else argument, dtype=float)


def prior_shift(prior: Prior, values: Values) -> Array | float:
    """What is added to a parameter to give the sum that its prior is on."""
    return sum((weight * values[name] for name, weight in prior.shift), 0.0)


def _in_scipy(prior: Prior | None, values: Values | None) -> tuple[Any, tuple[Any, ...]] | None:
    if prior is None:
        return None
    return in_scipy(prior.distribution, [argument_value(a, values or {}) for a in prior.arguments])


@np.errstate(all="ignore")
def log_prior(parameter: Parameter, x: Array, values: Values | None = None) -> Array:
    """One number's prior density, up to a constant, at x with any shift already added.

    `values` holds its hyperparameters, which also decide how much its bounds cut off.
    """
    prior = parameter.prior
    if parameter.hyperparameters:
        return normalized_log_prior(parameter, x, values or {})
    if prior and (log_density := DISTRIBUTIONS[prior.distribution].log_density):
        return log_density(x, *prior.arguments)
    known = _in_scipy(prior, values)
    return np.asarray(known[0].logpdf(x, *known[1])) if known else np.zeros(x.shape)


def normalized_log_prior(parameter: Parameter, x: Array, values: Values) -> Array:
    """A proper prior's density, which integrates to 1 within its parameter's bounds."""
    known = _in_scipy(parameter.prior, values)
    assert known
    start, end, _ = _kept_shares(parameter, *known)
    return np.asarray(known[0].logpdf(x, *known[1]) - np.log(np.abs(end - start)))


def _kept_shares(
    parameter: Parameter, distribution: Any, arguments: tuple[Any, ...]
) -> tuple[Array, Array, Array]:
    """The CDF at each bound; or its complement, where that keeps more digits, as the last says."""
    bounds = (parameter.lower, parameter.upper)
    below, through = (distribution.cdf(bound, *arguments) for bound in bounds)
    if not np.any(from_above := below > 0.5):
        return below, through, from_above
    above, beyond = (distribution.sf(bound, *arguments) for bound in bounds)
    return np.where(from_above, above, below), np.where(from_above, beyond, through), from_above


def log_priors(layout: Layout, parameters: Parameters, values: Values) -> dict[str, Array]:
    """Each population-level prior's density, by result name, up to a constant."""
    found = {
        name: log_prior(parameter, values[name] + prior_shift(parameter.prior, values), values)
        for name, parameter in parameters.items()
        if name in values and parameter.prior
    }
    for variable in layout.constrained(*JOINT):
        x, arguments = entries_of(variable, values), joint_arguments(variable, parameters)
        density = JOINT[variable.constraint].log_prior(variable, x, arguments)
        found[variable.name] = found.get(variable.name, 0) + density
    return found


def joint_arguments(variable: Variable, parameters: Parameters) -> tuple[float, ...]:
    """Of the one prior of a simplex or a matrix."""
    prior = parameters[variable.name].prior
    assert prior
    return prior.numbers


def quantile(parameter: Parameter, u: Array, values: Values | None = None) -> Array | None:
    """A prior's quantiles within its parameter's bounds; None if it is not proper."""
    if parameter.constant is not None:
        return np.full(np.shape(u), parameter.constant)
    known, lower, upper = _in_scipy(parameter.prior, values), parameter.lower, parameter.upper
    if known is None:
        return lower + u * (upper - lower) if np.isfinite(upper - lower) else None
    distribution, arguments = known
    start, end, from_above = _kept_shares(parameter, distribution, arguments)
    share = start + u * (end - start)
    found = distribution.ppf(share, *arguments)
    if np.any(from_above):
        found = np.where(from_above, distribution.isf(share, *arguments), found)
    return np.asarray(found)


def has_proper_prior(parameter: Parameter) -> bool:
    """Whether values can be drawn from it, given those that it needs."""
    prior = parameter.prior
    if prior is None or not prior.is_settled:
        return False
    return prior.distribution != "flat" or np.isfinite(parameter.upper - parameter.lower)


def broken_constraint(variable: Variable, given: Values) -> StangenError:
    shown = [f"{name} = {given[name][0]:g}" for name in variable.entries if name in given]
    constraint = CONSTRAINTS[variable.constraint]
    cause, fix = constraint.complaint(listing(variable.entries), listing(shown))
    return StangenError(cause, fix=fix)
