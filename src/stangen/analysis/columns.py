"""What a model does with a column: groups by it, takes it as levels, or feeds it to a state."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.groups import Structure
from stangen.ir.outcomes import columns_of
from stangen.ir.spec import Spec
from stangen.numeric.rows import Rows


def simulated_columns(spec: Spec, fixed: Collection[str]) -> set[str]:
    """To fix one column of an outcome keeps them all, since they are drawn together."""
    return columns_of(o for o in spec.outcomes if not {*o.columns} & {*fixed})


def blank_columns(rows: Rows) -> frozenset[str]:
    """Those that no row has a value of."""
    return frozenset(name for name, values in rows.columns.items() if np.isnan(values).all())


def only_grouping(spec: Spec, roots: Sequence[ex.Expr]) -> set[str]:
    """The grouping columns whose values the roots do not also compute with."""
    grouping = {*spec.grouping_columns}
    mixing = {ex.Column(name) for o in spec.scored if o.by for name in o.by.columns}
    used = [root for root in roots if root not in mixing]
    for part in spec.walk(roots):
        used += part.children
        if isinstance(part, ex.Linear):
            used += [factor.expr for term in spec.all_terms(part.name) for factor in term]
            used += filter(None, [spec.predictors[part.name].body, *spec.member_weights(part.name)])
    used += [ex.Column(spec.sequence.order)] if spec.sequence else []
    return grouping - {part.name for part in used if isinstance(part, ex.Column)}


def idle_columns(spec: Spec, roots: Sequence[ex.Expr]) -> set[str]:
    """Those that only weigh a group's members or choose its sds, and do nothing without effects."""
    plain = replace(spec, blocks=tuple(replace(b, structure=Structure()) for b in spec.blocks))
    return (
        {*spec.columns(roots)} - {*plain.columns(roots)} - spec.outcome_columns - spec.identifiers
    )


def level_columns(spec: Spec, roots: Sequence[ex.Expr]) -> set[str]:
    """The columns whose values the roots take as labels, so that nothing lies between two."""
    used: list[ex.Expr] = []
    for part in spec.walk(roots):
        if isinstance(part, ex.Linear):
            terms = spec.all_terms(part.name)
            used += ex.reachable((f.expr for t in terms for f in t if f.has_levels), _recoded)
        elif isinstance(part, ex.Coded | ex.Read | ex.Fastest | ex.Offered):
            used += spec.sources(part)
        elif isinstance(part, ex.Call) and part.name in ("==", "!="):
            used += part.arguments
        if isinstance(part, ex.Chosen | ex.Coded | ex.Read | ex.Offered):
            indices = part.arguments[:1] if isinstance(part, ex.Chosen) else part.arguments
            used += ex.reachable(indices, _recoded)
    named = {expr.name for expr in map(algebra.unnamed, used) if isinstance(expr, ex.Column)}
    return named | only_grouping(spec, roots)


def _recoded(level: ex.Expr) -> Sequence[ex.Expr]:
    """What a level is computed from, unless by a step, which gives a level for any number."""
    is_smooth = isinstance(level, ex.Call) and level.name in ("+", "*", "/", "^", "negate", "abs")
    if is_smooth or isinstance(level, ex.Defined):
        return level.children
    return algebra.branches(level)


def stepwise_columns(spec: Spec, roots: Sequence[ex.Expr]) -> set[str]:
    """The columns that mean nothing between their recorded values: labels, groups and trials."""
    parts = list(spec.walk(roots))
    predictors = [part.name for part in parts if isinstance(part, ex.Linear)]
    terms = [term for name in predictors for term in spec.all_terms(name)]
    factors = [factor.expr for term in terms for factor in term if factor.has_levels]
    trials = [o.additions["trials"] for o in spec.outcomes if o.additions.get("trials") in parts]
    return {*level_columns(spec, roots), *spec.columns([*factors, *trials]), *spec.grouping_columns}


def history_of(spec: Spec, roots: Iterable[ex.Expr]) -> list[ex.Expr]:
    """What the states and the beliefs that the roots read are computed from."""
    roots = list(roots)
    hidden = dict.fromkeys(part.outcome for part in spec.walk(roots) if isinstance(part, ex.Belief))
    steps = [expr for state in spec.states_read(roots) for expr in state.steps]
    return [*steps, *(expr for name in hidden for expr in spec.outcome(name).needs)]


def outcomes_in_history(spec: Spec, names: Iterable[str]) -> list[str]:
    """The outcomes among the names that some state, hidden or not, learns from."""
    learned = spec.columns(spec.remembered)
    return [n for n in names if n in learned and n in spec.outcome_columns]


def state_columns(spec: Spec, roots: Iterable[ex.Expr]) -> list[str]:
    """The columns behind the states that the roots read, but for their lags, which never follow."""
    reads = (part for part in spec.walk(roots, history=False) if isinstance(part, ex.Read))
    states = spec.states_read(read for read in reads if not isinstance(read, ex.Lag))
    return spec.columns(expr for state in states for expr in (state.start, *state.steps))


def columns_moving_states(spec: Spec, roots: Sequence[ex.Expr], *, free: bool) -> set[str]:
    """The columns that change the roots' states if they are set. Outcomes and lags need `free`."""
    if free:
        states = spec.states_read(roots)
        return {*spec.columns(expr for state in states for expr in (state.start, *state.steps))}
    columns = state_columns(spec, roots)
    return {*columns} - {*outcomes_in_history(spec, columns)}
