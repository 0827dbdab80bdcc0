"""What each level's own rows say, without pooling and without a second fit.

Given the parameters that levels share, the likelihood is a product over levels. So Newton's method
can maximize each level's factor over its deviations, for all levels at once.
"""

import itertools
from collections.abc import Callable

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import deviations_name
from stangen.numeric.levels import level_values
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.states import TableScope
from stangen.posterior.fitted_model import FittedModel

# Distances are in group sds.
_DIFFERENCE = 1e-3
_LONGEST_STEP = 3.0
_STEP_SHARES = np.array([0, 1, 3, 0.3, 0.1, 0.01])
_LEAST_CURVATURE = 1e-4
"""A standard error of 100 group sds: the level's rows have no best value."""
_STEPS = 50

_Objective = Callable[[Array], Array]
"""From (points, levels, effects) to each level's log-likelihood, (points, levels)."""


def unpooled_values(fit: FittedModel, group: Group) -> dict[str, Array]:
    """Each level's maximum-likelihood values, named as in `fit.coefficients`; NaN if it has none.

    All other parameters are held at their posterior means.
    """
    _require_separate(fit, group)
    layout, rows = fit.posterior.layout, fit.compiled.with_table().rows
    means = {name: x.mean(axis=0, keepdims=True) for name, x in fit.posterior.values.items()}
    name, index, size = deviations_name(group), rows.groups[group], layout.group_size(group)
    sds = np.array([means[effect.sd][0] or 1.0 for effect in layout.effects[group]])
    at = np.flatnonzero((index >= 0) & (index < size))

    def by_level(points: Array) -> Array:
        totals = []
        for part in np.array_split(points, min(len(points), len(points) * rows.size // 10**6 + 1)):
            values = {n: np.repeat(x, len(part), axis=0) for n, x in means.items()}
            by_row = log_likelihood(TableScope(layout, rows, values | {name: part * sds}))
            totals += [np.bincount(index[at], row[at], size) for row in by_row]
        return np.where(np.isfinite(totals), totals, -np.inf)

    best, is_found = _maximize(by_level, means[name][0] / sds)
    values = level_values(layout, rows, group, means | {name: best[None] * sds})
    return {label: np.where(is_found, x[0], np.nan) for label, x in values.items()}


def _require_separate(fit: FittedModel, group: Group) -> None:
    spec, rows = fit.compiled.spec, fit.compiled.with_table().rows
    if group.is_multiple:
        raise StangenError(
            f"A row belongs to several levels of '{group.name}', so no level has an estimate of "
            "its own.",
            fix="Draw the pooled estimates alone: stangen.plots.groups",
        )
    varying = {effect.predictor for effect in fit.posterior.layout.effects[group]}
    steps = spec.walk(
        expr for state in spec.states.values() for expr in (state.start, *state.steps)
    )
    ties = [("mixture", rows.groups[o.by]) for o in spec.scored if o.by]
    parts = [*steps, *spec.walk(belief for chain in spec.chains for belief in chain.beliefs)]
    if rows.order and any(getattr(part, "name", None) in varying for part in parts):
        ties.append(("sequence", rows.order.sequence))
    index = rows.groups[group]
    for what, units in ties:
        known = (index >= 0) & (units >= 0)
        if np.unique([units[known], index[known]], axis=1).shape[1] > np.unique(units[known]).size:
            raise StangenError(
                f"A {what} spans several levels of '{group.name}', so no level has an estimate "
                "of its own.",
                fix="Compare with a no-pooling fit instead: stangen.compare_pooling",
            )


@np.errstate(all="ignore")
def _maximize(objective: _Objective, x: Array) -> tuple[Array, Array]:
    """The best points, and whether each is a peak rather than a ridge or a slope without end."""
    levels = np.arange(len(x))
    for _ in range(_STEPS):
        gradient, curvature = _derivatives(objective, x)
        sizes, directions = np.linalg.eigh(curvature)
        along = np.einsum("lij,li->lj", directions, gradient) / np.maximum(abs(sizes), 1e-8)
        step = np.einsum("lij,lj->li", directions, along)
        step /= np.maximum(1, np.linalg.norm(step, axis=1, keepdims=True) / _LONGEST_STEP)
        tried = x + _STEP_SHARES[:, None, None] * step
        log_likelihoods = objective(tried)
        gains = log_likelihoods.max(axis=0) - log_likelihoods[0]
        x = tried[log_likelihoods.argmax(axis=0), levels]
        if not (gains > 1e-8).any():
            break
    return x, (gains < 1e-6) & (sizes[:, 0] > _LEAST_CURVATURE)


def _derivatives(objective: _Objective, x: Array) -> tuple[Array, Array]:
    """Each level's gradient, and minus its second derivatives, by central differences."""
    unit = np.eye(x.shape[1]) * _DIFFERENCE
    pairs = list(itertools.combinations(range(len(unit)), 2))
    moves = np.array([*unit, *(unit[i] + unit[j] for i, j in pairs)])
    log_likelihoods = objective(x + np.concatenate([0 * moves[:1], moves, -moves])[:, None])
    forward, back = np.split(log_likelihoods[1:] - log_likelihoods[0], 2)
    bends = -(forward + back) / _DIFFERENCE**2
    curvature = bends[: len(unit)].T[:, :, None] * np.eye(len(unit))
    for (i, j), bend in zip(pairs, bends[len(unit) :], strict=True):
        curvature[:, i, j] = curvature[:, j, i] = (bend - bends[i] - bends[j]) / 2
    gradient = (forward - back)[: len(unit)].T / (2 * _DIFFERENCE)
    is_rough = ~np.isfinite(log_likelihoods).all(axis=0)
    gradient[is_rough], curvature[is_rough] = 0, 0
    return gradient, curvature
