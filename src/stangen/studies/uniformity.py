"""An exact test that ranks are uniform, from the whole of their empirical distribution.

The statistic is the smallest pointwise tail probability of the count of ranks up to each value
(Säilynoja, Bürkner and Vehtari 2022). Ranks run from 0 to `size` - 1.
"""

import numpy as np
from scipy import stats

from stangen.ir.arrays import Array


def cumulative_counts(ranks: Array, size: int) -> Array:
    """How many ranks are at most 0, 1, ... `size` - 2."""
    return np.bincount(ranks, minlength=size).cumsum()[:-1]


def p_value(ranks: Array, size: int) -> float:
    tails = _tails(len(ranks), size)
    smallest = tails[np.arange(size - 1), cumulative_counts(ranks, size)].min()
    # The two sides' equal tails may differ by rounding.
    return _chance_of_leaving(tails > smallest * (1 + 1e-9))


def band(count: int, size: int, alpha: float) -> tuple[Array, Array]:
    """The least and most cumulative counts. Ranks leave them if their p-value is alpha or less."""
    tails = _tails(count, size)
    low, high = np.log(alpha / (2 * size)), 0.0
    for _ in range(30):
        middle = (low + high) / 2
        is_wide = _chance_of_leaving(tails > np.exp(middle)) <= alpha
        low, high = (middle, high) if is_wide else (low, middle)
    inside = tails > np.exp(low)
    return inside.argmax(axis=1), count - inside[:, ::-1].argmax(axis=1)


def _tails(count: int, size: int) -> Array:
    """The smaller tail probability of each possible count, as (rank, count)."""
    binomial, counts = stats.binom(count, np.arange(1, size)[:, None] / size), np.arange(count + 1)
    return np.asarray(np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)))


def _chance_of_leaving(inside: Array) -> float:
    """Follows the paths of the cumulative count that have stayed inside, and sums those that leave.

    Uniform ranks are independent Poisson counts, given their total.
    """
    steps, counts = len(inside), np.arange(inside.shape[1])
    total, rate = counts[-1], counts[-1] / (steps + 1)
    step = np.trim_zeros(stats.poisson.pmf(counts, rate), "b")
    rest = stats.poisson.pmf(total - counts, rate * np.arange(steps, 0, -1)[:, None])
    paths, left = np.ones(1), 0.0
    for allowed, completion in zip(inside, rest, strict=True):
        reached = np.convolve(paths, step)[: total + 1]
        paths = reached * allowed[: reached.size]
        left += (reached - paths) @ completion[: reached.size]
    return min(1.0, float(left / stats.poisson.pmf(total, total)))
