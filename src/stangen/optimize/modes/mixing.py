"""Checks that the chains move between the modes that the pilot found."""

from collections.abc import Mapping, Sequence

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.optimize.modes.search import Mode
from stangen.optimize.pilot.approximation import Pilot

_REAL_SHARE = 0.05
"""Of the posterior's mass. Every chain must reach a mode that is thought to have this much."""


def unmixed_modes(pilot: Pilot, modes: Sequence[Mode], draws: Mapping[str, Array]) -> str:
    """The problem, if some chain never comes nearer to a mode than to the others; else ''."""
    modes = [mode for mode in modes if np.isfinite(mode.log_mass)]
    if len(modes) < 2:
        return ""
    values = pilot.stacked([mode.point for mode in modes])
    names, centres, x = _columns(pilot, values, draws)
    spread = np.sqrt(x.var(axis=1).mean(axis=0)) + 1e-300
    distances = [(((x - centre) / spread) ** 2).sum(axis=-1) for centre in centres]
    nearest = np.argmin(distances, axis=0)
    visits = np.array([(nearest == place).mean(axis=1) for place in range(len(modes))])
    masses = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    is_real = (masses / masses.sum() > _REAL_SHARE) | (visits.max(axis=1) > 0.5)
    is_missed = is_real & (visits.min(axis=1) == 0)
    if not is_missed.any():
        return ""
    other = next((place for place in range(1, len(modes)) if is_missed[place]), 1)
    telling = int(np.argmax(np.abs(centres[other] - centres[0]) / spread))
    return (
        f"The posterior has several modes, and the chains do not move between them, so do not use "
        f"these estimates: {names[telling]} is near {centres[0, telling]:.3g} in one, and near "
        f"{centres[other, telling]:.3g} in another. More draws will not help. If the modes mean "
        "the same, keep one with a bound, a link or a prior. If not, the model or its priors "
        "allow rival accounts of this data."
    )


def _columns(
    pilot: Pilot, values: Mapping[str, Array], draws: Mapping[str, Array]
) -> tuple[list[str], Array, Array]:
    """Each number's name, its values as (mode, number), and its draws as (chain, draw, number)."""
    # A process's latent numbers mean something else at each draw's sd and length scale.
    names = np.delete(np.array(pilot.coordinates.names, dtype=object), pilot.averaged)
    layout, labels = pilot.layout, [*names, *pilot.coordinates.sds]
    keys = [*labels, *map(deviations_name, layout.effects)]
    for group, effects in layout.effects.items():
        levels, name = layout.group_labels(group), deviations_name(group)
        labels += [f"{name}[{level}, {effect.label}]" for level in levels for effect in effects]
    centres = np.hstack([values[key].reshape(len(values[key]), -1) for key in keys])
    x = np.concatenate([draws[key].reshape(*draws[key].shape[:2], -1) for key in keys], axis=-1)
    return labels, centres, x
