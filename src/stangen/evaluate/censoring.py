"""Censors simulated values at the limits that censored the recorded ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.errors import StangenError
from stangen.evaluate.scope import Scope
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome

_LEFT, _NONE, _RIGHT, _INTERVAL = -1, 0, 1, 2


@dataclass(frozen=True)
class Censoring:
    """A floor and a deadline that all rows share. Either may be infinite."""

    floor: float
    deadline: float
    cells: Mapping[str, Mapping[int, float]]
    """What each column of cens() holds for each kind of row."""

    def apply(self, y: Array) -> tuple[Array, Array, dict[str, Array]]:
        """The values as they would be recorded, their kinds, and the columns that say so."""
        kinds = np.select([y <= self.floor, y > self.deadline], [_LEFT, _RIGHT], _NONE)
        columns = {
            name: np.select([kinds == kind for kind in cells], list(cells.values()), np.nan)
            for name, cells in self.cells.items()
        }
        return np.clip(y, self.floor, self.deadline), kinds, columns


def recorded_censoring(scope: Scope, outcome: Outcome) -> Censoring:
    """The limits that the table shows. A censored row's limit says nothing of the other rows'
    unless they all share it."""
    status = outcome.additions["cens"]
    y, kinds = scope.by_row(outcome.response), scope.by_row(status)
    if (kinds == _INTERVAL).any():
        raise cannot_censor(outcome, "the table does not say which intervals new values fall in")
    limits = {_LEFT: -np.inf, _RIGHT: np.inf}
    for kind in (kind for kind in limits if (kinds == kind).any()):
        values = np.unique(y[(kinds == kind) & np.isfinite(y)])
        if values.size != 1 or (kind * (y[kinds == _NONE] - values[0]) > 0).any():
            raise cannot_censor(outcome, "its censored rows do not share one limit")
        limits[kind] = float(values[0])
    first = {k: np.argmax(kinds == k) for k in (_LEFT, _NONE, _RIGHT) if (kinds == k).any()}
    names = [name for name in scope.spec.columns([status]) if name not in outcome.columns]
    cells = {
        name: {kind: float(scope.by_row(ex.Column(name))[row]) for kind, row in first.items()}
        for name in names
    }
    return Censoring(limits[_LEFT], limits[_RIGHT], cells if first.keys() - {_NONE} else {})


def cannot_censor(outcome: Outcome, reason: str) -> StangenError:
    return StangenError(
        f"Simulated values of '{outcome.name}' cannot be censored as the recorded ones were: "
        f"{reason}.",
        outcome.additions["cens"].span or outcome.span,
        "Give cens() a column that marks no row as censored, simulate, and then censor the table "
        "as your study would. One deadline or floor for all rows is applied for you, if the table "
        "has rows at it and rows within it.",
    )
