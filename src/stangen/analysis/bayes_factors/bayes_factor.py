"""Bayes factors, and the comparisons for which one would mislead."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from stangen.analysis.bayes_factors.marginal_likelihood import log_evidence
from stangen.analysis.cross_validation.comparison import require_comparable
from stangen.analysis.cross_validation.units import Units
from stangen.analysis.options import generator
from stangen.compiler import Compiled
from stangen.errors import StangenError, listing, warn
from stangen.frontend.priors.parameters import priors_to_write
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Component
from stangen.ir.variables import Parameter
from stangen.ir.writing import prior_text, rounded, written
from stangen.optimize.modes.mixing import unmixed_modes
from stangen.optimize.modes.relabelling import component_shape
from stangen.optimize.modes.search import find_modes
from stangen.posterior.fitted_model import SampledModel, require_fit

_ROUGH, _USELESS = 0.1, 0.3
"""Monte Carlo errors. Past the second, the estimate of the error cannot be trusted either."""


@dataclass(frozen=True, repr=False)
class BayesFactor:
    """How much more probable the data is under one model than under another.

    Attributes
    ----------
    log
        The natural log of the Bayes factor. Above 0, the data favours the first model.
    error
        The Monte Carlo standard error of `log`.
    log_evidence
        Each model's log marginal likelihood.
    problems
        Why the number may be unreliable.
    """

    log: float
    error: float
    log_evidence: tuple[float, float]
    problems: tuple[str, ...]

    def __repr__(self) -> str:
        digits = abs(self.log) / math.log(10)
        size = rounded(float(f"{10**digits:.3g}")) if digits < 6 else f"about 10^{digits:.0f}"
        return "\n".join(
            [
                f"log Bayes factor {self.log:.2f} (Monte Carlo error {self.error:.3f})",
                f"The data is {size} times as probable under the "
                f"{'first' if self.log > 0 else 'second'} model, with its priors.",
                *self.problems,
            ]
        )


def bayes_factor(a: SampledModel, b: SampledModel, *, seed: int | None = 1) -> BayesFactor:
    """The Bayes factor of two fits of the same data, by bridge sampling.

    It depends on the priors however much data there is. So a prior that is not the same in both
    models must be a written one, and none may be flat.

    Parameters
    ----------
    a, b
        The fits. More draws than for estimates make the result more precise.
    seed
        Makes the proposals repeatable.

    Returns
    -------
    BayesFactor
        `.log` is above 0 if the data favours `a`, and `.error` is its Monte Carlo error.

    Examples
    --------
    >>> slope = stangen.fit("y ~ x; b_x ~ normal(0, 1)", data)
    >>> stangen.bayes_factor(slope, stangen.fit("y ~ 1", data)).log
    """
    for latent in (own for fit in (a, b) for own in require_fit(fit).compiled.layout.latent_rows):
        raise StangenError(
            f"stangen has no Bayes factor for a model with {written(latent)}.",
            latent.span,
            "Compare the models' predictions: stangen.compare()",
        )
    fits, rng = {"the first": a, "the second": b}, generator(seed)
    require_comparable({name: Units(fit.compiled, fit.data, None) for name, fit in fits.items()})
    for (name, fit), other in zip(fits.items(), (b, a), strict=True):
        _refuse_priors(name, fit.compiled, other.compiled)
        _refuse_swapping(name, fit.compiled)
        if _has_unmixed_modes(fit):
            raise StangenError(
                f"The chains of {name} fit do not move between its modes, so their shares of the "
                "evidence are not known.",
                fix="Keep one mode with a bound, a link or a prior.",
            )
    (first, first_error), (second, second_error) = (log_evidence(fit, rng) for fit in (a, b))
    error = math.hypot(first_error, second_error)
    if not error < _USELESS:
        raise StangenError(
            "Bridge sampling does not settle: the draws are too few for a posterior of this size "
            "and shape.",
            fix="Fit both with about ten times the draws, or compare them with stangen.compare.",
        )
    problems = [
        f"The chains of {name} fit did not converge, so this number is unreliable."
        for name, fit in fits.items()
        if not fit.diagnostics.converged
    ]
    problems += [
        f"The chains of {name} fit had divergences, so they may have missed a part of the "
        "evidence, which the error does not count. Fit it with a higher target_accept."
        for name, fit in fits.items()
        if fit.diagnostics.converged and fit.diagnostics.divergences
    ]
    if error > _ROUGH:
        problems.append(f"The Monte Carlo error is {error:.2f}. More draws will lower it.")
    for problem in problems:
        warn(problem)
    return BayesFactor(first - second, error, (first, second), tuple(problems))


def _refuse_priors(name: str, own: Compiled, other: Compiled) -> None:
    priors = {key: p.prior for key, p in own.parameters.items() if p.prior}
    if flat := [key for key, prior in priors.items() if prior.distribution == "flat"]:
        raise StangenError(
            f"In {name} model the prior of {listing(flat)} is flat(), which leaves a Bayes factor "
            "undefined.",
            fix=priors_to_write(flat),
        )
    defaults = [own.parameters[key] for key, prior in priors.items() if prior.source != "written"]
    defaults = [p for p in defaults if p.variable.role != "weight"]  # theirs is the term's meaning
    links, their_links = _links(own), _links(other)
    if unshared := [
        p
        for p in defaults
        if links.get(p.name) != their_links.get(p.name)
        or not _is_same(p, other.parameters.get(p.name))
    ]:
        shown = listing(f"{p.name} ~ {prior_text(p.prior)}" for p in unshared if p.prior)
        raise StangenError(
            f"Default priors of {name} model are not the same in the other, and would decide the "
            f"Bayes factor: {shown}.",
            fix="Write those priors yourself, with the sizes that you expect, and fit again.",
        )
    sds = (sd for effect in own.layout.all_effects for sd in effect.sds)
    if zero := [sd for sd in sds if own.parameters[sd].constant == 0]:
        cause = f"In {name} model {listing(zero)} is fixed at 0, so its effects have no density."
        raise StangenError(cause, fix="Leave that term out of the bar.")


def _links(compiled: Compiled) -> dict[str, object]:
    """By parameter, the scale that it acts on. A prior means something else on another."""
    spec, layout = compiled.spec, compiled.layout
    by_predictor: dict[str, object] = {n: (p.link, p.scale) for n, p in spec.predictors.items()}
    found: dict[str, object] = {}
    for component in (c for outcome in spec.scored for c in outcome.components if c.cutpoints):
        scale = (component.family.name, component.family.latent)
        found |= dict.fromkeys(component.cutpoints, scale)
        by_predictor |= dict.fromkeys(component.specific, scale)
        if isinstance(mu := component.arguments["mu"], ex.Linear):
            by_predictor[mu.name] = scale
    for (predictor, _), names in layout.coefficients.items():
        found |= dict.fromkeys(names, by_predictor[predictor])
    return found | {sd: by_predictor[e.predictor] for e in layout.all_effects for sd in e.sds}


def _is_same(one: Parameter, other: Parameter | None) -> bool:
    """An intercept's prior is the same if it is so at each model's own predictors' means."""
    if not (other and other.prior and one.prior):
        return False
    if not one.is_entry and one.variable.labels != other.variable.labels:
        return False
    ours, theirs = ((*p.prior.numbers, p.lower, p.upper) for p in (one, other) if p.prior)
    return one.prior.distribution == other.prior.distribution and np.allclose(
        ours, theirs, rtol=1e-6, atol=0
    )


def _has_unmixed_modes(fit: SampledModel) -> bool:
    """The search is made here too, since a fit may have been asked to skip it."""
    planner = fit.compiled.planner
    modes = planner.modes if planner.strategy.optimize else find_modes(planner.pilot)
    return bool(unmixed_modes(planner.pilot, modes, fit.posterior.draws))


def _refuse_swapping(name: str, compiled: Compiled) -> None:
    """Chains keep to one labelling, and so see only a part of the evidence."""
    for outcome in compiled.spec.scored:
        for one, other in itertools.combinations(outcome.components, 2):
            is_alike = component_shape(compiled.spec, one) == component_shape(compiled.spec, other)
            if is_alike and not _are_kept_apart(compiled, one, other):
                raise StangenError(
                    f"In {name} model two families of the mixture could swap places, and its "
                    "draws show only one of the orders.",
                    outcome.span,
                    "Build the order in, as in gaussian(mu) and gaussian(mu + gap) with a positive "
                    "prior on gap. Or give their parameters bounds that do not overlap.",
                )


def _are_kept_apart(compiled: Compiled, *pair: Component) -> bool:
    spec = compiled.spec
    ours, theirs = (
        [part.name for part in spec.walk(c.arguments.values()) if isinstance(part, ex.Linear)]
        for c in pair
    )
    for names in zip(ours, theirs, strict=False):
        a, b = (compiled.parameters.get(spec.predictors[name].intercept_name) for name in names)
        if a and b and a is not b:
            (low, high), (other_low, other_high) = _reach(a), _reach(b)
            if (high <= other_low or other_high <= low) and (low, high) != (other_low, other_high):
                return True
    return False


def _reach(parameter: Parameter) -> tuple[float, float]:
    fixed = parameter.constant
    return (parameter.lower, parameter.upper) if fixed is None else (fixed, fixed)
