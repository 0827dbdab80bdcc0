"""Deals the results of a question out to places along an axis, colours and panels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.options import Names, as_list, level_text
from stangen.analysis.splitting import cell_numbers
from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array
from stangen.plots import style
from stangen.plots.selecting import first_few

MOST_PANELS = 24
MOST_COLOURS = len(style.PALETTE)


@dataclass(frozen=True, eq=False)
class Series:
    """The results of one colour in one panel."""

    panel: int
    shade: int
    name: str | None
    at: Array


@dataclass(frozen=True, eq=False)
class Arrangement:
    panels: dict[str, Array]
    """By title, the results in each."""
    colours: dict[str, Array]
    legend_title: str | None
    note: str

    @classmethod
    def of(
        cls, labels: pd.DataFrame, colour: Sequence[str], panel: Sequence[str], only: Names = None
    ) -> "Arrangement":
        """`colour` and `panel` name columns of the labels, which have a row for each result."""
        colours, panels = _results_by(labels, colour), _results_by(labels, panel)
        if len(colours) > MOST_COLOURS:
            raise StangenError(
                f"'{':'.join(colour)}' has {len(colours):,} levels, and only {MOST_COLOURS} "
                "colours can be told apart.",
                fix="Pass it as by, for a panel each, or choose fewer levels.",
            )
        for level in as_list(only):
            if level not in panels:
                fix = suggestion(level, panels, "panels") if panel else "Name a column with by=."
                raise StangenError(f"There is no panel '{level}'.", fix=fix)
        titled = {
            ", ".join(_titled(name, labels[name].iloc[at[0]]) for name in panel): at
            for at in (panels[level] for level in as_list(only) or panels)
        }
        titled, note = first_few(titled, max(MOST_PANELS, len(as_list(only))), "panels")
        return cls(titled, colours, ":".join(colour) or None, note)

    def grid(self, size: tuple[float, float] | None = None) -> tuple[Figure, list[Axes]]:
        count = len(self.panels)
        usual = (1.7, 1.5) if count > 9 else (2.7, 2.5) if count > 1 else None
        columns = 6 if count > 12 and not size else None
        figure, axes = style.grid(
            count, columns=columns, size=size or usual, sharex=True, sharey=True
        )
        for panel, title in zip(axes, self.panels, strict=True):
            style.label(panel, title=title or None)
        return figure, axes

    def series(self) -> Iterator[Series]:
        for panel, results in enumerate(self.panels.values()):
            for shade, (name, others) in enumerate(self.colours.items()):
                if (at := np.intersect1d(results, others)).size:
                    yield Series(panel, shade, name or None, at)

    def shift(self, series: Series) -> float:
        """How far to move a colour's marks, so that they do not hide the others'."""
        count = len(self.colours)
        return min(0.18, 0.6 / count) * (series.shade - (count - 1) / 2)


def _titled(name: str, level: object) -> str:
    """A contrast's label, such as "hard - easy", explains itself."""
    return level_text(level) if name == "contrast" else f"{name} = {level_text(level)}"


def _results_by(labels: pd.DataFrame, names: Sequence[str]) -> dict[str, Array]:
    """The results at each combination of some labels, in the order in which those appear."""
    found: dict[str, list[int]] = {}
    columns = [labels[name].tolist() for name in names]
    for place in range(len(labels)):
        found.setdefault(":".join(level_text(x[place]) for x in columns), []).append(place)
    return {text: np.array(places) for text, places in found.items()}


def places_along(labels: pd.DataFrame, names: Sequence[str]) -> tuple[Array, list[str]]:
    """Each result's place among the combinations of some labels, from 0, and their names."""
    found = _results_by(labels, names)
    return cell_numbers(found.values(), len(labels)).astype(float), list(found)


def cell_title(levels: Mapping[str, object]) -> str:
    """Of a check's cell, where a name may be an expression."""
    return ", ".join(
        f"{name}{' ' if name.isidentifier() else ': '}{level_text(level)}"
        for name, level in levels.items()
    )
