"""Leave-one-out cross-validation, by Pareto-smoothed importance sampling."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from stangen.analysis.cross_validation.observations import Observations
from stangen.analysis.cross_validation.units import Block, Units
from stangen.analysis.options import generator
from stangen.errors import StangenError, counted, listing
from stangen.files.html_text import notebook_html
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.numeric.likelihood import is_integrated
from stangen.posterior.convergence import relative_efficiency
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import FEWEST_DRAWS, HIGHEST_K, smoothed_weights


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """What `Fit.loo` and `Fit.kfold` give. A higher `elpd` is a better prediction of new data.

    Attributes
    ----------
    pointwise
        For each scored row, or each level of `by`: elpd, p_loo and pareto_k, which is blank
        after a refit. K-fold adds `fold`, and `refit=True` adds `refitted`.
    by
        The column whose levels were left out, or None for rows.
    k_limit
        Above this Pareto k, a unit's estimate is unreliable. It is lower for fewer draws.
    notes, problems
        What leaving a unit out means in this model, and which estimates are unreliable.
    folds
        How many there were in K-fold, or None for LOO.
    fits
        Each refit's status and diagnostics, if there were any.
    """

    pointwise: pd.DataFrame
    by: str | None
    k_limit: float
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    observations: Observations
    folds: int | None = None
    fits: pd.DataFrame | None = None

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over what was left out."""
        return float(self.pointwise["elpd"].to_numpy().sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return error_of_sum(self.pointwise["elpd"].to_numpy())

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(self.pointwise["p_loo"].to_numpy().sum())

    @property
    def high_k(self) -> int:
        """How many units have a Pareto k above the limit."""
        return int((self.pointwise["pareto_k"] > self.k_limit).sum())

    def __repr__(self) -> str:
        count = len(self.pointwise)
        unit = f"level of '{self.by}'" if self.by else "row"
        heading = f"Leaving out one {unit} at a time, of {count:,}:"
        verdict = f"No Pareto k is above {self.k_limit:.2f}."
        if self.folds:
            units = f"levels of '{self.by}'" if self.by else "rows"
            heading = f"Leaving out each of {self.folds:,} folds of {count:,} {units} in turn:"
            verdict = "Every refit converged."
        elif self.fits is not None:
            verdict = (
                f"{len(self.fits):,} had a Pareto k above {self.k_limit:.2f}, and were refitted."
            )
        estimates = f"elpd {self.elpd:.1f} (se {self.se:.1f}), p_loo {self.p_loo:.1f}"
        lines = [heading, estimates, *self.notes, *(self.problems or [verdict])]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return notebook_html(repr(self))


def error_of_sum(values: Array) -> float:
    return math.sqrt(len(values) * values.var(ddof=1)) if len(values) > 1 else math.nan


def estimate_loo(fit: FittedModel, *, by: str | None = None, seed: int | None = 1) -> Loo:
    """Estimates by PSIS how well a left-out row, or level of `by`, is predicted."""
    _refuse_measurements(fit.compiled.spec)
    units, posterior = Units(fit.compiled, fit.data, by), fit.posterior
    total = math.prod(posterior.shape)
    if total < FEWEST_DRAWS:
        raise StangenError(
            f"LOO needs at least {FEWEST_DRAWS} draws, and the fit has {total}.",
            fix="Fit it with more: draws=1000",
        )
    found = np.empty((len(units.labels), 3))
    for block in units.blocks(posterior, generator(seed)):
        found[block.units] = _reweighted(block, posterior.shape[0])
    pointwise = pd.DataFrame(found, units.labels, ["elpd", "p_loo", "pareto_k"])
    limit = min(1 - 1 / math.log10(total), HIGHEST_K)
    problems = _problems(units, pointwise["pareto_k"], limit)
    notes = leaving_out_notes(units)
    if units.columns and (latents := units.bound.layout.latent_rows):
        notes += (
            f"The true values of {listing(repr(latent.column) for latent in latents)} are not "
            "integrated out, and were fitted with the level that is left out, so elpd can be too "
            f'high. Use fit.kfold(by="{units.by}").',
        )
    return Loo(pointwise, units.by, limit, notes, tuple(problems), Observations(units))


@np.errstate(all="ignore")
def _reweighted(block: Block, chains: int) -> Array:
    """Each unit's elpd, p_loo and Pareto k."""
    draws, units = block.for_weights.shape
    likelihood = np.exp(block.for_weights - block.for_weights.max(axis=0))
    r_eff = relative_efficiency(likelihood.reshape(chains, -1, units))
    log_likelihood = np.ascontiguousarray(block.for_weights.T)
    weights, k = smoothed_weights(-log_likelihood, r_eff)
    elpd = logsumexp(weights + log_likelihood, axis=1)
    # A draw under which a unit is impossible takes all of the weight.
    elpd = np.where(np.isfinite(log_likelihood).all(axis=1), elpd, -np.inf)
    within_sample = logsumexp(block.for_density, axis=0) - math.log(draws)
    return np.column_stack([elpd, within_sample - elpd, k])


def _refuse_measurements(spec: Spec) -> None:
    """Without its measurement a true value would move too far for importance sampling."""
    for outcome in spec.scored:
        if outcome.error and not is_integrated(spec, outcome):
            cause = f"LOO cannot leave out the measurements of '{outcome.name}' under mi(se)."
            raise StangenError(cause, outcome.span, "Use fit.kfold().")


def leaving_out_notes(units: Units) -> tuple[str, ...]:
    notes = []
    own = [f"'{g.name}'" for g in units.own_groups if not units.spec.structure(g).cov]
    shared = [f"'{group.name}'" for group in units.spec.groups if group not in units.own_groups]
    if own:
        notes.append(
            f"What is left out is predicted as a new level of {listing(own)}, with effects from "
            "the population."
        )
    notes += [
        f"What is left out is predicted as a new level of '{group.name}', from its relatives."
        for group in units.own_groups
        if units.spec.structure(group).cov
    ]
    if shared:
        notes.append(
            f"The effects of {listing(shared)} are still learned from each level's other rows, so "
            "this measures prediction for the same levels, not for new ones."
        )
    notes += [
        f"The other rows of each '{group.name}' still say which family it belongs to."
        for group in units.split_mixtures
    ]
    if not units.columns and any("weights" in o.additions for o in units.spec.scored):
        notes.append(
            "A row is left out with all of its weight. If weights count repeats, and one repeat "
            "should be left out at a time, give each its own row."
        )
    for latent in units.bound.layout.latent_rows:
        notes.append(
            f"Only the recorded values of '{latent.column}' are scored, and its true ones are "
            "estimated with the parameters."
            if latent.is_outcome
            else f"What is left out is predicted given its recorded '{latent.column}'."
        )
    within = ":".join(units.spec.sequence.within) if units.spec.sequence else ""
    way_out = f' To leave out whole sequences, use by="{within}".' if within else ""
    notes += [
        f"The earlier and the later rows of a sequence still say which hidden state '{name}' is "
        f"in, so this measures filling in, not forecasting.{way_out}"
        for name in units.split_chains
    ]
    if units.splits_sequences:
        is_serial = any(outcome.residuals for outcome in units.spec.scored)
        carried = "residuals and any states" if is_serial else "states"
        notes.append(
            "Each row is predicted from its observed history, and a left-out row still updates "
            f"the {carried} of later ones.{way_out}"
        )
    return tuple(notes)


def _problems(units: Units, k: pd.Series, limit: float) -> list[str]:
    high = k[k > limit].sort_values(ascending=False)
    if high.empty:
        return []
    if high.iloc[0] <= HIGHEST_K:
        advice = f"Try 2,200 draws or more in all, which raises the limit to {HIGHEST_K}."
    elif units.columns:
        advice = (
            "Those groups sway the fit too much to be left out by reweighting. Let more parameters "
            "vary by group, or use fit.kfold."
        )
    elif units.own_groups:
        advice = f'Each row has its own effect: by="{units.own_groups[0].name}" integrates it out.'
    else:
        advice = (
            "Check those rows for mistakes, then try a family with heavier tails (student, "
            "negbinomial, a lapse rate) or narrower priors."
        )
    noun, where = ("group", "") if units.columns else ("row", "index ")
    return [
        f"Pareto k is above {limit:.2f} for {len(high):,} of {counted(len(k), noun)} "
        f"({where}{listing(high.index, most=5)}; at worst {high.iloc[0]:.2f}), so elpd is "
        f"unreliable, and probably too high. {advice} loo(refit=True) fits again without each."
    ]
