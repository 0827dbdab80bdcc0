"""An outcome with one value for each subject must say so, and one that says so must have one."""

from collections.abc import Iterator

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import cbind_text, column_text, label
from stangen.numeric.once import columns_to_score, differing_rows
from stangen.numeric.rows import distinct_rows

_BY_CHANCE = 1e-6
"""Below this chance that independent rows would tie so, they are taken to be copies."""
_FEWEST_IN_RUNS, _FEWEST_SCATTERED = 5, 13
"""The levels that a column outside the model needs. With fewer, it may be a scale's labels."""
_TYPING_ERRORS = 0.01
"""The share of a measurement's copies that may differ."""
_GLANCE = 5_000


def require_one_value(bound: Bound, outcome: Outcome) -> None:
    if not outcome.per:
        return
    rows, group = bound.rows, outcome.per
    level, labels = rows.combinations(group.columns)
    predictors = bound.layout.spec.columns(outcome.inputs)
    is_given = bound.scope().known_rows([outcome.response])
    if (unplaced := np.flatnonzero((level < 0) & is_given)).size:
        cause = (
            f"'{group.name}' is missing on {row_listing(unplaced)}, where '{outcome.name}' is not."
        )
        raise StangenError(
            cause, outcome.additions["per"].span, "Fill those cells, or remove the rows."
        )
    for name in columns_to_score(bound.layout.spec, rows, outcome):
        # A weight or a censoring code says nothing on a row without the outcome.
        among = level if name in predictors else np.where(is_given, level, -1)
        if (differing := differing_rows(rows.columns[name][0], among)).size:
            own = level[differing[0]]
            values = rows.columns[name][0, among == own]
            found = rows.levels_of(np.unique(values[~np.isnan(values)]))
            raise StangenError(
                f"'{outcome.name}' is scored once for each '{group.name}', but '{name}' changes "
                f"within {':'.join(map(label, labels[own]))}: "
                f"{listing(map(label, found), most=4)}.",
                outcome.additions["per"].span,
                f"Give '{name}' one value for each level, or name every column that sets a value "
                f"apart, as in per({group.name}:session).",
            )


def refuse_repeated_values(bound: Bound, outcome: Outcome) -> None:
    weights = bound.weights(outcome)
    at = np.flatnonzero(weights)
    if isinstance(outcome.additions.get("weights"), ex.Number) or outcome.by or not at.size:
        return
    if outcome.response.dims:
        y = distinct_rows([bound.rows.columns[c][0, at] for c in outcome.cbind], at.size)[0]
    else:
        y = bound.scope().by_row(outcome.response)[at]
    tying = ((np.unique(y, return_counts=True)[1] / y.size) ** 2).sum()
    is_measurement = not outcome.family.support.is_discrete and tying < 0.2
    if tying * y.size < 1.5:
        return
    own = _units_of_the_model(bound)
    units = [*own, *_cells(bound, outcome, own)] if is_measurement else list(own)
    if not outcome.family.support.is_discrete:
        units += _identifiers(bound, outcome, y, at)
    errors = _TYPING_ERRORS if is_measurement else 0.0
    for columns in units:
        index, first = distinct_rows([bound.table.columns[c].values[at] for c in columns], y.size)
        if (index < 0).any() or (y != y[first][index]).mean() > errors:
            continue
        # Weights may already share one observation among a level's rows.
        counts_twice = (np.bincount(index, weights[at]) > 1.001).any()
        if not counts_twice or tying ** (y.size - first.size) > _BY_CHANCE:
            continue
        if columns in own or not _are_whole_copies(bound, at, first[index]):
            raise _repeated(outcome, columns, first.size, y.size)


def _units_of_the_model(bound: Bound) -> list[tuple[str, ...]]:
    """Its groups and its sequences."""
    spec = bound.layout.spec
    units = [group.columns for group in spec.groupings]
    return [*units, spec.sequence.within] if spec.sequence and spec.sequence.within else units


def _cells(bound: Bound, outcome: Outcome, units: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each unit by one predictor, as in before and after; and by all of them."""
    predictors = bound.layout.spec.row_predictors(outcome)
    ways = [*([name] for name in predictors), predictors]
    cells = (tuple(dict.fromkeys([*unit, *names])) for unit in units for names in ways)
    return [cell for cell in dict.fromkeys(cells) if cell not in units]


def _identifiers(bound: Bound, outcome: Outcome, y: Array, at: Array) -> Iterator[tuple[str]]:
    """The table's other columns that could name a subject, with several trials for each.

    A column that only recodes the outcome rises or falls with it, or has rare levels.
    """
    seen, rows = y[:_GLANCE], at[:_GLANCE]
    for name, column in bound.table.columns.items():
        if name in outcome.columns:
            continue
        _, first, index = np.unique(column.values[rows], return_index=True, return_inverse=True)
        if (seen != seen[first][index]).mean() > _TYPING_ERRORS:
            continue
        is_in_runs = np.count_nonzero(np.diff(index)) < first.size
        by_level, by_row = np.diff(seen[first]), np.diff(seen)
        is_recoding = any((steps >= 0).all() or (steps <= 0).all() for steps in (by_level, by_row))
        sizes = np.unique(column.values[at], return_counts=True)[1]
        is_many = sizes.size >= (_FEWEST_IN_RUNS if is_in_runs else _FEWEST_SCATTERED)
        if is_many and not is_recoding and np.quantile(sizes, 0.1) > 2:
            yield (name,)


def _are_whole_copies(bound: Bound, at: Array, originals: Array) -> bool:
    """Rows that are alike in every column spell out a table of counts."""
    columns = (column.values[at] for column in bound.table.columns.values())
    return all(np.array_equal(x, x[originals], equal_nan=True) for x in columns)


def _repeated(outcome: Outcome, columns: tuple[str, ...], units: int, rows: int) -> StangenError:
    name = outcome.name
    left = cbind_text(outcome.cbind) if outcome.cbind else column_text(name)
    return StangenError(
        f"'{name}' has one value for each '{':'.join(columns)}', repeated on all of its rows. "
        f"That is {units:,} observations, and they would be counted as {rows:,}.",
        outcome.span,
        f"To score it once, add per({':'.join(map(column_text, columns))}) after the bar.\n"
        f"If every row is an observation, say so: {left} | weights(1)",
    )
