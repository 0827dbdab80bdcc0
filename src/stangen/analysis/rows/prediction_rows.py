"""Rows with the draws to predict them, and what computes on those a few draws at a time."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.options import require_count
from stangen.analysis.progress import Tick
from stangen.analysis.quantities import Quantity
from stangen.binding.bound import Bound
from stangen.binding.table_rows import require_totals
from stangen.compiler import Compiled
from stangen.errors import StangenError, quoted
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.library.terms.gaussian_process import SEED
from stangen.numeric.censoring import Censoring
from stangen.numeric.chains import family_shares, mixture_units
from stangen.numeric.chunking import cells_per_draw
from stangen.numeric.expectations import answerable, expectation
from stangen.numeric.histories import (
    StateCells,
    blank,
    changed,
    from_sequences,
    pin_history,
    replayed,
)
from stangen.numeric.latents import draw_latents
from stangen.numeric.populations import GroupPopulation
from stangen.numeric.rows import Rows
from stangen.numeric.scope import take_rows
from stangen.numeric.simulation import not_invertible, simulate
from stangen.numeric.states import TableScope
from stangen.posterior.draws import Posterior
from stangen.posterior.fitted_model import FittedModel, require_fit
from stangen.posterior.labelled import sample_coordinates


class UndefinedMeanError(StangenError):
    """An expectation is not finite."""


@dataclass(frozen=True, eq=False)
class _History:
    """Where copied rows find their states and positions: at `at`, among rows in sequences."""

    source: "PredictionRows"
    at: Array
    roots: Sequence[ex.Expr]
    held: Mapping[StateCells, Array | float]
    shifted: Mapping[StateCells, float]
    free: Sequence[Outcome]
    """The outcomes to simulate along the sequences, so that states follow those."""

    def pin(self, scope: TableScope, rng: np.random.Generator) -> None:
        found = {}
        for expr, values in self._in_sequence(scope, rng).items():
            found[expr] = take_rows(values, self.at)
            if isinstance(expr, ex.Read):
                found[expr] = changed(expr, found[expr], self.held, self.shifted)
        pin_history(scope, self.roots, found)

    def _in_sequence(self, scope: TableScope, rng: np.random.Generator) -> dict[ex.Expr, Array]:
        wanted = from_sequences(scope.spec, self.roots)
        if not self.source.rows.order:
            return {expr: blank(scope.spec, expr, 1, 1) for expr in wanted}
        table = TableScope(scope.layout, self.source.rows, scope.values)
        if not self.free:
            unset = TableScope(scope.layout, self.source.unset or table.rows, scope.values)
            return {
                e: (unset if scope.spec.stays_as_recorded(e) else table).value(e) for e in wanted
            }
        outcomes = [self.source.with_membership(table, o) for o in self.free]
        fitted = self.source.fitted.scope()
        censoring = {o.name: Censoring.learn(fitted, o) for o in outcomes if "cens" in o.additions}
        drawn = simulate(table, outcomes, rng, censoring, free=True)
        for outcome in (o for o in outcomes if o.chain and o.columns[0] not in drawn.columns):
            raise not_invertible(outcome)
        return replayed(table, drawn.columns, wanted)


@dataclass(frozen=True, eq=False)
class PredictionRows:
    """Rows to predict, encoded as the fitted table was, and the draws to predict them with."""

    compiled: Compiled
    posterior: Posterior
    frame: pd.DataFrame
    rows: Rows
    groups: str
    """Whose effects the rows get: "known", "new" or "none"."""
    rng: np.random.Generator
    empty: frozenset[str]
    """The columns that no row of the table has a value of."""
    history: _History | None = None
    is_prior: bool = False
    """The draws are from the priors, so the data says nothing of a level's family either."""
    noise: np.random.Generator | None = None
    """For simulated expectations and histories, if those must leave `rng` to the new groups."""
    tick: Tick | None = None
    """Told of the draws that `map` has been through."""
    past: Rows | None = None
    """If outcomes are set: the rows with those as recorded, where `copies` finds its states."""
    unset: Rows | None = None
    """If columns are set: the rows as recorded, where `copies` finds lags and a hidden chain's
    beliefs. Beside other predictors, the recorded outcomes would be false evidence of the state."""
    seed: int = 0
    """Of exact Gaussian processes at new inputs. Every copy of the rows sees the same functions."""
    origin: Rows | None = None
    """The rows before any were set or taken. True values that the fit lacks are drawn on these."""

    @property
    def spec(self) -> Spec:
        return self.compiled.spec

    @property
    def fitted(self) -> Bound:
        """The table that the model was fitted to, whatever these rows are."""
        return self.compiled.with_table()

    @property
    def simulation_rng(self) -> np.random.Generator:
        return self.noise or self.rng

    def scope(self) -> TableScope:
        """For whatever needs no parameter."""
        return TableScope(self.compiled.layout, self.rows, {})

    def take(self, at: Array) -> "PredictionRows":
        """Some of the rows, in whole sequences if they have any."""
        past = self.past.take(at) if self.past else None
        unset = self.unset.take(at) if self.unset else None
        return replace(
            self, frame=self.frame.iloc[at], rows=self.rows.take(at), past=past, unset=unset
        )

    def copies(
        self,
        at: Array,
        roots: Sequence[ex.Expr],
        held: Mapping[StateCells, Array | float] | None = None,
        shifted: Mapping[StateCells, float] | None = None,
        free: Sequence[Outcome] = (),
    ) -> "PredictionRows":
        """Any rows, out of their sequences. The states that the roots read keep their values.

        Those come from the recorded history, or from a run of the `free` outcomes. Some may then be
        `held` at a number or at one a row, or `shifted` by one.
        """
        unordered = replace(self, rows=replace(self.rows, order=None), past=None, unset=None)
        source = replace(self, rows=self.past or self.rows, past=None)
        history = _History(source, at, roots, held or {}, shifted or {}, free)
        return replace(unordered.take(at), history=history)

    def values(self, expr: ex.Expr) -> Array:
        """An expression, with the outcomes as recorded: (chain, draw, row, ...)."""
        return self.map(lambda scope: scope.value(expr))

    def expected(self, scope: TableScope, quantity: Quantity, *, repeats: int = 200) -> Array:
        """Each row's expectation, for one of the scopes that `map` makes."""
        expr, unknowns = quantity.expr, quantity.unknowns
        weighted = {name: self.with_membership(scope, o) for name, o in unknowns.items()}
        fitted = self.fitted.scope()
        values = expectation(scope, expr, weighted, fitted, self.simulation_rng, repeats)
        is_plain = all(expr == o.response and o.is_sure_of_mean for o in unknowns.values())
        if not is_plain and not np.isfinite(values[..., answerable(scope, expr, unknowns)]).all():
            outcome = list(unknowns.values())[-1]
            if outcome.has_heavy_tail and outcome.name in unknowns:
                raise _too_heavy(expr, outcome)
            left = quoted(written(outcome.response))
            other = f"Ask about {left} instead, as the outcome or expression"
            if expr == outcome.response:
                other = f"Ask about an event, such as {quoted(written(expr) + ' < 1')}, instead"
            raise UndefinedMeanError(
                f"{written(expr)} has no finite mean under this model, for some rows or draws: "
                "it is undefined for values that the family allows, or its tails are too heavy.",
                outcome.span,
                f'{other}. Or take medians of predict(kind="response").',
            )
        return values

    def map(self, compute: Callable[[TableScope], Array]) -> Array:
        """Joins results of shape (..., draws, n) over all draws, as (chain, draw, n, ...)."""
        spec, total = self.spec, math.prod(self.posterior.shape)
        # A mixture by group also looks at the training rows.
        others = [self.fitted.rows] if any(o.by for o in spec.scored) else []
        others += [self.history.source.rows] if self.history else []
        others += [self.origin] if self.origin and self.origin.slots else []
        parts = []
        for values in self.posterior.chunks(cells_per_draw(spec, self.rows, *others)):
            values |= self._deviations(values)
            values[SEED] = np.full(max(map(len, values.values())), self.seed)
            values |= self._true_values(values)
            scope = TableScope(self.compiled.layout, self.rows, values)
            if self.history:
                self.history.pin(scope, self.simulation_rng)
            part = compute(scope)
            parts.append(np.broadcast_to(part, (*part.shape[:-2], scope.draws, part.shape[-1])))
            _refuse_too_many(total, parts[-1].size // scope.draws)
            if self.tick:
                self.tick(scope.draws)
        joined = np.moveaxis(np.concatenate(parts, axis=-2), (-2, -1), (0, 1))
        return joined.reshape(*self.posterior.shape, *joined.shape[1:])

    def _true_values(self, values: dict[str, Array]) -> dict[str, Array]:
        if not (self.origin and self.origin.slots):
            return {}
        if self.origin.unseen != self.rows.unseen:
            layout = self.compiled.layout
            fitted = {
                deviations_name(g): values[deviations_name(g)][:, : layout.group_size(g)]
                for g in layout.spec.groups
            }
            values = values | replace(self, rows=self.origin)._deviations(values | fitted)
        return draw_latents(TableScope(self.compiled.layout, self.origin, values), self.rng)

    def _deviations(self, values: dict[str, Array]) -> dict[str, Array]:
        layout, found = self.compiled.layout, {}
        for group in layout.spec.groups:
            name, unseen = deviations_name(group), self.rows.unseen.get(group, ())
            draws, levels, effects = values[name].shape
            if self.groups == "none":
                found[name] = np.zeros((draws, levels + len(unseen), effects))
            else:
                known = values[name] if self.groups == "known" else None
                found[name] = GroupPopulation(layout, group, values).extended(
                    known, unseen, self.rng
                )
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
        roots = list(roots)
        require_totals(self.spec, self.rows, roots)
        self.require_columns(self.spec.columns(roots))

    def require_columns(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.empty:
                is_outcome = name in self.spec.outcome_columns
                other = 'Or simulate it: predict(data, kind="response", free=True)'
                raise StangenError(
                    f"This depends on '{name}', and the rows have no values of it.",
                    fix=f"Add the column. {other}" if is_outcome else "Add the column.",
                )

    def with_membership(self, scope: TableScope, outcome: Outcome) -> Outcome:
        """In a mixture by group, a known level's weights are its posterior membership."""
        if not outcome.by or self.groups != "known" or self.is_prior:
            return outcome
        trained = self.fitted.rows
        fitted = TableScope(scope.layout, trained, scope.values)
        levels, shares = mixture_units(fitted, outcome), family_shares(fitted, outcome)
        here = self.rows.groups[outcome.by]
        is_known = np.isin(here, levels) & (here < scope.layout.group_size(outcome.by))
        place = np.where(is_known, np.searchsorted(levels, here), 0)
        components = []
        for number, component in enumerate(outcome.components):
            assert component.weight
            weight = ex.Estimate(f"share {number} of {outcome.name}")
            prior = scope.value(component.weight)
            scope.pin(weight, np.where(is_known, shares[number][:, place], prior))
            components.append(replace(component, weight=weight))
        return replace(outcome, components=tuple(components))


def _too_heavy(expr: ex.Expr, outcome: Outcome) -> UndefinedMeanError:
    name = outcome.name
    return UndefinedMeanError(
        f"{written(expr)} has no finite mean under this model, for some rows or draws. It may be "
        "undefined for some times; an lba by itself is too often very slow; and a wald whose drift "
        "is not positive may never finish.",
        outcome.span,
        'Ask for quantiles: those of predict(kind="response"), or '
        f'check("{name}", statistic=[0.1, 0.5, 0.9], by=...). Or ask about "{name} < 1" or '
        f'"1/{name}", which have means.',
    )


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


def some_draws(fit: FittedModel, draws: int) -> FittedModel:
    """The fit as one chain of evenly spaced draws: that many, or all if it has fewer."""
    total = math.prod(require_fit(fit).posterior.shape)
    at = np.linspace(0, total - 1, min(total, require_count(draws, "draws", 2))).round().astype(int)
    return FittedModel(fit.compiled, fit.data, posterior_at(fit.posterior, at))


def posterior_at(posterior: Posterior, at: Array) -> Posterior:
    """Some of the draws, counted across the chains, as one chain."""
    return replace(
        posterior,
        draws={name: x[at][None] for name, x in posterior.values.items()},
        stats={name: x.reshape(1, -1)[:, at] for name, x in posterior.stats.items()},
    )
