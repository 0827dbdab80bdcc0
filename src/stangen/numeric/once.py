"""The rows of outcomes that are scored once for each level of a group."""

from dataclasses import replace

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Encoding, Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.numeric.histories import from_sequences
from stangen.numeric.rows import Rows, distinct_rows
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope


def columns_to_score(spec: Spec, rows: Rows, outcome: Outcome) -> list[str]:
    """Those that it needs, of the ones that the rows have. A copula's margins go together."""
    together, choosing = _together(spec, outcome), _choosing(spec, outcome)
    # Rows that are held out of a fit must not hand the outcome on to others.
    needs = [e for o in together for e in o.needs if e is not o.additions.get("fitted")]
    needs = [expr for expr in needs if expr not in choosing]
    return [name for name in spec.columns(needs) if name in rows.columns]


def _together(spec: Spec, outcome: Outcome) -> list[Outcome]:
    return [spec.outcome(n) for n in spec.copula] if outcome.name in spec.copula else [outcome]


def _choosing(spec: Spec, outcome: Outcome) -> list[ex.Expr]:
    """The subsets that say which of a level's rows may score it. A scale() is learned too late."""
    subsets = filter(None, (o.additions.get("subset") for o in _together(spec, outcome)))
    return [s for s in subsets if not any(isinstance(e, ex.Standardized) for e in spec.walk([s]))]


def _is_outside(spec: Spec, rows: Rows, outcome: Outcome) -> Array:
    """Of its subset, as far as the rows can tell."""
    subsets = [s for s in _choosing(spec, outcome) if {*spec.columns([s])} <= {*rows.columns}]
    if not rows.order:
        subsets = [s for s in subsets if not from_sequences(spec, [s])]
    return ~TableScope(Layout(spec, Encoding()), replace(rows, settled={}), {}).known_rows(subsets)


def scattered_levels(spec: Spec, rows: Rows, outcome: Outcome) -> int:
    """How many have all the cells that it needs, but no row that has them all."""
    assert outcome.per
    level = rows.combinations(outcome.per.columns)[0]
    level = np.where(_is_outside(spec, rows, outcome), -1, level)
    has = [~np.isnan(rows.columns[name][0]) for name in columns_to_score(spec, rows, outcome)]
    somewhere = set.intersection(*({*level[each].tolist()} for each in has))
    return len(somewhere - {-1, *level[np.all(has, axis=0)].tolist()})


def differing_rows(values: Array, level: Array) -> Array:
    """Where a value is not the first that its level has. A missing one differs from none."""
    at = np.flatnonzero(~np.isnan(values) & (level >= 0))
    _, first, place = np.unique(level[at], return_index=True, return_inverse=True)
    return np.asarray(at[values[at] != values[at[first]][place]])


def units(spec: Spec, rows: Rows, outcome: Outcome) -> Array:
    """Numbers the sets of rows that share one value of the outcome; -1 is in none.

    In a fitted table those are the levels. New rows may give a level several predictors, each of
    which then has an outcome of its own, as every row has if they name no level.
    """
    assert outcome.per
    if not rows.columns.keys() >= {*outcome.per.columns}:
        return np.arange(rows.size)
    level = rows.combinations(outcome.per.columns)[0]
    predictors = rows.recorded(spec.walk(outcome.inputs))
    changing = [values for values in predictors if differing_rows(values, level).size]
    return distinct_rows([np.where(level < 0, np.nan, level), *changing], rows.size)[0]


def first_rows(spec: Spec, rows: Rows, outcome: Outcome) -> Array:
    """Marks each unit's first row in the subset, among those that lack the fewest cells.

    Where they can, a level's outcomes share a row, so that they are left out together.
    """

    def lacking(other: Outcome) -> Array:
        cells = [rows.columns[name][0] for name in columns_to_score(spec, rows, other)]
        return np.asarray(np.isnan(cells).sum(axis=0))

    unit = units(spec, rows, outcome)
    place = rows.order.position if rows.order else np.arange(rows.size)
    of_all = np.sum([lacking(o) for o in spec.outcomes if o.per == outcome.per], axis=0)
    ranked = np.lexsort((place, of_all, lacking(outcome), _is_outside(spec, rows, outcome)))
    firsts = ranked[np.unique(unit[ranked], return_index=True)[1]]
    return np.asarray(np.isin(np.arange(rows.size), firsts) & (unit >= 0))


class HeldValues:
    """While outcomes are simulated, what was drawn for each of their `units`."""

    def __init__(self) -> None:
        self._units: dict[str, Array] = {}
        self._values: dict[str, Array] = {}

    def first(self, scope: Scope, outcome: Outcome, drawn: list[Array], can_draw: Array) -> Array:
        """(values, draws, rows): on a unit's rows, those of its first that could be drawn."""
        if outcome.name not in self._units:
            unit = self._units[outcome.name] = units(scope.spec, scope.rows, outcome)
            # One more place, which stays NaN, is for the rows that are in no unit.
            self._values[outcome.name] = np.full((len(drawn), scope.draws, unit.max() + 2), np.nan)
        here, held = self._units[outcome.name][scope.at], self._values[outcome.name]
        new = np.flatnonzero(np.isnan(held[0][:, here]).all(axis=0) & can_draw & (here >= 0))
        new = new[np.unique(here[new], return_index=True)[1]]
        for own, values in zip(held, drawn, strict=True):
            own[:, here[new]] = np.broadcast_to(values, (scope.draws, scope.size))[:, new]
        return held[..., here]
