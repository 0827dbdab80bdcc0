"""The values that a table was simulated with, under the names of a fit to it."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stangen.errors import StangenError, listing, suggestion, warn
from stangen.files.writing import read_json
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.pairs import respelled
from stangen.ir.variables import Parameter
from stangen.ir.writing import label
from stangen.numeric.given import read_values
from stangen.numeric.levels import level_values
from stangen.posterior.draws import typical_predictors, with_typical
from stangen.posterior.fitted_model import FittedModel
from stangen.posterior.labelled import level_coordinate


@dataclass(frozen=True, eq=False)
class Truth:
    fit: FittedModel
    values: dict[str, Array]
    """One draw of every parameter, with NaN for what is not known."""
    own: dict[str, Mapping[Any, Any]]
    """Levels' own values that were given as such, by name."""

    def number(self, name: str) -> float:
        return float(self.values[name][0])

    def by_level(self, group: Group) -> dict[str, Array]:
        """Each level's own values, named as in `fit.coefficients`."""
        layout, rows = self.fit.compiled.layout, self.fit.compiled.with_table().rows
        found = {name: x[0] for name, x in level_values(layout, rows, group, self.values).items()}
        labels = layout.group_labels(group)
        return found | {name: _in_order(name, x, labels) for name, x in self.own.items()}


def read_truth(fit: FittedModel, truth: object) -> Truth:
    """From a simulated table, its `attrs["truth"]`, the JSON file of those, or a dict."""
    layout, copula = fit.compiled.layout, fit.compiled.spec.copula
    given = {respelled(str(name), copula): x for name, x in _as_mapping(truth).items()}
    values = {name: np.full((1, *x.shape[1:]), np.nan) for name, x in fit.posterior.values.items()}
    groups = {deviations_name(group): group for group in layout.spec.groups}
    varying = {effect.label for effect in layout.all_effects} | {*layout.spec.predictors}
    own = {n: x for n, x in given.items() if n in varying and isinstance(x, Mapping | pd.Series)}
    if others := [str(name) for name in given if name not in values and name not in own]:
        if len(others) == len(given):
            fix = suggestion(others[0], values, "names")
            raise StangenError(f"truth= names {listing(others)}, which the fit lacks.", fix=fix)
        warn(
            f"truth= has {listing(others)}, which the fit lacks. If another model made the data, "
            "a name that the two share may not mean the same."
        )
    for name in (name for name in given if name in values and name not in own):
        if name in groups:
            values[name] = _deviations(layout, groups[name], given[name])[None]
        else:
            values[name] = np.array([_number(name, given[name])])
    typical = [p for p in typical_predictors(layout) if p.intercept_name in fit.compiled.parameters]
    names = [n for p in typical for n in (p.name, p.intercept_name) if n in given.keys() - own]
    # Either scale gives the other, and two that disagree are refused.
    free = {p.intercept_name: _unfixed(fit, p.intercept_name) for p in typical}
    values |= read_values(layout, free, {name: given[name] for name in names})
    return Truth(fit, without_relative(layout, with_typical(layout, values)), dict(own))


def _unfixed(fit: FittedModel, name: str) -> Parameter:
    """A truth may lie where the fit's prior does not reach."""
    parameter = fit.compiled.parameters[name]
    return replace(parameter, prior=None, lower=-math.inf, upper=math.inf)


def relative_predictors(layout: Layout) -> set[str]:
    """Non-decision times that are a share of the fastest response, which differs between tables."""
    return {
        name
        for name, predictor in layout.spec.predictors.items()
        if predictor.scale and any(isinstance(e, ex.Fastest) for e in ex.parts(predictor.scale))
    }


def without_relative(layout: Layout, values: Mapping[str, Array]) -> dict[str, Array]:
    """With NaN for those predictors' numbers, which mean something else in a fit to new data."""
    relative, found = relative_predictors(layout), dict(values)
    names = [n for (owner, _), own in layout.coefficients.items() if owner in relative for n in own]
    for block in layout.spec.blocks:
        effects = layout.block_effects(block)
        names += [sd for effect in effects if effect.predictor in relative for sd in effect.sds]
        for name, pair in (x for each in layout.correlations(block) for x in each.entries.items()):
            names += [name] if any(effects[place].predictor in relative for place in pair) else []
    for group, effects in layout.effects.items():
        if (name := deviations_name(group)) in found:
            found[name] = np.where([e.predictor in relative for e in effects], np.nan, found[name])
    return found | {name: np.full(1, np.nan) for name in names if name in found}


def _as_mapping(truth: object) -> Mapping[str, Any]:
    if isinstance(truth, pd.DataFrame):
        if "truth" not in truth.attrs:
            raise StangenError(
                "This table holds no true values.",
                fix="Pass what model.simulate() gave. A CSV file loses them, so there pass the "
                "JSON file that --truth wrote.",
            )
        truth = truth.attrs["truth"]
    elif isinstance(truth, str | os.PathLike):
        path = Path(truth).expanduser()
        if (truth := read_json(path)) is None:
            raise StangenError(
                f"'{path}' is not a JSON file of true values that can be read.",
                fix="Write one with stangen simulate --truth FILE.",
            )
    if not (isinstance(truth, Mapping) and truth):
        raise StangenError(
            "truth= must map names to true values.",
            fix='Pass a simulated table, or a dict such as {"bias": 0.5}.',
        )
    return truth


def _number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise StangenError(f"The truth of '{name}' is {value!r}.", fix="Give one finite number.")
    return float(value)


def _deviations(layout: Layout, group: Group, given: Any) -> Array:
    name, labels = deviations_name(group), layout.group_labels(group)
    if not isinstance(given, Mapping | pd.DataFrame):
        return read_values(layout, {}, {name: given})[name][0]  # type: ignore[no-any-return]
    effects = [effect.label for effect in layout.effects[group]]
    return np.column_stack([_in_order(name, given.get(e, {}), labels) for e in effects])


def _in_order(name: str, given: Any, labels: list[str]) -> Array:
    """A value for each level, or NaN."""
    if not isinstance(given, Mapping | pd.Series):
        raise StangenError(
            f"The truth of '{name}' is not by level.", fix="Give {effect: {level: value}}."
        )
    by_label = {label(level): _number(name, x) for level, x in given.items()}
    return np.array([by_label.get(level, np.nan) for level in labels])


def truth_of(layout: Layout, values: Mapping[str, Array]) -> dict[str, Any]:
    """One draw as plain numbers. A group's deviations are {effect: {level: value}}."""
    truth: dict[str, Any] = {name: float(x[0]) for name, x in values.items() if x.ndim == 1}
    for group, effects in layout.effects.items():
        levels, by_effect = level_coordinate(layout, group), values[deviations_name(group)][0].T
        truth[deviations_name(group)] = {
            effect.label: dict(zip(levels, column.tolist(), strict=True))
            for effect, column in zip(effects, by_effect, strict=True)
        }
    return truth
