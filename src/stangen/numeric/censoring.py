"""Censors simulated values at the limits that censored the recorded ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT, INTERVAL, LEFT, RIGHT, Outcome
from stangen.ir.spec import Spec
from stangen.ir.table import Level
from stangen.numeric.rows import Rows
from stangen.numeric.scope import Scope


@dataclass(frozen=True)
class Censoring:
    """A floor and a deadline that all rows share. Either may be infinite."""

    floor: float
    deadline: float
    cells: Mapping[str, Mapping[int, Level]]
    """What each column of cens() holds for each kind of row."""

    @classmethod
    def learn(cls, fitted: Scope, outcome: Outcome) -> "Censoring":
        """The limits that the fitted table shows."""
        if reason := why_no_limits(fitted, outcome):
            raise cannot_censor(outcome, reason)
        status = outcome.additions["cens"]
        y, kinds = fitted.by_row(outcome.response), fitted.by_row(status)
        first = {k: np.argmax(kinds == k) for k in (LEFT, EXACT, RIGHT) if (kinds == k).any()}
        cells = {}
        if first.keys() - {EXACT}:
            for name in (n for n in fitted.spec.columns([status]) if n not in outcome.columns):
                codes = fitted.by_row(ex.Column(name))[list(first.values())]
                cells[name] = dict(zip(first, fitted.rows.levels_of(codes), strict=True))
        floor = np.nanmax(y[kinds == LEFT], initial=-np.inf)
        deadline = np.nanmin(y[kinds == RIGHT], initial=np.inf)
        return cls(float(floor), float(deadline), cells)

    def apply(self, y: Array) -> tuple[Array, Array]:
        """The values as they would be recorded, and the kind of each one's censoring."""
        kinds = np.select([y <= self.floor, y > self.deadline], [LEFT, RIGHT], EXACT)
        return np.clip(y, self.floor, self.deadline), kinds

    def censors(self, y: Array) -> Array:
        return np.asarray(self.apply(y)[1] != EXACT)

    def emptied(self, decisions: Array, y: Array) -> Array:
        """The decisions as they would be recorded: there is none where the time is censored."""
        return np.where(self.censors(y), np.nan, decisions)

    def columns(self, kinds: Array, rows: Rows) -> dict[str, Array]:
        """The columns of cens() that say so, in the codes of these rows."""
        return {
            name: np.select([kinds == k for k in cells], [*map(rows.code, cells.values())], np.nan)
            for name, cells in self.cells.items()
        }


def why_no_limits(fitted: Scope, outcome: Outcome) -> str | None:
    """A censored row's limit says nothing of the other rows' unless they all share it."""
    y, kinds = fitted.by_row(outcome.response), fitted.by_row(outcome.additions["cens"])
    if (kinds == INTERVAL).any():
        return "the table does not say which intervals new values fall in"
    for kind in (kind for kind in (LEFT, RIGHT) if (kinds == kind).any()):
        values = np.unique(y[(kinds == kind) & np.isfinite(y)])
        if values.size != 1 or (kind * (y[kinds == EXACT] - values[0]) > 0).any():
            return "its censored rows do not share one limit"
        if not (kinds == EXACT).any():
            return "the table has no row that is not censored"
    return None


def censoring_in_use(
    fitted: Scope, outcomes: Collection[Outcome], *, free: bool
) -> dict[str, Censoring]:
    """Of the outcomes that the model goes on to use, since it was fitted to censored values."""
    spec, inputs = fitted.spec, [expr for outcome in outcomes for expr in outcome.inputs]
    used = spec.predicting_columns(outcomes) if free else spec.columns(inputs, history=False)
    return {
        outcome.name: Censoring.learn(fitted, outcome)
        for outcome in outcomes
        if "cens" in outcome.additions and {*outcome.columns, *spec.marks(outcome)} & {*used}
    }


def skipped_by(spec: Spec, outcome: Outcome) -> list[Outcome]:
    """The outcomes that use its decision on their own row, and so have no value if it is missed."""
    return _following(spec, outcome.columns[1:] if outcome.can_be_missed else ())


def lost_with(spec: Spec, outcome: Outcome) -> list[Outcome]:
    """The outcomes that have no value on a trial where this one's time never comes."""
    return _following(spec, outcome.columns if outcome.has_heavy_tail else ())


def leaves_out(spec: Spec, drawn: Collection[str]) -> tuple[bool, bool]:
    """Whether a mean over these columns leaves out the trials that miss their deadline, and those
    that never finish."""

    def has_any(outcomes: list[Outcome]) -> bool:
        return any(column in drawn for outcome in outcomes for column in outcome.columns)

    deciding = [outcome for outcome in spec.outcomes if outcome.decision and has_any([outcome])]
    unending = [outcome for outcome in deciding if outcome.has_heavy_tail]
    return (
        any(has_any(skipped_by(spec, outcome)) for outcome in deciding),
        any(o.decision in drawn or has_any(lost_with(spec, o)) for o in unending),
    )


def without_never(outcome: Outcome, y: Array) -> Array:
    """Drawn times as they are recorded: one that never comes is a missed response."""
    return np.where(np.isposinf(y), np.nan, y) if outcome.has_heavy_tail else y


def _following(spec: Spec, columns: Collection[str]) -> list[Outcome]:
    found, empty = [], set(columns)
    for other in spec.outcomes:
        if empty & {*spec.row_predictors(other)}:
            found.append(other)
            empty |= {*other.columns}
    return found


def emptied_columns(spec: Spec, outcome: Outcome) -> set[str]:
    """Those that a censored row leaves empty: its decision, and the outcomes that use that."""
    if not (outcome.decision and outcome.can_be_missed):
        return set()
    return {outcome.decision, *(c for other in skipped_by(spec, outcome) for c in other.columns)}


def cannot_censor(outcome: Outcome, reason: str) -> StangenError:
    return StangenError(
        f"Simulated values of '{outcome.name}' cannot be censored as the recorded ones were: "
        f"{reason}.",
        outcome.additions["cens"].span or outcome.span,
        "Give cens() a column that marks no row as censored, simulate, and then censor the table "
        "as your study would. One deadline or floor for all rows is applied for you, if the table "
        "has rows at it and rows within it.",
    )
