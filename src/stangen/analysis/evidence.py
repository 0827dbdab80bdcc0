"""A model's marginal likelihood.

The density is the evaluator's and never the Stan program's, so no parameterization, merging of
rows or dropped constant can enter it.
"""

import math
from collections.abc import Callable

import numpy as np

from stangen.analysis.bridging import Normal, bridge
from stangen.analysis.progress import progress_if_slow
from stangen.analysis.standardizing import StandardizedEffects
from stangen.compiler import Compiled
from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.spec import Group
from stangen.numeric.joint_bounds import log_share_within
from stangen.numeric.rows import Values
from stangen.numeric.totals import total_log_likelihood
from stangen.numeric.unconstrained import Unconstrained
from stangen.optimize.pilot import Point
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

    return integrate(fit, log_likelihood, _information(fit.compiled, fit.posterior.values), rng)


def integrate(
    fit: FittedModel,
    log_likelihood: Callable[[Values], Array],
    information: dict[Group, Array],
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
    space = _Space(compiled, shaping, information)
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

    def __init__(self, compiled: Compiled, values: Values, information: dict[Group, Array]) -> None:
        self._population = Unconstrained(compiled.layout, compiled.parameters)
        points = self._population.points(values)
        self.population_size = self._population.size
        self._centre, self._spread = points.mean(axis=0), points.std(axis=0)
        self._groups = [
            StandardizedEffects.learn(compiled.layout, group, own, values, self._given(points))
            for group, own in information.items()
        ]

    def _given(self, population: Array) -> Array:
        return np.column_stack(
            [np.ones(len(population)), (population - self._centre) / self._spread]
        )

    def points(self, values: Values) -> Array:
        population = self._population.points(values)
        units = (group.units(values, self._given(population)) for group in self._groups)
        return np.hstack([population, *units])

    def values(self, points: Array) -> tuple[Values, Array]:
        """By result name, with each point's log prior density."""
        ends = np.cumsum([self.population_size, *(group.size for group in self._groups)])
        population, *units = np.hsplit(points, ends[:-1])
        values, density = self._population.values(population)
        for group, own in zip(self._groups, units, strict=True):
            deviations, log_prior = group.effects(own, values, self._given(population))
            values[deviations_name(group.group)], density = deviations, density + log_prior
        return values, density


def _information(compiled: Compiled, draws: Values) -> dict[Group, Array]:
    """What each level's own rows say of its effects, at the posterior's median; else nothing."""
    pilot, effects = compiled.planner.pilot, compiled.layout.effects
    middle = {name: np.median(x, axis=0) for name, x in draws.items()}
    free = pilot.coordinates.free
    point = Point(
        np.array([c.interval.unconstrain(middle[c.parameter.name]) for c in free]),
        {group: middle[deviations_name(group)] for group in effects},
        {group: np.array([middle[e.sd] for e in own]) for group, own in effects.items()},
    )
    with np.errstate(all="ignore"):
        solved = pilot.solve(point) if effects and pilot.is_feasible else None
    if solved:
        return solved[0].information
    return {group: np.zeros((*shape, shape[1])) for group, shape in pilot.shapes.items()}
