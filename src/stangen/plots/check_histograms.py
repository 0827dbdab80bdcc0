"""A statistic's predictive distribution in each cell, with the observed value marked."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.checks.expression_check import Comparison
from stangen.analysis.checks.predictive_check import PROB
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.plots import marks, style
from stangen.plots.arranging import MOST_PANELS, cell_title
from stangen.plots.selecting import first_few
from stangen.posterior.summaries import interval

_MOST_BINS = 30
_COLOURS = {"prior": style.ORANGE, "posterior": style.BLUE}


def histograms(
    found: Comparison, source: str, prior: Comparison | None, notes: list[str]
) -> Figure:
    """`source` says whether `found` is of the "prior" or the "posterior"."""
    statistics, several = found.statistics, len(found.statistics) > 1
    cells, note = first_few(
        dict(enumerate(found.cells)), max(1, MOST_PANELS // len(statistics)), "cells"
    )
    in_prior = {cell: place for place, cell in enumerate(prior.cells)} if prior else {}
    if prior and not in_prior.keys() & {*found.cells}:
        raise StangenError(
            "The priors split the rows into other cells than the posterior does.",
            fix="Split by something that holds no parameter, or leave out with_prior=.",
        )
    panels = [(at, k) for at in cells for k in range(len(statistics))]
    figure, axes = style.grid(
        len(panels),
        columns=len(statistics) if several and len(statistics) <= 5 else None,
        size=(2.3, 1.6) if len(panels) > 4 else None,
        sharex=found.is_truth and not several,
    )
    is_cut = False
    for panel, (at, k) in zip(axes, panels, strict=True):
        drawn = {}
        if prior and cells[at] in in_prior:
            drawn["prior"] = prior.drawn[:, in_prior[cells[at]], k]
        drawn[source] = found.drawn[:, at, k]
        observed = None if found.observed is None else found.observed[:, at, k]
        is_cut |= _histogram(panel, drawn, observed)
        title = cell_title(dict(zip(found.levels, cells[at], strict=True)))
        name = found.title_of(statistics[k])
        style.label(panel, title=title or None, x=name if several else None)
    x = None if several else found.title_of(statistics[0])
    marks.outer_labels(axes, x, "share of replicates")
    cut = "Some replicates lie beyond the axis." if is_cut else ""
    return style.finish(figure, *notes, cut, note)


def _histogram(axes: Axes, drawn: dict[str, Array], observed: Array | None) -> bool:
    """Says whether some values are beyond its ends."""
    drawn = {name: x[np.isfinite(x)] for name, x in drawn.items() if np.isfinite(x).any()}
    seen = np.empty(0) if observed is None else interval(observed, PROB)
    seen = seen[np.isfinite(seen)]
    axes.locator_params(nbins=4)
    if seen.size:
        axes.axvline(seen[1], color=style.INK, linewidth=1.4, zorder=4, label="observed")
        axes.axvspan(seen[0], seen[2], color=style.INK, alpha=0.12, linewidth=0)
    if not drawn:
        return False
    samples = list(drawn.values())
    if is_vast := _is_vast(np.concatenate([*samples, seen])):
        edges = 10 ** _edges([np.log10(x) for x in samples], np.log10(seen))
        axes.set_xscale("log")
    else:
        edges = _edges(samples, seen)
    for name, values in drawn.items():
        shares = np.histogram(values, edges)[0] / values.size
        colour, text = _COLOURS[name], f"{name} predictive"
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.5, linewidth=0, label=text)
    if not is_vast and all((values % 1 == 0).all() for values in samples):
        axes.locator_params(axis="x", integer=True)
    return any(((x < edges[0]) | (x > edges[-1])).any() for x in samples)


def _is_vast(values: Array) -> bool:
    """A wide prior under a log link spreads a statistic over many powers of ten."""
    low, high = np.quantile(values, [0.1, 0.9])
    return bool(values.min() > 0 and high > 1000 * low)


def _edges(samples: list[Array], seen: Array) -> Array:
    """Bins that hold the observed value and all but far outliers.

    Counts and shares lie on a lattice, and each bin then holds equally many of its points.
    """
    ends = [*seen]
    for values in samples:
        low, high = np.quantile(values, [0.1, 0.9], method="nearest")
        reach = 2 * (high - low) or np.inf
        near = values[(values >= low - reach) & (values <= high + reach)]
        ends += [near.min(), near.max()]
    low, high = min(ends), max(ends)
    points = np.unique(np.concatenate(samples))
    gaps = np.diff(points)
    gaps = gaps[gaps > 1e-9 * (high - low)]
    step = 1.0 if (points % 1 == 0).all() else gaps.min(initial=np.inf) if gaps.size else 0.0
    if not (step and np.allclose(gaps / step, np.round(gaps / step), rtol=0, atol=1e-6)):
        # The margin keeps the ends inside, and gives a lone value a narrow bar in the middle.
        margin = 0.01 * (high - low) or 0.1 * abs(low)
        return np.linspace(low - margin, high + margin, _MOST_BINS)
    width = step * np.ceil(((high - low) / step + 1) / _MOST_BINS)
    start = points[0] + step * (np.floor((low - points[0]) / step + 1e-6) - 0.5)
    return np.asarray(start + width * np.arange(np.ceil((high - start) / width) + 1))
