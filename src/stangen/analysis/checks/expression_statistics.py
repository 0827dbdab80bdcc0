"""The summaries that a check of an expression offers, for all cells and data sets at once."""

import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stangen.analysis.checks.options import Statistics
from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array

_OF_WEIGHTS = ("mean", "sd", "variance", "sum", "count")
_QUANTILES = {"median": 0.5, "min": 0.0, "max": 1.0}
NAMES = (*_OF_WEIGHTS, *_QUANTILES)
ROUNDING = 1e-9
"""The share of a total weight by which rounding may miss it: 70% of 10 rows is 7 rows."""


@dataclass(frozen=True)
class Statistic:
    name: str
    probability: float | None = None
    """If it is a quantile."""

    @property
    def of_nothing(self) -> float:
        """Its value in a cell with no rows."""
        return 0.0 if self.name in ("sum", "count") else np.nan


def read_statistics(given: Statistics) -> list[Statistic]:
    if given is None:
        return [Statistic("mean")]
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed:
        raise StangenError("statistic= is empty.", fix='Give "mean", "sd" or [0.1, 0.5, 0.9].')
    return list(dict.fromkeys(map(_read_statistic, listed)))


def _read_statistic(given: object) -> Statistic:
    if isinstance(given, str) and given in NAMES:
        return Statistic(given, _QUANTILES.get(given))
    if isinstance(given, numbers.Real) and 0 < float(given) < 1:
        return Statistic(f"{100 * float(given):.10g}% quantile", float(given))
    fix = "A quantile is a number between 0 and 1, such as 0.9."
    if not isinstance(given, numbers.Real):
        fix = f"{suggestion(str(given), NAMES, 'statistics')} {fix}"
    raise StangenError(f"The statistic cannot be {given!r}.", fix=fix)


class CellValues:
    """Weighted values, each in one cell of one data set. Those in cell -1 are left out."""

    def __init__(self, values: Array, weights: Array, cells: Array, count: int) -> None:
        """The arrays broadcast to (sets, rows), and `count` is the number of cells."""
        values, weights, cells = np.broadcast_arrays(values, weights, cells)
        is_kept, self._shape = cells >= 0, (len(values), count)
        self._values, self._weights = values[is_kept].astype(float), weights[is_kept]
        self._places = (np.arange(len(values))[:, None] * count + cells)[is_kept]
        self._total = self._sum(self._weights)
        self._rows = self._sum(np.ones(self._places.size)).astype(int)

    @np.errstate(all="ignore")
    def summarize(self, statistic: Statistic) -> Array:
        """(sets, cells)."""
        if statistic.probability is not None:
            found = self._quantile(statistic.probability)
        elif statistic.name == "count":
            found = self._total
        elif statistic.name == "sum":
            found = self._sum(self._weights * self._values)
        elif statistic.name == "mean":
            found = self._mean()
        else:
            found = self._variance() if statistic.name == "variance" else np.sqrt(self._variance())
        return found.reshape(self._shape)

    def _sum(self, values: Array) -> Array:
        return np.bincount(self._places, values, self._shape[0] * self._shape[1]).astype(float)

    def _mean(self) -> Array:
        return np.asarray(self._sum(self._weights * self._values) / self._total)

    def _variance(self) -> Array:
        squares = self._sum(self._weights * (self._values - self._mean()[self._places]) ** 2)
        variance = squares / self._total * self._rows / (self._rows - 1)
        return np.where(self._rows > 1, variance, np.nan)

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        """The values in order, cell after cell, and the running total of their shares of a cell."""
        order = np.lexsort((self._values, self._places))
        shares = self._weights / self._total[self._places]
        return self._values[order], shares[order].cumsum()

    def _quantile(self, probability: float) -> Array:
        """The smallest value that has this share of its cell's weight at or below it."""
        ranked, running = self._ranked
        found, is_filled = np.full(self._rows.size, np.nan), self._rows > 0
        ends = self._rows.cumsum()[is_filled]
        starts = ends - self._rows[is_filled]
        before = np.r_[0.0, running][starts]
        at = np.searchsorted(running, before + probability - ROUNDING).clip(starts, ends - 1)
        found[is_filled] = ranked[ends - 1 if probability == 1 else at]
        return found
