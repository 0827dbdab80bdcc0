"""A density that the user wrote, in NumPy. All but its formulas comes from numerical integration.

That the density integrates to 1 is both what it must be checked for, and the proof that the
integration missed nothing. So no draw or mean is given without that check.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Family
from stangen.ir.symbols import Symbol
from stangen.library.distributions import quantiles
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.quadrature import Integral, integrate
from stangen.library.distributions.summation import Sum, add_up

Table = Integral | Sum
"""The cumulated mass and the moments of some distributions, from which all else is read."""
Tables = Iterable[tuple[Array, Table, Array]]
"""Some of the distinct distributions, a table, and their places in it."""

TOLERANCE = 1e-5
"""How far a total may be from 1, and a written CDF from the integral of its density."""
_ATTEMPTS = ((2048, 2**9, False), (128, 2**14, True), (4, 2**20, True))
"""How many distributions at a time, how many terms of a sum, and whether to scan for peaks."""
_BULK, _TAILS = 0.1, 1e-12
"""The least mass to resolve: for draws and means, and for quantiles."""
_AT_ONCE, _MOST_VALLEYS = 8192, 6
_CANCELS = 1e9
"""The size of the terms whose sum is too rough to be judged."""


class IntegrationError(StangenError):
    """A density could not be integrated, so it may be right or wrong."""


class DensityError(StangenError):
    """A density does not integrate to 1, or its CDF is another's."""


class Custom(Derived):
    def __init__(self, family: Family, arguments: Mapping[str, Array]) -> None:
        super().__init__(family, arguments)
        assert family.written
        self.written = family.written
        self.shape = np.broadcast_shapes(*map(np.shape, arguments.values()))

    def log_cdf(self, y: Array) -> Array:
        if self.family.has_cdf:
            return super().log_cdf(y)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self._cdf(y)))

    def log_ccdf(self, y: Array) -> Array:
        if self.family.has_cdf:
            return super().log_ccdf(y)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log1p(-self._cdf(y)))

    def _cdf(self, y: Array) -> Array:
        return self._each(y - self._shift, self._fine_tables, lambda table: table.cdf)

    @np.errstate(all="ignore")
    def quantile(self, u: Array) -> Array:
        y = self._shift + self._each(u, self._fine_tables, lambda table: table.quantile)
        if not self.family.has_cdf:
            return np.asarray(y)
        # Truncation may leave only a far tail, which the written CDF reaches and no table does.
        is_far = np.broadcast_to((u > 0) & (u < _TAILS), y.shape) & ~np.isnan(y)
        if is_far.any():
            far = {n: np.broadcast_to(x, y.shape)[is_far] for n, x in self.arguments.items()}
            shares, y = np.broadcast_to(u, y.shape)[is_far], np.array(y)
            y[is_far] = quantiles.bisect_quantile(Derived(self.family, far), shares)
        return np.asarray(y)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        tables = self._tables(0, _BULK)
        return self._shift + self._each(rng.random(shape), tables, lambda table: table.quantile)

    def mean(self) -> Array:
        return self._shift + self._summary(1, lambda t: t.centre + t.moments[0] / t.total)

    def variance(self) -> Array:
        return self._summary(2, lambda t: t.moments[1] / t.total - (t.moments[0] / t.total) ** 2)

    @np.errstate(all="ignore")
    def rough_points(self) -> list[Array]:
        index = self._distinct[1]
        found = np.full((_MOST_VALLEYS, index.max(initial=-1) + 2), np.nan)
        for cells, table, places in () if self.family.support.is_discrete else self._kept_tables:
            found[:, cells] = _valleys(*table.steps())[:, places]
        valleys = [values[index] for values in found if not np.isnan(values).all()]
        return [self._shift + y for y in (*valleys, *map(self.value, self.written.kinks))]

    def check(self) -> bool:
        """Raises what a draw would. False if the density is not a number for any arguments."""
        return bool([cells for cells, _, _ in self._tables(0, _BULK)])

    @np.errstate(all="ignore")
    def check_interval(self, start: float, end: float, stated: float) -> None:
        """Raises unless `stated`, by the written CDF, is log P(start < Y <= end). The arguments
        are one number each."""

        def log_density(y: Array, _: Array) -> Array:
            return np.broadcast_to(self.value(self.formulas.log_density, y=y) - stated, np.shape(y))

        is_count = self.family.support.is_discrete
        first = np.floor(start) + 1 if is_count else start
        ends = np.maximum([first], self.lower), np.minimum([end], self.upper)
        marks = np.reshape([self.value(kink) for kink in self.written.kinks], (-1, 1))
        table: Table
        if is_count:
            table = add_up(log_density, *ends, marks, powers=0, terms=2**14, scan=False)
        else:
            table = integrate(log_density, *ends, marks, powers=0, least_mass=_BULK, scan=False)
        if table.doubt[0] < TOLERANCE < abs(table.total[0] - 1) / 2:
            raise DensityError(
                f"cdf= has lost its digits{self._where(0)}: from {start:g} to {end:g} it gives "
                f"{np.exp(stated):.6g}, and the density {np.exp(stated) * table.total[0]:.6g}.",
                self.written.cdf_span,
                "Truncation or censoring needs that far tail. Write the CDF as 1 - ... for an "
                "upper tail, and with -expm1(...), Phi(...) or inv_logit(...) for both.",
            )

    @cached_property
    def _distinct(self) -> tuple[dict[str, Array], Array]:
        """Each distinct set of arguments, and which of them each cell has: -1 if one is missing."""
        size = int(np.prod(self.shape))
        flat = [np.broadcast_to(x, self.shape).ravel() for x in self.arguments.values()]
        values = np.reshape(np.asarray(flat, dtype=float), (len(flat), size))
        known = np.flatnonzero(np.isfinite(values).all(axis=0))
        order = known[np.lexsort(values[:, known])] if flat else known
        is_new = np.ones(order.size, bool)
        is_new[1:] = np.diff(values[:, order]).any(axis=0)
        index = np.full(size, -1)
        index[order] = np.cumsum(is_new) - 1
        distinct = dict(zip(self.arguments, values[:, order[is_new]], strict=True))
        return distinct, index.reshape(self.shape)

    def _at(self, cells: Array) -> Derived:
        return Derived(self.family, {name: x[cells] for name, x in self._distinct[0].items()})

    @cached_property
    def _kept_tables(self) -> Tables:
        return list(self._tables(0, _TAILS))

    @property
    def _fine_tables(self) -> Tables:
        """An integral over quantiles asks for these many times. A sum's are too large to keep."""
        return self._tables(0, _TAILS) if self.family.support.is_discrete else self._kept_tables

    def _tables(
        self, powers: int, least_mass: float, cells: Array | None = None, attempt: int = 0
    ) -> Iterator[tuple[Array, Table, Array]]:
        """Those that do not come to 1 get a more thorough attempt, and after the last an error."""
        cells = np.arange(self._distinct[1].max(initial=-1) + 1) if cells is None else cells
        size, terms, scan = _ATTEMPTS[attempt]
        is_last = attempt == len(_ATTEMPTS) - 1 or (scan and not self.family.support.is_discrete)
        for start in range(0, cells.size, size):
            some = cells[start : start + size]
            table = self._table(some, powers, least_mass, terms, scan)
            is_whole = (abs(table.total - 1) < TOLERANCE) & (table.doubt < TOLERANCE)
            if is_whole.any():
                self._check_cdf(some, table, is_whole)
                yield some[is_whole], table, np.flatnonzero(is_whole)
            failed = np.flatnonzero(~is_whole)
            # Arguments outside their range, such as a negative scale, give no numbers at all.
            failed = failed[~self._is_undefined(some[failed], table.total[failed])]
            if failed.size and is_last:
                raise self._total_error(some, table, failed[0])
            # One goes alone, so that a wrong density is refused at once.
            for again in np.split(some[failed], [1]) if failed.size else ():
                yield from self._tables(powers, least_mass, again, attempt + 1)

    def _table(self, cells: Array, powers: int, least_mass: float, terms: int, scan: bool) -> Table:
        def log_density(y: Array, at: Array) -> Array:
            values = self._at(cells[at]).value(self.formulas.log_density, y=y)
            return np.broadcast_to(values, np.shape(y))

        each = self._at(cells)
        marks = [each.value(mark) for mark in (*self.written.peaks, *self.written.kinks)]
        # An argument is often a location, even where the formula does not show it.
        marks += list(each.arguments.values()) if scan else []
        lower, upper, *marks = np.broadcast_arrays(
            each.lower - each._shift, each.upper, *marks, cells
        )[:-1]
        ends, landmarks = (lower * 1.0, upper * 1.0), np.reshape(marks, (len(marks), cells.size))
        if self.family.support.is_discrete:
            return add_up(log_density, *ends, landmarks, powers=powers, terms=terms, scan=scan)
        return integrate(
            log_density, *ends, landmarks, powers=powers, least_mass=least_mass, scan=scan
        )

    @np.errstate(all="ignore")
    def _is_undefined(self, cells: Array, total: Array) -> Array:
        each = self._at(cells)
        lower, upper = each.lower - each._shift, each.upper
        inside = np.clip(np.array([-1e3, -1, 0.3, 2, 1e3])[:, None], lower, upper)
        tried = [*inside, *(np.clip(x, lower, upper) for x in (lower + 1, upper - 1))]
        tried.append(np.nan_to_num(np.add(lower, upper) / 2))
        is_undefined = total == 0
        for y in tried:
            is_inside = (y > lower) & (y < upper)
            is_undefined &= np.isnan(each.value(self.formulas.log_density, y=y)) | ~is_inside
        return np.asarray(is_undefined | (lower > upper))

    @np.errstate(all="ignore")
    def _summary(self, powers: int, of_table: Callable[[Table], Array]) -> Array:
        index = self._distinct[1]
        found = np.full(index.max(initial=-1) + 2, np.nan)
        for cells, table, places in self._tables(powers, _BULK):
            found[cells] = of_table(table)[places]
        return np.asarray(found[index])

    @np.errstate(all="ignore")
    def _each(
        self, x: Array, tables: Tables, method: Callable[[Table], Callable[[Array, Array], Array]]
    ) -> Array:
        """A method of each cell's table, at each cell's x."""
        x, index = np.broadcast_arrays(np.asarray(x, dtype=float), self._distinct[1])
        shape, x, index = x.shape, x.ravel(), index.ravel()
        order, found = np.argsort(index, kind="stable"), np.full(x.size, np.nan)
        ranked = index[order]
        for cells, table, places in tables:
            near = order[slice(*np.searchsorted(ranked, [cells[0], cells[-1] + 1]))]
            near = near[np.isin(index[near], cells) & ~np.isnan(x[near])]
            for start in range(0, near.size, _AT_ONCE):
                some = near[start : start + _AT_ONCE]
                found[some] = method(table)(x[some], places[np.searchsorted(cells, index[some])])
        return found.reshape(shape)

    @np.errstate(all="ignore")
    def _check_cdf(self, cells: Array, table: Table, is_whole: Array) -> None:
        if not self.family.has_cdf:
            return
        (y, mass), each = table.steps(), self._at(cells)
        stated = np.exp(each.value(self.formulas.log_cdf, y=y)) + np.zeros(y.shape)
        is_likely = (mass > TOLERANCE) & (mass < 1 - TOLERANCE)
        gaps = np.where(np.isnan(stated), is_likely, abs(stated - mass))
        gaps = np.where(is_whole & (y <= each.upper) & (is_likely | (gaps < np.inf)), gaps, 0)
        if gaps.max() > 2 * TOLERANCE:
            step, place = np.unravel_index(
                np.argmax(gaps + (gaps > 2 * TOLERANCE) * is_likely), gaps.shape
            )
            cdf = stated[step, place]
            found = "is not a probability" if np.isnan(cdf) else f"is {cdf:.5g}"
            raise DensityError(
                f"cdf= disagrees with the density{self._where(cells[place])}: at "
                f"{y[step, place]:.5g} it {found}, and the density gives {mass[step, place]:.5g}.",
                self.written.cdf_span,
                "It is the probability of a value at or below the outcome, and not its log.",
            )

    @np.errstate(all="ignore")
    def _total_error(self, cells: Array, table: Table, place: int) -> StangenError:
        total, where, span = table.total[place], self._where(cells[place]), self.written.span
        verb = "add up" if self.family.support.is_discrete else "integrate"
        each, centre = self._at(cells[place]), table.centre[place]
        is_known = table.doubt[place] < abs(total - 1) / 10 or total > 1e6
        if not is_known or _cancels(each, centre):
            return IntegrationError(
                f"This density could not be made to {verb} to 1{where}: it is too narrow, too "
                "rough or too extreme there to tell whether it does.",
                span,
                "Check its formula, lower= and upper=. Keep its terms as logs, and its parameters "
                "to plausible values with links and priors.",
            )
        size = "infinity" if total > 1e30 else "nearly 0" if total < 1e-5 else f"{total:.6g}"
        fix = "Include every term that normalizes it, and give its ends as lower= and upper=."
        log_densities = each.value(self.formulas.log_density, y=table.steps()[0][:, place])
        if total > 1e6 or not (log_densities < 0).any():
            fix += " custom() takes the log of the density."
        if not self.family.support.is_discrete:
            fix += " For counts, add discrete=true."
        cause = f"This density does not {verb} to 1 over {self.family.support.words}"
        return DensityError(f"{cause}: it comes to {size}{where}.", span, fix)

    def _where(self, cell: int) -> str:
        values = self._distinct[0]
        shown = [f"{p.meaning} is {values[p.name][cell]:.4g}" for p in self.family.parameters]
        return f" where {listing(shown, most=12)}" if shown else ""


def _valleys(y: Array, mass: Array) -> Array:
    """The middles of the steps that are lower than their neighbours, and far below a peak on
    each side."""
    height = np.nan_to_num(np.diff(mass, axis=0) / np.diff(y, axis=0))
    before, after = np.maximum.accumulate(height), np.maximum.accumulate(height[::-1])[::-1]
    is_low = (height < np.minimum(before, after) / 3) & (abs(mass[1:] - 0.5) < 0.5 - 1e-9)
    is_low[1:-1] &= (height[1:-1] < height[:-2]) & (height[1:-1] <= height[2:])
    middles = np.where(is_low, (y[:-1] + y[1:]) / 2, np.nan)
    padded = np.vstack([middles, np.full((_MOST_VALLEYS, y.shape[1]), np.nan)])
    return np.sort(padded, axis=0)[:_MOST_VALLEYS]


def _cancels(density: Derived, y: Array) -> bool:
    """Whether its log is what rounding leaves of terms that are far larger."""
    formula = density.formulas.log_density
    sums = (p for p in ex.parts(formula.expr) if isinstance(p, ex.Call) and p.name == "+")
    sizes = [abs(density.value(Symbol(term), y=y)) for total in sums for term in total.arguments]
    return bool(max(sizes, default=0) > _CANCELS * (1 + abs(density.value(formula, y=y)) / 1e3))
