"""The codes of Stata and SPSS files, and the words that they stand for."""

import os
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from stangen.errors import listing, warn
from stangen.ir.writing import label
from stangen.tables.containers import as_frame
from stangen.tables.missing_cells import Code, is_listed
from stangen.tables.parts import Part, ValueLabels

CODES = "level_codes"
"""The key in a frame's `attrs` of the code that each level had: {"pain": {"low": 1}}."""
ORDERS = "level_orders"
"""The key of the order that `design` or `levels=` gave a column's levels: {"side": {"left": 0}}."""


def read_stata(file: IO[bytes], source: str) -> Part:
    with pd.read_stata(file, iterator=True, convert_categoricals=False) as reader:
        frame, sets = as_frame(reader.read()), reader.value_labels()
        # pandas has no public name for which set of labels each column uses.
        used = zip(frame, reader._lbllist, strict=True)
    labels = {name: dict(sets[title]) for name, title in used if title in sets}
    return Part(frame, source, value_labels=labels)


def read_spss(path: str, source: str) -> Part:
    import pyreadstat

    about: Any
    frame, about = pyreadstat.read_sav(os.path.expanduser(path), user_missing=True)
    labels = dict(about.variable_value_labels)
    for name, ranges in about.missing_ranges.items():
        for low, high in ((each["lo"], each["hi"]) for each in ranges):
            frame[name] = frame[name].mask(frame[name].between(low, high))
            labels[name] = {c: w for c, w in labels.get(name, {}).items() if not low <= c <= high}
    return Part(as_frame(frame), source, value_labels=labels)


def with_labels(
    frame: pd.DataFrame, parts: Sequence[Part], missing: Mapping[str, Sequence[Code]]
) -> pd.DataFrame:
    """Each column whose values all have labels becomes a factor, in the order of its codes."""
    noted = {}
    for name in frame:
        pairs = sorted({pair for part in parts for pair in part.value_labels.get(name, {}).items()})
        if not pairs:
            continue
        codes, words = (pd.Series(each) for each in zip(*pairs, strict=True))
        listed = missing.get(name, ())
        is_missing = is_listed(codes, listed) | is_listed(words, listed)
        frame[name] = frame[name].mask(frame[name].isin(codes[is_missing]))
        values = {*frame[name].dropna()}
        scale = _scale([*zip(codes[~is_missing], words[~is_missing], strict=True)], values)
        labels: ValueLabels = dict(scale)
        if values and values <= labels.keys() and len({*labels.values()}) == len(scale):
            frame[name] = pd.Categorical(frame[name].map(labels), list(labels.values()))
            noted[name] = {word: code for code, word in scale if not isinstance(code, str)}
        elif used := [f"{label(code)} is {word!r}" for code, word in scale if code in values]:
            warn(
                f"'{name}' keeps its codes, in which {listing(used)}. If one stands for no answer, "
                f"read the file with missing={{'{name}': CODE}} (--missing in the shell)."
            )
    if noted:
        frame.attrs = frame.attrs | {CODES: noted}
    return frame


def _scale(pairs: list[tuple[Code, str]], values: set[Code]) -> list[tuple[Code, str]]:
    """The labels in use, and those that nobody gave but whose codes run on from theirs."""
    if any(isinstance(code, str) for code, _ in pairs):
        return [pair for pair in pairs if pair[0] in values]
    codes = np.array([code for code, _ in pairs], dtype=float)
    # Evenly spaced codes are one run. Otherwise a gap starts another, as before 9 for no answer.
    steps = np.diff(codes, prepend=codes[:1])
    runs = np.cumsum(steps > steps[steps > 0].min(initial=np.inf))
    is_kept = np.isin(runs, runs[np.isin(codes, list(values))])
    return [pair for pair, kept in zip(pairs, is_kept, strict=True) if kept]


def list_levels(frame: pd.DataFrame, name: str, cells: Any, levels: list[Any]) -> None:
    """Sets a categorical column, and notes that the order of its words was chosen."""
    frame[name] = pd.Categorical(cells, levels)
    if all(isinstance(level, str) for level in levels):
        places = {level: place for place, level in enumerate(levels)}
        frame.attrs = frame.attrs | {ORDERS: {**frame.attrs.get(ORDERS, {}), name: places}}
