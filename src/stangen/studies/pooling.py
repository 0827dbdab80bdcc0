"""Complete, no and partial pooling of one model, side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from stangen.analysis.cross_validation.loo import error_of_sum, estimate_loo
from stangen.analysis.options import choice
from stangen.batches.runner import Runner, StudyOptions, with_options_help
from stangen.batches.tasks import Rows, Sampler, Task
from stangen.errors import StangenError, listing
from stangen.frontend.priors.parameters import require_priors
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.model import Model
from stangen.numeric.levels import level_values
from stangen.posterior.estimate_notes import level_notes
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.identity import identity
from stangen.posterior.summaries import check_prob
from stangen.studies import inputs
from stangen.studies.measures import estimate_rows
from stangen.studies.pooling_texts import completely_pooled, unpooled
from stangen.studies.results import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOO_COLUMNS = ["pointwise", "p_loo", "high_k"]


@dataclass(frozen=True, eq=False, repr=False)
class Pooling(Study):
    """`table` has each member's own values under each kind of pooling."""

    group: str
    models: Mapping[str, Model]
    """By kind of pooling: complete, none and partial."""
    loo: pd.DataFrame
    """How well each predicts a row that is left out."""
    name = "pooling"

    @property
    def texts(self) -> dict[str, str]:
        """Each model's text, by kind of pooling."""
        return {kind: model.compiled.source.whole_text for kind, model in self.models.items()}

    def summary(self) -> pd.DataFrame:
        """The members' estimates: their mean, their spread, and their mean posterior sd.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter under each kind of pooling.

        Examples
        --------
        >>> study.summary()
        """
        parts = [part for _, part in self.table.groupby("parameter", sort=False)]
        by_kind = pd.concat(parts).groupby(["parameter", "pooling"], sort=False)
        return by_kind.agg(
            mean=("mean", "mean"), spread=("mean", "std"), posterior_sd=("sd", "mean")
        )

    def plot(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Each member's estimate with no and with partial pooling, against the common value.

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
        from stangen.plots.studies import pooling

        return pooling(self._rows_of(parameters), group=self.group)

    def _tables(self) -> dict[str, pd.DataFrame]:
        texts = pd.DataFrame(list(self.texts.items()), columns=["pooling", "text"])
        return super()._tables() | {"loo": self.loo.reset_index(), "models": texts}

    def _heading(self) -> str:
        return f"Pooling across {self.group}"

    def _remarks(self) -> list[str]:
        scores = []
        for place, (kind, row) in enumerate(self.loo.iterrows()):
            score = f"  {kind}: {row['elpd']:.1f}"
            if place > 0:
                score += f", {-row['elpd_diff']:.1f} below the best (se {row['se_diff']:.1f})"
            if row["high_k"]:
                score += f"; unreliable, with a high Pareto k on {row['high_k']:.0f} of the rows"
            scores.append(score)
        texts = [f"{kind}:\n  " + text.replace("\n", "\n  ") for kind, text in self.texts.items()]
        elpd = "\n".join(["elpd, leaving out one row at a time:", *scores, ""])
        return [*level_notes(self.models["partial"].compiled.layout), elpd, *texts, ""]


@with_options_help
def compare_pooling(
    model: Model | str,
    data: object = None,
    *,
    group: str | None = None,
    unpooled_priors: Mapping[str, str] | None = None,
    prob: float = 0.95,
    **options: Unpack[StudyOptions],
) -> Pooling:
    """Fits a model as written, with a group's members all alike, and with each on its own.

    Parameters
    ----------
    model, data
        A model with a bar, or its text with a table. `data` replaces a model's own.
    group
        The group to pool across, if the model has several.
    unpooled_priors
        A member's prior without pooling: {"bias": "normal(0, 1.5)"}. By default it is a wide
        normal, whatever the written priors expect of the group.
    prob
        The share of the posterior in each interval.

    Returns
    -------
    Pooling
        With `models`, `texts`, `loo`, `table`, `fits`, `summary()`, `plot()` and `save()`.

    Examples
    --------
    >>> stangen.compare_pooling("choice ~ bias + (1|agent)", data).plot()
    """
    runner, model = Runner(options), inputs.as_model(model, data, keep_priors=False)
    check_prob(prob)
    chosen = _group(model, group)
    models = pooling_models(model, chosen, unpooled_priors or {})
    tasks = [
        Task((place,), {"pooling": kind}, partial(_fit_members, own, model, chosen, prob))
        for place, (kind, own) in enumerate(models.items(), 1)
    ]
    study = {"kind": "pooling", **identity(model), "group": chosen.name, "prob": prob}
    study["unpooled text"] = models["none"].text
    rows, fits = runner.run(study, tasks, len(tasks))
    is_loo = rows["pointwise"].notna()
    table = rows[~is_loo].drop(columns=_LOO_COLUMNS).reset_index(drop=True)
    return runner.saved(Pooling(table, fits, chosen.name, models, _compared(rows[is_loo])))


def pooling_models(model: Model, group: Group, priors: Mapping[str, str]) -> dict[str, Model]:
    """All three keep the written model's default priors, and score the same rows."""
    compiled, bound = model.compiled, model.compiled.observed()
    require_priors(compiled.parameters)
    if group.is_multiple or not compiled.spec.structure(group).is_exchangeable_normal:
        raise StangenError(
            f"Pooling is compared for a plain bar, and '{group.name}' has cov, by, dist or "
            "multiple membership.",
            compiled.spec.structure(group).span,
            "Fit the model with this bar, with a plain one and with none, and pass the fits to "
            "stangen.compare.",
        )
    complete, none = completely_pooled(compiled, group), unpooled(compiled, group, priors)
    # A row with no member is dropped by a bar, and must be dropped without the bar too.
    table, has_member = model.data.copy(), bound.rows.groups[group] >= 0
    if not has_member.all():
        for outcome in compiled.spec.scored:
            first = outcome.columns[0]
            table[first] = table[first].where(bound.counted[outcome.name] | has_member)
    return {
        "complete": inputs.rewritten(model, complete, table),
        "none": inputs.rewritten(model, none, model.data),
        "partial": model,
    }


def _group(model: Model, name: str | None) -> Group:
    groups = {group.name: group for group in model.compiled.spec.groups}
    if not groups:
        raise StangenError(
            "The model has no groups to pool.",
            fix="Write it with partial pooling, as in choice ~ bias + (1|agent).",
        )
    if name is None and len(groups) > 1:
        raise StangenError(
            f"The model has several groups: {listing(groups)}.",
            fix=f'Name the one to compare: group="{next(iter(groups))}"',
        )
    return groups[choice(name or next(iter(groups)), "The group", groups)]


def _fit_members(
    model: Model, written: Model, group: Group, prob: float, sampler: Sampler
) -> tuple[SampledModel, Rows]:
    """A row for each member's value, and a last one with the fit's LOO."""
    fit = sampler.fit(model, sampler.settings.seed)
    layout, rows = written.compiled.layout, written.compiled.observed().rows
    shape = (np.prod(fit.posterior.shape), layout.group_size(group), len(layout.effects[group]))
    values = {deviations_name(group): np.zeros(shape)} | fit.posterior.values
    found, units = level_values(layout, rows, group, values), layout.group_labels(group)
    labels = [{"parameter": name, "unit": unit} for name in found for unit in units]
    loo = estimate_loo(fit)
    score = {"pointwise": loo.pointwise["elpd"].tolist(), "p_loo": loo.p_loo, "high_k": loo.high_k}
    return fit, [*estimate_rows(np.hstack(list(found.values())), labels, prob), score]


def _compared(scores: pd.DataFrame) -> pd.DataFrame:
    pointwise = np.array(scores["pointwise"].tolist())
    differences = pointwise - pointwise[pointwise.sum(axis=1).argmax()]
    table = scores.assign(
        elpd=pointwise.sum(axis=1),
        elpd_diff=differences.sum(axis=1),
        se_diff=[error_of_sum(own) for own in differences],
        high_k=scores["high_k"].astype(int),
    ).set_index("pooling")
    columns = ["elpd", "elpd_diff", "se_diff", "p_loo", "high_k"]
    return table[columns].sort_values("elpd", ascending=False)
