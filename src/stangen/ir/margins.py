"""What each row of a copula's margin says of its normal score, as conditions on the data."""

import functools
import math

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import EXACT, INTERVAL, LEFT, Outcome

Test = ex.Expr | bool
"""A condition on each row, or its answer on all."""


def _joined(name: str, settling: bool, tests: tuple[Test, ...]) -> Test:
    """By `and` or `or`. One test with the answer `settling` decides it for all rows."""
    if any(test is settling for test in tests):
        return settling
    open_tests = [test for test in tests if isinstance(test, ex.Expr)]
    if not open_tests:
        return not settling
    return functools.reduce(functools.partial(ex.call, name), open_tests)


def both(*tests: Test) -> Test:
    return _joined("and", False, tests)


def either(*tests: Test) -> Test:
    return _joined("or", True, tests)


def as_number(test: Test) -> ex.Expr:
    return ex.Number(float(test)) if isinstance(test, bool) else test


def _compared(comparison: str, left: ex.Expr, right: ex.Expr) -> Test:
    """`comparison` is < or >."""
    if isinstance(left, ex.Number) and isinstance(right, ex.Number):
        return left.value < right.value if comparison == "<" else left.value > right.value
    return ex.call(comparison, left, right)


def _is_limit(end: ex.Expr) -> bool:
    return not (isinstance(end, ex.Number) and math.isinf(end.value))


class MarginRows:
    """A row's score is a point, or else lies in an interval: a count's, an atom's or a censored
    value's. These tests say which, and `low` and `high` give the interval's ends."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome, self._y, added = outcome, outcome.response, outcome.additions
        self.support = outcome.family.support
        supports = outcome.supports
        self._least = ex.Number(min(support.lower for support in supports))
        self._greatest = outcome.top
        if isinstance(outcome.top, ex.Number):
            others = (each.upper for each in supports if not each.has_levels)
            self._greatest = ex.Number(max([outcome.top.value, *others]))
        self._lower, self._upper = added.get("lb"), added.get("ub")
        if self.support.is_discrete:
            self._lower = self._lower and _rounded("ceil", self._lower)
            self._upper = self._upper and _rounded("floor", self._upper)

    def _censoring(self, comparison: str, kind: int) -> Test:
        kinds = self.outcome.additions.get("cens")
        if kinds:
            return ex.call(comparison, kinds, ex.Number(kind))
        return comparison == "==" and kind == EXACT

    @property
    def is_exact(self) -> Test:
        return self._censoring("==", EXACT)

    @property
    def is_censored(self) -> Test:
        return self._censoring("!=", EXACT)

    def is_atom(self, atom: float) -> Test:
        return both(self.is_exact, self._is(atom))

    @property
    def is_point(self) -> Test:
        off_atoms = (ex.call("!=", self._y, ex.Number(atom)) for atom in self.support.atoms)
        return both(not self.support.is_discrete, self.is_exact, *off_atoms)

    def _has_less(self, value: ex.Expr) -> Test:
        ends = filter(_is_limit, filter(None, (self._least, self._lower)))
        return both(*(_compared(">", value, end) for end in ends))

    def _has_more(self, value: ex.Expr) -> Test:
        ends = filter(_is_limit, filter(None, (self._greatest, self._upper)))
        return both(*(_compared("<", value, end) for end in ends))

    @property
    def low(self) -> ex.Expr:
        """The value whose score is the lower end of a count's interval, or a censored row's."""
        if not self.support.is_discrete:
            return self._y
        before, is_exact = algebra.subtract(self._y, ex.Number(1.0)), self.is_exact
        return (
            before if isinstance(is_exact, bool) else ex.call("ifelse", is_exact, before, self._y)
        )

    @property
    def high(self) -> ex.Expr:
        return self.outcome.additions.get("cens_upper", self._y)

    @property
    def has_low(self) -> Test:
        """Where `low` cuts something off."""
        is_above, has_less = self._censoring(">", EXACT), self._has_less(self._y)
        if self.support.is_discrete:
            return either(both(self.is_exact, has_less), is_above)
        return both(is_above, either(has_less, *map(self._is, self.support.atoms)))

    @property
    def has_high(self) -> Test:
        is_closed = "cens_upper" in self.outcome.additions and self._censoring("==", INTERVAL)
        is_count = both(self.support.is_discrete, self.is_exact)
        is_below = either(is_count, self._censoring("==", LEFT), is_closed)
        is_finite = not is_closed or ex.call("<", self.high, ex.Number(math.inf))
        return both(is_below, is_finite, self._has_more(self.high))

    def _is(self, value: float) -> ex.Expr:
        return ex.call("==", self._y, ex.Number(value))

    def is_top(self, atom: float) -> bool:
        return atom == self.support.upper

    def has_end_at(self, atom: float) -> Test:
        """The rows on a point mass, unless truncation leaves no other value."""
        has_others = self._has_less if self.is_top(atom) else self._has_more
        return both(self.is_atom(atom), has_others(ex.Number(atom)))

    @property
    def is_interval(self) -> Test:
        return either(self.has_low, self.has_high, *map(self.has_end_at, self.support.atoms))

    @property
    def is_on_bound(self) -> Test:
        """A point there has an infinite score."""
        bounds = (ex.call("==", self._y, end) for end in (self._lower, self._upper) if end)
        return both(self.is_point, either(*bounds))

    def cuts(self) -> tuple[tuple[ex.Expr, Test], tuple[ex.Expr, Test]]:
        """Truncation keeps what lies above the first value and up to the second. Each comes with
        the rows on which it cuts something off."""
        lower, upper = self._lower or self._least, self._upper or self._greatest
        before = algebra.subtract(lower, ex.Number(1.0)) if self.support.is_discrete else lower
        cuts_low = bool(self._lower) and _compared(">", lower, self._least)
        cuts_high = bool(self._upper) and _compared("<", upper, self._greatest)
        return (before, cuts_low), (upper, cuts_high)

    def decisions(self) -> list[tuple[ex.Expr, ex.Expr]]:
        """Each decision that a row could have had, with 1 where it is on offer."""
        if among := self.outcome.among:
            numbers = (algebra.subtract(number, ex.Number(1.0)) for number in among.numbers)
            return list(zip(numbers, among.flags, strict=True))
        count = len(self.outcome.decision_levels)
        return [(ex.Number(float(k)), ex.Number(1.0)) for k in range(count)]


def _rounded(how: str, bound: ex.Expr) -> ex.Expr:
    if isinstance(bound, ex.Number) and math.isfinite(bound.value):
        return ex.Number(float(getattr(math, how)(bound.value)))
    return bound if isinstance(bound, ex.Number) else ex.call(how, bound)
