"""The program's data: columns, groups, design matrices and sets of rows, declared on first use."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Group, Outcome
from stangen.ir.table import Level
from stangen.ir.terms import Dot, Term, term_text
from stangen.ir.writing import dims_text, label, written
from stangen.numeric.states import TableScope
from stangen.optimize.records import Plan
from stangen.stan.printing import ROWS, Symbol
from stangen.stan.program import Program
from stangen.stan.tree import (
    If,
    Statement,
)


@dataclass(frozen=True, eq=False)
class RowSubset:
    """Some of the program's rows."""

    index: str | None
    """The array that lists them; None for all rows."""
    size: str
    name: str
    rows: Callable[[], Array]
    """Their places in the table."""
    may_be_empty: bool = False

    def unless_empty(self, *statements: Statement) -> list[Statement]:
        """Some densities cannot be taken of no rows."""
        return [If(f"{self.size} > 0", statements)] if self.may_be_empty else list(statements)

    def of(self, name: str) -> str:
        """A variable's values on these rows."""
        return f"{name}[{self.index}]" if self.index else name


class Inputs:
    """Whatever the data alone settles is computed here, and handed to Stan ready to use."""

    def __init__(self, plan: Plan, program: Program) -> None:
        self.plan, self.program, self.layout = plan, program, plan.layout
        self.names, self.spec = program.names, plan.layout.spec
        meaning = (
            "rows, once those with the same predictors are merged" if plan.collapse else "rows"
        )
        program.declare("N", "int<lower=1>", meaning, lambda: self.kept.size)
        self.everything = RowSubset(None, "N", "", lambda: self.kept)
        self._integers: dict[ex.Expr, str] = {}
        self._vectors: set[ex.Expr] = set()

    @cached_property
    def scope(self) -> TableScope:
        assert self.plan.bound
        return self.plan.bound.scope()

    @cached_property
    def kept(self) -> Array:
        """The table's rows that the program has. A state needs even those that are not scored."""
        bound = self.plan.bound
        assert bound
        if self.plan.collapse:
            return self.plan.collapse.first
        counts_rows = self.plan.is_textbook and ex.Position() in self.spec.walk(
            self.spec.likelihood
        )
        if counts_rows or self.spec.reads_state(*self.spec.likelihood):
            return np.arange(bound.rows.size)
        return np.flatnonzero(np.any([bound.counted[o.name] for o in self.spec.scored], axis=0))

    def values(self, expr: ex.Expr, subset: RowSubset | None = None) -> Array:
        return _filled(self.scope.by_row(expr)[(subset or self.everything).rows()])

    def declare(
        self, key: Hashable, hint: str, kind: str, meaning: str, value: Callable[[], Any]
    ) -> str:
        return self.program.declare(self.names.get(key, hint), kind, meaning, value)

    def vector(self, expr: ex.Expr, hint: str, meaning: str = "") -> Symbol:
        """An expression of the data, computed here rather than in Stan."""
        if integers := self._integers.get(expr):
            name = self.names.get(("real", expr), f"{integers}_real")
            return Symbol(self.program.derive(name, "vector[N]", f"to_vector({integers})"), ROWS)
        meaning = meaning or written(expr)
        self._vectors.add(expr)
        return Symbol(
            self.declare(expr, hint, "vector[N]", meaning, lambda: self.values(expr)), ROWS
        )

    def is_vector(self, expr: ex.Expr) -> bool:
        """Whether the data block already has it as a vector."""
        return expr in self._vectors

    def prepared(self, expr: ex.Expr, hint: str) -> ex.Expr | None:
        """What needs text, the order of trials or something learned. None leaves it to Stan."""
        return self.vector(expr, hint)

    def operands(self, call: ex.Call) -> tuple[ex.Expr, ...]:
        return call.arguments

    def compares_text(self, expr: ex.Expr) -> bool:
        if not (isinstance(expr, ex.Call) and expr.name in ("==", "!=")):
            return False
        return any(map(self._is_text, expr.arguments))

    def _is_text(self, expr: ex.Expr) -> bool:
        expr = algebra.unnamed(expr)
        if isinstance(expr, ex.Column) and self.plan.bound:
            return self.plan.bound.table.columns[expr.name].kind == "text"
        if isinstance(expr, ex.Call) and expr.name == "ifelse":
            return any(map(self._is_text, expr.arguments[1:]))
        return isinstance(expr, ex.Text)

    def observed(
        self, expr: ex.Expr, hint: str, meaning: str, subset: RowSubset, *, bounds: str | None
    ) -> str:
        """Values on a subset's rows: integers within `bounds`, or a vector if that is None."""
        if subset.index is None and bounds is None:
            return self.vector(expr, hint, meaning).name
        kind = f"vector[{subset.size}]" if bounds is None else f"array[{subset.size}] int{bounds}"
        cast = float if bounds is None else int
        hint = hint if subset.index is None else f"{hint}_{subset.name}".removesuffix("_")
        name = self.declare(
            (expr, subset.index, bounds),
            hint,
            kind,
            meaning,
            lambda: self.values(expr, subset).astype(cast),
        )
        if subset.index is None:
            self._integers.setdefault(expr, name)
        return name

    def counted(self, outcome: Outcome) -> Array:
        """Whether each of the table's rows is scored."""
        bound = self.plan.bound
        assert bound
        # A row of weight 0 may have no density, and 0 times that is not a number. A mixture by
        # group takes no weights, and needs a row of each level, even one without trials.
        return bound.counted[outcome.name] if outcome.by else bound.weights(outcome) > 0

    def chosen(self, outcome: Outcome, condition: ex.Expr | None) -> Array:
        """Whether each of the program's rows is scored and meets the condition."""
        meets = self.scope.by_row(condition) == 1 if condition else True
        return np.asarray(self.counted(outcome) & meets)[self.kept]

    def subset(
        self, outcome: Outcome, name: str, meaning: str, condition: ex.Expr | None
    ) -> RowSubset | None:
        """An outcome's scored rows that meet a condition; None if there are none."""
        chosen = self.chosen(outcome, condition)
        if chosen.all():
            return self.everything
        if not chosen.any():
            return None
        size = self.names.named(f"N_{outcome.name}_{name}")
        self.program.declare(size, "int<lower=0>", meaning, lambda: int(chosen.sum()))
        index = self.program.declare(
            self.names.named(f"{outcome.name}_{name}_rows"),
            f"array[{size}] int<lower=1, upper=N>",
            "which they are",
            lambda: np.flatnonzero(chosen) + 1,
        )
        return RowSubset(index, size, name, lambda: self.kept[chosen])

    def group_size(self, group: Group) -> str:
        name = self.names.get(("levels", group), f"N_{group.name}")
        meaning = f"levels of {group.name}"
        return self.program.declare(
            name, "int<lower=1>", meaning, lambda: self.layout.group_size(group)
        )

    def group_index(self, group: Group) -> str:
        def levels() -> Array:
            index = self.scope.rows.groups[group][self.kept]
            return np.where(index < self.layout.group_size(group), np.maximum(index, 0), 0) + 1

        kind = f"array[N] int<lower=1, upper={self.group_size(group)}>"
        return self.declare(group, group.name, kind, f"each row's {group.name}", levels)

    def term_size(self, predictor: str, term: Term) -> str:
        """The number of a term's columns."""
        name = self.names.get(("width", predictor, term), f"K_{self.term_name(predictor, term)}")
        meaning = f"columns of {term_text(term)}"
        return self.program.declare(
            name, "int<lower=1>", meaning, lambda: self.layout.width(predictor, term)
        )

    def term_name(self, predictor: str, term: Term) -> str:
        return self.spec.predictors[predictor].prefix + "_".join(factor.name for factor in term)

    def design(self, predictor: str, term: Term) -> str:
        return self.declare(
            ("design", predictor, term),
            f"X_{self.term_name(predictor, term)}",
            f"matrix[N, {self.term_size(predictor, term)}]",
            f"design columns of {term_text(term)}",
            lambda: _filled(self.scope.design(predictor, term)[self.kept]),
        )

    def basis(self, dot: Dot, size: str) -> str:
        return self.declare(
            ("basis", dot.predictor, dot.factor),
            f"X_{self.term_name(dot.predictor, (dot.factor,))}",
            f"matrix[N, {size}]",
            f"design columns of {dot.factor.name}: {dot.factor.basis_meaning}",
            lambda: _filled(self.scope.basis(dot)[self.kept]),
        )

    def level_index(self, predictor: str, term: Term) -> str:
        """For a lone factor, each row's level."""
        (factor,) = term
        size = self.term_size(predictor, term) + ("" if factor.every_level else " + 1")
        meaning = f"each row's level of {factor.name}"
        if self.plan.is_textbook and self.plan.bound:
            meaning = f"{factor.name}, {coding(self.layout.learned(predictor, factor) or (), 1)}"

        def levels() -> Array:
            places = np.broadcast_to(
                self.scope.level_places(predictor, factor), (1, self.scope.size)
            )
            return np.asarray(np.maximum(places[0, self.kept], 0) + 1)

        return self.declare(
            ("level", predictor, term),
            f"{self.term_name(predictor, term)}_level",
            f"array[N] int<lower=1, upper={size}>",
            meaning if factor.every_level else f"{meaning}; 1 is the reference",
            levels,
        )

    def dims_size(self, dims: ex.Dims) -> str:
        name = self.names.get(("dims", dims), f"K_{dims_text(dims)}")
        meaning = f"levels of {dims_text(dims)}"
        return self.program.declare(name, "int<lower=1>", meaning, lambda: self.spec.size(dims))


def all_of(*conditions: ex.Expr | None) -> ex.Expr | None:
    """None stands for a condition that every row meets."""
    given = [condition for condition in conditions if condition]
    return functools.reduce(functools.partial(ex.call, "and"), given) if given else None


def coding(levels: Sequence[Level], first: int) -> str:
    """Tells the reader how to turn a column into integers."""
    if not 0 < len(levels) <= 12:
        return f"with its levels numbered from {first}"
    return "coded " + ", ".join(f"{i} for {label(v)}" for i, v in enumerate(levels, first))


def _filled(values: Array) -> Array:
    """A missing cell's row is never scored, but must still compute: it gets an observed value."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    first = np.take_along_axis(values, np.argmax(~missing, axis=0)[None], axis=0)
    return np.where(missing, np.nan_to_num(first), values)
