"""A family's formulas in NumPy, extended past the edges of its support."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family
from stangen.ir.symbols import Argument, Drawn, Symbol
from stangen.library.distributions import quantiles
from stangen.library.distributions.samplers import sample
from stangen.library.functions import FUNCTIONS

_NOT_PARAMETERS = ("y", "u", "dec", "late")


@dataclass(frozen=True, eq=False)
class ByCell:
    """A family's arguments once for each cell of rows that share them, and each row's cell."""

    arguments: Mapping[str, Any]
    place: Array


class Derived(Distribution):
    """The distribution that a family's formulas describe, without any point masses."""

    def __init__(self, family: Family, arguments: Mapping[str, Array]) -> None:
        self.family, self.formulas, self.arguments = family, family.formulas, arguments
        self._known: dict[str | ex.Expr, Any] = {"pi": np.pi, "zeros": 0.0}
        for name, symbol in zip(family.arguments, family.stan_arguments, strict=True):
            self._known[symbol] = arguments[name]
        self._cells: tuple[Derived, Array] | None = None
        formulas, support = family.formulas, family.support
        self._shift = self.value(formulas.shift) if formulas.shift else 0.0
        self.lower = self._shift + (self.value(formulas.lower) if formulas.lower else support.lower)
        self.upper = self.value(formulas.upper) if formulas.upper else support.upper

    def share_terms(self, cells: ByCell) -> None:
        """From now on, what the parameters alone settle is computed once for each cell."""
        self._cells = Derived(self.family, cells.arguments), cells.place

    @np.errstate(all="ignore")
    def value(self, formula: Symbol | None, **given: object) -> Array:
        """A formula at the parameters, and at any `y`, `u`, or `rng` and `size` that it needs."""
        if formula is None:
            raise TypeError(f"The {self.family.name} family has no such formula.")
        return np.asarray(self._evaluate(formula.expr, {**self._known, **given}))

    def _evaluate(self, expr: ex.Expr, values: dict[Any, Any]) -> Any:
        match expr:
            case ex.Number(number):
                return number
            case Argument(name):
                return values[name]
            case _ if self._cells and _is_of_parameters(expr):
                if expr not in self._known:
                    cells, place = self._cells
                    found = cells._evaluate(expr, cells._known)
                    is_by_cell = np.ndim(found) > 1 and found.shape[-1] > 1
                    self._known[expr] = found.take(place, axis=-1) if is_by_cell else found
                return self._known[expr]
            case ex.Defined(_, (term,)):
                if expr not in values:
                    values[expr] = self._evaluate(term, values)
                    if _is_of_parameters(expr):
                        self._known[expr] = values[expr]
                return values[expr]
            case ex.Call("+", (left, ex.Call("negate", (right,)))):
                return self._evaluate(left, values) - self._evaluate(right, values)
        assert isinstance(expr, ex.Call | Drawn), expr
        arguments = [self._evaluate(argument, values) for argument in expr.arguments]
        if isinstance(expr, Drawn):
            return sample(expr.name, values["rng"], arguments, values["size"])
        return FUNCTIONS[expr.name].numpy(*arguments)

    def log_density(self, y: Array) -> Array:
        y = np.asarray(y, dtype=float)
        is_under = y < self.lower if self.family.is_closed("lower") else y <= self.lower
        is_over = y > self.upper if self.family.is_closed("upper") else y >= self.upper
        impossible = is_under | is_over | np.isinf(y)
        if self.family.support.is_discrete:
            impossible = impossible | (y > np.floor(y))
        inside = self.value(self.formulas.log_density, y=y - self._shift)
        return np.where(impossible, -np.inf, inside)

    def log_cdf(self, y: Array) -> Array:
        return self._log_tail(self.formulas.log_cdf, y, before=-np.inf, after=0.0)

    def log_ccdf(self, y: Array) -> Array:
        return self._log_tail(self.formulas.log_ccdf, y, before=0.0, after=-np.inf)

    def _log_tail(self, formula: Symbol | None, y: Array, *, before: float, after: float) -> Array:
        is_discrete = self.family.support.is_discrete
        y = np.floor(y, dtype=float) if is_discrete else np.asarray(y, dtype=float)
        is_before = y < self.lower if is_discrete else y <= self.lower
        inside = np.minimum(self.value(formula, y=y - self._shift), 0)
        return np.where(is_before, before, np.where(y >= self.upper, after, inside))

    def quantile(self, u: Array) -> Array:
        if self.formulas.quantile:
            return self._shift + self.value(self.formulas.quantile, u=u)
        if self.family.support.is_discrete:
            return quantiles.count_quantile(self, u, self.lower, self.upper)
        if self.family.has_heavy_tail:
            return quantiles.time_quantile(self, u, self.lower)
        if self.formulas.sd:
            sd = self.value(self.formulas.sd)
            return quantiles.newton_quantile(self, u, sd, self.lower, self.upper)
        return quantiles.bisect_quantile(self, u)

    def mean(self) -> Array:
        parameters = (self.arguments[parameter.name] for parameter in self.family.parameters)
        mean, *_ = np.broadcast_arrays(self.value(self.formulas.mean), *parameters)
        return np.asarray(self._shift + mean)

    def variance(self) -> Array | None:
        return self.value(self.formulas.variance) if self.formulas.variance else None

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        if self.formulas.draw:
            return self._shift + self.value(self.formulas.draw, rng=rng, size=shape)
        return super().draw(rng, shape)


@cache
def _is_of_parameters(term: ex.Expr) -> bool:
    """Whether the parameters alone settle it, so that it can be kept between calls."""
    return not any(
        isinstance(part, Drawn) or (isinstance(part, Argument) and part.name in _NOT_PARAMETERS)
        for part in ex.parts(term)
    )
