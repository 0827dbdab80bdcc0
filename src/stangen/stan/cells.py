"""Finds the rows on which an expression must have one value, so that it is computed once."""

from collections.abc import Iterable

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.latents import Latent
from stangen.numeric.rows import distinct_rows
from stangen.stan.inputs import Inputs, RowSubset
from stangen.stan.printing import Cells

_WORTHWHILE = 0.5
"""The most cells for each row."""

_Sources = tuple[ex.Expr, ...]
_Partition = tuple[Array, Array]
"""Each row's cell, from 0, and the first row of each cell."""


class CellFinder:
    """A cell is a combination of values of the data that some expressions read."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self._codes: dict[ex.Expr, list[Array]] = {}
        self._partitions: dict[frozenset[ex.Expr], _Partition | None] = {}
        self._declared: dict[bytes, Cells] = {}

    def has_cells(self, expr: ex.Expr) -> bool:
        return self._of_all_rows(self._sources([expr])) is not None

    def cells(self, expr: ex.Expr) -> Cells | None:
        """Declares them. None if they would save little."""
        sources = self._sources([expr])
        if sources is None or (partition := self._of_all_rows(sources)) is None:
            return None
        cell, first = partition
        if (key := cell.tobytes()) not in self._declared:
            names = [source.name for source in sources if isinstance(source, ex.Column | ex.Read)]
            stem = "_".join(names) if 0 < len(names) < 4 else f"set_{len(self._declared) + 1}"
            meaning = f"distinct values of ({', '.join(names)})"
            self._declared[key] = self._declare(key, stem, meaning, "N", cell, first)
        return self._declared[key]

    def within(
        self, subset: RowSubset, exprs: Iterable[ex.Expr], stem: str
    ) -> tuple[RowSubset, Cells] | None:
        """One of a subset's rows for each of its cells, and which of those each row is like."""
        inputs, sources = self.inputs, self._sources(exprs)
        if sources is None:
            return None
        at = np.flatnonzero(np.isin(inputs.kept, subset.rows if subset.index else inputs.kept))
        if (partition := self._partition(sources, at)) is None:
            return None
        cell, first = partition
        if (key := cell.tobytes() + at.tobytes()) not in self._declared:
            meaning = f"distinct sets of arguments for {stem.replace('_', ' ')}"
            self._declared[key] = self._declare(key, stem, meaning, subset.size, cell, at[first])
        cells, name = self._declared[key], "_".join(filter(None, [subset.name, "cells"]))
        return RowSubset(cells.first, cells.size, name, inputs.kept[at[first]]), cells

    def _declare(
        self, key: bytes, stem: str, meaning: str, rows: str, cell: Array, first: Array
    ) -> Cells:
        inputs = self.inputs
        size = inputs.size(("cells", key), f"N_{stem}_cells", meaning, lambda: first.size)
        kind, what = f"array[{rows}] int<lower=1, upper={size}>", "which of them each row has"
        index = inputs.declare(("cell", key), f"{stem}_cell", kind, what, lambda: cell + 1)
        kind, what = f"array[{size}] int<lower=1, upper=N>", "a row that has each"
        rows = inputs.declare(("first", key), f"{stem}_first", kind, what, lambda: first + 1)
        return Cells(size, index, rows)

    def _sources(self, exprs: Iterable[ex.Expr]) -> _Sources | None:
        """The data that they read. None if they read something estimated for each row."""
        spec, found = self.inputs.spec, []
        if not self.inputs.plan.is_optimized:
            return None
        for part in spec.walk(exprs, history=False):
            if isinstance(part, ex.Read | ex.Belief | Latent) and spec.needs_parameter(part):
                return None
            if isinstance(part, ex.Column | ex.Total | ex.Position | ex.Read):
                found.append(part)
        return tuple(found)

    def _of_all_rows(self, sources: _Sources | None) -> _Partition | None:
        if not sources:
            return None
        if (key := frozenset(sources)) not in self._partitions:
            self._partitions[key] = self._partition(sources, np.arange(self.inputs.kept.size))
        return self._partitions[key]

    def _partition(self, sources: _Sources, at: Array) -> _Partition | None:
        codes = [column[at] for source in sources for column in self._coded(source)]
        cell, first = distinct_rows(codes, at.size)
        if first.size > _WORTHWHILE * at.size:
            return None
        # Numbered as they appear, so that the same cells are recognized whatever makes them.
        order = np.argsort(first)
        return np.argsort(order)[cell], first[order]

    def _coded(self, source: ex.Expr) -> list[Array]:
        """A missing value is one more, since a branch that is not taken may lack its cells."""
        if source not in self._codes:
            scope = self.inputs.scope
            values = scope.value(source)
            values = np.broadcast_to(values, (*values.shape[:-1], scope.size))
            columns = values.reshape(-1, scope.size)[:, self.inputs.kept]
            self._codes[source] = [np.unique(x, return_inverse=True)[1] for x in columns]
        return self._codes[source]
