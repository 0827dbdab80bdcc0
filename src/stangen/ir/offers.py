"""A choice among some of the levels: those that each row's offers hold.

Its family sees one value for each offer, however many levels there are. An empty offer repeats the
row's first level, so that its values are sound, and is left out of every sum.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.table import Level

_YES, _NO = ex.Number(1.0), ex.Number(0.0)
_NEVER = ex.Number(1e300)
"""Taken from a log, it leaves a probability of exactly 0, and unlike infinity it has a gradient."""


@dataclass(frozen=True)
class Among:
    offers: tuple[ex.Expr, ...]
    """As they were written. Each gives a level, or nothing."""
    flags: tuple[ex.Expr, ...]
    """For each, 1 where it offers a level."""
    dimension: str
    """That of all the levels."""
    slots: str
    """The dimension that has one place for each offer."""
    levels: tuple[Level, ...] = ()

    @classmethod
    def of(cls, offers: tuple[ex.Expr, ...], dimension: str, column: str) -> "Among":
        flags = (ex.Offered("offered", (offer, *offers[:i])) for i, offer in enumerate(offers))
        return cls(offers, tuple(flags), dimension, f"{column} on offer")

    @cached_property
    def filled(self) -> tuple[ex.Expr, ...]:
        """The level in each slot. It is missing only where nothing is offered."""
        first = self.offers[-1]
        for flag, offer in zip(self.flags[-2::-1], self.offers[-2::-1], strict=True):
            first = _ifelse(flag, offer, first)
        others = zip(self.flags[1:], self.offers[1:], strict=True)
        return (first, *(_ifelse(flag, offer, first) for flag, offer in others))

    @cached_property
    def numbers(self) -> tuple[ex.Expr, ...]:
        """The same levels, numbered from 1."""
        return tuple(self._numbered(level) for level in self.filled)

    @property
    def is_offered(self) -> ex.Expr | None:
        """The flags along the slots; None if every slot is sure to be filled."""
        return None if set(self.flags) == {_YES} else self._along_slots("is_offered", self.flags)

    def slot_of(self, chosen: ex.Expr) -> ex.Expr:
        """Which offer a level is, from 1; 0 if it is not on offer."""
        chosen = chosen if isinstance(chosen, ex.Coded) else self._numbered(chosen)
        slot: ex.Expr = _NO
        for place in reversed(range(len(self.offers))):
            flag, test = self.flags[place], ex.call("==", chosen, self.numbers[place])
            test = test if flag == _YES else ex.call("and", flag, test)
            slot = ex.call("ifelse", test, ex.Number(place + 1.0), slot)
        return ex.Defined("chosen_offer", (slot,))

    def restricted(self, root: ex.Expr) -> ex.Expr:
        """The expression, with its vectors of all levels cut down to the slots."""

        @functools.cache
        def cut(expr: ex.Expr) -> ex.Expr:
            if isinstance(expr, ex.Pick | ex.Chosen):
                index, *entries = expr.arguments
                expr = expr.with_children((index, *map(cut, entries)))
            if isinstance(expr, ex.Read | ex.Pick) and expr.dims == (self.dimension,):
                entries = [ex.at_level(expr, offer) for offer in self.filled]
                return self._along_slots(f"{expr.name}_on_offer", entries)
            if isinstance(expr, ex.Reduce):
                return self._reduced(expr.name, cut(expr.arguments[0]))
            if isinstance(expr, ex.Call | ex.Defined | ex.Probabilities):
                return expr.with_children(tuple(map(cut, expr.children)))
            return expr

        return cut(root)

    def probabilities(self, whole: ex.Expr) -> ex.Expr:
        """As `restricted`, and 0 in the empty slots."""
        if logits := algebra.softmax_argument(whole):
            return algebra.softmax(self._as_logs(self.restricted(logits)))
        assert isinstance(whole, ex.Probabilities)
        return whole.with_children((self._as_amounts(self.restricted(whole.arguments[0])),))

    def _numbered(self, level: ex.Expr) -> ex.Coded:
        return ex.Coded("level", (level,), self.levels, 1, span=level.span)

    def _along_slots(self, name: str, entries: Iterable[ex.Expr]) -> ex.Vector:
        return ex.Vector(name, (ex.Each((self.slots,)), *entries))

    def _reduced(self, name: str, values: ex.Expr) -> ex.Expr:
        """A repeated value changes no minimum and no maximum."""
        if self.is_offered is None or values.dims != (self.slots,) or name in ("min", "max"):
            return ex.Reduce(name, (values,))
        if name == "log_sum_exp":
            return ex.Reduce(name, (self._as_logs(values),))
        total = ex.Reduce("sum", (self._as_amounts(values),))
        return total if name == "sum" else ex.call("/", total, algebra.add(*self.flags))

    def _as_amounts(self, values: ex.Expr) -> ex.Expr:
        return algebra.multiply(values, self.is_offered) if self.is_offered else values

    def _as_logs(self, values: ex.Expr) -> ex.Expr:
        if self.is_offered is None:
            return values
        left_out = algebra.multiply(algebra.subtract(self.is_offered, _YES), _NEVER)
        return algebra.add(values, ex.Defined("unless_offered", (left_out,)))


def _ifelse(flag: ex.Expr, yes: ex.Expr, no: ex.Expr) -> ex.Expr:
    return yes if flag == _YES else no if flag == _NO else ex.call("ifelse", flag, yes, no)
