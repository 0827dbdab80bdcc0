"""Reads columns by the types that a fit gave them: its own when it is loaded, and new rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stangen.errors import StangenError, listing
from stangen.ir.arrays import Array
from stangen.ir.replay import ColumnType
from stangen.ir.table import Level, Table, TableColumn
from stangen.ir.writing import label
from stangen.tables.cells import Cells, folded
from stangen.tables.missing import missing_words
from stangen.tables.spelling import number_in, twins


def replayed(table: Table, types: Mapping[str, ColumnType]) -> Table:
    """A fitted table, read by its recorded types, whatever the rules would now make of it."""
    columns = dict(table.columns)
    for name, then in types.items():
        now = columns[name]
        known = replace(now, kind=then.kind, levels=then.levels, doubt=None)
        if (now.kind, now.levels) != (then.kind, then.levels):
            values = like(name, now, known).values
            known = replace(known, values=values, merges=now.merges and known.kind != "text")
        columns[name] = known
    return replace(table, columns=columns, is_settled=True)


def like(name: str, new: TableColumn, fitted: TableColumn) -> TableColumn:
    """A column of new rows, as the fitted one was read. Unseen levels follow the known ones."""
    if new is fitted:
        return new
    if fitted.kind == "text":
        return _as_levels(name, new, fitted)
    if new.kind == "text":
        new = _as_numbers(name, new)
    present = new.values[~np.isnan(new.values)]
    if fitted.kind == "boolean" and not np.isin(present, (0, 1)).all():
        raise StangenError(
            f"The column '{name}' held true and false in the fitted data, and holds "
            f"{listing(map(label, np.unique(present)))} here.",
            fix="Code it in the same way in both.",
        )
    return new


def like_members(
    new: Mapping[str, TableColumn], fitted: Mapping[str, TableColumn], members: Iterable[str]
) -> dict[str, TableColumn]:
    """Of text columns that share their levels: a label may stand for one that another has."""
    found = {}
    levels = tuple(level for name in members if name in fitted for level in fitted[name].levels)
    for name in (name for name in new if fitted[name].kind == "text"):
        found[name] = like(name, new[name], with_levels(fitted[name], levels))
        levels = found[name].levels
    return found


def respells(new: TableColumn, fitted: TableColumn) -> bool:
    """New rows have 1.10, where they or the fitted rows also have 1.1, and all are numbers."""
    if fitted.kind != "number" or fitted.merges or not new.as_written:
        return False
    spelled = [as_labels(column) for column in (new, fitted) if column.as_written]
    words = [str(level) for column in spelled for level in column.levels]
    numbers = np.array([*map(number_in, words)], dtype=float)
    fractions = np.where(numbers % 1 > 0, numbers, np.nan)
    return new.merges or bool(twins(pa.array(words, pa.string()), fractions))


def as_labels(numbers: TableColumn) -> TableColumn:
    """A column of numbers as they were written, in the order of their size."""
    labels = numbers.as_written() if numbers.as_written else _spelled(numbers)
    there = ~np.isnan(numbers.values)
    places, first = np.unique(labels.values[there].astype(int), return_index=True)
    order = places[np.argsort(numbers.values[there][first], kind="stable")]
    trimmed = [str(level).strip() for level in labels.levels]
    labels = with_levels(replace(labels, levels=tuple(trimmed)), (trimmed[i] for i in order))
    return replace(labels, codes=True)


def with_levels(column: TableColumn, levels: Iterable[Level]) -> TableColumn:
    """A text column with its levels in another order. Any that are left out become missing."""
    places = {level: place for place, level in enumerate(dict.fromkeys(levels))}
    values = _taken([places.get(level, np.nan) for level in column.levels], column.values)
    return replace(column, values=values, levels=tuple(places))


def _taken(each: list[float], places: Array) -> Array:
    return np.asarray(np.array([*each, np.nan])[np.nan_to_num(places, nan=-1).astype(int)])


def _spelled(column: TableColumn) -> TableColumn:
    numbers = np.unique(column.values[~np.isnan(column.values)])
    words = [str(bool(v)) if column.kind == "boolean" else label(v) for v in numbers.tolist()]
    places = np.where(np.isnan(column.values), np.nan, np.searchsorted(numbers, column.values))
    return TableColumn("text", places, tuple(words))


def _as_numbers(name: str, new: TableColumn) -> TableColumn:
    words = [str(level) for level in new.levels]
    are_digits = all(word.strip().isdecimal() and len(word) < 16 for word in words)
    typed = Cells(name, pa.array(words, pa.string())).column()
    if typed.kind == "text" and not are_digits:
        raise StangenError(
            f"The column '{name}' held numbers in the fitted data, and holds text here: "
            f"{listing(map(repr, words), most=5)}.",
            fix=new.doubt[1] if new.doubt else "Code it in the same way in both.",
        )
    numbers = [*map(float, words)] if are_digits else typed.values.tolist()
    return TableColumn("number", _taken(numbers, new.values))


def _as_levels(name: str, new: TableColumn, fitted: TableColumn) -> TableColumn:
    known = [str(level) for level in fitted.levels]
    is_written = new.kind == "text" or new.as_written is not None
    if new.as_written:
        new = new.as_written()
    elif not is_written:
        is_number, new = new.kind == "number", _spelled(new)
        if is_number and new.levels and not any(number_in(v) is not None for v in known):
            raise StangenError(
                f"The column '{name}' held text in the fitted data, and holds numbers here.",
                fix="Code it in the same way in both.",
            )
    levels = {level: place for place, level in enumerate(known)}
    unseen = [str(level) for level in new.levels if level not in levels]
    unsure = unseen if is_written else [str(level) for level in new.levels]
    meant = _meant(name, unsure, known, is_written=is_written) if unsure else {}
    is_numeric = fitted.codes or all(number_in(level) is not None for level in known)
    absent = {*missing_words(unseen)} if is_numeric else {w for w in unseen if w.strip() == "NA"}
    each = [
        np.nan if word in absent else levels.setdefault(meant.get(word, word), len(levels))
        for word in map(str, new.levels)
    ]
    return replace(fitted, values=_taken(each, new.values), levels=tuple(levels), as_written=None)


def _meant(name: str, unseen: list[str], known: list[str], *, is_written: bool) -> dict[str, str]:
    """The known level that an unseen one stands for: s11 for S11, and 08 for 8.

    1.1 stands for 1.10 only if it came as a number, and so with no spelling of its own.
    """

    def by_text(words: list[str]) -> list[object]:
        return list(folded(pa.array(words, pa.string())).to_pylist())

    def by_number(words: list[str]) -> list[object]:
        numbers = map(number_in, words)
        return [
            x if x is not None and abs(x) < 1e15 and (x.is_integer() or not is_written) else word
            for word, x in zip(words, numbers, strict=True)
        ]

    meant: dict[str, str] = {}
    for key in (by_text, by_number) if is_written else (by_number, by_text):
        alike: dict[object, list[str]] = {}
        for level, each in zip(known, key(known), strict=True):
            alike.setdefault(each, []).append(level)
        for word, each in zip(unseen, key(unseen), strict=True):
            if word not in meant and (found := alike.get(each)):
                if len(found) > 1:
                    raise StangenError(
                        f"'{name}' is {word!r} here, which could be the fitted level "
                        f"{listing(map(repr, found), last='or')}.",
                        fix="Write it as text, exactly as in the fitted data.",
                    )
                meant[word] = found[0]
    return meant
