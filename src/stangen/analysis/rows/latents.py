"""Tells which of the rows that are asked about are fitted ones, and so have their true values."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from stangen.binding.bound import Bound
from stangen.binding.latents import number_slots, sources_of
from stangen.errors import StangenError, listing, row_listing, warn
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.latents import Latent
from stangen.ir.spec import Spec
from stangen.numeric.rows import Rows
from stangen.numeric.states import TableScope


def latent_roots(spec: Spec, roots: Sequence[Expr], columns: Collection[str]) -> list[Expr]:
    """What the roots' true values are inferred from, as far as the rows have the columns."""
    found: list[Expr] = []
    at_hand = {*columns, *(outcome.name for outcome in spec.outcomes if outcome.latent)}
    read = {*spec.walk(roots)}
    for latent in reversed(spec.latents):
        together = next((each for each in spec.measured if latent in each), (latent,))
        if latent.per and read.intersection(together):
            _require_level(spec, latent, at_hand)
        if latent.is_outcome or read.intersection(together):
            for exprs in sources_of(spec, latent):
                is_needed = (
                    not latent.is_outcome or latent in read or exprs == [spec.error_of(latent)]
                )
                if is_needed and {*spec.columns(exprs)} <= at_hand:
                    found += exprs
                    read |= {*spec.walk(exprs)}
    return found


def _require_level(spec: Spec, latent: Latent, columns: set[str]) -> None:
    error = spec.error_of(latent)
    if error and {latent.column, *spec.columns([error])} <= columns and {*latent.per} - columns:
        raise StangenError(
            f"'{latent.column}' is measured with error once for each level, so the rows need "
            f"{listing(map(repr, latent.per))}.",
            latent.span,
            "Add what they lack. Give a level that was not fitted a new label.",
        )


def give_slots(
    bound: Bound, trained: pd.DataFrame, frame: pd.DataFrame, rows: Rows, roots: Sequence[Expr]
) -> None:
    """A row is a fitted one if it has its cells in every column of the model.

    With `gr`, a level's true value is read by any row that has the level and its measurement.
    """
    spec, taken, read = bound.layout.spec, {}, {*bound.layout.spec.walk(roots)}
    latents = [latent for latent in spec.latents if latent.column in rows.columns]
    same, is_guessed = _same_rows(trained, frame, list(bound.rows.columns))
    in_doubt = np.zeros(rows.size, dtype=bool)
    for latent in latents:
        twins = same
        if latent.per:
            twins = _same_rows(trained, frame, _measured_columns(spec, latent))[0]
        slots = bound.rows.slots.get(latent.column)
        taken[latent] = np.append(slots.place, -1)[twins] if slots else np.full(rows.size, -1)
        if latent in read and not latent.per:
            in_doubt |= is_guessed & (taken[latent] >= 0)
    if in_doubt.any():
        warn(
            f"Several fitted rows have the cells of {row_listing(np.flatnonzero(in_doubt))}, and "
            "the index does not tell which is meant. Their true values, which have one "
            "distribution, are handed out in order. For the fitted rows themselves, give no data."
        )
    wanted = [latent for latent in latents if latent in read or not latent.is_outcome]
    number_slots(TableScope(bound.layout, rows, {}), wanted, taken)


def _measured_columns(spec: Spec, latent: Latent) -> list[str]:
    together = next(each for each in spec.measured if latent in each)
    return [*latent.per, *(own.column for own in together)]


def _same_rows(
    trained: pd.DataFrame, frame: pd.DataFrame, columns: list[str]
) -> tuple[Array, Array]:
    """Each row's place among the fitted ones, or -1; and whether that is one of several.

    Rows that are alike are told apart by their index, or else paired in order.
    """
    found, is_guessed = np.full(len(frame), -1), np.zeros(len(frame), dtype=bool)
    if frame is trained:
        return np.arange(len(frame)), is_guessed
    if not {*columns} <= {*frame} & {*trained}:
        return found, is_guessed

    def keys(table: pd.DataFrame, *, by_index: bool) -> list[tuple[object, ...]]:
        cells = table[columns].astype(object)
        return list(cells.where(cells.notna(), None).itertuples(index=by_index, name=None))

    for by_index in (True, False):
        twins, paired = defaultdict(list), {*found.tolist()}
        fitted = keys(trained, by_index=by_index)
        # Places are taken from the end: the earliest first, and those that are paired last.
        for place in sorted(range(len(fitted)), key=lambda at: (at in paired, at), reverse=True):
            twins[fitted[place]].append(place)
        counts = Counter(fitted)
        for row, key in enumerate(keys(frame, by_index=by_index)):
            if found[row] < 0 and (places := twins.get(key)):
                found[row] = places.pop() if len(places) > 1 else places[0]
                is_guessed[row] = counts[key] > 1
    return found, is_guessed
