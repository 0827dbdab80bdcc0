"""The first passage of a diffusion between 0 and 1 through 0, in logs.

It begins at `start`, and its drift towards 0 is normal with the mean `towards` and the sd `spread`.
The Stan function of each name does the same, and its comments explain the steps.
"""

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.special import (
    LOG_SQRT_2PI,
    legendre_rule,
    log_delayed,
    log_diff_exp,
    log_sum,
    log_wald_survival,
    sp,
)

BELOW, DENSITY, ABOVE = -1, 0, 1
"""The parts of a distribution: the lower tail, the density and the upper tail."""
REACH = 12
"""The nodes on each side that average over a drift that varies."""
SERIES_SWITCH, SWIFT = 0.2, 11
"""The time at which a tail's short-time series gives way, and a speed that counts as fast."""
_DENSITY_SWITCH = 0.35


def log_free_passage(time: Array, start: Array) -> Array:
    """The log density of the time that a diffusion with no drift takes from `start` to 0."""
    return np.asarray(np.log(start) - 1.5 * np.log(time) - start**2 / (2 * time) - LOG_SQRT_2PI)


def log_first_passage(time: Array, start: Array) -> Array:
    """The same with a second boundary at 1."""
    return log_passage_series(time, start, np.sin(np.pi * start), np.cos(np.pi * start))


def log_passage_series(time: Array, start: Array, sine: Array, cosine: Array) -> Array:
    """By the two series of Navarro and Fuss (2009), given the sine and cosine of pi * start."""
    images = sum((1 + 2 * k / start) * np.exp(-2 * k * (k + start) / time) for k in range(-2, 3))
    decay = np.pi**2 * time / 2
    # sin(k pi start) / sin(pi start), from k = 2.
    ratios = (2 * cosine, 4 * cosine**2 - 1, 4 * cosine * (2 * cosine**2 - 1))
    waves = sine * (1 + sum(k * r * np.exp((1 - k**2) * decay) for k, r in enumerate(ratios, 2)))
    early = log_free_passage(time, start) + np.log(images)
    return np.asarray(np.where(time < _DENSITY_SWITCH, early, np.log(np.pi * waves) - decay))


def log_passage_tilt(time: Array, start: Array, towards: Array, spread: Array) -> Array:
    """What the drift multiplies a driftless density by."""
    widening = 1 + spread**2 * time
    tilt = towards * (2 * start - towards * time) + (spread * start) ** 2
    return np.asarray((tilt / widening - np.log(widening)) / 2)


def log_passage_density(time: Array, start: Array, towards: Array, spread: Array) -> Array:
    return np.asarray(
        log_first_passage(time, start) + log_passage_tilt(time, start, towards, spread)
    )


def _log_after(time: Array, start: Array, towards: Array, spread: Array, reach: int) -> Array:
    widening, decay = 1 + spread**2 * time, -(np.pi**2) * time / 2
    middle, stride = (towards + spread**2 * start) / widening, spread / np.sqrt(4 * widening)
    waves = {k: k * np.sin(k * np.pi * start) * np.exp((k**2 - 1) * decay) for k in range(1, 5)}
    places = np.arange(-reach, reach + 1)
    weights, total = np.exp(-(places**2) / 8), np.zeros(())
    for place, weight in zip(places, weights / weights.sum(), strict=True):
        pull = (middle + place * stride) ** 2
        total = total + weight * sum(wave / (pull + (k * np.pi) ** 2) for k, wave in waves.items())
    return np.asarray(
        np.log(2 * np.pi * total) + decay + log_passage_tilt(time, start, towards, spread)
    )


def log_passage_between(
    since: Array, through: Array, start: Array, towards: Array, spread: Array, reach: int
) -> Array:
    """The log probability of passing between two times."""
    ends, variance = (since, through), spread**2
    late = (_log_after(np.maximum(t, SERIES_SWITCH), start, towards, spread, reach) for t in ends)
    gained, lost = (np.where(through > SERIES_SWITCH, tail, -np.inf) for tail in late)
    early = [np.minimum(t, SERIES_SWITCH) for t in ends]
    sds = [np.sqrt(t * (1 + variance * t)) for t in early]
    for distance, sign in ((start, 1), (2 - start, -1), (2 + start, 1)):
        for turn in (-1, 1):
            gap = start - turn * distance
            drift = turn * (towards + gap * variance)
            size = np.where(since < SERIES_SWITCH, gap * (towards + gap * variance / 2), -np.inf)
            z0, z1 = ((drift * t - distance) / sd for t, sd in zip(early, sds, strict=True))
            shift = np.maximum(z0 + z1, 0)
            added, taken = (size + sp.log_ndtr(z - shift) for z in (z1, z0)[::sign])
            gained, lost = np.logaddexp(gained, added), np.logaddexp(lost, taken)
    return np.where((gained == lost) & (gained < -1e17), gained, log_diff_exp(gained, lost))


def log_passage_away(time: Array, late: Array, start: Array, towards: Array, speed: Array) -> Array:
    """For a fixed drift: the upper tail where `late`, and elsewhere the lower. The lower holds up
    to `SERIES_SWITCH`, and the upper from there, or at any time if the speed is above `SWIFT`."""
    by_images = (late == 0) | ((speed > SWIFT) & (time < SERIES_SWITCH))
    early, is_left = np.minimum(time, SERIES_SWITCH), by_images & (late == 1)
    root = np.sqrt(early)

    def image(distance: Array) -> Array:
        z = (distance - speed * early) / root
        tail = np.logaddexp(sp.log_ndtr(-z), log_delayed(z, 2 * distance / root))
        if is_left.any():
            tail = np.where(is_left, log_wald_survival(early, speed, distance), tail)
        return np.asarray(tail - speed * distance)

    first, second, third = map(image, (start, 2 - start, 2 + start))
    images = first + np.log1p(np.exp(third - first) - np.exp(second - first)) + towards * start
    waves = _log_after(np.maximum(time, SERIES_SWITCH), start, towards, np.zeros(()), 0)
    return np.where(by_images, images, waves)


def log_passage_part(
    part: int, time: Array, start: Array, towards: Array, spread: Array, reach: int
) -> Array:
    if part == DENSITY:
        return log_passage_density(time, start, towards, spread)
    since, through = (time, 2 * time + 20) if part == ABOVE else (1e-30 * time, time)
    return log_passage_between(since, through, start, towards, spread, reach)


def log_passage_delayed(
    part: int, time: Array, start: Array, towards: Array, spread: Array, reach: int, span: Array
) -> Array:
    """With a delay added that is uniform from 0 to `span`."""
    fading = 2 * time * (22 + np.abs(towards) * start + spread * start) / start**2
    width = np.minimum(span, time * fading / (1 + fading))
    log_ratio, total = np.log1p(-width / time), np.array(-np.inf)
    for node, weight in zip(*legendre_rule(12), strict=True):
        passage, share = time * np.exp(node * log_ratio), -time * np.expm1(node * log_ratio) / span
        counted = {BELOW: share, DENSITY: 1 / span, ABOVE: 1 - share}[part]
        density = log_passage_density(passage, start, towards, spread)
        total = np.logaddexp(total, np.log(-log_ratio * weight * passage * counted) + density)
    if part == DENSITY:
        return total
    edge = time if part == ABOVE else time - width
    return np.asarray(
        np.logaddexp(total, log_passage_part(part, edge, start, towards, spread, reach))
    )


def log_passage_ranged(
    part: int,
    time: Array,
    start: Array,
    towards: Array,
    spread: Array,
    reach: int,
    span: Array,
    is_delayed: int,
    extent: Array,
) -> Array:
    """For a start that is uniform over an `extent` around `start`; NaN past a boundary."""
    nearest, width = start - extent / 2, extent
    if part != ABOVE:
        lead, fading = towards * time - nearest, 32 * time * (1 + spread**2 * time)
        width = np.minimum(extent, lead + np.sqrt(np.minimum(lead, 0) ** 2 + fading))

    def at(own: Array) -> Array:
        if is_delayed:
            return log_passage_delayed(part, time, own, towards, spread, reach, span)
        return log_passage_part(part, time, own, towards, spread, reach)

    rule = zip(*legendre_rule(10), strict=True)
    total = log_sum(np.log(weight) + at(nearest + node * width) for node, weight in rule)
    is_inside = (nearest >= 0) & (nearest + extent <= 1)
    return np.where(is_inside, total + np.log(width / extent), np.nan)
