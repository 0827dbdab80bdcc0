"""Steps states through a table's recorded history.

A step works on few numbers, so its time goes to Python. What it computes is therefore listed once,
and then run for each position. The sequences are ranked by length, so that those still running are
always the first ones, and a step's rows are a slice.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import State
from stangen.library.functions import FUNCTIONS
from stangen.numeric.scope import Scope

Slot = int
"""Where a value of the current step is kept."""


class Sweep:
    """One step as a list of NumPy operations on slots. `states.Memory` steps without a list."""

    def __init__(
        self, table: Scope, is_live: Callable[[ex.Expr], bool], step_scope: Callable[[Array], Scope]
    ) -> None:
        """What is live reads the states that are stepped. `step_scope` computes it on some rows."""
        order = table.rows.order
        assert order
        self._table, self._is_live, self._step_scope = table, is_live, step_scope
        self._ranked = np.argsort(-np.bincount(order.sequence), kind="stable")
        self._rows = np.lexsort((np.argsort(self._ranked)[order.sequence], order.position))
        self._ends = np.cumsum([len(step) for step in order.steps]).tolist()
        self._values: list[Array] = []
        self._slots: dict[ex.Expr, Slot] = {}
        self._inputs: list[tuple[Slot, Array]] = []
        self._operations: list[tuple[Slot, Callable[..., Array], Sequence[Slot]]] = []
        self._held: dict[str, _Held] = {}
        self._at = self._input(self._rows, is_ordered=True)

    def run(
        self, starts: Mapping[State, Array], reads: Sequence[ex.Read], *, is_complete: bool
    ) -> dict[ex.Expr, Array]:
        """The reads on every row, from each state's first values: (draws, sequences, cells)."""
        self._held = {state.name: _Held(start[:, self._ranked]) for state, start in starts.items()}
        draws = max(map(len, starts.values()))
        records = {}
        for read in reads:
            levels = [self._table.spec.size(read.dims)] if read.dims else []
            records[self._slot(read)] = np.empty((*levels, draws, self._rows.size))
        self._list_updates(starts, is_complete)
        self._step(records)
        back = np.argsort(self._rows)
        return {read: records[self._slot(read)].take(back, axis=-1) for read in reads}

    def _list_updates(self, states: Iterable[State], is_complete: bool) -> None:
        """All states step together: every value is computed before any is written."""
        writes = []
        for state in states:
            for read, update in state.updates:
                new = self._slot(update)
                if not is_complete:
                    old = self._input(np.full((1, 1), np.nan)) if state.is_lag else self._slot(read)
                    new = self._operation(np.where, self._known(state.steps), new, old)
                writes.append((self._held[state.name].write, self._cells(read), self._at, new))
        for write in writes:
            self._operation(*write)

    @np.errstate(all="ignore")
    def _step(self, records: Mapping[Slot, Array]) -> None:
        values = self._values
        for start, end in zip([0, *self._ends], self._ends, strict=False):
            for slot, whole in self._inputs:
                values[slot] = whole[..., start:end]
            for slot, function, arguments in self._operations:
                values[slot] = function(*[values[argument] for argument in arguments])
            for slot, record in records.items():
                record[..., start:end] = values[slot]

    def _input(self, whole: Array, *, is_ordered: bool = False) -> Slot:
        self._values.append(whole)
        if whole.shape[-1] > 1:
            ordered = whole if is_ordered else whole.take(self._rows, axis=-1)
            self._inputs.append((len(self._values) - 1, ordered))
        return len(self._values) - 1

    def _operation(self, function: Callable[..., Array], *arguments: Slot) -> Slot:
        self._values.append(np.empty(0))
        self._operations.append((len(self._values) - 1, function, arguments))
        return len(self._values) - 1

    def _slot(self, expr: ex.Expr) -> Slot:
        if expr not in self._slots:
            self._slots[expr] = self._listed(expr)
        return self._slots[expr]

    def _listed(self, expr: ex.Expr) -> Slot:
        if not self._is_live(expr):
            return self._input(self._table.value(expr))
        match expr:
            case ex.Defined():
                return self._slot(expr.arguments[0])
            case ex.Call():
                return self._operation(FUNCTIONS[expr.name].numpy, *map(self._slot, expr.arguments))
            case ex.Read() if expr.name in self._held:
                return self._operation(self._held[expr.name].read, self._cells(expr), self._at)
        return self._through_scope([expr], lambda scope: scope.value(expr))

    def _cells(self, read: ex.Read) -> Slot:
        cell, index = self._table.spec.cell_of(read), self._held[read.name].index
        if self._is_live(cell):
            return self._operation(index, self._slot(cell))
        return self._input(index(self._table.value(cell)))

    def _known(self, exprs: Sequence[ex.Expr]) -> Slot:
        """A lag is known where it has a value, which only stepping tells."""
        if any(self._is_live(expr) and self._table.spec.reads_lag(expr) for expr in exprs):
            return self._through_scope(exprs, lambda scope: scope.known(*exprs))
        return self._input(self._table.known(*exprs))

    def _through_scope(self, exprs: Sequence[ex.Expr], ask: Callable[[Scope], Array]) -> Slot:
        """The slow way, for what is no plain function of its arguments."""
        parts = self._table.spec.walk(exprs, history=False)
        reads = [part for part in parts if isinstance(part, ex.Read) and part.name in self._held]

        def compute(at: Array, *values: Array) -> Array:
            scope = self._step_scope(at)
            for read, value in zip(reads, values, strict=True):
                scope.pin(read, value)
            return ask(scope)

        return self._operation(compute, self._at, *map(self._slot, reads))


class _Held:
    """One state's current values."""

    def __init__(self, start: Array) -> None:
        self._values = np.ascontiguousarray(np.moveaxis(start, -1, 0))
        """(cells, draws, sequences). The last cell is what a missing index reads."""
        self._draws = np.arange(len(start))[:, None]
        self._sequences = np.arange(start.shape[1])

    def index(self, cells: Array) -> Array:
        return np.asarray(np.fmin(cells, len(self._values) - 1).astype(int))

    def _place(self, cells: Array, count: int) -> tuple[Array | slice, ...]:
        if cells.shape[-2:] == (1, 1):
            return cells[..., 0, 0], slice(None), slice(count)
        return cells, self._draws, self._sequences[:count]

    def read(self, cells: Array, at: Array) -> Array:
        return self._values[self._place(cells, len(at))]

    def write(self, cells: Array, at: Array, values: Array) -> Array:
        self._values[self._place(cells, len(at))] = values
        return values
