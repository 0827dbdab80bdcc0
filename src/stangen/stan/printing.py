"""Prints expressions whose leaves are Stan variables, as whole vectors or for one row."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.writing import ATOM, PRECEDENCE, is_negated
from stangen.library.functions import FUNCTIONS


@dataclass(frozen=True)
class Cells:
    """Sets of rows that agree on all that some value depends on. The fields are Stan's names."""

    size: str
    index: str
    """Each row's cell."""
    first: str
    """One row of each cell."""


Extent = Group | Cells | str
"""What a value varies over: nothing (REAL), the levels of a group, some cells, or ROWS."""
REAL, ROWS = "real", "rows"
_TERNARY = 0
_CONSTANTS = {math.pi: "pi()", -math.pi: "-pi()"}


@dataclass(frozen=True, eq=False)
class Stored(ex.Expr):
    """A value that a Stan variable holds."""

    name: str
    extent: Extent = REAL
    before: str = ""
    """Indices in front of the row's, as in q[cue[n]]."""
    after: str = ""
    """Indices behind it, as in r[level, 2]."""
    each: ex.Dims = ()
    """The dimensions that the loop variable k runs over, as in q[k, row]."""

    @property
    def dims(self) -> ex.Dims:
        return self.each


def extent_of(expr: ex.Expr) -> Extent:
    extents = {part.extent for part in ex.parts(expr) if isinstance(part, Stored)} - {REAL}
    return ROWS if len(extents) > 1 else next(iter(extents), REAL)


def unit_of(extent: Extent) -> str:
    """For names, as in mu_by_row and mu_by_subject."""
    if isinstance(extent, Group):
        return extent.name
    return "cell" if isinstance(extent, Cells) else "row"


def number(value: float) -> str:
    """Small whole numbers are plain; larger ones are real, so that products cannot overflow."""
    if math.isinf(value):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    if float(value).is_integer() and abs(value) < 1e4:
        return str(int(value))
    return repr(float(value)).replace("e-0", "e-")


def finite_bounds(lower: float, upper: float) -> dict[str, str]:
    sides = {"lower": lower, "upper": upper}
    return {side: number(bound) for side, bound in sides.items() if math.isfinite(bound)}


def constrained(kind: str, options: Mapping[str, str]) -> str:
    """A type with its bounds, as in real<lower=0>, or with its offset and multiplier."""
    inside = ", ".join(f"{key}={value}" for key, value in options.items())
    return f"{kind}<{inside}>" if inside else kind


def as_truth(expr: ex.Expr) -> ex.Expr:
    """A test that holds where it is not 0."""
    is_truth = isinstance(expr, ex.Call) and FUNCTIONS[expr.name].is_truth
    return expr if is_truth else ex.call("!=", expr, ex.Number(0.0))


def log_sum_exp(terms: Iterable[str]) -> str:
    """Entry by entry, which Stan has only for two vectors at a time."""
    return functools.reduce("log_sum_exp({}, {})".format, terms)


def listed(values: Iterable[Any]) -> str:
    """A row vector, or a matrix."""
    return f"[{', '.join(listed(v) if np.ndim(v) else number(v) for v in values)}]"


def literal(values: Array) -> str:
    """A vector, or one number if all are the same."""
    return f"{listed(values)}'" if np.ptp(values) else number(values.flat[0])


@dataclass(frozen=True)
class Printer:
    """Writes a lowered expression over one extent. A variable of another is looked up there."""

    group_index: Callable[[Group], str] = str
    extent: Extent = ROWS
    at: str | None = None
    """An array of the rows that are meant, or with `one_row` the row itself; None for all."""
    one_row: bool = False
    k: str = "k"
    """The index along a value's dimensions."""

    def text(self, expr: ex.Expr, at_least: int = 0) -> str:
        text, precedence = self._text(expr)
        return f"({text})" if precedence < at_least else text

    def _text(self, expr: ex.Expr) -> tuple[str, int]:
        if isinstance(expr, ex.Number):
            text = _CONSTANTS.get(expr.value) or number(expr.value)
            return text, PRECEDENCE["negate"] if expr.value < 0 else ATOM
        extent = extent_of(expr)
        if isinstance(expr, Stored):
            return self._symbol(expr), ATOM
        assert isinstance(expr, ex.Call), expr
        if extent not in (REAL, ROWS, self.extent) and not self.one_row:
            whole = Printer(self.group_index, extent, k=self.k).text(expr, ATOM)
            return f"{whole}[{self._index(extent)}]", ATOM
        return self._call(expr)

    def _index(self, extent: Extent) -> str | None:
        if extent == self.extent:
            return self.at
        rows = _taken(self.extent.first, self.at) if isinstance(self.extent, Cells) else self.at
        if isinstance(extent, str):
            return rows
        return _taken(extent.index if isinstance(extent, Cells) else self.group_index(extent), rows)

    def _symbol(self, variable: Stored) -> str:
        entry = self.k if variable.each else ""
        index = None if variable.extent == REAL else self._index(variable.extent)
        if variable.after:
            index = index or ":"
        indices = [part for part in (variable.before, entry, index, variable.after) if part]
        return f"{variable.name}[{', '.join(indices)}]" if indices else variable.name

    def _is_vector(self, expr: ex.Expr) -> bool:
        return not self.one_row and extent_of(expr) != REAL

    def _truth(self, expr: ex.Expr, at_least: int) -> str:
        return self.text(as_truth(expr), at_least)

    def _summand(self, term: ex.Expr) -> str:
        if isinstance(term, ex.Number) and term.value < 0:
            return f" - {self.text(ex.Number(-term.value))}"
        sign, value = ("-", term.children[0]) if is_negated(term) else ("+", term)
        return f" {sign} {self.text(value, PRECEDENCE['+'] + 1)}"

    def _call(self, call: ex.Call) -> tuple[str, int]:
        name, (first, *rest), stan = call.name, call.arguments, FUNCTIONS[call.name].stan
        rank = PRECEDENCE.get(name, ATOM)
        if name == "+":
            return self.text(first, rank) + "".join(map(self._summand, rest)), rank
        if name in ("*", "/"):
            is_elementwise = self._is_vector(rest[0]) and (name == "/" or self._is_vector(first))
            left = self.text(first, rank)
            if name == "/" and _is_integer(first) and _is_integer(rest[0]):
                left = f"1.0 * {left}"
            sign = f".{stan}" if is_elementwise else stan
            return f"{left} {sign} {self.text(rest[0], rank + 1)}", rank
        if name == "negate":
            return f"-{self.text(first, ATOM)}", rank
        if name == "not":
            return f"!{self._truth(first, ATOM)}", PRECEDENCE["negate"]
        if name in ("and", "or"):
            return f"{self._truth(first, rank)} {stan} {self._truth(rest[0], rank + 1)}", rank
        if FUNCTIONS[name].is_truth:
            return f"{self.text(first, rank + 1)} {stan} {self.text(rest[0], rank + 1)}", rank
        if name == "ifelse":
            yes, no = (self.text(branch, _TERNARY + 1) for branch in rest)
            return f"{self._truth(first, _TERNARY + 1)} ? {yes} : {no}", _TERNARY
        if name == "^" and rest[0] == ex.Number(2.0):
            return f"square({self.text(first)})", ATOM
        match call:
            case ex.Call("log", (ex.Call("+", (ex.Number(1.0), ex.Call("negate", (share,)))),)):
                return f"log1m({self.text(share)})", ATOM
        arguments = [self.text(argument) for argument in call.arguments]
        return (stan.format(*arguments) if "{" in stan else f"{stan}({', '.join(arguments)})"), ATOM


def _taken(array: str, at: str | None) -> str:
    return f"{array}[{at}]" if at else array


def _is_integer(expr: ex.Expr) -> bool:
    """Whether Stan would take it for an int, and so divide it without the remainder."""
    if isinstance(expr, ex.Number):
        return "." not in number(expr.value) and "e" not in number(expr.value)
    if not isinstance(expr, ex.Call):
        return False
    if expr.name in ("+", "*", "negate", "abs", "ifelse"):
        values = expr.arguments[1:] if expr.name == "ifelse" else expr.arguments
        return all(map(_is_integer, values))
    return FUNCTIONS[expr.name].is_truth
