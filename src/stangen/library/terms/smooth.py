"""`s(x)` and `t2(x, z)`: penalized smooths, split as brms splits them.

What the penalty leaves alone, such as a straight line, gets plain coefficients. Each block of
penalized columns gets weights that are normal with an estimated sd, `sds_`.
"""

import functools
import math
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir import algebra
from stangen.ir.arrays import Array
from stangen.ir.expressions import Estimate
from stangen.ir.terms import Dot, Expansion, Factor, Learned, TermCall
from stangen.ir.variables import Prior, Variable, scalar, vector_entries
from stangen.ir.writing import label, rounded, written
from stangen.library.terms.smooth_bases import Basis, cubic_spline, free_count, thin_plate
from stangen.library.terms.smooth_fitting import Curves, blocks, single, tensor

_T = TypeVar("_T")
_KINDS = {"tp": "thin plate", "cr": "cubic", "cc": "cyclic cubic"}
_MOST_FUNCTIONS = 500
_PENALIZED = {1: 8, 2: 27, 3: 100}
"""By the number of variables, how many penalized functions `s` has unless `k` is given."""


@dataclass(frozen=True)
class Smooth(Factor):
    kinds: tuple[str, ...]
    """Of each margin. `s` has one margin, of all its variables, and `t2` one for each."""
    sizes: tuple[int, ...]
    knots: tuple[float, ...]
    """All of a cubic spline's, or a cycle's two ends, or none."""
    is_tensor: bool
    block: int = field(default=0, kw_only=True)
    """The one that `basis` gives."""

    expansion = "added"
    result_prefixes = ("sds_",)
    basis_meaning = "the penalized ones, as brms has them in Zs"

    @classmethod
    def read(cls, call: TermCall) -> Self:
        example = f"{call.function}(x, z, k=5), with up to three variables"
        call.takes(example, by_place=[], by_name=["by", "k", "bs", "knots"], variables=3)
        _require_kinds(call)
        expr, is_tensor = call.together(), call.function == "t2"
        margins = len(expr.arguments) if is_tensor else 1
        variables = len(expr.arguments) // margins
        kinds = _for_each(call, "bs", call.words("bs") or ("cr" if is_tensor else "tp",), margins)
        knots = _read_knots(call, kinds, variables)
        usual = 5 if is_tensor else _PENALIZED[variables] + free_count("tp", variables)
        given = call.constants("k") or (len(knots) if len(knots) > 2 else usual,)
        sizes = _for_each(call, "k", given, margins)
        _check_sizes(call, kinds, sizes, knots, variables)
        name, whole = f"{call.function}({call.subject})", tuple(map(int, sizes))
        return cls(name, expr, kinds, whole, knots, is_tensor, by=_read_by(call))

    @property
    def _is_centered(self) -> bool:
        """A curve that multiplies a number has a level of its own."""
        return not (self.by and self.by.is_number)

    @property
    def _free(self) -> list[int]:
        """Each margin's unpenalized functions."""
        variables = len(self.expr.children) // len(self.kinds)
        return [free_count(kind, variables) for kind in self.kinds]

    @property
    def fewest_values(self) -> int:
        return max(self.sizes)

    def fewer_values(self, count: int) -> str:
        if count < max(self._free) + 1 or (count < 4 and "cc" in self.kinds):
            return "With so few values, use a factor or a straight line."
        return f"Lower k, the number of functions that make up the curve: k={count}."

    @property
    def columns_meaning(self) -> str:
        return "the unpenalized ones, as brms has them in Xs"

    @property
    def _description(self) -> str:
        each = (f"{_KINDS[kind]} (k={k})" for kind, k in zip(self.kinds, self.sizes, strict=True))
        return f"{self.name} is a {' by '.join(each)} spline"

    def key(self, subject: str) -> str:
        options = [*self.kinds, *self.sizes, *self.knots, self._is_centered]
        return f"{'t2' if self.is_tensor else 's'}({subject}, {', '.join(map(str, options))})"

    def learn(self, x: Array) -> list[float]:
        x = x[np.lexsort(x.T)]  # so that not even rounding depends on the order of the rows
        for variable, values in zip(self.expr.children, x.T, strict=True):
            self._require_values(written(variable), values, 2)
        own = zip(self.kinds, self.sizes, np.split(x, len(self.kinds), axis=1), strict=True)
        margins = [self._margin(place, *each) for place, each in enumerate(own)]
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.is_tensor:
                curves = tensor(margins, x, is_centered=self._is_centered)
            else:
                curves = single(*margins[0], x, is_centered=self._is_centered)
        if not np.isfinite(curves.sizes).all():
            raise StangenError(
                f"The values of {self.name} are too unevenly spread for a curve with this k.",
                self.expr.span,
                "Check for outliers, take a log, or lower k.",
            )
        return curves.packed()

    def _require_values(self, name: str, values: Array, least: int) -> None:
        if (count := np.unique(values).size) < least:
            cause = f"{self.name} needs at least {least} different values of {name}"
            cause += f", and the data has {count}."
            raise StangenError(cause, self.expr.span, self.fewer_values(count))

    def _margin(self, place: int, kind: str, size: int, x: Array) -> tuple[Basis, Array]:
        name = written(self.expr.children[place])
        if x.shape[1] == 1:
            self._require_values(name, x, size)
        elif np.linalg.matrix_rank((x - x.mean(axis=0)) / x.std(axis=0), rtol=1e-8) < x.shape[1]:
            cause = f"The variables of {self.name} are collinear, so they span no surface."
            raise StangenError(cause, self.expr.span, "Leave one of them out.")
        if kind == "tp":
            return thin_plate(x, size)
        knots = self.knots if kind == "cc" or not self.is_tensor else ()
        if knots and kind == "cc" and (x.min() < knots[0] or x.max() > knots[-1]):
            raise StangenError(
                f"{name} runs from {rounded(x.min())} to {rounded(x.max())}, beyond the ends of "
                f"its cycle, {label(knots[0])} and {label(knots[-1])}.",
                self.expr.span,
                "Check the units, or bring the values within one cycle.",
            )
        if len(knots) == size:
            return cubic_spline(kind, x, np.array(knots))
        values = np.unique(np.append(x, knots))
        return cubic_spline(kind, x, np.quantile(values, np.linspace(0, 1, size)))

    def suffixes(self, learned: Learned | None) -> list[str]:
        return [f"[{place + 1}]" for place in range(math.prod(self._free) - self._is_centered)]

    def _curves(self, learned: Learned) -> Curves:
        return _unpacked(_ByIdentity(learned), self.kinds)

    def columns(self, x: Array, learned: Learned) -> Array:
        columns = self._curves(learned).unpenalized(x.reshape(-1, x.shape[-1]))
        return columns.reshape(*x.shape[:-1], columns.shape[1])[..., int(self._is_centered) :]

    def basis(self, x: Array, learned: Learned) -> Array:
        columns = self._curves(learned).block(x.reshape(-1, x.shape[-1]), self.block)
        return columns.reshape(*x.shape[:-1], columns.shape[1])

    def expand(self, predictor: str, name: str, learned: Learned | None) -> Expansion:
        every, variables, dots = blocks(len(self.kinds)), [], []
        for place, penalized in enumerate(every):
            end = f"[{place + 1}]" if len(every) > 1 else ""
            each = zip(self.kinds, self.sizes, self._free, penalized, strict=True)
            count = math.prod(k - (kind == "cc") - n if is_on else n for kind, k, n, is_on in each)
            unit = float(self._curves(learned).sizes[place]) if learned else math.nan
            sd, own = f"sds_{name}{end}", f"s_{name}{end}"
            meaning = f"how much {self.name} bends"
            if len(self.kinds) > 1:
                along = zip(self.expr.children, penalized, strict=True)
                meaning += f" along {listing(written(x) for x, is_on in along if is_on)}"
            spread = scalar(sd, meaning, lower=0, unit=unit)
            entries = tuple(f"{own}[{k + 1}]" for k in range(count))
            weights = Variable(
                own,
                vector_entries(entries),
                "interval",
                "weight",
                f"penalized weights of {self.name}",
                entries,
                default=Prior("normal", (0, Estimate(sd)), source="default"),
            )
            variables += [spread, weights]
            dots.append(Dot(predictor, replace(self, block=place), weights))
        return Expansion(tuple(variables), algebra.add(*dots), self._description)


@dataclass(frozen=True, eq=False)
class _ByIdentity:
    """A long list as a key. A cache that holds the key keeps the list, and so its id, alive."""

    numbers: Learned

    def __hash__(self) -> int:
        return id(self.numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.numbers is self.numbers


@functools.lru_cache(maxsize=32)
def _unpacked(learned: _ByIdentity, kinds: tuple[str, ...]) -> Curves:
    return Curves.unpacked(learned.numbers, kinds)


def _for_each(call: TermCall, option: str, given: tuple[_T, ...], count: int) -> tuple[_T, ...]:
    if len(given) not in (1, count):
        fix = "Give one." if count == 1 else f"Give one for all, or one for each of the {count}."
        raise call.error(option, f"{option} has {len(given)} entries.", fix)
    return given * (count // len(given))


def _read_by(call: TermCall) -> Factor | None:
    """As in mgcv, an ordered factor's first level gets no curve, so the others' are differences."""
    by = call.by()
    column = call.column(by.expr) if by and by.is_categorical else None
    return replace(by, every_level=False) if by and column and column.ordered else by


def _require_kinds(call: TermCall) -> None:
    for kind in call.words("bs"):
        if kind not in _KINDS:
            other = "For random effects, write a bar: (1 | g)."
            if kind in ("fs", "sz"):
                other = "For a curve for each level, write s(x, by=g) + (1 | g)."
            fix = f'The bases are "tp", "cr" and "cc". {other}'
            raise call.error("bs", f"stangen has no basis '{kind}'.", fix)


def _read_knots(call: TermCall, kinds: tuple[str, ...], variables: int) -> tuple[float, ...]:
    for kind in kinds:
        if kind != "tp" and variables > 1:
            fix = f'For a product of such splines, write t2({call.subject}, bs="{kind}").'
            raise call.error("bs", f"A {_KINDS[kind]} spline is of one variable.", fix)
    knots = call.constants("knots")
    is_cycle = len(knots) == 2 and "cc" in kinds
    if knots and not is_cycle and (call.function == "t2" or kinds == ("tp",) or len(knots) < 3):
        fix = 'It gives the two ends of a cycle, or all k knots of s() with bs="cr" or "cc".'
        raise call.error("knots", "knots does not apply here.", fix)
    if (np.diff(knots) <= 0).any():
        raise call.error("knots", "These knots do not rise.", "List them from lowest to highest.")
    return knots


def _check_sizes(
    call: TermCall,
    kinds: tuple[str, ...],
    sizes: tuple[float, ...],
    knots: tuple[float, ...],
    variables: int,
) -> None:
    for kind, size in zip(kinds, sizes, strict=True):
        least = 4 if kind == "cc" else free_count(kind, variables) + 1
        if size != int(size) or size < least:
            fix = f"Give a whole number, {least} or more."
            raise call.error("k", f"k cannot be {label(size)}.", fix)
    if (count := math.prod(sizes)) > _MOST_FUNCTIONS:
        cause = f"This smooth has {count:,.0f} functions. The limit is {_MOST_FUNCTIONS}."
        raise call.error("k", cause, "Lower k.")
    if len(knots) > 2 and sizes != (len(knots),):
        cause = f"k is {label(sizes[0])}, and there are {len(knots)} knots."
        raise call.error("k", cause, "Leave k out.")
