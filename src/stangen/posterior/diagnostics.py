"""What went wrong in sampling, and what to try."""

from dataclasses import dataclass

import numpy as np

from stangen.engines.job import Settings
from stangen.errors import counted
from stangen.ir.arrays import Array
from stangen.posterior.convergence import convergence
from stangen.posterior.draws import Posterior

_HIGHEST_R_HAT = 1.01
_DISAGREEING_R_HAT = 1.05
_LOWEST_ESS = 400
_LOWEST_BFMI = 0.3
_STUCK_EFFICIENCY = 0.025
"""Effective draws for each draw, below which a chain is held up, and not merely short."""
_TOLERATED_DIVERGENCES = 0.01
_FEWEST_TO_JUDGE = 100


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """What `Fit.diagnostics` gives. Print it for the problems, and what to try.

    Attributes
    ----------
    divergences, saturated
        How many transitions diverged, and how many reached the maximum tree depth.
    max_r_hat, min_ess_bulk, min_ess_tail
        The worst over every parameter, group effects included.
    problems
        Each says what was found, and what to try.
    converged
        False for a problem that the length of the run does not explain: chains that disagree or
        barely move, modes that they do not share, or over 1% of divergences. Studies count
        these.
    conflicts
        Those of the problems that say that a prior conflicts with the data.
    """

    divergences: int
    saturated: int
    max_r_hat: float
    min_ess_bulk: float
    min_ess_tail: float
    problems: tuple[str, ...]
    converged: bool
    conflicts: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether there are no problems at all."""
        return not self.problems

    def __repr__(self) -> str:
        return "\n".join(self.problems) or (
            f"No problems found: no divergences, R-hat at most {self.max_r_hat:.3f}, and ESS at "
            f"least {min(self.min_ess_bulk, self.min_ess_tail):.0f}."
        )


def diagnose(
    posterior: Posterior, settings: Settings, parameterization: str, unmixed_modes: str = ""
) -> Diagnostics:
    names, draws = posterior.table(groups=True)
    bulk, tail, r_hat = convergence(draws)
    stats, total = posterior.stats, draws.shape[0] * draws.shape[1]
    divergences = int(stats["diverging"].sum())
    saturated = int((stats["tree_depth"] >= settings.max_depth).sum())
    has_groups = bool(posterior.layout.spec.groups)
    reshape = ', parameterization="auto",' if has_groups and parameterization != "auto" else ""
    ess, has_low_bfmi = np.fmin(bulk, tail), _has_low_bfmi(stats["energy"])
    # By chance alone, R-hat exceeds 1 by an amount that falls as one over the number of draws.
    disagree = bool((r_hat > max(_DISAGREEING_R_HAT, 1 + 50 / total)).any())
    is_stuck = disagree or bool(unmixed_modes) or bool((ess < _STUCK_EFFICIENCY * total).any())
    is_unknown = bool(np.isnan(r_hat).all())

    problems = [unmixed_modes] if unmixed_modes else []
    if divergences:
        accept = 0.95 if settings.target_accept < 0.95 else (1 + settings.target_accept) / 2
        where = ", on the group sds first" if has_groups else ""
        problems.append(
            f"{counted(divergences, 'divergence')} in {total:,} draws: the estimates may be "
            f"biased. Try target_accept={accept:g}{reshape} or narrower priors{where}."
        )
    if is_unknown:
        problems.append(
            "The draws are too few, or never moved, so convergence is unknown. Try more draws."
        )
    if (high := r_hat > _HIGHEST_R_HAT).any():
        problems.append(
            f"R-hat is above {_HIGHEST_R_HAT} for {_worst(names, high, -r_hat)} "
            f"({np.nanmax(r_hat):.3f}): {_r_hat_advice(disagree, is_stuck)}"
        )
    if (low := ess < _LOWEST_ESS).any():
        enough = int(np.ceil(1.2 * settings.draws * _LOWEST_ESS / np.nanmin(ess) / 500) * 500)
        advice = (
            "The chains mix too poorly for more draws to be the cure. Look for parameters that "
            f"trade off against each other, and try a simpler model{reshape} or narrower priors."
            if is_stuck
            else f"Try draws={enough}."
        )
        problems.append(
            f"The effective sample size is below {_LOWEST_ESS} for {_worst(names, low, ess)} "
            f"({np.nanmin(ess):.0f}): means and intervals are imprecise. {advice}"
        )
    if saturated:
        problems.append(
            f"{saturated:,} of {total:,} draws reached the maximum tree depth, so sampling was "
            f"slow. Try max_depth={settings.max_depth + 2}{reshape} or narrower priors."
        )
    if has_low_bfmi:
        problems.append(
            f"E-BFMI is below {_LOWEST_BFMI}: the sampler explores the tails poorly. "
            f"Try more warmup{reshape} or narrower priors."
        )
    has_failed = is_stuck or has_low_bfmi or divergences > _TOLERATED_DIVERGENCES * total
    return Diagnostics(
        divergences,
        saturated,
        max_r_hat=float(np.fmax.reduce(r_hat)),
        min_ess_bulk=float(np.fmin.reduce(bulk)),
        min_ess_tail=float(np.fmin.reduce(tail)),
        problems=tuple(problems),
        converged=not (has_failed or is_unknown or total < _FEWEST_TO_JUDGE),
    )


def _r_hat_advice(disagree: bool, is_stuck: bool) -> str:
    if disagree:
        return (
            "the chains disagree, so do not use these estimates. Check that the data can tell the "
            "parameters apart. If it can, try more warmup."
        )
    if is_stuck:
        return "the chains have not mixed."
    return "the chains have not quite mixed. Try more draws."


def _has_low_bfmi(energy: Array) -> bool:
    if energy.shape[1] <= 20:
        return False
    return bool(((np.diff(energy) ** 2).mean(axis=1) < _LOWEST_BFMI * energy.var(axis=1)).any())


def _worst(names: list[str], flagged: Array, goodness: Array) -> str:
    name = names[int(np.nanargmin(goodness))]
    return name if flagged.sum() == 1 else f"{flagged.sum():,} parameters, worst for {name}"
