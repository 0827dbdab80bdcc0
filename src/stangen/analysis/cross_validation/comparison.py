"""Ranks fits of the same data by cross-validation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from stangen.analysis.cross_validation.loo import Loo, error_of_sum, estimate_loo
from stangen.analysis.cross_validation.observations import (
    Observations,
    pair_rows,
    require_same_data,
    unpaired,
)
from stangen.analysis.cross_validation.units import Units
from stangen.analysis.result_tables import ResultTable
from stangen.errors import StangenError, listing, warn
from stangen.ir.arrays import Array
from stangen.posterior.fitted_model import FittedModel


def require_comparable(models: Mapping[str, Units | Loo]) -> dict[str, Observations]:
    """What each model scores, which must be the same observations. This needs no fit."""
    data = {
        name: (own.observations if isinstance(own, Loo) else Observations(own)).named(name)
        for name, own in models.items()
    }
    first, *others = data.values()
    for other in others:
        require_same_data(first, other)
        pair_rows(first, other)
    return data


def compare(
    fits: Mapping[str, FittedModel | Loo], *, by: str | None = None, seed: int | None = 1
) -> pd.DataFrame:
    """Ranks fits of the same data by cross-validation.

    Parameters
    ----------
    fits
        Two or more fits by name, which are compared by LOO; or what their `loo` or `kfold` gave.
        Fits of different data are refused.
    by
        A column whose levels are left out whole. By default one row at a time, or what the
        results left out.
    seed
        Makes the integration over left-out levels' effects repeatable.

    Returns
    -------
    pandas.DataFrame
        By name, best first: elpd, se, elpd_diff and se_diff from the best, p_loo, high_k and
        max_k. Below itself it prints `attrs["notes"]`: what was left out, and which estimates
        are unreliable.

    Examples
    --------
    >>> stangen.compare({"linear": fit_a, "quadratic": fit_b}, by="subject")
    >>> stangen.compare({"linear": fit_a.kfold(), "quadratic": fit_b.kfold()})
    """
    _require_fits(fits)
    by = _common_units(fits, by)
    data = require_comparable(
        {n: f if isinstance(f, Loo) else Units(f.compiled, f.data, by) for n, f in fits.items()}
    )
    results = {
        n: f if isinstance(f, Loo) else estimate_loo(f, by=by, seed=seed) for n, f in fits.items()
    }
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
                "se_diff": error_of_sum(differences),
                "p_loo": result.p_loo,
                "high_k": result.high_k,
                "max_k": result.pointwise["pareto_k"].max(),
            }
        )
        for problem in result.problems:
            warn(f"{name}: {problem}")
    table = ResultTable(rows, pd.Index(ranked, name="model"))
    table.attrs["notes"] = _notes({name: results[name] for name in ranked})
    return table


def _notes(results: Mapping[str, Loo]) -> list[str]:
    """Each note once, after its models' names unless all have it; and then each one's problems."""
    lines = []
    for note in dict.fromkeys(note for result in results.values() for note in result.notes):
        names = [name for name, result in results.items() if note in result.notes]
        is_common = len(names) == len(results)
        lines.append(note if is_common else f"{listing(names, most=len(names))}: {note}")
    return lines + [f"{name}: {text}" for name, own in results.items() for text in own.problems]


def _require_fits(fits: object) -> None:
    fix = 'Name each fit: stangen.compare({"a": fit_a, "b": fit_b})'
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise StangenError("A comparison needs a dict of two or more fits.", fix=fix)
    for name, fit in fits.items():
        if not isinstance(fit, FittedModel | Loo):
            raise StangenError(f"'{name}' is a {type(fit).__name__}, not a fit.", fix=fix)


def _common_units(fits: Mapping[str, FittedModel | Loo], by: str | None) -> str | None:
    """A model that is refitted to less data predicts worse, so all must leave out alike."""
    results = [result for result in fits.values() if isinstance(result, Loo)]
    if len({result.folds if isinstance(result, Loo) else None for result in fits.values()}) > 1:
        raise StangenError(
            "These were cross-validated in different ways, so their elpd do not compare.",
            fix="Give the kfold() of each with one k, or compare all by LOO.",
        )
    units = {result.by for result in results} | ({by} if by else set())
    if len(units) > 1:
        shown = listing(sorted(f"levels of '{unit}'" if unit else "rows" for unit in units))
        raise StangenError(f"These leave out different things: {shown}.", fix="Give all one by=.")
    return next(iter(units), None)


def _differences(ours: Observations, own: Loo, theirs: Observations, other: Loo) -> Array:
    """Each unit's elpd, less that of the same unit in the other fit."""
    places, alike = pair_rows(ours, theirs)
    our_units, their_units = ours.unit, theirs.unit
    first = np.unique(our_units, return_index=True)[1]
    theirs_in_order = other.pointwise.iloc[their_units[places[first]]]
    if own.folds and (own.pointwise["fold"].to_numpy() != theirs_in_order["fold"]).any():
        raise StangenError(
            "These were cut into different folds, so chance alone would set them apart.",
            fix="Give kfold() one seed, and fit both to the table in one order.",
        )
    pair = pd.DataFrame(
        {"own": own.pointwise["elpd"].to_numpy(), "other": theirs_in_order["elpd"].to_numpy()}
    )
    # Rows that look alike may pair in any order, so long as one fit scores them alike too.
    spread = pair.groupby(alike[first]).std()
    if (spread > 1e-9).all(axis=1).any():
        raise unpaired(ours, theirs)
    return np.asarray(pair["own"] - pair["other"])
