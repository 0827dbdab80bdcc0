"""Evaluates expressions. A value is (draws, rows), with 1 for an axis along which it is constant.

A value with dimensions has one more axis in front: (levels, draws, rows).
"""

import copy
import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from stangen.errors import StangenError, listing, row_listing
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.latents import Latent
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.terms import Dot, Factor, Learned, Term, Together, data_factors
from stangen.ir.writing import label, written
from stangen.library.functions import FUNCTIONS
from stangen.library.terms.gaussian_process import Process
from stangen.numeric.rows import Rows, Values

_REDUCTIONS = {"sum": np.add, "min": np.minimum, "max": np.maximum, "log_sum_exp": np.logaddexp}


class Scope:
    """The model on some rows, at some values of its parameters.

    It cannot read states: `numeric.states` has the scopes that can.
    """

    def __init__(self, layout: Layout, rows: Rows, values: Values) -> None:
        self.layout, self.spec, self.rows, self.values = layout, layout.spec, rows, values
        self.draws = max((len(value) for value in values.values()), default=1)
        self.at: Array | slice = slice(None)
        self.size = rows.size
        self.cells: tuple[Scope, Array] | None = None
        """Where rows share an outcome's arguments: one row of each cell, and each row's cell."""
        self._cache: dict[ex.Expr, Array] = {}
        self._known: dict[ex.Expr, Array] = {}

    def value(self, expr: ex.Expr) -> Array:
        """NaN where something that it needs is missing."""
        found = self._cache.get(expr)
        if found is None:
            with np.errstate(all="ignore"):
                found = self._cache[expr] = self._compute(expr)
        return found

    def pin(self, expr: ex.Expr, value: Array) -> None:
        """Gives an expression a value, in place of the one that it would compute."""
        self._cache[expr] = value

    def afresh(self) -> Self:
        """The same, with nothing remembered or pinned."""
        fresh = copy.copy(self)
        fresh._cache, fresh._known, fresh.cells = {}, {}, None
        return fresh

    def by_row(self, expr: ex.Expr) -> Array:
        """The (rows,) values of an expression that needs no parameter."""
        return np.broadcast_to(self.value(expr), (1, self.size)).reshape(self.size)

    def known(self, *exprs: ex.Expr) -> Array:
        """Whether each row has every cell that the expressions need."""
        for expr in exprs:
            if expr not in self._known:
                self._known[expr] = self._is_known(expr)
        everywhere = np.ones((1, 1), dtype=bool)
        return functools.reduce(operator.and_, (self._known[e] for e in exprs), everywhere)

    def pin_known(self, expr: ex.Expr, where: Array) -> None:
        """As `pin`, for what `known` answers."""
        self._known[expr] = where

    def known_rows(self, exprs: Iterable[ex.Expr]) -> Array:
        """As `known`, in every draw: (rows,)."""
        return np.broadcast_to(self.known(*exprs).all(axis=0), (self.size,))

    def _is_known(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Total | ex.Column | ex.Once | ex.Subset) or (
            isinstance(expr, ex.Lag) and expr in self._cache
        ):
            return np.asarray(~np.isnan(self.value(expr)))
        if isinstance(expr, ex.Call) and expr.name == "ifelse":
            test, yes, no = expr.arguments
            is_open = self.spec.needs_parameter(test) or self.spec.reads_state(test) or test.dims
            if isinstance(test, ex.Offered) or not is_open:
                taken = np.where(self.value(test) != 0, self.known(yes), self.known(no))
                return np.asarray(self.known(test) & taken)
        if isinstance(expr, ex.Offered):
            return self.known()
        if isinstance(expr, Latent) and expr.is_outcome and expr.column in self.rows.slots:
            (column,), slots = expr.children, self.rows.slots[expr.column]
            is_true = self.known(column) & ~slots.is_only_measured(self.value(column), self.at)
            return np.asarray(is_true | (slots.place[self.at] >= 0))
        if isinstance(expr, ex.Chosen):
            index, *entries = expr.arguments
            known = self.known(index)
            for place, entry in enumerate(entries):
                if not self.known(entry).all():
                    known = known & (self.known(entry) | (self.places(expr) != place))
            return known
        return self.known(*self.spec.sources(expr))

    def places(self, expr: ex.Chosen) -> Array:
        """Which entry each row means, from 0; NaN if it names no level."""
        levels = self.spec.dimensions[expr.dimension] or ()
        return self.rows.places(self.value(expr.arguments[0]), levels)

    def _compute(self, expr: ex.Expr) -> Array:
        match expr:
            case ex.Number() | ex.Text():
                return np.full((1, 1), self.rows.code(expr.value))
            case ex.Column():
                return self.rows.columns[expr.name][:, self.at]
            case Latent():
                cells, slots = self.value(expr.children[0]), self.rows.slots.get(expr.column)
                return slots.true_values(expr, cells, self.at, self.values) if slots else cells
            case ex.Total():
                return self.rows.totals[expr][:, self.at]
            case ex.Call():
                return FUNCTIONS[expr.name].numpy(*map(self.value, expr.arguments))
            case ex.Defined():
                return self.value(expr.arguments[0])
            case ex.Linear():
                return self._linear(expr.name)
            case ex.Estimate():
                return self.values[expr.name][:, None]
            case Process():
                x, where = map(self.value, expr.children)
                return expr.value(x, where, values=self.values)
            case Dot():
                basis = self._through(expr.factor.basis, expr.predictor, expr.factor)
                return _weighed(basis, self._stacked(expr.weights.entries))
            case Together():
                return np.stack(np.broadcast_arrays(*map(self.value, expr.arguments)))
            case ex.Each():
                return np.arange(float(self.spec.size(expr.dims)))[:, None, None]
            case ex.Reduce(name="mean"):
                return np.asarray(self.value(expr.arguments[0]).mean(axis=0))
            case ex.Reduce():
                return np.asarray(_REDUCTIONS[expr.name].reduce(self.value(expr.arguments[0])))
            case ex.Pick():
                entries = self._entries(expr)
                size = self.spec.size(expr.dims) if len(entries) == 1 else len(entries)
                return np.broadcast_to(entries, (size, *entries.shape[1:]))
            case ex.Chosen():
                return self._chosen(expr)
            case ex.Offered():
                offer, *earlier = expr.arguments
                is_new = (self.value(offer) != self.value(other) for other in earlier)
                return np.asarray(functools.reduce(operator.and_, is_new, self.known(offer)) * 1.0)
            case ex.Standardized():
                centre, spread = self.layout.encoding.constants[written(expr)]
                return (self.value(expr.arguments[0]) - centre) / spread
            case ex.Coded():
                return self._coded(expr)
            case ex.Probabilities():
                return self._probabilities(expr)
            case ex.Once():
                return np.where(self.rows.firsts[expr.outcome][None, self.at], 1.0, np.nan)
            case ex.Subset():
                return np.where(np.abs(self.value(expr.arguments[0])) > 0, 1.0, np.nan)
            case ex.Fastest():
                return self._fastest(expr)[None, self.at]
        assert isinstance(expr, ex.Position) and self.rows.order, expr
        return self.rows.order.position[None, self.at].astype(float)

    def _entries(self, expr: ex.Pick | ex.Chosen) -> Array:
        return np.stack(np.broadcast_arrays(*map(self.value, expr.arguments[1:])))

    def _chosen(self, expr: ex.Chosen) -> Array:
        entries, places = self._entries(expr), self.value(self.spec.place_of(expr)) - 1
        draw, row = np.arange(entries.shape[1])[:, None], np.arange(entries.shape[2])
        found = entries[np.nan_to_num(places).astype(int), draw, row]
        return np.where(np.isnan(places), np.nan, found)

    def _coded(self, expr: ex.Coded) -> Array:
        values = self.value(expr.arguments[0])
        places = self.rows.places(values, expr.levels)
        strange = np.unique(values[np.isnan(places) & ~np.isnan(values)])
        if strange.size:
            raise StangenError(
                f"{written(expr)} holds {listing(map(label, self.rows.levels_of(strange)))}, "
                "which the model has no level for.",
                expr.span,
                f"Its levels are {listing(map(label, expr.levels))}. If that marks a missing "
                "cell, list it in stangen.read(data, missing=...), or with --missing in the shell.",
            )
        return places + expr.first

    def _probabilities(self, expr: ex.Probabilities) -> Array:
        values = self.value(expr.arguments[0])
        totals = np.broadcast_to(values.sum(axis=0), (values.shape[1], self.size))
        is_off = np.isfinite(totals) & (np.abs(totals - 1) > limits.SUM_ERROR)
        if is_off.any():
            rows = np.arange(self.rows.size)[self.at][is_off.any(axis=0)]
            raise StangenError(
                f"These probabilities do not add up to 1 over the {len(values)} levels: on "
                f"{row_listing(rows[:1])} they can come to {totals.T[is_off.T][0]:.6g}.",
                expr.span,
                "Make one of them what the others leave, as in 1 - p1 - p2."
                if all(isinstance(e, ex.Pick) for e in algebra.branches(expr.arguments[0]))
                else f"A lapse gives each level lapse/{len(values)}. Write softmax(x) for logits, "
                "and x/sum(x) for amounts that are to be rescaled.",
            )
        return values

    def _fastest(self, expr: ex.Fastest) -> Array:
        """A cell that the training data lacked gets the fastest of all."""
        cells = self.layout.encoding.fastest.get(written(expr), [])
        learned = {tuple(cell[:-1]): float(cell[-1]) for cell in cells}
        index, found = self.rows.combinations(expr.cells)
        overall = min(learned.values(), default=np.nan)
        return np.array([*(learned.get(cell, overall) for cell in found), np.nan])[index]

    def level_places(self, predictor: str, factor: Factor) -> Array:
        """Each row's level of a factor, from 0; -1 if it is missing or unseen."""
        places = self.rows.places(self.value(factor.expr), self._learned(predictor, factor))
        return np.nan_to_num(places, nan=-1).astype(int)

    def lookup_places(self, predictor: str, term: Term) -> Array:
        """For a product of lookups, the column in which each row has its 1, from 0.

        It is one past the last on a row that has none, and -1 where a level is missing.
        """
        found, width = np.zeros((1, 1), dtype=int), 1
        is_missing = is_reference = np.zeros((1, 1), dtype=bool)
        for factor in term:
            places, skipped = self.level_places(predictor, factor), int(not factor.every_level)
            is_missing, is_reference = is_missing | (places < 0), is_reference | (places < skipped)
            found = found + width * (places - skipped)
            width *= len(self._learned(predictor, factor)) - skipped
        return np.where(is_missing, -1, np.where(is_reference, width, found))

    def term_columns(self, predictor: str, term: Term) -> Array:
        """A term's columns at these values of the parameters: (draws, rows, columns)."""
        if not (shapes := self.layout.shapes(predictor, term)):
            return self._product(predictor, term)
        by_column = np.stack(np.broadcast_arrays(*map(self.value, shapes)), axis=-1)
        return np.asarray(self._product(predictor, data_factors(term)) * by_column)

    @np.errstate(invalid="ignore")
    def design(self, predictor: str, term: Term) -> Array:
        """A term's (rows, columns) design matrix, with any estimated shape at a typical one."""
        columns = self._product(predictor, term)[0]
        return np.broadcast_to(columns, (self.size, columns.shape[1]))

    def basis(self, dot: Dot) -> Array:
        """(rows, columns)."""
        columns = self._through(dot.factor.basis, dot.predictor, dot.factor)[0]
        return np.broadcast_to(columns, (self.size, columns.shape[1]))

    def _product(self, predictor: str, term: Term) -> Array:
        product = np.ones((1, 1, 1))
        for factor in term:
            columns = self._through(factor.columns, predictor, factor)
            outer = columns[..., :, None] * product[..., None, :]
            product = outer.reshape(*outer.shape[:2], outer.shape[2] * outer.shape[3])
        return product

    def _through(
        self, expand: Callable[[Array, Learned], Array], predictor: str, factor: Factor
    ) -> Array:
        """A factor's columns or basis on these rows; NaN where its value is missing."""
        learned = self._learned(predictor, factor)
        if isinstance(factor.expr, Together):
            return expand(np.moveaxis(self.value(factor.expr), 0, -1), learned)
        if not factor.has_levels:
            return expand(self.value(factor.expr), learned)
        by_level = _with_missing(expand(np.arange(len(learned)), learned), axis=0)
        return np.asarray(by_level[self.level_places(predictor, factor)])

    def _learned(self, predictor: str, factor: Factor) -> Learned:
        return self.layout.learned(predictor, factor) or ()

    def _stacked(self, names: Iterable[str]) -> Array:
        return np.stack([self.values[name] for name in names], axis=-1)

    def _linear(self, name: str) -> Array:
        predictor = self.spec.predictors[name]
        total = self.value(predictor.body) if predictor.body else np.zeros((1, 1))
        for term in predictor.terms:
            if names := self.layout.coefficients[name, term]:
                total = total + self._term(name, term, self._stacked(names))
        total = sum(map(self.value, self.layout.addends(name)), total)
        columns: dict[Term, Array] = {}
        for effect, place in self.layout.effects_on(name):
            deviations = self.values[deviations_name(effect.group)][:, :, place]
            by_row = self._deviation(effect.group, deviations)
            if effect.term:
                if effect.term not in columns:
                    columns[effect.term] = self.term_columns(name, effect.term)
                by_row = by_row * columns[effect.term][..., effect.column]
            total = total + by_row
        return total

    def row_strata(self, group: Group) -> Array:
        """Each row's level of the factor that sets a group's sds, as `level_places` numbers it."""
        stratifier = self.layout.stratifier(group)
        assert stratifier
        return np.broadcast_to(self.level_places(*stratifier), (1, self.size)).ravel()

    def _deviation(self, group: Group, deviations: Array) -> Array:
        """Each row's, from (draws, levels); or from (draws, levels, strata), for new levels."""
        table, structure = _with_missing(deviations, axis=1), self.spec.structure(group)
        each = [
            np.minimum(self.rows.groups[m][self.at], deviations.shape[1]) for m in group.members
        ]
        if table.ndim == 3:
            return np.asarray(_with_missing(table, axis=2)[:, each[0], self.row_strata(group)])
        if not structure.weights:
            return np.asarray(table[:, each[0]])
        weighted = zip(structure.weights, each, strict=True)
        return np.asarray(sum(self.value(weight) * table[:, levels] for weight, levels in weighted))

    def _term(self, predictor: str, term: Term, coefficients: Array) -> Array:
        lookups = tuple(factor for factor in term if not factor.is_number)
        if lookups and all(factor.is_lookup for factor in lookups):
            draws = len(coefficients)
            table = _with_missing(np.column_stack([coefficients, np.zeros(draws)]), axis=1)
            found = table[np.arange(draws)[:, None], self.lookup_places(predictor, lookups)]
            numbers = (self.value(factor.expr) for factor in term if factor.is_number)
            return np.asarray(functools.reduce(operator.mul, numbers, found))
        if len(term) == 1 and term[0].is_categorical:
            levels = self._learned(predictor, term[0])
            coding = term[0].columns(np.arange(len(levels)), levels)
            by_level = _with_missing(coefficients @ coding.T, axis=1)
            draw = np.arange(len(by_level))[:, None]
            return by_level[draw, self.level_places(predictor, term[0])]
        return _weighed(self.term_columns(predictor, term), coefficients)


class WholeScope(Scope, ABC):
    """All of a table's rows. It is `states.TableScope`, for the modules which that imports."""

    @abstractmethod
    def subset(self, at: Array, *, alone: bool = False) -> Scope: ...


class PartScope(Scope):
    """Some of another scope's rows, with the values that it has or is given."""

    def __init__(self, whole: Scope, places: Array) -> None:
        super().__init__(whole.layout, whole.rows, whole.values)
        self.at = np.arange(whole.rows.size)[whole.at][places]
        self.draws, self.size, self._whole, self._places = whole.draws, places.size, whole, places

    def _compute(self, expr: ex.Expr) -> Array:
        return take_rows(self._whole.value(expr), self._places)

    def _is_known(self, expr: ex.Expr) -> Array:
        return take_rows(self._whole.known(expr), self._places)


def _weighed(columns: Array, weights: Array) -> Array:
    """(draws, rows, columns) by (draws, columns), with 1 for the draws of either."""
    if len(columns) == 1:
        return np.asarray(weights @ columns[0].T)
    return np.asarray((columns * weights[:, None, :]).sum(axis=-1))


def _with_missing(table: Array, *, axis: int) -> Array:
    """Adds a last entry of NaN, which the index -1 then reads."""
    shape = list(table.shape)
    shape[axis] = 1
    return np.concatenate([table, np.full(shape, np.nan)], axis=axis)


def take_rows(value: Array, at: Array) -> Array:
    return value if value.shape[-1] == 1 else value.take(at, axis=-1)
