"""`poly(x, 2)`: R's polynomials, which are orthonormal on the fitted values unless they are raw."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.terms import Factor, Learned, TermCall
from stangen.ir.writing import written


@dataclass(frozen=True)
class Polynomial(Factor):
    degree: int
    is_raw: bool

    @classmethod
    def read(cls, call: TermCall) -> Self:
        call.takes("poly(x, 2)", by_place=["degree"], by_name=["degree", "raw"])
        expr, degree = call.numbers(), call.whole("degree", 1, least=1, most=20)
        return cls(f"poly({call.subject})", expr, degree, call.truth("raw"))

    @property
    def has_origin(self) -> bool:
        return self.is_raw

    @property
    def fewest_values(self) -> int:
        return self.degree + 1

    @property
    def columns_meaning(self) -> str:
        if self.is_raw:
            return f"the powers 1 to {self.degree} of {written(self.expr)}"
        return f"R's poly({written(self.expr)}, {self.degree}), whose columns are orthonormal"

    def key(self, subject: str) -> str:
        return f"{'raw_poly' if self.is_raw else 'poly'}({subject}, {self.degree}, {self.degree})"

    def learn(self, x: Array) -> list[float]:
        """The recurrence: the constant's norm, and then each degree's centre and norm."""
        constants = [float(np.sqrt(x.size))]
        before, current = np.zeros_like(x), np.full_like(x, 1 / constants[0])
        for _ in range(0 if self.is_raw else self.degree):
            centre = float(np.sum(x * current**2))
            following = (x - centre) * current - constants[-1] * before
            constants += [centre, float(np.linalg.norm(following))]
            before, current = current, following / constants[-1]
        return constants

    def suffixes(self, learned: Learned | None) -> list[str]:
        return [f"[{power + 1}]" for power in range(self.degree)]

    def columns(self, x: Array, learned: Learned) -> Array:
        if self.is_raw:
            return np.asarray(x[..., None] ** np.arange(1, self.degree + 1))
        columns = [np.zeros_like(x), np.full_like(x, 1 / learned[0])]
        for last_norm, centre, norm in zip(
            learned[::2], learned[1::2], learned[2::2], strict=False
        ):
            columns.append(((x - centre) * columns[-1] - last_norm * columns[-2]) / norm)
        return np.stack(columns[2:], axis=-1)
