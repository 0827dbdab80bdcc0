"""The diffusion model: the time and the boundary at which noisy evidence first reaches one.

The standard process here runs between boundaries at 0 and 1, and `start` is the distance to the
boundary that it reaches. The density's two series are those of Navarro and Fuss (2009).
"""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, StanForms
from stangen.library.families.bases import DistributionWithoutCdf, spread
from stangen.library.families.parts import NDT, POSITIVES, positive, where_positive
from stangen.library.families.positive import draw_passage_time
from stangen.library.families.special import LOG_SQRT_2PI, sp

_SERIES_SWITCH = 0.35
_PROPOSALS = 4096


def _log_one_boundary(time: Array, start: Array) -> Array:
    """The log density of the passage time with no drift, were there no other boundary."""
    return np.asarray(np.log(start) - 1.5 * np.log(time) - start**2 / (2 * time) - LOG_SQRT_2PI)


def _log_two_boundaries(time: Array, start: Array) -> Array:
    images = sum((1 + 2 * k / start) * np.exp(-2 * k * (k + start) / time) for k in range(-2, 3))
    decay = np.pi**2 * time / 2
    waves = sum(k * np.sin(k * np.pi * start) * np.exp((1 - k**2) * decay) for k in range(1, 5))
    early = _log_one_boundary(time, start) + np.log(images)
    return np.asarray(np.where(time < _SERIES_SWITCH, early, np.log(np.pi * waves) - decay))


def _draw_time(rng: np.random.Generator, start: Array, speed: Array) -> Array:
    """Exact passage times, given the boundary.

    A time is proposed as if there were one boundary, and kept with the probability that the path
    missed the other. Given the boundary, the drift's sign does not matter.
    """
    times = np.full(start.size, np.nan)
    pending = np.flatnonzero((start > 0) & (start < 1) & np.isfinite(speed))
    tries = 2
    while pending.size:
        tries = max(1, min(4 * tries, _PROPOSALS // pending.size))
        shape, distance = (tries, pending.size), start.flat[pending]
        proposed = draw_passage_time(rng, distance, speed.flat[pending], shape)
        log_missed = _log_two_boundaries(proposed, distance) - _log_one_boundary(proposed, distance)
        kept = np.log(rng.random(shape)) < log_missed
        times[pending] = proposed[kept.argmax(axis=0), np.arange(pending.size)]
        pending = pending[~kept.any(axis=0)]
    return times.reshape(start.shape)


@dataclass(frozen=True)
class Wiener(DistributionWithoutCdf):
    """`dec` is 1 at the upper boundary and 0 at the lower. Only the density reads it."""

    dec: Array | None
    mu: Array
    bs: Array
    ndt: Array
    bias: Array

    def log_density(self, y: Array) -> Array:
        """Of the time and the decision together or, with no `dec`, of the time alone."""
        if self.dec is not None:
            return self._log_joint(y, np.asarray(self.dec, dtype=float))
        either = [self._log_joint(y, np.array(dec)) for dec in (0.0, 1.0)]
        return np.asarray(np.logaddexp(*either))

    @np.errstate(all="ignore")
    def _log_joint(self, y: Array, dec: Array) -> Array:
        start = np.where(dec == 1, 1 - self.bias, self.bias)
        towards = (2 * dec - 1) * self.mu * self.bs
        time = (y - self.ndt) / self.bs**2
        tilt = towards * (start - towards * time / 2) - 2 * np.log(self.bs)
        impossible = (time <= 0) | np.isinf(time)
        return np.where(impossible, -np.inf, _log_two_boundaries(time, start) + tilt)

    @np.errstate(all="ignore")
    def upper_probability(self) -> Array:
        drift = self.mu * self.bs
        pull = -2 * np.abs(drift)
        ratio = self.bias * sp.exprel(pull * self.bias) / sp.exprel(pull)
        return np.asarray(ratio * np.exp(2 * np.minimum(drift, 0) * (1 - self.bias)))

    @np.errstate(all="ignore")
    def mean(self) -> Array:
        """The mean response time, over both boundaries."""
        drift, bias = self.mu * self.bs, self.bias
        near_zero = bias * (1 - bias) * (1 + drift * (1 - 2 * bias) / 3)
        time = np.where(np.abs(drift) < 1e-5, near_zero, (self.upper_probability() - bias) / drift)
        return np.asarray(self.ndt + self.bs**2 * time)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self.draw_with_decision(rng, shape)[0]

    @np.errstate(all="ignore")
    def draw_with_decision(
        self, rng: np.random.Generator, shape: tuple[int, ...]
    ) -> tuple[Array, Array]:
        """Response times, and the boundary that each reached."""
        dec = np.heaviside(self.upper_probability() - rng.random(shape), 0.0)
        start = np.where(dec == 1, 1 - self.bias, self.bias)
        time = _draw_time(rng, start, spread(np.abs(self.mu * self.bs), start))
        # A path that starts on a boundary has arrived.
        return self.ndt + self.bs**2 * np.where(start == 0, 0.0, time), dec


WIENER = Family(
    "wiener",
    POSITIVES,
    (
        FamilyParameter("mu", "drift rate", ("identity", "log", "softplus"), units=-0.5),
        positive("bs", "boundary separation", units=0.5),
        NDT,
        FamilyParameter(
            "bias",
            "starting point, as a share of the way to the upper boundary",
            ("logit", "identity"),
            lower=0,
            upper=1,
            prior=("beta", (1, 1)),
        ),
    ),
    Wiener,
    StanForms(
        "wiener",
        terms={
            "elapsed": "y - ndt",
            **where_positive("elapsed"),
            "side": "2 * to_vector(dec) - 1",
            "start": "to_vector(dec) - side .* bias",
            "towards": "side .* mu .* bs",
            "time": "x ./ square(bs)",
            "tilt": "towards .* (start - 0.5 * towards .* time)",
        },
        log_density="log(inside) + log_first_passage(time, start) + tilt - 2 * log(bs)",
    ),
    needs=("dec",),
    has_cdf=False,
)
