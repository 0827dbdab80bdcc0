"""A quick way to read long columns of decimals."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stangen.data.cells import MISSING_TEXT, MOST_SPELLINGS, Cells, Mark
from stangen.ir.arrays import Array


def measurements(strings: Any) -> tuple[Array, Mark] | None:
    """A long column of plain decimals that seldom repeat, with its mark: as `Cells` would read it.

    Finding the distinct cells of such a column would take most of the time of reading a file.
    """
    if len(pc.unique(strings[: 2 * MOST_SPELLINGS])) <= 1.8 * MOST_SPELLINGS:
        return None
    mark = Cells("", strings[:100]).proven_mark()
    if mark is None:
        return None
    parts = []
    for chunk in pa.chunked_array(strings).chunks:
        text = _with_marks_swapped(chunk) if mark == "," else chunk
        if (pc.min(pc.binary_length(text)).as_py() or 0) <= len("NA"):
            text = pc.if_else(pc.is_in(text, pa.array(MISSING_TEXT)), None, text)
        try:
            parts.append(pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            return None
    values = np.concatenate(parts)
    ranked = np.sort(values)
    if (twice := ranked[1:][ranked[1:] == ranked[:-1]]).size:
        alike = strings.filter(pc.is_in(pa.array(values), pa.array(twice)))
        if len(pc.unique(alike)) > np.unique(twice).size:
            return None
    return (values, mark) if (values[:100] % 1 > 0).any() else None


def _with_marks_swapped(strings: Any) -> Any:
    """Commas become points and points commas, in one pass over the bytes of all the cells."""
    present, offsets, text = strings.buffers()
    swapped = pa.py_buffer(text.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    buffers = [present, offsets, swapped]
    return pa.Array.from_buffers(strings.type, len(strings), buffers, offset=strings.offset)
