"""What a saved fit holds of its table. People send such files on, so it is as little as can be."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from stangen.errors import StangenError, suggestion
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.ir.spec import Spec
from stangen.posterior.fitted_model import FittedModel
from stangen.tables.lacking import TRIMMED, keep_hint
from stangen.tables.missing_cells import LISTED
from stangen.tables.spelling import WRITTEN
from stangen.tables.value_labels import CODES, ORDERS

Keep = str | Iterable[str] | None


def kept_table(fit: FittedModel, keep: Keep) -> pd.DataFrame:
    """The columns that the model uses and those in `keep`. A loaded fit keeps what it came with."""
    frame = fit.data
    if keep is None and fit.compiled.replay.is_from_file:
        return frame
    names = kept_names(frame, keep) | {*fit.compiled.column_types}
    table = frame[[name for name in frame if name in names]].set_axis(_index(frame.index, names))
    table.attrs = _attrs(frame.attrs, fit.compiled.spec, names)
    if TRIMMED in frame.attrs or table.shape != frame.shape:
        left_out = {*frame, *frame.attrs.get(TRIMMED, ())} - names
        table.attrs[TRIMMED] = sorted(left_out & {*fit.compiled.spec.readings})
    return table


def kept_names(frame: pd.DataFrame, keep: Keep) -> set[str]:
    """The columns and the levels of the index that `keep` names. "*" is all of them."""
    known = [*frame, *map(_level_name, frame.index.names)]
    listed = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    names = [] if keep is None else [str(name) for name in listed]
    for name in names:
        if name not in (*known, "*"):
            fix = suggestion(name, frame, "columns") + keep_hint(frame)
            raise StangenError(f"keep= names '{name}', which is not a column.", fix=fix)
    return {*(known if "*" in names else names)}


def _level_name(name: object) -> str:
    return "index" if name is None else str(name)


def _index(index: pd.Index, names: set[str]) -> pd.Index:
    """Row numbers stay. Any other index is a column in all but name."""
    if index.names == [None] and index.dtype.kind in "iu":
        return index
    others = [i for i, name in enumerate(index.names) if _level_name(name) not in names]
    return index.droplevel(others) if len(others) < index.nlevels else pd.RangeIndex(len(index))


def _attrs(attrs: Mapping[Any, Any], spec: Spec, names: set[str]) -> dict[str, Any]:
    """Only what stangen put there, and of that only what tells of the kept columns."""
    groups = {deviations_name(group) for group in (*spec.groups, *(Group((n,)) for n in names))}
    entries: dict[str, Callable[[str, object], bool]] = {
        **dict.fromkeys((WRITTEN, CODES, ORDERS, LISTED), lambda name, _: name in names),
        "truth": lambda name, value: name in groups or not isinstance(value, Mapping),
        "components": lambda name, _: any(o.name == name and o.by for o in spec.outcomes),
    }
    return {
        key: {name: value for name, value in attrs[key].items() if is_kept(name, value)}
        for key, is_kept in entries.items()
        if isinstance(attrs.get(key), Mapping)
    }
