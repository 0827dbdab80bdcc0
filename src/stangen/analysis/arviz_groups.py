"""The row-level groups that ArviZ's LOO and predictive plots read."""

import math

import numpy as np
import xarray as xr

from stangen.analysis.cross_validation.units import Units
from stangen.analysis.options import generator
from stangen.analysis.rows.encoding import prediction_rows
from stangen.analysis.rows.prediction_rows import row_labels
from stangen.analysis.rows.responses import in_own_units, responses
from stangen.ir.arrays import Array
from stangen.numeric.supposing import own_scale, scored_as
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import sample_coordinates, variable_name


def row_groups(fit: FittedModel, *, seed: int | None) -> dict[str, xr.Dataset]:
    """log_likelihood, posterior_predictive and observed_data, on the rows that are scored."""
    bound, spec = fit.compiled.observed(), fit.compiled.spec
    asked = prediction_rows(fit, seed=seed)
    drawn = responses(asked, free=False, keep_true=True)
    samples, is_single = sample_coordinates(fit.posterior.shape), len(spec.scored) == 1

    def labelled(values: Array, name: str, at: Array) -> xr.DataArray:
        rows = {variable_name(f"{name}_row"): row_labels(fit.data)[at]}
        coordinates = samples | rows if values.ndim > 1 else rows
        return xr.DataArray(values, coordinates, tuple(coordinates))

    predicted, observed = {}, {}
    for outcome in spec.scored:
        at = np.flatnonzero(bound.counted[outcome.name])
        is_count = outcome.family.support.is_discrete
        scored = [(c, scored_as(outcome, c), is_count) for c in outcome.scored_columns]
        scored += [(outcome.decision, outcome.additions["dec"], True)] if outcome.decision else []
        for column, response, is_discrete in scored:
            title, new, seen = column, drawn[column], bound.scope().by_row(response)
            if column == outcome.name:
                title, new = in_own_units(asked, outcome, new)
                seen = bound.scope().by_row(own_scale(bound.layout, outcome)[1])
            new, seen = new[..., at], seen[at]
            # ArviZ tells counts from measurements by their type.
            kind = int if is_discrete and not ((new % 1).any() or (seen % 1).any()) else float
            predicted[variable_name(title)] = labelled(new.astype(kind), outcome.name, at)
            observed[variable_name(title)] = labelled(seen.astype(kind), outcome.name, at)

    units = Units(fit.compiled, fit.data, None)
    pointwise = np.empty((math.prod(fit.posterior.shape), len(units.scored)))
    for block in units.blocks(fit.posterior, generator(seed)):
        pointwise[:, block.units] = block.for_weights
    name = spec.scored[0].name if is_single else "+".join(o.name for o in spec.scored)
    joint = labelled(pointwise.reshape(*fit.posterior.shape, -1), name, units.scored)
    return {
        "log_likelihood": xr.Dataset({variable_name(name): joint}),
        "posterior_predictive": xr.Dataset(predicted),
        "observed_data": xr.Dataset(observed),
    }
