"""Finds the predictors that were computed from another column, and moves them along with it.

The model does not know that `square` came from `year`. The fitted table shows it in one of three
ways: by a formula, as a recoding, or as a product with another predictor. A group follows one
that is nested in it.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from stangen.binding.bound import Bound
from stangen.binding.dependence import MOST_LEVELS
from stangen.ir.arrays import Array
from stangen.numeric.rows import Rows, distinct_rows

_FEW_VALUES = 5
"""A number with no more values than this is taken for a condition, however they are spaced."""
_BY_CHANCE = 1e-3
_EXACT, _ROUNDED = 1e-6, 1e-3
"""What a formula may leave of a column's sd: with few values to test it on, and with many."""
_NO_ERROR = 1e-11
_CLEARLY = 30
"""How many times better one account of a column must fit than another."""
_FIRST_LOOK = 200
"""So many rows rule out most products, before all are looked at."""
_Shape = Callable[[Array], list[Array]]
_SHAPES: tuple[_Shape, ...] = (
    lambda x: [x],
    lambda x: [x, x**2],
    lambda x: [np.log(x)],
    lambda x: [np.log1p(x)],
    lambda x: [np.sqrt(x)],
    lambda x: [1 / x],
    lambda x: [np.abs(x)],
    lambda x: [np.exp(x)],
    lambda x: [x, x**2, x**3],
    lambda x: [x, x**2, x**3, x**4],
)

_Rule = Callable[..., Array]


@dataclass(frozen=True)
class Follower:
    """A predictor that is a function of one or two other columns."""

    name: str
    sources: tuple[str, ...]
    rule: _Rule | None
    """From the sources' codes to its own, in the fitted table's codes, with NaN where the table
    does not say. None if the table does not show which column was computed from which."""
    has_formula: bool = True
    """Otherwise it is only known at its source's recorded values."""
    is_tied: bool = False
    """It has no rule yet, since it or its second source may be the one to follow."""


def find_followers(
    bound: Bound,
    weights: Array,
    moved: Collection[str],
    predictors: Iterable[str],
    fixed: Collection[str] = (),
) -> list[Follower]:
    """Those of the predictors that follow the moved columns, on the rows that have weight.

    Outcomes, their trials and other additions, and columns that only label groups are no
    predictors here. The `fixed` columns stay as recorded.
    """
    spec, table = bound.layout.spec, _FittedColumns(bound, weights)
    additions = [expr for outcome in spec.outcomes for expr in outcome.additions.values()]
    apart = {*spec.columns(additions), *spec.outcome_columns}
    usable = [name for name in predictors if name in bound.rows.columns]
    others = [name for name in usable if name not in {*apart, *moved, *fixed}]
    moving = [name for name in moved if name in usable]
    found: dict[str, Follower] = {}
    for name in others:
        if follower := next(filter(None, (table.function_of(name, x) for x in moving)), None):
            found[name] = follower
    moving += found
    settled = [*moving, *(name for name in fixed if name in usable)]
    for name in (name for name in others if name not in found):
        pairs = ((x, z) for x in moving for z in (*settled, *others) if z not in (x, name))
        accounts = (
            table.tie_of(name, x, z, is_settled=z in settled)
            or table.product_of(name, x, z, is_settled=z in settled)
            for x, z in pairs
        )
        if follower := next(filter(None, accounts), None):
            found[name] = follower
    return list(found.values())


def find_outer_groups(
    bound: Bound,
    weights: Array,
    moved: Collection[str],
    groups: Collection[str],
    fixed: Collection[str],
) -> list[Follower]:
    """Those of the grouping columns that a moved label is nested in, as a sample is in a batch."""
    table, known = _FittedColumns(bound, weights), bound.rows.columns
    labels = [name for name in moved if name in known and (name in groups or table.is_text(name))]
    found = []
    for name in (name for name in groups if name in known and name not in {*moved, *fixed}):
        if follower := next(filter(None, (table.outer_group(name, x) for x in labels)), None):
            found.append(follower)
    return found


def followed(
    fitted: Rows, rows: Rows, codes: Mapping[str, Array | float], followers: Iterable[Follower]
) -> dict[str, Array | float]:
    """The codes to set on some rows, joined by those of their followers."""
    found = dict(codes)
    for follower in followers:
        sources = [found.get(name, rows.columns[name][0]) for name in follower.sources]
        sources = [fitted.codes_from(rows, np.broadcast_to(x, rows.size)) for x in sources]
        assert follower.rule
        found[follower.name] = rows.codes_from(fitted, follower.rule(*sources))
    return found


@dataclass(frozen=True)
class _Product:
    rule: _Rule | None
    """None if the table lacks some combinations of the two columns."""
    error: float
    """What it leaves of the column's sd."""


@dataclass(frozen=True)
class _FittedColumns:
    bound: Bound
    weights: Array

    def _column(self, name: str) -> Array:
        return np.asarray(self.bound.rows.columns[name][0])

    def is_text(self, name: str) -> bool:
        return self.bound.table.columns[name].kind == "text"

    def _rows_with(self, *names: str) -> Array:
        is_there = np.all([np.isfinite(self._column(name)) for name in names], axis=0)
        return np.flatnonzero(is_there & (self.weights > 0))

    def _values(self, name: str) -> Array:
        return np.unique(self._column(name)[self._rows_with(name)])

    def _lookup(self, name: str, source: str) -> tuple[Array, Array] | None:
        """The source's values in order, and the column's for each, if that has only one."""
        at = self._rows_with(name, source)
        column, given = self._column(name)[at], self._column(source)[at]
        x, first, place = np.unique(given, return_index=True, return_inverse=True)
        y = column[first]
        if np.unique(y).size < 2 or not np.array_equal(y[place], column):
            return None
        return x, y

    def outer_group(self, name: str, inner: str) -> Follower | None:
        if (lookup := self._lookup(name, inner)) is None:
            return None
        x, y = lookup

        def rule(values: Array) -> Array:
            place = np.searchsorted(x, values).clip(max=x.size - 1)
            return np.where(x[place] == values, y[place], np.nan)

        return Follower(name, (inner,), rule, has_formula=False)

    def function_of(self, name: str, source: str) -> Follower | None:
        if (lookup := self._lookup(name, source)) is None:
            return None
        x, y = lookup
        are_numbers = not (self.is_text(name) or self.is_text(source))
        formula = _formula(x, y) if are_numbers and np.unique(y).size > 2 else None
        if not (formula or self._is_recoding(name, source, x, y)):
            return None

        def rule(values: Array) -> Array:
            below = (np.searchsorted(x, values, side="right") - 1).clip(0)
            above = np.searchsorted(x, values).clip(max=x.size - 1)
            if formula:
                return np.where(x[below] == values, y[below], formula(values))
            is_between = (x[0] <= values) & (values <= x[-1]) & (y[below] == y[above])
            return np.where(is_between, y[below], np.nan)

        return Follower(name, (source,), rule, formula is not None)

    def _is_recoding(self, name: str, source: str, x: Array, y: Array) -> bool:
        """Any column is a function of one that is unique to each row or subject. This asks more."""
        if self.is_text(source):
            return x.size <= MOST_LEVELS and self._is_confirmed(name, [source], x.size)
        steps, counts = np.diff(y), np.unique(y, return_counts=True)[1]
        is_in_order = np.count_nonzero(steps) == counts.size - 1
        if not self.is_text(name):
            is_in_order = bool((steps >= 0).all() or (steps <= 0).all())
        if is_in_order:
            orders = gammaln(counts.size + 1) if self.is_text(name) else np.log(2)
            if orders + gammaln(counts + 1).sum() - gammaln(y.size + 1) < np.log(_BY_CHANCE):
                return True
        is_designed = x.size <= _FEW_VALUES or np.allclose(np.diff(x), x[1] - x[0])
        # Many evenly spaced values may be the numbers of subjects.
        is_coarser = x.size <= MOST_LEVELS and counts.size <= (x.size + 1) / 2
        is_plausible = is_designed and (is_in_order or is_coarser)
        return is_plausible and self._is_confirmed(name, [source], x.size)

    def _is_confirmed(self, name: str, sources: list[str], spent: int) -> bool:
        """Whether more units obey a rule than would by chance, after those `spent` to learn it.

        A unit is a row, or a group's level if none of the columns varies within one.
        """
        at, spec = self._rows_with(name, *sources), self.bound.layout.spec
        columns = [self._column(column)[at] for column in (name, *sources)]
        units, order = float(self.weights[at].clip(1).sum()), self.bound.rows.order
        groups = [self.bound.rows.groups[m] for group in spec.groupings for m in group.members]
        for levels in [*groups, *([order.sequence] if order else [])]:
            count = np.unique(levels[at]).size
            if distinct_rows([levels[at], *columns], at.size)[1].size == count:
                units = min(units, count)
        shares = np.unique(columns[0], return_counts=True)[1] / at.size
        return bool((units - spent) * np.log((shares**2).sum()) < np.log(_BY_CHANCE))

    def tie_of(self, name: str, moved: str, other: str, *, is_settled: bool) -> Follower | None:
        """Where one of three is the product of the others, and one of those may be a quotient.

        Income is people times income per head, whichever was computed. So the column only has a
        rule if the other one `is_settled`.
        """
        names = (name, moved, other)
        if any(map(self.is_text, names)):
            return None
        at = self._rows_with(*names)
        y, x, z = (self._column(column)[at] for column in names)
        if (rule := _tied_rule(y, x, z)) is None:
            return None
        return Follower(name, (moved, other), rule if is_settled else None, is_tied=not is_settled)

    def product_of(self, name: str, moved: str, other: str, *, is_settled: bool) -> Follower | None:
        """If the other column `is_settled`, it cannot be the product."""
        product = self._product(name, moved, other)
        if product is None:
            return None
        reverse = None if is_settled else self._product(other, moved, name)
        if reverse is None or _CLEARLY * product.error < reverse.error:
            return Follower(name, (moved, other), product.rule)
        # Any two of congruence, cue and side give the third, and each is a condition of its own.
        if _CLEARLY * reverse.error < product.error or self._values(name).size == 2:
            return None
        return Follower(name, (moved, other), None)

    def _product(self, name: str, one: str, other: str) -> _Product | None:
        """Either may have been centred first. Text counts by its levels' indicators."""
        at = self._rows_with(name, one, other)
        y, x, z = (self._column(column)[at] for column in (name, one, other))
        first, second = self._features(one), self._features(other)
        if self.is_text(name) or first is None or second is None or np.unique(y).size < 2:
            return None

        def design(x: Array, z: Array) -> Array:
            return (first(x)[:, :, None] * second(z)[:, None, :]).reshape(x.size, -1)

        some, spread = slice(None, None, max(1, at.size // _FIRST_LOOK)), y.std()
        if _least_squares(design(x[some], z[some]), y[some])[1] > _ROUNDED * spread:
            return None
        solution, left = _least_squares(design(x, z), y)
        left_by_sum = _least_squares(np.hstack([first(x), second(z)]), y)[1]
        error = max(left / spread, _NO_ERROR)
        if error > _ROUNDED or left_by_sum / spread < _CLEARLY * error:
            return None
        if not self._is_confirmed(name, [one, other], solution.size):
            return None
        if np.linalg.matrix_rank(design(x, z)) < solution.size:
            return _Product(None, error)
        recorded = np.unique(y)
        return _Product(lambda x, z: _snap(design(x, z) @ solution, recorded), error)

    def _features(self, name: str) -> Callable[[Array], Array] | None:
        """None for a column that is constant, or has too many levels to be a condition."""
        values = self._values(name)
        if values.size < 2 or (self.is_text(name) and values.size > MOST_LEVELS):
            return None
        if self.is_text(name):
            return lambda x: np.where(np.isin(x, values)[:, None], x[:, None] == values, np.nan)
        centre, spread = values.mean(), values.std()
        return lambda x: np.column_stack([np.ones(x.size), (x - centre) / spread])


def _tied_rule(y: Array, x: Array, z: Array) -> _Rule | None:
    """From x and z to y, whichever of the three is the product."""
    if unit := _unit_of_quotient(y, x, z):
        return lambda x, z: unit * x * z
    if unit := _unit_of_quotient(x, y, z):
        return lambda x, z: x / (unit * z)
    if unit := _unit_of_quotient(z, y, x):
        return lambda x, z: z / (unit * x)
    return None


def _unit_of_quotient(product: Array, one: Array, other: Array) -> float | None:
    """The c in product = c * one * other, if that holds and either factor may be a quotient."""
    both = one * other
    if not both.any() or np.ptp(one) == 0 or np.ptp(other) == 0:
        return None
    unit = float(both @ product / (both @ both))
    if np.sqrt(np.mean((unit * both - product) ** 2)) > _ROUNDED * product.std():
        return None
    is_open = _may_be_quotient(one, product, other) or _may_be_quotient(other, product, one)
    return unit if is_open else None


def _may_be_quotient(column: Array, product: Array, divisor: Array) -> bool:
    """A divisor keeps its sign, and a quotient has many values, which are not round by chance."""
    if divisor.min() <= 0 <= divisor.max() or np.unique(column).size <= MOST_LEVELS:
        return False
    if np.array_equal(column, column.round(6)):
        return not np.allclose(column * divisor, product, rtol=_NO_ERROR, atol=0)
    # Where no digit was lost, only the operation that was carried out repeats to the last bit.
    is_product = np.array_equal(column * divisor, product)
    return np.array_equal(product / divisor, column) or not is_product


def _formula(x: Array, y: Array) -> _Rule | None:
    """The simplest shape that gives y, from distinct values of x."""
    rules = (_fitted_shape(s, x, y, tolerance) for tolerance in (_EXACT, _ROUNDED) for s in _SHAPES)
    return next(filter(None, rules), None)


def _fitted_shape(shape: _Shape, x: Array, y: Array, tolerance: float) -> _Rule | None:
    # Powers of a year are nearly collinear unless it is centred.
    centre = x.mean() if len(_columns(shape, x).T) > 2 else 0.0
    design = _columns(shape, x - centre)
    spare = x.size - design.shape[1]
    if spare < (1 if tolerance == _EXACT else 4) or not (np.abs(design) < 1e100).all():
        return None
    solution, left = _least_squares(design, y)
    if left > tolerance * y.std():
        return None
    return lambda values: _columns(shape, values - centre) @ solution


@np.errstate(all="ignore")
def _columns(shape: _Shape, x: Array) -> Array:
    return np.column_stack([np.ones(x.size), *shape(x)])


def _least_squares(design: Array, y: Array) -> tuple[Array, float]:
    """The coefficients, and the residuals' root mean square."""
    sizes = np.abs(design).max(axis=0).clip(1e-300)
    solution = np.linalg.lstsq(design / sizes, y, rcond=None)[0] / sizes
    return solution, float(np.sqrt(np.mean((design @ solution - y) ** 2)))


def _snap(values: Array, recorded: Array) -> Array:
    """Takes out rounding error, which would make a new level of a factor."""
    nearest = recorded[np.searchsorted((recorded[1:] + recorded[:-1]) / 2, values)]
    return np.where(np.abs(values - nearest) < 1e-9 * np.ptp(recorded), nearest, values)
