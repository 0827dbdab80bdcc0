"""The cells of a check. Each data set puts its rows in them for itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.checks.bins import equal_bins
from stangen.analysis.columns import only_grouping
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.splitting import (
    cell_numbers,
    column,
    is_numeric,
    quarters,
    split_rows,
)
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.algebra import unlagged
from stangen.ir.arrays import Array
from stangen.ir.writing import written
from stangen.numeric.rows import distinct_rows
from stangen.numeric.scope import Scope


@dataclass(frozen=True, eq=False)
class Split:
    """One name of `by`. A code is a number that stands for one of its levels."""

    name: str
    is_ordered: bool
    """Its levels are amounts or steps, which a curve may join."""
    labels: dict[float, Any]
    """In their order, the levels of the codes that do not stand for themselves."""
    shared: Array | None = None
    """The codes of a column that all data sets share."""
    expr: ex.Expr | None = None
    edges: Array | None = None
    """Between its bins, if it has any. A bin holds its upper edge."""
    middles: dict[str, float] | None = None
    """Each bin's mean."""

    def codes(self, scope: Scope, at: Array) -> Array:
        """(sets, rows), with NaN where a row has no level."""
        if self.expr is None:
            assert self.shared is not None
            return self.shared[None, at]
        return self.codes_of(values_at(scope, self.expr, at))

    def codes_of(self, values: Array) -> Array:
        return _rounded(values) if self.edges is None else _bin_codes(values, self.edges)

    def level(self, code: float) -> Any:
        return self.labels.get(code, int(code) if code.is_integer() else code)

    def ranks(self, codes: Array) -> Array:
        """Numbers that sort codes into the order of their levels."""
        places = {code: place for place, code in enumerate(self.labels)}
        return np.array([places.get(code, code) for code in codes.tolist()])


def values_at(scope: Scope, expr: ex.Expr, at: Array) -> Array:
    """(sets, rows), with one set if they are all alike."""
    values = scope.value(expr)
    return np.broadcast_to(values, (len(values), scope.size))[:, at].astype(float)


def undefined(expr: ex.Expr, side: str) -> StangenError:
    return StangenError(
        f"{written(expr)} is undefined or infinite on some rows {side}. To leave those out in "
        "silence would compare unlike rows.",
        fix="Change the expression, or say which rows count with where=.",
    )


def _rounded(values: Array) -> Array:
    """0.1 + 0.2 and 0.3 are one level."""
    if not np.nan_to_num(values % 1).any():
        return values
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([float(f"{x:.12g}") for x in distinct])[places].reshape(values.shape)


def shared_split(asked: PredictionRows, name: str, usable: Array, bins: int | None) -> Split:
    """By a recorded column, which is the same in every data set."""
    values, spec = column(asked.frame, name), asked.spec
    labels = only_grouping(spec, spec.inputs) | {*(spec.sequence.within if spec.sequence else ())}
    if is_numeric(values):
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        if split := _in_bins(name, numbers[usable], [], None if name in labels else bins):
            return replace(split, shared=_bin_codes(numbers, split.edges))
    cells = split_rows(asked.frame, [name], np.flatnonzero(usable)).values()
    levels = [_plain(level) for level in values.iloc[[at[0] for at in cells]].tolist()]
    places = cell_numbers(cells, len(values))
    order = [spec.sequence.order] if spec.sequence else []
    amounts = {*spec.columns(spec.inputs), *order} - labels
    # Other whole numbers may be labels, as those of subjects are.
    is_amount = is_numeric(values) and (name in amounts or bool((values.dropna() % 1).any()))
    is_ordered = is_amount or bool(getattr(values.dtype, "ordered", False))
    codes = np.where(places < 0, np.nan, places)
    return Split(name, is_ordered, dict(enumerate(levels)), shared=codes)


def _plain(level: Any) -> Any:
    return int(level) if isinstance(level, float) and level.is_integer() else level


def computed_split(
    asked: PredictionRows, name: str, expr: ex.Expr, samples: Sequence[Array], bins: int | None
) -> Split:
    """`samples` are some of its values: in the data first, if that has any, then in replicates."""
    labels = _labels(asked, expr, samples)
    is_nominal = bool(labels) or any(
        (expr == ex.Column(o.name) and o.family.support.kind == "nominal")
        or (o.decision and expr == ex.Column(o.decision) and o.levels_of(o.decision))
        for o in asked.spec.outcomes
    )
    for values in () if is_nominal else samples:
        if split := _in_bins(name, values, samples, bins):
            return replace(split, expr=expr)
    return Split(name, not is_nominal, labels, expr=expr)


def _in_bins(name: str, values: Array, others: Sequence[Array], bins: int | None) -> Split | None:
    """Equally full bins, if they were asked for, or if fractions are too many to be levels."""
    values = values[np.isfinite(values)]
    has_many = np.unique(values).size > bins if bins else quarters(pd.Series(values)) is not None
    if not has_many:
        return None
    found = equal_bins(values, bins or 4, others)
    middles = dict(zip(found.names, found.means, strict=True))
    return Split(name, True, dict(enumerate(found.names)), edges=found.edges, middles=middles)


def _bin_codes(values: Array, edges: Array | None) -> Array:
    assert edges is not None
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))


def _labels(asked: PredictionRows, expr: ex.Expr, samples: Sequence[Array]) -> dict[float, Any]:
    """Those of an outcome that is text, or true and false."""
    rows = asked.rows
    source = unlagged(expr)
    name = source.name if isinstance(source, ex.Column) else ""
    declared = asked.fitted.table.columns.get(name)
    if declared and declared.kind == "boolean":
        return {0.0: False, 1.0: True}
    seen = rows.levels_of(np.unique(np.concatenate([np.unique(x) for x in samples])))
    levels = [*(declared.levels if declared else ()), *seen]
    return {rows.code(level): level for level in levels if isinstance(level, str)}


class Cells:
    """Every combination of levels that some data set has, numbered as it is first met."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self.splits = splits
        self._numbers: dict[tuple[float, ...], int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def of_rows(self, codes: Sequence[Array], is_wanted: Array) -> Array:
        """Each row's cell, or -1 if it is not wanted. All are (sets, rows), or broadcast to it."""
        *codes, is_wanted = np.broadcast_arrays(*codes, is_wanted)
        kept = [x[is_wanted] for x in codes]
        index, first = distinct_rows(kept, int(is_wanted.sum()))
        met = [tuple(float(x[row]) for x in kept) for row in first]
        numbers = [self._numbers.setdefault(cell, len(self._numbers)) for cell in met]
        found = np.full(is_wanted.shape, -1)
        found[is_wanted] = np.array(numbers, dtype=int)[index]
        return found

    def in_order(self) -> tuple[Array, list[tuple[Any, ...]], list[list[Any]]]:
        """The cells' numbers and levels, sorted; and each split's levels, in its own order."""
        codes = np.array(list(self._numbers)).reshape(len(self), len(self.splits))
        pairs = list(zip(self.splits, codes.T, strict=True))
        ranks = [split.ranks(own) for split, own in pairs]
        order = np.lexsort([np.zeros(len(self)), *ranks[::-1]])
        cells = [tuple(split.level(float(own[at])) for split, own in pairs) for at in order]
        levels = [
            [split.level(float(own[at])) for at in np.unique(rank, return_index=True)[1]]
            for (split, own), rank in zip(pairs, ranks, strict=True)
        ]
        return order, cells, levels
