"""The printout that fits, checks and studies share, and that a report can hold."""

from abc import ABC, abstractmethod

import pandas as pd

from stangen.files.html_text import notebook_html
from stangen.posterior.summaries import number_text


class Printout(ABC):
    """A heading, a table and remarks: as text in a terminal, and as HTML in a notebook."""

    @abstractmethod
    def _printed(self) -> tuple[str, pd.DataFrame, list[str]]: ...

    def __repr__(self) -> str:
        heading, table, remarks = self._printed()
        text = table.to_string(float_format=number_text, na_rep="")
        return "\n\n".join(filter(None, [heading, text, "\n".join(remarks)]))

    def _repr_html_(self) -> str:
        heading, table, remarks = self._printed()
        return notebook_html(heading, table.to_html(float_format=number_text, na_rep=""), remarks)
