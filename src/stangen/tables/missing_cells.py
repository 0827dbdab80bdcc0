"""Empties the cells that `missing=` lists: a word as it is written, and a number by its value."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.errors import StangenError, suggestion
from stangen.ir.arrays import Array
from stangen.tables.cells import Cells
from stangen.tables.long_decimals import long_decimals
from stangen.tables.sources import Missing
from stangen.tables.spelling import noted_spellings, plain_number

Code = str | float

LISTED = "missing_codes"
"""The key in a frame's `attrs` of what `missing=` listed for each column, for new rows."""


def codes_by_column(missing: Missing | None, frame: pd.DataFrame) -> dict[str, list[Code]]:
    if missing is None:
        return {}
    found: dict[str, list[Code]] = {}
    for key, given in missing.items() if isinstance(missing, Mapping) else [("*", missing)]:
        if key != "*" and key not in frame:
            fix = suggestion(str(key), frame, "columns")
            raise StangenError(f"missing= names '{key}', which is not a column.", fix=fix)
        codes = [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
        if any(isinstance(code, bool) or not isinstance(code, str | Real) for code in codes):
            fix = 'Give words or numbers, as in missing="null" or missing={"rating": [98, 99]}.'
            raise StangenError(f"missing= cannot be {given!r}.", fix=fix)
        codes = [code if isinstance(code, str | int) else float(code) for code in codes]
        for name in frame if key == "*" else [key]:
            found.setdefault(name, []).extend(codes)
    return found


def listed_before(frame: pd.DataFrame | None) -> dict[str, list[Code]]:
    noted = None if frame is None else frame.attrs.get(LISTED)
    is_ours = isinstance(noted, dict) and all(isinstance(codes, list) for codes in noted.values())
    return dict(noted) if noted and is_ours else {}


def without_missing(frame: pd.DataFrame, missing: Mapping[str, Sequence[Code]]) -> pd.DataFrame:
    """A copy in which those cells are missing."""
    frame = frame.copy(deep=False)
    for name, codes in missing.items():
        column = frame[name]
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            frame[name] = column.cat.remove_categories(levels[is_listed(pd.Series(levels), codes)])
        elif (found := is_listed(column, codes)).any():
            frame[name] = column.mask(found)
    return frame


def with_whole_numbers(
    before: pd.DataFrame, after: pd.DataFrame, names: Iterable[str]
) -> pd.DataFrame:
    """Digits kept as text are labels, unless it was only the emptied words that kept them so."""

    def are_digits(column: pd.Series) -> bool:
        text = column.dropna().astype(str)
        return bool(text.str.fullmatch(r"\s*(0|-?[1-9]\d{0,14})(\.0)?\s*").all())

    for name in names:
        is_text = pd.api.types.is_string_dtype(after[name].dtype)
        is_changed = is_text and after[name].count() < before[name].count()
        if is_changed and are_digits(after[name]) and not are_digits(before[name]):
            after[name] = after[name].astype(object).where(after[name].notna()).astype(float)
    return after


def is_listed(column: pd.Series, codes: Sequence[Code]) -> Array:
    words = [code.strip() for code in codes if isinstance(code, str)]
    numbers = [code for code in codes if not isinstance(code, str)]
    if column.dtype.kind in "iuf":
        spellings = noted_spellings(column.attrs, str(column.name))
        meant = [spellings.get(word) if spellings else plain_number(word) for word in words]
        numbers += [number for number in meant if number is not None]
        return np.asarray(column.isin(numbers), dtype=bool)
    text = pa.chunked_array([pa.array(column.astype("string[pyarrow]").str.strip())])
    found = np.asarray(pc.is_in(text, pa.array(words, text.type)))
    if numbers:
        measured = long_decimals(text)
        values = Cells("", text).certain_numbers() if measured is None else measured
        found = found | np.isin(values, numbers)
    return found
