"""A model's meaning. One outcome is the case n = 1 of several."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from stangen.errors import Span
from stangen.ir import algebra
from stangen.ir.chains import Chain
from stangen.ir.expressions import (
    Belief,
    Chosen,
    Coded,
    Column,
    Dims,
    Each,
    Expr,
    Fastest,
    Lag,
    Linear,
    Number,
    Once,
    Read,
    parts,
    reachable,
)
from stangen.ir.family import FamilyParameter
from stangen.ir.groups import Covariance, Group, Structure
from stangen.ir.latents import Latent, Measured
from stangen.ir.outcomes import Outcome
from stangen.ir.shrinkage import Scales, Shrinkage
from stangen.ir.table import Level
from stangen.ir.terms import Term
from stangen.ir.variables import Prior
from stangen.ir.writing import ATOM, label, written

_MISSING = Number(math.nan)


@dataclass(frozen=True)
class Predictor:
    """A named quantity under a link: an outcome's formula, a parameter, or a family's parameter.

    On its link scale it is `body`, plus its terms times their coefficients, plus group effects.
    """

    name: str
    link: str
    value: Expr
    """Itself, on its natural scale."""
    terms: tuple[Term, ...]
    body: Expr | None
    prefix: str
    """What its coefficients' names hold between `b_` and the term: '', 'rt_' or 'alpha_'."""
    is_outcome: bool
    span: Span
    scale: Expr | None = None
    """What the inverse link is multiplied by: 0.5 in `logit(2*lapse)`."""
    role: FamilyParameter | None = None
    """The parameter of a family that it stands for."""
    outcome: str | None = None
    """The outcome whose family that is."""

    @property
    def intercept_name(self) -> str:
        if self.is_outcome:
            return f"b_{self.prefix}Intercept"
        return on_link_scale(self.name, self.link)

    @property
    def under_link(self) -> str:
        """What its link is taken of, as in logit(2*lapse) or logit(ndt/fastest)."""
        if isinstance(self.scale, Number) and (1 / self.scale.value).is_integer():
            return f"{label(1 / self.scale.value)}*{self.name}"
        return f"{self.name}/{written(self.scale, ATOM)}" if self.scale else self.name

    @property
    def peers(self) -> list[str]:
        """The predictors that its natural value follows from: itself, or all of a copula's."""
        return [part.name for part in parts(self.value) if isinstance(part, Linear)]


def without_index(name: str) -> str:
    """The name that the levels of an indexed parameter share: `a`, of `a[left]`."""
    return name.partition("[")[0]


def index_of(name: str) -> str:
    """Which level of an indexed parameter it is: `left`, of `a[left]`."""
    return name.removesuffix("]").partition("[")[2]


def on_link_scale(name: str, link: str) -> str:
    """The result name of a parameter's own value."""
    return name if link == "identity" else f"{link}_{name}"


@dataclass(frozen=True)
class Block:
    """Group effects that are drawn together: one bar, or the bars that share an id."""

    group: Group
    members: tuple[tuple[str, Term], ...]
    """Each a predictor's name and the term of it that varies."""
    correlated: bool
    centered: bool | None
    span: Span
    structure: Structure = field(default_factory=Structure)


@dataclass(frozen=True)
class State:
    """A value that each row of a sequence updates and hands to the next."""

    name: str
    dims: Dims
    start: Expr
    own: Read
    """The value that a row updates."""
    update: Expr
    otherwise: Expr | None
    """After `else`: the update of an indexed state's other values."""
    span: Span | None
    scored_by: tuple[Expr, ...] = ()
    """If it is an outcome's earlier residual: what a row needs, to have a residual of its own."""

    @classmethod
    def of_lag(cls, lag: Lag) -> "State":
        return cls(lag.name, (), lag.start or _MISSING, lag, lag.of, None, lag.span)

    @property
    def is_lag(self) -> bool:
        return isinstance(self.own, Lag)

    @property
    def is_residual(self) -> bool:
        return bool(self.scored_by)

    @cached_property
    def everything(self) -> Read:
        """All of an indexed state's values, as `else` sees them."""
        return Read(self.name, (Each(self.dims),))

    @property
    def whole(self) -> Read:
        """All of its values, whether it has indices or not."""
        return self.everything if self.dims else self.own

    @property
    def updates(self) -> list[tuple[Read, Expr]]:
        """What a row writes to, with the new value. The later overwrites the earlier."""
        others = [(self.everything, self.otherwise)] if self.otherwise else []
        return [*others, (self.own, self.update)]

    @property
    def steps(self) -> tuple[Expr, ...]:
        """Everything that one step evaluates."""
        if self.is_lag:
            return (self.update,)
        return (self.own, self.update, *filter(None, [self.otherwise]), *self.scored_by)


@dataclass(frozen=True)
class Sequence:
    """The column that puts rows in order, and those within whose levels it does."""

    order: str
    within: tuple[str, ...]
    span: Span
    function: str | None
    """The term that gave it, such as `ar`. None for a `sequence` line."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.order, *self.within)


@dataclass(frozen=True)
class WrittenPrior:
    target: str
    """A result name or a pattern."""
    prior: Prior
    span: Span
    line: Span
    shrinkage: Shrinkage | None = None
    """With one, `prior` is in units of the sd that it gives each coefficient."""


@dataclass(frozen=True, eq=False)
class Spec:
    """A model as the front end resolved it, and the questions that later stages ask of it."""

    text: str
    outcomes: tuple[Outcome, ...]
    """In the order of simulation: each after those that it uses."""
    predictors: Mapping[str, Predictor]
    blocks: tuple[Block, ...]
    states: Mapping[str, State]
    dimensions: Mapping[str, tuple[Level, ...] | None]
    """The levels of each dimension; None while the data that holds them is lacking."""
    sequence: Sequence | None
    copula: tuple[str, ...]
    priors: tuple[WrittenPrior, ...]
    readings: Mapping[str, str]
    """How each name was read."""
    notes: tuple[str, ...]
    """What was assumed."""
    tables: Mapping[str, Covariance] = field(default_factory=dict)
    """The known covariances that `gr(cov=)` names."""
    scales: Scales = field(default_factory=Scales)
    """Of its shrinkage priors, once the data has said which coefficients there are."""
    unordered: frozenset[str] = frozenset()
    """The indexed parameters whose levels are text in no given order, so a list cannot set them."""

    @cached_property
    def scored(self) -> tuple[Outcome, ...]:
        return tuple(outcome for outcome in self.outcomes if not outcome.is_task)

    @cached_property
    def column_owners(self) -> Mapping[str, Outcome]:
        """The outcome that each modelled column belongs to, in the order of simulation."""
        return {column: outcome for outcome in self.outcomes for column in outcome.columns}

    @cached_property
    def outcome_columns(self) -> frozenset[str]:
        return frozenset(self.column_owners)

    @cached_property
    def inputs(self) -> tuple[Expr, ...]:
        """The `Outcome.inputs` of every outcome, scored or not."""
        return tuple(expr for outcome in self.outcomes for expr in outcome.inputs)

    @cached_property
    def needs(self) -> tuple[Expr, ...]:
        """Likewise their `Outcome.needs`."""
        return tuple(expr for outcome in self.outcomes for expr in outcome.needs)

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        return tuple(dict.fromkeys(block.group for block in self.blocks))

    @cached_property
    def _structures(self) -> Mapping[Group, Structure]:
        return {block.group: block.structure for block in self.blocks}

    def structure(self, group: Group) -> Structure:
        return self._structures.get(group) or Structure()

    @cached_property
    def groupings(self) -> tuple[Group, ...]:
        """The groups of the bars, and those that mixtures assign whole."""
        return tuple(dict.fromkeys([*self.groups, *(o.by for o in self.outcomes if o.by)]))

    @cached_property
    def grouping_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for group in self.groupings for name in group.columns))

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """The columns that say which group and trial a row is, and so follow from no outcome."""
        groups = [*self.groupings, *(outcome.per for outcome in self.outcomes if outcome.per)]
        names = [name for group in groups for name in group.columns]
        return frozenset([*names, *(self.sequence.columns if self.sequence else ())])

    @cached_property
    def correlations(self) -> tuple[Expr, ...]:
        """The predictors of the copula's pairs, if they have formulas."""
        return self.outcome(self.copula[0]).correlations if self.copula else ()

    def has_intercepts(self, predictor: Predictor) -> bool:
        """Intercepts alone give it a natural value, with all else in its formulas at 0."""
        peers = (self.predictors[name] for name in predictor.peers)
        return all(() in peer.terms and peer.body is None for peer in peers)

    @cached_property
    def chains(self) -> tuple[Chain, ...]:
        return tuple(outcome.chain for outcome in self.outcomes if outcome.chain)

    @cached_property
    def remembered(self) -> tuple[Expr, ...]:
        """What states and hidden chains take from a row to the later ones."""
        steps = (expr for state in self.states.values() for expr in state.steps)
        return (*steps, *(expr for o in self.outcomes if o.chain for expr in o.needs))

    @cached_property
    def measured(self) -> tuple[Measured, ...]:
        found: dict[tuple[str, ...], list[Latent]] = {}
        for part in self.walk(self.needs):
            if isinstance(part, Latent) and not part.is_outcome:
                found.setdefault(part.per, []).append(part)
        return tuple(map(tuple, found.values()))

    @cached_property
    def latents(self) -> tuple[Latent, ...]:
        """Each after those that its distribution uses."""
        modelled = (outcome.latent for outcome in self.outcomes if outcome.latent)
        return (*(latent for together in self.measured for latent in together), *modelled)

    def error_of(self, latent: Latent) -> Expr | None:
        return latent.error or self.outcome(latent.column).error

    def outcome(self, name: str) -> Outcome:
        return next(outcome for outcome in self.outcomes if name in (outcome.name, *outcome.cbind))

    def state_of(self, read: Read) -> State:
        """A question to a fit may hold lags that the model has not."""
        return State.of_lag(read) if isinstance(read, Lag) else self.states[read.name]

    def states_read(self, roots: Iterable[Expr]) -> list[State]:
        """By the roots, and by those states in turn."""
        reads = {part.name: part for part in self.walk(roots) if isinstance(part, Read)}
        return [self.state_of(read) for read in reads.values()]

    def stays_as_recorded(self, expr: Expr) -> bool:
        """It tells of the earlier rows as they were, whatever this row's columns are set to."""
        is_residual = isinstance(expr, Read) and self.state_of(expr).is_residual
        return is_residual or isinstance(expr, Belief | Lag)

    def is_lag_of_data(self, expr: Expr) -> bool:
        """It is a lag of columns alone, which needs no stepping."""
        return isinstance(expr, Lag) and all(
            isinstance(part, Lag) or not isinstance(part, Read | Linear)
            for part in self.walk([expr])
        )

    def varying(self, predictor: str) -> list[tuple[Group, Term]]:
        return [
            (block.group, term)
            for block in self.blocks
            for name, term in block.members
            if name == predictor
        ]

    def all_terms(self, predictor: str) -> list[Term]:
        """Its terms, then those that only vary by group, and the factors that set groups' sds."""
        varying = self.varying(predictor)
        strata = [(by,) for group, _ in varying if (by := self.structure(group).by)]
        terms = [*self.predictors[predictor].terms, *(term for _, term in varying), *strata]
        return list(dict.fromkeys(terms))

    def member_weights(self, predictor: str) -> list[Expr]:
        """Of its groups with multiple membership."""
        groups = dict.fromkeys(group for group, _ in self.varying(predictor))
        return [weight for group in groups for weight in self.structure(group).weights]

    def sources(self, expr: Expr) -> list[Expr]:
        """What an expression's value on a row is computed from, on that same row."""
        if isinstance(expr, Fastest | Once):
            return [Column(name) for name in expr.cells]
        if not isinstance(expr, Linear):
            return list(expr.children)
        body = self.predictors[expr.name].body
        factors = [factor.expr for term in self.all_terms(expr.name) for factor in term]
        groups = [Column(name) for group, _ in self.varying(expr.name) for name in group.columns]
        return [*([body] if body else []), *factors, *groups, *self.member_weights(expr.name)]

    def walk(self, roots: Iterable[Expr], *, history: bool = True) -> Iterator[Expr]:
        """Everything that the roots depend on; without `history`, on the same row only."""

        def step(expr: Expr) -> list[Expr]:
            if history and isinstance(expr, Read):
                state = self.state_of(expr)
                return [*expr.children, state.start, *state.steps]
            if history and isinstance(expr, Belief):
                return [*expr.children, *self.outcome(expr.outcome).needs]
            return self.sources(expr)

        return reachable(roots, step)

    def columns(self, roots: Iterable[Expr], *, history: bool = True) -> list[str]:
        return [e.name for e in self.walk(roots, history=history) if isinstance(e, Column)]

    def row_predictors(self, outcome: Outcome) -> list[str]:
        """The columns that predict it on its own row."""
        return self.columns(outcome.inputs, history=False)

    def marks(self, outcome: Outcome) -> set[str]:
        """The columns that say whether it was censored, and so are drawn with it.

        One that predicts it on its own row is none, nor is the deadline in cens(rt >= deadline).
        """

        def in_cens(other: Outcome) -> set[str]:
            kind = other.additions.get("cens")
            return {*self.columns([kind], history=False)} if kind else set()

        found = in_cens(outcome)
        if not found or outcome.name in found:
            return set()
        causes = {*self.row_predictors(outcome)}
        for _ in self.outcomes:
            earlier = [o for o in self.outcomes if causes & {*o.columns, *in_cens(o)}]
            causes |= {*self.columns((e for o in earlier for e in o.inputs), history=False)}
        return found - causes - self.outcome_columns

    def predicting_columns(self, outcomes: Iterable[Outcome]) -> list[str]:
        """Those that the outcomes respond to, on their own row or through states.

        What a hidden chain is filtered from is only evidence of its state, and no cause.
        """
        inputs = [expr for outcome in outcomes for expr in outcome.inputs]
        states = [state.own for state in self.states_read(inputs)]
        return [*self.columns(inputs, history=False), *self.columns(states)]

    @cached_property
    def _needs_parameter(self) -> dict[Expr, bool]:
        return {}

    def needs_parameter(self, *roots: Expr) -> bool:
        known = self._needs_parameter
        for root in roots:
            if root not in known:
                known[root] = any(
                    isinstance(e, Linear | Belief | Latent) for e in self.walk([root])
                )
        return any(known[root] for root in roots)

    def needs_predictor(self, root: Expr) -> bool:
        """As `needs_parameter`, where true values count as data."""
        return any(isinstance(expr, Linear | Belief) for expr in self.walk([root]))

    def reads_state(self, *roots: Expr) -> bool:
        return any(isinstance(expr, Read) for expr in self.walk(roots, history=False))

    def reads_lag(self, root: Expr) -> bool:
        return any(isinstance(expr, Lag) for expr in self.walk([root], history=False))

    @cached_property
    def lagged_columns(self) -> frozenset[str]:
        lagged = (state.update for state in self.states.values() if state.is_lag)
        return frozenset(self.columns(lagged, history=False))

    @cached_property
    def likelihood(self) -> tuple[Expr, ...]:
        """Everything that scoring evaluates."""
        return tuple(expr for outcome in self.scored for expr in outcome.needs)

    @cached_property
    def written_densities(self) -> tuple[Expr, ...]:
        """The parts of each `custom()`. They hold their outcomes, and so are not among `inputs`."""
        families = (p.family for o in self.outcomes for c in o.components for p in c.parts)
        return tuple(
            e for family in families if family.written for e in family.written.given.values()
        )

    @cached_property
    def prior_arguments(self) -> tuple[Expr, ...]:
        """Those that are estimated."""
        every = (argument for written in self.priors for argument in written.prior.arguments)
        return tuple(argument for argument in every if isinstance(argument, Expr))

    def size(self, dims: Dims) -> int:
        """The number of values along them. Two stands in for a number that is not yet known."""
        return math.prod(len(self.dimensions[name] or (0, 0)) for name in dims)

    @property
    def widest(self) -> int:
        """The most values that an expression has on one row."""
        every = [*((name,) for name in self.dimensions), *(s.dims for s in self.states.values())]
        sides = [len(self.copula) if self.correlations else 1, *(len(c.moves) for c in self.chains)]
        return max([*map(self.size, every), *(side**2 for side in sides)])

    def place_of(self, chosen: Chosen) -> Coded:
        """Which entry each row means, from 1."""
        index, levels = chosen.arguments[0], self.dimensions[chosen.dimension] or ()
        return Coded("level", (index,), levels, 1, span=index.span)

    def cell_of(self, read: Read) -> Expr:
        """Which of a sequence's values a read means, from 0. The last index varies fastest."""
        dims = self.state_of(read).dims
        places: list[Expr] = [
            index
            if isinstance(index, Each)
            else Coded("level", (index,), self.dimensions[dim] or (), 0, span=index.span)
            for dim, index in zip(dims, read.arguments, strict=False)
        ]
        if len(places) == 2:
            places[0] = algebra.multiply(places[0], Number(self.size(dims[1:])))
        return algebra.add(*places)

    def start_places(self, state: State) -> list[int]:
        """For each of a state's values, which of its start's values it begins with."""
        last, along = self.size(state.dims[-1:]), state.start.dims
        cells = range(self.size(state.dims))
        return [
            0 if not along else c % last if along == state.dims[-1:] else c // last for c in cells
        ]

    def levels_along(self, dims: Dims) -> tuple[Level, ...]:
        """One dimension's levels. The cells of two are numbered from 1."""
        if len(dims) == 1:
            return self.dimensions[dims[0]] or ()
        return tuple(float(place + 1) for place in range(self.size(dims)))
