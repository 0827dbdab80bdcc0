"""`bs(x, df=5)`: R's B-splines, with knots at the fitted values' quantiles."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.terms import Factor, Learned, TermCall
from stangen.ir.writing import written


@dataclass(frozen=True)
class Spline(Factor):
    degree: int
    size: int

    @classmethod
    def read(cls, call: TermCall) -> Self:
        call.takes("bs(x, df=5)", by_place=["df"], by_name=["df", "degree"])
        expr, degree = call.numbers(), call.whole("degree", 3, least=1, most=20)
        size = call.whole("df", degree, least=degree, most=200)
        return cls(f"bs({call.subject})", expr, degree, size)

    @property
    def fewest_values(self) -> int:
        return self.size + 1

    @property
    def columns_meaning(self) -> str:
        return f"R's splines::bs({written(self.expr)}, df={self.size}, degree={self.degree})"

    def key(self, subject: str) -> str:
        return f"bs({subject}, {self.degree}, {self.size})"

    def learn(self, x: Array) -> list[float]:
        inner = np.quantile(x, np.linspace(0, 1, self.size - self.degree + 2)[1:-1])
        ends = self.degree + 1
        return [float(knot) for knot in (*[x.min()] * ends, *inner, *[x.max()] * ends)]

    def suffixes(self, learned: Learned | None) -> list[str]:
        return [f"[{place + 1}]" for place in range(self.size)]

    def columns(self, x: Array, learned: Learned) -> Array:
        from scipy.interpolate import BSpline

        return np.asarray(BSpline(learned, np.eye(self.size + 1)[:, 1:], self.degree)(x))
