"""Finds the levels of each dimension, from all that indexes it or lines up with it."""

import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from stangen.errors import StangenError, listing
from stangen.frontend.dimensions.related import Indexing, related_dimensions
from stangen.frontend.expressions.alignment import (
    Alignment,
    Join,
    no_such_level,
    other_levels,
    unrelated,
)
from stangen.frontend.expressions.kinds import Kinds, observed_levels
from stangen.frontend.expressions.level_lists import LevelList
from stangen.frontend.outcomes import races
from stangen.ir import expressions as ex
from stangen.ir.algebra import branches, unnamed
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.table import Level, sorted_levels
from stangen.ir.writing import written


@dataclass(frozen=True)
class _Levels:
    """What some indices say of a dimension."""

    levels: tuple[Level, ...]
    orders: set[tuple[Level, ...]]
    """The categories that their columns declare."""
    is_meant: bool
    """One of those orders is known to be more than the alphabet's."""
    lacking: bool
    """One of them has no values yet."""
    first: ex.Expr


def settle(alignment: Alignment, spec: Spec, roots: list[ex.Expr], kinds: Kinds) -> None:
    """Gives the dimensions that meet one name and one list of levels."""
    binary = {o.name: o.levels for o in spec.outcomes if o.family.support.kind == "binary"}
    binary |= {o.decision: races.settled_levels(o) for o in spec.outcomes if o.decision}
    levels_of = partial(_levels, kinds=kinds, binary=binary)
    for name in alignment.level_lists:
        for column in alignment.named(name):
            alignment.note(column)
    indices = _indices(alignment, spec, roots)
    every = _indexings(spec, indices, levels_of)
    alignment.related = related_dimensions(every, spec, kinds)
    _join_beside(alignment, spec, every, is_settled=kinds.is_settled)
    if not kinds.is_settled:
        _require_related(alignment, spec, every)
    _add_offers(alignment, spec, indices)
    for outcome in (outcome for outcome in spec.outcomes if not outcome.among):
        for name in indices.keys() & alignment.joined(_options_of(outcome)):
            indices[name] = [part for index in indices[name] for part in _lag_and_start(index)]
    own = {name: levels_of(found) for name, found in indices.items()}
    for outcome in _choices(spec, indices):
        chosen = ex.Column(outcome.decision or outcome.name, span=outcome.span)
        indices[_options_of(outcome)].append(chosen)
    for first in (name for name in indices if name not in alignment.names):
        members = alignment.joined(first)
        columns = [name for name in members if name not in alignment.level_lists]
        _require_same_levels(alignment, {name: own[name] for name in columns})
        name = next((name for name in columns if name in spec.outcome_columns), columns[0])
        alignment.names |= dict.fromkeys(members, name)
        found = [index for member in members for index in indices[member]]
        level_lists = [alignment.level_lists[m] for m in members if m not in columns]
        is_state = any(d in members for state in spec.states.values() for d in state.dims)
        _settle_levels(alignment, name, levels_of(found), level_lists)
        _check_literals("This state" if is_state else "This", found, alignment.levels[name])


def _indices(alignment: Alignment, spec: Spec, roots: list[ex.Expr]) -> dict[str, list[ex.Expr]]:
    every = [*(d for state in spec.states.values() for d in state.dims), *alignment.indices]
    found = {name: [*alignment.indices.get(name, ())] for name in [*every, *alignment.level_lists]}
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


def _indexings(
    spec: Spec, indices: dict[str, list[ex.Expr]], levels_of: Callable[[list[ex.Expr]], _Levels]
) -> dict[str, Indexing]:
    """Those of the dimensions, and of the outcomes that choose along one."""
    found = {name: Indexing(own, levels_of(own).levels) for name, own in indices.items()}
    for outcome in _choices(spec, indices):
        offers = _offers(outcome)
        own = [ex.Column(outcome.decision or outcome.name, span=outcome.span), *offers]
        found[_options_name(outcome)] = Indexing(own, levels_of(own).levels, offers)
    return found


def _choices(spec: Spec, dimensions: Collection[str]) -> list[Outcome]:
    return [o for o in spec.outcomes if _options_of(o) in dimensions and not o.response.dims]


def _options_name(outcome: Outcome) -> str:
    return f"the outcome {outcome.decision or outcome.name}"


def _offers(outcome: Outcome) -> list[ex.Expr]:
    """A level that is written out as an offer is one, which a level that is read need not be."""
    offers = outcome.among.offers if outcome.among else ()
    return [ex.Defined("an offer", (offer,), span=offer.span) for offer in offers]


def _join_beside(
    alignment: Alignment, spec: Spec, every: Mapping[str, Indexing], *, is_settled: bool
) -> None:
    """A vector that is reduced in a call with `among` is cut down if it is one of the options."""
    for outcome, join in itertools.product(spec.outcomes, alignment.beside):
        if not outcome.among or join.one != outcome.among.dimension:
            continue
        options, members = _options_name(outcome), alignment.joined(join.other)
        columns = [name for name in members if name not in alignment.level_lists]
        if columns and alignment.related[options].isdisjoint(members) and join.one not in members:
            ours, theirs = every[options].levels, every[columns[0]].levels
            if ours and theirs and {*ours} != {*theirs}:
                continue
            if not is_settled:
                raise StangenError(
                    f"This could run over all levels of {columns[0]}, or over those on offer: "
                    f"nothing but their codes would make them the options of {options}.",
                    join.span,
                    f"For all of them, give {columns[0]} labels of its own, such as words. For "
                    "those on offer, make both columns categoricals with the same categories.",
                )
        alignment.joins.append(join)


def _require_related(alignment: Alignment, spec: Spec, every: Mapping[str, Indexing]) -> None:
    def require(join: Join) -> None:
        if join.other not in alignment.related[join.one]:
            raise unrelated(join, every[join.one].levels, every[join.other].levels)

    # A join of two columns comes first, since it shows best where they meet.
    lists = {*alignment.level_lists}
    for join in sorted(alignment.joins, key=lambda j: len({j.one, j.other} & lists)):
        columns = [name for name in alignment.joined(join.one) if name not in lists]
        for name in columns[1:]:
            require(Join(columns[0], name, join.span))
    of_states = {dimension for state in spec.states.values() for dimension in state.dims}
    for outcome in _choices(spec, every):
        members = alignment.joined(_options_of(outcome))
        columns = [name for name in members if name not in lists]
        # To choose by a state, such as counts of an opponent's moves, says what it is of.
        if of_states.isdisjoint(columns):
            require(Join(columns[0], _options_name(outcome), outcome.span))


def _add_offers(alignment: Alignment, spec: Spec, indices: dict[str, list[ex.Expr]]) -> None:
    """An offer indexes every vector of the options."""
    for outcome in spec.outcomes:
        for member in alignment.joined(outcome.among.dimension) if outcome.among else ():
            indices[member] += _offers(outcome)


def _require_same_levels(alignment: Alignment, own: Mapping[str, _Levels]) -> None:
    known = {
        name: found.levels for name, found in own.items() if found.levels and not found.lacking
    }
    for (one, ours), (other, theirs) in itertools.pairwise(known.items()):
        if {*ours} != {*theirs}:
            span = next(join.span for join in alignment.joins if other in (join.one, join.other))
            raise other_levels(Join(one, other, span), ours, theirs)


def _settle_levels(
    alignment: Alignment, name: str, found: _Levels, level_lists: list[LevelList]
) -> None:
    """Labels may add levels, and with none known a list counts them from 1."""
    levels = found.levels
    for level_list in sorted(level_lists, key=lambda level_list: not level_list.labels):
        is_closed, count = bool(found.orders), len(level_list.entries)
        if found.lacking and not (level_list.labels or is_closed) and len(levels) < count:
            if not {*levels} <= {*range(1, count + 1)}:
                alignment.wait_for_levels(name, level_lists)
                return
            levels = ()
        levels = tuple(level_list.with_levels(name, levels, is_in_order=True, is_closed=is_closed))
    if not levels and not found.lacking:
        cause = f"The levels of {written(found.first)} cannot be told from the data."
        raise StangenError(cause, found.first.span, "Add it to the data as a column.")
    alignment.levels[name] = levels or None
    are_numbers = not any(isinstance(level, str) for level in levels)
    if (found.orders == {levels} and found.is_meant) or (are_numbers and len(found.orders) < 2):
        alignment.in_order.add(name)
    for level_list in level_lists:
        alignment.arrange(level_list, name)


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
    lacking = is_meant = False
    for source in branches(*(index for index in indices if index not in literals)):
        if isinstance(source, ex.Pick) and source.name == "cbind":
            orders.append(tuple(p.name for p in source.arguments if isinstance(p, ex.Column)))
            is_meant = True
            continue
        if (column := kinds.column(source)) and column.declared:
            orders.append(column.levels)
            is_meant |= kinds.is_in_order(column)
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
        names = listing(dict.fromkeys(map(written, branches(*indices))))
        cause = f"{names} stand for the same levels, but some are text and some are numbers."
        raise StangenError(cause, indices[0].span, "Code them all in the same way.")
    levels = tuple(dict.fromkeys([*declared, *sorted_levels(values)]))
    return _Levels(levels, {*orders}, is_meant, lacking, indices[0] if indices else ex.Expr())
