"""What any distribution of a time and a decision can do, given its densities and its time's tails.

The density is of both together, or of the time alone if `dec` is None. The tails, the quantiles and
the mean are always of the time alone, over all decisions.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.distributions.decided_tails import Quadrature
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.samplers import Shape
from stangen.library.special import Tails, log_diff_exp


class Deciding(Derived):
    """A process that gives both the time and the decision."""

    _nodes: int | None = None

    @abstractmethod
    def decision_probabilities(self, count: int) -> list[Array]: ...

    @abstractmethod
    def draw_with_decision(self, rng: np.random.Generator, shape: Shape) -> tuple[Array, Array]: ...

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.draw_with_decision(rng, shape)[0]

    def quantile(self, u: Array) -> Array:
        undecided: dict[str, Any] = {**self.arguments, "dec": None}
        return Derived.quantile(type(self)(self.family, undecided), u)

    def with_nodes(self, count: int) -> Self:
        """The same, where any quadrature for its tails has so many nodes, and does not adapt."""
        fixed = type(self)(self.family, self.arguments)
        fixed._nodes = count
        return fixed

    @cached_property
    def _quadrature(self) -> Quadrature:
        shifts = {p.name: np.zeros(()) for p in self.family.parameters if p.below_outcome}
        return Quadrature(self.family, {**self.arguments, **shifts}, self._nodes)

    @cached_property
    def _middle_and_share(self) -> tuple[Array, Array]:
        if given := self.formulas.decided:
            return self.value(given.middle), self.value(given.log_share)
        middle, log_share = self._quadrature.middle_and_total()
        return middle, log_share

    @np.errstate(all="ignore")
    def log_decided_tails(self, y: Array) -> Tails:
        """The log probabilities of the decision by this time, and of the decision after it.

        The tail that leads away from the middle is computed, and the other is what remains.
        """
        (middle, log_share), time = self._middle_and_share, y - self._shift
        is_late, is_outside = time > middle, (time <= 0) | np.isinf(time)
        time = np.where(is_outside, middle, time)
        if is_outside.all():
            away = np.zeros(time.shape)
        elif given := self.formulas.decided:
            away = self.value(given.log_tail, y=time, late=1.0 * is_late)
        else:
            away = self._quadrature.log_tail(time, is_late)
        away = np.where(is_outside, -np.inf, away)
        rest = log_diff_exp(log_share, away)
        return np.where(is_late, rest, away), np.where(is_late, away, rest)


@dataclass(frozen=True)
class Guessed(Distribution):
    """A time from a family that says nothing of decisions, and a decision made at random."""

    time: Distribution
    guess: Array
    """The probability of the decision."""

    @np.errstate(divide="ignore")
    def log_density(self, y: Array) -> Array:
        return np.asarray(self.time.log_density(y) + np.log(self.guess))

    def log_cdf(self, y: Array) -> Array:
        return self.time.log_cdf(y)

    def log_ccdf(self, y: Array) -> Array:
        return self.time.log_ccdf(y)

    @np.errstate(divide="ignore")
    def log_decided_tails(self, y: Array) -> Tails:
        return self.log_cdf(y) + np.log(self.guess), self.log_ccdf(y) + np.log(self.guess)

    def quantile(self, u: Array) -> Array:
        return self.time.quantile(u)

    def mean(self) -> Array:
        return self.time.mean()
