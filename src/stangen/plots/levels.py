"""Figures of a group's levels: their estimates, and how far pooling has moved them."""

import numpy as np
from matplotlib.figure import Figure

from stangen.analysis.options import Names, choice
from stangen.analysis.parameters.levels import level_draws, meanings_in
from stangen.analysis.parameters.unpooled import unpooled_values
from stangen.analysis.simulation.truths import read_truth
from stangen.errors import StangenError, counted
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.plots import marks, style
from stangen.plots.selecting import first_few, matching
from stangen.posterior.estimate_notes import sentences
from stangen.posterior.fitted_model import FittedModel, require_fit
from stangen.posterior.summaries import interval

_MOST_NAMED = 50
_MOST_PANELS = 12


def _group(fit: FittedModel, name: str | None) -> Group:
    known = {group.name: group for group in require_fit(fit).compiled.spec.groups}
    if not known:
        raise StangenError("The model has no groups.", fix="Add a bar, such as (1 | subject).")
    return known[choice(name, "The group", known)] if name else next(iter(known.values()))


def _values(fit: FittedModel, group: Group, names: Names) -> tuple[dict[str, Array], str]:
    """(draws, levels) by name, and notes on what they are and on any that are left out."""
    values, note = level_draws(fit, group), ""
    if wanted := matching(names, list(values)):
        values = {name: values[name] for name in wanted}
    else:
        values, note = first_few(values, _MOST_PANELS, "effects")
    return values, " ".join([*sentences(meanings_in(fit, group), values), note]).strip()


def _truths(
    fit: FittedModel, group: Group, values: dict[str, Array], truth: object
) -> tuple[dict[str, Array], str]:
    """Each level's true values, or NaN; and a note on those that are not known."""
    known = {} if truth is None else read_truth(fit, truth).by_level(group)
    blank = np.full(fit.compiled.layout.group_size(group), np.nan)
    found = {name: known.get(name, blank) for name in values}
    unknown = [
        name if np.isnan(x).all() else f"{name} at some levels"
        for name, x in found.items()
        if np.isnan(x).any()
    ]
    return found, "" if truth is None else marks.no_truth(unknown)


def groups(
    fit: FittedModel,
    group: str | None = None,
    names: Names = None,
    *,
    prob: float = 0.95,
    sort: bool = True,
    truth: object = None,
) -> Figure:
    """Each level's mean and interval, as in `fit.coefficients`.

    Parameters
    ----------
    fit
        A fitted model.
    group
        What follows the bar. By default, the first group.
    names
        Parameters of `fit.coefficients`, in which `*` stands for any text. By default, the
        first 12.
    prob
        The share of the posterior in each central interval.
    sort
        Orders the levels by their estimates. If False, they keep their own order.
    truth
        True values to mark: a simulated table, its `.attrs["truth"]`, the JSON file of those, or a
        dict by name. A level's own values may be given as {name: {level: value}}.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.groups(fit, "Subject")
    """
    chosen = _group(fit, group)
    values, note = _values(fit, chosen, names)
    true, unknown = _truths(fit, chosen, values, truth)
    labels = np.array(fit.posterior.layout.group_labels(chosen), dtype=object)
    places, is_named = np.arange(len(labels)), len(labels) <= _MOST_NAMED
    height = max(1.7, 0.8 + 0.15 * len(labels)) if is_named else 3.6
    size = (4.2 if len(values) == 1 else 2.6, height)
    figure, axes = style.grid(len(values), size=size, sharey=True)
    first = next(iter(values.values()))
    for panel, (name, draws) in zip(axes, values.items(), strict=True):
        # Levels without names cannot be followed across panels, so each panel has its own order.
        key = first if is_named else draws
        order = np.argsort(key.mean(axis=0)) if sort else places[::-1]
        lower, _, upper = interval(draws[:, order], prob)
        width, text = 1.6 if is_named else 0.7, f"mean and {marks.percent(prob)} interval"
        panel.hlines(places, lower, upper, color=style.SKY, linewidth=width)
        means = draws.mean(axis=0)[order]
        panel.plot(means, places, "o", color=style.BLUE, markersize=1 + 1.7 * width, label=text)
        marks.truth(panel, true[name][order], places, is_dense=not is_named)
        panel.axvline(draws.mean(), color=style.GREY, ls="--", lw=0.8, label="average level")
        style.name_ticks(panel, "y", labels[order] if is_named else [])
        panel.set_ylim(-0.7, len(labels) - 0.3)
        panel.locator_params(axis="x", nbins=5)
        style.label(panel, x=name)
    many = f"{len(labels):,} levels, sorted in each panel" if sort else f"{len(labels):,} levels"
    marks.outer_labels(axes, None, chosen.name if is_named else f"{chosen.name} ({many})")
    return style.finish(figure, note, unknown)


def shrinkage(
    fit: FittedModel,
    group: str | None = None,
    names: Names = None,
    *,
    prob: float = 0.95,
    truth: object = None,
) -> Figure:
    """Each level's unpooled estimate against its partially pooled median and interval.

    The unpooled one maximizes the likelihood of the level's own rows, with the parameters that
    levels share at their posterior means. Nothing is refitted.

    Parameters
    ----------
    fit
        A fitted model.
    group
        What follows the bar. By default, the first group.
    names
        Parameters of `fit.coefficients`, in which `*` stands for any text. By default, the
        first 12.
    prob
        The share of the posterior in each central interval.
    truth
        True values to mark: a simulated table, its `.attrs["truth"]`, the JSON file of those, or a
        dict by name. A level's own values may be given as {name: {level: value}}.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.shrinkage(fit, "Subject")
    """
    chosen = _group(fit, group)
    values, note = _values(fit, chosen, names)
    true, unknown = _truths(fit, chosen, values, truth)
    unpooled = unpooled_values(fit, chosen)
    size = (4.2, 3.6) if len(values) == 1 else (3.0, 2.8)
    figure, axes = style.grid(len(values), size=size)
    for panel, (name, draws) in zip(axes, values.items(), strict=True):
        alone, (lower, middle, upper) = unpooled[name], interval(draws, prob)
        few, text = alone.size <= _MOST_NAMED, f"median and {marks.percent(prob)} interval"
        panel.vlines(alone, lower, upper, color=style.SKY, linewidth=1.2 if few else 0.6)
        panel.plot(alone, middle, "o", color=style.BLUE, ms=4 if few else 2.5, label=text)
        marks.truth(panel, alone, true[name], is_dense=not few)
        centre = float(middle.mean())
        panel.axline((centre, centre), slope=1, color=style.INK, lw=0.8, label="no pooling")
        panel.axhline(centre, color=style.GREY, ls="--", lw=0.8, label="average level")
        style.label(panel, title=name, x="unpooled estimate", y="partially pooled estimate")
    lost = np.isnan(next(iter(unpooled.values())))
    omitted = (
        f"Not shown: {counted(int(lost.sum()), 'level')} of {lost.size:,}, whose own rows give no "
        "finite estimate."
    )
    return style.finish(figure, note, unknown, omitted if lost.any() else "")
