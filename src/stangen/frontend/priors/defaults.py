"""Default priors: proper, and scaled by the data. A parameter with no natural scale gets none."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.frontend.priors.linearity import ONE, linear_forms, used_nonlinearly
from stangen.frontend.priors.matching import blank_parameters
from stangen.frontend.priors.regression import Regression
from stangen.frontend.priors.scales import (
    family_of,
    family_scale,
    fastest_response,
    outcome_moments,
    own_scale,
)
from stangen.ir import expressions as ex
from stangen.ir.latents import Latent
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Predictor, WrittenPrior
from stangen.ir.variables import Prior
from stangen.library.priors import named_arguments, support


def default_priors(layout: Layout, bound: Bound | None) -> dict[str, Prior]:
    """By result name. Where two rules cover a parameter, the earlier one holds."""
    spec, found = layout.spec, dict[str, Prior]()
    for predictor in spec.predictors.values():
        if is_plain_family_parameter(predictor):
            found |= _plain(bound, spec.outcome(predictor.outcome or ""), predictor)
    found = _outcome_formulas(layout, bound) | found
    for name, predictor in spec.predictors.items():
        outcome = spec.outcome(predictor.outcome) if predictor.outcome else None
        scale = own_scale(bound, outcome, predictor)
        if scale and not predictor.is_outcome:
            weights = bound.weights_of(ex.Linear(name)) if bound else None
            body = predictor.body
            offsets = [body] if body and not spec.needs_predictor(body) else []
            found = Regression(layout, bound, scale, {name: ONE}, offsets, weights).priors() | found
    for latent in (latent for together in spec.measured for latent in together):
        found |= _true_moments(bound, latent)
    own = {name: blank.variable.default for name, blank in blank_parameters(layout).items()}
    return {name: prior for name, prior in own.items() if prior} | found


def sds_like_means(layout: Layout, written: Mapping[str, WrittenPrior]) -> dict[str, Prior]:
    """Where the data gives a parameter no units, the prior that was written for its mean does."""
    found: dict[str, Prior] = {}
    for effect in layout.all_effects:
        mean = written.get(layout.population_name(effect) or "")
        scale = named_arguments(mean.prior).get("scale") if mean else None
        is_plain = not layout.spec.structure(effect.group).cov
        if mean and is_plain and isinstance(scale, float) and support(mean.prior)[0] == -math.inf:
            found |= dict.fromkeys(effect.sds, Prior("student_t", (3, 0, scale), source="default"))
    return found


def _true_moments(bound: Bound | None, latent: Latent) -> dict[str, Prior]:
    """As for the intercept and sigma of a Gaussian outcome."""
    mean = sd = math.nan
    if bound:
        x = bound.rows.columns[latent.column][0, bound.layout.latent_rows[latent]]
        mean = float(np.nanmean(x))
        sd = float(np.nanstd(x)) or abs(mean) or 1.0
    return {
        latent.mean_name: Prior("student_t", (3, mean, 2.5 * sd), source="scaled"),
        latent.sd_name: Prior("student_t", (3, 0, 2.5 * sd), source="scaled"),
    }


def is_plain_family_parameter(predictor: Predictor) -> bool:
    """One number on its natural scale, which so has its family's bounds."""
    is_plain = predictor.link == "identity" and predictor.terms == ((),) and not predictor.body
    return bool(predictor.role) and is_plain and not predictor.is_outcome


def _plain(bound: Bound | None, outcome: Outcome, predictor: Predictor) -> dict[str, Prior]:
    role, name = predictor.role, predictor.name
    assert role
    if role.below_outcome:
        fastest = fastest_response(bound, outcome)
        return {} if fastest <= 0 else {name: Prior("uniform", (0, fastest), source="scaled")}
    if role.prior:
        return {name: Prior(*role.prior, source="default")}
    if math.isfinite(role.upper - role.lower):
        return {name: Prior("uniform", (role.lower, role.upper), source="default")}
    if math.isinf(role.lower):
        return {}
    family = family_of(outcome, role)
    mean, sd = outcome_moments(bound, outcome, family)
    size = max(abs(mean), sd) if role == family.main else role.typical(mean, sd)
    is_scaled = role == family.main or role.units != 0
    return {
        name: Prior("student_t", (3, 0, 2.5 * size), source="scaled" if is_scaled else "default")
    }


def _outcome_formulas(layout: Layout, bound: Bound | None) -> dict[str, Prior]:
    spec, found = layout.spec, dict[str, Prior]()
    nonlinear = used_nonlinearly(spec)
    # Of the later outcomes that share a parameter, the order of the lines must not choose one.
    for outcome in [spec.scored[0], *sorted(spec.scored[1:], key=lambda other: other.name)]:
        weights = bound.weights(outcome) if bound else None
        for component in (part for whole in outcome.components for part in whole.parts):
            family = component.family
            for form in linear_forms(spec, component):
                linear = {
                    name: multiplier
                    for name, multiplier in form.multipliers.items()
                    if name not in nonlinear and not multiplier.dims
                }
                scale = family_scale(bound, outcome, family.main, form.link)
                cutpoints = component.cutpoints if family.cutpoints == "levels" else ()
                regression = Regression(
                    layout, bound, scale, linear, form.offsets, weights, cutpoints
                )
                found = _with_specific(regression, component.specific) | found
    return found


def _with_specific(shared: Regression, specific: tuple[str, ...]) -> dict[str, Prior]:
    """With `cs()`, each cutpoint is the intercept of a regression that has its own effects too."""
    found = shared.priors()
    for name, cutpoint in zip(specific, shared.cutpoints, strict=False):
        multipliers = {**shared.multipliers, name: ONE}
        own = replace(shared, multipliers=multipliers, cutpoints=(cutpoint,)).priors()
        found = own | found | {cutpoint: own[cutpoint]}
    return found
