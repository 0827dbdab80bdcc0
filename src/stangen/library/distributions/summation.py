"""Sums many distributions of counts at once: term by term at first, and then as an integral."""

from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.library.distributions.quadrature import Integral, LogDensity, integrate

_FIRST_TERMS = 16
_NEGLIGIBLE = 1e-15
_SMOOTH = 0.02
"""The most probability on one count at which a sum is as good as an integral."""


@dataclass(frozen=True)
class Sum:
    """As `Integral`. Those that have a `rest` go on past their last term."""

    first: Array
    through: Array
    """The mass up to each of the first counts."""
    rest: Integral | None
    place: Array
    """Each one's place in `rest`, or -1."""
    total: Array
    doubt: Array
    centre: Array
    moments: Array

    def quantile(self, u: Array, at: Array) -> Array:
        mass = u * self.total[at]
        low, high = np.zeros(at.size, int), np.full(at.size, len(self.through) - 1)
        while (low < high).any():
            middle = (low + high) // 2
            is_short = (self.through[middle, at] < mass) & (middle < high)
            low, high = np.where(is_short, middle + 1, low), np.where(is_short, high, middle)
        found, left = self.first[at] + low, mass - self.through[-1, at]
        if self.rest and (far := (left > 0) & (self.place[at] >= 0)).any():
            place = self.place[at][far]
            share = (left[far] / self.rest.total[place]).clip(max=1 - _NEGLIGIBLE)
            found[far] = np.floor(self.rest.quantile(share, place) + 0.5)
        return np.asarray(found)

    def cdf(self, y: Array, at: Array) -> Array:
        steps = np.floor(y) - self.first[at]
        term = np.nan_to_num(steps).clip(0, len(self.through) - 1).astype(int)
        mass = np.where(steps < 0, 0, self.through[term, at])
        if self.rest and (far := (steps > term) & (self.place[at] >= 0)).any():
            place = self.place[at][far]
            mass[far] += self.rest.total[place] * self.rest.cdf(np.floor(y[far]) + 0.5, place)
        return np.asarray((mass / self.total[at]).clip(0, 1))

    def steps(self) -> tuple[Array, Array]:
        return self.first + np.arange(len(self.through))[:, None], self.through


@np.errstate(all="ignore")
def add_up(
    log_density: LogDensity,
    lower: Array,
    upper: Array,
    landmarks: Array,
    *,
    powers: int,
    terms: int,
    scan: bool,
) -> Sum:
    """It takes at most `terms` terms one by one. The rest is as for `integrate`."""
    first, last, at = np.ceil(lower), np.floor(upper), np.arange(lower.size)
    blocks, count, total = list[Array](), 0, np.zeros(at.size)
    while at.size and count < terms:
        k = first[at] + np.arange(count, max(2 * count, _FIRST_TERMS))[:, None]
        block = np.zeros((len(k), first.size))
        block[:, at] = np.where(k <= last[at], np.fmax(np.exp(log_density(k, at)), 0), 0)
        blocks, count, total = [*blocks, block], count + len(k), total + block.sum(axis=0)
        # Short of 1, another mode may be still to come.
        is_spent = (block[-4:, at].max(axis=0) < _NEGLIGIBLE) & (total[at] > 1 - 1e-9)
        at = at[~is_spent & (k[-1] < last[at])]
    masses, place = np.vstack(blocks), np.full(first.size, -1)
    centre, doubt, rest = first + masses.argmax(axis=0), np.zeros(first.size), None
    moments = np.zeros((powers, first.size))
    if at.size:
        start, place[at] = first[at] + count, np.arange(at.size)
        rest = integrate(
            lambda y, some: log_density(y, at[some]),
            start - 0.5,
            last[at] + 0.5,
            landmarks[:, at],
            powers=powers,
            least_mass=1e-9,
            scan=scan,
        )
        # The first correction of Euler and Maclaurin.
        following = np.fmax(np.exp(log_density(start, at)), 0) / 24
        masses[-1, at] += following - masses[-1, at] / 24
        is_smooth = ~(np.exp(log_density(rest.centre, at)) > _SMOOTH)
        doubt[at] = np.where(is_smooth, np.where(rest.total > 0, rest.doubt, 0), np.inf)
        total = masses.sum(axis=0)
        total[at] += rest.total
        before = centre[at]
        centre[at] = np.where(rest.total > 0.5, rest.centre, before)
        gap, own = rest.centre - centre[at], np.where(rest.total > 0, rest.moments, 0)
        if powers > 0:
            moments[0, at] = own[0] + gap * rest.total + following
        if powers > 1:
            moments[1, at] = own[1] + 2 * gap * own[0] + gap**2 * rest.total
            moments[1, at] += following * (2 * (start - centre[at]) - 1)
    distances = first - centre + np.arange(count)[:, None]
    for power in range(powers):
        moments[power] += (masses * distances ** (power + 1)).sum(axis=0)
    doubt[total == 0] = np.inf
    return Sum(first, np.cumsum(masses, axis=0), rest, place, total, doubt, centre, moments)
