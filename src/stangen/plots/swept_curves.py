"""The curve of any expression along a column or state: from a fit, or from given values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from stangen.analysis.answers import Answer
from stangen.analysis.mean_options import MeanOptions
from stangen.analysis.options import Names, as_list
from stangen.analysis.sweeps import sweep, sweep_values
from stangen.plots import marks, style
from stangen.plots.arranging import Arrangement, places_along
from stangen.posterior.fitted_model import FittedModel, WithTable
from stangen.posterior.summaries import interval


def expression_curves(
    fit: FittedModel,
    options: MeanOptions,
    x: str,
    color: list[str],
    only: Names,
    *,
    smooth: bool,
    prob: float,
) -> Figure:
    """The question's `by` holds the columns of the panels and of the colours."""
    return _draw(sweep(fit, options, x, smooth=smooth), options, x, color, only, prob)


def value_curves(
    model: WithTable,
    values: Mapping[str, Any],
    options: MeanOptions,
    x: str,
    color: list[str],
    only: Names,
    *,
    smooth: bool,
) -> Figure:
    found = sweep_values(model.compiled, model.data, values, options, x, smooth=smooth)
    return _draw(found, options, x, color, only, None)


def _draw(
    answer: Answer, options: MeanOptions, x: str, color: list[str], only: Names, prob: float | None
) -> Figure:
    """With no `prob`, there is one draw and so no interval."""
    labels, draws = answer.labels, answer.flat
    others = [name for name in labels if name != x]
    if answer.has_levels:
        color = others[-1:]
    elif not color:
        color = [name for name in others if name not in as_list(options.by)][:1]
    color = [name if name in labels else f"{name} (recorded)" for name in color]
    arrangement = Arrangement.of(labels, color, [n for n in others if n not in color], only)
    is_number = labels[x].dtype.kind in "iuf"
    places, ticks = (labels[x].to_numpy(float), []) if is_number else places_along(labels, [x])
    figure, axes = arrangement.grid()
    for series in arrangement.series():
        panel, colour = axes[series.panel], style.colour(series.shade)
        at = series.at[np.argsort(places[series.at])]
        if ticks or at.size == 1:
            where = places[at] + (arrangement.shift(series) if ticks else 0)
            panel.plot(where, draws[:, at].mean(axis=0), "o", color=colour, label=series.name)
            if prob:
                lower, _, upper = interval(draws[:, at], prob)
                panel.vlines(where, lower, upper, color=colour, linewidth=1.5)
        elif prob:
            marks.band(panel, places[at], draws[:, at], prob, colour, series.name)
        else:
            panel.plot(places[at], draws[0, at], color=colour, linewidth=1.4, label=series.name)
    for panel in axes:
        if ticks:
            style.name_ticks(panel, "x", ticks)
            panel.set_xlim(-0.6, len(ticks) - 0.4)
        elif (places % 1 == 0).all():
            panel.locator_params(axis="x", integer=True)
    marks.outer_labels(axes, x, answer.name)
    spread = f"Posterior mean and {marks.percent(prob)} interval." if prob else "No data is fitted."
    notes = (answer.scale, spread, arrangement.note)
    return style.finish(figure, *notes, legend_title=arrangement.legend_title)
