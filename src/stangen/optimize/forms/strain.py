"""A form's strain: the leapfrog steps that a draw needs, over those on independent Gaussians.

A sampler with a diagonal metric takes its coordinates to be independent. So trial draws are taken
to the coordinates that a form samples, each coordinate is shuffled, and the true density is
computed. Its variance is then half the sum of the squared curvatures, and the fourth root of that
sum is in proportion to the steps. It grows both with what the form leaves out of the pilot's
approximation, and with what that leaves out of the posterior.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.numeric.populations import known_covariance
from stangen.optimize.forms.trial_draws import TrialDraws
from stangen.optimize.pilot.approximation import Pilot
from stangen.optimize.records import Form, Geometry, Quadratic, Related

_MOST_CELLS, _FEWEST_DRAWS = 1_000_000, 32
"""Rows times draws, of the likelihood."""
_FAR = 3.0
"""How many times farther from their means the draws go that test the tails."""
_DECILES_APART = 2.56
"""A normal's first and last, in sds."""


@dataclass(frozen=True, eq=False)
class _Map:
    """Some unknowns are origin + basis * y, and y is sampled on the unit scale of a Gaussian."""

    places: Array
    """(blocks, size). The blocks are independent."""
    gaussian: Callable[[Array], tuple[Array, Array]]
    """Given draws of the earlier unknowns: its precision and pull, (draws, blocks, size, ...)."""
    basis: Array | None = None
    origin: Array | float = 0.0

    def _factors(self, x: Array) -> tuple[Array, Array]:
        precision, pull = self.gaussian(x)
        root = np.sqrt(precision) if precision.shape[-1] == 1 else np.linalg.cholesky(precision)
        return root, _solved(root, pull)

    def units(self, x: Array) -> Array:
        y, (root, shift) = x[:, self.places.ravel()] - self.origin, self._factors(x)
        y = y if self.basis is None else np.asarray(np.linalg.solve(self.basis, y.T).T, float)
        return np.asarray((root * y.reshape(len(x), *self.places.shape, 1)).sum(axis=-2) - shift)

    def fill(self, x: Array, units: Array) -> Array:
        """Writes its unknowns into x, and gives each draw's log Jacobian."""
        root, shift = self._factors(x)
        y = _solved(root.swapaxes(-1, -2), units + shift).reshape(len(x), -1)
        x[:, self.places.ravel()] = self.origin + (y if self.basis is None else y @ self.basis.T)
        return np.asarray(-np.log(np.einsum("dbkk->dbk", root)).sum(axis=(1, 2)))


def _solved(matrices: Array, vectors: Array) -> Array:
    if matrices.shape[-1] == 1:
        return np.asarray(vectors / matrices[..., 0])
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def strain(
    pilot: Pilot,
    drawn: TrialDraws,
    forms: Mapping[Group, Form],
    geometry: Geometry | None,
    *,
    adapted_only: bool = False,
) -> float:
    """With `adapted_only`, it leaves out what the plain bars add."""
    rng, x = np.random.default_rng(1), drawn.unknowns.copy()
    maps, jacobian = _Maps(pilot, drawn, forms, geometry), np.zeros(len(x))
    adapted = np.zeros(pilot.unknowns, bool)
    for group, form in forms.items():
        adapted[pilot.places[group]] = not form.is_plain
    # With no groups the adapted form has a dense metric, which takes up all that is Gaussian.
    for part in maps if forms or not geometry else ():
        units = part.units(drawn.unknowns)
        is_shuffled = not adapted_only or adapted[part.places].any()
        jacobian += part.fill(x, rng.permuted(units, axis=0) if is_shuffled else units)
    return _relative_steps(pilot, replace(drawn, unknowns=x), jacobian)


def tail_strain(pilot: Pilot, drawn: TrialDraws) -> float:
    """Of the approximation itself, as far out as a few of a fit's thousands of draws go."""
    wide = replace(drawn, unknowns=drawn.means + _FAR * (drawn.unknowns - drawn.means))
    return _relative_steps(pilot, wide, np.zeros(len(drawn.means))) / _FAR


def level_uncertainty(pilot: Pilot, drawn: TrialDraws, group: Group) -> float:
    """The variance of what the centered form samples, over that between the levels.

    It is of the least known effect, and counts all that a level's value trades off against.
    """
    values = _Maps(pilot, drawn, {}, None).centered(group).units(drawn.unknowns)
    variances = values.var(axis=0).reshape(pilot.shapes[group]).mean(axis=0)
    return float((variances / np.median(drawn.sds[group], axis=0) ** 2).max())


def _relative_steps(pilot: Pilot, drawn: TrialDraws, jacobian: Array) -> float:
    """From the variance of the true log density over the draws."""
    count = max(_FEWEST_DRAWS, _MOST_CELLS // sum(m.tally.rows.size for m in pilot.margins))
    densities = drawn.log_posteriors(pilot, count) + jacobian[:count]
    possible = densities[np.isfinite(densities)]
    if possible.size < densities.size / 4:
        return np.inf
    # By quantiles, since a few draws land far beyond a wall that the sampler would stop at.
    low, high = np.quantile(possible, [0.1, 0.9])
    variance = ((high - low) / _DECILES_APART) ** 2
    size = pilot.unknowns + len(pilot.coordinates.sds)
    return float(max(1, 2 * variance / size) ** 0.25)


def _plain(x: Array) -> tuple[Array, Array]:
    return np.ones((1, 1, 1, 1)), np.zeros((1, 1, 1))


class _Maps:
    """A program's changes of variables, in order. Correlations are 0, and strata share sds."""

    def __init__(
        self,
        pilot: Pilot,
        drawn: TrialDraws,
        forms: Mapping[Group, Form],
        geometry: Geometry | None,
    ) -> None:
        self._pilot, self._sds, self._forms, self._geometry = pilot, drawn.sds, forms, geometry
        self._first = pilot.population_start
        self._means: set[str] = set()

    def __iter__(self) -> Iterator[_Map]:
        coordinates, geometry = self._pilot.coordinates, self._geometry
        whitened = self._places(geometry.coefficients if geometry else ())
        rest = np.setdiff1d(np.arange(self._first, self._pilot.unknowns), whitened)
        # Anchored cutpoints count as if they were not.
        for ordered in (self._first + np.array(places) for places in coordinates.ordered):
            rest = np.setdiff1d(rest, ordered)
            yield _Map(ordered[:, None], _plain, np.tri(ordered.size))
        yield _Map(rest[:, None], _plain)
        if geometry:
            yield from (self._related(geometry, each) for each in geometry.related)
            if geometry.joint.pull.size:
                yield self._joint(geometry)
            for group in geometry.groups:
                yield _Map(
                    self._pilot.group_places(group), partial(self._by_level, geometry, group)
                )
            if geometry.noiseless:
                yield self._related(geometry, geometry.noiseless)
        for group in self._pilot.layout.spec.groups:
            if self._forms[group].kind == "centered":
                yield self.centered(group)
            elif self._forms[group].kind == "noncentered":
                yield self._noncentered(group)

    def _places(self, names: tuple[str, ...]) -> Array:
        return np.array([self._first + self._pilot.coordinates.place[n] for n in names], dtype=int)

    def _natural(self, x: Array, names: tuple[str, ...]) -> Array:
        natural = self._pilot.coordinates.natural(x[:, self._first :])
        return np.asarray(natural[:, self._places(names) - self._first])

    def _by_effect(self, groups: list[Group]) -> list[Array]:
        return [self._pilot.group_places(group).T.ravel() for group in groups]

    def _given(self, geometry: Geometry, x: Array) -> Array:
        related = self._by_effect([each.group for each in geometry.related])
        return np.hstack([self._natural(x, geometry.given), *(x[:, places] for places in related)])

    def _hierarchy(self, group: Group) -> Array:
        """The precision of a level's effects: (draws, 1, effects, effects)."""
        sds = self._sds[group]
        return np.asarray(np.eye(sds.shape[1]) / sds[:, None, None] ** 2)

    def _noncentered(self, group: Group) -> _Map:
        levels, size = self._pilot.shapes[group]
        known = known_covariance(self._pilot.layout, group)
        basis = None if known is None else np.kron(np.linalg.cholesky(known), np.eye(size))
        precision = np.tile(self._sds[group] ** -2, levels)[..., None, None]
        places = self._pilot.group_places(group).reshape(-1, 1)
        return _Map(places, lambda x: (precision, _plain(x)[1]), basis)

    def centered(self, group: Group) -> _Map:
        layout, place = self._pilot.layout, self._pilot.coordinates.place
        levels, size = self._pilot.shapes[group]
        means = np.zeros((len(place), size))
        if layout.spec.structure(group).is_exchangeable_normal and not group.is_multiple:
            for k, name in enumerate(map(layout.population_name, layout.effects[group])):
                if name and name in place and name not in self._means:
                    self._means.add(name)
                    means[place[name], k] = 1

        def gaussian(x: Array) -> tuple[Array, Array]:
            natural = self._pilot.coordinates.natural(x[:, self._first :])
            return _plain(x)[0], -np.tile(natural @ means, levels)[..., None]

        return _Map(self._pilot.group_places(group).reshape(-1, 1), gaussian)

    def _related(self, geometry: Geometry, related: Related) -> _Map:
        pilot, group, quadratic = self._pilot, related.group, related.quadratic
        sds = {
            effect.sd: self._sds[g][:, k]
            for g, effects in pilot.layout.effects.items()
            for k, effect in enumerate(effects)
        }

        def gaussian(x: Array) -> tuple[Array, Array]:
            rivals = [sds[n] if n in sds else self._natural(x, (n,))[:, 0] for n in related.rivals]
            noise = (np.column_stack([np.ones(len(x)), *rivals]) ** 2 @ related.noise.T)[..., None]
            information = quadratic.information.transpose(2, 0, 1) / noise[..., None]
            return information + self._hierarchy(group), self._pull(geometry, quadratic, x) / noise

        size = pilot.shapes[group][1]
        basis = None if related.axes is None else np.kron(related.axes, np.eye(size))
        return _Map(pilot.group_places(group), gaussian, basis)

    def _joint_places(self, geometry: Geometry) -> Array:
        own = self._by_effect([*geometry.joint_groups])
        return np.concatenate([self._places(geometry.coefficients), *own])

    def _joint(self, geometry: Geometry) -> _Map:
        places, count, joint = self._joint_places(geometry), geometry.centre.size, geometry.joint
        basis, origin = np.eye(places.size), np.zeros(places.size)
        basis[:count, :count], origin[:count] = geometry.spread, geometry.centre

        def gaussian(x: Array) -> tuple[Array, Array]:
            precision = joint.information[None, None]
            if groups := geometry.joint_groups:
                own = (np.repeat(self._sds[g] ** -2, self._pilot.shapes[g][0], 1) for g in groups)
                prior = np.hstack([np.zeros((len(x), count)), *own])
                precision = precision + prior[:, None, None] * np.eye(places.size)
            return precision, (joint.pull + self._given(geometry, x) @ joint.coupling.T)[:, None]

        return _Map(places[None], gaussian, basis, origin)

    def _pull(self, geometry: Geometry, quadratic: Quadratic, x: Array) -> Array:
        """(draws, levels, effects)."""
        if not quadratic.coupling.size:
            return quadratic.pull.T[None]
        joint, count = x[:, self._joint_places(geometry)], geometry.centre.size
        moved = joint[:, :count] - geometry.centre
        joint[:, :count] = np.linalg.solve(geometry.spread, moved.T).T
        settled = np.hstack([self._given(geometry, x), joint])
        return np.asarray(quadratic.pull[..., None] + quadratic.coupling @ settled.T).T

    def _by_level(self, geometry: Geometry, group: Group, x: Array) -> tuple[Array, Array]:
        quadratic = geometry.groups[group]
        precision = quadratic.information.transpose(2, 0, 1) + self._hierarchy(group)
        return precision, self._pull(geometry, quadratic, x)
