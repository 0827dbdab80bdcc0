"""The integral of a density, from draws of it: bridge sampling (Meng and Wong, 1996).

The bridge leads to a normal distribution, and the density is first made symmetric about that one's
mean (Warp-III; Meng and Schilling, 2002). The error is that of Frühwirth-Schnatter (2004).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from stangen.ir.arrays import Array
from stangen.posterior.convergence import relative_efficiency

_CLEAR_STRETCH = 1.25
"""A direction counts if its sd is this many times larger, or smaller, than independence gives."""


@dataclass(frozen=True, eq=False)
class Normal:
    """The first numbers have a full covariance. The rest, which may be thousands, are regressed on
    them, and are independent but for the few directions in which they clearly are not."""

    mean: Array
    root: Array
    slopes: Array
    sds: Array
    directions: Array
    stretches: Array

    @classmethod
    def learn(cls, points: Array, first: int) -> "Normal":
        mean, count = points.mean(axis=0), len(points)
        leading, rest = np.hsplit(points - mean, [first])
        slopes = np.linalg.lstsq(leading, rest)[0]
        residuals = rest - leading @ slopes
        sds = residuals.std(axis=0, ddof=first + 1)
        # Directions look extreme on the draws that they were found in, so others measure them.
        finding, measuring = np.array_split(residuals / sds, 2)
        directions = np.linalg.svd(finding, full_matrices=False)[2]
        stretches = np.sqrt(((measuring @ directions.T) ** 2).mean(axis=0))
        is_real = np.abs(np.log(stretches)) > math.log(_CLEAR_STRETCH)
        root = np.linalg.qr(leading / math.sqrt(count), mode="r")
        return cls(mean, np.asarray(root), slopes, sds, directions[is_real], stretches[is_real])

    def _stretched(self, x: Array, factors: Array) -> Array:
        return np.asarray(x + (x @ self.directions.T * (factors - 1)) @ self.directions)

    def gaps(self, units: Array) -> Array:
        """From the mean, for standard normal units."""
        leading, rest = np.hsplit(units, [len(self.root)])
        leading = leading @ self.root
        rest = leading @ self.slopes + self._stretched(rest, self.stretches) * self.sds
        return np.hstack([leading, rest])

    def log_density(self, gaps: Array) -> Array:
        leading, rest = np.hsplit(gaps, [len(self.root)])
        rest = self._stretched((rest - leading @ self.slopes) / self.sds, 1 / self.stretches)
        squares = (np.linalg.solve(self.root.T, leading.T) ** 2).sum(axis=0) + (rest**2).sum(axis=1)
        scales = np.concatenate([np.abs(np.diag(self.root)), self.sds, self.stretches])
        return np.asarray(
            -(squares + self.mean.size * math.log(2 * math.pi)) / 2 - np.log(scales).sum()
        )


def bridge(
    log_density: Callable[[Array], Array],
    normal: Normal,
    points: Array,
    chains: int,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The log integral and its standard error. `normal` must not have seen these points."""

    def log_ratios(gaps: Array) -> Array:
        both = np.logaddexp(log_density(normal.mean + gaps), log_density(normal.mean - gaps))
        return np.asarray(both - math.log(2) - normal.log_density(gaps))

    at_draws = log_ratios(points - normal.mean)
    at_proposals = log_ratios(normal.gaps(rng.standard_normal((2 * len(points), points.shape[1]))))
    if not (np.isfinite(at_draws).all() and np.isfinite(at_proposals).any()):
        return math.nan, math.inf
    efficiency = min(1.0, relative_efficiency(at_draws.reshape(chains, -1, 1))[0])
    odds = math.log(efficiency * at_draws.size / at_proposals.size)

    def terms(total: float) -> tuple[Array, Array]:
        """At the right total, the draws' and the proposals' agree in their weighted means."""
        return expit(total - odds - at_draws), expit(at_proposals + odds - total)

    def imbalance(total: float) -> float:
        from_draws, from_proposals = terms(total)
        return float(math.exp(odds) * from_draws.mean() - from_proposals.mean())

    finite = np.concatenate([at_draws, at_proposals[np.isfinite(at_proposals)]])
    total = float(brentq(imbalance, finite.min() - 50, finite.max() + 50))
    from_draws, from_proposals = terms(total)
    if not (from_draws.mean() > 0 and from_proposals.mean() > 0):
        return total, math.inf
    efficiency = min(1.0, relative_efficiency(from_draws.reshape(chains, -1, 1))[0])
    variance = np.var(from_draws / from_draws.mean()) / (efficiency * from_draws.size)
    variance += np.var(from_proposals / from_proposals.mean()) / from_proposals.size
    return total, math.sqrt(variance)
