"""An outcome's rows as the pilot scores them: each distinct row once, cell by cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.cells import argument_cells, cells_of
from stangen.numeric.scope import Scope


@dataclass(frozen=True, eq=False)
class Tally:
    rows: Array
    counts: Array
    """How many of the table's rows each stands for."""
    cell: Array | None = None
    """Each one's, in rising order. None if each is a cell of its own."""

    @classmethod
    def plain(cls, at: Array) -> "Tally":
        return cls(at, np.ones(at.size))

    @classmethod
    def of(cls, table: Scope, outcome: Outcome, at: Array) -> "Tally":
        if outcome.by or not (cells := argument_cells(table, outcome, at)):
            return cls.plain(at)
        rows, counts, cell = at, np.ones(at.size), cells.place
        if same := cells_of(table, outcome.needs, at):
            rows, counts = same.first, np.bincount(same.place).astype(float)
            cell = cell[np.searchsorted(at, rows)]
        order = np.argsort(cell, kind="stable")
        return cls(rows[order], counts[order], cell[order])

    @cached_property
    def _starts(self) -> Array:
        assert self.cell is not None
        return np.flatnonzero(np.diff(self.cell, prepend=-1))

    @property
    def firsts(self) -> Array:
        """One row of each cell."""
        return self.rows if self.cell is None else np.asarray(self.rows[self._starts])

    def by_cell(self, values: Array) -> Array:
        """Sums over all the table's rows in each cell, along the last axis."""
        if self.cell is None:
            return values
        return np.add.reduceat(values * self.counts, self._starts, axis=-1)
