"""Draws outcomes: one position of the sequences at a time, and each after those that it uses."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.library.families import Distribution, copula
from stangen.library.families.wrappers import Truncated
from stangen.library.functions import FUNCTIONS
from stangen.numeric.censoring import (
    Censoring,
    cannot_censor,
    emptied_columns,
    lost_with,
    skipped_by,
    without_never,
)
from stangen.numeric.chains import DrawnPath
from stangen.numeric.decisions import draw_decision
from stangen.numeric.guesses import draw_guess
from stangen.numeric.likelihood import component_distribution, outcome_distribution
from stangen.numeric.matrices import correlation_matrix
from stangen.numeric.once import units
from stangen.numeric.scope import take_rows
from stangen.numeric.states import Memory, StepScope, TableScope, depends_on
from stangen.numeric.supposing import column_values

_REDRAWS = 30


@dataclass
class Simulated:
    """Each array is (draws, rows), with NaN where a row lacks a predictor."""

    responses: dict[str, Array] = field(default_factory=dict)
    """By column, as the family scores it, before any censoring. A time may be infinite."""
    columns: dict[str, Array] = field(default_factory=dict)
    """By column, in the table's own codes; absent if a response cannot be turned back."""
    components: dict[str, Array] = field(default_factory=dict)
    """For a mixture by group, each level's component, from 0: (draws, levels)."""
    paths: dict[str, DrawnPath] = field(default_factory=dict)
    """For a Markov mixture that runs freely."""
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
) -> Simulated:
    """If `free`, simulated outcomes feed the states; otherwise the observed ones do.

    The outcomes in `censoring` are censored before they are recorded or used. With `keep_gaps`,
    an outcome stays missing where the table's is, so that a missed trial teaches a state nothing.
    """
    spec, result = table.spec, Simulated()
    simulated = {column for outcome in outcomes for column in outcome.columns}
    needs = [expr for outcome in outcomes for expr in outcome.inputs]
    simulated |= {name for limits in censoring.values() for name in limits.cells}
    states = spec.states_read(needs)
    is_live = depends_on(
        spec,
        lambda e: (
            isinstance(e, ex.Read | ex.Belief) or (isinstance(e, ex.Column) and e.name in simulated)
        ),
    )
    gaps = _gaps(table, outcomes) if keep_gaps else {}
    held: dict[str, tuple[Array, Array]] = {}
    result.paths = {o.name: DrawnPath(table, o.chain) for o in outcomes if o.chain and free}
    order = table.rows.order if states or result.paths else None
    memory = Memory(table, states, table.draws) if order else None
    for now in order.steps if order else (np.arange(table.size),):
        step = StepScope(table, now, is_live, memory)
        _Step(step, table, result, rng, censoring, gaps, held).draw(outcomes)
        if memory:
            memory.advance(step if free else StepScope(table, now, is_live, memory))
    return result


def _gaps(table: TableScope, outcomes: Collection[Outcome]) -> dict[str, Array]:
    """By column, the cells that are missing. One that has no values at all is yet to be drawn."""
    missing = {c: np.isnan(table.rows.columns[c][0]) for o in outcomes for c in o.columns}
    missing = {column: is_missing for column, is_missing in missing.items() if not is_missing.all()}
    for outcome in (outcome for outcome in outcomes if outcome.can_be_missed):
        # What a missed deadline left empty is no gap: the simulation misses its own deadlines.
        is_missed = np.abs(table.by_row(outcome.additions["cens"])) > 0
        emptied = emptied_columns(table.spec, outcome)
        missing |= {column: missing[column] & ~is_missed for column in missing if column in emptied}
    return missing


@dataclass
class _Step:
    scope: StepScope
    table: TableScope
    result: Simulated
    rng: np.random.Generator
    censoring: Mapping[str, Censoring]
    gaps: Mapping[str, Array]
    held: dict[str, tuple[Array, Array]]
    """For each outcome with per(): every row's unit, and the units' values and decisions so far."""
    scores: dict[str, Array] = field(default_factory=dict)
    missed: dict[str, Array] = field(default_factory=dict)
    """By outcome, where a decision that it uses was missed."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.scope.draws, self.scope.size

    def draw(self, outcomes: Collection[Outcome]) -> None:
        for outcome in outcomes:
            with np.errstate(all="ignore"):
                y, decision = self._draw(outcome)
            if outcome.per:
                y, decision = self._once(outcome, y, decision)
            known = self.scope.known(*outcome.inputs)
            for weight in (c.weight for c in outcome.components if c.weight):
                known = known & (self.scope.value(weight) > -1e-12)
            if outcome.name in self.missed:
                self._skip(outcome.columns, self.missed[outcome.name] & ~known)
            if outcome.cbind:
                self._share_out(outcome, y, known)
                continue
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

    def _once(self, outcome: Outcome, y: Array, decision: Array) -> tuple[Array, Array]:
        """All of a level's rows get the values of the first that was drawn."""
        values = [*(y if outcome.response.dims else [y]), decision]
        if outcome.name not in self.held:
            unit = units(self.table.spec, self.table.rows, outcome)
            shape = (len(values), self.shape[0], unit.max() + 2)
            self.held[outcome.name] = unit, np.full(shape, np.nan)
        unit, held = self.held[outcome.name]
        here, drawn = (
            unit[self.scope.at],
            np.stack([np.broadcast_to(x, self.shape) for x in values]),
        )
        is_new = np.isnan(held[0][:, here]).all(axis=0) & self.scope.known_rows(outcome.inputs)
        fresh = np.flatnonzero(is_new & (here >= 0))
        fresh = fresh[np.unique(here[fresh], return_index=True)[1]]
        held[..., here[fresh]] = drawn[..., fresh]
        return (held[:-1] if outcome.response.dims else held[0])[..., here], held[-1][:, here]

    def _miss(self, outcome: Outcome, y: Array) -> Array:
        """Where these times are censored, which it notes for the outcomes that follow."""
        is_missed = np.asarray(self.censoring[outcome.name].apply(y)[1] != 0)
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

    def _draw(self, outcome: Outcome) -> tuple[Array, Array]:
        """The response, and the decision that goes with it, if the family has one."""
        nothing = np.zeros((1, 1))
        if outcome.name in self.scope.spec.copula:
            return outcome_distribution(self.scope, outcome).quantile(
                self._uniform(outcome)
            ), nothing
        if not outcome.additions.keys() & {"lb", "ub"}:
            return self._untruncated(outcome)
        truncated = outcome_distribution(self.scope, outcome, decided=False)
        if not outcome.decision:
            return self._from(truncated)
        # Drawing again is much quicker than searching for a quantile, unless little is kept.
        assert isinstance(truncated, Truncated)
        y, decision, is_open = *np.zeros((2, *self.shape)), np.ones(self.shape, dtype=bool)
        for _ in range(_REDRAWS):
            times, decisions = self._untruncated(outcome)
            is_kept = ~((times < truncated.lower) | (times > truncated.upper))
            is_kept, is_open = is_kept & is_open, is_open & ~is_kept
            y, decision = np.where(is_kept, times, y), np.where(is_kept, decisions, decision)
            if not is_open.any():
                return y, decision
        y = truncated.draw(self.rng, self.shape)
        return y, draw_decision(self.scope, outcome, y, self.rng)

    def _untruncated(self, outcome: Outcome) -> tuple[Array, Array]:
        nothing, (first, *others) = np.zeros((1, 1)), outcome.components
        if not others:
            return self._from(component_distribution(self.scope, outcome, first, decided=False))
        chosen = self._components(outcome)
        y = decision = nothing
        for place, component in enumerate(outcome.components):
            drawn = self._from(
                component_distribution(self.scope, outcome, component, decided=False)
            )
            if component.guesses:
                drawn = drawn[0], draw_guess(self.scope, outcome, self.rng)
            y = np.where(chosen == place, drawn[0], y)
            decision = np.where(chosen == place, drawn[1], decision)
        return y, decision

    def _from(self, distribution: Distribution) -> tuple[Array, Array]:
        with_decision = getattr(distribution, "draw_with_decision", None)
        if with_decision:
            y, decision = with_decision(self.rng, self.shape)
            return y, decision
        return distribution.draw(self.rng, self.shape), np.zeros((1, 1))

    def _components(self, outcome: Outcome) -> Array:
        if path := self.result.paths.get(outcome.name):
            path.pin(self.scope)
        weights = [self.scope.value(c.weight) for c in outcome.components[:-1] if c.weight]
        edges = np.cumsum(np.broadcast_arrays(*weights, np.empty(self.shape))[:-1], axis=0)
        if outcome.by is None:
            drawn = np.asarray((self.rng.random(self.shape) >= edges).sum(axis=0))
            if path:
                path.advance(self.scope, drawn)
            return drawn
        levels = self.table.rows.groups[outcome.by]
        if outcome.name not in self.result.components:
            self.result.components[outcome.name] = np.full((self.shape[0], levels.max() + 1), -1)
        chosen, here = self.result.components[outcome.name], levels[self.scope.at]
        fresh = (self.rng.random(chosen.shape)[:, here] >= edges).sum(axis=0)
        is_new = (chosen[0, here] < 0) & (here >= 0) & ~np.isnan(edges).any(axis=(0, 1))
        chosen[:, here[is_new]] = fresh[:, is_new]
        return chosen[:, here]

    def _uniform(self, outcome: Outcome) -> Array:
        """An outcome's place in its own distribution, given those drawn before it on the row."""
        correlation = self.scope.layout.copula
        assert correlation
        places = [correlation.labels.index(name) for name in (*self.scores, outcome.name)]
        matrix = correlation_matrix(correlation, self.scope.values)[:, places][:, :, places]
        earlier = np.reshape(list(self.scores.values()), (len(self.scores), *self.shape))
        score = copula.conditional_score(matrix, earlier, self.rng, shape=self.shape)
        self.scores[outcome.name] = score
        return FUNCTIONS["Phi"].numpy(score)


def not_invertible(outcome: Outcome) -> StangenError:
    return StangenError(
        f"Simulated values of this cannot be turned back into '{outcome.name}'.",
        outcome.span,
        "Compute it as a column of the data, and make that column the outcome.",
    )
