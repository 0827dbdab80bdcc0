"""A family that says nothing of decisions picks one at random: of all levels, or those on offer."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.scope import Scope


def _candidates(scope: Scope, outcome: Outcome) -> Array:
    """(candidates, draws, rows): the number of each one's decision, or NaN for an empty offer."""
    if not (among := outcome.among):
        return np.arange(float(len(outcome.decision_levels)))[:, None, None]
    pairs = zip(among.flags, among.numbers, strict=True)
    each = (np.where(scope.value(flag) == 1, scope.value(k) - 1, np.nan) for flag, k in pairs)
    return np.stack(np.broadcast_arrays(*each))


@np.errstate(all="ignore")
def guess_probability(scope: Scope, outcome: Outcome, decision: Array | float) -> Array:
    candidates = _candidates(scope, outcome)
    return np.asarray((candidates == decision).sum(axis=0) / np.isfinite(candidates).sum(axis=0))


def draw_guess(scope: Scope, outcome: Outcome, rng: np.random.Generator) -> Array:
    candidates = _candidates(scope, outcome)
    counts = np.isfinite(candidates).cumsum(axis=0)
    rank = 1 + np.floor(rng.random((scope.draws, scope.size)) * counts[-1])
    return np.asarray(np.nansum(np.where(counts == rank, candidates, 0), axis=0))
