"""Which rows have a true value to estimate, and which fitted values other rows may read."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from stangen.errors import StangenError, listing, row_listing
from stangen.ir.arrays import Array
from stangen.ir.expressions import Column, Expr
from stangen.ir.latents import Latent
from stangen.ir.layout import Layout
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.numeric.latents import errors_of
from stangen.numeric.rows import Rows, Slots, distinct_rows
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope


def sources_of(spec: Spec, latent: Latent) -> list[list[Expr]]:
    """What a true value is inferred from: its error and group, and its own predictors."""
    error = spec.error_of(latent)
    found = [[error, *map(Column, latent.per)]] if error else []
    if latent.is_outcome:
        return [*found, list(spec.outcome(latent.column).inputs)]
    return [[*found[0], Column(latent.column)]]


def number_slots(
    scope: Scope, latents: Iterable[Latent], taken: Mapping[Latent, Array] | None = None
) -> None:
    """Gives a slot to each row that needs a true value and has what that is inferred from.

    New rows are given `taken`, the fitted slot of each or -1, and their own come after those.
    """
    rows = scope.rows
    for latent in latents:
        # What a scope has found to be known depends on the slots so far.
        scope = scope.afresh()
        is_open, place = _open_rows(scope, latent), np.full(rows.size, -1)
        count = len(scope.layout.latent_rows.get(latent, ())) if taken else 0
        if taken:
            place = taken[latent].copy()
        at = np.flatnonzero(is_open & (place < 0))
        keys = [rows.columns[name][0, at] for name in latent.per if at.size]
        place[at] = count + distinct_rows(keys or [at * 1.0], at.size)[0]
        rows.slots[latent.column] = Slots(place, rows.columns[latent.column][0])
        if taken and latent.is_outcome:
            _mark_unmodelled(scope, latent)
        if latent.per and at.size:
            _require_one_value(scope, latent, at)


def keep_slots(layout: Layout, rows: Rows, latent: Latent, is_used: Array) -> None:
    """Leaves a true value to estimate only where one of these rows reads it."""
    slots = rows.slots[latent.column]
    kept = np.unique(slots.place[is_used & (slots.place >= 0)])
    place = np.where(np.isin(slots.place, kept), np.searchsorted(kept, slots.place), -1)
    rows.slots[latent.column] = replace(slots, place=place)
    if kept.size:
        layout.latent_rows[latent] = rows.slots[latent.column].first_rows()
    else:
        layout.latent_rows.pop(latent, None)


def with_every_slot(layout: Layout, rows: Rows) -> Rows:
    """The fitted rows, where those of `me` that no outcome used have slots as new rows do."""
    measured = [latent for together in layout.spec.measured for latent in together]
    taken = {latent: rows.slots[latent.column] for latent in measured}
    if not any(((s.place < 0) & ~np.isnan(s.recorded)).any() for s in rows.slots.values()):
        return rows
    rows = replace(rows, slots=dict(rows.slots), settled={})
    number_slots(TableScope(layout, rows, {}), measured, {k: s.place for k, s in taken.items()})
    for latent in (x for x in layout.spec.latents if x.is_outcome and x.column in rows.slots):
        _mark_unmodelled(TableScope(layout, rows, {}), latent)
    return rows


def _mark_unmodelled(scope: Scope, latent: Latent) -> None:
    slots = scope.rows.slots[latent.column]
    if (is_unmodelled := _noisy_rows(scope, latent) & (slots.place < 0)).any():
        scope.rows.slots[latent.column] = replace(slots, is_unmodelled=is_unmodelled)


def _open_rows(scope: Scope, latent: Latent) -> Array:
    spec, rows = scope.spec, scope.rows

    def has(exprs: Collection[Expr]) -> Array:
        if {*spec.columns(exprs)} <= {*rows.columns}:
            return scope.known_rows(exprs)
        return np.zeros(rows.size, dtype=bool)

    if not latent.is_outcome:
        together = next(each for each in spec.measured if latent in each)
        return np.asarray(np.any([_noisy_rows(scope, own) for own in together], axis=0))
    outcome = spec.outcome(latent.column)
    is_noisy, predictors = _noisy_rows(scope, latent), spec.columns(outcome.inputs)
    if is_noisy.any() and not {*predictors} <= {*rows.columns}:
        raise StangenError(
            f"The true value of '{latent.column}' is inferred from its measurement and its "
            f"predictors, so the rows need {listing(map(repr, predictors))}.",
            latent.span,
            f"Add what they lack. To take '{latent.column}' as true, leave out its standard error.",
        )
    is_open = np.isnan(rows.columns[latent.column][0]) | is_noisy
    return np.asarray(is_open & has([*outcome.inputs, *outcome.additions.values()]))


def _noisy_rows(scope: Scope, latent: Latent) -> Array:
    """Those with a value and an error. New rows that have no column for it are exact."""
    spec, rows, error = scope.spec, scope.rows, scope.spec.error_of(latent)
    if error is None or not {latent.column, *latent.per, *spec.columns([error])} <= {*rows.columns}:
        return np.zeros(rows.size, dtype=bool)
    is_recorded = ~np.isnan(rows.columns[latent.column][0])
    if (bad := is_recorded & ~(errors_of(scope, latent) > 0)).any():
        raise StangenError(
            f"The standard error of '{latent.column}', {written(error)}, is not a positive number "
            f"on {row_listing(np.flatnonzero(bad))}.",
            error.span,
            "Fill those cells. For a value that is as good as exact, give a very small error.",
        )
    if (bad := is_recorded & ~scope.known_rows(map(Column, latent.per))).any():
        cause = f"The group of {written(latent)} is missing on {row_listing(np.flatnonzero(bad))}."
        raise StangenError(cause, latent.span, "Fill those cells, or remove the rows.")
    return np.asarray(is_recorded)


def _require_one_value(scope: Scope, latent: Latent, at: Array) -> None:
    slots = scope.rows.slots[latent.column]
    _, first, level = np.unique(slots.place[at], return_index=True, return_inverse=True)
    recorded = slots.recorded[at]
    for values in (recorded, np.where(np.isnan(recorded), np.nan, errors_of(scope, latent)[at])):
        differs = ~np.isclose(values, values[first][level], rtol=1e-12, atol=0, equal_nan=True)
        if differs.any():
            raise StangenError(
                f"{written(latent)} has one value and one error for each level, and on "
                f"{row_listing(at[differs])} they differ from the level's first row.",
                latent.span,
                "Repeat them on all of a level's rows, or leave out gr=.",
            )
