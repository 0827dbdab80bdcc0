"""A predictive check, as it is printed and drawn."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from stangen.analysis.checks import PredictiveCheck
from stangen.plots import predictive
from stangen.present.printouts import Printout


class Check(PredictiveCheck, Printout):
    """Observed data beside what a model simulates. Print it, or call `plot`.

    Attributes
    ----------
    table
        By outcome, level and statistic: observed; the replicated median, lower and upper (95%);
        and p_above, the share of replicates above the observed value, with ties counting half.
    heading
        What was simulated, and how many times.
    """

    def plot(self) -> Figure:
        """Draws densities, a rootogram, bars or proportions, as suits each outcome's family.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> fit.check(by="condition").plot().savefig("check.pdf")
        """
        return predictive.draw(self.replication, self.by)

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
        rows = [_rounded(row) for _, row in table.iterrows()]
        text = pd.DataFrame(rows, table.index)
        if "observed" in table:
            slack = 1e-12 * table["observed"].abs()
            is_low = table["observed"] + slack < table["lower"]
            text[""] = np.where(is_low | (table["observed"] - slack > table["upper"]), "*", "")
        return text

    @property
    def remarks(self) -> list[str]:
        """How to read the table, and how censored, weighted and unscored rows were treated."""
        key = (
            "p_above is the share of replicates above the observed value, and * marks a value "
            "outside its interval."
        )
        notes = list(self.replication.notes)
        return [key, *notes] if "observed" in self.table else notes

    def _printed(self) -> tuple[str, pd.DataFrame, list[str]]:
        return self.heading, self.as_text(), self.remarks


def _rounded(row: pd.Series) -> dict[str, str]:
    """To the digits that the interval's width supports."""
    width = row["upper"] - row["lower"]
    digits = int(max(0, 2 - np.floor(np.log10(width)))) if 0 < width < np.inf else None
    is_plain = digits is not None and digits < 9 and width < 1e6
    styles = dict.fromkeys(row.index, f".{digits}f" if is_plain else ".4g") | {"p_above": ".2f"}
    return {name: "" if np.isnan(x) else format(x, styles[name]) for name, x in row.items()}
