"""A table, ready to evaluate a model on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.expressions import Column, Expr
from stangen.ir.groups import Group
from stangen.ir.latents import Latent
from stangen.ir.table import Level

Values = Mapping[str, Array]
"""Parameters by result name: (draws,), and (draws, levels, effects) for a group's deviations."""


@dataclass(frozen=True, eq=False)
class Order:
    """Where each row stands in its sequence."""

    sequence: Array
    position: Array
    """From 1."""
    steps: tuple[Array, ...]
    """The rows at each position. The first step lists the sequences in order."""

    @classmethod
    def of(cls, sequence: Array, position: Array) -> "Order":
        by_step = np.lexsort((sequence, position))
        steps = np.split(by_step, np.cumsum(np.bincount(position)[1:-1]))
        return cls(sequence, position, tuple(steps))

    @cached_property
    def ranked(self) -> Array:
        """All the rows: one sequence after another, each in order."""
        return np.lexsort((self.position, self.sequence))

    @cached_property
    def previous(self) -> Array:
        """The row before each. A sequence's first row has itself."""
        ranked, found = self.ranked, np.empty_like(self.ranked)
        found[ranked] = np.where(self.position[ranked] == 1, ranked, np.roll(ranked, 1))
        return found

    def last_position(self, among: Array) -> Array:
        """For each row, the position of the last of some rows in its sequence; 0 if none is."""
        last = np.zeros(self.sequence.max() + 1, dtype=int)
        np.maximum.at(last, self.sequence[among], self.position[among])
        return np.asarray(last[self.sequence])

    def take(self, at: Array) -> "Order":
        """Of some whole sequences."""
        return Order.of(np.unique(self.sequence[at], return_inverse=True)[1], self.position[at])


@dataclass(frozen=True, eq=False)
class Slots:
    """Where each row finds the true value of a column."""

    place: Array
    """Among its draws; -1 if it has none. Those of new rows follow the fitted ones."""
    recorded: Array
    """The cell that it is the true value of."""
    shift: float = 0.0
    """What a slope has added to the column."""
    is_unmodelled: Array | None = None
    """Rows asked about whose measurement has an error, but which lack a predictor of its value."""

    def take(self, at: Array) -> "Slots":
        lacks = None if self.is_unmodelled is None else self.is_unmodelled[at]
        return replace(self, place=self.place[at], recorded=self.recorded[at], is_unmodelled=lacks)

    def shifted(self, step: float) -> "Slots":
        return replace(self, recorded=self.recorded + step, shift=self.shift + step)

    def is_only_measured(self, cells: Array, at: Array | slice) -> Array:
        """Where some rows' cells give no true value. One that has been set is taken as true."""
        if self.is_unmodelled is None:
            return np.zeros((1, 1), dtype=bool)
        return np.asarray(self.is_unmodelled[at] & (cells == self.recorded[at]))

    def true_values(self, latent: Latent, cells: Array, at: Array | slice, values: Values) -> Array:
        """On some rows. Without draws, as for priors and the pilot: the cell, or a typical one."""
        cells = np.where(self.is_only_measured(cells, at), np.nan, cells)
        place, recorded = self.place[at], self.recorded[at]
        is_gap = np.isnan(cells) & np.isnan(recorded) & latent.is_outcome
        if latent.name not in values:
            seen = self.recorded[~np.isnan(self.recorded)]
            return np.where(is_gap & (place >= 0), seen.mean() if seen.size else np.nan, cells)
        true = values[latent.name][:, place] + self.shift
        return np.where((place >= 0) & (is_gap | (cells == recorded)), true, cells)

    def first_rows(self, least: int = 0) -> Array:
        """Of each slot, from that one on."""
        places, first = np.unique(self.place, return_index=True)
        return np.asarray(first[places >= least])


@dataclass(eq=False)
class Rows:
    """Columns as numbers, with what a model has derived from them: levels, order and totals."""

    size: int
    columns: dict[str, Array] = field(default_factory=dict)
    """Each (1, rows), with NaN where a cell is missing. Text is held as its `code`."""
    groups: dict[Group, Array] = field(default_factory=dict)
    """Each row's level, from 0; -1 if it has none. Unseen levels follow the learned ones. A group
    with multiple membership is here as its members."""
    unseen: dict[Group, list[tuple[Level, ...]]] = field(default_factory=dict)
    order: Order | None = None
    totals: dict[Expr, Array] = field(default_factory=dict)
    """The (1, rows) values of each `Total`."""
    firsts: dict[str, Array] = field(default_factory=dict)
    """For each outcome that is scored once a level, whether a row is the one that scores it."""
    settled: dict[Expr, Array] = field(default_factory=dict)
    """The values of expressions that need no parameter, once they have been computed."""
    slots: dict[str, Slots] = field(default_factory=dict)
    """For the columns of `mi` and `me`."""
    _codes: dict[str, float] = field(default_factory=dict)

    def take(self, at: Array) -> "Rows":
        """Some rows, which may repeat. If they are in sequences, they must be whole ones."""
        columns = {name: values[:, at] for name, values in self.columns.items()}
        groups = {group: index[at] for group, index in self.groups.items()}
        order = self.order.take(at) if self.order else None
        firsts = {name: is_first[at] for name, is_first in self.firsts.items()}
        return replace(
            self,
            size=len(at),
            columns=columns,
            groups=groups,
            totals={total: values[:, at] for total, values in self.totals.items()},
            order=order,
            firsts=firsts,
            slots={name: slots.take(at) for name, slots in self.slots.items()},
            settled={},
        )

    def recorded(self, parts: Iterable[Expr]) -> list[Array]:
        """Of those parts that it holds: columns, and an outcome's totals. Each is (rows,)."""
        held = {Column(name): values for name, values in self.columns.items()} | self.totals
        return [held[part][0] for part in parts if part in held]

    def code(self, level: Level) -> float:
        """A number is itself. Equal text gets equal codes, which no plausible number equals."""
        if isinstance(level, str):
            return self._codes.setdefault(level, -1e15 - len(self._codes))
        return level

    def levels_of(self, codes: Array) -> list[Level]:
        texts = {code: text for text, code in self._codes.items()}
        return [texts.get(code, code) for code in codes.tolist()]

    def codes_from(self, other: "Rows", codes: Array) -> Array:
        """Another table's codes, as this one codes the same values."""
        distinct, place = np.unique(codes, return_inverse=True)
        return np.array([self.code(level) for level in other.levels_of(distinct)])[place]

    def places(self, values: Array, levels: Sequence[Level]) -> Array:
        """Each value's place among the levels, from 0; NaN if it is not among them."""
        codes = np.array([self.code(level) for level in levels], dtype=float)
        if not codes.size:
            return np.full(np.shape(values), np.nan)
        order = np.argsort(codes)
        found = order[np.minimum(np.searchsorted(codes, values, sorter=order), len(codes) - 1)]
        return np.where(codes[found] == values, found, np.nan)

    def combinations(self, columns: Sequence[str]) -> tuple[Array, list[tuple[Level, ...]]]:
        """Each row's combination of the columns' values (-1 if one is missing), and their list."""
        index, first = distinct_rows([self.columns[name][0] for name in columns], self.size)
        parts = [self.levels_of(self.columns[name][0, first]) for name in columns]
        return index, list(zip(*parts, strict=True)) if columns else [()]


def alike_rows(columns: Iterable[Array], size: int) -> tuple[Array, Array]:
    """Numbers the distinct rows, and gives the first of each.

    NaN is one more value, since an offer, or a branch that is not taken, may be empty.
    """
    key, first = np.zeros(size, dtype=np.int64), np.zeros(min(size, 1), dtype=np.int64)
    for values in columns:
        levels, place = np.unique(values, return_inverse=True)
        _, first, key = np.unique(key * len(levels) + place, return_index=True, return_inverse=True)
    return key, first


def distinct_rows(columns: Sequence[Array], size: int) -> tuple[Array, Array]:
    """As `alike_rows`, but a row that holds NaN gets -1."""
    complete = np.ones(size, dtype=bool)
    for values in columns:
        complete &= ~np.isnan(values)
    kept, index = np.flatnonzero(complete), np.full(size, -1)
    index[kept], first = alike_rows((values[kept] for values in columns), kept.size)
    return index, kept[first]
