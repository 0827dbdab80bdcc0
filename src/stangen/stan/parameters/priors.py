"""Writes the priors. Numbers that the data sets are data, but literals in a textbook program."""

from collections.abc import Mapping, Sequence

import numpy as np

from stangen.ir.expressions import Expr
from stangen.ir.variables import Parameter, Prior
from stangen.library.priors import DISTRIBUTIONS, named_arguments, own_support
from stangen.stan.inputs import Inputs
from stangen.stan.parameters.population import Declared, Population, argument_text
from stangen.stan.printing import listed, literal, number
from stangen.stan.tree import Comment, Sample, Statement, Target

_FLAT = ("flat", "uniform")
_UNIT_SCALE = (
    "AT UNIT SCALE: these suit data with means near 0 and sds near 1. Given the data, stangen "
    "would scale them."
)


def write_priors(population: Population) -> None:
    """They go before the priors of correlations, which the hierarchy has written."""
    lines: dict[str, list[Statement]] = {"priors": [], "default_priors": []}
    unscaled: list[Statement] = []
    for declared in population.declared:
        parts = [(declared.name, declared.parameters, declared.size)]
        if len({_form(parameter.prior) for parameter in declared.parameters}) > 1:
            parts = [(declared.element(i), (p,), None) for i, p in enumerate(declared.parameters)]
        for target, parameters, size in parts:
            prior = parameters[0].prior
            needs_scale = prior and not prior.is_settled and prior.distribution not in _FLAT
            found = unscaled if needs_scale else lines[section_of(prior)]
            found += _statement(population, target, parameters, size)
    for section, found in lines.items():
        population.program.sections[section][:0] = found
    if unscaled:
        population.program.add("default_priors", Comment(_UNIT_SCALE), *unscaled)


def section_of(prior: Prior | None) -> str:
    return "default_priors" if prior and prior.source != "written" else "priors"


def _form(prior: Prior | None) -> object:
    """What the elements of a vector must share for one statement to cover them."""
    if prior is None:
        return None
    literals = None if prior.source == "scaled" else prior.arguments
    return prior.distribution, prior.source, literals, tuple(name for name, _ in prior.shift)


def _statement(
    population: Population, target: str, parameters: Sequence[Parameter], size: str | None
) -> list[Statement]:
    inputs, prior = population.inputs, parameters[0].prior
    if prior is None:
        advice = "it has no natural scale, so write one in the model"
        return [Comment(f"NO PRIOR for {target}: {advice}.")]
    if prior.distribution == "constant":
        return []
    if prior.distribution in _FLAT:
        where = " between its bounds" if parameters[0].is_bounded else ""
        return [Comment(f"{target} has a flat prior{where}.")]
    priors = [parameter.prior for parameter in parameters if parameter.prior]
    symbols = population.symbols(prior)
    if DISTRIBUTIONS[prior.distribution].is_variadic:
        arguments = _concentrations(inputs, target, parameters[0], size)
    else:
        arguments = ", ".join(prior_arguments(inputs, target, priors, size, symbols))
    call = f"{prior.distribution}({arguments})"
    if not prior.is_settled:
        return [Sample(target, call)]
    if not prior.shift:
        return [Sample(target, call + _truncation(population, target, parameters[0]))]
    sources = dict.fromkeys(population.holder(name) for name, _ in prior.shift)
    shifts = (_shift(inputs, target, size, source, parameters) for source in sources)
    shifted = " + ".join([target, *shifts]).replace(" + -", " - ")
    return [
        Comment(f"For {target} with the predictors at their means, not at zero."),
        Target(f"{prior.distribution}_lpdf({shifted} | {arguments})"),
    ]


def _truncation(population: Population, target: str, parameter: Parameter) -> str:
    """What bounds cut off a prior is a constant, unless its arguments are estimated."""
    assert parameter.prior
    own = dict(zip(("lower", "upper"), own_support(parameter.prior), strict=True))
    if not parameter.hyperparameters or own == {"lower": parameter.lower, "upper": parameter.upper}:
        return ""
    bounds, prior = population.bounds(parameter, target), parameter.prior
    if DISTRIBUTIONS[prior.distribution].is_symmetric:
        # Half of it is cut off whatever its scale, and there Student's CDF has no gradient in Stan.
        location = named_arguments(prior)["location"]
        if not isinstance(location, Expr) and [*bounds.values()] == [number(location)]:
            return ""
    return f" T[{bounds.get('lower', '')}, {bounds.get('upper', '')}]"


def prior_arguments(
    inputs: Inputs, target: str, priors: list[Prior], size: str | None, symbols: Mapping[str, str]
) -> list[str]:
    """Of the priors of one statement, which differ only in numbers that the data has set."""
    first, found = priors[0], []
    for place, meaning in enumerate(DISTRIBUTIONS[first.distribution].arguments):
        values = np.array([prior.numbers[place] for prior in priors])
        is_scaled = first.source == "scaled" and meaning != "df" and bool(values.any())
        if isinstance(first.arguments[place], Expr):
            found.append(argument_text(first.arguments[place], symbols))
        elif np.isnan(values).any():
            found.append(_unit_value(first.distribution, meaning))
        elif inputs.plan.options.priors_as_data or is_scaled:
            hint, words = f"{target}_prior_{meaning}", f"{meaning} of the prior of {target}"
            kind, values = (f"vector[{size}]", values) if size else ("real", values[0])
            found.append(inputs.prior_numbers(hint, kind, words, values, literal(values)))
        else:
            found.append(literal(values))
    return found


def _concentrations(inputs: Inputs, target: str, parameter: Parameter, size: str | None) -> str:
    """Of a Dirichlet prior, where one number stands for all."""
    assert parameter.prior
    given = parameter.prior.numbers
    text = f"{listed(given)}'" if len(given) > 1 else f"rep_vector({number(given[0])}, {size})"
    if not inputs.plan.options.priors_as_data:
        return text
    values, meaning = np.resize(given, len(parameter.variable.entries)), f"of the prior of {target}"
    hint = f"{target}_prior_concentration"
    return inputs.prior_numbers(hint, f"vector[{size}]", f"concentrations {meaning}", values, text)


def _unit_value(distribution: str, meaning: str) -> str:
    """What a default would be for data with means of 0 and sds of 1."""
    if meaning != "scale":
        return "0"
    return "2.5" if distribution == "student_t" else "1"


def _shift(
    inputs: Inputs, target: str, size: str | None, source: Declared, shifted: Sequence[Parameter]
) -> str:
    """What one variable adds to a coefficient, between the predictors' zeros and their means."""
    shifts = [dict(parameter.prior.shift) for parameter in shifted if parameter.prior]
    weights = np.array([[s.get(p.name, 0.0) for p in source.parameters] for s in shifts])
    if size:
        kind = f"matrix[{size}, {source.size}]" if source.size else f"vector[{size}]"
    else:
        kind, weights = f"row_vector[{source.size}]" if source.size else "real", weights[0]
    weights = weights if source.size else weights[..., 0]
    text = listed(weights) if source.size else literal(weights)
    # A first use is the intercept's, whose weights are plain means. A cutpoint's are negated.
    wanted, meaning = f"{source.name}_x_mean", f"mean of what {source.name} multiplies"
    is_cutpoint = shifted[0].variable.role == "cutpoint"
    if size or is_cutpoint or inputs.names.named(wanted) in inputs.program.data:
        wanted = f"{source.name}_in_{target}"
        meaning = f"weight of {source.name} in the prior of {target}"
    return f"{inputs.prior_numbers(wanted, kind, meaning, weights, text)} * {source.name}"
