"""Correlation and covariance matrices, from the entries that results report."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Correlation, Layout
from stangen.ir.spec import Group
from stangen.numeric.rows import Values


def correlation_matrix(correlation: Correlation, values: Values) -> Array:
    """(draws, size, size)."""
    entries = correlation.entries
    draws = max(len(values[name]) for name in entries)
    matrix = np.tile(np.eye(len(correlation.labels)), (draws, 1, 1))
    for name, (i, j) in entries.items():
        matrix[:, i, j] = matrix[:, j, i] = values[name]
    return matrix


def group_factor(layout: Layout, group: Group, values: Values) -> Array:
    """The Cholesky factor of the covariance of one level's effects: (draws, effects, effects)."""
    sds = np.stack([values[effect.sd] for effect in layout.effects[group]], axis=-1)
    factor = np.tile(np.eye(sds.shape[1]), (len(sds), 1, 1))
    start = 0
    for block in layout.blocks(group):
        within = slice(start, start + len(layout.block_effects(block)))
        if correlation := layout.correlation(block):
            factor[:, within, within] = np.linalg.cholesky(correlation_matrix(correlation, values))
        start = within.stop
    return np.asarray(sds[..., None] * factor)


def draw_deviations(
    layout: Layout, group: Group, values: Values, count: int, rng: np.random.Generator
) -> Array:
    """The effects of new levels, drawn from the population: (draws, count, effects)."""
    factor = group_factor(layout, group, values)
    unit = rng.standard_normal((len(factor), count, factor.shape[1]))
    return np.asarray(unit @ factor.transpose(0, 2, 1))
