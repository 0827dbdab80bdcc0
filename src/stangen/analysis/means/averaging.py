"""The one computation behind means, contrasts, slopes and their figures.

It makes rows, sets them to each condition, and averages an expectation over them for each draw.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from stangen.analysis.answers import Answer, Axis
from stangen.analysis.means.balanced import Balanced, balanced_rows
from stangen.analysis.means.captions import (
    SIMULATED,
    conditions_text,
    outcomes_text,
    rows_text,
    unseen_text,
)
from stangen.analysis.means.drawn_outcomes import (
    refuse_marks,
    refuse_recorded_columns,
    refuse_recorded_outcomes,
    require_free_run,
    require_modelled,
)
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import as_list, generator
from stangen.analysis.progress import Tick, progress_if_slow
from stangen.analysis.quantities import Quantity, read_quantity
from stangen.analysis.rows.conditions import (
    Condition,
    Conditions,
    as_shown,
    read_conditions,
    read_held,
    require_used,
    state_cells,
)
from stangen.analysis.rows.heavy_tails import require_light_tails
from stangen.analysis.rows.interventions import (
    read_followers,
    require_on_own_row,
    require_possible,
    set_columns,
    warn_of_followers,
    with_unseen_levels,
)
from stangen.analysis.rows.missed_trials import answered_shares, may_go_unanswered
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.rows.restarts import warn_of_restarts
from stangen.analysis.rows.weights import cell_means, weighted_rows
from stangen.analysis.scales import angle_of, mean_name, require_averageable, unwrapped
from stangen.analysis.splitting import split_rows
from stangen.binding.derived_columns import Follower
from stangen.errors import StangenError, quoted
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.numeric.expectations import NeedsSimulationError, answerable
from stangen.numeric.histories import unheld
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel, require_fit
from stangen.tables.lacking import require_column

_Splitter = Callable[[pd.DataFrame, Array], tuple[list[Axis], list[Array]]]
"""From a table and its usable rows: any axis that tells the averages apart, and each one's rows."""

MOST_REPEATS = 500
_MOST_RUNS = 100
_SPLIT_INSTEAD = "Give whole sequences, and split them with by= a column that marks the part."


@dataclass(frozen=True, eq=False, kw_only=True)
class Averaging:
    """A quantity, the conditions to take it in, and the rows to average it over."""

    fit: FittedModel
    quantity: Quantity
    conditions: Conditions
    followers: list[Follower]
    rows: PredictionRows
    weights: Array
    cells: list[Array]
    """The rows of each average."""
    axes: list[Axis]
    """Those of the conditions, of `by` and of the quantity's levels."""
    free: bool
    """Whether an outcome that is set is set in the states' history too."""
    by_answers: bool
    """Rows count by how often they are answered. Fitted rows are a sample of answers already."""
    repeats: int
    """How often to simulate what has to be simulated."""
    seed: int
    method: str

    @property
    def runs(self) -> int:
        return min(self.repeats, _MOST_RUNS) if self.quantity.feeders else 1

    @property
    def work(self) -> int:
        """The draws that `means` goes through."""
        return len(self.conditions.each()) * self.runs * math.prod(self.rows.posterior.shape)

    def means(self, tick: Tick | None = None, shifts: Mapping[str, float] | None = None) -> Array:
        """(chain, draw), followed by the axes. `shifts` are added to columns or states."""
        found = [
            self._means_at(condition, tick, shifts or {}) for condition in self.conditions.each()
        ]
        shape = [len(axis.levels) for axis in self.axes]
        return np.stack(found, axis=2).reshape(*self.rows.posterior.shape, *shape)

    def answer(self) -> Answer:
        """The means, which may be undefined in some conditions."""
        with progress_if_slow(self.work, "Averaging") as tick:
            try:
                draws, method = self.exact().means(tick), self.method
            except NeedsSimulationError:
                draws, method = self.means(tick), f"{self.method}, {SIMULATED}"
        name = mean_name(self.fit.compiled.layout, self.quantity)
        return Answer(self.quantity.text, name, method, self.axes, draws)

    def exact(self) -> Self:
        """The same without simulation. It, or its `means`, may raise `NeedsSimulationError`."""
        if self.quantity.feeders or self.by_answers:
            raise NeedsSimulationError
        return replace(self, repeats=0)

    def _means_at(
        self, condition: Condition, tick: Tick | None, shifts: Mapping[str, float]
    ) -> Array:
        states = {name: state for name in shifts if (state := state_cells(self.fit, name))}
        columns = {name: step for name, step in shifts.items() if name not in states}
        shifted = {state: shifts[name] for name, state in states.items()}
        used = np.unique(np.concatenate(self.cells))
        cells, weights = [np.searchsorted(used, at) for at in self.cells], self.weights[used]
        asked = set_columns(self.rows, condition.columns, self.followers, columns, free=self.free)
        asked = asked.copies(
            used, self.quantity.roots, condition.held(asked.rows), shifted, self.quantity.feeders
        )
        # Every condition gets the same random numbers, or their noise would count as a difference.
        asked = replace(asked, noise=generator(self.seed + 1), tick=tick)
        repeats, total = math.ceil(self.repeats / self.runs), np.zeros(())
        for _ in range(self.runs):
            same_groups = replace(asked, rng=generator(self.seed))
            total = total + averages(
                same_groups,
                self.quantity,
                cells,
                weights,
                repeats=repeats,
                by_answers=self.by_answers,
            )
        return total / self.runs


def adjusted_means(fit: FittedModel, options: MeanOptions) -> Answer:
    return mean_answer(read_averaging(fit, options))


def mean_answer(averaging: Averaging) -> Answer:
    """For a table, which must have every mean."""
    answer = averaging.answer()
    if not np.isfinite(answer.draws).all():
        raise StangenError(
            f"{answer.subject} is undefined in one of the conditions, for some rows or draws.",
            fix="Look for a log of 0 or less, or a division by 0, at the values that are set.",
        )
    warn_of_followers(averaging.followers)
    return answer


def read_averaging(
    fit: FittedModel,
    options: MeanOptions,
    moved: Sequence[str] = (),
    *,
    splitter: _Splitter | None = None,
) -> Averaging:
    """Refuses what has no mean, and otherwise prepares all but the arithmetic.

    `moved` names a further column or state that will be changed, as for a slope.

    A `splitter` makes the cells, if those are not simply the levels of `by`.
    """
    spec = require_fit(fit).compiled.spec
    estimand, rows, weights = _read_estimand(fit, options, moved)
    quantity, conditions = estimand.quantity, estimand.conditions
    cells_text = None
    if options.over == "cells":
        balanced = _balance(estimand, rows, weights, options.split_by)
        rows, weights, cells_text = balanced.rows, balanced.weights, balanced.text
    rows = with_unseen_levels(rows, conditions, estimand.followers)
    usable, unseen = _usable_rows(estimand, rows, weights)
    require_light_tails(rows, quantity, unseen)
    splitter = splitter or partial(_by_levels, by=options.split_by)
    split, cells = splitter(rows.frame, usable)
    bound, is_given = fit.compiled.with_table(), options.data is not None and not cells_text
    by_answers = is_given and may_go_unanswered(bound, quantity.unknowns.values())
    shifted = [state for name in moved if (state := state_cells(fit, name))]
    caption = [
        cells_text or rows_text(options, cells, weights),
        "each by how often it is answered" if by_answers else "",
        *conditions_text(spec, options, conditions),
        *outcomes_text(bound, options, quantity, conditions, shifted),
        unseen_text(options, unseen),
        warn_of_restarts(rows, quantity.run_roots, _SPLIT_INSTEAD, conditions.states.values()),
    ]
    return Averaging(
        fit=fit,
        quantity=quantity,
        conditions=conditions,
        followers=estimand.followers,
        free=options.free,
        by_answers=by_answers,
        rows=rows,
        weights=weights,
        cells=cells,
        axes=_axes(fit, estimand, split),
        repeats=_repeats(fit, weights, cells),
        seed=_settled_seed(options.seed),
        method=", ".join(filter(None, caption)),
    )


@dataclass(frozen=True, kw_only=True)
class _Estimand:
    """What is averaged and under which conditions, whatever the rows are."""

    quantity: Quantity
    conditions: Conditions
    followers: list[Follower]
    recorded: list[str]
    """The columns that the rows must have values of."""


def _read_estimand(
    fit: FittedModel, options: MeanOptions, moved: Sequence[str]
) -> tuple[_Estimand, PredictionRows, Array]:
    """With the rows that were asked about, and their weights."""
    spec, between, fixed = fit.compiled.spec, as_list(options.between), as_list(options.fixed)
    at = read_held(options.at, between)
    names = list(dict.fromkeys([*between, *at, *moved]))
    quantity = read_quantity(fit, options.expression, [*names, *fixed], free=options.free)
    if options.over == "cells":
        # A cell has no history to simulate.
        quantity = replace(quantity, feeders=())
    require_averageable(fit.compiled.layout, quantity)
    refuse_marks(fit.compiled.with_table(), quantity, [*names, *fixed], free=options.free)
    recorded = quantity.recorded(spec)
    require_used(fit, names, quantity.text, quantity.roots, recorded, options.groups)
    conditions = read_conditions(fit, between, options.levels, at)
    defaults = conditions.defaults(spec, free=options.free)
    rows, weights = weighted_rows(fit, quantity, options.data, options.groups, defaults)
    _require_recorded(rows, [*options.split_by, *fixed])
    columns = [name for name in names if not state_cells(fit, name)]
    followers = read_followers(rows, columns, quantity.run_roots, fixed)
    moving = [*columns, *(follower.name for follower in followers)]
    if options.free:
        require_free_run(rows, quantity, moving, fixed)
    refuse_recorded_outcomes(spec, quantity, options, moving)
    refuse_recorded_columns(rows, quantity, options, moving)
    if options.over == "cells":
        apart = {*moving, *quantity.unknowns}
        recorded = [n for n in spec.columns(quantity.roots, history=False) if n not in apart]
    elif not options.free:
        require_on_own_row(rows, columns, quantity.text, quantity.roots)
    if not names:
        require_modelled(spec, quantity)
    estimand = _Estimand(
        quantity=quantity, conditions=conditions, followers=followers, recorded=recorded
    )
    return estimand, rows, weights


def _require_recorded(rows: PredictionRows, names: list[str]) -> None:
    for name in (name for name in names if name not in rows.frame):
        reading = rows.spec.readings.get(name)
        if reading in ("definition", "state", "parameter"):
            raise StangenError(
                f"'{name}' is a {reading}, which the model computes, and by= and fixed= take "
                "recorded columns.",
                fix=f'Split simulated data by it: fit.check(..., by="{name}"). If it is computed '
                "from predictors alone, you can also add it to the table, under another name.",
            )
        require_column(rows.frame, name)


def _balance(estimand: _Estimand, rows: PredictionRows, weights: Array, by: list[str]) -> Balanced:
    quantity, conditions = estimand.quantity, estimand.conditions
    _require_held(rows.spec, quantity, conditions)
    apart = [*conditions.columns, *quantity.unknowns, *(f.name for f in estimand.followers)]
    return balanced_rows(rows, weights, quantity.roots, by, apart)


def _usable_rows(
    estimand: _Estimand, rows: PredictionRows, weights: Array
) -> tuple[Array, set[str]]:
    """Those that have an answer in every condition, and the groups with unseen levels on them."""
    quantity, usable, unseen = estimand.quantity, weights > 0, set()
    own_row = rows.spec.walk(quantity.roots, history=False)
    lags = [part for part in own_row if isinstance(part, ex.Lag)]
    recorded = rows.scope()
    for condition in estimand.conditions.each():
        asked = set_columns(rows, condition.columns, estimand.followers)
        require_possible(asked, condition.columns, quantity.run_roots)
        asked.require_columns(estimand.recorded)
        scope = asked.scope()
        if not quantity.feeders:
            for lag in lags:
                scope.pin_known(lag, recorded.known(lag))
        usable &= answerable(scope, quantity.expr, quantity.unknowns)
        unseen |= _unseen_groups(asked, usable, quantity)
    if not usable.any():
        raise StangenError(f"No row has all that {quantity.text} needs.", fix="Fill those cells.")
    return np.flatnonzero(usable), unseen


def _unseen_groups(asked: PredictionRows, usable: Array, quantity: Quantity) -> set[str]:
    layout = asked.compiled.layout
    read = {*layout.spec.columns(quantity.run_roots)}
    return {
        (group.pool or group).name
        for group, levels in asked.rows.groups.items()
        if {*group.columns} <= read and (levels[usable] >= layout.group_size(group)).any()
    }


def _require_held(spec: Spec, quantity: Quantity, conditions: Conditions) -> None:
    """A cell has no history to take a state from."""
    for expr in unheld(spec, quantity.roots, conditions.states.values()):
        name = expr.name if isinstance(expr, ex.Read) else written(expr)
        hold = f", or hold it: at={{{quoted(name)}: ...}}" if isinstance(expr, ex.Read) else "."
        raise StangenError(
            f'{quantity.text} reads {name}, which comes from a sequence, and over="cells" '
            "has none.",
            fix=f'Use over="rows"{hold}',
        )


def _by_levels(frame: pd.DataFrame, at: Array, by: list[str]) -> tuple[list[Axis], list[Array]]:
    cells = split_rows(frame, by, at)
    return [Axis(tuple(by), list(cells))] if by else [], list(cells.values())


def _axes(fit: FittedModel, estimand: _Estimand, split: list[Axis]) -> list[Axis]:
    table, conditions = fit.compiled.with_table().table, estimand.conditions
    axes = [*conditions.axes, *(replace(a, names=_by_names(a.names, conditions)) for a in split)]
    for name, levels in estimand.quantity.levels.items():
        axes.append(Axis.of(name, as_shown(table, name, levels), is_own=True))
    _refuse_too_many(fit, axes)
    return axes


def _by_names(names: tuple[str, ...], conditions: Conditions) -> tuple[str, ...]:
    """Rows are split by their recorded values, even of a column that is then set."""
    return tuple(f"{name} (recorded)" if name in conditions.values else name for name in names)


def _refuse_too_many(fit: FittedModel, axes: list[Axis]) -> None:
    results, draws = math.prod(len(axis.levels) for axis in axes), math.prod(fit.posterior.shape)
    if results * draws > limits.DRAW_CELLS:
        raise StangenError(
            f"{draws:,} draws of {results:,} results are more than the limit of "
            f"{limits.DRAW_CELLS:,} numbers.",
            fix="Ask for fewer levels at a time, or use fewer draws: fit.thinned(100)",
        )


def _repeats(fit: FittedModel, weights: Array, cells: list[Array]) -> int:
    """Where simulation is needed, its noise should be small beside the posterior's spread."""
    rarity = max(len(fit.data), weights.sum()) / min(map(len, cells))
    return int(np.clip(20 * rarity, 20, MOST_REPEATS))


def _settled_seed(seed: int | None) -> int:
    """The conditions share their random numbers, so they need a seed even if none is given."""
    chance = generator(seed)
    return int(chance.integers(2**62)) if seed is None else seed


def averages(
    asked: PredictionRows,
    quantity: Quantity,
    cells: Sequence[Array],
    weights: Array,
    *,
    repeats: int = 200,
    by_answers: bool = False,
) -> Array:
    """The mean expectation over each cell's rows: (chain, draw, cell), and any levels.

    An angle's mean is the direction of all the rows' distributions together. With `by_answers`,
    a row also counts by how often its trial is answered.
    """

    def mean(scope: TableScope, parts: list[Quantity]) -> list[Array]:
        each = [asked.expected(scope, part, repeats=repeats) for part in parts]
        if not by_answers:
            return [cell_means(x, cells, weights) for x in each]
        outcomes = {o.name: asked.with_membership(scope, o) for o in quantity.unknowns.values()}
        fitted, rng = asked.fitted.scope(), asked.simulation_rng
        shares = answered_shares(scope, [*outcomes.values()], fitted, rng, repeats)
        total = cell_means(shares, cells, weights)
        with np.errstate(invalid="ignore"):
            return [cell_means(x * shares, cells, weights) / total for x in each]

    if angle := angle_of(asked.compiled.layout, quantity):
        parts = [replace(quantity, expr=ex.call(name, angle.radians)) for name in ("sin", "cos")]

        def direction(scope: TableScope) -> Array:
            return np.asarray(np.arctan2(*mean(scope, parts)))

        return angle.origin + angle.unit * unwrapped(asked.map(direction), 2 * np.pi)

    return asked.map(lambda scope: mean(scope, [quantity])[0])
