"""Factorizes the pilot's precision matrix, which is sparse where there are many levels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stangen.ir.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csc_array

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


def factorized(entries: Entries, size: int, blocks: tuple[int, int] = (0, 1)) -> Factors | None:
    """None unless the matrix is positive definite.

    `blocks` are the number and the width of those that its diagonal may start with.
    """
    values, rows, columns = entries
    if not np.isfinite(values).all():
        return None
    if size <= _MOST_DENSE:
        return _dense(np.bincount(rows * size + columns, values, size**2).reshape(size, size))
    from scipy.sparse import csc_array

    matrix = csc_array((values, (rows, columns)), shape=(size, size))
    count, width = blocks
    is_leading = np.maximum(rows, columns) < count * width
    is_blocked = count and (rows[is_leading] // width == columns[is_leading] // width).all()
    if is_blocked and size - count * width > _MOST_DENSE:
        return _by_blocks(matrix, count, width)
    return _sparse(matrix)


def _by_blocks(matrix: "csc_array", count: int, width: int) -> Factors | None:
    """Eliminates the largest group. If others cross it, what is left of them is dense."""
    from scipy.sparse import bsr_array

    end, own = count * width, np.arange(count)
    leading, blocks = matrix[:end, :end].tocoo(), np.zeros((count * width, width))
    blocks[leading.row, leading.col % width] = leading.data
    try:
        roots = np.linalg.cholesky(blocks.reshape(count, width, width))
    except np.linalg.LinAlgError:
        return None
    whiten = bsr_array((np.linalg.inv(roots), own, np.append(own, count))).tocsr()
    across = whiten @ matrix[:end, end:]
    left = (matrix[end:, end:] - across.T @ across).tocsc()
    rest = _dense(left.toarray()) if _fills_in(left) else _sparse(left)
    if rest is None:
        return None

    def solve(right: Array) -> Array:
        whitened = whiten @ right[:end]
        last = rest.solve(right[end:] - across.T @ whitened)
        return np.concatenate([whiten.T @ (whitened - across @ last), last])

    return Factors(solve, 2 * np.log(np.einsum("jkk->jk", roots)).sum() + rest.log_determinant)


def _fills_in(matrix: "csc_array") -> bool:
    """A column's factor may reach from its first entry to the diagonal."""
    size, entries = matrix.shape[0], matrix.tocoo()
    reach = np.zeros(size, dtype=entries.col.dtype)
    np.maximum.at(reach, entries.col, entries.col - entries.row)
    return bool(np.square(reach, dtype=float).sum() > size**3 / 30)


def _dense(matrix: Array) -> Factors | None:
    from scipy.linalg.lapack import dpotrf, dpotrs

    root, failure = dpotrf(matrix)
    if failure:
        return None
    return Factors(lambda right: dpotrs(root, right)[0], 2 * np.log(root.diagonal()).sum())


def _sparse(matrix: "csc_array") -> Factors | None:
    from scipy.sparse.linalg import splu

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
    roots = np.sqrt(np.diag(matrix))
    scale = np.outer(roots, roots)
    found = np.linalg.inv(matrix / scale) / scale
    return np.asarray((found + found.T) / 2)
