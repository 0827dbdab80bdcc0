"""A margin's two log tails in Stan, within any truncation and together with any decision."""

from stangen.ir import expressions as ex
from stangen.ir.margins import MarginRows, Test
from stangen.ir.outcomes import Component
from stangen.stan.inputs import Argument, RowSubset
from stangen.stan.likelihood.margins import Margin
from stangen.stan.printing import log_sum_exp
from stangen.stan.tree import Assign, Comment, Declare, Statement

NOTHING = "1e200"
"""Taken from a log, it leaves a probability of 0, and unlike infinity it has a gradient."""


class Tails:
    """On one set of rows. Its methods give Stan text, which needs its `lines` to come first.

    `decision` stands in for the recorded one, on rows that have none.
    """

    def __init__(
        self, margin: Margin, subset: RowSubset, decision: ex.Expr | None = None, suffix: str = ""
    ) -> None:
        self._suffix = suffix
        self._margin, self._subset, self._decision = margin, subset, decision
        self._outcome, self._inputs = margin.outcome, margin.inputs
        self._declared: dict[str, str] = {}
        self.lines: list[Statement] = []

    def _declare(self, hint: str, value: str, *, is_pair: bool = False) -> str:
        if hint not in self._declared:
            kind = f"{'array[2] ' if is_pair else ''}vector[{self._subset.size}]"
            self._declared[hint] = self._inputs.names.named(hint + self._suffix)
            self.lines.append(Declare(kind, self._declared[hint], value))
        return self._declared[hint]

    def _by_cell(self, exprs: list[ex.Expr], stem: str) -> tuple["Tails", str]:
        """For one row of each set that agrees on the expressions and the decision, with the index
        that spreads its values over all. It is itself where few rows agree."""
        if self._outcome.decision:
            exprs = [*exprs, self._decision or self._outcome.additions["dec"]]
        name = "_".join(filter(None, [self._outcome.name, self._subset.name, stem]))
        if not (found := self._margin.lowering.finder.within(self._subset, exprs, name)):
            return self, ""
        cells = Tails(self._margin, found[0], self._decision, f"{self._suffix}_by_{stem}")
        cells.lines = self.lines
        return cells, f"[{found[1]}]"

    def flags(self, test: Test, hint: str) -> str:
        """1 where it holds, and 0 elsewhere."""
        if isinstance(test, bool):
            return f"rep_vector({int(test)}, {self._subset.size})"
        hint = f"{self._outcome.name}_{hint}"
        named = ex.Defined(hint, (test,))
        return self._inputs.observed(named, hint, "1 where it has one", self._subset, bounds=None)

    def at(self, y: Argument, hint: str = "tails") -> str:
        return self._within(self._whole(y, hint), hint)

    def beside_atom(self, y: Argument, *, is_top: bool) -> str:
        """Where the interval of a point mass at an end of the support meets the other values."""
        mass = self._declare("log_mass", self._margin.call("log_density", y, self._subset))
        rest = f"log1m_exp({mass})"
        below, above = (rest, mass) if is_top else (mass, rest)
        return self._within(self._pair("tails", below, above), "tails")

    def _pair(self, hint: str, below: str, above: str) -> str:
        return self._declare(hint, f"finite_tails({below}, {above})", is_pair=True)

    def _within(self, tails: str, hint: str) -> str:
        (before, cuts_low), (upper, cuts_high) = MarginRows(self._outcome).cuts()
        if not (cuts_low or cuts_high):
            return tails
        below, above = f"{tails}[1]", f"{tails}[2]"
        if cuts_low:
            below = f"log_mass_between({self._at_bound('lb', before, cuts_low)}, {tails})"
        if cuts_high:
            above = f"log_mass_between({tails}, {self._at_bound('ub', upper, cuts_high)})"
        return self._pair(f"{hint}_kept", below, above)

    def _at_bound(self, side: str, bound: ex.Expr, cuts: Test) -> str:
        if (hint := f"tails_at_{side}") in self._declared:
            return self._declared[hint]
        cells, index = self._by_cell([*self._outcome.margin_inputs], side)
        tails = cells._beside(side, bound, cuts, hint)
        return self._declare(hint, f"{{{tails}[1]{index}, {tails}[2]{index}}}", is_pair=True)

    def _beside(self, side: str, bound: ex.Expr, cuts: Test, hint: str) -> str:
        if isinstance(cuts, bool):
            return self._whole(self._margin.observed(self._subset, bound, side), hint)
        # Where the bound cuts nothing off, any finite value stands in, and is given empty tails.
        value = ex.call("ifelse", cuts, bound, ex.Number(1.0))
        tails = self._whole(self._margin.observed(self._subset, value, side), hint)
        has, (outer, inner) = self.flags(cuts, f"has_{side}"), (1, 2) if side == "lb" else (2, 1)
        total = f"log_sum_exp({tails}[1], {tails}[2])"
        whole = f"{has} .* {tails}[{inner}] + (1 - {has}) .* {total}"
        self.lines.append(Comment(f"Where {side} cuts nothing off, the tail beyond it is empty."))
        self.lines.append(Assign(f"{tails}[{inner}]", whole))
        self.lines.append(Assign(f"{tails}[{outer}]", f"{NOTHING} * (1 - {has})", "-="))
        return tails

    def _whole(self, y: Argument, hint: str) -> str:
        margin, subset, components = self._margin, self._subset, self._outcome.components
        if not self._outcome.decision:
            return self._pair(hint, *(margin.call(f, y, subset) for f in ("logcdf", "logccdf")))
        if len(components) == 1:
            return self._decided(components[0], y, hint)
        each = [self._of_component(c, y, f"{hint}{k}") for k, c in enumerate(components, 1)]
        return self._pair(
            hint, *(self._mixed(components, tails) for tails in zip(*each, strict=True))
        )

    def _mixed(self, components: tuple[Component, ...], logs: tuple[str, ...]) -> str:
        if len(self._outcome.components) == 1:
            return logs[0]
        weights = (self._margin.weight(component, self._subset) for component in components)
        return log_sum_exp(f"{weight} + {log}" for weight, log in zip(weights, logs, strict=True))

    def _of_component(self, component: Component, y: Argument, hint: str) -> tuple[str, str]:
        margin, subset = self._margin, self._subset
        if not component.guesses:
            tails = self._decided(component, y, hint)
            return f"{tails}[1]", f"{tails}[2]"
        count = margin.decisions(subset)
        own = (margin.of_component(component, form, y, subset) for form in ("logcdf", "logccdf"))
        tails = self._pair(hint, *own)
        return f"{tails}[1] - log({count})", f"{tails}[2] - log({count})"

    def _parameters(self, component: Component) -> tuple[str, str]:
        """Those but the non-decision time, and then that."""
        values = self._margin.arguments(component, self._subset, "logcdf")
        given = list(zip(component.family.parameters, values, strict=True))
        (shift,) = (value for parameter, value in given if parameter.below_outcome)
        return ", ".join(value for parameter, value in given if not parameter.below_outcome), shift

    def _decision_data(self) -> str:
        if self._decision is None:
            return self._margin.need("dec", self._subset)
        place = [each for each, _ in MarginRows(self._outcome).decisions()].index(self._decision)
        hint, meaning = f"decision{place + 1}", "a decision that the row could have had"
        return self._inputs.observed(self._decision, hint, meaning, self._subset, bounds="")

    def _decided(self, component: Component, y: Argument, hint: str) -> str:
        middle, share = self._without_time(component)
        given = ", ".join(
            [y.code, middle, share, self._decision_data(), *self._parameters(component)]
        )
        value = f"{component.family.stan.stem}_decided_tails({given})"
        return self._declare(hint, value, is_pair=True)

    def _without_time(self, component: Component) -> tuple[str, str]:
        """A time that is usual for the decision, and the decision's log probability."""
        family = component.family
        first, second = (self._margin.hint(component, name) for name in ("middle", "log_decision"))
        if first not in self._declared:
            exprs = [component.arguments[p.name] for p in family.parameters if not p.below_outcome]
            cells, index = self._by_cell(exprs, "decision")
            given = f"{cells._decision_data()}, {cells._parameters(component)[0]}"
            middle = cells._declare(first, f"{family.stan.stem}_middle({given})")
            given = given if family.formulas.decided else f"{middle}, {given}"
            share = cells._declare(second, f"{family.stan.stem}_logdecision({given})")
            self._declare(first, middle + index)
            self._declare(second, share + index)
        return self._declared[first], self._declared[second]

    def log_never(self) -> str | None:
        """The probability that no decision ever comes, if there can be any."""
        _, (_, cuts_high) = MarginRows(self._outcome).cuts()
        deciding = (c for c in self._outcome.components if not c.guesses)
        unending = tuple(c for c in deciding if c.family.formulas.log_never)
        if not unending or cuts_high is True:
            return None
        each = (f"{c.family.stan.stem}_lognever({self._parameters(c)[0]})" for c in unending)
        never = self._mixed(unending, tuple(each))
        return f"{never} - {NOTHING} * {self.flags(cuts_high, 'has_ub')}" if cuts_high else never
