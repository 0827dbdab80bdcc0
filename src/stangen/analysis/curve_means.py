"""The numbers behind a curve: an outcome's mean along one column, with what follows from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stangen.analysis.averaging import addition, averages, cell_means, followers_of, with_values
from stangen.analysis.deriving import evaluate
from stangen.analysis.progress import progress_if_slow
from stangen.analysis.quantities import Quantity, outcome_mean
from stangen.analysis.replication import level_names
from stangen.analysis.rows import PredictionRows, prediction_rows, some_draws
from stangen.analysis.scales import angle_of
from stangen.analysis.splitting import column, is_numeric, level_places
from stangen.binding.followers import Follower
from stangen.errors import StangenError, listing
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
    mean: Quantity
    """The outcome, on the scale that is drawn."""
    x: Array
    values: Array
    weights: Array
    trials: Array
    censoring: Array

    @classmethod
    def of(cls, fit: FittedModel, outcome: Outcome, name: str | None, x: Array) -> "Observed":
        bound, mean = fit.compiled.with_table(), outcome_mean(fit.compiled.layout, outcome, name)
        scope, weights = bound.scope(), bound.weights(outcome)
        y, trials = scope.by_row(mean.expr), addition(scope, outcome, "trials", 1.0)
        if outcome.family.support.has_levels:
            values = np.array([y == level for level in level_names(outcome)], dtype=float)
        else:
            values = y[None] / np.where(weights > 0, trials, np.nan)
        censoring = np.where(weights > 0, addition(scope, outcome, "cens", 0.0), 0)
        return cls(fit, outcome, mean, x, values, weights, trials, censoring)

    @property
    def is_share(self) -> bool:
        kind = self.outcome.family.support.kind
        return kind in ("binary", "ordinal", "nominal") or "trials" in self.outcome.additions

    def in_bins(self, values: Array, bins: list[Array]) -> Array:
        """The mean of recorded values in each bin, with every trial counting once."""
        return cell_means(values, bins, self.weights * self.trials)

    def means_in_bins(self, level: int, bins: list[Array]) -> Array:
        """Of the outcome. Angles have a mean direction."""
        angle = angle_of(self.fit.compiled.layout, self.mean)
        if angle is None:
            return self.in_bins(self.values[level], bins)
        pointers = np.exp(1j * (self.values[level] - angle.origin) / angle.unit)
        return angle.origin + angle.unit * np.angle(self.in_bins(pointers, bins))

    def lines(
        self, asked: PredictionRows, cells: list[Array], weights: Array, grids: list[Array]
    ) -> list[Line]:
        """The fitted mean of each cell, dealt out in order to the places of the grids."""
        trials = self.outcome.additions.get("trials")
        with progress_if_slow(math.prod(asked.posterior.shape), "Averaging") as tick:
            means = averages(replace(asked, tick=tick), self.mean, cells, weights, per=trials)
        by_level = np.moveaxis(np.atleast_3d(means[0]), -1, 0)
        ends = np.cumsum([grid.size for grid in grids])[:-1]
        return list(zip(grids, np.split(by_level, ends, axis=-1), strict=True))


@dataclass(frozen=True)
class Curves:
    lines: list[Line]
    caption: str
    """How the other predictors were treated."""
    is_smooth: bool = False


def positions(fit: FittedModel, x: str) -> tuple[Array, list[str]]:
    """Each row's place along the axis, and the names of the places if they are levels."""
    if x not in map(str, fit.data.columns):
        found = evaluate(fit, x)
        if found.dims != ("chain", "draw", "row"):
            raise StangenError(
                f"{x} does not have one value for each row.",
                fix="Name a column, or one level of a state.",
            )
        return found.to_numpy()[0].mean(axis=0), []
    if is_numeric(values := column(fit.data, x)):
        return values.to_numpy(dtype=float, na_value=np.nan), []
    places, levels = level_places(fit.data, x, np.ones(len(fit.data), dtype=bool))
    return np.where(places < 0, np.nan, places), levels


def curve_means(
    data: Observed,
    x: str,
    parts: list[Array],
    bins: list[list[Array]],
    *,
    smooth: bool,
    has_levels: bool,
) -> Curves:
    """A curve for each part of the rows. Where x cannot be set, it is over the part's `bins`."""
    asked, outcome, spec = prediction_rows(data.fit), data.outcome, data.fit.compiled.spec
    caption = "Mean of the fitted rows in each bin, so other predictors vary as they do in the data"
    if smooth and _can_move(spec, outcome, x):
        followers = followers_of(asked, [x], outcome.inputs, history=False)
        stuck = [f.name for f in followers if not (f.rule and _can_move(spec, outcome, f.name))]
        if not stuck:
            return _adjusted_curves(data, x, followers, parts, has_levels=has_levels)
        caption += f" (the table ties {listing(stuck)} to {x} in a way that cannot be followed)"
    grids = [data.in_bins(data.x, of_part) for of_part in bins]
    cells = [cell for of_part in bins for cell in of_part]
    return Curves(data.lines(asked, cells, data.weights, grids), caption)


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
        ranks = _typical_means(data, {x: grids[0][1][grids[0][1].size // 2]}, followers)
        profiles = [_spread_sample(at, weights, ranks, most) for at, weights in profiles]

    points = [(code, *p) for (_, codes), p in zip(grids, profiles, strict=True) for code in codes]
    copies = np.concatenate([at for _, at, _ in points])
    weights = np.concatenate([weights for _, _, weights in points])
    sizes = [at.size for _, at, _ in points]
    cells = np.split(np.arange(copies.size), np.cumsum(sizes)[:-1])
    along = np.repeat([code for code, _, _ in points], sizes)
    moved = with_values(asked.copies(copies, outcome.inputs), {x: along}, followers)
    lines = data.lines(moved, cells, weights, [places for places, _ in grids])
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
    return Curves(lines, caption, is_smooth)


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


def _typical_means(data: Observed, codes: Mapping[str, float], followers: list[Follower]) -> Array:
    """Roughly, each row's mean when all have the same x."""
    fitted = prediction_rows(some_draws(data.fit, 20))
    copies = fitted.copies(np.arange(fitted.rows.size), data.outcome.inputs)
    moved = with_values(copies, codes, followers)

    def last_level(scope: TableScope) -> Array:
        means = moved.expected(scope, data.mean)
        return means if means.ndim == 2 else np.asarray(means[-1])

    return np.asarray(moved.map(last_level)[0].mean(axis=0))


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
