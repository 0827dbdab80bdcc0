"""Checks that two fits score the same observations, and pairs their rows."""

import copy
from collections.abc import Iterable

import numpy as np
import pandas as pd

from stangen.analysis.cross_validation.units import Units
from stangen.analysis.rows.weights import addition
from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT, INTERVAL, Outcome
from stangen.ir.table import TableColumn
from stangen.ir.writing import label, written
from stangen.numeric.column_margins import scored_margins
from stangen.numeric.states import TableScope

_FIXES = {
    "values": "Fit both to one table, with the outcome written the same way. For log(y), use the "
    "lognormal family on y itself.",
    "weights": "Give both the same weights.",
    "censoring": "Give both the same cens().",
    "kind of likelihood": "One gives a probability where the other gives a density, and those "
    "are on different scales. Compare families that are both discrete, or both continuous.",
    "groups": "Fit both to one table.",
}


class Observations:
    """What one fit scores. Each array has a hash for each scored row."""

    def __init__(self, units: Units) -> None:
        self.name, bound, at = "", units.bound, units.scored
        self.unit: Array = units.of_row[at]
        self.columns = {name: _hashes(column)[at] for name, column in bound.table.columns.items()}
        self.index: Array = pd.util.hash_pandas_object(units.frame.index).to_numpy()[at]
        self.facts: dict[tuple[str, str], Array] = {}
        """By column and by what is said of it: a key of _FIXES."""
        for outcome in units.spec.scored:
            for margin in scored_margins(outcome):
                for key, hashes in _facts(bound.scope(), margin).items():
                    self.facts[key] = np.where(bound.counted[outcome.name], hashes, 0)[at]
        self.outcomes = sorted({column for column, _ in self.facts})
        self.facts |= {(name, "groups"): self.columns[name] for name in units.columns}

    def named(self, name: str) -> "Observations":
        """For the messages of a comparison."""
        found = copy.copy(self)
        found.name = name
        return found


def require_same_data(first: Observations, second: Observations) -> None:
    both = f"'{first.name}' and '{second.name}' cannot be compared"
    if first.outcomes != second.outcomes:
        raise StangenError(
            f"{both}: one scores {listing(first.outcomes)}, the other {listing(second.outcomes)}.",
            fix="Give both models the same outcomes.",
        )
    if len(first.index) != len(second.index):
        raise StangenError(
            f"{both}: one scores {counted(len(first.index), 'row')}, the other "
            f"{len(second.index):,}.",
            fix="Fit both to the same rows. If missing cells drop some, remove those from both.",
        )
    for (column, fact), hashes in first.facts.items():
        if not _same_set(hashes, second.facts[column, fact]):
            raise StangenError(
                f"{both}: they differ in the {fact} of '{column}'.", fix=_FIXES[fact]
            )


def pair_rows(first: Observations, second: Observations) -> tuple[Array, Array]:
    """For each of the first's scored rows, the same observation among the second's.

    The second array numbers the first's rows, alike for those that nothing tells apart.
    """
    facts = [(hashes, second.facts[key]) for key, hashes in first.facts.items()]
    shared = [
        (x, second.columns[name]) for name, x in first.columns.items() if name in second.columns
    ]
    kept = [pair for pair in shared if _same_set(*pair)]
    index, distinct = (first.index, second.index), np.arange(len(first.index))

    ours, theirs = _joined([*facts, *kept, index])
    if _same_set(ours, theirs):
        return _matching(ours, theirs), distinct if np.array_equal(ours, theirs) else ours
    ours, theirs = _joined([*facts, *kept])
    # A column that differs may have been recoded, or may show that these are other rows.
    if _same_set(ours, theirs) and (len(kept) == len(shared) or pd.Index(ours).is_unique):
        return _matching(ours, theirs), distinct if np.array_equal(ours, theirs) else ours
    if np.array_equal(*_joined([*facts, index])):
        return distinct, distinct
    raise unpaired(first, second)


def unpaired(first: Observations, second: Observations) -> StangenError:
    return StangenError(
        f"'{first.name}' and '{second.name}' cannot be compared: their rows cannot be matched one "
        "to one.",
        fix="Fit both to the same rows, in the same order. If missing cells drop some, remove "
        "those from both.",
    )


def _facts(scope: TableScope, outcome: Outcome) -> dict[tuple[str, str], Array]:
    supports = outcome.supports
    is_mass = np.isin(scope.by_row(outcome.response), [a for s in supports for a in s.atoms])
    censoring = addition(scope, outcome, "cens", EXACT)
    upper = np.where(censoring == INTERVAL, addition(scope, outcome, "cens_upper", 0), 0)
    parts = {outcome.name: (outcome.response, is_mass | supports[0].is_discrete, censoring, upper)}
    if decision := outcome.additions.get("dec"):
        nothing = np.zeros(scope.size)
        parts[outcome.decision or written(decision)] = (decision, nothing == 0, nothing, nothing)
    facts = {}
    for column, (response, mass, kind, end) in parts.items():
        # Families number the same levels differently, so it is the levels that are compared.
        values = scope.by_row(response.arguments[0] if isinstance(response, ex.Coded) else response)
        distinct, place = np.unique(values, return_inverse=True)
        facts[column, "values"] = _level_hashes(scope.rows.levels_of(distinct))[place]
        facts[column, "weights"] = _together([addition(scope, outcome, "weights", 1)])
        facts[column, "censoring"] = _together([kind + 0.0, end + 0.0])
        facts[column, "kind of likelihood"] = _together([np.where(kind == EXACT, mass, 1.0)])
    return facts


def _level_hashes(levels: Iterable[float | str]) -> Array:
    return np.asarray(pd.util.hash_array(np.array([*map(label, levels)], dtype=object)))


def _hashes(column: TableColumn) -> Array:
    if column.kind != "text":
        return _together([np.where(np.isnan(column.values), np.nan, column.values + 0.0)])
    places: Array = np.nan_to_num(column.values, nan=-1).astype(int)
    return _level_hashes([*column.levels, ""])[places]


def _together(columns: Iterable[Array]) -> Array:
    frame = pd.DataFrame(dict(enumerate(columns)))
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def _joined(pairs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return _together(ours for ours, _ in pairs), _together(theirs for _, theirs in pairs)


def _same_set(ours: Array, theirs: Array) -> bool:
    return np.array_equal(np.sort(ours), np.sort(theirs))


def _matching(ours: Array, theirs: Array) -> Array:
    places = np.empty(len(ours), dtype=int)
    places[np.argsort(ours, kind="stable")] = np.argsort(theirs, kind="stable")
    return places
