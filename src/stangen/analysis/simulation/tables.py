"""Simulates a table from a model, and builds the tables to simulate on."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.options import Names, as_list, generator
from stangen.analysis.simulation.inputs import outcomes_to_draw, prior_values, require_simulable
from stangen.analysis.simulation.truths import truth_of
from stangen.binding.checks.expressions import refuse_undefined
from stangen.binding.latents import with_every_slot
from stangen.compiler import Compiled
from stangen.errors import StangenError, row_listing
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.numeric.censoring import Censoring
from stangen.numeric.latents import errors_of, measured_anew
from stangen.numeric.simulation import Simulated, not_invertible, simulate
from stangen.numeric.states import TableScope
from stangen.posterior.labelled import level_coordinate
from stangen.tables.value_labels import ORDERS, list_levels


def design(**factors: int | Iterable[Any]) -> pd.DataFrame:
    """A table to simulate on, with one row for each combination of some factors.

    Parameters
    ----------
    **factors
        For each column, a count n for the values 1 to n, or a list of values. A list of words
        becomes a categorical in the list's order, so the first is the reference.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> stangen.design(agent=100, block=["pre", "post"], trial=120)
    """
    levels = {}
    for name, given in factors.items():
        is_count = isinstance(given, int | np.integer) and not isinstance(given, bool)
        if not (is_count or isinstance(given, Iterable)) or isinstance(given, str):
            raise StangenError(
                f"'{name}' cannot be {given!r}.", fix="Give a count, or a list of values."
            )
        levels[name] = list(given) if isinstance(given, Iterable) else range(1, given + 1)
    size = math.prod(map(len, levels.values())) if levels else 0
    if not 0 < size * len(levels) <= limits.DESIGN_CELLS:
        raise StangenError(
            f"This design would have {size:,} rows.", fix="Write design(agent=100, trial=120)."
        )
    frame = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(
        index=False
    )
    for name, values in levels.items():
        if all(isinstance(value, str) for value in values):
            list_levels(frame, name, frame[name], list(dict.fromkeys(values)))
    return frame


def simulate_table(
    compiled: Compiled,
    frame: pd.DataFrame,
    given: Mapping[str, Any] | None,
    seed: int | None,
    fixed: Names,
    *,
    keep_gaps: bool = False,
) -> pd.DataFrame:
    bound, layout, rng = compiled.with_table(), compiled.layout, generator(seed)
    require_simulable(layout)
    kept = as_list(fixed)
    outcomes = outcomes_to_draw(bound, kept)
    values = prior_values(compiled, given, 1, rng)
    rows = with_every_slot(layout, bound.rows)
    scope, measured = measured_anew(TableScope(layout, rows, values), kept, rng)
    censoring = {o.name: Censoring.learn(scope, o) for o in outcomes if "cens" in o.additions}
    simulated = simulate(scope, outcomes, rng, censoring, free=True, keep_gaps=keep_gaps)
    table = frame.copy()
    for outcome in outcomes:
        if (first := outcome.columns[0]) not in simulated.columns:
            raise not_invertible(outcome)
        is_skipped = simulated.skipped.get(first, np.zeros((1, 1), dtype=bool))[0]
        if outcome.has_heavy_tail:
            is_skipped = is_skipped | np.isposinf(simulated.responses[outcome.name][0])
        _refuse_gaps(
            scope, outcome, bound.drawable(outcome) & ~is_skipped, simulated.columns[first][0]
        )
    for latent in (o.latent for o in outcomes if o.latent and o.error):
        simulated.columns[latent.column][:, np.isnan(errors_of(scope, latent))] = np.nan
    for name, codes in (measured | simulated.columns | _namesakes(scope, simulated, frame)).items():
        table[name] = _column(bound.rows.levels_of(codes[0]), frame.get(name), table.index)
    table.attrs = {"truth": truth_of(layout, values)}
    if ORDERS in frame.attrs:
        table.attrs[ORDERS] = frame.attrs[ORDERS]
    if components := _components(layout, simulated, frame.index):
        table.attrs["components"] = components
    return table


def _components(layout: Layout, simulated: Simulated, index: pd.Index) -> dict[str, dict[Any, int]]:
    """By mixture, the family that each level or row was drawn from, numbered from 1."""
    found = {}
    for name, chosen in simulated.shared.components.items():
        group = layout.spec.outcome(name).by
        assert group
        levels = level_coordinate(layout, group)
        found[name] = dict(zip(levels, (chosen[0] + 1).tolist(), strict=False))
    labels = index if index.is_unique else range(len(index))
    for name, path in simulated.shared.paths.items():
        families = zip(labels, (path.families[0] + 1).tolist(), strict=True)
        found[name] = _ByRow({row: k for row, k in families if k})
    return found


class _ByRow(dict[Any, int]):
    """pandas copies a table's attrs at every step, which is slow if it goes entry by entry."""

    def __deepcopy__(self, memo: object) -> "_ByRow":
        return _ByRow(self)


def _namesakes(scope: TableScope, simulated: Simulated, frame: pd.DataFrame) -> dict[str, Array]:
    """New values for the columns that are named as a definition or state, and would go stale."""
    spec, rows = scope.spec, scope.rows
    after = replace(rows, columns=rows.columns | simulated.columns, settled={})
    named = (
        part
        for part in spec.walk(spec.inputs)
        if isinstance(part, ex.Defined) or (isinstance(part, ex.Read) and not part.arguments)
    )
    new = TableScope(scope.layout, after, scope.values)
    return {
        part.name: np.broadcast_to(new.value(part), (1, rows.size))
        for part in named
        if part.name in frame and part.name not in rows.columns and not part.dims
        if simulated.columns.keys() & spec.columns([part])
    }


def _refuse_gaps(scope: TableScope, outcome: Outcome, expected: Array, drawn: Array) -> None:
    """A row that has its predictors gets a value, or the user hears why not."""
    if not (gaps := expected & ~np.isfinite(drawn)).any():
        return
    spec = scope.spec
    for lag in (part for part in spec.walk(outcome.inputs) if isinstance(part, ex.Lag)):
        if not scope.known_rows([lag])[gaps].all():
            raise StangenError(
                f"'{outcome.name}' cannot be simulated on {row_listing(np.flatnonzero(gaps))}: "
                f"{lag.name} reads a row that has no value.",
                lag.span,
                "Give every lag a start=, and fill in missing predictors.",
            )
    for expr in outcome.inputs:
        refuse_undefined(
            scope, expr, gaps & scope.known_rows([expr]) & (not scope.spec.reads_state(expr))
        )
    raise StangenError(
        f"'{outcome.name}' cannot be simulated on {row_listing(np.flatnonzero(gaps))}: a parameter "
        "of its family is out of range there.",
        outcome.span,
        "Give other values, or narrower priors.",
    )


def _column(cells: list[Any], recorded: "pd.Series | None", index: pd.Index) -> pd.Series:
    """Simulated cells, in the recorded column's type where that holds them."""
    column = pd.Series(cells, index)
    if column.dtype == float and (column.abs() < 2**53).all() and (column % 1 == 0).all():
        column = column.astype("int64")
    if recorded is not None and isinstance(recorded.dtype, pd.CategoricalDtype):
        are_truths = pd.api.types.infer_dtype(recorded.cat.categories) == "boolean"
        truths = {0: False, 1: True, "False": False, "True": True}
        return (column.map(truths) if are_truths else column).astype(recorded.dtype)
    if recorded is not None and recorded.dtype == bool and column.notna().all():
        return column.astype(bool)
    return column
