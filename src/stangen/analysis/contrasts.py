"""How a quantity's mean differs between conditions."""

import itertools

import numpy as np
import pandas as pd

from stangen.analysis.means import Means
from stangen.posterior.summaries import estimates


def differences(means: Means, prob: float) -> pd.DataFrame:
    """For each pair of levels: mean, sd and interval of the difference, and P(difference > 0)."""
    pairs = itertools.combinations(means.draws, 2)
    found = {f"{b} - {a}": means.draws[b] - means.draws[a] for a, b in pairs}
    axes = {"contrast": list(found), **means.axes}
    index = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    draws = np.stack(list(found.values()), axis=2).reshape(-1, len(index))
    table = estimates(draws, index if means.axes else index.get_level_values(0), prob)
    return table.assign(probability=(draws > 0).mean(axis=0))
