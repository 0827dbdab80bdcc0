"""The pilot's view of a Markov mixture, whose rows are not independent."""

from stangen.binding.bound import Bound
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.library.special import log_sum
from stangen.numeric.chains import Filter, Path, log_densities, unweighted
from stangen.optimize.pilot.curvature import Margin


class ChainMargin(Margin):
    """It has every row that the chain steps through, since one with no outcome still has moves."""

    def __init__(self, bound: Bound, outcome: Outcome) -> None:
        assert outcome.chain
        self._path = Path.of(bound.scope(), outcome.chain)
        self._is_scored = bound.counted[outcome.name][self._path.at]
        self._families = Margin(bound, unweighted(outcome), self._path.at[self._is_scored])
        """Its features are the first of this margin's."""
        super().__init__(bound, outcome, self._path.at)

    def _filter(self, features: Array) -> Filter:
        scored = self._families.scope(features[: self._families.count, :, self._is_scored])
        densities = log_densities(scored, self.outcome, self._is_scored)
        return Filter.on(self.scope(features), self.outcome, self._path, densities)

    def _score(self, features: Array) -> Array:
        return self._filter(features).log_likelihood()

    def _row_terms(self, features: Array, at: Array) -> Array:
        """The whole log-likelihood as each row's features move, with all other rows' as at `at`.

        That gives the exact gradient, and leaves out only the curvature between two rows.
        """
        held, moved = self._filter(at[:, None]), self._filter(features)
        predicted = log_sum(held.before[:, None] + moved.log_moves)
        return log_sum(predicted + moved.log_densities + held.later)


def margin_of(bound: Bound, outcome: Outcome) -> Margin:
    return ChainMargin(bound, outcome) if outcome.chain else Margin(bound, outcome)
