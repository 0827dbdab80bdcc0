"""Refuses a bar whose default priors would decide how much a slope varies."""

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.variables import Parameters
from stangen.ir.writing import rounded, written

_FARTHEST = 10.0
"""A column's mean, in its sds. The correlation that is needed there is 0.995."""


def refuse_far_origins(bound: Bound, parameters: Parameters) -> None:
    """Far from 0, lines that fan out have intercepts and slopes that correlate almost perfectly.

    The default prior on correlations all but rules that out, and so holds the slopes together.
    """
    layout = bound.layout
    for block in layout.spec.blocks:
        priors = (parameters[correlation.name].prior for correlation in layout.correlations(block))
        if bound.lacking or all(prior is None or prior.source == "written" for prior in priors):
            continue
        if not any(all(factor.is_categorical for factor in term) for _, term in block.members):
            continue
        for name, term in block.members:
            used = bound.users(ex.Linear(name))
            for factor in (f for f in term if f.has_origin):
                x = bound.scope().by_row(factor.expr)[used]
                mean, sd = float(np.nanmean(x)), float(np.nanstd(x))
                if abs(mean) > _FARTHEST * sd > 0:
                    raise StangenError(
                        f"{factor.name} lies near {rounded(mean)} with an sd of {rounded(sd)}, and "
                        "this bar's intercept is the value at 0. From so far away, the default "
                        "prior on their correlation would keep the slopes from varying.",
                        block.span,
                        f"Write center({written(factor.expr)}) in the bar: the same lines, with "
                        "each level's intercept at the mean.",
                    )
