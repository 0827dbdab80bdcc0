"""The columns that a check reads but no replicate computes, and those that must not be so.

A column `correct` in the table belongs to the recorded responses. Beside simulated ones it would
say nothing, and the check would show a misfit that is not there.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.dependence import (
    in_order,
    is_settled_by,
    share_on_earlier_row,
    share_on_own_row,
    share_within_cells,
)
from stangen.binding.exact_rules import are_copies, follows_exactly
from stangen.binding.feedback import (
    FOLLOWS_IN_A_STATE,
    LAGS,
    refuse_recorded_feedback,
    shown_before,
)
from stangen.binding.table_rows import load_rows
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec

_IS_FUNCTION = 0.9
"""The share of a column that an outcome must explain. Less may be a predictor that the model
lacks, which is what a check is there to find."""
_LEAST_ROWS = 5


def vet_recorded(
    bound: Bound,
    roots: Sequence[ex.Expr],
    simulated: Collection[str],
    fixed: Collection[str],
    *,
    free: bool,
    selected: Array | None = None,
) -> list[str]:
    """Refuses a column that follows from what is simulated. Gives a note on others that might.

    It is enough that a column follows on the `selected` rows of the table.
    """
    spec = bound.layout.spec
    reads = [part for part in spec.walk(roots) if isinstance(part, ex.Read)]
    if free and reads:
        rows = load_rows(spec, bound.table, [*spec.needs, *reads])
        refuse_recorded_feedback(spec, rows, simulated, fixed, reads)
    marks = spec.columns(o.additions["cens"] for o in spec.scored if "cens" in o.additions)
    settled = {*simulated, *fixed, *spec.identifiers, *marks}
    names = [name for name in spec.columns(roots, history=free) if name not in settled]
    names = [name for name in names if name in bound.table.columns]
    for name in names:
        for outcome in spec.outcomes:
            for source in (c for c in outcome.columns if c in simulated):
                if relation := _relation(bound, name, outcome, source, selected, free=free):
                    raise _follows(name, source, relation)
    if unused := [f"'{name}'" for name in names if name not in bound.rows.columns]:
        return [
            f"Every replicate keeps {listing(unused)} as recorded. What follows from an outcome "
            "should be an expression or a state instead."
        ]
    return []


def _relation(
    bound: Bound, name: str, outcome: Outcome, source: str, selected: Array | None, *, free: bool
) -> str | None:
    """Whether the table shows a column to follow from the "same" or an "earlier" row's source."""
    spec, at = bound.layout.spec, in_order(bound)
    if np.isnan(bound.rows.columns[source]).all():
        return None
    table = {other: column.values[at] for other, column in bound.table.columns.items()}
    column, y = table[name], table[source]
    before = shown_before(spec, outcome) & table.keys()
    # The simulation has looked at the earlier rows for the model's own columns.
    lags = LAGS if free and name not in bound.rows.columns else ()
    if any(share_on_earlier_row(column, y, lag) > _IS_FUNCTION for lag in lags):
        return "earlier"
    if name in before or name in spec.columns(outcome.additions.values(), history=False):
        return None
    labels = {*spec.grouping_columns}
    cues = [table[other] for other in sorted(before - labels)]
    if is_settled_by(column, y, cues):
        return None
    learned = {*spec.columns((e for s in spec.states.values() for e in s.steps), history=False)}
    is_feedback = name in learned and not any(name in shown_before(spec, o) for o in spec.scored)
    if is_feedback and share_on_own_row(column, y, cues) > FOLLOWS_IN_A_STATE:
        return "same"
    others = [table[other] for other in sorted((learned - {name, source}) & table.keys())]
    # What else it may be computed from: the outcome's last value, or the right answer.
    partners = [[], [_last(spec, table, source)], cues, *([other] for other in (*cues, *others))]
    column = np.where(are_copies([*table.values()]), np.nan, column)
    shares = (share_within_cells(column, y, cells, least_rows=_LEAST_ROWS) for cells in partners)
    if any(share > _IS_FUNCTION for share in shares):
        return "same"
    parts = [None] if selected is None else [None, selected]
    is_exact = any(follows_exactly(bound, name, outcome, source, cues, rows) for rows in parts)
    return "same" if is_exact else None


def _last(spec: Spec, table: Mapping[str, Array], name: str) -> Array:
    """A column on the row before, or NaN where a sequence or a group starts."""
    within = spec.groupings[0].columns if spec.groupings else ()
    last = np.r_[np.nan, table[name][:-1]]
    for key in spec.sequence.within if spec.sequence else within:
        if key in table:
            last[1:][np.diff(table[key]) != 0] = np.nan
    return np.asarray(last)


def _follows(name: str, source: str, relation: str) -> StangenError:
    if relation == "earlier":
        origin = f"an earlier row's '{source}'"
        way = f"Carry it in a state of the model, such as:\n  state {name} = START -> {source}"
    else:
        origin = f"'{source}'"
        way = (
            f'Write it as an expression of {source}, such as "{source} == answer" or '
            f'"{source} > 1", which each replicate computes. If it is random, model it as part of '
            "the task."
        )
    return StangenError(
        f"In the table, '{name}' follows from {origin}, which the check simulates while '{name}' "
        "would stay as it was recorded.",
        fix=f'{way}\nIf it was settled beforehand, keep it: fixed=["{name}"], or --fixed {name}',
    )
