"""Finds the levels of each dimension, from all that indexes it or lines up with it."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from stangen.errors import StangenError
from stangen.frontend.resolve import races
from stangen.frontend.resolve.kinds import Kinds, observed_levels
from stangen.frontend.resolve.lineup import Lineup
from stangen.frontend.resolve.lining import (
    Join,
    Lining,
    no_such_level,
    other_levels,
)
from stangen.ir import expressions as ex
from stangen.ir.algebra import branches, unnamed
from stangen.ir.spec import Outcome, Spec
from stangen.ir.table import Level, sorted_levels
from stangen.ir.writing import written


@dataclass(frozen=True)
class _Levels:
    """What some indices say of a dimension."""

    levels: tuple[Level, ...]
    orders: set[tuple[Level, ...]]
    """The categories that their columns declare."""
    lacking: bool
    """One of them has no values yet."""
    first: ex.Expr


def settle(lining: Lining, spec: Spec, roots: list[ex.Expr], kinds: Kinds) -> None:
    """Gives the dimensions that meet one name and one list of levels."""
    binary = {o.name: o.levels for o in spec.outcomes if o.family.support.kind == "binary"}
    binary |= {o.decision: races.settled_levels(o) for o in spec.outcomes if o.decision}
    levels_of = partial(_levels, kinds=kinds, binary=binary)
    for name in lining.lineups:
        for column in lining.named(name):
            lining.note(column)
    indices = _indices(lining, spec, roots)
    _add_offers(lining, spec, indices, levels_of)
    for outcome in (outcome for outcome in spec.outcomes if not outcome.among):
        for name in indices.keys() & lining.joined(_options_of(outcome)):
            indices[name] = [part for index in indices[name] for part in _lag_and_start(index)]
    own = {name: levels_of(found) for name, found in indices.items()}
    for outcome in spec.outcomes:
        if (options := _options_of(outcome)) in indices and not outcome.response.dims:
            indices[options].append(ex.Column(outcome.decision or outcome.name, span=outcome.span))
    responses = {column for outcome in spec.outcomes for column in outcome.columns}
    for first in (name for name in indices if name not in lining.names):
        members = lining.joined(first)
        columns = [name for name in members if name not in lining.lineups]
        _require_same_levels(lining, {name: own[name] for name in columns})
        name = next((name for name in columns if name in responses), columns[0])
        lining.names |= dict.fromkeys(members, name)
        found = [index for member in members for index in indices[member]]
        lineups = [lining.lineups[member] for member in members if member in lining.lineups]
        is_state = any(d in members for state in spec.states.values() for d in state.dims)
        _settle_levels(lining, name, levels_of(found), lineups)
        _check_literals("This state" if is_state else "This", found, lining.levels[name])


def _indices(lining: Lining, spec: Spec, roots: list[ex.Expr]) -> dict[str, list[ex.Expr]]:
    every = [*(d for state in spec.states.values() for d in state.dims), *lining.indices]
    found = {name: [*lining.indices.get(name, ())] for name in [*every, *lining.lineups]}
    for part in spec.walk(roots):
        if isinstance(part, ex.Read):
            for dimension, index in zip(spec.state_of(part).dims, part.arguments, strict=False):
                found[dimension].append(index)
    return found


def _lag_and_start(index: ex.Expr) -> list[ex.Expr]:
    """Taken apart, a lag's start must be a level, and cannot add an option that nobody had."""
    lag = unnamed(index)
    if not isinstance(lag, ex.Lag):
        return [index]
    return _lag_and_start(lag.of) + ([unnamed(lag.start)] if lag.start else [])


def _add_offers(
    lining: Lining,
    spec: Spec,
    indices: dict[str, list[ex.Expr]],
    levels_of: Callable[[list[ex.Expr]], _Levels],
) -> None:
    """An offer indexes every vector in its call, but for one that has none of the same levels."""
    for among in (outcome.among for outcome in spec.outcomes if outcome.among):
        # A level that is written out as an offer is one, which a level that is read need not be.
        offers: list[ex.Expr] = [ex.Defined("an offer", (o,), span=o.span) for o in among.offers]
        offered = {*levels_of(offers).levels}
        for join in (join for join in lining.beside if join.one == among.dimension):
            theirs = {v for d in lining.joined(join.other) for v in levels_of(indices[d]).levels}
            if offered & theirs or not (offered and theirs):
                lining.joins.append(join)
        for member in lining.joined(among.dimension):
            indices[member] += offers


def _require_same_levels(lining: Lining, own: Mapping[str, _Levels]) -> None:
    known = {
        name: found.levels for name, found in own.items() if found.levels and not found.lacking
    }
    for (one, ours), (other, theirs) in itertools.pairwise(known.items()):
        if {*ours} != {*theirs}:
            span = next(join.span for join in lining.joins if other in (join.one, join.other))
            raise other_levels(Join(one, other, span), ours, theirs)


def _settle_levels(lining: Lining, name: str, found: _Levels, lineups: list[Lineup]) -> None:
    """Labels may add levels, and with none known a list counts them from 1."""
    levels = found.levels
    for lineup in sorted(lineups, key=lambda lineup: not lineup.labels):
        is_closed, count = bool(found.orders), len(lineup.entries)
        if found.lacking and not (lineup.labels or is_closed) and len(levels) < count:
            if not {*levels} <= {*range(1, count + 1)}:
                lining.wait_for_levels(name, lineups)
                return
            levels = ()
        levels = tuple(lineup.with_levels(name, levels, is_in_order=True, is_closed=is_closed))
    if not levels and not found.lacking:
        cause = f"The levels of {written(found.first)} cannot be told from the data."
        raise StangenError(cause, found.first.span, "Add it to the data as a column.")
    lining.levels[name] = levels or None
    are_numbers = not any(isinstance(level, str) for level in levels)
    if found.orders == {levels} or (are_numbers and len(found.orders) < 2):
        lining.in_order.add(name)
    for lineup in lineups:
        lining.arrange(lineup, name)


def _check_literals(owner: str, indices: list[ex.Expr], levels: tuple[Level, ...] | None) -> None:
    for literal in (index for index in indices if isinstance(index, ex.Number | ex.Text)):
        if levels and literal.value not in levels:
            raise no_such_level(owner, literal, levels)


def _options_of(outcome: Outcome) -> str:
    """The dimension that it chooses along, or one that is still to be joined with that."""
    arguments = (e for component in outcome.components for e in component.arguments.values())
    return next((e.dims[0] for e in arguments if e.dims), "")


def _levels(
    indices: list[ex.Expr], kinds: Kinds, binary: Mapping[str, tuple[Level, ...] | None]
) -> _Levels:
    literals = [index for index in indices if isinstance(index, ex.Number | ex.Text)]
    orders: list[tuple[Level, ...]] = []
    values: set[Level] = set()
    lacking = False
    for source in branches(*(index for index in indices if index not in literals)):
        if isinstance(source, ex.Pick) and source.name == "cbind":
            orders.append(tuple(p.name for p in source.arguments if isinstance(p, ex.Column)))
            continue
        if (column := kinds.column(source)) and column.declared:
            orders.append(column.levels)
        elif column:
            values |= {0.0, 1.0} if column.kind == "boolean" else {*observed_levels(column)}
        if isinstance(source, ex.Column) and source.name in binary:
            own = {*(binary[source.name] or ())}
            values |= own if column is None or {*observed_levels(column)} <= own else set()
        elif isinstance(source, ex.Number | ex.Text):
            values.add(source.value)
        elif kinds.of(source) == "boolean":
            values |= {0.0, 1.0}
        lacking |= kinds.of(source) == "unknown" and not binary.get(written(source))
    declared = [level for order in orders for level in order]
    if len({isinstance(level, str) for level in [*declared, *values]}) > 1:
        fix = "Code every column that indexes it in the same way."
        raise StangenError("This state is indexed by text and by numbers.", indices[0].span, fix)
    levels = tuple(dict.fromkeys([*declared, *sorted_levels(values)]))
    return _Levels(levels, {*orders}, lacking, indices[0] if indices else ex.Expr())
