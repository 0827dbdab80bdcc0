"""A fitted model, and the questions that it answers."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd
import xarray as xr

from stangen.analysis.arviz_groups import row_groups
from stangen.analysis.checks.options import CheckOptions
from stangen.analysis.checks.predictive_check import posterior_rows
from stangen.analysis.cross_validation.loo import Loo
from stangen.analysis.cross_validation.refitting import kfold, loo
from stangen.analysis.means.averaging import adjusted_means
from stangen.analysis.means.contrasts import contrast
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.means.r_squared import r_squared
from stangen.analysis.means.slopes import slopes
from stangen.analysis.options import require_count
from stangen.analysis.parameters.correlation_notes import correlation_notes, fisher_notes
from stangen.analysis.parameters.hypotheses import hypothesis
from stangen.analysis.parameters.levels import coefficients, membership
from stangen.analysis.predictions.evaluation import evaluate, log_likelihoods
from stangen.analysis.predictions.predict import predict
from stangen.analysis.result_tables import ResultTable
from stangen.batches.runner import StudyOptions, with_options_help
from stangen.files import outputs
from stangen.posterior import labelled, summaries
from stangen.posterior.draws import Posterior
from stangen.posterior.estimate_notes import summary_notes
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.sampling import Run, installed_versions
from stangen.posterior.saving import save
from stangen.present.printouts import Printout

if TYPE_CHECKING:
    from stangen.present.checks import Check


class Fit(SampledModel, Printout):
    """What `Model.fit` and `stangen.load` give. `print(fit)` shows the summary and any problems.

    Attributes
    ----------
    model
        The `Model` that was fitted.
    data
        Its table, as it was read.
    run
        The engine, the sampler's settings and the Stan program.
    versions
        Of stangen, Python and the main libraries, when the fit was made.
    """

    def __init__(
        self,
        model: Any,
        posterior: Posterior,
        run: Run,
        versions: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(model.compiled, model.data, posterior, run)
        self.model = model
        self.versions = dict(versions or installed_versions())

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.model, self.posterior, self.run, self.versions)

    def summary(self, *, prob: float = 0.95, groups: bool = False) -> pd.DataFrame:
        """Each parameter's estimate, and how well it was sampled.

        A formula's coefficients and sds are on its link scale, so those of `rescor` are no
        correlations. `means` and `contrast` give those. A parameter with a formula is given with
        its predictors at 0 or their reference, and the table prints that above itself.

        Parameters
        ----------
        prob
            The share of the posterior in each central interval.
        groups
            Adds each level's deviations from the population.

        Returns
        -------
        pandas.DataFrame
            By name: mean, sd, lower, upper, ess_bulk, ess_tail and r_hat.

        Examples
        --------
        >>> fit.summary(prob=0.9).loc["b_Days"]
        """
        notes = [*summary_notes(self.compiled.layout), *fisher_notes(self.compiled.spec)]
        return ResultTable.under(notes, summaries.summarize(self.posterior, prob, groups=groups))

    @cached_property
    def idata(self) -> Any:
        """The draws, as the installed ArviZ takes them: `az.plot_trace(fit.idata)`."""
        return labelled.to_idata(labelled.posterior_groups(self.posterior))

    def extend_idata(self, *, seed: int | None = 1) -> Any:
        """Adds log_likelihood, posterior_predictive and observed_data to `idata`.

        Parameters
        ----------
        seed
            Makes the predictions repeatable.

        Returns
        -------
        arviz.InferenceData or xarray.DataTree
            `idata` itself.

        Examples
        --------
        >>> az.loo(fit.extend_idata())
        """
        labelled.set_groups(self.idata, row_groups(self, seed=seed))
        return self.idata

    def thinned(self, draws: int) -> "Fit":
        """The fit with fewer draws, evenly spaced: for quick predictions.

        Parameters
        ----------
        draws
            The most that a chain keeps.

        Returns
        -------
        Fit

        Examples
        --------
        >>> fit.thinned(100).predict(new_data)
        """
        posterior = self.posterior.thinned(require_count(draws, "draws"))
        return Fit(self.model, posterior, self.run, self.versions)

    def _printed(self) -> tuple[str, pd.DataFrame, list[str]]:
        meanings = summary_notes(self.compiled.layout)
        remarks = [*meanings, *correlation_notes(self), *self.model.notes, str(self.diagnostics)]
        heading = summaries.heading(self.posterior, len(self.data))
        return heading, summaries.as_text(self.summary()), remarks

    def coefficients(self, group: str, *, prob: float = 0.95) -> pd.DataFrame:
        """Each level's own values.

        Named parameters are on their natural scale, and a formula's coefficients on its link scale.
        Predictors that vary within a level are at 0 or their reference, and a warning names them.
        `means(name, by=group)` averages each level's own rows instead.

        Parameters
        ----------
        group
            What follows the bar, such as "subject" or "school:class".
        prob
            The share of the posterior in each central interval.

        Returns
        -------
        pandas.DataFrame
            By level and parameter: mean, sd, lower and upper.

        Examples
        --------
        >>> fit.coefficients("agent")["mean"].unstack()
        """
        return coefficients(self, group, prob)

    def predict(
        self,
        new_data: object = None,
        *,
        kind: str = "mean",
        outcome: str | None = None,
        at: Mapping[str, Any] | None = None,
        groups: str = "known",
        free: bool = False,
        fixed: str | Iterable[str] | None = None,
        summary: bool = False,
        prob: float = 0.95,
        seed: int | None = 1,
    ) -> Any:
        """Each row's mean, new observation or linear predictor.

        Parameters
        ----------
        new_data
            The rows, in any form that `Model` takes. By default, the fitted ones.
        kind
            "mean", "response" (a new observation) or "linear" (the link scale).
        outcome
            One of several outcomes. For `log(rt) ~ x`, means and responses are of rt, and
            "log(rt)" gives them in log units. The column of a `dec()` gives its probabilities.
        at
            Columns or states, each with the value to hold it at on every row. A list of values
            adds a dimension, or with `summary` repeats the rows for each.
        groups
            "known" gives a fitted level its own effects, and draws an unseen one from the
            population. "new" draws them all, and "none" leaves them out.
        free
            For responses: states follow the simulated outcomes, and not the rows' recorded ones.
        fixed
            With `free`, the columns to keep as recorded.
        summary
            Summarize the draws, a part of the rows at a time, so that a long table fits in memory.
        prob
            With `summary`, the share of the draws in each central interval.
        seed
            Makes what is drawn repeatable.

        Returns
        -------
        xarray.DataArray, xarray.Dataset or pandas.DataFrame
            Draws as (chain, draw, row), in a Dataset if there are several outcomes. With
            `summary`, the rows with the columns y_mean, y_sd, y_lower and y_upper for an outcome
            y, or y[level]_share for responses that are text. Responses of a race, a wald or an lba
            have y_median and y_missed in place of the mean and sd.

        Examples
        --------
        >>> fit.predict({"Days": [10], "Subject": [308]}, summary=True)
        """
        return predict(
            self,
            new_data,
            kind=kind,
            seed=seed,
            groups=groups,
            outcome=outcome,
            free=free,
            fixed=fixed,
            at=at,
            summary=summary,
            prob=prob,
        )

    def evaluate(
        self,
        expression: str,
        data: object = None,
        *,
        by: str | Sequence[str] | None = None,
        groups: str = "known",
        seed: int | None = 1,
    ) -> xr.DataArray:
        """Draws of any expression, with the outcomes as recorded.

        Parameters
        ----------
        expression
            In the names of the model, of its columns and of the summary.
        data
            The rows, in any form that `Model` takes. By default, the fitted ones.
        by
            One or more columns, within whose levels the expression is constant.
        groups
            "known", "new" or "none", as in `predict`.
        seed
            Makes the effects of new groups repeatable.

        Returns
        -------
        xarray.DataArray
            (chain, draw, row), or with `by` (chain, draw, level). A quantity that no row
            changes has no row dimension.

        Examples
        --------
        >>> fit.evaluate("reward - q[choice]")
        >>> fit.evaluate("log(3) / exp(b)", by="subject")
        """
        return evaluate(self, expression, data, by=by, groups=groups, seed=seed)

    def log_likelihood(self, new_data: object = None, *, seed: int | None = 1) -> xr.DataArray:
        """Each row's log-likelihood, for each draw.

        Parameters
        ----------
        new_data
            The rows, in any form that `Model` takes. By default, the fitted ones.
        seed
            Makes the effects of unseen levels repeatable.

        Returns
        -------
        xarray.DataArray
            (chain, draw, row); 0 where nothing is scored.

        Examples
        --------
        >>> fit.log_likelihood(held_out).sum("row")
        """
        return log_likelihoods(self, new_data, seed)

    def membership(self, outcome: str | None = None) -> pd.DataFrame:
        """For a mixture, the posterior probability of each of its families.

        Parameters
        ----------
        outcome
            Which outcome, if several are mixtures.

        Returns
        -------
        pandas.DataFrame
            A column for each family, and a row for each scored row, or each level of the
            mixture's `by`. A Markov mixture's are given all rows, earlier and later, and also
            cover the rows whose outcome is missing.

        Examples
        --------
        >>> fit.membership().idxmax(axis=1)
        """
        return membership(self, outcome)

    def hypothesis(self, *claims: str | Iterable[str], prob: float = 0.95) -> pd.DataFrame:
        """How probable each of some claims about the parameters is.

        Parameters
        ----------
        *claims
            Comparisons in the summary's names, which `and`, `or` and `not` may join.
        prob
            The share of the posterior in each central interval.

        Returns
        -------
        pandas.DataFrame
            By claim: the mean, sd, lower and upper of its left side minus its right, the
            probability that it holds, and a note. An equality gets no probability. A parameter
            with a formula is as in the summary, and the note says where that is.

        Examples
        --------
        >>> fit.hypothesis("b_x > 0", "sd_subject__Intercept < sigma")
        """
        return hypothesis(self, *claims, prob=prob)

    def means(
        self,
        expression: str,
        *,
        between: str | Sequence[str] | None = None,
        levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        over: str = "rows",
        data: object = None,
        groups: str = "known",
        free: bool = False,
        fixed: str | Iterable[str] | None = None,
        summary: bool = True,
        prob: float = 0.95,
        seed: int | None = 1,
    ) -> Any:
        """Adjusted means: a quantity in each condition, with everything else held equal.

        Columns that are not set stay as recorded, but for predictors that the fitted table shows
        to be computed from one that is. A warning names those.

        Parameters
        ----------
        expression
            An outcome, parameter, definition or state, or any expression of them. One that holds
            an outcome stands for its expectation under the model, so "count == 0" is a probability.
        between
            One or more columns or states. Every row is set to each of their levels in turn.
        levels
            The values of `between`; for several columns, a dict of such lists. By default all
            the fitted ones, if there are at most 12.
        by
            One or more columns, within whose levels the rows are averaged apart.
        at
            Columns or states, each with the value to hold it at. A list gives a result for each.
        over
            "rows" averages the rows with their weights. "cells" counts each combination of
            factors once, with other numbers at their means.
        data
            The rows to average over. By default, the fitted ones.
        groups
            "known", "new" or "none", as in `predict`.
        free
            Outcomes that predict the expression or feed its states follow the model, which gives
            total effects. By default they stay as recorded.
        fixed
            Columns or outcomes to keep as recorded, where they would follow others or be refused.
        summary
            If False, gives the draws behind the table.
        prob
            The share of the posterior in each central interval.
        seed
            Makes new groups, and any expectation that is simulated, repeatable.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray
            Mean, sd, lower and upper for each condition, and for each level of an ordinal or
            nominal outcome. The table prints its scale, which is also `attrs["scale"]`.

        Examples
        --------
        >>> fit.means("rt", between="cond", at={"age": [20, 60]})
        """
        summaries.check_prob(prob)
        options = MeanOptions.among(locals())
        return adjusted_means(self, options).result(summary=summary, prob=prob)

    def contrast(
        self,
        expression: str,
        *,
        between: str | Sequence[str],
        compare: str = "difference",
        levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        over: str = "rows",
        data: object = None,
        groups: str = "known",
        free: bool = False,
        fixed: str | Iterable[str] | None = None,
        summary: bool = True,
        prob: float = 0.95,
        seed: int | None = 1,
    ) -> Any:
        """How the adjusted means of `means` differ between each two levels, draw by draw.

        Parameters
        ----------
        expression
            An outcome, parameter, definition or state, or any expression of them. One that holds
            an outcome stands for its expectation under the model, so "count == 0" is a probability.
        between
            The column or state to set. Two give the interaction: a difference of differences, or
            a ratio of ratios.
        compare
            "difference"; "ratio", of means that keep one sign; or "odds_ratio", of probabilities.
        levels
            The values of `between`; for several columns, a dict of such lists. By default all
            the fitted ones, if there are at most 12.
        by
            One or more columns, within whose levels the rows are averaged apart.
        at
            Columns or states, each with the value to hold it at. A list gives a result for each.
        over
            "rows" averages the rows with their weights. "cells" counts each combination of
            factors once, with other numbers at their means.
        data
            The rows to average over. By default, the fitted ones.
        groups
            "known", "new" or "none", as in `predict`.
        free
            Outcomes that predict the expression or feed its states follow the model, which gives
            total effects. By default they stay as recorded.
        fixed
            Columns or outcomes to keep as recorded, where they would follow others or be refused.
        summary
            If False, gives the draws behind the table.
        prob
            The share of the posterior in each central interval.
        seed
            Makes new groups, and any expectation that is simulated, repeatable.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray
            For each pair of levels: mean, sd, lower and upper, and the probability that a
            difference is above 0, or a ratio above 1. The table prints its scale.

        Examples
        --------
        >>> fit.contrast("rt", between="cond", compare="ratio")
        >>> fit.contrast("log(3) / exp(b)", between=["cond", "block"], groups="none")
        """
        summaries.check_prob(prob)
        options = MeanOptions.among(locals())
        return contrast(self, options, compare).result(summary=summary, prob=prob)

    def slopes(
        self,
        expression: str,
        *,
        of: str,
        between: str | Sequence[str] | None = None,
        levels: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
        by: str | Sequence[str] | None = None,
        at: Mapping[str, Any] | None = None,
        over: str = "rows",
        data: object = None,
        groups: str = "known",
        free: bool = False,
        fixed: str | Iterable[str] | None = None,
        summary: bool = True,
        prob: float = 0.95,
        seed: int | None = 1,
    ) -> Any:
        """The average derivative of a quantity's mean along a column or a state.

        Parameters
        ----------
        expression
            An outcome, parameter, definition or state, or any expression of them. One that holds
            an outcome stands for its expectation under the model, so "count == 0" is a probability.
        of
            A column of numbers, or a state. The slope is for one of its own units.
        between
            One or more columns or states. Every row is set to each of their levels in turn.
        levels
            The values of `between`; for several columns, a dict of such lists. By default all
            the fitted ones, if there are at most 12.
        by
            One or more columns, within whose levels the rows are averaged apart.
        at
            Columns or states, each with the value to hold it at. A list gives a result for each.
        over
            "rows" averages the rows with their weights. "cells" counts each combination of
            factors once, with other numbers at their means.
        data
            The rows to average over. By default, the fitted ones.
        groups
            "known", "new" or "none", as in `predict`.
        free
            Outcomes that predict the expression or feed its states follow the model, which gives
            total effects. By default they stay as recorded.
        fixed
            Columns or outcomes to keep as recorded, where they would follow others or be refused.
        summary
            If False, gives the draws behind the table.
        prob
            The share of the posterior in each central interval.
        seed
            Makes new groups, and any expectation that is simulated, repeatable.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray
            Mean, sd, lower and upper, and the probability that the slope is above 0. The table
            prints its scale.

        Examples
        --------
        >>> fit.slopes("rt", of="age", between="cond")
        """
        summaries.check_prob(prob)
        options = MeanOptions.among(locals())
        return slopes(self, options, of).result(summary=summary, prob=prob)

    def r2(
        self,
        outcome: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
        summary: bool = True,
        prob: float = 0.95,
        seed: int | None = 1,
    ) -> Any:
        """Bayesian R²: the variance of the rows' means, over that plus the residual variance.

        It is of the left side as written, such as log(rt), and of the proportion where there are
        trials. Group effects count as explained. Ordinal, nominal and circular outcomes have none.

        Parameters
        ----------
        outcome
            One of several outcomes. By default, each that has an R².
        by
            One or more columns, each of whose levels gets its own.
        summary
            If False, gives the draws behind the table.
        prob
            The share of the posterior in each central interval.
        seed
            Makes a variance that is simulated repeatable.

        Returns
        -------
        pandas.DataFrame or xarray.DataArray
            By outcome: mean, sd, lower and upper.

        Examples
        --------
        >>> fit.r2()
        """
        summaries.check_prob(prob)
        return r_squared(self, outcome, by, seed).result(summary=summary, prob=prob)

    @with_options_help
    def loo(
        self, *, by: str | None = None, refit: bool = False, **options: Unpack[StudyOptions]
    ) -> Loo:
        """How well the model predicts data that is left out, estimated by PSIS.

        Parameters
        ----------
        by
            A column, or several as "subject:block", whose levels are left out whole. By
            default, one row at a time.
        refit
            Fit again without each unit whose Pareto k is too high, and score it exactly. The
            other parameters are for those fits, which by default are sampled as this one was.
            `seed` also makes the integration over left-out levels' effects repeatable.

        Returns
        -------
        Loo
            With `elpd`, `se` and `pointwise`. A warning names the units whose estimate is
            unreliable.

        Examples
        --------
        >>> fit.loo(by="subject").elpd
        >>> fit.loo(refit=True)
        """
        return loo(self, by, refit, options)

    @with_options_help
    def kfold(
        self, k: int | None = None, *, by: str | None = None, **options: Unpack[StudyOptions]
    ) -> Loo:
        """How well the model predicts each of k folds of the data, when fitted to the others.

        Parameters
        ----------
        k
            The number of folds: by default 10, or one for each unit if there are fewer. The folds
            depend only on `seed` and the units. The fits are by default sampled as this one was.
        by
            A column, or several as "subject:block", whose levels go into the folds whole. By
            default, rows do.

        Returns
        -------
        Loo
            With `elpd`, `se`, `pointwise` and each refit's diagnostics in `fits`.
            `stangen.compare` takes it.

        Examples
        --------
        >>> fit.kfold(k=10, by="subject", output="folds").elpd
        """
        return kfold(self, k, by, options)

    def check(
        self,
        expression: str | None = None,
        *,
        statistic: str | float | Iterable[str | float] | None = None,
        by: str | Iterable[str] | None = None,
        bins: int | None = None,
        where: str | None = None,
        outcome: str | None = None,
        free: bool = False,
        fixed: str | Iterable[str] | None = None,
        draws: int = 200,
        seed: int = 1,
    ) -> "Check":
        """A posterior predictive check: the data beside what the fit simulates.

        Parameters
        ----------
        expression
            What to compare, in the names of the model, of its columns and of the summary. By
            default each outcome, by the statistics that suit its family.
        statistic
            One or more of "mean" (the default), "sd", "variance", "median", "min", "max", "sum",
            "count", and numbers between 0 and 1 for quantiles.
        by
            One or more columns, outcomes, states, definitions or expressions. Each combination
            of their levels is checked apart, and each replicate is split by its own values.
        bins
            Cuts each number in `by` into this many equally full bins, but for the model's groups.
            By default, only fractions with more than 12 values are cut, into four.
        where
            A condition that says which rows count, such as "rt < 2".
        outcome
            The one outcome to check. With an expression of several, the one whose weights count.
        free
            States follow the simulated outcomes, and not the observed history.
        fixed
            Columns to keep as recorded, though they seem to follow from an outcome. With `free`,
            also outcomes.
        draws
            How many data sets to simulate, each from one posterior draw.
        seed
            Makes the simulations repeatable.

        Returns
        -------
        Check
            Print it, or use its `table` of statistics, their `draws`, its `replicated` outcomes
            or `plot()`.

        Examples
        --------
        >>> fit.check(by="condition").plot()
        >>> fit.check("choice == last", by="won", where="last != -9", free=True)
        >>> fit.check("rt", statistic=[0.1, 0.5, 0.9], by=["correct", "condition"])
        """
        from stangen.present.checks import Check

        options = CheckOptions(
            expression=expression,
            statistic=statistic,
            by=by,
            bins=bins,
            where=where,
            outcome=outcome,
            free=free,
            fixed=fixed,
            draws=draws,
            seed=seed,
        )
        return Check(posterior_rows(self, options), options)

    def report(
        self, path: str | os.PathLike[str], *, add: Mapping[str, object] | None = None
    ) -> None:
        """Writes one self-contained HTML page: the model, summary, diagnostics and plots.

        Parameters
        ----------
        path
            The file. It is written whole or not at all, and never over the model's data.
        add
            Your own results, by heading. Each is a table, a matplotlib figure, a check or other
            result that stangen prints, a paragraph of text, the `Path` of a .csv, .tsv or .png
            file, or a list of those.

        Examples
        --------
        >>> fit.report("report.html", add={"Stay probabilities": fit.check("choice == last")})
        """
        from stangen.present.additions import added_files
        from stangen.present.report import write_report

        outputs.check_output(path, outputs.REPORT, [*self.model.data_files, *added_files(add)])
        write_report(self, self.versions, path, add)

    def save(
        self, path: str | os.PathLike[str], *, keep: str | Iterable[str] | None = None
    ) -> None:
        """Writes one netCDF file, which `stangen.load` and `az.from_netcdf` open.

        Parameters
        ----------
        path
            The file. It is written whole or not at all, and never over the model's data.
        keep
            Columns to save besides those that the model uses. "index" is an index without a
            name, and "*" is everything. By default none, but a fit that was loaded keeps all that
            it came with.

        Examples
        --------
        >>> fit.save("fit.nc", keep=["site"])
        """
        outputs.check_output(path, outputs.FIT, self.model.data_files)
        save(self, self.run, self.versions, path, keep)
