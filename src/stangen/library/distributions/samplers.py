"""The random values that formulas may draw: NumPy's own, and a few that it lacks or refuses."""

from collections.abc import Callable

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.special import TINY, log_sum_of_levels, sp

_LARGEST_RATE = 1e15

Shape = tuple[int, ...]


def sample(name: str, rng: np.random.Generator, arguments: list[Array], shape: Shape) -> Array:
    """By the sampler of that name here, or else by the generator's method."""
    if name in _SAMPLERS:
        return _SAMPLERS[name](rng, *arguments, shape)
    return np.asarray(getattr(rng, name)(*arguments, size=shape))


def _binomial(rng: np.random.Generator, trials: Array, p: Array, shape: Shape) -> Array:
    draws = rng.binomial(np.nan_to_num(trials).astype(np.int64), np.nan_to_num(p), shape)
    return np.where(np.isnan(trials + p), np.nan, draws)


def _poisson(rng: np.random.Generator, rate: Array, shape: Shape) -> Array:
    """NumPy refuses the rates that a wide prior can give. There the distribution is normal."""
    ordinary = rate < _LARGEST_RATE
    draws = rng.poisson(np.where(ordinary, rate, 0), shape).astype(float)
    if ordinary.all():
        return draws
    noise = rng.standard_normal(shape) / np.sqrt(np.maximum(rate, _LARGEST_RATE))
    return np.where(ordinary, draws, np.round(rate * (1 + noise)))


def _level(rng: np.random.Generator, probabilities: Array, shape: Shape) -> Array:
    u = rng.random(shape)
    passed = (np.heaviside(u - p, 1.0) for p in np.cumsum(probabilities, axis=0)[:-1])
    return np.asarray(sum(passed, np.ones(shape)))


def _multinomial(rng: np.random.Generator, trials: Array, shares: Array, shape: Shape) -> Array:
    """Each level takes its part of the trials that the earlier ones left."""
    counts, later = [], np.cumsum(shares[::-1], axis=0)[::-1]
    for share, rest in zip(shares, later, strict=True):
        counts.append(_binomial(rng, trials, np.where(rest == 0, 0, share / rest), shape))
        trials = trials - counts[-1]
    return np.stack(counts)


def _dirichlet(rng: np.random.Generator, shapes: Array, shape: Shape) -> Array:
    """Through the logs of gamma draws, since those of small shapes underflow."""
    size = (len(shapes), *shape)
    logs = np.log(rng.standard_gamma(shapes + 1, size)) - rng.standard_exponential(size) / shapes
    # As for a beta, a draw that rounds to 0 or 1 would be a different outcome.
    return np.asarray(np.clip(np.exp(logs - log_sum_of_levels(logs)), TINY, np.nextafter(1, 0)))


def passage_time(rng: np.random.Generator, distance: Array, speed: Array, shape: Shape) -> Array:
    """When a Brownian motion with drift `speed` >= 0 first covers a distance.

    This is Michael, Schucany and Haas's method, in a form that holds down to a speed of 0.
    """
    chi, pull = rng.standard_normal(shape) ** 2, 2 * distance * speed
    early = 2 * distance**2 / (pull + chi + np.sqrt(chi * (chi + 2 * pull)))
    is_early = rng.random(shape) * (distance + speed * early) <= distance
    return np.asarray(np.where(is_early, early, (distance / speed) ** 2 / early))


def _passage_or_never(
    rng: np.random.Generator, distance: Array, drift: Array, shape: Shape
) -> Array:
    """A path that drifts away and still arrives does so as one that drifts toward its goal."""
    time = passage_time(rng, np.where(distance > 0, distance, np.nan), np.abs(drift), shape)
    return np.where(np.log(rng.random(shape)) > 2 * distance * drift, np.inf * time, time)


def _ballistic_time(
    rng: np.random.Generator, drift: Array, threshold: Array, start: Array, sd: Array, shape: Shape
) -> Array:
    speed = drift - sd * sp.ndtri_exp(np.log(rng.random(shape)) + sp.log_ndtr(drift / sd))
    is_valid = (start >= 0) & (start <= threshold) & (sd > 0)
    return np.where(is_valid, (threshold - start * rng.random(shape)) / speed, np.nan)


_SAMPLERS: dict[str, Callable[..., Array]] = {
    "binomial": _binomial,
    "poisson": _poisson,
    "level": _level,
    "multinomial": _multinomial,
    "dirichlet": _dirichlet,
    "passage_time": passage_time,
    "passage_or_never": _passage_or_never,
    "ballistic_time": _ballistic_time,
}
