"""Turns a table's columns, groups and sequences into the `Rows` that the evaluator takes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stangen.binding.structures import check_member_weights
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.spec import Sequence, Spec
from stangen.ir.table import Table, TableColumn
from stangen.ir.writing import cbind_text, label
from stangen.numeric.once import first_rows
from stangen.numeric.rows import Order, Rows
from stangen.numeric.states import TableScope
from stangen.tables.lacking import require_column


def load_rows(spec: Spec, table: Table, roots: Iterable[ex.Expr]) -> Rows:
    """The columns that the roots need. An outcome that the table lacks is all missing."""
    rows, (names, sequence) = Rows(table.size), _needed(spec, list(roots))
    open_ended = _only_bounds(spec)
    levels = (name for o in spec.outcomes if o.per for name in o.per.columns)
    for name in dict.fromkeys([*names, *(name for name in levels if name in table.columns)]):
        if name in table.columns:
            rows.columns[name] = _coded(table.columns[name], rows)[None]
            if name not in open_ended:
                _refuse_infinite(name, rows.columns[name][0])
        elif name in spec.outcome_columns:
            rows.columns[name] = np.full((1, table.size), np.nan)
        else:
            require_column(table, name)
    for total in (o.additions.get("trials") for o in spec.outcomes):
        if isinstance(total, ex.Total):
            rows.totals[total] = np.sum([rows.columns[name] for name in total.columns], axis=0)
    if sequence:
        rows.order = _order(sequence, table, rows, spec.outcome_columns)
    rows.firsts = {o.name: first_rows(spec, rows, o) for o in spec.outcomes if o.per}
    return rows


def index_groups(layout: Layout, rows: Rows) -> None:
    """Numbers each row's levels as learned, and unseen ones after those.

    Unseen levels that the rows list already keep their numbers.
    """
    for group in layout.spec.groupings:
        if not rows.columns.keys() >= set(group.columns):
            continue
        each = {member: rows.combinations(member.columns) for member in group.members}
        seen = {level for _, found in each.values() for level in found}
        learned = [tuple(level) for level in layout.encoding.groups[group.name]]
        listed = rows.unseen.get(group, [])
        rows.unseen[group] = [*listed, *sorted(seen - {*learned, *listed}, key=str)]
        places = {level: i for i, level in enumerate([*learned, *rows.unseen[group]])}
        for member, (index, found) in each.items():
            rows.groups[member] = np.array([*(places[level] for level in found), -1])[index]


def bind_new(layout: Layout, trained: Table, table: Table, roots: Iterable[ex.Expr]) -> Rows:
    """New rows, coded as the training data was."""
    roots = list(roots)
    rows = load_rows(layout.spec, _like_fitted(layout.spec, trained, table, roots), roots)
    index_groups(layout, rows)
    require_totals(layout.spec, rows, roots)
    check_member_weights(TableScope(layout, rows, {}))
    _refuse_unseen_levels(TableScope(layout, rows, {}), roots)
    return rows


def require_totals(spec: Spec, rows: Rows, roots: Iterable[ex.Expr]) -> None:
    """Rows that lack the counts do not say how many to predict or simulate."""
    for total in (part for part in spec.walk(roots) if isinstance(part, ex.Total)):
        if np.isnan(rows.totals[total]).all():
            left = cbind_text(total.columns)
            raise StangenError(
                f"The totals of {left} are not known, since no row has all of its columns.",
                total.span,
                "Add the columns, with any counts that come to the totals you want. Or have the "
                f"model read the totals from a column:\n  {left} | trials(n) ~ ...",
            )


def _needed(spec: Spec, roots: list[ex.Expr]) -> tuple[list[str], Sequence | None]:
    """The roots' columns and the outcomes', and the sequence if the order of the rows matters."""
    is_ordered = any(isinstance(part, ex.Read | ex.Position | ex.Once) for part in spec.walk(roots))
    sequence = spec.sequence if is_ordered else None
    names = [*spec.columns(roots), *(sequence.columns if sequence else ()), *spec.column_owners]
    return list(dict.fromkeys(names)), sequence


def _coded(column: TableColumn, rows: Rows) -> Array:
    if column.kind == "text":
        codes = np.array([*(rows.code(level) for level in column.levels), np.nan])
        return np.asarray(codes[np.nan_to_num(column.values, nan=-1).astype(int)])
    return column.values


def _only_bounds(spec: Spec) -> set[str]:
    """The columns that are used only as ends of intervals, where infinity means no end."""
    additions = (pair for outcome in spec.outcomes for pair in outcome.additions.items())
    ends = [expr for key, expr in additions if key in ("lb", "ub", "cens_upper")]
    others = [expr for expr in spec.needs if not any(expr is end for end in ends)]
    return {*spec.columns(ends)} - {*spec.columns(others)}


def _refuse_infinite(name: str, values: Array) -> None:
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise StangenError(
            f"The column '{name}' is infinite on {row_listing(infinite)}.",
            fix="Correct those cells, or leave them empty to drop the rows.",
        )


def _order(sequence: Sequence, table: Table, rows: Rows, outcomes: Iterable[str]) -> Order:
    # A row with no trial number and no outcome, such as a screen of instructions, goes last.
    is_answered = np.any([~np.isnan(rows.columns[name][0]) for name in outcomes], axis=0)
    is_screen = np.isnan(rows.columns[sequence.order][0]) & ~is_answered & is_answered.any()
    for name in sequence.columns:
        is_missing = np.isnan(rows.columns[name][0])
        is_unplaced = is_missing & ~is_screen if name == sequence.order else is_missing
        if (missing := np.flatnonzero(is_unplaced)).size:
            raise StangenError(
                f"'{name}' is missing on {row_listing(missing)}, so their place in a sequence is "
                "not known.",
                sequence.span,
                "Fill those cells, or remove the rows.",
            )
    column = table.columns[sequence.order]
    trial = column.values
    if column.codes and not column.declared:
        trial = np.array([*map(float, column.levels)])[np.nan_to_num(trial).astype(int)]
    trial = np.where(is_screen, np.nanmax(trial) + 1 + np.arange(rows.size), trial)
    index, _ = rows.combinations(sequence.within)
    ranked = np.lexsort((trial, index))
    repeated = (np.diff(index[ranked]) == 0) & (np.diff(trial[ranked]) == 0)
    if repeated.any():
        row = ranked[np.argmax(repeated)]
        twins = np.flatnonzero((index == index[row]) & (trial == trial[row]))
        values = (rows.levels_of(rows.columns[name][0, [row]])[0] for name in sequence.columns)
        where = [f"{name} {label(v)}" for name, v in zip(sequence.columns, values, strict=True)]
        raise StangenError(
            f"A trial is repeated: {row_listing(twins)} share {listing(where)}.",
            sequence.span,
            "If the count restarts, name every column that starts a new sequence:\n"
            f"  {_with_another_column(sequence)}",
        )
    position = np.empty(rows.size, dtype=int)
    position[ranked] = np.arange(rows.size) - np.searchsorted(index[ranked], index[ranked]) + 1
    return Order.of(index, position)


def _with_another_column(sequence: Sequence) -> str:
    """An example, spelled as the model spells its sequence."""
    within = f"{':'.join(sequence.within or ['subject'])}:block"
    if sequence.function is None:
        return f"sequence {sequence.order} | {within}"
    return f"{sequence.function}({sequence.order}, gr={within if sequence.within else 'subject'})"


def _like_fitted(spec: Spec, trained: Table, table: Table, roots: list[ex.Expr]) -> Table:
    # The types' readers need Arrow, which compiling without data does not load.
    from stangen.tables.retyping import like, like_members, respells

    names = {*_needed(spec, roots)[0]} & table.columns.keys() & trained.columns.keys()
    columns = {name: like(name, table.columns[name], trained.columns[name]) for name in names}
    for group in (group for group in spec.groups if group.is_multiple):
        given = {name: table.columns[name] for name in group.columns if name in names}
        columns |= like_members(given, trained.columns, group.columns)
    for name in names & {*spec.grouping_columns}:
        if respells(columns[name], trained.columns[name]):
            raise StangenError(
                f"The levels of '{name}' were numbers in the fitted data. Here one differs from "
                "another only in how a number is written, as 1.1 and 1.10 do.",
                fix="Spell them alike, or give the new levels other labels.",
            )
    return replace(table, columns={**table.columns, **columns})


def _refuse_unseen_levels(scope: TableScope, roots: list[ex.Expr]) -> None:
    spec = scope.spec
    for name in (part.name for part in spec.walk(roots) if isinstance(part, ex.Linear)):
        for factor in (f for term in spec.all_terms(name) for f in term if f.has_levels):
            values = scope.by_row(factor.expr)
            levels = scope.layout.learned(name, factor) or []
            unseen = np.isnan(scope.rows.places(values, levels)) & ~np.isnan(values)
            if unseen.any():
                found = scope.rows.levels_of(np.unique(values[unseen]))
                as_group = f" To predict for new levels, make it a group: (1 | {factor.name})"
                raise StangenError(
                    f"'{factor.name}' is {listing(map(label, found))} on "
                    f"{row_listing(np.flatnonzero(unseen))}, and the fitted data never had that "
                    "level.",
                    factor.expr.span,
                    f"The fitted levels are {listing(map(label, levels))}."
                    + (as_group if factor.is_categorical else ""),
                )
