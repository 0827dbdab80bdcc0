"""Declares cells in a program, so that an expression is computed once for each of them."""

from collections.abc import Iterable, Mapping

import numpy as np

from stangen.errors import listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.numeric.cells import cells_of, row_data
from stangen.stan.inputs import Inputs, RowSubset
from stangen.stan.printing import Cells

_WORTHWHILE = 0.5
"""The most cells for each row."""
_FEWEST_ROWS = 50
"""That a subset needs for cells of its own, which lengthen the program."""

_Sources = tuple[ex.Expr, ...]
_Partition = tuple[Array, Array]
"""Each row's cell, from 0, and the first row of each cell."""


class CellFinder:
    """A cell is a combination of values of the data that some expressions read."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._numbers: dict[bytes, int] = {}
        self._partitions: dict[frozenset[ex.Expr], _Partition | None] = {}

    def has_cells(self, expr: ex.Expr) -> bool:
        return self._of_all_rows(expr) is not None

    def may_share(self, expr: ex.Expr) -> bool:
        """Whether it is one number, or has cells."""
        return self._sources([expr]) == () or self.has_cells(expr)

    def sharing(self, subset: RowSubset, exprs: Mapping[str, ex.Expr]) -> dict[str, ex.Expr]:
        """Those that have few cells together. The ones with the most values are left out first."""
        if (at := self._places(subset)).size < _FEWEST_ROWS:
            return {}
        found = {name: expr for name, expr in exprs.items() if self.may_share(expr)}

        def values(name: str) -> int:
            partition = self.partition([found[name]], at, most=1)
            return partition[1].size if partition else at.size

        while found and self.partition(found.values(), at) is None:
            del found[max(found, key=values)]
        return found

    def _places(self, subset: RowSubset) -> Array:
        kept = self.inputs.kept
        return np.flatnonzero(np.isin(kept, kept if subset.rows is None else subset.rows))

    def cells(self, expr: ex.Expr) -> Cells | None:
        """Declares them. None if they would save little."""
        sources = self._sources([expr])
        if sources is None or (partition := self._of_all_rows(expr)) is None:
            return None
        names = (source.name for source in sources if isinstance(source, ex.Column | ex.Read))
        meaning = f"cells: distinct values of {listing(dict.fromkeys(names), most=6)}"
        number = self._numbers.setdefault(partition[0].tobytes(), len(self._numbers) + 1)
        stem = f"cell{number if number > 1 else ''}"
        return self._declare(self.inputs.everything, stem, meaning, partition)

    def within(
        self, subset: RowSubset, exprs: Iterable[ex.Expr], stem: str
    ) -> tuple[RowSubset, str] | None:
        """One row for each cell of a subset, and the array that gives each of its rows' cells."""
        if not self.inputs.plan.is_optimized:
            return None
        kept, at = self.inputs.kept, self._places(subset)
        if at.size < _FEWEST_ROWS or (partition := self.partition(exprs, at)) is None:
            return None
        cell, first = partition
        meaning = f"distinct arguments of {stem.replace('_', ' ')}"
        cells = self._declare(subset, f"{stem}_cell", meaning, (cell, at[first]))
        name = f"{subset.name}_cells".lstrip("_")
        return RowSubset(cells.first, cells.size, name, kept[at[first]]), cells.index

    def partition(
        self, exprs: Iterable[ex.Expr], at: Array, most: float = _WORTHWHILE
    ) -> _Partition | None:
        """Of some of the program's rows, counted among themselves."""
        if not self.inputs.plan.is_optimized:
            return None
        cells = cells_of(self.inputs.scope, [*exprs], self.inputs.kept[at], most)
        if cells is None:
            return None
        # Numbered as they appear, so that the same cells are recognized whatever makes them.
        first = np.unique(cells.place, return_index=True)[1]
        order = np.argsort(first)
        return np.argsort(order)[cells.place], first[order]

    def _declare(self, subset: RowSubset, stem: str, meaning: str, partition: _Partition) -> Cells:
        inputs, (cell, first) = self.inputs, partition
        key = (subset.index, cell.tobytes())
        size = inputs.size(("cells", key), f"N_{stem}", meaning, lambda: first.size)
        kind = f"array[{subset.size}] int<lower=1, upper={size}>"
        index = inputs.declare(("cell", key), stem, kind, "each row's cell", lambda: cell + 1)
        kind, meaning = f"array[{size}] int<lower=1, upper=N>", "one row of each cell"
        rows = inputs.declare(("first", key), f"{stem}_row", kind, meaning, lambda: first + 1)
        return Cells(size, index, rows)

    def _sources(self, exprs: Iterable[ex.Expr]) -> _Sources | None:
        return row_data(self.inputs.spec, exprs) if self.inputs.plan.is_optimized else None

    def _of_all_rows(self, expr: ex.Expr) -> _Partition | None:
        if not (sources := self._sources([expr])):
            return None
        if (key := frozenset(sources)) not in self._partitions:
            self._partitions[key] = self.partition([expr], np.arange(self.inputs.kept.size))
        return self._partitions[key]
