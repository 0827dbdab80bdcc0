"""Means along a column or a state, over the data: from a fit, or from given values."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.curves.given_values import GivenValues
from stangen.analysis.curves.recorded import Recorded
from stangen.analysis.curves.sweeps import Curves, Sweep, read_sweep
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import Names, as_list
from stangen.analysis.quantities import outcome_mean, outcomes_named
from stangen.analysis.rows.prediction_rows import some_draws
from stangen.analysis.rows.weights import cell_means
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.plots import marks, style
from stangen.plots.arranging import MOST_PANELS, Arrangement
from stangen.plots.selecting import first_panels
from stangen.posterior.fitted_model import FittedModel, WithTable, require_fit
from stangen.posterior.summaries import check_prob, interval

_CENSORED_MARKERS = {0: "o", 1: "^", -1: "v", 2: "d"}


@runtime_checkable
class _Model(Protocol):
    def with_levels(self, levels: Mapping[str, Sequence[Any]] | None) -> WithTable: ...


def curves(
    fit: WithTable,
    x: str,
    *,
    expression: str | None = None,
    values: Mapping[str, Any] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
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
    bins: int | None = None,
    prob: float = 0.95,
    draws: int = 400,
    seed: int | None = 1,
) -> Figure:
    """The fitted mean and its interval along `x`, over the data.

    A curve is the table of `Fit.means`, with `x` set to each of many values. Other predictors stay
    as recorded, unless the table shows them to be computed from `x`. The data is drawn wherever it
    gives the same quantity, with the same weights. The caption says what was done.

    Parameters
    ----------
    fit
        A fitted model; or with `values`, a model that has a table.
    x
        A column, a state, or any expression of them. Rows are placed at its posterior mean.
    expression
        What to draw in place of the outcome: a parameter, definition, state or any expression.
    values
        Parameters' values to draw from, with no fit. A list gives a curve for each: the first
        list takes the colours, and any others take panels.
    levels
        With `values`, the levels of each categorical or ordinal outcome that the table lacks.
    by
        One or more columns, with a panel for each level.
    color
        One or more columns, with a curve for each level.
    only
        The levels of `by` to draw. By default, the first 24.
    outcome
        The outcome's name, or its left side as written, such as "log(rt)". By default, the first.
        One that has trials is drawn as a proportion.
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
        The columns to keep as recorded.
    smooth
        If False, the fitted rows' means are averaged in the same bins as the data. So they are
        where the model does not read `x` on its own row, or where `x` also feeds a state or
        an outcome that stays as recorded.
    bins
        How many bins of `x` the data's shares, and binned means, are taken in. By default 8; or
        where no data is drawn and `x` is a whole number, one for each value.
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
    fit = _subject(fit, values, levels, groups)
    check_prob(prob)
    if expression is not None and outcome is not None:
        raise StangenError("Both expression and outcome say what to draw.", fix="Give one.")
    if groups is None:
        groups = "known" if values is None else "none"
    if expression is None and not free:
        fixed = [*as_list(fixed), *_partners_read(fit.compiled.spec, outcome)]
    options = MeanOptions(
        expression=_outcome_text(fit.compiled, outcome) if expression is None else expression,
        by=[*as_list(by), *as_list(color)],
        at=at,
        over=over,
        groups=groups,
        free=free,
        fixed=fixed,
        seed=seed,
    )
    given = None if values is None else GivenValues.read(fit.compiled, fit.data, values)
    if given:
        sweep = given.sweep(options, x, smooth=smooth, bins=bins)
    else:
        few = some_draws(require_fit(fit), draws)
        sweep = read_sweep(few, options, x, smooth=smooth, bins=bins)

    by, color = as_list(by), as_list(color)
    if sweep.averaging.quantity.levels:
        # The outcome's levels take the colours.
        by, color = [*by, *color], []
    note = ""
    if by:
        panels, note = first_panels(sweep.parts_by(by), by, only, MOST_PANELS)
        sweep = sweep.of_parts(np.concatenate(list(panels.values())))
    found = given.curves(sweep) if given else sweep.curves()
    arrangement = _arranged(sweep, found, by, color, only)
    return _draw(sweep, found, arrangement, None if given else prob, note)


def _subject(
    fit: WithTable, values: object, levels: Mapping[str, Sequence[Any]] | None, groups: str | None
) -> WithTable:
    """The fit or model to draw, once the options are found to suit it."""
    if not isinstance(getattr(fit, "compiled", None), Compiled):
        require_fit(fit)
    if values is None and not isinstance(fit, FittedModel):
        raise StangenError(
            "This needs a fit, or values for the model's parameters.",
            fix='Pass what model.fit() gives, or values={"bias": [0, 1]}.',
        )
    if values is not None and groups not in (None, "none"):
        raise StangenError(
            "Given values draw the typical group, which has no effects of its own.",
            fix="Leave out groups=.",
        )
    if isinstance(fit, _Model):
        return fit.with_levels(levels)
    if levels is not None:
        raise StangenError(
            "levels= names the levels of a model's outcomes, and a fit has its own.",
            fix='To choose the points of a curve, write at={"x": [0, 1]}.',
        )
    return fit


def _outcome_text(compiled: Compiled, name: str | None) -> str:
    outcome = outcomes_named(compiled.spec, name)[0]
    mean = outcome_mean(compiled.layout, outcome, name)
    if "trials" in outcome.additions:
        return written(ex.call("/", mean.expr, outcome.additions["trials"]))
    return mean.text


def _partners_read(spec: Spec, name: str | None) -> list[str]:
    """An outcome's curve is of its own margin, with its predictors in the copula as recorded."""
    outcome = outcomes_named(spec, name)[0]
    read = spec.row_predictors(outcome) if outcome.name in spec.copula else []
    return [column for column in read if column in spec.copula]


def _arranged(
    sweep: Sweep, found: Curves, by: list[str], color: list[str], only: Names
) -> Arrangement:
    """An outcome's levels take the colours; or else `color`, or the first list of values."""
    labels = found.answer.labels
    others = [name for name in labels if name != sweep.x]
    split = [sweep.label_of(name) for name in by]
    if found.answer.has_levels:
        colours = others[-1:]
    elif color:
        colours = [sweep.label_of(name) for name in dict.fromkeys(color)]
    else:
        colours = [name for name in others if name not in split][:1]
    panels = [name for name in others if name in split or name not in colours]
    return Arrangement.of(labels, colours, panels, only if not by or panels == split else None)


def _draw(
    sweep: Sweep, found: Curves, arrangement: Arrangement, prob: float | None, note: str
) -> Figure:
    """With no `prob`, there is one draw and so no interval."""
    answer, ticks, data = found.answer, found.ticks, sweep.recorded
    figure, axes = arrangement.grid()
    every = [(s, arrangement.shift(s) if ticks else 0.0) for s in arrangement.series()]
    for series, shift in every:
        at = series.at[np.isfinite(found.places[series.at])]
        at = at[np.argsort(found.places[at])]
        panel, colour = axes[series.panel], style.colour(series.shade)
        places, draws = found.places[at] + shift, answer.flat[:, at]
        if ticks or at.size == 1:
            _estimates(panel, places, draws, prob, colour, series.name)
        elif prob:
            marks.band(panel, places, draws, prob, colour, series.name)
        else:
            panel.plot(places, draws[0], color=colour, linewidth=1.4, label=series.name)
    if data:
        for series, shift in every:
            panel, colour = axes[series.panel], style.colour(series.shade)
            level, part = series.shade if answer.has_levels else 0, found.parts[series.at[0]]
            bins = sweep.bins_in(sweep.averaging.cells[part])
            _points(panel, data, level, sweep.places + shift, bins, colour, found.is_smooth)
    whole = sweep.places if data else found.places
    for panel in axes:
        if ticks:
            style.name_ticks(panel, "x", ticks)
            panel.set_xlim(-0.6, len(ticks) - 0.4)
        elif (whole[np.isfinite(whole)] % 1 == 0).all():
            panel.locator_params(axis="x", integer=True)
    marks.outer_labels(axes, sweep.x, answer.name)

    notes = [answer.scale]
    notes.append(
        f"Posterior mean and {marks.percent(prob)} interval." if prob else "Nothing is estimated."
    )
    if found.has_gaps:
        notes.append("The mean is undefined where a curve has a gap.")
    if data and data.censoring[np.concatenate(sweep.averaging.cells)].any():
        notes.append("Triangles and diamonds are censored.")
    notes += [note, arrangement.note]
    return style.finish(figure, *notes, legend_title=arrangement.legend_title)


def _estimates(
    axes: Axes, x: Array, draws: Array, prob: float | None, colour: str, text: str | None
) -> None:
    if prob:
        lower, _, upper = interval(draws, prob)
        axes.vlines(x, lower, upper, color=colour, linewidth=6, alpha=0.35)
    axes.plot(x, draws.mean(axis=0), "_", color=colour, markersize=12, mew=1.6, label=text)


def _points(
    axes: Axes,
    data: Recorded,
    level: int,
    places: Array,
    bins: list[Array],
    colour: str,
    is_smooth: bool,
) -> None:
    """The rows themselves, unless they are shares; and their means wherever those are the guide."""
    at = np.sort(np.concatenate(bins))
    x, y, censoring = places[at], data.values[level, at], data.censoring[at]
    has_means = (data.is_share or not is_smooth) and not censoring.any()
    if not (data.is_share and has_means):
        alpha = float(np.clip(8 / np.sqrt(at.size), 0.08, 0.85)) * (0.4 if has_means else 1)
        for kind, marker in _CENSORED_MARKERS.items():
            if (mine := censoring == kind).any():
                look = {"mfc": "none", "mew": 0.8, "ms": 4} if kind else {"mew": 0, "ms": 3.2}
                (dots,) = axes.plot(x[mine], y[mine], marker, color=colour, alpha=alpha)
                dots.set(rasterized=at.size > 2000, gid="rows", **look)
    if has_means:
        centres, means = cell_means(places, bins, data.weights), data.means(level, bins)
        axes.plot(centres, means, "o", color=colour, ms=4.5, mec="white", mew=0.5, gid="means")
