"""Autocorrelated residuals: each earlier one is a state, and together they move the mean."""

import math
from dataclasses import replace

from stangen.errors import StangenError, listing
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.names import Role
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.statements.autocorrelation import ORDERS, orders
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.family import FamilyParameter
from stangen.ir.outcomes import Outcome, Residuals
from stangen.ir.spec import State
from stangen.library.families import FAMILIES

_MEANINGS = {"ar": "autoregressive coefficient", "ma": "moving-average coefficient"}


def with_residuals(
    outcome: Outcome, head: Head, expressions: Expressions, suffix: str
) -> tuple[Outcome, list[State]]:
    """The outcome with its mean moved, and the states that it then reads."""
    calls = [call for name, call in head.additions.items() if name in ORDERS]
    if not calls:
        return outcome, []
    call, (component, *_) = calls[0], outcome.components
    _check_allowed(head, calls)
    counts = orders(call)
    lags = range(1, max(counts.values()) + 1)
    earlier = [ex.Read(f"residual{suffix}[{lag}]", (), span=call.span) for lag in lags]
    names, terms = dict[str, tuple[str, ...]](), dict[str, list[ex.Expr]]()
    for kind, count in counts.items():
        names[kind] = tuple(f"{kind}{suffix}[{lag}]" for lag in lags[:count])
        terms[kind] = []
        for lag, name in enumerate(names[kind], 1):
            role = Role(_coefficient(kind, count, lag), outcome.name, is_own=True)
            expressions.names.roles[name] = role
            terms[kind].append(
                algebra.multiply(expressions.parameter(name, call), earlier[lag - 1])
            )

    main = component.family.main.name
    mean = component.arguments[main]
    latest = algebra.add(outcome.response, *(ex.call("negate", x) for x in (mean, *terms["ma"])))
    states = [
        State(read.name, (), ex.Number(0.0), read, update, None, call.span, outcome.needs)
        for read, update in zip(earlier, [latest, *earlier], strict=False)
    ]
    moved = {**component.arguments, main: algebra.add(mean, *terms["ar"], *terms["ma"])}
    residuals = Residuals(mean, names["ar"], names["ma"])
    component = replace(component, arguments=moved, residuals=residuals)
    return replace(outcome, components=(component,)), states


def _coefficient(kind: str, order: int, lag: int) -> FamilyParameter:
    """Its bounds are the narrowest that hold every stationary, or invertible, process."""
    bound = math.comb(order, lag)
    prior = ("normal", (0, 1 / lag)) if order > 1 else None
    name = f"{kind}[{lag}]"
    return FamilyParameter(name, _MEANINGS[kind], ("identity",), -bound, bound, prior=prior)


def _check_allowed(head: Head, calls: list[tree.Call]) -> None:
    call, family = calls[0], head.parts[0].family
    if calls[1:]:
        fix = "Join them: arma(time=trial, gr=subject, p=1, q=1)"
        raise StangenError("An outcome has one autocorrelation term.", calls[1].span, fix)
    lag = "The last row's value can be a predictor instead: lag(y)"
    if head.parts[1:] or not family.has_residuals:
        able = listing(name for name, other in FAMILIES.items() if other.has_residuals)
        what = "A mixture" if head.parts[1:] else f"The {family.name} family"
        cause = f"{what} does not take {call.function}()."
        raise StangenError(cause, call.span, f"It goes with {able}. {lag}")
    for name in ("cens", "trunc", "se", "per", "mi"):
        if name in head.additions:
            cause = f"{call.function}() does not go with {name}()."
            raise StangenError(cause, head.additions[name].span, "Leave out one of them.")
