"""Keeps text, numbers and truth values apart, so that a column always means its own values."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np

from stangen.errors import StangenError, TextAsNumberError, listing, suggestion
from stangen.ir import expressions as ex
from stangen.ir.algebra import unnamed
from stangen.ir.table import Level, Table, TableColumn
from stangen.ir.writing import label, written
from stangen.library.functions import FUNCTIONS

Kind = Literal["number", "boolean", "text", "unknown"]

CODINGS_OF_TWO = ({0, 1}, {1, 2}, {-1, 1})
"""The numbers that usually stand for two options."""


def observed_levels(column: TableColumn) -> tuple[Level, ...]:
    """The values that occur, in the column's order of levels."""
    values = np.unique(column.values[~np.isnan(column.values)]).tolist()
    if column.kind == "text":
        return tuple(column.levels[int(value)] for value in values)
    present = set(values)
    return tuple(v for v in column.levels if v in present) if column.declared else tuple(values)


def is_alphabetical(column: TableColumn) -> bool:
    """pandas sorts a categorical's levels if none are listed. Digits may be in order by that."""
    is_meant = column.ordered or column.is_listed or column.level_codes
    if column.kind != "text" or not column.declared or is_meant:
        return False
    words = [str(level) for level in column.levels]
    numbers = [re.match(r"\d+", word) for word in words]
    if all(numbers):
        ranks = [int(number[0]) for number in numbers if number]
        if ranks == sorted({*ranks}):
            return False
    return words in (sorted(words), sorted(words, key=str.lower))


def _with_start(column: TableColumn, start: ex.Expr) -> TableColumn | None:
    """The values of a lag: its column's, and its start, which is the last level if it is new."""
    if not isinstance(start, ex.Number | ex.Text):
        return None
    levels = tuple(dict.fromkeys([*column.levels, start.value])) if column.levels else ()
    code = levels.index(start.value) if column.kind == "text" else start.value
    return replace(column, values=np.append(column.values, code), levels=levels)


def refuse_other_coding(column: ex.Expr, number: ex.Number, levels: tuple[Level, ...]) -> None:
    """`choice == 2` of a 0/1 column. Any other absent value may only be absent from these rows."""
    if set(levels) in CODINGS_OF_TWO and number.value in {0, 1, 2} - set(levels):
        raise StangenError(
            f"'{written(column)}' holds {listing(map(label, levels))}, so it is never "
            f"{label(number.value)}.",
            number.span,
            "Compare it with one of its values. If this one only happens not to occur, declare "
            "it by making the column a categorical.",
        )


class Kinds:
    """Tells what kind of value an expression has, from the table's columns."""

    def __init__(self, table: Table | None) -> None:
        self._columns = table.columns if table else {}
        self.is_settled = bool(table and table.is_settled)

    def column(self, expr: ex.Expr) -> TableColumn | None:
        inner = unnamed(expr)
        if isinstance(inner, ex.Lag):
            column = self.column(inner.of)
            return _with_start(column, unnamed(inner.start)) if column and inner.start else column
        return self._columns.get(inner.name) if isinstance(inner, ex.Column) else None

    def is_in_order(self, column: TableColumn | None) -> bool:
        """Whether a position says which of its levels is meant."""
        if column is None or column.kind != "text":
            return True
        return column.declared and (self.is_settled or not is_alphabetical(column))

    def of(self, expr: ex.Expr) -> Kind:
        inner = unnamed(expr)
        if isinstance(inner, ex.Column):
            column = self.column(inner)
            return column.kind if column else "unknown"
        if isinstance(inner, ex.Lag):
            kind = self.of(inner.of)
            is_truth = inner.start in (None, ex.Number(0.0), ex.Number(1.0))
            return (
                self.of(inner.start) if inner.start and kind == "boolean" and not is_truth else kind
            )
        if isinstance(inner, ex.Call) and inner.name == "ifelse":
            yes, no = map(self.of, inner.arguments[1:])
            return yes if yes == no or "text" in (yes, no) else "number"
        if isinstance(inner, ex.Call) and FUNCTIONS[inner.name].is_truth:
            return "boolean"
        return "text" if isinstance(inner, ex.Text) else "number"

    def check(self, call: ex.Call) -> None:
        if call.name in ("==", "!="):
            self._check_comparable(call, *call.arguments)
            self._check_comparable(call, *call.arguments[::-1])
        elif call.name in ("and", "or", "not"):
            for argument in call.arguments:
                self.require_truth(argument)
        elif call.name == "ifelse":
            self.require_truth(call.arguments[0])
            if {self.of(branch) for branch in call.arguments[1:]} >= {"text", "number"}:
                cause = "One branch of ifelse() is text and the other is a number."
                raise StangenError(cause, call.span, "Make both text, or both numbers.")
        else:
            for argument in call.arguments:
                self.require_number(argument)

    def require_number(self, expr: ex.Expr) -> None:
        if self.of(expr) != "text":
            return
        column, name = self.column(expr), written(expr)
        example = f'{name} == "{column.levels[0]}"' if column else 'side == "left"'
        fix = f"Compare a column with one of its levels, as in ({example}), which is 1 or 0."
        if column and column.codes:
            fix += " If its digits are amounts, convert the column to numbers."
        if column and column.level_codes:
            fix += (
                " Its levels are the file's value labels. For their codes, map the column by"
                f" data.attrs['level_codes'][{name!r}]."
            )
        shown = name if isinstance(expr, ex.Text) else f"'{name}'"
        raise TextAsNumberError(
            f"{shown} is text, so it cannot be used as a number.", expr.span, fix
        )

    def require_truth(self, expr: ex.Expr) -> None:
        self.require_number(expr)
        column = self.column(expr)
        if column is None:
            return
        levels = observed_levels(column)
        if not set(levels) <= {0, 1}:
            name = written(expr)
            raise StangenError(
                f"'{name}' is used as true or false, but it holds {listing(map(label, levels))}.",
                expr.span,
                f"Say which value counts as true: ({name} == {label(levels[-1])}).",
            )

    def _check_comparable(self, call: ex.Call, one: ex.Expr, other: ex.Expr) -> None:
        kinds, column = (self.of(one), self.of(other)), self.column(one)
        if kinds[1] == "boolean":
            self.require_truth(one)
        elif kinds == ("text", "number"):
            levels = f", with levels {listing(column.levels)}" if column else ""
            raise StangenError(
                f"{written(one)} is text{levels}, and {written(other)} is a number: they are "
                "never equal.",
                call.span,
                "Write a text level in quotes, and a number without.",
            )
        elif column and isinstance(other, ex.Number):
            refuse_other_coding(one, other, column.levels or observed_levels(column))
        elif column and isinstance(other, ex.Text) and other.value not in column.levels:
            fix = suggestion(other.value, map(str, column.levels), "levels")
            raise StangenError(
                f"'{written(one)}' has no level '{other.value}'.",
                other.span,
                fix if kinds[0] == "text" else "It holds numbers: leave out the quotes.",
            )
