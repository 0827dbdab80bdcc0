"""The rows that lie beyond what was recorded of an outcome with autocorrelated residuals."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.numeric.rows import Rows


def steps_ahead(rows: Rows, outcome: Outcome) -> Array:
    """How far each row is past its sequence's last recorded value: 0 up to that, then 1, 2, ..."""
    order = rows.order
    if not (order and outcome.residuals):
        return np.zeros(rows.size, dtype=int)
    is_recorded = ~np.isnan(rows.columns[outcome.name][0])
    last = np.zeros(order.sequence.max() + 1, dtype=int)
    np.maximum.at(last, order.sequence[is_recorded], order.position[is_recorded])
    return np.asarray(np.maximum(order.position - last[order.sequence], 0))
