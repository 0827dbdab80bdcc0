"""The distribution of true values, given the parameters and what was recorded."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.expressions import Estimate, Expr
from stangen.ir.latents import Latent, Measured
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.numeric.likelihood import outcome_distribution
from stangen.numeric.matrices import correlation_matrix
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope


def errors_of(scope: Scope, latent: Latent) -> Array:
    """Each row's standard error; NaN where it has none."""
    error = scope.spec.error_of(latent)
    if error is None or not {*scope.spec.columns([error])} <= {*scope.rows.columns}:
        return np.full(scope.size, np.nan)
    return scope.by_row(error)


def measurements(scope: Scope, latent: Latent, at: Array) -> tuple[Array, Array]:
    """What some rows recorded, and its precision. Both are 0 where the cell is missing."""
    recorded = scope.rows.slots[latent.column].recorded[at]
    precision = np.where(np.isnan(recorded), 0.0, errors_of(scope, latent)[at] ** -2.0)
    return np.nan_to_num(recorded), np.nan_to_num(precision)


def location_and_scale(spec: Spec, latent: Latent) -> tuple[Expr, Expr] | None:
    """Of its distribution before anything is recorded, if that is on the whole line."""
    if not latent.is_outcome:
        return Estimate(latent.mean_name), Estimate(latent.sd_name)
    first, *others = spec.outcome(latent.column).components
    if others or np.isfinite(first.family.support.lower) or "sigma" not in first.arguments:
        return None
    return first.arguments[first.family.main.name], first.arguments["sigma"]


def from_standardized(table: TableScope, latent: Latent, at: Array, z: Array) -> Array:
    """True values that are z sds from what a normal distribution and the measurement suggest."""
    parts = location_and_scale(table.spec, latent)
    assert parts
    location, scale = map(table.subset(at).value, parts)
    recorded, precision = measurements(table, latent, at)
    variance = 1 / (precision + scale**-2.0)
    return np.asarray(location + variance * precision * (recorded - location) + z * variance**0.5)


def draw_latents(
    table: TableScope, rng: np.random.Generator, *, unmeasured: Collection[Latent] = ()
) -> dict[str, Array]:
    """The scope's true values, followed by draws for the rows' slots that have none.

    Those are given what their row recorded, unless they are `unmeasured`.
    """
    spec, found = table.spec, dict[str, Array]()
    modelled = [(latent,) for latent in spec.latents if latent.is_outcome]
    for together in [*spec.measured, *modelled]:
        first, slots = together[0], table.rows.slots
        own = [latent for latent in together if latent.column in slots]
        known = table.values[first.name].shape[1] if first.name in table.values else 0
        if not own or not (at := slots[own[0].column].first_rows(known)).size:
            continue
        scope = TableScope(table.layout, table.rows, {**table.values, **found})
        if first.is_outcome:
            drawn = [_modelled(scope, spec.outcome(first.column), at, rng, first in unmeasured)]
        else:
            drawn = list(_measured(scope, together, at, rng, unmeasured))
        places = slots[own[0].column].place[at]
        for latent, values in zip(together, drawn, strict=True):
            found[latent.name] = np.full((table.draws, places.max() + 1), np.nan)
            found[latent.name][:, :known] = table.values.get(latent.name, np.nan)
            found[latent.name][:, places] = values
    return found


def _modelled(
    table: TableScope, outcome: Outcome, at: Array, rng: np.random.Generator, is_unmeasured: bool
) -> Array:
    """Only a Gaussian outcome is drawn given its measurement. Any other's is taken as true."""
    assert outcome.latent
    shape = (table.draws, at.size)
    if outcome.is_gaussian and not is_unmeasured:
        return from_standardized(table, outcome.latent, at, rng.standard_normal(shape))
    drawn = outcome_distribution(table.subset(at), outcome).draw(rng, shape)
    recorded = table.rows.slots[outcome.name].recorded[at]
    return np.where(np.isnan(recorded) | is_unmeasured, drawn, recorded)


def _measured(
    table: TableScope,
    together: Measured,
    at: Array,
    rng: np.random.Generator,
    unmeasured: Collection[Latent],
) -> Array:
    """(terms, draws, rows): a draw from the population, corrected by one measurement at a time."""
    values, size = table.values, len(together)
    means = np.stack([values[latent.mean_name] for latent in together], axis=-1)
    sds = np.stack([values[latent.sd_name] for latent in together], axis=-1)
    variable = table.layout.measured_correlation(together)
    correlation = correlation_matrix(variable, values) if variable else np.ones((1, 1, 1))
    covariance = (correlation * sds[:, :, None] * sds[:, None, :])[:, None]
    noise = rng.standard_normal((table.draws, at.size, size, 1))
    true = means[:, None] + (np.linalg.cholesky(covariance) @ noise)[..., 0]
    for k, latent in enumerate(together):
        if latent in unmeasured or latent.column not in table.rows.slots:
            continue
        recorded = table.rows.slots[latent.column].recorded[at]
        error = np.nan_to_num(errors_of(table, latent)[at])  # new rows that have none are exact
        across = covariance[..., k]
        gain = across / (across[..., k] + error**2)[..., None]
        gain = np.where(np.isnan(recorded)[:, None], 0.0, gain)
        miss = np.nan_to_num(recorded) - true[..., k]
        miss += error * rng.standard_normal(miss.shape)
        true = true + gain * miss[..., None]
        covariance = covariance - gain[..., None] * across[..., None, :]
    return np.asarray(np.moveaxis(true, -1, 0))


def measured_anew(
    table: TableScope, fixed: Collection[str], rng: np.random.Generator
) -> tuple[TableScope, dict[str, Array]]:
    """For a simulation: a scope with true values, and new measurements of those of `me`."""
    rows = table.rows
    redrawn = [own for each in table.spec.measured for own in each if own.column not in fixed]
    values = {**table.values, **draw_latents(table, rng, unmeasured=redrawn)}
    columns, slots = {}, dict(rows.slots)
    for latent in redrawn:
        own, true = slots[latent.column], values[latent.name][0]
        noise = errors_of(table, latent) * rng.standard_normal(true.size)[own.place]
        recorded = np.where(np.isnan(own.recorded), np.nan, true[own.place] + noise)
        columns[latent.column] = recorded[None]
        slots[latent.column] = replace(own, recorded=recorded)
    if columns:
        rows = replace(rows, columns=rows.columns | columns, slots=slots, settled={})
    return TableScope(table.layout, rows, values), columns
