"""Under `mi(se)`, a measurement must never stand in for a true value that has no model."""

import numpy as np

from stangen.binding.learning import Bound
from stangen.errors import StangenError, row_listing
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written


def refuse_unmodelled(bound: Bound, reader: Outcome) -> None:
    spec = bound.layout.spec
    read = {*spec.walk(reader.needs, history=False)}
    for outcome in spec.scored:
        latent, slots = outcome.latent, bound.rows.slots.get(outcome.name)
        if not (latent and slots and outcome.error and latent in read):
            continue
        lacks_model = ~bound.scope().known_rows(outcome.inputs) & ~np.isnan(slots.recorded)
        if (bad := lacks_model & bound.counted[reader.name]).any():
            raise StangenError(
                f"'{reader.name}' uses {written(latent)} on {row_listing(np.flatnonzero(bad))}, "
                f"where a predictor of '{outcome.name}' is missing, so it has no true value.",
                latent.span,
                "Estimate that predictor with mi() too, or remove those rows.",
            )
