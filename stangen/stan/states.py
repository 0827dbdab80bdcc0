"""Steps states in Stan: one vector operation for each position, across all sequences at once."""

from collections.abc import Callable

import numpy as np

from stangen.evaluate.rows import Order
from stangen.evaluate.states import cell_of, depends_on
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import State
from stangen.ir.writing import written
from stangen.stan.lowering import Loop, Lowering
from stangen.stan.printing import REAL, ROWS, level_of
from stangen.stan.program import comment, lines_of, templates


def write_states(lowering: Lowering, *, with_parameters: bool) -> None:
    """The loop for the states that need a parameter, or for those that do not."""
    spec = lowering.spec
    reads = [
        part
        for part in spec.walk(spec.likelihood)
        if isinstance(part, ex.Read) and spec.needs_parameter(part) == with_parameters
    ]
    if reads:
        _Stepper(lowering, reads).write()


class _Stepper:
    def __init__(self, lowering: Lowering, reads: list[ex.Read]) -> None:
        self.lowering, self.inputs, self.spec = lowering, lowering.inputs, lowering.spec
        self.states = {read.name: self.spec.states[read.name] for read in reads}
        self.reads = list(reads)
        self._named = self.inputs.names.named
        self.sequences = self._data(
            "N_sequences", "int<lower=1>", "sequences", lambda: self.order.steps[0].size
        )

    @property
    def order(self) -> Order:
        assert self.inputs.scope.rows.order
        return self.inputs.scope.rows.order

    def _data(self, name: str, kind: str, meaning: str, value: Callable[[], object]) -> str:
        return self.inputs.program.declare(self._named(name), kind, meaning, value)

    def write(self) -> None:
        lowering, spec = self.lowering, self.spec
        steps = self._data(
            "N_steps", "int<lower=1>", "rows in the longest sequence", lambda: len(self.order.steps)
        )
        schedule = {
            "steps": steps,
            "rows": self._data(
                "step_rows",
                "array[N] int<lower=1, upper=N>",
                "the rows, by position in their sequence",
                lambda: np.concatenate(self.order.steps) + 1,
            ),
            "first": self._data(
                "step_first",
                f"array[{steps}] int<lower=1>",
                "where each position starts among them",
                lambda: np.cumsum([1, *map(len, self.order.steps[:-1])]),
            ),
            "count": self._data(
                "step_count",
                f"array[{steps}] int<lower=1>",
                "how many sequences reach it",
                lambda: np.array([*map(len, self.order.steps)]),
            ),
        }
        starts = {name: lowering.named(state.start) for name, state in self.states.items()}
        is_live = depends_on(
            spec, lambda part: isinstance(part, ex.Read) and part.name in self.states
        )
        loop = lowering.loop = Loop(is_live)
        for read in self.reads:
            self._record(read, loop)
        updates = [self._update(state) for state in self.states.values()]
        lowering.loop = None
        text = (
            templates()
            .get_template("states.stan.jinja")
            .render(
                schedule=schedule,
                held=[self._held(state, starts[name]) for name, state in self.states.items()],
                reads=loop.lines,
                writes=[line for lines in updates for line in lines],
            )
        )
        lowering.lines += lines_of(text)

    def _memory(self, state: State) -> str:
        return self._named(f"{state.name}_now")

    def _stalls(self, state: State) -> bool:
        """Whether some row lacks what the update needs. Such a row writes to a spare place."""
        return (
            self.inputs.plan.bound is not None
            and not self.inputs.scope.known_rows(state.steps).all()
        )

    def _held(self, state: State, start: ex.Expr) -> dict[str, str]:
        cells = " * ".join(self.inputs.axis_size(axis) for axis in state.axes)
        if self._stalls(state):
            cells = f"({cells} + 1)" if cells else "2"
        size = f"{self.sequences} * {cells}" if cells else self.sequences
        value = f"rep_vector({self.lowering.printer().text(start)}, {size})"
        if level_of(start) != REAL:
            first = self._data(
                f"{state.name}_first_rows",
                f"array[{size}] int<lower=1, upper=N>",
                f"the row that each value of {state.name} starts from",
                lambda: np.tile(
                    self.order.steps[0] + 1, self.spec.cells(state.name) + self._stalls(state)
                ),
            )
            value = self.lowering.printer(first).text(start)
        meaning = "one for each sequence" + "".join(f" and {axis}" for axis in state.axes)
        return {"name": self._memory(state), "size": size, "start": value, "meaning": meaning}

    def _places(self, state: State, read: ex.Read, *, writing: bool) -> str:
        """Where in a state's vector each row finds a value, as Stan text for the rows `now`."""
        stalls = writing and self._stalls(state)
        if not state.axes and not stalls:
            kind = f"array[N] int<lower=1, upper={self.sequences}>"
            return (
                self._data("sequence", kind, "each row's sequence", lambda: self.order.sequence + 1)
                + "[now]"
            )

        def places() -> Array:
            scope = self.inputs.scope
            cells = np.nan_to_num(scope.value(cell_of(self.spec, read)))[..., 0, :]
            if stalls:
                cells = np.where(scope.known_rows(state.steps), cells, self.spec.cells(state.name))
            return np.asarray(
                (cells * self.order.steps[0].size + self.order.sequence + 1).astype(int)
            )

        size = f"{self.inputs.axis_size(read.axis)}, N" if read.axis else "N"
        verb = "writes" if stalls else "finds"
        name = self.inputs.declare(
            ("places", read, stalls),
            f"{_name(read)}_{'target' if stalls else 'place'}",
            f"array[{size}] int<lower=1>",
            f"where each row {verb} {written(read)} in {self._memory(state)}",
            places,
        )
        return f"{name}[k, now]" if read.axis else f"{name}[now]"

    def _record(self, read: ex.Read, loop: Loop) -> None:
        state, lowering = self.states[read.name], self.lowering
        variable, declaration = lowering.declare(read, _name(read), ROWS, read.axis)
        lowering.done[read] = variable
        lowering.lines.append(
            f"{declaration};  // {comment(written(read))}, before each row's events"
        )
        source = f"{self._memory(state)}[{self._places(state, read, writing=False)}]"
        loop.lines += lowering.for_each(
            read.axis, [f"{lowering.printer('now').text(variable)} = {source};"]
        )

    def _update(self, state: State) -> list[str]:
        """Every value that these lines read was recorded first, so all states step together."""
        lowering, lines = self.lowering, []
        if state.otherwise:
            axis = state.everything.axis
            places = self._places(state, state.everything, writing=True)
            value = lowering.vector(lowering.lower(state.otherwise), "now")
            lines += lowering.for_each(axis, [f"{self._memory(state)}[{places}] = {value};"])
        places = self._places(state, state.own, writing=True)
        value = lowering.vector(lowering.lower(state.update), "now")
        return [*lines, f"{self._memory(state)}[{places}] = {value};"]


def _name(read: ex.Read) -> str:
    return written(read).removesuffix("]")
