"""Writes joint outcomes: each margin's normal scores, and then the Gaussian copula's term."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir.margins import MarginRows
from stangen.stan.copula.layout import (
    LATENT,
    LAYOUT,
    MARGINS,
    Roots,
    copula_call,
    declare_layout,
    table_layout,
)
from stangen.stan.copula.missed_decisions import averaged_terms, missed_rows
from stangen.stan.copula.scores import Scores
from stangen.stan.inputs import Inputs
from stangen.stan.likelihood.margins import Margin
from stangen.stan.likelihood.outcomes import row_weights
from stangen.stan.program import Sampled, from_template
from stangen.stan.tree import Assign, Braces, Comment, Declare, Statement, Target

_MOST_PATTERNS = 8
"""That get a statement each."""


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
    scores = [Scores(margin, place, low, high, log_lik) for place, margin in enumerate(margins, 1)]
    for each in scores:
        lines += [Comment(each.outcome.name), *each.lines()]
    layout = table_layout(inputs) if inputs.plan.bound else {}
    latent = _latent(inputs, margins, layout.get("N_latent", 1))
    if latent and log_lik:
        raise StangenError(
            "With three or more discrete values on a row, the program has no exact log_lik.",
            fix="Leave out log_lik: fit.log_likelihood() gives it after sampling.",
        )
    missed = [place for place, margin in enumerate(margins) if missed_rows(margin)]
    has_weights = "weights" in margins[0].outcome.additions
    weights = row_weights(margins[0], inputs.everything) if has_weights else None
    # Generated quantities need the whole layout.
    is_direct = inputs.plan.is_optimized and not (latent or missed or inputs.plan.options.generate)
    if is_direct and layout["N_patterns"] <= _MOST_PATTERNS:
        return [*lines, *_pattern_lines(inputs, layout, low, high, factor, weights)]
    if not log_lik:
        _lay_out(inputs, layout, scores, latent)
    if not (missed or weights or log_lik):
        return [*lines, Target(copula_call(low, high, factor, latent))]
    call = functools.partial(copula_call, factor=factor, latent=latent, by_row=True)
    terms = inputs.names.named("copula_terms") if missed else call(low, high)
    for place in missed:
        lines.append(Declare("vector[N]", terms))
        lines += averaged_terms(margins[place], place + 1, (low, high), terms, call)
    if log_lik:
        return [*lines, Assign(log_lik, f"{weights} .* {terms}" if weights else terms, "+=")]
    return [*lines, Target(f"dot_product({weights}, {terms})" if weights else f"sum({terms})")]


def _lay_out(
    inputs: Inputs, layout: dict[str, Any], scores: list[Scores], latent: str | None
) -> None:
    """Says which rows share a pattern: as data, or derived from where the scores are set."""
    if not inputs.plan.is_textbook:
        needed = [MARGINS, *LAYOUT, LATENT] if latent else [MARGINS, *LAYOUT]
        declare_layout(inputs, layout, *(name for name, _, _ in needed))
        return
    derivation = from_template(
        "copula_layout.stan.jinja",
        scores=[assigned for each in scores for assigned in each.assigned],
        latent=latent,
        margins=len(scores),
        ranks=inputs.names.named("score_ranks"),
    )
    inputs.program.add("transformed_data", derivation)


def _latent(inputs: Inputs, margins: list[Margin], size: int) -> str | None:
    """Declares the uniforms that a row with more than two intervals needs, if there can be one."""
    if sum(bool(MarginRows(m.outcome).is_interval) for m in margins) < 3 or not size:
        return None
    name, kind = inputs.names.named("latent"), "vector<lower=0, upper=1>[N_latent]"
    inputs.program.add("parameters", Declare(kind, name, remark="a place within each"))
    sampled = Sampled(name, lambda *_: np.full(size, 0.5), lambda: (3.0,) * size)
    inputs.program.sampled.append(sampled)
    return name


def _pattern_lines(
    inputs: Inputs,
    layout: dict[str, Any],
    low: str,
    high: str,
    factor: str | Roots,
    weights: str | None,
) -> Iterator[Statement]:
    """A statement for each pattern, none of which may have more than two intervals.

    This unrolls the loop of `gaussian_copula_exact`. The quick normal integrals choose their nodes
    in a `while`, which stanli cannot run inside a `for`.
    """
    declare_layout(inputs, layout, "N_margins", "interval_sides")
    root, *scores = (inputs.names.named(f"own_{x}") for x in ("root", "low", "high", "sides"))
    patterns = zip(layout["pattern_counts"].tolist(), layout["pattern_outcomes"], strict=True)
    for number, ((start, size, points, bounded, seen), order) in enumerate(patterns, 1):
        names = [inputs.spec.copula[place - 1] for place in order[:seen]]
        kinds = (("Points", names[:points]), ("Intervals", names[points:]))
        yield Comment(" ".join(f"{kind}: {listing(own)}." for kind, own in kinds if own))
        count = inputs.given(f"N_pattern{number}", "int<lower=1>", "rows of one pattern", size)
        kind, listed = f"array[{count}] int<lower=1, upper=N>", layout["pattern_rows"][start - 1 :]
        rows = inputs.given(f"pattern{number}_rows", kind, "which they are", listed[:size])
        value = f"{{{', '.join(map(str, order[:seen]))}}}"
        hint, kind = f"pattern{number}_margins", f"array[{seen}] int"
        margins = inputs.derive(("pattern", number), hint, kind, value)
        if isinstance(factor, Roots):
            end, kind = "_varying", f"array[{seen}, {seen}] vector[{count}]"
            value = f"cholesky_by_row({factor.by_cell}, {margins}, {factor.cells}[{rows}])"
        else:
            end, kind = "", f"matrix[{seen}, {seen}]"
            value = f"cholesky_decompose(tcrossprod({factor}[{margins}]))"
        own = [Declare(kind, root, value)]
        for name, every in zip(scores, (low, high, "interval_sides"), strict=True):
            own.append(
                Declare(f"array[{seen}] vector[{count}]", name, f"{every}[{margins}, {rows}]")
            )
        terms = f"quick_copula_pattern{end}({', '.join(scores)}, {root}, {points}, {bounded})"
        total = f"dot_product({weights}[{rows}], {terms})" if weights else f"sum({terms})"
        yield Braces([*own, Target(total)])
