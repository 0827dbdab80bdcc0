"""Leave-one-out cross-validation, and the comparison of fits by it."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from stangen.analysis.leaving_out import Block, Units
from stangen.analysis.pairing import Observations, pair_rows, require_same_data, unpaired
from stangen.analysis.simulating import generator
from stangen.errors import StangenError, counted, listing, warn
from stangen.ir.arrays import Array
from stangen.posterior.convergence import relative_efficiency
from stangen.posterior.draws import Posterior
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import FEWEST_DRAWS, HIGHEST_K, smoothed_weights


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """What `Fit.loo` gives. A higher `elpd` is a better prediction of data that was left out.

    Attributes
    ----------
    pointwise
        For each scored row, or each level of `by`: elpd, p_loo and pareto_k.
    by
        The column whose levels were left out, or None for rows.
    k_limit
        Above this Pareto k, a unit's estimate is unreliable. It is lower for fewer draws.
    notes, problems
        What leaving a unit out means in this model, and which estimates are unreliable.
    """

    pointwise: pd.DataFrame
    by: str | None
    k_limit: float
    notes: tuple[str, ...]
    problems: tuple[str, ...]

    @property
    def elpd(self) -> float:
        """The expected log predictive density, summed over what was left out."""
        return float(self.pointwise["elpd"].to_numpy().sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd`."""
        return _error_of_sum(self.pointwise["elpd"].to_numpy())

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(self.pointwise["p_loo"].to_numpy().sum())

    @property
    def high_k(self) -> int:
        """How many units have a Pareto k above the limit."""
        return int((self.pointwise["pareto_k"] > self.k_limit).sum())

    def __repr__(self) -> str:
        unit = f"level of '{self.by}'" if self.by else "row"
        lines = [
            f"Leaving out one {unit} at a time, of {len(self.pointwise):,}:",
            f"elpd {self.elpd:.1f} (se {self.se:.1f}), p_loo {self.p_loo:.1f}",
            *self.notes,
            *(self.problems or [f"No Pareto k is above {self.k_limit:.2f}."]),
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(line)}</p>" for line in repr(self).splitlines())


def estimate_loo(fit: FittedModel, *, by: str | None = None, seed: int | None = 1) -> Loo:
    """Estimates by PSIS how well a left-out row, or level of `by`, is predicted."""
    return _estimate(Units(fit.compiled, fit.data, by), fit.posterior, seed)


def require_comparable(models: Mapping[str, Units]) -> dict[str, Observations]:
    """What each model scores, which must be the same observations. This needs no fit."""
    data = {name: Observations(name, units) for name, units in models.items()}
    first, *others = data.values()
    for other in others:
        require_same_data(first, other)
        pair_rows(first, other)
    return data


def compare(
    fits: Mapping[str, FittedModel], *, by: str | None = None, seed: int | None = 1
) -> pd.DataFrame:
    """Ranks fits of the same data by leave-one-out cross-validation.

    Parameters
    ----------
    fits
        Two or more fits, by name. Fits of different data are refused.
    by
        A column whose levels are left out whole. By default, one row at a time.
    seed
        Makes the integration over left-out levels' effects repeatable.

    Returns
    -------
    pandas.DataFrame
        By name, best first: elpd, se, elpd_diff and se_diff from the best, p_loo, high_k and
        max_k. `.attrs["notes"]` says what was left out, and which estimates are unreliable.

    Examples
    --------
    >>> stangen.compare({"linear": fit_a, "quadratic": fit_b}, by="subject")
    """
    _require_fits(fits)
    data = require_comparable(
        {name: Units(fit.compiled, fit.data, by) for name, fit in fits.items()}
    )
    results = {name: _estimate(data[name].units, fit.posterior, seed) for name, fit in fits.items()}
    ranked = sorted(results, key=lambda name: -results[name].elpd)
    best, rows = ranked[0], []
    for name in ranked:
        result = results[name]
        differences = _differences(data[name], result, data[best], results[best])
        rows.append(
            {
                "elpd": result.elpd,
                "se": result.se,
                "elpd_diff": differences.sum(),
                "se_diff": _error_of_sum(differences),
                "p_loo": result.p_loo,
                "high_k": result.high_k,
                "max_k": result.pointwise["pareto_k"].max(),
            }
        )
        for problem in result.problems:
            warn(f"{name}: {problem}")
    table = pd.DataFrame(rows, pd.Index(ranked, name="model"))
    table.attrs["notes"] = [
        f"{name}: {note}"
        for name in ranked
        for note in (*results[name].notes, *results[name].problems)
    ]
    return table


def _require_fits(fits: object) -> None:
    fix = 'Name each fit: stangen.compare({"a": fit_a, "b": fit_b})'
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise StangenError("A comparison needs a dict of two or more fits.", fix=fix)
    for name, fit in fits.items():
        if not isinstance(fit, FittedModel):
            raise StangenError(f"'{name}' is a {type(fit).__name__}, not a fit.", fix=fix)


def _differences(ours: Observations, own: Loo, theirs: Observations, other: Loo) -> Array:
    """Each unit's elpd, less that of the same unit in the other fit."""
    places, alike = pair_rows(ours, theirs)
    our_units, their_units = (o.units.of_row[o.units.scored] for o in (ours, theirs))
    first = np.unique(our_units, return_index=True)[1]
    pair = pd.DataFrame(
        {
            "own": own.pointwise["elpd"].to_numpy(),
            "other": other.pointwise["elpd"].to_numpy()[their_units[places[first]]],
        }
    )
    # Rows that look alike may pair in any order, so long as one fit scores them alike too.
    spread = pair.groupby(alike[first]).std()
    if (spread > 1e-9).all(axis=1).any():
        raise unpaired(ours, theirs)
    return np.asarray(pair["own"] - pair["other"])


def _error_of_sum(values: Array) -> float:
    return math.sqrt(len(values) * values.var(ddof=1)) if len(values) > 1 else math.nan


def _estimate(units: Units, posterior: Posterior, seed: int | None) -> Loo:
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
    return Loo(pointwise, units.by, limit, tuple(_notes(units)), tuple(problems))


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


def _notes(units: Units) -> list[str]:
    notes = []
    own = [f"'{group.name}'" for group in units.own_groups]
    shared = [f"'{group.name}'" for group in units.spec.groups if group not in units.own_groups]
    if own:
        notes.append(
            f"What is left out is predicted as a new level of {listing(own)}, with effects from "
            "the population."
        )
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
    if units.splits_sequences:
        within = ":".join(units.spec.sequence.within) if units.spec.sequence else ""
        way_out = f' To leave out whole sequences, use by="{within}".' if within else ""
        notes.append(
            "Each row is predicted from its observed history, and a left-out row still updates "
            f"the states of later ones.{way_out}"
        )
    return notes


def _problems(units: Units, k: pd.Series, limit: float) -> list[str]:
    high = k[k > limit].sort_values(ascending=False)
    if high.empty:
        return []
    if high.iloc[0] <= HIGHEST_K:
        advice = f"Try 2,200 draws or more in all, which raises the limit to {HIGHEST_K}."
    elif units.columns:
        advice = (
            "Those groups sway the fit too much to be left out by reweighting. Let more parameters "
            "vary by group, or refit without each and score it with fit.log_likelihood(its_rows)."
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
        f"unreliable, and probably too high. {advice}"
    ]
