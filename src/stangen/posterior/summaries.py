"""Tables of estimates."""

import math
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

_ON_THE_SCALE = ("mean", "sd", "lower", "upper")
_FIXED_STYLES = {"ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f"}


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


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each estimate to the digits that its sd supports. Labels and counts stay as they are.

    A probability is a share of `attrs["draws"]`.
    """
    rows, draws = [], table.attrs.get("draws")
    for row in table.itertuples(index=False, name=None):
        cells = list(zip(table.columns, row, strict=True))
        numbers = {column: value for column, value in cells if isinstance(value, float)}
        is_estimate = "mean" in numbers and "sd" in numbers
        style = _number_style(numbers["mean"], numbers["sd"]) if is_estimate else None
        rows.append([_cell(column, value, style, draws) for column, value in cells])
    return pd.DataFrame(rows, table.index, table.columns)


def number_text(value: float) -> str:
    """For a number that comes with no sd."""
    return f"{value:.1f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def share_text(share: float, draws: int | None) -> str:
    """A share of draws must not read as 0 or 1. If it is either, it is given as a bound."""
    gap = min(share, 1 - share) or 1 / (draws or 1)
    digits = max(3, -math.floor(math.log10(gap)))
    if 0 < share < 1 or not draws:
        return f"{share:.{digits}f}"
    bound = math.ceil(10**digits / draws) / 10**digits
    return f">{1 - bound:.{digits}f}" if share else f"<{bound:.{digits}f}"


def _number_style(mean: float, sd: float) -> str:
    size = sd if sd > 1e-13 * abs(mean) else abs(mean) or 1.0
    digits = int(np.clip(2 - np.floor(np.log10(size)), 0, 99)) if np.isfinite(size) else 0
    return f".{digits}f" if digits < 9 and abs(mean) < 1e12 else ".4g"


def _cell(column: str, value: object, of_estimate: str | None, draws: int | None) -> object:
    if not isinstance(value, float):
        return value
    if np.isnan(value):
        return ""
    if column == "probability":
        return share_text(value, draws)
    style = of_estimate if column in _ON_THE_SCALE else _FIXED_STYLES.get(column)
    return format(value, style) if style else number_text(value)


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
