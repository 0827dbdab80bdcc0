"""`bs(x, df=5)` and `ns(x, df=4)`: R's B-splines and natural splines.

Unless they are given, the knots are at the fitted values' quantiles.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from stangen.errors import StangenError
from stangen.ir.arrays import Array
from stangen.ir.terms import Factor, Learned, TermCall
from stangen.ir.writing import label, rounded, written

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Spline(Factor):
    degree: int
    size: int
    knots: tuple[float, ...] = ()
    """The inner ones, if they are given."""
    ends: tuple[float, ...] = ()

    is_natural: ClassVar[bool] = False

    @classmethod
    def read(cls, call: TermCall) -> Self:
        options = ["df", "knots", "Boundary.knots", *([] if cls.is_natural else ["degree"])]
        call.takes(f"{call.function}(x, df=5)", by_place=["df"], by_name=options)
        expr, degree = call.numbers(), call.whole("degree", 3, least=1, most=20)
        knots, ends = (tuple(sorted(call.constants(o))) for o in ("knots", "Boundary.knots"))
        least = 1 if cls.is_natural else degree
        size = call.whole("df", least + len(knots), least=least, most=_MOST_COLUMNS)
        if knots and size != least + len(knots):
            cause = f"These knots make {least + len(knots)} columns, and df is {size}."
            raise call.error("df", cause, "Give only one of them.")
        if size > _MOST_COLUMNS:
            cause = f"These knots make {size:,} columns. The limit is {_MOST_COLUMNS}."
            raise call.error("knots", cause, "Give fewer.")
        if ends and (len(ends) != 2 or ends[0] == ends[1]):
            fix = "Write Boundary.knots=c(0, 10)."
            raise call.error("Boundary.knots", "Boundary.knots are two different numbers.", fix)
        return cls(f"{call.function}({call.subject})", expr, degree, size, knots, ends)

    @property
    def fewest_values(self) -> int:
        return self.size + 1

    @property
    def _function(self) -> str:
        return "ns" if self.is_natural else "bs"

    @property
    def _placing(self) -> list[str]:
        given = {"knots": self.knots, "Boundary.knots": self.ends}
        return [f"{name}=c({', '.join(map(label, at))})" for name, at in given.items() if at]

    @property
    def columns_meaning(self) -> str:
        options = [] if self.knots else [f"df={self.size}"]
        options += [] if self.is_natural else [f"degree={self.degree}"]
        arguments = ", ".join([written(self.expr), *options, *self._placing])
        return f"R's splines::{self._function}({arguments})"

    def key(self, subject: str) -> str:
        options = [self.degree, self.size, *filter(None, [self.knots, self.ends])]
        return f"{self._function}({subject}, {', '.join(map(str, options))})"

    def former_key(self, subject: str) -> str:
        """Inside cs(), some saved fits have the knots of either kind of spline under `cs`."""
        key = self.key(subject)
        return "cs" + key.removeprefix(self._function) if self.inside_cs else key

    def learn(self, x: Array) -> list[float]:
        low, high = self.ends or (x.min(), x.max())
        within, inner = x[(x >= low) & (x <= high)], np.array(self.knots)
        if within.size and not self.knots:
            count = self.size - (1 if self.is_natural else self.degree)
            inner = np.quantile(within, np.linspace(0, 1, count + 2)[1:-1])
        is_outside = (inner <= low) | (inner >= high)
        if not within.size or (is_outside.any() and (self.knots or self.is_natural)):
            what = f"a knot at {rounded(inner[is_outside][0])}" if within.size else "no values"
            raise StangenError(
                f"{self.name} runs from {rounded(low)} to {rounded(high)}, and has {what}.",
                self.expr.span,
                "Give knots=c(...) that lie strictly between, or wider Boundary.knots=c(...).",
            )
        ends = self.degree + 1
        return [float(knot) for knot in (*[low] * ends, *inner, *[high] * ends)]

    def suffixes(self, learned: Learned | None) -> list[str]:
        return [f"[{place + 1}]" for place in range(self.size)]

    def columns(self, x: Array, learned: Learned) -> Array:
        from scipy.interpolate import BSpline

        return np.asarray(BSpline(learned, np.eye(self.size + 1)[:, 1:], self.degree)(x))


class NaturalSpline(Spline):
    """The cubic splines that do not bend at the ends, and go straight on from there."""

    is_natural = True

    def columns(self, x: Array, learned: Learned) -> Array:
        from scipy.interpolate import BSpline

        every, ends = np.eye(self.size + 3)[:, 1:], (learned[0], learned[-1])
        unbent = np.linalg.qr(BSpline(learned, every, 3)(ends, 2).T, mode="complete")[0][:, 2:]
        spline, nearest = BSpline(learned, every @ unbent, 3), np.clip(x, *ends)
        return np.asarray(spline(nearest) + (x - nearest)[..., None] * spline(nearest, 1))
