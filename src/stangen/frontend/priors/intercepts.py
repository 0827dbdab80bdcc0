"""`Intercept ~ ...`: brms's prior on an intercept, or on cutpoints, at the predictors' means."""

import math
from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.spec import Predictor, WrittenPrior, without_index
from stangen.ir.terms import Factor, Term
from stangen.library.priors import support
from stangen.library.terms.uncertain import Uncertain
from stangen.numeric.indicators import Indicators, has_many_levels
from stangen.numeric.scope import Scope


def centered_names(layout: Layout, written: WrittenPrior) -> tuple[str, ...]:
    """What it covers, if it is such a prior."""
    predictor = _predictor(layout, written)
    return _intercepts(layout, predictor) if predictor else ()


def _intercepts(layout: Layout, predictor: Predictor) -> tuple[str, ...]:
    if () in predictor.terms:
        return (predictor.intercept_name,)
    if not (predictor.is_outcome and predictor.outcome):
        return ()
    component = layout.spec.outcome(predictor.outcome).components[0]
    is_shared = component.family.cutpoints == "levels" and predictor.name not in component.specific
    return component.cutpoints if is_shared else ()


def _predictor(layout: Layout, written: WrittenPrior) -> Predictor | None:
    """The formula that it is for. A parameter of the same name comes first."""
    predictors, target = layout.spec.predictors, written.target
    if target.partition("_")[0] != "Intercept" or target in predictors:
        return None
    found = {f"Intercept_{p.prefix}"[:-1]: p for p in predictors.values() if _intercepts(layout, p)}
    outcomes = [name for name, predictor in found.items() if predictor.is_outcome]
    if target == "Intercept" and target not in found and outcomes:
        cause = "The model has several outcomes or levels, so this must say whose intercept it is."
        raise StangenError(cause, written.span, f"Write {listing(outcomes, last='or')}.")
    return found.get(target)


def _has_mean(factor: Factor) -> bool:
    """That of `me()` or `mi()` is its recorded column's."""
    return not factor.expansion or isinstance(factor, Uncertain)


def _means(scope: Scope, name: str, terms: tuple[Term, ...], counts: Array) -> Array:
    """Of the terms' columns, over the rows that have them all."""
    wide = [term for term in terms if has_many_levels(scope.layout, name, term)]
    indexed = {term: Indicators.of(scope, name, term, slice(None)) for term in wide}
    designs = {term: scope.design(name, term) for term in terms if term not in wide}
    known = [np.isfinite(design).all(axis=1) for design in designs.values()]
    used = np.all([counts > 0, *known, *(each.places >= 0 for each in indexed.values())], axis=0)
    means = {t: np.average(x[used], axis=0, weights=counts[used]) for t, x in designs.items()}
    means |= {t: each.totals(counts * used) / counts[used].sum() for t, each in indexed.items()}
    return np.concatenate([means[term] for term in terms])


def at_means(layout: Layout, bound: Bound | None, written: WrittenPrior) -> WrittenPrior:
    """With its shift. As in brms, curves and monotonic terms stay at 0."""
    predictor, prior = _predictor(layout, written), written.prior
    terms = predictor.terms if predictor and prior.distribution != "flat" else ()
    terms = tuple(term for term in terms if term and all(map(_has_mean, term)))
    if not (predictor and terms):
        return written
    own = without_index(_intercepts(layout, predictor)[0])
    fix = f"put the prior on {own}, which is for the predictors at zero."
    outcome = layout.spec.outcome(predictor.outcome or "") if predictor.is_outcome else None
    if outcome and outcome.components[0].cutpoint_groups:
        cause = "With thres(gr=), brms does not center the predictors."
        raise StangenError(cause, written.span, f"To match it, {fix}")
    is_bounded = prior.distribution == "constant" or any(map(math.isfinite, support(prior)))
    if is_bounded or prior.hyperparameters:
        cause = "A prior at the predictors' means takes numbers, and cannot bound or fix."
        raise StangenError(cause, written.line, f"Use one such as normal(), or {fix}")
    columns = layout.spec.columns(factor.expr for term in terms for factor in term)
    if bound is None or {*columns} & {*bound.lacking}:
        cause = f"A prior on {written.target} needs data, for the predictors' means."
        raise StangenError(cause, written.span, f"Give the data, or {fix}")
    name = predictor.name
    means = _means(bound.scope(), name, terms, bound.weights_of(ex.Linear(name)))
    # The linear predictor is subtracted from cutpoints.
    weights = means if () in predictor.terms else -means
    names = (coefficient for term in terms for coefficient in layout.coefficients[name, term])
    shift = tuple(zip(names, weights.tolist(), strict=True))
    return replace(written, prior=replace(prior, shift=shift))
