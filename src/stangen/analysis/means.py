"""The one computation behind means, contrasts, slopes and their figures.

It makes rows, sets them to each condition, and averages an expectation over them for each draw.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stangen.analysis.answers import Answer, Axis
from stangen.analysis.averaging import averages, weighted_rows
from stangen.analysis.balanced import balanced_rows
from stangen.analysis.options import Names, as_list, choice
from stangen.analysis.progress import Tick, progress_if_slow
from stangen.analysis.quantities import Quantity, history_of, read_quantity
from stangen.analysis.rows import PredictionRows
from stangen.analysis.scales import angle_of, mean_name, require_averageable
from stangen.analysis.settings import (
    Setting,
    Settings,
    as_shown,
    read_followers,
    read_held,
    read_settings,
    require_used,
    set_columns,
    state_cells,
    warn_of_followers,
)
from stangen.analysis.simulating import generator, outcomes_to_draw
from stangen.analysis.splitting import column, rows_by_level
from stangen.binding.followers import Follower
from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome, Spec
from stangen.ir.writing import written
from stangen.numeric.expectations import answerable
from stangen.numeric.histories import from_sequences
from stangen.posterior.fitted_model import FittedModel, require_fit

Splitter = Callable[[PredictionRows, list[str], Array], tuple[list[Axis], list[Array]]]
"""Takes and gives what `split_rows` does."""

MOST_REPEATS = 500
_MOST_RUNS = 100
_GROUPS = {"known": "", "new": "for new groups", "none": "without group effects"}


@dataclass(frozen=True, kw_only=True)
class Question:
    """`Fit.means` describes each field."""

    expression: str
    between: Names = None
    levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    by: Names = None
    at: Mapping[str, Any] | None = None
    over: str = "rows"
    data: object = None
    groups: str = "known"
    free: bool = False
    fixed: Names = None
    seed: int | None = 1


@dataclass(frozen=True, eq=False)
class Averaging:
    """A question that has been read and checked, with the rows that it is averaged over."""

    fit: FittedModel
    quantity: Quantity
    settings: Settings
    followers: list[Follower]
    rows: PredictionRows
    weights: Array
    cells: list[Array]
    """The rows of each average."""
    axes: list[Axis]
    """Those of the settings, of `by` and of the quantity's levels."""
    drawn: list[Outcome]
    """The outcomes that are simulated to feed the states."""
    repeats: int
    """How often to simulate what has to be simulated."""
    seed: int
    method: str

    @property
    def runs(self) -> int:
        return min(self.repeats, _MOST_RUNS) if self.drawn else 1

    @property
    def work(self) -> int:
        """The draws that `means` goes through."""
        return len(self.settings.each()) * self.runs * math.prod(self.rows.posterior.shape)

    def means(self, tick: Tick | None = None, shifts: Mapping[str, float] | None = None) -> Array:
        """(chain, draw), followed by the axes. `shifts` are added to columns or states."""
        found = [self._means_at(setting, tick, shifts or {}) for setting in self.settings.each()]
        shape = [len(axis.levels) for axis in self.axes]
        return np.stack(found, axis=2).reshape(*self.rows.posterior.shape, *shape)

    def _means_at(self, setting: Setting, tick: Tick | None, shifts: Mapping[str, float]) -> Array:
        states = {name: state for name in shifts if (state := state_cells(self.fit, name))}
        columns = {name: step for name, step in shifts.items() if name not in states}
        shifted = {state: shifts[name] for name, state in states.items()}
        used = np.unique(np.concatenate(self.cells))
        cells, weights = [np.searchsorted(used, at) for at in self.cells], self.weights[used]
        asked = set_columns(self.rows, setting.columns, self.followers, columns)
        asked = asked.copies(used, self.quantity.roots, setting.states, shifted, self.drawn)
        # Every condition gets the same random numbers, or their noise would count as a difference.
        asked = replace(asked, noise=generator(self.seed + 1), tick=tick)
        repeats, total = math.ceil(self.repeats / self.runs), np.zeros(())
        for _ in range(self.runs):
            same_groups = replace(asked, rng=generator(self.seed))
            total = total + averages(same_groups, self.quantity, cells, weights, repeats=repeats)
        return total / self.runs


def adjusted_means(fit: FittedModel, question: Question) -> Answer:
    return mean_answer(read_question(fit, question))


def mean_answer(averaging: Averaging) -> Answer:
    quantity = averaging.quantity
    with progress_if_slow(averaging.work, "Averaging") as tick:
        draws = averaging.means(tick)
    if not np.isfinite(draws).all():
        raise StangenError(
            f"{quantity.text} is undefined in one of the conditions, for some rows or draws.",
            fix="Give a factor only levels that were fitted, and look for a log of 0 or less.",
        )
    warn_of_followers(averaging.followers)
    name = mean_name(averaging.fit.compiled.layout, quantity)
    return Answer(quantity.text, name, averaging.method, averaging.axes, draws)


def read_question(
    fit: FittedModel,
    question: Question,
    moved: Sequence[str] = (),
    *,
    splitter: Splitter | None = None,
) -> Averaging:
    """`moved` names a further column or state that will be changed, as for a slope.

    A `splitter` makes the cells, if those are not simply the levels of `by`.
    """
    spec, between = require_fit(fit).compiled.spec, as_list(question.between)
    at, by = read_held(question.at, between), list(dict.fromkeys(as_list(question.by)))
    choice(question.over, "over", ("rows", "cells"))
    choice(question.groups, "groups", _GROUPS)
    if question.fixed and not question.free:
        raise StangenError("fixed= is for free=True.", fix="Add that, or leave it out.")
    names = list(dict.fromkeys([*between, *at, *moved]))
    kept = [*names, *as_list(question.fixed)]
    quantity = read_quantity(fit, question.expression, kept, free=question.free)
    require_averageable(fit.compiled.layout, quantity)
    recorded = quantity.recorded(spec)
    require_used(fit, names, quantity.text, quantity.roots, recorded, question.groups)
    settings = read_settings(fit, between, question.levels, at)
    rows, weights = weighted_rows(fit, quantity, question.data, question.groups, settings.first)
    columns = [name for name in names if not state_cells(fit, name)]
    followers = read_followers(rows, columns, quantity.roots)
    moving = [*columns, *(follower.name for follower in followers)]
    drawn = []
    if question.free:
        given = [name for name in moving if name not in rows.empty]
        drawn = _free_history(rows, quantity, [*given, *as_list(question.fixed)])
    _refuse_drawn(quantity, drawn, names, by)

    if question.over == "cells":
        _require_held(spec, quantity, settings)
        apart = [*settings.columns, *quantity.unknowns, *(f.name for f in followers)]
        balanced = balanced_rows(rows, weights, quantity.roots, by, apart)
        rows, weights, drawn = balanced.rows, balanced.weights, []
        recorded = [n for n in spec.columns(quantity.roots, history=False) if n not in apart]
    usable, unseen = weights > 0, set()
    for setting in settings.each():
        asked = set_columns(rows, setting.columns, followers)
        asked.require_columns(n for n in recorded if not any(n in o.columns for o in drawn))
        usable &= answerable(asked.scope(), quantity.expr, quantity.unknowns)
        unseen |= _unseen_groups(asked, usable, quantity)
    split, cells = _cells(rows, quantity, by, np.flatnonzero(usable), splitter or split_rows)
    table = fit.compiled.with_table().table
    split = [replace(a, names=_by_names(a.names, settings)) for a in split]
    axes = [
        *settings.axes,
        *split,
        *(Axis.of(n, as_shown(table, n, x), is_own=True) for n, x in quantity.levels.items()),
    ]
    _refuse_too_many(fit, axes)

    # Where simulation is needed, its noise should be small beside the posterior's spread.
    rarity = max(len(fit.data), weights.sum()) / min(map(len, cells))
    repeats = int(np.clip(20 * rarity, 20, MOST_REPEATS))
    chance = generator(question.seed)
    seed = int(chance.integers(2**62)) if question.seed is None else question.seed
    over = balanced.text if question.over == "cells" else _rows_text(cells, weights, question)
    method = _method(question, over, settings, quantity, rows, drawn)
    if unseen and question.groups == "known":
        method += f", with unseen levels of {listing(sorted(unseen))} drawn from the population"
    return Averaging(
        fit, quantity, settings, followers, rows, weights, cells, axes, drawn, repeats, seed, method
    )


def _unseen_groups(asked: PredictionRows, usable: Array, quantity: Quantity) -> set[str]:
    layout = asked.compiled.layout
    read = {*layout.spec.columns(quantity.roots)}
    return {
        group.name
        for group, levels in asked.rows.groups.items()
        if {*group.columns} <= read and (levels[usable] >= layout.group_size(group)).any()
    }


def _free_history(rows: PredictionRows, quantity: Quantity, kept: list[str]) -> list[Outcome]:
    """The outcomes to simulate along the sequences: those that feed the states, or their causes."""
    spec = rows.compiled.spec
    outcomes = outcomes_to_draw(rows.compiled.with_table(), kept, asked=rows.rows)
    feeding, count = {*spec.columns(history_of(spec, quantity.roots))}, -1
    while count < len(feeding):
        count = len(feeding)
        needed = [o for o in outcomes if feeding & {*o.columns, *_censoring_columns(spec, o)}]
        feeding |= {*spec.columns(expr for outcome in needed for expr in outcome.inputs)}
    if not needed:
        return []
    if angle_of(rows.compiled.layout, quantity):
        raise StangenError(
            f"'{quantity.text}' is an angle, and free=True does not average those over histories.",
            fix="Ask about its sine and its cosine.",
        )
    for outcome in needed:
        if outcome.by and outcome.name in quantity.unknowns:
            raise StangenError(
                f"'{outcome.name}' is a mixture by {outcome.by.name}, so its history and its "
                "family would have to be drawn together, which free=True does not do for a mean.",
                fix='Average the draws of fit.predict(kind="response", free=True).',
            )
    return needed


def _censoring_columns(spec: Spec, outcome: Outcome) -> list[str]:
    return spec.columns([outcome.additions["cens"]]) if "cens" in outcome.additions else []


def _refuse_drawn(
    quantity: Quantity, drawn: list[Outcome], names: list[str], by: list[str]
) -> None:
    together = {column for outcome in quantity.unknowns.values() for column in outcome.columns}
    simulated = {column for outcome in drawn for column in outcome.columns}
    for name in (*names, *by):
        is_split = name in by and name in together | simulated
        if is_split or (name in together and name not in quantity.unknowns):
            raise StangenError(
                f"The model draws '{name}' together with {quantity.text}, so a mean cannot "
                "hold it, or split the rows by it.",
                fix=f'Compare its levels in simulated data: fit.check(by="{name}")',
            )


def _require_held(spec: Spec, quantity: Quantity, settings: Settings) -> None:
    """A cell has no history to take a state from."""
    for expr in from_sequences(spec, quantity.roots):
        name = expr.name if isinstance(expr, ex.Read) else written(expr)
        held = {p for cells in settings.states.values() if cells.name == name for p in cells.places}
        if len(held) < spec.size(expr.dims):
            hold = f', or hold it: at={{"{name}": 0}}' if isinstance(expr, ex.Read) else "."
            raise StangenError(
                f'{quantity.text} reads {name}, which comes from a sequence, and over="cells" '
                "has none.",
                fix=f'Use over="rows"{hold}',
            )


def _cells(
    rows: PredictionRows, quantity: Quantity, by: list[str], at: Array, splitter: Splitter
) -> tuple[list[Axis], list[Array]]:
    """The rows that each average is over, and the axis that tells those apart, if any does."""
    if not at.size:
        raise StangenError(f"No row has all that {quantity.text} needs.", fix="Fill those cells.")
    return splitter(rows, by, at)


def split_rows(rows: PredictionRows, by: list[str], at: Array) -> tuple[list[Axis], list[Array]]:
    if not by:
        return [], [at]
    cells = rows_by_level([column(rows.frame, name).iloc[at] for name in by], at)
    if not cells:
        raise StangenError(
            f"'{':'.join(by)}' is missing on every row that is used.", fix="Name another column."
        )
    return [Axis(tuple(by), list(cells))], list(cells.values())


def _by_names(names: tuple[str, ...], settings: Settings) -> tuple[str, ...]:
    """Rows are split by their recorded values, even of a column that is then set."""
    return tuple(f"{name} (recorded)" if name in settings.values else name for name in names)


def _refuse_too_many(fit: FittedModel, axes: list[Axis]) -> None:
    results, draws = math.prod(len(axis.levels) for axis in axes), math.prod(fit.posterior.shape)
    if results * draws > limits.DRAW_CELLS:
        raise StangenError(
            f"{draws:,} draws of {results:,} results are more than the limit of "
            f"{limits.DRAW_CELLS:,} numbers.",
            fix="Ask for fewer levels at a time, or use fewer draws: fit.thinned(100)",
        )


def _rows_text(cells: list[Array], weights: Array, question: Question) -> str:
    used = np.concatenate(cells)
    noun = "fitted row" if question.data is None else "given row"
    rows = counted(used.size, noun)
    if question.by:
        rows = f"the {noun}s of each {listing(dict.fromkeys(as_list(question.by)))}"
    return f"averaged over {rows}" + (" with their weights" if np.ptp(weights[used]) else "")


def _method(
    question: Question,
    over: str,
    settings: Settings,
    quantity: Quantity,
    rows: PredictionRows,
    drawn: list[Outcome],
) -> str:
    """What a reader must know of how the numbers were come by."""
    spec, parts = rows.compiled.spec, [over]
    if held := settings.held_text():
        parts.append(f"at {listing(held)}")
    if spec.groups:
        parts.append(_GROUPS[question.groups])
    own = spec.columns([quantity.expr], history=False)
    outcomes = [c for outcome in spec.outcomes for c in outcome.columns if c not in settings.values]
    read = [name for name in spec.columns(quantity.roots, history=False) if name in outcomes]
    if given := [name for name in read if name not in quantity.unknowns]:
        parts.append(f"given the recorded {listing(given)}")
    if following := [name for name in quantity.unknowns if name not in own]:
        parts.append(f"with {listing(following)} following the model")
    if drawn:
        parts.append("with states that follow simulated outcomes")
    if any("cens" in outcome.additions for outcome in quantity.unknowns.values()):
        parts.append("before censoring")
    return ", ".join(filter(None, parts))
