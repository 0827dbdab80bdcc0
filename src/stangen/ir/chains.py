"""The hidden Markov chain that picks a mixture's family on each row.

A family's weight on a row is an ordinary expression: of the row's transitions, and of the `Belief`s
that the earlier rows leave. So whatever can handle a mixture gives one-step-ahead answers.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from stangen.ir import algebra
from stangen.ir.expressions import Belief, Expr, Number, call

NEVER = Number(-math.inf)
"""The log of a probability that is written as 0."""


@dataclass(frozen=True)
class Shares:
    """One probability for each family."""

    entries: tuple[Expr, ...]
    rest: int | None
    """The place of the one that is written as what the others leave."""
    is_whole: bool
    """Their form shows that they add up to 1. Otherwise their values must."""

    @property
    def free(self) -> list[Expr]:
        others = (entry for place, entry in enumerate(self.entries) if place != self.rest)
        return [entry for entry in others if entry != Number(0.0)]

    @cached_property
    def logs(self) -> tuple[Expr, ...]:
        return tuple(
            NEVER if entry == Number(0.0) else algebra.log_probability(entry)
            for entry in self.entries
        )


@dataclass(frozen=True)
class Chain:
    """The transitions between a Markov mixture's families, and where it starts."""

    outcome: str
    moves: tuple[Shares, ...]
    """From each family into a row: the rows of the transition matrix."""
    start: Shares | None
    """None for the stationary distribution of the first row's matrix."""

    @property
    def shares(self) -> tuple[Shares, ...]:
        return (*self.moves, self.start) if self.start else self.moves

    @property
    def inputs(self) -> tuple[Expr, ...]:
        """What a row must have for the chain to step into it."""
        return tuple(entry for shares in self.shares for entry in shares.entries)

    @cached_property
    def beliefs(self) -> tuple[Belief, ...]:
        return tuple(Belief(self.outcome, place) for place in range(len(self.moves)))

    @property
    def is_first(self) -> Belief:
        return Belief(self.outcome, None)

    @cached_property
    def log_start(self) -> Sequence[Expr]:
        return self.start.logs if self.start else log_stationary([m.logs for m in self.moves])

    def weight(self, family: int) -> Expr:
        ways = zip(self.beliefs, (shares.logs[family] for shares in self.moves), strict=True)
        arriving = _log_sum(_log_product(belief, move) for belief, move in ways)
        return call("exp", call("ifelse", self.is_first, self.log_start[family], arriving))


def log_stationary(
    log_matrix: Sequence[Sequence[Expr]], named: Callable[[Expr], Expr] = lambda expr: expr
) -> list[Expr]:
    """Of a chain in which every family leads to every other. `named` gets what is used twice.

    Families are taken out one by one, and their moves passed on to the others (Grassmann, Taksar
    and Heyman's method). No probability is subtracted, so a rare switch keeps its digits.
    """
    moves = [list(row) for row in log_matrix]
    for last in range(len(moves) - 1, 0, -1):
        leaving = named(_log_sum(moves[last][:last]))
        for one in (one for one in range(last) if moves[one][last] != NEVER):
            moves[one][last] = through = named(algebra.subtract(moves[one][last], leaving))
            for other in (other for other in range(last) if other != one):
                detour = _log_product(through, moves[last][other])
                moves[one][other] = named(_log_sum([moves[one][other], detour]))
    visits: list[Expr] = [Number(0.0)]
    for last in range(1, len(moves)):
        ways = (_log_product(visits[one], moves[one][last]) for one in range(last))
        visits.append(named(_log_sum(ways)))
    total = named(_log_sum(visits))
    return [_log_product(each, call("negate", total)) for each in visits]


def _log_product(one: Expr, other: Expr) -> Expr:
    if NEVER in (one, other):
        return NEVER
    return other if one == Number(0.0) else algebra.add(one, other)


def _log_sum(terms: Iterable[Expr]) -> Expr:
    possible = [term for term in terms if term != NEVER] or [NEVER]
    return functools.reduce(functools.partial(call, "log_sum_exp"), possible)
