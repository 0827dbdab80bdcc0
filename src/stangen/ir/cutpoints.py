"""Cutpoints that differ by group: `thres(gr=)`."""

from dataclasses import dataclass

from stangen.ir import algebra
from stangen.ir.expressions import Coded, Expr, Number, call


@dataclass(frozen=True)
class CutpointGroups:
    group: Coded
    sizes: tuple[int, ...]
    """How many cutpoints each of its levels has."""
    is_learned: bool
    """The sizes follow from the highest outcome in each group, and were not written."""

    @property
    def last_level(self) -> Expr:
        """The highest that each row's outcome can be."""
        most = max(self.sizes)
        fewer = (
            algebra.multiply(Number(float(size - most)), call("==", self.group, Number(float(g))))
            for g, size in enumerate(self.sizes, 1)
            if size < most
        )
        return algebra.add(Number(most + 1.0), *fewer)
