"""Row-level quantities from draws, computed on demand and a few draws at a time."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stangen import limits
from stangen.compiler import Compiled
from stangen.data.binding import bind_new
from stangen.data.frames import to_table
from stangen.data.outcome_checks import check_values
from stangen.data.reading import read_frame
from stangen.errors import StangenError, suggestion
from stangen.evaluate.likelihood import (
    group_log_joint,
    log_likelihood,
    outcome_law,
    working_arguments,
)
from stangen.evaluate.matrices import draw_deviations
from stangen.evaluate.rows import Rows, Values
from stangen.evaluate.simulation import simulate
from stangen.evaluate.states import TableScope
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.spec import Outcome, Spec
from stangen.ir.table import TableColumn
from stangen.results.labelled import sample_coordinates
from stangen.results.posterior import Posterior
from stangen.simulating import generator, outcomes_to_draw

_CELLS = 1_000_000


def choice(value: str, option: str, allowed: Iterable[str]) -> str:
    """An option's value, which must be one of a few words."""
    allowed = list(allowed)
    if value not in allowed:
        raise StangenError(
            f"{option} cannot be {value!r}.", fix=suggestion(str(value), allowed, "choices")
        )
    return value


@dataclass(frozen=True, eq=False)
class Question:
    """Some rows to ask a posterior about."""

    compiled: Compiled
    posterior: Posterior
    frame: pd.DataFrame
    rows: Rows
    groups: str
    rng: np.random.Generator

    def map(self, compute: Callable[[TableScope], Array]) -> Array:
        """Joins results of shape (..., draws, n) over all draws, as (chain, draw, n, ...)."""
        spec, total = self.compiled.spec, math.prod(self.posterior.shape)
        width = max((spec.axis_size(axis) for axis in spec.axes), default=1)
        # A mixture by group also looks at the training rows.
        trained = self.compiled.with_table().rows.size * any(o.by for o in spec.scored)
        parts = []
        for values in self.posterior.chunks(max(self.rows.size, trained) * width):
            scope = TableScope(self.compiled.layout, self.rows, values | self._deviations(values))
            part = compute(scope)
            parts.append(np.broadcast_to(part, (*part.shape[:-2], scope.draws, part.shape[-1])))
            _refuse_too_many(total, parts[-1].size // scope.draws)
        joined = np.moveaxis(np.concatenate(parts, axis=-2), (-2, -1), (0, 1))
        return joined.reshape(*self.posterior.shape, *joined.shape[1:])

    def _deviations(self, values: dict[str, Array]) -> dict[str, Array]:
        layout, found = self.compiled.layout, {}
        for group in layout.spec.groups:
            known = values[deviations_name(group)][:, : None if self.groups == "known" else 0]
            count = layout.group_size(group) + len(self.rows.unseen.get(group, ())) - known.shape[1]
            drawn = draw_deviations(layout, group, values, count, self.rng) * (
                self.groups != "none"
            )
            found[deviations_name(group)] = np.concatenate([known, drawn], axis=1)
        return found

    def labelled(self, values: Array, name: str, **further: list[Any]) -> xr.DataArray:
        """(chain, draw, row, ...) with the table's own index along the rows."""
        _refuse_too_many(math.prod(self.posterior.shape), self.rows.size)
        values = np.broadcast_to(
            values, (*values.shape[:2], self.rows.size, *values.shape[3:])
        ).copy()
        rows = row_labels(self.frame)
        coordinates = {**sample_coordinates(self.posterior.shape), "row": rows, **further}
        return xr.DataArray(values, coordinates, tuple(coordinates), name)

    def require_history(self, roots: Iterable[ex.Expr]) -> None:
        """Refuses to condition on an outcome that the rows do not have."""
        for name in self.compiled.spec.columns(roots):
            if np.isnan(self.rows.columns[name]).all():
                is_outcome = any(name in outcome.columns for outcome in self.compiled.spec.outcomes)
                fix = ' Or simulate it: predict(data, kind="response", free=True)' * is_outcome
                raise StangenError(
                    f"This depends on '{name}', and the rows have no values of it.",
                    fix=f"Add the column.{fix}",
                )

    def with_membership(self, scope: TableScope, outcome: Outcome) -> Outcome:
        """In a mixture by group, a known level's weights are its posterior membership."""
        if not outcome.by or self.groups != "known":
            return outcome
        trained = self.compiled.with_table().rows
        levels, shares = family_shares(TableScope(scope.layout, trained, scope.values), outcome)
        here = self.rows.groups[outcome.by]
        is_known = np.isin(here, levels) & (here < scope.layout.group_size(outcome.by))
        place = np.searchsorted(levels, here) * is_known
        components = []
        for number, component in enumerate(outcome.components):
            assert component.weight
            weight = ex.Estimate(f"share {number} of {outcome.name}")
            prior = scope.value(component.weight)
            scope.pin(weight, np.where(is_known, shares[number][:, place], prior))
            components.append(replace(component, weight=weight))
        return replace(outcome, components=tuple(components))


def family_shares(trained: TableScope, mixture: Outcome) -> tuple[Array, Array]:
    """A mixture's scored rows or levels, and their (families, draws, units) probabilities."""
    at = np.flatnonzero(trained.known_rows(mixture.needs))
    joint = group_log_joint(trained.subset(at), mixture)[1]
    units = np.unique(trained.rows.groups[mixture.by][at]) if mixture.by else at
    return units, np.exp(joint - np.logaddexp.reduce(joint))


def row_labels(frame: pd.DataFrame) -> Array:
    """The table's own index; or positions from 0, if that has several levels."""
    index = frame.index
    return np.arange(len(index)) if isinstance(index, pd.MultiIndex) else np.asarray(index)


def _refuse_too_many(draws: int, each: int) -> None:
    if draws * each > limits.DRAW_CELLS:
        raise StangenError(
            f"{draws:,} draws of {each:,} values are more than the limit of "
            f"{limits.DRAW_CELLS:,} numbers.",
            fix="Ask for fewer rows at a time, or use fewer draws: fit.thinned(100)",
        )


def ask(
    compiled: Compiled,
    posterior: Posterior,
    trained: pd.DataFrame,
    data: object,
    roots: Iterable[ex.Expr],
    *,
    groups: str = "known",
    seed: int | None = 1,
) -> Question:
    """Binds `data`, or the training rows if that is None, for the expressions that are wanted."""
    bound, roots = compiled.with_table(), list(roots)
    choice(groups, "groups", ("known", "new", "none"))
    frame = trained if data is None else read_frame(data)
    if not len(frame):
        raise StangenError("The data has no rows.", fix="Give at least one.")
    rows = bound.rows
    is_ordered = any(isinstance(part, ex.Read | ex.Position) for part in compiled.spec.walk(roots))
    if (
        data is not None
        or not {*compiled.spec.columns(roots)} <= {*rows.columns}
        or (is_ordered and not rows.order)
    ):
        table = bound.table if data is None else to_table(frame)
        # Where no level's own effects are used, rows without a level are one unseen level.
        optional = _only_grouping(compiled.spec, roots) if groups != "known" else set()
        stand_ins = {
            name: _unseen_level(bound.table.columns[name], table.size)
            for name in optional - table.columns.keys()
        }
        rows = bind_new(
            compiled.layout,
            bound.table,
            replace(table, columns={**table.columns, **stand_ins}),
            roots,
        )
    return Question(compiled, posterior, frame, rows, groups, generator(seed))


def _only_grouping(spec: Spec, roots: list[ex.Expr]) -> set[str]:
    """The grouping columns whose values the roots do not also compute with."""
    grouping = {name for group in spec.groupings for name in group.columns}
    mixing = {ex.Column(name) for o in spec.scored if o.by for name in o.by.columns}
    used = [root for root in roots if root not in mixing]
    for part in spec.walk(roots):
        used += part.children
        if isinstance(part, ex.Linear):
            used += [factor.expr for term in spec.all_terms(part.name) for factor in term]
            used += filter(None, [spec.predictors[part.name].body])
    return grouping - {part.name for part in used if isinstance(part, ex.Column)}


def _unseen_level(like: TableColumn, size: int) -> TableColumn:
    if like.kind == "text":
        return TableColumn("text", np.zeros(size), ("",))
    return TableColumn("number", np.full(size, np.nanmin(like.values) - 1))


def pointwise(question: Question) -> Array:
    """Each row's log-likelihood: (chain, draw, row)."""
    spec = question.compiled.spec
    scope = TableScope(question.compiled.layout, question.rows, {})
    for outcome in spec.scored:
        check_values(scope, outcome, scope.known_rows(outcome.needs))
    if not any(scope.known_rows(outcome.needs).any() for outcome in spec.scored):
        question.require_history(spec.likelihood)
    return question.map(log_likelihood)


def total_log_likelihood(compiled: Compiled, values: Values) -> Array:
    """Of all the data, for each draw."""
    rows, stride = compiled.observed().rows, max(1, _CELLS // compiled.observed().rows.size)
    parts = (
        {name: x[start : start + stride] for name, x in values.items()}
        for start in range(0, len(next(iter(values.values()))), stride)
    )
    return np.concatenate(
        [log_likelihood(TableScope(compiled.layout, rows, part)).sum(axis=1) for part in parts]
    )


def drawn_outcomes(spec: Spec, *, free: bool) -> list[Outcome]:
    """Given the history, a task's outcome is drawn only if a fitted one uses it on its own row."""
    used = spec.columns(spec.likelihood, history=False)
    return [o for o in spec.outcomes if free or not o.is_task or o.name in used]


def responses(
    question: Question, *, free: bool, fixed: str | Iterable[str] | None = None
) -> dict[str, Array]:
    """New values of each fitted outcome, as its family scores them: (chain, draw, row).

    A diffusion model's decision comes too, under its own column's name, as 0 or 1.
    """
    spec, rows = question.compiled.spec, question.rows
    if free:
        outcomes = outcomes_to_draw(spec, rows, fixed)
    else:
        if fixed:
            raise StangenError(
                "fixed= is for a free-running simulation.", fix="Add free=True, or leave it out."
            )
        outcomes = drawn_outcomes(spec, free=False)
        reads = (
            p for p in spec.walk(e for o in outcomes for e in o.inputs) if isinstance(p, ex.Read)
        )
        question.require_history(expr for read in reads for expr in spec.states[read.name].steps)
    names = [column for outcome in outcomes if not outcome.is_task for column in outcome.columns]
    if not names:
        raise StangenError(
            "Every outcome is fixed, so there is nothing to predict.", fix="Fix fewer."
        )

    def draw(scope: TableScope) -> Array:
        weighted = [question.with_membership(scope, outcome) for outcome in outcomes]
        drawn = simulate(scope, weighted, question.rng, free=free).responses
        return np.stack([drawn[name] for name in names])

    return dict(zip(names, np.moveaxis(question.map(draw), -1, 0), strict=True))


def predict(
    question: Question,
    outcomes: list[Outcome],
    kind: str,
    *,
    free: bool,
    fixed: str | Iterable[str] | None,
) -> dict[str, xr.DataArray]:
    if kind == "response":
        return _labelled_responses(question, outcomes, responses(question, free=free, fixed=fixed))
    if free or fixed:
        raise StangenError(
            f'free= and fixed= are for simulating, so they cannot give kind="{kind}".',
            fix='Use kind="response".',
        )
    found = {}
    for outcome in outcomes:
        question.require_history(outcome.inputs)
        compute = functools.partial(expected, question) if kind == "mean" else _linear
        values = question.map(functools.partial(compute, outcome=outcome))
        levels = {f"{outcome.name}_level": list(outcome.levels or ())} if values.ndim > 3 else {}
        found[outcome.name] = question.labelled(values, outcome.name, **levels)
    return found


def _labelled_responses(
    question: Question, outcomes: list[Outcome], drawn: dict[str, Array]
) -> dict[str, xr.DataArray]:
    scored = {o.name: o.response for o in outcomes if o.name in drawn}
    scored |= {o.decision: o.additions["dec"] for o in outcomes if o.decision and o.name in drawn}
    if not scored:
        raise StangenError(
            f"'{outcomes[0].name}' is fixed, so it is not predicted.", fix="Take it out of fixed=."
        )
    return {n: question.labelled(_as_levels(expr, drawn[n]), n) for n, expr in scored.items()}


def _as_levels(response: ex.Expr, y: Array) -> Array:
    if not isinstance(response, ex.Coded):
        return y
    is_text = isinstance(response.levels[0], str)
    levels = np.array(
        [*response.levels, None if is_text else np.nan], dtype=object if is_text else float
    )
    return np.asarray(levels[np.nan_to_num(y - response.first, nan=-1).astype(int)])


@np.errstate(all="ignore")
def expected(question: Question, scope: TableScope, outcome: Outcome) -> Array:
    """The expected value; for ordinal and nominal outcomes, each level's probability."""
    at = np.flatnonzero(scope.known_rows(outcome.inputs))
    # No decision is scored here, so no family pays for guessing one.
    components = question.with_membership(scope, outcome).components
    outcome = replace(outcome, components=tuple(replace(c, log_guess=0) for c in components))
    law = outcome_law(scope.subset(at), outcome, decided=False)
    if outcome.family.support.has_levels:
        each = [
            np.exp(law.log_density(np.full((1, at.size), k + 1.0)))
            for k in range(len(outcome.levels or ()))
        ]
        mean = np.stack(each)
    else:
        mean = law.mean()
    result = np.full((*mean.shape[:-2], scope.draws, scope.size), np.nan)
    result[..., at] = mean
    return result


def _linear(scope: TableScope, outcome: Outcome) -> Array:
    if len(outcome.components) > 1:
        cause = f"'{outcome.name}' is a mixture, so it has no one linear predictor."
        raise StangenError(cause, outcome.span, "Use fit.evaluate() for a component's parameter.")
    own = [
        n for n, p in scope.spec.predictors.items() if p.is_outcome and p.outcome == outcome.name
    ]
    if own and outcome.family.support.kind != "nominal":
        return scope.value(ex.Linear(own[0]))
    return scope.value(next(iter(working_arguments(outcome.components[0]).values())))
