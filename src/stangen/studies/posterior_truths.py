"""The true values of a recovery study that starts from a fit: one posterior draw a replication."""

import hashlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stangen.analysis.options import choice
from stangen.analysis.simulation.truths import truth_of
from stangen.errors import StangenError, listing
from stangen.ir.layout import deviations_name, freedom_name
from stangen.ir.pairs import respelled
from stangen.posterior.draws import typical_predictors
from stangen.posterior.fitted_model import FittedModel


@dataclass(frozen=True, eq=False)
class PosteriorTruths:
    fit: FittedModel
    groups: str
    """With "known" each level keeps its own effects, and with "new" they are drawn anew."""
    given: Collection[str]
    """The names whose values the user gives instead."""

    @property
    def _given(self) -> set[str]:
        return {respelled(name, self.fit.compiled.spec.copula) for name in self.given}

    def __post_init__(self) -> None:
        choice(self.groups, "groups", ("new", "known"))
        layout = self.fit.compiled.layout
        spreads = {sd for effect in layout.all_effects for sd in effect.sds}
        spreads |= {
            freedom_name(g) for g in layout.spec.groups if layout.spec.structure(g).is_student
        }
        for correlation in (c for block in layout.spec.blocks for c in layout.correlations(block)):
            spreads |= {*correlation.entries}
        if self.groups == "known" and (moot := sorted(spreads & self._given)):
            raise StangenError(
                f'groups="known" keeps the effects, so {listing(moot)} would not be true.',
                fix='Use groups="new", or leave that out of values=.',
            )

    def require_members(self, table: pd.DataFrame, sizes: Mapping[str, Sequence[int]]) -> None:
        """Only the fit's own levels have effects to keep."""
        grouping = {name for group in self.fit.compiled.spec.groups for name in group.columns}
        for name in sorted(grouping & {*sizes}):
            if self.groups == "known" and max(sizes[name]) > table[name].nunique():
                raise StangenError(
                    f'groups="known" keeps the effects of the fit\'s levels, and it does not have '
                    f"{max(sizes[name])} of '{name}'.",
                    fix='Use groups="new", or a smaller size.',
                )

    def draw(self, seed: int) -> dict[str, Any]:
        """One whole draw, so that the values keep their posterior relations."""
        layout, posterior = self.fit.compiled.layout, self.fit.posterior
        at = np.random.default_rng(seed).integers(math.prod(posterior.shape))
        truth = truth_of(layout, {name: x[[at]] for name, x in posterior.values.items()})
        predictors, given = layout.spec.predictors, self._given
        # One correlation follows from every pair's intercept, so the others stay as correlations.
        natural = {peer for name in given & predictors.keys() for peer in predictors[name].peers}
        left_out = given | {p.name for p in typical_predictors(layout) if p.name not in natural}
        left_out |= {predictors[name].intercept_name for name in natural}
        left_out |= {n for n, p in self.fit.compiled.parameters.items() if p.constant is not None}
        if self.groups == "new":
            left_out |= {deviations_name(group) for group in layout.spec.groups}
        return {name: x for name, x in truth.items() if name not in left_out}

    def digest(self) -> str:
        """What tells this fit from another of the same model and data."""
        found = hashlib.sha256()
        for name, draws in sorted(self.fit.posterior.values.items()):
            found.update(name.encode() + np.ascontiguousarray(draws, dtype="<f8").tobytes())
        return found.hexdigest()[:16]
