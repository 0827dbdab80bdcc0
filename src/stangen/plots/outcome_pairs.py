"""Pairs of outcomes, observed against replicated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.checks.options import CheckOptions
from stangen.analysis.checks.outcome_pairs import (
    BINS,
    RANK,
    Pair,
    Points,
    has_order,
    pair_levels,
    pairs,
    spread,
)
from stangen.analysis.checks.predictive_check import PROB, PredictiveCheck, posterior_rows
from stangen.analysis.checks.samples import Replicates, level_names
from stangen.analysis.options import Names, as_list, choice
from stangen.analysis.scales import has_categories
from stangen.errors import StangenError, listing
from stangen.plots import marks, style
from stangen.plots.selecting import chosen_levels, first_few
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.summaries import interval

MOST_PAIRS = 10
_MOST_POINTS = 1500
_MOST_COLOURS = 4
_KINDS = ("nominal", "binary", "ordinal", "count", "real")
"""The earlier of a pair's kinds runs along the horizontal axis."""

_Levels = dict[str, Pair]
"""One pair's part in each level of `by`; with none, all of it under ""."""


def joint(
    fit: FittedModel | PredictiveCheck,
    outcomes: Names = None,
    *,
    by: Names = None,
    only: Names = None,
    free: bool = False,
    draws: int = 200,
    seed: int = 1,
    fixed: Names = None,
) -> Figure:
    """For each pair of outcomes: the data, one replicate, their trends and their correlations.

    An outcome with a decision gets a row of panels for each decision.

    Parameters
    ----------
    fit
        A fitted model; or a check, whose own replicates and `by` are then drawn.
    outcomes
        Two or more of them. By default, all.
    by
        Columns, outcomes, states, definitions or expressions, as in `Fit.check`. Up to four levels
        get a colour each. Of more, only the correlations are drawn.
    only
        The levels to draw.
    free
        States follow the simulated outcomes, and not the observed history.
    draws
        How many data sets to simulate, each from one posterior draw.
    seed
        Makes them repeatable.
    fixed
        Columns to keep as recorded, as in `Fit.check`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.joint(fit, ["rt", "confidence"], by="condition")
    >>> stangen.plots.joint(fit, by="subject")
    """
    by = as_list(by)
    check = _check(fit, CheckOptions(by=by, free=free, draws=draws, seed=seed, fixed=fixed))
    # A check of an expression has cells of its own, with bins and a condition.
    names = by if check.comparison else check.by
    replication, known = check.replication, check.replication.outcomes
    wanted = dict.fromkeys(choice(name, "The outcome", known) for name in as_list(outcomes))
    chosen = sorted((known[name] for name in wanted or known), key=_place)
    levels = chosen_levels(pair_levels(replication, names), names, only)
    found = {p.name: parts for p in pairs(replication, chosen) if (parts := p.split(levels))}
    if not found:
        raise StangenError(
            "A joint plot needs two outcomes on the same rows.", fix="For one, use the check plot."
        )
    title = ":".join(names)
    if len(levels) > _MOST_COLOURS:
        figure, notes = _correlations_only(found, title)
    else:
        figure, notes = _in_full(found, list(levels), title, np.random.default_rng(seed))
    notes += _censoring_notes([_first(parts) for parts in found.values()])
    return style.finish(figure, *notes, *check.cautions)


def _check(fit: FittedModel | PredictiveCheck, options: CheckOptions) -> PredictiveCheck:
    if not isinstance(fit, PredictiveCheck):
        return PredictiveCheck(posterior_rows(fit, options), options)
    if options.free or options.fixed:
        raise StangenError(
            "A check has its own replicates.", fix="Pass the fit instead, or leave out that option."
        )
    return PredictiveCheck(fit.asked, replace(fit.options, by=options.by)) if options.by else fit


def _place(rows: Replicates) -> tuple[int, bool]:
    return _KINDS.index(rows.outcome.family.support.kind), not rows.outcome.decision


def _first(levels: _Levels) -> Pair:
    return next(iter(levels.values()))


def _has_correlation(pair: Pair) -> bool:
    return has_order(pair.first) and has_order(pair.second)


def _correlations_only(found: dict[str, _Levels], by: str) -> tuple[Figure, list[str]]:
    ordered = {name: levels for name, levels in found.items() if _has_correlation(_first(levels))}
    if not ordered:
        raise StangenError(
            f"Of more than {_MOST_COLOURS} levels only correlations are drawn, and an outcome "
            "whose values have no order has none.",
            fix=f"Choose a few levels of '{by}' with only=.",
        )
    shown, note = first_few(ordered, MOST_PAIRS, "pairs")
    figure, axes = style.grid(len(shown), columns=1, size=(7.0, 2.3))
    for panel, levels in zip(axes, shown.values(), strict=True):
        correlations(panel, levels=levels, by=by)
    is_whole = len(ordered) == len(found)
    return figure, [note, "" if is_whole else "An outcome without an order has no correlation."]


def correlations(axes: Axes, *, levels: _Levels, by: str) -> None:
    """Each level's, under a title that says how much they differ."""
    pair = _first(levels)
    kind = pair.kinds[-1] if pair.kinds else RANK
    observed, drawn = zip(*(part.correlations(kind) for part in levels.values()), strict=True)
    seen = None if observed[0] is None else [interval(x, PROB)[1] for x in observed]
    axes.axhline(0, color=style.GREY, linewidth=0.6, zorder=1)
    marks.by_level(axes, list(levels), np.stack(drawn, axis=1), seen, PROB)
    style.label(axes, x=by, y=kind)
    title, (in_data, in_replicates) = [pair.name], spread(levels.values(), kind)
    lower, _, upper = interval(in_replicates, PROB)
    if in_data is not None and np.isfinite(lower + (middle := interval(in_data, PROB)[1])):
        title = [f"{pair.name}: sd {middle:.2f},", f"replicated {lower:.2f} to {upper:.2f}"]
    lines = (style.plain(line, width=24) for line in title)
    axes.set_title("\n".join(lines), fontsize=style.LABEL_SIZE, color=style.INK)


def _in_full(
    found: dict[str, _Levels], names: list[str], by: str, rng: np.random.Generator
) -> tuple[Figure, list[str]]:
    rows: dict[tuple[str, str], _Levels] = {}
    for name, levels in found.items():
        for level, part in levels.items():
            for decision, own in part.by_decision().items():
                rows.setdefault((name, decision), {})[level] = own
    shown, note = first_few(rows, MOST_PAIRS, "pairs")
    colours = {name: style.colour(place) for place, name in enumerate(names)}
    figure, axes = style.grid(4 * len(shown), columns=4, size=(2.4, 2.2))
    for place, ((_, decision), levels) in enumerate(shown.items()):
        seen, replicated, trend, last = axes[4 * place : 4 * place + 4]
        replicated.sharex(seen)
        replicated.sharey(seen)
        for number, (level, part) in enumerate(levels.items()):
            most, colour = _MOST_POINTS // len(levels), colours[level]
            if part.observed:
                _scatter(seen, part, part.observed, colour if by else style.INK, most, rng)
            _scatter(replicated, part, part.drawn, colour, most, rng)
            _trend(trend, part, colour if by else None, 0.18 * (number - (len(levels) - 1) / 2))
            if by:
                seen.plot([], [], "s", color=colour, markersize=5, label=f"{by} {level}")
        style.label(seen, title=f"observed, {decision}".removesuffix(", "))
        style.label(replicated, title=f"one replicate, {decision}".removesuffix(", "))
        if _has_correlation(_first(levels)):
            correlations(last, levels=levels, by=by)
        else:
            last.set_axis_off()
    return figure, [note]


def _name(rows: Replicates) -> str:
    return rows.name if rows.trials is None else f"{rows.name} (proportion)"


def _scatter(
    axes: Axes, pair: Pair, points: Points, colour: str, most: int, rng: np.random.Generator
) -> None:
    """The last data set, with areas by weight. What was filled in stands at its recorded limit."""
    at = rng.permutation(np.flatnonzero(points.weights[-1]))[:most]
    places, is_filled_in = [], np.zeros(at.size, dtype=bool)
    for side, rows, values in (("x", pair.first, points.x), ("y", pair.second, points.y)):
        values, own = values[-1, at], pair.at[at]
        if rows.is_filled_in and points is pair.observed:
            values = rows.recorded[own] / (1 if rows.trials is None else rows.trials[own])
            is_filled_in |= rows.censoring[own] != 0
        if has_categories(rows.outcome):
            levels = level_names(rows.outcome)
            style.name_ticks(axes, side, levels.values())
            values = values - min(levels)
        if rows.outcome.family.support.is_discrete and rows.trials is None:
            values = values + rng.uniform(-0.25, 0.25, at.size)
        places.append(values)
    x, y = places
    areas = 6 * points.weights[-1, at] / points.weights[-1, at].sum() * at.size
    exact = ~is_filled_in
    axes.scatter(x[exact], y[exact], areas[exact], color=colour, linewidths=0, alpha=0.5)
    if is_filled_in.any():
        hollow = {"facecolors": "none", "edgecolors": colour, "label": "censored, as recorded"}
        axes.scatter(x[~exact], y[~exact], 2 * areas[~exact], linewidths=0.5, **hollow)  # type: ignore[arg-type]
    style.label(axes, x=_name(pair.first), y=_name(pair.second))


def _trend(axes: Axes, pair: Pair, colour: str | None, shift: float) -> None:
    """The mean of b at each level of a, or in each fifth of a data set's own values of a."""
    a, b = pair.first, pair.second
    levels = level_names(a.outcome) if has_categories(a.outcome) else {}
    is_share = b.outcome.family.support.kind in ("nominal", "binary")
    share_of, share_name = list(level_names(b.outcome).items())[-1] if is_share else (None, "")
    observed, drawn = pair.compared(lambda points: points.trend(levels, share_of))
    places = np.arange(len(levels) or BINS)
    marks.ranges(axes, places + shift, drawn, PROB, colour)
    if observed is not None:
        middle = interval(observed, PROB)[1]
        axes.plot(places + shift, middle, "x", color=style.INK, ms=4.5, label="observed", zorder=4)
    style.name_ticks(axes, "x", levels.values() or places + 1)
    axes.set_xlim(-0.6, places.size - 0.4)
    up = f"{b.name}: share of {share_name}" if is_share else f"mean {_name(b)}"
    style.label(axes, x=_name(a) if levels else f"fifths of {_name(a)}", y=up)


def _censoring_notes(drawn: Sequence[Pair]) -> list[str]:
    outcomes = {rows.name: rows for pair in drawn for rows in (pair.first, pair.second)}
    notes = []
    if names := [name for name, rows in outcomes.items() if rows.limits]:
        notes.append(f"Replicates of {listing(names)} are censored as the data was.")
    if names := [name for name, rows in outcomes.items() if rows.is_filled_in]:
        notes.append(f"Censored values of {listing(names)} are filled in from the model.")
    if any(pair.is_weakened for pair in drawn):
        notes.append("That ignores the copula, so the observed statistics are left out.")
    return notes
