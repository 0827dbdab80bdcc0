"""The diffusion model: the time and the boundary at which noisy evidence first reaches one.

The standard process here runs between boundaries at 0 and 1, and `start` is the distance to the
boundary that it reaches.
"""

from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms
from stangen.ir.symbols import fn, named, symbols, y
from stangen.library.families.derived import Derived
from stangen.library.families.parts import NDT, POSITIVES, integer_dec, positive, probability
from stangen.library.families.samplers import Shape, passage_time
from stangen.library.special import log_first_passage, log_free_passage, sp

mu, bs, ndt, bias = symbols("mu", "bs", "ndt", "bias")

_PROPOSALS = 4096


def _wiener() -> Formulas:
    """The density of the time and the decision, which is 1 at the upper boundary and 0 below."""
    side = named("side", 2 * fn.to_vector(integer_dec) - 1)
    start = named("start", fn.to_vector(integer_dec) - side * bias)
    towards, time = named("towards", side * mu * bs), named("time", y / bs**2)
    tilt = named("tilt", towards * (start - 0.5 * towards * time))
    return Formulas(fn.log_first_passage(time, start) + tilt - 2 * fn.log(bs), shift=ndt)


class Wiener(Derived):
    def log_density(self, y: Array) -> Array:
        """Of the time and the decision together or, if `dec` is None, of the time alone."""
        if self.arguments["dec"] is not None:
            return super().log_density(y)
        either = [Derived(self.family, {**self.arguments, "dec": np.array(dec)}) for dec in (0, 1)]
        return np.asarray(np.logaddexp(*(joint.log_density(y) for joint in either)))

    @np.errstate(all="ignore")
    def upper_probability(self) -> Array:
        drift, start = self.value(mu * bs), self.value(bias)
        pull = -2 * np.abs(drift)
        ratio = start * sp.exprel(pull * start) / sp.exprel(pull)
        return np.asarray(ratio * np.exp(2 * np.minimum(drift, 0) * (1 - start)))

    @np.errstate(all="ignore")
    def mean(self) -> Array:
        """The mean response time, over both boundaries."""
        drift, start = self.value(mu * bs), self.value(bias)
        near_zero = start * (1 - start) * (1 + drift * (1 - 2 * start) / 3)
        time = np.where(np.abs(drift) < 1e-5, near_zero, (self.upper_probability() - start) / drift)
        return self.value(ndt + bs**2 * y, y=time)

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.draw_with_decision(rng, shape)[0]

    @np.errstate(all="ignore")
    def draw_with_decision(self, rng: np.random.Generator, shape: Shape) -> tuple[Array, Array]:
        """Response times, and the boundary that each reached."""
        dec = np.heaviside(self.upper_probability() - rng.random(shape), 0.0)
        start = np.where(dec == 1, self.value(1 - bias), self.value(bias))
        time = _draw_time(rng, start, np.broadcast_to(np.abs(self.value(mu * bs)), start.shape))
        # A path that starts on a boundary has arrived.
        return self.value(ndt + bs**2 * y, y=np.where(start == 0, 0.0, time)), dec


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
        proposed = passage_time(rng, distance, speed.flat[pending], shape)
        log_missed = log_first_passage(proposed, distance) - log_free_passage(proposed, distance)
        kept = np.log(rng.random(shape)) < log_missed
        times[pending] = proposed[kept.argmax(axis=0), np.arange(pending.size)]
        pending = pending[~kept.any(axis=0)]
    return times.reshape(start.shape)


_BIAS_MEANING = "starting point, as a share of the way to the upper boundary"
WIENER = Family(
    "wiener",
    POSITIVES,
    (
        FamilyParameter("mu", "drift rate", ("identity", "log", "softplus"), units=-0.5),
        positive("bs", "boundary separation", units=0.5),
        NDT,
        replace(probability("bias", _BIAS_MEANING), working="identity"),
    ),
    _wiener(),
    StanForms("wiener"),
    numpy=Wiener,
    needs=("dec",),
)
