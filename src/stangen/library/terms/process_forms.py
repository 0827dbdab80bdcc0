"""One Gaussian process, laid out on its fitted inputs: exactly, or on a Hilbert-space basis.

Either way it is some columns times weights, and those are a root of their covariance times
standard normal numbers. The roots here are for an sd of 1.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.terms.process_kernels import Kernel

JITTER = 1e-9
"""Added to the diagonal of an exact process's correlations, which are nearly singular."""
_WAVES = 128
_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Spread:
    """How the distinct fitted inputs lie. A process's inputs are (x - centre) / unit."""

    count: int
    centre: Array
    unit: float
    extent: float
    """The greatest distance between two, in units."""
    spacing: float
    """The median distance to the nearest other, in units."""

    def scaled(self, x: Array) -> Array:
        return np.asarray((x - self.centre) / self.unit)


@dataclass(frozen=True, eq=False)
class Exact:
    """Its weights are its values at the distinct fitted inputs."""

    kernel: Kernel
    spread: Spread
    points: Array
    """(points, inputs), as the table has them."""

    @property
    def size(self) -> int:
        return len(self.points)

    @cached_property
    def _distances(self) -> Array:
        return _between(*[self.spread.scaled(self.points)] * 2)

    def places(self, x: Array) -> Array:
        """Of each of (rows, inputs) among the points; -1 if it is not among them."""
        _, index = np.unique(np.vstack([self.points, x]) + 0.0, axis=0, return_inverse=True)
        own, asked = np.split(index.ravel(), [self.size])
        places = np.full(self.size + len(x), -1)
        places[own] = np.arange(self.size)
        return np.asarray(places[asked])

    def columns(self, x: Array) -> Array:
        return np.asarray(self.places(x)[:, None] == np.arange(self.size), dtype=float)

    def root(self, length: float) -> Array:
        """NaN for a length scale that is not positive."""
        if not length > 0:
            return np.full_like(self._distances, np.nan)
        correlations = self.kernel.correlation(self._distances / length)
        return np.linalg.cholesky(np.nan_to_num(correlations) + JITTER * np.eye(self.size))

    def weights(self, length: Array, z: Array) -> Array:
        """(draws, points)."""
        found = np.empty_like(z)
        lengths, places = np.unique(length, return_inverse=True)
        for place, each in enumerate(lengths):
            found[places == place] = z[places == place] @ self.root(each).T
        return found

    def at(self, x: Array, length: Array, z: Array, seed: tuple[int, ...]) -> Array:
        """(draws, rows), at (rows, inputs)."""
        places = self.places(x)
        found = self.weights(length, z)[:, places]
        if (places < 0).any():
            new, back = np.unique(self.spread.scaled(x[places < 0]), axis=0, return_inverse=True)
            draws = [self._continued(new, *draw, seed) for draw in zip(length, z, strict=True)]
            found[:, places < 0] = np.array(draws)[:, back.ravel()]
        return found

    def _continued(self, new: Array, length: float, z: Array, seed: tuple[int, ...]) -> Array:
        """One draw at new inputs, given its values at the points.

        A whole function is drawn from the prior, and then corrected to pass through those values
        (Wilson and others, 2020). It is settled by the draw and the seed alone, so it is the same
        function whichever inputs are asked for, together or in turn.
        """
        from scipy.linalg.lapack import dtrtrs

        rng = np.random.default_rng([*seed, *np.append(z[:2], length).view(np.uint64).tolist()])
        own, root = self.spread.scaled(self.points) / length, self.root(length)
        frequencies, phases, heights = self._waves(rng)

        def prior(at: Array) -> Array:
            return np.asarray(np.cos(at @ frequencies + phases) @ heights)

        passed = prior(own) + math.sqrt(JITTER) * rng.standard_normal(self.size)
        pulls = dtrtrs(root, z - dtrtrs(root, passed, lower=1)[0], lower=1, trans=1)[0]
        parts = np.array_split(new / length, 1 + len(new) * (_WAVES + own.size) // _CELLS)
        return np.concatenate(
            [prior(at) + self.kernel.correlation(_between(at, own)) @ pulls for at in parts]
        )

    def _waves(self, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Random cosines, whose sum has the kernel's covariance exactly.

        Between close points only high frequencies are left free. So each frequency comes from its
        own slice of a half-Cauchy, and its height makes up for that not being the spectrum.
        """
        inputs = self.points.shape[1]
        width = 2 * math.sqrt(inputs)
        radii = width * np.tan(np.pi / 2 * (np.arange(1, _WAVES + 1) - rng.random(_WAVES)) / _WAVES)
        sphere = 2 * math.pi ** (inputs / 2) / math.gamma(inputs / 2) * radii ** (inputs - 1)
        wanted = sphere * np.exp(self.kernel.log_spectrum(radii**2, inputs))
        shares = wanted * (np.pi / 2) * (width + radii**2 / width) / _WAVES
        directions = rng.standard_normal((inputs, _WAVES))
        frequencies = radii * directions / np.linalg.norm(directions, axis=0)
        phases = rng.uniform(0, 2 * np.pi, _WAVES)
        return frequencies, phases, np.sqrt(shares) * rng.rayleigh(size=_WAVES)


@dataclass(frozen=True, eq=False)
class Hilbert:
    """Sines that are 0 on a boundary around the inputs (Solin and Särkkä, 2020).

    They are a sum over the spectrum at evenly spaced frequencies, and a long length scale's whole
    spectrum lies below the first of those. So `extra` more may be crowded in towards 0, each
    counting for the stretch of frequencies that it stands for. To a long length scale, that is as
    good as a far boundary.
    """

    kernel: Kernel
    spread: Spread
    k: int
    """Sines along each input."""
    c: float
    ends: Array
    """The lowest and highest of each fitted input, in units: (2, inputs)."""
    extra: int = 0

    @property
    def size(self) -> int:
        return int((self.k + self.extra) ** self.ends.shape[1])

    @property
    def width(self) -> float:
        """What brms multiplies `c` by."""
        return max(1.0, float(np.ptp(self.ends)))

    @property
    def boundary(self) -> float:
        return self.c * self.width

    @property
    def edge(self) -> float:
        """How far the fitted inputs reach from their centre."""
        return float(np.abs(self.ends).max())

    @property
    def limits(self) -> Array:
        """How far it may be read: halfway to the boundary, where its variance fades to 0."""
        return np.asarray((self.ends + np.array([[-1], [1]]) * self.boundary) / 2)

    @property
    def shortest(self) -> float:
        """The length scale below which its highest frequency is too low."""
        return self.kernel.highest * 2 * self.boundary / (math.pi * self.k)

    @property
    def longest(self) -> float:
        """The length scale above which the inputs are correlated with their mirror images."""
        # The extra frequencies reach down by exp(-sqrt(extra)), but the lowest lie far apart.
        farthest = self.boundary * math.exp(2 / 3 * math.sqrt(self.extra))
        return 2 * (farthest - self.edge) / self.kernel.reach

    def c_for(self, boundary: float) -> float:
        """Rounded up to two digits."""
        digits = 10 ** (1 - math.floor(math.log10(boundary / self.width)))
        return float(math.ceil(boundary / self.width * digits - 1e-9) / digits)

    def suiting(self, shortest: float, longest: float, edge: float = 0.0) -> tuple[int, float]:
        """The `k` and `c` for these length scales, and for inputs out to `edge`."""
        c = self.c_for(max(self.edge + longest * self.kernel.reach / 2, 2 * edge - self.edge))
        return math.ceil(self.kernel.highest * 2 * c * self.width / (math.pi * shortest) - 1e-9), c

    @cached_property
    def _numbers(self) -> Array:
        """(weights, inputs): which sine each has, from 1. The first input's varies fastest."""
        inputs = self.ends.shape[1]
        return np.indices((self.k + self.extra,) * inputs).reshape(inputs, -1)[::-1].T + 1

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        """Their frequencies, and the spacing at each as a share of the even one.

        The spacing grows smoothly and by ratios, so that the sum stays close to the integral.
        """
        step = np.pi / (2 * self.boundary)
        if not self.extra:
            return self._numbers * step, np.ones(self._numbers.shape)
        bend = math.sqrt(self.extra)
        rising, falling = (np.exp(sign * self._numbers / bend - bend) / 2 for sign in (1, -1))
        sinh, cosh = rising - falling, rising + falling
        return bend * np.arcsinh(sinh) * step, cosh / np.hypot(1, sinh)

    @cached_property
    def squares(self) -> Array:
        """The squared length of each weight's frequency."""
        return np.asarray((self._grid[0] ** 2).sum(axis=1))

    def columns(self, x: Array) -> Array:
        frequencies, spacings = self._grid
        found = np.tile(np.sqrt(spacings / self.boundary).prod(axis=1), (len(x), 1))
        for place, values in enumerate(self.spread.scaled(x).T):
            phases = self._numbers[:, place] * np.pi / 2
            found *= np.sin(np.outer(values, frequencies[:, place]) + phases)
        return found

    def sds(self, length: Array) -> Array:
        """Of the weights, along a new last axis."""
        inputs, length = self.ends.shape[1], length[..., None]
        density = self.kernel.log_spectrum(length**2 * self.squares, inputs)
        return np.asarray(np.exp((density + inputs * np.log(2 * np.pi * length)) / 2))

    def root(self, length: float) -> Array:
        return np.diag(self.sds(np.array(length)))

    def weights(self, length: Array, z: Array) -> Array:
        return np.asarray(self.sds(length) * z)

    def at(self, x: Array, length: Array, z: Array, seed: tuple[int, ...]) -> Array:
        return np.asarray(self.weights(length, z) @ self.columns(x).T)


def spread_of(points: Array, *, is_scaled: bool) -> Spread:
    """Of at least two distinct (points, inputs). As in brms, the unit is their extent, or 1."""
    from scipy.spatial import KDTree

    centre = points.mean(axis=0)
    extent = _extent(points - centre)
    spacing = float(np.median(KDTree(points).query(points, k=[2])[0]))
    unit = extent if is_scaled else 1.0
    return Spread(len(points), centre, unit, extent / unit, spacing / unit)


def _extent(points: Array) -> float:
    """Only points far from the middle can be the ends of the longest line."""
    radii = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1)
    found = float(_between(points[[radii.argmax()]], points).max())
    far = points[radii + radii.max() >= found * (1 - 1e-9)]
    parts = np.array_split(far, min(len(far), 1 + len(far) * far.size // _CELLS))
    return max(found, *(float(_between(part, far).max()) for part in parts))


def _between(these: Array, those: Array) -> Array:
    return np.asarray(np.sqrt(((these[:, None] - those) ** 2).sum(axis=-1)))
