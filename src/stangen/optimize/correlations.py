"""What the data says of a copula's correlations, which the pilot's margins leave out.

The margins are held at their mode, which gives each value a normal score or an interval. An
interval counts as a noisy measurement of its score: its mean, with the share of the score's
variance that it tells. The rows are then normal, with weakened correlations. That is the copula
itself for continuous outcomes, and for others it has the copula's slope, and about its information,
at independence.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir.arrays import Array
from stangen.library.correlations import Correlations
from stangen.library.distributions import copula
from stangen.library.special import log_diff_exp, sp
from stangen.numeric.cells import cells_of
from stangen.numeric.likelihood import copula_scores
from stangen.numeric.rows import Values, distinct_rows
from stangen.numeric.states import TableScope
from stangen.optimize.modes.search import Mode, settled
from stangen.optimize.pilot.approximation import Pilot
from stangen.optimize.pilot.axes import Axis
from stangen.optimize.pilot.curvature import Margin
from stangen.optimize.pilot.tallies import Tally

_STEP = 1e-6
_PRIOR_INFORMATION = 20.0
"""It shrinks a shared correlation's estimate towards 0."""


@dataclass(frozen=True)
class SharedCorrelations:
    """A rough estimate of a matrix that all rows share. On a large table, a chain that had to find
    its place and its scale would spend most of its time on that."""

    places: Mapping[str, tuple[int, ...]]
    """In the matrix, by result name."""
    estimate: Array
    information: Array

    @classmethod
    @np.errstate(all="ignore")
    def at(cls, bound: Bound, values: Values) -> "SharedCorrelations":
        """By the moments of the scores, with the margins held at some values."""
        spec, variable = bound.layout.spec, bound.layout.copula
        assert variable
        scores, shares = _measurements(bound, values)
        weights = _row_weights(bound)
        information = (weights * shares) @ shares.T + _PRIOR_INFORMATION
        estimate = np.clip((weights * scores) @ scores.T / information, -0.95, 0.95)
        return cls(variable.entries, estimate * (1 - np.eye(len(spec.copula))), information)

    def start(self, rng: np.random.Generator | None) -> dict[str, Array]:
        """With a generator, about two sds off the estimate. It is always positive definite."""
        noise = rng.normal(0, 2, self.estimate.shape) if rng else 0
        upper = np.triu(np.tanh(np.arctanh(self.estimate) + noise / np.sqrt(self.information)), 1)
        shrinkage = 0.95 / max(0.95, -np.linalg.eigvalsh(upper + upper.T)[0])
        return {name: shrinkage * (upper + upper.T)[at][None] for name, at in self.places.items()}

    @property
    def variances(self) -> dict[str, float]:
        return {name: float(1 / self.information[at]) for name, at in self.places.items()}


@np.errstate(all="ignore")
def with_correlations(pilot: Pilot, modes: list[Mode]) -> tuple[Pilot, list[Mode]]:
    """Adds the correlations' formulas to the pilot, if it has one mode and settles there again."""
    if modes[1:] or not modes[0].approximation:
        return pilot, modes
    point = modes[0].point
    scores, shares = _measurements(pilot.bound, pilot.values(point))
    if not ((shares > 0).sum(axis=0) > 1).any():
        return pilot, modes
    informed = pilot.with_margin(_Dependence(pilot.bound, scores, shares))
    if informed.is_feasible and (mode := settled(informed, point)).approximation:
        return informed, [mode]
    return pilot, modes


def _row_weights(bound: Bound) -> Array:
    spec = bound.layout.spec
    return np.asarray(np.max([bound.weights(spec.outcome(name)) for name in spec.copula], axis=0))


def _measurements(bound: Bound, values: Values) -> tuple[Array, Array]:
    """Each value's mean score, and how much of the score's variance it tells: (outcomes, rows)."""
    spec = bound.layout.spec
    _, (lower, upper), kinds = copula_scores(TableScope(bound.layout, bound.rows, values))
    can_be_missed = np.array([[spec.outcome(name).can_be_missed] for name in spec.copula])
    kinds = np.where(can_be_missed & (kinds > copula.POINT), copula.MISSING, kinds)
    low = np.where(np.isin(kinds, (copula.ABOVE, copula.BETWEEN)), lower[:, 0], -np.inf)
    high = np.where(kinds == copula.ABOVE, np.inf, upper[:, 0])
    log_mass = log_diff_exp(*sp.log_ndtr(np.minimum([high, low], [-low, -high])))
    ends = np.array([low, high])
    heights = np.exp(-(ends**2) / 2 - log_mass) / np.sqrt(2 * np.pi)
    moments = np.where(heights > 0, ends * heights, 0)
    means = heights[0] - heights[1]
    scores = np.where(kinds == copula.POINT, high, means)
    shares = np.where(kinds == copula.POINT, 1.0, means**2 + moments[1] - moments[0])
    is_used = (kinds != copula.MISSING) & np.isfinite(scores + shares)
    return np.where(is_used, scores, 0), np.where(is_used, shares.clip(0, 1), 0)


class _Dependence(Margin):
    """Its features are the pairs' predictors. Its tally has one row for those of a cell that have
    the same outcomes as points and as intervals."""

    def __init__(self, bound: Bound, scores: Array, shares: Array) -> None:
        spec = bound.layout.spec
        weights = _row_weights(bound)
        at = np.flatnonzero(((shares > 0).sum(axis=0) > 1) & (weights > 0))
        cells = cells_of(bound.scope(), spec.correlations, at)
        cell = cells.place if cells else np.arange(at.size)
        kinds = (shares[:, at] > 0) + 1.0 * (shares[:, at] == 1)
        group, firsts = distinct_rows([1.0 * cell, *kinds], at.size)
        order, counts = np.argsort(cell[firsts], kind="stable"), np.bincount(group, weights[at])
        tally = Tally(at[firsts[order]], counts[order], cell[firsts[order]])

        def means(values: Array) -> Array:
            return np.asarray((np.bincount(group, weights[at] * values[at]) / counts)[order])

        super().__init__(bound, replace(spec.outcome(spec.copula[0]), components=()), tally.firsts)
        self.tally, self.count, self._is_merged = tally, len(spec.correlations), bool(cells)
        self.slices = [slice(place, place + 1) for place in range(self.count)]
        told = np.sqrt([*map(means, shares)]).T
        self._weakening = told[:, :, None] * told[:, None, :]
        products = np.array([[means(one * other) for other in scores] for one in scores]).T
        self._scatter = products / np.where(self._weakening > 0, self._weakening, 1)

    def write_features(self, table: TableScope, features: Array) -> None:
        rows = table.subset(self.at, alone=self._is_merged)
        for own, pair in zip(features, table.spec.correlations, strict=True):
            own[:] = rows.value(pair)

    def _covariances(self, point: Array) -> Array:
        """From (pairs, cells) to (the tally's rows, outcomes, outcomes)."""
        matrices = Correlations.of(list(point[:, None])).matrices()[0, self.tally.cell]
        return np.where(np.eye(matrices.shape[-1]), 1.0, matrices * self._weakening)

    def log_likelihood(self, features: Array) -> Array:
        found = np.full((features.shape[1], self.tally.rows.size), -np.inf)
        for terms, point in zip(found, features.swapaxes(0, 1), strict=True):
            covariances = self._covariances(point)
            signs, log_sizes = np.linalg.slogdet(covariances)
            if (signs > 0).all():
                squares = np.einsum("nii->n", np.linalg.solve(covariances, self._scatter))
                terms[:] = -(log_sizes + squares) / 2
        return found

    def derivatives(self, features: Array, axes: list[Axis] | None = None) -> tuple[Array, Array]:
        """With Fisher's information, which is never negative. Each axis is one pair's."""
        covariances = self._covariances(features)
        precisions = np.linalg.inv(covariances)
        moved = (self._covariances(features + step[:, None]) for step in _STEP * np.eye(self.count))
        slopes = np.stack([precisions @ (each - covariances) / _STEP for each in moved])
        excess = precisions @ (self._scatter - covariances)
        gradient = self.tally.by_cell(np.einsum("pnij,nji->pn", slopes, excess) / 2)
        information = self.tally.by_cell(np.einsum("pnij,qnji->pqn", slopes, slopes) / 2)
        return gradient.T, information.T

    def location_derivatives(self, features: Array) -> tuple[Array, Array]:
        gradient, information = self.derivatives(features)
        return gradient[:, 0], information[:, 0, 0]
