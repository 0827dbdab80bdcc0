"""A term that holds `mi()` or `me()`, so that its column differs from draw to draw."""

from dataclasses import dataclass

from stangen.ir.terms import Expansion, Factor, Learned


@dataclass(frozen=True)
class Uncertain(Factor):
    expansion = "multiplied"

    def expand(self, predictor: str, name: str, learned: Learned | None) -> Expansion:
        return Expansion((), self.expr)
