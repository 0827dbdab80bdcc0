"""Reads the conditions of a question: the values that `at` and `between` give to names."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from stangen.analysis.answers import Axis
from stangen.analysis.columns import only_grouping, outcomes_in_history
from stangen.analysis.quantities import read_expression
from stangen.analysis.rows.weights import fitted_weights
from stangen.errors import StangenError, counted, listing, quoted, suggestion
from stangen.ir import expressions as ex
from stangen.ir.algebra import unlagged
from stangen.ir.groups import Group
from stangen.ir.spec import Spec, without_index
from stangen.ir.table import Level, Table, sorted_levels
from stangen.ir.writing import label
from stangen.numeric.histories import StateCells
from stangen.numeric.rows import Rows
from stangen.numeric.scope import Scope
from stangen.posterior.fitted_model import FittedModel
from stangen.tables.lacking import TRIMMED, require_column

MOST_LEVELS = 12
"""Above this many, a column is more likely a measurement than a set of conditions."""


@dataclass(frozen=True)
class Condition:
    """One value for each of some columns and states."""

    columns: Mapping[str, Level]
    states: Mapping[StateCells, Level]

    def held(self, rows: Rows) -> dict[StateCells, float]:
        """The states' values as these rows code them: a lag may be text."""
        return {cells: rows.code(level) for cells, level in self.states.items()}


@dataclass(frozen=True)
class Conditions:
    """The values that columns and states take in turn, by the names that the user gave."""

    values: Mapping[str, list[Level]]
    states: Mapping[str, StateCells]
    axes: Sequence[Axis]
    """One for each name in `between`, and then for each list in `at`."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.values if name not in self.states]

    def defaults(self, spec: Spec, *, free: bool) -> dict[str, Level]:
        """A value for each column, for new rows that lack it. A recorded history has none."""
        filtered = spec.columns(belief for chain in spec.chains for belief in chain.beliefs)
        recorded = [] if free else [*outcomes_in_history(spec, self.columns), *filtered]
        return {name: self.values[name][0] for name in self.columns if name not in recorded}

    def each(self) -> list[Condition]:
        """Every combination, with the last axis varying fastest."""
        found = []
        for levels in itertools.product(*self.values.values()):
            chosen = dict(zip(self.values, levels, strict=True))
            states = {cells: chosen[name] for name, cells in self.states.items()}
            found.append(Condition({name: chosen[name] for name in self.columns}, states))
        return found

    def held_text(self) -> list[str]:
        """For a caption: the values that no axis shows."""
        shown = {name for axis in self.axes for name in axis.names}
        return [f"{n} = {label(x[0])}" for n, x in self.values.items() if n not in shown]


def read_held(at: object, between: Sequence[str]) -> Mapping[str, Any]:
    """The option `at`, as a dict by name."""
    if at is None:
        return {}
    if not isinstance(at, Mapping) or any(n in between or not isinstance(n, str) for n in at):
        raise StangenError(
            f"at cannot be {at!r}.", fix='Hold other columns than between: at={"x": 0}'
        )
    return at


def read_conditions(
    fit: FittedModel, between: Sequence[str], levels: object, at: Mapping[str, Any]
) -> Conditions:
    """The names must have passed `require_used`."""
    states = {name: cells for name in (*between, *at) if (cells := state_cells(fit, name))}
    for (one, a), (other, b) in itertools.combinations(states.items(), 2):
        if a.name == b.name and {*a.places} & {*b.places}:
            raise StangenError(f"'{one}' and '{other}' set the same value.", fix="Set it once.")
    values: dict[str, list[Level]] = {}
    axes = []
    for name, listed_or_one in {**_levels_by_name(between, levels), **at}.items():
        given = listed_or_one.tolist() if isinstance(listed_or_one, np.ndarray) else listed_or_one
        source = _lagged_column(fit, states[name]) if name in states else name
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        if given is None and name in between:
            values[name] = _default_levels(fit, source or name, is_state=source is None)
        else:
            listed = given if is_list else [given]
            read = (_level(fit, source, x) if source else _number(name, x) for x in listed)
            values[name] = list(dict.fromkeys(read))
        if not values[name]:
            raise StangenError(f"No value is given for '{name}'.", fix="List one or more.")
        if is_list or name in between:
            shown = as_shown(fit.compiled.with_table().table, source or name, values[name])
            axes.append(Axis.of(name, shown))
    return Conditions(values, states, axes)


def state_cells(fit: FittedModel, name: str) -> StateCells | None:
    """What "m", "q", "q[1]" or "lag(x)" names; None if it is no state."""
    spec = fit.compiled.spec
    if name.startswith("lag(") and name not in fit.data:
        lag = read_expression(fit, name, may_be_text=True)
        return StateCells(lag.name, (0,)) if isinstance(lag, ex.Lag) else None
    state = without_index(name).strip()
    if state not in spec.states:
        return None
    read = read_expression(fit, name)
    if not isinstance(read, ex.Read) or spec.columns(read.arguments):
        raise StangenError(
            f"'{name}' is not the same one of the state's values on every row.",
            fix=f"Name a level in the brackets, or all of '{state}' without them.",
        )
    if not read.arguments:
        return StateCells(state, (0,))
    places = Scope(fit.compiled.layout, Rows(1), {}).value(spec.cell_of(read))
    return StateCells(state, tuple(places.astype(int).ravel().tolist()))


def _lagged_column(fit: FittedModel, cells: StateCells) -> str | None:
    """The column whose values a lag takes."""
    source = unlagged(fit.compiled.spec.states[cells.name].own)
    return source.name if isinstance(source, ex.Column) else None


def require_used(
    fit: FittedModel,
    names: Iterable[str],
    text: str,
    roots: Sequence[ex.Expr],
    columns: Sequence[str],
    groups: str,
) -> None:
    """Refuses to set what the roots do not read. `columns` are those that they take from rows."""
    spec = fit.compiled.spec
    states = [p.name for p in spec.walk(roots, history=False) if isinstance(p, ex.Read)]
    for name in names:
        cells, reading = state_cells(fit, name), spec.readings.get(name)
        if TRIMMED in fit.data.attrs and not (reading or cells):
            require_column(fit.data, name)
        if reading in ("definition", "parameter"):
            raise StangenError(
                f"'{name}' is a {reading}, which the model computes, so it cannot be set.",
                fix="Set the columns or states that it is computed from.",
            )
        if cells and cells.name not in states:
            raise _not_read(fit, name, text, roots)
        if not cells and name not in columns and spec.sequence and name in spec.sequence.columns:
            raise StangenError(
                f"'{name}' only places rows in their sequences, so setting it changes nothing.",
                fix=f'Split the rows by it instead: fit.means(..., by="{name}")',
            )
        if not cells and name not in columns and (between := _leading_from(spec, name, columns)):
            raise StangenError(
                f"{text} depends on '{name}' only through '{between}', which is taken as given.",
                fix=f"To let '{between}' follow the model, add free=True.",
            )
        if not cells and name not in columns:
            usable = list(dict.fromkeys([*columns, *states]))
            fix = "Write it in the model's own names, such as an outcome's or a parameter's."
            raise StangenError(
                f"{text} does not depend on '{name}'.",
                fix=suggestion(name, usable, "columns that it uses") if usable else fix,
            )
        if groups != "known" and name in only_grouping(spec, roots):
            raise StangenError(
                f"With groups=\"{groups}\", no level of '{name}' has its own effects.",
                fix='Use groups="known" to set it.',
            )


def _not_read(fit: FittedModel, name: str, text: str, roots: Sequence[ex.Expr]) -> StangenError:
    """For a state or a lag that the roots do not read."""
    asked = read_expression(fit, name, may_be_text=True)
    if not isinstance(asked, ex.Lag):
        return StangenError(
            f"{text} does not read the state '{name}' on its own row.",
            fix="Set a state that it reads, or the columns that feed this one.",
        )
    spec, fix = fit.compiled.spec, "It reads no lag. Set a column that it reads."
    lags = [part for part in spec.walk(roots, history=False) if isinstance(part, ex.Lag)]
    alike = [lag for lag in lags if {*spec.columns([lag.of])} & {*spec.columns([asked.of])}]
    if lags:
        names = listing(quoted(lag.name) for lag in alike or lags)
        fix = f"Write a lag as the model does: {names}"
    return StangenError(f"{text} does not read the lag '{name}'.", fix=fix)


def _leading_from(spec: Spec, name: str, columns: Collection[str]) -> str | None:
    """One of the columns that is an outcome, and which the model lets `name` move."""
    moved = {name}
    for outcome in spec.outcomes:
        if moved & {*spec.row_predictors(outcome)}:
            moved |= {*outcome.columns}
    return next((column for column in columns if column in moved), None)


def _levels_by_name(between: Sequence[str], levels: object) -> dict[str, Any]:
    if len({*between}) < len(between):
        raise StangenError("between names a column twice.", fix="Name each once.")
    if levels is None:
        return dict.fromkeys(between)
    if isinstance(levels, Mapping) and levels.keys() <= {*between}:
        return {name: levels.get(name) for name in between}
    if len(between) == 1 and not isinstance(levels, Mapping):
        return {between[0]: levels}
    raise StangenError(
        f"levels cannot be {levels!r}: it chooses values of the columns in between.",
        fix='Write between=["cond", "age"], levels={"age": [20, 60]}.',
    )


def _default_levels(fit: FittedModel, name: str, *, is_state: bool) -> list[Level]:
    if is_state:
        kind = "the lag of an expression" if name.startswith("lag(") else "a state"
        raise StangenError(
            f"'{name}' is {kind}, so it has no levels.", fix="Name values with levels=[a, b]."
        )
    levels = _recorded_levels(fit, name)
    if len(levels) > MOST_LEVELS:
        raise too_few_or_many(name, levels)
    return levels


def too_few_or_many(name: str, levels: Sequence[Level]) -> StangenError:
    return StangenError(
        f"'{name}' has {counted(len(levels), 'value')} to compare: "
        f"{listing(map(label, levels), most=4)}.",
        fix="Name two or more with levels=[a, b].",
    )


def _labelled_groups(spec: Spec, name: str) -> list[Group]:
    """The groups whose levels a column names, if the model has no other use for it."""
    is_label = name in only_grouping(spec, spec.inputs)
    return [group for group in spec.groups if is_label and name in group.columns]


def _recorded_levels(fit: FittedModel, name: str) -> list[Level]:
    """Those of the fitted rows. The columns of `mm` have theirs in common."""
    groups = _labelled_groups(fit.compiled.spec, name)
    names = [name, *(other for group in groups if group.is_multiple for other in group.columns)]
    own, *others = (_fitted_levels(fit, each) for each in dict.fromkeys(names))
    found = {level for levels in (own, *others) for level in levels}
    return own if len(found) == len(own) else sorted_levels(found)


def _unfitted_labels(fit: FittedModel, name: str) -> Iterator[Level]:
    """A group may also be set to a level that has no outcome, or is only in its covariance."""
    spec, table = fit.compiled.spec, fit.compiled.with_table().table
    for group in _labelled_groups(spec, name):
        for each in group.columns if group.is_multiple else [name]:
            yield from table.columns[each].levels
        if (cov := spec.structure(group).cov) and len(group.members[0].columns) == 1:
            yield from spec.tables[cov].labels


def _fitted_levels(fit: FittedModel, name: str) -> list[Level]:
    bound = fit.compiled.with_table()
    require_column(bound.table, name)
    recorded, is_fitted = bound.table.columns[name], fitted_weights(bound) > 0
    # A model that is still to be simulated has no fitted row.
    is_used = (is_fitted | ~is_fitted.any()) & ~np.isnan(recorded.values)
    present = np.unique(recorded.values[is_used]).tolist()
    if recorded.kind == "text":
        return [recorded.levels[int(place)] for place in present]
    return [level for level in recorded.levels if level in present] or list(present)


def _number(name: str, value: object) -> float:
    if not (isinstance(value, Real | np.bool_) and math.isfinite(float(value))):
        raise StangenError(f"'{name}' cannot be {value!r}.", fix="Give a number.")
    return float(value)


def _level(fit: FittedModel, name: str, value: object) -> Level:
    """A value that a column could hold."""
    table = fit.compiled.with_table().table
    if name not in table.columns or table.columns[name].kind == "number":
        return _number(name, value)
    if table.columns[name].kind == "boolean":
        truth = {"true": 1, "false": 0}.get(str(value).lower(), value)
        if _number(name, truth) not in (0, 1):
            raise StangenError(f"'{name}' cannot be {value!r}.", fix="Give True or False.")
        return _number(name, truth)
    known = dict.fromkeys([*_recorded_levels(fit, name), *_unfitted_labels(fit, name)])
    levels = [label(level) for level in known]
    if str(value) not in levels:
        fix = suggestion(str(value), levels, "levels")
        raise StangenError(f"'{name}' cannot be {value!r}.", fix=fix)
    return str(value)


def as_shown(table: Table, name: str, levels: list[Level]) -> list[Any]:
    """As a table would hold them: truth values, or whole numbers, where they all are."""
    if not all(isinstance(x, float) and x.is_integer() and abs(x) < 2**53 for x in levels):
        return levels
    is_truth = name in table.columns and table.columns[name].kind == "boolean"
    return [bool(level) if is_truth else int(level) for level in levels]
