"""Curves with no fit: the values that a user gives stand in for a posterior's draws."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.answers import Axis
from stangen.analysis.curves.sweeps import Curves, Sweep, read_sweep
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.rows.prediction_rows import UndefinedMeanError
from stangen.analysis.scales import angle_of, turned_to
from stangen.analysis.simulation.inputs import require_simulable
from stangen.compiler import Compiled
from stangen.errors import StangenError, listing
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout, deviations_name
from stangen.library.constraints import CONSTRAINTS
from stangen.numeric.given import linked_predictors, read_values
from stangen.numeric.matrices import entries_of
from stangen.numeric.priors import broken_constraint
from stangen.posterior.draws import Posterior, with_typical
from stangen.posterior.fitted_model import FittedModel

_MOST_COMBINATIONS = 200
_TRUE_VALUES, _MOST_REPEATS = 20_000, 400
"""How many true values a curve averages over, and the most that are drawn for one row."""


@dataclass(frozen=True, eq=False)
class GivenValues:
    """A model with one draw for each combination of the values that are listed.

    Its chains repeat those, and differ only in the true values of `mi()` and `me()` that they draw.
    """

    fit: FittedModel
    axes: list[Axis]
    """One for each parameter that has a list."""
    held: list[str]
    """For a caption: the values of the others."""
    lacking: list[str]

    @classmethod
    def read(cls, compiled: Compiled, frame: pd.DataFrame, values: object) -> "GivenValues":
        if not isinstance(values, Mapping):
            raise StangenError(
                "The values must map names to numbers.", fix='Write {"bias": [0, 1]}.'
            )
        require_simulable(compiled.layout)
        lists = {n: list(x) for n, x in values.items() if _is_list(compiled.layout, n, x)}
        combinations = list(itertools.product(*lists.values()))
        if not 0 < len(combinations) <= _MOST_COMBINATIONS:
            raise StangenError(
                f"These values make {len(combinations):,} curves.",
                fix=f"List enough for 1 to {_MOST_COMBINATIONS}.",
            )
        points = [{**values, **dict(zip(lists, each, strict=True))} for each in combinations]
        posterior, lacking = _as_posterior(compiled, points)
        axes = [Axis.of(name, listed) for name, listed in lists.items()]
        held = [f"{name} = {value}" for name, value in values.items() if name not in lists]
        return cls(FittedModel(compiled, frame, posterior), axes, held, lacking)

    def sweep(self, options: MeanOptions, x: str, *, smooth: bool, bins: int | None) -> Sweep:
        table, scored = self.fit.data, self.fit.compiled.spec.scored
        names = (outcome.columns[0] for outcome in scored)
        is_design = not any(name in table and table[name].notna().any() for name in names)
        options = replace(options, data=table if is_design else None)
        return replace(read_sweep(self.fit, options, x, smooth=smooth, bins=bins), recorded=None)

    def curves(self, sweep: Sweep) -> Curves:
        """With one draw, and the lists as the first axes."""
        text = sweep.averaging.quantity.text
        try:
            curves = sweep.curves()
        except UndefinedMeanError:
            if not self.lacking:
                raise
            raise self._undefined(text) from None
        if curves.has_gaps:
            raise self._undefined(text)
        answer = curves.answer
        lengths = [len(axis.levels) for axis in self.axes]
        # Averaged as distances from the first repeat, so that an angle stays on its side.
        gaps = answer.draws - answer.draws[:1]
        if angle := angle_of(self.fit.compiled.layout, sweep.averaging.quantity):
            gaps = turned_to(gaps, 0.0, angle.period)
        draws = answer.draws[0] + gaps.mean(axis=0)
        answer = replace(
            answer,
            method=f"{answer.method}, for {listing(self.held)}" if self.held else answer.method,
            axes=[*self.axes, *answer.axes],
            draws=draws.reshape(1, 1, *lengths, *draws.shape[1:]),
        )
        count = self.fit.posterior.shape[1]
        places, parts = np.tile(curves.places, count), np.tile(curves.parts, count)
        return replace(curves, answer=answer, places=places, parts=parts)

    def _undefined(self, text: str) -> StangenError:
        fix = "Look for a parameter outside its range, or a log of 0 or less."
        if self.lacking:
            fix = f"Give those that it needs of {listing(self.lacking)}."
        return StangenError(f"{text} cannot be computed from these values.", fix=fix)


def _is_list(layout: Layout, name: str, value: Any) -> bool:
    """The several numbers of cutpoints, or of a simplex, are one value."""
    if any(name == variable.name for variable in layout.listed):
        return False
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _as_posterior(compiled: Compiled, points: list[dict[str, Any]]) -> tuple[Posterior, list[str]]:
    """A draw for each point, with NaN for the parameters that are not given; and their names."""
    layout = compiled.layout
    each = [read_values(layout, compiled.parameters, point) for point in points]
    draws: dict[str, Array] = {n: np.concatenate([x[n] for x in each]) for n in each[0]}
    lacking: list[str] = []
    usual = {p.intercept_name: name for name, p in linked_predictors(layout).items()}
    for variable in layout.variables:
        missing = [name for name in variable.entries if name not in draws]
        holds = CONSTRAINTS[variable.constraint].holds
        if not missing and not holds(variable, entries_of(variable, draws)).all():
            raise broken_constraint(variable, draws)
        # A typical group has no deviations, whatever their spread is.
        is_idle = layout.is_of_prior(variable)
        draws |= {name: np.full(len(points), 0.0 if is_idle else np.nan) for name in missing}
        if not is_idle:
            lacking += [usual.get(name, name) for name in missing]
    for group, effects in layout.effects.items():
        shape = (len(points), layout.group_size(group), len(effects))
        draws.setdefault(deviations_name(group), np.zeros(shape))
    repeats = _repeats(compiled)
    chains = {name: np.stack([x] * repeats) for name, x in with_typical(layout, draws).items()}
    return Posterior(layout, chains, {"lp": np.zeros((repeats, len(points)))}), lacking


def _repeats(compiled: Compiled) -> int:
    spec = compiled.spec
    if compiled.layout.latent_rows.keys().isdisjoint(spec.walk(spec.likelihood)):
        return 1
    return min(_MOST_REPEATS, math.ceil(_TRUE_VALUES / compiled.with_table().rows.size))
