"""A textbook program's inputs: the table's columns as data, and what Stan computes from them."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.outcomes import Outcome
from stangen.ir.terms import Factor, Term
from stangen.ir.variables import Parameter
from stangen.ir.writing import written
from stangen.library.functions import FUNCTIONS
from stangen.optimize.records import Plan
from stangen.stan.inputs import Inputs, RowSubset
from stangen.stan.lowering import Lowering
from stangen.stan.naming import hint_for
from stangen.stan.printing import ROWS, Stored, number
from stangen.stan.program import Program
from stangen.stan.textbook import additions, sequences, subsets, time_limits
from stangen.stan.textbook.guards import DerivedGuards
from stangen.stan.textbook.levels import Levels, coding


class TextbookInputs(Inputs):
    def __init__(self, plan: Plan, program: Program) -> None:
        super().__init__(plan, program)
        self.data = Lowering(self, program.sections["transformed_data"], None)
        """Writes `transformed data`."""
        if not plan.bound:
            self.data.guards = DerivedGuards(self, self.data.named)
        self.levels = Levels(self.data)
        self._column_names = set(self.spec.columns(self.spec.likelihood))

    def needs_every_row(self) -> bool:
        return super().needs_every_row() or ex.Position() in self.spec.walk(self.spec.likelihood)

    def opening_rows(self, outcome: Outcome) -> RowSubset | None:
        is_as_given = isinstance(outcome.response, ex.Column | ex.Coded) or outcome.cbind
        return self.everything if is_as_given else None

    def check_additions(self, outcome: Outcome) -> None:
        additions.check(self.data, outcome)

    def vector(self, expr: ex.Expr, hint: str, meaning: str = "") -> Stored:
        is_coded = expr in self.levels.chosen
        return self.levels.numbers(expr) if is_coded else super().vector(expr, hint, meaning)

    def declare(
        self, key: Hashable, hint: str, kind: str, meaning: str, value: Callable[[], Any]
    ) -> str:
        if hint in self._column_names and self.names.get(key, hint) != hint:
            meaning = f"{meaning} ({hint})"
        return super().declare(key, hint, kind, meaning, value)

    def prepared(self, expr: ex.Expr, hint: str) -> ex.Expr | None:
        match expr:
            case ex.Position():
                return Stored(sequences.position(self), ROWS)
            case ex.Lag():
                return self.data.named(
                    sequences.shifted(self.data, expr, expr.of, expr.start), hint
                )
            case ex.Standardized():
                return self._standardized(expr, hint)
            case ex.Fastest():
                return time_limits.fastest(self.data, expr, hint)
            case ex.Coded():
                return self.as_reals(self.levels.codes(expr))
        return None

    def observed(
        self, expr: ex.Expr, hint: str, meaning: str, subset: RowSubset, *, bounds: str | None
    ) -> str:
        if bounds is None:
            if isinstance(expr, ex.Column):
                self.vector(expr, expr.name, meaning)
            return self.data.argument(expr, hint, subset)
        key, kind = (expr, subset.index), f"array[{subset.size}] int"
        if isinstance(expr, ex.Coded):
            whole = self.levels.codes(expr)
        elif isinstance(expr, ex.Column) and self._can_be_integers(expr):
            # Only the rows that are scored have been checked against the bounds.
            scored = self.spec.scored if self.plan.bound else ()
            bounds = bounds if all(self.counted(o)[self.kept].all() for o in scored) else ""
            whole = self.integers.get(expr) or self.as_given(expr, expr.name, meaning, bounds)
        else:
            value = self._as_integers(expr, hint, subset)
            return self.derive(key, f"{hint}_{subset.name}", kind, value, meaning)
        if subset.index is None:
            return whole
        return self.derive(key, f"{whole}_{subset.name}", kind, subset.of(whole))

    def _as_integers(self, expr: ex.Expr, hint: str, subset: RowSubset) -> str:
        value = self.data.named(expr, f"{hint}_real")
        if isinstance(value, ex.Number) and number(value.value).removeprefix("-").isdigit():
            return f"rep_array({number(value.value)}, {subset.size})"
        return f"whole_numbers({self.data.argument(expr, f'{hint}_real', subset)})"

    def _can_be_integers(self, column: ex.Column) -> bool:
        values = self.values(column) if self.plan.bound else np.zeros(1)
        is_whole = ((values == np.round(values)) & (np.abs(values) < 2**30)).all()
        return bool(is_whole) and column not in self.vectors

    def _standardized(self, expr: ex.Standardized, hint: str) -> ex.Expr:
        """By the mean of the program's rows, unless the model learned another from its table."""
        if self.plan.bound:
            x = self.values(expr.arguments[0])
            own = [np.mean(x), np.std(x, ddof=1) if expr.name == "scale" else 1.0]
            if own != self.layout.encoding.constants[written(expr)]:
                return self.data.named(self.as_learned(expr), hint)
        name = self.data.argument(expr.arguments[0], hint_for(expr.arguments[0]), self.everything)
        value = f"{name} - mean({name})"
        value = f"({value}) / sd({name})" if expr.name == "scale" else value
        return self.data.declare(expr, hint, ROWS, (), value=value)

    def as_learned(self, expr: ex.Standardized) -> ex.Expr:
        mean, sd = map(ex.Number, self.layout.encoding.constants[written(expr)])
        centered = algebra.subtract(expr.arguments[0], mean)
        return ex.call("/", centered, sd) if expr.name == "scale" else centered

    def is_text(self, expr: ex.Expr) -> bool:
        return super().is_text(expr) if self.plan.bound else self.levels.meets_text(expr)

    def operands(self, call: ex.Call) -> tuple[ex.Expr, ...]:
        """Integers are compared as they are, and text by its codes."""
        if self.compares_text(call):
            return self.levels.compared(call)
        if not FUNCTIONS[call.name].is_truth:
            return call.arguments
        self.levels.refuse_idle_test(call)
        whole = self.integers.keys() - self.levels.chosen.keys()
        return tuple(Stored(self.integers[a], ROWS) if a in whole else a for a in call.arguments)

    def design_meaning(self, term: Term) -> str:
        meaning = super().design_meaning(term)
        if len(term) == 1:
            return f"{meaning}: {term[0].columns_meaning}"
        parts = " and of ".join(f"{factor.name} ({factor.columns_meaning})" for factor in term)
        return f"{meaning}: all products of the columns of {parts}; the first varies fastest"

    def term_size(self, predictor: str, term: Term) -> str:
        if group := self._levels_in_common(term):
            return self.group_size(group)
        return super().term_size(predictor, term)

    def level_index(self, predictor: str, term: Term) -> str:
        if group := self._levels_in_common(term):
            return self.group_index(group)
        return super().level_index(predictor, term)

    def _levels_in_common(self, term: Term) -> Group | None:
        """Without data, a column whose every level has a coefficient is asked for as a group is.

        Formulas, bars and the sequence then share one index. Several outcomes may differ in levels.
        """
        if self.plan.bound or self.spec.scored[1:] or len(term) != 1:
            return None
        (factor,) = term
        if factor.is_lookup and factor.every_level and isinstance(factor.expr, ex.Column):
            return Group((factor.expr.name,))
        return None

    def level_meaning(self, predictor: str, factor: Factor) -> str:
        if self.plan.bound is None:
            return super().level_meaning(predictor, factor)
        return f"{factor.name}, {coding(self.layout.learned(predictor, factor) or (), 1)}"

    def dims_size(self, dims: ex.Dims) -> str:
        if len(dims) > 1:
            return " * ".join(self.dims_size((dimension,)) for dimension in dims)
        if levels := self.levels.of(dims[0]):
            hint, meaning = f"K_{dims[0]}", f"levels of {dims[0]}"
            return self.derive(("dims", dims), hint, "int", str(len(levels)), meaning)
        return super().dims_size(dims)

    def subset(
        self, outcome: Outcome, name: str, meaning: str, condition: ex.Expr | None
    ) -> RowSubset:
        return subsets.subset(self.data, outcome, name, meaning, condition)

    def time_limit(self, parameter: Parameter, name: str) -> str:
        if self.plan.bound:
            return number(parameter.upper)
        fastest = ex.Fastest(self.spec.predictors[parameter.name].outcome or "", ())
        limit = self.data.printer().text(self.data.named(fastest))
        is_own = math.isfinite(parameter.upper)
        return f"fmin({number(parameter.upper)}, {limit})" if is_own else limit

    def prior_numbers(self, hint: str, kind: str, meaning: str, values: Array, text: str) -> str:
        is_data = self.plan.options.priors_as_data
        return super().prior_numbers(hint, kind, meaning, values, text) if is_data else text
