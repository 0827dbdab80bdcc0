"""Factorizes the pilot's precision matrix, which is sparse where there are many levels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array

Entries = tuple[Array, Array, Array]
"""Of a matrix: values, rows and columns. Values in the same place add up."""

_MOST_DENSE = 100
"""Up to this size, building a sparse matrix takes longer than factorizing a dense one."""
_MOST_UNSUMMED = 10_000


@dataclass(frozen=True, eq=False)
class Factors:
    solve: Callable[[Array], Array]
    log_determinant: float


def joined(entries: Iterable[Entries]) -> Entries:
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return values, rows, columns


def summed(entries: Entries, size: int) -> Entries:
    """The same matrix, with one value for each place if that saves much memory."""
    from scipy.sparse import csc_array

    values, rows, columns = entries
    if values.size <= _MOST_UNSUMMED:
        return entries
    matrix = csc_array((values, (rows, columns)), shape=(size, size)).tocoo()
    return matrix.data, matrix.row, matrix.col


def factorized(entries: Entries, size: int) -> Factors | None:
    """None unless the matrix is positive definite."""
    if not np.isfinite(entries[0]).all():
        return None
    return _dense(entries, size) if size <= _MOST_DENSE else _sparse(entries, size)


def _dense(entries: Entries, size: int) -> Factors | None:
    from scipy.linalg.lapack import dpotrf, dpotrs

    values, rows, columns = entries
    matrix = np.bincount(rows * size + columns, values, size**2).reshape(size, size)
    root, failure = dpotrf(matrix)
    if failure:
        return None
    return Factors(lambda right: dpotrs(root, right)[0], 2 * np.log(root.diagonal()).sum())


def _sparse(entries: Entries, size: int) -> Factors | None:
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import splu

    values, rows, columns = entries
    matrix = csc_array((values, (rows, columns)), shape=(size, size))
    if not (matrix.diagonal() > 0).all():
        return None
    try:
        factors = splu(matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # exactly singular
        return None
    pivots = factors.U.diagonal()
    return Factors(factors.solve, np.log(pivots).sum()) if (pivots > 0).all() else None


def inverse(matrix: Array) -> Array:
    """Of a symmetric matrix whose diagonal may span many orders of magnitude."""
    scale = np.outer(*[np.sqrt(np.diag(matrix))] * 2)
    found = np.linalg.inv(matrix / scale) / scale
    return np.asarray((found + found.T) / 2)
