"""Leaves rows out of the likelihood, and keeps them in the table."""

from dataclasses import replace

import numpy as np

from stangen.binding.learning import Bound, learn
from stangen.ir.arrays import Array
from stangen.ir.expressions import Column
from stangen.ir.table import TableColumn

_FITTED = "`fitted`"
"""No model can name this column, since a name cannot hold a backtick."""


def hold_out(bound: Bound, is_held: Array) -> Bound:
    """The rows still feed the states, and levels, means and knots stay those of the whole table.

    Each outcome is given one more thing that a row must have to be scored, which these lack.
    """
    spec, table, needed = bound.layout.spec, bound.table, {"fitted": Column(_FITTED)}
    outcomes = tuple(replace(o, additions={**o.additions, **needed}) for o in spec.outcomes)
    column = TableColumn("number", np.where(is_held, np.nan, 1.0))
    table = replace(table, columns={**table.columns, _FITTED: column})
    return learn(replace(spec, outcomes=outcomes), table, bound.layout.encoding, whole=bound)
