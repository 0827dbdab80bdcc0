"""Integrates each unit's own group effects out of its likelihood, by importance sampling.

A group's effects are fitted to its own rows, so with them in place the posterior is too far from
the one without the group for reweighting to work. Without them, it is close. Under a known
covariance, a unit's population is conditional on the other levels' effects.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.numeric.populations import GroupPopulation
from stangen.posterior.draws import Posterior

_SAMPLES = 24
_FROM_POPULATION = 0.2
"""The share of proposals that come from the population, which bounds the weights."""

Effects = dict[Group, Array]
"""Each (draws, levels, effects)."""


def integrate_effects(
    posterior: Posterior,
    owners: Mapping[Group, Array],
    log_likelihood: Callable[[Effects], Array],
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Two estimates of each unit's log-likelihood, as (draws, units).

    `owners` has each level's unit, or -1. The first estimate counts the posterior's own draw of
    the effects among the samples. That makes its reciprocal, the leave-out weight, unbiased for
    any number of samples. The second does not, and is itself unbiased.
    """
    fitted = {group: posterior.values[deviations_name(group)] for group in owners}
    at_fitted = log_likelihood(fitted)
    proposals = _Proposals(posterior, owners, fitted, at_fitted.shape[1])
    fresh = np.full(at_fitted.shape, -np.inf)
    for _ in range(_SAMPLES):
        effects = proposals.draw(rng)
        terms = log_likelihood(effects) + proposals.log_weights(effects)
        fresh = np.logaddexp(fresh, np.where(np.isnan(terms), -np.inf, terms))
    with_own = np.logaddexp(fresh, at_fitted + proposals.log_weights(fitted))
    return with_own - math.log(_SAMPLES + 1), fresh - math.log(_SAMPLES)


@dataclass(frozen=True)
class _Normal:
    """Approximates one unit's effects, given the population's values, for some of the draws."""

    draws: slice
    mean: Array
    factor: Array

    @classmethod
    def learn(cls, effects: Array, given: Array, draws: slice, learned_on: slice) -> "_Normal":
        x, y = given[learned_on], effects[learned_on]
        slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ (y - y.mean(axis=0)))
        residuals = y - y.mean(axis=0) - x @ slopes
        covariance = residuals.T @ residuals / max(len(y) - x.shape[1], len(y) / 4)
        shrinkage = len(covariance) / (len(covariance) + len(y))
        diagonal = np.diag(np.diag(covariance) + np.finfo(float).tiny)
        factor = np.linalg.cholesky((1 - shrinkage) * covariance + shrinkage * diagonal)
        return cls(draws, y.mean(axis=0) + given[draws] @ slopes, factor)

    def draw(self, rng: np.random.Generator) -> Array:
        return np.asarray(self.mean + rng.standard_normal(self.mean.shape) @ self.factor.T)

    def log_density(self, effects: Array) -> Array:
        unit = (effects[self.draws] - self.mean) @ np.linalg.inv(self.factor).T
        scale = np.log(math.sqrt(2 * math.pi) * np.diag(self.factor)).sum()
        return np.asarray(-0.5 * (unit**2).sum(axis=1) - scale)


class _Proposals:
    """For each unit, a mixture of the population and a normal fitted to the unit's posterior."""

    def __init__(
        self, posterior: Posterior, owners: Mapping[Group, Array], fitted: Effects, units: int
    ) -> None:
        self._fitted = fitted
        self._levels = [
            {group: np.flatnonzero(owner == unit) for group, owner in owners.items()}
            for unit in range(units)
        ]
        whole = {g: GroupPopulation(posterior.layout, g, posterior.values) for g in owners}
        self._populations = [
            {group: whole[group].given_others(at, fitted[group]) for group, at in levels.items()}
            for levels in self._levels
        ]
        given = np.stack([x for x in posterior.values.values() if x.ndim == 1], axis=1)
        spread = given.std(axis=0)
        given = (given - given.mean(axis=0)) / np.where(spread > 0, spread, 1)
        # Each half of the draws is served by the other, so that no proposal has seen its draw.
        first, second = slice(len(given) // 2), slice(len(given) // 2, None)
        self._normals = [
            [
                _Normal.learn(_gather(fitted, levels), given, *halves)
                for halves in ((first, second), (second, first))
            ]
            for levels in self._levels
        ]

    def draw(self, rng: np.random.Generator) -> Effects:
        effects = {group: x.copy() for group, x in self._fitted.items()}
        for populations in self._populations:
            for group, population in populations.items():
                effects[group][:, population.at] = population.draw(rng)
        for levels, normals in zip(self._levels, self._normals, strict=True):
            near = np.concatenate([normal.draw(rng) for normal in normals])
            chosen = np.flatnonzero(rng.random(len(near)) > _FROM_POPULATION)
            for group, at in levels.items():
                width = effects[group].shape[2]
                own, near = np.split(near, [at.size * width], axis=1)
                effects[group][np.ix_(chosen, at)] = own[chosen].reshape(
                    chosen.size, at.size, width
                )
        return effects

    def log_weights(self, effects: Effects) -> Array:
        """The population's density over the proposal's, as (draws, units)."""
        weights = []
        for levels, given, normals in zip(
            self._levels, self._populations, self._normals, strict=True
        ):
            population = sum(given[g].log_density(effects[g][:, at]) for g, at in levels.items())
            own = _gather(effects, levels)
            ratio = np.concatenate([normal.log_density(own) for normal in normals]) - population
            weights.append(
                -np.logaddexp(math.log(_FROM_POPULATION), math.log1p(-_FROM_POPULATION) + ratio)
            )
        return np.stack(weights, axis=1)


def _gather(effects: Effects, levels: Mapping[Group, Array]) -> Array:
    """One unit's effects, side by side: (draws, numbers)."""
    parts = [effects[group][:, at] for group, at in levels.items()]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
