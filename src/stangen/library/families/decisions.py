"""What any distribution of a time and a decision can do, given its densities and its time's tails.

The density is of both together, or of the time alone if `dec` is None. The tails, the quantiles and
the mean are always of the time alone, over all decisions.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.families.derived import Derived
from stangen.library.families.samplers import Shape


class Deciding(Derived):
    """A process that gives both the time and the decision."""

    @abstractmethod
    def decision_probabilities(self, count: int) -> list[Array]: ...

    @abstractmethod
    def draw_with_decision(self, rng: np.random.Generator, shape: Shape) -> tuple[Array, Array]: ...

    def draw(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.draw_with_decision(rng, shape)[0]

    def quantile(self, u: Array) -> Array:
        undecided: dict[str, Any] = {**self.arguments, "dec": None}
        return Derived.quantile(type(self)(self.family, undecided), u)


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

    def quantile(self, u: Array) -> Array:
        return self.time.quantile(u)

    def mean(self) -> Array:
        return self.time.mean()
