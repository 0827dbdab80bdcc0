"""Censoring, truncation and mixing, for any distribution."""

from collections.abc import Callable, Sequence

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.integrals import (
    Integrand,
    integrated,
    mean_by_tails,
    over_density,
    summed,
)
from stangen.library.distributions.quantiles import bisect_quantile, count_quantile
from stangen.library.special import log_diff_exp, log_sum

_LOG_HALF = float(np.log(0.5))


def log_interval(distribution: Distribution, lower: Array, upper: Array) -> Array:
    """log P(lower < Y <= upper), from whichever tail keeps its digits. Ends may be infinite."""
    below = distribution.log_cdf(lower)
    is_low = below < _LOG_HALF
    from_below = log_diff_exp(distribution.log_cdf(upper), below)
    if is_low.all():
        return from_below
    from_above = log_diff_exp(distribution.log_ccdf(lower), distribution.log_ccdf(upper))
    return np.where(is_low, from_below, from_above)


def log_density_off(distribution: Distribution, y: Array, ceded: Sequence[float]) -> Array:
    """The log density, but -inf at the values that are left to another's point mass."""
    log_density = distribution.log_density(y)
    return np.where(np.isin(y, ceded), -np.inf, log_density) if ceded else log_density


class Truncated(Distribution):
    """A distribution given that lower <= Y <= upper. Either bound may be infinite."""

    def __init__(
        self,
        whole: Distribution,
        lower: Array,
        upper: Array,
        *,
        discrete: bool,
        log_mass: Array | None = None,
    ) -> None:
        """`log_mass` is that of the whole between the bounds, if it is known."""
        self.whole, self.discrete = whole, discrete
        self.lower = np.asarray(np.ceil(lower) if discrete else lower, dtype=float)
        self.upper = np.asarray(np.floor(upper) if discrete else upper, dtype=float)
        # Just short of the lower bound, so that an atom there is kept.
        self.before = self.lower - 1 if discrete else np.nextafter(self.lower, -np.inf)
        self.log_mass = (
            log_interval(whole, self.before, self.upper) if log_mass is None else log_mass
        )

    @np.errstate(all="ignore")
    def log_density(self, y: Array) -> Array:
        outside = (y < self.lower) | (y > self.upper)
        return np.where(outside, -np.inf, self.whole.log_density(y) - self.log_mass)

    @np.errstate(all="ignore")
    def log_cdf(self, y: Array) -> Array:
        part = log_interval(self.whole, self.before, np.minimum(y, self.upper))
        return np.asarray(np.minimum(part - self.log_mass, 0))

    @np.errstate(all="ignore")
    def log_ccdf(self, y: Array) -> Array:
        part = log_interval(self.whole, np.maximum(y, self.before), self.upper)
        return np.asarray(np.minimum(part - self.log_mass, 0))

    @np.errstate(all="ignore")
    def quantile(self, u: Array) -> Array:
        log_before = self.whole.log_cdf(self.before)
        if np.any(self.log_mass < np.maximum(log_before + np.log(1e-6), -600)):
            # So thin a slice of the whole distribution's probabilities would have too few digits.
            if self.discrete:
                return count_quantile(self, u, np.maximum(self.lower, 0), self.upper)
            return np.asarray(np.clip(bisect_quantile(self, u), self.lower, self.upper))
        share = np.exp(log_before) + u * np.exp(self.log_mass)
        y = self.whole.quantile(np.minimum(share, np.nextafter(1, 0)))
        return np.asarray(np.clip(y, self.lower, self.upper))

    def rough_points(self) -> list[Array]:
        return self.whole.rough_points()

    @np.errstate(all="ignore")
    def as_mixture(self, mixture: "Mixture") -> "Mixture":
        """A truncated mixture is a mixture of truncated distributions, with other weights."""
        weights, parts = zip(*mixture.components, strict=True)
        cuts = [Truncated(part, self.lower, self.upper, discrete=self.discrete) for part in parts]
        shares = [
            weighed(w, cut.log_mass - self.log_mass) for w, cut in zip(weights, cuts, strict=True)
        ]
        return Mixture(shares, cuts)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        if type(self.whole) is Mixture:
            # A plain mixture has no quick quantile, and its components do.
            return self.as_mixture(self.whole).draw(rng, shape)
        return super().draw(rng, shape)

    def over_times(self, function: Integrand) -> Array:
        """A function times the density, integrated. That of a time and a decision is quicker to
        compute than the time's tails."""
        assert isinstance(self.whole, Derived)
        return over_density(self, function, np.maximum(self.lower, self.whole.lower), self.upper)

    def mean(self) -> Array:
        if isinstance(self.whole, Mixture):
            return over_parts(self, lambda part: part.mean())
        if self.discrete:
            return summed(self, lambda k: k)
        if not isinstance(self.whole, Derived):
            # An atom stays where it is.
            return self.whole.mean()
        if "dec" in self.whole.family.needs or self.whole.family.has_heavy_tail:
            return self.over_times(lambda y: y)
        mean = integrated(self, lambda y: y, halvings=2, tolerance=1e-6)
        if not (np.isnan(mean) & np.isfinite(self.log_mass)).any():
            return mean
        # Slower, but right for heavy tails, and for a density that peaks at both ends.
        first = np.maximum(self.lower, self.whole.lower)
        last = np.minimum(self.upper, self.whole.upper)
        mean = mean_by_tails(self, first, last)
        if self.whole.family.written:
            # A written CDF may round to 1 in a tail that is too heavy to have a mean.
            return np.where(np.isinf(last - first) & np.isnan(self.whole.mean()), np.nan, mean)
        return mean


class Mixture(Distribution):
    """Each row comes from one of the distributions. The weights sum to 1.

    `ceded` has, for each of them, the values at which only others have a point mass.
    """

    def __init__(
        self,
        log_weights: Sequence[Array],
        parts: Sequence[Distribution],
        ceded: Sequence[Sequence[float]] = (),
    ) -> None:
        self.components = tuple(zip(log_weights, parts, strict=True))
        self._ceded = ceded or [()] * len(parts)

    def log_density(self, y: Array) -> Array:
        pairs = zip(self.components, self._ceded, strict=True)
        return log_sum([weighed(w, log_density_off(part, y, at)) for (w, part), at in pairs])

    def log_cdf(self, y: Array) -> Array:
        total = log_sum([weighed(weight, part.log_cdf(y)) for weight, part in self.components])
        return np.asarray(np.minimum(total, 0))

    def log_ccdf(self, y: Array) -> Array:
        total = log_sum([weighed(weight, part.log_ccdf(y)) for weight, part in self.components])
        return np.asarray(np.minimum(total, 0))

    def quantile(self, u: Array) -> Array:
        return bisect_quantile(self, u)

    def mean(self) -> Array:
        each = (np.where(w == -np.inf, 0, np.exp(w) * part.mean()) for w, part in self.components)
        return np.asarray(sum(each))

    def variance(self) -> Array | None:
        total, mean = np.zeros(()), self.mean()
        for log_share, part in self.components:
            if (variance := part.variance()) is None:
                return None
            share = np.exp(log_share)
            total = total + np.where(share == 0, 0, share * (variance + (part.mean() - mean) ** 2))
        return total

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        left = rng.random(shape)
        result = np.full(shape, np.nan)
        for weight, part in self.components:
            result = np.where(left >= 0, part.draw(rng, shape), result)
            left = left - np.exp(weight)
        return np.where(np.isnan(left), np.nan, result)


@np.errstate(all="ignore")
def over_parts(distribution: Distribution, mean_of: Callable[[Distribution], Array]) -> Array:
    """A mean, from the means of the atoms and components, which are each easy to integrate."""
    if isinstance(distribution, Mixture):
        parts = list(distribution.components)
    elif isinstance(distribution, Truncated) and isinstance(distribution.whole, Mixture):
        parts = list(distribution.as_mixture(distribution.whole).components)
    else:
        return mean_of(distribution)
    total = np.zeros(np.broadcast_shapes(*(np.shape(log_share) for log_share, _ in parts)))
    for log_share, part in parts:
        if (share := np.exp(log_share)).any():
            total = total + np.where(share == 0, 0, share * over_parts(part, mean_of))
    return total


@np.errstate(invalid="ignore")
def weighed(log_weight: Array, log_value: Array) -> Array:
    """Their sum. What has no weight may be undefined."""
    return np.where(log_weight == -np.inf, -np.inf, log_weight + log_value)
