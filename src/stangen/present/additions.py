"""The tables, figures and text that a user adds to a report."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stangen.analysis.result_tables import ResultTable
from stangen.errors import StangenError
from stangen.present.checks import Check
from stangen.present.pictures import Picture, picture_of, png_picture
from stangen.present.printouts import Printout
from stangen.tables.reading import read_frame

_MOST_CELLS = 50_000
_WIDEST = 720
"""In pixels on the page, for a picture from a file."""
_PNG = b"\x89PNG\r\n\x1a\n"
_EXAMPLE = 'add={"Means by condition": table, "Learning curves": figure}'


@dataclass(frozen=True, eq=False)
class Part:
    """Whatever it has is shown, in this order. The page escapes all of its text."""

    text: str = ""
    table: pd.DataFrame | None = None
    labels: int = 0
    """How many of the table's first columns are words."""
    remarks: Sequence[str] = ()
    picture: Picture | None = None


def read_additions(add: Mapping[str, object] | None) -> dict[str, list[Part]]:
    return {
        heading: [_part(heading, item) for item in items] for heading, items in _listed(add).items()
    }


def added_files(add: Mapping[str, object] | None) -> list[Path]:
    items = (item for items in _listed(add).values() for item in items)
    return [Path(item).expanduser() for item in items if isinstance(item, os.PathLike)]


def _listed(add: Mapping[str, object] | None) -> dict[str, list[object]]:
    if add is not None and not isinstance(add, Mapping):
        raise StangenError(
            f"add= cannot be a {type(add).__name__}.", fix=f"Give each a heading: {_EXAMPLE}"
        )
    return {
        str(heading): list(items) if isinstance(items, list | tuple) else [items]
        for heading, items in (add or {}).items()
    }


def _part(heading: str, item: object) -> Part:
    if isinstance(item, str):
        return Part(text=item)
    if isinstance(item, os.PathLike):
        return _from_file(heading, Path(item).expanduser())
    if isinstance(item, Axes):
        item = item.figure
    if isinstance(item, Figure):
        return Part(picture=picture_of(heading, item))
    if isinstance(item, ResultTable):
        scale, notes = item._texts
        return replace(_table(heading, pd.DataFrame(item)), text=scale, remarks=notes)
    if isinstance(item, pd.DataFrame | pd.Series):
        return _table(heading, pd.DataFrame(item))
    if isinstance(item, Printout):
        text, table, remarks = item._printed()
        picture = picture_of(heading, item.plot()) if isinstance(item, Check) else None
        return replace(_table(heading, table), text=text, remarks=remarks, picture=picture)
    if type(item).__module__.startswith("stangen."):
        return Part(remarks=str(item).splitlines())
    raise StangenError(
        f"A report cannot show the {type(item).__name__} under '{heading}'.",
        fix="Give a pandas table, a matplotlib figure, a check, text, or the Path of a file.",
    )


def _from_file(heading: str, path: Path) -> Part:
    if path.suffix.lower() in (".csv", ".tsv"):
        return _table(heading, read_frame(path))
    if path.suffix.lower() != ".png":
        raise StangenError(
            f"A report cannot show '{path}'.", fix="Give a .csv or .tsv table, or a .png figure."
        )
    try:
        content = path.read_bytes()
    except OSError as error:
        raise StangenError(f"Cannot read '{path}': {error.strerror}.") from None
    if not content.startswith(_PNG):
        raise StangenError(f"'{path}' is not a PNG image.", fix="Save the figure as PNG again.")
    width = int.from_bytes(content[16:20], "big")
    return Part(picture=png_picture(heading, content, min(width, _WIDEST)))


def _table(heading: str, table: pd.DataFrame) -> Part:
    if table.size > _MOST_CELLS:
        raise StangenError(
            f"The table under '{heading}' has {table.size:,} cells, which is too many to show.",
            fix="Add a summary of it, or its first rows.",
        )
    is_numbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    index = [] if is_numbered else list(enumerate(table.index.names))
    names = ["" if name is None else str(name) for _, name in index]
    names += [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in table]
    columns = [[str(x) for x in table.index.get_level_values(place)] for place, _ in index]
    columns += [[_cell(x) for x in values] for _, values in table.items()]
    text = pd.DataFrame(dict(enumerate(columns)), dtype=object).set_axis(names, axis=1)
    return Part(table=text, labels=len(index))


def _cell(value: object) -> str:
    """A fraction keeps four significant digits, and all of those before its point."""
    if not isinstance(value, float | np.floating):
        return "" if value is None or value is pd.NA else str(value)
    if np.isnan(value):
        return ""
    return f"{value:.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{value:.4g}"
