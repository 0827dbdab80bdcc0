"""The marginal prior of each reported number."""

import math
from functools import cached_property

import numpy as np
from scipy import stats

from stangen.analysis.densities import kernel_density, middles
from stangen.compiler import Compiled
from stangen.ir.arrays import Array
from stangen.library.constraints import JOINT
from stangen.numeric.prior_draws import draw_values
from stangen.numeric.priors import has_proper_prior, joint_arguments, quantile
from stangen.numeric.rows import Values
from stangen.posterior.draws import typical_predictors, typical_value

_SHARES = stats.norm.cdf(np.linspace(-6, 6, 20_001))
_DRAWS = 20_000


class PriorDensities:
    """Exact where a number has a prior of its own, and otherwise estimated from draws.

    The latter are cutpoints, weights on a simplex, and any whose prior needs other parameters.
    """

    def __init__(self, compiled: Compiled, posterior: Values) -> None:
        self._layout, self._parameters = compiled.layout, compiled.parameters
        self._posterior = posterior
        self._typical = {p.name: p for p in typical_predictors(self._layout)}
        self._pairs = {name for name, p in self._typical.items() if p.peers[1:]}
        """A copula's correlations, each of which follows from the intercepts of all."""
        self._joint = {e: v for v in self._layout.constrained(*JOINT) for e in v.entries}

    def _sampled(self, name: str) -> str:
        return self._typical[name].intercept_name if name in self._typical else name

    def _reported(self, name: str, x: Array) -> Array:
        if name not in self._typical:
            return x
        return typical_value(self._layout.spec, self._typical[name], {self._sampled(name): x})

    def bounds(self, name: str) -> tuple[float, float]:
        if name in self._joint:
            return JOINT[self._joint[name].constraint].bounds
        if name in self._pairs:
            return -1.0, 1.0
        parameter = self._parameters[self._sampled(name)]
        lower, upper = self._reported(name, np.array([parameter.lower, parameter.upper]))
        return (lower, upper) if lower < upper else (-math.inf, math.inf)

    def is_flat(self, name: str) -> bool:
        if name in self._joint:
            return False
        if name in self._pairs:
            return any(self.is_flat(self._sampled(pair)) for pair in self._pairs)
        parameter = self._parameters[self._sampled(name)]
        is_ordered = parameter.variable.constraint == "ordered"
        others = parameter.variable.entries if is_ordered else ()
        needed = parameter.prior.needs if parameter.prior else ()
        is_own = not all(has_proper_prior(self._parameters[n]) for n in [parameter.name, *others])
        return is_own or any(map(self.is_flat, needed))

    def _quantiles(self, name: str) -> Array | None:
        if variable := self._joint.get(name):
            joint, place = JOINT[variable.constraint], list(variable.entries).index(name)
            shapes = joint.beta_shapes(variable, place, joint_arguments(variable, self._parameters))
            return np.asarray(np.interp(stats.beta.ppf(_SHARES, *shapes), [0, 1], joint.bounds))
        parameter = self._parameters[self._sampled(name)]
        is_ordered = parameter.variable.constraint == "ordered"
        if (
            is_ordered
            or name in self._pairs
            or parameter.simplex
            or parameter.range
            or (parameter.prior and parameter.prior.needs)
        ):
            return None
        found = quantile(parameter, _SHARES)
        with np.errstate(over="ignore"):
            return None if found is None else self._reported(name, found)

    @cached_property
    def _draws(self) -> dict[str, Array]:
        # What is not to be drawn is held at one posterior draw.
        held = {
            name: x[:1]
            for name, x in self._posterior.items()
            if x.ndim > 1 or name in self._joint or self.is_flat(name)
        }
        return draw_values(self._layout, self._parameters, held, _DRAWS, np.random.default_rng(1))

    def _drawn(self, name: str) -> Array:
        if name in self._pairs:
            return typical_value(self._layout.spec, self._typical[name], self._draws)
        with np.errstate(over="ignore"):
            return self._reported(name, self._draws[self._sampled(name)]).clip(-1e150, 1e150)

    def bulk(self, name: str) -> tuple[float, float]:
        """The central 99%."""
        if self.is_flat(name):
            return math.inf, -math.inf
        if (exact := self._quantiles(name)) is None:
            low, high = np.quantile(self._drawn(name), [0.005, 0.995])
        else:
            low, high = np.interp([0.005, 0.995], _SHARES, exact)
        return low, high

    def density(self, name: str, edges: Array) -> Array | None:
        """In each bin; None for a flat prior."""
        if self.is_flat(name):
            return None
        if (exact := self._quantiles(name)) is not None:
            return np.asarray(np.diff(np.interp(edges, exact, _SHARES)) / np.diff(edges))
        drawn = self._drawn(name)
        # A prior far wider than the window has too few draws inside it.
        reach = np.ptp(np.quantile(drawn, [0.25, 0.75]))
        lower, upper = self.bounds(name)
        wide = np.linspace(max(lower, edges[0] - reach), min(upper, edges[-1] + reach), 1001)
        return np.interp(middles(edges), middles(wide), kernel_density(drawn, wide))
