"""Log probabilities that correlated standard normals fall in a box. Bounds may be infinite."""

from functools import cache

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.special import legendre_rule, normal_score, sp

# Owen's formula errs by about 1e-16 in absolute terms, so smaller probabilities are integrated.
_SMALLEST_BY_OWEN = 1e-6
# How many values one block of integration holds in each array.
_BLOCK = 100_000


def log_box(lower: Array, upper: Array, correlation: Array) -> Array:
    """The log probability of each of M boxes, from bounds (M, K) and correlations (M, K, K)."""
    size = lower.shape[1]
    result = np.where((np.isnan(lower) | np.isnan(upper)).any(axis=1), np.nan, -np.inf)
    filled = np.flatnonzero((lower < upper).all(axis=1))
    step = _BLOCK // (len(_cube_rule(size - 2)[1]) if size > 2 else 1)
    for start in range(0, len(filled), step):
        rows = filled[start : start + step]
        if size == 1:
            result[rows] = _log_interval(lower[rows, 0], upper[rows, 0])
        elif size == 2:
            result[rows] = _log_rectangle(lower[rows], upper[rows], correlation[rows, 0, 1])
        else:
            result[rows] = _log_nested(lower[rows], upper[rows], correlation[rows])
    return result


def _log_interval(lower: Array, upper: Array) -> Array:
    # Of the interval and its mirror image, the lower one keeps its digits.
    near, far = sp.log_ndtr(np.minimum(upper, -lower)), sp.log_ndtr(np.minimum(lower, -upper))
    with np.errstate(divide="ignore"):
        return np.asarray(near + np.log(-np.expm1(far - near)))


def _log_rectangle(lower: Array, upper: Array, rho: Array) -> Array:
    mirrored = upper > -lower
    near, far = np.minimum(upper, -lower), np.minimum(lower, -upper)
    signed = np.where(mirrored[:, 0] == mirrored[:, 1], rho, -rho)
    probability = np.zeros(len(rho))
    for sign, h, k in ((1, near, near), (-1, near, far), (-1, far, near), (1, far, far)):
        rows = (h[:, 0] > -np.inf) & (k[:, 1] > -np.inf)
        probability[rows] += sign * _owen_cdf(h[rows, 0], k[rows, 1], signed[rows])
    ordinary = probability > _SMALLEST_BY_OWEN
    result = np.log(probability, where=ordinary, out=np.empty_like(probability))
    rare = np.flatnonzero(~ordinary)
    for start in range(0, len(rare), 1000):
        block = rare[start : start + 1000]
        result[block] = _log_rectangle_integral(lower[block], upper[block], rho[block])
    return result


def _owen_cdf(h: Array, k: Array, rho: Array) -> Array:
    """The bivariate normal CDF, by Owen's T function."""
    # The formula divides by both bounds. In doubles, the CDF is the same at these stand-ins.
    h, k = (np.where(np.abs(bound) < 1e-100, 1e-100, np.minimum(bound, 40)) for bound in (h, k))
    spread = np.sqrt((1 - rho) * (1 + rho))
    wedges = sp.owens_t(h, (k / h - rho) / spread) + sp.owens_t(k, (h / k - rho) / spread)
    return np.asarray((sp.ndtr(h) + sp.ndtr(k) - (h * k < 0)) / 2 - wedges)


def _log_rectangle_integral(lower: Array, upper: Array, rho: Array) -> Array:
    """Integrate the density of x times the probability of y's interval given x, in log space."""
    edges = _panel_edges(lower, upper, rho)
    nodes, weights = legendre_rule(24)
    widths = np.diff(edges)[..., None]
    x = edges[:, :-1, None] + widths * nodes
    rho, low, high = (values[:, None, None] for values in (rho, lower[:, 1], upper[:, 1]))
    spread = np.sqrt((1 - rho) * (1 + rho))
    log_given = _log_interval((low - rho * x) / spread, (high - rho * x) / spread)
    scale = widths * weights / np.sqrt(2 * np.pi)
    return sp.logsumexp(log_given - x**2 / 2, b=scale, axis=(1, 2))


def _panel_edges(lower: Array, upper: Array, rho: Array) -> Array:
    """Cut the stretch of x that holds the mass at its peak, and around each bound of y."""
    (x_low, y_low), (x_high, y_high) = lower.T, upper.T
    spread = np.sqrt((1 - rho) * (1 + rho))
    peak = np.clip(rho * np.clip(0, y_low, y_high), x_low, x_high)
    miss = (np.clip(rho * peak, y_low, y_high) - rho * peak) / spread
    # Outside the ellipse of this radius, the density is below exp(-32) of its peak in the box.
    radius = np.sqrt(peak**2 + miss**2 + 64)
    ends = []
    for side in (-1, 1):
        y = np.clip(side * rho * radius, y_low, y_high)
        reach = rho * y + side * spread * np.sqrt(np.maximum(radius**2 - y**2, 0))
        ends.append(np.clip(reach, x_low, x_high))
    slope = np.where(rho == 0, 1, rho)
    cliffs = [(y + side * 6 * spread) / slope for y in (y_low, y_high) for side in (-1, 1)]
    return np.sort(np.clip([*ends, peak, *cliffs], ends[0], ends[1]).T)


def _log_nested(lower: Array, upper: Array, correlation: Array) -> Array:
    """Integrate all but two coordinates over their conditional quantiles, and those two exactly."""
    # With the least probable interval first, the integrand is flattest.
    order = np.argsort(_log_interval(lower, upper), axis=1)
    box = np.arange(len(order))[:, None]
    lower, upper = lower[box, order], upper[box, order]
    correlation = correlation[box[..., None], order[..., None], order[:, None]]
    factor = np.linalg.cholesky(correlation)
    tilts = _tilts(lower, upper, np.linalg.inv(correlation), factor)
    lower, upper = lower[:, None], upper[:, None]
    quantiles, weights = _cube_rule(order.shape[1] - 2)
    means = np.zeros((len(order), len(weights), order.shape[1]))
    total = np.zeros(means.shape[:2])
    for j, quantile in enumerate(quantiles.T):
        spread, tilt = factor[:, j, j, None], tilts[:, j, None]
        low, high = ((b[..., j] - means[..., j]) / spread - tilt for b in (lower, upper))
        log_mass = _log_interval(low, high)
        noise = tilt + _quantile_within(low, high, log_mass, quantile)
        total += log_mass + tilt * (tilt / 2 - noise)
        means += noise[..., None] * factor[:, None, :, j]
    last = factor[:, -2:, -2:]
    spreads = np.linalg.norm(last, axis=2)[:, None]
    low, high = (((b - means)[..., -2:] / spreads).reshape(-1, 2) for b in (lower, upper))
    rho = np.repeat(last[:, 1, 0] / spreads[:, 0, 1], len(weights))
    total += _log_rectangle(low, high, rho).reshape(total.shape)
    return sp.logsumexp(total, b=weights, axis=1)


def _tilts(lower: Array, upper: Array, precision: Array, factor: Array) -> Array:
    """How far the later intervals pull each coordinate's noise, at the box's densest point.

    Nodes shifted by that much find the mass of a box far in the tails. Any shift gives the same
    integral, so the search for the point need not converge.
    """
    mode = np.clip(0, lower, upper)
    for _ in range(30):
        for j in range(mode.shape[1]):
            free = mode[:, j] - (precision[:, j] * mode).sum(axis=1) / precision[:, j, j]
            mode[:, j] = np.clip(free, lower[:, j], upper[:, j])
    return np.asarray((mode[:, None] @ precision @ np.tril(factor, -1))[:, 0])


def _quantile_within(lower: Array, upper: Array, log_mass: Array, share: Array) -> Array:
    return normal_score(
        np.logaddexp(sp.log_ndtr(lower), log_mass + np.log(share)),
        np.logaddexp(sp.log_ndtr(-upper), log_mass + np.log1p(-share)),
    )


@cache
def _cube_rule(size: int) -> tuple[Array, Array]:
    """Fixed points (count, size) inside the unit cube, and their weights."""
    if size > 3:
        from scipy.stats import qmc

        count = 4096
        points = qmc.Sobol(size, scramble=False).random(count) + 0.5 / count
        return points, np.full(count, 1 / count)
    t, weights = legendre_rule({1: 32, 2: 18, 3: 13}[size])
    # Quantiles change steeply at 0 and 1, so the nodes are drawn towards both.
    nodes, weights = t**3 * (10 - 15 * t + 6 * t**2), weights * 30 * (t * (1 - t)) ** 2
    grid = np.indices([len(t)] * size).reshape(size, -1).T
    return nodes[grid], weights[grid].prod(axis=1)
