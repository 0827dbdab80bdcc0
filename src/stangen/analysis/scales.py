"""What kind of number a quantity is, which decides what can be asked of it."""

import math
from dataclasses import dataclass

import numpy as np

from stangen.analysis.quantities import Quantity
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import label, written
from stangen.library.functions import FUNCTIONS
from stangen.numeric.rows import Rows
from stangen.numeric.scope import Scope
from stangen.numeric.supposing import column_values, scored_as

_INTO_UNIT = ("inv_logit", "Phi", "inv_cloglog", "inv_cauchit")
_ONE = ex.Number(1.0)


@dataclass(frozen=True)
class Angle:
    """A circular outcome, in units that are `origin + unit * radians`."""

    radians: ex.Expr
    origin: float
    unit: float

    @property
    def period(self) -> float:
        return 2 * math.pi * abs(self.unit)


def is_circular(outcome: Outcome) -> bool:
    return any(component.family.support.is_circular for component in outcome.components)


def has_categories(outcome: Outcome) -> bool:
    support = outcome.family.support
    return support.has_levels or support.kind == "binary"


def angle_of(layout: Layout, quantity: Quantity) -> Angle | None:
    """If the quantity is a circular outcome itself, in radians or in its column's units."""
    for name, outcome in quantity.unknowns.items():
        if not is_circular(outcome):
            continue
        if quantity.expr == outcome.response:
            return Angle(outcome.response, 0.0, 1.0)
        if quantity.expr == ex.Column(name):
            scope, constants = Scope(layout, Rows(1), {}), layout.encoding.constants
            found = column_values(scope, outcome.response, name, np.arange(3.0)[None], constants)
            if found is not None and np.isclose(*np.diff(found[0])):
                return Angle(outcome.response, float(found[0, 0]), float(np.diff(found[0])[0]))
    return None


def require_averageable(layout: Layout, quantity: Quantity) -> None:
    """Refuses arithmetic on an angle, whose mean would depend on where the circle is cut."""
    if angle_of(layout, quantity):
        return

    def arithmetic(part: ex.Expr) -> tuple[ex.Expr, ...]:
        is_linear = isinstance(part, ex.Call) and part.name in ("+", "*", "/", "negate", "ifelse")
        return part.children if is_linear or isinstance(part, ex.Defined) else ()

    for part in ex.reachable([quantity.expr], arithmetic):
        outcome = quantity.unknowns.get(part.name) if isinstance(part, ex.Column) else None
        if outcome and is_circular(outcome):
            raise StangenError(
                f"'{outcome.name}' is an angle, so {quantity.text} has no ordinary mean.",
                fix=f'Ask about "{outcome.name}" for the mean direction, or about a function such '
                f'as "cos({written(outcome.response)})".',
            )


def mean_name(layout: Layout, quantity: Quantity) -> str:
    """What the quantity's mean is called: 'mean of rt', 'probability of choice = left'."""
    expr = algebra.unnamed(quantity.expr)
    if angle_of(layout, quantity):
        return f"mean direction of {quantity.text}"
    for name, outcome in quantity.unknowns.items():
        if expr != scored_as(outcome, name):
            continue
        if outcome.levels_of(name):
            return f"probability of each {name}"
        if _is_binary(outcome, name) and isinstance(expr, ex.Column | ex.Coded):
            level = expr.levels[1] if isinstance(expr, ex.Coded) else 1
            return f"probability of {name} = {label(level)}"
    if quantity.unknowns and is_truth(expr):
        return f"probability of {quantity.text}"
    return f"mean of {quantity.text}"


def _is_binary(outcome: Outcome, column: str) -> bool:
    return column == outcome.decision or outcome.family.support.kind == "binary"


def is_truth(expr: ex.Expr) -> bool:
    return isinstance(expr, ex.Call) and FUNCTIONS[expr.name].is_truth


def is_probability(compiled: Compiled, expr: ex.Expr) -> bool:
    """Whether the model makes it a probability or a share. Lying between 0 and 1 is not enough."""
    if expr in _probabilities(compiled.spec) or is_truth(expr):
        return True
    if isinstance(expr, ex.Defined | ex.Probabilities):
        return is_probability(compiled, expr.arguments[0])
    if isinstance(expr, ex.Number):
        return 0 <= expr.value <= 1
    if isinstance(expr, ex.Linear | ex.Estimate):
        parameter = compiled.parameters.get(expr.name)
        return parameter is not None and parameter.lower >= 0 and parameter.upper == 1
    if not isinstance(expr, ex.Call):
        return False
    if expr.name == "+" and len(expr.arguments) == 2 and expr.arguments[0] == _ONE:
        taken = algebra.argument_of("negate", expr.arguments[1])
        return taken is not None and is_probability(compiled, taken)
    if expr.name in ("*", "min", "max", "ifelse"):
        values = expr.arguments[1:] if expr.name == "ifelse" else expr.arguments
        return all(is_probability(compiled, value) for value in values)
    return expr.name in _INTO_UNIT or algebra.softmax_argument(expr) is not None


def _probabilities(spec: Spec) -> list[ex.Expr]:
    """The outcomes that are events or shares, and what their families take as probabilities."""
    found = []
    for outcome in spec.outcomes:
        if all(
            s.kind == "binary" or s.has_levels or (s.lower, s.upper) == (0, 1)
            for s in outcome.supports
        ):
            found += [outcome.response, *map(ex.Column, outcome.cbind)]
        if outcome.decision:
            found.append(outcome.additions["dec"])
        if "trials" in outcome.additions:
            counts = (outcome.response, *map(ex.Column, outcome.cbind))
            found += [ex.call("/", count, outcome.additions["trials"]) for count in counts]
        for component in outcome.components:
            shares = [p.name for p in component.family.parameters if (p.lower, p.upper) == (0, 1)]
            found += [component.arguments[name] for name in shares if name in component.arguments]
            found += [component.weight] if component.weight else []
        found += outcome.chain.inputs if outcome.chain else ()
    return found


def turned_to(angles: Array, near: Array | float, period: float) -> Array:
    """The same directions, each within half a turn of `near`."""
    return np.asarray(angles - period * np.round((angles - near) / period))


def unwrapped(angles: Array, period: float) -> Array:
    """Draws of directions, (chain, draw, ...), with the circle cut opposite to their mean."""
    centre = np.angle(np.exp(2j * np.pi * angles / period).mean(axis=(0, 1)))
    return turned_to(angles, centre * period / (2 * np.pi), period)
