"""Keeps a function inside its domain on the rows that do not need it.

Stan computes whole vectors, and an entry that is not a number spoils the gradient even if nothing
reads it, which would cut the posterior off. So those rows give the function a harmless value.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.library.domains import DOMAINS, is_positive, limited
from stangen.numeric.cells import cells_of, row_data
from stangen.numeric.likelihood import working_arguments
from stangen.numeric.needs import has_weight, needed_rows
from stangen.stan.inputs import Inputs
from stangen.stan.printing import REAL, ROWS, Stored, extent_of


def can_be_undefined(spec: Spec, *exprs: ex.Expr) -> bool:
    """On one row and not on another."""
    calls = spec.walk(exprs, history=False)
    return any(_varies(spec, call.children[i]) for call in calls for i in limited(call))


def _varies(spec: Spec, expr: ex.Expr) -> bool:
    return row_data(spec, [expr]) != ()


def sound_arguments(spec: Spec, outcome: Outcome, component: Component) -> dict[str, ex.Expr]:
    """A family's working arguments, put inside their bounds where the data gives it no weight."""
    found, test = working_arguments(component), has_weight(spec, outcome, component)
    for parameter in component.family.parameters if test else ():
        value, lower, upper = found[parameter.name], parameter.lower, parameter.upper
        is_sure = upper == math.inf and (lower == -math.inf or (lower == 0 and is_positive(value)))
        if test and not is_sure and parameter.working == "identity" and _varies(spec, value):
            inside = ex.Number(lower + min(1, (upper - lower) / 2))
            spare = algebra.multiply(inside, ex.call("not", test))
            found[parameter.name] = algebra.add(algebra.multiply(test, value), spare)
    return found


class Guards:
    """`named` lowers an expression of the data to a variable in transformed data."""

    def __init__(self, inputs: Inputs, named: Callable[[ex.Expr, str], ex.Expr]) -> None:
        self.inputs, self.spec, self.named = inputs, inputs.spec, named
        self._flags: dict[ex.Expr, ex.Expr | None] = {}
        self.stands_for: dict[ex.Expr, ex.Expr] = {}
        """What is lowered in the place of one of the model's expressions, with that expression."""

    def arguments(self, call: ex.Call, lowered: tuple[ex.Expr, ...]) -> tuple[ex.Expr, ...]:
        """A call's, made harmless where it is not needed."""
        places = limited(call)
        varies = any(extent_of(lowered[i]) != REAL for i in places)
        if not (flags := self._of(call) if varies else None):
            return lowered
        # Sums and products take vectors, and leave a needed value exactly as it is.
        inside = ex.Number(DOMAINS[call.name].inside)
        spare = algebra.multiply(inside, algebra.subtract(ex.Number(1.0), flags))
        spare = self.named(spare, "stand_in")
        return tuple(
            algebra.add(algebra.multiply(flags, value), spare) if i in places else value
            for i, value in enumerate(lowered)
        )

    def choice(self, call: ex.Call, lowered: ex.Expr) -> ex.Expr:
        """An `ifelse`, which takes neither branch where it is not needed."""
        has_risk = any(map(limited, ex.parts(*lowered.children))) and extent_of(lowered) != REAL
        flags = self._of(self.stands_for.get(call, call)) if has_risk else None
        return ex.call("ifelse", flags, lowered, ex.Number(0.0)) if flags else lowered

    def _of(self, expr: ex.Expr) -> ex.Expr | None:
        if expr not in self._flags:
            self._flags[expr] = self.flags(expr)
        return self._flags[expr]

    def flags(self, expr: ex.Expr) -> ex.Expr | None:
        """A vector that is 1 on the rows that need it, and else 0. None if no row is a risk."""
        inputs, rows = self.inputs, self._rows.get(expr)
        if rows is None or rows[inputs.kept].all():
            return None
        # A value that the table gives must stay, since cells and later guards rely on it.
        rows = rows | self._defined_rows(expr)
        # A row with a needed row's data is as safe as that, and may stand for it in a cell.
        if cells := cells_of(inputs.scope, [expr], np.arange(rows.size), most=1):
            rows = np.isin(cells.place, cells.place[rows])
        if (flags := rows[inputs.kept]).all():
            return None
        key, kind = ("needed", flags.tobytes()), "vector<lower=0, upper=1>[N]"
        meaning = f"0 where nothing needs {written(expr)}, which may be undefined there"
        return Stored(inputs.declare(key, "is_needed", kind, meaning, lambda: flags * 1.0), ROWS)

    @cached_property
    def _rows(self) -> dict[ex.Expr, Array]:
        inputs, bound = self.inputs, self.inputs.plan.bound
        assert bound

        def scored(outcome: Outcome) -> Array:
            return bound.modelled(outcome) if outcome.latent else inputs.counted(outcome)

        return needed_rows(inputs.scope, scored)

    def _defined_rows(self, expr: ex.Expr) -> Array:
        """Those on which the table alone shows that it is."""
        scope, spec = self.inputs.scope, self.spec
        if spec.needs_parameter(expr):
            return np.zeros(scope.size, dtype=bool)
        is_sound = np.isfinite(scope.value(expr))
        if len(row_data(spec, [expr]) or ()) == 1 and not spec.reads_state(expr):
            # Its one missing cell is filled from another row, which answers for it.
            is_sound = is_sound | ~scope.known(expr)
        by_row = np.broadcast_to(is_sound, (*is_sound.shape[:-1], scope.size))
        return np.asarray(by_row.reshape(-1, scope.size).all(axis=0))
