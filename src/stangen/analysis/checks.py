"""Prior and posterior predictive checks."""

import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.options import Names, as_list
from stangen.analysis.predictions import as_recorded
from stangen.analysis.replication import Replication
from stangen.analysis.rows import row_labels
from stangen.analysis.statistics import observed_statistics, per_trial, rank_correlation, statistics
from stangen.errors import counted
from stangen.ir.arrays import Array
from stangen.posterior.summaries import interval

_PROB = 0.95
_Compared = tuple[tuple[str, str, str], Array | None, Array]
"""An outcome, level and statistic; then its observed and its replicated values."""


class PredictiveCheck:
    """The statistics of observed and replicated data, side by side."""

    def __init__(
        self, kind: Literal["Prior", "Posterior"], replication: Replication, by: Names
    ) -> None:
        self.replication, self.by = replication, tuple(as_list(by))
        self.table = _table(replication, as_list(by))
        draws = len(next(iter(replication.outcomes.values())).drawn.values)
        history = ""
        if replication.asked.compiled.spec.states:
            history = ", free-running" if replication.free else ", given the observed history"
        self.heading = (
            f"{kind} predictive check{history}: {counted(draws, 'replicate')}, 95% intervals"
        )

    @cached_property
    def replicated(self) -> xr.Dataset:
        """Each outcome's replicates as (draw, row), and missing on rows that are not scored."""
        found, asked, first = {}, self.replication.asked, self.replication.first
        for rows in self.replication.outcomes.values():
            drawn = (rows.drawn.values, rows.drawn.decisions)
            for column, values in zip(rows.outcome.columns, drawn, strict=False):
                assert values is not None
                name, values = as_recorded(asked, rows.outcome, column, values)
                found[name] = (("draw", "row"), values[:, first])
        return xr.Dataset(found, {"row": row_labels(asked.frame)[first]})


def _table(replication: Replication, by: list[str]) -> pd.DataFrame:
    compared = [*_margins(replication, by), *_correlations(replication, by)]
    index = pd.MultiIndex.from_tuples(
        [key for key, _, _ in compared], names=["outcome", ":".join(by), "statistic"]
    )
    table = pd.DataFrame([_row(observed, drawn) for _, observed, drawn in compared], index)
    if all(observed is None for _, observed, _ in compared):
        table = table.drop(columns=["observed", "p_above"])
    return table if by else table.droplevel(1)


def _margins(replication: Replication, by: list[str]) -> Iterator[_Compared]:
    for whole in replication.outcomes.values():
        for level, rows in replication.split(whole, by).items():
            observed = observed_statistics(rows)
            for name, drawn in statistics(rows, rows.drawn).items():
                yield (rows.name, level, name), observed.get(name), drawn


def _correlations(replication: Replication, by: list[str]) -> Iterator[_Compared]:
    """A copula's claim is about pairs, which no statistic of one outcome tests."""
    copula = replication.asked.compiled.spec.copula
    joined = [replication.outcomes[name] for name in copula if name in replication.outcomes]
    for first, second in itertools.combinations(joined, 2):
        both = (first.weights > 0) & (second.weights > 0)
        for level, rows in replication.levels(by, both).items() if both.any() else ():
            a, b = first.take(rows.at, rows), second.take(rows.at, rows)
            observed, drawn = (
                rank_correlation(per_trial(a, x), per_trial(b, y), x.weights) if x and y else None
                for x, y in ((a.observed, b.observed), (a.drawn, b.drawn))
            )
            assert drawn is not None
            if any(x.is_filled_in and x.censoring.any() for x in (a, b)):
                # Censored values are filled in one outcome at a time, which weakens the relation.
                observed = None
            yield (f"{a.name}, {b.name}", level, "rank correlation"), observed, drawn


def _row(observed: Array | None, drawn: Array) -> dict[str, float]:
    lower, median, upper = interval(drawn, _PROB)
    row = {"observed": np.nan, "median": median, "lower": lower, "upper": upper, "p_above": np.nan}
    if observed is not None and (defined := ~np.isnan(observed) & ~np.isnan(drawn)).any():
        is_tied = np.isclose(drawn, observed, rtol=1e-12, atol=0)
        row["p_above"] = np.where(is_tied, 0.5, drawn > observed)[defined].mean()
    if observed is not None:
        row["observed"] = interval(observed, _PROB)[1]
    return row
