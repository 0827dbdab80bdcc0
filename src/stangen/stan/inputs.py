"""The program's data: columns, groups, design matrices and sets of rows, declared on first use."""

import functools
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stangen.errors import Span, StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.outcomes import Outcome
from stangen.ir.terms import Dot, Factor, Term, term_text
from stangen.ir.variables import Parameter
from stangen.ir.writing import dims_text, written
from stangen.numeric.indicators import Indicators
from stangen.numeric.states import TableScope
from stangen.optimize.records import Plan
from stangen.stan.printing import ROWS, Stored
from stangen.stan.program import Program
from stangen.stan.tree import Assign, Braces, If, Statement


@dataclass(frozen=True, eq=False)
class RowSubset:
    """Some of the program's rows."""

    index: str | None
    """The array that lists them; None for all rows."""
    size: str
    name: str
    rows: Array | None = None
    """Their places in the table, if they are chosen here and are not all of the rows."""
    may_be_empty: bool = False
    members: tuple[Array, Array] | None = None
    """If each stands for others like it: all of those in the table, and which of these each has."""

    def unless_empty(self, *statements: Statement) -> list[Statement]:
        """Some densities cannot be taken of no rows."""
        if not self.may_be_empty:
            return list(statements)
        *body, last = statements
        body += last.body if isinstance(last, Braces) else [last]
        return [If(f"{self.size} > 0", body)]

    def of(self, name: str) -> str:
        """A variable's values on these rows."""
        return f"{name}[{self.index}]" if self.index else name


@dataclass(frozen=True)
class Argument:
    """Where a family's density or tail is taken: an outcome on some rows, a bound, or two."""

    code: str
    values: Callable[[], Array] | None = None
    """If it is one array of the data block. Otherwise it may lie anywhere, as a true value may."""


class Inputs:
    """Whatever the data alone settles is computed here, and handed to Stan ready to use."""

    def __init__(self, plan: Plan, program: Program) -> None:
        self.plan, self.program, self.layout = plan, program, plan.layout
        self.names, self.spec = program.names, plan.layout.spec
        merged = ", once those with the same predictors are merged" if plan.collapse else ""
        merged += ", sorted by position in their sequence" if self._is_in_steps else ""
        program.declare("N", "int<lower=1>", f"rows{merged}", lambda: self.kept.size)
        self.everything = RowSubset(None, "N", "")
        self.integers: dict[ex.Expr, str] = {}
        """What the data block has as integers on all rows, with its name there."""
        self.vectors: set[ex.Expr] = set()
        """What it has as vectors."""

    @cached_property
    def scope(self) -> TableScope:
        assert self.plan.bound
        return self.plan.bound.scope()

    @cached_property
    def kept(self) -> Array:
        """The table's rows that the program has."""
        bound = self.plan.bound
        assert bound
        if self.plan.collapse:
            return self.plan.collapse.first
        if self._is_in_steps:
            assert bound.rows.order
            return np.concatenate(bound.rows.order.steps)
        if self.needs_every_row() or self.spec.latents:
            return np.arange(bound.rows.size)
        return np.flatnonzero(np.any([bound.counted[o.name] for o in self.spec.scored], axis=0))

    @property
    def _is_in_steps(self) -> bool:
        """The rows that states step together are put side by side, where stanli sets them at once.

        What is generated, a true value and a hidden chain refer to the table's own order.
        """
        plan, spec = self.plan, self.spec
        if plan.is_textbook or plan.options.generate or spec.latents or spec.chains:
            return False
        reads = (part for part in spec.walk(spec.likelihood) if isinstance(part, ex.Read))
        return any(map(spec.needs_parameter, reads))

    def needs_every_row(self) -> bool:
        """A state, hidden or not, needs even the rows that are not scored."""
        return self.spec.reads_state(*self.spec.likelihood) or any(
            o.chain for o in self.spec.scored
        )

    def opening_rows(self, outcome: Outcome) -> RowSubset | None:
        """The rows on which an outcome opens the data block, if it enters in one piece."""
        is_pooled = self.plan.collapse and self.plan.collapse.kind != "repeats"
        if (
            is_pooled
            or outcome.error
            or outcome.name in self.spec.copula
            or "cens" in outcome.additions
        ):
            return None
        return self.scored(outcome)

    def check_additions(self, outcome: Outcome) -> None:
        """This program's data has been checked already."""

    def scored(self, outcome: Outcome) -> RowSubset:
        subset = self.subset(outcome, "scored", f"rows on which {outcome.name} is scored", None)
        assert subset
        return subset

    def values(self, expr: ex.Expr, rows: Array | None = None) -> Array:
        values, bound = self.scope.by_row(expr), self.plan.bound
        if bound and isinstance(expr, ex.Lag | ex.Standardized) and np.isinf(values).any():
            # Infinity, like a missing cell, would spoil the gradient from a row that is not scored.
            values = np.where(np.isinf(values) & ~bound.informing(expr), np.nan, values)
        return _filled(values[self.kept if rows is None else rows])

    def declare(
        self, key: Hashable, hint: str, kind: str, meaning: str, value: Callable[[], Any]
    ) -> str:
        """Declares data once for each `key`, under a name close to `hint`. `kind` is its type."""
        return self.program.declare(self.names.get(key, hint), kind, meaning, value)

    def given(self, hint: str, kind: str, meaning: str, value: Any, section: str = "data") -> str:
        """Declares data whose value is at hand, and whose hint says what it stands for."""
        return self.program.declare(self.names.named(hint), kind, meaning, lambda: value, section)

    def derive(
        self, key: Hashable, hint: str, kind: str, value: str | None, meaning: str = ""
    ) -> str:
        return self.program.derive(self.names.get(key, hint), kind, value, meaning)

    def vector(self, expr: ex.Expr, hint: str, meaning: str = "") -> Stored:
        """An expression of the data, computed here rather than in Stan."""
        if integers := self.integers.get(expr):
            return self.as_reals(integers)
        self.vectors.add(expr)
        values = functools.partial(self.values, expr)
        return Stored(self.declare(expr, hint, "vector[N]", meaning or written(expr), values), ROWS)

    def as_reals(self, integers: str) -> Stored:
        key, value = ("real", integers), f"to_vector({integers})"
        return Stored(self.derive(key, f"{integers}_real", "vector[N]", value), ROWS)

    def as_given(self, expr: ex.Expr, hint: str, meaning: str, bounds: str) -> str:
        """Integers on all rows, computed here."""
        key, kind = (expr, bounds), f"array[N] int{bounds}"
        name = self.declare(key, hint, kind, meaning, lambda: self.values(expr).astype(int))
        self.integers.setdefault(expr, name)
        return name

    def prepared(self, expr: ex.Expr, hint: str) -> ex.Expr | None:
        """What needs text, the order of trials or something learned. None leaves it to Stan."""
        return self.vector(expr, hint)

    def operands(self, call: ex.Call) -> tuple[ex.Expr, ...]:
        return call.arguments

    def compares_text(self, expr: ex.Expr) -> bool:
        is_equality = isinstance(expr, ex.Call) and expr.name in ("==", "!=")
        return is_equality and any(map(self.is_text, algebra.branches(*expr.children)))

    def is_text(self, expr: ex.Expr) -> bool:
        if isinstance(expr, ex.Column) and self.plan.bound:
            return self.plan.bound.table.columns[expr.name].kind == "text"
        return isinstance(expr, ex.Text)

    def observed(
        self, expr: ex.Expr, hint: str, meaning: str, subset: RowSubset, *, bounds: str | None
    ) -> str:
        """Values on a subset's rows: integers within `bounds`, or a vector if that is None."""
        if subset.index is None and bounds is None:
            return self.vector(expr, hint, meaning).name
        if subset.index is None:
            return self.as_given(expr, hint, meaning, bounds or "")
        kind = f"vector[{subset.size}]" if bounds is None else f"array[{subset.size}] int{bounds}"
        values = self.values(expr, subset.rows).astype(float if bounds is None else int)
        key = (expr, subset.index, bounds)
        return self.declare(key, f"{hint}_{subset.name}", kind, meaning, lambda: values)

    def counted(self, outcome: Outcome) -> Array:
        """Whether each of the table's rows is scored."""
        bound = self.plan.bound
        assert bound
        # A row of weight 0 may have no density, and 0 times that is not a number. A mixture by
        # group takes no weights, and needs a row of each level, even one without trials.
        return bound.counted[outcome.name] if outcome.by else bound.weights(outcome) > 0

    def meeting(self, outcome: Outcome, condition: ex.Expr | None) -> Array:
        """Whether each of the program's rows is scored, and meets a condition."""
        meets = self.scope.by_row(condition) == 1 if condition else True
        return np.asarray(self.counted(outcome) & meets)[self.kept]

    def subset(
        self, outcome: Outcome, name: str, meaning: str, condition: ex.Expr | None
    ) -> RowSubset | None:
        """An outcome's scored rows that meet a condition; None if there are none."""
        chosen = self.meeting(outcome, condition)
        if chosen.all():
            return self.everything
        if not chosen.any():
            return None
        size, index = self.subset_names(outcome, name)
        self.program.declare(size, "int<lower=0>", meaning, lambda: int(chosen.sum()))
        kind = f"array[{size}] int<lower=1, upper=N>"
        self.program.declare(index, kind, "which they are", lambda: np.flatnonzero(chosen) + 1)
        return RowSubset(index, size, name, self.kept[chosen])

    def fill(self, name: str, subset: RowSubset, value: str, before: str = "") -> Assign:
        """Sets a subset's rows of a vector that is 0 there. `before` picks it from an array.

        stanli prepares an assignment to listed rows in a time that grows with their square, so
        every row reads its value instead, where Python knows the rows.
        """
        if subset.rows is None:
            indices = ", ".join(filter(None, [before, subset.index]))
            return Assign(f"{name}[{indices}]" if indices else name, value)
        places = np.ones(self.scope.size, dtype=int)
        rows, own = subset.members or (subset.rows, np.arange(subset.rows.size))
        places[rows] = own + 2
        key, hint = ("place", subset.index), f"{str(subset.index).removesuffix('_rows')}_place"
        meaning = f"1 + each row's place among those {subset.size}, if any"
        index = self.declare(key, hint, "array[N] int<lower=1>", meaning, lambda: places[self.kept])
        left = f"{name}[{before}]" if before else name
        return Assign(left, f"append_row(0, {value})[{index}]", "+=")

    def subset_names(self, outcome: Outcome, name: str) -> tuple[str, str]:
        """Of its size, and of the array that lists its rows."""
        stem = f"{outcome.name}_{name}"
        return self.names.named(f"N_{stem}"), self.names.named(f"{stem}_rows")

    def time_limit(self, parameter: Parameter, name: str) -> str:
        """The upper bound of a non-decision time."""
        meaning = f"the response time that {name} must stay below"
        kind = "real<lower=0>" if parameter.lower >= 0 else "real"
        return self.given(f"{name}_limit", kind, meaning, parameter.upper)

    def prior_numbers(self, hint: str, kind: str, meaning: str, values: Array, text: str) -> str:
        """Numbers in a prior that another fit may change. `text` is the same as a literal."""
        return self.given(hint, kind, meaning, values.copy(), "prior_data")

    def size(self, key: Hashable, hint: str, meaning: str, value: Callable[[], int]) -> str:
        return self.declare(key, hint, "int<lower=1>", meaning, value)

    def group_size(self, group: Group) -> str:
        group = group.pool or group
        size = functools.partial(self.layout.group_size, group)
        return self.size(("levels", group), f"N_{group.name}", f"levels of {group.name}", size)

    def group_index(self, group: Group) -> str:
        def levels() -> Array:
            index = self.scope.rows.groups[group][self.kept]
            return np.where(index < self.layout.group_size(group), np.maximum(index, 0), 0) + 1

        kind = f"array[N] int<lower=1, upper={self.group_size(group)}>"
        return self.declare(group, group.name, kind, f"each row's {group.name}", levels)

    def term_size(self, predictor: str, term: Term) -> str:
        """The number of a term's columns."""
        hint, meaning = f"K_{self.term_name(predictor, term)}", f"columns of {term_text(term)}"
        width = functools.partial(self.layout.width, predictor, term)
        return self.size(("width", predictor, term), hint, meaning, width)

    def term_name(self, predictor: str, term: Term) -> str:
        return self.spec.predictors[predictor].prefix + "_".join(factor.name for factor in term)

    def design(self, predictor: str, term: Term) -> str:
        return self.declare(
            ("design", predictor, term),
            f"X_{self.term_name(predictor, term)}",
            f"matrix[N, {self.term_size(predictor, term)}]",
            self.design_meaning(term),
            lambda: _finite(self.scope.design(predictor, term)[self.kept]),
        )

    def design_meaning(self, term: Term) -> str:
        return f"design columns of {term_text(term)}"

    def basis(self, dot: Dot, size: str) -> str:
        return self.declare(
            ("basis", dot.predictor, dot.factor),
            f"X_{self.term_name(dot.predictor, (dot.factor,))}",
            f"matrix[N, {size}]",
            f"design columns of {dot.factor.name}: {dot.factor.basis_meaning}",
            lambda: _finite(self.scope.basis(dot)[self.kept]),
        )

    def level_index(self, predictor: str, term: Term) -> str:
        """For a product of lookups, each row's coefficient. A reference's 0 goes before them."""
        has_reference = not all(factor.every_level for factor in term)
        size = self.term_size(predictor, term) + (" + 1" if has_reference else "")
        meaning = f"each row's cell of {term_text(term)}"
        meaning = meaning if term[1:] else self.level_meaning(predictor, term[0])
        meaning += "; 1 is the reference" if has_reference else ""

        def levels() -> Array:
            own = Indicators.of(self.scope, predictor, term, self.kept)
            has_column = (own.places >= 0) & (own.places < own.width)
            return np.where(has_column, own.places + 1 + has_reference, 1)

        hint = f"{self.term_name(predictor, term)}_level"
        kind = f"array[N] int<lower=1, upper={size}>"
        return self.declare(("level", predictor, term), hint, kind, meaning, levels)

    def level_meaning(self, predictor: str, factor: Factor) -> str:
        return f"each row's level of {factor.name}"

    def dims_size(self, dims: ex.Dims) -> str:
        hint, meaning = f"K_{dims_text(dims)}", f"levels of {dims_text(dims)}"
        return self.size(("dims", dims), hint, meaning, lambda: self.spec.size(dims))


def needs_data(cause: str, span: Span | None) -> StangenError:
    return StangenError(cause, span, "Give the data (--data FILE).")


def all_of(*conditions: ex.Expr | None) -> ex.Expr | None:
    """None stands for a condition that every row meets."""
    given = [condition for condition in conditions if condition]
    return functools.reduce(functools.partial(ex.call, "and"), given) if given else None


def any_of(conditions: Iterable[ex.Expr]) -> ex.Expr:
    return functools.reduce(functools.partial(ex.call, "or"), conditions)


def _finite(values: Array) -> Array:
    """A predictor can be infinite only on a row that does not need it."""
    return _filled(np.where(np.isinf(values), np.nan, values))


def _filled(values: Array) -> Array:
    """A missing cell's row is never scored, but must still compute: it gets an observed value."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    first = np.take_along_axis(values, np.argmax(~missing, axis=0)[None], axis=0)
    return np.where(missing, np.nan_to_num(first), values)
