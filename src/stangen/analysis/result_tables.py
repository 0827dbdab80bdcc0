"""The tables that users get, which print with what is needed to read them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from stangen.files.html_text import notebook_html

_WHOLE_CELLS = ("display.max_colwidth", None)
"""pandas would cut a prior or a note at 50 characters."""


class ResultTable(pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that prints `attrs["scale"]` above itself, and `attrs["notes"]` below.

    What is computed from it is a plain DataFrame, since those may no longer hold.
    """

    @classmethod
    def under(cls, lines: Sequence[str], table: pd.DataFrame) -> "ResultTable":
        found = cls(table)
        found.attrs["scale"] = "\n".join(lines)
        return found

    @property
    def _texts(self) -> tuple[str, Sequence[str]]:
        return self.attrs.get("scale", ""), self.attrs.get("notes", ())

    def __repr__(self) -> str:
        scale, notes = self._texts
        with pd.option_context(*_WHOLE_CELLS):
            return "\n".join(filter(None, [scale, super().__repr__(), *notes]))

    def _repr_html_(self) -> str | None:
        scale, notes = self._texts
        with pd.option_context(*_WHOLE_CELLS):
            table = super()._repr_html_()
        return table and notebook_html(scale, table, notes)

    def round(self, *args: Any, **kwargs: Any) -> "ResultTable":
        rounded = ResultTable(super().round(*args, **kwargs))
        rounded.attrs = dict(self.attrs)
        return rounded
