"""Fitted means along a column, over the data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.errors import StangenError
from stangen.fitted import Fit
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome, Spec
from stangen.ir.writing import written
from stangen.plots import marks, selecting, style
from stangen.plots.replication import addition, level_names, row_weights
from stangen.plots.selecting import Names, as_list, binned, bins_of, cells, column

_MOST_PANELS = 24
_MOST_COLOURS = len(style.PALETTE)
_GRID = 50
_MOST_PROFILES = 600
"""Combinations of the other predictors that smooth curves may average over, in one figure."""
_CENSORED_MARKERS = {0: "o", 1: "^", -1: "v", 2: "d"}


@dataclass(frozen=True, eq=False)
class _Data:
    """An outcome on the fitted rows. Its values have a first axis for its levels, if it has any."""

    fit: Fit
    outcome: Outcome
    x: Array
    observed: Array
    weights: Array
    """A row's own weight, times its trials."""
    trials: Array
    censoring: Array

    @property
    def is_share(self) -> bool:
        kind = self.outcome.family.support.kind
        return kind in ("binary", "ordinal", "nominal") or "trials" in self.outcome.additions

    def means(self, frame: pd.DataFrame | None, trials: Array) -> Array:
        """(levels, draws, rows)."""
        found = self.fit.predict(frame, outcome=self.outcome.name).to_numpy()[0]
        with np.errstate(all="ignore"):
            return np.asarray(np.moveaxis(np.atleast_3d(found), -1, 0) / trials)


def curves(
    fit: Fit,
    x: str,
    *,
    by: Names = None,
    color: Names = None,
    only: Names = None,
    outcome: str | None = None,
    smooth: bool = True,
    bins: int = 8,
    prob: float = 0.95,
    draws: int = 400,
) -> Figure:
    """The fitted mean and its interval along `x`, over the data. Shares are shown in `bins` bins.

    Each level of `by` has a panel (`only` picks some), and each level of `color` a curve. A smooth
    curve averages over the other predictors of its rows. Where that makes no sense, as with states,
    or with `smooth=False`, the fitted rows are averaged in the same bins as the data. `x` may also
    be an expression, taken at its posterior mean.

    >>> stangen.plots.curves(fit, "soa", by="subject", color="block")
    """
    fit, bins = selecting.some_draws(fit, draws), selecting.require_count(bins, "bins")
    across, ticks = _positions(fit, x)
    data, frame = _data(fit, fit.outcomes(outcome)[0], across), fit.model.data
    if len(data.observed) > 1:
        # The outcome's levels take the colours.
        by, color = [*as_list(by), *as_list(color)], None
    usable = (data.weights > 0) & np.isfinite(across)
    if not usable.any():
        raise StangenError(f"'{x}' is missing on every fitted row.", fix="Name another column.")
    panels, note = selecting.first_panels(cells(frame, by, usable), by, only, _MOST_PANELS)
    colours = _colours(frame, color, usable)
    parts = {
        (panel, shade): at
        for panel, rows in enumerate(panels.values())
        for shade, others in enumerate(colours.values())
        if (at := np.intersect1d(rows, others)).size
    }
    places = [bins_of(across[at], len(ticks) or bins) for at in parts.values()]
    lines = _smooth_lines(data, x, list(parts.values())) if smooth and not ticks else None
    is_smooth = lines is not None
    lines = lines or _row_lines(data, list(parts.values()), places)
    if not any(np.isfinite(means).all(axis=1).any() for _, means in lines):
        raise StangenError(f"'{data.outcome.name}' has no finite mean.", fix="Use the check plot.")

    size = (1.55, 1.45) if len(panels) > 9 else (2.6, 2.2) if len(panels) > 1 else None
    columns = 6 if len(panels) > 12 else None
    figure, axes = style.grid(len(panels), columns=columns, size=size, sharex=True, sharey=True)
    names = list(level_names(data.outcome).values() if len(data.observed) > 1 else colours)
    for ((panel, shade), at), place, (grid, means) in zip(
        parts.items(), places, lines, strict=True
    ):
        for level, drawn in enumerate(means):
            number = shade + level
            colour, text = style.colour(number), names[number] or None
            shift = 0.5 * (number - (len(names) - 1) / 2) / len(names) if ticks else 0.0
            if ticks or grid.size == 1:
                _estimates(axes[panel], grid + shift, drawn, prob, colour, text)
            else:
                marks.band(axes[panel], grid, drawn, prob, colour, text)
            _points(axes[panel], data, level, at, place, shift, colour, is_smooth)
    for axis, title in zip(axes, panels, strict=True):
        style.label(axis, title=title or None)
        if ticks:
            style.name_ticks(axis, "x", ticks)
            axis.set_xlim(-0.6, len(ticks) - 0.4)
        elif (data.x[np.isfinite(data.x)] % 1 == 0).all():
            axis.locator_params(axis="x", integer=True)
    marks.outer_labels(axes, x, _quantity(data))
    style.legend(
        figure, title=data.outcome.name if len(means) > 1 else ":".join(as_list(color)) or None
    )
    what = "Fitted mean" if is_smooth else "Mean of the fitted rows"
    censored = "Triangles and diamonds are censored." * bool(data.censoring.any())
    marks.footnote(figure, f"{what}, with its {marks.percent(prob)} interval.", censored, note)
    return figure


def _positions(fit: Fit, x: str) -> tuple[Array, list[str]]:
    """Each row's place along the axis, and the names of the places if they are levels."""
    frame = fit.model.data
    if x not in map(str, frame.columns):
        found = fit.evaluate(x)
        if found.dims != ("chain", "draw", "row"):
            raise StangenError(
                f"{x} does not have one value for each row.",
                fix="Name a column, or one level of a state.",
            )
        return found.to_numpy()[0].mean(axis=0), []
    if selecting.is_numeric(values := column(frame, x)):
        return values.to_numpy(dtype=float, na_value=np.nan), []
    levels, places = cells(frame, x, np.ones(len(frame), dtype=bool)), np.full(len(frame), np.nan)
    for place, at in enumerate(levels.values()):
        places[at] = place
    return places, list(levels)


def _data(fit: Fit, outcome: Outcome, x: Array) -> _Data:
    bound = fit.model.compiled.with_table()
    scope = bound.scope()
    y, trials = scope.by_row(outcome.response), addition(scope, outcome, "trials", 1.0)
    weights = row_weights(scope, outcome, bound.counted[outcome.name]) * np.nan_to_num(trials)
    if outcome.family.support.has_levels:
        observed = np.array([y == level for level in level_names(outcome)], dtype=float)
    else:
        observed = y[None] / np.where(weights > 0, trials, np.nan)
    censoring = np.where(weights > 0, addition(scope, outcome, "cens", 0.0), 0)
    return _Data(fit, outcome, x, observed, weights, trials, censoring)


def _colours(frame: pd.DataFrame, color: Names, usable: Array) -> dict[str, Array]:
    found = cells(frame, color, usable)
    if len(found) > _MOST_COLOURS:
        raise StangenError(
            f"'{':'.join(as_list(color))}' has {len(found):,} levels, and only {_MOST_COLOURS} "
            "colours can be told apart.",
            fix="Pass it as by, for a panel each.",
        )
    return found


def _quantity(data: _Data) -> str:
    name = written(data.outcome.response)
    if data.outcome.family.support.kind == "binary":
        return f"share of {name} = {level_names(data.outcome)[1]}"
    return f"proportion ({name})" if data.is_share else name


def _row_lines(data: _Data, parts: list[Array], places: list[Array]) -> list[tuple[Array, Array]]:
    means = data.means(None, data.trials)
    return [
        (
            binned(data.x[at], place, data.weights[at]),
            binned(means[..., at], place, data.weights[at]),
        )
        for at, place in zip(parts, places, strict=True)
    ]


def _other_columns(spec: Spec, outcome: Outcome, x: str) -> list[str] | None:
    """What else the mean depends on; None if x cannot be moved freely between its values."""
    trials = outcome.additions.get("trials")
    inputs = [expr for expr in outcome.inputs if expr is not trials]
    parts = list(spec.walk(inputs))
    factors = [
        factor.expr
        for part in parts
        if isinstance(part, ex.Linear)
        for term in spec.all_terms(part.name)
        for factor in term
        if factor.has_levels
    ]
    matches = [p for p in parts if isinstance(p, ex.Call) and p.name in ("==", "!=")]
    stepwise = [
        *spec.columns(
            [*factors, *(p for p in parts if isinstance(p, ex.Coded)), *filter(None, [trials])]
        ),
        *(c.name for match in matches for c in match.children if isinstance(c, ex.Column)),
        *(name for group in spec.groupings for name in group.columns),
    ]
    has_history = any(isinstance(part, ex.Read | ex.Position | ex.Fastest) for part in parts)
    if has_history or x in stepwise or x not in spec.columns(inputs):
        return None
    return [name for name in spec.columns(inputs) if name != x]


def _smooth_lines(data: _Data, x: str, parts: list[Array]) -> list[tuple[Array, Array]] | None:
    """For each part, a grid and the means on it; None if the design does not support that."""
    model = data.fit.model
    spec, rows = model.compiled.spec, model.compiled.with_table().rows
    others = _other_columns(spec, data.outcome, x)
    if others is None:
        return None
    profile = rows.combinations(others)[0]
    found = [np.unique(profile[at], return_index=True, return_inverse=True)[1:] for at in parts]
    if any(first.size > 1 for first, _ in found):
        # Another outcome, or a predictor that goes with x, would not stay put while x moves.
        responses = {name for outcome in spec.outcomes for name in outcome.columns}
        used = np.concatenate(parts)
        spread = pd.Series(data.x[used]).groupby(profile[used]).nunique().median()
        if responses & {*others} or spread < 3 or sum(f.size for f, _ in found) > _MOST_PROFILES:
            return None
    lines = []
    for at, (first, place) in zip(parts, found, strict=True):
        grid = np.unique(np.linspace(data.x[at].min(), data.x[at].max(), _GRID))
        copies = np.tile(at[first], grid.size)
        frame = model.data.iloc[copies].rename(columns=str).reset_index(drop=True)
        frame[x] = np.repeat(grid, first.size)
        means = data.means(frame, data.trials[copies])
        by_profile = means.reshape(*means.shape[:2], grid.size, first.size)
        lines.append((grid, marks.average(by_profile, np.bincount(place, data.weights[at]))))
    return lines


def _estimates(
    axes: Axes, x: Array, draws: Array, prob: float, colour: str, text: str | None
) -> None:
    lower, _, upper = marks.interval(draws, prob)
    axes.vlines(x, lower, upper, color=colour, linewidth=6, alpha=0.35)
    axes.plot(x, draws.mean(axis=0), "_", color=colour, markersize=12, mew=1.6, label=text)


def _points(
    axes: Axes,
    data: _Data,
    level: int,
    at: Array,
    place: Array,
    shift: float,
    colour: str,
    is_smooth: bool,
) -> None:
    """The rows themselves, unless they are shares; and their means wherever those are the guide."""
    x, y, censoring = data.x[at] + shift, data.observed[level, at], data.censoring[at]
    has_means = data.is_share or not (is_smooth or censoring.any())
    if not data.is_share:
        alpha = float(np.clip(8 / np.sqrt(at.size), 0.08, 0.85)) * (0.4 if has_means else 1)
        for kind, marker in _CENSORED_MARKERS.items():
            if (mine := censoring == kind).any():
                look = {"mfc": "none", "mew": 0.8, "ms": 4} if kind else {"mew": 0, "ms": 3.2}
                (dots,) = axes.plot(x[mine], y[mine], marker, color=colour, alpha=alpha)
                dots.set(rasterized=at.size > 2000, gid="rows", **look)
    if has_means:
        centres, means = binned(np.stack([x, y]), place, data.weights[at])
        axes.plot(centres, means, "o", color=colour, ms=4.5, mec="white", mew=0.5, gid="means")
