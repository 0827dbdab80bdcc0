"""Fitted means along a column, over the data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.curve_means import Observed, curve_means, positions
from stangen.analysis.mean_options import MeanOptions
from stangen.analysis.options import Names, as_list, require_count
from stangen.analysis.quantities import outcome_mean, outcomes_named
from stangen.analysis.replication import level_names
from stangen.analysis.rows import some_draws
from stangen.analysis.splitting import bins_of, cells
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.writing import written
from stangen.plots import marks, style
from stangen.plots.arranging import MOST_COLOURS, MOST_PANELS
from stangen.plots.selecting import first_panels
from stangen.plots.swept_curves import expression_curves, value_curves
from stangen.posterior.fitted_model import FittedModel, WithTable, require_fit
from stangen.posterior.summaries import check_prob, interval

_CENSORED_MARKERS = {0: "o", 1: "^", -1: "v", 2: "d"}


def curves(
    fit: WithTable,
    x: str,
    *,
    expression: str | None = None,
    values: Mapping[str, Any] | None = None,
    by: Names = None,
    color: Names = None,
    only: Names = None,
    outcome: str | None = None,
    at: Mapping[str, Any] | None = None,
    over: str = "rows",
    groups: str | None = None,
    free: bool = False,
    fixed: Names = None,
    smooth: bool = True,
    bins: int = 8,
    prob: float = 0.95,
    draws: int = 400,
    seed: int | None = 1,
) -> Figure:
    """The fitted mean and its interval along `x`, over the data.

    A curve sets `x` to each value on all of its rows and averages them. Other predictors stay as
    recorded, unless the table shows them to be computed from `x`. The caption says what was done.
    With `expression`, `values` or an option of `Fit.means`, the curve is that method's table, and
    is drawn without the data.

    Parameters
    ----------
    fit
        A fitted model; or with `values`, a model that has a table.
    x
        A column or a state. Over the data it may be any expression, at its posterior mean.
    expression
        What to draw in place of the outcome: a parameter, definition, state or any expression.
    values
        Parameters' values to draw from, with no fit. A list gives a curve for each: the first
        list takes the colours, and any others take panels.
    by
        One or more columns, with a panel for each level.
    color
        One or more columns, with a curve for each level.
    only
        The levels of `by` to draw. By default, the first 24.
    outcome
        The outcome's name, or its left side as written, such as "log(rt)". By default, the first.
    at
        Columns or states, each with the value to hold it at, or a list of values. A list for `x`
        gives the curve's points.
    over
        "rows" averages the rows, and "cells" counts each combination of factors once.
    groups
        "known", "new" or "none". By default "known", or "none" with `values`.
    free
        Outcomes that predict the expression or feed its states follow the model.
    fixed
        With `free`, the columns to keep as recorded.
    smooth
        If False, the fitted rows' means are averaged in the same bins as the data. So they are
        where `x` cannot be set, as when the model does not read it on its own row.
    bins
        How many bins of `x` the data's shares, and binned means, are taken in.
    prob
        The share of the posterior in the central interval.
    draws
        How many posterior draws to use.
    seed
        Makes new groups, and anything that is simulated, repeatable.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.curves(fit, "soa", by="subject", color="block")
    >>> stangen.plots.curves(model, "soa", values={"lapse": [0, 0.1], "noise": 50})
    """
    if not isinstance(getattr(fit, "compiled", None), Compiled):
        require_fit(fit)
    if values is None and not isinstance(fit, FittedModel):
        raise StangenError(
            "This needs a fit, or values for the model's parameters.",
            fix='Pass what model.fit() gives, or values={"bias": [0, 1]}.',
        )
    if expression is not None and outcome is not None:
        raise StangenError("Both expression and outcome say what to draw.", fix="Give one.")
    is_plain = all(x is None for x in (expression, values, at, groups, fixed))
    if is_plain and over == "rows" and not free:
        few, bins = some_draws(require_fit(fit), draws), require_count(bins, "bins")
        return _over_data(few, x, by, color, only, outcome, bins, prob, smooth=smooth)
    if values is not None and groups not in (None, "none"):
        raise StangenError(
            "Given values draw the typical group, which has no effects of its own.",
            fix="Leave out groups=.",
        )
    if expression is None:
        chosen = outcomes_named(fit.compiled.spec, outcome)[0]
        expression = outcome_mean(fit.compiled.layout, chosen, outcome).text
        if "trials" in chosen.additions and chosen.response == ex.Column(chosen.name):
            expression = written(ex.call("/", chosen.response, chosen.additions["trials"]))
    options = MeanOptions(
        expression=expression, by=[*as_list(by), *as_list(color)], at=at, over=over,
        groups=groups or ("known" if values is None else "none"), free=free, fixed=fixed, seed=seed,
    )  # fmt: skip
    if values is not None:
        return value_curves(fit, values, options, x, as_list(color), only, smooth=smooth)
    check_prob(prob)
    few = some_draws(require_fit(fit), draws)
    return expression_curves(few, options, x, as_list(color), only, smooth=smooth, prob=prob)


def _over_data(
    fit: FittedModel,
    x: str,
    by: Names,
    color: Names,
    only: Names,
    outcome: str | None,
    bins: int,
    prob: float,
    *,
    smooth: bool,
) -> Figure:
    across, ticks = positions(fit, x)
    chosen, frame = outcomes_named(fit.compiled.spec, outcome)[0], fit.data
    if own := {x, *as_list(by), *as_list(color)} & {*chosen.columns}:
        name = min(own)
        raise StangenError(
            f"A curve is the mean over all values of '{name}', so it cannot be split by them.",
            fix=f'Compare its levels in simulated data: fit.check(by="{name}")',
        )
    data = Observed.of(fit, chosen, outcome, across)
    if len(data.values) > 1:
        # The outcome's levels take the colours.
        by, color = [*as_list(by), *as_list(color)], None
    usable = (data.weights > 0) & np.isfinite(across)
    if not usable.any():
        raise StangenError(f"'{x}' is missing on every fitted row.", fix="Name another column.")
    panels, note = first_panels(cells(frame, by, usable), by, only, MOST_PANELS)
    colours = _colours(frame, color, usable)
    parts = {
        (panel, shade): at
        for panel, rows in enumerate(panels.values())
        for shade, others in enumerate(colours.values())
        if (at := np.intersect1d(rows, others)).size
    }
    binned = [bins_of(across, at, len(ticks) or bins) for at in parts.values()]
    found = curve_means(data, x, [*parts.values()], binned, smooth=smooth, has_levels=bool(ticks))
    if not any(np.isfinite(means).all(axis=1).any() for _, means in found.lines):
        raise StangenError(f"'{data.outcome.name}' has no finite mean.", fix="Use the check plot.")

    size = (1.55, 1.45) if len(panels) > 9 else (2.6, 2.2) if len(panels) > 1 else None
    columns = 6 if len(panels) > 12 else None
    figure, axes = style.grid(len(panels), columns=columns, size=size, sharex=True, sharey=True)
    names = list(level_names(data.outcome).values() if len(data.values) > 1 else colours)
    for ((panel, shade), at), own_bins, (grid, means) in zip(
        parts.items(), binned, found.lines, strict=True
    ):
        for level, drawn in enumerate(means):
            number = shade + level
            colour, text = style.colour(number), names[number] or None
            shift = 0.5 * (number - (len(names) - 1) / 2) / len(names) if ticks else 0.0
            if ticks or grid.size == 1:
                _estimates(axes[panel], grid + shift, drawn, prob, colour, text)
            else:
                marks.band(axes[panel], grid, drawn, prob, colour, text)
            _points(axes[panel], data, level, at, own_bins, shift, colour, found.is_smooth)
    for axis, title in zip(axes, panels, strict=True):
        style.label(axis, title=title or None)
        if ticks:
            style.name_ticks(axis, "x", ticks)
            axis.set_xlim(-0.6, len(ticks) - 0.4)
        elif (data.x[np.isfinite(data.x)] % 1 == 0).all():
            axis.locator_params(axis="x", integer=True)
    marks.outer_labels(axes, x, _quantity(data))
    title = data.outcome.name if len(data.values) > 1 else ":".join(as_list(color))
    censored = "Triangles and diamonds are censored." if data.censoring.any() else ""
    caption = f"{found.caption}; {marks.percent(prob)} interval."
    return style.finish(figure, caption, censored, note, legend_title=title or None)


def _colours(frame: pd.DataFrame, color: Names, usable: Array) -> dict[str, Array]:
    found = cells(frame, color, usable)
    if len(found) > MOST_COLOURS:
        raise StangenError(
            f"'{':'.join(as_list(color))}' has {len(found):,} levels, and only {MOST_COLOURS} "
            "colours can be told apart.",
            fix="Pass it as by, for a panel each.",
        )
    return found


def _quantity(data: Observed) -> str:
    name = written(data.mean.expr)
    if data.outcome.family.support.kind == "binary":
        return f"share of {name} = {level_names(data.outcome)[1]}"
    return f"proportion ({name})" if data.is_share else name


def _estimates(
    axes: Axes, x: Array, draws: Array, prob: float, colour: str, text: str | None
) -> None:
    lower, _, upper = interval(draws, prob)
    axes.vlines(x, lower, upper, color=colour, linewidth=6, alpha=0.35)
    axes.plot(x, draws.mean(axis=0), "_", color=colour, markersize=12, mew=1.6, label=text)


def _points(
    axes: Axes,
    data: Observed,
    level: int,
    at: Array,
    bins: list[Array],
    shift: float,
    colour: str,
    is_smooth: bool,
) -> None:
    """The rows themselves, unless they are shares; and their means wherever those are the guide."""
    x, y, censoring = data.x[at] + shift, data.values[level, at], data.censoring[at]
    has_means = data.is_share or not (is_smooth or censoring.any())
    if not data.is_share:
        alpha = float(np.clip(8 / np.sqrt(at.size), 0.08, 0.85)) * (0.4 if has_means else 1)
        for kind, marker in _CENSORED_MARKERS.items():
            if (mine := censoring == kind).any():
                look = {"mfc": "none", "mew": 0.8, "ms": 4} if kind else {"mew": 0, "ms": 3.2}
                (dots,) = axes.plot(x[mine], y[mine], marker, color=colour, alpha=alpha)
                dots.set(rasterized=at.size > 2000, gid="rows", **look)
    if has_means:
        centres, means = data.in_bins(data.x + shift, bins), data.means_in_bins(level, bins)
        axes.plot(centres, means, "o", color=colour, ms=4.5, mec="white", mew=0.5, gid="means")
