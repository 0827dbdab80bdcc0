"""Draws one outcome's values on some rows, and keeps what later rows must share with them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.ir.outcomes import Outcome
from stangen.library.correlations import Correlations
from stangen.library.distributions.decisions import Deciding
from stangen.library.distributions.scores import Scores
from stangen.library.distributions.wrappers import Truncated
from stangen.library.functions import FUNCTIONS
from stangen.numeric.chains import DrawnPath
from stangen.numeric.decisions import draw_decision
from stangen.numeric.likelihood import component_distribution, outcome_distribution
from stangen.numeric.matrices import copula_correlations
from stangen.numeric.offers import draw_guess
from stangen.numeric.once import HeldValues
from stangen.numeric.scope import Scope

_REDRAWS = 30
_NO_DECISION = np.zeros((1, 1))


@dataclass
class Shared:
    """What is drawn on one row and holds for others, by outcome."""

    paths: dict[str, DrawnPath]
    """For a Markov mixture that runs freely."""
    components: dict[str, Array] = field(default_factory=dict)
    """For a mixture by group, each level's component, from 0: (draws, levels)."""
    values: HeldValues = field(default_factory=HeldValues)
    noise: HeldValues = field(default_factory=HeldValues)
    """A copula's margins may lack their predictors on different rows of a level."""


class Drawer:
    """For the outcomes of one set of rows, in the order of simulation."""

    def __init__(self, scope: Scope, shared: Shared, rng: np.random.Generator) -> None:
        self._scope, self._shared, self._rng = scope, shared, rng
        self._shape = (scope.draws, scope.size)
        self._noise: dict[str, Array] = {}
        """The independent normals that the copula's scores are made of, by outcome."""

    @np.errstate(all="ignore")
    def draw(self, outcome: Outcome) -> tuple[Array, Array]:
        """The response, and the decision that goes with it, if the family has one."""
        y, decision = self._each_row(outcome)
        if not outcome.per:
            return y, decision
        drawn = [*y, decision] if outcome.response.dims else [y, decision]
        can_draw = self._scope.known_rows(outcome.inputs)
        held = self._shared.values.first(self._scope, outcome, drawn, can_draw)
        return held[:-1] if outcome.response.dims else held[0], held[-1]

    def _each_row(self, outcome: Outcome) -> tuple[Array, Array]:
        if outcome.name not in self._scope.spec.copula:
            return self.margin(outcome)
        score = self._score(outcome)
        if not outcome.decision:
            distribution = outcome_distribution(self._scope, outcome)
            return distribution.quantile(FUNCTIONS["Phi"].numpy(score)), _NO_DECISION
        # The decision is independent of every score. The time that came with it is only a guess.
        time, decision = self.margin(outcome)
        joint = outcome_distribution(self._scope, outcome, decided=decision)
        is_decided = ~np.isnan(decision)
        tied = Scores(joint, is_decided=True).time_at(np.where(is_decided, score, np.nan), time)
        return np.where(is_decided, tied, time), decision

    @np.errstate(all="ignore")
    def margin(self, outcome: Outcome) -> tuple[Array, Array]:
        """On each row by itself, and without the copula."""
        return self._truncated(outcome) if outcome.is_truncated else self._untruncated(outcome)

    def _truncated(self, outcome: Outcome) -> tuple[Array, Array]:
        truncated = outcome_distribution(self._scope, outcome, decided=False)
        if not outcome.decision:
            return self._from(truncated)
        # Drawing again is much quicker than searching for a quantile, unless little is kept.
        assert isinstance(truncated, Truncated)
        y, decision = np.zeros((2, *self._shape))
        is_open = np.ones(self._shape, dtype=bool)
        for _ in range(_REDRAWS):
            times, decisions = self._untruncated(outcome)
            y, decision = np.where(is_open, times, y), np.where(is_open, decisions, decision)
            is_open &= (times < truncated.lower) | (times > truncated.upper)
            if not is_open.any():
                return y, decision
        y = truncated.draw(self._rng, self._shape)
        return y, draw_decision(self._scope, outcome, y, self._rng)

    def _untruncated(self, outcome: Outcome) -> tuple[Array, Array]:
        scope, (first, *others) = self._scope, outcome.components
        if not others:
            return self._from(component_distribution(scope, outcome, first, decided=False))
        chosen = self._components(outcome)
        y = decision = np.zeros((1, 1))
        for place, component in enumerate(outcome.components):
            distribution = component_distribution(scope, outcome, component, decided=False)
            values, decisions = self._from(distribution)
            if component.guesses:
                decisions = draw_guess(scope, outcome, self._rng)
            y = np.where(chosen == place, values, y)
            decision = np.where(chosen == place, decisions, decision)
        return y, decision

    def _from(self, distribution: Distribution) -> tuple[Array, Array]:
        if isinstance(distribution, Deciding):
            return distribution.draw_with_decision(self._rng, self._shape)
        return distribution.draw(self._rng, self._shape), _NO_DECISION

    def _components(self, outcome: Outcome) -> Array:
        scope, components = self._scope, self._shared.components
        if path := self._shared.paths.get(outcome.name):
            path.pin(scope)
        weights = [scope.value(c.weight) for c in outcome.components[:-1] if c.weight]
        edges = np.cumsum([np.broadcast_to(weight, self._shape) for weight in weights], axis=0)
        if outcome.by is None:
            drawn = np.asarray((self._rng.random(self._shape) >= edges).sum(axis=0))
            if path:
                path.advance(scope, drawn)
            return drawn
        levels = scope.rows.groups[outcome.by]
        if outcome.name not in components:
            components[outcome.name] = np.full((scope.draws, levels.max() + 1), -1)
        chosen, here = components[outcome.name], levels[scope.at]
        fresh = (self._rng.random(chosen.shape)[:, here] >= edges).sum(axis=0)
        is_new = (chosen[0, here] < 0) & (here >= 0) & ~np.isnan(edges).any(axis=(0, 1))
        chosen[:, here[is_new]] = fresh[:, is_new]
        return chosen[:, here]

    def _score(self, outcome: Outcome) -> Array:
        """An outcome's normal score, given those drawn before it on the row."""
        scope, noise = self._scope, self._rng.standard_normal(self._shape)
        if outcome.per:
            every_row = np.ones(scope.size, dtype=bool)
            (noise,) = self._shared.noise.first(scope, outcome, [noise], every_row)
        self._noise[outcome.name] = score = noise
        if len(self._noise) > 1:
            weights = self._correlations.cholesky([*map(scope.spec.copula.index, self._noise)])[-1]
            score = (weights * np.stack([*self._noise.values()])).sum(axis=0)
        return score

    @cached_property
    def _correlations(self) -> Correlations:
        return copula_correlations(self._scope)
