"""Maps between an interval and the real line."""

import math
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.functions import FUNCTIONS


@dataclass(frozen=True)
class Interval:
    """Stan's own map from the real line onto an interval."""

    lower: float
    upper: float

    def constrain(self, u: Array) -> Array:
        if math.isfinite(self.upper - self.lower):
            return self.lower + (self.upper - self.lower) * FUNCTIONS["inv_logit"].numpy(u)
        if math.isfinite(self.lower):
            return np.asarray(self.lower + np.exp(u))
        return np.asarray(self.upper - np.exp(u)) if math.isfinite(self.upper) else u

    @np.errstate(divide="ignore")
    def unconstrain(self, x: Array) -> Array:
        """Infinite on a bound."""
        if math.isfinite(self.upper - self.lower):
            return np.asarray(np.log(x - self.lower) - np.log(self.upper - x))
        if math.isfinite(self.lower):
            return np.asarray(np.log(x - self.lower))
        return np.asarray(np.log(self.upper - x)) if math.isfinite(self.upper) else x

    def slope(self, u: Array) -> Array:
        """The derivative of `constrain`."""
        if math.isfinite(self.upper - self.lower):
            return np.asarray((self.upper - self.lower) / (2 + 2 * np.cosh(u)))
        if math.isfinite(self.lower):
            return np.asarray(np.exp(u))
        return np.asarray(-np.exp(u)) if math.isfinite(self.upper) else np.ones_like(u)
