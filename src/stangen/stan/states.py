"""Steps states in Stan: one vector operation for each position, across all sequences at once.

A state's history keeps every value that it is given. The data alone settles which of them a row
reads, so the loop does nothing but the updates, and all other reads follow it in one step.
"""

import graphlib
from collections.abc import Collection
from functools import cached_property

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec, State
from stangen.ir.writing import written
from stangen.numeric.rows import Order
from stangen.stan.inputs import Inputs
from stangen.stan.lowering import Loop, Lowering, fed_by
from stangen.stan.naming import hint_for
from stangen.stan.printing import REAL, ROWS, extent_of
from stangen.stan.tree import Assign, Comment, Declare, For, Statement


def write_histories(lowering: Lowering, reads: list[ex.Read]) -> None:
    """The loop for the states of these reads."""
    spec = lowering.spec
    histories = {
        name: _History(lowering, spec.states[name], [read for read in reads if read.name == name])
        for name in dict.fromkeys(read.name for read in reads)
    }
    if order := _without_feedback(spec, histories):
        for history in map(histories.__getitem__, order):
            history.write_at_once()
        return
    steps, now = _schedule(lowering.inputs)
    stepped = set(spec.walk(expr for name in histories for expr in spec.states[name].steps))
    declarations = [line for history in histories.values() for line in history.declaration()]
    loop = lowering.loop = Loop(fed_by(spec, histories))
    for read in reads:
        if read in stepped:
            loop.lines += histories[read.name].assignment(read, "now")
    writes = [line for history in histories.values() for line in history.update()]
    lowering.loop = None
    lowering.lines += [
        *declarations,
        Comment("All sequences step together, one position at a time."),
        For("t", f"1:{steps}", [now, *loop.lines, *writes]),
    ]
    for read in reads:
        if read not in stepped:
            histories[read.name].read_afterwards(read)


def _without_feedback(spec: Spec, names: Collection[str]) -> list[str]:
    """The states, each after those that it reads; or none, if they need a loop."""
    graph = {}
    for state in (spec.states[name] for name in names):
        if state.dims or not isinstance(state.start, ex.Number):
            return []
        parts = spec.walk([state.update], history=False)
        graph[state.name] = [p.name for p in parts if isinstance(p, ex.Read) and p.name in names]
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError:
        return []


def _order(inputs: Inputs) -> Order:
    """Of the program's rows."""
    assert inputs.scope.rows.order
    return inputs.scope.rows.order.take(inputs.kept)


def _schedule(inputs: Inputs) -> tuple[str, Declare]:
    """The number of steps, and the rows of step t."""
    together = _order(inputs).steps
    counts = np.array([len(step) for step in together])
    in_order, starts = np.concatenate(together) + 1, counts.cumsum() - counts + 1
    steps = inputs.given("N_steps", "int<lower=1>", "rows in the longest sequence", counts.size)
    by_row, by_step = "array[N] int<lower=1, upper=N>", f"array[{steps}] int<lower=1>"
    rows = inputs.given("step_rows", by_row, "the rows, by position in their sequence", in_order)
    first = inputs.given("step_first", by_step, "where each position starts among them", starts)
    count = inputs.given("step_count", by_step, "how many sequences reach it", counts)
    now = f"segment({rows}, {first}[t], {count}[t])"
    return steps, Declare(f"array[{count}[t]] int", "now", now)


class _History:
    """One vector: each row's update, then with `else` N more for each level, then the start."""

    def __init__(self, lowering: Lowering, state: State, reads: list[ex.Read]) -> None:
        self.lowering, self.inputs, self.state, self.reads = lowering, lowering.inputs, state, reads
        self.name = self.inputs.names.named(f"{state.name}_history")
        self._start = lowering.named(state.start)
        self._else_dims = state.everything.dims if state.otherwise else ()

    def declaration(self) -> list[Statement]:
        state, inputs = self.state, self.inputs
        updates, meaning = "N", f"Every value of {state.name}: each row's update"
        if self._else_dims:
            updates = f"({inputs.dims_size(self._else_dims)} + 1) * N"
            meaning += ", then its other levels' updates"
        if self._start.dims:
            return [Comment(f"{meaning}, and at the end its starts."), *self._by_level(updates)]
        if extent_of(self._start) == REAL:
            size = f"{updates} + 1"
            start = f"rep_vector({self.lowering.printer().text(self._start)}, {size})"
        else:
            first = f"{inputs.names.named('step_rows')}[1:{inputs.names.named('step_count')}[1]]"
            size = f"{updates} + {inputs.names.named('step_count')}[1]"
            by_sequence = self.lowering.printer(first).text(self._start)
            start = f"append_row(rep_vector(0, {updates}), {by_sequence})"
        meaning = f"{meaning}, and at the end its start."
        return [Comment(meaning), Declare(f"vector[{size}]", self.name, start)]

    def write_at_once(self) -> None:
        """For a state with no index, which starts from a number and never reads its own past."""
        lowering, state = self.lowering, self.state
        updates = lowering.vector(lowering.lower(state.update), None)
        value = f"append_row({updates}, {lowering.printer().text(self._start)})"
        meaning = f"Every value of {state.name}: each row's update, and at the end its start."
        lowering.lines += [Comment(meaning), Declare("vector[N + 1]", self.name, value)]
        for read in self.reads:
            self.read_afterwards(read)

    def _by_level(self, updates: str) -> list[Statement]:
        """Each sequence has a start for each level."""
        named, dims = self.inputs.names.named, self._start.dims
        count, starts = f"{named('step_count')}[1]", named(f"{self.state.name}_starts")
        levels = self.inputs.dims_size(dims)
        first = self.lowering.printer(f"{named('step_rows')}[1:{count}]").text(self._start)
        value = f"append_row(rep_vector(0, {updates}), to_vector({starts}))"
        return [
            Declare(f"matrix[{count}, {levels}]", starts),
            *self.lowering.for_each(dims, Assign(f"{starts}[:, k]", first)),
            Declare(f"vector[{updates} + {count} * {levels}]", self.name, value),
        ]

    def _cells(self, read: ex.Read) -> Array:
        """Which of its sequence's values each row means, as (row) or (level, row)."""
        cells = self.inputs.scope.value(self.inputs.spec.cell_of(read))
        cells = np.nan_to_num(cells)[..., 0, :].astype(int)
        cells = np.broadcast_to(cells, (*cells.shape[:-1], self.inputs.scope.size))
        return cells[..., self.inputs.kept]

    def _others(self) -> Array:
        """Where `else` writes, as (level, row)."""
        shape = self._cells(self.state.everything).shape
        return np.arange(shape[-1], shape[-1] + np.prod(shape)).reshape(shape)

    @cached_property
    def _sources(self) -> dict[ex.Read, Array]:
        """For each read, the place of the last update that reached it. A row that lacks what the
        update needs is never that place."""
        state, order, scope = self.state, _order(self.inputs), self.inputs.scope
        own, is_known = self._cells(state.own), scope.known_rows(state.steps)[self.inputs.kept]
        writes = [(own, np.arange(own.size))]
        if state.otherwise:
            writes.insert(0, (self._cells(state.everything), self._others()))
        first = order.sequence[order.steps[0]]
        latest = np.full((self.inputs.spec.size(state.dims), first.size), writes[0][1].max() + 1)
        if extent_of(self._start) != REAL:
            places = np.array(self.inputs.spec.start_places(state))
            latest[:, first] += np.arange(first.size) + first.size * places[:, None]
        cells = {read: self._cells(read) for read in self.reads}
        sources = {read: np.empty_like(found) for read, found in cells.items()}
        for now in order.steps:
            for read, found in cells.items():
                sources[read][..., now] = latest[found[..., now], order.sequence[now]]
            updated = now[is_known[now]]
            for cell, place in writes:
                latest[cell[..., updated], order.sequence[updated]] = place[..., updated]
        return sources

    def _source(self, read: ex.Read, at: str | None) -> str:
        size = f"{self.inputs.dims_size(read.dims)}, N" if read.dims else "N"
        name = self.inputs.declare(
            ("source", read),
            f"{hint_for(read)}_source",
            f"array[{size}] int<lower=1>",
            f"where each row finds {written(read)} in {self.name}",
            lambda: self._sources[read] + 1,
        )
        index = ", ".join(filter(None, ["k" if read.dims else None, at]))
        return f"{self.name}[{name}[{index}]]" if index else f"{self.name}[{name}]"

    def _declare(self, read: ex.Read, value: str | None = None) -> ex.Expr:
        remark = f"{written(read)}, before each row's events"
        stored = self.lowering.declare(read, hint_for(read), ROWS, read.dims, remark, value)
        self.lowering.done[read] = stored
        return stored

    def assignment(self, read: ex.Read, at: str | None) -> list[Statement]:
        left = self.lowering.printer(at).text(self._declare(read))
        return self.lowering.for_each(read.dims, Assign(left, self._source(read, at)))

    def read_afterwards(self, read: ex.Read) -> None:
        if read.dims:
            self.lowering.lines.extend(self.assignment(read, None))
        else:
            self._declare(read, self._source(read, None))

    def update(self) -> list[Statement]:
        lowering, state, lines = self.lowering, self.state, []
        if state.otherwise and (dims := self._else_dims):
            places = self.inputs.declare(
                ("others", state.name),
                f"{state.name}_others",
                f"array[{self.inputs.dims_size(dims)}, N] int<lower=1>",
                f"where each row leaves the other levels in {self.name}",
                lambda: self._others() + 1,
            )
            value = lowering.vector(lowering.lower(state.otherwise), "now")
            lines += lowering.for_each(dims, Assign(f"{self.name}[{places}[k, now]]", value))
        value = lowering.vector(lowering.lower(state.update), "now")
        return [*lines, Assign(f"{self.name}[now]", value)]
