"""Keeps the pilot from fitting every row, where smooths have nearly as many weights as that.

At such a peak no noise is left, though the posterior has no mass there. So those weights are
averaged over, as group effects are. The curve of a further parameter, such as `sigma`, could still
dip at single rows, and is held stiff.
"""

from collections.abc import Sequence

from stangen.binding.learning import Bound
from stangen.ir.spec import Predictor
from stangen.ir.variables import Parameters
from stangen.optimize.pilot import Pilot

_CROWDED = 0.5
"""Weights for each row."""
_STIFF = 100.0
"""The power of a prior."""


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
