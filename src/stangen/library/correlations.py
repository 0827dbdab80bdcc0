"""Correlation matrices that follow formulas.

The pairs' predictors fill a symmetric A with a zero diagonal, and R is exp(A) rescaled to a unit
diagonal. Every A gives a positive definite R, and every R comes from one A.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array

_ENTRIES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Correlations:
    """One matrix for each draw and row. Rows with the same matrix are one cell."""

    roots: Array
    """(draws, cells, size, size). Each times its transpose is a correlation matrix."""
    cells: Array | None = None
    """Each row's; None if there is only one."""

    @classmethod
    def shared(cls, matrices: Array) -> Self:
        """From (draws, size, size)."""
        if not (np.isfinite(matrices).all() and (np.linalg.eigvalsh(matrices) > 0).all()):
            raise StangenError(
                "The copula's correlations cannot all hold at once: "
                "their matrix is not positive definite.",
                fix="Give each rescor a value strictly between -1 and 1, "
                "and move the strongest ones towards 0.",
            )
        return cls(np.linalg.cholesky(matrices)[:, None])

    @classmethod
    def of(cls, predictors: Sequence[Array]) -> Self:
        """From each pair's (draws, rows), above the diagonal row by row. NaN where one is."""
        every = np.stack(np.broadcast_arrays(*predictors), axis=-1)
        if every.shape[1] == 1:
            return cls(_roots(every))
        firsts, cells = _distinct(every)
        return cls(_roots(every[:, firsts]), cells)

    def entry(self, one: int, other: int) -> Array:
        """(draws, rows), with 1 for the rows if they are all alike."""
        by_cell = np.einsum("...k,...k", self.roots[..., one, :], self.roots[..., other, :])
        return np.asarray(by_cell if self.cells is None else by_cell[:, self.cells])

    def matrices(self) -> Array:
        """(draws, rows, size, size), with rows as in `entry`."""
        by_cell = self.roots @ self.roots.swapaxes(2, 3)
        return np.asarray(by_cell if self.cells is None else by_cell[:, self.cells])

    def cholesky(self, outcomes: Sequence[int] | Array, rows: Array | slice = slice(None)) -> Array:
        """Of some outcomes' matrix: (outcomes, outcomes, draws, rows), with rows as in `entry`.

        It comes from the root and not from the matrix, which rounds to a singular one far sooner.
        """
        cells = np.zeros(1, int) if self.cells is None else self.cells[rows]
        used, places = np.unique(cells, return_inverse=True)
        rest = np.ascontiguousarray(self.roots[:, used][:, :, outcomes].transpose(2, 3, 0, 1))
        factor = np.zeros((len(rest), len(rest), *rest.shape[2:]))
        for j, own in enumerate(rest):
            factor[j, j] = np.sqrt((own**2).sum(axis=0))
            unit = own / np.where(factor[j, j] == 0, 1.0, factor[j, j])
            factor[j + 1 :, j] = (rest[j + 1 :] * unit).sum(axis=1)
            rest[j + 1 :] -= factor[j + 1 :, j, None] * unit
        return factor[..., places]


def correlation(place: Array, *predictors: Array) -> Array:
    """Of the pair at one place among them."""
    shape = np.broadcast_shapes(*(predictor.shape for predictor in predictors))
    flat = [np.broadcast_to(x, shape).reshape(-1, shape[-1]) for x in predictors]
    one, other = np.transpose(np.triu_indices(_size(len(predictors)), 1))[int(place.item())]
    return Correlations.of(flat).entry(one, other).reshape(shape)


def predictors_of(correlations: Array) -> Array | None:
    """The pairs' predictors that give these correlations; None if no matrix has them."""
    matrix = _symmetric(correlations) + np.eye(_size(correlations.size))
    if np.linalg.eigvalsh(matrix)[0] < 1e-12:
        return None
    # Rescales the matrix until its logarithm has a zero diagonal.
    while True:
        values, vectors = np.linalg.eigh(matrix)
        logarithm = (vectors * np.log(values)) @ vectors.T
        if np.abs(np.diag(logarithm)).max() < 1e-14 * (100 + values[-1] / values[0]):
            return np.asarray(logarithm[np.triu_indices(len(matrix), 1)])
        # No direction is steeper than this, so every step comes closer.
        steepest = 1 + np.log(values[-1] / values[0]) / 2
        scales = np.exp(-np.diag(logarithm) / steepest / 2)
        matrix = matrix * np.outer(scales, scales)


def _size(pairs: int) -> int:
    return (1 + math.isqrt(1 + 8 * pairs)) // 2


def _symmetric(pairs: Array) -> Array:
    size = _size(pairs.shape[-1])
    matrices, (i, j) = np.zeros((*pairs.shape[:-1], size, size)), np.triu_indices(size, 1)
    matrices[..., i, j] = matrices[..., j, i] = pairs
    return matrices


def _distinct(values: Array) -> tuple[Array, Array]:
    """For (draws, rows, pairs): one row of each run of equal ones, and each row's run."""
    order = np.argsort(values[0] @ np.sqrt(np.arange(2.0, 2 + values.shape[2])), kind="stable")
    is_new = np.ones(order.size, dtype=bool)
    is_new[1:] = (values[:, order[1:]] != values[:, order[:-1]]).any(axis=(0, 2))
    cells = np.empty(order.size, dtype=int)
    cells[order] = np.cumsum(is_new) - 1
    return order[is_new], cells


def _roots(pairs: Array) -> Array:
    """exp(A / 2) with rows of length 1, turned so that it needs no second product."""
    size, flat = _size(pairs.shape[-1]), pairs.reshape(-1, pairs.shape[-1])
    roots = np.full((len(flat), size, size), np.nan)
    known = np.flatnonzero(np.isfinite(flat).all(axis=1))
    for at in np.array_split(known, 1 + known.size * size**2 // _ENTRIES_AT_ONCE):
        values, vectors = np.linalg.eigh(_symmetric(flat[at]))
        root = vectors * np.exp((values - values[:, -1:]) / 2)[:, None]
        roots[at] = root / np.linalg.norm(root, axis=2, keepdims=True)
    return roots.reshape(*pairs.shape[:-1], size, size)
