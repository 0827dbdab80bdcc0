"""Steps states as a textbook does: in a plain loop over trials, each state under its own name."""

from collections.abc import Hashable
from dataclasses import replace

from stangen.errors import listing
from stangen.ir import expressions as ex
from stangen.ir.spec import State
from stangen.ir.writing import label, written
from stangen.library.functions import FUNCTIONS
from stangen.stan.inputs import needs_data
from stangen.stan.lowering import Lowering, fed_by
from stangen.stan.naming import hint_for
from stangen.stan.printing import REAL, ROWS, Stored
from stangen.stan.textbook import sequences
from stangen.stan.textbook.columns import TextbookInputs
from stangen.stan.textbook.subsets import flagged
from stangen.stan.tree import Assign, Declare, For, If, Statement

_TYPES = {1: "vector", 2: "matrix"}


def write_trials(inputs: TextbookInputs, lowering: Lowering, reads: list[ex.Read]) -> None:
    """Steps the states of these reads, and keeps each row's values for what follows the loop."""
    spec = lowering.spec
    states = {read.name: spec.states[read.name] for read in reads}
    order, position = sequences.trial_order(inputs), sequences.position(inputs)
    trial = _Trial(lowering, inputs, states)
    starts = [trial.start(state) for state in states.values()]
    trial.body.append(If(f"{position}[t] == 1", starts, remark="a new sequence"))
    others = [state for state in spec.states.values() if state.name not in states]
    stepped = {read.name for read in spec.walk(spec.likelihood) if isinstance(read, ex.Read)}
    later = [expr for state in others if state.name in stepped for expr in state.steps]
    wanted = set(spec.walk([*spec.likelihood, *later], history=False))
    kept: dict[ex.Expr, ex.Expr] = {read: trial.keep(read) for read in reads if read in wanted}
    trial.update()
    for state in states.values():
        start = state.start if isinstance(state.start, ex.Number) else ex.Number(0)
        kind, first = trial.kind(state.dims), trial.filled(state, start)
        trial.lines.append(Declare(kind, trial.name(state), first, remark=_meaning(inputs, state)))
    # Not n: stanli lets this variable's last value leak into the branches of later loops over n.
    lowering.lines.append(For("t", order, trial.body))
    lowering.done.update(kept)


def _meaning(inputs: TextbookInputs, state: State) -> str:
    if not state.dims:
        return "the state"
    levels = [inputs.levels.of(dimension) for dimension in state.dims]
    names = [
        f"{dimension} ({', '.join(map(label, known))})" if known and len(known) < 7 else dimension
        for dimension, known in zip(state.dims, levels, strict=True)
    ]
    return f"the state, for each {' and '.join(names)}"


class _Trial(Lowering):
    """Lowers expressions for row t. A name that no state feeds is computed before the loop."""

    def __init__(self, outer: Lowering, inputs: TextbookInputs, states: dict[str, State]) -> None:
        super().__init__(inputs, outer.lines, None, outer.linear)
        self.body: list[Statement] = []
        self._outer, self._inputs, self._states = outer, inputs, states
        self.declared, self.guards = outer.declared, outer.guards
        self._locals: set[ex.Expr] = set()
        self._is_live = fed_by(self.spec, states)

    def name(self, state: State) -> str:
        return self.inputs.names.get(("state", state.name), state.name)

    def kind(self, dims: ex.Dims) -> str:
        return f"{_TYPES[len(dims)]}[{self._sizes(dims)}]" if dims else "real"

    def filled(self, state: State, expr: ex.Expr) -> str:
        """A value for every level of the state."""
        value, dims = self._text(self.lower(expr)), state.dims
        return f"rep_{_TYPES[len(dims)]}({value}, {self._sizes(dims)})" if dims else value

    def start(self, state: State) -> Statement:
        if not state.start.dims:
            return Assign(self.name(state), self.filled(state, state.start))
        counter = self._counters(state.dims)[state.dims.index(state.start.dims[0])]
        value = replace(self.printer("t"), one_row=True, k=counter).text(self.lower(state.start))
        every = self._text(Stored(self.name(state), each=state.dims))
        return self._each(state.dims, Assign(every, value))

    def _sizes(self, dims: ex.Dims) -> str:
        return ", ".join(self.inputs.dims_size((dimension,)) for dimension in dims)

    def keep(self, read: ex.Read) -> Stored:
        """Records a read, so that the likelihood can take all rows at once."""
        hint, remark = f"{hint_for(read)}_before", f"{written(read)} before each row's events"
        kept = self.declare(("before", read), hint, ROWS, read.dims, remark)
        level = "k"
        if len(read.dims) == 2:
            level = f"({self._counters(read.dims)[0]} - 1) * {self._sizes(read.dims[1:])} + k"
        left = f"{kept.name}[{level}, t]" if read.dims else f"{kept.name}[t]"
        self.body.append(self._each(read.dims, Assign(left, self._text(self.lower(read)))))
        return kept

    def update(self) -> None:
        """All states step from their old values, so one that is still to be read is copied."""
        values = {
            state: [self.lower(expr) for expr in (state.update, state.otherwise) if expr]
            for state in self._states.values()
        }
        states, copies = list(values), []
        for place, state in enumerate(states):
            readers = states[place:] if state.otherwise else states[place + 1 :]
            parts = ex.parts(*(value for reader in readers for value in values[reader]))
            name = target = self.name(state)
            if any(isinstance(part, Stored) and part.name == name for part in parts):
                target = self.inputs.names.named(f"{name}_next")
                self.body.append(Declare(self.kind(state.dims), target, name))
                copies.append(Assign(name, target))
            self.body += self._writes(state, target, *values[state])
        self.body += copies

    def _writes(
        self, state: State, target: str, own: ex.Expr, otherwise: ex.Expr | None = None
    ) -> list[Statement]:
        writes: list[Statement] = []
        if otherwise:
            every = self._text(Stored(target, each=state.dims))
            writes.append(self._each(state.dims, Assign(every, self._text(otherwise))))
        cell = replace(self._read(state.own), name=target)
        writes.append(Assign(self._text(cell), self._text(own)))
        if self.inputs.plan.bound:
            needs = listing(self.spec.columns(state.steps, history=False))
            meaning = f"0 where a missing cell leaves {state.name} as it was; it needs {needs}"
            known = self.inputs.scope.known_rows(state.steps)
            if flags := flagged(self.inputs, f"{state.name}_is_updated", meaning, known):
                return [If(self._text(flags), writes)]
        return writes

    def _counters(self, dims: ex.Dims) -> list[str]:
        return [self.inputs.names.named("j"), "k"] if len(dims) == 2 else ["k"] * len(dims)

    def _each(self, dims: ex.Dims, statement: Statement) -> Statement:
        for counter, dimension in reversed(list(zip(self._counters(dims), dims, strict=True))):
            statement = For(counter, f"1:{self.inputs.dims_size((dimension,))}", [statement])
        return statement

    def _text(self, value: ex.Expr) -> str:
        counters = ", ".join(self._counters(value.dims))
        return replace(self.printer("t"), one_row=True, k=counters).text(value)

    def _read(self, read: ex.Read) -> Stored:
        state = self._states[read.name]
        indices = zip(state.dims, read.arguments, strict=False)
        places = [self._inputs.levels.place(d, i) for d, i in indices if not isinstance(i, ex.Each)]
        return Stored(self.name(state), REAL, before=", ".join(places), each=read.dims)

    # What differs from lowering to whole vectors

    def lower(self, expr: ex.Expr) -> ex.Expr:
        if not (self._is_live(expr) or isinstance(expr, ex.Call)):
            return self._outer.lower(expr)
        if isinstance(expr, ex.Call) and not FUNCTIONS[expr.name].vectorized:
            return self._by_row(expr, hoist=True)
        return super().lower(expr)

    def _leaf(self, expr: ex.Expr) -> ex.Expr | None:
        if isinstance(expr, ex.Read) and expr.name in self._states:
            return self._read(expr)
        if isinstance(expr, ex.Standardized) and self._is_live(expr):
            if self.inputs.plan.bound is None:
                cause = f"A state is updated by {written(expr)}, whose mean needs data."
                raise needs_data(cause, expr.span)
            return self.lower(self._inputs.as_learned(expr))
        return super()._leaf(expr)

    def assign(self, source: Hashable, hint: str, value: ex.Expr, remark: str = "") -> Stored:
        if not (isinstance(source, ex.Expr) and self._is_live(source)):
            return self._outer.assign(source, hint, value, remark)
        return self._local(source, hint, value.dims, self._text(value), by_level=bool(value.dims))

    def _local(
        self, source: ex.Expr, hint: str, dims: ex.Dims, value: str, *, by_level: bool = False
    ) -> Stored:
        """A variable inside the loop. With `by_level`, the value is that of one level."""
        local = Stored(self.inputs.names.numbered(("value", source), hint), each=dims)
        if source not in self._locals:
            self._locals.add(source)
            self.body.append(Declare(self.kind(dims), local.name, None if by_level else value))
            if by_level:
                self.body.append(self._each(dims, Assign(self._text(local), value)))
        return local

    def _reduce(self, expr: ex.Reduce) -> Stored:
        values = self.named(expr.arguments[0])
        assert isinstance(values, Stored)
        whole = f"{values.name}[{values.before}]" if values.before else values.name
        return self._local(expr, hint_for(expr), (), f"{expr.name}({whole})")

    def _pick(self, expr: ex.Pick) -> Stored:
        options = ", ".join(self._text(self.lower(option)) for option in expr.arguments[1:])
        every = f"rep_vector({options}, {self._sizes(expr.dims)})"
        value = f"[{options}]'" if expr.arguments[2:] else every
        return self._local(expr, hint_for(expr), expr.dims, value)

    def is_stepped(self, expr: ex.Expr) -> bool:
        return self._is_live(expr)
