"""Sets columns on the rows, with the predictors that follow from them, or says why it cannot."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stangen.analysis.columns import (
    history_of,
    only_grouping,
    outcomes_in_history,
    state_columns,
)
from stangen.analysis.rows.conditions import (
    Conditions,
)
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.rows.weights import (
    fitted_weights,
)
from stangen.binding.bound import Bound
from stangen.binding.checks.offers import refuse_set_twice
from stangen.binding.derived_columns import Follower, find_followers, find_outer_groups, followed
from stangen.binding.feedback import refuse_recorded_feedback
from stangen.binding.table_rows import index_groups
from stangen.errors import StangenError, listing, warn
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.table import Level
from stangen.ir.writing import label, written


def followers_of(
    asked: PredictionRows,
    moved: Collection[str],
    roots: Sequence[ex.Expr],
    *,
    history: bool,
    fixed: Collection[str] = (),
) -> list[Follower]:
    """The predictors in the roots that the fitted table shows to follow from the moved columns."""
    bound, spec = asked.fitted, asked.spec
    labels = only_grouping(spec, roots)
    predictors = [name for name in spec.columns(roots, history=history) if name not in labels]
    weights = fitted_weights(bound)
    # A model that is still to be simulated has no fitted row.
    weights = weights if weights.any() else weights + 1
    followers = find_followers(bound, weights, moved, predictors, fixed)
    if asked.groups == "known":
        groups = [name for name in spec.columns(roots, history=history) if name in labels]
        followers += find_outer_groups(bound, weights, moved, groups, fixed)
    return followers


def with_values(
    asked: PredictionRows, codes: Mapping[str, Array | float], followers: list[Follower]
) -> PredictionRows:
    """The same rows in the same sequences, with some columns set: to one code, or to one a row."""
    rows = asked.rows
    codes = followed(asked.fitted.rows, rows, codes, followers)
    changed = {name: np.full((1, rows.size), code) for name, code in codes.items()}
    unseen = dict(rows.unseen)
    rows = replace(rows, columns=rows.columns | changed, groups={}, unseen=unseen, settled={})
    rows.slots = {name: slots for name, slots in rows.slots.items() if name not in codes}
    index_groups(asked.compiled.layout, rows)
    return replace(asked, rows=rows, empty=asked.empty - codes.keys())


def read_followers(
    asked: PredictionRows,
    moved: Collection[str],
    roots: Sequence[ex.Expr],
    fixed: Collection[str] = (),
) -> list[Follower]:
    """The predictors that move with the columns that are set."""
    followers = followers_of(asked, moved, roots, history=True, fixed=fixed)
    for follower in followers:
        if follower.is_tied:
            raise _tied(follower)
        if follower.rule is None:
            raise cannot_move(follower, "the table does not show how to move it")
    return followers


def warn_of_followers(followers: Iterable[Follower]) -> None:
    for follower in followers:
        warn(
            f"In the table, {follower.name} is a function of {listing(follower.sources)}, so it "
            f'was moved along. To hold it instead, give at={{"{follower.name}": ...}}.'
        )


def set_columns(
    asked: PredictionRows,
    levels: Mapping[str, Level],
    followers: list[Follower],
    shifts: Mapping[str, float] | None = None,
    *,
    free: bool = False,
) -> PredictionRows:
    """The rows with some columns set, then some shifted, and their followers moved.

    Unless `free`, an outcome is set on each row alone: in the rows' past it stays as recorded.
    """
    rows = asked.rows
    codes: dict[str, Array | float] = {name: rows.code(x) for name, x in levels.items()}
    for name, step in (shifts or {}).items():
        codes[name] = codes.get(name, rows.columns[name][0]) + step
    if not codes:
        return asked
    moved = with_values(asked, codes, followers)
    for name, step in (shifts or {}).items():
        if name in rows.slots and name not in levels:
            moved.rows.slots[name] = rows.slots[name].shifted(step)
    for follower in followers:
        columns = moved.rows.columns
        has_sources = np.all([~np.isnan(columns[name]) for name in follower.sources], axis=0)
        if (has_sources & ~np.isfinite(columns[follower.name])).any():
            raise cannot_move(follower, "the table does not give it at the values that are set")
    if rows.order and not free:
        moved = replace(moved, unset=rows)
    if free or not (outcomes := outcomes_in_history(asked.spec, codes)):
        return moved
    others = {name: code for name, code in codes.items() if name not in outcomes}
    return replace(moved, past=with_values(asked, others, followers).rows if others else rows)


def with_unseen_levels(
    asked: PredictionRows, conditions: Conditions, followers: list[Follower]
) -> PredictionRows:
    """The rows, listing every condition's unseen levels.

    All conditions then draw all of those alike, so that each label has one effect of its own.
    """
    grouping = {name for group in asked.spec.groups for name in group.columns}
    if grouping & {*conditions.columns, *(follower.name for follower in followers)}:
        for condition in conditions.each():
            unseen = set_columns(asked, condition.columns, followers).rows.unseen
            asked = replace(asked, rows=replace(asked.rows, unseen=unseen))
    return asked


def require_on_own_row(
    asked: PredictionRows, names: Iterable[str], text: str, roots: Sequence[ex.Expr]
) -> None:
    """Beside a recorded history, an outcome that is set can act only on its own row."""
    spec, names = asked.spec, list(names)
    lags = [part for part in spec.walk(roots, history=False) if isinstance(part, ex.Lag)]
    for name in {*names} - {*spec.columns(roots, history=False), *state_columns(spec, roots)}:
        for lag in (lag for lag in lags if name in spec.columns([lag])):
            raise StangenError(
                f"{text} reads '{name}' only through {lag.name}, which stays as it was recorded.",
                fix=f'Set "{lag.name}" instead, or add free=True to set it on every row.',
            )
    for name in outcomes_in_history(spec, names):
        if name not in spec.columns(roots, history=False):
            raise StangenError(
                f"{text} reads '{name}' only through states, and those follow the recorded "
                f"'{name}'.",
                fix="Set a state instead. Or add free=True, to set it all along the sequences.",
            )
        if name in spec.columns(history_of(spec, roots)):
            asked.require_columns([name])


def refuse_rewritten_history(
    bound: Bound, roots: Sequence[ex.Expr], moving: Collection[str], fixed: Collection[str]
) -> None:
    """In a free run, an outcome that is set cannot keep the feedback on its recorded values."""
    spec = bound.layout.spec
    history = spec.columns(history_of(spec, roots))
    if bound.rows.order and {*outcomes_in_history(spec, moving)} & {*history}:
        changed = {name for name in spec.outcome_columns if name in moving or name not in fixed}
        refuse_recorded_feedback(spec, bound.rows, changed, [*moving, *fixed])


def require_possible(
    asked: PredictionRows, names: Collection[str], roots: Sequence[ex.Expr]
) -> None:
    """Of rows on which the named columns have been set: their levels, trials and offers."""
    spec, scope = asked.spec, asked.scope()

    def is_set(expr: ex.Expr) -> bool:
        is_moved = bool({*names} & {*spec.columns([expr])}) and not spec.reads_lag(expr)
        return is_moved and not spec.needs_parameter(expr)

    for name in (part.name for part in spec.walk(roots) if isinstance(part, ex.Linear)):
        for factor in (f for term in spec.all_terms(name) for f in term if f.has_levels):
            if not is_set(factor.expr):
                continue
            values, levels = scope.by_row(factor.expr), scope.layout.learned(name, factor) or []
            unseen = values[np.isnan(asked.rows.places(values, levels)) & ~np.isnan(values)]
            if unseen.size:
                raise StangenError(
                    f"'{written(factor.expr)}' would be {label(asked.rows.levels_of(unseen)[0])}, "
                    "and the fitted data never had that level.",
                    fix=f"The fitted levels are {listing(map(label, levels))}.",
                )
    for among in (outcome.among for outcome in spec.outcomes if outcome.among):
        if {*among.flags} & {*spec.walk(roots)}:
            refuse_set_twice(scope, among, names)
    for trials in (o.additions["trials"] for o in spec.outcomes if "trials" in o.additions):
        if trials in roots and is_set(trials):
            values = scope.by_row(trials)
            if (wrong := values[(values < 0) | (values % 1 > 0)]).size:
                raise StangenError(
                    f"'{written(trials)}' counts trials, so it cannot be {wrong[0]:g}.",
                    fix="Give a whole number, 0 or more.",
                )


def _tied(follower: Follower) -> StangenError:
    name, (moved, other) = follower.name, follower.sources
    return StangenError(
        f"In the table, any two of '{moved}', '{name}' and '{other}' give the third, and it does "
        f"not show which was computed. So either '{name}' or '{other}' may follow '{moved}'.",
        fix=f'Hold one, and the other follows: at={{"{name}": ...}}, or fixed="{name}" to average '
        "over its recorded values. Or write the computed one in the model, as in I(a/b) or a:b.",
    )


def cannot_move(follower: Follower, reason: str) -> StangenError:
    name, sources = follower.name, follower.sources
    example = ":".join(sources) if sources[1:] else f"log({sources[0]})"
    ways = f"Write how '{name}' is computed in the model, as in {example}, and fit again."
    if follower.rule:
        ways += " Or set values that the table has."
    return StangenError(
        f"In the table, '{name}' is a function of {listing(map(repr, sources))}. It cannot stay as "
        f"recorded while '{sources[0]}' is set, and {reason}.",
        fix=f'{ways} To hold it regardless, give at={{"{name}": ...}}.',
    )
