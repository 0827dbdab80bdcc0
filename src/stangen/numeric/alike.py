"""Which rows are alike to some expressions."""

from collections.abc import Iterable

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.numeric.rows import Rows, distinct_rows


def recorded_values(rows: Rows, parts: Iterable[ex.Expr]) -> list[Array]:
    """Of those parts that the rows hold: columns, and an outcome's totals. Each is (rows,)."""
    held = {ex.Column(name): values for name, values in rows.columns.items()} | rows.totals
    return [held[part][0] for part in parts if part in held]


def profiles(rows: Rows, parts: Iterable[ex.Expr], at: Array) -> tuple[Array, Array]:
    """Numbers some rows by their `recorded_values`, and gives the first of each kind.

    An empty cell is one more value, since an offer, or a branch that is not taken, may be empty.
    """
    places = [np.unique(x[at], return_inverse=True)[1] for x in recorded_values(rows, parts)]
    return distinct_rows(places, at.size)
