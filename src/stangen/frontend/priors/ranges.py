"""Keeps a range around a middle within 0 and 1, where both are plain parameters or numbers."""

from dataclasses import replace

from stangen.errors import Span, StangenError
from stangen.frontend.priors.defaults import is_plain_family_parameter
from stangen.ir import expressions as ex
from stangen.ir.algebra import unnamed
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Range


def with_ranges(layout: Layout, parameters: dict[str, Parameter]) -> dict[str, Parameter]:
    """Each keeps its own prior, given that the range fits."""
    found = dict(parameters)

    def plain(expr: ex.Expr) -> Parameter | float | None:
        if isinstance(number := unnamed(expr), ex.Number):
            return number.value
        if isinstance(expr, ex.Linear) and is_plain_family_parameter(
            layout.spec.predictors[expr.name]
        ):
            return found[expr.name] if (fixed := found[expr.name].constant) is None else fixed
        return None

    for outcome in layout.spec.scored:
        for component in outcome.components:
            for role in (role for role in component.family.parameters if role.range_around):
                middle, width = (
                    plain(component.arguments[n]) for n in (role.range_around, role.name)
                )
                if middle is not None and width is not None:
                    found |= {p.name: p for p in _bounded(middle, width, role.name, outcome.span)}
    return found


def _bounded(
    middle: Parameter | float, width: Parameter | float, name: str, span: Span
) -> list[Parameter]:
    low, high = (middle.lower, middle.upper) if isinstance(middle, Parameter) else (middle, middle)
    least = width.lower if isinstance(width, Parameter) else width
    most = 2 * min(high, 1 - low, 0.5)
    is_known = not (isinstance(middle, Parameter) or isinstance(width, Parameter))
    if least > most or (least == most and not is_known):
        raise StangenError(
            f"A range of {least:g} does not fit within 0 and 1: {name} can be {most:g} at most.",
            span,
            f"Give {name} a smaller value or prior.",
        )
    found = []
    if isinstance(middle, Parameter):
        found.append(replace(middle, lower=max(low, least / 2), upper=min(high, 1 - least / 2)))
    if isinstance(width, Parameter):
        found.append(replace(width, upper=min(width.upper, most)))
    if len(found) == 2 and not any(parameter.range for parameter in found):
        return [replace(p, range=Range(found[0].name, found[1].name)) for p in found]
    return found
