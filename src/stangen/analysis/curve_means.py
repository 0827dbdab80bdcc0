"""The numbers behind a curve: an outcome's mean along one column, with what follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.averaging import addition, cell_means, followers_of, with_values
from stangen.analysis.replication import level_names
from stangen.analysis.rows import PredictionRows, prediction_rows, some_draws
from stangen.analysis.splitting import binned
from stangen.binding.followers import Follower
from stangen.errors import listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome, Spec
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel

_GRID = 50
_MOST_ROWS = 100_000
"""Points times the rows that each is averaged over, in one figure."""
_FEWEST_PROFILES = 50

Line = tuple[Array, Array]
"""Places along the axis, and the means there as (levels, draws, places)."""


@dataclass(frozen=True, eq=False)
class Observed:
    """An outcome on the fitted rows. Its values have a first axis for its levels, if it has any."""

    fit: FittedModel
    outcome: Outcome
    expr: ex.Expr
    """The outcome, on the scale that is drawn."""
    x: Array
    values: Array
    weights: Array
    trials: Array
    censoring: Array

    @classmethod
    def of(cls, fit: FittedModel, outcome: Outcome, expr: ex.Expr, x: Array) -> "Observed":
        bound = fit.compiled.with_table()
        scope, weights = bound.scope(), bound.weights(outcome)
        y, trials = scope.by_row(expr), addition(scope, outcome, "trials", 1.0)
        if outcome.family.support.has_levels:
            values = np.array([y == level for level in level_names(outcome)], dtype=float)
        else:
            values = y[None] / np.where(weights > 0, trials, np.nan)
        censoring = np.where(weights > 0, addition(scope, outcome, "cens", 0.0), 0)
        return cls(fit, outcome, expr, x, values, weights, trials, censoring)

    @property
    def is_share(self) -> bool:
        kind = self.outcome.family.support.kind
        return kind in ("binary", "ordinal", "nominal") or "trials" in self.outcome.additions

    def expected(self, asked: PredictionRows, scope: TableScope) -> Array:
        """(levels, draws, rows)."""
        means = asked.expected(scope, self.expr, {self.outcome.name: self.outcome})
        return means.reshape(-1, *means.shape[-2:])


@dataclass(frozen=True)
class Curves:
    lines: list[Line]
    caption: str
    """How the other predictors were treated."""
    is_smooth: bool = False


def curve_means(
    data: Observed,
    x: str,
    parts: list[Array],
    places: list[Array],
    *,
    smooth: bool,
    has_levels: bool,
) -> Curves:
    """A curve for each part of the rows. `places` are their bins, for where x cannot be set."""
    asked, outcome = prediction_rows(data.fit), data.outcome
    spec = asked.compiled.spec
    if not (smooth and _can_move(spec, outcome, x)):
        return _binned_curves(data, parts, places)
    followers = followers_of(asked, [x], outcome.inputs, history=False)
    stuck = [f.name for f in followers if f.rule is None or not _can_move(spec, outcome, f.name)]
    if stuck:
        found = _binned_curves(data, parts, places)
        reason = f"the table ties {listing(stuck)} to {x} in a way that cannot be followed"
        return replace(found, caption=f"{found.caption} ({reason})")
    return _adjusted_curves(data, x, followers, parts, has_levels=has_levels)


def _binned_curves(data: Observed, parts: list[Array], places: list[Array]) -> Curves:
    """The fitted rows' own means, averaged in the same bins as the data."""
    asked, pairs = prediction_rows(data.fit), list(zip(parts, places, strict=True))
    cells = [[at[place == number] for number in np.unique(place)] for at, place in pairs]
    every = [cell for of_part in cells for cell in of_part]
    means = asked.map(lambda s: cell_means(data.expected(asked, s), every, data.weights))
    means = np.moveaxis(means[0], -1, 0) / cell_means(data.trials, every, data.weights)
    grids = [binned(data.x[at], place, (data.weights * data.trials)[at]) for at, place in pairs]
    caption = "Mean of the fitted rows in each bin, so other predictors vary as they do in the data"
    return Curves(_as_lines(grids, means), caption)


def _can_move(spec: Spec, outcome: Outcome, x: str) -> bool:
    """Whether the mean reads x on its own row, and not to choose among a state's values."""
    parts = list(spec.walk(outcome.inputs, history=False))
    reads = [part for part in parts if isinstance(part, ex.Read)]
    return ex.Column(x) in parts and x not in spec.columns(reads, history=False)


def _adjusted_curves(
    data: Observed, x: str, followers: list[Follower], parts: list[Array], *, has_levels: bool
) -> Curves:
    """Sets x to each point on all of a part's rows, and averages. States keep their history."""
    asked, outcome = prediction_rows(data.fit), data.outcome
    spec, rows = asked.compiled.spec, asked.rows
    inputs = list(spec.walk(outcome.inputs, history=False))
    history: list[ex.Expr] = [part for part in inputs if isinstance(part, ex.Read | ex.Position)]
    moving = [x, *(follower.name for follower in followers)]
    others = [p.name for p in inputs if isinstance(p, ex.Column) and p.name not in moving]
    is_stepwise = any(_is_stepwise(spec, outcome, name) for name in moving)
    is_smooth = not (has_levels or is_stepwise) and all(f.has_formula for f in followers)
    grids = [_grid(data.x[at], rows.columns[x][0, at], is_smooth, has_levels) for at in parts]
    most = max(_FEWEST_PROFILES, _MOST_ROWS // sum(codes.size for _, codes in grids))
    profile = np.arange(rows.size) if history else rows.combinations(others)[0]
    profiles = [_distinct(profile, at, data.weights) for at in parts]
    is_sampled = any(at.size > most for at, _ in profiles)
    if is_sampled:
        ranks = _typical_means(data, {x: grids[0][1][grids[0][1].size // 2]}, followers, history)
        profiles = [_spread_sample(at, weights, ranks, most) for at, weights in profiles]

    points = [(code, *p) for (_, codes), p in zip(grids, profiles, strict=True) for code in codes]
    copies = np.concatenate([at for _, at, _ in points])
    weights = np.concatenate([weights for _, _, weights in points])
    sizes = [at.size for _, at, _ in points]
    cells = np.split(np.arange(copies.size), np.cumsum(sizes)[:-1])
    along = np.repeat([code for code, _, _ in points], sizes)
    moved = _moved(asked, copies, {x: along}, followers)

    def average(scope: TableScope) -> Array:
        _keep_history(scope, asked, copies, history)
        trials = cell_means(addition(scope, outcome, "trials", 1.0), cells, weights)
        return np.asarray(cell_means(data.expected(moved, scope), cells, weights) / trials)

    means = np.moveaxis(moved.map(average)[0], -1, 0)
    varied = [n for n in others if any(np.unique(rows.columns[n][0, at]).size > 1 for at in parts)]
    held = [name for name in others if name not in varied]
    varied += dict.fromkeys(getattr(part, "name", "position") for part in history)
    caption = "Fitted mean"
    if followers:
        caption += f", with {listing(moving[1:])} following {x} as in the table"
    if held:
        caption += f", with {listing(held)} held fixed along each curve"
    if varied:
        caption += f", averaged at each {x} over the same recorded values of {listing(varied)}"
    if is_sampled:
        caption += f", on {most:,} of each curve's rows"
    return Curves(_as_lines([places for places, _ in grids], means), caption, is_smooth)


def _as_lines(grids: list[Array], means: Array) -> list[Line]:
    ends = np.cumsum([grid.size for grid in grids])[:-1]
    return list(zip(grids, np.split(means, ends, axis=-1), strict=True))


def _moved(
    asked: PredictionRows,
    copies: Array,
    codes: Mapping[str, Array | float],
    followers: list[Follower],
) -> PredictionRows:
    unordered = replace(asked, rows=replace(asked.rows, order=None))
    return with_values(unordered.take(copies), codes, followers)


def _keep_history(
    scope: TableScope, fitted: PredictionRows, copies: Array, history: list[ex.Expr]
) -> None:
    table = TableScope(scope.layout, fitted.rows, scope.values)
    for expr in history:
        scope.pin(expr, table.value(expr)[..., copies])


def _grid(places: Array, codes: Array, is_smooth: bool, has_levels: bool) -> tuple[Array, Array]:
    """Places along the axis, and the column's value at each."""
    if is_smooth:
        grid = np.unique(np.linspace(places.min(), places.max(), _GRID))
        return grid, grid
    places, first = np.unique(places, return_index=True)
    even = np.linspace(0, places.size - 1, places.size if has_levels else _GRID)
    kept = np.unique(even.round().astype(int))
    return places[kept], codes[first[kept]]


def _distinct(profile: Array, at: Array, weights: Array) -> tuple[Array, Array]:
    """One row for each combination of the other predictors, and the weight that it stands for."""
    _, first, place = np.unique(profile[at], return_index=True, return_inverse=True)
    return at[first], np.bincount(place, weights[at])


def _typical_means(
    data: Observed, codes: Mapping[str, float], followers: list[Follower], history: list[ex.Expr]
) -> Array:
    """Roughly, each row's mean when all have the same x."""
    fitted = prediction_rows(some_draws(data.fit, 20))
    every = np.arange(fitted.rows.size)
    moved = _moved(fitted, every, codes, followers)

    def means(scope: TableScope) -> Array:
        _keep_history(scope, fitted, every, history)
        return np.asarray(data.expected(moved, scope)[-1])

    return np.asarray(moved.map(means)[0].mean(axis=0))


def _spread_sample(at: Array, weights: Array, ranks: Array, most: int) -> tuple[Array, Array]:
    """Rows evenly spaced in order of their means, which stand for all far better than by chance."""
    if at.size <= most:
        return at, weights
    order = np.argsort(ranks[at])
    shares = weights[order].cumsum() / weights.sum()
    return at[order[np.searchsorted(shares, (np.arange(most) + 0.5) / most)]], np.ones(most)


def _is_stepwise(spec: Spec, outcome: Outcome, x: str) -> bool:
    """Whether x means nothing between its recorded values."""
    parts = list(spec.walk(outcome.inputs, history=False))
    factors = [
        factor.expr
        for part in parts
        if isinstance(part, ex.Linear)
        for term in spec.all_terms(part.name)
        for factor in term
        if factor.has_levels
    ]
    factors += [part for part in parts if isinstance(part, ex.Coded | ex.Fastest)]
    factors += filter(None, [outcome.additions.get("trials")])
    matches = [p for p in parts if isinstance(p, ex.Call) and p.name in ("==", "!=")]
    return x in [
        *spec.columns(factors),
        *(c.name for match in matches for c in match.children if isinstance(c, ex.Column)),
        *(name for group in spec.groupings for name in group.columns),
    ]
