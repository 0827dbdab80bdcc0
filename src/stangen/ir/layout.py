"""A model's variables and group effects, once the data has said which levels exist."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stangen.errors import listing
from stangen.ir import algebra
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr, Number, Text, call
from stangen.ir.groups import Group, level_text
from stangen.ir.latents import Latent, Measured
from stangen.ir.outcomes import Component
from stangen.ir.spec import Block, Predictor, Spec
from stangen.ir.table import Level
from stangen.ir.terms import (
    STAND_IN_LEVELS,
    Expansion,
    Factor,
    Learned,
    Term,
    is_one_column,
    term_text,
)
from stangen.ir.variables import Prior, Variable, scalar, vector_entries
from stangen.ir.writing import written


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


def factor_key(predictor: str, factor: Factor, *, former: bool = False) -> str:
    key = factor.former_key if former else factor.key
    return f"{predictor} ~ {key(written(factor.expr))}"


def strata_key(group: Group) -> str:
    return f"strata of {group.name}"


@dataclass(frozen=True)
class Effect:
    """One column of a group's deviations."""

    label: str
    group: Group
    predictor: str
    term: Term
    column: int
    """Which of the term's columns it multiplies."""
    strata: tuple[str, ...]
    """What each of its sds adds to its name. With `gr(g, by=f)` each level of f has one."""

    @property
    def sds(self) -> tuple[str, ...]:
        return tuple(f"sd_{self.group.name}__{self.label}{end}" for end in self.strata)

    @property
    def sd(self) -> str:
        """The first, for what needs only a typical size."""
        return self.sds[0]

    @property
    def variables(self) -> list[Variable]:
        meaning = f"spread of {self.label} across {self.group.name}"
        return [scalar(sd, meaning, role="group_sd", lower=0) for sd in self.sds]


@dataclass(frozen=True, eq=False)
class Layout:
    """A `Spec` with what its table taught it, which name and size all that is estimated."""

    spec: Spec
    encoding: Encoding
    latent_rows: dict[Latent, Array] = field(default_factory=dict)
    """The first fitted row of each true value that is estimated, for the columns that have any."""

    def learned(self, predictor: str, factor: Factor) -> Learned | None:
        """None without data."""
        found = self.encoding.levels if factor.has_levels else self.encoding.constants
        if (key := factor_key(predictor, factor)) not in found:
            key = factor_key(predictor, factor, former=True)
        return found.get(key)

    def _suffixes(self, predictor: str, factor: Factor) -> list[str]:
        return factor.suffixes(self.learned(predictor, factor))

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

    def coefficient_variable(self, name: str, term: Term) -> Variable:
        predictor, names = self.spec.predictors[name], self.coefficients[name, term]
        subject, text = predictor.outcome if predictor.is_outcome else name, term_text(term)
        if is_one_column(term):
            meaning = f"effect of {text} on {subject}" if term else self._describe(predictor)
            return scalar(names[0], meaning, role="coefficient")
        return Variable(
            f"b_{predictor.prefix}{text}",
            vector_entries(names),
            "interval",
            "coefficient",
            f"effects of {text} on {subject}",
            tuple(self.column_labels(name, term)),
        )

    def _describe(self, predictor: Predictor) -> str:
        """What its intercept is."""
        subject = predictor.outcome if predictor.is_outcome else predictor.under_link
        scale = "" if predictor.link == "identity" else f", on the {predictor.link} scale"
        if predictor.is_outcome or len(predictor.terms) > 1:
            return f"intercept of {subject}{scale}"
        if self.spec.varying(predictor.name):
            return f"population mean of {subject}{scale}"
        if predictor.role and not predictor.scale:
            return f"{predictor.role.meaning} of {predictor.outcome}{scale}"
        return f"{subject}, shared by all rows{scale}"

    @cached_property
    def _expansions(self) -> dict[tuple[str, frozenset[Factor]], list[list[Expansion]]]:
        """For each column of each term, those that multiply it."""
        found: dict[tuple[str, frozenset[Factor]], list[list[Expansion]]] = {}
        for name, term in self.coefficients:
            factors = [factor for factor in term if factor.expansion == "multiplied"]
            ends = range(1, len(factors) + 1) if len(factors) > 1 else [""]
            stem = self.spec.predictors[name].prefix
            found[name, frozenset(term)] = [
                [
                    factor.expand(name, f"{stem}{column}{end}", self.learned(name, factor))
                    for factor, end in zip(factors, ends, strict=True)
                ]
                for column in (self.column_labels(name, term) if factors else ())
            ]
        return found

    def shapes(self, predictor: str, term: Term) -> list[Expr]:
        """What each column of a term's `data_factors` is multiplied by; none if it is all data.

        A term in a bar has the shapes of the population's.
        """
        columns = self._expansions.get((predictor, frozenset(term)), [])
        return [algebra.multiply(*(each.value for each in column)) for column in columns]

    @cached_property
    def added(self) -> Mapping[str, list[tuple[Expansion, Factor, Expr]]]:
        """Each predictor's added expansions, with their factors and what multiplies them."""
        return {
            name: [
                each
                for term in predictor.terms
                for factor in term
                if factor.expansion == "added"
                for each in self._expanded(predictor, factor)
            ]
            for name, predictor in self.spec.predictors.items()
        }

    def _expanded(self, predictor: Predictor, f: Factor) -> list[tuple[Expansion, Factor, Expr]]:
        name, stem = predictor.name, predictor.prefix + f.name
        return [
            (f.for_column(place, times).expand(name, stem + end, self.learned(name, f)), f, times)
            for place, (end, times) in enumerate(self._by_columns(name, f.by))
        ]

    def _by_columns(self, predictor: str, by: Factor | None) -> list[tuple[str, Expr]]:
        if by is None:
            return [("", Number(1.0))]
        ends = [f":{column}" for column in self.column_labels(predictor, (by,))]
        if by.is_number:
            return [(ends[0], by.expr)]
        levels = (self.learned(predictor, by) or STAND_IN_LEVELS)[-len(ends) :]
        values = (Text(level) if isinstance(level, str) else Number(level) for level in levels)
        return [(end, call("==", by.expr, value)) for end, value in zip(ends, values, strict=True)]

    def addends(self, predictor: str) -> list[Expr]:
        """What its terms add with no coefficient."""
        return [
            algebra.multiply(e.value, by) if f.by else e.value for e, f, by in self.added[predictor]
        ]

    def shape_variables(self, predictor: str) -> list[Variable]:
        terms = self.spec.predictors[predictor].terms
        columns = (c for term in terms for c in self._expansions[predictor, frozenset(term)])
        expansions = itertools.chain(*columns, (each for each, _, _ in self.added[predictor]))
        return [variable for expansion in expansions for variable in expansion.variables]

    def stratifier(self, group: Group) -> tuple[str, Factor] | None:
        """The factor that sets a group's sds, after a predictor that has learned its levels."""
        by = self.spec.structure(group).by
        return (self.blocks(group)[0].members[0][0], by) if by else None

    def strata(self, group: Group) -> tuple[str, ...]:
        """What each adds to the names of its sds and correlations."""
        if not (found := self.stratifier(group)):
            return ("",)
        return tuple(f":{column}" for column in self.column_labels(found[0], found[1:]))

    def level_strata(self, group: Group) -> list[int]:
        """Each level's, from 0."""
        if not self.spec.structure(group).by:
            return [0] * self.group_size(group)
        return [int(place) for place in self.encoding.constants[strata_key(group)]]

    def block_effects(self, block: Block) -> tuple[Effect, ...]:
        found, strata = [], self.strata(block.group)
        for name, term in block.members:
            predictor = self.spec.predictors[name]
            intercept = f"{predictor.prefix}Intercept" if predictor.is_outcome else name
            labels = [predictor.prefix + c for c in self.column_labels(name, term)]
            for column, text in enumerate(labels if term else [intercept]):
                found.append(Effect(text, block.group, name, term, column, strata))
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

    def correlations(self, block: Block) -> list[Variable]:
        """One for each stratum, if it has any."""
        strata = range(len(self.strata(block.group)))
        return [found for stratum in strata if (found := self.correlation(block, stratum))]

    def correlation(self, block: Block, stratum: int = 0) -> Variable | None:
        labels = tuple(e.label + e.strata[stratum] for e in self.block_effects(block))
        if not block.correlated or len(labels) < 2:
            return None
        return _correlations(f"cor_{block.group.name}", labels)

    @property
    def copula(self) -> Variable | None:
        """Its correlations, if they have no formulas."""
        is_shared = self.spec.copula and not self.spec.correlations
        return _correlations("rescor", self.spec.copula) if is_shared else None

    def measured_correlation(self, together: Measured) -> Variable | None:
        name, labels = "_".join(["corme", *together[0].per]), tuple(t.column for t in together)
        return _correlations(name, labels) if together[1:] else None

    @property
    def array_names(self) -> list[str]:
        """Of the results that are no `variables`: the groups' deviations, and the true values."""
        return [*map(deviations_name, self.spec.groups), *(t.name for t in self.latent_rows)]

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """Everything that is estimated but the groups' deviations, in the order of summaries."""
        predictors = sorted(self.spec.predictors.values(), key=self._rank)
        found = [self.coefficient_variable(p.name, term) for p in predictors for term in p.terms]
        found = [variable for variable in found if variable.entries]
        found += [shape for name in self.spec.predictors for shape in self.shape_variables(name)]
        components = (c for outcome in self.spec.scored for c in outcome.components)
        found += [variable for component in components for variable in _cutpoints(component)]
        found += [variable for effect in self.all_effects for variable in effect.variables]
        found += [variable for block in self.spec.blocks for variable in self.correlations(block)]
        found += [_freedom(g) for g in self.spec.groups if self.spec.structure(g).is_student]
        found += filter(None, [self.copula])
        for together in self.spec.measured:
            found += [variable for latent in together for variable in _moments(latent)]
            found += filter(None, [self.measured_correlation(together)])
        return (*found, *self.spec.scales.variables)

    def _rank(self, predictor: Predictor) -> tuple[bool, bool]:
        """Outcomes' formulas come first, and a family's further parameters last."""
        outcome = self.spec.outcome(predictor.outcome) if predictor.outcome else None
        mains = [part.family.main for part in outcome.components[0].parts] if outcome else []
        is_further = outcome is not None and predictor.role not in mains
        return not predictor.is_outcome, is_further

    def constrained(self, *constraints: str) -> list[Variable]:
        return [variable for variable in self.variables if variable.constraint in constraints]

    def is_of_prior(self, variable: Variable) -> bool:
        """It only spreads group effects or coefficients, so the likelihood does without it."""
        if variable.role in ("group_sd", "correlation"):
            return variable != self.copula
        return variable in self.spec.scales.variables

    @property
    def listed(self) -> list[Variable]:
        """Those whose values may be given as one list."""
        return [v for v in self.variables if v.constraint == "simplex" or v.role == "cutpoint"]

    def group_labels(self, group: Group) -> list[str]:
        return [level_text(level) for level in self.encoding.groups[group.name]]

    def group_size(self, group: Group) -> int:
        return len(self.encoding.groups[(group.pool or group).name])


def _correlations(name: str, labels: tuple[str, ...]) -> Variable:
    pairs = itertools.combinations(enumerate(labels), 2)
    entries = {f"{name}__{a}__{b}": (i, j) for (i, a), (j, b) in pairs}
    meaning, default = f"correlations of {listing(labels)}", Prior("lkj", (2.0,), source="default")
    return Variable(name, entries, "correlation", "correlation", meaning, labels, default=default)


def _cutpoints(component: Component) -> list[Variable]:
    kind, meaning = "ordered", "cutpoints, from lowest to highest"
    if not component.family.orders_cutpoints:
        kind, meaning = "interval", "cutpoints, each between a level and the next"
    default = Prior("student_t", (3, 0, 2.5), source="default")
    return [
        Variable(stem, vector_entries(names), kind, "cutpoint", meaning, names, default=default)
        for stem, names in component.cutpoint_sets.items()
    ]


def _moments(latent: Latent) -> list[Variable]:
    mean, sd, true = latent.mean_name, latent.sd_name, f"the true values of {latent.column}"
    return [scalar(mean, f"mean of {true}"), scalar(sd, f"spread of {true}", lower=0)]


def _freedom(group: Group) -> Variable:
    name, meaning = freedom_name(group), f"degrees of freedom of the effects of {group.name}"
    default = Prior("gamma", (2, 0.1), source="default")
    return scalar(name, meaning, default=default, lower=1)


def freedom_name(group: Group) -> str:
    return f"df_{group.name}"


def deviations_name(group: Group) -> str:
    return f"r_{group.name}"
