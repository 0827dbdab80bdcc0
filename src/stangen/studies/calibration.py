"""Simulation-based calibration: a value drawn from the prior ranks uniformly in its posterior."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from stangen.analysis.options import Names, as_list, require_count
from stangen.batches.runner import Runner, StudyOptions, with_options_help
from stangen.batches.tasks import Key, Rows, Sampler, Task
from stangen.errors import StangenError, counted, listing
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.terms import term_text
from stangen.model import Model
from stangen.numeric.chunking import total_log_likelihood
from stangen.posterior.draws import typical_predictors
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.identity import identity, table_digest
from stangen.studies import inputs, uniformity
from stangen.studies.measures import population_draws, true_values
from stangen.studies.results import Study
from stangen.studies.simulators import Simulator, check_values, on_simulated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KEPT_DRAWS = 99
"""A fit is thinned to these, which are close to independent if it has converged."""
_RANKS = _KEPT_DRAWS + 1


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Study):
    """`table` has each quantity's truth, and its rank from 0 to 99, in each replication."""

    alpha: float
    name = "calibration"

    def _ranks(self) -> dict[str, Array]:
        by_name = self.table.groupby("parameter", sort=False)["rank"]
        return {str(name): ranks.to_numpy(int) for name, ranks in by_name}

    def summary(self) -> pd.DataFrame:
        """Each quantity's mean rank as a share, and its test of uniformity.

        Returns
        -------
        pandas.DataFrame
            `p_adjusted` is the p-value times the number of quantities (Bonferroni).

        Examples
        --------
        >>> study.summary()
        """
        ranks = self._ranks()
        rows = [
            (len(x), x.mean() / _KEPT_DRAWS, uniformity.p_value(x, _RANKS)) for x in ranks.values()
        ]
        index = pd.Index(list(ranks), name="parameter")
        table = pd.DataFrame(rows, index, ["ranks", "mean_rank", "p_value"])
        adjusted = (table["p_value"] * len(table)).clip(upper=1)
        return table.assign(p_adjusted=adjusted, passed=adjusted > self.alpha)

    @property
    def passed(self) -> bool:
        """A correct model and sampler fail at most a share `alpha` of the time."""
        return bool(self.summary()["passed"].all())

    def plot(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Each ECDF of ranks less the uniform one. A quantity fails if it leaves the band.

        Parameters
        ----------
        parameters
            The names of those to draw. By default, all.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> study.plot(["bias", "log_likelihood"])
        """
        from stangen.plots.studies import calibration

        ranks, shares, curves = self._ranks(), np.arange(1, _RANKS) / _RANKS, []
        counts = {len(x) for x in ranks.values()}
        bands = {n: uniformity.band(n, _RANKS, self.alpha / len(ranks)) for n in counts}
        for name in self._rows_of(parameters)["parameter"].unique():
            x = ranks[name]
            lines = (uniformity.cumulative_counts(x, _RANKS), *bands[len(x)])
            observed, lower, upper = (line / len(x) - shares for line in lines)
            curve = {"rank": shares, "difference": observed, "lower": lower, "upper": upper}
            curves.append(pd.DataFrame({"parameter": name, **curve}))
        return calibration(pd.concat(curves))

    def _heading(self) -> str:
        return f"Simulation-based calibration: {counted(len(self.fits), 'replication')}"

    def _remarks(self) -> list[str]:
        summary, level = self.summary(), f"at the {100 * self.alpha:g}% level over all quantities"
        if failing := list(summary.index[~summary["passed"]]):
            remarks = [
                f"Failed: the ranks of {listing(failing)} are not uniform, {level}. The simulator "
                "and the model disagree, or the sampler misses part of the posterior."
            ]
            if (ess := self.fits["min_ess"].median()) < _KEPT_DRAWS:
                remarks.append(
                    f"A typical fit has only {ess:.0f} effective draws, and ranks are taken among "
                    f"{_KEPT_DRAWS}. That alone can fail a correct model: use more draws."
                )
            return remarks
        return [f"Passed: no ranks depart from uniform, {level}."]


@with_options_help
def calibrate(
    model: Model | str,
    data: object = None,
    *,
    replications: int = 200,
    simulator: Model | str | Callable[[int], pd.DataFrame] | None = None,
    alpha: float = 0.05,
    fixed: Names = None,
    levels: inputs.Levels = None,
    **options: Unpack[StudyOptions],
) -> Calibration:
    """Draws values from the priors, simulates, fits, and tests that their ranks are uniform.

    It ranks every population parameter, one member's deviation for each group effect, and the
    log-likelihood.

    Parameters
    ----------
    model, data
        A model, or its text with a table or a `stangen.design`. `data` replaces a model's own.
    replications
        How many tables to simulate and fit.
    simulator
        In place of the model's own: another model, or a function from a seed to a table with the
        true values in `.attrs["truth"]`. A function is called in this process.
    alpha
        The most chance that a correct model fails.
    fixed, levels
        As in `Model.simulate`.

    Returns
    -------
    Calibration
        With `passed`, `table`, `fits`, `summary()`, `plot()` and `save()`.

    Examples
    --------
    >>> stangen.calibrate("choice ~ bias + (1|agent)", stangen.design(agent=8, trial=20)).passed
    """
    runner, replications = Runner(options), require_count(replications, "replications")
    _check(runner.sampler, alpha)
    model, kept = inputs.to_simulate(model, data, levels), as_list(fixed)
    _refuse_moving_priors(model, kept)
    if callable(simulator):
        simulate = simulator
    else:
        source = model if simulator is None else inputs.to_simulate(simulator, model.data)
        simulate = Simulator(source, {}, kept)
        check_values(simulate)

    def task(replication: int) -> Task:
        key = (replication,)
        # A user's function may not pickle, so its table travels in its place.
        drawn = _table(simulate, runner.sampler, key) if callable(simulator) else simulate
        work = partial(_rank_once, model, drawn, key)
        return Task(key, {"replication": replication}, work)

    first = _table(simulate, runner.sampler, (1,))
    on_simulated(model, first)
    study = {"kind": "calibration", **identity(model), "fixed": kept}
    if isinstance(simulate, Simulator):
        study["simulator"] = identity(simulate.model)
    else:
        study["simulator"] = [table_digest(first), repr(first.attrs["truth"])]
    tasks = map(task, range(1, replications + 1))
    return runner.saved(Calibration(*runner.run(study, tasks, replications), alpha))


def _refuse_moving_priors(model: Model, fixed: Sequence[str]) -> None:
    """Values would be drawn from one prior, and each table fitted under another."""
    spec, layout = model.compiled.spec, model.compiled.layout
    drawn = spec.outcome_columns - {*fixed}
    priors = (p.prior for p in model.compiled.parameters.values() if p.prior)
    centered = {name for prior in priors if prior.source == "written" for name, _ in prior.shift}
    for (_, term), names in layout.coefficients.items():
        if centered & {*names} and drawn & {*spec.columns(factor.expr for factor in term)}:
            raise StangenError(
                f"A prior on Intercept is at the mean of {term_text(term)}, which would differ "
                "between simulated tables.",
                term[-1].expr.span,
                "Put the prior on the intercept as reported, which is for the predictors at zero.",
            )


def _check(sampler: Sampler, alpha: float) -> None:
    if not isinstance(alpha, float) or not 0 < alpha < 1:
        raise StangenError(f"alpha cannot be {alpha!r}.", fix="Give a share, such as 0.05.")
    if (total := sampler.settings.chains * sampler.settings.draws) < _KEPT_DRAWS:
        raise StangenError(
            f"Ranks are taken among {_KEPT_DRAWS} draws, and each fit would have {total}.",
            fix="Ask for more draws.",
        )


def _table(simulate: Callable[[int], pd.DataFrame], sampler: Sampler, key: Key) -> pd.DataFrame:
    table = simulate(sampler.seeds(key)[0])
    if not (isinstance(table, pd.DataFrame) and isinstance(table.attrs.get("truth"), Mapping)):
        raise StangenError(
            "The simulator must return a DataFrame that holds its true values.",
            fix='Set them before it returns: table.attrs["truth"] = {"bias": bias}',
        )
    return table


def _rank_once(
    model: Model, drawn: pd.DataFrame | Simulator, key: Key, sampler: Sampler
) -> tuple[SampledModel, Rows]:
    table = drawn if isinstance(drawn, pd.DataFrame) else _table(drawn, sampler, key)
    seed = sampler.seeds(key)[1]
    fit = sampler.fit(model.with_data(table, keep_priors=True), seed)
    rng = np.random.default_rng([seed, *key])
    truth = true_values(fit.compiled, table.attrs["truth"])
    rows = []
    for name, (true, draws) in _quantities(fit, truth, rng).items():
        rank = (draws < true).sum() + rng.integers((draws == true).sum() + 1)
        rows.append({"parameter": name, "truth": float(true), "rank": int(rank)})
    if not rows:
        raise StangenError(
            "The simulator gives a true value for none of the model's parameters.",
            fix=f"Name them as the model does: {listing(population_draws(fit))}.",
        )
    return fit, rows


def _quantities(
    fit: SampledModel, truth: Mapping[str, Array], rng: np.random.Generator
) -> dict[str, tuple[float, Array]]:
    """The true value and the thinned draws of whatever the simulator gave a truth for."""
    compiled, total = fit.compiled, int(np.prod(fit.posterior.shape))
    kept = np.arange(_KEPT_DRAWS) * total // _KEPT_DRAWS
    draws = {name: x[kept] for name, x in fit.posterior.values.items()}
    derived = [p for p in typical_predictors(compiled.layout) if p.intercept_name in truth]
    # A parameter has one rank on both of its scales, unless it follows from several intercepts.
    twice = {p.name for p in derived if not p.peers[1:]}
    names = [name for name in population_draws(fit) if name in truth and name not in twice]
    found = {name: (truth[name][0], draws[name]) for name in names}
    for group, effects in compiled.layout.effects.items():
        if (name := deviations_name(group)) in truth:
            # The members of one fit have dependent ranks, so only one of them counts.
            member = rng.integers(compiled.layout.group_size(group))
            found |= {
                f"{name}[{effect.label}]": (truth[name][0, member, k], draws[name][:, member, k])
                for k, effect in enumerate(effects)
            }
    if draws.keys() - {p.name for p in derived} <= truth.keys():
        # This one exposes a fit that ignores its data, which the parameters' own ranks do not.
        layout, rows = compiled.layout, compiled.observed().rows
        true = total_log_likelihood(layout, rows, truth)[0]
        found["log_likelihood"] = (true, total_log_likelihood(layout, rows, draws))
    return found
