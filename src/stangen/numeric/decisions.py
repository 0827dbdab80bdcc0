"""How likely each decision is, and what truncating its time does to that."""

from dataclasses import replace

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.ir.outcomes import Outcome
from stangen.library.distributions.decisions import Deciding, Guessed
from stangen.library.distributions.wrappers import Truncated, over_parts
from stangen.numeric.likelihood import component_distribution, memberships, outcome_distribution
from stangen.numeric.offers import guess_probability
from stangen.numeric.scope import Scope


def _joint(scope: Scope, outcome: Outcome, decision: float) -> Distribution:
    """Its density is that of a time and this decision."""
    coded, level = outcome.additions["dec"], outcome.decision_levels[int(decision)]
    given = ex.Text(level) if isinstance(level, str) else ex.Number(level)
    number = coded.with_children((given,)) if isinstance(coded, ex.Coded) else given
    additions = {**outcome.additions, "dec": number}
    return outcome_distribution(scope, replace(outcome, additions=additions))


def decision_probabilities(scope: Scope, outcome: Outcome) -> dict[float, Array]:
    """By its number, given that there is one. A family that says nothing of decisions guesses."""
    count = len(outcome.decision_levels)
    if outcome.is_truncated:
        shares = [_truncated_share(scope, outcome, float(k)) for k in range(count)]
    else:
        shares = [np.zeros(())] * count
        for component in outcome.components:
            if component.guesses:
                own = [guess_probability(scope, outcome, k) for k in range(count)]
            else:
                distribution = component_distribution(scope, outcome, component, decided=False)
                assert isinstance(distribution, Deciding)
                own = distribution.decision_probabilities(count)
            weight = scope.value(component.weight) if component.weight else 1
            shares = [total + weight * p for total, p in zip(shares, own, strict=True)]
    return {float(k): share / sum(shares) for k, share in enumerate(shares)}


def _truncated_share(scope: Scope, outcome: Outcome, decision: float) -> Array:
    """A decision's probability, among the trials whose time is within the bounds of trunc()."""

    def share(part: Distribution) -> Array:
        assert isinstance(part, Truncated)
        if isinstance(part.whole, Guessed):
            return part.whole.guess
        return part.over_times(np.ones_like)

    return over_parts(_joint(scope, outcome, decision), share)


def draw_decision(scope: Scope, outcome: Outcome, time: Array, rng: np.random.Generator) -> Array:
    """A decision for each time, in proportion to the densities of both together."""
    decisions = range(len(outcome.decision_levels))
    joint = np.stack([_joint(scope, outcome, k).log_density(time) for k in decisions])
    edges = memberships(joint).cumsum(axis=0)[:-1]
    place = (rng.random(time.shape) >= edges).sum(axis=0)
    return np.where(np.isfinite(time), place, np.nan)
