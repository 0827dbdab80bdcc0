"""The figures of studies, each drawn from a plain table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from stangen.analysis.options import level_text
from stangen.plots import style

_MOST_PANELS = 24
_MOST_NAMED = 40
"""Members, or cells of a grid, that an axis has room to name."""
_MOST_BARS = 400


def recovery(table: pd.DataFrame, *, by: Sequence[str] = ()) -> Figure:
    """Estimates against the truth, coloured by the columns `by`. Crosses did not converge."""
    figure, panels = _panels(table, ["level", "parameter"], size=(2.9, 2.7))
    for axes, (level, parameter), rows in panels:
        is_population = (rows["unit"] == "").all()
        series = list(rows.groupby(list(by))) if by else [((), rows)]
        steps = np.diff(np.unique(rows["truth"]))
        # True values on a grid would hide one another, so each series steps aside a little.
        room = min(steps.min() / 2, steps.sum() / 8) if is_population and 0 < steps.size < 12 else 0
        for place, (cell, part) in enumerate(series):
            x = part["truth"] + room * ((place + 0.5) / len(series) - 0.5)
            name = ", ".join(map(_grid_text, by, cell))
            _estimates(axes, x, part, style.colour(place), name, is_dense=len(rows) > _MOST_BARS)
        limits = [*axes.get_xlim(), *axes.get_ylim()]
        ends = (min(limits), max(limits))
        axes.plot(ends, ends, color=style.INK, linewidth=0.7, linestyle="--", zorder=4)
        axes.set(xlim=ends, ylim=ends)
        title = parameter if is_population else f"{parameter} of each {level}"
        style.label(axes, title=title, x="true value", y="posterior mean")
    if (table["status"] == "unconverged").any():
        panels[0][0].scatter([], [], s=14, color=style.INK, marker="x", lw=0.8, label="unconverged")
    return style.finish(figure)


def _grid_text(column: str, value: float) -> str:
    """For a legend: "true bias = 0.5" from the column true_bias, and "agent 20" from n_agent."""
    kind, _, name = column.partition("_")
    return f"true {name} = {level_text(value)}" if kind == "true" else f"{name} {value}"


def _estimates(
    axes: Axes, x: pd.Series, rows: pd.DataFrame, colour: str, name: str, *, is_dense: bool
) -> None:
    if not is_dense:
        axes.vlines(x, rows["lower"], rows["upper"], color=colour, linewidth=0.6, alpha=0.3)
    size, alpha = (3, 0.3) if is_dense else (11, 0.8)
    is_ok = rows["status"] == "ok"
    look: dict[str, Any] = {"color": colour, "alpha": alpha, "rasterized": is_dense, "zorder": 3}
    axes.scatter(x[is_ok], rows["mean"][is_ok], s=size, linewidth=0, **look)
    axes.scatter(x[~is_ok], rows["mean"][~is_ok], s=size, marker="x", linewidth=0.7, **look)
    axes.scatter([], [], s=18, color=colour, linewidth=0, label=name)


def confusion(counts: pd.DataFrame) -> Figure:
    """How often each model (column) won on each one's data (row), as shares of the row."""
    shares = counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    rows, columns = shares.shape
    figure, (axes,) = style.grid(1, size=(1.6 + 0.75 * columns, 1.0 + 0.75 * rows))
    blues = LinearSegmentedColormap.from_list("share", ["#F4F8FB", style.BLUE])
    axes.imshow(shares, cmap=blues, vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        text, ink = f"{share:.0%}\n({counts.iloc[row, column]})", share < 0.6
        colour = style.INK if ink else "white"
        axes.text(column, row, text, ha="center", va="center", color=colour, size=style.LABEL_SIZE)
    style.name_ticks(axes, "x", counts.columns)
    style.name_ticks(axes, "y", counts.index)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    style.label(axes, x="best model", y="model that simulated")
    return figure


def calibration(curves: pd.DataFrame) -> Figure:
    """By parameter, `difference` against `rank`, inside the band from `lower` to `upper`."""
    is_outside = ~curves["difference"].between(curves["lower"], curves["upper"])
    # If there are too many to show, those that fail come first.
    failing = curves["parameter"].isin(curves["parameter"][is_outside])
    is_crowded = curves["parameter"].nunique() > _MOST_PANELS
    shown = pd.concat([curves[failing], curves[~failing]]) if is_crowded else curves
    figure, panels = _panels(shown, ["parameter"], sharex=True, sharey=True)
    for axes, (parameter,), rows in panels:
        x = np.r_[0, rows["rank"], 1]
        y, lower, upper = (np.r_[0, rows[c], 0] for c in ("difference", "lower", "upper"))
        look: dict[str, Any] = {"color": style.GREY, "alpha": 0.25, "linewidth": 0}
        axes.fill_between(x, lower, upper, label="where uniform ranks stay", **look)
        axes.axhline(0, color=style.GREY, linewidth=0.6)
        fails = ((y < lower) | (y > upper)).any()
        colour, name = (style.RED, "fails") if fails else (style.BLUE, "passes")
        axes.plot(x, y, color=colour, linewidth=1.2, label=name)
        style.label(axes, title=parameter)
    _shared_labels(figure, x="rank of the true value, as a share", y="ECDF less the uniform one")
    return style.finish(figure)


def sensitivity(table: pd.DataFrame) -> Figure:
    """Each cell's mean and interval. Cell 0, the model's own priors, is the band behind them."""
    columns = [column for column in table if column.startswith("prior_")]
    cells = table[table["cell"] > 0].drop_duplicates("cell").set_index("cell")[columns]
    # The last prior is told by colour, if there are others to put along the axis.
    is_coloured = len(columns) > 1 and cells[columns[-1]].nunique() <= len(style.PALETTE)
    along = columns[:-1] if is_coloured else columns
    place, names = pd.factorize(cells[along].agg(", ".join, axis=1))
    shade, shades = pd.factorize(cells[columns[-1]] if is_coloured else pd.Series("", cells.index))
    cells = cells.assign(y=place + 0.75 * ((shade + 0.5) / len(shades) - 0.5), shade=shade)
    height = float(np.clip(0.9 + len(names) * (0.16 + 0.055 * len(shades)), 1.9, 9))
    margin = 0.06 * max(map(len, names)) / min(3, table["parameter"].nunique())
    figure, panels = _panels(
        table, ["parameter"], columns=3, size=(2.5 + margin, height), sharey=True
    )
    for axes, (parameter,), rows in panels:
        _reference(axes, rows[rows["cell"] == 0], "the model's own priors", is_upright=True)
        for k, part in rows.join(cells[["y", "shade"]], on="cell", how="inner").groupby("shade"):
            colour, name = style.colour(k), shades[k]
            axes.hlines(part["y"], part["lower"], part["upper"], color=colour, linewidth=1)
            axes.plot(part["mean"], part["y"], "o", color=colour, markersize=3, label=name)
        style.label(axes, x=parameter)
    first = panels[0][0]
    style.name_ticks(first, "y", names if len(names) <= _MOST_NAMED else [])
    first.set_ylim(len(names) - 0.5, -0.5)
    _shared_labels(figure, y=f"prior of {', '.join(c.removeprefix('prior_') for c in along)}")
    title = f"prior of {columns[-1].removeprefix('prior_')}" if is_coloured else None
    return style.finish(figure, legend_title=title)


def power_scaling(table: pd.DataFrame) -> Figure:
    """Each posterior's mean, and one sd to either side, against the power."""
    figure, panels = _panels(table, ["parameter"], sharex=True)
    for axes, (parameter,), rows in panels:
        for scaled, colour in (("prior", style.ORANGE), ("likelihood", style.BLUE)):
            part = rows[rows["scaled"] == scaled]
            axes.plot(part["power"], part["mean"], color=colour, label=f"{scaled} scaled")
            for edge in (part["mean"] - part["sd"], part["mean"] + part["sd"]):
                axes.plot(part["power"], edge, color=colour, linewidth=0.8, linestyle="--")
        axes.set_xscale("log")
        axes.set_xticks([0.8, 1, 1.25], ["0.8", "1", "1.25"])
        axes.minorticks_off()
        style.label(axes, title=parameter)
    _shared_labels(figure, x="power", y="posterior mean ± sd")
    return style.finish(figure)


def pooling(table: pd.DataFrame, *, group: str) -> Figure:
    """Each member's mean and interval by `pooling`, in the order of their unpooled means."""
    figure, panels = _panels(table, ["parameter"], columns=1, size=(6.6, 2.5))
    for axes, (parameter,), rows in panels:
        kinds = {kind: part.set_index("unit") for kind, part in rows.groupby("pooling")}
        order = kinds.get("none", next(iter(kinds.values()))).sort_values("mean").index
        looks = [("none", "no", style.ORANGE, -0.17), ("partial", "partial", style.BLUE, 0.17)]
        if "complete" in kinds and np.ptp(kinds["complete"]["mean"]) < 1e-9:
            _reference(axes, kinds["complete"][:1], "complete pooling", is_upright=False)
        else:
            looks.append(("complete", "complete", style.GREY, 0.0))
        for kind, name, colour, step in (look for look in looks if look[0] in kinds):
            part, x = kinds[kind].loc[order], np.arange(len(order)) + step
            axes.vlines(x, part["lower"], part["upper"], color=colour, linewidth=0.8, alpha=0.6)
            axes.plot(x, part["mean"], "o", color=colour, markersize=3, label=f"{name} pooling")
        style.name_ticks(axes, "x", order if len(order) <= _MOST_NAMED else [])
        style.label(axes, x=f"{group}, in order of the unpooled estimate", y=parameter)
    return style.finish(figure)


def _reference(axes: Axes, rows: pd.DataFrame, name: str, *, is_upright: bool) -> None:
    """A mean and an interval across the whole panel."""
    span, line = (axes.axvspan, axes.axvline) if is_upright else (axes.axhspan, axes.axhline)
    for _, row in rows.iterrows():
        span(row["lower"], row["upper"], color=style.GREY, alpha=0.2, linewidth=0)
        line(row["mean"], color=style.INK, linewidth=0.7, linestyle="--", label=name)


def _panels(
    table: pd.DataFrame, keys: list[str], **layout: Any
) -> tuple[Figure, list[tuple[Axes, tuple[Any, ...], pd.DataFrame]]]:
    parts = list(table.groupby(keys, sort=False))
    figure, axes = style.grid(min(len(parts), _MOST_PANELS), **layout)
    if len(parts) > _MOST_PANELS:
        note = f"{_MOST_PANELS} of {len(parts)} are shown"
        figure.text(1, 0, note, ha="right", va="bottom", size=style.TICK_SIZE, color=style.INK)
    return figure, [(panel, key, rows) for panel, (key, rows) in zip(axes, parts, strict=False)]


def _shared_labels(figure: Figure, *, x: str | None = None, y: str | None = None) -> None:
    for text, write in ((x, figure.supxlabel), (y, figure.supylabel)):
        if text:
            write(style.plain(text), size=style.LABEL_SIZE, color=style.INK)
