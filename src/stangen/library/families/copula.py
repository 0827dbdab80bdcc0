"""The Gaussian copula in NumPy: its likelihood and its draws, given each margin's normal scores."""

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array, Floats
from stangen.library.families.normal_boxes import log_box

# What a value says of its normal score: nothing, that it equals `upper`, or that it lies in
# (-inf, upper], (lower, inf) or (lower, upper].
MISSING, POINT, BELOW, ABOVE, BETWEEN = range(5)


def copula_log_likelihood(
    lower: Floats, upper: Floats, kinds: Array, correlation: Floats
) -> Floats:
    """The copula's term (S, N) for S draws and N rows of D outcomes.

    It is the log copula density of a row's points plus the log probability of its intervals given
    those points. The bounds are (D, S, N), and those that `kinds` (D, N) leaves unused may hold
    anything. The correlations are (S, D, D).
    """
    _check_positive_definite(correlation)
    lower = np.where(np.isin(kinds, (ABOVE, BETWEEN))[:, None], lower, -np.inf)
    upper = np.where((kinds == ABOVE)[:, None], np.inf, upper)
    result = np.zeros(upper.shape[1:])
    patterns, pattern_of = np.unique(np.minimum(kinds, BELOW).T, axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        rows = pattern_of.ravel() == index
        result[:, rows] = _pattern_term(lower[..., rows], upper[..., rows], pattern, correlation)
    return result


def conditional_score(
    correlation: Floats,
    earlier: Floats,
    rng: np.random.Generator,
    *,
    shape: tuple[int, ...] | None = None,
) -> Floats:
    """Draw the normal scores (S, N) of outcome d + 1, given those (d, S, N) of the first d.

    `shape` is (S, N), for when there are no earlier scores to tell it. An earlier score that is
    NaN, of an outcome not drawn on that row, is integrated out.
    """
    count = len(earlier)
    _check_positive_definite(correlation)
    noise = rng.standard_normal(shape or np.shape(earlier)[1:])
    if count == 0:
        return noise
    scores = np.asarray(earlier)
    missing = np.isnan(scores)
    if not missing.any():
        return _given(correlation, np.arange(count), count, scores, noise)
    result = np.empty_like(noise)
    for pattern in np.unique(missing.reshape(count, -1).T, axis=0):
        known = np.flatnonzero(~pattern)
        cells = (missing == pattern[:, None, None]).all(axis=0)
        result[cells] = _given(correlation, known, count, scores[known], noise)[cells]
    return result


def _given(
    correlation: Floats, known: Array, outcome: int, scores: Floats, noise: Floats
) -> Floats:
    """Scale and shift standard normal noise to an outcome's distribution given known scores."""
    cross = correlation[:, known, outcome, None]
    slopes = np.linalg.solve(correlation[:, known[:, None], known], cross)
    means = (slopes * scores.swapaxes(0, 1)).sum(axis=1)
    return np.asarray(means + np.sqrt(1 - (slopes * cross).sum(axis=1)) * noise)


def _pattern_term(lower: Floats, upper: Floats, pattern: Array, correlation: Floats) -> Floats:
    """The term of rows that agree on which outcomes are points and which are intervals."""
    points, intervals = np.flatnonzero(pattern == POINT), np.flatnonzero(pattern > POINT)
    among_points = correlation[:, points[:, None], points]
    precision = np.linalg.inv(among_points)
    scores = upper[points].transpose(1, 2, 0)
    excess = ((scores @ precision - scores) * scores).sum(axis=2)
    log_density: Floats = -(excess + np.linalg.slogdet(among_points).logabsdet[:, None]) / 2
    if not intervals.size:
        return log_density

    cross = correlation[:, points[:, None], intervals]
    slopes = precision @ cross
    covariance = correlation[:, intervals[:, None], intervals] - cross.swapaxes(1, 2) @ slopes
    spreads = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))[:, None]
    means = scores @ slopes
    low, high = (
        ((bound[intervals].transpose(1, 2, 0) - means) / spreads).reshape(-1, intervals.size)
        for bound in (lower, upper)
    )
    partial = covariance / spreads / spreads.swapaxes(1, 2)
    by_cell = np.broadcast_to(partial[:, None], (*log_density.shape, *partial.shape[1:]))
    log_probability = log_box(low, high, by_cell.reshape(-1, *partial.shape[1:]))
    return log_density + log_probability.reshape(log_density.shape)


def _check_positive_definite(correlation: Floats) -> None:
    if not (np.isfinite(correlation).all() and (np.linalg.eigvalsh(correlation) > 0).all()):
        raise StangenError(
            "The copula's correlations cannot all hold at once: "
            "their matrix is not positive definite.",
            fix="Give each rescor a value strictly between -1 and 1, "
            "and move the strongest ones towards 0.",
        )
