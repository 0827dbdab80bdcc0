"""Encodes rows as the fitted table was, and pairs them with draws."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.columns import blank_columns, idle_columns, only_grouping
from stangen.analysis.options import choice, generator, require_count
from stangen.analysis.rows.latents import give_slots, latent_roots
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.simulation.inputs import prior_values, require_simulable
from stangen.binding.bound import Bound
from stangen.binding.checks.offers import may_be_empty
from stangen.binding.checks.outcomes import refuse_negative_exposure
from stangen.binding.latents import with_every_slot
from stangen.binding.table_rows import bind_new
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec
from stangen.ir.table import Level, TableColumn
from stangen.numeric.latents import draw_latents
from stangen.numeric.rows import Rows
from stangen.numeric.states import TableScope
from stangen.posterior.draws import Posterior
from stangen.posterior.fitted_model import FittedModel
from stangen.tables.frames import to_table
from stangen.tables.lacking import TRIMMED
from stangen.tables.reading import read_frame
from stangen.tables.retyping import as_labels


def prediction_rows(
    fit: FittedModel,
    data: object = None,
    roots: Iterable[ex.Expr] = (),
    *,
    groups: str = "known",
    seed: int | None = 1,
    defaults: Mapping[str, Level] | None = None,
) -> PredictionRows:
    """Binds `data`, or the training rows if that is None, for the expressions that are wanted.

    `defaults` fill the columns that `data` lacks.
    """
    compiled, trained = fit.compiled, fit.data
    bound, roots = compiled.with_table(), list(roots)
    choice(groups, "groups", ("known", "new", "none"))
    labels = [name for name, column in bound.table.columns.items() if column.kind == "text"]
    frame = trained if data is None else read_frame(data, as_text=labels, fitted=trained)
    if not len(frame):
        raise StangenError("The data has no rows.", fix="Give at least one.")
    if data is not None and defaults:
        frame = frame.assign(**{name: x for name, x in defaults.items() if name not in frame})
    _refuse_computed_columns(
        compiled.spec, roots, {*frame} - {*trained, *trained.attrs.get(TRIMMED, ())}
    )
    roots += latent_roots(compiled.spec, roots, frame.columns)
    rows = _encoded(fit, frame, roots, groups, is_fitted=data is None)
    for outcome in compiled.spec.outcomes if data is not None else ():
        refuse_negative_exposure(TableScope(compiled.layout, rows, {}), outcome)
    empty = blank_columns(rows) - may_be_empty(compiled.spec, roots)
    empty -= {name for name, slots in rows.slots.items() if (slots.place >= 0).any()}
    rng, key = generator(seed), int(generator(seed).integers(2**32))
    return PredictionRows(
        compiled, fit.posterior, frame, rows, groups, rng, empty, seed=key, origin=rows
    )


def _encoded(
    fit: FittedModel, frame: pd.DataFrame, roots: list[ex.Expr], groups: str, *, is_fitted: bool
) -> Rows:
    """The fitted table's own encoding, if that has all that the roots need; or else a new one."""
    spec, layout, bound = fit.compiled.spec, fit.compiled.layout, fit.compiled.with_table()
    optional = only_grouping(spec, roots) if groups != "known" else set()
    idle = idle_columns(spec, roots) if groups == "none" else set()
    needs_order = any(isinstance(part, ex.Read | ex.Position) for part in spec.walk(roots))
    if (
        is_fitted
        and not any(np.isnan(bound.table.columns[name].values).any() for name in optional | idle)
        and {*spec.columns(roots)} <= {*bound.rows.columns}
        and (bound.rows.order or not needs_order)
    ):
        return with_every_slot(layout, bound.rows)
    table = bound.table if is_fitted else to_table(frame)
    if groups == "new":
        _require_labels(spec, optional - {*table.columns}, roots)
        # These are matched across their columns, so they must stay as they are.
        optional -= {name for group in spec.groups if group.is_multiple for name in group.columns}
    stand_ins = _as_on_fitted_row(bound, idle, table.size) | {
        name: _as_labels(table.columns.get(name), bound.table.columns[name], table.size)
        for name in optional
    }
    table = replace(table, columns={**table.columns, **stand_ins})
    rows = bind_new(layout, bound.table, table, roots)
    if spec.latents:
        give_slots(bound, fit.data, frame, rows, roots)
    return rows


def _require_labels(spec: Spec, lacking: set[str], roots: list[ex.Expr]) -> None:
    """A new level's effects depend on its relatives, and a row's on how many levels it has."""
    for group in (g for g in spec.groups if g.is_multiple or spec.structure(g).cov):
        if names := sorted(lacking & {*group.columns} & {*spec.columns(roots)}):
            raise StangenError(
                f"New effects of '{group.name}' depend on which levels the rows have, and they "
                f"have no column '{names[0]}'.",
                fix='Add it, or leave the effects out with groups="none".',
            )


def _refuse_computed_columns(spec: Spec, roots: list[ex.Expr], columns: set[str]) -> None:
    """New rows cannot set what the model computes, and must not seem to."""
    for part in spec.walk(roots):
        if isinstance(part, ex.Read | ex.Defined | ex.Linear) and part.name in columns:
            kind = spec.readings.get(part.name, "parameter")
            raise StangenError(
                f"The rows have a column '{part.name}', but that is a {kind} of the model, which "
                "computes it and would not read the column.",
                fix="Drop or rename the column, and set the columns that it is computed from.",
            )


def _as_on_fitted_row(bound: Bound, names: set[str], size: int) -> dict[str, TableColumn]:
    """Stand-ins for idle columns, with values that are sure to be valid."""
    spec, found = bound.layout.spec, {}
    for predictor in map(ex.Linear, spec.predictors):
        for name in names & {*spec.columns([predictor])}:
            column, row = bound.table.columns[name], bound.users(predictor).argmax()
            found[name] = replace(column, values=np.full(size, column.values[row]), as_written=None)
    return found


def _as_labels(given: TableColumn | None, like: TableColumn, size: int) -> TableColumn:
    """Where no level's own effects are used, a group's column only says which rows go together.

    Rows without a level are one more level.
    """
    is_text = like.kind == "text"
    given = as_labels(given) if given and given.merges and is_text else given
    if given is None or (given.kind == "text") != is_text:
        labels = np.zeros(size) if given is None else given.values
        found, places = np.unique(labels, return_inverse=True)
        if is_text:
            return TableColumn(
                "text", places.astype(float), tuple(f"new {i}" for i in range(found.size))
            )
        return TableColumn("number", np.nanmin(like.values) - 1 - places)
    if is_text:
        values = np.nan_to_num(given.values, nan=len(given.levels))
        return replace(given, values=values, levels=(*given.levels, "no level"), as_written=None)
    unseen = np.nanmin([*like.values, *given.values]) - 1
    return replace(given, values=np.where(np.isnan(given.values), unseen, given.values))


def prior_rows(
    compiled: Compiled,
    frame: pd.DataFrame,
    values: Mapping[str, Any] | None,
    *,
    draws: int,
    seed: int,
) -> PredictionRows:
    """The model's own rows, with draws from its priors in place of a posterior."""
    rng = generator(seed)
    require_simulable(compiled.layout)
    drawn = prior_values(compiled, values, require_count(draws, "draws", 2), rng)
    drawn |= draw_latents(TableScope(compiled.layout, compiled.with_table().rows, drawn), rng)
    prior = Posterior(
        compiled.layout, {name: x[None] for name, x in drawn.items()}, {"lp": np.zeros((1, draws))}
    )
    # The same seed again would tie each replicate's noise to its parameters.
    asked = prediction_rows(FittedModel(compiled, frame, prior), seed=int(rng.integers(2**63)))
    return replace(asked, is_prior=True)
