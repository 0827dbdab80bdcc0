"""Replicates the whole table once for each draw, and splits the result by levels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.checks.cells import Split, computed_split, shared_split, undefined, values_at
from stangen.analysis.checks.grouping import Members, members, read_by, refuse_censoring
from stangen.analysis.checks.replicate_scopes import replicate_scope
from stangen.analysis.checks.samples import Replicates, outcome_replicates
from stangen.analysis.columns import simulated_columns
from stangen.analysis.options import Names, as_list, choice
from stangen.analysis.rows.missed_trials import as_replicated, unmatched_notes
from stangen.analysis.rows.prediction_rows import PredictionRows, posterior_at
from stangen.analysis.rows.responses import responses
from stangen.analysis.splitting import column, missing_everywhere
from stangen.binding.bound import Bound
from stangen.binding.table_rows import load_rows
from stangen.errors import StangenError, counted, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT
from stangen.ir.writing import written
from stangen.numeric.column_margins import scored_margins
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope

_MOST_ROWS = 50_000
"""In a table whose rows are repeated as often as their weights say."""


@dataclass(frozen=True, eq=False)
class Replication:
    asked: PredictionRows
    """Its rows are the table's, each repeated as often as its weight says."""
    first: Array
    """Where each row of the table first stands."""
    drawn: dict[str, Array]
    """Each simulated column's (sets, rows), as its family scores them."""
    free: bool
    outcomes: dict[str, Replicates]
    notes: tuple[str, ...]

    def levels(self, by: Names, usable: Array) -> dict[str, Members]:
        """The usable rows of each level; with no `by`, all of them under "".

        Each data set is split by its own values of an outcome, a state or a definition.
        """
        fitted = self.asked.fitted.scope()
        exprs = {name: read_by(self.asked, name) for name in as_list(by)}
        for name, expr in exprs.items():
            refuse_censoring(fitted, name, expr or ex.Column(name), free=self.free)
            usable = usable & self._has_level(name, expr)
        if not (at := np.flatnonzero(usable)).size:
            raise missing_everywhere(exprs)
        splits, observed, drawn = [], [], []
        for name, expr in exprs.items():
            split, codes = self._coded(name, expr, usable)
            splits.append(split)
            observed.append(codes[0])
            drawn.append(codes[-1])
        return members(splits, observed, drawn, at)

    def _has_level(self, name: str, expr: ex.Expr | None) -> Array:
        """The rows on which the data and the replicates both have what a name reads."""
        if expr is None:
            return np.asarray(column(self.asked.frame, name).notna())
        scopes = self._scopes(expr)
        found = next(iter(scopes.values())).known_rows([expr]).copy()
        for read in {*self.asked.spec.columns([expr], history=False)} & self.drawn.keys():
            found &= np.isfinite(self.drawn[read]).any(axis=0)
        return np.asarray(found)

    def _coded(self, name: str, expr: ex.Expr | None, usable: Array) -> tuple[Split, list[Array]]:
        """A name's split, and its codes on the usable rows: the data's first, if it has any."""
        at = np.flatnonzero(usable)
        if expr is None:
            split = shared_split(self.asked, name, usable, None)
            return split, [split.codes(self.asked.scope(), at)]
        scopes = self._scopes(expr)
        samples = {side: values_at(scope, expr, at) for side, scope in scopes.items()}
        for side, values in samples.items():
            # A replicate's missed response is in no level.
            if not (np.isfinite(values) | ~_known_at(scopes[side], expr, at)).all():
                raise undefined(expr, side)
        split = computed_split(self._with_columns(expr), name, expr, [*samples.values()], None)
        return split, [split.codes_of(values) for values in samples.values()]

    def _scopes(self, expr: ex.Expr) -> dict[str, Scope]:
        """The data, unless it lacks what the expression reads; and the replicates."""
        asked = self._with_columns(expr)
        table = TableScope(asked.compiled.layout, asked.rows, asked.posterior.values)
        found = {"in replicates": replicate_scope(table, self.drawn, {}, free=self.free)}
        read = (asked.rows.columns[name] for name in table.spec.columns([expr]))
        return found if any(np.isnan(x).all() for x in read) else {"in the data": table, **found}

    def _with_columns(self, expr: ex.Expr) -> PredictionRows:
        """An expression may read columns that the model does not."""
        asked, compiled = self.asked, self.asked.compiled
        loaded = load_rows(compiled.spec, compiled.with_table().table, [expr])
        source = np.searchsorted(self.first, np.arange(asked.rows.size), side="right") - 1
        if loaded.order and not asked.rows.order and asked.rows.size > loaded.size:
            raise StangenError(
                f"{written(expr)} needs the order of trials, and weights repeat them here.",
                fix='Name what to check, so that each trial is replicated once: check("y", by=...)',
            )
        columns, order = dict(asked.rows.columns), asked.rows.order or loaded.order
        for name in loaded.columns.keys() - columns.keys():
            levels = loaded.levels_of(loaded.columns[name][0, source])
            columns[name] = np.array([[asked.rows.code(level) for level in levels]])
        return replace(asked, rows=replace(asked.rows, columns=columns, order=order))

    def split(self, rows: Replicates, by: Names) -> dict[str, Replicates]:
        """An outcome's scored rows in each level."""
        return {name: rows.take(m.at, m) for name, m in self.levels(by, rows.weights > 0).items()}


def _known_at(scope: Scope, expr: ex.Expr, at: Array) -> Array:
    known = scope.known(expr)
    return np.asarray(np.broadcast_to(known, (len(known), scope.size))[:, at])


def replicate(
    asked: PredictionRows, *, outcome: str | None, free: bool, fixed: Names
) -> Replication:
    """One data set for each draw, on the model's own rows. The draws are in one chain."""
    spec, kept = asked.spec, as_list(fixed)
    owners = {name: o for o in spec.scored for name in o.columns}
    owners |= {o.name: o for o in spec.scored}
    wanted = [owners[choice(outcome, "The outcome", owners)]] if outcome else spec.scored
    bound, to_draw = asked.fitted, simulated_columns(spec, kept)
    source, weights = repeated_rows(asked, as_replicated(bound, to_draw))
    if source.size > asked.rows.size:
        asked = asked.take(source)
    tasks = [o.name for o in spec.outcomes if o.is_task]
    simulated = responses(asked, free=free, fixed=kept, tasks=tasks, keep_gaps=True)
    drawn = {name: x[0] for name, x in simulated.items()}
    found = {
        margin.name: outcome_replicates(
            asked, margin, drawn, weights[o.name], bound.counted[o.name][source], free=free
        )
        for o in wanted
        for margin in scored_margins(o)
        if margin.name in drawn
    }
    if not found:
        raise StangenError(f"'{outcome}' is fixed, so it is not replicated.", fix="Check another.")
    is_sound = (np.isfinite(r.drawn.values) | (r.drawn.weights == 0) for r in found.values())
    usable = np.all([x.all(axis=1) for x in is_sound], axis=0)
    if not usable.any():
        raise no_usable_draw()
    first = np.unique(source, return_index=True)[1]
    notes = [note for r in found.values() for note in _notes(r, first)]
    notes += [note for o in wanted for note in unmatched_notes(bound, o, to_draw)]
    if not usable.all():
        found = {name: _with_draws(r, usable) for name, r in found.items()}
        drawn = {name: x[usable] for name, x in drawn.items()}
        asked = replace(asked, posterior=posterior_at(asked.posterior, usable))
    notes += left_out_note(int(usable.sum()), usable.size)
    return Replication(asked, first, drawn, free, found, tuple(notes))


def fixed_in_simulation(
    asked: PredictionRows, fixed: Names, roots: Iterable[ex.Expr], *, free: bool
) -> list[str]:
    """What `fixed` tells the simulation. It may also vouch for columns that the check reads."""
    spec = asked.spec
    own = asked.fitted.rows.columns if free else spec.outcome_columns
    vouched = {*spec.columns(roots)} - {*own}
    return [name for name in as_list(fixed) if name not in vouched]


def no_usable_draw() -> StangenError:
    return StangenError(
        "No draw gives data: a parameter of the family is out of range on some row.",
        fix="Give it a link, or narrower priors.",
    )


def left_out_note(usable: int, total: int) -> list[str]:
    if usable == total:
        return []
    return [
        f"{total - usable:,} of {total:,} draws are left out, since they give values that are "
        "undefined or infinite. Narrower priors would avoid them."
    ]


def weights_note(name: str, weights: Array) -> list[str]:
    if np.isin(weights, (0, 1)).all():
        return []
    return [
        f"{name}: statistics are weighted. Weights that are fractions, in a sequence, or past "
        f"{_MOST_ROWS:,} in all are not replicated as that many rows."
    ]


def repeated_rows(asked: PredictionRows, bound: Bound) -> tuple[Array, dict[str, Array]]:
    """The table's row behind each row to simulate, and each outcome's weights on those.

    Whole weights count repeats, and each repeat has noise of its own.
    """
    scope = bound.scope()
    weights = {o.name: np.where(bound.drawable(o), bound.weights(o), 0) for o in scope.spec.scored}
    is_one = asked.rows.order is not None or bool(asked.rows.firsts)
    copies = {name: np.where((w % 1 != 0) | is_one, 1, w) for name, w in weights.items()}
    thinning = max(1, np.max([*copies.values()], axis=0).sum() / max(_MOST_ROWS, scope.size))
    copies = {name: np.ceil(x / thinning).astype(int).clip(1) for name, x in copies.items()}
    source = np.repeat(np.arange(scope.size), np.max([*copies.values()], axis=0))
    copy = np.arange(source.size) - np.searchsorted(source, source)
    return source, {
        name: np.where(copy < count[source], (weights[name] / count)[source], 0)
        for name, count in copies.items()
    }


def lost_note(name: str, share: float) -> list[str]:
    if not share:
        return []
    return [
        f"{name}: {100 * share:.2g}% of the replicated trials never finish. Like missed responses, "
        "they are left out."
    ]


def _with_draws(replicates: Replicates, kept: Array) -> Replicates:
    observed = replicates.observed and replicates.observed.of_sets(kept)
    return replace(replicates, drawn=replicates.drawn.of_sets(kept), observed=observed)


def _notes(replicates: Replicates, first: Array) -> list[str]:
    name, notes = replicates.name, []
    if unused := int((replicates.weights[first] == 0).sum()):
        notes.append(f"{name}: the check leaves out {counted(unused, 'unscored row')}.")
    if replicates.observed and np.isnan(replicates.recorded[replicates.weights > 0]).any():
        notes.append(
            f"{name}: a missed trial has none, so the data and each replicate leave out their own."
        )
    censored = counted(int((replicates.censoring[first] != EXACT).sum()), "censored row")
    if limits := replicates.limits:
        ends = {"floor": limits.floor, "deadline": limits.deadline}
        shared = listing(f"the {end} of {x:g}" for end, x in ends.items() if np.isfinite(x))
        notes.append(
            f"{name}: replicates are censored at {shared}, like the table's {censored}, and are "
            "compared with the data as recorded."
        )
    decisions = replicates.observed.decisions if replicates.observed else None
    if decisions is not None and np.isnan(decisions[:, replicates.weights > 0]).any():
        notes.append(f"{name}: the shares of {replicates.outcome.decision} are of answered trials.")
    if replicates.is_filled_in:
        notes.append(
            f"{name}: the table shows no one limit at which to censor the replicates, so each draw "
            f"fills in {censored} from the model, within the known limits. That pulls the data "
            "toward the model, so this check can miss a misfit. The observed statistics are "
            "medians over those draws. One that the censoring hides is left blank."
        )
    return notes + lost_note(name, replicates.lost) + weights_note(name, replicates.weights)
