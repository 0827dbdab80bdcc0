"""The log-likelihood of a whole table."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.numeric.chunking import cells_per_draw
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.rows import Rows, Values
from stangen.numeric.states import TableScope

_CELLS = 1_000_000


def total_log_likelihood(layout: Layout, rows: Rows, values: Values) -> Array:
    """Of all the rows, for each draw. A few draws are evaluated at a time."""
    stride = max(1, _CELLS // cells_per_draw(layout.spec, rows))
    parts = (
        {name: x[start : start + stride] for name, x in values.items()}
        for start in range(0, len(next(iter(values.values()))), stride)
    )
    return np.concatenate([log_likelihood(TableScope(layout, rows, p)).sum(axis=1) for p in parts])
