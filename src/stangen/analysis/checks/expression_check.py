"""Summarizes any expression in the data and in replicates, a few replicates at a time."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stangen.analysis.checks.cells import Cells, computed_split, shared_split, undefined, values_at
from stangen.analysis.checks.expression_rows import check_rows, selected_rows, starts_note
from stangen.analysis.checks.expression_statistics import CellValues, Statistic
from stangen.analysis.checks.expression_targets import is_binary, read_target
from stangen.analysis.checks.options import CheckOptions
from stangen.analysis.checks.replicate_scopes import replicate_scope
from stangen.analysis.checks.replication import (
    fixed_in_simulation,
    left_out_note,
    lost_note,
    no_usable_draw,
)
from stangen.analysis.columns import history_of, simulated_columns
from stangen.analysis.options import as_list
from stangen.analysis.progress import progress_if_slow
from stangen.analysis.rows.prediction_rows import PredictionRows, posterior_at
from stangen.analysis.rows.recorded_columns import vet_recorded
from stangen.analysis.rows.responses import responses
from stangen.errors import StangenError, counted, quoted
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.writing import written
from stangen.numeric.chunking import cells_per_draw
from stangen.numeric.column_margins import column_margin
from stangen.numeric.missed import missed_in
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope
from stangen.numeric.supposing import own_scale

_CHUNK = 1_000_000
"""Replicates times rows that are held at once."""
_MOST_RESULTS = 20_000_000
"""Replicates times cells times statistics."""
_COUNT = Statistic("count")
_DATA = "in the data"


@dataclass(frozen=True, eq=False)
class Comparison:
    """An expression's statistics as (replicates, cells, statistics); NaN where a cell has none."""

    text: str
    is_truth: bool
    """It is 0 or 1, so its mean is a share and its sum a count."""
    statistics: list[Statistic]
    levels: dict[str, list[Any]]
    """Of each name in `by`, in order."""
    ordered: list[str]
    """The names whose levels a curve may join."""
    middles: dict[str, dict[str, float]]
    """For each name that is cut into bins, their means."""
    cells: list[tuple[Any, ...]]
    drawn: Array
    observed: Array | None
    """One set, unless parameters make it differ by draw."""
    rows: Array | None
    """The weight of each cell in the data: (sets, cells)."""
    notes: list[str]
    cautions: list[str]
    """Those of the notes without which a figure could mislead."""

    @property
    def varies(self) -> bool:
        return self.observed is not None and len(self.observed) > 1

    def title_of(self, statistic: Statistic) -> str:
        if statistic.name == "count":
            return "rows"
        names = {"mean": "share", "sum": "count"} if self.is_truth else {}
        return f"{names.get(statistic.name, statistic.name)} of {self.text}"


@dataclass(frozen=True, eq=False)
class _Chunk:
    """Some draws, on the recorded rows and on those that they replicate."""

    data: TableScope
    replicates: Scope
    drawn: dict[str, Array]
    is_usable: Array


class ExpressionCheck:
    """Reads the options and refuses a misleading check at once. `compare` then simulates."""

    def __init__(self, asked: PredictionRows, options: CheckOptions) -> None:
        bound, spec, free = asked.fitted, asked.spec, options.free
        self._target = target = read_target(asked, options)
        self._free = free
        self._fixed = fixed_in_simulation(asked, options.fixed, target.roots, free=free)
        self._simulated = simulated_columns(spec, self._fixed)
        self.rows = rows = check_rows(asked, target, self._fixed, free=free)
        if not free:
            rows.asked.require_history(history_of(spec, target.computed))
        fixed, selected = as_list(options.fixed), selected_rows(rows, target, self._simulated)
        self._cautions = vet_recorded(
            bound, target.roots, self._simulated, fixed, free=free, selected=selected
        )
        self.roots, self._at = target.roots, np.flatnonzero(rows.weights)
        self.reads_history = spec.reads_state(*target.computed)

    def compare(self) -> Comparison:
        target, asked = self._target, self.rows.asked
        statistics, spec = [*target.statistics, _COUNT], asked.spec
        has_data = not asked.empty & {*spec.columns(target.computed)}
        varies = any(isinstance(e, ex.Linear | ex.Estimate) for e in spec.walk(target.computed))
        cells, drawn, observed = None, list[Array](), list[Array]()
        unending = {o.name for o in spec.scored if o.has_heavy_tail} - self.rows.censoring.keys()
        lost = dict.fromkeys(sorted(unending), 0.0)
        trials = self._at.size * asked.posterior.shape[1]
        for chunk in self._chunks():
            if cells is None:
                cells = self._cells(chunk, has_data)
                counted_rows = self._counted(chunk.data if has_data else chunk.replicates)
            for name in unending & chunk.drawn.keys():
                lost[name] += np.isposinf(chunk.drawn[name][:, self._at]).sum() / trials
            if has_data and (varies or not observed):
                is_kept = chunk.is_usable if varies else np.ones(1, dtype=bool)
                observed.append(self._summarize(chunk.data, is_kept, cells, _DATA))
            drawn.append(self._summarize(chunk.replicates, chunk.is_usable, cells, "in replicates"))
        if cells is None:
            raise no_usable_draw()
        if not len(cells):
            raise StangenError("where= holds on no row.", fix="Give a condition that some meet.")
        order, labels, levels = cells.in_order()
        replicated = _joined(drawn, len(cells), statistics)[:, order, :-1]
        seen = _joined(observed, len(cells), statistics)[:, order] if has_data else None
        cautions = [*self._cautions, *starts_note(self.rows, target, counted_rows)]
        notes = [*self.rows.notes, *cautions]
        notes += [note for name, share in lost.items() for note in lost_note(name, share)]
        notes += left_out_note(len(replicated), asked.posterior.shape[1])
        return Comparison(
            text=target.text,
            is_truth=is_binary(spec, target.expr),
            statistics=target.statistics,
            levels=dict(zip(target.by, levels, strict=True)),
            ordered=[split.name for split in cells.splits if split.is_ordered],
            middles={split.name: split.middles for split in cells.splits if split.middles},
            cells=labels,
            drawn=replicated,
            observed=None if seen is None else seen[..., :-1],
            rows=None if seen is None else seen[..., -1],
            notes=notes + _empty_note(replicated),
            cautions=cautions,
        )

    def responses(self) -> dict[str, Array]:
        """The same replicates again, whole: each column's (sets, rows) as its family scores it."""
        parts = [
            {name: x[chunk.is_usable][:, self.rows.first] for name, x in chunk.drawn.items()}
            for chunk in self._chunks()
        ]
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for name, limits in self.rows.censoring.items():
            if decision := self.rows.asked.spec.outcome(name).decision:
                found[decision] = limits.emptied(found[decision], found[name])
            found[name] = limits.apply(found[name])[0]
        return found

    def _chunks(self) -> Iterator[_Chunk]:
        """Those that have a usable draw. Each pass gives the same replicates."""
        asked = replace(self.rows.asked, rng=copy.deepcopy(self.rows.asked.rng))
        spec, total = asked.spec, asked.posterior.shape[1]
        tasks = [outcome.name for outcome in spec.outcomes if outcome.is_task]
        stride = max(1, _CHUNK // cells_per_draw(spec, asked.rows))
        with progress_if_slow(total, "Replicating") as tick:
            for start in range(0, total, stride):
                at = np.arange(start, min(start + stride, total))
                part = replace(asked, posterior=posterior_at(asked.posterior, at))
                found = responses(
                    part, free=self._free, fixed=self._fixed, tasks=tasks, keep_gaps=True
                )
                drawn = {name: x[0] for name, x in found.items()}
                data = TableScope(asked.compiled.layout, asked.rows, part.posterior.values)
                replicates = replicate_scope(data, drawn, self.rows.censoring, free=self._free)
                if (is_usable := self._usable(replicates, drawn)).any():
                    yield _Chunk(data, replicates, drawn, is_usable)
                tick(at.size)

    def _usable(self, replicates: Scope, drawn: dict[str, Array]) -> Array:
        """The draws that gave data. A wide prior may put a family's parameter out of range."""
        bound, spec = self.rows.asked.fitted, replicates.spec
        read = {*spec.columns(self._target.roots, history=self._free)} & self._simulated
        found = np.ones(replicates.draws, dtype=bool)
        for outcome in spec.outcomes:
            if read & {*outcome.columns} or outcome.name in self.rows.censoring:
                is_drawn = bound.drawable(outcome) & (bound.weights(outcome) > 0)
                at = np.flatnonzero(is_drawn[self.rows.source])
                one = column_margin(outcome, outcome.columns[0])
                values = values_at(replicates, own_scale(bound.layout, one)[1], at)
                is_due = self._has(replicates, outcome.inputs)
                is_due = (is_due & ~missed_in(bound.scope(), outcome, drawn))[:, at]
                if outcome.has_heavy_tail and outcome.name in drawn:
                    is_due = is_due & ~np.isposinf(drawn[outcome.name][:, at])
                found &= (np.isfinite(values) | ~is_due).all(axis=1)
        return found

    def _has(self, scope: Scope, exprs: Iterable[ex.Expr]) -> Array:
        """(sets, rows): false where a missed trial leaves empty a cell that they need."""
        known = scope.known(*exprs) if self.rows.leaves_out_missed else np.ones((1, 1), dtype=bool)
        return np.broadcast_to(known, (len(known), scope.size))

    def _counted(self, scope: Scope) -> Array:
        """The rows on which `where` holds in some data set."""
        if (where := self._target.where) is None:
            return self._at
        return np.asarray(self._at[(values_at(scope, where, self._at) == 1).any(axis=0)])

    def _cells(self, chunk: _Chunk, has_data: bool) -> Cells:
        asked, bins, splits = self.rows.asked, self._target.bins, []
        for name, expr in self._target.by.items():
            if expr is None:
                splits.append(shared_split(asked, name, self.rows.weights > 0, bins))
                continue
            scopes = [chunk.data, chunk.replicates] if has_data else [chunk.replicates]
            samples = [_kept_sets(values_at(s, expr, self._at), chunk.is_usable) for s in scopes]
            splits.append(computed_split(asked, name, expr, samples, bins))
        return Cells(splits)

    def _summarize(self, scope: Scope, is_kept: Array, cells: Cells, side: str) -> Array:
        """(kept sets, the cells met so far, statistics), with each cell's weight last."""
        target, at = self._target, self._at

        def defined(expr: ex.Expr, values: Array, is_wanted: Array) -> Array:
            values = _kept_sets(values, is_kept)
            if (is_wanted & ~np.isfinite(values)).any():
                raise undefined(expr, side)
            return values

        is_wanted = _kept_sets(self._has(scope, target.computed)[:, at], is_kept)
        if side == _DATA:
            is_wanted = is_wanted & self.rows.in_data[at]
        if target.where is not None:
            truths = defined(target.where, values_at(scope, target.where, at), is_wanted)
            is_wanted = _as_truths(target.where, np.where(is_wanted, truths, 0))
        values = defined(target.expr, values_at(scope, target.expr, at), is_wanted)
        codes = [
            defined(split.expr or ex.Column(split.name), split.codes(scope, at), is_wanted)
            for split in cells.splits
        ]
        places, statistics = cells.of_rows(codes, is_wanted), [*target.statistics, _COUNT]
        if self.rows.asked.posterior.shape[1] * len(cells) * len(statistics) > _MOST_RESULTS:
            raise StangenError(
                f"by= makes {len(cells):,} cells or more, which is too many for so many draws.",
                fix="Use fewer draws, or bins=10.",
            )
        within = CellValues(values, self.rows.weights[at], places, len(cells))
        found = np.stack([within.summarize(statistic) for statistic in statistics], axis=-1)
        return np.broadcast_to(found, (int(is_kept.sum()), *found.shape[1:]))


def _kept_sets(values: Array, is_kept: Array) -> Array:
    return values if len(values) == 1 else values[is_kept]


def _as_truths(expr: ex.Expr, values: Array) -> Array:
    if not np.isin(values, (0, 1)).all():
        raise StangenError(
            f"where= needs true or false, and {written(expr)} has other values.",
            fix=f"Compare it with something: where={quoted(written(expr) + ' > 0')}",
        )
    return np.asarray(values == 1)


def _joined(parts: list[Array], cells: int, statistics: list[Statistic]) -> Array:
    """A cell that a later part met first was empty in the earlier ones."""
    found = np.empty((sum(map(len, parts)), cells, len(statistics)))
    found[:] = [statistic.of_nothing for statistic in statistics]
    start = 0
    for part in parts:
        found[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return found


def _empty_note(drawn: Array) -> list[str]:
    if not (short := int(np.isnan(drawn).any(axis=(0, 2)).sum())):
        return []
    return [
        f"In {counted(short, 'cell')}, some replicates have too few rows for a statistic. Its "
        "interval and p_above are of the other replicates."
    ]
