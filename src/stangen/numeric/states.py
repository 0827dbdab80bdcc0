"""Steps states along their sequences: all sequences and draws at once, one position at a time."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec, State
from stangen.numeric.chains import beliefs
from stangen.numeric.scope import Scope, WholeScope, take_rows
from stangen.numeric.sweeps import Sweep


def read_from(held: Array, scope: Scope, read: ex.Read) -> Array:
    """The values that a read means on a scope's rows, among all of its state's."""
    cell = scope.value(scope.spec.cell_of(read))
    held = np.broadcast_to(held, (*held.shape[:-1], scope.size))
    draw, row = np.arange(held.shape[1])[:, None], np.arange(scope.size)
    return np.where(np.isnan(cell), np.nan, held[np.nan_to_num(cell).astype(int), draw, row])


class TableScope(WholeScope):
    """All of a table's rows. A state is read as the observed history left it."""

    def subset(self, at: Array, *, alone: bool = False) -> Scope:
        """Some rows. If `alone`, nothing but states is computed for the other rows."""
        return StepScope(self, at, lambda expr: alone and not isinstance(expr, ex.Read), None)

    def _compute(self, expr: ex.Expr) -> Array:
        if expr in self.rows.settled:
            return self.rows.settled[expr]
        if isinstance(expr, ex.Belief):
            self._cache.update(beliefs(self, self.spec.outcome(expr.outcome)))
            return self._cache[expr]
        if not isinstance(expr, ex.Read):
            return super()._compute(expr)
        needs_parameter = self.spec.needs_parameter(expr)
        recorded = self._sweep(expr, needs_parameter)
        (self._cache if needs_parameter else self.rows.settled).update(recorded)
        return recorded[expr]

    def _is_known(self, expr: ex.Expr) -> Array:
        known, order = super()._is_known(expr), self.rows.order
        if isinstance(expr, ex.Lag) and order:
            at_start = self.known(expr.start) if expr.start else False
            later = take_rows(self.known(expr.of), order.previous)
            return np.where(order.position == 1, at_start, later)
        if isinstance(expr, ex.Read) and order:
            first = order.steps[0][order.sequence]
            return known & take_rows(self.known(self.spec.state_of(expr).start), first)
        return known

    def _sweep(self, wanted: ex.Read, needs_parameter: bool) -> dict[ex.Expr, Array]:
        """Records, for every row, the reads of the states that the wanted one steps with."""
        spec = self.spec
        states = [
            state
            for state in spec.states_read([wanted])
            if spec.needs_parameter(state.own) == needs_parameter
        ]
        names = {state.name for state in states}
        reads = [
            part
            for part in spec.walk([wanted, *spec.likelihood])
            if isinstance(part, ex.Read) and part.name in names
        ]
        draws = self.draws if needs_parameter else 1
        is_live = depends_on(spec, lambda part: isinstance(part, ex.Read) and part.name in names)
        sweep = Sweep(self, is_live, lambda at: StepScope(self, at, is_live, None))
        starts = {state: _start_of(self, state, draws) for state in states}
        return sweep.run(starts, reads, is_complete=_is_complete(self, states))


def depends_on(spec: Spec, is_source: Callable[[ex.Expr], bool]) -> Callable[[ex.Expr], bool]:
    """A remembering test of whether an expression reads such a source on its own row."""

    @functools.cache
    def test(expr: ex.Expr) -> bool:
        return any(map(is_source, spec.walk([expr], history=False)))

    return test


class StepScope(Scope):
    """Some rows of a table. What is live is computed here; the rest is the whole table's."""

    def __init__(
        self,
        table: TableScope,
        at: Array,
        is_live: Callable[[ex.Expr], bool],
        memory: "Memory | None",
    ) -> None:
        super().__init__(table.layout, table.rows, {})
        self.values, self.draws, self.at, self.size = table.values, table.draws, at, len(at)
        self._table, self._is_live, self._memory = table, is_live, memory
        self.is_simulated = False

    def set_column(self, name: str, values: Array) -> None:
        """Puts simulated values in the place of a column's."""
        self.pin(ex.Column(name), values)
        self.is_simulated = True

    def reset_column(self, name: str, values: Array) -> None:
        """The same, once some expressions may have been computed from it."""
        reads = depends_on(self.spec, lambda part: part == ex.Column(name))
        self._cache = {expr: x for expr, x in self._cache.items() if not reads(expr)}
        self._known = {expr: x for expr, x in self._known.items() if not reads(expr)}
        self.set_column(name, values)

    def _compute(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Belief) or not self._is_live(expr):
            return take_rows(self._table.value(expr), np.asarray(self.at))
        if not isinstance(expr, ex.Read):
            return super()._compute(expr)
        if self._memory:
            return self._memory.read(self, expr)
        # The state is as the table has it, and only its indices are live.
        if not expr.arguments:
            return take_rows(self._table.value(expr), np.asarray(self.at))
        held = self._table.value(self.spec.state_of(expr).everything)
        return read_from(take_rows(held, np.asarray(self.at)), self, expr)

    def _is_known(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Lag) and self._is_live(expr):
            return np.asarray(~np.isnan(self.value(expr)))
        if self._is_live(expr) and (self.is_simulated or self.spec.reads_lag(expr)):
            return super()._is_known(expr)
        return take_rows(self._table.known(expr), np.asarray(self.at))


def _start_of(table: Scope, state: State, draws: int) -> Array:
    """(draws, sequences, cells). One more cell, of NaN, is what a missing index reads."""
    assert table.rows.order
    first = table.rows.order.steps[0]
    held = np.full((draws, len(first), table.spec.size(state.dims) + 1), np.nan)
    start = take_rows(table.value(state.start), first)
    by_cell = start[table.spec.start_places(state)] if state.start.dims else start[None]
    held[..., :-1] = np.moveaxis(by_cell, 0, -1)
    return held


def _is_complete(table: Scope, states: Iterable[State]) -> bool:
    return all(table.known(*state.steps).all() for state in states)


class Memory:
    """The current values of some states, for callers that act between the steps, as a simulation
    does. Where the whole history is known beforehand, a `Sweep` is faster."""

    def __init__(self, table: Scope, states: Iterable[State], draws: int) -> None:
        assert table.rows.order
        self._order, self._states = table.rows.order, list(states)
        self._draw = np.arange(draws)[:, None]
        self._cell_of = functools.cache(table.spec.cell_of)
        self._held = {state.name: _start_of(table, state, draws) for state in self._states}
        self._is_complete = _is_complete(table, self._states)

    def _place(self, step: Scope, read: ex.Read) -> tuple[Array, Array, Array]:
        spare = self._held[read.name].shape[-1] - 1
        cells = np.fmin(step.value(self._cell_of(read)), spare).astype(int)
        return self._draw, self._order.sequence[step.at], cells

    def read(self, step: Scope, read: ex.Read) -> Array:
        return np.asarray(self._held[read.name][self._place(step, read)])

    def advance(self, step: StepScope) -> None:
        """All states step together: every value is computed before any is written."""
        writes = [write for state in self._states for write in self._writes(state, step)]
        for read, values in writes:
            self._held[read.name][self._place(step, read)] = values

    def _writes(self, state: State, step: StepScope) -> Iterator[tuple[ex.Read, Array]]:
        for read, update in state.updates:
            values = step.value(update)
            # A simulated trial may be missed where the table has none that is.
            if step.is_simulated or not self._is_complete:
                otherwise = np.nan if state.is_lag else step.value(read)
                values = np.where(step.known(*state.steps), values, otherwise)
            yield read, values
