"""On which rows an outcome exists, when a censored trial leaves it empty.

The table lacks it on its own missed trials, and a replicate on the replicate's. So a replicate may
have it on a row where the table has none.
"""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.censoring import Censoring, skipped_by, why_no_limits
from stangen.numeric.states import TableScope
from stangen.numeric.supposing import SupposedRows


def missed_rows(table: TableScope, outcome: Outcome) -> Array:
    """Those that are scored as censored."""
    if "cens" not in outcome.additions:
        return np.zeros(table.size, dtype=bool)
    is_censored = np.abs(table.by_row(outcome.additions["cens"])) > 0
    return np.asarray(is_censored & table.known_rows(outcome.needs))


def left_empty(table: TableScope, outcome: Outcome) -> list[Outcome]:
    """The outcomes that a replicate lacks where it censors this one.

    They use its decision; or the table lacks them on every censored row, and has what it takes to
    draw them there.
    """
    found, is_missed = skipped_by(table.spec, outcome), missed_rows(table, outcome)
    if outcome.per or not is_missed.any() or why_no_limits(table, outcome):
        return found
    for other in (o for o in table.spec.outcomes if o not in found):
        # The model may need its value on other rows, and does not say what follows a gap.
        if other.per or other.latent or {*other.columns} & {*table.spec.lagged_columns}:
            continue
        is_scored = table.known_rows(other.needs)
        if is_scored.any() and not is_scored[is_missed].any():
            answered = dict.fromkeys(_columns(outcome, [*found, other]), is_missed)
            found += [other] if _can_draw(table, other, answered)[is_missed].any() else []
    return found


def empty_columns(table: TableScope, outcome: Outcome) -> set[str]:
    """Its decision, and the columns of the outcomes that are `left_empty`."""
    return set(_columns(outcome, left_empty(table, outcome)))


def reopened_rows(table: TableScope, simulated: Collection[str]) -> dict[str, Array]:
    """By outcome, the rows that lack it only for a miss, which the `simulated` columns undo."""
    answered: dict[str, Array] = {}
    others: dict[str, Outcome] = {}
    for outcome in (o for o in table.spec.outcomes if o.name in simulated):
        own = [other for other in left_empty(table, outcome) if other.columns[0] in simulated]
        others |= {other.name: other for other in own}
        for column in _columns(outcome, own):
            answered[column] = answered.get(column, False) | missed_rows(table, outcome)
    return {
        name: answered[other.columns[0]] & _can_draw(table, other, answered)
        for name, other in others.items()
    }


def missed_in(table: TableScope, outcome: Outcome, drawn: Mapping[str, Array]) -> Array:
    """(draws, rows): where replicates lack an outcome, since they censor one that it goes with."""
    found = np.zeros((1, 1), dtype=bool)
    for other in (o for o in table.spec.outcomes if o.name in drawn):
        if outcome in left_empty(table, other):
            found = found | Censoring.learn(table, other).censors(drawn[other.name])
    return found


def selecting(table: TableScope, outcome: Outcome, drawn: Collection[str]) -> list[Outcome]:
    """The censored outcomes that make this one's recorded values no fair sample.

    It is tied to them, by the copula or since it reads one that is `drawn`, and the table lacks it
    more often where they are censored, by more than chance.
    """
    spec, found = table.spec, []
    read = {*spec.row_predictors(outcome)} & {*drawn}
    for other in (o for o in spec.scored if o.name != outcome.name and o.per == outcome.per):
        is_tied = {other.name, outcome.name} <= {*spec.copula} or read & {*other.columns}
        if is_tied and (is_missed := missed_rows(table, other)).any() and not is_missed.all():
            lacks = ~table.known_rows(spec.outcome(outcome.name).needs)
            share = lacks.mean()
            error = np.sqrt(share * (1 - share) * (1 / is_missed.sum() + 1 / (~is_missed).sum()))
            excess = lacks[is_missed].mean() - lacks[~is_missed].mean()
            found += [other] if excess > 2 * error else []
    return found


def _columns(censored: Outcome, others: Iterable[Outcome]) -> list[str]:
    decision = censored.columns[1:] if censored.can_be_missed else ()
    return [*decision, *(column for other in others for column in other.columns)]


def _can_draw(table: TableScope, outcome: Outcome, answered: Mapping[str, Array]) -> Array:
    """The rows that would have its predictors, if these columns had values on those rows."""
    given: dict[ex.Expr, Array] = {}
    for name in (name for other in table.spec.outcomes for name in other.columns):
        values = table.rows.columns[name]
        if name in answered or np.isnan(values).all():
            is_filled = np.isnan(values) & (answered.get(name, False) | np.isnan(values).all())
            given[ex.Column(name)] = np.where(is_filled, 1.0, values)
    counting = [outcome.additions["weights"]] if "weights" in outcome.additions else []
    subset = outcome.additions.get("subset")
    # A subset of all the answered rows only says which those are.
    if subset and not table.known_rows([subset])[~answered[outcome.columns[0]]].all():
        counting.append(subset)
    scope = SupposedRows(table, np.arange(table.size), given)
    return scope.known_rows([*outcome.inputs, *counting])
