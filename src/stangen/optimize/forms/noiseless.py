"""Adapts a lone group whose effects could fit nearly every row, so that the noise may near 0.

The effects and the coefficients then form a funnel with the noise. So the effects are sampled last,
and what their rows say is divided by the noise's variance. For a Gaussian outcome that is their
exact posterior given all else, however far the noise is from the pilot's.
"""

from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.numeric.populations import independent_axes, known_covariance
from stangen.optimize.forms.related import NARROWER, rivals
from stangen.optimize.pilot.approximation import Pilot, Point
from stangen.optimize.pilot.curvature import semidefinite
from stangen.optimize.records import Quadratic, Related

_FEWEST_SPARE = 10
"""Rows beyond the effects, that would keep the noise from 0."""


def vanishing_noise(pilot: Pilot, point: Point, group: Group) -> tuple[str, float] | None:
    """Its name and size, if there is one whose square divides all that the rows say."""
    (levels, effects), structure = pilot.shapes[group], pilot.layout.spec.structure(group)
    is_simple = structure.is_exchangeable_normal or (structure.cov and effects == 1)
    rows = sum(margin.tally.counts.sum() for margin in pilot.margins)
    if len(pilot.groups) > 1 or group.is_multiple or structure.by or not is_simple:
        return None
    if rows >= levels * effects + _FEWEST_SPARE:
        return None
    told = _likelihood(pilot, point, group)[1]
    for name, size, narrower in rivals(pilot, point, group):
        error = NARROWER**2 * _likelihood(pilot, narrower, group)[1] - told
        if np.abs(error).max() < 1e-3 * np.abs(told).max():
            return name, size
    return None


def adapt_noiseless(
    pilot: Pilot, point: Point, group: Group, kept: Array, change: Array, mode: Array
) -> Related:
    """The unknowns that are `kept` differ from the point by change * (what is settled - mode)."""
    noise = vanishing_noise(pilot, point, group)
    assert noise
    (name, size), shape = noise, pilot.shapes[group]
    gradient, information, across = _likelihood(pilot, point, group)
    across[:, pilot.coordinates.place[name]] = 0
    coupling = (-across[:, kept - gradient.size] @ change).reshape(*shape, -1)
    pull = gradient + (information @ point.deviations[group][..., None])[..., 0] - coupling @ mode
    axes = None
    if (covariance := known_covariance(pilot.layout, group)) is not None:
        axes = independent_axes(covariance, np.diag(information.ravel()))
        information = (axes.T**2 @ information.ravel())[:, None, None]
        pull, coupling = axes.T @ pull, np.tensordot(axes.T, coupling, 1)
    quadratic = Quadratic(information.transpose(1, 2, 0), pull.T, coupling.transpose(1, 0, 2))
    return Related(group, axes, quadratic, (name,), np.tile([0, size**-2], (shape[0], 1)))


def _likelihood(pilot: Pilot, point: Point, group: Group) -> tuple[Array, Array, Array]:
    """By level, its gradient and information; and the information between effects and the rest."""
    gradient, (values, rows, columns) = pilot.likelihood_derivatives(replace(point, offsets={}))
    (levels, effects), size = pilot.shapes[group], pilot.places[group].stop
    within, between = np.zeros((size, effects)), np.zeros((size, pilot.unknowns - size))
    own, other = (rows < size) & (columns < size), (rows < size) & (columns >= size)
    np.add.at(within, (rows[own], columns[own] % effects), values[own])
    np.add.at(between, (rows[other], columns[other] - size), values[other])
    information = semidefinite(within.reshape(levels, effects, effects))
    return gradient[:size].reshape(levels, effects), information, between
