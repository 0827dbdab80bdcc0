"""A quick way to read long columns of decimals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stangen.ir.arrays import Array
from stangen.tables.cells import MISSING_TEXT, MOST_SPELLINGS, Cells
from stangen.tables.spelling import twins

SAMPLE = 100
"""So many cells at the top of such a column show its decimal mark."""


def long_decimals(strings: pa.Array) -> Array | None:
    """Plain decimals that are too many to be labels, as `Cells` would read them.

    Finding the distinct cells of such a column would take most of the time of reading a file.
    """
    if len(pc.unique(strings[: 2 * MOST_SPELLINGS])) <= MOST_SPELLINGS:
        return None
    mark = Cells("", strings[:SAMPLE]).proven_mark()
    if mark is None:
        return None
    parts = []
    for text in pa.chunked_array(strings).chunks:
        if mark == ",":
            if pc.any(pc.match_substring(text, ".")).as_py():
                return None
            text = pc.replace_substring(text, ",", ".")
        if (pc.min(pc.binary_length(text)).as_py() or 0) <= len("NA"):
            text = pc.if_else(pc.is_in(text, pa.array(MISSING_TEXT)), None, text)
        try:
            parts.append(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            return None
    values = np.concatenate(parts)
    return values if (values[:SAMPLE] % 1 > 0).any() and not twins(strings, values) else None
