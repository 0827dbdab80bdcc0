"""A fit's draws, by result name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.spec import Predictor, Spec
from stangen.library.correlations import correlation
from stangen.library.links import LINKS


def typical_predictors(layout: Layout) -> list[Predictor]:
    """The parameters under a link that are also reported on their natural scale."""
    return [
        predictor
        for predictor in layout.spec.predictors.values()
        if predictor.link != "identity"
        and not predictor.is_outcome
        and layout.spec.has_intercepts(predictor)
        and isinstance(predictor.scale, ex.Number | None)
    ]


def typical_value(spec: Spec, predictor: Predictor, values: Mapping[str, Array]) -> Array:
    """At the intercepts, which `values` has by result name."""
    intercepts = [values[spec.predictors[name].intercept_name] for name in predictor.peers]
    if intercepts[1:]:
        return correlation(np.array(predictor.peers.index(predictor.name)), *intercepts)
    scale = predictor.scale.value if isinstance(predictor.scale, ex.Number) else 1.0
    return scale * LINKS[predictor.link].undo(intercepts[0])


def result_names(layout: Layout) -> list[str]:
    """Every population-level number, in the order of summaries."""
    typical = {predictor.intercept_name: predictor.name for predictor in typical_predictors(layout)}
    names = []
    for name in dict.fromkeys(name for variable in layout.variables for name in variable.entries):
        names += [name, typical[name]] if name in typical else [name]
    return names


def with_typical(layout: Layout, values: Mapping[str, Array]) -> dict[str, Array]:
    """The values in the order of summaries, with the natural-scale ones added."""
    found = {p.name: typical_value(layout.spec, p, values) for p in typical_predictors(layout)}
    found |= values
    names = [*result_names(layout), *filter(found.__contains__, layout.array_names)]
    return {name: found[name] for name in names}


@dataclass(frozen=True, eq=False)
class Posterior:
    layout: Layout
    draws: Mapping[str, Array]
    """(chain, draw), and (chain, draw, level, effect) for a group's deviations."""
    stats: Mapping[str, Array]
    """The sampler's own, each (chain, draw)."""

    @property
    def shape(self) -> tuple[int, int]:
        chains, draws = self.stats["lp"].shape
        return chains, draws

    @cached_property
    def values(self) -> dict[str, Array]:
        """With the chains end to end, as the evaluator takes them."""
        return {name: x.reshape(-1, *x.shape[2:]) for name, x in self.draws.items()}

    def thinned(self, most: int) -> "Posterior":
        """At most this many draws a chain, evenly spaced."""
        stride = -(-self.shape[1] // most)
        draws, stats = (
            {name: x[:, ::stride] for name, x in part.items()} for part in (self.draws, self.stats)
        )
        return Posterior(self.layout, draws, stats)

    def chunks(self, cells_per_draw: int) -> Iterator[dict[str, Array]]:
        """The values, a few draws at a time, so that row-level results stay small."""
        stride = max(1, 1_000_000 // max(1, cells_per_draw))
        for start in range(0, int(np.prod(self.shape)), stride):
            yield {name: x[start : start + stride] for name, x in self.values.items()}

    def table(self, *, groups: bool) -> tuple[list[str], Array]:
        """Each number's name, and their draws as (chain, draw, number).

        `groups` adds the groups' deviations, the true values, and the weights of curves.
        """
        weights = {n for v in self.layout.variables if v.role == "weight" for n in v.entries}
        names = [n for n, x in self.draws.items() if x.ndim == 2 and (groups or n not in weights)]
        columns = [self.draws[name][..., None] for name in names]
        for group, effects in self.layout.effects.items() if groups else ():
            name = deviations_name(group)
            names += [
                f"{name}[{level}, {e.label}]"
                for level in self.layout.group_labels(group)
                for e in effects
            ]
            columns.append(self.draws[name].reshape(*self.shape, -1))
        for latent, rows in self.layout.latent_rows.items() if groups else ():
            names += [f"{latent.name}[{row + 1}]" for row in rows]
            columns.append(self.draws[latent.name])
        return names, np.concatenate(columns, axis=-1)
