"""What several studies read from a fit, or from the values that a table was simulated with."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stangen.batches.tasks import Rows
from stangen.compiler import Compiled
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.numeric.given import read_values
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.summaries import estimates


def population_draws(fit: SampledModel) -> dict[str, Array]:
    """Every population-level number that was estimated, and not fixed by a constant prior.

    The weights of curves are left out, as a group's deviations are.
    """
    values = fit.posterior.values
    fixed = {n for n, p in fit.compiled.parameters.items() if p.constant is not None}
    predictors = fit.compiled.spec.predictors
    fixed |= {name for name, p in predictors.items() if p.intercept_name in fixed}
    fixed |= {n for n, p in fit.compiled.parameters.items() if p.variable.role == "weight"}
    return {name: x for name, x in values.items() if x.ndim == 1 and name not in fixed}


def estimate_rows(draws: Array, labels: Rows, prob: float) -> Rows:
    """The mean, sd and interval of each column of (draws, numbers), after its labels."""
    found = estimates(draws, None, prob).to_dict("records")
    return [own | numbers for own, numbers in zip(labels, found, strict=True)]


def true_values(compiled: Compiled, truth: Mapping[str, Any]) -> dict[str, Array]:
    """A simulation's true values, as one draw. Those of another model's groups are left out."""
    values = {name: np.array([float(x)]) for name, x in truth.items() if np.isscalar(x)}  # type: ignore[arg-type]
    for group, effects in compiled.layout.effects.items():
        name = deviations_name(group)
        if name in truth and all(effect.label in truth[name] for effect in effects):
            values[name] = read_values(compiled.layout, {}, {name: truth[name]})[name]
    return values
