"""Looks for the posterior's modes, and weighs them.

Chains that all started at one mode could not disagree, so a second mode would pass in silence.
A second mode comes from the likelihood, or from a prior that the data contradicts. Each search
runs only where its cause is present, so that a plain regression pays for neither.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stangen.frontend.priors.linearity import linear_forms, used_nonlinearly
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.library.links import LINKS
from stangen.optimize.modes import candidates
from stangen.optimize.modes.relabelling import relabellings
from stangen.optimize.pilot.approximation import Approximation, Pilot, Point
from stangen.optimize.pilot.ascent import approximate, climb
from stangen.optimize.pilot.coordinates import Coordinate
from stangen.optimize.pilot.curvature import moved_features

_SEARCHES, _MIXTURE_SEARCHES, _MOST_SEARCHES = 5, 9, 25
_MOST_STEPS = 30
_MOST_ROUNDS = 4
_MOST_WEIGHED = 8
_APART = 4.0
"""Posterior sds between two modes."""
_VALLEY = 2.0
"""In log density, the least dip between two modes. Chains cross a shallower one unaided."""
_WORTH_WEIGHING = 30.0
"""How much lower a peak may be, while the sds are only guessed, and still be weighed."""
_RIVALLING = 5.0
"""How much less log mass a mode may have and still get a chain: a share of about 1%."""
_IN_THE_TAIL = 2.5
"""How far a log prior may fall below its peak before the data is taken to contradict it."""


@dataclass(frozen=True, eq=False)
class Mode:
    point: Point
    approximation: Approximation | None = None
    """None if the pilot does not settle there."""
    log_mass: float = -np.inf
    """By Laplace's method, up to a constant; -inf if it is unknown."""


@np.errstate(all="ignore")
def find_modes(pilot: Pilot) -> list[Mode]:
    """The heaviest first, then those that rival it. A lone point may have no density."""
    if not pilot.is_feasible:
        return unsearched(pilot)
    first = candidates.from_priors(pilot, 0)
    is_nonlinear = _is_mixture(pilot) or _nonlinear_predictors(pilot)
    modes = [] if is_nonlinear else [settled(pilot, first)]
    if not modes or _has_outliers(pilot, modes[0].point):
        modes += [settled(pilot, peak) for peak in _Search(_without_spikes(pilot)).peaks(first)]
    modes = _rivals(pilot, modes or [settled(pilot, first)])
    moved = [settled(pilot, point) for point in _by_level(pilot, modes[0])]
    moved += [settled(pilot, point) for point in _between_prior_and_data(pilot, modes[0])]
    modes = _rivals(pilot, [*modes, *moved])
    images = [settled(pilot, point) for point in _mirror_images(pilot, modes[0].point)]
    modes = _rivals(pilot, [modes[0], *images, *modes[1:]])
    if modes[0].approximation or _is_mixture(pilot):
        return modes
    return [*modes, *_far_apart(pilot, range(1, 4))]


@np.errstate(all="ignore")
def unsearched(pilot: Pilot) -> list[Mode]:
    """Starting points in place of modes."""
    return _far_apart(pilot, range(4)) or [Mode(candidates.from_priors(pilot, 0))]


def _far_apart(pilot: Pilot, searches: range) -> list[Mode]:
    """Where the search cannot run, or does not settle, chains start as Stan's own do."""
    points = (candidates.from_priors(pilot, search) for search in searches)
    return [Mode(point) for point in points if np.isfinite(pilot.log_posterior(point))]


def _nonlinear_predictors(pilot: Pilot) -> set[str]:
    spec = pilot.layout.spec
    found = {name for name in used_nonlinearly(spec) if spec.predictors[name].role is None}
    forms = (f for o in spec.scored for c in o.components for f in linear_forms(spec, c))
    found |= {name for form in forms if LINKS[form.link].folds for name in form.multipliers}
    return found | {name for name, p in spec.predictors.items() if LINKS[p.link].folds}


def _without_spikes(pilot: Pilot) -> Pilot:
    """Group effects can fit every row of an outcome that has no more rows than they are.

    The density then grows without bound as its noise nears 0, where there is no mass. For the
    search, a stronger prior on the noise outweighs that.
    """
    spec, powers = pilot.layout.spec, dict[str, float]()
    for outcome in (o for o in spec.scored if not o.family.support.is_discrete):
        used = {
            part.name for part in spec.walk(outcome.alone.inputs) if isinstance(part, ex.Linear)
        }
        groups = (e.group for e in pilot.layout.all_effects if e.predictor in used)
        rows = np.count_nonzero(pilot.bound.weights(outcome))
        if rows <= sum(map(pilot.layout.group_size, groups)):
            noise = (p for p in map(spec.predictors.get, used) if p and p.role and not p.is_outcome)
            powers |= {p.intercept_name: 2.0 * rows for p in noise if p.role != outcome.family.main}
    return pilot.with_prior_powers(powers) if powers else pilot


def _is_mixture(pilot: Pilot) -> bool:
    return any(len(outcome.components) > 1 for outcome in pilot.layout.spec.scored)


def _has_outliers(pilot: Pilot, point: Point) -> bool:
    """Some row's log-likelihood is convex in its location, as far out in a heavy tail."""
    features = moved_features(pilot.margins, pilot.values(point))
    for margin, at_point in zip(pilot.margins, features, strict=True):
        slope, curvature = margin.location_derivatives(at_point[:, 0])
        rounding = 1e-7 * np.abs(curvature).mean()
        if (curvature < -1e-3 * slope**2 - rounding).any():
            return True
    return False


def _mirror_images(pilot: Pilot, point: Point, *, margin: float = _RIVALLING) -> list[Point]:
    """The best few changes of sign that lose less than `margin` of log density, across a valley."""
    images = candidates.mirrored(pilot, replace(point, offsets={}), _nonlinear_predictors(pilot))
    if not images:
        return []
    own, *densities = pilot.log_posteriors([point, *images])
    best = [images[at] for at in np.argsort(densities)[::-1][:3] if densities[at] > own - margin]
    return list(itertools.compress(best, ~_on_same_hill(pilot, point, best)))


def _on_same_hill(pilot: Pilot, one: Point, others: Sequence[Point]) -> Array:
    """For each of the others, whether no valley parts it from the one. All have the same sds."""
    if not others:
        return np.zeros(0, dtype=bool)
    ways = [(other, *_between(one, other)) for other in others]
    densities = pilot.log_posteriors([one, *itertools.chain(*ways)])
    along = densities[1:].reshape(len(others), -1)
    return np.asarray(along[:, 1:].min(axis=1) > np.minimum(along[:, 0], densities[0]) - _VALLEY)


class _Search:
    """Climbs from many points, with the sds held at their first guess."""

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot
        self._ends: list[tuple[Point, Array]] = []
        """Where each ascent ended, with the population's sds there."""
        self._peaks: dict[Point, float] = {}
        """Of the ends that are neither on one hill nor relabellings of each other."""

    def peaks(self, first: Point) -> list[Point]:
        """The highest first."""
        pilot = self._pilot
        searches = _MIXTURE_SEARCHES if _is_mixture(pilot) else _SEARCHES
        self._climb(first)
        for search in range(1, _MOST_SEARCHES):
            if search >= searches and len(self._peaks) < 3:
                break
            self._climb(candidates.from_priors(pilot, search))
        explored: list[Point] = []
        while self._peaks and len(explored) < _MOST_ROUNDS and self._ranked[0] not in explored:
            explored.append(self._ranked[0])
            self._explore(explored[-1])
        lowest = max(self._peaks.values(), default=0) - _WORTH_WEIGHING
        return [peak for peak in self._ranked if self._peaks[peak] > lowest][:_MOST_WEIGHED]

    @property
    def _ranked(self) -> list[Point]:
        return sorted(self._peaks, key=self._peaks.__getitem__, reverse=True)

    def _explore(self, peak: Point) -> None:
        pilot, lowest = self._pilot, self._peaks[peak] - _WORTH_WEIGHING
        nonlinear = _nonlinear_predictors(pilot)
        for image in _mirror_images(pilot, peak, margin=_WORTH_WEIGHING):
            self._climb(image)
        names = sorted(pilot.layout.spec.predictors, key=lambda name: name not in nonlinear)
        places = [place for name in names for place in candidates.coefficient_places(pilot, name)]
        for point in candidates.other_peaks(pilot, peak, places):
            self._climb(point)
        # Another parameter may undo a change of sign, as half a turn of phase does an amplitude's.
        signed = sorted(n for n in nonlinear if pilot.layout.spec.predictors[n].link == "identity")
        for name in signed[:_MOST_ROUNDS]:
            others = [
                p for n in signed if n != name for p in candidates.coefficient_places(pilot, n)
            ]
            (image,) = candidates.mirrored(pilot, peak, [name])
            for point in candidates.other_peaks(pilot, image, others, thinning=4)[:1]:
                if pilot.log_posterior(point) > lowest:
                    self._climb(point)

    def _climb(self, point: Point) -> None:
        pilot = self._pilot
        if not np.isfinite(pilot.log_posterior(point)):
            return
        for steps in range(_MOST_STEPS):
            if (steps and self._is_known(point)) or (solved := pilot.solve(point)) is None:
                return
            approximation, gradient = solved
            step = approximation.solver.solve(gradient)
            before, point = point, climb(pilot, point, step)
            if gradient @ step < 0.5 or point is before:
                break
        # A saddle or a plateau looks wide, and must not hide the modes around it.
        sds = np.minimum(approximation.population_sds, 0.1 * pilot.coordinates.typical[1])
        self._ends.append((point, sds))
        self._keep(point, pilot.log_posterior(point))

    def _is_known(self, point: Point) -> bool:
        for end, sds in self._ends:
            levels = (abs(r - end.deviations[g]) < end.sds[g] for g, r in point.deviations.items())
            is_near = (abs(point.population - end.population) < _APART * sds).all()
            if is_near and all(map(np.all, levels)):
                return True
        return False

    def _keep(self, point: Point, density: float) -> None:
        pilot, peaks = self._pilot, list(self._peaks)
        is_same = _on_same_hill(pilot, point, peaks) | relabellings(pilot, point, peaks)
        for peak in itertools.compress(peaks, is_same):
            if density <= self._peaks[peak]:
                return
            del self._peaks[peak]
        self._peaks[point] = density


def _between(one: Point, other: Point) -> Iterator[Point]:
    """Unevenly spaced, so that they do not all fall on the peaks of a periodic model."""
    for share in (0.5, 0.23, 0.81):
        yield Point(
            one.population + share * (other.population - one.population),
            {g: r + share * (other.deviations[g] - r) for g, r in one.deviations.items()},
            {g: sds * (other.sds[g] / sds) ** share for g, sds in one.sds.items()},
        )


def _approximation(pilot: Pilot, point: Point) -> Approximation | None:
    try:
        return approximate(pilot, point)
    except np.linalg.LinAlgError:  # too ill-conditioned to approximate
        return None


def settled(pilot: Pilot, point: Point) -> Mode:
    """The mode that the pilot climbs to from a point; or that point, if it does not settle."""
    if found := _approximation(pilot, point):
        return Mode(found.point, found, pilot.log_mass(found))
    return Mode(point, None, _log_mass(pilot, point))


def _log_mass(pilot: Pilot, point: Point) -> float:
    solved = pilot.solve(point) if np.isfinite(pilot.log_posterior(point)) else None
    return pilot.log_mass(solved[0]) if solved else -np.inf


def _rivals(pilot: Pilot, modes: Iterable[Mode]) -> list[Mode]:
    """The distinct modes with enough mass for a chain, the heaviest first.

    Of several finds of one mode, the first is kept unless another is clearly better.
    """
    kept: list[Mode] = []
    for mode in modes:
        if kept and mode.log_mass <= max(other.log_mass for other in kept) - _RIVALLING:
            continue
        same = [other for other in kept if _are_one(pilot, mode, other)]
        if all(_is_better(mode, other) for other in same):
            kept = [*(other for other in kept if other not in same), mode]
    best, *others = sorted(kept, key=lambda mode: -mode.log_mass)
    return [best, *(mode for mode in others if mode.log_mass > best.log_mass - _RIVALLING)]


def _is_better(mode: Mode, other: Mode) -> bool:
    if (mode.approximation is None) != (other.approximation is None):
        return other.approximation is None
    return mode.log_mass > other.log_mass + _VALLEY


def _are_one(pilot: Pilot, one: Mode, other: Mode) -> bool:
    if one.approximation and other.approximation and _coincide(one.point, other.approximation):
        return True
    if one.point.sds:
        # Densities under different sds do not compare, so there the masses do.
        lowest = min(one.log_mass, other.log_mass) - _VALLEY
        is_one_hill = all(_log_mass(pilot, p) > lowest for p in _between(one.point, other.point))
    else:
        is_one_hill = bool(_on_same_hill(pilot, one.point, [other.point])[0])
    return is_one_hill or bool(relabellings(pilot, one.point, [other.point])[0])


def _coincide(point: Point, found: Approximation) -> bool:
    """Within one posterior sd over all numbers together, which leaves no room for a valley."""
    centre = found.point
    gaps = [(point.population - centre.population) / found.population_sds]
    for group, information in found.information.items():
        precisions = np.einsum("jkk->jk", information) + centre.sds[group] ** -2
        gaps.append((point.deviations[group] - centre.deviations[group]) * np.sqrt(precisions))
        gaps.append(np.log(point.sds[group] / centre.sds[group]) * np.sqrt(2 * len(precisions)))
    return bool(sum((gap**2).sum() for gap in gaps) < 1)


def _by_level(pilot: Pilot, mode: Mode) -> list[Point]:
    """One level's own effect can have two modes, while the population has one."""
    if not (pilot.groups and mode.approximation):
        return []
    predictors = _nonlinear_predictors(pilot)
    if _is_mixture(pilot) or _has_outliers(pilot, mode.point):
        predictors = set(pilot.layout.spec.predictors)
    return candidates.other_level_peaks(pilot, replace(mode.point, offsets={}), predictors)


def _between_prior_and_data(pilot: Pilot, mode: Mode) -> Iterator[Point]:
    """Where a written prior and the data disagree, one mode can follow each.

    To find the other one, the priors are made far weaker or far stronger for a while.
    """
    if mode.approximation is None:
        return
    falls, dominant = _priors_against_data(pilot, mode.approximation)
    contradicted = sorted((n for n in falls if falls[n] > _IN_THE_TAIL), key=lambda n: -falls[n])
    trials = [{name: 100.0} for name in contradicted[:3]]
    if dominant or contradicted:
        trials.append(dict.fromkeys([*dominant, *contradicted], 0.01))
    for powers in trials:
        if found := _approximation(pilot.with_prior_powers(powers), mode.point):
            yield found.point


def _priors_against_data(pilot: Pilot, found: Approximation) -> tuple[dict[str, float], list[str]]:
    """How far each written log prior is below its peak, and those that outweigh the data."""
    coordinates, point = pilot.coordinates, found.point
    shifts = coordinates.shift(coordinates.natural(point.population))
    are_dominant = found.population_sds > 0.7 * coordinates.typical[1]
    parameters = list(zip(coordinates.free, point.population, shifts, are_dominant, strict=True))
    for group, effects in pilot.layout.effects.items():
        signal = found.signal(group).mean(axis=0)
        for effect, sd, told in zip(effects, point.sds[group], signal, strict=True):
            if coordinate := coordinates.sds.get(effect.sd):
                typical = coordinate.interval.constrain(np.array(coordinate.typical[0]))
                is_dominant = told < 1 and sd > 0.5 * typical
                parameters.append(
                    (coordinate, coordinate.interval.unconstrain(sd), 0.0, is_dominant)
                )
    falls, dominant = {}, []
    for coordinate, u, shift, is_dominant in parameters:
        name, prior = coordinate.parameter.name, coordinate.parameter.prior
        if prior and prior.source == "written":
            falls[name] = _drop_from_peak(coordinate, np.array(u), shift)
            if is_dominant:
                dominant.append(name)
    return falls, dominant


def _drop_from_peak(coordinate: Coordinate, u: Array, shift: float) -> float:
    """The smaller of a prior's falls on the unbounded scale and on the parameter's own.

    A small sd is far out on the log scale under any wide prior, which yet pulls it no more than a
    flat one would.
    """
    typical, slope = np.array(coordinate.typical[0]), coordinate.interval.slope
    fall = coordinate.log_prior(typical) - coordinate.log_prior(u, shift)
    return float(fall - max(0.0, np.log(np.abs(slope(typical) / slope(u)))))
