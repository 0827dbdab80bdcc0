"""Chooses how to sample a variable whose prior has an estimated location or scale.

Where the data leaves that scale free to shrink, the variable and its scale form a funnel, which
sampling in units of the prior removes. Where the data holds the variable, the same would make a
ridge.
"""

import math

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameters, Prior, Variable
from stangen.library.distributions import named_arguments
from stangen.numeric.prior_draws import hyperparameter_draws
from stangen.numeric.priors import argument_value
from stangen.optimize.pilot import Approximation, Pilot

_FUNNEL_SHARE = 0.1
"""Of the scale's posterior, that may lie below the variable's own uncertainty."""


def scalable(layout: Layout, parameters: Parameters) -> dict[Variable, Prior]:
    """The variables that could be sampled in units of their prior."""
    found = {}
    for variable in layout.constrained("interval"):
        first, *others = (parameters[name] for name in variable.entries)
        prior = first.prior
        is_alike = all(other.prior == prior for other in others)
        if prior and prior.hyperparameters and is_alike and not first.is_bounded:
            given = named_arguments(prior)
            if any(isinstance(given.get(key), ex.Expr) for key in ("location", "scale")):
                found[variable] = prior
    return found


def funnels(pilot: Pilot, found: Approximation, parameters: Parameters) -> frozenset[Variable]:
    """Those of them whose prior's scale may well be smaller than what the data can resolve."""
    candidates = scalable(pilot.layout, parameters)
    if not candidates:
        return frozenset()
    spec, estimates = pilot.layout.spec, pilot.values(found.point)
    used = (part.name for part in spec.walk(spec.likelihood) if isinstance(part, ex.Linear))
    known = {spec.predictors[name].intercept_name for name in used} & estimates.keys()
    draws = hyperparameter_draws(parameters) | {name: estimates[name] for name in known}
    errors = found.population_sds
    chosen = set[Variable]()
    for prior in set(candidates.values()):
        variables = [variable for variable, own in candidates.items() if own == prior]
        places = [pilot.coordinates.place[name] for v in variables for name in v.entries]
        estimate, error = found.point.population[places, None], errors[places, None]
        given = named_arguments(prior)
        location, scale = (argument_value(given[key], draws) for key in ("location", "scale"))
        # Each estimate is taken as a normal observation, which weighs the hyperparameters' draws.
        variance = scale**2 + error**2
        fit = -(np.log(variance) + (estimate - location) ** 2 / variance).sum(axis=0) / 2
        weights = np.exp(np.nan_to_num(fit - np.nanmax(fit), nan=-math.inf))
        if (weights * (scale < np.median(error))).sum() > _FUNNEL_SHARE * weights.sum():
            chosen.update(variables)
    return frozenset(chosen)
