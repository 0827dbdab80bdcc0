"""The pilot's update of the groups' sds, and of the offsets that it averages over."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.groups import Group

if TYPE_CHECKING:
    from stangen.optimize.pilot import Approximation, Pilot, Point

_SD_GRID = np.linspace(-1.5, 1.5, 61)


def with_new_spreads(pilot: "Pilot", point: "Point", approximation: "Approximation") -> "Point":
    """Each sd where its marginal posterior peaks, and offsets of one conditional sd."""
    sds, offsets = {}, dict[Group | None, Array]()
    if pilot.latent.size:
        precisions, axes = np.linalg.eigh(approximation.latent_precision)
        axes *= np.where(axes[0] < 0, -1, 1)
        offsets[None] = np.zeros_like(point.population)
        widest = 15 * pilot.coordinates.typical[1][pilot.latent].max()
        offsets[None][pilot.latent] = axes @ precisions.clip(widest**-2) ** -0.5
    for group, (variances, move) in _uncertainty(pilot, approximation).items():
        old, offsets[group] = point.sds[group], move
        learned = (1 - variances / old**2).sum(axis=0)
        squares = (point.deviations[group] * pilot.pulled(group, point.deviations[group])).sum(
            axis=0
        )
        sds[group] = old.copy()
        for k, effect in enumerate(pilot.layout.effects[group]):
            if coordinate := pilot.coordinates.sds.get(effect.sd):
                u = coordinate.interval.unconstrain(old[k]) + _SD_GRID
                sd = coordinate.interval.constrain(u)
                densities = coordinate.log_prior(u) - learned[k] * np.log(sd)
                densities -= squares[k] / (2 * sd**2)
                sds[group][k] = sd[np.nanargmax(densities)]
    for share in (1.0, 0.3, 0.1):
        tried = replace(point, sds=sds, offsets={g: share * o for g, o in offsets.items()})
        if np.isfinite(pilot.log_posterior(tried)):
            return tried
    return replace(point, sds=sds, offsets={g: 0 * o for g, o in offsets.items()})


def _uncertainty(pilot: "Pilot", found: "Approximation") -> dict[Group, tuple[Array, Array]]:
    """For each group, its levels' variances and a move of one sd, both (levels, effects)."""
    if pilot.precisions:
        return _joint_uncertainty(pilot, found)
    each = {}
    for group, information in found.information.items():
        covariance = np.linalg.inv(information + np.diag(found.point.sds[group] ** -2))
        move = np.linalg.cholesky(covariance) @ pilot.signs[group]
        each[group] = (np.einsum("jkk->jk", covariance), move[..., 0])
    return each


def _joint_uncertainty(pilot: "Pilot", found: "Approximation") -> dict[Group, tuple[Array, Array]]:
    """Related levels overlap each other and other groups too much to be taken one by one.

    Their variances are those of their independent parts, in the sum over levels.
    """
    covariance, each = found.covariance_with(np.arange(pilot.unknowns)), {}
    signs = np.concatenate([pilot.signs[group].ravel() for group in pilot.groups])
    # With the population first, the root's last block is that of the levels given it.
    order = np.roll(np.arange(pilot.unknowns), -signs.size)
    root = np.linalg.cholesky(covariance[np.ix_(order, order)])
    moves = root[-signs.size :, -signs.size :] @ signs
    for group, shape in pilot.shapes.items():
        own = covariance[pilot.places[group], pilot.places[group]].reshape(*shape, *shape)
        variances = np.einsum("ji,jkik->jk", pilot.precisions.get(group, np.eye(shape[0])), own)
        each[group] = (variances, moves[pilot.places[group]].reshape(shape))
    return each
