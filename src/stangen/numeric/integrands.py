"""What an expression's form says of its mean: where it is linear, and where it is not smooth."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.inverting import solve
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.numeric.supposing import SupposedRows, untransformed

Unknowns = Mapping[str, Outcome]
"""The columns to average over, in the order of simulation, each with its outcome."""

_ZERO = ex.Number(0.0)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True)
class Crossing:
    """An expression is not smooth where these two sides are equal."""

    kind: Literal["jump", "kink", "pole"]
    one: ex.Expr
    other: ex.Expr


def read_outside(spec: Spec, roots: Iterable[ex.Expr], whole: ex.Expr) -> Iterator[ex.Expr]:
    """What the roots read on their own row, other than through `whole`."""
    return ex.reachable(roots, lambda part: () if part == whole else spec.sources(part))


def _holds(spec: Spec, expr: ex.Expr, columns: Iterable[str]) -> bool:
    return not {*columns}.isdisjoint(spec.columns([expr], history=False))


def is_linear_step(spec: Spec, call: ex.Call, columns: Collection[str]) -> bool:
    """Whether the call's mean is the call of its arguments' means."""
    varies = [_holds(spec, argument, columns) for argument in call.arguments]
    match call.name:
        case "*":
            return sum(varies) < 2
        case "/":
            return not varies[1]
        case "ifelse":
            return not varies[0]
    return call.name in ("+", "negate")


def is_exp_of_line(scope: SupposedRows, expr: ex.Expr, outcome: Outcome) -> bool:
    def is_line(part: ex.Expr) -> bool:
        if part == outcome.response or not _holds(scope.spec, part, outcome.columns):
            return True
        is_step = isinstance(part, ex.Call) and is_linear_step(scope.spec, part, outcome.columns)
        return is_step and all(map(is_line, part.children))

    line = algebra.argument_of("exp", expr)
    return line is not None and is_line(line)


def is_step_function(scope: SupposedRows, expr: ex.Expr, unknowns: Unknowns) -> bool:
    """Whether there is one unknown, which is only compared, at points that can be solved for."""
    column, *later = unknowns
    if later or not _only_compares(scope.spec, expr, column):
        return False
    points = [solved(scope, unknowns, c) for c in crossings_of(scope.layout, expr, unknowns)]
    return bool(points) and all(point is not None and not point[1].dims for point in points)


def _only_compares(spec: Spec, expr: ex.Expr, column: str) -> bool:
    def step(part: ex.Expr) -> list[ex.Expr]:
        return [] if isinstance(part, ex.Call) and part.name in _COMPARISONS else spec.sources(part)

    return ex.Column(column) not in ex.reachable([expr], step)


def crossings_of(layout: Layout, expr: ex.Expr, unknowns: Unknowns) -> Iterator[Crossing]:
    """Where the first unknown meets a jump, a kink or a pole."""
    spec, (first, *later) = layout.spec, unknowns
    roots = [expr, *(e for column in later for e in unknowns[column].inputs)]
    response = unknowns[first].response
    if ex.Column(first) in read_outside(spec, roots, response):
        roots += filter(None, [untransformed(layout, unknowns[first])])
    for part in read_outside(spec, roots, response):
        if not isinstance(part, ex.Call) or part == response:
            continue
        one, *others = part.arguments
        found = []
        if part.name in (*_COMPARISONS, "sign"):
            found = [Crossing("jump", one, others[0] if others else _ZERO)]
        elif part.name in ("min", "max", "clip", "abs"):
            found = [Crossing("kink", one, other) for other in others or [_ZERO]]
        elif part.name == "/":
            found = [Crossing("pole", others[0], _ZERO)]
        for crossing in found:
            if _holds(spec, crossing.one, [first]) or _holds(spec, crossing.other, [first]):
                yield crossing


def solved(
    scope: SupposedRows, unknowns: Unknowns, crossing: Crossing
) -> tuple[ex.Expr, ex.Expr] | None:
    """The first unknown's response or column, and what it is where the two sides are equal."""
    column, outcome = next(iter(unknowns.items()))
    difference = algebra.subtract(crossing.one, crossing.other)
    for unknown in (outcome.response, ex.Column(column)):
        value = solve(difference, unknown, _ZERO, scope.layout.encoding.constants)
        if value and not _holds(scope.spec, value, unknowns):
            return unknown, value
    return None


def where_equal(scope: SupposedRows, unknowns: Unknowns, crossing: Crossing) -> Array | None:
    """On the scale that the first unknown's family scores."""
    found = solved(scope, unknowns, crossing)
    if found is None or found[1].dims:
        return None
    return scope.also({found[0]: scope.value(found[1])}).value(
        next(iter(unknowns.values())).response
    )
