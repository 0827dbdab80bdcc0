"""Writes joint outcomes: each margin's normal scores, and then the Gaussian copula's term."""

import numpy as np

from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.stan.copula_layout import Roots, copula_call
from stangen.stan.inputs import Inputs, RowSubset, all_of
from stangen.stan.likelihood import exact_lines
from stangen.stan.margins import Margin
from stangen.stan.program import Sampled
from stangen.stan.tree import Assign, Comment, Declare, Statement, Target


def copula_lines(
    margins: list[Margin], factor: str | Roots, log_lik: str | None = None
) -> list[Statement]:
    """Statements that add to the target, or to the vector `log_lik` if that is named."""
    inputs = margins[0].inputs
    low, high = (inputs.names.named(f"score_{side}") for side in ("low", "high"))
    zeros = "rep_array(rep_vector(0, N), N_margins)"
    lines: list[Statement] = [
        Comment("Each value is a point, or an interval, on its margin's normal scale."),
        *(Declare("array[N_margins] vector[N]", name, zeros) for name in (low, high)),
    ]
    scores = [_Scores(margin, place, low, high, log_lik) for place, margin in enumerate(margins, 1)]
    for each in scores:
        lines += [Comment(each.outcome.name), *each.lines()]
    latent = _latent(inputs, margins)
    if not log_lik:
        inputs.lay_out_copula([assigned for each in scores for assigned in each.assigned], latent)
    if latent and log_lik:
        raise StangenError(
            "With three or more discrete values on a row, the program has no exact log_lik.",
            fix="Leave out log_lik: fit.log_likelihood() gives it after sampling.",
        )
    call = copula_call(low, high, factor, latent, by_row=bool(log_lik))
    return [*lines, Assign(log_lik, call, "+=") if log_lik else Target(call)]


def _can_be_interval(margin: Margin) -> bool:
    support = margin.outcome.family.support
    return support.is_discrete or bool(support.atoms) or "cens" in margin.outcome.additions


def _latent(inputs: Inputs, margins: list[Margin]) -> str | None:
    """Declares the uniforms that a row with more than two intervals needs, if there can be one."""
    size = int(inputs.copula_layout["N_latent"]) if inputs.plan.bound else 1
    if sum(map(_can_be_interval, margins)) < 3 or not size:
        return None
    name, kind = inputs.names.named("latent"), "vector<lower=0, upper=1>[N_latent]"
    inputs.program.add("parameters", Declare(kind, name, remark="a place within each"))
    sampled = Sampled(name, lambda *_: np.full(size, 0.5), lambda: (3.0,) * size)
    inputs.program.sampled.append(sampled)
    return name


class _Scores:
    """One margin's statements. `place` counts the margins from 1."""

    def __init__(
        self, margin: Margin, place: int, low: str, high: str, log_lik: str | None
    ) -> None:
        self.margin, self.outcome, self.log_lik = margin, margin.outcome, log_lik
        self._place, self._low, self._high = place, low, high
        self._is_exact = margin.censoring("==", 0)
        self.assigned: list[tuple[str, str, str]] = []
        """The indices and the number of the scores that were set, and to which end."""

    def _value(self, comparison: str, value: float) -> ex.Expr:
        return ex.call(comparison, self.outcome.response, ex.Number(value))

    def _assign(self, end: str, subset: RowSubset, value: str) -> Assign:
        """`end` is low, high or point."""
        indices = f"{self._place}, {subset.index}" if subset.index else str(self._place)
        self.assigned.append((indices, subset.size, end))
        scores = self._low if end == "low" else self._high
        return self.margin.inputs.fill(scores, subset, value, str(self._place))

    def lines(self) -> list[Statement]:
        support = self.outcome.family.support
        lines = [] if support.is_discrete else self._points()
        if support.is_discrete or "cens" in self.outcome.additions:
            lines += self._edges()
        return lines + [line for atom in support.atoms for line in self._atom(atom)]

    def _points(self) -> list[Statement]:
        margin, meaning = self.margin, f"rows on which {self.outcome.name} is a point"
        inside = (self._value("!=", atom) for atom in self.outcome.family.support.atoms)
        is_point = all_of(self._is_exact, *inside)
        subset = margin.subset("point", meaning, is_point)
        if subset is None:
            return []
        y = margin.observed(subset)
        score = self._assign("point", subset, margin.call("score", y, subset))
        if self.log_lik:
            density = margin.call("log_density", y, subset)
            return subset.unless_empty(Assign(subset.of(self.log_lik), density, "+="), score)
        return subset.unless_empty(*exact_lines(margin, subset), score)

    def _edges(self) -> list[Statement]:
        """The ends of the intervals that counts, levels and censored values stand for."""
        margin, outcome = self.margin, self.outcome
        lines: list[Statement] = []
        is_discrete, y = outcome.family.support.is_discrete, outcome.response
        start = algebra.subtract(y, ex.Number(1.0)) if is_discrete else y
        if is_discrete and self._is_exact:
            start = ex.call("ifelse", self._is_exact, start, y)
        has_low, has_high = self._has_ends()
        ends = (
            ("floored", "a lower", "low", has_low, start),
            ("capped", "an upper", "high", has_high, outcome.additions.get("cens_upper", y)),
        )
        for name, words, end, has_end, value in ends:
            meaning = f"rows on which {outcome.name} has {words} end"
            if subset := margin.subset(name, meaning, has_end):
                score = margin.call("score", margin.observed(subset, value, "end"), subset)
                lines += subset.unless_empty(self._assign(end, subset, score))
        return lines

    def _has_ends(self) -> tuple[ex.Expr | None, ex.Expr | None]:
        """The rows whose interval has a lower end, and those where it has an upper end."""
        outcome, support = self.outcome, self.outcome.family.support
        low, high = self._value("!=", support.lower), ex.call("!=", outcome.response, outcome.top)
        is_above, is_below = self.margin.censoring(">", 0), self.margin.censoring("==", -1)
        if not (self._is_exact and is_above and is_below):
            return low, high
        if end := outcome.additions.get("cens_upper"):
            is_closed = all_of(self.margin.censoring("==", 2), ex.call("<", end, ex.Number(np.inf)))
            assert is_closed
            is_below = ex.call("or", is_below, is_closed)
        if not support.is_discrete:
            return is_above, is_below
        low = ex.call("ifelse", self._is_exact, low, is_above)
        return low, ex.call("ifelse", self._is_exact, high, is_below)

    def _atom(self, atom: float) -> list[Statement]:
        """A point mass at an end of the support: its own probability sets its interval."""
        is_top = atom == self.outcome.family.support.upper
        meaning = f"rows on which {self.outcome.name} is exactly {atom:g}"
        is_atom = all_of(self._is_exact, self._value("==", atom))
        subset = self.margin.subset("top" if is_top else "bottom", meaning, is_atom)
        if subset is None:
            return []
        mass = self.margin.call("log_density", self.margin.observed(subset), subset)
        end, sign = ("low", "-") if is_top else ("high", "")
        return subset.unless_empty(self._assign(end, subset, f"{sign}score_of_tail({mass})"))
