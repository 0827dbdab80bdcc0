"""A predictive check, as it is printed and drawn."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from stangen.analysis.checks.predictive_check import PROB, PredictiveCheck
from stangen.analysis.options import Names
from stangen.plots import predictive
from stangen.posterior.summaries import share_text
from stangen.present.printouts import Printout


class Check(PredictiveCheck, Printout):
    """Observed data beside what a model simulates. Print it, or call `plot`.

    Attributes
    ----------
    table
        By outcome, level and statistic: observed; the replicated median, lower and upper (95%);
        and p_above, the share of replicates above the observed value, with ties counting half.
        That of an expression is by each name in `by` and statistic, and adds a cell's `rows` in
        the data and the number of `replicates` that have the statistic. If parameters make the
        observed value differ by draw, it adds observed_lower and observed_upper.
    draws
        Each statistic in each replicate.
    replicated
        The simulated outcomes, as (draw, row).
    heading
        What was simulated, and how many times.
    """

    def plot(
        self, *, kind: str | None = None, only: Names = None, with_prior: bool = False
    ) -> Figure:
        """Draws the check, as suits the outcomes' families or the expression's cells.

        Parameters
        ----------
        kind
            "curve", "intervals", "quantiles" or "histograms". By default, an expression gets a
            curve along an ordered `by`, quantiles by cell, intervals by level, or with no `by`
            a histogram.
        only
            The levels to draw, of the first name in `by`.
        with_prior
            Adds what the priors predict, to histograms.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> fit.check(by="condition").plot().savefig("check.pdf")
        >>> fit.check(by="agent").plot(kind="histograms", with_prior=True)
        """
        return predictive.check(self, kind=kind, only=only, with_prior=with_prior)

    def as_text(self) -> pd.DataFrame:
        """The table rounded, with a star where the observed value is outside its interval.

        Returns
        -------
        pandas.DataFrame
            Of text.

        Examples
        --------
        >>> fit.check().as_text().to_latex()
        """
        table = self.table
        counts = [name for name in ("rows", "replicates") if name in table]
        numbers = (row for _, row in table.drop(columns=counts).iterrows())
        rows = list(map(_rounded, numbers, self.draws.count()))
        text = pd.DataFrame(rows, table.index)
        if "rows" in table:
            text["rows"] = [f"{count:.10g}" for count in table["rows"].round(2)]
        if self.comparison and np.isnan(self.comparison.drawn).any():
            text["replicates"] = table["replicates"].astype(str)
        if "observed" in table:
            text[""] = np.where(_is_extreme(table), "*", "")
        return text

    @property
    def remarks(self) -> list[str]:
        """How to read the table, and how censored, weighted and unscored rows were treated."""
        key = (
            "p_above is the share of replicates above the observed value, and * marks a value "
            "outside its interval."
        )
        if "observed_lower" in self.table:
            key = (
                "Parameters make the observed value differ by draw, so it has an interval too. "
                "p_above is the share of replicates above their own draw's observed value, and * "
                "marks one below 0.025 or above 0.975."
            )
        return [key, *self.notes] if "observed" in self.table else list(self.notes)

    def _printed(self) -> tuple[str, pd.DataFrame, list[str]]:
        return self.heading, self.as_text(), self.remarks


def _is_extreme(table: pd.DataFrame) -> pd.Series:
    if "observed_lower" in table:
        return (table["p_above"] - 0.5).abs() > PROB / 2
    slack = 1e-12 * table["observed"].abs()
    is_low = table["observed"] + slack < table["lower"]
    return is_low | (table["observed"] - slack > table["upper"])


def _rounded(row: pd.Series, replicates: int) -> dict[str, str]:
    """To the digits that the interval's width supports."""
    width = row["upper"] - row["lower"]
    digits = int(max(0, 2 - np.floor(np.log10(width)))) if 0 < width < np.inf else None
    is_plain = digits is not None and digits < 9 and width < 1e6
    style = f".{digits}f" if is_plain else ".4g"
    text = {name: "" if np.isnan(x) else format(x, style) for name, x in row.items()}
    if text.get("p_above"):
        text["p_above"] = share_text(row["p_above"], replicates)
    return text
