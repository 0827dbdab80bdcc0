"""From what files hold to one frame: codes for missing, numbers, truth values and value labels."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stangen.data.cells import Cells, Mark
from stangen.data.files import Missing
from stangen.data.measurements import measurements
from stangen.data.missing import far_values
from stangen.errors import StangenError, listing, suggestion, warn
from stangen.ir.table import TableColumn
from stangen.ir.writing import label

WRITTEN = "written"
"""The key in a frame's `attrs` of how its numbers were written: {"item": {"1.10": 1.1}}.

A column's entry is empty if its decimals were written as Python prints them.
"""


def converted(
    parts: Sequence[pd.DataFrame], missing: Missing | None, as_text: Collection[str]
) -> pd.DataFrame:
    """Text is stacked before it is converted, so that a column is read alike in every file."""
    notes = [part.attrs for part in parts]
    are_text = ["separator" in attrs for attrs in notes]
    if any(are_text) and not all(are_text):
        raise StangenError(
            "Some of the files hold text, and others have types of their own.",
            fix="Read each kind with stangen.read, and stack them with pandas.concat.",
        )
    frame = pd.concat(parts, ignore_index=True) if parts[1:] else parts[0]
    frame = without_missing(frame, missing)
    if all(are_text):
        return _from_text(frame, any(attrs["separator"] == ";" for attrs in notes), as_text)
    labels: dict[str, set[tuple[float, str]]] = {}
    for name, words in (pair for attrs in notes for pair in attrs.get("value_labels", {}).items()):
        labels.setdefault(name, set()).update(words.items())
    frame.attrs = {key: value for key, value in frame.attrs.items() if key != "value_labels"}
    # `missing` may name a code by its label.
    words = frame.assign(**{name: frame[name].map(dict(pairs)) for name, pairs in labels.items()})
    left = without_missing(words, missing) if labels else words
    for name, pairs in labels.items():
        codes = frame[name].mask(words[name].notna() & left[name].isna())
        frame[name] = _with_labels(codes, pairs)
    return frame


def without_missing(frame: pd.DataFrame, missing: Missing | None) -> pd.DataFrame:
    """A copy in which the cells that `missing` lists are missing."""
    if missing is None:
        return frame
    by_column = dict(missing) if isinstance(missing, Mapping) else {"*": missing}
    everywhere = by_column.pop("*", None)
    pairs = [] if everywhere is None else [(name, everywhere) for name in frame]
    frame = frame.copy()
    for name, given in [*pairs, *by_column.items()]:
        if name not in frame:
            fix = suggestion(str(name), frame, "columns")
            raise StangenError(f"missing= names '{name}', which is not a column.", fix=fix)
        is_many = isinstance(given, Iterable) and not isinstance(given, str)
        codes: list[Any] = list(given) if is_many else [given]  # type: ignore[arg-type]
        if not all(isinstance(code, str | int | float | np.number) for code in codes):
            fix = 'Give words or numbers, as in missing="null" or missing={"rating": [98, 99]}.'
            raise StangenError(f"missing= cannot be {given!r}.", fix=fix)
        column, words = frame[name], [label(code).strip() for code in codes]
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            frame[name] = column.cat.remove_categories(levels[_spells(pd.Series(levels), words)])
        elif (found := _spells(column, words)).any():
            frame[name] = column.mask(found)
    return frame


def _spells(column: pd.Series, words: list[str]) -> Any:
    """99 is also 99.0 and 99,00, and a word is only itself."""
    numbers = {word: float(word) for word in words if re.fullmatch(r"-?\d+(\.\d+)?", word)}
    if column.dtype.kind in "iuf":
        return column.isin(list(numbers.values())).to_numpy(dtype=bool)
    patterns = [re.escape(word) for word in words]
    for word in map(label, numbers.values()):
        patterns.append(word.replace(".", "[.,]") + ("0*" if "." in word else "([.,]0*)?"))
    text = column.astype("string[pyarrow]").str.strip()
    return text.str.fullmatch(f"({'|'.join(patterns)})").to_numpy(dtype=bool, na_value=False)


def _with_labels(codes: pd.Series, pairs: set[tuple[float, str]]) -> pd.Series:
    """A factor in the order of the codes, if the labels are the whole story of its values."""
    values = sorted(codes.dropna().unique())
    used = sorted((code, word) for code, word in pairs if code in values)
    is_whole = [code for code, _ in used] == values and len({w for _, w in used}) == len(used)
    if is_whole and not (codes.dtype.kind in "iuf" and far_values(values, codes_only=True)):
        return codes.map(dict(used)).astype(pd.CategoricalDtype([word for _, word in used]))
    if used:
        shown = listing(f"{label(code)} is {word!r}" for code, word in used)
        warn(
            f"'{codes.name}' keeps its codes, in which {shown}. If one stands for no answer, read "
            f"the file with missing={{'{codes.name}': CODE}} (--missing in the shell)."
        )
    return codes


def _from_text(frame: pd.DataFrame, has_semicolons: bool, as_text: Collection[str]) -> pd.DataFrame:
    strings = {name: pa.array(frame[name]) for name in frame}
    measured = {name: found for name, text in strings.items() if (found := measurements(text))}
    cells = [
        Cells(name, text, trim=True)
        for name, text in strings.items()
        if name not in measured or name in as_text
    ]
    proven = {column.proven_mark() for column in cells} | {mark for _, mark in measured.values()}
    series, written = {name: pd.Series(x, copy=False) for name, (x, _) in measured.items()}, {}
    for column in cells:
        typed = column.numbers(_assumed_mark(proven, column, has_semicolons))
        # As numbers, 1.1 and 1.10 would be one item. Their use in a model will tell what they are.
        if typed is None or typed.merges or column.name in as_text:
            series[column.name] = column.strings(as_written=column.name in as_text)
            continue
        series[column.name] = _series(typed)
        spellings = column.spellings(typed) if typed.kind == "number" else None
        if spellings is not None:
            written[column.name] = spellings
    converted = pd.DataFrame({name: series[name] for name in frame}, copy=False)
    converted.attrs = {WRITTEN: written} if written else {}
    return converted


def _assumed_mark(proven: set[Mark | None], cells: Cells, has_semicolons: bool) -> Mark | None:
    """How to read a column such as 1.234 or 1,234, going by the rest of its file."""
    if "," in proven:
        if "." in proven:
            return None if cells.has(",") else "."
        return "," if cells.has(",") else None
    # Semicolons are the habit of places where a point separates thousands.
    return "." if "." in proven or not (cells.has(",") or has_semicolons) else None


def _series(column: TableColumn) -> pd.Series:
    values = pd.Series(column.values, copy=False)
    if column.kind == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    if not -1e15 < column.values.min() <= column.values.max() < 1e15:
        return values
    whole = column.values.astype("int64")
    return pd.Series(whole, copy=False) if np.array_equal(whole, column.values) else values
