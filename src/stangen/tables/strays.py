"""Rows below the header that are not data: further headers, blank rows and summaries."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stangen.errors import StangenError, counted, listing, warn
from stangen.ir.arrays import Array
from stangen.tables.missing import missing_words
from stangen.tables.spelling import number_in

END = "END OF FILE"
"""The last line of Gorilla's exports."""

_QUALTRICS_IDS = '{"ImportId"'
_SURVEY_HEADING = re.compile(r".*\?|(Open-Ended )?Response", re.DOTALL)
_TOTALS = "total totals sum mean average avg m summe gesamt mittelwert mw somme moyenne media"
_TOTAL = re.compile(rf"(grand )?({'|'.join(_TOTALS.split())}):?", re.IGNORECASE)
_SPREAD = re.compile(r"(s\.?[de]\.?m?|st(an)?d.*|var(iance)?):?", re.IGNORECASE)
_LONGEST_FOOTER = 8
_IF_DATA = "If it is data, read the file with pandas and pass the frame."
_REMOVE = f"Remove it. {_IF_DATA}"


def extra_headers(body: Sequence[Sequence[str]]) -> int:
    """Qualtrics puts two rows below the names: the questions and their ids."""
    return 2 if len(body) > 1 and body[1][0].startswith(_QUALTRICS_IDS) else 0


def check_first_row(body: Sequence[Sequence[str]], line: str) -> None:
    """A row of words that no other row has is a second header, or a screen of instructions."""
    first, *others = body
    over_numbers = over_labels = 0
    for place, word in enumerate(first):
        below = [row[place] for row in others if place < len(row) and row[place]]
        if missing_words([word]):
            continue
        if word in below or number_in(word) is not None:
            return
        if len(below) > 3 and all(number_in(c) is not None or missing_words([c]) for c in below):
            over_numbers += 1
        elif len(below) > 3 and 2 * len({*below}) <= len(below):
            over_labels += 1
    if over_numbers + over_labels < 2:
        return
    cause = f"{line} looks like a second header: {listing(first)}."
    if over_numbers or (all(first) and any(map(_SURVEY_HEADING.fullmatch, first))):
        raise StangenError(cause, fix=_REMOVE)
    if not missing_words(first):
        warn(f"{cause} It was read as data.")


def data_rows(header: Sequence[str], table: pa.Table, source: str) -> pa.Table:
    """Without blank rows and repeats of the header. Any other header, or a footer, is refused."""
    is_suspect = _among(pc.ascii_trim_whitespace(table[0]), [*header, "", END])
    if is_suspect.any():
        table = table.filter(_is_data(header, table, is_suspect, source))
    _check_last_rows(table, source)
    return table


def _is_data(header: Sequence[str], table: pa.Table, is_suspect: Array, source: str) -> Array:
    names = {*header} - {""}
    suspects = [pc.utf8_trim_whitespace(cells) for cells in table.filter(is_suspect).columns]
    is_blank = np.all([_among(cells, ["", END]) for cells in suspects], axis=0)
    are_names = np.sum([_among(cells, names) for cells in suspects], axis=0) > len(names) / 2
    # Where most rows are made of the columns' names, as rankings may be, they are data.
    are_names &= 2 * are_names.sum() < len(table)
    in_place = [_among(cells, [name]) for cells, name in zip(suspects, header, strict=True)]
    is_repeat = are_names & np.all(in_place, axis=0)
    has_ids = is_repeat.any() and pc.any(pc.starts_with(table[0], _QUALTRICS_IDS)).as_py()
    if has_ids or (are_names & ~is_repeat).any():
        fix = f"Pass joined files as a list or a pattern, which matches them by name. {_IF_DATA}"
        raise StangenError(f"Further down, {source} has another header.", fix=fix)
    if is_repeat.any():
        warn(f"Skipped {counted(is_repeat.sum(), 'row')} of {source} repeating its header.")
    is_data = ~is_suspect
    is_data[is_suspect] = ~(is_repeat | is_blank)
    return is_data


def _among(cells: pa.Array, words: Iterable[str]) -> Array:
    return np.asarray(pc.is_in(cells, pa.array(list(words), pa.string())), dtype=bool)


def _check_last_rows(table: pa.Table, source: str) -> None:
    """A lone `Mean` or `Total` near the end is a footer, unless it may be one word of a list."""
    start = max(2, len(table) - _LONGEST_FOOTER)
    rows = list(zip(*(cells[start:].to_pylist() for cells in table.columns), strict=True))
    labels = [next((place, cell) for place, cell in enumerate(row) if cell.strip()) for row in rows]
    for at, (place, word) in enumerate(labels):
        is_named = _TOTAL.fullmatch(word.strip()) and _among(table[place], [word]).sum() == 1
        is_unnamed = place > 0 and _among(table[0], [rows[at][0]]).sum() == 1
        if not (is_named or is_unnamed):
            continue
        is_spelled_out, end = is_named and len(word.strip()) > 1, start + at + 1
        if (
            (is_spelled_out and not _are_distinct_words(table[place][:end]))
            or any(_SPREAD.fullmatch(later.strip()) for _, later in labels[at:])
            or any(_sums_up(cells[:end]) for cells in table.columns)
        ):
            cause = f"Row {end} of {source}, with {word!r}, sums up the rows above."
            raise StangenError(cause, fix=_REMOVE)
        if is_spelled_out:
            warn(f"Row {end} of {source} is called {word!r}. It was read as data.")


def _are_distinct_words(cells: pa.Array) -> bool:
    has_digits = pc.any(pc.match_substring_regex(cells, r"\d")).as_py()
    return not has_digits and len(pc.unique(cells)) == len(cells)


def _sums_up(cells: pa.Array) -> bool:
    """The last cell is the sum or the mean of the others, to as many decimals as it has."""
    text = cells.to_pandas().str.strip().str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    above, rounding = numbers.iloc[:-1], 10.0 ** -len(text.iloc[-1].partition(".")[2]) / 2
    is_close = np.isclose([above.sum(), above.mean()], numbers.iloc[-1], atol=rounding)
    return bool(above.nunique() > 1 and is_close.any())
