"""Figures of a check of an expression: a curve, intervals or quantiles, by its cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.checks.expression_check import Comparison
from stangen.analysis.checks.predictive_check import (
    PROB,
    PredictiveCheck,
    comparison_of,
    under_priors,
)
from stangen.analysis.options import Names, as_list, choice, level_text
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.plots import marks, style
from stangen.plots.arranging import MOST_PANELS, cell_title
from stangen.plots.check_histograms import histograms
from stangen.plots.selecting import chosen_levels, first_few
from stangen.posterior.summaries import interval

_KINDS = ("curve", "intervals", "quantiles", "histograms")
_FEWEST_ON_A_CURVE = 5
_MOST_COLOURS = 5
_MOST_NAMED = 40
_REPLICATED = f"replicated, {marks.percent(PROB)} interval"


@dataclass(frozen=True, eq=False)
class _Series:
    """Points of one colour in one panel. The statistics are (sets, points)."""

    x: Array
    drawn: Array
    observed: Array | None
    colour: str


def draw(check: PredictiveCheck, kind: str | None, only: Names, *, with_prior: bool) -> Figure:
    kind = "histograms" if kind is None and with_prior else kind
    if kind is not None:
        choice(kind, "kind", _KINDS)
    if with_prior and kind != "histograms":
        raise StangenError(
            "Only histograms show the prior too.",
            fix='Use kind="histograms", or draw stangen.prior_check(model, ...) apart.',
        )
    statistic = _usual_statistic(check, kind)
    found = _only(comparison_of(check, statistic), only)
    kind = kind or _usual_kind(found)
    notes = [f"Where {check.options.where}." if check.options.where else ""]
    history = f", {check.history}" if check.history else ""
    source = "prior and the posterior" if with_prior else check.kind.lower()
    notes += [f"Replicates are from the {source}{history}.", *found.cautions]
    if kind == "histograms":
        prior = comparison_of(under_priors(check), statistic) if with_prior else None
        return histograms(found, check.kind.lower(), prior, notes)
    middle = "Lines are their means" if found.is_truth else "Lines are their medians"
    notes += [f"{middle}." if kind == "curve" else "Dots are their medians."]
    notes += ["The observed value differs by draw, and has its interval." if found.varies else ""]
    if np.isnan(found.drawn).any():
        notes.append("A cell's interval is of the replicates that have rows in it.")
    if kind == "quantiles":
        return _quantiles(found, notes)
    if not found.levels:
        raise StangenError(f'kind="{kind}" runs along levels.', fix="Name them with by=.")
    return _along_levels(found, notes, is_curve=kind == "curve")


def _usual_statistic(check: PredictiveCheck, kind: str | None) -> str | list[float]:
    """For a check that named none."""
    if kind == "quantiles":
        return [0.1, 0.3, 0.5, 0.7, 0.9]
    scored = check.asked.spec.scored
    outcome = next((o for o in scored if check.options.outcome in o.columns), scored[0])
    is_count = (
        outcome.family.support.kind in ("binary", "count")
        or "trials" in outcome.additions
        or (outcome.decision is not None and check.options.outcome == outcome.decision)
    )
    return "sum" if kind == "histograms" and is_count else "mean"


def _usual_kind(found: Comparison) -> str:
    if _curve_axis(found):
        return "curve"
    if len(found.statistics) > 1 and all(s.probability is not None for s in found.statistics):
        return "quantiles"
    return "intervals" if found.levels else "histograms"


def _curve_axis(found: Comparison) -> str | None:
    long = [name for name in found.ordered if len(found.levels[name]) >= _FEWEST_ON_A_CURVE]
    return max(long, key=lambda name: len(found.levels[name]), default=None)


def _only(found: Comparison, only: Names) -> Comparison:
    if not (wanted := as_list(only)):
        return found
    name = next(iter(found.levels), "")
    known = {level_text(level): level for level in found.levels.get(name, ())}
    levels = list(chosen_levels(known, name, wanted).values())
    at = [i for level in levels for i, cell in enumerate(found.cells) if cell[0] == level]
    return replace(
        found,
        levels=found.levels | {name: levels},
        cells=[found.cells[place] for place in at],
        drawn=found.drawn[:, at],
        observed=None if found.observed is None else found.observed[:, at],
        rows=None if found.rows is None else found.rows[:, at],
    )


def _arranged(
    found: Comparison, names: Sequence[str]
) -> tuple[str | None, dict[str, dict[int, list[int]]]]:
    """The name that colours, if one has few levels; and by panel and colour, the cells' places."""
    colour = next((name for name in names if len(found.levels[name]) <= _MOST_COLOURS), None)
    facets = [name for name in names if name != colour]
    ranks = {name: {x: i for i, x in enumerate(found.levels[name])} for name in names}
    cells = [dict(zip(found.levels, cell, strict=True)) for cell in found.cells]
    order = sorted(range(len(cells)), key=lambda at: [ranks[n][cells[at][n]] for n in facets])
    panels: dict[str, dict[int, list[int]]] = {}
    for at in order:
        title = cell_title({name: cells[at][name] for name in facets})
        shade = ranks[colour][cells[at][colour]] if colour else 0
        panels.setdefault(title, {}).setdefault(shade, []).append(at)
    return colour, panels


def _along_levels(found: Comparison, notes: list[str], *, is_curve: bool) -> Figure:
    along = next(iter(found.levels))
    along = (_curve_axis(found) or along) if is_curve else along
    levels, position = found.levels[along], list(found.levels).index(along)
    amounts = [found.middles[along][x] for x in levels] if along in found.middles else levels
    is_scaled = is_curve and all(isinstance(x, int | float) for x in amounts)
    places = dict(zip(levels, amounts if is_scaled else range(len(levels)), strict=True))
    colour, facets = _arranged(found, [name for name in found.levels if name != along])
    facets, note = first_few(facets, max(1, MOST_PANELS // len(found.statistics)), "panels")
    panels = [(k, title) for k in range(len(found.statistics)) for title in facets]
    is_wide = not is_curve and len(levels) > 12
    several = len(found.statistics) > 1
    figure, axes = style.grid(
        len(panels),
        columns=1 if is_wide else len(facets) if several and 1 < len(facets) <= 4 else None,
        size=(7.0, 2.6) if is_wide else _size(len(panels)),
        sharex=True,
        sharey=not several,
    )
    shades = len(found.levels[colour]) if colour else 1
    for panel, (k, title) in zip(axes, panels, strict=True):
        for shade, at in facets[title].items():
            x = np.array([places[found.cells[cell][position]] for cell in at], dtype=float)
            order = np.array(at)[np.argsort(x)]
            aside = 0 if is_curve else min(0.2, 0.7 / shades) * (shade - (shades - 1) / 2)
            observed = None if found.observed is None else found.observed[:, order, k]
            series = _Series(
                np.sort(x) + aside, found.drawn[:, order, k], observed, style.colour(shade)
            )
            if is_curve:
                _band(panel, series, through_means=found.is_truth)
            else:
                _ranges(panel, series)
        if not is_scaled:
            _name_levels(panel, levels)
        else:
            is_whole = all(isinstance(level, int) for level in levels)
            panel.locator_params(axis="x", nbins=8 if len(panels) == 1 else 5, integer=is_whole)
        heading = [found.statistics[k].name] if several else []
        style.label(panel, title=", ".join([*heading, *filter(None, [title])]) or None)
    y = found.text if several else found.title_of(found.statistics[0])
    marks.outer_labels(
        axes, f"{along}, in bins" if is_scaled and along in found.middles else along, y
    )
    _key(axes[0], found, colour, is_curve=is_curve)
    return style.finish(figure, *notes, note)


def _size(panels: int) -> tuple[float, float] | None:
    return (3.0, 2.6) if 1 < panels <= 6 else None


def _name_levels(axes: Axes, levels: list[Any]) -> None:
    names = [level_text(level) for level in levels]
    if len(names) <= _MOST_NAMED:
        style.name_ticks(axes, "x", names)
        if max(map(len, names)) <= 3:
            axes.set_xticks(range(len(names)), map(style.plain, names), rotation=0, ha="center")
    else:
        named = range(0, len(names), math.ceil(len(names) / 10))
        axes.set_xticks(named, [style.plain(names[place]) for place in named])
    axes.set_xlim(-0.6, len(names) - 0.4)


def _quantiles(found: Comparison, notes: list[str]) -> Figure:
    shares = np.array([s.probability for s in found.statistics], dtype=float)
    if np.isnan(shares).any():
        raise StangenError(
            'kind="quantiles" draws quantiles, and this check has other statistics.',
            fix="Ask for statistic=[0.1, 0.5, 0.9], or choose another kind.",
        )
    order = np.argsort(shares)
    colour, facets = _arranged(found, list(found.levels))
    facets, note = first_few(facets, MOST_PANELS, "panels")
    figure, axes = style.grid(len(facets), size=_size(len(facets)), sharex=True, sharey=True)
    shades = len(found.levels[colour]) if colour else 1
    step = min(0.03, np.diff(np.unique(shares)).min(initial=1) / (shades + 1))
    for panel, (title, cells) in zip(axes, facets.items(), strict=True):
        for shade, (at,) in cells.items():
            x = shares[order] + step * (shade - (shades - 1) / 2)
            observed = None if found.observed is None else found.observed[:, at, order]
            series = _Series(x, found.drawn[:, at, order], observed, style.colour(shade))
            panel.plot(x, interval(series.drawn, PROB)[1], color=series.colour, linewidth=0.8)
            _ranges(panel, series)
        if len(shares) <= 7:
            panel.set_xticks(shares[order], [f"{share:g}" for share in shares[order]])
        panel.margins(x=0.08)
        style.label(panel, title=title or None)
    marks.outer_labels(axes, "quantile", found.text)
    _key(axes[0], found, colour, is_curve=False)
    return style.finish(figure, *notes, note)


def _ranges(axes: Axes, series: _Series) -> None:
    lower, middle, upper = interval(series.drawn, PROB)
    x, is_few = series.x, len(series.x) <= 30
    axes.vlines(x, lower, upper, color=series.colour, alpha=0.4, linewidth=4 if is_few else 1.6)
    axes.plot(x, middle, "o", color=series.colour, markersize=4 if is_few else 2)
    if series.observed is not None:
        lower, middle, upper = interval(series.observed, PROB)
        axes.vlines(x, lower, upper, color=style.INK, linewidth=0.7, zorder=3)
        size = 5.5 if is_few else 3
        axes.plot(x, middle, "x", color=style.INK, markersize=size, zorder=4, gid="observed")


def _band(axes: Axes, series: _Series, *, through_means: bool) -> None:
    """The medians of a share of few rows would make a staircase."""
    lower, middle, upper = interval(series.drawn, PROB)
    if through_means:
        middle = np.ma.masked_invalid(series.drawn).mean(axis=0).filled(np.nan)
    x, colour = series.x, series.colour
    axes.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0)
    axes.plot(x, middle, color=colour, linewidth=1.4)
    if series.observed is not None:
        lower, middle, upper = interval(series.observed, PROB)
        axes.vlines(x, lower, upper, color=style.INK, linewidth=0.6, zorder=3)
        look: dict[str, Any] = {"markerfacecolor": colour, "color": style.INK, "mew": 0.6}
        axes.plot(x, middle, "o", ms=4.5 if len(x) <= 30 else 3, zorder=4, gid="observed", **look)


def _key(axes: Axes, found: Comparison, colour: str | None, *, is_curve: bool) -> None:
    """Entries for the legend: what each mark means, and then each colour."""
    neutral = style.GREY if colour else style.BLUE
    if found.observed is not None:
        look: dict[str, Any] = {"color": style.INK, "mfc": neutral, "mew": 0.6 if is_curve else 1}
        axes.plot([], [], "o" if is_curve else "x", ms=4.5, label="observed", **look)
    axes.plot([], [], "-" if is_curve else "o", color=neutral, ms=4, label=_REPLICATED)
    for shade, level in enumerate(found.levels[colour] if colour else ()):
        axes.plot([], [], "s", color=style.colour(shade), label=cell_title({str(colour): level}))
