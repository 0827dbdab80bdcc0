"""Prints expressions whose leaves are Stan variables, as whole vectors or for one row."""

from collections.abc import Callable, Iterable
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


@dataclass(frozen=True, eq=False)
class Stored(ex.Expr):
    """A value that a Stan variable holds."""

    name: str
    level: Extent = REAL
    before: str = ""
    """Indices in front of the row's, as in q[cue[n]]."""
    after: str = ""
    """Indices behind it, as in r[level, 2]."""
    each: ex.Dims = ()
    """The dimensions that the loop variable k runs over, as in q[k, row]."""

    @property
    def dims(self) -> ex.Dims:
        return self.each


def level_of(expr: ex.Expr) -> Extent:
    levels = {part.level for part in ex.parts(expr) if isinstance(part, Stored)} - {REAL}
    return ROWS if len(levels) > 1 else next(iter(levels), REAL)


def unit_of(level: Extent) -> str:
    """For names, as in mu_by_row."""
    if isinstance(level, Group):
        return level.name
    return "cell" if isinstance(level, Cells) else "row"


def number(value: float) -> str:
    """Small whole numbers are plain; larger ones are real, so that products cannot overflow."""
    if value in (float("inf"), float("-inf")):
        return "positive_infinity()" if value > 0 else "negative_infinity()"
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e4 else repr(float(value))


def listed(values: Iterable[Any]) -> str:
    """A row vector, or a matrix."""
    return f"[{', '.join(listed(v) if np.ndim(v) else number(v) for v in values)}]"


def literal(values: Array) -> str:
    """A vector, or one number if all are the same."""
    return f"{listed(values)}'" if np.ptp(values) else number(values.flat[0])


@dataclass(frozen=True)
class Printer:
    group_index: Callable[[Group], str] = str
    level: Extent = ROWS
    at: str | None = None
    """An array of the rows that are meant, or with `one_row` the row itself; None for all."""
    one_row: bool = False
    k: str = "k"

    def text(self, expr: ex.Expr, at_least: int = 0) -> str:
        text, precedence = self._text(expr)
        return f"({text})" if precedence < at_least else text

    def _text(self, expr: ex.Expr) -> tuple[str, int]:
        if isinstance(expr, ex.Number):
            return number(expr.value), PRECEDENCE["negate"] if expr.value < 0 else ATOM
        level = level_of(expr)
        if isinstance(expr, Stored):
            return self._symbol(expr), ATOM
        assert isinstance(expr, ex.Call), expr
        if level not in (REAL, ROWS, self.level) and not self.one_row:
            whole = Printer(self.group_index, level, k=self.k).text(expr, ATOM)
            return f"{whole}[{self._index(level)}]", ATOM
        return self._call(expr)

    def _index(self, level: Extent) -> str | None:
        if level == self.level:
            return self.at
        rows = _taken(self.level.first, self.at) if isinstance(self.level, Cells) else self.at
        if isinstance(level, str):
            return rows
        return _taken(level.index if isinstance(level, Cells) else self.group_index(level), rows)

    def _symbol(self, variable: Stored) -> str:
        level = self.k if variable.each else ""
        index = None if variable.level == REAL else self._index(variable.level)
        if variable.after:
            index = index or ":"
        indices = [part for part in (variable.before, level, index, variable.after) if part]
        return f"{variable.name}[{', '.join(indices)}]" if indices else variable.name

    def _is_vector(self, expr: ex.Expr) -> bool:
        return not self.one_row and level_of(expr) != REAL

    def _truth(self, expr: ex.Expr, at_least: int) -> str:
        if isinstance(expr, ex.Call) and FUNCTIONS[expr.name].is_truth:
            return self.text(expr, at_least)
        return f"({self.text(expr, PRECEDENCE['+'])} != 0)"

    def _summand(self, term: ex.Expr) -> str:
        if isinstance(term, ex.Number) and term.value < 0:
            return f" - {number(-term.value)}"
        sign, value = ("-", term.children[0]) if is_negated(term) else ("+", term)
        return f" {sign} {self.text(value, PRECEDENCE['+'] + 1)}"

    def _call(self, call: ex.Call) -> tuple[str, int]:
        name, (first, *rest), stan = call.name, call.arguments, FUNCTIONS[call.name].stan
        level = PRECEDENCE.get(name, ATOM)
        if name == "+":
            return self.text(first, level) + "".join(map(self._summand, rest)), level
        if name in ("*", "/"):
            is_elementwise = self._is_vector(rest[0]) and (name == "/" or self._is_vector(first))
            left = self.text(first, level)
            if name == "/" and _is_integer(first) and _is_integer(rest[0]):
                left = f"1.0 * {left}"
            sign = f".{stan}" if is_elementwise else stan
            return f"{left} {sign} {self.text(rest[0], level + 1)}", level
        if name == "negate":
            return f"-{self.text(first, ATOM)}", level
        if name == "not":
            return f"!{self._truth(first, ATOM)}", PRECEDENCE["negate"]
        if name in ("and", "or"):
            return f"{self._truth(first, level)} {stan} {self._truth(rest[0], level + 1)}", level
        if FUNCTIONS[name].is_truth:
            return f"{self.text(first, level + 1)} {stan} {self.text(rest[0], level + 1)}", level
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
