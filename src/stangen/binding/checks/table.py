"""Runs the checks that need the table alone, and no values of the parameters."""

from stangen.binding.bound import Bound
from stangen.binding.checks.copulas import check_copula
from stangen.binding.checks.expressions import refuse_undefined
from stangen.binding.checks.outcomes import check_outcome
from stangen.binding.checks.repeats import refuse_repeated_values, require_one_value


def check(bound: Bound) -> None:
    for outcome in bound.layout.spec.outcomes:
        require_one_value(bound, outcome)
    if bound.lacking:
        return
    spec, scope = bound.layout.spec, bound.scope()
    for state in spec.states.values():
        if state.own in spec.walk(spec.likelihood) and bound.rows.order:
            is_first = bound.rows.order.position == 1
            refuse_undefined(scope, state.start, is_first & scope.known_rows([state.start]))
            for expr in state.steps:
                refuse_undefined(scope, expr, scope.known_rows(state.steps))
    for outcome in spec.scored:
        for expr in outcome.needs:
            refuse_undefined(scope, expr, bound.counted[outcome.name])
        for expr in outcome.inputs if outcome.latent else ():
            refuse_undefined(scope, expr, bound.modelled(outcome))
        for expr in (moves := outcome.chain.inputs if outcome.chain else ()):
            refuse_undefined(scope, expr, scope.known_rows(moves))
        check_outcome(bound, outcome)
        refuse_repeated_values(bound, outcome)
    check_copula(bound)
