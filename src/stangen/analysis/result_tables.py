"""The tables that users get, which print with what is needed to read them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from stangen.files.html_text import notebook_html
from stangen.posterior.summaries import as_text

_WHOLE_ROWS = ("display.max_colwidth", None, "display.max_columns", None, "display.width", 10_000)
"""pandas would cut a prior or a note at 50 characters, and drop columns to fit the terminal."""


class ResultTable(pd.DataFrame):  # type: ignore[misc]
    """A DataFrame that prints `attrs["scale"]` above itself, and `attrs["notes"]` below.

    It shows its numbers rounded, since their later digits are Monte Carlo noise. What is computed
    from it is a plain DataFrame, since those texts may no longer hold.
    """

    _is_rounded = False
    """The user has chosen its digits, with `round`."""

    @classmethod
    def under(cls, lines: Sequence[str], table: pd.DataFrame) -> "ResultTable":
        found = cls(table)
        found.attrs["scale"] = "\n".join(lines)
        return found

    @property
    def _texts(self) -> tuple[str, Sequence[str]]:
        return self.attrs.get("scale", ""), self.attrs.get("notes", ())

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(self) if self._is_rounded else as_text(self)

    def __repr__(self) -> str:
        scale, notes = self._texts
        with pd.option_context(*_WHOLE_ROWS):
            return "\n".join(filter(None, [scale, repr(self._shown()), *notes]))

    def _repr_html_(self) -> str | None:
        scale, notes = self._texts
        with pd.option_context(*_WHOLE_ROWS):
            table = self._shown()._repr_html_()
        return table and notebook_html(scale, table, notes)

    def round(self, *args: Any, **kwargs: Any) -> "ResultTable":
        rounded = ResultTable(super().round(*args, **kwargs))
        rounded.attrs, rounded._is_rounded = dict(self.attrs), True
        return rounded
