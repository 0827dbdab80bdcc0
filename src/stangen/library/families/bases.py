"""Bases for distributions. They handle the edges of the support."""

from abc import abstractmethod

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.families.quantiles import count_quantile

Edge = Array | float


class RealDistribution(Distribution):
    """A distribution with a density. Its formulas need to hold only between its `edges`."""

    def edges(self) -> tuple[Edge, Edge]:
        return -np.inf, np.inf

    @abstractmethod
    def _log_density(self, y: Array) -> Array: ...

    @abstractmethod
    def _log_cdf(self, y: Array) -> Array: ...

    @abstractmethod
    def _log_ccdf(self, y: Array) -> Array: ...

    def _is_off_support(self, y: Array) -> Array:
        lower, upper = self.edges()
        return np.asarray((y <= lower) | (y >= upper))

    @np.errstate(all="ignore")
    def log_density(self, y: Array) -> Array:
        y = np.asarray(y, dtype=float)
        return np.where(self._is_off_support(y), -np.inf, self._log_density(y))

    @np.errstate(all="ignore")
    def log_cdf(self, y: Array) -> Array:
        y, (lower, upper) = np.asarray(y, dtype=float), self.edges()
        return np.where(y <= lower, -np.inf, np.where(y >= upper, 0.0, self._log_cdf(y)))

    @np.errstate(all="ignore")
    def log_ccdf(self, y: Array) -> Array:
        y, (lower, upper) = np.asarray(y, dtype=float), self.edges()
        return np.where(y <= lower, 0.0, np.where(y >= upper, -np.inf, self._log_ccdf(y)))


class PositiveDistribution(RealDistribution):
    def edges(self) -> tuple[Edge, Edge]:
        return 0.0, np.inf


class CountDistribution(Distribution):
    """On whole numbers. Its formulas need to hold only from the first to the last."""

    def edges(self) -> tuple[Edge, Edge]:
        return 0.0, np.inf

    @abstractmethod
    def _log_density(self, k: Array) -> Array: ...

    @abstractmethod
    def _log_cdf(self, k: Array) -> Array: ...

    @abstractmethod
    def _log_ccdf(self, k: Array) -> Array: ...

    @np.errstate(all="ignore")
    def log_density(self, y: Array) -> Array:
        k, (first, last) = np.asarray(y, dtype=float), self.edges()
        impossible = (k < first) | (k > last) | (k > np.floor(k)) | np.isinf(k)
        return np.where(impossible, -np.inf, self._log_density(k))

    @np.errstate(all="ignore")
    def log_cdf(self, y: Array) -> Array:
        k, (first, last) = np.floor(np.asarray(y, dtype=float)), self.edges()
        return np.where(k < first, -np.inf, np.where(k >= last, 0.0, self._log_cdf(k)))

    @np.errstate(all="ignore")
    def log_ccdf(self, y: Array) -> Array:
        k, (first, last) = np.floor(np.asarray(y, dtype=float)), self.edges()
        return np.where(k < first, 0.0, np.where(k >= last, -np.inf, self._log_ccdf(k)))

    def quantile(self, u: Array) -> Array:
        return count_quantile(self, u, *self.edges())


class DistributionWithoutCdf(Distribution):
    """The distribution of a family whose `has_cdf` is False."""

    def log_cdf(self, y: Array) -> Array:
        raise TypeError(f"{type(self).__name__} has no ordered CDF.")

    def log_ccdf(self, y: Array) -> Array:
        raise TypeError(f"{type(self).__name__} has no ordered CDF.")

    def quantile(self, u: Array) -> Array:
        raise TypeError(f"{type(self).__name__} has no ordered CDF.")


def spread(value: Edge, *parameters: Edge) -> Array:
    """The value as floats, broadcast against parameters that it does not depend on."""
    return np.array(np.broadcast_arrays(value, *parameters)[0], dtype=float)
