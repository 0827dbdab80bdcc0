"""The marks that several figures are made of."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from stangen.errors import listing
from stangen.ir.arrays import Array
from stangen.plots import style
from stangen.posterior.summaries import interval

_MOST_NAMED, _FEW_NAMED = 45, 8


def percent(prob: float) -> str:
    return f"{100 * prob:g}%"


def band(axes: Axes, x: Array, draws: Array, prob: float, colour: str, label: str | None) -> None:
    """The mean of (draws, points) as a line, within its interval."""
    lower, _, upper = interval(draws, prob)
    axes.fill_between(x, lower, upper, color=colour, alpha=0.22, linewidth=0)
    axes.plot(x, draws.mean(axis=0), color=colour, linewidth=1.4, label=label)


def ranges(axes: Axes, x: Array, draws: Array, prob: float, colour: str | None = None) -> None:
    """The median and interval of replicated (draws, points)."""
    lower, middle, upper = interval(draws, prob)
    width = 2.2 if len(x) <= 30 else 1.2
    shade, alpha = (colour, 0.55) if colour else (style.SKY, None)
    axes.vlines(x, lower, upper, color=shade, alpha=alpha, linewidth=width, zorder=2)
    label = f"replicated, {percent(prob)} interval"
    axes.plot(x, middle, "o", color=colour or style.BLUE, ms=1.7 * width, label=label, zorder=3)


def by_level(
    axes: Axes, names: Sequence[str], drawn: Array, observed: Sequence[float] | None, prob: float
) -> None:
    """A statistic's replicated (draws, levels), and its observed values."""
    x, is_named = np.arange(len(names)), len(names) <= _MOST_NAMED
    ranges(axes, x, drawn, prob)
    if observed is not None:
        size = 4.5 if is_named else 3
        axes.plot(x, observed, "x", color=style.INK, ms=size, label="observed", zorder=4)
    axes.set_xlim(-0.6, len(names) - 0.4)
    if is_named:
        style.name_ticks(axes, "x", names)
    else:
        named = x[:: math.ceil(len(names) / _FEW_NAMED)]
        axes.set_xticks(named, [style.plain(names[place]) for place in named])


def truth(axes: Axes, x: Array, y: Array, *, is_dense: bool) -> None:
    if np.isfinite(x + y).any():
        size, width = (2.5, 0.6) if is_dense else (5, 1.2)
        axes.plot(x, y, "x", color=style.RED, ms=size, mew=width, zorder=4, label="true value")


def no_truth(names: Sequence[str]) -> str:
    return f"No true value is known for {listing(names)}." if names else ""


def outer_labels(axes: Sequence[Axes], x: object, y: object) -> None:
    """Labels the panels at the bottom and on the left of a grid."""
    places = [panel.get_subplotspec() for panel in axes]
    for number, (panel, place) in enumerate(zip(axes, places, strict=True)):
        assert place
        is_lowest = number + place.get_gridspec().ncols >= len(axes)
        style.label(panel, x=x if is_lowest else None, y=y if place.is_first_col() else None)
