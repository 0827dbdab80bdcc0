"""Integrals over the time of a race: who wins how often, and how soon.

They are taken over log time, stretched by sinh about the median, where the trapezoid rule doubles
its digits with each halving of the step. Only the cells that need a finer step get one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.distributions.integrals import by_distinct_cells, outweighs_tail
from stangen.library.distributions.quantiles import LOG_LONGEST

_FIRST_STEP, _MOST_STEPS, _HALVINGS = 0.5, 24, 8
_NEGLIGIBLE, _SETTLED = 1e-10, 1e-5
_CELLS = 20_000
"""Taken at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True)
class Racers:
    """Those of one race, at some values of their arguments."""

    build: Callable[[Mapping[str, Array]], list[tuple[Distribution, Array]]]
    """Gives each one's distribution, and its decision, which is -1 where it does not run."""
    arguments: Mapping[str, Array]

    @cached_property
    def _built(self) -> list[tuple[Distribution, Array]]:
        return self.build(self.arguments)

    def take(self, at: Array | slice) -> "Racers":
        return replace(self, arguments={name: x[at] for name, x in self.arguments.items()})

    def _log_left(self, time: Array) -> list[Array]:
        return [np.where(level < 0, 0, racer.log_ccdf(time)) for racer, level in self._built]

    def log_ccdf(self, time: Array) -> Array:
        return np.asarray(sum(self._log_left(time)))

    def log_wins(self, time: Array) -> Array:
        """The log density that each wins at this time, along a first axis."""
        left = self._log_left(time)
        each = (
            np.where(level < 0, -np.inf, sum(left[:k] + left[k + 1 :], racer.log_density(time)))
            for k, (racer, level) in enumerate(self._built)
        )
        return np.stack(np.broadcast_arrays(*each))


@np.errstate(all="ignore")
def moments(racers: Racers, power: int) -> Array:
    """For each racer, along a first axis, the mean of time^power where it wins and 0 elsewhere.

    They are all infinite where their sum is, and NaN where the rule does not settle.
    """
    return by_distinct_cells(
        lambda cells: _of_cells(replace(racers, arguments=cells), power), racers.arguments, _CELLS
    )


def _of_cells(racers: Racers, power: int) -> Array:
    # A formula may overflow at an absurd time, where there is no probability.
    finishing = np.nan_to_num(-np.expm1(racers.log_ccdf(np.exp(LOG_LONGEST))), nan=1)
    centre, width = _bulk(racers, finishing)
    is_infinite = outweighs_tail(racers.log_ccdf, lambda time: time**power)

    def terms(part: Racers, at: Array, place: float) -> Array:
        log_time = centre[at] + width[at] * np.sinh(place)
        value = np.exp(part.log_wins(np.exp(log_time)) + (power + 1) * log_time)
        is_absurd = (np.abs(log_time) > LOG_LONGEST) | (np.isnan(value) & (abs(place) > 2))
        return np.where(is_absurd, 0, value * width[at] * np.cosh(place))

    at = np.flatnonzero(~is_infinite)
    part, step, ends = racers.take(at), _FIRST_STEP, []
    total = step * terms(part, at, 0)
    for side in (-1, 1):
        for count in range(1, _MOST_STEPS + 1):
            term = step * terms(part, at, side * count * step)
            total += term
            if not (term.sum(axis=0) > _NEGLIGIBLE * total.sum(axis=0)).any():
                break
        ends.append(side * count * step)
    result = np.tile(np.where(is_infinite, np.inf, np.nan), (len(total), 1))
    for _ in range(_HALVINGS):
        between = sum(
            terms(part, at, place) for place in np.arange(ends[0] + step / 2, ends[1], step)
        )
        step, before = step / 2, total
        total = total / 2 + step * between
        error = np.abs(total - before).sum(axis=0)
        if power == 0:
            error = np.maximum(error, np.abs(total.sum(axis=0) - finishing[at]))
        is_open = error > _SETTLED * total.sum(axis=0)
        result[:, at[~is_open]] = total[:, ~is_open]
        if not is_open.any():
            break
        at, part, total = at[is_open], part.take(is_open), total[:, is_open]
    return result


def _bulk(racers: Racers, finishing: Array) -> tuple[Array, Array]:
    """A log time near the median of the races that finish, and about the sd of log time."""
    centre, step = np.zeros(finishing.shape), LOG_LONGEST / 2
    while step > 1e-9:
        excess = -np.expm1(racers.log_ccdf(np.exp(centre))) / finishing - 0.5
        if not (is_far := np.abs(excess) > 0.25).any():
            break
        centre, step = centre - np.where(is_far, np.sign(excess) * step, 0), step / 2
    height = np.exp(racers.log_wins(np.exp(centre)) + centre).sum(axis=0) / finishing
    return centre, np.minimum(0.4 / height, 3)
