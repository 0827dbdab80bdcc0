"""The prior of a member's own value, where nothing is pooled.

It must not pull the members together, so the written priors of an effect's mean and sd do not
set it. The default ones do. Where there are none, the written ones give a centre and a least width.
"""

import math
from dataclasses import replace

import numpy as np

from stangen.analysis.simulation.inputs import prior_values
from stangen.compiler import Compiled
from stangen.frontend.priors.defaults import default_priors
from stangen.ir.layout import Effect, deviations_name

_PRIOR_DRAWS = 40_000
_NORMAL_QUARTILES = 1.349
"""The distance between a standard normal's quartiles."""
_LEAST_WIDTHS = {"log": 2.5, "logit": 2.5, "probit": 1.5, "fisher": 1.25}
"""These links have no units, so one width suits any data. A far wider prior would put most of its
mass where the parameter is nearly 0 or 1."""
_ERRORS = 10.0
"""A prior that is this many standard errors wide shrinks an estimate by 1%."""


def wide_normals(compiled: Compiled, effects: list[Effect]) -> dict[Effect, tuple[float, float]]:
    """Each effect's mean and sd, rounded to be read."""
    layout, defaults = compiled.layout, default_priors(compiled.layout, compiled.bound)
    parameters = dict(compiled.parameters)
    for effect in effects:
        for name, lower in ((layout.population_name(effect), -math.inf), (effect.sd, 0.0)):
            if name and name in defaults:
                own = parameters[name]
                parameters[name] = replace(own, prior=defaults[name], lower=lower, upper=math.inf)
    # Giving the members' deviations spares drawing them.
    zeros = {
        deviations_name(group): np.zeros((layout.group_size(group), len(own)))
        for group, own in layout.effects.items()
    }
    rng, found = np.random.default_rng(0), {}
    values = prior_values(replace(compiled, parameters=parameters), zeros, _PRIOR_DRAWS, rng)
    for effect in effects:
        mean = layout.population_name(effect)
        low, centre, high = np.quantile(values[mean], [0.25, 0.5, 0.75]) if mean else (0, 0, 0)
        width = math.hypot((high - low) / _NORMAL_QUARTILES, np.quantile(values[effect.sd], 0.75))
        least = _least_width(compiled, effect, centre, has_default=effect.sd in defaults)
        sd = float(f"{max(width, _ERRORS * width if least is None else least):.2g}")
        if sd:
            centre = round(float(centre), -math.floor(math.log10(sd / 3)))
        found[effect] = (centre, sd)
    return found


def _least_width(
    compiled: Compiled, effect: Effect, centre: float, *, has_default: bool
) -> float | None:
    """Enough to cover what each member's own rows say. None if that is needed, and unknown."""
    predictor, planner = compiled.spec.predictors[effect.predictor], compiled.planner
    if predictor.link in _LEAST_WIDTHS and not predictor.is_outcome:
        if all(factor.is_categorical or factor.is_truth for factor in effect.term):
            return _LEAST_WIDTHS[predictor.link]
        if has_default:
            return 0.0
    found = planner.modes[0].approximation
    if found is None:
        return 0.0 if has_default else None
    group, k = effect.group, compiled.layout.effects[effect.group].index(effect)
    information = found.information[group][:, k, k]
    if not (is_informed := information > 0).any():
        return 0.0 if has_default else None
    information = information[is_informed]
    deviations = found.point.deviations[group][is_informed, k]
    # Undoing the pilot's shrinkage gives each member's own estimate.
    own = deviations * (1 + 1 / (information * found.point.sds[group][k] ** 2))
    if mean := compiled.layout.population_name(effect):
        own += planner.pilot.values(found.point)[mean][0] - centre
    reach = 3 * float(np.quantile(np.abs(own), 0.75))
    return reach if has_default else max(reach, _ERRORS / math.sqrt(np.median(information)))
