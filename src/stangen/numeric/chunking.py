"""How much of a chunk of draws each one takes."""

import math

from stangen.ir.spec import Spec
from stangen.numeric.rows import Rows

_LONG, _MOST_ROOM = 1000, 10


def cells_per_draw(spec: Spec, *tables: Rows) -> int:
    """Of the largest table. Sequences past `_LONG` rows count for less, so that chunks grow.

    Every chunk steps through all positions. With fewer draws in each as the rows grow, the time
    would grow with the square of a sequence's length.
    """
    steps = max(len(rows.order.steps) if rows.order else 0 for rows in tables)
    room = min(max(steps / _LONG, 1), _MOST_ROOM)
    return max(1, math.ceil(max(rows.size for rows in tables) * spec.widest / room))
