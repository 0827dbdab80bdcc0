"""Model recovery: does the model that simulated the data win the comparison?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from stangen.analysis.cross_validation.comparison import require_comparable
from stangen.analysis.cross_validation.loo import estimate_loo
from stangen.analysis.cross_validation.units import Units
from stangen.analysis.options import Names, as_list, require_count
from stangen.batches.runner import Runner, StudyOptions, with_options_help
from stangen.batches.tasks import Key, Rows, Sampler, Task
from stangen.errors import StangenError, counted, require_known
from stangen.model import Model
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.identity import identity
from stangen.studies import inputs
from stangen.studies.results import Study
from stangen.studies.simulators import Simulator, check_values, on_simulated

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNDECIDED = "(failed)"


@dataclass(frozen=True, eq=False, repr=False)
class ModelRecovery(Study):
    """`table` has each candidate's elpd on each simulated table, and whether it was the best."""

    by: str | None
    name = "confusion"

    def summary(self) -> pd.DataFrame:
        """The confusion matrix: how often each model (column) won on each one's data (row).

        Returns
        -------
        pandas.DataFrame
            A table on which any fit failed has no winner, and is counted in a column of its own.

        Examples
        --------
        >>> study.summary()
        """
        names, table = list(self.fits["fitted"].unique()), self.table
        winners = table[table["best"]]
        counts = pd.crosstab(winners["simulated"], winners["fitted"])
        counts = counts.reindex(index=names, columns=names, fill_value=0)
        undecided = table["replication"].nunique() - counts.sum(axis=1)
        if undecided.any():
            counts[_UNDECIDED] = undecided
        return counts.rename_axis(index="simulated", columns="best")

    def plot(self) -> "Figure":
        """The confusion matrix, as shares of each row.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> study.plot().savefig("confusion.png")
        """
        from stangen.plots.studies import confusion

        return confusion(self.summary())

    def _tables(self) -> dict[str, pd.DataFrame]:
        summary = self.summary().rename(columns="best_{}".format).reset_index()
        return {"table": self.table, "summary": summary, "fits": self.fits}

    def _heading(self) -> str:
        tables = counted(self.fits["replication"].nunique(), "table")
        return f"Model recovery: {tables} from each model"

    def _remarks(self) -> list[str]:
        unit = f"level of '{self.by}'" if self.by else "row"
        remarks = [f"The best has the highest elpd, leaving out one {unit} at a time."]
        if doubtful := int((self.table["high_k"] > 0).sum()):
            remarks.append(f"A high Pareto k makes elpd unreliable in {counted(doubtful, 'fit')}.")
        return remarks


@with_options_help
def recover_models(
    models: Mapping[str, Model | str],
    data: object = None,
    *,
    values: Mapping[str, Mapping[str, Any]] | None = None,
    replications: int = 20,
    by: str | None = None,
    fixed: Names = None,
    levels: inputs.Levels = None,
    **options: Unpack[StudyOptions],
) -> ModelRecovery:
    """Simulates from each model, fits them all, and counts which one predicts best by LOO.

    Parameters
    ----------
    models
        Two or more models, or their texts, by name.
    data
        The table or the `stangen.design` to simulate on. By default, each model's own.
    values
        True values by model name: {"varying": {"bias": 0.5}}. The rest come from the priors.
    replications
        How many tables to simulate from each model.
    by
        A column whose levels are left out whole. By default, one row at a time is.
    fixed, levels
        As in `Model.simulate`.

    Returns
    -------
    ModelRecovery
        With `table`, `fits`, `summary()`, `plot()` and `save()`.

    Examples
    --------
    >>> stangen.recover_models({"same": "choice ~ bias", "varying": "choice ~ bias + (1|agent)"},
    ...                        stangen.design(agent=20, trial=60))
    """
    runner, replications = Runner(options), require_count(replications, "replications")
    given, kept = _read_values(models, values), as_list(fixed)
    built = {name: inputs.to_simulate(m, data, levels) for name, m in models.items()}
    simulators = {name: Simulator(built[name], given.get(name, {}), kept) for name in built}
    for simulator in simulators.values():
        check_values(simulator)
        table = simulator(runner.sampler.settings.seed)
        fittable = {name: on_simulated(m, table) for name, m in built.items()}
        require_comparable({name: Units(m.compiled, m.data, by) for name, m in fittable.items()})
    tasks = (
        Task(
            (source, replication, candidate),
            {"simulated": simulated, "replication": replication, "fitted": fitted},
            partial(_score, simulator, model, (source, replication), by),
        )
        for replication in range(1, replications + 1)
        for source, (simulated, simulator) in enumerate(simulators.items(), 1)
        for candidate, (fitted, model) in enumerate(built.items(), 1)
    )
    rivals = [(name, identity(model)) for name, model in built.items()]
    study = {"kind": "model recovery", "values": given, "by": by, "fixed": kept, "models": rivals}
    table, fits = runner.run(study, tasks, replications * len(built) ** 2)
    return runner.saved(ModelRecovery(_with_winners(table, len(built)), fits, by))


def _read_values(models: object, values: object) -> dict[str, Any]:
    if not isinstance(models, Mapping) or len(models) < 2:
        raise StangenError(
            "Model recovery needs a dict of two or more models.",
            fix='Name each: {"same": "y ~ 1", "varying": "y ~ 1 + (1|agent)"}',
        )
    if not isinstance(values, Mapping | None):
        fix = 'Give them by model: {"varying": {"bias": 0.5}}'
        raise StangenError(f"values= cannot be {values!r}.", fix=fix)
    cause = "True values are given by model, and none is named"
    require_known(values or {}, list(models), cause, "models")
    return dict(values or {})


def _score(
    simulator: Simulator, model: Model, key: Key, by: str | None, sampler: Sampler
) -> tuple[SampledModel, Rows]:
    data_seed, fit_seed = sampler.seeds(key)
    fit = sampler.fit(model.with_data(simulator(data_seed), keep_priors=True), fit_seed)
    loo = estimate_loo(fit, by=by, seed=fit_seed)
    return fit, [{"elpd": loo.elpd, "se": loo.se, "p_loo": loo.p_loo, "high_k": loo.high_k}]


def _with_winners(table: pd.DataFrame, candidates: int) -> pd.DataFrame:
    elpd = table.groupby(["simulated", "replication"])["elpd"]
    is_decided = elpd.transform("count") == candidates
    return table.assign(
        elpd_diff=(table["elpd"] - elpd.transform("max")).where(is_decided),
        best=is_decided & (elpd.rank(method="first", ascending=False) == 1),
    )
