"""Draws every variable from its prior."""

import graphlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.variables import (
    Parameter,
    Parameters,
    Prior,
    Range,
    Simplex,
    Variable,
    parameter_of,
)
from stangen.library.constraints import CONSTRAINTS, JOINT
from stangen.numeric.populations import GroupPopulation
from stangen.numeric.priors import (
    broken_constraint,
    has_proper_prior,
    joint_arguments,
    prior_shift,
    quantile,
)
from stangen.numeric.rows import Values

_TRIES = 2000
_MARGINAL_DRAWS = 2000
_STUDENT_WIDTHS = {0.25: 1.53, 0.01: 9.08}
"""Of student_t(3, 0, 1), less such a share of it at each end."""


def draw_values(
    layout: Layout, parameters: Parameters, given: Values, draws: int, rng: np.random.Generator
) -> dict[str, Array]:
    """Every parameter's values: those given, and the rest from their priors."""
    values = {name: np.broadcast_to(v, (draws, *v.shape[1:])) for name, v in given.items()}
    for variable in layout.constrained(*JOINT):
        values |= _draw_joint(variable, parameters, values, draws, rng)
    for simplex in dict.fromkeys(p.simplex for p in parameters.values() if p.simplex):
        values |= _draw_shares(simplex, parameters, values, draws, rng)
    for pair in dict.fromkeys(p.range for p in parameters.values() if p.range):
        values |= _draw_range(pair, parameters, values, draws, rng)
    pending = [p for p in parameters.values() if p.variable.constraint == "interval"]
    while pending := [p for p in pending if p.name not in values]:
        ready = [p for p in pending if p.prior and all(name in values for name in p.prior.needs)]
        assert ready, pending
        values |= {p.name: draw_one(p, values, draws, rng) for p in ready}
    for variable in layout.constrained("ordered"):
        entries = [parameters[name] for name in variable.entries]
        propose = partial(_draw_ordered, entries, values, draws, rng)
        values |= _within_constraint(variable, propose, values)
    for group in layout.spec.groups:
        if deviations_name(group) not in values:
            values[deviations_name(group)] = GroupPopulation(layout, group, values).draw(rng)
    return values


def _draw_joint(
    variable: Variable, parameters: Parameters, given: Values, draws: int, rng: np.random.Generator
) -> Values:
    known = np.stack([given.get(name, np.full(draws, np.nan)) for name in variable.entries])
    arguments = joint_arguments(variable, parameters)
    propose = partial(JOINT[variable.constraint].draw, variable, known, arguments, rng)
    return _within_constraint(variable, propose, given)


def hyperparameter_draws(parameters: Parameters) -> dict[str, Array]:
    """Seeded draws of the hyperparameters and of whatever has them. A flat prior counts as wide."""
    rng, values = np.random.default_rng(0), dict[str, Array]()
    graph = {name: p.hyperparameters for name, p in parameters.items() if p.hyperparameters}
    for name in graphlib.TopologicalSorter(graph).static_order():
        parameter = parameter_of(parameters, name)
        if not parameter.is_entry:
            if name not in values:
                values |= _draw_joint(parameter.variable, parameters, {}, _MARGINAL_DRAWS, rng)
            continue
        if not has_proper_prior(parameter):
            centre = float(np.clip(0, parameter.lower, parameter.upper))
            parameter = replace(parameter, prior=Prior("normal", (centre, 10.0)))
        values[name] = np.asarray(quantile(parameter, rng.random(_MARGINAL_DRAWS), values))
    return values


def with_marginal_priors(parameters: Parameters) -> Parameters:
    """For what looks at one parameter at a time: no prior of these has hyperparameters.

    Such a prior becomes a heavy-tailed one, with the quartiles that it has over theirs. One with a
    local scale is a spike that says nothing of its tails, so there the tails are matched.
    """
    found = dict(parameters)
    for name, drawn in hyperparameter_draws(parameters).items():
        if name in parameters and (used := parameters[name].hyperparameters):
            is_local = any(parameter_of(parameters, n).variable.role == "weight" for n in used)
            tail = 0.01 if is_local else 0.25
            low, middle, high = np.nanquantile(drawn, [tail, 0.5, 1 - tail])
            arguments = (3.0, float(middle), float(high - low) / _STUDENT_WIDTHS[tail])
            prior = Prior("student_t", arguments, source="default")
            found[name] = replace(parameters[name], prior=prior)
    return found


def draw_one(parameter: Parameter, values: Values, draws: int, rng: np.random.Generator) -> Array:
    drawn = quantile(parameter, rng.random(draws), values)
    assert drawn is not None and parameter.prior
    return drawn - prior_shift(parameter.prior, values)


def _by_rejection(propose: Callable[[], Array], holds: Callable[[Array], Array]) -> Array | None:
    """(entries, draws), each draw from a proposal for which the test holds."""
    found = np.array(np.nan)
    for _ in range(_TRIES):
        tried = propose()
        found = np.where(holds(tried), tried, found)
        if not np.isnan(found).any():
            return found
    return None


def _within_constraint(variable: Variable, propose: Callable[[], Array], given: Values) -> Values:
    found = _by_rejection(propose, partial(CONSTRAINTS[variable.constraint].holds, variable))
    if found is None:
        raise broken_constraint(variable, given)
    return dict(zip(variable.entries, found, strict=True))


def _given_or_drawn(
    entries: list[Parameter], values: Values, draws: int, rng: np.random.Generator
) -> Array:
    return np.stack(
        [values[p.name] if p.name in values else draw_one(p, values, draws, rng) for p in entries]
    )


def _draw_ordered(
    entries: list[Parameter], values: Values, draws: int, rng: np.random.Generator
) -> Array:
    """Independent draws. If they have one prior, sorting them is as good as drawing again."""
    drawn = _given_or_drawn(entries, values, draws, rng)
    is_alike = len({p.prior for p in entries}) == 1 and not any(p.name in values for p in entries)
    return np.sort(drawn, axis=0) if is_alike else drawn


def _draw_range(
    pair: Range, parameters: Parameters, values: Values, draws: int, rng: np.random.Generator
) -> Values:
    """Independent priors, given that the range fits."""
    names = (pair.middle, pair.width)
    propose = partial(_given_or_drawn, [parameters[name] for name in names], values, draws, rng)
    found = _by_rejection(propose, lambda tried: range_fits(*tried))
    if found is None:
        raise StangenError(
            f"{pair.middle}, plus or minus half of {pair.width}, must stay within 0 and 1.",
            fix=f"Give {pair.width} a smaller value or prior.",
        )
    return dict(zip(names, found, strict=True))


def range_fits(middle: Array, width: Array) -> Array:
    return np.asarray(width / 2 <= np.minimum(middle, 1 - middle))


def _draw_shares(
    simplex: Simplex, parameters: Parameters, values: Values, draws: int, rng: np.random.Generator
) -> Values:
    """Independent priors, given that the values add up to at most the total."""
    free = [parameters[name] for name in simplex.names if name not in values]
    left = simplex.total - sum((values[n] for n in simplex.names if n in values), np.zeros(draws))

    def propose() -> Array:
        if all(p.prior and p.prior.source == "default" for p in free):
            return np.asarray(rng.dirichlet(np.ones(len(free) + 1), draws).T[:-1] * left)
        return np.stack([draw_one(parameter, values, draws, rng) for parameter in free])

    found = None
    if (left > -1e-12).all():
        found = _by_rejection(propose, lambda tried: tried.sum(axis=0) <= left + 1e-12)
    if found is None:
        raise StangenError(
            f"{listing(simplex.names)} must add up to at most {simplex.total:g}.",
            fix="Give smaller values or priors: the last family has the weight that the others "
            "leave.",
        )
    return {parameter.name: x for parameter, x in zip(free, found, strict=True)}
