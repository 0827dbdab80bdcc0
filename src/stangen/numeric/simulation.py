"""Draws outcomes: one position of the sequences at a time, and each after those that it uses."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome, columns_of
from stangen.numeric.censoring import (
    Censoring,
    cannot_censor,
    lost_with,
    skipped_by,
    without_never,
)
from stangen.numeric.chains import DrawnPath
from stangen.numeric.drawing import Drawer, Shared
from stangen.numeric.forecasts import is_past_subset, steps_ahead
from stangen.numeric.latents import errors_of
from stangen.numeric.missed import empty_columns, left_empty
from stangen.numeric.scope import take_rows
from stangen.numeric.states import Memory, StepScope, TableScope, depends_on
from stangen.numeric.supposing import column_values


@dataclass
class Simulated:
    """Each array is (draws, rows), with NaN where a row lacks a predictor."""

    shared: Shared
    responses: dict[str, Array] = field(default_factory=dict)
    """By column, as the family scores it, before any censoring. A time may be infinite."""
    columns: dict[str, Array] = field(default_factory=dict)
    """By column, in the table's own codes; absent if a response cannot be turned back."""
    skipped: dict[str, Array] = field(default_factory=dict)
    """By column, where it has no value since it follows a decision that was missed."""


def simulate(
    table: TableScope,
    outcomes: Collection[Outcome],
    rng: np.random.Generator,
    censoring: Mapping[str, Censoring],
    *,
    free: bool,
    keep_gaps: bool = False,
    keep_true: bool = False,
) -> Simulated:
    """If `free`, simulated outcomes feed the states; otherwise the observed ones do.

    The outcomes in `censoring` are censored before they are recorded or used. With `keep_gaps`,
    an outcome stays missing where the table's is, so that a missed trial teaches a state nothing.
    What the table's censored trials leave empty is empty on the simulation's own instead.
    With `keep_true`, `mi(x)` stays the row's own, and does not follow the drawn x.
    """
    spec = table.spec
    simulated = columns_of(outcomes)
    needs = [expr for outcome in outcomes for expr in outcome.inputs]
    simulated |= {name for limits in censoring.values() for name in limits.cells}
    states = spec.states_read(needs)
    drawn_columns = {ex.Column(name) for name in simulated}
    is_live = depends_on(spec, lambda e: isinstance(e, ex.Read | ex.Belief) or e in drawn_columns)
    gaps = _gaps(table, outcomes) if keep_gaps else {}
    unrecorded = _unrecorded(table, outcomes) if keep_gaps else []
    paths = {o.name: DrawnPath(table, o.chain) for o in outcomes if o.chain and free}
    result = Simulated(Shared(paths))
    order = table.rows.order if states or paths else None
    memory = Memory(table, states, table.draws) if order else None
    ahead = {o.name: steps_ahead(table, o) > 0 for o in outcomes if o.residuals}
    past_subsets = {
        o.additions["subset"]: is_past_subset(table, o)
        for o in outcomes
        if order and o.residuals and "subset" in o.additions
    }
    for now in order.steps if order else (np.arange(table.size),):
        step = StepScope(table, now, is_live, memory)
        drawer = Drawer(step, result.shared, rng)
        recorder = _Recorder(step, table, result, censoring, gaps)
        for outcome in outcomes:
            y, decision = drawer.draw(outcome)
            if outcome.latent:
                # Later outcomes respond to the true value, even where it then goes unrecorded.
                own = take_rows(table.value(outcome.latent), now) if keep_true else np.nan
                step.pin(outcome.latent, np.where(np.isnan(own), y, own))
            if outcome.latent and outcome.error:
                errors = np.nan_to_num(errors_of(step, outcome.latent))
                y = y + errors * rng.standard_normal(y.shape)
            recorder.record(outcome, y, decision)
        for name, limits, others in unrecorded:
            recorder.erase(others, limits.censors(result.responses[name][:, now]))
        if memory and not free:
            step = StepScope(table, now, is_live, memory)
            # A forecast goes on from its own draws, where the record has ended.
            for name in (name for name, is_ahead in ahead.items() if is_ahead[now].any()):
                drawn, recorded = result.columns[name][:, now], table.rows.columns[name][:, now]
                step.set_column(name, np.where(ahead[name][now], drawn, recorded))
        # The fit passes over rows outside a subset. After its last row, the series goes on.
        for subset, is_past in past_subsets.items():
            step.pin_known(subset, step.known(subset) | is_past[now])
        if memory:
            memory.advance(step)
    return result


def _gaps(table: TableScope, outcomes: Collection[Outcome]) -> dict[str, Array]:
    """By column, the cells that are missing. One that has no values at all is yet to be drawn."""
    missing = {c: np.isnan(table.rows.columns[c][0]) for o in outcomes for c in o.columns}
    missing = {column: is_missing for column, is_missing in missing.items() if not is_missing.all()}
    for outcome in (outcome for outcome in outcomes if "cens" in outcome.additions):
        # What a missed deadline left empty is no gap: the simulation misses its own deadlines.
        is_missed = np.abs(table.by_row(outcome.additions["cens"])) > 0
        emptied = empty_columns(table, outcome)
        missing |= {column: missing[column] & ~is_missed for column in missing if column in emptied}
    return missing


def _unrecorded(
    table: TableScope, outcomes: Collection[Outcome]
) -> list[tuple[str, Censoring, list[Outcome]]]:
    """Each censored outcome, its limits, and those that only the table shows it to leave empty."""
    spec, names, found = table.spec, {outcome.name for outcome in outcomes}, []
    for outcome in (outcome for outcome in spec.outcomes if outcome.name in names):
        shown = (o for o in left_empty(table, outcome) if o not in skipped_by(spec, outcome))
        if others := [other for other in shown if other.name in names]:
            found.append((outcome.name, Censoring.learn(table, outcome), others))
    return found


@dataclass
class _Recorder:
    """Enters a step's drawn values as a study would record them, for later outcomes to use."""

    scope: StepScope
    table: TableScope
    result: Simulated
    censoring: Mapping[str, Censoring]
    gaps: Mapping[str, Array]
    missed: dict[str, Array] = field(default_factory=dict)
    """By outcome, where a decision that it uses was missed."""

    def record(self, outcome: Outcome, y: Array, decision: Array) -> None:
        known = self.scope.known(*outcome.inputs)
        for weight in (c.weight for c in outcome.components if c.weight):
            known = known & (self.scope.value(weight) > -1e-12)
        if outcome.name in self.missed:
            self._skip(outcome.columns, self.missed[outcome.name] & ~known)
        if outcome.cbind:
            self._share_out(outcome, y, known)
            return
        y = self._where_known(outcome.name, y, known)
        if outcome.has_heavy_tail:
            self._skip(outcome.columns[1:], np.isposinf(y))
            self._note_missed(lost_with(self.scope.spec, outcome), np.isposinf(y))
        self._store(self.result.responses, outcome.name, y)
        if outcome.name in self.censoring:
            self._set_censored(outcome, y)
        else:
            self._set(outcome, outcome.name, outcome.response, y)
        if outcome.decision:
            decision = self._where_known(outcome.decision, decision, known)
            self._store(self.result.responses, outcome.decision, decision)
            if outcome.name in self.censoring:
                decision = np.where(self._miss(outcome, y), np.nan, decision)
            self._set(outcome, outcome.decision, outcome.additions["dec"], decision)

    def erase(self, outcomes: Collection[Outcome], is_missed: Array) -> None:
        """Takes back values, which may have been drawn before the time that was missed."""
        columns = [column for outcome in outcomes for column in outcome.columns]
        self._skip(columns, is_missed)
        for column in columns:
            for arrays in (x for x in (self.result.responses, self.result.columns) if column in x):
                kept = np.where(is_missed, np.nan, arrays[column][:, self.scope.at])
                self._store(arrays, column, kept)
            if column in self.result.columns:
                self.scope.reset_column(column, self.result.columns[column][:, self.scope.at])

    def _miss(self, outcome: Outcome, y: Array) -> Array:
        """Where these times are censored, which it notes for the outcomes that follow."""
        is_missed = self.censoring[outcome.name].censors(y)
        self._note_missed(skipped_by(self.scope.spec, outcome), is_missed)
        return is_missed

    def _note_missed(self, followers: Collection[Outcome], is_missed: Array) -> None:
        for other in followers:
            self.missed[other.name] = self.missed.get(other.name, False) | is_missed

    def _skip(self, columns: Collection[str], is_skipped: Array) -> None:
        for column in columns:
            if column not in self.result.skipped:
                self.result.skipped[column] = np.zeros((self.table.draws, self.table.size), bool)
            self.result.skipped[column][:, self.scope.at] |= is_skipped

    def _share_out(self, outcome: Outcome, y: Array, known: Array) -> None:
        """The columns of cbind(): all of the response's values, or successes and failures."""
        if not outcome.response.dims:
            y = np.stack([y, self.scope.value(outcome.additions["trials"]) - y])
        for column, drawn in zip(outcome.cbind, y, strict=True):
            values = self._where_known(column, drawn, known)
            self._store(self.result.responses, column, values)
            self._set(outcome, column, ex.Column(column), values)

    def _where_known(self, column: str, values: Array, known: Array) -> Array:
        if column in self.gaps:
            known = known & ~self.gaps[column][self.scope.at]
        return np.where(known, values, np.nan)

    def _store(self, arrays: dict[str, Array], name: str, values: Array) -> None:
        if name not in arrays:
            arrays[name] = np.full((self.table.draws, self.table.size), np.nan)
        arrays[name][:, self.scope.at] = values

    def _set(self, outcome: Outcome, column: str, response: ex.Expr, y: Array) -> None:
        # A scale() is not undone: fitting the simulated table would learn another one.
        values = column_values(self.scope, response, column, without_never(outcome, y), {})
        spec = self.scope.spec
        if values is not None:
            if column in spec.lagged_columns:
                # As in the fit, what cannot be modelled is given. Else a gap would never close.
                recorded = take_rows(self.table.value(ex.Column(column)), np.asarray(self.scope.at))
                is_drawn = self.scope.known(*outcome.inputs) | self.missed.get(outcome.name, False)
                values = np.where(is_drawn, values, recorded)
            self.scope.set_column(column, values)
            self._store(self.result.columns, column, values)
        elif column in spec.predicting_columns(spec.outcomes):
            raise not_invertible(outcome)

    def _set_censored(self, outcome: Outcome, y: Array) -> None:
        limits, rows = self.censoring[outcome.name], self.table.rows
        recorded, kinds = limits.apply(y)
        self._set(outcome, outcome.name, outcome.response, recorded)
        for name, values in limits.columns(kinds, rows).items():
            self._set(outcome, name, ex.Column(name), values)
        status = outcome.additions["cens"]
        read, rewritten = {*self.scope.spec.columns([status])}, {outcome.name, *limits.cells}
        # New rows need not have the columns of cens().
        if read & rewritten and read <= {*rewritten, *rows.columns}:
            is_wrong = (self.scope.value(status) != kinds) & self.scope.known(status)
            if (is_wrong & ~np.isnan(y)).any():
                raise cannot_censor(outcome, "cens() would not mark the rows that pass a limit")


def not_invertible(outcome: Outcome) -> StangenError:
    return StangenError(
        f"Simulated values of this cannot be turned back into '{outcome.name}'.",
        outcome.span,
        "Compute it as a column of the data, and make that column the outcome.",
    )
