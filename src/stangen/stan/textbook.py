"""The data of a program that people take away: a table's columns. Stan derives the rest."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from stangen.binding.learning import time_limits
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Group, Outcome
from stangen.ir.table import Level
from stangen.ir.writing import label, written
from stangen.library.functions import FUNCTIONS
from stangen.optimize.records import Plan
from stangen.stan.inputs import Inputs, RowSubset, coding
from stangen.stan.lowering import Lowering, hint_for
from stangen.stan.printing import REAL, ROWS, Symbol, number
from stangen.stan.program import Program


class TextbookInputs(Inputs):
    def __init__(self, plan: Plan, program: Program) -> None:
        super().__init__(plan, program)
        self.data = Lowering(self, program.sections["transformed_data"], None)
        """Writes `transformed data`."""
        self._column_names = set(self.spec.columns(self.spec.likelihood))
        self._columns = plan.bound.table.columns if plan.bound else {}

    # Columns

    def declare(
        self, key: Hashable, hint: str, kind: str, meaning: str, value: Callable[[], Any]
    ) -> str:
        if hint in self._column_names and self.names.get(key, hint) != hint:
            meaning = f"{meaning} ({hint})"
        return super().declare(key, hint, kind, meaning, value)

    def prepared(self, expr: ex.Expr, hint: str) -> ex.Expr | None:
        match expr:
            case ex.Position():
                return Symbol(self.position, ROWS)
            case ex.Standardized():
                return self._standardized(expr, hint)
            case ex.Fastest():
                return self._fastest(expr, hint)
            case ex.Coded():
                codes = self._integers_of(expr, hint)
                name = self.names.named(f"{codes}_real")
                return Symbol(self.program.derive(name, "vector[N]", f"to_vector({codes})"), ROWS)
        return None

    def observed(
        self, expr: ex.Expr, hint: str, meaning: str, subset: RowSubset, *, bounds: str | None
    ) -> str:
        if bounds is None:
            if isinstance(expr, ex.Column):
                self.vector(expr, expr.name, meaning)
            return self.data.argument(expr, hint, subset)
        if not self._is_integer_column(expr):
            reals = self.data.argument(expr, f"{hint}_real", subset)
            name = self.names.get((expr, subset.index), f"{hint}_{subset.name}")
            kind = f"array[{subset.size}] int"
            return self.program.derive(name, kind, f"whole_numbers({reals})", written(expr))
        whole = self._integers_of(expr, hint, meaning, bounds)
        if subset.index is None:
            return whole
        name = self.names.get((expr, subset.index), f"{whole}_{subset.name}")
        return self.program.derive(name, f"array[{subset.size}] int", subset.of(whole))

    def _is_integer_column(self, expr: ex.Expr) -> bool:
        """Whether it can enter the program as integers."""
        if self.is_vector(expr):
            return False
        if not isinstance(expr, ex.Column) or self.plan.bound is None:
            return isinstance(expr, ex.Column | ex.Coded)
        values = self.values(expr)
        is_whole = ((values == np.round(values)) & (np.abs(values) < 2**30)).all()
        return bool(is_whole)

    def _integers_of(
        self, expr: ex.Expr, hint: str, meaning: str = "column of the data", bounds: str = ""
    ) -> str:
        """A column or its codes, on all rows."""
        if isinstance(expr, ex.Coded):
            inner = algebra.unnamed(expr.arguments[0])
            if not isinstance(inner, ex.Column):
                codes = self._coded(inner, expr.levels, hint, expr.first)
                return self.observed(codes, hint, meaning, self.everything, bounds="")
            last = f", upper={expr.first + len(expr.levels) - 1}" if expr.levels else ""
            bounds, expr = f"<lower={expr.first}{last}>", replace(expr, arguments=(inner,))
            if _first_of_run(expr.levels) == expr.first and not self.is_vector(inner):
                return self._integers_of(inner, hint, meaning, bounds)
            hint, meaning = inner.name, f"{inner.name}, {coding(expr.levels, expr.first)}"
            if not expr.levels or self.is_vector(inner) or inner in self._integers:
                hint = f"{hint}_code"
        elif self.plan.bound and expr not in self._integers:
            # Only the rows that are scored have been checked against the bounds.
            counted = [self.counted(outcome)[self.kept].all() for outcome in self.spec.scored]
            bounds = bounds if all(counted) else ""
        if expr not in self._integers:
            hint = expr.name if isinstance(expr, ex.Column) else hint
            super().observed(expr, hint, meaning, self.everything, bounds=bounds)
        return self._integers[expr]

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

    # Levels

    def operands(self, call: ex.Call) -> tuple[ex.Expr, ...]:
        """Integers are compared as they are, and text by its codes."""
        if not self.compares_text(call):
            integers = self._integers if FUNCTIONS[call.name].is_truth else {}
            return tuple(Symbol(integers[a], ROWS) if a in integers else a for a in call.arguments)
        sources = [source for argument in call.arguments for source in _branches(argument)]
        names = [source.name for source in sources if isinstance(source, ex.Column)]
        levels = [v for name in names if name in self._columns for v in self._columns[name].levels]
        if self._columns:
            levels += [source.value for source in sources if isinstance(source, ex.Text)]
        owner = names[0] if names else "text"
        return tuple(self._coded(a, tuple(dict.fromkeys(levels)), owner) for a in call.arguments)

    def _coded(
        self, expr: ex.Expr, levels: tuple[Level, ...], owner: str, first: int = 1
    ) -> ex.Expr:
        """A value's place among the levels. If they are not known, the data says which it is."""
        expr = algebra.unnamed(expr)
        if isinstance(expr, ex.Call) and expr.name == "ifelse":
            test, *branches = expr.arguments
            return ex.call(
                "ifelse", test, *(self._coded(b, levels, owner, first) for b in branches)
            )
        if isinstance(expr, ex.Column) and not levels and self._first_level(owner) == 1:
            meaning = f"{expr.name}, {coding((), 1)}"
            return Symbol(self._integers_of(expr, owner, meaning, "<lower=1>"), ROWS)
        if isinstance(expr, ex.Column):
            return Symbol(self._integers_of(ex.Coded("level", (expr,), levels, first), owner), ROWS)
        if not isinstance(expr, ex.Text | ex.Number):
            return ex.call(
                "ifelse", expr, *(self._coded(ex.Number(v), levels, owner) for v in (1, 0))
            )
        name = self.names.get(("code", expr, owner, levels, first), f"{owner}_{label(expr.value)}")
        meaning = f"the code of {written(expr)} in {owner}"
        if levels:
            code = number(levels.index(expr.value) + first)
            return Symbol(self.program.derive(name, "int", code, meaning))
        return Symbol(self.program.declare(name, "int<lower=1>", meaning, lambda: None))

    def _first_level(self, dimension: str) -> int | None:
        """The lowest level, if they are whole numbers in a row and so need no codes.

        Without data they are taken to count from 1, unless the model names another number.
        """
        if levels := self.spec.dimensions.get(dimension):
            return _first_of_run(levels)
        for read in self.spec.walk(self.spec.likelihood):
            if isinstance(read, ex.Read):
                indices = dict(zip(self.spec.states[read.name].dims, read.arguments, strict=False))
                for source in _branches(indices[dimension]) if dimension in indices else ():
                    is_count = isinstance(source, ex.Number) and source.value in range(1, 1000)
                    if not (is_count or isinstance(source, ex.Column | ex.Each | ex.Text)):
                        return None
        return 1

    def place(self, dimension: str, index: ex.Expr) -> str:
        """Where an index points along a dimension, on row t."""
        first, levels = self._first_level(dimension), self.spec.dimensions[dimension] or ()
        hint, inner = hint_for(index), algebra.unnamed(index)
        if first is None or any(isinstance(source, ex.Text) for source in _branches(inner)):
            inner, first = self._coded(inner, levels, dimension), 1
        if isinstance(inner, ex.Number):
            return number(inner.value - first + 1)
        if isinstance(inner, Symbol):
            return f"{inner.name}[t]" if inner.level == ROWS else inner.name
        meaning = f"a level of {dimension}, numbered from {first}"
        name = self.observed(inner, hint, meaning, self.everything, bounds=f"<lower={first}>")
        return (
            f"{name}[t]"
            if first == 1
            else f"{name}[t] {'+' if first < 1 else '-'} {abs(1 - first)}"
        )

    def dims_size(self, dims: ex.Dims) -> str:
        sizes = []
        for dimension in dims:
            sizes.append(super().dims_size((dimension,)))
        return " * ".join(sizes)

    def _cells(self, columns: tuple[str, ...]) -> str:
        """Each row's combination of the columns' values, numbered from 1."""
        group = Group(columns)
        if not columns:
            return "rep_array(1, N)"
        if group in self.spec.groupings:
            levels = self.scope.rows.groups[group][self.kept] if self.plan.bound else None
            if levels is None or np.isin(levels, range(self.layout.group_size(group))).all():
                return self.group_index(group)
        return self.declare(
            ("cells", columns),
            group.name,
            "array[N] int<lower=1>",
            f"each row's {group.name}, numbered from 1",
            lambda: np.maximum(self.scope.rows.combinations(columns)[0][self.kept], 0) + 1,
        )

    # Sequences

    @cached_property
    def trial_order(self) -> str:
        sequence = self.spec.sequence
        assert sequence
        column, meaning = ex.Column(sequence.order), "puts each sequence's rows in order"
        cells, given = self._cells(sequence.within), self._columns.get(sequence.order)
        if given and (given.kind == "text" or np.isnan(given.values).any()):
            trial = self.vector(ex.Position(), sequence.order, f"{meaning}: 1, 2, ...")
        else:
            trial = self.vector(column, sequence.order, meaning)
        name, value = self.names.named("trial_order"), f"in_trial_order({cells}, {trial.name})"
        return self.program.derive(name, "array[N] int", value)

    @cached_property
    def position(self) -> str:
        assert self.spec.sequence
        value = f"places_in_sequence({self._cells(self.spec.sequence.within)}, {self.trial_order})"
        return self.program.derive(self.names.named("position"), "vector[N]", value)

    # Rows

    def complete(self, hint: str, meaning: str, mask: Array) -> Symbol | None:
        """Flags the rows in a mask over the table, unless that is all of them."""
        flags = mask[self.kept].astype(int)
        if flags.all():
            return None
        kind = "array[N] int<lower=0, upper=1>"
        return Symbol(self.declare(("flags", hint), hint, kind, meaning, lambda: flags), ROWS)

    def subset(
        self, outcome: Outcome, name: str, meaning: str, condition: ex.Expr | None
    ) -> RowSubset:
        """It stays in the program even if this table has no such rows."""
        flags = None
        if self.plan.bound:
            why = f"0 where {outcome.name} is left out: a cell is missing, or the row has no weight"
            flags = self.complete(f"{outcome.name}_is_scored", why, self.counted(outcome))
        if condition:
            test = ex.call("and", flags, condition) if flags else condition
            hint = f"is_{outcome.name}_{name}"
            marks = self.data.argument(ex.Defined(hint, (test,)), hint, self.everything)
        elif flags:
            marks, name = f"to_vector({flags.name})", "scored"
        else:
            return self.everything
        size, index = (
            self.names.named(n) for n in (f"N_{outcome.name}_{name}", f"{outcome.name}_{name}_rows")
        )
        self.program.derive(size, "int", f"size(rows_where({marks}))", meaning)
        self.program.derive(index, f"array[{size}] int", f"rows_where({marks})")
        return RowSubset(
            index, size, name, lambda: self.kept[self.chosen(outcome, condition)], bool(condition)
        )

    def _fastest(self, expr: ex.Fastest, hint: str) -> ex.Expr:
        outcome = self.spec.outcome(expr.outcome)
        if self.plan.bound:
            limits = time_limits(self.plan.bound, outcome, expr.cells).items()
            own = [[*cell, limit] for cell, (limit, _) in limits]
            if own != self.layout.encoding.fastest[written(expr)]:
                return self.vector(expr, hint)  # it was learned from another table
        cens = outcome.additions.get("cens")
        condition = cens and ex.call("<=", cens, ex.Number(0.0))
        rows = self.subset(outcome, "timed", "rows that limit the non-decision time", condition)
        times = self.observed(outcome.response, outcome.name, "the outcome", rows, bounds=None)
        if not expr.cells:
            value = f"min({times})" if outcome.is_shifted else f"median_of({times})"
            return self.data.declare(expr, hint, REAL, (), value=value)
        function, cells = (
            "shortest_by_cell" if outcome.is_shifted else "median_by_cell",
            self._cells(expr.cells),
        )
        value = f"{function}({times}, {rows.of(cells)}, max({cells}))[{cells}]"
        return self.data.declare(expr, hint, ROWS, (), value=value)


def _branches(expr: ex.Expr) -> list[ex.Expr]:
    """The values that it chooses between, or else itself."""
    inner = algebra.unnamed(expr)
    if isinstance(inner, ex.Call) and inner.name == "ifelse":
        return [source for branch in inner.arguments[1:] for source in _branches(branch)]
    return [inner]


def _first_of_run(levels: tuple[Level, ...]) -> int | None:
    """The first level, if the levels are whole numbers that count up from it."""
    if not levels or isinstance(levels[0], str):
        return None
    first = int(levels[0])
    return first if levels == tuple(range(first, first + len(levels))) else None
