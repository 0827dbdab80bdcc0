"""What went wrong in sampling, and what to try."""

from dataclasses import dataclass

import numpy as np

from stangen.engines.job import Settings
from stangen.errors import counted
from stangen.ir.arrays import Array
from stangen.results.convergence import convergence
from stangen.results.posterior import Posterior

_HIGHEST_R_HAT = 1.01
_DISAGREEING_R_HAT = 1.05
_LOWEST_ESS = 400
_LOWEST_BFMI = 0.3


@dataclass(frozen=True)
class Diagnostics:
    """The worst values are over every parameter, group effects included."""

    divergences: int
    saturated: int
    """Transitions that reached the maximum tree depth."""
    max_r_hat: float
    min_ess_bulk: float
    min_ess_tail: float
    problems: tuple[str, ...]
    """Each says what was found, and what to try."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        return "\n".join(self.problems) or (
            f"No problems found: no divergences, R-hat at most {self.max_r_hat:.3f}, and ESS at "
            f"least {min(self.min_ess_bulk, self.min_ess_tail):.0f}."
        )


def diagnose(posterior: Posterior, settings: Settings, parameterization: str) -> Diagnostics:
    names, draws = posterior.table(groups=True)
    bulk, tail, r_hat = convergence(draws)
    stats, total = posterior.stats, draws.shape[0] * draws.shape[1]
    divergences = int(stats["diverging"].sum())
    saturated = int((stats["tree_depth"] >= settings.max_depth).sum())
    has_groups = bool(posterior.layout.spec.groups)
    reshape = ', parameterization="auto",' if has_groups and parameterization != "auto" else ""
    problems = []
    if divergences:
        accept = 0.95 if settings.target_accept < 0.95 else (1 + settings.target_accept) / 2
        problems.append(
            f"{counted(divergences, 'divergence')} in {total:,} draws: the estimates may be "
            f"biased. Try target_accept={accept:g}{reshape} or narrower priors"
            f"{', on the group sds first' * has_groups}."
        )
    if np.isnan(r_hat).all():
        problems.append(
            "The draws are too few, or never moved, so convergence is unknown. Try more draws."
        )
    if (high := r_hat > _HIGHEST_R_HAT).any():
        advice = (
            "the chains have not quite mixed. Try more draws."
            if np.nanmax(r_hat) < _DISAGREEING_R_HAT
            else "the chains disagree, so do not use these estimates. Try more warmup and draws, "
            "and check that the data can tell the parameters apart."
        )
        problems.append(
            f"R-hat is above {_HIGHEST_R_HAT} for {_worst(names, high, -r_hat)} "
            f"({np.nanmax(r_hat):.3f}): {advice}"
        )
    ess = np.fmin(bulk, tail)
    if (low := ess < _LOWEST_ESS).any():
        enough = int(np.ceil(1.2 * settings.draws * _LOWEST_ESS / np.nanmin(ess) / 500) * 500)
        problems.append(
            f"The effective sample size is below {_LOWEST_ESS} for {_worst(names, low, ess)} "
            f"({np.nanmin(ess):.0f}): means and intervals are imprecise. Try draws={enough}."
        )
    if saturated:
        problems.append(
            f"{saturated:,} of {total:,} draws reached the maximum tree depth, so sampling was "
            f"slow. Try max_depth={settings.max_depth + 2}{reshape} or narrower priors."
        )
    energy = stats["energy"]
    if (
        energy.shape[1] > 20
        and ((np.diff(energy) ** 2).mean(axis=1) < _LOWEST_BFMI * energy.var(axis=1)).any()
    ):
        problems.append(
            f"E-BFMI is below {_LOWEST_BFMI}: the sampler explores the tails poorly. "
            f"Try more warmup{reshape} or narrower priors."
        )
    worst = (np.fmax.reduce(r_hat), np.fmin.reduce(bulk), np.fmin.reduce(tail))
    return Diagnostics(
        divergences, saturated, float(worst[0]), float(worst[1]), float(worst[2]), (*problems,)
    )


def _worst(names: list[str], flagged: Array, goodness: Array) -> str:
    name = names[int(np.nanargmin(goodness))]
    return name if flagged.sum() == 1 else f"{flagged.sum():,} parameters, worst for {name}"
