"""Which features of the language an outcome uses."""

import re

import numpy as np

from stangen.ir import expressions as ex

KINDS = ("trials", "dec", "se", "ordinal", "nominal")
"""Each belongs to families of its own, so no two meet."""

_MARKOV = "mixture(markov(0.9, 0.9), gaussian(mu), gaussian(0)"
_OWN = "custom(-log(9), discrete=true, upper=8)"

CANNOT_MEET = {
    ("custom", "trials"): f"item | trials(n) ~ mixture(0.5, binomial(mu), {_OWN})",
    ("custom", "se"): "y | se(error) ~ custom(-abs(y - mu) - log(2))",
    ("custom", "ordinal"): f"item ~ mixture(0.5, cumulative(mu), {_OWN})",
    ("custom", "nominal"): f"item ~ mixture(0.5, categorical(softmax(0, mu, 1)), {_OWN})",
    ("cens", "ordinal"): "item | cumulative + cens(kind) ~ x",
    ("ordinal", "trunc"): "item | cumulative + trunc(lb=1) ~ x",
    ("cens", "nominal"): "cond | categorical + cens(kind) ~ x",
    ("nominal", "trunc"): "cond | categorical + trunc(lb=1) ~ x",
    ("ordinal", "transformed"): "item + 1 | cumulative ~ x",
    ("nominal", "transformed"): "item + 1 | categorical ~ x",
    ("by", "markov"): f"y ~ {_MARKOV}, by=subject); sequence trial | subject",
    ("markov", "per"): f"y | per(subject) ~ {_MARKOV}); sequence trial | subject",
    ("lag", "per"): "y | per(subject) ~ lag(x); sequence trial | subject",
    ("per", "state"): "y | per(subject) ~ m; state m = 0 -> m + x; sequence trial | subject",
    ("markov", "trunc"): f"y | trunc(lb=0) ~ {_MARKOV}); sequence trial | subject",
    ("markov", "weights"): f"y | weights(w) ~ {_MARKOV}); sequence trial | subject",
    (
        "copula",
        "markov",
    ): f"y ~ {_MARKOV}); sequence trial | subject; u | gaussian ~ 1; copula(y, u)",
    ("by", "cens"): "y | cens(kind) ~ mixture(0.5, gaussian(mu), gaussian(0), by=subject)",
    ("by", "trunc"): "y | trunc(lb=0) ~ mixture(0.5, gaussian(mu), gaussian(0), by=subject)",
    ("by", "weights"): "y | weights(w) ~ mixture(0.5, gaussian(mu), gaussian(0), by=subject)",
    ("by", "copula"): "y ~ mixture(0.5, gaussian(mu), gaussian(0), by=subject); u | gaussian ~ 1;"
    "copula(y, u)",
    ("copula", "nominal"): "cond ~ x; u | gaussian ~ 1; copula(cond, u)",
    ("cens", "columns"): "cbind(item, grade) | multinomial + cens(kind) ~ x",
    ("columns", "custom"): f"cbind(item, grade) ~ mixture(0.5, multinomial(0.5, 0.5), {_OWN})",
    ("columns", "trunc"): "cbind(item, grade) | multinomial + trunc(lb=1) ~ x",
    ("columns", "dec"): "cbind(item, grade) | multinomial + dec(flag) ~ x",
    ("columns", "se"): "cbind(item, grade) | multinomial + se(error) ~ x",
    ("columns", "ordinal"): "cbind(item, grade) | cumulative ~ x",
    ("columns", "nominal"): "cbind(item, grade) | categorical ~ x",
    ("columns", "transformed"): "cbind(item, 2*grade) | multinomial ~ x",
    ("columns", "copula"): "cbind(item, grade) | multinomial ~ x; u | gaussian ~ 1;"
    "copula(item_grade, u)",
}
"""With a model that is refused for trying."""
CANNOT_MEET |= {
    (other, "rescor formula"): f"{text}; rescor ~ x"
    for pair, text in CANNOT_MEET.items()
    if "copula" in pair
    for other in {*pair} - {"copula"}
}


def features(model, outcome):
    """Whether the outcome has each."""
    spec, rows = model.compiled.spec, model.compiled.bound.rows
    parts, columns = list(spec.walk(outcome.inputs)), {*spec.columns(outcome.inputs)}
    predictors = [spec.predictors[part.name] for part in parts if isinstance(part, ex.Linear)]
    factors = [f for p in predictors for term in spec.all_terms(p.name) for f in term]
    others = {other.name for other in spec.scored if other is not outcome}
    return {
        **{name: name in outcome.additions for name in ("weights", "cens", "trials", "dec", "per")},
        "trunc": bool(outcome.additions.keys() & {"lb", "ub"}),
        "se": "error" in columns and bool(re.search(r"\bse\(error", model.text)),
        "ordinal": outcome.family.support.kind == "ordinal",
        "nominal": outcome.family.support.kind == "nominal",
        "columns": bool(outcome.response.dims),
        "transformed": isinstance(outcome.response, ex.Call),
        "custom": any(part.family.written for c in outcome.components for part in c.parts),
        "mixture": len(outcome.components) > 1,
        "by": outcome.by is not None,
        "markov": outcome.chain is not None,
        "copula": outcome.name in spec.copula,
        "rescor formula": bool(outcome.correlations),
        "outcome as predictor": bool(others & {*spec.columns(outcome.inputs, history=False)}),
        "task": any(other.is_task and other.name in columns for other in spec.outcomes),
        "state": any(isinstance(part, ex.Read) for part in parts),
        "lag": any(isinstance(part, ex.Lag) for part in parts),
        "values by level": any(isinstance(part, ex.Vector | ex.Chosen) for part in parts),
        "definition": any(
            isinstance(part, ex.Defined) and part.name not in spec.predictors for part in parts
        ),
        "named parameter": any(not (p.role or p.is_outcome) for p in predictors),
        "second formula": any(
            p.role and p.role != outcome.family.main and any(p.terms) for p in predictors
        ),
        "bar": any(spec.varying(p.name) for p in predictors),
        "factor": any(factor.is_categorical for factor in factors),
        "basis": any(factor.fewest_values for factor in factors),
        "estimated shape": any(factor.expansion for factor in factors),
        "hyperprior": any(
            model.compiled.parameters[name].hyperparameters
            for p in predictors
            for term in p.terms
            for name in model.compiled.layout.coefficients[p.name, term]
        ),
        "offset": any(p.body and not spec.needs_parameter(p.body) for p in predictors),
        "missing cells": any(np.isnan(rows.columns[c]).any() for c in {*columns, *outcome.columns}),
    }
