"""Checks the fixed quadrature with which a program finds the scores of a race's times."""

from collections.abc import Iterator

import numpy as np

from stangen.binding.learning import Bound
from stangen.ir.margins import MarginRows
from stangen.ir.outcomes import Component, Outcome
from stangen.library.distributions.decided_tails import STAN_NODES
from stangen.library.distributions.decisions import Deciding
from stangen.numeric.likelihood import component_distribution
from stangen.numeric.rows import Values
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope

_DRAWS, _ROWS = 5, 300
_TOLERATED = 0.01
"""In the log of a tail."""


def rough_quadratures(bound: Bound, values: Values) -> Iterator[str]:
    spec = bound.layout.spec
    for outcome in map(spec.outcome, spec.copula):
        for component in outcome.components:
            if "dec" not in component.family.needs or component.family.formulas.decided:
                continue
            few = {name: x[:: max(1, len(x) // _DRAWS)] for name, x in values.items()}
            at = np.flatnonzero(bound.weights(outcome) > 0)
            scope = TableScope(bound.layout, bound.rows, few).subset(at[:: 1 + at.size // _ROWS])
            if (error := _largest_error(scope, outcome, component)) > _TOLERATED:
                yield (
                    f"The copula needs the CDF of '{outcome.name}' given its decision, and the "
                    f"quadrature for that is off by up to {error:.2g} in a log probability. The "
                    "racers' times have an edge that is too sharp for it, or several peaks, so the "
                    f"correlations may be biased. Use smoother racers, or leave '{outcome.name}' "
                    "out of the copula."
                )


@np.errstate(all="ignore")
def _largest_error(scope: Scope, outcome: Outcome, component: Component) -> float:
    """Beside a rule that adapts; and over all decisions, beside the time's own CDF."""
    y, errors, total = scope.value(outcome.response), [], np.array(-np.inf)
    for decision, is_offered in MarginRows(outcome).decisions():
        joint = component_distribution(scope, outcome, component, decided=scope.value(decision))
        assert isinstance(joint, Deciding)
        exact, fixed = joint.log_decided_tails(y), joint.with_nodes(STAN_NODES).log_decided_tails(y)
        # A decision that was not made on the row is used only if the time is censored.
        is_unused = np.abs(scope.value(decision) - scope.value(outcome.additions["dec"])) > 0
        errors += [np.where(is_unused, 0, a - b) for a, b in zip(exact, fixed, strict=True)]
        total = np.logaddexp(total, fixed[0] + np.log(scope.value(is_offered)))
    errors.append(total - joint.log_cdf(y))
    return max(float(np.abs(x).max(initial=0, where=np.isfinite(x))) for x in errors)
