"""The variances that have a short formula. Any other is summed or integrated."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.families.counts import Bernoulli, Binomial, NegativeBinomial, Poisson
from stangen.library.families.positive import Gamma, Lognormal
from stangen.library.families.real import Gaussian, Student
from stangen.library.families.wrappers import Mixture


@np.errstate(all="ignore")
def exact_variance(distribution: Distribution) -> Array | None:
    """Infinite where the tails are too heavy to have one."""
    match distribution:
        case Gaussian():
            return np.asarray(distribution.sigma**2)
        case Student():
            nu = distribution.nu
            return np.where(nu > 2, distribution.sigma**2 * nu / (nu - 2), np.inf)
        case Bernoulli():
            return np.asarray(distribution.mean() * (1 - distribution.mean()))
        case Binomial():
            return np.asarray(distribution.mean() * (1 - distribution.mean() / distribution.trials))
        case Poisson():
            return distribution.mean()
        case NegativeBinomial():
            return np.asarray(distribution.mean() * (1 + distribution.mean() / distribution.shape))
        case Gamma():
            return np.asarray(distribution.mean() ** 2 / distribution.shape)
        case Lognormal():
            spread = np.expm1(distribution.logged.sigma**2)
            return np.asarray((distribution.mean() - distribution.ndt) ** 2 * spread)
        case Mixture():
            return _of_mixture(distribution)
    return None


def _of_mixture(mixture: Mixture) -> Array | None:
    total, mean = np.zeros(()), mixture.mean()
    for log_share, part in mixture.components:
        if (variance := exact_variance(part)) is None:
            return None
        share = np.exp(log_share)
        total = total + np.where(share == 0, 0, share * (variance + (part.mean() - mean) ** 2))
    return total
