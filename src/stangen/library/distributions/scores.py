"""A margin's normal scores: from its two tails, within any truncation and given any decision."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.distributions.decisions import Deciding, Guessed
from stangen.library.distributions.quantiles import LOG_LONGEST
from stangen.library.distributions.wrappers import Mixture, Truncated, weighed
from stangen.library.special import (
    LOG_SQRT_2PI,
    Tails,
    log1m_exp,
    log_diff_exp,
    log_sum,
    normal_score,
)


@dataclass(frozen=True)
class Scores:
    distribution: Distribution
    is_decided: bool = False
    """The tails are of the time together with the distribution's decision."""

    @cached_property
    def _whole(self) -> Distribution:
        own = self.distribution
        return own.whole if isinstance(own, Truncated) else own

    def _whole_tails(self, y: Array) -> Tails:
        if self.is_decided:
            return _decided_tails(self._whole, y)
        return self._whole.log_cdf(y), self._whole.log_ccdf(y)

    @cached_property
    def _at_bounds(self) -> tuple[Tails, Tails] | None:
        own = self.distribution
        if not isinstance(own, Truncated):
            return None
        return self._whole_tails(own.before), self._whole_tails(own.upper)

    def _within(self, tails: Tails) -> Tails:
        if not self._at_bounds:
            return tails
        first, last = self._at_bounds
        return _log_between(first, tails), _log_between(tails, last)

    def log_mass(self) -> Array:
        """The probability of the decision, and of a time within any bounds."""
        if self._at_bounds:
            return _log_between(*self._at_bounds)
        return self._whole_tails(np.array(np.inf))[0]

    def at(self, y: Array) -> Array:
        return _score(self._within(self._whole_tails(y)))

    def beside_atom(self, y: Array, is_top: Array) -> Array:
        """Where the interval of a point mass at an end of the support meets the other values."""
        mass = self._whole.log_density(y)
        rest = log1m_exp(mass)
        return _score(self._within((np.where(is_top, rest, mass), np.where(is_top, mass, rest))))

    @np.errstate(all="ignore")
    def time_at(self, score: Array, guess: Array) -> Array:
        """The time that has this score, by Newton's steps in log time from a guess.

        It is infinite if a family of a mixture guesses, and may never finish.
        """
        own, start = self.distribution, _earliest(self._whole)
        start = np.maximum(start, own.lower) if isinstance(own, Truncated) else start
        room = own.upper - start if isinstance(own, Truncated) else np.array(np.inf)
        x = np.log(np.where(np.isinf(guess), 1.0, guess - start)) + 0 * score
        low, high = np.full(x.shape, -LOG_LONGEST), np.minimum(np.log(room), LOG_LONGEST) + 0 * x
        x, last, before, log_mass = np.clip(x, low, high), 4.0 + 0 * x, 4.0, self.log_mass()
        for _ in range(200):
            found = self.at(y := start + np.exp(x))
            if not (moving := (np.abs(found - score) > 1e-8) & (last > 1e-12)).any():
                break
            low, high = np.where(found < score, x, low), np.where(found > score, x, high)
            log_slope = self._whole.log_density(y) + x - log_mass + found**2 / 2 + LOG_SQRT_2PI
            step = np.clip((score - found) / np.exp(log_slope), -2, 2)
            is_closing = (x + step > low) & (x + step < high) & (np.abs(step) <= before / 2)
            step = np.where(is_closing, step, np.clip((low + high) / 2 - x, -2, 2)) * moving
            x, last, before = x + step, np.abs(step), last
        return np.where(np.isnan(found - score), np.nan, np.where(x > LOG_LONGEST - 1, np.inf, y))


def _score(tails: Tails) -> Array:
    total = np.logaddexp(*tails)
    return normal_score(tails[0] - total, tails[1] - total)


def _log_between(first: Tails, last: Tails) -> Array:
    """The probability between two values, from whichever tails keep its digits."""
    return np.where(
        first[0] < first[1], log_diff_exp(last[0], first[0]), log_diff_exp(first[1], last[1])
    )


def _decided_tails(joint: Distribution, y: Array) -> Tails:
    if isinstance(joint, Mixture):
        each = [(weight, *_decided_tails(part, y)) for weight, part in joint.components]
        below = log_sum(weighed(weight, own) for weight, own, _ in each)
        return below, log_sum(weighed(weight, own) for weight, _, own in each)
    assert isinstance(joint, Deciding | Guessed)
    return joint.log_decided_tails(y)


def _earliest(joint: Distribution) -> Array:
    if isinstance(joint, Mixture):
        each = np.broadcast_arrays(*(_earliest(part) for _, part in joint.components))
        return np.asarray(np.min(each, axis=0))
    if isinstance(joint, Deciding):
        return np.asarray(joint.lower)
    return joint.quantile(np.array(0.0))


def log_never(joint: Distribution) -> Array:
    """The probability that no decision ever comes."""
    if isinstance(joint, Truncated):
        return np.where(np.isinf(joint.upper), log_never(joint.whole), -np.inf)
    if isinstance(joint, Mixture):
        return log_sum(weighed(weight, log_never(part)) for weight, part in joint.components)
    if isinstance(joint, Deciding) and joint.formulas.log_never:
        return joint.value(joint.formulas.log_never)
    return np.array(-np.inf)
