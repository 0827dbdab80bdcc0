"""Integrates many densities at once, of which nothing is known but their logs and their ends.

Each support is stretched over a line, on which heavy tails and poles at the ends fall off
exponentially. The line is cut at the peak and at growing distances from it, and each panel is
halved until a polynomial fits it. What lies beyond the line's ends is extrapolated.

Arrays have the densities along their last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev

from stangen.ir.arrays import Array

LogDensity = Callable[[Array, Array], Array]
"""At some values, of the densities at some places."""

# The nodes all but reach a panel's edges: a spike on an edge is seen, and a jump there is not.
_NODES = chebyshev.chebpts2(17) * (1 - 1e-10)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_UP_TO_NODES = chebyshev.chebvander(_NODES, len(_NODES)) @ _TO_INTEGRAL
_WEIGHTS = _TO_INTEGRAL.sum(axis=0)

_REACH = 230.0
"""Of the line: distances from 1e-100 to 1e100, whose squares and cubes are still numbers."""
_NEAREST = 1e-10
"""The share of an end's own size within which rounding blurs the distance from it."""
_CUTS = np.array([-81.0, -27, -9, -3, 0, 3, 9, 27, 81])
_SCAN = np.sinh(np.linspace(-1, 1, 6001) * np.arcsinh(_REACH / 4)) * 4
_MOST_PEAKS, _MOST_STEPS, _MOST_HALVINGS, _MOST_PANELS = 8, 150, 48, 1000
_ACCURACY = 1e-6
"""Of a panel's polynomial. That of its integral is nearer the square of this."""
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Line:
    """Maps all real numbers onto each support. `origin` and `unit` serve one with no ends."""

    lower: Array
    upper: Array
    origin: Array
    unit: Array

    @property
    def ends(self) -> tuple[bool, bool]:
        return bool(np.isfinite(self.lower[0])), bool(np.isfinite(self.upper[0]))

    def value(self, t: Array, at: Array) -> tuple[Array, Array]:
        """The outcome at a point of the line, and its slope there."""
        lower, upper = self.lower[at], self.upper[at]
        match self.ends:
            case True, True:
                share = 1 / (1 + np.exp(abs(t)))
                gap = (upper - lower) * share
                return np.where(t < 0, lower + gap, upper - gap), gap * (1 - share)
            case True, False:
                return lower + (gap := np.exp(t)), gap
            case False, True:
                return upper - (gap := np.exp(-t)), gap
        return self.origin[at] + self.unit[at] * np.sinh(t), self.unit[at] * np.cosh(t)

    def point(self, y: Array, at: Array) -> Array:
        has_lower, has_upper = self.ends
        if not (has_lower or has_upper):
            return np.asarray(np.arcsinh((y - self.origin[at]) / self.unit[at]))
        above = np.log(np.maximum(y - self.lower[at], 0)) if has_lower else 0
        return np.asarray(above - (np.log(np.maximum(self.upper[at] - y, 0)) if has_upper else 0))

    def reach(self) -> Array:
        """The first and the last point at which a density is evaluated."""
        inside = [self.lower + _NEAREST * abs(self.lower), self.upper - _NEAREST * abs(self.upper)]
        points = self.point(np.stack(inside), np.arange(self.lower.size))
        return np.stack([np.fmax(points[0], -_REACH), np.fmin(points[1], _REACH)])


@dataclass(frozen=True)
class _Stretched:
    """The densities of a point on the line."""

    log_density: LogDensity
    line: Line

    def log_height(self, t: Array, at: Array) -> Array:
        return self.with_outcome(t, at)[0]

    def with_outcome(self, t: Array, at: Array) -> tuple[Array, Array]:
        """A formula that fails, as it may far out, gives no probability there."""
        y, slope = self.line.value(t, at)
        log_height = self.log_density(y, at) + np.log(slope)
        return np.where(log_height < np.inf, log_height, -np.inf), y

    def climb(self, start: Array, at: Array) -> tuple[Array, Array]:
        """A point near the top of the peak that each start is on, and the peak's width."""
        first, last = self.line.reach()[:, at]
        point, height = start.copy(), self.log_height(start, at)
        # A density that is high must be narrow.
        step = np.exp(-height.clip(0, 300)) / 2
        has_shrunk, now = np.zeros(at.size, bool), np.flatnonzero(height > -np.inf)
        for _ in range(_MOST_STEPS):
            if not now.size:
                break
            tried = (point[now] + [[-1], [1]] * step[now]).clip(first[now], last[now])
            heights = self.log_height(tried, at[now])
            best = heights.max(axis=0)
            drop = height[now] - best
            rises, is_steep = drop < 0, drop > 2
            grows = (drop < 0.15) & ~has_shrunk[now] & (step[now] < 10)
            point[now] = np.where(rises, np.where(heights[0] == best, *tried), point[now])
            height[now] = np.maximum(height[now], best)
            step[now] *= np.where(is_steep, 1 / 3, np.where(grows, 3, 1))
            has_shrunk[now] |= is_steep
            now = now[rises | is_steep | grows]
        return point, step

    def peaks(self, at: Array) -> tuple[Array, Array]:
        """The highest few that a scan of the whole line finds, and their widths."""
        points = _SCAN[:, None].clip(*self.line.reach())
        heights = self.log_height(points, at)
        is_top = (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:])
        order = np.argsort(np.where(is_top, -heights[1:-1], np.inf), axis=0)[:_MOST_PEAKS]
        starts = points[1 + order, at]
        tops, widths = self.climb(starts.ravel(), np.tile(at, _MOST_PEAKS))
        return tops.reshape(starts.shape), widths.reshape(starts.shape)


@dataclass(frozen=True)
class Integral:
    """Densities, panel by panel."""

    density: _Stretched
    edges: Array
    """Of the panels, in order: (2, panels, densities). Those left over are empty, at the end."""
    below: Array
    """The mass below each panel, and below the end of the line."""
    rates: Array
    """How fast the log density falls beyond each end."""
    total: Array
    doubt: Array
    """How far the total may be off. It is infinite where no density was found."""
    centre: Array
    moments: Array
    """The integrals of the powers of the distance from the centre, from 1; NaN if one has none."""

    def quantile(self, u: Array, at: Array) -> Array:
        mass, below = u * self.total[at], self.below[:, at]
        panel = ((below[1:] < mass).sum(axis=0)).clip(max=len(below) - 2)
        start, end = self.edges[:, panel, at]
        within = _solve(self._heights(panel, at), mass - below[panel, np.arange(at.size)])
        t = start + (end - start) / 2 * (1 + within)
        line = self.density.line
        (first, last), (rising, falling) = line.reach()[:, at], self.rates[:, at]
        t = np.where(mass < below[0], first + np.log(mass / below[0]) / rising, t)
        left = (self.total[at] - mass) / (self.total[at] - below[-1])
        t = np.where(mass > below[-1], last - np.log(left) / falling, t)
        inside = np.nextafter([line.lower[at], line.upper[at]], [[np.inf], [-np.inf]])
        return np.asarray(line.value(t, at)[0].clip(*inside))

    def cdf(self, y: Array, at: Array) -> Array:
        line, below = self.density.line, self.below[:, at]
        t = line.point(y, at)
        panel = (self.edges[0][1:, at] < t).sum(axis=0)
        start, end = self.edges[:, panel, at]
        x = np.nan_to_num(2 * (t - start) / (end - start) - 1).clip(-1, 1)
        within = chebyshev.chebval(x, _TO_INTEGRAL @ self._heights(panel, at), tensor=False)
        mass = below[panel, np.arange(at.size)] + within
        (first, last), (rising, falling) = line.reach()[:, at], self.rates[:, at]
        mass = np.where(t < first, below[0] * np.exp(rising * (t - first)), mass)
        left = (self.total[at] - below[-1]) * np.exp(falling * (last - t))
        return np.asarray(
            (np.where(t > last, self.total[at] - left, mass) / self.total[at]).clip(0, 1)
        )

    def steps(self) -> tuple[Array, Array]:
        """Some values of each outcome, and the mass up to them."""
        values, _ = self.density.line.value(self.edges[0], np.arange(self.total.size))
        return values, self.below[:-1]

    def _heights(self, panel: Array, at: Array) -> Array:
        """At a panel's nodes, as if it ran from -1 to 1."""
        start, end = self.edges[:, panel, at]
        half = (end - start) / 2
        return np.asarray(
            half * np.exp(self.density.log_height(start + half * (1 + _NODES[:, None]), at))
        )


def _solve(heights: Array, mass: Array) -> Array:
    """Where, from -1 to 1, the integral of each polynomial reaches a mass."""
    at, reached = np.arange(mass.size), _UP_TO_NODES @ heights
    node = (reached[1:-1] < mass).sum(axis=0)
    low, high = _NODES[node], _NODES[node + 1]
    before, after = reached[node, at], reached[node + 1, at]
    x = low + (high - low) * np.nan_to_num((mass - before) / (after - before)).clip(0, 1)
    series, integral = _TO_SERIES @ heights, _TO_INTEGRAL @ heights
    for _ in range(4):
        excess = chebyshev.chebval(x, integral, tensor=False) - mass
        x = (x - np.nan_to_num(excess / chebyshev.chebval(x, series, tensor=False))).clip(low, high)
    return np.asarray(x)


@np.errstate(all="ignore")
def integrate(
    log_density: LogDensity,
    lower: Array,
    upper: Array,
    landmarks: Array,
    *,
    powers: int,
    least_mass: float,
    scan: bool,
) -> Integral:
    """`landmarks` are values at which a peak or a kink may lie. `scan` looks for other peaks too.

    A panel's error is held small beside its own mass, or beside `least_mass` if that is more.
    """
    at = np.arange(lower.size)
    density = _Stretched(log_density, Line(lower, upper, np.zeros(at.size), np.ones(at.size)))
    first, last = density.line.reach()
    marks = np.nan_to_num(density.line.point(landmarks, at), posinf=0, neginf=0)
    starts = np.vstack([marks, np.zeros(at.size)]).clip(first, last)
    starts = np.vstack([starts, density.peaks(at)[0]]) if scan else starts
    peak, width = density.climb(starts[density.log_height(starts, at).argmax(axis=0), at], at)
    is_found = density.log_height(peak, at) > -np.inf
    centre, slope = density.line.value(peak, at)
    spread = slope * np.minimum(width, 1)
    cuts = peak + width * _CUTS[:, None]
    if scan:
        tops, widths = density.peaks(at)
        cuts = np.vstack([cuts, *(tops + cut * widths for cut in _CUTS)])
    if not any(density.line.ends):
        # A second stretch about the peak gives the same panels wherever that lies.
        others = density.line.value(cuts[len(_CUTS) :], at)[0]
        density = replace(density, line=Line(lower, upper, centre, 3 * spread))
        cuts = np.vstack([np.tile(_CUTS[:, None] / 3, at.size), density.line.point(others, at)])
        first, last = density.line.reach()
    cuts = np.vstack([first, last, cuts, density.line.point(landmarks, at)])
    cuts = np.sort(np.nan_to_num(cuts).clip(first, last), axis=0)
    integrand = _Integrand(density, centre, spread, powers, least_mass)
    owner, edges, masses, errors = integrand.panels(cuts)
    beyond, misses, rates = integrand.beyond_the_ends()
    totals = np.stack([np.bincount(owner, mass, at.size) for mass in masses]) + beyond.sum(axis=1)
    doubts = np.stack([np.bincount(owner, error, at.size) for error in errors]) + misses
    sizes = np.maximum(abs(totals), 1)
    moments = np.where(doubts < 10 * _ACCURACY * sizes, totals, np.nan)[1:]

    # Mass that seems to be lacking may lie beyond an end, towards which the density does not fall.
    at_ends = density.log_height(np.stack([[first, last], [first + 1, last - 1]]), at)
    is_lost = (at_ends[0] > at_ends[1] - 1e-6).any(axis=0) & (totals[0] < 1 - 10 * _ACCURACY)

    order = np.lexsort((edges[0], owner))
    owner, counts = owner[order], np.bincount(owner, minlength=at.size)
    place = np.arange(owner.size) - (np.cumsum(counts) - counts)[owner]
    laid, below = np.tile(last, (2, counts.max() + 1, 1)), np.zeros((counts.max() + 2, at.size))
    laid[:, place, owner] = edges[:, order]
    below[0], below[1 + place, owner] = beyond[0, 0], masses[0, order]
    return Integral(
        density,
        laid,
        np.cumsum(below, axis=0),
        rates,
        totals[0],
        np.where(is_found & ~is_lost, doubts[0], np.inf),
        centre,
        moments * spread ** np.arange(1, powers + 1)[:, None],
    )


@dataclass(frozen=True)
class _Integrand:
    """The densities times each power, from 0, of the distance from their centres in spreads."""

    density: _Stretched
    centre: Array
    spread: Array
    powers: int
    least_mass: float

    def __call__(self, t: Array, at: Array) -> tuple[Array, Array]:
        """Its values, and the log density."""
        log_height, y = self.density.with_outcome(t, at)
        values = [np.exp(log_height)]
        for _ in range(self.powers):
            values.append(values[-1] * ((y - self.centre[at]) / self.spread[at]))
        return np.stack(values), log_height

    def panels(self, cuts: Array) -> tuple[Array, Array, Array, Array]:
        """Each one's density, its edges, its integrals, and what is still in doubt about those."""
        sizes = abs(self(cuts, np.arange(cuts.shape[1]))[0]).max(axis=0)
        most = np.maximum(sizes[:-1], sizes[1:]) * np.diff(cuts, axis=0)
        place, owner = np.nonzero(most > 1e-4 * _ACCURACY * self.least_mass)
        edges, done = np.stack([cuts[place, owner], cuts[place + 1, owner]]), []
        for halvings in range(_MOST_HALVINGS + 1):
            middle, half = edges.mean(axis=0), (edges[1] - edges[0]) / 2
            values, log_height = self(middle + half * _NODES[:, None], owner)
            masses, size = half * (_WEIGHTS @ values), half * (_WEIGHTS @ abs(values))
            errors = half * abs(_TO_SERIES[-3:] @ values).sum(axis=1)
            is_rough = errors > _ACCURACY * np.maximum(size, self.least_mass)
            # No polynomial fits the steps that rounding makes.
            y, slope = self.density.line.value(middle, owner)
            blur = 30 * _EPSILON * (abs(middle) + abs(y) / slope) / half
            is_open = (is_rough & (errors > blur * size)).any(axis=0) & (halvings < _MOST_HALVINGS)
            is_open &= np.bincount(owner)[owner] < _MOST_PANELS
            errors = np.where(is_rough, errors, 0)
            # A tail that stops dead, where it is all but 0 and yet moves a mean, has overflowed.
            is_cut = np.isinf(log_height).any(axis=0) & (log_height.max(axis=0) < -16)
            errors[1:] += np.where(is_cut, abs(values[1:]).max(axis=1), 0)
            done.append([x[..., ~is_open] for x in (owner, edges, masses, errors)])
            if not is_open.any():
                break
            (start, end), middle = edges[:, is_open], middle[is_open]
            owner, edges = np.tile(owner[is_open], 2), np.hstack([[start, middle], [middle, end]])
        owner, edges, masses, errors = (np.concatenate(x, axis=-1) for x in zip(*done, strict=True))
        return owner, edges, masses, errors

    def beyond_the_ends(self) -> tuple[Array, Array, Array]:
        """The integrals past each end, their errors, and the rates at which the densities fall."""
        inward = np.array([0.0, 1, 2])[:, None, None] * [[1], [-1]]
        values = self(self.density.line.reach() + inward, np.arange(self.centre.size))[0]
        last, (rate, earlier) = values[:, 0], np.diff(np.log(abs(values)), axis=1).swapaxes(0, 1)
        is_over = abs(last) < 1e-20
        beyond = np.where(is_over, 0, np.where(rate > 1e-6, last / rate, np.inf))
        # A rate that still changes will have changed more by the time that the tail is spent.
        change = abs(rate - earlier)
        errors = np.where(
            rate > 1e-6, abs(beyond) * change / rate**2, np.where(change < 1e-4, 0, np.inf)
        )
        # So low a tail, though it is level here, may yet fall in time.
        is_unsure = (abs(rate) < 1e-6) & (abs(last) < 1e-5)
        beyond, errors = np.where(is_unsure, 0, beyond), np.where(is_unsure, np.inf, errors)
        errors[1:][np.isinf(beyond[1:])] = np.inf
        return beyond, np.where(is_over, 0, errors).sum(axis=1), np.where(is_over, 1, rate)[0]
