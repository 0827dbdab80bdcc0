"""A model's coefficients and group effects, once the data has said which levels exist."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stangen.ir.spec import Block, Factor, Group, Prior, Spec, Term
from stangen.ir.table import Level
from stangen.ir.writing import label, written


@dataclass
class Encoding:
    """What the training data taught us, to be replayed on new rows. It is plain JSON."""

    levels: dict[str, list[Level]] = field(default_factory=dict)
    """By `factor_key`."""
    constants: dict[str, list[float]] = field(default_factory=dict)
    """Means, scales, knots and recurrences, by `factor_key` or the written expression."""
    groups: dict[str, list[list[Level]]] = field(default_factory=dict)
    """Each level's value in each of the group's columns."""
    fastest: dict[str, list[list[Level]]] = field(default_factory=dict)
    """Each cell's levels, followed by its fastest response."""


def factor_key(predictor: str, factor: Factor) -> str:
    return f"{predictor} ~ {factor.kind}({written(factor.expr)}, {factor.degree}, {factor.size})"


@dataclass(frozen=True)
class Effect:
    """One column of a group's deviations."""

    label: str
    group: Group
    predictor: str
    term: Term
    column: int
    """Which of the term's columns it multiplies."""

    @property
    def sd(self) -> str:
        return f"sd_{self.group.name}__{self.label}"


@dataclass(frozen=True)
class Correlation:
    """A correlation matrix. Priors know it by `name`, and results by its entries."""

    name: str
    labels: tuple[str, ...]

    @property
    def entries(self) -> dict[str, tuple[int, int]]:
        pairs = itertools.combinations(enumerate(self.labels), 2)
        return {f"{self.name}__{a}__{b}": (i, j) for (i, a), (j, b) in pairs}


@dataclass(frozen=True)
class Simplex:
    """Parameters that add up to at most `total`: a mixture's weights, all but the last."""

    names: tuple[str, ...]
    total: float


@dataclass(frozen=True)
class Parameter:
    """One estimated number, or one correlation matrix, under its result name."""

    name: str
    meaning: str
    prior: Prior | None
    lower: float = -math.inf
    upper: float = math.inf
    upper_from_data: bool = False
    """The upper bound is the fastest response, where there is one."""
    simplex: Simplex | None = None

    @property
    def constant(self) -> float | None:
        fixed = self.prior is not None and self.prior.distribution == "constant"
        return self.prior.arguments[0] if self.prior and fixed else None

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.lower) or math.isfinite(self.upper)


Parameters = Mapping[str, Parameter]


@dataclass(frozen=True, eq=False)
class Layout:
    spec: Spec
    encoding: Encoding

    def levels(self, predictor: str, factor: Factor) -> list[Level]:
        """Without data, two levels stand in for however many there will be."""
        return self.encoding.levels.get(factor_key(predictor, factor), ["first", "second"])

    def _suffixes(self, predictor: str, factor: Factor) -> list[str]:
        if not factor.has_levels:
            return [""] if factor.kind == "number" else [f"[{i + 1}]" for i in range(factor.size)]
        levels = self.levels(predictor, factor)
        if not factor.every_level:
            levels = levels[:-1] if factor.kind == "sum" else levels[1:]
        return [f"[{bool(level) if factor.is_truth else label(level)}]" for level in levels]

    def width(self, predictor: str, term: Term) -> int:
        return math.prod(len(self._suffixes(predictor, factor)) for factor in term)

    def column_labels(self, predictor: str, term: Term) -> list[str]:
        """As in R, the first factor varies fastest."""
        pieces = [[f.name + suffix for suffix in self._suffixes(predictor, f)] for f in term]
        return [":".join(labels[::-1]) for labels in itertools.product(*pieces[::-1])]

    @cached_property
    def coefficients(self) -> Mapping[tuple[str, Term], tuple[str, ...]]:
        """The result names of each predictor's and term's coefficients."""
        return {
            (name, term): tuple(f"b_{predictor.prefix}{c}" for c in self.column_labels(name, term))
            if term
            else (predictor.intercept_name,)
            for name, predictor in self.spec.predictors.items()
            for term in predictor.terms
        }

    def block_effects(self, block: Block) -> tuple[Effect, ...]:
        found = []
        for name, term in block.members:
            predictor = self.spec.predictors[name]
            intercept = f"{predictor.prefix}Intercept" if predictor.is_outcome else name
            labels = [predictor.prefix + c for c in self.column_labels(name, term)]
            for column, text in enumerate(labels if term else [intercept]):
                found.append(Effect(text, block.group, name, term, column))
        return tuple(found)

    def blocks(self, group: Group) -> list[Block]:
        return [block for block in self.spec.blocks if block.group == group]

    @cached_property
    def effects(self) -> Mapping[Group, tuple[Effect, ...]]:
        """The columns of each group's `r_` array."""
        return {
            group: tuple(e for block in self.blocks(group) for e in self.block_effects(block))
            for group in self.spec.groups
        }

    @property
    def all_effects(self) -> list[Effect]:
        """The effects of every group, in order."""
        return [effect for effects in self.effects.values() for effect in effects]

    def effects_on(self, predictor: str) -> list[tuple[Effect, int]]:
        """A predictor's group effects, each with its column in its `r_` array."""
        return [
            (effect, place)
            for effects in self.effects.values()
            for place, effect in enumerate(effects)
            if effect.predictor == predictor
        ]

    def population_name(self, effect: Effect) -> str | None:
        """The coefficient that an effect deviates from, if there is one."""
        names = self.coefficients.get((effect.predictor, effect.term))
        return names[effect.column] if names else None

    def correlation(self, block: Block) -> Correlation | None:
        labels = tuple(effect.label for effect in self.block_effects(block))
        if not block.correlated or len(labels) < 2:
            return None
        return Correlation(f"cor_{block.group.name}", labels)

    @property
    def copula(self) -> Correlation | None:
        return Correlation("rescor", self.spec.copula) if self.spec.copula else None

    @property
    def correlations(self) -> list[Correlation]:
        found = [*(self.correlation(block) for block in self.spec.blocks), self.copula]
        return [correlation for correlation in found if correlation]

    @property
    def cutpoints(self) -> list[tuple[str, ...]]:
        components = (c for outcome in self.spec.scored for c in outcome.components)
        return [component.cutpoints for component in components if component.cutpoints]

    def group_labels(self, group: Group) -> list[str]:
        return [":".join(map(label, level)) for level in self.encoding.groups[group.name]]

    def group_size(self, group: Group) -> int:
        return len(self.encoding.groups[group.name])


def deviations_name(group: Group) -> str:
    return f"r_{group.name}"
