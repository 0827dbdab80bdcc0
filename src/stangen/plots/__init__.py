"""Figures of a fit. Each function returns a matplotlib Figure.

>>> stangen.plots.curves(fit, "Days", by="Subject").savefig("curves.pdf")
"""

from stangen.plots.conditions import contrast, means
from stangen.plots.fitted_curves import curves
from stangen.plots.levels import groups, shrinkage
from stangen.plots.outcome_pairs import joint
from stangen.plots.parameters import pairs, prior_posterior, trace
from stangen.plots.predictive import check
from stangen.plots.trials import state

__all__ = [
    "check",
    "contrast",
    "curves",
    "groups",
    "joint",
    "means",
    "pairs",
    "prior_posterior",
    "shrinkage",
    "state",
    "trace",
]
