"""A model's marginal likelihood.

The density is the evaluator's and never the Stan program's, so no parameterization, merging of
rows or dropped constant can enter it.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from stangen.analysis.bayes_factors.bridge_sampling import Normal, bridge
from stangen.analysis.bayes_factors.standardized_effects import (
    StandardizedEffects,
    StandardizedEntries,
)
from stangen.analysis.bayes_factors.standardized_processes import WithProcesses, informed_processes
from stangen.analysis.progress import progress_if_slow
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.ir.variables import Parameter
from stangen.numeric.chunking import total_log_likelihood
from stangen.numeric.joint_bounds import log_share_within
from stangen.numeric.rows import Values
from stangen.numeric.unconstrained import Unconstrained
from stangen.optimize.forms.scaled import scaled_sets
from stangen.optimize.pilot.approximation import Approximation, Point
from stangen.optimize.pilot.factoring import inverse
from stangen.optimize.records import ScaledProcess
from stangen.posterior.fitted_model import FittedModel

_DRAWS_A_NUMBER = 20
_FEWEST_DRAWS = 400
_CHUNK = 250


def log_evidence(fit: FittedModel, rng: np.random.Generator) -> tuple[float, float]:
    """With its Monte Carlo standard error."""
    bound, total = fit.compiled.observed(), math.prod(fit.posterior.shape)
    needed = max(
        _FEWEST_DRAWS, _DRAWS_A_NUMBER * Unconstrained(bound.layout, fit.compiled.parameters).size
    )
    if total < needed:
        raise StangenError(
            f"Bridge sampling needs at least {needed:,} draws of this model, and the fit has "
            f"{total:,}.",
            fix="Fit it with more: draws=5000",
        )

    def log_likelihood(values: Values) -> Array:
        return total_log_likelihood(bound.layout, bound.rows, values)

    by_group, by_set = _information(fit.compiled, fit.posterior.values)
    return integrate(fit, log_likelihood, by_group, by_set, informed_processes(fit.compiled), rng)


def integrate(
    fit: FittedModel,
    log_likelihood: Callable[[Values], Array],
    information: dict[Group, Array],
    by_set: Sequence[Array],
    processes: Sequence[ScaledProcess],
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The log of the prior's mean of a likelihood, from draws of their product.

    Each chain's first half shapes the proposal, and its second half is bridged to it.
    """
    compiled, (chains, length) = fit.compiled, fit.posterior.shape
    shaping, bridged = (
        {name: x[:, half].reshape(-1, *x.shape[2:]) for name, x in fit.posterior.draws.items()}
        for half in (slice(length // 2), slice(length // 2, None))
    )
    space = _Space(compiled, shaping, information, by_set, processes)
    normal = Normal.learn(space.points(shaping), space.population_size)
    points = space.points(bridged)
    with progress_if_slow(6 * len(points), "Bridge sampling") as tick:

        def log_density(points: Array) -> Array:
            parts = []
            for part in np.array_split(points, 1 + len(points) // _CHUNK):
                values, log_prior = space.values(part)
                parts.append(log_prior + log_likelihood(values))
                tick(len(part))
            found = np.concatenate(parts)
            return np.where(np.isfinite(found), found, -np.inf)

        with np.errstate(all="ignore"):
            total, error = bridge(log_density, normal, points, chains, rng)
    share, variance = log_share_within(compiled.layout, compiled.parameters, rng)
    return total - share, math.sqrt(error**2 + variance)


class _Space:
    """The population's unconstrained numbers, and then each group's standardized effects."""

    def __init__(
        self,
        compiled: Compiled,
        values: Values,
        information: dict[Group, Array],
        by_set: Sequence[Array],
        processes: Sequence[ScaledProcess],
    ) -> None:
        self._population = Unconstrained(compiled.layout, compiled.parameters)
        if processes:
            self._population = WithProcesses(compiled, processes, values)
        points = self._population.points(values)
        self.population_size = self._population.size
        self._centre, self._spread = points.mean(axis=0), points.std(axis=0)
        sets = scaled_sets(compiled.layout, compiled.parameters)
        self._places = [self._population.places(own) for own in sets]
        by_set = by_set or [np.zeros((len(own), len(own))) for own in sets]
        self._sets = [
            StandardizedEntries.learn(own, by_set[k], values, self._given(points, k))
            for k, own in enumerate(sets)
        ]
        self._groups = [
            StandardizedEffects.learn(compiled.layout, group, own, values, self._given(points))
            for group, own in information.items()
        ]

    def _given(self, population: Array, sets: int | None = None) -> Array:
        """With only the first so many of the sets that share a scale; by default, with all."""
        later = [] if sets is None else [place for own in self._places[sets:] for place in own]
        units = np.delete((population - self._centre) / self._spread, later, axis=1)
        return np.column_stack([np.ones(len(population)), units])

    def points(self, values: Values) -> Array:
        population = self._population.points(values)
        units = (group.units(values, self._given(population)) for group in self._groups)
        points = np.hstack([population, *units])
        for k, (own, places) in enumerate(zip(self._sets, self._places, strict=True)):
            points[:, places] = own.units(values, self._given(population, k))
        return points

    def values(self, points: Array) -> tuple[Values, Array]:
        """By result name, with each point's log prior density."""
        ends = np.cumsum([self.population_size, *(group.size for group in self._groups)])
        population, *units = np.hsplit(points, ends[:-1])
        values, density = self._population.values(population)
        if self._sets:
            population, density = population.copy(), np.zeros(len(points))
            for k, (entries, places) in enumerate(zip(self._sets, self._places, strict=True)):
                given = self._given(population, k)
                population[:, places], jacobian = entries.numbers(points[:, places], values, given)
                density += jacobian
            values, log_prior = self._population.values(population)
            density += log_prior
        for group, own in zip(self._groups, units, strict=True):
            deviations, log_prior = group.effects(own, values, self._given(population))
            values[deviations_name(group.group)], density = deviations, density + log_prior
        return values, density


def _information(compiled: Compiled, draws: Values) -> tuple[dict[Group, Array], list[Array]]:
    """What each level's own rows say of its effects, at the posterior's median; else nothing.

    And likewise what the data says of each set that shares a scale.
    """
    sets = scaled_sets(compiled.layout, compiled.parameters)
    pilot, effects = compiled.planner.pilot, compiled.layout.effects
    middle = {name: np.median(x, axis=0) for name, x in draws.items()}
    free = pilot.coordinates.free
    point = Point(
        np.array([c.interval.unconstrain(middle[c.parameter.name]) for c in free]),
        {group: middle[deviations_name(group)] for group in effects},
        {group: np.array([middle[e.sd] for e in own]) for group, own in effects.items()},
    )
    with np.errstate(all="ignore"):
        solved = pilot.solve(point) if (effects or sets) and pilot.is_feasible else None
    if solved:
        return solved[0].information, _of_sets(compiled, solved[0], sets)
    return {group: np.zeros((*shape, shape[1])) for group, shape in pilot.shapes.items()}, []


def _of_sets(compiled: Compiled, found: Approximation, sets: list[list[Parameter]]) -> list[Array]:
    """Each given the rest of the population, but for the later sets."""
    coordinates, covariance = compiled.planner.pilot.coordinates, found.population_covariance
    places = [[coordinates.place[entry.name] for entry in own] for own in sets]
    kept = sorted({*range(len(covariance))}.difference(*places))
    informations = []
    for own in places:
        kept += own
        precision = inverse(covariance[np.ix_(kept, kept)])[-len(own) :, -len(own) :]
        of_priors = [coordinates.free[p].derivatives(found.point.population[p])[1] for p in own]
        informations.append(precision - np.diag(of_priors))
    return informations
