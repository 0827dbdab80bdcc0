"""What a user should know of how the model met the data, where that is no error."""

from collections.abc import Iterator

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.feedback import lags_of_misses
from stangen.errors import counted, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT, Component, Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.library.distributions.derived import Derived
from stangen.numeric.forecasts import count_gaps, steps_in_time
from stangen.numeric.likelihood import working_arguments
from stangen.numeric.once import scattered_levels
from stangen.numeric.scope import Scope
from stangen.tables.missing import level_notes


def data_notes(spec: Spec, bound: Bound | None, undecided: list[str]) -> tuple[str, ...]:
    """`undecided` are those of `check_designs`."""
    if bound is None:
        return tuple(_unused_tables(spec))
    levels = [] if bound.table.is_settled else level_notes(bound.table, bound.rows.columns)
    return (*_dropped(bound), *_unused_tables(spec), *undecided, *_unreached(bound), *levels)


def _dropped(bound: Bound) -> list[str]:
    """Counts, by column, the rows that missing cells take out of the fit."""
    if bound.lacking:
        return []
    spec, scope, notes = bound.layout.spec, bound.scope(), []

    def gaps(roots: tuple[ex.Expr, ...], among: Array) -> str:
        names = spec.columns(roots, history=False)
        counts = {name: np.isnan(bound.rows.columns[name][0, among]).sum() for name in names}
        parts = [*spec.walk(roots, history=False)]
        plain = {*roots, *(e for p in parts if p not in spec.latents for e in spec.sources(p))}
        for latent in (p for p in spec.latents if p in parts and p.children[0] not in plain):
            counts[latent.column] = (~scope.known_rows([latent]))[among].sum()
        lags = (part for part in parts if isinstance(part, ex.Lag))
        counts |= {lag.name: (~scope.known_rows([lag]))[among].sum() for lag in lags}
        found = [f"'{name}' on {count:,}" for name, count in counts.items() if count]
        return listing(found) or "the start of a state"

    for outcome in spec.scored:
        due = bound.rows.firsts.get(outcome.name, np.ones(bound.rows.size, dtype=bool))
        if subset := outcome.additions.get("subset"):
            due = due & (scope.by_row(subset.children[0]) != 0)
        if (dropped := due & ~bound.modelled(outcome)).any():
            whole = counted(int(due.sum()), "level" if outcome.per else "row")
            notes.append(
                f"Dropped {int(dropped.sum()):,} of {whole} from "
                f"'{outcome.name}'. Missing: {gaps(outcome.needs, dropped)}."
            )
            if outcome.per and (apart := scattered_levels(spec, bound.rows, outcome)):
                notes[-1] += (
                    f" In {counted(apart, 'level')} of '{outcome.per.name}' those cells are there, "
                    "but on different rows. Repeat a level's values on all of its rows."
                )
            notes[-1] += _after_misses(bound, outcome.needs)
        if outcome.residuals and (gaps_in_time := _gaps_in_time(bound, outcome)):
            notes.append(
                f"The fitted rows of '{outcome.name}' have {counted(gaps_in_time, 'gap')} in time. "
                "The residuals on either side of a gap count as neighbours."
            )
    for state in spec.states_read(spec.likelihood):
        is_own = not (state.is_lag or state.is_residual)
        if is_own and (held := ~scope.known_rows(state.steps)).any():
            notes.append(
                f"The state '{state.name}' stays as it was on {counted(int(held.sum()), 'row')}. "
                f"Missing: {gaps(state.steps, held)}.{_after_misses(bound, state.steps)}"
            )
    for chain in (outcome.chain for outcome in spec.scored if outcome.chain):
        if (held := ~scope.known_rows(chain.inputs)).any():
            notes.append(
                f"The hidden state of '{chain.outcome}' stays as it was on "
                f"{counted(int(held.sum()), 'row')}. Missing: {gaps(chain.inputs, held)}."
            )
    return notes


def _after_misses(bound: Bound, roots: tuple[ex.Expr, ...]) -> str:
    """Said before the fit, since the remedy is another model."""
    return "".join(
        f" {lag.name} has no value after a missed trial, so simulations and checks with free=True "
        f"will be refused. Give it one, such as 0: {rewritten}"
        for lag, rewritten in lags_of_misses(bound, bound.layout.spec.outcomes, roots).items()
    )


def _gaps_in_time(bound: Bound, outcome: Outcome) -> int:
    steps = steps_in_time(bound.scope(), bound.counted[outcome.name])[1]
    return count_gaps(steps, steps)


def _unused_tables(spec: Spec) -> list[str]:
    used = {spec.structure(group).cov for group in spec.groups}
    return [
        f"The table '{name}' is not used. A bar takes it as (1 | gr(GROUP, cov={name}))."
        for name in spec.tables
        if name not in used
    ]


def _unreached(bound: Bound) -> Iterator[str]:
    """A mixture's families that no row could have come from, as may be so of a contaminant."""
    for outcome in () if bound.lacking else bound.layout.spec.scored:
        used = bound.counted[outcome.name]
        is_amount = outcome.family.support.kind in ("real", "count") and not outcome.response.dims
        if len(outcome.components) == 1 or not (is_amount and used.any()):
            continue
        scope = bound.scope()
        for place, component in enumerate(outcome.components, 1):
            if _is_beyond(scope, outcome, component)[used].all():
                y = scope.by_row(outcome.response)[used]
                yield (
                    f"Family {place} of the mixture, {component.family.name}, has a density of 0 "
                    f"on every row, so it explains none. {written(outcome.response)} runs from "
                    f"{y.min():g} to {y.max():g}: check that the family's ends are in those units."
                )


def _is_beyond(scope: Scope, outcome: Outcome, component: Component) -> Array:
    """Whether each row lies past an end that the data alone settles."""
    arguments = dict.fromkeys(component.family.arguments, np.array(np.nan)) | {
        name: scope.by_row(expr)
        for name, expr in working_arguments(component).items()
        if not (expr.dims or scope.spec.needs_parameter(expr))
    }
    ends, y = Derived(component.family, arguments), scope.by_row(outcome.response)
    kind = scope.by_row(outcome.additions.get("cens", ex.Number(0.0)))
    return np.asarray(((y < ends.lower) & (kind <= EXACT)) | ((y > ends.upper) & (kind >= EXACT)))
