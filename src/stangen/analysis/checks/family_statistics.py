"""The statistics by which replicated data is compared with observed data, for each family."""

import numpy as np
from scipy import stats

from stangen.analysis.checks.expression_statistics import ROUNDING
from stangen.analysis.checks.samples import Replicates, Sample, decision_names, level_names
from stangen.analysis.rows.weights import average
from stangen.analysis.scales import has_categories
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT, LEFT, RIGHT
from stangen.ir.writing import label
from stangen.posterior.summaries import interval

_QUANTILES = {"10% quantile": 0.1, "median": 0.5, "90% quantile": 0.9}


def statistics(rows: Replicates, sample: Sample) -> dict[str, Array]:
    """Each statistic of each of the sample's data sets, the most telling first."""
    parts = [_statistics(rows, some) for some in sample.few_at_a_time()]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _statistics(rows: Replicates, sample: Sample) -> dict[str, Array]:
    found = _of_values(rows, sample)
    if rows.limits is None:
        return found
    has_floor, has_deadline = np.isfinite([rows.limits.floor, rows.limits.deadline])
    kinds = {"share censored": LEFT if has_floor else RIGHT}
    if has_floor and has_deadline:
        kinds = {"share censored, left": LEFT, "share censored, right": RIGHT}
    shares = {
        name: average(*np.broadcast_arrays(sample.censoring == kind, sample.weights))
        for name, kind in kinds.items()
    }
    # An extreme on a censored side would only repeat the limit.
    is_hidden = {"minimum": has_floor, "maximum": has_deadline}
    found = {name: x for name, x in found.items() if not is_hidden.get(name)}
    # The shares of the decisions belong together.
    leading = [name for name in found if name.startswith(f"share of {rows.outcome.decision} ")]
    return {name: found[name] for name in leading or [*found][:1]} | shares | found


@np.errstate(all="ignore")
def _of_values(rows: Replicates, sample: Sample) -> dict[str, Array]:
    y, weights = np.broadcast_arrays(sample.values, sample.weights)
    support = rows.outcome.family.support
    if sample.decisions is not None:
        return _by_decision(rows, y, sample.decisions, weights)
    if rows.trials is not None:
        return {
            "proportion": average(y / rows.trials, weights * rows.trials),
            "sd of proportions": _sd(y / rows.trials, weights),
            "share with none": average(y == 0, weights),
            "share with all": average(y == rows.trials, weights),
        }
    if has_categories(rows.outcome):
        levels = list(level_names(rows.outcome).items())
        levels = levels[1:] if support.kind == "binary" else levels
        found = {f"share of {name}": average(y == level, weights) for level, name in levels}
        if sample.previous is not None:
            follows = weights * ~np.isnan(sample.previous)
            found["share of repeats"] = average(y == sample.previous, follows)
        return found
    atoms = (0.0,) if support.kind == "count" else support.atoms
    shares = {f"share of {label(atom)}": average(y == atom, weights) for atom in atoms}
    if rows.is_filled_in or rows.outcome.has_heavy_tail:
        # The moments and extremes would rest on the filled-in values, or on the few slowest.
        quantiles = _quantiles(y, weights)
        return {"median": quantiles["median"], **quantiles, **shares}
    moments = {"mean": average(y, weights), "sd": _sd(y, weights)}
    counted = np.where(weights > 0, y, np.nan)
    lowest, highest = np.fmin.reduce(counted, axis=1), np.fmax.reduce(counted, axis=1)
    if support.kind == "count":
        return {**moments, **shares, "maximum": highest}
    found = {**moments, "minimum": lowest, **_quantiles(y, weights)}
    found["maximum"] = highest
    for atom in atoms:
        del found["minimum" if atom == support.lower else "maximum"]
    return found | shares


def observed_statistics(rows: Replicates) -> dict[str, Array]:
    """Those of the data. A quantile that lies past every recorded value is the model's alone."""
    found = statistics(rows, rows.observed) if rows.observed else {}
    if rows.is_filled_in and rows.censoring.any():
        lowest = np.nanmin(rows.recorded) if (rows.censoring == LEFT).any() else -np.inf
        highest = np.nanmax(rows.recorded) if (rows.censoring == RIGHT).any() else np.inf
        for name in [name for name in found if name.partition(", ")[0] in _QUANTILES]:
            if not lowest <= interval(found[name], 0.5)[1] <= highest:
                found[name] = np.full(1, np.nan)
    return found


def _by_decision(
    rows: Replicates, times: Array, decisions: Array, weights: Array
) -> dict[str, Array]:
    outcome = rows.outcome
    names = decision_names(outcome)
    answered = weights * ~np.isnan(decisions)
    found = {
        f"share of {outcome.decision} {name}": average(decisions == level, answered)
        for level, name in names.items()
        if level or len(names) > 2
    }
    found["median"] = _quantiles(times, weights)["median"]
    for level, name in names.items():
        quantiles = _quantiles(times, weights * (decisions == level))
        found |= {f"{what}, {outcome.decision} {name}": x for what, x in quantiles.items()}
    return found


def _sd(y: Array, weights: Array) -> Array:
    variance = average((y - average(y, weights)[:, None]) ** 2, weights)
    count = (weights > 0).sum(axis=1)
    return np.asarray(np.sqrt(variance * count / (count - 1)))


def _quantiles(y: Array, weights: Array) -> dict[str, Array]:
    """The smallest values that have each share of the weight at or below them."""
    order = np.argsort(y, axis=1)
    ranked = np.take_along_axis(y, order, axis=1)
    mass = np.take_along_axis(np.broadcast_to(weights, y.shape), order, axis=1).cumsum(axis=1)
    total, sets = mass[:, -1], np.arange(len(y))
    places = {name: mass >= (q - ROUNDING) * total[:, None] for name, q in _QUANTILES.items()}
    return {
        name: np.where(total > 0, ranked[sets, is_past.argmax(axis=1)], np.nan)
        for name, is_past in places.items()
    }


def per_trial(rows: Replicates, sample: Sample) -> Array:
    """The values, as proportions if they count successes."""
    return sample.values if rows.trials is None else np.asarray(sample.values / rows.trials)


def kaplan_meier(rows: Replicates, x: Array) -> Array | None:
    """The data's share above each x, if its rows are exact or right-censored, and count once."""
    assert rows.observed
    weights = np.broadcast_to(rows.observed.weights, rows.observed.values.shape)
    own = weights[0] > 0
    if not (np.isin(rows.censoring, (EXACT, RIGHT)).all() and own.any() and (weights == own).all()):
        return None
    data = stats.CensoredData.right_censored(rows.recorded[own], rows.censoring[own] == RIGHT)
    return np.asarray(stats.ecdf(data).sf.evaluate(x))
