"""The Gaussian copula in NumPy: its likelihood, given each margin's normal scores."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.correlations import Correlations
from stangen.library.distributions.normal_boxes import log_box

# What a value says of its normal score: nothing, that it equals `upper`, or that it lies in
# (-inf, upper], (lower, inf) or (lower, upper].
MISSING, POINT, BELOW, ABOVE, BETWEEN = range(5)


def copula_log_likelihood(
    lower: Array, upper: Array, kinds: Array, correlations: Correlations
) -> Array:
    """The copula's term (S, N) for S draws and N rows of D outcomes.

    It is the log copula density of a row's points plus the log probability of its intervals given
    those points. The bounds are (D, S, N), and those that `kinds` (D, N) leaves unused may hold
    anything.
    """
    lower = np.where(np.isin(kinds, (ABOVE, BETWEEN))[:, None], lower, -np.inf)
    upper = np.where((kinds == ABOVE)[:, None], np.inf, upper)
    result = np.zeros(upper.shape[1:])
    patterns, pattern_of = np.unique(np.minimum(kinds, BELOW).T, axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        rows = pattern_of.ravel() == index
        order = np.concatenate([np.flatnonzero(pattern == kind) for kind in (POINT, BELOW)])
        if order.size:
            low, high = (bound[..., rows][order] for bound in (lower, upper))
            factor = correlations.cholesky(order, rows)
            result[:, rows] = _pattern_term(low, high, factor, int((pattern == POINT).sum()))
    return result


def _pattern_term(lower: Array, upper: Array, factor: Array, points: int) -> Array:
    """The term of rows whose first outcomes are points, and whose others are intervals."""
    total, means = np.zeros(upper.shape[1:]), np.zeros(upper.shape)
    for j in range(points):
        noise = (upper[j] - means[j]) / factor[j, j]
        total += (upper[j] ** 2 - noise**2) / 2 - np.log(factor[j, j])
        means[j + 1 :] += factor[j + 1 :, j] * noise
    if not (count := len(upper) - points):
        return total
    spreads = np.sqrt((factor[points:, points:] ** 2).sum(axis=1))
    units = factor[points:, points:] / spreads[:, None]
    low, high = (((end - means)[points:] / spreads).reshape(count, -1).T for end in (lower, upper))
    partial = np.broadcast_to(
        np.einsum("iksn,jksn->snij", units, units), (*total.shape, count, count)
    )
    return total + log_box(low, high, partial.reshape(-1, count, count)).reshape(total.shape)
