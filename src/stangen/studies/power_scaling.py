"""Sensitivity with no refit: the draws are reweighted as if the prior, or the likelihood, were
raised to a power (Kallioinen, Paananen, Bürkner and Vehtari 2024)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stangen.batches.tasks import Rows
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.numeric.chunking import total_log_likelihood
from stangen.numeric.priors import log_priors
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.labelled import FEWEST_DRAWS, HIGHEST_K, smoothed_weights
from stangen.studies.measures import population_draws
from stangen.studies.results import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STEP = 1.01
"""The power at which a sensitivity is measured, and its inverse."""
_POWERS = (0.8, 0.9, 1 / _STEP, 1.0, _STEP, 1 / 0.9, 1.25)
_SENSITIVE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class PowerScaling(Study):
    """`table` has each parameter's posterior with the prior, or the likelihood, at each power.

    `shift` is the change of its mean, in sds of the fitted posterior; `distance` is the cumulative
    Jensen-Shannon distance from that posterior.
    """

    name = "power_scaling"

    def summary(self) -> pd.DataFrame:
        """How fast each posterior moves with the power of the prior and of the likelihood.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter, with a `diagnosis` where it is sensitive to the prior.

        Examples
        --------
        >>> study.summary()
        """
        near = self.table[np.isclose(np.abs(np.log(self.table["power"])), np.log(_STEP))]
        found = near.pivot_table("distance", "parameter", "scaled", sort=False) / np.log2(_STEP)
        diagnosis = np.where(
            found["likelihood"] >= _SENSITIVE, "prior and data conflict", "the prior dominates"
        )
        found["diagnosis"] = np.where(found["prior"] >= _SENSITIVE, diagnosis, "")
        return found.rename_axis(columns=None)

    def plot(self, parameters: str | Sequence[str] | None = None) -> "Figure":
        """Each posterior's mean and sd against the power.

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
        from stangen.plots.studies import power_scaling

        table = self._rows_of(parameters)
        return power_scaling(table[~(table["pareto_k"] > HIGHEST_K)])

    def _heading(self) -> str:
        return "Sensitivity by power-scaling"

    def _remarks(self) -> list[str]:
        remarks = [
            f"From {_SENSITIVE} up, a posterior is sensitive. The priors that are scaled are those "
            "of the population's parameters."
        ]
        if (self.table["pareto_k"] > HIGHEST_K).any():
            remarks.append(
                f"Powers with a Pareto k above {HIGHEST_K} are unreliable: the table has them, "
                "and the plot does not."
            )
        return remarks


def power_rows(fit: SampledModel) -> Rows:
    compiled, values, draws = fit.compiled, fit.posterior.values, population_draws(fit)
    total = int(np.prod(fit.posterior.shape))
    if total < FEWEST_DRAWS or not draws:
        raise StangenError(
            f"Power-scaling needs a population parameter with at least {FEWEST_DRAWS} draws.",
            fix="Fit with more draws, and leave a parameter without a constant() prior.",
        )
    priors = log_priors(compiled.layout, compiled.parameters, values)
    # A prior with hyperparameters, or of a curve's weights, is part of the hierarchy, as the
    # groups' own are. A global scale's prior is at the top, even in units of sigma.
    own = ((compiled.parameters[name], x) for name, x in priors.items())
    scales = compiled.spec.scales.variables
    top = [
        x
        for p, x in own
        if p.variable.role != "weight" and (p.variable in scales or not p.hyperparameters)
    ]
    densities = {
        "prior": sum(top, np.zeros(total)),
        "likelihood": total_log_likelihood(compiled.layout, compiled.observed().rows, values),
    }
    rows: Rows = []
    for scaled, density in densities.items():
        for power in _POWERS:
            weights, k = _weights((power - 1) * density)
            rows += [
                {"parameter": name, "scaled": scaled, "power": power}
                | _reweighted(x, weights)
                | {"pareto_k": k}
                for name, x in draws.items()
            ]
    return rows


def _weights(log_ratios: Array) -> tuple[Array, float]:
    log_weights, k = smoothed_weights(log_ratios[None], np.ones(1))
    return np.exp(log_weights[0]), float(k[0])


def _reweighted(x: Array, weights: Array) -> dict[str, float]:
    mean = weights @ x
    return {
        "mean": float(mean),
        "sd": float(np.sqrt(weights @ (x - mean) ** 2)),
        "shift": float((mean - x.mean()) / x.std()),
        "distance": max(_distance(x, weights), _distance(-x, weights)),
    }


def _distance(x: Array, weights: Array) -> float:
    """The cumulative Jensen-Shannon distance between the draws with and without the weights.

    ArviZ gives only the final sensitivity in public, and not the distance at each power.
    """
    order = np.argsort(x)
    widths = np.diff(x[order])
    p, q = np.arange(1, x.size) / x.size, np.maximum(weights[order].cumsum()[:-1], 1e-300)
    middle = (p + q) / 2
    divergence = widths @ (p * np.log2(p / middle) + q * np.log2(q / middle))
    return float(np.sqrt(max(divergence, 0) / (widths @ (p + q))))
