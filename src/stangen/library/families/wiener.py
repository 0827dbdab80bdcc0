"""The diffusion model: the time and the boundary at which noisy evidence first reaches one.

The standard process here runs between boundaries at 0 and 1, and `start` is the distance to the
boundary that it reaches. Its drift, start and non-decision time may each vary from trial to trial.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Decided, Family, FamilyParameter, Formulas, StanForms
from stangen.ir.symbols import Symbol, as_symbol, fn, late, named, pi, symbols, y, y_end, zeros
from stangen.library.distributions.decisions import Deciding
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.samplers import Shape, passage_time
from stangen.library.families.parts import NDT, POSITIVES, integer_dec, positive, probability
from stangen.library.passages import (
    ABOVE,
    BELOW,
    DENSITY,
    REACH,
    SERIES_SWITCH,
    SWIFT,
    log_first_passage,
    log_free_passage,
)
from stangen.library.special import legendre_rule, sp

mu, bs, ndt, bias, sv, sz, st = symbols("mu", "bs", "ndt", "bias", "sv", "sz", "st")

_PROPOSALS = 4096
_DRIFT_NODES, _DRIFT_REACH = 65, 6.5
_NO_RANGE = 1e-20
"""Added to a range, so that an average over a range of 0 is the value there."""


def _formulas(varying: Collection[str]) -> Formulas:
    """The decision is 1 at the upper boundary and 0 below."""
    side = named("side", 2 * fn.to_vector(integer_dec) - 1)
    start = named("start", fn.to_vector(integer_dec) - side * bias)
    towards, time = named("towards", side * mu * bs), named("time", y / bs**2)
    spread = named("spread", sv * bs) if "sv" in varying else zeros
    reach = as_symbol(REACH if "sv" in varying else 0)
    span = named("span", st / bs**2 + _NO_RANGE) if "st" in varying else zeros

    def at_boundary(part: int, start: Symbol, towards: Symbol) -> Symbol:
        process = (time, start, towards, spread)
        if "sz" in varying:
            extent = named("extent", sz + _NO_RANGE)
            return fn.log_passage_ranged(part, *process, reach, span, "st" in varying, extent)
        if "st" in varying:
            return fn.log_passage_delayed(part, *process, reach, span)
        if part != DENSITY:
            return fn.log_passage_part(part, *process, reach)
        tilt = towards * (start - 0.5 * towards * time)
        tilt = fn.log_passage_tilt(*process) if "sv" in varying else tilt
        wave = named("sine", fn.sin(pi * start)), named("cosine", fn.cos(pi * start))
        return fn.log_passage_series(time, start, *wave) + named("tilt", tilt)

    def between(start: Symbol, towards: Symbol) -> Symbol:
        through = named("through", y_end / bs**2)
        since = named("since", fn.max(y / bs**2, 1e-30 * through))
        return fn.log_passage_between(since, through, start, towards, spread, reach)

    # The small number keeps the gradient at a drift of 0.
    speed = named("speed", fn.sqrt(towards**2 + (spread**2 if "sv" in varying else 0) + 1e-12))

    def tail() -> Symbol:
        if not varying:
            return fn.log_passage_away(time, late, start, towards, speed)
        if {"sz", "st"} & {*varying}:
            below, above = (at_boundary(part, start, towards) for part in (BELOW, ABOVE))
            return late * named("above", above) + (1 - late) * named("below", below)
        since = named("since", (late + 1e-30) * time)
        through = named("through", time + late * (time + 20))
        return fn.log_passage_between(since, through, start, towards, spread, reach)

    def share() -> Symbol:
        at_once = (ABOVE, named("at_once", 1e-30 + zeros), start, towards, spread, reach)
        if "sz" in varying:
            return fn.log_passage_ranged(*at_once, zeros, 0, named("extent", sz + _NO_RANGE))
        if "sv" in varying:
            return fn.log_passage_part(*at_once)
        ratio = fn.expm1(-2 * speed * (1 - start)) / fn.expm1(-2 * speed)
        return fn.log(ratio) + (towards - speed) * start

    # About the mean time, which this is with no drift and with a strong one.
    middle = start / (speed + 3 / (2 - start))
    if not varying:
        is_swift = named("is_swift", fn.is_positive(speed - SWIFT))
        middle = is_swift * middle + SERIES_SWITCH * (1 - is_swift)
    middle = bs**2 * middle + (0.5 * st if "st" in varying else 0)
    return Formulas(
        log_density=at_boundary(DENSITY, start, towards) - 2 * fn.log(bs),
        log_cdf=_at_either(partial(at_boundary, BELOW)),
        log_ccdf=_at_either(partial(at_boundary, ABOVE)),
        log_between=None if {"sz", "st"} & {*varying} else _at_either(between),
        sd=0.36 * bs**2 + (st if "st" in varying else 0),
        shift=ndt,
        decided=Decided(share(), middle, tail()),
    )


def _at_either(at_boundary: Callable[[Symbol, Symbol], Symbol]) -> Symbol:
    """A log probability, from that at a boundary given the start and the drift towards it."""
    drift = named("drift", mu * bs)
    lower = named("at_lower", at_boundary(bias, -drift))
    return fn.log_sum_exp(lower, named("at_upper", at_boundary(1 - bias, drift)))


class Wiener(Deciding):
    @np.errstate(invalid="ignore")
    def log_density(self, y: Array) -> Array:
        """Of the time and the decision together or, if `dec` is None, of the time alone."""
        if self.arguments["dec"] is not None:
            return super().log_density(y)
        either = [Derived(self.family, {**self.arguments, "dec": np.array(dec)}) for dec in (0, 1)]
        return np.asarray(np.logaddexp(*(joint.log_density(y) for joint in either)))

    def _start(self, place: Array | float) -> Array:
        """At a place from 0 to 1 in its range; NaN if that range crosses a boundary."""
        middle, half = self.value(bias), self.arguments.get("sz", 0.0) / 2
        is_inside = half <= np.minimum(middle, 1 - middle)
        return np.where(is_inside, middle + (2 * place - 1) * half, np.nan)

    def _processes(self) -> Iterator[tuple[Array, Array, Array]]:
        """The weight, drift and start at each node of a quadrature over the trials."""
        drift, starts = self.value(mu * bs), [(0.5, 1.0)]
        drifts: Iterable[tuple[Array, Array]] = [(drift, np.ones(()))]
        if "sz" in self.arguments:
            starts = list(zip(*legendre_rule(10), strict=True))
        if "sv" in self.arguments:
            drifts = _drifts(drift, self.value(sv * bs))
        for node, share in drifts:
            for place, weight in starts:
                yield share * weight, node, self._start(place)

    @np.errstate(all="ignore")
    def upper_probability(self) -> Array:
        return np.asarray(
            sum(w * _upper_probability(*process) for w, *process in self._processes())
        )

    def decision_probabilities(self, count: int) -> list[Array]:
        upper = self.upper_probability()
        return [1 - upper, upper]

    @np.errstate(all="ignore")
    def mean(self) -> Array:
        """The mean response time, over both boundaries."""
        time = sum(w * _mean_time(*process) for w, *process in self._processes())
        delay = self.arguments.get("st", 0.0) / 2
        return np.asarray(self.value(ndt + bs**2 * y, y=time) + delay)

    @np.errstate(all="ignore")
    def draw_with_decision(self, rng: np.random.Generator, shape: Shape) -> tuple[Array, Array]:
        """Response times, and the boundary that each reached."""
        given, drift = self.arguments, self.value(mu * bs)
        if "sv" in given:
            drift = drift + self.value(sv * bs) * rng.standard_normal(shape)
        origin = self._start(rng.random(shape) if "sz" in given else 0.5)
        delay = given["st"] * rng.random(shape) if "st" in given else 0.0
        dec = np.heaviside(_upper_probability(drift, origin) - rng.random(shape), 0.0)
        start = np.where(dec == 1, 1 - origin, origin)
        time = _draw_time(rng, start, np.broadcast_to(np.abs(drift), start.shape))
        # A path that starts on a boundary has arrived.
        return self.value(ndt + bs**2 * y, y=np.where(start == 0, 0.0, time)) + delay, dec


def _drifts(mean: Array, sd: Array) -> Iterator[tuple[Array, Array]]:
    """Nodes and weights for a normal drift. They crowd near 0, where its effects change fastest."""
    sd = np.maximum(sd, 1e-6)
    low, high = (np.arcsinh((mean + side * _DRIFT_REACH * sd) / np.pi) for side in (-1, 1))
    step = (high - low) / (_DRIFT_NODES - 1)
    for place in range(_DRIFT_NODES):
        drift = np.pi * np.sinh(low + place * step)
        density = np.exp(-(((drift - mean) / sd) ** 2) / 2) / (np.sqrt(2 * np.pi) * sd)
        yield drift, density * np.hypot(drift, np.pi) * step


def _upper_probability(drift: Array, start: Array) -> Array:
    pull = -2 * np.abs(drift)
    ratio = start * sp.exprel(pull * start) / sp.exprel(pull)
    return np.asarray(ratio * np.exp(2 * np.minimum(drift, 0) * (1 - start)))


def _mean_time(drift: Array, start: Array) -> Array:
    near_zero = start * (1 - start) * (1 + drift * (1 - 2 * start) / 3)
    elsewhere = (_upper_probability(drift, start) - start) / drift
    return np.asarray(np.where(np.abs(drift) < 1e-5, near_zero, elsewhere))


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


_PARAMETERS = (
    FamilyParameter("mu", "drift rate", ("identity", "log", "softplus"), units=-0.5),
    positive("bs", "boundary separation", units=0.5),
    NDT,
    replace(probability("bias", "relative starting point"), working="identity"),
)
_VARIABILITIES = (
    positive("sv", "drift rate's trial-to-trial sd", units=-0.5),
    replace(
        probability("sz", "starting point's range"),
        working="identity",
        prior=("beta", (1, 3)),
        range_around="bias",
    ),
    positive("st", "non-decision time's range", units=1),
)


def _record(varying: tuple[FamilyParameter, ...]) -> Family:
    names = [parameter.name for parameter in varying]
    return Family(
        "wiener",
        POSITIVES,
        (*_PARAMETERS, *(replace(parameter, fixed=0.0) for parameter in varying)),
        _formulas(names),
        StanForms("_".join(["wiener", *names])),
        numpy=Wiener,
        needs=("dec",),
        is_integrated=bool({"sz", "st"} & {*names}),
    )


WIENER = replace(
    _record(()),
    extended=tuple(_record(some) for k in (1, 2, 3) for some in combinations(_VARIABILITIES, k)),
)
