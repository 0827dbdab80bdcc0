"""Cuts numbers into bins that are as equally full as their ties allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stangen.analysis.splitting import distinct_texts
from stangen.ir.arrays import Array


@dataclass(frozen=True, eq=False)
class Bins:
    edges: Array
    """Between the bins. A bin holds its upper edge."""
    names: list[str]
    means: list[float]


def equal_bins(values: Array, count: int, others: Sequence[Array]) -> Bins:
    """Of values with more than `count` distinct ones. The `others` will be put in them too."""
    distinct, sizes = np.unique(values, return_counts=True)
    starts = _starts(sizes, count)
    lows, highs = distinct[starts], distinct[np.r_[starts[1:], distinct.size] - 1]
    means = np.add.reduceat(distinct * sizes, starts) / np.add.reduceat(sizes, starts)
    every = np.concatenate([distinct, *(np.unique(x[np.isfinite(x)]) for x in others)])
    is_whole, edges = not (every % 1).any(), highs[:-1]
    if np.isin(every, distinct).all():
        names = _names(lows, highs, is_whole=is_whole)
    elif is_whole:
        names = _names(np.r_[lows[0], edges + 1], highs, is_whole=True)
    else:
        edges, names = _without_gaps(lows, highs)
    return Bins(edges, names, means.tolist())


def _starts(sizes: Array, count: int) -> Array:
    """Each bin's first distinct value. One that would overfill a bin counts as just filling it."""
    largest = np.r_[0, np.sort(sizes)[::-1][: count - 1].cumsum()]
    full = ((sizes.sum() - largest) / (count - np.arange(count))).min()
    shares = np.minimum(sizes / full, 1)
    middles = shares.cumsum() - shares / 2
    return np.unique(np.searchsorted(middles, np.arange(count) + 1e-9))


def _without_gaps(lows: Array, highs: Array) -> tuple[Array, list[str]]:
    """Edges and names for values that may lie anywhere. A bin of one value gets none below it."""
    is_single = lows == highs
    ends = np.r_[lows[0], np.where(is_single[1:], lows[1:], highs[:-1]), highs[-1]]
    texts, names = _texts(ends), []
    for at, (low, high) in enumerate(pairwise(ends)):
        over = "over " if at and not is_single[at] and ends[at - 1] == low else ""
        under = "under " if is_single[at + 1 : at + 2].any() else ""
        names.append(texts[low] if low == high else f"{over}{texts[low]} to {under}{texts[high]}")
    return np.where(is_single[1:], np.nextafter(ends[1:-1], -np.inf), ends[1:-1]), names


def _names(lows: Array, highs: Array, *, is_whole: bool) -> list[str]:
    ends = np.r_[lows, highs]
    texts = {end: f"{end:.0f}" for end in ends} if is_whole else _texts(ends)
    pairs = zip(lows, highs, strict=True)
    return [texts[low] if low == high else f"{texts[low]} to {texts[high]}" for low, high in pairs]


def _texts(ends: Array) -> dict[float, str]:
    ends = np.unique(ends)
    return dict(zip(ends, distinct_texts(ends), strict=True))
