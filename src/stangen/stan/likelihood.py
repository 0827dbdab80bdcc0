"""Writes each outcome's likelihood: one vectorized statement where Stan has one."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.writing import written
from stangen.stan.inputs import Frame
from stangen.stan.margins import Margin
from stangen.stan.mixtures import group_mixture_lines
from stangen.stan.pooled import pooled_lines
from stangen.stan.statements import statement, threaded, two_way_choice

_CENSORING = {-1: "left", 1: "right", 2: "interval"}


@dataclass(frozen=True)
class Piece:
    """A vector of log-likelihood terms for some rows."""

    frame: Frame
    code: str
    sign: str = "+"
    remark: str = ""


def likelihood_lines(margin: Margin) -> list[str]:
    outcome, plan = margin.outcome, margin.inputs.plan
    if outcome.by:
        return group_mixture_lines(margin)
    if plan.collapse and plan.collapse.kind != "repeats":
        return pooled_lines(margin, plan.collapse)
    if outcome.is_plain and not (plan.collapse or "weights" in outcome.additions):
        return exact_lines(margin, margin.scored())
    lines = []
    for piece in pieces(margin):
        weights = row_weights(margin, piece.frame)
        total = f"dot_product({weights}, {piece.code})" if weights else f"sum({piece.code})"
        line = f"target += {'-' * (piece.sign == '-')}{total};"
        lines.append(line + (f"  // {piece.remark}" if piece.remark else ""))
    return lines


def exact_lines(margin: Margin, frame: Frame) -> list[str]:
    """The density of rows that are observed exactly and count once."""
    outcome, plan = margin.outcome, margin.inputs.plan
    component, *others = outcome.components
    if plan.options.threads > 1 and not others:
        return [threaded(margin, component, margin.observed(frame), frame)]
    is_two_way = outcome.family.support.kind == "nominal" and len(outcome.levels or ()) == 2
    if is_two_way and plan.is_optimized and not others:
        return [two_way_choice(margin, component, frame)]
    y, right = margin.observed(frame), None if others else statement(margin, component, frame)
    return [
        f"{y} ~ {right};" if right else f"target += sum({margin.call('log_density', y, frame)});"
    ]


def row_weights(margin: Margin, frame: Frame) -> str | None:
    inputs, collapse = margin.inputs, margin.inputs.plan.collapse
    if weights := margin.outcome.additions.get("weights"):
        return inputs.observed(
            weights, "weights", f"weights: {written(weights)}", frame, bounds=None
        )
    if collapse is None:
        return None
    name = inputs.declare(
        "repeats", "repeats", "vector[N]", "rows that each stands for", lambda: collapse.count * 1.0
    )
    return f"{name}[{frame.index}]" if frame.index else name


def pieces(margin: Margin) -> list[Piece]:
    """The log-likelihood of censored and truncated rows, kind by kind."""
    outcome, found = margin.outcome, []
    additions, y = outcome.additions, outcome.response
    lower, upper = additions.get("lb"), additions.get("ub")
    if outcome.family.support.is_discrete:
        # The bounds are inclusive, and a count's tails are taken at whole numbers.
        lower = lower and algebra.subtract(ex.call("ceil", lower), ex.Number(1.0))
        upper = upper and ex.call("floor", upper)
    exact: Frame | None = (
        margin.scored()
        if "cens" not in additions
        else margin.frame(
            "exact",
            f"rows on which {outcome.name} is not censored",
            lambda: margin.addition("cens") == 0,
        )
    )
    if exact:
        found.append(Piece(exact, margin.call("log_density", margin.observed(exact), exact)))
    for kind, name in _CENSORING.items() if "cens" in additions else ():
        if kind == 2 and "cens_upper" not in additions:
            continue
        start, end = {-1: (lower, y), 1: (y, upper), 2: (y, additions.get("cens_upper"))}[kind]
        end = ex.call("min", end, upper) if kind == 2 and end and upper else end
        rows = _Rows(name, f"{name}-censored rows", _equals(margin, kind))
        for frame, code in _intervals(margin, rows, start, end, holds_start=kind == -1):
            found.append(Piece(frame, code, remark=f"{name}-censored"))
    rows = _Rows("scored", f"rows on which {outcome.name} is scored", lambda: np.array(True))
    for frame, code in _intervals(margin, rows, lower, upper, holds_start=True):
        found.append(Piece(frame, code, "-", "truncation"))
    return found


@dataclass(frozen=True)
class _Rows:
    name: str
    meaning: str
    mask: Callable[[], Array]


def _intervals(
    margin: Margin, rows: _Rows, start: ex.Expr | None, end: ex.Expr | None, *, holds_start: bool
) -> Iterator[tuple[Frame, str]]:
    """log P(start < Y <= end), apart for the rows on which an end cuts nothing off.

    With `holds_start`, a continuous family's point mass at the start is inside the interval.
    """
    supports = [component.family.support for component in margin.outcome.components]
    lowest = min(support.lower for support in supports)
    has_mass = any(lowest in support.atoms for support in supports) and not holds_start
    cuts = np.greater_equal if has_mass or supports[0].is_discrete else np.greater
    has_start = _on_rows(margin, start, lambda values: cuts(values, lowest))
    has_end = _on_rows(margin, end, np.isfinite)
    kinds = {
        "between": (start, end, has_start & has_end),
        "above": (start, None, has_start & ~has_end),
        "below": (None, end, ~has_start & has_end),
    }
    for suffix, (low, high, is_so) in kinds.items():
        if is_so.all():
            frame = margin.frame(rows.name, rows.meaning, rows.mask)
        elif is_so.any():
            mask = functools.partial(np.logical_and, rows.mask(), is_so)
            frame = margin.frame(f"{rows.name}_{suffix}", f"some of the {rows.meaning}", mask)
        else:
            continue
        if frame:
            yield frame, margin.between(low, high, frame)


def _on_rows(margin: Margin, end: ex.Expr | None, test: Callable[[Array], Array]) -> Array:
    """Whether an interval has this end. One that the data will give, or that is missing, counts."""
    if isinstance(end, ex.Number):
        return np.asarray(test(np.array(end.value)))
    if end is None or margin.inputs.plan.bound is None:
        return np.array(end is not None)
    values = margin.inputs.scope.by_row(end)
    return np.asarray(test(values) | np.isnan(values))


def _equals(margin: Margin, kind: int) -> Callable[[], Array]:
    return lambda: margin.addition("cens") == kind
