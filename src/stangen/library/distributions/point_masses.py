"""A family's whole distribution in NumPy, with any point masses at 0 and 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family
from stangen.library.distributions.derived import ByCell, Derived
from stangen.library.distributions.wrappers import Mixture


def distribution_of(
    family: Family, cells: ByCell | None = None, /, **arguments: Any
) -> Distribution:
    """Takes `family.arguments` by name, on their working scales."""
    rest = (family.numpy or Derived)(family, arguments)
    assert isinstance(rest, Derived)
    if cells:
        rest.share_terms(cells)
    return WithAtoms(rest) if family.formulas.log_share else rest


@dataclass(frozen=True)
class Atom(Distribution):
    """All of the probability on one value."""

    at: float

    def log_density(self, y: Array) -> Array:
        return np.where(y == self.at, 0.0, -np.inf)

    def log_cdf(self, y: Array) -> Array:
        return np.where(y >= self.at, 0.0, -np.inf)

    def log_ccdf(self, y: Array) -> Array:
        return np.where(y < self.at, 0.0, -np.inf)

    def quantile(self, u: Array) -> Array:
        return np.full(np.shape(u), self.at)

    def mean(self) -> Array:
        return np.array(self.at)

    def variance(self) -> Array:
        return np.zeros(())


class WithAtoms(Mixture):
    """0, or a draw from the rest, or 1 if the support has an atom there."""

    def __init__(self, rest: Derived) -> None:
        share = rest.formulas.log_share_at
        shares, parts = [share(zero=1), share()], [Atom(0.0), rest]
        if 1 in rest.family.support.atoms:
            shares, parts = [*shares, share(one=1)], [*parts, Atom(1.0)]
        super().__init__([rest.value(log_share) for log_share in shares], parts)
        self._is_discrete = rest.family.support.is_discrete

    @np.errstate(all="ignore")
    def log_density(self, y: Array) -> Array:
        if self._is_discrete:
            return super().log_density(y)
        # A density adds nothing to an atom, so there is no sum to take.
        (log_zero, _), (log_rest, rest), *one = self.components
        found = np.where(y == 0, log_zero, log_rest + rest.log_density(y))
        return np.where(y == 1, one[0][0], found) if one else found

    @np.errstate(all="ignore")
    def quantile(self, u: Array) -> Array:
        (log_zero, _), (log_rest, rest), *one = self.components
        share = (u - np.exp(log_zero)) / np.exp(log_rest)
        y = np.where(u <= np.exp(log_zero), 0.0, rest.quantile(np.clip(share, 0, 1)))
        return np.where(share > 1, 1.0, y) if one else y
