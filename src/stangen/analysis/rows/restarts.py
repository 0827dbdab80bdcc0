"""Notices rows that continue a fitted sequence without the rows that came before them."""

import bisect
from collections.abc import Collection, Sequence

import numpy as np

from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.errors import counted, warn
from stangen.ir import expressions as ex
from stangen.ir import spec as ir
from stangen.ir.table import Level
from stangen.numeric.histories import StateCells, unheld
from stangen.numeric.rows import Rows

_SELECT_AFTERWARDS = "Give whole sequences, and select rows from the result."


def warn_of_restarts(
    asked: PredictionRows,
    roots: Sequence[ex.Expr],
    fix: str = _SELECT_AFTERWARDS,
    held: Collection[StateCells] = (),
) -> str:
    """Gives the same in a few words, for the result to carry; or "" if nothing is lacking."""
    spec, fitted = asked.spec, asked.fitted.rows
    if asked.rows is fitted or not (asked.rows.order and fitted.order and spec.sequence):
        return ""
    if not unheld(spec, roots, held):
        return ""
    count = _broken_sequences(fitted, asked.rows, spec.sequence)
    if not count:
        return ""
    sequences = counted(count, "fitted sequence")
    warn(
        f"The rows lack earlier rows of {sequences}. States start afresh and learn only from the "
        f"rows that are given, so they are not the fitted ones. {fix}"
    )
    return f"with states that lack earlier rows of {sequences}"


def _broken_sequences(fitted: Rows, given: Rows, sequence: ir.Sequence) -> int:
    """How many have a row with fewer rows before it than the fitted table had by then."""
    before, count = _trials(fitted, sequence), 0
    for key, trials in _trials(given, sequence).items():
        earlier = before.get(key, [])
        places = {trial: place for place, trial in enumerate(earlier)}
        expected = [places.get(trial, _place_among(earlier, trial)) for trial in trials]
        count += any(own < place for own, place in enumerate(expected))
    return count


def _place_among(trials: list[Level], trial: Level) -> int:
    """Of a trial that was not fitted. Text has no known place."""
    return 0 if isinstance(trial, str) else bisect.bisect_left(trials, trial)


def _trials(rows: Rows, sequence: ir.Sequence) -> dict[tuple[Level, ...], list[Level]]:
    """Each sequence's values of the column that orders it, in order."""
    assert rows.order
    index, keys = rows.combinations(sequence.within)
    trials = rows.columns[sequence.order][0]
    at = np.argsort(rows.order.position, kind="stable")
    at = at[~np.isnan(trials[at])]
    found: dict[tuple[Level, ...], list[Level]] = {key: [] for key in keys}
    for place, trial in zip(index[at], rows.levels_of(trials[at]), strict=True):
        found[keys[place]].append(trial)
    return found
