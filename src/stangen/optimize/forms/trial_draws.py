"""Seeded draws from the pilot's approximation, over the whole range of the group sds.

Its log-likelihood is quadratic. So each sd has a marginal posterior in closed form,
and given the sds all else is Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.numeric.populations import known_covariance
from stangen.optimize.pilot.approximation import Approximation, Pilot, Point
from stangen.optimize.pilot.coordinates import Coordinate
from stangen.optimize.pilot.curvature import semidefinite
from stangen.optimize.pilot.factoring import inverse

_SD_DRAWS, _DRAWS_EACH = 16, 8
_SD_GRID = np.linspace(-8, 5, 261)
"""Around the pilot's sd, on its unconstrained scale."""


@dataclass(frozen=True, eq=False)
class TrialDraws:
    """Draws of the pilot's unknowns, and of the sds."""

    unknowns: Array
    """(draws, unknowns)."""
    sds: dict[Group, Array]
    """(draws, effects)."""
    means: Array
    """Of each draw's unknowns, given its sds."""

    def log_posteriors(self, pilot: Pilot, count: int) -> Array:
        """Of the first few, by the true likelihood."""
        x, first = self.unknowns[:count], pilot.population_start
        effects = {g: x[:, pilot.places[g]].reshape(-1, *pilot.shapes[g]) for g in self.sds}
        points = [
            Point(
                x[at, first:],
                {group: r[at] for group, r in effects.items()},
                {group: sds[at] for group, sds in self.sds.items()},
            )
            for at in range(len(x))
        ]
        total = pilot.log_posteriors(points)
        for group, sds in self.sds.items():
            for effect, sd in zip(pilot.layout.effects[group], sds[:count].T, strict=True):
                total -= pilot.shapes[group][0] * np.log(sd)
                if own := pilot.coordinates.sds.get(effect.sd):
                    total += own.log_prior(own.interval.unconstrain(sd))
        return total


def trial_draws(pilot: Pilot, found: Approximation) -> TrialDraws:
    from scipy.linalg import cho_solve, solve_triangular

    rng, point = np.random.default_rng(0), found.point
    covariance = found.covariance_with(np.arange(pilot.unknowns))
    precision = inverse(covariance)
    mode = np.concatenate([*(point.deviations[g].ravel() for g in pilot.groups), point.population])
    pull, sds, priors = precision @ mode, {}, []
    for group in pilot.groups:
        known = known_covariance(pilot.layout, group)
        across = np.eye(pilot.shapes[group][0]) if known is None else known
        sds[group] = np.tile(point.sds[group], (_SD_DRAWS, 1))
        root, unit = np.linalg.cholesky(across), inverse(across)
        for k, effect in enumerate(pilot.layout.effects[group]):
            own, sd = pilot.group_places(group)[:, k], point.sds[group][k]
            block = np.ix_(own, own)
            precision[block] -= unit / sd**2
            priors.append((block, unit, sds[group][:, k]))
            if coordinate := pilot.coordinates.sds.get(effect.sd):
                to_units = root.T @ unit / sd
                moments = to_units @ mode[own], to_units @ covariance[block] @ to_units.T
                sds[group][:, k] = rng.permutation(_sd_quantiles(coordinate, sd, *moments))
    # Where the pilot stands on a saddle, a wider prior would leave no Gaussian at all.
    information = semidefinite(precision[None], 1 / np.diag(covariance))[0]
    pull += (information - precision) @ mode
    means, moves = [], []
    for at in range(_SD_DRAWS):
        precision = information.copy()
        for block, unit, drawn in priors:
            precision[block] += unit / drawn[at] ** 2
        root = np.linalg.cholesky(precision)
        noise = rng.standard_normal((pilot.unknowns, _DRAWS_EACH))
        means.append(cho_solve((root, True), pull, check_finite=False))
        moves.append(solve_triangular(root.T, noise, check_finite=False).T)
    # The sds take turns, so that the first few draws have them all.
    repeated, move = np.tile(means, (_DRAWS_EACH, 1)), np.stack(moves, axis=1)
    sds = {group: np.tile(each, (_DRAWS_EACH, 1)) for group, each in sds.items()}
    return TrialDraws(repeated + move.reshape(repeated.shape), sds, repeated)


def _sd_quantiles(coordinate: Coordinate, sd: float, mean: Array, covariance: Array) -> Array:
    """Evenly spaced. The moments are of the effects' posterior at `sd`, in their prior's units."""
    variances, axes = np.linalg.eigh(covariance)
    variances = variances.clip(1e-12, 1)
    information, pull = 1 / variances - 1, axes.T @ mean / variances
    u = coordinate.interval.unconstrain(np.array(sd)) + _SD_GRID
    squares = (coordinate.interval.constrain(u)[:, None] / sd) ** 2
    growth = 1 + squares * information
    pull = np.where(information > 0, pull, 0)
    density = coordinate.log_prior(u) + (pull**2 * squares / growth - np.log(growth)).sum(1) / 2
    shares = np.cumsum(np.nan_to_num(np.exp(density - np.nanmax(density))))
    wanted = (np.arange(_SD_DRAWS) + 0.5) / _SD_DRAWS
    return coordinate.interval.constrain(np.interp(wanted, shares / shares[-1], u))
