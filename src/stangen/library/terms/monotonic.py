"""`mo(x)`: an effect that only rises, or only falls, across ordered levels.

As in brms (Bürkner and Charpentier, 2020), its coefficient is the average step from one level to
the next, and a simplex says what share of the whole change each step takes.
"""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.expressions import Coded
from stangen.ir.table import Level
from stangen.ir.terms import Dot, Expansion, Factor, Learned, TermCall
from stangen.ir.variables import Prior, Variable, vector_entries
from stangen.ir.writing import label, written

_MOST_STEPS = 100


@dataclass(frozen=True)
class Monotonic(Factor):
    is_declared: bool
    """Its column lists its levels. Otherwise they are whole numbers, and none is skipped."""

    has_levels = True
    expansion = "multiplied"
    result_prefixes = ("simo_",)
    basis_meaning = "for each step, the number of steps if the row is past it, and else 0"

    @classmethod
    def read(cls, call: TermCall) -> Self:
        call.takes("mo(x)", by_place=[], by_name=[])
        expr = call.ranks()
        column = call.column(expr)
        return cls(f"mo({call.subject})", expr, is_declared=bool(column and column.declared))

    def all_levels(self, seen: list[Level]) -> list[Level]:
        if self.is_declared:
            self._limit_steps(len(seen) - 1)
            return seen
        if odd := [x for x in seen if not float(x).is_integer()]:
            raise StangenError(
                f"{self.name} needs whole numbers or ordered levels, and {written(self.expr)} "
                f"holds {label(odd[0])}.",
                self.expr.span,
                "If its values are the levels, make the column an ordered categorical. For a "
                f"curve along a measurement, write s({written(self.expr)}).",
            )
        self._limit_steps(int(seen[-1]) - int(seen[0]))
        return [float(level) for level in range(int(seen[0]), int(seen[-1]) + 1)]

    def _limit_steps(self, steps: int) -> None:
        if steps > _MOST_STEPS:
            raise StangenError(
                f"{self.name} would have {steps:,} steps. The limit is {_MOST_STEPS}.",
                self.expr.span,
                "Number the levels 1, 2, 3 and so on, or make the column an ordered categorical "
                "with fewer levels.",
            )

    def columns(self, x: Array, learned: Learned) -> Array:
        return np.asarray(x[..., None], dtype=float)

    def basis(self, x: Array, learned: Learned) -> Array:
        steps = len(learned) - 1
        return np.asarray(steps * (x[..., None] > np.arange(steps)), dtype=float)

    def remark(self) -> str:
        return "each step is in one direction"

    def expand(self, predictor: str, name: str, learned: Learned | None) -> Expansion:
        if learned and len(learned) == 2:
            return Expansion((), Coded("level", (self.expr,), tuple(learned), 0))
        # Without data, two steps stand in for however many there will be.
        labels = [f"{label(a)} to {label(b)}" for a, b in itertools.pairwise(learned or ())]
        entries = tuple(f"simo_{name}[{step + 1}]" for step in range(len(labels) or 2))
        shares = Variable(
            f"simo_{name}",
            vector_entries(entries),
            "simplex",
            "shape",
            f"each step's share of the effect of {self.name}",
            tuple(labels),
            dimension=f"steps of {self.name}",
            default=Prior("dirichlet", (1.0,), source="default"),
        )
        return Expansion((shares,), Dot(predictor, self, shares))
