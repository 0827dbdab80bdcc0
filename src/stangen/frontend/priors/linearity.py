"""Finds the named parameters that enter an outcome's formula linearly, times data."""

from dataclasses import dataclass, field

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Component
from stangen.ir.spec import Spec
from stangen.library.links import LINKS

ONE = ex.Number(1.0)


@dataclass
class LinearForm:
    """A first parameter on its link scale, as a sum."""

    link: str
    multipliers: dict[str, ex.Expr] = field(default_factory=dict)
    """What each predictor is multiplied by. The outcome's own predictor is among them."""
    offsets: list[ex.Expr] = field(default_factory=list)
    rest: list[ex.Expr] = field(default_factory=list)
    """The terms that are not linear."""


def linear_forms(spec: Spec, component: Component) -> list[LinearForm]:
    """One form, or one for each listed level of a nominal outcome."""
    if component.family.racers:
        return [form for racer in component.parts for form in linear_forms(spec, racer)]
    if not component.family.main.links:
        return []
    natural = component.regression.arguments[component.family.main.name]
    logits = algebra.softmax_argument(natural)
    if isinstance(logits, ex.Pick):
        return [_form(spec, "identity", option) for option in logits.arguments[1:]]
    for link in component.family.main.links:
        inverse = LINKS[link].inverse
        linear = algebra.argument_of(inverse, natural) if inverse and not natural.dims else None
        is_parameter = isinstance(linear, ex.Linear) and not spec.predictors[linear.name].is_outcome
        if linear and not is_parameter:
            return [_form(spec, link, linear)]
    return [_form(spec, "identity", natural)]


def _form(spec: Spec, link: str, expr: ex.Expr) -> LinearForm:
    form = LinearForm(link)
    _collect(spec, expr, ONE, form)
    return form


def _times(multiplier: ex.Expr, factor: ex.Expr) -> ex.Expr:
    return factor if multiplier == ONE else algebra.multiply(multiplier, factor)


def _collect(spec: Spec, expr: ex.Expr, multiplier: ex.Expr, form: LinearForm) -> None:
    expr = algebra.unnamed(expr)
    name = expr.name if isinstance(expr, ex.Call) else None
    open_parts = [part for part in expr.children if spec.needs_predictor(part)]
    if not spec.needs_predictor(expr):
        form.offsets.append(_times(multiplier, expr))
    elif isinstance(expr, ex.Linear):
        earlier = form.multipliers.get(expr.name)
        form.multipliers[expr.name] = algebra.add(earlier, multiplier) if earlier else multiplier
        if body := spec.predictors[expr.name].body:
            _collect(spec, body, multiplier, form)
    elif name == "+":
        for term in expr.children:
            _collect(spec, term, multiplier, form)
    elif name == "negate":
        _collect(spec, expr.children[0], _times(multiplier, ex.Number(-1.0)), form)
    elif name == "*" and len(open_parts) == 1:
        (data,) = (part for part in expr.children if part not in open_parts)
        _collect(spec, open_parts[0], _times(multiplier, data), form)
    elif name == "/" and open_parts == [expr.children[0]] and len({*expr.children}) == 2:
        _collect(spec, open_parts[0], ex.call("/", multiplier, expr.children[1]), form)
    else:
        form.rest.append(expr)


def used_nonlinearly(spec: Spec) -> set[str]:
    """The predictors that some outcome uses other than linearly in its first parameter."""
    rest: list[ex.Expr] = []
    for component in (c for outcome in spec.scored for c in outcome.components):
        rest += [expr for form in linear_forms(spec, component) for expr in form.rest]
        for part in component.parts:
            rest += [e for name, e in part.arguments.items() if name != part.family.main.name]
        rest += [component.arguments["ndt"]] if component.family.racers else []
    rest += [weight for outcome in spec.scored for weights in outcome.mixing for weight in weights]
    rest += [source for pair in spec.correlations for source in spec.sources(pair)]
    return {part.name for part in spec.walk(rest) if isinstance(part, ex.Linear)}
