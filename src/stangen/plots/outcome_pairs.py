"""Pairs of outcomes, observed against replicated."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.checks import PredictiveCheck
from stangen.analysis.options import Names, as_list, choice
from stangen.analysis.replication import Replicates, Sample, level_names, replicate_fit
from stangen.analysis.statistics import conditional_means, per_trial
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.plots import marks, style
from stangen.plots.selecting import first_few
from stangen.posterior.fitted_model import FittedModel

_MOST_PAIRS = 10
_MOST_POINTS = 1500
_BINS = 5
_KINDS = ("nominal", "binary", "ordinal", "count", "real")
"""The earlier of a pair's kinds runs along the horizontal axis."""


def joint(
    fit: FittedModel | PredictiveCheck,
    outcomes: Names = None,
    *,
    free: bool = False,
    draws: int = 200,
    seed: int = 1,
    fixed: Names = None,
) -> Figure:
    """For each pair of outcomes: the observed rows, one replicate, and how one follows the other.

    Parameters
    ----------
    fit
        A fitted model; or a check, whose own replicates are then drawn.
    outcomes
        Two or more of them. By default, all.
    free
        States follow the simulated outcomes, and not the observed history.
    draws
        How many data sets to simulate, each from one posterior draw.
    seed
        Makes them repeatable.
    fixed
        With `free`, the columns to keep as recorded.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.joint(fit, ["rt", "confidence"])
    """
    if isinstance(fit, PredictiveCheck):
        known = fit.replication.outcomes
    else:
        known = replicate_fit(
            fit, outcome=None, free=free, draws=draws, seed=seed, fixed=fixed
        ).outcomes
    chosen = [known[choice(name, "The outcome", known)] for name in as_list(outcomes) or known]
    chosen.sort(key=lambda rows: _KINDS.index(rows.outcome.family.support.kind))
    pairs = {
        (a.name, b.name): (a.take(at), b.take(at))
        for a, b in itertools.combinations(chosen, 2)
        if (at := np.flatnonzero((a.weights > 0) & (b.weights > 0))).size
    }
    if not pairs:
        raise StangenError(
            "A joint plot needs two outcomes on the same rows.", fix="For one, use the check plot."
        )
    shown, note = first_few(pairs, _MOST_PAIRS, "pairs")
    rng = np.random.default_rng(seed)
    figure, axes = style.grid(3 * len(shown), columns=3, size=(2.6, 2.2))
    for place, (a, b) in enumerate(shown.values()):
        seen, replicated, trend = axes[3 * place : 3 * place + 3]
        replicated.sharex(seen)
        replicated.sharey(seen)
        if a.observed and b.observed:
            _scatter(seen, (a, a.observed), (b, b.observed), style.INK, rng)
        _scatter(replicated, (a, a.drawn), (b, b.drawn), style.BLUE, rng)
        _trend(trend, a, b)
    style.label(axes[0], title="observed")
    style.label(axes[1], title="one replicate")
    return style.finish(figure, note)


def _has_levels(rows: Replicates) -> bool:
    return rows.outcome.family.support.kind in ("nominal", "binary", "ordinal")


def _name(rows: Replicates) -> str:
    return rows.name if rows.trials is None else f"{rows.name} (proportion)"


def _scatter(
    axes: Axes,
    across: tuple[Replicates, Sample],
    up: tuple[Replicates, Sample],
    colour: str,
    rng: np.random.Generator,
) -> None:
    at, points = rng.permutation(across[0].weights.size)[:_MOST_POINTS], []
    for side, (rows, sample) in (("x", across), ("y", up)):
        values = per_trial(rows, sample)[-1, at]
        if _has_levels(rows):
            levels = level_names(rows.outcome)
            style.name_ticks(axes, side, levels.values())
            values = values - min(levels)
        if rows.outcome.family.support.is_discrete and rows.trials is None:
            values = values + rng.uniform(-0.25, 0.25, at.size)
        points.append(values)
    axes.plot(*points, "o", color=colour, markersize=2.5, markeredgewidth=0, alpha=0.5)
    style.label(axes, x=_name(across[0]), y=_name(up[0]))


def _trend(axes: Axes, a: Replicates, b: Replicates) -> None:
    """The mean of b at each level of a, or in each fifth of a data set's own values of a."""
    levels = level_names(a.outcome) if _has_levels(a) else {}
    last = list(level_names(b.outcome).items())[-1] if _has_levels(b) else None
    is_share = last is not None and b.outcome.family.support.kind != "ordinal"

    def means(first: Sample, second: Sample) -> Array:
        x, y = per_trial(a, first), per_trial(b, second)
        y = y == last[0] if last and is_share else y
        return conditional_means(x, y, b.weights, levels, _BINS)

    places = np.arange(len(levels) or _BINS)
    marks.ranges(axes, places, means(a.drawn, b.drawn), 0.95)
    if a.observed and b.observed:
        observed = means(a.observed, b.observed).mean(axis=0)
        axes.plot(places, observed, "x", color=style.INK, ms=5, label="observed", zorder=4)
    style.name_ticks(axes, "x", levels.values() or places + 1)
    axes.set_xlim(-0.6, places.size - 0.4)
    up = f"{b.name}: share of {last[1]}" if last and is_share else f"mean {_name(b)}"
    style.label(axes, x=_name(a) if levels else f"fifths of {_name(a)}", y=up)
