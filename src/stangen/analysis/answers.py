"""The draws that answer a question, and the table that summarizes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.result_tables import ResultTable
from stangen.ir.arrays import Array
from stangen.posterior.labelled import sample_coordinates
from stangen.posterior.summaries import estimates


@dataclass(frozen=True)
class Axis:
    """What tells some results apart: one column's levels, or the combinations of several."""

    names: tuple[str, ...]
    levels: Sequence[tuple[Any, ...]]
    is_own: bool = False
    """The levels are the quantity's own, as an ordinal outcome's are."""

    @classmethod
    def of(cls, name: str, levels: Sequence[Any], *, is_own: bool = False) -> "Axis":
        return cls((name,), [(level,) for level in levels], is_own)


@dataclass(frozen=True, eq=False)
class Answer:
    subject: str
    """What was asked about, which names the one row of a table that has no axes."""
    name: str
    """What the numbers are, short enough for a figure's axis."""
    method: str
    """How they were come by: the rest of a sentence that starts with the name."""
    axes: Sequence[Axis]
    draws: Array
    """(chain, draw), followed by the axes."""
    null: float | None = None
    """The value that means no effect."""

    @property
    def scale(self) -> str:
        return f"{self.name[0].upper()}{self.name[1:]}, {self.method}."

    @property
    def has_levels(self) -> bool:
        return any(axis.is_own for axis in self.axes)

    @property
    def labels(self) -> pd.DataFrame:
        """A row for each result, and a column for each name of the axes."""
        rows: list[tuple[Any, ...]] = [()]
        names: list[str] = []
        for axis in self.axes:
            rows = [(*row, *level) for row in rows for level in axis.levels]
            for name in axis.names:
                names.append(_unused(name, names))
        return pd.DataFrame(rows, columns=names)

    @property
    def flat(self) -> Array:
        """(draws, results)."""
        return self.draws.reshape(self.draws.shape[0] * self.draws.shape[1], -1)

    def index(self) -> pd.Index:
        if not self.axes:
            return pd.Index([self.subject], name="quantity")
        index = pd.MultiIndex.from_frame(self.labels)
        return index if index.nlevels > 1 else index.get_level_values(0)

    def table(self, prob: float) -> ResultTable:
        table = ResultTable(estimates(self.flat, self.index(), prob))
        if self.null is not None:
            table["probability"] = (self.flat > self.null).mean(axis=0)
            table.attrs["draws"] = len(self.flat)
        table.attrs["scale"] = f"{self.scale} {100 * prob:g}% intervals."
        return table

    def labelled(self) -> xr.DataArray:
        """(chain, draw), and a dimension with the table's index if there are any axes."""
        samples = sample_coordinates((self.draws.shape[0], self.draws.shape[1]))
        attrs = {"scale": self.scale}
        if not self.axes:
            return xr.DataArray(self.draws, samples, tuple(samples), self.name, attrs)
        index = self.index()
        taken = [*samples, "row"]
        index = index.set_names([f"{n}_level" if n in taken else n for n in index.names])
        along = "row" if index.nlevels > 1 else str(index.name)
        draws = self.flat.reshape(*self.draws.shape[:2], -1)
        found = xr.DataArray(draws, samples, (*samples, along), self.name, attrs)
        if index.nlevels > 1:
            return found.assign_coords(xr.Coordinates.from_pandas_multiindex(index, along))
        return found.assign_coords({along: np.asarray(index)})

    def result(self, *, summary: bool, prob: float) -> Any:
        return self.table(prob) if summary else self.labelled()


def _unused(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "_level"
    return name
