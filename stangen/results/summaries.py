"""Tables of estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.results.convergence import convergence


def estimates(draws: Array, index: Any, prob: float) -> pd.DataFrame:
    """Mean, sd and the central interval of each column of (draws, numbers)."""
    if not isinstance(prob, float) or not 0 < prob < 1:
        raise StangenError(f"prob cannot be {prob!r}.", fix="Give a share, such as prob=0.95.")
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    sd = draws.std(axis=0, ddof=min(1, len(draws) - 1))
    return pd.DataFrame(
        {"mean": draws.mean(axis=0), "sd": sd, "lower": lower, "upper": upper}, index
    )


def summarize(names: Sequence[str], draws: Array, prob: float) -> pd.DataFrame:
    """For (chain, draw, number)."""
    bulk, tail, r_hat = convergence(draws)
    table = estimates(draws.reshape(-1, len(names)), pd.Index(names), prob)
    return table.assign(ess_bulk=bulk, ess_tail=tail, r_hat=r_hat)


def as_text(summary: pd.DataFrame) -> pd.DataFrame:
    """Each row to the digits that its sd supports."""
    rows = {}
    for name, row in summary.iterrows():
        size = row["sd"] if row["sd"] > 1e-13 * abs(row["mean"]) else abs(row["mean"]) or 1.0
        digits = int(np.clip(2 - np.floor(np.log10(size)), 0, 99)) if np.isfinite(size) else 0
        style = f".{digits}f" if digits < 9 and abs(row["mean"]) < 1e12 else ".4g"
        styles = dict.fromkeys(row.index, style) | {
            "ess_bulk": ".0f",
            "ess_tail": ".0f",
            "r_hat": ".3f",
        }
        rows[name] = {c: "" if np.isnan(v) else format(v, styles[c]) for c, v in row.items()}
    return pd.DataFrame.from_dict(rows, orient="index")
