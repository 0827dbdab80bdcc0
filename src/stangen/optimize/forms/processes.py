"""Adapts the weights of Gaussian processes to their posterior, given the sd and length scale.

At a joint peak those two would be far off, as a group's sd would. So the pilot holds them and finds
what the data says of the weights, from which their marginal posterior follows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Parameters
from stangen.library.terms.gaussian_process import Process, processes_of
from stangen.library.terms.process_forms import Hilbert
from stangen.numeric.prior_draws import with_marginal_priors
from stangen.numeric.priors import log_prior, quantile
from stangen.optimize.pilot.coordinates import Coordinate
from stangen.optimize.records import Quadratic, Scaled, ScaledProcess

_LENGTHS = np.geomspace(0.003, 5, 18)
"""As shares of the inputs' extent."""
_SDS = np.geomspace(0.01, 100, 41)
_FAINTEST = 1e-4
"""Of the largest sd of any weight. The pilot learns nothing of those that it holds smaller."""
_INFORMED = 0.01
"""The share of its variance that the data must explain, for a weight to be adapted."""
_MOST_ADAPTED = 128
"""Of a basis. Each gradient factorizes a matrix of this size."""


def adaptable(layout: Layout, parameters: Parameters) -> list[Process]:
    """Those whose standard normal numbers have kept that prior, and scale nothing else."""
    scaling = {name for parameter in parameters.values() for name in parameter.hyperparameters}
    return [
        process
        for process in processes_of(layout)
        if all(
            parameters[name].prior == process.weights.default for name in process.weights.entries
        )
        and scaling.isdisjoint(process.weights.entries)
        and all(parameters[name].constant != 0 for name in process.shown)
    ]


def entries_of(process: Process, parameters: Parameters) -> list[Parameter]:
    return [parameters[name] for name in process.weights.entries]


def prior_quantile(parameter: Parameter, share: float) -> float:
    if parameter.constant is not None:
        return parameter.constant
    if (found := quantile(parameter, np.array([share]))) is not None:
        return float(found[0])
    return float(Coordinate(parameter).interval.constrain(np.zeros(())))


def adapt_process(
    process: Process, scaled: Scaled, parameters: Parameters, held: Mapping[str, float]
) -> ScaledProcess:
    """`scaled` is of its standard normal numbers, at the sd and length scale that are `held`."""
    marginal = MarginalPosterior.of(process, scaled, with_marginal_priors(parameters), held)
    whole, places = marginal.quadratic, marginal.informed()
    others = np.where(np.isin(np.arange(len(scaled.names)), places), 0, -whole.information[places])
    own = Quadratic(
        whole.information[np.ix_(places, places)], whole.pull[places], whole.coupling[places]
    )
    return ScaledProcess(scaled.names, own, None, process, places, others, marginal.to_pilot)


@dataclass(frozen=True, eq=False)
class MarginalPosterior:
    """The posterior of a process's sd and length scale on a grid, by Laplace's method."""

    process: Process
    quadratic: Quadratic
    """Of its weights."""
    to_pilot: Array
    lengths: Array
    sds: Array
    masses: Array
    """(lengths, sds)."""

    @classmethod
    def of(
        cls, process: Process, scaled: Scaled, parameters: Parameters, held: Mapping[str, float]
    ) -> "MarginalPosterior":
        form, given = process.form, scaled.quadratic
        assert form
        left, sizes, right = np.linalg.svd(held[process.sd] * form.root(held[process.length]))
        back = right.T * sizes / (sizes**2 + (_FAINTEST * sizes[0]) ** 2) @ left.T
        information, pull = back.T @ given.information @ back, back.T @ given.pull
        lengths, length_prior = _grid(parameters[process.length], form.spread.extent * _LENGTHS)
        sds, sd_prior = _grid(parameters[process.sd], held[process.sd] * _SDS)
        densities = length_prior[:, None] + sd_prior
        for row, root in zip(densities, map(form.root, lengths), strict=True):
            signals, axes = np.linalg.eigh(root.T @ information @ root)
            precisions = 1 + np.outer(sds**2, signals.clip(0))
            pulls = np.outer(sds, axes.T @ (root.T @ pull))
            row += (pulls**2 / precisions - np.log(precisions)).sum(axis=1) / 2
        masses = np.exp(densities - densities.max())
        quadratic = Quadratic((information + information.T) / 2, pull, back.T @ given.coupling)
        return cls(process, quadratic, back, lengths, sds, masses / masses.sum())

    def estimates(self) -> dict[str, float]:
        length = np.searchsorted(self.masses.sum(axis=1).cumsum(), 0.25)
        sd = np.searchsorted(self.masses.sum(axis=0).cumsum(), 0.5)
        return {self.process.sd: self.sds[sd], self.process.length: self.lengths[length]}

    def informed(self) -> Array:
        """The weights that are worth adapting. Those of an exact process are all, or none."""
        form, information = self.process.form, self.quadratic.information
        assert form
        if isinstance(form, Hilbert):
            own = form.sds(self.lengths) ** 2 * np.diag(information)
        else:
            own = np.array(
                [[np.trace(r.T @ information @ r)] for r in map(form.root, self.lengths)]
            )
        signals = own[:, None] * self.sds[:, None] ** 2
        shares = np.einsum("ls,lsk->k", self.masses, signals / (1 + signals))
        if not isinstance(form, Hilbert):
            return np.arange(form.size if shares[0] > 0.5 else 0)
        best = np.argsort(-shares)[:_MOST_ADAPTED]
        return np.sort(best[shares[best] > _INFORMED])


def _grid(parameter: Parameter, usual: Array) -> tuple[Array, Array]:
    """Some values that the prior allows, and the log of its mass about each."""
    if parameter.constant is not None:
        return np.array([parameter.constant]), np.zeros(1)
    own = [prior_quantile(parameter, share) for share in (0.05, 0.5, 0.95)]
    x = np.unique([*own, *usual[(usual > parameter.lower) & (usual < parameter.upper)]])
    widths = np.gradient(x) if x.size > 1 else np.ones(1)
    return x, log_prior(parameter, x) + np.log(widths)
