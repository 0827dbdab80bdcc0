"""Without a table, Stan itself finds the rows that need an expression."""

from collections.abc import Iterator
from functools import cached_property

from stangen.ir import expressions as ex
from stangen.numeric.needs import Use, uses_of_outcome, uses_within
from stangen.stan.guards import Guards, can_be_undefined
from stangen.stan.inputs import all_of, any_of
from stangen.stan.printing import as_truth
from stangen.stan.textbook.subsets import is_scored

_Tests = tuple[ex.Expr, ...]
"""The rows that pass them all."""


class DerivedGuards(Guards):
    def flags(self, expr: ex.Expr) -> ex.Expr | None:
        ways = [all_of(*tests) for tests in self._ways.get(expr, [])]
        if not ways or not all(ways):
            return None
        test = as_truth(any_of(filter(None, ways)))
        return self.named(ex.Defined("is_needed", (test,)), "is_needed")

    @cached_property
    def _ways(self) -> dict[ex.Expr, list[_Tests]]:
        """A row needs an expression if it passes one of these sets of tests."""
        spec = self.spec
        found: dict[ex.Expr, list[_Tests]] = {}
        waiting: list[tuple[ex.Expr, _Tests]] = []

        def passing(uses: Iterator[Use], tests: _Tests) -> Iterator[tuple[ex.Expr, _Tests]]:
            for expr, test in uses:
                # A test is computed ahead of all that it guards.
                is_ready = test and not (spec.reads_state(test) or can_be_undefined(spec, test))
                yield expr, (*tests, test) if test and is_ready else tests

        everywhere = [*spec.remembered, *(state.start for state in spec.states.values())]
        everywhere += [e for e in spec.walk(spec.likelihood) if isinstance(e, ex.Standardized)]
        for outcome in spec.scored:
            scored = is_scored(self.inputs, outcome)
            waiting += passing(uses_of_outcome(spec, outcome), (scored,) if scored else ())
            everywhere += [outcome.response, *outcome.additions.values()]
        waiting += [(expr, ()) for expr in everywhere]
        while waiting:
            expr, tests = waiting.pop()
            known = found.setdefault(expr, [])
            if not any({*fewer} <= {*tests} for fewer in known):
                known[:] = [*(other for other in known if not {*tests} <= {*other}), tests]
                waiting += passing(uses_within(spec, expr), tests)
        return found
