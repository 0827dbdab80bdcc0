"""Keeps a mixture's weights or transitions on the simplex, where they are plain parameters."""

from dataclasses import replace

from stangen.frontend.priors.defaults import is_plain_family_parameter
from stangen.ir import expressions as ex
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Simplex


def with_simplexes(layout: Layout, parameters: dict[str, Parameter]) -> dict[str, Parameter]:
    """Each weight keeps its own prior, given that they add up to at most 1.

    For the default beta(1, 1) priors, that is a flat Dirichlet.
    """
    found = dict(parameters)
    for weights in (weights for outcome in layout.spec.scored for weights in outcome.mixing):
        if simplex := _simplex(layout, weights, found):
            for name in simplex.names:
                upper = min(found[name].upper, simplex.total)
                found[name] = replace(found[name], upper=upper, simplex=simplex)
    return found


def _simplex(
    layout: Layout, weights: list[ex.Expr], parameters: dict[str, Parameter]
) -> Simplex | None:
    plain = {n for n, p in layout.spec.predictors.items() if is_plain_family_parameter(p)}
    free, total = set[str](), 1.0
    for weight in weights:
        if isinstance(weight, ex.Number):
            total -= weight.value
        elif not (isinstance(weight, ex.Linear) and weight.name in plain - free):
            return None
        elif (fixed := parameters[weight.name].constant) is not None:
            total -= fixed
        else:
            free.add(weight.name)
    names = tuple(name for name in parameters if name in free)
    simplex = Simplex(names, total)
    is_own = all(parameters[name].simplex in (None, simplex) for name in names)
    return simplex if len(weights) > 1 and names and total > 0 and is_own else None
