"""A fitted model, and the questions that it answers."""

import html
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from stangen import predicting
from stangen.errors import StangenError, counted
from stangen.evaluate.levels import level_values
from stangen.evaluate.likelihood import group_log_joint
from stangen.ir import expressions as ex
from stangen.ir.spec import Outcome
from stangen.ir.writing import label
from stangen.predicting import Question, choice
from stangen.results import labelled, summaries
from stangen.results.diagnostics import Diagnostics, diagnose
from stangen.results.posterior import Posterior
from stangen.sampling import Run

if TYPE_CHECKING:
    from stangen.model import Model


class Fit:
    """What `Model.fit` and `stangen.load` give. `print(fit)` shows the summary and any problems."""

    def __init__(self, model: "Model", posterior: Posterior, run: Run) -> None:
        self.model, self.posterior, self.run = model, posterior, run

    def summary(self, *, prob: float = 0.95, groups: bool = False) -> pd.DataFrame:
        """By result name: mean, sd, the central interval, ess_bulk, ess_tail and r_hat.

        With `groups`, each level's deviations too.
        """
        return summaries.summarize(*self.posterior.table(groups=groups), prob)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        return diagnose(self.posterior, self.run.settings, self.model.parameterization)

    @cached_property
    def idata(self) -> Any:
        """The draws, as the installed ArviZ takes them: `az.plot_trace(fit.idata)`."""
        return labelled.to_idata(labelled.posterior_groups(self.posterior))

    def thinned(self, draws: int) -> "Fit":
        """The fit with at most this many draws a chain, evenly spaced: for quick predictions."""
        if not isinstance(draws, int) or draws < 1:
            raise StangenError(f"draws cannot be {draws!r}.", fix="Give a whole number, 1 or more.")
        posterior, stride = self.posterior, -(-self.posterior.shape[1] // draws)
        kept = (
            {name: x[:, ::stride] for name, x in part.items()}
            for part in (posterior.draws, posterior.stats)
        )
        return Fit(self.model, replace(posterior, draws=next(kept), stats=next(kept)), self.run)

    def _remarks(self) -> list[str]:
        typical = labelled.typical_notes(self.posterior.layout)
        return [
            *(f"{name} is {note}." for name, note in typical.items()),
            *self.model.notes,
            str(self.diagnostics),
        ]

    def _heading(self) -> str:
        (chains, draws), spec = self.posterior.shape, self.model.compiled.spec
        outcomes = ", ".join(
            f"{o.name} ({'mixture' if len(o.components) > 1 else o.family.name}"
            + (f"; {_success_level(o)} is 1)" if _success_level(o) else ")")
            for o in spec.scored
        )
        return f"{outcomes}: {counted(len(self.model.data), 'row')}, {counted(chains, 'chain')} of {draws:,} draws, 95% intervals"

    def __str__(self) -> str:
        table = summaries.as_text(self.summary()).to_string()
        return "\n\n".join([self._heading(), table, "\n".join(self._remarks())])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        heading, *remarks = (
            f"<p>{html.escape(text)}</p>" for text in [self._heading(), *self._remarks()]
        )
        return "".join([heading, summaries.as_text(self.summary()).to_html(), *remarks])

    def coefficients(self, group: str, *, prob: float = 0.95) -> pd.DataFrame:
        """Each level's own values, by (level, parameter): mean, sd and interval.

        Named parameters are on their natural scale; a formula's coefficients on its link scale.

        >>> fit.coefficients("agent")["mean"].unstack()
        """
        compiled = self.model.compiled
        groups = {known.name: known for known in compiled.spec.groups}
        if not groups:
            raise StangenError("The model has no groups.", fix="Use fit.summary().")
        chosen = groups[choice(group, "The group", groups)]
        values = level_values(
            compiled.layout, compiled.with_table().rows, chosen, self.posterior.values
        )
        levels = labelled.level_coordinate(compiled.layout, chosen)
        index = pd.MultiIndex.from_product([levels, list(values)], names=[group, "parameter"])
        return summaries.estimates(
            np.stack(list(values.values()), axis=-1).reshape(-1, len(index)), index, prob
        )

    def question(
        self, data: object, roots: Iterable[ex.Expr], *, groups: str = "known", seed: int | None = 1
    ) -> Question:
        """Rows bound for some of the compiler's expressions. Not part of the stable interface."""
        return predicting.ask(
            self.model.compiled,
            self.posterior,
            self.model.data,
            data,
            roots,
            groups=groups,
            seed=seed,
        )

    def outcomes(self, name: str | None = None) -> list[Outcome]:
        """The fitted outcomes, or the one of that name. Not part of the stable interface."""
        scored = {outcome.name: outcome for outcome in self.model.compiled.spec.scored}
        return (
            list(scored.values()) if name is None else [scored[choice(name, "The outcome", scored)]]
        )

    def predict(
        self,
        new_data: object = None,
        *,
        kind: str = "mean",
        seed: int | None = 1,
        groups: str = "known",
        outcome: str | None = None,
        free: bool = False,
        fixed: str | Iterable[str] | None = None,
    ) -> xr.DataArray | xr.Dataset:
        """Draws for each row, as (chain, draw, row); a Dataset if there are several outcomes.

        `kind` is "mean", "response" (a new observation) or "linear" (the link scale). With
        `groups="known"` a fitted level has its own effects and an unseen one is drawn from the
        population; "new" draws them all, and "none" leaves them out. States follow the rows'
        observed outcomes, or with `free` the simulated ones.

        >>> fit.predict({"Days": [10], "Subject": [308]}).mean(["chain", "draw"])
        """
        choice(kind, "kind", ("mean", "response", "linear"))
        spec, wanted = self.model.compiled.spec, self.outcomes(outcome)
        needed = wanted if kind != "response" else spec.outcomes if free else spec.scored
        question = self.question(
            new_data, (e for o in needed for e in o.inputs), groups=groups, seed=seed
        )
        found = predicting.predict(question, wanted, kind, free=free, fixed=fixed)
        return (
            found[outcome]
            if outcome in found
            else xr.Dataset(found)
            if len(found) > 1
            else found.popitem()[1]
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
        """Draws of any expression of the model's names and results, as (chain, draw, row).

        With `by`, one value for each level of those columns. A quantity that no row changes has
        no row dimension.

        >>> fit.evaluate("reward - q[choice]")
        >>> fit.evaluate("log(3) / exp(b)", by="subject")
        """
        compiled = self.model.compiled
        expr = compiled.resolved.expression(expression, self.posterior.table(groups=False)[0])
        question = self.question(data, [expr], groups=groups, seed=seed)
        question.require_history([expr])
        values = question.map(lambda scope: scope.value(expr))
        levels = (
            {f"{expr.axis}_level": list(compiled.spec.axes[expr.axis] or ())} if expr.axis else {}
        )
        if by is None and not (compiled.spec.columns([expr]) or values.shape[2] > 1 or levels):
            coordinates = labelled.sample_coordinates(self.posterior.shape)
            return xr.DataArray(values[..., 0], coordinates, tuple(coordinates), expression)
        result = question.labelled(values, expression, **levels)
        if by is None:
            return result
        return predicting.by_level(
            question, result, [by] if isinstance(by, str) else list(by), expression
        )

    def log_likelihood(self, new_data: object = None, *, seed: int | None = 1) -> xr.DataArray:
        """Each row's log-likelihood, as (chain, draw, row); 0 where nothing is scored."""
        question = self.question(new_data, self.model.compiled.spec.likelihood, seed=seed)
        return question.labelled(predicting.pointwise(question), "log_likelihood")

    def membership(self, outcome: str | None = None) -> pd.DataFrame:
        """For a mixture, each unit's probability of each family: a row's, or with `by` a level's."""
        mixtures = [o for o in self.outcomes(outcome) if len(o.components) > 1]
        if len(mixtures) != 1:
            raise StangenError(
                f"Membership needs one mixture, and there are {len(mixtures)}.",
                fix="Name its outcome.",
            )
        (mixture,), compiled = mixtures, self.model.compiled
        at = np.flatnonzero(compiled.with_table().counted[mixture.name])
        joint = self.question(None, ()).map(
            lambda scope: group_log_joint(scope.subset(at), mixture)[1]
        )
        shares = np.exp(joint - np.logaddexp.reduce(joint, axis=-1, keepdims=True)).mean(
            axis=(0, 1)
        )
        index = self.model.data.index[at]
        if mixture.by:
            index = pd.Index(
                labelled.level_coordinate(compiled.layout, mixture.by), name=mixture.by.name
            )
        columns = [f"{c.family.name}{place}" for place, c in enumerate(mixture.components, 1)]
        return pd.DataFrame(shares, index, columns)

    def hypothesis(self, *claims: str | Iterable[str], prob: float = 0.95) -> pd.DataFrame:
        """For each claim, its left side minus its right, and the probability that it holds.

        >>> fit.hypothesis("b_x > 0", "sd_subject__Intercept < sigma")
        """
        from stangen.workflow.hypotheses import hypothesis

        return hypothesis(self, *claims, prob=prob)

    def contrast(self, expression: str, *, between: str, **options: Any) -> pd.DataFrame:
        """How a quantity differs between the levels of a column. See `workflow.hypotheses`.

        >>> fit.contrast("log(3) / exp(b)", between="condition", groups="none")
        """
        from stangen.workflow.hypotheses import contrast

        return contrast(self, expression, between=between, **options)

    def loo(self, *, by: str | None = None) -> Any:
        """How well the model predicts a row that is left out, or with `by` a whole group."""
        from stangen.workflow.comparison import loo

        return loo(self, by=by)

    def check(
        self,
        *,
        outcome: str | None = None,
        free: bool = False,
        by: str | None = None,
        draws: int = 200,
        seed: int = 1,
        fixed: str | Iterable[str] | None = None,
    ) -> Any:
        """A posterior predictive check: the data beside what the fit simulates."""
        from stangen.workflow.checks import posterior_check

        return posterior_check(
            self, outcome=outcome, free=free, by=by, draws=draws, seed=seed, fixed=fixed
        )

    def report(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained HTML page: the model, summary, diagnostics and plots."""
        from stangen.workflow.report import write_report

        write_report(self, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one netCDF file, which `stangen.load` and `az.from_netcdf` open."""
        from stangen.saving import save

        save(self, path)


def _success_level(outcome: Outcome) -> str | None:
    """The level of a recoded binary outcome that counts as 1."""
    response = outcome.response
    return (
        label(response.levels[1])
        if isinstance(response, ex.Coded) and response.first == 0
        else None
    )
