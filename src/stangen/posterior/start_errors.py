"""Explains why sampling could not start, in terms of the model's rows and expressions."""

import numpy as np

from stangen.binding.checks.expressions import refuse_edges, refuse_undefined
from stangen.compiler import Compiled
from stangen.errors import StangenError, StartError, row_listing
from stangen.numeric.likelihood import (
    margin_log_likelihood,
    working_arguments,
)
from stangen.numeric.needs import needed_rows
from stangen.numeric.states import TableScope


def explain_start(compiled: Compiled, error: StartError) -> StangenError:
    """Asks the evaluator which row and expression have no density at the starting values."""
    for name, parameter in compiled.parameters.items():
        if parameter.prior and not parameter.prior.is_settled:
            return StartError(
                f"Sampling could not start: the default prior of '{name}' comes from the fastest "
                "time, and every row is right- or interval-censored.",
                fix=f"Check the column of cens(), or write a prior:\n  {name} ~ uniform(0, LIMIT)",
            )
    bound, values = compiled.observed(), compiled.planner.starts(1, 0, scatter=False)[0]
    scope = TableScope(compiled.layout, bound.rows, values)
    fix = "Bound its parameters with a link or a prior, so that this holds for all their values."
    needed = needed_rows(bound.scope(), lambda outcome: bound.weights(outcome) > 0)
    steps = [expr for state in compiled.spec.states.values() for expr in state.steps]
    for outcome in compiled.spec.scored:
        used = bound.counted[outcome.name]
        arguments = [
            e for component in outcome.components for e in working_arguments(component).values()
        ]
        try:
            for expr in filter(needed.__contains__, [*steps, *outcome.inputs, *arguments]):
                refuse_undefined(scope, expr, needed[expr] & scope.known_rows([expr]))
        except StangenError as found:
            return _at_start(found, fix)
        at = np.flatnonzero(used)
        bad = at[~np.isfinite(margin_log_likelihood(scope.subset(at), outcome)[0])]
        if bad.size:
            y = np.atleast_1d(scope.value(outcome.response)[..., 0, bad[0]])
            shown = ", ".join(
                f"{name} = {np.broadcast_to(scope.value(expr), (1, scope.size))[0, bad[0]]:g}"
                for component in outcome.components
                for name, expr in component.arguments.items()
                if not expr.dims
            )
            return StartError(
                f"Sampling could not start: '{outcome.name}' is impossible on {row_listing(bad)} "
                f"at every starting value tried. On the first it is "
                f"{', '.join(f'{value:g}' for value in y)}{f', with {shown}' if shown else ''}.",
                outcome.span,
                "Check those rows. Keep the family's parameters in range with links or priors.",
            )
    try:
        refuse_edges(scope, needed)
    except StangenError as found:
        return _at_start(found, found.fix)
    return StartError(
        "Sampling could not start: the starting values have a density, but no finite gradient.",
        fix=f"Look for sqrt(), log() or a power of something that is 0.\n{error.cause}",
    )


def _at_start(found: StangenError, fix: str | None) -> StartError:
    cause = f"Sampling could not start. At the starting values, {found.cause}"
    return StartError(cause, found.span, fix)
