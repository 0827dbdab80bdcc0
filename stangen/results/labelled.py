"""Results as xarray and ArviZ data. The differences between ArviZ releases stay in this module."""

import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr

from stangen.ir.layout import Layout, deviations_name
from stangen.ir.spec import Group
from stangen.results.posterior import Posterior, typical_predictors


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
    return xr.DataTree.from_dict(dict(groups))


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
    dimensions, coordinates = {}, dict(samples)
    for group, effects in layout.effects.items():
        is_taken = group.name in (*posterior.draws, *samples)
        levels, terms = group.name + "__level" * is_taken, f"{group.name}__term"
        dimensions[deviations_name(group)] = (levels, terms)
        coordinates |= {levels: level_coordinate(layout, group), terms: [e.label for e in effects]}
    draws = xr.Dataset(
        {name: ((*samples, *dimensions.get(name, ())), x) for name, x in posterior.draws.items()},
        coordinates,
    )
    for name, note in typical_notes(layout).items():
        draws[name].attrs["meaning"] = note
    stats = xr.Dataset({name: (tuple(samples), x) for name, x in posterior.stats.items()}, samples)
    return {"posterior": draws, "sample_stats": stats}


def typical_notes(layout: Layout) -> dict[str, str]:
    """What a natural-scale value is, where that could be mistaken for an average."""
    notes = {}
    for predictor in typical_predictors(layout):
        parts = ["the median group's value, not the mean"] * bool(
            layout.spec.varying(predictor.name)
        )
        parts += ["the value with its predictors at 0 or their reference"] * (
            len(predictor.terms) > 1
        )
        if parts:
            notes[predictor.name] = "; ".join(parts)
    return notes
