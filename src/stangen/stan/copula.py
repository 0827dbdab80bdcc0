"""Writes joint outcomes: each margin's normal scores, and then the Gaussian copula's term."""

import functools

import numpy as np

from stangen.errors import StangenError
from stangen.ir.margins import MarginRows
from stangen.stan.copula_layout import Roots, copula_call
from stangen.stan.copula_patterns import MOST_PATTERNS, pattern_lines
from stangen.stan.copula_scores import Scores
from stangen.stan.inputs import Inputs
from stangen.stan.likelihood import row_weights
from stangen.stan.margins import Margin
from stangen.stan.missed_decisions import averaged_terms, missed_rows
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
    scores = [Scores(margin, place, low, high, log_lik) for place, margin in enumerate(margins, 1)]
    for each in scores:
        lines += [Comment(each.outcome.name), *each.lines()]
    latent = _latent(inputs, margins)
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
    if is_direct and inputs.copula_layout["N_patterns"] <= MOST_PATTERNS:
        return [*lines, *pattern_lines(inputs, low, high, factor, weights)]
    if not log_lik:
        inputs.lay_out_copula([assigned for each in scores for assigned in each.assigned], latent)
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


def _latent(inputs: Inputs, margins: list[Margin]) -> str | None:
    """Declares the uniforms that a row with more than two intervals needs, if there can be one."""
    size = int(inputs.copula_layout["N_latent"]) if inputs.plan.bound else 1
    if sum(bool(MarginRows(m.outcome).is_interval) for m in margins) < 3 or not size:
        return None
    name, kind = inputs.names.named("latent"), "vector<lower=0, upper=1>[N_latent]"
    inputs.program.add("parameters", Declare(kind, name, remark="a place within each"))
    sampled = Sampled(name, lambda *_: np.full(size, 0.5), lambda: (3.0,) * size)
    inputs.program.sampled.append(sampled)
    return name
