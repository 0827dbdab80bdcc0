"""A choice among a row's offers, seen as one among all the levels; and a guess among them."""

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.ir.offers import Among
from stangen.ir.outcomes import Outcome
from stangen.numeric.scope import Scope


def _offered_numbers(scope: Scope, among: Among) -> list[Array]:
    """The level in each slot, from 1; NaN where the offer is empty."""
    pairs = zip(among.flags, among.numbers, strict=True)
    return [np.where(scope.value(flag) == 1, scope.value(k), np.nan) for flag, k in pairs]


class Offers:
    """Goes between the slots and the levels, both numbered from 1."""

    def __init__(self, scope: Scope, among: Among) -> None:
        self._count = len(among.levels)
        self._numbers = _offered_numbers(scope, among)

    def slot(self, level: Array) -> Array:
        """0 for a level that is not on offer."""
        return np.asarray(sum(slot * (level == n) for slot, n in enumerate(self._numbers, 1)))

    def level(self, slot: Array) -> Array:
        found = np.full((1, 1), np.nan)
        for place, number in enumerate(self._numbers, 1):
            # Rounding may leave a little probability past the last level on offer.
            found = np.where((slot >= place) & ~np.isnan(number), number, found)
        return found

    def by_level(self, by_slot: Array, otherwise: float) -> Array:
        """From (slots, draws, rows) to (levels, draws, rows)."""
        levels, found = np.arange(1, self._count + 1)[:, None, None], np.array(otherwise)
        for number, values in zip(self._numbers, by_slot, strict=True):
            found = np.where(levels == number, values, found)
        return found


class OnOffer(Distribution):
    def __init__(self, over_slots: Distribution, offers: Offers) -> None:
        self._over_slots, self._offers = over_slots, offers

    def log_density(self, y: Array) -> Array:
        return self._over_slots.log_density(np.where(np.isnan(y), np.nan, self._offers.slot(y)))

    def log_cdf(self, y: Array) -> Array:
        raise TypeError("Levels on offer have no order.")

    log_ccdf = log_cdf

    def quantile(self, u: Array) -> Array:
        raise TypeError("Levels on offer have no order.")

    def mean(self) -> Array:
        return self._offers.by_level(self._over_slots.mean(), 0.0)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return self._offers.level(self._over_slots.draw(rng, shape))


def off_offer_empty(scope: Scope, among: Among | None, expr: ex.Expr) -> Array:
    """Values along the slots as (levels, draws, rows), with NaN for the levels not on offer."""
    values = scope.value(expr)
    return Offers(scope, among).by_level(values, np.nan) if among and expr.dims else values


def _candidates(scope: Scope, outcome: Outcome) -> Array:
    """(candidates, draws, rows): the number of each one's decision, or NaN for an empty offer."""
    if not (among := outcome.among):
        return np.arange(float(len(outcome.decision_levels)))[:, None, None]
    return np.asarray(np.stack(np.broadcast_arrays(*_offered_numbers(scope, among))) - 1)


@np.errstate(all="ignore")
def guess_probability(scope: Scope, outcome: Outcome, decision: Array | float) -> Array:
    """A family that says nothing of decisions picks one at random: of all, or those on offer."""
    candidates = _candidates(scope, outcome)
    return np.asarray((candidates == decision).sum(axis=0) / np.isfinite(candidates).sum(axis=0))


def draw_guess(scope: Scope, outcome: Outcome, rng: np.random.Generator) -> Array:
    candidates = _candidates(scope, outcome)
    counts = np.isfinite(candidates).cumsum(axis=0)
    rank = 1 + np.floor(rng.random((scope.draws, scope.size)) * counts[-1])
    return np.asarray(np.nansum(np.where(counts == rank, candidates, 0), axis=0))
