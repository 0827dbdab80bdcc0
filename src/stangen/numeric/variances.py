"""The variances that have a short formula. Any other is summed or integrated."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.library.distributions.custom import Custom
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.point_masses import Atom
from stangen.library.distributions.wrappers import Mixture
from stangen.library.families.races import Race


@np.errstate(all="ignore")
def exact_variance(distribution: Distribution) -> Array | None:
    """Infinite where the tails are too heavy to have one."""
    if isinstance(distribution, Derived) and distribution.formulas.variance:
        return distribution.value(distribution.formulas.variance)
    if isinstance(distribution, Custom | Race):
        return distribution.variance()
    if isinstance(distribution, Atom):
        return np.zeros(())
    return _of_mixture(distribution) if isinstance(distribution, Mixture) else None


def _of_mixture(mixture: Mixture) -> Array | None:
    total, mean = np.zeros(()), mixture.mean()
    for log_share, part in mixture.components:
        if (variance := exact_variance(part)) is None:
            return None
        share = np.exp(log_share)
        total = total + np.where(share == 0, 0, share * (variance + (part.mean() - mean) ** 2))
    return total
