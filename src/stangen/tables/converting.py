"""From the text of files to columns of numbers, truth values and labels."""

import json
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from stangen.ir.table import TableColumn
from stangen.tables.cells import Cells, Mark
from stangen.tables.decimal_marks import in_each_file
from stangen.tables.long_decimals import SAMPLE, long_decimals
from stangen.tables.parts import Part, row_ranges
from stangen.tables.spelling import WRITTEN


def converted(frame: pd.DataFrame, parts: Sequence[Part], as_text: Collection[str]) -> pd.DataFrame:
    """`frame` is the parts' text, stacked so that a column is of one kind in all of them."""
    strings = {name: pa.chunked_array(pa.array(frame[name])) for name in frame}
    quick = {name: long_decimals(text) for name, text in strings.items() if name not in as_text}
    measured = {name: values for name, values in quick.items() if values is not None}
    columns = {
        name: Cells(name, text[:SAMPLE] if name in measured else text, trim=True)
        for name, text in strings.items()
    }
    marks, respelled = in_each_file(strings, columns.values(), parts)
    series, written = {}, {}
    for name, cells in columns.items():
        text = respelled.get(name, strings[name])
        if name in respelled:
            cells = Cells(name, text, trim=True)
        elif name in measured:
            series[name] = pd.Series(measured[name], copy=False)
            continue
        typed = None if name in as_text else _typed(cells, marks.get(name), text, parts)
        if typed is None:
            series[name] = cells.strings(as_written=name in as_text)
            continue
        series[name] = _series(typed)
        if typed.kind == "number" and (spellings := cells.spellings(typed)) is not None:
            written[name] = json.dumps(spellings)
    result = pd.DataFrame(series, copy=False)
    result.attrs = {WRITTEN: written} if written else {}
    return result


def _typed(
    cells: Cells, mark: Mark | None, text: pa.Array, parts: Sequence[Part]
) -> TableColumn | None:
    """Numbers or truth values, unless numbers would make one item of a file's 1.1 and 1.10.

    Spellings that differ only between files are numbers, whose use as labels is in doubt.
    """

    def numbers(some: Cells) -> TableColumn | None:
        return some.numbers(mark) or some.padded_numbers()

    found = cells.numbers(mark)
    if len(parts) > 1 and (stacked := found or cells.padded_numbers()) and stacked.merges:
        each = (numbers(Cells(cells.name, text[rows], trim=True)) for rows in row_ranges(parts))
        return None if any(own and own.merges for own in each) else stacked
    return None if found is None or found.merges else found


def _series(column: TableColumn) -> pd.Series:
    values = column.values
    if column.kind == "boolean":
        return pd.Series(values).astype("boolean" if np.isnan(values).any() else bool)
    if float(values[0]).is_integer() and -1e15 < values.min() <= values.max() < 1e15:
        whole = values.astype("int64")
        values = whole if np.array_equal(whole, values) else values
    return pd.Series(values, copy=False)
