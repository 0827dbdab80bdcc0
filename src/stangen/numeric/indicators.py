"""A term with a 0/1 column for each of many levels, as an index and not as a matrix.

Checks and default priors ask how a design's columns lie to each other, at a cost of the rows times
the square of the columns. But all that such a term explains of k other columns lies in k mixtures
of its own, and the rest of it is at right angles to everything else. So those can stand in for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.terms import Term
from stangen.numeric.scope import Scope

_FEWEST = 50
"""The columns below which the matrix costs no more."""


def has_many_levels(layout: Layout, predictor: str, term: Term) -> bool:
    return all(factor.is_lookup for factor in term) and layout.width(predictor, term) >= _FEWEST


def widest(layout: Layout, terms: Iterable[tuple[str, Term]]) -> tuple[str, Term] | None:
    """Of some predictors' terms, the one that is most worth a stand-in."""
    wide = (each for each in terms if has_many_levels(layout, *each))
    return max(wide, key=lambda each: layout.width(*each), default=None)


@dataclass(frozen=True, eq=False)
class StandIns:
    columns: Array
    """(rows, k), and NaN where the level is missing."""
    mixtures: Array
    """(the term's columns, k): how much of each they are made of."""
    loadings: Array
    """(k, the term's columns): how much of them is in each."""
    independence: float
    """The least eigenvalue of the whole design's cosines, which is 0 if it is collinear."""


@dataclass(frozen=True, eq=False)
class Indicators:
    places: Array
    """As `Scope.lookup_places` gives them."""
    width: int

    @classmethod
    def of(cls, scope: Scope, predictor: str, term: Term, at: Array | slice) -> "Indicators":
        places = np.broadcast_to(scope.lookup_places(predictor, term), (1, scope.size))[0, at]
        return cls(places, scope.layout.width(predictor, term))

    def totals(self, values: Array) -> Array:
        """Of the rows that have a 1 in each column."""
        return np.bincount(self.places + 1, values, self.width + 2)[1:-1]

    def stand_ins(self, others: Array, weights: Array) -> StandIns | None:
        """Beside other columns, on the rows that have them all. None if a column is all 0 there."""
        is_complete = np.isfinite(others).all(axis=1) & (self.places >= 0)
        weights, others = weights * is_complete, np.where(is_complete[:, None], others, 0.0)
        sizes = np.sqrt(self.totals(weights))[:, None]
        gram = others.T @ (weights[:, None] * others)
        norms = np.sqrt(np.diag(gram))
        if not (sizes.all() and norms.all()):
            return None
        # With a column of ones, there is a stand-in even where the term is alone.
        sums = [*(self.totals(weights * x) for x in others.T), sizes[:, 0] ** 2]
        basis, triangle = np.linalg.qr(np.column_stack(sums) / sizes)
        between = triangle[:, :-1] / norms
        cosines = np.block(
            [[np.eye(len(between)), between], [between.T, gram / np.outer(norms, norms)]]
        )
        mixtures, count = basis / sizes, len(between)
        columns = np.vstack([mixtures, np.zeros(count), np.full(count, np.nan)])[self.places]
        return StandIns(columns, mixtures, (basis * sizes).T, np.linalg.eigvalsh(cosines)[0])
