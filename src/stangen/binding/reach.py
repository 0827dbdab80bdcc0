"""Notes the families of a mixture that no row could have come from."""

from collections.abc import Iterator

import numpy as np

from stangen.binding.learning import Bound
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.writing import written
from stangen.library.distributions.derived import Derived
from stangen.numeric.likelihood import working_arguments
from stangen.numeric.scope import Scope


def unreached_notes(bound: Bound) -> Iterator[str]:
    """A contaminant may well have no row in one table, so this is no error."""
    for outcome in () if bound.lacking else bound.layout.spec.scored:
        used = bound.counted[outcome.name]
        is_amount = outcome.family.support.kind in ("real", "count") and not outcome.response.dims
        if len(outcome.components) == 1 or not (is_amount and used.any()):
            continue
        scope = bound.scope()
        for place, component in enumerate(outcome.components, 1):
            if _is_beyond(scope, outcome, component)[used].all():
                y = scope.by_row(outcome.response)[used]
                yield (
                    f"Family {place} of the mixture, {component.family.name}, has a density of 0 "
                    f"on every row, so it explains none. {written(outcome.response)} runs from "
                    f"{y.min():g} to {y.max():g}: check that the family's ends are in those units."
                )


def _is_beyond(scope: Scope, outcome: Outcome, component: Component) -> Array:
    """Whether each row lies past an end that the data alone settles."""
    arguments = dict.fromkeys(component.family.arguments, np.array(np.nan)) | {
        name: scope.by_row(expr)
        for name, expr in working_arguments(component).items()
        if not (expr.dims or scope.spec.needs_parameter(expr))
    }
    ends, y = Derived(component.family, arguments), scope.by_row(outcome.response)
    kind = scope.by_row(outcome.additions.get("cens", ex.Number(0.0)))
    return np.asarray(((y < ends.lower) & (kind <= 0)) | ((y > ends.upper) & (kind >= 0)))
