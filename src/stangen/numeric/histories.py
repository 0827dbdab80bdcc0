"""The values that rows get from their sequences, so that they can be evaluated out of them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.numeric.states import Memory, StepScope, TableScope, depends_on, read_from


@dataclass(frozen=True)
class StateCells:
    """Some of a state's values, by their places from 0. A state without indices has one."""

    name: str
    places: tuple[int, ...]


def from_sequences(spec: Spec, roots: Iterable[ex.Expr]) -> list[ex.Expr]:
    """The whole states, the beliefs and the position that the roots read on their own row."""
    found = [
        spec.state_of(part).whole if isinstance(part, ex.Read) else part
        for part in spec.walk(roots, history=False)
        if isinstance(part, ex.Read | ex.Belief | ex.Position)
    ]
    return list(dict.fromkeys(found))


def unheld(spec: Spec, roots: Iterable[ex.Expr], held: Collection[StateCells]) -> list[ex.Expr]:
    """Those of `from_sequences` that still need a sequence, with some values held."""
    found = []
    for expr in from_sequences(spec, roots):
        name = expr.name if isinstance(expr, ex.Read) else None
        places = {place for cells in held if cells.name == name for place in cells.places}
        if len(places) < spec.size(expr.dims):
            found.append(expr)
    return found


def replayed(
    table: TableScope, columns: Mapping[str, Array], wanted: list[ex.Expr]
) -> dict[ex.Expr, Array]:
    """The wanted values of `from_sequences`, had some columns held these (draws, rows) values."""
    spec, order = table.spec, table.rows.order
    assert order
    supposed = TableScope(table.layout, table.rows, table.values)
    for name, values in columns.items():
        supposed.pin(ex.Column(name), values)
    memory = Memory(supposed, spec.states_read(wanted), table.draws)
    is_live = depends_on(spec, lambda part: isinstance(part, ex.Read))
    beliefs = [expr for expr in wanted if isinstance(expr, ex.Belief)]
    filtered = [expr for belief in beliefs for expr in spec.outcome(belief.outcome).needs]
    stepped = (
        e for e in [*wanted, *from_sequences(spec, filtered)] if not isinstance(e, ex.Belief)
    )
    found = {expr: blank(spec, expr, table.draws, table.size) for expr in stepped}
    for now in order.steps:
        step = StepScope(supposed, now, is_live, memory)
        for expr, values in found.items():
            values[..., now] = step.value(expr)
        memory.advance(step)
    pin_history(supposed, filtered, found)
    return {expr: supposed.value(expr) for expr in wanted}


def blank(spec: Spec, expr: ex.Expr, draws: int, rows: int) -> Array:
    return np.full((*([spec.size(expr.dims)] if expr.dims else []), draws, rows), np.nan)


def changed(
    read: ex.Read,
    values: Array,
    held: Mapping[StateCells, Array | float],
    shifted: Mapping[StateCells, float],
) -> Array:
    """A whole state's values, with some held, and then some shifted by a number."""
    shape = np.broadcast_shapes(values.shape, *map(np.shape, held.values()))
    values = np.broadcast_to(values, shape).copy()
    by_place = values if read.dims else values[None]
    for cells, value in held.items():
        if cells.name == read.name:
            by_place[list(cells.places)] = value
    for cells, step in shifted.items():
        if cells.name == read.name:
            by_place[list(cells.places)] += step
    return values


def pin_history(
    scope: TableScope, roots: Iterable[ex.Expr], values: Mapping[ex.Expr, Array]
) -> None:
    """Gives the scope the values of `from_sequences`, and each read the cell that it means."""
    for expr, value in values.items():
        scope.pin(expr, value)
    reads = [part for part in scope.spec.walk(roots, history=False) if isinstance(part, ex.Read)]
    # One read may be the index of a larger one.
    for read in sorted(reads, key=lambda read: read.size):
        if read not in values:
            scope.pin(read, read_from(values[scope.spec.state_of(read).everything], scope, read))
