"""Evaluates a table a few draws at a time, so that memory stays bounded."""

import math

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.spec import Spec
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.rows import Rows, Values
from stangen.numeric.states import TableScope

_CELLS = 1_000_000
_LONG, _MOST_ROOM = 1000, 10


def cells_per_draw(spec: Spec, *tables: Rows) -> int:
    """Of the largest table. Sequences past `_LONG` rows count for less, so that chunks grow.

    Every chunk steps through all positions. With fewer draws in each as the rows grow, the time
    would grow with the square of a sequence's length.
    """
    steps = max(len(rows.order.steps) if rows.order else 0 for rows in tables)
    room = min(max(steps / _LONG, 1), _MOST_ROOM)
    return max(1, math.ceil(max(rows.size for rows in tables) * spec.widest / room))


def total_log_likelihood(layout: Layout, rows: Rows, values: Values) -> Array:
    """Of all the rows, for each draw. A few draws are evaluated at a time."""
    stride = max(1, _CELLS // cells_per_draw(layout.spec, rows))
    parts = (
        {name: x[start : start + stride] for name, x in values.items()}
        for start in range(0, len(next(iter(values.values()))), stride)
    )
    return np.concatenate([log_likelihood(TableScope(layout, rows, p)).sum(axis=1) for p in parts])
