"""Sets up the pilot, for the models whose joint peak would be far from their posterior's mass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir.spec import Predictor
from stangen.ir.variables import Parameters, Prior
from stangen.numeric.prior_draws import with_marginal_priors
from stangen.optimize.forms.processes import (
    MarginalPosterior,
    adaptable,
    entries_of,
    prior_quantile,
)
from stangen.optimize.forms.scaled import adapt_scaled
from stangen.optimize.latents import with_held_moments
from stangen.optimize.modes.candidates import from_priors
from stangen.optimize.pilot.approximation import Pilot
from stangen.optimize.pilot.ascent import approximate

_PASSES = 3
_CROWDED = 0.5
"""Weights for each row."""
_STIFF = 100.0
"""The power of a prior."""


def prepared_pilot(bound: Bound, parameters: Parameters, *, refine: bool) -> Pilot:
    """It holds the moments of `me`, and each Gaussian process's sd and length scale.

    With `refine`, those two move to their marginal posterior, the length scale to its short side.
    """
    parameters = with_held_moments(bound, parameters)
    processes = adaptable(bound.layout, parameters)
    if not processes:
        return _pilot_for_smooths(bound, parameters)
    marginal, held = with_marginal_priors(parameters), dict[str, float]()
    for process in processes:
        held[process.sd] = prior_quantile(marginal[process.sd], 0.5)
        held[process.length] = prior_quantile(marginal[process.length], 0.05)
    averaged = [name for process in processes for name in process.weights.entries]

    def built() -> Pilot:
        fixed = {n: replace(parameters[n], prior=Prior("constant", (x,))) for n, x in held.items()}
        return _pilot_for_smooths(bound, {**parameters, **fixed}, averaged)

    pilot = built()
    for _ in range(_PASSES if refine and all(p.prior for p in parameters.values()) else 0):
        found = approximate(pilot, from_priors(pilot, 0)) if pilot.is_feasible else None
        if found is None:
            break
        moved = dict(held)
        for process in processes:
            for scaled in adapt_scaled(pilot, found, [entries_of(process, parameters)]):
                moved |= MarginalPosterior.of(process, scaled, marginal, held).estimates()
        if all(abs(np.log(moved[name] / value)) < 0.3 for name, value in held.items()):
            break
        held = moved
        pilot = built()
    return pilot


def _pilot_for_smooths(bound: Bound, parameters: Parameters, averaged: Sequence[str] = ()) -> Pilot:
    """Keeps it from fitting every row, where smooths have nearly as many weights as that.

    At such a peak no noise is left, though the posterior has no mass there. So those weights join
    the `averaged`. The curve of an auxiliary parameter, such as `sigma`, could still dip at single
    rows, and is held stiff.
    """
    layout, fitting, auxiliary = bound.layout, list[str](), list[str]()
    for name, predictor in layout.spec.predictors.items():
        variables = (v for v in layout.shape_variables(name) if v.role == "weight")
        weights = [n for v in variables for n in v.entries if parameters[n].hyperparameters]
        if _is_auxiliary(bound, predictor):
            auxiliary += weights
        else:
            fitting += weights
    if len(fitting) < _CROWDED * bound.rows.size:
        return Pilot(bound, parameters, averaged)
    pilot = Pilot(bound, parameters, [*averaged, *fitting])
    return pilot.with_prior_powers(dict.fromkeys(auxiliary, _STIFF))


def _is_auxiliary(bound: Bound, predictor: Predictor) -> bool:
    mains = [outcome.family.main for outcome in bound.layout.spec.scored]
    return bool(predictor.role) and not predictor.is_outcome and predictor.role not in mains
