"""Figures of the population-level parameters: priors, traces and pairs."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.densities import kernel_density, middles
from stangen.analysis.options import Names
from stangen.analysis.parameters.prior_densities import PriorDensities
from stangen.analysis.simulation.truths import read_truth
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.plots import marks, style
from stangen.plots.selecting import first_few, matching
from stangen.posterior.convergence import convergence
from stangen.posterior.draws import typical_predictors
from stangen.posterior.estimate_notes import population_meanings, sentences
from stangen.posterior.fitted_model import FittedModel, require_fit

_MOST_POINTS = 2000


def _chosen(fit: FittedModel, names: Names, *, groups: bool) -> dict[str, Array]:
    """(chain, draw) by name. The default is each sampled number once, on its sampled scale."""
    known, draws = require_fit(fit).posterior.table(groups=groups and names is not None)
    found = dict(zip(known, np.moveaxis(draws, -1, 0), strict=True))
    if wanted := matching(names, known):
        return {name: found[name] for name in wanted}
    repeats = {predictor.name for predictor in typical_predictors(fit.posterior.layout)}
    return {name: x for name, x in found.items() if name not in repeats and np.ptp(x)} or found


def prior_posterior(fit: FittedModel, names: Names = None, *, truth: object = None) -> Figure:
    """Each parameter's posterior density, and its prior's on the same scale.

    Parameters
    ----------
    fit
        A fitted model.
    names
        Names from the summary, in which `*` stands for any text. By default, the first 24.
    truth
        True values to mark: a simulated table, its `.attrs["truth"]`, the JSON file of those, or a
        dict by name.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.prior_posterior(fit, ["b_Days", "sd_*"])
    """
    draws, note = first_few(_chosen(fit, names, groups=False), 60 if names else 24, "parameters")
    priors = PriorDensities(fit.compiled, fit.posterior.values)
    known = None if truth is None else read_truth(fit, truth)
    true = {name: known.number(name) if known else math.nan for name in draws}
    figure, axes = style.grid(len(draws), size=None if len(draws) == 1 else (2.3, 1.6))
    for panel, (name, x) in zip(axes, draws.items(), strict=True):
        edges = _window(x, priors.bulk(name), priors.bounds(name), true[name])
        if (prior := priors.density(name, edges)) is not None:
            panel.fill_between(middles(edges), prior, color=style.ORANGE, alpha=0.2, lw=0)
            panel.plot(middles(edges), prior, "--", color=style.ORANGE, lw=1.3, label="prior")
        posterior = kernel_density(x.ravel(), edges)
        panel.fill_between(middles(edges), posterior, color=style.BLUE, alpha=0.25, lw=0)
        panel.plot(middles(edges), posterior, color=style.BLUE, lw=1.3, label="posterior")
        panel.set(yticks=[], ylim=(0, None), xlim=(edges[0], edges[-1]))
        if math.isfinite(true[name]):
            _mark_truth(panel, true[name])
        if prior is not None and prior.max() > 3 * posterior.max():
            panel.set_ylim(0, 3 * posterior.max())
        panel.spines["left"].set_visible(False)
        panel.locator_params(axis="x", nbins=4)
        style.label(panel, title=f"{name} (flat prior)" if priors.is_flat(name) else name)
    unknown = [name for name, value in true.items() if known and math.isnan(value)]
    named = [name for name in draws if name in fit.compiled.spec.predictors]
    meanings = sentences(population_meanings(fit.posterior.layout), named)
    return style.finish(figure, *meanings, note, marks.no_truth(unknown))


def _mark_truth(axes: Axes, value: float) -> None:
    """It may lie on a bound of the prior, or beyond one."""
    axes.axvline(value, color=style.INK, linewidth=1.3, label="true value")
    low, high = axes.get_xlim()
    margin = 0.03 * (max(high, value) - min(low, value))
    axes.set_xlim(min(low, value - margin), max(high, value + margin))


def _window(
    x: Array, prior: tuple[float, float], bounds: tuple[float, float], truth: float
) -> Array:
    """The posterior, any truth, and as much of the prior as leaves the posterior visible."""
    low, high = np.quantile(x, [0.001, 0.999])
    width = (high - low) or abs(high) or 1.0
    low = min(low - 0.15 * width, max(prior[0], low - 1.5 * width))
    high = max(high + 0.15 * width, min(prior[1], high + 1.5 * width))
    low, high = np.fmin(low, truth - 0.1 * width), np.fmax(high, truth + 0.1 * width)
    return np.linspace(max(low, bounds[0]), min(high, bounds[1]), 301)


def trace(fit: FittedModel, names: Names = None) -> Figure:
    """Each chain's draws in order, with divergences marked.

    Parameters
    ----------
    fit
        A fitted model.
    names
        Names from the summary, in which `*` stands for any text. By default, all; or of more
        than 16, those that mix worst.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.trace(fit, "r_Subject[308, *]")
    """
    draws, most = _chosen(fit, names, groups=True), 60 if names else 16
    r_hat = dict(zip(draws, convergence(np.stack(list(draws.values()), axis=-1))[2], strict=True))
    if len(draws) > most:
        draws = {n: draws[n] for n in sorted(draws, key=lambda n: -np.nan_to_num(r_hat[n]))}
    draws, note = first_few(draws, most, "parameters", which="worst-mixing")
    diverged = np.nonzero(fit.posterior.stats["diverging"])[1] + 1
    size = (6.0, 2.2) if len(draws) == 1 else (3.6, 1.35)
    figure, axes = style.grid(
        len(draws), columns=3 if len(draws) > 16 else 2, size=size, sharex=True
    )
    for panel, (name, chains) in zip(axes, draws.items(), strict=True):
        steps = np.arange(1, chains.shape[1] + 1)
        for place, chain in enumerate(chains):
            colour, text = style.colour(place), f"chain {place + 1}"
            panel.plot(steps, chain, color=colour, linewidth=0.5, alpha=0.8, label=text)
        if diverged.size:
            floor, along = np.full(diverged.size, 0.03), panel.get_xaxis_transform()
            panel.plot(diverged, floor, "|", color=style.RED, transform=along, label="divergence")
        panel.margins(x=0)
        mixing = f"  (R-hat {r_hat[name]:.2f})" if math.isfinite(r_hat[name]) else ""
        panel.set_title(style.plain(name + mixing, width=52), fontsize=style.LABEL_SIZE)
    marks.outer_labels(axes, "draw", None)
    return style.finish(figure, note)


def pairs(fit: FittedModel, names: Names = None) -> Figure:
    """The draws of each pair of parameters, with every divergent one marked.

    Parameters
    ----------
    fit
        A fitted model.
    names
        Names from the summary, in which `*` stands for any text. By default, the first 6.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> stangen.plots.pairs(fit, ["sigma", "sd_*"])
    """
    draws, note = first_few(_chosen(fit, names, groups=True), 10 if names else 6, "parameters")
    if len(draws) < 2:
        raise StangenError(
            f"Pairs need two parameters, and there is only {next(iter(draws))}.",
            fix="Name more, or draw its trace.",
        )
    diverged = fit.posterior.stats["diverging"].ravel().astype(bool)
    others = np.flatnonzero(~diverged)[:: math.ceil(diverged.size / _MOST_POINTS)]
    count, side = len(draws), 2.2 if len(draws) < 4 else 1.45
    figure, axes = style.grid(count**2, columns=count, size=(side, side), sharex="col")
    for row, (up, y) in enumerate(draws.items()):
        for place, (across, x) in enumerate(draws.items()):
            panel = axes[row * count + place]
            if place > row:
                panel.remove()
                continue
            if place == row:
                panel.hist(x.ravel(), 30, color=style.BLUE, alpha=0.6)
                panel.set_yticks([])
                panel.spines["left"].set_visible(False)
            else:
                _cloud(panel, x.ravel(), y.ravel(), others, diverged)
                panel.tick_params(labelleft=place == 0)
            panel.locator_params(nbins=3, axis="x" if place == row else "both")
            if row == count - 1:
                panel.set_xlabel(_broken(across), fontsize=style.TICK_SIZE)
            if place == 0 and row:
                panel.set_ylabel(_broken(up), fontsize=style.TICK_SIZE)
    figure.align_labels()
    return style.finish(figure, note, "" if diverged.any() else "No divergences.")


def _cloud(axes: Axes, x: Array, y: Array, others: Array, diverged: Array) -> None:
    axes.plot(x[others], y[others], "o", color=style.BLUE, ms=2, mew=0, alpha=0.3, rasterized=True)
    if diverged.any():
        axes.plot(x[diverged], y[diverged], "x", color=style.RED, ms=3.5, label="divergence")


def _broken(name: str) -> str:
    """A long name on two lines, broken after its group."""
    lines = (name.replace("__", "__\n", 1) if len(name) > 16 else name).splitlines()
    return "\n".join(style.plain(line, width=20) for line in lines)
