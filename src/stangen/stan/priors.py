"""Writes the priors. Written ones are literals; numbers that the data sets are data."""

from collections.abc import Sequence

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Parameter
from stangen.ir.spec import Prior
from stangen.library.distributions import DISTRIBUTIONS
from stangen.stan.inputs import Inputs
from stangen.stan.population import Declared, Population
from stangen.stan.printing import number
from stangen.stan.tree import (
    Comment,
    Sample,
    Statement,
    Target,
)


def write_priors(population: Population) -> None:
    """They go before the priors of correlations, which the hierarchy has written."""
    lines: dict[str, list[Statement]] = {"priors": [], "default_priors": []}
    for declared in population.declared:
        parts = [(declared.name, declared.parameters, declared.size)]
        if len({_form(parameter.prior) for parameter in declared.parameters}) > 1:
            parts = [(declared.element(i), (p,), None) for i, p in enumerate(declared.parameters)]
        for target, parameters, size in parts:
            lines[section_of(parameters[0].prior)] += _statement(
                population, target, parameters, size
            )
    for section, found in lines.items():
        population.program.sections[section][:0] = found


def section_of(prior: Prior | None) -> str:
    return "default_priors" if prior and prior.source != "written" else "priors"


def lkj_shape(inputs: Inputs, name: str, variable: str) -> str:
    prior = inputs.plan.parameters[name].prior
    assert prior
    return _arguments(inputs, variable, [prior], None)[0]


def _form(prior: Prior | None) -> object:
    """What the elements of a vector must share for one statement to cover them."""
    if prior is None:
        return None
    literals = None if prior.source == "scaled" else prior.arguments
    return prior.distribution, prior.source, literals, tuple(name for name, _ in prior.shift)


def _statement(
    population: Population, target: str, parameters: Sequence[Parameter], size: str | None
) -> list[Statement]:
    prior = parameters[0].prior
    if prior is None:
        return [
            Comment(f"NO PRIOR for {target}: it has no natural scale, so write one in the model.")
        ]
    if prior.distribution == "constant":
        return []
    if prior.distribution in ("flat", "uniform"):
        where = " between its bounds" if parameters[0].is_bounded else ""
        return [Comment(f"{target} has a flat prior{where}.")]
    priors = [parameter.prior for parameter in parameters if parameter.prior]
    arguments = ", ".join(_arguments(population.inputs, target, priors, size))
    if not prior.shift:
        return [Sample(target, f"{prior.distribution}({arguments})")]
    shifted = " + ".join([target, *_shifts(population, target, priors, size)])
    return [
        Comment(f"This one is for {target} with the predictors at their means, not at zero."),
        Target(f"{prior.distribution}_lpdf({shifted} | {arguments})"),
    ]


def _arguments(inputs: Inputs, target: str, priors: list[Prior], size: str | None) -> list[str]:
    first, found = priors[0], []
    for place, meaning in enumerate(DISTRIBUTIONS[first.distribution].arguments):
        values = np.array([prior.arguments[place] for prior in priors], dtype=float)
        is_data = first.source == "scaled" and meaning != "df" and bool(values.any())
        if not (is_data or inputs.plan.options.priors_as_data):
            found.append(number(values[0]))
            continue
        found.append(
            inputs.program.declare(
                inputs.names.named(f"{target}_prior_{meaning}"),
                f"vector[{size}]" if size else "real",
                f"{meaning} of the prior of {target}",
                (values if size else values[0]).copy,
                "prior_data",
            )
        )
    return found


def _shifts(
    population: Population, target: str, priors: list[Prior], size: str | None
) -> list[str]:
    """What moves a coefficient from its predictors' zeros to their means."""
    shifts, terms = [dict(prior.shift) for prior in priors], []
    for source in dict.fromkeys(map(population.holder, shifts[0])):
        weights = np.array([[s.get(p.name, 0.0) for p in source.parameters] for s in shifts])
        terms.append(_weighted(population.inputs, target, size, source, weights))
    return terms


def _weighted(
    inputs: Inputs, target: str, size: str | None, source: Declared, weights: Array
) -> str:
    if size:
        kind = f"matrix[{size}, {source.size}]" if source.size else f"vector[{size}]"
    else:
        kind, weights = f"row_vector[{source.size}]" if source.size else "real", weights[0]
    # A first use is the intercept's, whose weights are plain means.
    wanted, meaning = f"{source.name}_x_mean", f"mean of what {source.name} multiplies"
    if size or inputs.names.named(wanted) in inputs.program.data:
        wanted = f"{source.name}_in_{target}"
        meaning = f"weight of {source.name} in the prior of {target}"
    name = inputs.program.declare(
        inputs.names.named(wanted),
        kind,
        meaning,
        (weights if source.size else weights[..., 0]).copy,
        "prior_data",
    )
    return f"{name} * {source.name}"
