"""Prior and posterior predictive checks."""

import html
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from stangen.analysis import questions
from stangen.analysis.predictions import as_recorded
from stangen.analysis.simulating import generator, prior_values, require_simulable
from stangen.errors import StangenError, counted
from stangen.fitted import Fit
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.model import Model
from stangen.plots import predictive
from stangen.plots.marks import interval
from stangen.plots.replication import Replication, of_fit, replicate
from stangen.plots.selecting import Names, as_list, require_count
from stangen.plots.statistics import observed_statistics, per_trial, rank_correlation, statistics
from stangen.posterior.draws import Posterior

_PROB = 0.95
_Compared = tuple[tuple[str, str, str], Array | None, Array]
"""An outcome, level and statistic; then its observed and its replicated values."""


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Observed data beside what a model simulates. Print it, or call `plot`."""

    heading: str
    replication: Replication
    by: tuple[str, ...]
    table: pd.DataFrame
    """By outcome, level and statistic: observed; the replicated median, lower and upper (95%); and
    p_above, the share of replicates above the observed value, with ties counting half."""

    @cached_property
    def replicated(self) -> xr.Dataset:
        """Each outcome's replicates as (draw, row), and missing on rows that are not scored."""
        found, question, first = {}, self.replication.question, self.replication.first
        for rows in self.replication.outcomes.values():
            drawn = (rows.drawn.values, rows.drawn.decisions)
            for column, values in zip(rows.outcome.columns, drawn, strict=False):
                assert values is not None
                name, values = as_recorded(question, rows.outcome, column, values)
                found[name] = (("draw", "row"), values[:, first])
        return xr.Dataset(found, {"row": questions.row_labels(question.frame)[first]})

    def plot(self) -> Figure:
        """Densities, a rootogram, bars or proportions, as suits each outcome's family."""
        return predictive.draw(self.replication, self.by)

    def as_text(self) -> pd.DataFrame:
        """The table rounded, with a star where the observed value is outside its interval."""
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
        key = (
            "p_above is the share of replicates above the observed value, and * marks a value "
            "outside its interval."
        )
        return (
            [key, *self.replication.notes]
            if "observed" in self.table
            else [*self.replication.notes]
        )

    def __str__(self) -> str:
        parts = [self.heading, self.as_text().to_string(), "\n".join(self.remarks)]
        return "\n\n".join(filter(None, parts))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        heading, *remarks = (f"<p>{html.escape(t)}</p>" for t in [self.heading, *self.remarks])
        return "".join([heading, self.as_text().to_html(), *remarks])


def posterior_check(
    fit: Fit,
    *,
    outcome: str | None = None,
    free: bool = False,
    by: Names = None,
    draws: int = 200,
    seed: int = 1,
    fixed: Names = None,
) -> Check:
    """The data beside `draws` data sets from the posterior, overall or for each level of `by`.

    States follow the observed history, or with `free` the simulated outcomes. `fixed` then names
    the columns to keep as recorded. Each replicate is split by its own values of an outcome, state
    or definition in `by`.

    >>> fit.check(by="condition").plot()
    """
    found = of_fit(fit, outcome=outcome, free=free, draws=draws, seed=seed, fixed=fixed)
    return _check("Posterior", fit.model.compiled.spec, found, by, free)


def prior_check(
    model: Model,
    *,
    outcome: str | None = None,
    free: bool | None = None,
    by: Names = None,
    draws: int = 200,
    seed: int = 1,
    fixed: Names = None,
    values: Mapping[str, Any] | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> Check:
    """The data that the priors expect, beside the observed outcomes if the table has them.

    States follow the observed history if there is one, and otherwise run free. `values` and
    `levels` are as in `Model.simulate`.

    >>> print(stangen.prior_check(stangen.Model(text, stangen.design(agent=20, trial=60))))
    """
    if not isinstance(model, Model):
        raise StangenError(
            f"A prior check needs a model, not a {type(model).__name__}.",
            fix="Pass stangen.Model(text, data), or fit.model.",
        )
    model = model.with_levels(levels)
    compiled, rng = model.compiled, generator(seed)
    free = bool(compiled.with_table().lacking or fixed) if free is None else free
    require_simulable(compiled.layout)
    drawn = prior_values(compiled, values, require_count(draws, "draws", 2), rng)
    prior = Posterior(
        compiled.layout, {name: x[None] for name, x in drawn.items()}, {"lp": np.zeros((1, draws))}
    )
    # The same seed again would tie each replicate's noise to its parameters.
    question = questions.ask(compiled, prior, model.data, None, (), seed=int(rng.integers(2**63)))
    found = replicate(question, outcome=outcome, free=free, fixed=fixed)
    return _check("Prior", compiled.spec, found, by, free)


def _check(kind: str, spec: Spec, replication: Replication, by: Names, free: bool) -> Check:
    columns = as_list(by)
    compared = [*_margins(replication, columns), *_correlations(replication, columns)]
    index = pd.MultiIndex.from_tuples(
        [key for key, _, _ in compared], names=["outcome", ":".join(columns), "statistic"]
    )
    table = pd.DataFrame([_row(observed, drawn) for _, observed, drawn in compared], index)
    if all(observed is None for _, observed, _ in compared):
        table = table.drop(columns=["observed", "p_above"])
    draws = len(next(iter(replication.outcomes.values())).drawn.values)
    history = ""
    if spec.states:
        history = ", free-running" if free else ", given the observed history"
    heading = f"{kind} predictive check{history}: {counted(draws, 'replicate')}, 95% intervals"
    return Check(heading, replication, tuple(columns), table if columns else table.droplevel(1))


def _margins(replication: Replication, by: list[str]) -> Iterator[_Compared]:
    for whole in replication.outcomes.values():
        for level, rows in replication.split(whole, by).items():
            observed = observed_statistics(rows)
            for name, drawn in statistics(rows, rows.drawn).items():
                yield (rows.name, level, name), observed.get(name), drawn


def _correlations(replication: Replication, by: list[str]) -> Iterator[_Compared]:
    """A copula's claim is about pairs, which no statistic of one outcome tests."""
    copula = replication.question.compiled.spec.copula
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


def _rounded(row: pd.Series) -> dict[str, str]:
    """To the digits that the interval's width supports."""
    width = row["upper"] - row["lower"]
    digits = int(max(0, 2 - np.floor(np.log10(width)))) if 0 < width < np.inf else None
    is_plain = digits is not None and digits < 9 and width < 1e6
    styles = dict.fromkeys(row.index, f".{digits}f" if is_plain else ".4g") | {"p_above": ".2f"}
    return {name: "" if np.isnan(x) else format(x, styles[name]) for name, x in row.items()}
