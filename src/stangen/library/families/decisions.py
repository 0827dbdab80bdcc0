"""What any distribution of a time and a decision can do, given its densities and its time's tails.

The density is of both together, or of the time alone if `dec` is None. The tails, the quantiles and
the mean are always of the time alone, over all decisions.
"""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution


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
