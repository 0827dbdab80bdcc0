"""The tails of a time together with its decision, by quadrature of their joint density.

It is taken over log time, where the density has one peak. A tail that leads away from the peak
only falls, so nodes from its start to where it is spent keep their digits however far out it lies.
`templates/decided_tails.stan.jinja` does the same with a fixed number of nodes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.integrals import by_distinct_cells
from stangen.library.special import legendre_rule

STAN_NODES = 20
_NODES = (14, 22, 44, 88, 176, 352)
"""Each cell takes these in turn, until two agree."""
_SETTLED = 1e-6
_SPENT = 17.0
"""The fall of the log density past which a tail is left out."""
_GOLDEN = 0.618034
_CELLS = 2000


@dataclass(frozen=True)
class Quadrature:
    """Times are counted from the family's shift. `nodes` fixes their number, as Stan does."""

    family: Family
    arguments: Mapping[str, Array]
    nodes: int | None = None

    def middle_and_total(self) -> Array:
        """The time of the peak, and the log probability of the decision, along a first axis."""

        def of_cells(arguments: Mapping[str, Array]) -> Array:
            cells = replace(self, arguments=arguments)
            peak = cells._peak()
            sides = (cells._tail(peak, np.full(peak.shape, side)) for side in (-1.0, 1.0))
            return np.stack([np.exp(peak), np.logaddexp(*sides)])

        return by_distinct_cells(of_cells, self.arguments, _CELLS)

    def log_tail(self, time: Array, is_late: Array) -> Array:
        """Of the decision after the time where `is_late`, and elsewhere by then."""

        def of_cells(given: Mapping[str, Array]) -> Array:
            cells = replace(self, arguments={name: given[name] for name in self.arguments})
            return cells._tail(np.log(given["the time"]), 2 * given["the side"] - 1)[None]

        given = {**self.arguments, "the time": time, "the side": 1.0 * is_late}
        return np.asarray(by_distinct_cells(of_cells, given, _CELLS)[0])

    @cached_property
    def _joint(self) -> Derived:
        return Derived(self.family, self.arguments)

    def _height(self, log_time: Array) -> Array:
        density = self._joint.value(self.family.formulas.log_density, y=np.exp(log_time))
        return np.asarray(density + log_time)

    def _peak(self) -> Array:
        """By golden sections."""
        peak = np.full(self.arguments["dec"].shape, -1.0)
        best, step = self._height(peak), np.full(peak.shape, 8.0)
        for _ in range(13):
            height = self._height(peak + step)
            is_higher = height > best
            peak, best = peak + is_higher * step, np.where(is_higher, height, best)
            step = np.where(is_higher, _GOLDEN, -_GOLDEN) * step
        return peak

    def _tail(self, start: Array, side: Array) -> Array:
        floor, reach, factor = self._height(start) - _SPENT, np.full(start.shape, 0.25), 16.0
        for _ in range(6):
            is_short = self._height(start + side * reach) > floor
            reach, factor = reach * np.where(is_short, factor, 1 / factor), np.sqrt(factor)
        span = np.log1p(reach * factor**2)
        result, at, cells = np.full(start.shape, np.nan), np.arange(start.size), self
        for count in (self.nodes,) if self.nodes else _NODES:
            nodes, weights = (x[:, None] for x in legendre_rule(count))
            places = nodes * span[at]
            heights = cells._height(start[at] + side[at] * np.expm1(places))
            terms = heights + places + np.log(weights)
            # A formula may overflow at an absurd time, where there is no probability.
            total = np.logaddexp.reduce(np.where(np.isnan(terms), -np.inf, terms))
            is_open = np.isfinite(total) & ~(np.abs(total - result[at]) < _SETTLED)
            result[at] = total
            if not (at := at[is_open]).size:
                break
            cells = replace(self, arguments={name: x[at] for name, x in self.arguments.items()})
        return np.where(np.isnan(floor), np.nan, result + np.log(span))
