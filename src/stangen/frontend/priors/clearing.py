"""What is left of a design's columns once other columns have explained what they can.

To clear a column of others is to replace it by its residuals from a regression on them.
A column of NaN stands for one that the data would give, if it were there.
"""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.numeric.indicators import StandIns

_ROUNDING = 1e-11
"""The share of a column below which nothing is said to be left of it."""
_NEARLY_COLLINEAR = 0.3
"""A column of which the earlier ones leave less than this share is cleared of them all."""


def weighted(design: Array, weights: Array) -> Array:
    """The complete rows, scaled so that a column's norm is its weighted root mean square."""
    is_finite = np.isfinite(design)
    is_known = is_finite.any(axis=0)
    complete = is_finite[:, is_known].all(axis=1)
    if not complete.any():
        return np.full((1, design.shape[1]), np.nan)
    shares = weights[complete] / weights[complete].sum()
    return np.where(is_known, design[complete] * np.sqrt(shares)[:, None], np.nan)


def norms(columns: Array) -> Array:
    """1 for a column of zeros."""
    found = np.linalg.norm(columns, axis=0)
    return np.where(found == 0, 1.0, found)


def shares_left(columns: Array) -> Array:
    """Of each column's norm, given all the others. It is 0 where they explain it wholly."""
    found = np.full(columns.shape[1], np.nan)
    is_known = np.isfinite(columns).all(axis=0)
    unit = columns[:, is_known] / norms(columns[:, is_known])
    # The rows below keep the triangle invertible where columns are collinear.
    triangle = np.linalg.qr(np.vstack([unit, 1e-13 * np.eye(unit.shape[1])]), mode="r")
    found[is_known] = 1 / np.linalg.norm(np.linalg.inv(triangle), axis=1)
    return np.where(found < _ROUNDING, 0.0, found)


@dataclass
class Clearing:
    """Columns, of which later ones are cleared of earlier ones."""

    columns: Array
    shifts: list[dict[int, float]]
    """For each column, how much of it has been taken out of which later ones."""

    @classmethod
    def of(cls, columns: Array) -> "Clearing":
        return cls(columns.copy(), [{} for _ in range(columns.shape[1])])

    def clear(self, places: list[int], of: list[int]) -> None:
        """Takes out of some columns whatever the others explain."""
        if not of:
            return
        basis, current = self.columns[:, of], self.columns[:, places]
        weights = np.full((len(of), len(places)), np.nan)
        if np.isfinite(basis).all() and np.isfinite(current).all():
            weights = np.linalg.lstsq(basis / norms(basis), current)[0] / norms(basis)[:, None]
            left = current - basis @ weights
            # A column that the others explain wholly keeps its own size.
            is_left = np.linalg.norm(left, axis=0) > _ROUNDING * norms(current)
            self.columns[:, places] = np.where(is_left, left, current)
        for other, row in zip(of, weights.tolist(), strict=True):
            for place, weight in zip(places, row, strict=True):
                self.shifts[other][place] = self.shifts[other].get(place, 0.0) + weight

    def spelled_out(self, first: int, stand_ins: StandIns) -> list[dict[int, float]]:
        """The shifts, with a term's own columns in place of the stand-ins that start at `first`."""
        width, count = stand_ins.mixtures.shape
        end = first + count

        def widened(shift: dict[int, float]) -> dict[int, float]:
            found = {p: weight for p, weight in shift.items() if p < first}
            if first in shift:
                own = np.array([shift[p] for p in range(first, end)]) @ stand_ins.loadings
                found |= dict(enumerate(own.tolist(), first))
            return found | {p + width - count: weight for p, weight in shift.items() if p >= end}

        places = list(self.shifts[first])
        weights = np.array([[shift[p] for p in places] for shift in self.shifts[first:end]])
        rows = [dict(zip(places, w, strict=True)) for w in (stand_ins.mixtures @ weights).tolist()]
        return [widened(shift) for shift in (*self.shifts[:first], *rows, *self.shifts[end:])]

    def clear_nearly_collinear(self, places: list[int]) -> None:
        """Finds from the numbers what a column's name does not tell: a square or a product, say."""
        known = np.flatnonzero(np.isfinite(self.columns).all(axis=0)).tolist()
        unit = self.columns[:, known] / norms(self.columns[:, known])
        shares = np.abs(np.diag(np.linalg.qr(unit, mode="r")))
        for place, share in zip(known, shares, strict=False):
            if place in places and _ROUNDING < share < _NEARLY_COLLINEAR:
                self.clear([place], [other for other in known if other < place])
