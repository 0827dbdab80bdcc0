"""Row-level quantities from draws, computed on demand and a few draws at a time."""

import functools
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
from stangen.errors import StangenError, listing, suggestion
from stangen.evaluate.likelihood import log_likelihood, outcome_law, working_arguments
from stangen.evaluate.matrices import draw_deviations
from stangen.evaluate.rows import Rows
from stangen.evaluate.simulation import simulate
from stangen.evaluate.states import TableScope
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.spec import Outcome
from stangen.ir.table import TableColumn
from stangen.results.labelled import sample_coordinates
from stangen.results.posterior import Posterior
from stangen.simulating import generator, outcomes_to_draw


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
        spec, total = self.compiled.spec, int(np.prod(self.posterior.shape))
        if total * self.rows.size > limits.DRAW_CELLS:
            raise StangenError(
                f"{total:,} draws of {self.rows.size:,} rows are more than the limit of "
                f"{limits.DRAW_CELLS:,} numbers.",
                fix="Ask for fewer rows at a time, or use fewer draws: fit.thinned(100)",
            )
        width = max((spec.axis_size(axis) for axis in spec.axes), default=1)
        parts = []
        for values in self.posterior.chunks(self.rows.size * width):
            scope = TableScope(self.compiled.layout, self.rows, values | self._deviations(values))
            part = compute(scope)
            parts.append(np.broadcast_to(part, (*part.shape[:-2], scope.draws, part.shape[-1])))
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
        values = np.broadcast_to(
            values, (*values.shape[:2], self.rows.size, *values.shape[3:])
        ).copy()
        index = self.frame.index
        rows = np.arange(len(index)) if isinstance(index, pd.MultiIndex) else index.to_numpy()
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
    if frame.empty and not len(frame):
        raise StangenError("The data has no rows.", fix="Give at least one.")
    rows = bound.rows
    is_ordered = any(isinstance(part, ex.Read | ex.Position) for part in compiled.spec.walk(roots))
    if (
        data is not None
        or not {*compiled.spec.columns(roots)} <= {*rows.columns}
        or (is_ordered and not rows.order)
    ):
        table = bound.table if data is None else to_table(frame)
        absent = {c for g in compiled.spec.groups for c in g.columns if c not in table.columns}
        # Where no level's own effects are used, rows without a level are one unseen level.
        stand_ins = {
            name: _one_level(bound.table.columns[name], table.size)
            for name in absent
            if groups != "known"
        }
        rows = bind_new(
            compiled.layout,
            bound.table,
            replace(table, columns={**table.columns, **stand_ins}),
            roots,
        )
    return Question(compiled, posterior, frame, rows, groups, generator(seed))


def _one_level(like: TableColumn, size: int) -> TableColumn:
    return TableColumn(like.kind, np.zeros(size), like.levels[:1])


def pointwise(question: Question) -> Array:
    """Each row's log-likelihood: (chain, draw, row)."""
    spec = question.compiled.spec
    scope = TableScope(question.compiled.layout, question.rows, {})
    for outcome in spec.scored:
        check_values(scope, outcome, scope.known_rows(outcome.needs))
    if not any(scope.known_rows(outcome.needs).any() for outcome in spec.scored):
        question.require_history(spec.likelihood)
    return question.map(log_likelihood)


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
        used = spec.columns(spec.likelihood, history=False)
        outcomes = [o for o in spec.outcomes if not o.is_task or o.name in used]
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
        drawn = simulate(scope, outcomes, question.rng, free=free).responses
        return np.stack([drawn[name] for name in names])

    return dict(zip(names, np.moveaxis(question.map(draw), -1, 0), strict=True))


def predict(
    question: Question, outcomes: list[Outcome], kind: str, *, free: bool, fixed: Any
) -> dict[str, xr.DataArray]:
    if kind == "response":
        drawn = responses(question, free=free, fixed=fixed)
        scored = {o.name: o.response for o in outcomes} | {
            o.decision: o.additions["dec"] for o in outcomes if o.decision
        }
        return {
            n: question.labelled(_as_levels(expr, drawn[n]), n)
            for n, expr in scored.items()
            if n in drawn
        }
    if free:
        raise StangenError(
            f'free=True simulates, so it cannot give kind="{kind}".', fix='Use kind="response".'
        )
    found = {}
    for outcome in outcomes:
        question.require_history(outcome.inputs)
        values = question.map(
            functools.partial(_mean if kind == "mean" else _linear, outcome=outcome)
        )
        levels = {f"{outcome.name}_level": list(outcome.levels or ())} if values.ndim > 3 else {}
        found[outcome.name] = question.labelled(values, outcome.name, **levels)
    return found


def _as_levels(response: ex.Expr, y: Array) -> Array:
    if not isinstance(response, ex.Coded):
        return y
    is_text = isinstance(response.levels[0], str)
    levels = np.array(
        [*response.levels, None if is_text else np.nan], dtype=object if is_text else float
    )
    return levels[np.nan_to_num(y - response.first, nan=-1).astype(int)]


@np.errstate(all="ignore")
def _mean(scope: TableScope, outcome: Outcome) -> Array:
    """The expected value; for ordinal and nominal outcomes, each level's probability."""
    at = np.flatnonzero(scope.known_rows(outcome.inputs))
    law = outcome_law(scope.subset(at), outcome, decided=False)
    if outcome.family.support.kind in ("ordinal", "nominal"):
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


def by_level(
    question: Question, values: xr.DataArray, columns: list[str], text: str
) -> xr.DataArray:
    """A quantity that is constant within each combination of some columns, once for each."""
    for name in columns:
        choice(name, "by", map(str, question.frame.columns))
    usable = values.notnull().all([d for d in values.dims if d != "row"]).to_numpy()
    cells = question.frame[usable].groupby(columns, observed=True, sort=True).indices
    at, array = np.flatnonzero(usable), values.to_numpy()
    for level, places in cells.items():
        within = array[:, :, at[places]]
        if not np.allclose(within, within[:, :, :1], rtol=1e-9, atol=0):
            raise StangenError(
                f"{text} is not the same on all rows where {listing(columns)} is {level}.",
                fix='Add the columns that it depends on to by=, or leave out group effects with groups="none".',
            )
    first = [at[places[0]] for places in cells.values()]
    name = ":".join(columns)
    labels = [":".join(map(str, level)) if len(columns) > 1 else level for level in cells]
    return values.isel(row=first).rename(row=name).assign_coords({name: labels})
