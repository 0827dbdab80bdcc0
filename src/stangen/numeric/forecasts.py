"""The rows that lie beyond what was recorded of an outcome with autocorrelated residuals."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.scope import Scope


def steps_ahead(scope: Scope, outcome: Outcome) -> Array:
    """How far each row is past its sequence's last recorded value: 0 up to that, then 1, 2, ...

    A value outside the outcome's `subset()` is as good as none.
    """
    if not (scope.rows.order and outcome.residuals):
        return np.zeros(scope.size, dtype=int)
    return _steps_past(scope, _is_recorded(scope, outcome))


def is_past_subset(scope: Scope, outcome: Outcome) -> Array:
    """The rows after the last that `subset()` takes from their sequence."""
    return _steps_past(scope, _is_in_subset(scope, outcome)) > 0


def steps_in_time(scope: Scope, among: Array) -> tuple[Array, Array]:
    """Those of some rows that follow another of them, and the time since. Text has only places."""
    rows, sequence = scope.rows, scope.spec.sequence
    assert rows.order
    assert sequence
    times = rows.columns[sequence.order][0]
    at = rows.order.ranked[(among & ~np.isnan(times))[rows.order.ranked]]
    if any(isinstance(level, str) for level in rows.levels_of(times[at[:1]])):
        times = rows.order.position
    follows = np.diff(rows.order.sequence[at]) == 0
    return at[1:][follows], np.diff(times[at])[follows]


def count_gaps(steps: Array, fitted_steps: Array) -> int:
    """The steps that are well over the usual one."""
    return int((steps > 1.5 * np.median(fitted_steps)).sum()) if fitted_steps.size else 0


def steps_forecast(scope: Scope, outcome: Outcome) -> Array:
    """The time that passes before each row that is forecast."""
    is_ahead = steps_ahead(scope, outcome) > 0
    at, steps = steps_in_time(scope, is_ahead | _is_recorded(scope, outcome))
    return np.asarray(steps[is_ahead[at]])


def _is_recorded(scope: Scope, outcome: Outcome) -> Array:
    return np.asarray(
        ~np.isnan(scope.rows.columns[outcome.name][0]) & _is_in_subset(scope, outcome)
    )


def _is_in_subset(scope: Scope, outcome: Outcome) -> Array:
    return scope.known_rows([outcome.additions["subset"]] if "subset" in outcome.additions else [])


def _steps_past(scope: Scope, among: Array) -> Array:
    order = scope.rows.order
    assert order
    return np.asarray(np.maximum(order.position - order.last_position(among), 0))
