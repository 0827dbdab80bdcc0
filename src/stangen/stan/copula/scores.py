"""One margin of a copula in Stan: its density where it is a point, and its normal scores."""

from stangen.ir import expressions as ex
from stangen.ir.margins import MarginRows, Test
from stangen.stan.copula.tails import Tails
from stangen.stan.inputs import Argument, RowSubset
from stangen.stan.likelihood.margins import Margin
from stangen.stan.likelihood.merged import merged_rows
from stangen.stan.likelihood.outcomes import Piece, added_lines, exact_lines, truncation_pieces
from stangen.stan.tree import Assign, Braces, Statement


class Scores:
    """`place` counts the margins from 1."""

    def __init__(
        self, margin: Margin, place: int, low: str, high: str, log_lik: str | None
    ) -> None:
        self.margin, self.outcome, self._log_lik = margin, margin.outcome, log_lik
        self._place, self._low, self._high = place, low, high
        self.rows = MarginRows(self.outcome)
        self._is_truncated = any(cuts for _, cuts in self.rows.cuts())
        self.assigned: list[tuple[str, str, str]] = []
        """The indices and the number of the scores that were set, and to which end."""

    def _subset(self, name: str, words: str, test: Test, *values: ex.Expr) -> RowSubset | None:
        """With values, one row stands for all that agree on them and on their distribution."""
        if test is False:
            return None
        margin, meaning = self.margin, f"rows on which {self.outcome.name} {words}"
        condition = None if test is True else test
        merged = merged_rows(margin, name, meaning, condition, values) if values else None
        return merged or margin.subset(name, meaning, condition)

    def _assign(self, end: str, subset: RowSubset, value: str) -> Assign:
        """`end` is low, high or point."""
        scores = self._low if end == "low" else self._high
        return self.margin.inputs.fill(scores, subset, value, str(self._place))

    def _note(self, end: str, subset: RowSubset) -> None:
        """A textbook program derives its patterns from these."""
        indices = f"{self._place}, {subset.index}" if subset.index else str(self._place)
        self.assigned.append((indices, subset.size, end))

    def _score(self, end: str, subset: RowSubset, y: Argument) -> Statement:
        """The family's own function serves where the value is sure to be inside its support."""
        self._note(end, subset)
        formulas = (component.family.formulas for component in self.outcome.components)
        is_limit = end != "point" and not self.rows.support.is_discrete
        may_be_outside = is_limit and any(f.shift or f.lower or f.upper for f in formulas)
        if not (self._is_truncated or self.outcome.decision or may_be_outside):
            return self._assign(end, subset, self.margin.call("score", y, subset))
        tails = Tails(self.margin, subset)
        score = f"score_of_tails({tails.at(y)})"
        return Braces([*tails.lines, self._assign(end, subset, score)])

    def lines(self) -> list[Statement]:
        atoms = self.rows.support.atoms
        return self._points() + self._edges() + [line for at in atoms for line in self._atom(at)]

    def _points(self) -> list[Statement]:
        margin, is_point = self.margin, self.rows.is_point
        if not (subset := self._subset("point", "is a point", is_point)):
            return []
        y = margin.observed(subset)
        score = self._score("point", subset, y)
        if not (self._log_lik or self._is_truncated or "weights" in self.outcome.additions):
            return subset.unless_empty(*exact_lines(margin, subset), score)
        meaning = f"rows on which {self.outcome.name} is a point"
        condition = None if isinstance(is_point, bool) else is_point
        pieces = [Piece(subset, margin.call("log_density", y, subset))]
        pieces += truncation_pieces(margin, "point", meaning, condition, merge=not self._log_lik)
        return [*added_lines(margin, pieces, self._log_lik), *subset.unless_empty(score)]

    def _edges(self) -> list[Statement]:
        """The ends of the intervals that counts, levels and censored values stand for."""
        rows, lines = self.rows, list[Statement]()
        if self.outcome.decision and not self.margin.inputs.plan.is_textbook:
            return []
        for name, words, end, has_end, value in (
            ("floored", "has a lower end", "low", rows.has_low, rows.low),
            ("capped", "has an upper end", "high", rows.has_high, rows.high),
        ):
            if not (subset := self._subset(name, words, has_end, value)):
                continue
            if self.outcome.decision:
                # `missed_decisions` sets these, and a textbook program must know their patterns.
                self._note(end, subset)
            else:
                y = self.margin.observed(subset, value, "end")
                lines += subset.unless_empty(self._score(end, subset, y))
        return lines

    def _atom(self, atom: float) -> list[Statement]:
        """A point mass at an end of the support: its own probability sets its interval."""
        is_top = self.rows.is_top(atom)
        name, end, sign = ("top", "low", "-") if is_top else ("bottom", "high", "")
        words, is_atom = f"is exactly {atom:g}", self.rows.has_end_at(atom)
        if not (subset := self._subset(name, words, is_atom, self.outcome.response)):
            return []
        self._note(end, subset)
        y, tails = self.margin.observed(subset), Tails(self.margin, subset)
        if self._is_truncated:
            score = f"score_of_tails({tails.beside_atom(y, is_top=is_top)})"
            return subset.unless_empty(Braces([*tails.lines, self._assign(end, subset, score)]))
        score = f"{sign}score_of_tail({self.margin.call('log_density', y, subset)})"
        return subset.unless_empty(self._assign(end, subset, score))
