"""Writes joint outcomes: each margin's normal scores, and then the Gaussian copula's term."""

from collections.abc import Callable
from functools import cache

import numpy as np

from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.library.families.copula import ABOVE, BELOW, BETWEEN, POINT
from stangen.numeric.likelihood import copula_kinds
from stangen.stan.copula_layout import LAYOUT, copula_call, copula_layout
from stangen.stan.inputs import Inputs, RowSubset
from stangen.stan.likelihood import exact_lines
from stangen.stan.margins import Margin
from stangen.stan.program import Sampled
from stangen.stan.tree import (
    Assign,
    Comment,
    Declare,
    Statement,
    Target,
)


def copula_lines(margins: list[Margin], factor: str, log_lik: str | None = None) -> list[Statement]:
    """Statements that add to the target, or to the vector `log_lik` if that is named."""
    inputs = margins[0].inputs
    kinds = cache(lambda: np.stack([copula_kinds(inputs.scope, m.outcome) for m in margins]))
    layout = cache(lambda: copula_layout(kinds()[:, inputs.kept]))
    inputs.program.declare(
        "N_margins", "int<lower=2>", "outcomes in the copula", lambda: len(margins)
    )
    for name, kind, meaning in LAYOUT:
        inputs.program.declare(name, kind, meaning, _entry(layout, name))
    low, high = (inputs.names.named(f"score_{side}") for side in ("low", "high"))
    zeros = "rep_array(rep_vector(0, N), N_margins)"
    lines: list[Statement] = [
        Comment("Each value is a point, or an interval, on its margin's normal scale."),
        *(Declare("array[N_margins] vector[N]", name, zeros) for name in (low, high)),
    ]
    for place, margin in enumerate(margins):
        lines.append(Comment(margin.outcome.name))
        lines += _Scores(margin, place, kinds, low, high, log_lik).lines()
    latent = _latent(inputs, margins, layout)
    if latent and log_lik:
        raise StangenError(
            "With three or more discrete values on a row, the program has no exact log_lik.",
            fix="Leave out log_lik: fit.log_likelihood() gives it after sampling.",
        )
    call = copula_call(low, high, factor, latent, by_row=bool(log_lik))
    return [*lines, Assign(log_lik, call, "+=") if log_lik else Target(call)]


def _entry(layout: Callable[[], dict[str, int | Array]], name: str) -> Callable[[], int | Array]:
    return lambda: layout()[name]


def _can_be_interval(margin: Margin) -> bool:
    support = margin.outcome.family.support
    return support.is_discrete or bool(support.atoms) or "cens" in margin.outcome.additions


def _latent(
    inputs: Inputs, margins: list[Margin], layout: Callable[[], dict[str, int | Array]]
) -> str | None:
    if sum(map(_can_be_interval, margins)) < 3 or (inputs.plan.bound and not layout()["N_latent"]):
        return None
    program, name = inputs.program, inputs.names.named("latent")
    if "N_latent" not in program.data:
        program.declare(
            "N_latent", "int<lower=0>", "intervals beyond two on a row", _entry(layout, "N_latent")
        )
        kind = "vector<lower=0, upper=1>[N_latent]"
        program.add("parameters", Declare(kind, name, remark="a place within each"))

        def size() -> int:
            return int(layout()["N_latent"])

        program.sampled.append(
            Sampled(name, lambda *_: np.full(size(), 0.5), lambda: (3.0,) * size())
        )
    return name


class _Scores:
    def __init__(
        self,
        margin: Margin,
        place: int,
        kinds: Callable[[], Array],
        low: str,
        high: str,
        log_lik: str | None,
    ) -> None:
        self.margin, self.outcome, self.log_lik = margin, margin.outcome, log_lik
        self._kinds, self._place, self._low, self._high = kinds, place, low, high

    def _is(self, *kinds: int) -> Array:
        return np.isin(self._kinds()[self._place], kinds)

    def _is_censored(self) -> Array:
        return (
            self.margin.addition("cens") != 0
            if "cens" in self.outcome.additions
            else np.array(False)
        )

    def _assign(self, array: str, subset: RowSubset, value: str) -> Assign:
        rows = f", {subset.index}" if subset.index else ""
        return Assign(f"{array}[{self._place + 1}{rows}]", value)

    def lines(self) -> list[Statement]:
        support = self.outcome.family.support
        lines = [] if support.is_discrete else self._points()
        if support.is_discrete or "cens" in self.outcome.additions:
            lines += self._edges()
        return lines + [line for atom in support.atoms for line in self._atom(atom)]

    def _points(self) -> list[Statement]:
        margin, meaning = self.margin, f"rows on which {self.outcome.name} is a point"
        subset = (
            margin.subset("point", meaning, lambda: self._is(POINT))
            if _can_be_interval(margin)
            else margin.scored()
        )
        if subset is None:
            return []
        y = margin.observed(subset)
        score = self._assign(self._high, subset, margin.call("score", y, subset))
        if self.log_lik:
            density = margin.call("log_density", y, subset)
            return [Assign(subset.of(self.log_lik), density, "+="), score]
        return [*exact_lines(margin, subset), score]

    def _edges(self) -> list[Statement]:
        """The ends of the intervals that counts, levels and censored values stand for."""
        margin, outcome = self.margin, self.outcome
        lines: list[Statement] = []
        is_discrete, y = outcome.family.support.is_discrete, outcome.response
        start = algebra.subtract(y, ex.Number(1.0)) if is_discrete else y
        if is_discrete and "cens" in outcome.additions:
            start = ex.call(
                "ifelse", ex.call("==", outcome.additions["cens"], ex.Number(0.0)), start, y
            )
        ends = (
            ("floored", "a lower", self._low, ABOVE, start),
            ("capped", "an upper", self._high, BELOW, outcome.additions.get("cens_upper", y)),
        )
        for name, words, array, kind, value in ends:

            def mask(kind: int = kind) -> Array:
                return self._is(kind, BETWEEN) & (self._is_censored() | is_discrete)

            if subset := margin.subset(name, f"rows on which {outcome.name} has {words} end", mask):
                end = margin.observed(subset, value, "end")
                lines.append(self._assign(array, subset, margin.call("score", end, subset)))
        return lines

    def _atom(self, atom: float) -> list[Statement]:
        """A point mass at an end of the support: its own probability sets its interval."""
        is_top = atom == self.outcome.family.support.upper
        subset = self.margin.subset(
            "top" if is_top else "bottom",
            f"rows on which {self.outcome.name} is exactly {atom:g}",
            lambda: self._is(ABOVE if is_top else BELOW) & ~self._is_censored(),
        )
        if subset is None:
            return []
        mass = self.margin.call("log_density", self.margin.observed(subset), subset)
        if is_top:
            return [self._assign(self._low, subset, f"-score_of_tail({mass})")]
        return [self._assign(self._high, subset, f"score_of_tail({mass})")]
