"""The matrix's features of an outcome, and those that only generated models cross with them."""

import itertools

from matrix.features import features as matrix_features

from stangen.ir import expressions as ex
from stangen.ir.latents import Latent
from stangen.library.terms import TERMS


def features(model, outcome):
    """The names of those that the outcome has."""
    return {name for name, has in each_feature(model, outcome).items() if has}


def each_feature(model, outcome):
    spec = model.compiled.spec
    parts = list(spec.walk(outcome.inputs))
    predictors = [spec.predictors[part.name] for part in parts if isinstance(part, ex.Linear)]
    factors = {type(f) for p in predictors for term in spec.all_terms(p.name) for f in term}
    structures = [spec.structure(group) for p in predictors for group, _ in spec.varying(p.name)]
    latents = [part for part in parts if isinstance(part, Latent)]
    coefficients = model.compiled.layout.coefficients
    names = {name for p in predictors for term in p.terms for name in coefficients[p.name, term]}
    return matrix_features(model, outcome) | {
        **{name: TERMS[name] in factors for name in ("s", "gp", "mo")},
        "mi": any(latent.is_outcome for latent in latents),
        "me": any(not latent.is_outcome for latent in latents),
        "ar": outcome.residuals is not None,
        "gr": any(not structure.is_exchangeable_normal for structure in structures),
        "mm": any(structure.weights for structure in structures),
        "shrinkage": not names.isdisjoint(spec.scales.sds),
        "among": outcome.among is not None,
        "race": any(component.family.racers for component in outcome.components),
        "subset": "subset" in outcome.additions,
    }


def pairs_met(models):
    """The pairs of features that some outcome has both of."""
    found = (features(model, outcome) for model in models for outcome in model.compiled.spec.scored)
    return {pair for has in found for pair in itertools.combinations(sorted(has), 2)}
