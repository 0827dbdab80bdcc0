"""The bases that smooths are made of, each with its penalty on wiggliness.

They are those of Wood, Generalized Additive Models (2017), chapter 5. A smooth's prior depends on
how its basis is scaled, so that follows mgcv.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stangen.ir.arrays import Array

_MOST_KNOTS = 2000
_CELLS = 500_000
"""Of rows by knots, computed at once."""


@dataclass(frozen=True, eq=False)
class Basis:
    kind: str
    """'tp', 'cr' or 'cc'."""
    centre: Array
    """Of each variable."""
    knots: Array
    """(knots, variables), less the centre."""
    weights: Array
    """Each function, as a combination of the elementary ones: (elementary, functions)."""

    def __call__(self, x: Array) -> Array:
        """(rows, variables) to (rows, functions), with NaN for a row that is not finite."""
        is_there = np.isfinite(x).all(axis=1)
        found = np.full((len(x), self.weights.shape[1]), np.nan)
        x = x[is_there] - self.centre
        if self.kind == "tp":
            radial, plain = np.split(self.weights, [len(self.knots)])
            sums = _radial_sums(x.tobytes(), self.knots.tobytes(), radial.tobytes(), x.shape[1])
            found[is_there] = sums + monomials(x) @ plain
        else:
            found[is_there] = _cubic(self.kind, self.knots[:, 0], self.weights, x[:, 0])
        return found

    def combined(self, weights: Array) -> "Basis":
        return replace(self, weights=self.weights @ weights)

    def unpenalized(self, x: Array) -> Array:
        """What the penalty leaves alone, from the constant on."""
        return monomials(x - self.centre)[:, : free_count(self.kind, x.shape[1])]


def free_count(kind: str, variables: int) -> int:
    """How many functions have no penalty."""
    return 1 if kind == "cc" else len(_powers(variables))


def _powers(variables: int) -> list[tuple[int, ...]]:
    """The penalty is on second derivatives; with three variables, on third ones."""
    order = 2 if variables < 3 else 3
    return [p[::-1] for p in itertools.product(range(order), repeat=variables) if sum(p) < order]


def monomials(x: Array) -> Array:
    return np.stack([(x**powers).prod(axis=1) for powers in _powers(x.shape[1])], axis=1)


def cubic_spline(kind: str, x: Array, knots: Array) -> tuple[Basis, Array]:
    """With a function for each knot that is 1 there and 0 at the others; and its penalty.

    A cycle's last knot is its first.
    """
    from scipy.interpolate import CubicSpline

    centre, values = x.mean(axis=0), np.eye(knots.size)
    if kind == "cc":
        values = np.vstack([values[:-1, :-1], values[:1, :-1]])
    bends = CubicSpline(knots, values, bc_type=_ENDS[kind])(knots, 2)
    # Second derivatives are straight between knots, so Simpson's rule is exact for their products.
    gaps, starts, ends = np.diff(knots)[:, None], bends[:-1], bends[1:]
    penalty = sum(part.T @ (gaps / 6 * part) for part in (starts, starts + ends, ends))
    return Basis(kind, centre, knots[:, None] - centre, values), np.asarray(penalty)


_ENDS = {"cr": "natural", "cc": "periodic"}


def _cubic(kind: str, knots: Array, values: Array, x: Array) -> Array:
    """Beyond the knots, a cycle repeats and any other goes straight on."""
    from scipy.interpolate import CubicSpline

    if kind == "cc":
        return np.asarray(CubicSpline(knots, np.vstack([values[:-1], values[0]]), 0, "periodic")(x))
    spline, nearest = CubicSpline(knots, values, 0, "natural"), np.clip(x, knots[0], knots[-1])
    return np.asarray(spline(nearest) + (x - nearest)[:, None] * spline(nearest, 1))


def thin_plate(x: Array, size: int) -> tuple[Basis, Array]:
    """The best `size` functions of a thin plate spline (Wood, 2003), and their penalty."""
    from scipy.linalg import block_diag

    centre = x.mean(axis=0)
    knots = _some_of(np.unique(x, axis=0) - centre)
    roots, vectors = _leading(_radial(knots, knots), size)
    plain = monomials(knots)
    # The radial parts must be orthogonal to the polynomials. The order is that of mgcv's factors.
    turn = np.linalg.qr((vectors.T @ plain)[::-1], mode="complete")[0][::-1, ::-1]
    allowed, count = turn[:, : size - plain.shape[1]], plain.shape[1]
    basis = Basis("tp", centre, knots, block_diag(vectors @ allowed, np.eye(count)))
    penalty = block_diag(allowed.T @ (roots[:, None] * allowed), np.zeros((count, count)))
    sizes = np.sqrt(np.mean(basis(x) ** 2, axis=0))
    return basis.combined(np.diag(1 / sizes)), penalty / np.outer(sizes, sizes)


def _leading(matrix: Array, count: int) -> tuple[Array, Array]:
    """The eigenvalues furthest from 0, in falling order, and their vectors."""
    from scipy.sparse.linalg import eigsh

    if len(matrix) < max(300, 5 * count):
        roots, vectors = np.linalg.eigh(matrix)
    else:
        start = np.random.default_rng(0).standard_normal(len(matrix))
        roots, vectors = eigsh(matrix, count, v0=start)
    kept = np.argsort(-np.abs(roots))[:count]
    kept = kept[np.argsort(-roots[kept])]
    return roots[kept], vectors[:, kept]


def _radial(x: Array, knots: Array) -> Array:
    """(rows, knots), up to a factor that the scaling of the penalty removes."""
    if x.shape[1] == 1:
        distances = np.abs(x - knots.T)
        return np.asarray(distances * distances * distances)
    squares = sum((own[:, None] - theirs) ** 2 for own, theirs in zip(x.T, knots.T, strict=True))
    if x.shape[1] == 2:
        return np.asarray(squares * np.log(np.where(squares > 0, squares, 1.0)))
    return np.asarray(squares * np.sqrt(squares))


@functools.lru_cache(maxsize=16)
def _radial_sums(points: bytes, knots: bytes, weights: bytes, variables: int) -> Array:
    """The same rows are asked for at every step of a search, and for every batch of draws."""
    x, at = (np.frombuffer(part).reshape(-1, variables) for part in (points, knots))
    x, places = np.unique(x, axis=0, return_inverse=True)
    by_knot = np.frombuffer(weights).reshape(len(at), -1)
    chunks = np.array_split(x, 1 + len(x) * len(at) // _CELLS)
    return np.concatenate([_radial(chunk, at) @ by_knot for chunk in chunks])[places.ravel()]


def _some_of(points: Array) -> Array:
    """Of too many distinct points, those that mgcv takes: R's sample() after set.seed(1)."""
    if len(points) <= _MOST_KNOTS:
        return points
    pool = list(range(len(points)))
    if points.shape[1] > 1:
        pool.sort(key=lambda place: "*".join(f"{value:.15g}" for value in points[place]))
    chosen, halves = list[int](), _random_halves()
    while len(chosen) < _MOST_KNOTS:
        bits, drawn = math.ceil(math.log2(len(pool))), 0
        for _ in range(bits // 16 + 1):
            drawn = drawn << 16 | next(halves)
        if (place := drawn % 2**bits) < len(pool):
            chosen.append(pool[place])
            pool[place] = pool[-1]
            pool.pop()
    return np.asarray(points[np.sort(chosen)])


def _random_halves() -> Iterator[int]:
    """The upper 16 bits of each number of a Mersenne Twister, seeded as R seeds it with 1."""
    seeds = [*itertools.accumulate(range(675), lambda x, _: (69069 * x + 1) % 2**32, initial=1)]
    generator = np.random.RandomState()
    generator.set_state(("MT19937", np.array(seeds[-624:], dtype=np.uint32), 624, 0, 0.0))
    while True:
        yield from (generator.randint(2**32, size=4096, dtype=np.uint32) >> 16).tolist()
