"""Lays a smooth out on the fitted values, as unpenalized columns and blocks of penalized ones.

In a block, the penalty is the sum of the squared weights. So those weights are independent normals
with one sd, as the effects of a group are (Wood, Scheipl and Faraway, 2013).
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.terms.smooth_bases import Basis, free_count


@dataclass(frozen=True, eq=False)
class Curves:
    """The products of one or more margins, each of which has a penalized and a plain part."""

    margins: tuple[Basis, ...]
    """Their penalized functions."""
    plain_weights: tuple[Array, ...]
    """For each margin, its plain part as combinations of `Basis.unpenalized`."""
    means: Array
    """Taken from the unpenalized columns."""
    sizes: Array
    """Of each block: the root mean square of its curve, were its weights standard normal."""
    scale: float = 1.0
    """Of all blocks."""

    def _parts(self, x: Array, penalized: Sequence[bool]) -> Array:
        own = np.split(x, len(self.margins), axis=1)
        each = zip(self.margins, self.plain_weights, own, penalized, strict=True)
        parts = (m(x) if is_on else m.unpenalized(x) @ plain for m, plain, x, is_on in each)
        return functools.reduce(_products, parts)

    def unpenalized(self, x: Array) -> Array:
        """(rows, columns), from the constant on."""
        return np.asarray(self._parts(x, [False] * len(self.margins)) - self.means)

    def block(self, x: Array, place: int) -> Array:
        return self.scale * self._parts(x, blocks(len(self.margins))[place])

    def packed(self) -> list[float]:
        """As a saved fit holds it: each array's rows and columns, and then its numbers."""
        arrays = [np.append(self.sizes, self.scale), self.means]
        for margin, plain in zip(self.margins, self.plain_weights, strict=True):
            arrays += [margin.centre, margin.knots, margin.weights, plain]
        tables = map(np.atleast_2d, arrays)
        return [float(x) for table in tables for x in (*table.shape, *table.ravel().tolist())]

    @classmethod
    def unpacked(cls, numbers: Sequence[float], kinds: Sequence[str]) -> Self:
        tables = _tables(np.array(numbers))
        (sizes,), (means,), margins, plains = next(tables), next(tables), [], []
        for kind in kinds:
            (centre,), knots, weights, plain = itertools.islice(tables, 4)
            margins.append(Basis(kind, centre, knots, weights))
            plains.append(plain)
        return cls(tuple(margins), tuple(plains), means, sizes[:-1], float(sizes[-1]))


def _tables(numbers: Array) -> Iterator[Array]:
    while numbers.size:
        rows, columns = map(int, numbers[:2])
        table, numbers = np.split(numbers[2:], [rows * columns])
        yield table.reshape(rows, columns)


def blocks(margins: int) -> list[tuple[bool, ...]]:
    """For each block, the margins whose penalized part it holds. The first varies fastest."""
    return [choice[::-1] for choice in itertools.product((True, False), repeat=margins)][:-1]


def _products(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def single(basis: Basis, penalty: Array, x: Array, *, is_centered: bool) -> Curves:
    """One penalty. A centered smooth adds up to 0 over the fitted values."""
    design = basis(x)
    penalty = penalty * np.linalg.norm(design, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    rank = design.shape[1] - free_count(basis.kind, x.shape[1])
    if is_centered:
        allowed = np.linalg.qr(design.mean(axis=0)[:, None], mode="complete")[0][:, 1:]
        basis, penalty = basis.combined(allowed), allowed.T @ penalty @ allowed
    basis = _with_unit_penalty(basis, penalty, rank)
    plain = _standardizing(basis.unpenalized(x)) * _size(basis(x))
    return _measured([basis], [plain], x, is_centered=is_centered)


def tensor(margins: Sequence[tuple[Basis, Array]], x: Array, *, is_centered: bool) -> Curves:
    """Only the unpenalized columns of a centered one add up to 0."""
    bases, plains, widest = [], [], np.ones(len(x))
    for (basis, penalty), own in zip(margins, np.split(x, len(margins), axis=1), strict=True):
        basis = _with_unit_penalty(basis, penalty, len(penalty) - free_count(basis.kind, 1))
        bases.append(replace(basis, weights=basis.weights / _size(basis(own))))
        plains.append(_plain_margin(basis, own))
        columns = np.hstack([bases[-1](own), basis.unpenalized(own) @ plains[-1]])
        widest *= np.abs(columns).sum(axis=1)
    curves = _measured(bases, plains, x, is_centered=is_centered)
    return replace(curves, scale=1 / widest.max(), sizes=curves.sizes / widest.max())


def _plain_margin(basis: Basis, x: Array) -> Array:
    """A constant and a line. They multiply other margins' weights, so the prior depends on them."""
    plain = basis.unpenalized(x)
    if basis.kind != "cr":
        return _standardizing(plain)
    # mgcv gets the line that is 0 at the first knot, and the one orthogonal to it at the knots.
    knots = basis.knots[:, 0]
    line, rise = np.array([-knots[0], 1.0]), knots - knots[0]
    both = np.column_stack([np.array([1.0, 0.0]) - line * rise.sum() / (rise @ rise), line])
    both = both @ _standardizing(plain @ both)
    first, second = both[1] / np.linalg.norm(both[1])
    return np.asarray(both @ np.array([[second, first], [-first, second]]))


def _with_unit_penalty(basis: Basis, penalty: Array, rank: int) -> Basis:
    roots, vectors = np.linalg.eigh(penalty)
    basis = basis.combined(vectors[:, -rank:] / np.sqrt(roots[-rank:]))
    # An eigenvector has no sign of its own. This gives it one that rounding does not change.
    at_knots = basis(basis.knots + basis.centre)
    signs = np.exp(np.linspace(0, 3, len(at_knots))) @ at_knots
    return basis.combined(np.diag(np.where(signs < 0, -1.0, 1.0)))


def _size(columns: Array) -> float:
    return math.sqrt(np.mean(columns**2))


def _standardizing(plain: Array) -> Array:
    return np.diag(1 / np.sqrt(np.mean(plain**2, axis=0)))


def _measured(bases: list[Basis], plains: list[Array], x: Array, *, is_centered: bool) -> Curves:
    curves = Curves(tuple(bases), tuple(plains), np.zeros(1), np.zeros(0))
    designs = (curves.block(x, place) for place in range(len(blocks(len(bases)))))
    sizes = np.array([_size(design) * math.sqrt(design.shape[1]) for design in designs])
    return replace(curves, means=curves.unpenalized(x).mean(axis=0) * is_centered, sizes=sizes)
