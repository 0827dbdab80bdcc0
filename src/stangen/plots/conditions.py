"""Adjusted means and their contrasts, as points within intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from stangen.analysis.answers import Answer
from stangen.analysis.means import contrasts
from stangen.analysis.means.averaging import adjusted_means
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import Names
from stangen.ir.arrays import Array
from stangen.plots import marks, style
from stangen.plots.arranging import MOST_COLOURS, Arrangement, places_along
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.summaries import check_prob, interval

_MOST_PLACES = 60
_MOST_NAMED = 12
"""Numbers with more values than this get an axis of numbers."""


def means(
    fit: FittedModel,
    expression: str,
    *,
    between: Names = None,
    levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    over: str = "rows",
    data: object = None,
    groups: str = "known",
    free: bool = False,
    fixed: Names = None,
    prob: float = 0.95,
    seed: int | None = 1,
) -> Figure:
    """The table of `Fit.means`, with its first column along the axis.

    The next column, or an ordinal or nominal outcome's levels, takes the colours, and any others
    take panels.

    Parameters
    ----------
    fit
        A fitted model.
    expression
        An outcome, parameter, definition or state, or any expression of them.
    between
        One or more columns or states. Every row is set to each of their levels in turn.
    levels
        The values of `between`; for several columns, a dict of such lists.
    by
        One or more columns, within whose levels the rows are averaged apart.
    at
        Columns or states, each with the value to hold it at, or a list of values.
    over
        "rows" averages the rows, and "cells" counts each combination of factors once.
    data
        The rows to average over. By default, the fitted ones.
    groups
        "known", "new" or "none", as in `Fit.predict`.
    free
        Outcomes that predict the expression or feed its states follow the model.
    fixed
        Columns or outcomes to keep as recorded, where they would follow others or be refused.
    prob
        The share of the posterior in each central interval.
    seed
        Makes new groups, and any expectation that is simulated, repeatable.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.means(fit, "rt", between=["cond", "block"])
    """
    check_prob(prob)
    options = MeanOptions.among(locals())
    answer = adjusted_means(fit, options)
    labels = answer.labels
    along, others = list(labels)[:1], list(labels)[1:]
    arrangement = _arranged(answer, others)
    places, names = places_along(labels, along)
    is_scale = len(names) > _MOST_NAMED and labels[along[0]].dtype.kind in "iuf"
    figure, axes = arrangement.grid()
    for series in arrangement.series():
        panel, colour = axes[series.panel], style.colour(series.shade)
        if is_scale:
            x = labels[along[0]].to_numpy(float)[series.at]
            _points(panel, x, answer.flat[:, series.at], prob, colour, series.name, size=2.5)
        else:
            shown = series.at[places[series.at] < _MOST_PLACES]
            x = places[shown] + arrangement.shift(series)
            _points(panel, x, answer.flat[:, shown], prob, colour, series.name)
    if not is_scale:
        for panel in axes:
            style.name_ticks(panel, "x", names[:_MOST_PLACES])
            panel.set_xlim(-0.6, min(len(names), _MOST_PLACES) - 0.4)
        if len(names) > 20:
            figure.set_figwidth(max(figure.get_figwidth(), 0.16 * min(len(names), _MOST_PLACES)))
    marks.outer_labels(axes, ":".join(along), answer.name)
    return _finished(figure, answer, arrangement, prob, 0 if is_scale else len(names))


def contrast(
    fit: FittedModel,
    expression: str,
    *,
    between: str | Sequence[str],
    compare: str = "difference",
    levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    over: str = "rows",
    data: object = None,
    groups: str = "known",
    free: bool = False,
    fixed: Names = None,
    prob: float = 0.95,
    seed: int | None = 1,
) -> Figure:
    """The table of `Fit.contrast`, one result to a line, beside the value of no effect.

    Ratios are on a logarithmic axis.

    Parameters
    ----------
    fit
        A fitted model.
    expression
        An outcome, parameter, definition or state, or any expression of them.
    between
        One or more columns or states. Every row is set to each of their levels in turn.
    compare
        "difference", "ratio" or "odds_ratio".
    levels
        The values of `between`; for several columns, a dict of such lists.
    by
        One or more columns, within whose levels the rows are averaged apart.
    at
        Columns or states, each with the value to hold it at, or a list of values.
    over
        "rows" averages the rows, and "cells" counts each combination of factors once.
    data
        The rows to average over. By default, the fitted ones.
    groups
        "known", "new" or "none", as in `Fit.predict`.
    free
        Outcomes that predict the expression or feed its states follow the model.
    fixed
        Columns or outcomes to keep as recorded, where they would follow others or be refused.
    prob
        The share of the posterior in each central interval.
    seed
        Makes new groups, and any expectation that is simulated, repeatable.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.contrast(fit, "rt", between="cond", compare="ratio", by="block")
    """
    check_prob(prob)
    options = MeanOptions.among(locals())
    answer = contrasts.contrast(fit, options, compare)
    labels = answer.labels
    names = list(labels)
    if len(answer.axes[0].levels) == 1:
        # One contrast is a title, and the lines are for what varies.
        names = [*names[1:], names[0]]
    first, arrangement = names[0], _arranged(answer, names[1:])
    places, names = places_along(labels, [first])
    lines = min(len(names), _MOST_PLACES)
    height = 1.3 + lines * max(0.3 if lines <= 12 else 0.15, 0.16 * len(arrangement.colours))
    figure, axes = arrangement.grid((4.8 if len(arrangement.panels) == 1 else 2.9, height))
    for series in arrangement.series():
        shown = series.at[places[series.at] < _MOST_PLACES]
        y, colour = places[shown] + arrangement.shift(series), style.colour(series.shade)
        draws = answer.flat[:, shown]
        _points(axes[series.panel], y, draws, prob, colour, series.name, is_upright=False)
    for panel in axes:
        panel.axvline(answer.null or 0, color=style.GREY, linewidth=0.8, linestyle="--", zorder=0)
        style.name_ticks(panel, "y", names[:_MOST_PLACES])
        panel.set_ylim(lines - 0.4, -0.6)
        if compare != "difference":
            _ratio_axis(panel)
    marks.outer_labels(axes, answer.name, None if first == "contrast" else first)
    return _finished(figure, answer, arrangement, prob, len(names))


def _arranged(answer: Answer, names: list[str]) -> Arrangement:
    """An outcome's levels, or else the first label that has few enough, take the colours."""
    labels = answer.labels
    preferred = [
        *(name for name in names if name == labels.columns[-1] and answer.has_levels),
        *names,
    ]
    colour = [name for name in preferred if 1 < labels[name].nunique() <= MOST_COLOURS][:1]
    return Arrangement.of(labels, colour, [name for name in names if name not in colour])


def _points(
    axes: Axes,
    places: Array,
    draws: Array,
    prob: float,
    colour: str,
    name: str | None,
    *,
    size: float = 5,
    is_upright: bool = True,
) -> None:
    lower, _, upper = interval(draws, prob)
    lines, centres = axes.vlines if is_upright else axes.hlines, draws.mean(axis=0)
    lines(places, lower, upper, color=colour, linewidth=0.3 * size)
    x, y = (places, centres) if is_upright else (centres, places)
    axes.plot(x, y, "o", color=colour, markersize=size, label=name, gid="means")


def _ratio_axis(axes: Axes) -> None:
    """Logarithmic, so that a ratio and its inverse lie equally far from 1."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1.0, 2.0, 5.0) if high / low < 200 else (1.0,)
    axes.xaxis.set_major_locator(MaxNLocator(5) if high / low < 6 else LogLocator(subs=steps))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _finished(
    figure: Figure, answer: Answer, arrangement: Arrangement, prob: float, places: int
) -> Figure:
    cut = f"The first {_MOST_PLACES} of {places:,} levels." if places > _MOST_PLACES else ""
    caption = f"{answer.scale} Posterior means and {marks.percent(prob)} intervals."
    return style.finish(
        figure, caption, cut, arrangement.note, legend_title=arrangement.legend_title
    )
