"""How much the conclusions owe to the priors: by refitting, or by reweighting one fit."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from stangen.batches.runner import Runner, StudyOptions, with_options_help
from stangen.batches.tasks import Rows, Sampler, Task
from stangen.errors import StangenError, counted
from stangen.fitted import Fit
from stangen.frontend.priors.matching import match_priors
from stangen.frontend.priors.parameters import require_priors
from stangen.frontend.resolve.source import Source, parse_prior
from stangen.frontend.statements.targets import result_name
from stangen.frontend.syntax import tree
from stangen.ir.pairs import prior_target
from stangen.model import Model
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.identity import identity, table_digest
from stangen.posterior.summaries import check_prob
from stangen.studies import inputs
from stangen.studies.measures import estimate_rows, population_draws
from stangen.studies.power_scaling import PowerScaling, power_rows
from stangen.studies.results import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OWN = "(the model's own)"


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Study):
    """`table` has each parameter's posterior in each cell; cell 0 has the model's own priors.

    The columns `prior_NAME` hold the cell's priors. `shift` is the mean's distance from cell 0's,
    in cell 0's sds.
    """

    name = "sensitivity"

    def summary(self) -> pd.DataFrame:
        """Each posterior under the model's own priors, and the range of its mean over the grid.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter. `largest_shift` is in sds of the model's own posterior.

        Examples
        --------
        >>> study.summary()
        """
        is_own = self.table["cell"] == 0
        grid = self.table[~is_own].groupby("parameter", sort=False)
        own = self.table[is_own].set_index("parameter")[["mean", "sd"]]
        ranges = grid.agg(lowest_mean=("mean", "min"), highest_mean=("mean", "max"))
        largest = grid["shift"].agg(lambda x: x.max() if x.max() > -x.min() else x.min())
        return (
            own.reindex(self.table["parameter"].dropna().unique())
            .join(ranges)
            .assign(largest_shift=largest)
        )

    def plot(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Each posterior's mean and interval in every cell, and under the model's own priors.

        Parameters
        ----------
        parameters
            The names of those to draw. By default, all.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> study.plot("bias")
        """
        from stangen.plots.studies import sensitivity

        return sensitivity(self._rows_of(parameters))

    def _heading(self) -> str:
        return f"Sensitivity to {counted(len(self.fits) - 1, 'set')} of priors"

    def _remarks(self) -> list[str]:
        return ["mean and sd are under the model's own priors. A shift is in units of that sd."]


@with_options_help
def sensitivity(
    model: Fit | Model | str,
    data: object = None,
    *,
    priors: Mapping[str, str | Iterable[str]] | None = None,
    prob: float = 0.95,
    **options: Unpack[StudyOptions],
) -> Sensitivity | PowerScaling:
    """Refits under each combination of `priors`; or with none, power-scales a single fit.

    Parameters
    ----------
    model, data
        A fit, a model, or its text with a table. `data` replaces a model's own. Given a fit
        alone, nothing is sampled, and of the other parameters only `output` and `progress` apply.
    priors
        The priors to try, by name: a list, or one text in which braces list alternatives.
    prob
        With `priors`, the share of the posterior in each interval.

    Returns
    -------
    Sensitivity or PowerScaling
        With `table`, `fits`, `summary()`, `plot()` and `save()`.

    Examples
    --------
    >>> stangen.sensitivity(model, priors={"bias": ["normal(0, 1)", "student_t(3, 0, 1)"]})
    >>> stangen.sensitivity(model, priors={"sd_*": "normal(0, {0.1, 0.3, 1})"})
    >>> stangen.sensitivity(fit)
    """
    check_prob(prob)
    listed = inputs.read_grid(priors, "priors", '{"bias": ["normal(0, 1)", "normal(0, 2)"]}')
    if isinstance(model, Fit) and not listed and data is None:
        return _from_fit(model, options)
    runner = Runner(options)
    own = inputs.as_model(model.model if isinstance(model, Fit) else model, data, keep_priors=False)
    own.compiled.observed()
    require_priors(own.compiled.parameters)
    if not listed:
        task = Task((0,), {}, partial(_scaled, own))
        table, fits = runner.run({"kind": "power-scaling", **identity(own)}, [task], 1)
        return runner.saved(PowerScaling(table, fits))
    grid = {name: _expanded(name, texts) for name, texts in listed.items()}
    _check_grid(own, grid)
    cells = [{}, *inputs.crossed(grid)]
    tasks = (
        Task(
            (place,),
            {"cell": place} | {f"prior_{name}": cell.get(name, _OWN) for name in grid},
            partial(_refit, own, cell, prob),
        )
        for place, cell in enumerate(cells)
    )
    study = {"kind": "sensitivity", **identity(own), "priors": list(grid.items()), "prob": prob}
    table, fits = runner.run(study, tasks, len(cells))
    return runner.saved(Sensitivity(_with_shifts(table), fits))


def _from_fit(fit: Fit, options: StudyOptions) -> PowerScaling:
    runner = Runner(options)
    if unused := sorted(options.keys() - {"output", "progress"}):
        raise StangenError(
            f"Power-scaling a fit samples nothing, so {unused[0]}= has no use.",
            fix="Leave it out, or pass fit.model to fit again.",
        )
    # The runner gives this study the same tables and folder as any other. One task stays here.
    draws = table_digest(pd.DataFrame(fit.posterior.stats["lp"]))
    study = {"kind": "power-scaling", **identity(fit.model), "posterior": draws}
    task = Task((0,), {}, lambda _: (fit, power_rows(fit)))
    return runner.saved(PowerScaling(*runner.run(study, [task], 1)))


def _scaled(model: Model, sampler: Sampler) -> tuple[SampledModel, Rows]:
    fit = sampler.fit(model, sampler.settings.seed)
    return fit, power_rows(fit)


def _expanded(name: str, texts: list[Any]) -> list[str]:
    """normal(0, {1, 2}) is normal(0, 1) and normal(0, 2)."""
    found: list[str] = []
    for text in texts:
        if not isinstance(text, str):
            fix = 'Give text, such as "normal(0, {0.5, 1})".'
            raise StangenError(f"The prior of '{name}' cannot be {text!r}.", fix=fix)
        pieces = re.split(r"\{([^{}]*)\}", text)
        choices = {
            str(place): [x.strip() for x in piece.split(",")] if place % 2 else [piece]
            for place, piece in enumerate(pieces)
        }
        found += ["".join(cell.values()) for cell in inputs.crossed(choices)]
    return list(dict.fromkeys(found))


def _with_priors(model: Model, priors: Mapping[str, str]) -> Model:
    source, replaced = model.compiled.source, set(_targets(model, priors))
    kept = {}
    for name, prior in source.priors.items():
        (line,) = Source("", priors={name: prior}).prior_lines
        targets = parse_prior(line).targets
        if left := [node.text for node in targets if _target(model, node) not in replaced]:
            kept[", ".join(left)] = prior
    return inputs.rewritten(model, replace(source, priors={**kept, **priors}), model.data)


def _targets(model: Model, priors: Mapping[str, str]) -> list[str]:
    lines = Source("", priors=priors).prior_lines
    return [_target(model, node) for line in lines for node in parse_prior(line).targets]


def _target(model: Model, node: tree.Node) -> str:
    spec, name = model.compiled.spec, result_name(node)
    return prior_target(name, spec.copula) if spec.correlations else name


def _check_grid(model: Model, grid: Mapping[str, list[str]]) -> None:
    """Reads every prior once, and refuses one that narrower ones would always override."""
    for texts in itertools.zip_longest(*grid.values()):
        cell = {
            name: grid[name][0] if t is None else t for name, t in zip(grid, texts, strict=True)
        }
        compiled = _with_priors(model, cell).compiled
        used = {w.target for w in match_priors(compiled.layout).values()}
        if idle := sorted({*_targets(model, cell)} - used):
            raise StangenError(
                f"Varying '{idle[0]}' would change nothing: all that it matches has its own prior.",
                fix="Vary those priors by their own names.",
            )


def _refit(
    model: Model, priors: Mapping[str, str], prob: float, sampler: Sampler
) -> tuple[SampledModel, Rows]:
    fit = sampler.fit(_with_priors(model, priors), sampler.settings.seed)
    draws = population_draws(fit)
    labels = [{"parameter": name} for name in draws]
    return fit, estimate_rows(np.column_stack(list(draws.values())), labels, prob)


def _with_shifts(table: pd.DataFrame) -> pd.DataFrame:
    own = table[table["cell"] == 0].set_index("parameter")
    mean, sd = (table["parameter"].map(own[column]) for column in ("mean", "sd"))
    return table.assign(shift=(table["mean"] - mean) / sd)
