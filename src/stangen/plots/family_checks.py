"""Figures of a check of the outcomes, each suited to its family."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from stangen.analysis.checks.family_statistics import (
    kaplan_meier,
    observed_statistics,
    per_trial,
    statistics,
)
from stangen.analysis.checks.outcome_pairs import checked_pairs, pair_levels
from stangen.analysis.checks.predictive_check import PROB
from stangen.analysis.checks.replication import Replication
from stangen.analysis.checks.samples import Replicates, Sample, decision_names, level_names
from stangen.analysis.densities import kernel_density, middles
from stangen.analysis.options import Names, as_list
from stangen.analysis.rows.weights import average
from stangen.ir.arrays import Array
from stangen.ir.writing import label
from stangen.plots import marks, style
from stangen.plots.outcome_pairs import MOST_PAIRS, correlations
from stangen.plots.selecting import first_few
from stangen.posterior.summaries import interval

_LINES = 50
_MOST_FACETS = 8
_MOST_BARS = 30

_Painter = Callable[..., None]
"""Draws an outcome's `rows` on some axes."""
_Curve = Callable[[Array, Array], Array]
"""From one data set's values, and their shares of its weight, to the heights of a line."""
_Panel = tuple[str, Callable[[Axes], None]]


def draw(replication: Replication, by: Names, notes: Sequence[str]) -> Figure:
    name = ":".join(as_list(by))
    splits = [replication.split(rows, by) for rows in replication.outcomes.values()]
    panels = [panel for levels in splits for panel in _panels(levels, name)]
    if by:
        members = pair_levels(replication, by)
        found = {p.name: parts for p in checked_pairs(replication) if (parts := p.split(members))}
        shown, note = first_few(found, MOST_PAIRS, "pairs")
        panels += [("", partial(correlations, levels=parts, by=name)) for parts in shown.values()]
        notes = [*notes, note]
    if max(map(len, splits)) > _MOST_FACETS:
        figure, axes = style.grid(len(panels), columns=1, size=(7.0, 2.3))
    else:
        figure, axes = style.grid(len(panels))
    for panel, (title, paint) in zip(axes, panels, strict=True):
        paint(panel)
        style.label(panel, title=title or None)
    return style.finish(figure, *notes)


def _panels(levels: dict[str, Replicates], by: str) -> Iterator[_Panel]:
    first = next(iter(levels.values()))
    support = first.outcome.family.support
    is_share = support.kind == "binary" or first.trials is not None
    if by and (is_share or len(levels) > _MOST_FACETS):
        most = 1 if is_share else 6 if support.has_levels else 2
        for name in list(statistics(first, first.drawn))[:most]:
            yield "", partial(_by_level, levels=levels, statistic=name, by=by)
        return
    is_censored = any(rows.censoring.any() for rows in levels.values())
    for painter in _painters(first, is_censored):
        for level, rows in levels.items():
            yield f"{by} {level}".strip(), partial(painter, rows=rows)


def _painters(rows: Replicates, is_censored: bool) -> list[_Painter]:
    support = rows.outcome.family.support
    if rows.outcome.decision:
        names = decision_names(rows.outcome)
        if len(names) == 2:
            return [_by_decision]
        if len(names) <= _MOST_FACETS:
            return [partial(_one_decision, decision=level) for level in names]
    if is_censored:
        return [_survival]
    if rows.trials is not None:
        return [_proportions]
    if support.kind == "count":
        return [_rootogram]
    if support.is_discrete:
        return [_categories]
    return [_densities, _atoms] if support.atoms else [_densities]


def _by_level(axes: Axes, *, levels: dict[str, Replicates], statistic: str, by: str) -> None:
    parts, observed = list(levels.values()), None
    drawn = np.stack([statistics(r, r.drawn)[statistic] for r in parts], axis=1)
    if parts[0].observed:
        observed = [interval(observed_statistics(r)[statistic], PROB)[1] for r in parts]
    marks.by_level(axes, list(levels), drawn, observed, PROB)
    style.label(axes, x=by, y=f"{parts[0].name}: {statistic}")


def _window(drawn: Sample, observed: Sample | None, lower: float, upper: float) -> Array:
    """Edges that hold the observed values, and the bulk of most replicates."""
    values = drawn.values[~np.isnan(drawn.values).all(axis=1)]
    lows, highs = np.nanquantile(values, [0.005, 0.995], axis=1)
    low, high = np.nanquantile(lows, 0.15), np.nanquantile(highs, 0.85)
    if observed:
        low = np.fmin(low, np.nanmin(observed.values))
        high = np.fmax(high, np.nanmax(observed.values))
    margin = 0.06 * (high - low) or 0.5
    return np.linspace(max(lower, low - margin), min(upper, high + margin), 257)


def _overlay(axes: Axes, x: Array, curve: _Curve, drawn: Sample, observed: Sample | None) -> float:
    """Draws the curves of some replicates and of the data. Gives a height that shows most."""
    curves = _curves(drawn, curve)
    lines = axes.plot(x, curves.T, color=style.SKY, linewidth=0.6, alpha=0.45)
    lines[0].set(label="replicated", alpha=0.9)
    # A few narrow replicates of a wide prior would flatten all the others.
    top = 1.25 * np.quantile(curves.max(axis=1), 0.85)
    if observed:
        seen = _curves(observed, curve).mean(axis=0)
        axes.plot(x, seen, color=style.INK, linewidth=1.6, label="observed")
        top = max(top, 1.1 * seen.max())
    return float(top)


def _curves(sample: Sample, curve: _Curve) -> Array:
    """The curves of as many data sets as are drawn as lines."""
    stride = math.ceil(len(sample.values) / _LINES)
    return np.array([curve(y, w / (w.sum() or 1)) for y, w in sample.sets()[::stride]])


def _densities(axes: Axes, rows: Replicates) -> None:
    support, name = rows.outcome.family.support, rows.name

    def between_atoms(sample: Sample) -> Sample | None:
        """NaN stands for a value that is drawn elsewhere. It still counts toward the total."""
        is_shown = (sample.weights > 0) & ~np.isin(sample.values, support.atoms)
        values = np.where(is_shown, sample.values, np.nan)
        return None if np.isnan(values).all() else replace(sample, values=values)

    def logged(sample: Sample) -> Sample:
        return replace(sample, values=np.log10(sample.values.clip(1e-300)))

    drawn, observed = between_atoms(rows.drawn), rows.observed and between_atoms(rows.observed)
    if drawn is None:
        return
    edges = _window(drawn, observed, support.lower, support.upper)
    is_positive = support.lower >= 0 and np.isinf(support.upper)
    if is_positive and edges[-1] > 25 * np.nanmedian(drawn.values):
        drawn, observed, name = logged(drawn), observed and logged(observed), f"log10 of {name}"
        edges = _window(drawn, observed, -np.inf, np.inf)

    def curve(y: Array, shares: Array) -> Array:
        shares = np.where(np.isnan(y), 0.0, shares)
        return np.asarray(shares.sum() * kernel_density(np.nan_to_num(y), edges, shares))

    top = _overlay(axes, middles(edges), curve, drawn, observed)
    axes.set(ylim=(0, top or axes.get_ylim()[1]), yticks=[])
    style.label(axes, x=name, y="density")


def _by_decision(axes: Axes, rows: Replicates) -> None:
    """The lower decision's times run to the left, so each side's area is its share."""

    def signed(sample: Sample) -> Sample:
        return replace(
            sample,
            values=np.select([sample.decisions == 1, sample.decisions == 0], [1, -1])
            * np.nan_to_num(sample.values),
        )

    edges = np.linspace(0, _window(rows.drawn, rows.observed, 0, np.inf)[-1], 257)

    def curve(y: Array, shares: Array) -> Array:
        lower, upper = (_of_positive(side, shares, edges) for side in (-y, y))
        return np.concatenate([lower[::-1], upper])

    x, observed = middles(edges), rows.observed and signed(rows.observed)
    _overlay(axes, np.r_[-x[::-1], x], curve, signed(rows.drawn), observed)
    axes.axvline(0, color=style.GREY, linewidth=0.6)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
    axes.set(ylim=(0, None), yticks=[])
    outcome = rows.outcome
    lower, upper = decision_names(outcome).values()
    sides = f"{outcome.decision} {lower} left, {upper} right"
    style.label(axes, x=f"{rows.name} ({sides})", y="density")


def _one_decision(axes: Axes, rows: Replicates, *, decision: float) -> None:
    """The times of one decision among several, whose area is its share."""

    def own(sample: Sample) -> Sample:
        return replace(sample, values=np.where(sample.decisions == decision, sample.values, 0))

    edges = np.linspace(0, _window(rows.drawn, rows.observed, 0, np.inf)[-1], 257)

    curve = partial(_of_positive, edges=edges)
    _overlay(axes, middles(edges), curve, own(rows.drawn), rows.observed and own(rows.observed))
    name = decision_names(rows.outcome)[decision]
    axes.set(ylim=(0, None))
    style.label(axes, x=f"{rows.name} ({rows.outcome.decision} {name})", y="density")


def _of_positive(y: Array, shares: Array, edges: Array) -> Array:
    """The density of the values above 0, whose area is their share."""
    own = shares * (y > 0)
    return np.asarray(own.sum() * kernel_density(abs(y), edges, own))


def _survival(axes: Axes, rows: Replicates) -> None:
    """The share above each value: by Kaplan and Meier's estimate, where that applies."""
    assert rows.observed
    if np.isnan(rows.recorded).all():
        return
    x = np.linspace(np.nanmin(rows.recorded), np.nanmax(rows.recorded), 300)

    def above(y: Array, shares: Array) -> Array:
        return np.asarray((y > x[:, None]) @ shares)

    _overlay(axes, x, above, rows.drawn, None)
    observed, name = None if rows.limits else kaplan_meier(rows, x), "observed (Kaplan-Meier)"
    if observed is None:
        observed = _curves(rows.observed, above).mean(axis=0)
        name = "observed" if rows.limits else "observed, censored rows filled in"
    axes.plot(x, observed, color=style.INK, linewidth=1.6, drawstyle="steps-post", label=name)
    axes.set_ylim(0, 1.02)
    style.label(axes, x=rows.name, y="share above")


def _bars(
    axes: Axes, rows: Replicates, x: Array, tally: Callable[[Sample], Array], width: float
) -> None:
    if rows.observed:
        heights = tally(rows.observed).mean(axis=0)
        axes.bar(x, heights, 0.85 * width, color="#D5D5D5", label="observed")
    marks.ranges(axes, x, tally(rows.drawn), PROB)
    axes.set_ylim(0, None)


def _shares(axes: Axes, rows: Replicates, levels: dict[float, str]) -> None:
    def tally(sample: Sample) -> Array:
        return np.stack([average(sample.values == k, sample.weights) for k in levels], axis=1)

    _bars(axes, rows, np.arange(len(levels)), tally, 0.8)
    style.name_ticks(axes, "x", levels.values())
    axes.set_xlim(-0.7, len(levels) - 0.3)
    style.label(axes, x=rows.name, y="share of rows")


def _categories(axes: Axes, rows: Replicates) -> None:
    _shares(axes, rows, level_names(rows.outcome))


def _atoms(axes: Axes, rows: Replicates) -> None:
    _shares(axes, rows, {x: f"exactly {label(x)}" for x in rows.outcome.family.support.atoms})


def _histogram(axes: Axes, rows: Replicates, edges: Array) -> None:
    """The last bin also holds whatever lies beyond it."""

    def tally(sample: Sample) -> Array:
        sets = replace(sample, values=per_trial(rows, sample).clip(max=edges[-1])).sets()
        return np.array([np.histogram(y, edges, weights=weights)[0] for y, weights in sets])

    _bars(axes, rows, middles(edges), tally, edges[1] - edges[0])


def _proportions(axes: Axes, rows: Replicates) -> None:
    assert rows.trials is not None
    steps = int(min(10, rows.trials.max()))
    _histogram(axes, rows, (np.arange(steps + 2) - 0.5) / steps)
    style.label(axes, x=f"{rows.name}, as a proportion of trials", y="rows")


def _rootogram(axes: Axes, rows: Replicates) -> None:
    window = _window(rows.drawn, rows.observed, 0, np.inf)
    low, high = np.floor(window[0]), np.ceil(window[-1])
    width = np.ceil((high - low + 1) / _MOST_BARS)
    _histogram(axes, rows, low - 0.5 + width * np.arange((high - low) // width + 2))
    top = axes.get_ylim()[1]
    axes.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    axes.set_ylim(0, top)
    axes.locator_params(axis="x", integer=True)
    name = f"{rows.name}, in bins of {width:g}" if width > 1 else rows.name
    style.label(axes, x=name, y="rows (square-root scale)")
