"""Writes the adaptive form of variables whose priors have an estimated location or scale."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from stangen.optimize.records import Quadratic, Scaled
from stangen.stan.parameters.population import Population


def stacked(vectors: list[str]) -> str:
    return functools.reduce(lambda above, below: f"append_row({above}, {below})", vectors)


def quadratic_context(
    name: str, quadratic: Quadratic, earlier: list[str], data: Callable[..., dict[str, str]]
) -> dict[str, Any]:
    """What the data says of a vector, given the `earlier` ones."""
    context: dict[str, Any] = data(name, information=quadratic.information, pull=quadratic.pull)
    context["moved_pull"] = context["pull"]
    if earlier:
        context |= data(name, coupling=quadratic.coupling) | {"given": quadratic.coupling.shape[1]}
        context["moved_pull"] += f" + {context['coupling']} * {stacked(earlier)}"
    return context


def scaled_context(
    population: Population, scaled: Scaled, earlier: list[str], data: Callable[..., dict[str, str]]
) -> dict[str, Any]:
    """For `hierarchy/scaled.stan.jinja`. `data` names what the template declares."""
    name, quadratic = population.scaled_name(scaled), scaled.quadratic
    context: dict[str, Any] = {"vector": name, "size": len(scaled.names)}
    variables = {population.plan.parameters[entry].variable for entry in scaled.names}
    context["meaning"] = variables.pop().meaning if len(variables) == 1 else "they share a scale"
    context |= quadratic_context(name, quadratic, earlier, data)
    pull = context["moved_pull"]
    location, scale = (_argument(population, scaled, key) for key in ("location", "scale"))
    if scaled.axes is not None:
        context |= data(name, axes=scaled.axes)
    if location and scaled.axes is not None:
        context |= data(name, lean=quadratic.information * scaled.axes.sum(axis=0))
        pull += f" - ({location}) * {context['lean']}"
    elif location:
        pull += f" - {context['information']} * {location}"
    return context | {"moved_pull": pull, "location": location, "scale_value": scale}


def _argument(population: Population, scaled: Scaled, key: str) -> str | None:
    """Of the priors: a real if there is only one prior, and else a vector. None for zeros."""
    parameters = [population.plan.parameters[name] for name in scaled.names]
    texts = population.arguments(parameters, key)
    if {*texts} == {"0"}:
        return None
    if scaled.axes is not None:
        return texts[0]
    runs = [(text, len([*run])) for text, run in itertools.groupby(texts)]
    if len(runs) > len(texts) / 4:
        return population.shrunk_sds(parameters) or f"[{', '.join(texts)}]'"
    return stacked([f"rep_vector({text}, {count})" for text, count in runs])
