"""The directions, among a margin's features, along which its log-likelihood is differentiated.

A feature with a value for each of many options is moved by few parameters. On one row they span
few directions, and its curvature along all the others is never used.
"""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array

_ROUNDING = 1e-4
"""Of a slope, the share that finite differences may have got wrong."""


@dataclass(frozen=True, eq=False)
class Axis:
    features: slice
    direction: Array | None = None
    """(features, cells), of length 1 or 0 in each cell. None if it is one feature's own axis."""


def own_axes(features: slice) -> list[Axis]:
    return [Axis(slice(place, place + 1)) for place in range(features.start, features.stop)]


def spanning(features: slice, slopes: Array) -> tuple[list[Axis], Array]:
    """Axes for some features, from their slopes (features, directions, cells); and the slopes along
    those axes."""
    width, directions, cells = slopes.shape
    if width < 4:
        return own_axes(features), slopes
    basis, along = list[Array](), np.zeros((width // 2, directions, cells))
    for place in range(directions):
        left = slopes[:, place].copy()
        whole = _lengths(left).max()
        for row, direction in enumerate(basis):
            along[row, place] = np.einsum("fc,fc->c", direction, left)
            left -= direction * along[row, place]
        lengths = _lengths(left)
        if lengths.max() > _ROUNDING * whole:
            if len(basis) == len(along):
                return own_axes(features), slopes
            along[len(basis), place] = lengths
            basis.append(left / np.where(lengths > 0, lengths, 1))
    basis = basis or [np.zeros((width, cells))]
    return [Axis(features, direction) for direction in basis], along[: len(basis)]


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("fc,fc->c", vectors, vectors)))


def moved_along(features: Array, axes: list[Axis], moves: Array) -> Array:
    """From (features, cells), by (axes, points), to (features, points, cells)."""
    moved = np.repeat(features[:, None], moves.shape[1], axis=1)
    for axis, move in zip(axes, moves[..., None], strict=True):
        if move.any():
            direction = 1 if axis.direction is None else axis.direction[:, None]
            moved[axis.features] += move * direction
    return moved
