"""Correlation and covariance matrices, from the entries that results report."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Layout
from stangen.ir.variables import Variable
from stangen.library.constraints import Correlation
from stangen.library.correlations import Correlations
from stangen.numeric.rows import Values
from stangen.numeric.scope import Scope


def entries_of(variable: Variable, values: Values) -> Array:
    """(entries, draws)."""
    return np.stack(np.broadcast_arrays(*(values[name] for name in variable.entries)))


def correlation_matrix(correlation: Variable, values: Values) -> Array:
    """(draws, size, size)."""
    return Correlation.matrix(correlation, entries_of(correlation, values))


def copula_correlations(scope: Scope) -> Correlations:
    """On the scope's rows."""
    if shared := scope.layout.copula:
        return Correlations.shared(correlation_matrix(shared, scope.values))
    return Correlations.of([scope.value(pair) for pair in scope.spec.correlations])


def group_factor(layout: Layout, group: Group, values: Values, stratum: int) -> Array:
    """The Cholesky factor of the covariance of one level's effects: (draws, effects, effects)."""
    sds = np.stack([values[effect.sds[stratum]] for effect in layout.effects[group]], axis=-1)
    factor = np.tile(np.eye(sds.shape[1]), (len(sds), 1, 1))
    start = 0
    for block in layout.blocks(group):
        within = slice(start, start + len(layout.block_effects(block)))
        if correlation := layout.correlation(block, stratum):
            factor[:, within, within] = np.linalg.cholesky(correlation_matrix(correlation, values))
        start = within.stop
    return np.asarray(sds[..., None] * factor)
