"""What a predictive check is asked, whether of a fit or of a model's priors."""

from collections.abc import Iterable
from dataclasses import dataclass

from stangen.analysis.options import Names

Statistics = str | float | Iterable[str | float] | None
"""Names of summaries, and the probabilities of quantiles."""


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """`Fit.check` explains them."""

    expression: str | None = None
    statistic: Statistics = None
    by: Names = None
    bins: int | None = None
    where: str | None = None
    outcome: str | None = None
    free: bool = False
    fixed: Names = None
    draws: int = 200
    seed: int = 1

    @property
    def is_of_expression(self) -> bool:
        """Otherwise the check is of each outcome, by the statistics that suit its family."""
        own = (self.expression, self.statistic, self.where, self.bins)
        return any(given is not None for given in own)
