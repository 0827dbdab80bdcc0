"""From a margin's derivatives in its features to those in all of the pilot's unknowns."""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.optimize.pilot.axes import spanning
from stangen.optimize.pilot.curvature import Margin, semidefinite
from stangen.optimize.pilot.factoring import Entries, summed


@dataclass(frozen=True, eq=False)
class Linearization:
    """One margin at one point."""

    slopes: Array
    """Along each of the margin's axes, for each direction: (cells, axes, directions). The
    population's directions come last."""
    places: list[Array]
    """For each direction of a group, the unknown that each cell sees."""
    gradient: Array
    hessian: Array
    is_merged: bool
    """A cell's rows are convex in different directions, so their sum hides most of that. To drop
    only what is left would leave directions with no curvature, and steps with no end."""

    def accumulate(self, unknowns: int, *, convex: bool) -> tuple[Array, list[Entries]]:
        """The gradient and the information matrix over all unknowns."""
        hessian = semidefinite(self.hessian, reflect=self.is_merged) if convex else self.hessian
        indexed, directions = len(self.places), self.slopes.shape[2]
        population = np.arange(unknowns - directions + indexed, unknowns)
        scores = np.einsum("nm,nmd->dn", self.gradient, self.slopes)
        weighted = hessian @ self.slopes
        gradient = np.zeros(unknowns)
        gradient[population] = scores[indexed:].sum(axis=1)
        dense = np.zeros((unknowns, population.size))
        shared = self.slopes[..., indexed:]
        dense[population] = np.tensordot(shared, weighted[..., indexed:], ([0, 1], [0, 1]))
        entries: list[Entries] = []
        for one, places in enumerate(self.places):
            products = np.einsum("nm,nmd->dn", self.slopes[..., one], weighted)
            gradient += np.bincount(places, scores[one], unknowns)
            for place, product in enumerate(products[indexed:]):
                dense[:, place] += np.bincount(places, product, unknowns)
            for other, product in zip(self.places, products, strict=False):
                offset = other - places
                if (offset == offset[0]).all():
                    seen = np.flatnonzero(np.bincount(places))
                    entries.append((np.bincount(places, product)[seen], seen, seen + offset[0]))
                else:
                    entries.append(summed((product, places, other), unknowns))
        row, column = np.nonzero(dense)
        entries.append((dense[row, column], row, population[column]))
        mirrored = row < unknowns - population.size
        entries.append((dense[row, column][mirrored], population[column][mirrored], row[mirrored]))
        return gradient, entries


def linearized(
    margin: Margin, features: Array, steps: Array, places: list[Array], shares: list[Array | None]
) -> Linearization:
    """`features` are at a point, and then one of the `steps` away along each direction.

    `shares` has an entry for each direction of a group: its members' parts, if it has several.
    """
    centre = features[:, 0]
    with np.errstate(invalid="ignore"):  # a feature on its bound is infinite, and does not move
        slopes = (features[:, 1:] - centre[:, None]) / steps[:, None]
    slopes[~np.isfinite(slopes)] = 0
    each = [spanning(own, slopes[own]) for own in margin.slices]
    slopes = np.ascontiguousarray(np.concatenate([along for _, along in each]).transpose(2, 0, 1))
    if margin.shares:
        slopes = _by_member(slopes, shares)
    gradient, hessian = margin.derivatives(centre, [axis for axes, _ in each for axis in axes])
    return Linearization(slopes, places, gradient, hessian, margin.tally.cell is not None)


def _by_member(slopes: Array, shares: list[Array | None]) -> Array:
    """Splits the first directions among their groups' members, where they have several."""
    parts = [
        slopes[..., [place]] if share is None else slopes[..., [place]] * share[:, None]
        for place, share in enumerate(shares)
    ]
    return np.concatenate([*parts, slopes[..., len(shares) :]], axis=2)
