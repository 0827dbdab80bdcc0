"""Cross-validation by fitting again without some of the data: K-fold, and LOO where PSIS fails."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from stangen.analysis.cross_validation.loo import Loo, estimate_loo, leaving_out_notes
from stangen.analysis.cross_validation.observations import Observations
from stangen.analysis.cross_validation.units import Units
from stangen.analysis.options import generator, require_count
from stangen.batches.folders import ResultFiles
from stangen.batches.runner import Runner, StudyOptions
from stangen.batches.tasks import Key, Rows, Sampler, Task
from stangen.compiler import Compiled, compile_model
from stangen.errors import StangenError, counted, listing, warn
from stangen.files.csv_text import csv_text
from stangen.frontend.resolve.source import Source
from stangen.ir.arrays import Array
from stangen.ir.layout import deviations_name
from stangen.ir.replay import Replay
from stangen.ir.writing import written
from stangen.numeric.latents import draw_latents
from stangen.numeric.states import TableScope
from stangen.optimize.records import Strategy
from stangen.posterior.draws import Posterior
from stangen.posterior.fitted_model import SampledModel
from stangen.posterior.identity import identity, table_digest
from stangen.tables.frames import to_table
from stangen.tables.retyping import replayed

_FOLDS = 10
_FEWEST_CARRYING = 10
"""The draws that a unit's density must rest on, in effect."""


def kfold(fit: SampledModel, k: int | None, by: str | None, options: StudyOptions) -> Loo:
    runner, units = Runner(_as_fitted(fit, options)), Units(fit.compiled, fit.data, by)
    count, seed = len(units.labels), runner.sampler.settings.seed
    k = min(_FOLDS, count) if k is None else require_count(k, "k", least=2)
    if k > count:
        noun = f"levels of '{by}'" if by else "rows"
        fix = f"Give k={count} to leave out one at a time."
        raise StangenError(f"There cannot be {k:,} folds of {count:,} {noun}.", fix=fix)
    fold_of = generator(seed).permutation(count) % k
    folds: dict[Key, Array] = {(fold,): np.flatnonzero(fold_of == fold) for fold in range(k)}
    study = {"kind": "K-fold", "k": k}
    found, fits = _refit(fit, units, folds, runner, study)
    within_sample = _within_sample(fit, units, np.arange(count), runner)
    pointwise = pd.DataFrame(
        {
            "elpd": found["elpd"].to_numpy(),
            "p_loo": within_sample - found["elpd"].to_numpy(),
            "pareto_k": np.nan,
            "fold": fold_of + 1,
        },
        units.labels,
    )
    notes, problems = leaving_out_notes(units), _problems(found, fits, units)
    result = Loo(pointwise, by, math.nan, notes, problems, Observations(units), k, fits)
    return _finished(result, options)


def loo(fit: SampledModel, by: str | None, refit: bool, options: StudyOptions) -> Loo:
    if not isinstance(refit, bool):
        raise StangenError(f"refit cannot be {refit!r}.", fix="Give True or False.")
    if refit:
        return _finished(_refitted_loo(fit, by, options), options)
    if unused := options.keys() - {"seed", "progress"}:
        raise StangenError(
            f"LOO samples nothing, so it has no use for {listing(sorted(unused))}.",
            fix="Leave that out, or ask for refits with refit=True (--refit).",
        )
    return _finished(estimate_loo(fit, by=by, seed=options.get("seed", 1)), options)


def _refitted_loo(fit: SampledModel, by: str | None, options: StudyOptions) -> Loo:
    runner = Runner(_as_fitted(fit, options))
    psis = estimate_loo(fit, by=by, seed=runner.sampler.settings.seed)
    is_high = (psis.pointwise["pareto_k"] > psis.k_limit).to_numpy()
    pointwise, high = psis.pointwise.assign(refitted=is_high), np.flatnonzero(is_high)
    if not high.size:
        return replace(psis, pointwise=pointwise)
    units = Units(fit.compiled, fit.data, by)
    folds: dict[Key, Array] = {(int(unit),): np.array([unit]) for unit in high}
    found, fits = _refit(fit, units, folds, runner, {"kind": "refitted LOO"})
    elpd = found["elpd"].to_numpy()
    pointwise.loc[is_high, "p_loo"] = _within_sample(fit, units, high, runner) - elpd
    pointwise.loc[is_high, "elpd"] = elpd
    pointwise.loc[is_high, "pareto_k"] = np.nan
    problems = _problems(found, fits, units)
    return replace(psis, pointwise=pointwise, problems=problems, fits=fits)


def _within_sample(fit: SampledModel, units: Units, among: Array, runner: Runner) -> Array:
    """Some units' log predictive density under the whole fit."""
    found, rng = np.empty(len(units.labels)), generator(runner.sampler.settings.seed)
    for block in units.blocks(fit.posterior, rng, among=among):
        found[block.units] = _log_mean(block.for_density)
    return found[among]


def _as_fitted(fit: SampledModel, options: StudyOptions) -> StudyOptions:
    """Unless they are given, the sampler's settings are those of the fit."""
    settings = asdict(fit.run.settings)
    names = ("chains", "draws", "warmup", "target_accept", "max_depth")
    own: Any = {name: settings[name] for name in names}
    return StudyOptions(**{**own, "engine": fit.run.engine, **options})


@dataclass(frozen=True)
class _Recipe:
    """All that another process needs to build the model, and to score what was left out."""

    source: Source
    data: pd.DataFrame
    strategy: Strategy
    replay: Replay
    by: str | None
    own_effects: dict[str, Array]
    """The whole fit's draws of the effects that leave with their unit."""


@dataclass(frozen=True)
class _Unfitted:
    compiled: Compiled
    data: pd.DataFrame


def _refit(
    fit: SampledModel, units: Units, folds: dict[Key, Array], runner: Runner, study: dict[str, Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each left-out unit's score, in the order of the units; and each fit's diagnostics."""
    compiled, values = fit.compiled, fit.posterior.values
    by_group = (expr for outcome in compiled.spec.scored if outcome.by for expr in outcome.inputs)
    remembered = {*compiled.spec.walk([*compiled.spec.remembered, *by_group])}
    for latent in (own for own in compiled.layout.latent_rows if own.is_outcome):
        if latent in remembered:
            cause = f"Other rows depend on each row's {written(latent)}, so none can be held out."
            raise StangenError(cause, latent.span, "Use fit.loo() without refits.")
    # Related levels say where a left-out one lies, so theirs must be the refit's own effects.
    guided = (g for g in units.integrated(fit.posterior) if not compiled.spec.structure(g).cov)
    own = {name: values[name] for name in map(deviations_name, guided)}
    recipe = _Recipe(
        compiled.source, fit.data, compiled.planner.strategy, compiled.settled, units.by, own
    )
    tasks = (
        Task(key, {"fold": number}, partial(_without, recipe, key, held))
        for number, (key, held) in enumerate(folds.items(), 1)
    )
    draws = table_digest(pd.DataFrame(fit.posterior.stats["lp"]))
    study = {**study, **identity(fit), "by": units.by, "posterior": draws}
    table, fits = runner.run(study, tasks, len(folds))
    failed = fits[fits["status"] == "failed"]
    if len(failed):
        raise StangenError(
            f"{len(failed):,} of {counted(len(fits), 'refit')} failed, so there is no total. The "
            f"first said: {failed['message'].iloc[0]}",
            fix="With output=, the same call keeps the finished fits and tries these again.",
        )
    return table.sort_values("unit"), fits


def _without(recipe: _Recipe, key: Key, held: Array, sampler: Sampler) -> tuple[SampledModel, Rows]:
    table = replayed(to_table(recipe.data), recipe.replay.column_types or {})
    whole = compile_model(recipe.source, table, recipe.strategy, recipe.replay)
    units, (score_seed, fit_seed) = Units(whole, recipe.data, recipe.by), sampler.seeds(key)
    rest = whole.without(np.isin(units.of_row, held))
    fit = sampler.fit(_Unfitted(rest, recipe.data), fit_seed)
    posterior = _with_guides(replace(fit.posterior, layout=whole.layout), recipe.own_effects)
    posterior = _with_true_values(whole, posterior, generator(score_seed + 1))
    rows = []
    for block in units.blocks(posterior, generator(score_seed), among=held, together=True):
        at = np.isin(block.units, held)
        densities = block.for_density[:, at]
        with np.errstate(invalid="ignore"):
            carrying = np.exp(2 * logsumexp(densities, axis=0) - logsumexp(2 * densities, axis=0))
        scores = zip(block.units[at].tolist(), _log_mean(densities), carrying, strict=True)
        rows += [{"unit": u, "elpd": float(x), "carrying": float(n)} for u, x, n in scores]
    return fit, rows


def _with_true_values(whole: Compiled, posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """A held-out row's come from their model, whatever it recorded. Those of `me` stay fitted."""
    modelled = [latent for latent in whole.layout.latent_rows if latent.is_outcome]
    names = {latent.name for latent in modelled}
    values = {name: x for name, x in posterior.values.items() if name not in names}
    table = TableScope(whole.layout, whole.observed().rows, values)
    drawn = draw_latents(table, rng, unmeasured=modelled)
    shaped = {name: x.reshape(*posterior.shape, -1) for name, x in drawn.items()}
    return replace(posterior, draws={**posterior.draws, **shaped})


def _with_guides(posterior: Posterior, own_effects: dict[str, Array]) -> Posterior:
    """A left-out level's effects are integrated out by importance sampling.

    The refit knows nothing of where they lie, so the whole fit's draws guide the proposals. The
    estimate is unbiased whatever guides them.
    """
    total, draws = math.prod(posterior.shape), dict(posterior.draws)
    for name, x in own_effects.items():
        draws[name] = x[np.arange(total) * len(x) // total].reshape(draws[name].shape)
    return replace(posterior, draws=draws)


def _log_mean(densities: Array) -> Array:
    return np.asarray(logsumexp(densities, axis=0) - math.log(len(densities)))


def _problems(found: pd.DataFrame, fits: pd.DataFrame, units: Units) -> tuple[str, ...]:
    problems = []
    unconverged = fits[fits["status"] == "unconverged"]
    if len(unconverged):
        problems.append(
            f"{len(unconverged):,} of {counted(len(fits), 'refit')} did not converge, so elpd is "
            f"unreliable. The first said: {unconverged['message'].iloc[0]}"
        )
    thin = found.loc[found["carrying"] < _FEWEST_CARRYING, "unit"].to_numpy()
    if thin.size:
        noun, where = ("group", "") if units.columns else ("row", "index ")
        problems.append(
            f"For {counted(thin.size, noun)} ({where}{listing(units.labels[thin], most=5)}), fewer "
            f"than {_FEWEST_CARRYING} of the refit's draws carry the estimate, so elpd is probably "
            "too low. The rest of the data hardly allows them: check them for mistakes, or "
            "refit with more draws."
        )
    return tuple(problems)


def _finished(result: Loo, options: StudyOptions) -> Loo:
    """Warns of its problems, and writes its tables beside the fits if there is a folder."""
    output = options.get("output")
    if output is not None and result.fits is not None:
        tables = {"table.csv": result.pointwise.reset_index(), "fits.csv": result.fits}
        files, owner = ResultFiles(output), table_digest(tables["table.csv"])
        files.hand_over(owner)
        files.claim(owner, tables)
        for name, table in tables.items():
            files.write(name, csv_text(table).encode())
    for problem in result.problems:
        warn(problem)
    return result
