"""Tables of estimates."""

from typing import Any

import numpy as np
import pandas as pd

from stangen.errors import StangenError, counted
from stangen.ir.arrays import Array
from stangen.ir.expressions import Coded
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import label, written
from stangen.posterior.convergence import convergence
from stangen.posterior.draws import Posterior

_FIXED_STYLES = {"ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f", "probability": ".3f"}


def check_prob(prob: float) -> None:
    if not isinstance(prob, float) or not 0 < prob < 1:
        raise StangenError(f"prob cannot be {prob!r}.", fix="Give a share, such as prob=0.95.")


def estimates(draws: Array, index: Any, prob: float) -> pd.DataFrame:
    """Mean, sd and the central interval of each column of (draws, numbers)."""
    check_prob(prob)
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    sd = draws.std(axis=0, ddof=min(1, len(draws) - 1))
    return pd.DataFrame(
        {"mean": draws.mean(axis=0), "sd": sd, "lower": lower, "upper": upper}, index
    )


def summarize(posterior: Posterior, prob: float = 0.95, *, groups: bool = False) -> pd.DataFrame:
    names, draws = posterior.table(groups=groups)
    bulk, tail, r_hat = convergence(draws)
    table = estimates(draws.reshape(-1, len(names)), pd.Index(names), prob)
    return table.assign(ess_bulk=bulk, ess_tail=tail, r_hat=r_hat)


def as_text(summary: pd.DataFrame) -> pd.DataFrame:
    """Each row to the digits that its sd supports."""
    rows = []
    for row in summary.to_dict("records"):
        styles = dict.fromkeys(row, _number_style(row["mean"], row["sd"])) | _FIXED_STYLES
        rows.append([_cell(value, styles[column]) for column, value in row.items()])
    return pd.DataFrame(rows, summary.index, summary.columns)


def _number_style(mean: float, sd: float) -> str:
    size = sd if sd > 1e-13 * abs(mean) else abs(mean) or 1.0
    digits = int(np.clip(2 - np.floor(np.log10(size)), 0, 99)) if np.isfinite(size) else 0
    return f".{digits}f" if digits < 9 and abs(mean) < 1e12 else ".4g"


def _cell(value: float | str, style: str) -> str:
    return value if isinstance(value, str) else "" if np.isnan(value) else format(value, style)


def heading(posterior: Posterior, rows: int) -> str:
    """The line above a printed summary."""
    chains, draws = posterior.shape
    outcomes = ", ".join(map(_outcome_text, posterior.layout.spec.scored))
    return (
        f"{outcomes}: {counted(rows, 'row')}, {counted(chains, 'chain')} of {draws:,} draws, "
        "95% intervals"
    )


def _outcome_text(outcome: Outcome) -> str:
    family, response = outcome.family.name, outcome.response
    mixture = "Markov mixture" if outcome.chain else "mixture"
    facts = [mixture if len(outcome.components) > 1 else family]
    if isinstance(response, Coded) and response.first == 0:
        facts.append(f"{label(response.levels[1])} is 1")
    return f"{written(response) if response.dims else outcome.name} ({'; '.join(facts)})"


def interval(draws: Array, prob: float) -> Array:
    """The lower end, median and upper end along the first axis, leaving out NaN."""
    check_prob(prob)
    filled = np.where(np.isnan(draws).all(axis=0), np.inf, draws)
    quantile = np.nanquantile if np.isnan(filled).any() else np.quantile
    with np.errstate(invalid="ignore"):
        return np.asarray(quantile(filled, [(1 - prob) / 2, 0.5, (1 + prob) / 2], axis=0))
