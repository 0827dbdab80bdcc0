"""What the printouts of models, fits and checks share with each other and with the report."""

import html
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from stangen.compiler import Compiled
from stangen.present.describing import prior_lines

if TYPE_CHECKING:
    import pandas as pd


def model_notes(compiled: Compiled) -> tuple[str, ...]:
    return (*compiled.spec.notes, *compiled.dropped)


def prior_table(compiled: Compiled) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(prior_lines(compiled), columns=["name", "prior", "source"])


class Printout(ABC):
    """A heading, a table and remarks: as text in a terminal, and as HTML in a notebook."""

    @abstractmethod
    def _printed(self) -> tuple[str, "pd.DataFrame", list[str]]: ...

    def __repr__(self) -> str:
        heading, table, remarks = self._printed()
        return "\n\n".join(filter(None, [heading, table.to_string(), "\n".join(remarks)]))

    def _repr_html_(self) -> str:
        heading, table, remarks = self._printed()
        above, *below = (f"<p>{html.escape(text)}</p>" for text in [heading, *remarks])
        return "".join([above, table.to_html(), *below])
