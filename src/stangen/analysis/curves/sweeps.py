"""The numbers behind curves: adjusted means along one column or state.

A sweep is an `Averaging` whose cells are the parts of the table that get a curve each. Either x is
set to each point of a grid, or each part is cut into bins of x.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.answers import Answer, Axis
from stangen.analysis.columns import (
    blank_columns,
    columns_moving_states,
    only_grouping,
    outcomes_in_history,
    stepwise_columns,
)
from stangen.analysis.curves.recorded import Recorded, positions, recorded_values
from stangen.analysis.curves.shortcuts import with_shortcuts
from stangen.analysis.means.averaging import MOST_REPEATS, Averaging, read_averaging
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import as_list, level_text, require_count
from stangen.analysis.quantities import Quantity, read_expression, read_quantity
from stangen.analysis.rows.conditions import as_shown, read_held, state_cells
from stangen.analysis.rows.interventions import followers_of
from stangen.analysis.rows.prediction_rows import PredictionRows, UndefinedMeanError
from stangen.analysis.rows.weights import weighted_rows
from stangen.analysis.splitting import (
    bins_of,
    column,
    missing_everywhere,
    split_rows,
)
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.table import Level
from stangen.posterior.fitted_model import FittedModel

_GRID = 50
_BINS = 8
_MOST_VALUES = 1000


@dataclass(frozen=True, eq=False)
class Curves:
    answer: Answer
    places: Array
    """Each result's place along the axis; NaN beyond what the rows of its curve reach."""
    parts: Array
    """Each result's part, as a number of one of the sweep's cells."""
    ticks: list[str]
    """The names of the places, if they are levels."""
    is_smooth: bool

    @property
    def has_gaps(self) -> bool:
        return not np.isfinite(self.answer.flat[:, np.isfinite(self.places)]).all()


@dataclass(frozen=True, eq=False)
class Sweep:
    averaging: Averaging
    """If x is set, it is the first axis. Unless its values are listed, it has only one so far."""
    x: str
    is_listed: bool
    places: Array
    """Along the axis: of the listed values, or else of the table's rows that count."""
    ticks: list[str]
    is_balanced: bool
    """The averaging's rows are cells, and not those of the table."""
    bins: int | None
    recorded: Recorded | None

    @property
    def split(self) -> Axis:
        """What tells the parts apart."""
        return self.averaging.axes[len(self.averaging.conditions.axes)]

    def label_of(self, name: str) -> str:
        """What the results call a column that splits the rows."""
        return name if name in self.split.names else f"{name} (recorded)"

    def parts_by(self, names: Sequence[str]) -> dict[str, Array]:
        """The numbers of the parts at each combination of some of the columns that split them."""
        at = [self.split.names.index(self.label_of(name)) for name in dict.fromkeys(names)]
        found: dict[str, list[int]] = {}
        for number, level in enumerate(self.split.levels):
            found.setdefault(":".join(level_text(level[i]) for i in at), []).append(number)
        return {text: np.array(numbers) for text, numbers in found.items()}

    def of_parts(self, numbers: Array) -> "Sweep":
        split = replace(self.split, levels=[self.split.levels[number] for number in numbers])
        cells = [self.averaging.cells[number] for number in numbers]
        return replace(self, averaging=_with_cells(self.averaging, split, cells))

    def bins_in(self, at: Array) -> list[Array]:
        """Some rows in bins of x."""
        places = self._row_places()
        if self.ticks:
            return bins_of(places, at, len(self.ticks))
        values = np.unique(places[at])
        is_counted = values.size <= _MOST_VALUES and not (values % 1).any()
        usual = values.size if is_counted and self.recorded is None else _BINS
        return bins_of(places, at, self.bins or usual)

    def curves(self) -> Curves:
        if self.is_listed:
            wanted = np.ones((self.places.size, len(self.averaging.cells)), dtype=bool)
            return self._at_points(self.averaging, self.places, wanted, is_smooth=False)
        if self.x not in self.averaging.conditions.values:
            return self._in_bins()
        is_smooth = not self.ticks and _is_smooth(self.averaging, self.x)
        points, wanted = self._grid(is_smooth=is_smooth)
        fit = self.averaging.fit
        levels = points.tolist() if is_smooth else _recorded_at(fit, self.x, self.places, points)
        averaging = _with_levels(self.averaging, self.x, levels)
        return self._at_points(averaging, points, wanted, is_smooth=is_smooth)

    def _row_places(self) -> Array:
        """Of the averaging's rows, where x is not set."""
        if not self.is_balanced:
            return self.places
        values = column(self.averaging.rows.frame, self.x)
        if self.ticks:
            return np.array([self.ticks.index(level_text(value)) for value in values], dtype=float)
        return np.asarray(values, dtype=float)

    def _grid(self, *, is_smooth: bool) -> tuple[Array, Array]:
        """Places along the axis, and which of them each part's curve has: (places, parts)."""
        if self.is_balanced:
            parts = [np.unique(self.places[np.isfinite(self.places)])] * len(self.averaging.cells)
        else:
            parts = [self.places[at] for at in self.averaging.cells]
        shared = np.unique(np.concatenate(parts))
        if is_smooth:
            shared = np.linspace(shared[0], shared[-1], _GRID)
        elif not self.ticks:
            shared = shared[np.linspace(0, shared.size - 1, _GRID).round().astype(int)]
        own = parts if self.ticks else [_within(shared, x.min(), x.max()) for x in parts]
        points = np.unique(np.concatenate(own))
        return points, np.column_stack([np.isin(points, x) for x in own])

    def _at_points(
        self, averaging: Averaging, points: Array, wanted: Array, *, is_smooth: bool
    ) -> Curves:
        """`wanted` is (points, parts)."""
        others = len(averaging.conditions.each()) // points.size
        answer = _answer(with_shortcuts(averaging, np.repeat(wanted, others, axis=0)))
        indices = np.indices(answer.draws.shape[2:]).reshape(len(answer.axes), -1)
        point, part = indices[0], indices[len(averaging.conditions.axes)]
        places = np.where(wanted[point, part], points[point], np.nan)
        return Curves(answer, places, part, self.ticks, is_smooth)

    def _in_bins(self) -> Curves:
        averaging, places = self.averaging, self._row_places()
        binned = [self.bins_in(at) for at in averaging.cells]
        cells = [at for bins in binned for at in bins]
        parts = np.repeat(np.arange(len(binned)), [len(bins) for bins in binned]).tolist()
        centres = np.array([_centre(places[at], averaging.weights[at]) for at in cells])
        levels = [(x, *self.split.levels[part]) for x, part in zip(centres, parts, strict=True)]
        averaging = _with_cells(averaging, Axis((self.x, *self.split.names), levels), cells)
        # A bin has fewer rows than its part to average out what is simulated.
        repeats = min(MOST_REPEATS, averaging.repeats * max(map(len, binned)))
        answer = _answer(replace(averaging, repeats=repeats))
        cell = np.indices(answer.draws.shape[2:])[len(averaging.conditions.axes)].ravel()
        return Curves(answer, centres[cell], np.take(parts, cell), self.ticks, is_smooth=False)


def read_sweep(
    fit: FittedModel, options: MeanOptions, x: str, *, smooth: bool, bins: int | None
) -> Sweep:
    """`by` splits the rows into parts, and a list for x in `at` gives its points."""
    bins = None if bins is None else require_count(bins, "bins")
    at, by = dict(read_held(options.at, [])), options.split_by
    quantity = read_quantity(fit, options.expression, [x, *at], free=options.free)
    _require_recorded(fit, options, quantity, [x, *at])
    is_balanced = options.over == "cells"
    if x in at:
        asked = replace(options, between=x, levels=at.pop(x), at=at)
        averaging = read_averaging(fit, asked, splitter=_Parts(x, by, None))
        places, ticks = _listed_places([level for (level,) in averaging.axes[0].levels])
        return Sweep(averaging, x, True, places, ticks, is_balanced, bins, None)

    rows, weights = weighted_rows(fit, quantity, options.data, options.groups, {})
    places, ticks = positions(fit, x)
    places = np.where(weights > 0, places, np.nan)
    if not np.isfinite(places).any():
        raise StangenError(f"'{x}' is missing on every fitted row.", fix="Name another column.")
    split = _Parts(x, by, None if is_balanced else np.isfinite(places))
    hindrance = _why_not_set(fit, rows, options, quantity, x) if smooth else ""
    if hindrance is None:
        lowest = np.nanmin(places, keepdims=True)
        first = lowest.tolist() if state_cells(fit, x) else _recorded_at(fit, x, places, lowest)
        averaging = read_averaging(fit, replace(options, between=x, levels=first), splitter=split)
    else:
        along = _columns_along(fit, options, x)
        averaging = read_averaging(fit, replace(options, by=[*along, *by]), splitter=split)
        method = f"{averaging.method}, in bins of {x}"
        if not is_balanced:
            method += ", so other predictors vary as they do in the data"
        averaging = replace(averaging, method=f"{method} ({hindrance})" if hindrance else method)
    # The data is of other conditions than those that are held, or than balanced cells.
    recorded = None if at or is_balanced or options.data is not None else recorded_values(averaging)
    return Sweep(averaging, x, False, places, ticks, is_balanced, bins, recorded)


@dataclass(frozen=True, eq=False)
class _Parts:
    """Splits rows as a figure does: a measurement into quarters, and along x not yet."""

    x: str
    by: list[str]
    has_place: Array | None

    def __call__(self, frame: pd.DataFrame, at: Array) -> tuple[list[Axis], list[Array]]:
        if self.has_place is not None:
            at = at[self.has_place[at]]
        if not at.size:
            raise missing_everywhere([self.x])
        parts = split_rows(frame, self.by, at, in_quarters=True)
        names = tuple(f"{name} (recorded)" if name == self.x else name for name in self.by)
        return [Axis(names, list(parts))], list(parts.values())


def _require_recorded(
    fit: FittedModel, options: MeanOptions, quantity: Quantity, given: list[str]
) -> None:
    """A design has no outcomes for the states, or for other outcomes, to follow."""
    spec, rows = fit.compiled.spec, fit.compiled.with_table().rows
    lacking = (spec.outcome_columns & blank_columns(rows)) - {*given}
    empty = [name for name in quantity.recorded(spec) if name in lacking]
    if empty and not options.free:
        raise StangenError(
            f"{quantity.text} depends on the recorded {listing(empty)}, and the table has none.",
            fix="To simulate the outcomes, add free=True.",
        )


def _why_not_set(
    fit: FittedModel, rows: PredictionRows, options: MeanOptions, quantity: Quantity, x: str
) -> str | None:
    """None if x can be set on each row and still be compared with the data.

    Otherwise words for a caption, which are empty if the quantity does not read x on its own row.
    """
    spec, roots = fit.compiled.spec, quantity.roots
    own_row = list(spec.walk(roots, history=False))
    reads = [part for part in own_row if isinstance(part, ex.Read)]
    if x not in map(str, fit.data.columns) or x in spec.states:
        read = read_expression(fit, x)
        is_read = (
            isinstance(read, ex.Read)
            and not spec.columns(read.arguments)
            and any(part.name == read.name for part in reads)
        )
        return None if is_read else ""
    is_asked_about = (
        x in spec.outcome_columns
        and (not quantity.unknowns or x in quantity.unknowns)
        and ex.Column(x) in ex.parts(quantity.expr)
    )
    is_idle = options.groups != "known" and x in only_grouping(spec, roots)
    if ex.Column(x) not in own_row or is_idle or is_asked_about:
        return ""
    state_inputs = {
        *spec.columns(reads, history=False),
        *columns_moving_states(spec, roots, free=options.free),
    }
    if x in state_inputs:
        return f"{x} also enters a state"
    moved = [x, *read_held(options.at, [])]
    for outcome in spec.outcomes:
        held = {name for name in (outcome.name, *outcome.cbind) if ex.Column(name) in own_row}
        if held - {*quantity.unknowns, *moved} and x in spec.columns(outcome.inputs):
            return f"{x} also affects {outcome.name}, which stays as recorded"
    followers = followers_of(rows, moved, roots, history=True, fixed=as_list(options.fixed))
    if stuck := [
        f.name for f in followers if f.is_tied or f.rule is None or f.name in state_inputs
    ]:
        return f"the table ties {listing(stuck)} to {x} in a way that cannot be followed"
    return None


def _columns_along(fit: FittedModel, options: MeanOptions, x: str) -> list[str]:
    """Bins of x split the rows by these columns, so they must pass as `by` does."""
    if x in map(str, fit.data.columns):
        return [x]
    if options.over == "cells":
        raise StangenError(
            f'{x} cannot be set here, and over="cells" has no rows to put into bins of it.',
            fix='Use over="rows".',
        )
    spec, expr = fit.compiled.spec, read_expression(fit, x)
    # The rows are placed by their recorded history, which a free run would not share.
    learned = outcomes_in_history(spec, spec.columns([expr])) if options.free else []
    return [*spec.columns([expr], history=False), *learned]


def _is_smooth(averaging: Averaging, x: str) -> bool:
    """Whether x, and all that follows it, mean something between their recorded values."""
    if x in averaging.conditions.states:
        return True
    spec, followers = averaging.fit.compiled.spec, averaging.followers
    labels = stepwise_columns(spec, averaging.quantity.roots)
    moving = {x, *(follower.name for follower in followers)}
    return not moving & labels and all(follower.has_formula for follower in followers)


def _listed_places(levels: list[Any]) -> tuple[Array, list[str]]:
    if any(isinstance(level, str | bool) for level in levels):
        return np.arange(len(levels), dtype=float), [level_text(level) for level in levels]
    return np.array(levels, dtype=float), []


def _recorded_at(fit: FittedModel, x: str, places: Array, points: Array) -> list[Level]:
    """The column's value at some points, which are among the rows' places."""
    recorded = fit.compiled.with_table().table.columns[x]
    distinct, first = np.unique(places, return_index=True)
    values: list[Any] = recorded.values[first[np.searchsorted(distinct, points)]].tolist()
    return [recorded.levels[int(code)] for code in values] if recorded.kind == "text" else values


def _within(points: Array, low: float, high: float) -> Array:
    """With both ends."""
    return np.array([low, *points[(low < points) & (points < high)], high])


def _centre(places: Array, weights: Array) -> float:
    return float(np.average(places, weights=weights) if np.ptp(places) else places[0])


def _with_cells(averaging: Averaging, split: Axis, cells: list[Array]) -> Averaging:
    axes = list(averaging.axes)
    axes[len(averaging.conditions.axes)] = split
    return replace(averaging, axes=axes, cells=cells)


def _with_levels(averaging: Averaging, x: str, levels: list[Level]) -> Averaging:
    conditions, table = averaging.conditions, averaging.fit.compiled.with_table().table
    axis = Axis.of(x, as_shown(table, x, levels))
    values = {**conditions.values, x: levels}
    conditions = replace(conditions, values=values, axes=[axis, *conditions.axes[1:]])
    return replace(averaging, conditions=conditions, axes=[axis, *averaging.axes[1:]])


def _answer(averaging: Averaging) -> Answer:
    """Unlike a table, a curve may have gaps, and its caption names what followed x."""
    answer = averaging.answer()
    method = answer.method
    if not np.isfinite(answer.flat).all(axis=0).any():
        raise UndefinedMeanError(f"{answer.subject} has no finite mean.", fix="Use the check plot.")
    for follower in averaging.followers:
        method += f", with {follower.name} following {listing(follower.sources)} as in the table"
    return replace(answer, method=method)
