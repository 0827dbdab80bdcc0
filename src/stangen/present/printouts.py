"""What a model's printout and its report both list."""

from typing import TYPE_CHECKING

from stangen.compiler import Compiled
from stangen.present.describing import prior_row

if TYPE_CHECKING:
    import pandas as pd


def model_notes(compiled: Compiled) -> tuple[str, ...]:
    return (*compiled.spec.notes, *compiled.dropped)


def prior_table(compiled: Compiled) -> "pd.DataFrame":
    import pandas as pd

    rows = [(name, *prior_row(parameter)) for name, parameter in compiled.parameters.items()]
    return pd.DataFrame(rows, columns=["name", "prior", "source"])
