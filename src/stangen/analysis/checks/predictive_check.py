"""Prior and posterior predictive checks."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from stangen.analysis.checks.expression_check import Comparison, ExpressionCheck
from stangen.analysis.checks.family_statistics import observed_statistics, statistics
from stangen.analysis.checks.grouping import Members, read_by
from stangen.analysis.checks.options import CheckOptions, Statistics
from stangen.analysis.checks.outcome_pairs import RESIDUAL, checked_pairs, pair_levels, spread
from stangen.analysis.checks.replication import Replication, fixed_in_simulation, replicate
from stangen.analysis.columns import simulated_columns
from stangen.analysis.options import as_list, distinct_names
from stangen.analysis.rows.encoding import prediction_rows, prior_rows
from stangen.analysis.rows.prediction_rows import PredictionRows, row_labels, some_draws
from stangen.analysis.rows.recorded_columns import vet_recorded
from stangen.analysis.rows.responses import as_recorded
from stangen.errors import StangenError, counted
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.summaries import interval

PROB = 0.95
_Compared = tuple[tuple[str, str, str], Array | None, Array]
"""An outcome, level and statistic; then its observed and its replicated values."""
_RESIDUAL_NOTE = (
    "A residual is a value's rank among its own row's replicates, given the outcomes that predict "
    "it. Their correlation is what the predictors leave, and is not on the scale of rescor."
)


def posterior_rows(fit: FittedModel, options: CheckOptions) -> PredictionRows:
    """The fitted rows, with a draw for each replicate."""
    return prediction_rows(some_draws(fit, options.draws), seed=options.seed)


class PredictiveCheck:
    """The statistics of observed and replicated data, side by side."""

    comparison: Comparison | None
    """That of an expression. None for a check of the outcomes themselves."""
    cautions: list[str]
    """The notes that a figure repeats."""

    def __init__(self, asked: PredictionRows, options: CheckOptions) -> None:
        self.asked, self.by = asked, tuple(distinct_names(options.by))
        self.options = replace(options, by=self.by, fixed=as_list(options.fixed))
        self.kind: Literal["Prior", "Posterior"] = "Prior" if asked.is_prior else "Posterior"
        if options.is_of_expression:
            self._of_expression = ExpressionCheck(asked, self.options)
            self.comparison = self._of_expression.compare()
            self.table, self.notes = _expression_table(self.comparison), self.comparison.notes
            self.cautions = self.comparison.cautions
        else:
            self.comparison, self.cautions = None, self._vet()
            self.table = _outcome_table(self._compared, list(self.by))
            self.notes = [*self.replication.notes, *self.cautions]
            if RESIDUAL in self.table.index.get_level_values("statistic"):
                self.notes.append(_RESIDUAL_NOTE)

    @property
    def history(self) -> str:
        """What the states followed, if the model has any."""
        is_lagged = self.comparison and self._of_expression.reads_history
        if not (self.asked.spec.remembered or is_lagged):
            return ""
        return "free-running" if self.options.free else "given the observed history"

    @property
    def heading(self) -> str:
        """What was simulated, and how many times."""
        what = f"{self.kind} predictive check"
        if self.comparison:
            what += f" of {self.comparison.text}"
            what += f" where {self.options.where}" if self.options.where else ""
            draws = len(self.comparison.drawn)
        else:
            draws = self.replication.asked.posterior.shape[1]
        history = f", {self.history}" if self.history else ""
        return f"{what}{history}: {counted(draws, 'replicate')}, 95% intervals"

    @cached_property
    def replication(self) -> Replication:
        """Each outcome as observed and replicated. It is not part of the stable interface."""
        asked, options = replace(self.asked, rng=copy.deepcopy(self.asked.rng)), self.options
        roots = self._of_expression.roots if self.comparison else self._roots()
        fixed = fixed_in_simulation(asked, options.fixed, roots, free=options.free)
        return replicate(asked, outcome=options.outcome, free=options.free, fixed=fixed)

    @cached_property
    def _compared(self) -> list[_Compared]:
        by = list(self.by)
        return [*_margins(self.replication, by), *_correlations(self.replication, by)]

    def _roots(self) -> list[ex.Expr]:
        return [read_by(self.asked, name) or ex.Column(name) for name in self.by]

    def _vet(self) -> list[str]:
        """Refuses to split by a column that follows from an outcome. Gives notes on others."""
        compiled, fixed = self.asked.compiled, as_list(self.options.fixed)
        simulated = simulated_columns(compiled.spec, fixed)
        return vet_recorded(
            compiled.with_table(), self._roots(), simulated, fixed, free=self.options.free
        )

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each replicate, and a column for each row of `table`."""
        if self.comparison:
            values = self.comparison.drawn.reshape(len(self.comparison.drawn), -1)
        else:
            values = _replicated_values(self._compared)
        return pd.DataFrame(values, columns=self.table.index).rename_axis("draw")

    @cached_property
    def replicated(self) -> xr.Dataset:
        """Each outcome's replicates as (draw, row), and missing on rows that are not scored."""
        if self.comparison:
            drawn = self._of_expression.responses()
        else:
            drawn = _scored_responses(self.replication)
        asked, owners = self.asked, self.asked.spec.column_owners
        found = dict(as_recorded(asked, owners[column], column, x) for column, x in drawn.items())
        variables = {name: (("draw", "row"), values) for name, values in found.items()}
        return xr.Dataset(variables, {"row": row_labels(asked.frame)})


def comparison_of(check: PredictiveCheck, statistic: Statistics) -> Comparison:
    """Its own. A check of the outcomes has none, and gives that of this statistic."""
    options = replace(check.options, statistic=statistic)
    return check.comparison or ExpressionCheck(check.asked, options).compare()


def under_priors(check: PredictiveCheck) -> PredictiveCheck:
    """The same check, with draws from the priors."""
    asked, options = check.asked, check.options
    if asked.is_prior:
        raise StangenError(
            "This is a check of the priors already.", fix="Leave out with_prior=, or check a fit."
        )
    prior = prior_rows(asked.compiled, asked.frame, None, draws=options.draws, seed=options.seed)
    return PredictiveCheck(prior, options)


def _scored_responses(replication: Replication) -> dict[str, Array]:
    found = {}
    for rows in replication.outcomes.values():
        drawn = (rows.drawn.values, rows.drawn.decisions)
        for column, values in zip(rows.outcome.columns, drawn, strict=False):
            assert values is not None
            found[column] = values[:, replication.first]
        for column in replication.asked.spec.outcome(rows.outcome.name).cbind:
            drawn_too = np.where(rows.weights > 0, replication.drawn[column], np.nan)
            found.setdefault(column, drawn_too[:, replication.first])
    return found


def _expression_table(comparison: Comparison) -> pd.DataFrame:
    names = [statistic.name for statistic in comparison.statistics]
    keys = [(*cell, name) for cell in comparison.cells for name in names]
    index: pd.Index = pd.Index(names, name="statistic")
    if comparison.levels:
        index = pd.MultiIndex.from_tuples(keys, names=[*comparison.levels, "statistic"])
    drawn = comparison.drawn.reshape(-1, len(keys))
    found = _replicated_columns(drawn)
    if comparison.observed is not None and comparison.rows is not None:
        observed = comparison.observed.reshape(-1, len(keys))
        lower, median, upper = interval(observed, PROB)
        ends = {"observed_lower": lower, "observed_upper": upper} if comparison.varies else {}
        found = {"observed": median, **ends, **found, "p_above": _share_above(observed, drawn)}
        found["rows"] = np.repeat(np.median(comparison.rows, axis=0), len(names))
    return pd.DataFrame(found | {"replicates": (~np.isnan(drawn)).sum(axis=0)}, index)


@np.errstate(all="ignore")
def _share_above(observed: Array, drawn: Array) -> Array:
    """Along the first axis, of the replicates in which both have a value. Ties count half."""
    is_defined = ~np.isnan(observed) & ~np.isnan(drawn)
    above = np.where(np.isclose(drawn, observed, rtol=1e-12, atol=0), 0.5, drawn > observed)
    return np.asarray((above * is_defined).sum(axis=0) / is_defined.sum(axis=0))


def _outcome_table(compared: list[_Compared], by: list[str]) -> pd.DataFrame:
    index = pd.MultiIndex.from_tuples(
        [key for key, _, _ in compared], names=["outcome", ":".join(by), "statistic"]
    )
    table = pd.DataFrame(_columns(compared), index)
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
    """How outcomes go together, which no statistic of one outcome tests."""
    levels: dict[str, Members] = {}
    for pair in checked_pairs(replication):
        levels = levels or pair_levels(replication, by)
        parts = pair.split(levels)
        for (level, part), kind in itertools.product(parts.items(), pair.kinds):
            yield (pair.name, level, kind), *part.correlations(kind)
        if len(parts) > 1:
            kind = pair.kinds[-1]
            yield (pair.name, "(all)", f"sd of {kind}s"), *spread(parts.values(), kind)


def _replicated_values(compared: list[_Compared]) -> Array:
    return np.column_stack(np.broadcast_arrays(*(x for _, _, x in compared)))


def _columns(compared: list[_Compared]) -> dict[str, Array]:
    drawn = _replicated_values(compared)
    observed = np.full(drawn.shape, np.nan)
    for place, (_, values, _) in enumerate(compared):
        observed[:, place] = np.nan if values is None else values
    seen, share = interval(observed, PROB)[1], _share_above(observed, drawn)
    return {"observed": seen, **_replicated_columns(drawn), "p_above": share}


def _replicated_columns(drawn: Array) -> dict[str, Array]:
    lower, median, upper = interval(drawn, PROB)
    return {"median": median, "lower": lower, "upper": upper}
