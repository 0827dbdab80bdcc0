"""Kernel densities of draws, in evenly spaced bins."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stangen.ir.arrays import Array


def kernel_density(values: Array, edges: Array, weights: Array | None = None) -> Array:
    """In each bin. It reflects at the ends, which may be bounds.

    Values beyond the edges still count toward the total.
    """
    step = edges[1] - edges[0]
    counts = np.histogram(values, edges, weights=weights)[0].astype(float)
    total = values.size if weights is None else weights.sum()
    if not counts.any():
        return counts
    used = values if weights is None else values[weights > 0]
    with np.errstate(over="ignore"):
        spread = min(used.std(), float(np.ptp(np.quantile(used, [0.25, 0.75]))) / 1.34 or np.inf)
    width = np.clip(spread * used.size**-0.2 / step, 1, counts.size / 4)
    return np.asarray(gaussian_filter1d(counts, width, mode="reflect") / (total * step))


def middles(edges: Array) -> Array:
    return np.asarray((edges[:-1] + edges[1:]) / 2)
