"""Results as xarray and ArviZ data. The differences between ArviZ releases stay in this module."""

import re
import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr

from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Layout, deviations_name
from stangen.posterior.draws import Posterior
from stangen.posterior.estimate_notes import population_meanings

HIGHEST_K, FEWEST_DRAWS = 0.7, 100
"""Past these, Pareto-smoothed weights are unreliable."""

_DEFAULT_PANELS, _MOST_PANELS = 40, 400
_UNFIT_FOR_NETCDF = re.compile(r"[/\x00-\x1f\x7f]|%(?=[0-9A-Fa-f]{2})|^(?!\w)[ -~]| $")


def arviz() -> ModuleType:
    with warnings.catch_warnings():
        # ArviZ 0.23 announces its successor on import.
        warnings.simplefilter("ignore", FutureWarning)
        import arviz
    return arviz  # type: ignore[no-any-return]


def to_idata(groups: Mapping[str, xr.Dataset]) -> Any:
    """What the installed ArviZ takes: an InferenceData before 1.0, and a DataTree since."""
    if arviz().__version__.startswith("0."):
        return arviz().InferenceData(**groups)
    _make_room_for_panels(sum(x[0, 0].size for x in groups["posterior"].values()))
    return xr.DataTree.from_dict(dict(groups))


def _make_room_for_panels(count: int) -> None:
    """ArviZ 1 gives each group's effect a panel, and refuses to draw more than 40 by default."""
    settings = arviz().rcParams
    if _DEFAULT_PANELS <= (settings["plot.max_subplots"] or 0) < count <= _MOST_PANELS:
        settings["plot.max_subplots"] = count


def set_groups(idata: Any, groups: Mapping[str, xr.Dataset]) -> None:
    """Adds groups to what `to_idata` gave, in place of any of the same name."""
    for name, group in groups.items():
        if isinstance(idata, xr.DataTree):
            idata[name] = xr.DataTree(group)
        else:
            idata.extend(to_idata({name: group}), join="right")


@np.errstate(all="ignore")
def smoothed_weights(log_ratios: Array, r_eff: Array) -> tuple[Array, Array]:
    """PSIS for (units, draws): each unit's normalized log weights, and its Pareto k.

    k is NaN where the largest ratios are equal, so that there is no tail, as on a trial that no
    parameter affects. It is infinite where there is a tail that cannot be fitted.
    """
    from scipy.special import logsumexp

    draws, is_finite = log_ratios.shape[1], np.isfinite(log_ratios).all(axis=1)
    tails = np.ceil(np.minimum(draws / 5, 3 * np.sqrt(draws / r_eff))).astype(int)
    weights, k = log_ratios.copy(), np.where(is_finite, np.nan, np.inf)
    for tail in np.unique(tails[is_finite]):
        at = np.flatnonzero(is_finite & (tails == tail))
        at = at[np.ptp(np.sort(log_ratios[at])[:, 1 - tail :], axis=1) > 1e-9]
        if at.size:
            smoothed, found = _psis(log_ratios[at], tail)
            is_fitted = np.isfinite(found) & ~np.isnan(smoothed).any(axis=1)
            weights[at[is_fitted]], k[at] = smoothed[is_fitted], np.where(is_fitted, found, np.inf)
    return weights - logsumexp(weights, axis=1, keepdims=True), k


def _psis(log_ratios: Array, tail: int) -> tuple[Array, Array]:
    """ArviZ's tail has 3 sqrt(draws / r_eff) draws: rounded up, and since 1.0 down."""
    draws = log_ratios.shape[1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        if arviz().__version__.startswith("0."):
            weights, k = arviz().psislw(log_ratios, 9 * draws / (tail - 0.5) ** 2)
        else:
            from arviz_stats.base import array_stats

            r_eff = 9 * draws / (tail + 0.5) ** 2
            # This one negates its argument itself.
            weights, k = array_stats.psislw(-log_ratios, r_eff=r_eff, axis=-1)
    return np.asarray(weights), np.asarray(k)


def variable_name(name: str) -> str:
    """A name that netCDF and xarray's trees allow: as in a URL, "/" becomes "%2F"."""
    return _UNFIT_FOR_NETCDF.sub(lambda found: f"%{ord(found[0]):02X}", name)


def level_coordinate(layout: Layout, group: Group) -> list[Any]:
    """A group's levels as the data has them: whole numbers stay numbers."""
    levels = layout.encoding.groups[group.name]
    if all(len(level) == 1 and not isinstance(level[0], str) for level in levels):
        numbers = [float(level[0]) for level in levels]
        return [int(n) for n in numbers] if all(n.is_integer() for n in numbers) else numbers
    return layout.group_labels(group)


def sample_coordinates(shape: tuple[int, int]) -> dict[str, Any]:
    return {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}


def posterior_groups(posterior: Posterior) -> dict[str, xr.Dataset]:
    layout, samples = posterior.layout, sample_coordinates(posterior.shape)
    dimensions, coordinates = dict[str, tuple[str, ...]](), dict(samples)
    for group, effects in layout.effects.items():
        is_taken = group.name in (*posterior.draws, *samples)
        levels = variable_name(f"{group.name}__level" if is_taken else group.name)
        terms = variable_name(f"{group.name}__term")
        dimensions[deviations_name(group)] = (levels, terms)
        coordinates |= {levels: level_coordinate(layout, group), terms: [e.label for e in effects]}
    for latent, rows in layout.latent_rows.items():
        dimensions[latent.name] = (along := variable_name(f"{latent.name}__row"),)
        coordinates[along] = rows + 1
    draws = xr.Dataset(
        {
            variable_name(name): ((*samples, *dimensions.get(name, ())), x)
            for name, x in posterior.draws.items()
        },
        coordinates,
    )
    for name, meaning in population_meanings(layout).items():
        draws[variable_name(name)].attrs["meaning"] = meaning.text
    stats = xr.Dataset({name: (tuple(samples), x) for name, x in posterior.stats.items()}, samples)
    return {"posterior": draws, "sample_stats": stats}
