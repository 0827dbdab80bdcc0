"""An outcome: what is scored, under which families, and how it was observed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from stangen.errors import Span
from stangen.ir import algebra
from stangen.ir.chains import Chain
from stangen.ir.expressions import Coded, Column, Expr, Number, Once, call
from stangen.ir.family import Family, Support
from stangen.ir.groups import Group
from stangen.ir.latents import Latent
from stangen.ir.offers import Among
from stangen.ir.table import Level
from stangen.ir.writing import label

LEFT, EXACT, RIGHT, INTERVAL = -1, 0, 1, 2
"""How a row is censored: the values of the addition `cens`."""


@dataclass(frozen=True)
class Residuals:
    """What `ar`, `ma` or `arma` has done to a family's first argument."""

    mean: Expr
    """That argument, without the earlier residuals."""
    ar: tuple[str, ...]
    ma: tuple[str, ...]
    """The names of the coefficients."""


@dataclass(frozen=True)
class CutpointGroups:
    """Cutpoints that differ by group: `thres(gr=)`."""

    group: Coded
    sizes: tuple[int, ...]
    """How many cutpoints each of its levels has."""
    is_learned: bool
    """The sizes follow from the highest outcome in each group, and were not written."""

    @property
    def last_level(self) -> Expr:
        """The highest that each row's outcome can be."""
        most = max(self.sizes)
        fewer = (
            algebra.multiply(Number(float(size - most)), call("==", self.group, Number(float(g))))
            for g, size in enumerate(self.sizes, 1)
            if size < most
        )
        return algebra.add(Number(most + 1.0), *fewer)


@dataclass(frozen=True)
class Component:
    """A family with its arguments, on their natural scale."""

    family: Family
    arguments: Mapping[str, Expr]
    weight: Expr | None = None
    cutpoint_name: str = ""
    cutpoint_count: int = 0
    guesses: bool = False
    """Its neighbours in a mixture score a decision, which it makes at random."""
    whole: Mapping[str, Expr] | None = None
    """Its arguments over all levels, if `arguments` hold only those on offer."""
    one_racer: "Component | None" = None
    """A race as it was written, if one racer stood for all the levels."""
    cutpoint_groups: CutpointGroups | None = None
    specific: tuple[str, ...] = ()
    """The predictors of `cs()`, one for each cutpoint."""
    residuals: Residuals | None = None

    @property
    def regression(self) -> "Component":
        """Itself, as if every earlier residual were 0."""
        if not self.residuals:
            return self
        arguments = {**self.arguments, self.family.main.name: self.residuals.mean}
        return replace(self, arguments=arguments, residuals=None)

    @property
    def parts(self) -> tuple["Component", ...]:
        """A race's racers, with their arguments under their own names; or else itself."""
        return tuple(
            Component(racer.family, {own: self.arguments[key] for own, key in racer.names.items()})
            for racer in self.family.racers
        ) or (self,)

    @property
    def cutpoint_sets(self) -> dict[str, tuple[str, ...]]:
        """The result names of its cutpoints, under the name of each group's."""
        stem, groups = self.cutpoint_name, self.cutpoint_groups
        if groups is None:
            names = tuple(f"{stem}[{k + 1}]" for k in range(self.cutpoint_count))
            return {stem: names} if names else {}
        return {
            f"{stem}[{level}]": tuple(f"{stem}[{level},{k + 1}]" for k in range(size))
            for level, size in zip(map(label, groups.group.levels), groups.sizes, strict=True)
        }

    @property
    def cutpoints(self) -> tuple[str, ...]:
        return tuple(name for names in self.cutpoint_sets.values() for name in names)


@dataclass(frozen=True)
class Outcome:
    """The left of a `~`, with its family, or the several of a mixture."""

    name: str
    """The column that it is read from, and simulated into."""
    response: Expr
    """The value that is scored. Ordinal and nominal levels are numbered from 1."""
    components: tuple[Component, ...]
    span: Span
    levels: tuple[Level, ...] | None = None
    by: Group | None = None
    """The groups that a mixture assigns whole."""
    additions: Mapping[str, Expr] = field(default_factory=dict)
    """By name: trials, dec, weights, cens, cens_upper, lb, ub, per, thres and subset. Where rows
    are held out of a fit, `fitted` is missing on those."""
    decision: str | None = None
    """The column that `dec` is read from, and simulated into."""
    is_task: bool = False
    cbind: tuple[str, ...] = ()
    """Columns that share out a total. Either the response runs along them, and `name` joins
    theirs; or they are successes, which `name` is and the family scores, and failures."""
    among: Among | None = None
    """What each row offers to choose from, if that is not every level."""
    chain: Chain | None = None
    """What moves a Markov mixture between its families. Their weights are written in its terms."""
    latent: Latent | None = None
    """With `mi()`, its true values. The family is then their distribution."""
    error: Expr | None = None
    """With `mi(se)`, the sd of a recorded value about the true one."""
    exposure: Expr | None = None
    """That of `rate()`, which its arguments already hold."""
    learns_levels: bool = False
    """It is ordinal or nominal, and the text does not say how many levels it has."""
    correlations: tuple[Expr, ...] = ()
    """If it is in a copula whose correlations have formulas: the predictors of all its pairs."""
    sets_correlations: bool = False
    """They depend on its decision. So it is the first margin to be drawn, and needs none yet."""

    @property
    def family(self) -> Family:
        return self.components[0].family

    @property
    def residuals(self) -> Residuals | None:
        return self.components[0].residuals

    @property
    def regression(self) -> "Outcome":
        """Itself, as if every earlier residual were 0."""
        return replace(self, components=tuple(c.regression for c in self.components))

    @property
    def alone(self) -> "Outcome":
        """Its own distribution, which does not depend on a copula's correlations."""
        return replace(self, correlations=()) if self.correlations else self

    @property
    def columns(self) -> tuple[str, ...]:
        return self.cbind or (self.name, *([self.decision] if self.decision else []))

    @property
    def scored_columns(self) -> tuple[str, ...]:
        """Those that the response is made of."""
        return self.cbind if self.response.dims else (self.name,)

    @property
    def inputs(self) -> tuple[Expr, ...]:
        """What its distribution depends on, given the row's other outcomes."""
        return (*self.margin_inputs, *(() if self.sets_correlations else self.correlations))

    @property
    def margin_inputs(self) -> tuple[Expr, ...]:
        """Those, apart from a copula's correlations."""
        keys = ("trials", "lb", "ub", "thres")
        found = [self.additions[key] for key in keys if key in self.additions]
        for component in self.components:
            found += component.arguments.values()
            found += [component.weight] if component.weight else []
        found += self.chain.inputs if self.chain else ()
        found += self.among.filled if self.among else ()
        return (*found, *(Column(name) for name in (self.by.columns if self.by else ())))

    def offering(self, among: Among) -> "Outcome":
        """The outcome, with its families' vectors cut down to what is on offer."""
        cut = among.probabilities if self.family.support.kind == "nominal" else among.restricted
        components = tuple(
            replace(
                c, arguments={name: cut(e) for name, e in c.arguments.items()}, whole=c.arguments
            )
            for c in self.as_written.components
        )
        return replace(self, among=among, components=components)

    @property
    def as_written(self) -> "Outcome":
        """With its vectors over all levels again. It is for showing, and not for scoring."""
        whole = (
            replace(
                c.one_racer or c,
                arguments=c.whole or (c.one_racer or c).arguments,
                whole=None,
                weight=c.weight,
            )
            for c in self.components
        )
        return replace(self, components=tuple(whole))

    @property
    def mixing(self) -> list[list[Expr]]:
        """A mixture's probabilities as they are written, in sets that add up to at most 1."""
        if self.chain:
            return [shares.free for shares in self.chain.shares]
        return [[component.weight for component in self.components[:-1] if component.weight]]

    @property
    def needs(self) -> tuple[Expr, ...]:
        """What a row must have to be scored. One whose time is censored has no decision."""
        added = dict(self.additions)
        if self.can_be_missed:
            is_exact = call("==", added["cens"], Number(float(EXACT)))
            added["dec"] = call("ifelse", is_exact, added["dec"], Number(0.0))
        own = (self.response, *map(Column, self.cbind), *added.values())
        return (*own, *self.margin_inputs, *self.correlations)

    @property
    def can_be_missed(self) -> bool:
        """It has a decision, which is empty on the rows where its time is censored."""
        return self.additions.keys() >= {"dec", "cens"}

    @property
    def per(self) -> Group | None:
        """The group for each of whose levels it is scored once."""
        once = self.additions.get("per")
        return Group(once.cells) if isinstance(once, Once) else None

    @property
    def decision_levels(self) -> tuple[Level, ...]:
        """What its decision can be. `dec` numbers them from 0."""
        coded = self.additions.get("dec")
        return coded.levels if isinstance(coded, Coded) else (0.0, 1.0)

    @property
    def top(self) -> Expr:
        """The highest value that each row's response can have."""
        if groups := self.components[0].cutpoint_groups:
            return groups.last_level
        support = self.family.support
        highest = len(self.levels or ()) if support.kind == "ordinal" else support.upper
        return self.additions.get("trials", Number(highest))

    def levels_of(self, column: str) -> dict[float, Level]:
        """By their numbers, the levels of a column of its own that has no one value for a mean."""
        if column == self.decision and len(self.decision_levels) > 2:
            return {float(k): level for k, level in enumerate(self.decision_levels)}
        levels = self.levels if column == self.name and self.family.support.has_levels else None
        return {float(k): level for k, level in enumerate(levels or (), 1)}

    @property
    def has_heavy_tail(self) -> bool:
        return any(component.family.has_heavy_tail for component in self.components)

    @property
    def has_quantiles(self) -> bool:
        return all(component.family.has_quantiles for component in self.components)

    @property
    def is_truncated(self) -> bool:
        return "lb" in self.additions or "ub" in self.additions

    @property
    def supports(self) -> list[Support]:
        """Of each of its families."""
        return [component.family.support for component in self.components]

    @property
    def is_sure_of_mean(self) -> bool:
        """Its families have a mean, whatever their parameters."""
        return not (self.has_heavy_tail or any(c.family.written for c in self.components))

    @property
    def is_shifted(self) -> bool:
        """Each of its families has a non-decision time."""
        return all(any(p.below_outcome for p in c.family.parameters) for c in self.components)

    @property
    def is_gaussian(self) -> bool:
        return self.is_plain and self.family.is_gaussian

    @property
    def is_plain(self) -> bool:
        """One family, observed exactly."""
        return len(self.components) == 1 and not (self.is_truncated or "cens" in self.additions)


def columns_of(outcomes: Iterable[Outcome]) -> set[str]:
    return {column for outcome in outcomes for column in outcome.columns}
