"""Families on a closed range: angles, and the uniform."""

import math
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family, FamilyParameter, StanForms, Support
from stangen.library.families.bases import Edge, RealDistribution, spread
from stangen.library.families.parts import REALS, positive
from stangen.library.families.quantiles import newton_quantile
from stangen.library.families.special import log_integral, sp


class ClosedDistribution(RealDistribution):
    """A distribution that has a density at its edges too."""

    def _is_off_support(self, y: Array) -> Array:
        lower, upper = self.edges()
        return np.asarray((y < lower) | (y > upper))


@dataclass(frozen=True)
class Uniform(ClosedDistribution):
    lower: Array
    upper: Array

    def edges(self) -> tuple[Edge, Edge]:
        return self.lower, self.upper

    def _log_density(self, y: Array) -> Array:
        return np.asarray(-np.log(self.upper - self.lower))

    def _log_cdf(self, y: Array) -> Array:
        return np.asarray(np.log((y - self.lower) / (self.upper - self.lower)))

    def _log_ccdf(self, y: Array) -> Array:
        return np.asarray(np.log((self.upper - y) / (self.upper - self.lower)))

    def quantile(self, u: Array) -> Array:
        return np.asarray(self.lower + u * (self.upper - self.lower))

    def mean(self) -> Array:
        return np.asarray((self.lower + self.upper) / 2)


UNIFORM = Family(
    "uniform",
    REALS,
    (
        FamilyParameter("lower", "lower end", ("identity",), units=1),
        FamilyParameter("upper", "upper end", ("identity",), units=1),
    ),
    Uniform,
    StanForms(
        "uniform",
        terms={
            "width": "upper_end - lower_end",
            "outside": "is_positive((lower_end - y) .* (upper_end - y))",
            "past": "is_positive(y - lower_end)",
            "short": "is_positive(upper_end - y)",
            "inside": "past .* short",
        },
        log_density="log(1 - outside) - log(width)",
        log_cdf="log(past) + log(inside .* (y - lower_end) ./ width + (1 - inside))",
        log_ccdf="log(short) + log(inside .* (upper_end - y) ./ width + (1 - inside))",
        draws="to_vector(uniform_rng(lower_end, upper_end))",
    ),
)


class VonMises(ClosedDistribution):
    """On the circle cut at -pi, from where the CDF counts."""

    def __init__(self, mu: Array, kappa: Array) -> None:
        self.mu, self.kappa = mu - 2 * np.pi * np.round(mu / (2 * np.pi)), kappa
        self._log_total = np.log(2 * np.pi * sp.i0e(kappa))

    def edges(self) -> tuple[Edge, Edge]:
        return -math.pi, math.pi

    def _log_at_distance(self, distance: Array) -> Array:
        return np.asarray(-2 * self.kappa * np.sin(distance / 2) ** 2 - self._log_total)

    def _log_density(self, y: Array) -> Array:
        return self._log_at_distance(y - self.mu)

    def _log_cdf(self, y: Array) -> Array:
        return self._log_arc(-np.pi - self.mu, y - self.mu)

    def _log_ccdf(self, y: Array) -> Array:
        return self._log_arc(y - self.mu, np.pi - self.mu)

    def _log_arc(self, start: Array, end: Array) -> Array:
        """The log probability of an arc, over the half turns on which the density only falls."""
        total = np.array(-np.inf)
        for peak, side in ((-2 * np.pi, 1), (0, -1), (0, 1), (2 * np.pi, -1)):
            ends = [np.clip(side * (angle - peak), 0, np.pi) for angle in (start, end)]
            near, far = ends[::side]
            if not np.all(far <= near):
                faded = np.arccos(np.maximum(np.cos(near) - 30 / self.kappa, -1))
                width = np.maximum(np.minimum(far, faded) - near, 0)
                total = np.logaddexp(total, log_integral(self._log_at_distance, near, width))
        return np.asarray(np.minimum(total, 0))

    def quantile(self, u: Array) -> Array:
        # With no bound on the spread, the bracket is the whole circle.
        return newton_quantile(self, u, np.array(np.inf), -math.pi, math.pi)

    def mean(self) -> Array:
        """The circular mean."""
        return spread(self.mu, self.kappa)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.vonmises(self.mu, self.kappa, shape)


def resultant(distribution: Distribution) -> Array:
    """The mean of exp(i*Y), whose angle is the circular mean."""
    if isinstance(distribution, VonMises):
        return np.asarray(
            sp.i1e(distribution.kappa) / sp.i0e(distribution.kappa) * np.exp(1j * distribution.mu)
        )
    lower, upper = (distribution.quantile(np.array(share)) for share in (1e-9, 1 - 1e-9))
    total = np.zeros((), complex)
    for node, weight in zip(*np.polynomial.legendre.leggauss(48), strict=True):
        y = lower + (upper - lower) * (node + 1) / 2
        total = total + weight * np.exp(distribution.log_density(y) + 1j * y)
    return np.asarray(total * (upper - lower) / 2)


VON_MISES = Family(
    "von_mises",
    Support(
        "real", "angles in radians from -pi to pi", -math.pi, math.pi, closed=True, is_circular=True
    ),
    (
        FamilyParameter("mu", "mean direction", ("tan_half", "identity")),
        positive("kappa", "concentration", prior=("gamma", (2, 0.01))),
    ),
    VonMises,
    StanForms(
        "von_mises",
        terms={
            "log_total": "log(2 * pi()) + log_scaled_bessel_i0(kappa)",
            "outside": "is_positive(abs(y) - pi())",
            "past": "is_positive(y + pi())",
            "short": "is_positive(pi() - y)",
            "inside": "past .* short",
            "centre": "mu - 2 * pi() * round(mu / (2 * pi()))",
            "x": "inside .* y - centre",
            "log_below": "log_von_mises_arc(-pi() - centre, x, kappa) - log_total",
            "log_above": "log_von_mises_arc(x, pi() - centre, kappa) - log_total",
        },
        log_density="log(1 - outside) + kappa .* (cos(y - mu) - 1) - log_total",
        log_cdf="log(past) + inside .* log_below",
        log_ccdf="log(short) + inside .* log_above",
        draws="""\
vector[N] angle = to_vector(von_mises_rng(mu, kappa));
return angle - 2 * pi() * round(angle / (2 * pi()));""",
    ),
)
