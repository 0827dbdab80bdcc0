"""Finds the priors that the data contradicts.

A prior in the wrong units holds its parameter far from where the data would put it, and leaves the
other parameters to make up for it. The draws alone do not show that: the posterior is then just
the prior. So each parameter is moved away from the posterior for as long as the fit improves.
"""

from dataclasses import dataclass

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir.arrays import Array
from stangen.ir.layout import Effect, deviations_name
from stangen.ir.shrinkage import Scales, Slab
from stangen.ir.variables import Parameter, Parameters
from stangen.ir.writing import prior_text, rounded
from stangen.numeric.chunking import total_log_likelihood
from stangen.numeric.likelihood import log_likelihood
from stangen.numeric.populations import independent_axes, known_covariance
from stangen.numeric.prior_draws import with_marginal_priors
from stangen.numeric.priors import log_prior, prior_shift, quantile
from stangen.numeric.rows import Values
from stangen.numeric.states import TableScope

_SURPRISING = 6.5
"""In log density: 3.6 sds of a normal."""
_MOVED = 0.3
"""Posterior sds by which a prior must have moved its parameter."""
_DOUBLINGS = 50
_BEYOND_CHANCE = 3.0
"""In log density, over the half that each free coefficient gains on noise."""
_BEYOND_SLAB = 3.0
"""In the slab's sds."""


@dataclass(frozen=True)
class _BetterValue:
    """Where the data would put a parameter, and how much better it fits there."""

    name: str
    value: float
    gain: float


@np.errstate(all="ignore")
def prior_conflicts(bound: Bound, parameters: Parameters, draws: Values) -> list[str]:
    """A message for each prior that the data contradicts, and that has moved its estimate."""
    checked = {name: p for name, p in parameters.items() if name in draws and _can_conflict(p)}
    if not checked:
        return []
    centre = {name: np.median(x, axis=0, keepdims=True) for name, x in draws.items()}
    effects = bound.layout.all_effects
    sds = {sd for effect in effects for sd in effect.sds}
    found = _along_lines(bound, parameters, [n for n in checked if n not in sds], draws, centre)
    for effect in effects:
        is_checked = {*effect.sds, bound.layout.population_name(effect)} & checked.keys()
        if is_checked and not effect.group.is_multiple:
            found += _of_hierarchy(bound, effect, draws, centre)
    messages, marginal = {}, with_marginal_priors(parameters)
    scales = bound.layout.spec.scales
    for better in sorted(found, key=lambda better: better.gain):
        name = better.name
        if name in checked and _is_conflict(marginal[name], better, draws):
            messages[name] = _message(scales, checked[name], better, float(centre[name][0]))
    narrow = [slab for slab in scales.slabs if _is_narrow(bound, parameters, slab, centre)]
    return [
        *(_slab_message(scales, slab) for slab in narrow),
        *(messages[name] for name in checked if name in messages),
    ]


def _can_conflict(parameter: Parameter) -> bool:
    """A default with heavy tails gives way to the data, and so does one with an estimated scale."""
    prior = parameter.prior
    if prior is None or prior.distribution in ("constant", "flat"):
        return False
    if prior.source == "written" and prior == parameter.variable.default:
        return False  # a shrinkage prior's own scale, which only its coefficients can contradict
    is_firm = prior.distribution == "normal" and parameter.variable.role != "weight"
    return prior.source == "written" or is_firm


def _is_conflict(parameter: Parameter, better: _BetterValue, draws: Values) -> bool:
    assert parameter.prior
    x, shift = draws[parameter.name], prior_shift(parameter.prior, draws)
    bulk = quantile(parameter, np.linspace(0.1, 0.9, 9))
    assert bulk is not None
    peak, at_draws = log_prior(parameter, bulk).max(), log_prior(parameter, x + shift)
    there = log_prior(parameter, np.array([better.value + np.median(shift)]))[0]
    is_outside = not parameter.lower <= better.value <= parameter.upper
    return bool(
        (is_outside or peak - there > _SURPRISING)
        and peak - np.median(at_draws) + better.gain > _SURPRISING
        and (better.gain > 1 or at_draws.std() > _MOVED)
    )


def _message(scales: Scales, parameter: Parameter, better: _BetterValue, estimate: float) -> str:
    assert parameter.prior
    side = "higher" if better.value > estimate else "lower"
    cause = f"the data asks for a {side} value than the estimate, {rounded(estimate)}"
    if better.gain <= 1:
        cause = f"the estimate, {rounded(estimate)}, is far out in its tail"
    text = scales.texts.get(parameter.name) or prior_text(parameter.prior)
    has_slab = any(parameter.name in slab.coefficients for slab in scales.slabs)
    suspect = "scale_slab" if has_slab else "the prior's numbers"
    return (
        f"The prior {text} of {parameter.name} conflicts with the data: {cause}. "
        f"Check {suspect} against your units."
    )


def _slab_message(scales: Scales, slab: Slab) -> str:
    return (
        f"The prior {scales.texts[slab.coefficients[0]]} conflicts with the data, which asks for "
        "coefficients far beyond its slab. The chains may have missed a mode there. "
        "Raise scale_slab to the size of a large coefficient, in your units."
    )


def _is_narrow(bound: Bound, parameters: Parameters, slab: Slab, centre: Values) -> bool:
    """Whether the coefficients together fit better than chance allows, only far past their slab."""
    sd, names = slab.scale * np.sqrt(centre[slab.name][0]), slab.coefficients
    shifts = {name: dict(p.prior.shift) for name, p in parameters.items() if p.prior}

    def fit_at(moves: Array) -> Array:
        values = {n: np.broadcast_to(x, (len(moves), *x.shape[1:])) for n, x in centre.items()}
        values |= {name: centre[name] + move for name, move in zip(names, moves.T, strict=True)}
        # An intercept stays where it is at the predictors' means.
        for name in (name for name, shift in shifts.items() if shift):
            values[name] = centre[name] - moves @ [shifts[name].get(n, 0.0) for n in names]
        return total_log_likelihood(bound.layout, bound.rows, values)

    base = fit_at(np.zeros((1, len(names))))[0]
    slopes = fit_at(1e-4 * sd * np.eye(len(names))) - base
    reaches = 2.0 ** np.arange(-10, _DOUBLINGS / 2, 0.5)
    gains = fit_at(sd * np.outer(reaches, slopes / np.abs(slopes).max())) - base
    enough = reaches[gains > len(names) / 2 + _BEYOND_CHANCE]
    return bool(enough.size and enough[0] > _BEYOND_SLAB)


def _along_lines(
    bound: Bound, parameters: Parameters, names: list[str], draws: Values, centre: Values
) -> list[_BetterValue]:
    """Moves each parameter alone, and with the coefficients that go with it in the posterior."""
    if not names:
        return []
    sds = {sd for effect in bound.layout.all_effects for sd in effect.sds}
    free = [n for n, p in parameters.items() if n in draws and n not in sds and p.constant is None]
    covariance = np.atleast_2d(np.cov([draws[name] for name in free]))
    is_line = np.array([not parameters[name].is_bounded for name in free])
    # All the levels of a factor may be far off, where no one of them can move alone.
    terms = [term for term in bound.layout.coefficients.values() if len(term) > 1]
    owners, steps = [], []
    for moved in [*([name] for name in names), *(term for term in terms if {*term} <= {*names})]:
        is_moved = np.isin(free, moved)
        along = covariance @ is_moved / np.sqrt(is_moved @ covariance @ is_moved)
        for step in (along[is_moved].mean() * is_moved, along * (is_moved | is_line)):
            owners += [free.index(moved[0])] * 2
            steps += [step, -step]
    start = np.array([centre[name][0] for name in free])

    def fit_at(points: Array) -> Array:
        values = {n: np.broadcast_to(x, (len(points), *x.shape[1:])) for n, x in centre.items()}
        values |= dict(zip(free, points.T, strict=True))
        return total_log_likelihood(bound.layout, bound.rows, values)

    base = fit_at(start[None])[0]
    best, densities = np.tile(start, (len(steps), 1)), np.full(len(steps), base)
    rising = np.arange(len(steps))
    for doubling in range(_DOUBLINGS):
        points = start + np.array(steps)[rising] * 2.0**doubling
        tried = fit_at(points)
        is_better = tried > densities[rising]
        rising = rising[is_better]
        best[rising], densities[rising] = points[is_better], tried[is_better]
        if not rising.size:
            break
    return [
        _BetterValue(free[place], float(point[place]), float(density - base))
        for place, point, density in zip(owners, best, densities, strict=True)
    ]


def _of_hierarchy(
    bound: Bound, effect: Effect, draws: Values, centre: Values
) -> list[_BetterValue]:
    """An effect's sds and mean. Each level's likelihood is taken as normal and integrated out."""
    layout, structure = bound.layout, bound.layout.spec.structure(effect.group)
    if structure.is_student or (structure.cov and structure.by):
        return []
    score, information = _level_likelihoods(bound, effect, draws, centre)
    mean, shares = layout.population_name(effect), np.ones(score.size)
    if (covariance := known_covariance(layout, effect.group)) is not None:
        axes = independent_axes(covariance, np.diag(information))
        shares[:] = np.linalg.solve(axes, shares)
        score, information = score @ axes, information @ axes**2
    found, strata = [], np.array(layout.level_strata(effect.group))
    for stratum, name in enumerate(effect.sds):
        own = strata == stratum
        likelihoods = (score[own], information[own], shares[own])
        found += _of_levels(name, None if structure.by else mean, likelihoods, centre)
    return found


def _of_levels(
    name: str, mean: str | None, likelihoods: tuple[Array, Array, Array], centre: Values
) -> list[_BetterValue]:
    """Of independent levels, each with a score, information, and how far the mean moves it."""
    (score, information, shares), sd = likelihoods, float(centre[name][0])
    if not (sd > 0 and information.any()):
        return []
    grid = sd * 2.0 ** np.arange(-10, 30, 0.25)
    here = int(np.argmin(np.abs(grid - sd)))
    damping = 1 + information * grid[:, None] ** 2
    at_mean = (score**2 * grid[:, None] ** 2 / damping - np.log(damping)).sum(axis=1) / 2
    pull, precision = (score / damping) @ shares, (information / damping) @ shares**2
    anywhere = at_mean + pull**2 / precision / 2 if mean else at_mean
    best = int(np.argmax(anywhere))
    found = [_BetterValue(name, float(grid[best]), float(anywhere[best] - anywhere[here]))]
    if mean:
        value = centre[mean][0] + pull[best] / precision[best]
        found.append(_BetterValue(mean, float(value), float(anywhere[best] - at_mean.max())))
    return found


def _level_likelihoods(
    bound: Bound, effect: Effect, draws: Values, centre: Values
) -> tuple[Array, Array]:
    """For each level, the slope at 0 and the curvature of the log-likelihood of its deviation."""
    name, layout = deviations_name(effect.group), bound.layout
    place, count = layout.effects[effect.group].index(effect), layout.group_size(effect.group)
    step = draws[name][..., place].std(axis=0).mean()
    values = {n: np.repeat(x, 3, axis=0) for n, x in centre.items()}
    values[name][..., place] += step * np.array([[-1], [0], [1]])
    by_row = log_likelihood(TableScope(layout, bound.rows, values))
    levels = bound.rows.groups[effect.group]
    at = (levels >= 0) & (levels < count)
    low, mid, high = (np.bincount(levels[at], row[at], count) for row in by_row)
    information = (2 * mid - low - high) / step**2
    score = (high - low) / (2 * step) + information * centre[name][0, :, place]
    is_peaked = np.isfinite(information) & (information > 0)
    return np.where(is_peaked, score, 0.0), np.where(is_peaked, information, 0.0)
