"""What truncating a time does to the decision that goes with it."""

from dataclasses import replace

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome
from stangen.library.families import Distribution
from stangen.library.families.decisions import Guessed
from stangen.library.families.wrappers import Truncated, over_parts
from stangen.numeric.likelihood import outcome_distribution
from stangen.numeric.scope import Scope

_DECISIONS = (0.0, 1.0)


def _joint(scope: Scope, outcome: Outcome, decision: float) -> Distribution:
    """Its density is that of a time and this decision."""
    additions = {**outcome.additions, "dec": ex.Number(decision)}
    return outcome_distribution(scope, replace(outcome, additions=additions))


def truncated_share(scope: Scope, outcome: Outcome, decision: float) -> Array:
    """A decision's probability, among the trials whose time is within the bounds of trunc()."""

    def share(part: Distribution) -> Array:
        assert isinstance(part, Truncated)
        if isinstance(part.whole, Guessed):
            return np.asarray(np.exp(part.whole.log_guess))
        return part.over_times(np.ones_like)

    return over_parts(_joint(scope, outcome, decision), share)


def draw_decision(scope: Scope, outcome: Outcome, time: Array, rng: np.random.Generator) -> Array:
    """A decision for each time, in proportion to the densities of both together."""
    joint = np.stack([_joint(scope, outcome, k).log_density(time) for k in _DECISIONS])
    edges = np.exp(joint - np.logaddexp.reduce(joint)).cumsum(axis=0)[:-1]
    place = (rng.random(time.shape) >= edges).sum(axis=0)
    return np.where(np.isnan(time), np.nan, np.array(_DECISIONS)[place])
