"""Keeps the pilot from fitting every row, where smooths have nearly as many weights as that.

At such a peak no noise is left, though the posterior has no mass there. So those weights are
averaged over, as group effects are. The curve of a further parameter, such as `sigma`, could still
dip at single rows, and is held stiff.
"""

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
from stangen.optimize.modes.candidates import from_priors
from stangen.optimize.pilot.approximation import Pilot
from stangen.optimize.pilot.ascent import approximate

_PASSES = 3
_CROWDED = 0.5
"""Weights for each row."""
_STIFF = 100.0
"""The power of a prior."""


def holding_pilot(bound: Bound, parameters: Parameters, *, refine: bool) -> Pilot:
    """A pilot that holds each process's sd, and a length scale on the short side of likely."""
    processes = adaptable(bound.layout, parameters)
    if not processes:
        return guarded_pilot(bound, parameters)
    marginal, held = with_marginal_priors(parameters), dict[str, float]()
    for process in processes:
        held[process.sd] = prior_quantile(marginal[process.sd], 0.5)
        held[process.length] = prior_quantile(marginal[process.length], 0.05)
    latent = [name for process in processes for name in process.weights.entries]

    def built() -> Pilot:
        fixed = {n: replace(parameters[n], prior=Prior("constant", (x,))) for n, x in held.items()}
        return guarded_pilot(bound, {**parameters, **fixed}, latent)

    pilot = built()
    for _ in range(_PASSES if refine and all(p.prior for p in parameters.values()) else 0):
        found = approximate(pilot, from_priors(pilot, 0)) if pilot.is_feasible else None
        moved = dict(held)
        for process in processes if found else ():
            assert found
            for scaled in adapt_scaled(pilot, found, [entries_of(process, parameters)]):
                moved |= MarginalPosterior.of(process, scaled, marginal, held).estimates()
        if all(abs(np.log(moved[name] / value)) < 0.3 for name, value in held.items()):
            break
        held = moved
        pilot = built()
    return pilot


def guarded_pilot(bound: Bound, parameters: Parameters, latent: Sequence[str] = ()) -> Pilot:
    """`latent` is averaged over in any case."""
    layout, fitting, further = bound.layout, list[str](), list[str]()
    for name, predictor in layout.spec.predictors.items():
        variables = (v for v in layout.shape_variables(name) if v.role == "weight")
        weights = [n for v in variables for n in v.entries if parameters[n].hyperparameters]
        (further if _is_further(bound, predictor) else fitting).extend(weights)
    if len(fitting) < _CROWDED * bound.rows.size:
        return Pilot(bound, parameters, latent)
    pilot = Pilot(bound, parameters, [*latent, *fitting])
    return pilot.with_prior_powers(dict.fromkeys(further, _STIFF))


def _is_further(bound: Bound, predictor: Predictor) -> bool:
    mains = [outcome.family.main for outcome in bound.layout.spec.scored]
    return bool(predictor.role) and not predictor.is_outcome and predictor.role not in mains
