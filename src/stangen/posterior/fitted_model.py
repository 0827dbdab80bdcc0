"""The plain value that every question, figure and saved file is made from."""

from dataclasses import dataclass

import pandas as pd

from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.posterior.draws import Posterior


@dataclass(eq=False, repr=False)
class FittedModel:
    """A compiled model, its table and draws of its parameters. `Fit` extends it."""

    compiled: Compiled
    data: pd.DataFrame
    posterior: Posterior


def require_fit(fit: object) -> FittedModel:
    if not isinstance(fit, FittedModel):
        raise StangenError(
            f"This needs a fit, not a {type(fit).__name__}.", fix="Pass what model.fit() gives."
        )
    return fit
