"""Writes each outcome's likelihood: one vectorized statement where Stan has one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import EXACT, INTERVAL, LEFT, RIGHT, Outcome
from stangen.ir.writing import written
from stangen.library.functions import FUNCTIONS
from stangen.stan.inputs import RowSubset, all_of
from stangen.stan.likelihood.densities import distribution, threaded, two_way_choice
from stangen.stan.likelihood.margins import Margin
from stangen.stan.likelihood.merged import merged_rows, merged_weights, pooled_lines
from stangen.stan.printing import log_sum_exp
from stangen.stan.program import from_template
from stangen.stan.tree import Assign, Sample, Statement, Target

_CENSORING = {LEFT: "left", RIGHT: "right", INTERVAL: "interval"}
_KINDS_OF_INTERVAL = {(True, True): "between", (True, False): "above", (False, True): "below"}
"""By whether it has a lower end, and an upper."""


@dataclass(frozen=True)
class Piece:
    """A vector of log-likelihood terms for some rows."""

    subset: RowSubset
    code: str
    remark: str = ""
    is_divisor: bool = False
    """It is subtracted, as the mass that truncation leaves is."""


def likelihood_lines(margin: Margin) -> list[Statement]:
    outcome, plan = margin.outcome, margin.inputs.plan
    if outcome.by:
        return _group_mixture_lines(margin)
    if plan.collapse and plan.collapse.kind != "repeats":
        return pooled_lines(margin, plan.collapse)
    is_weighted = plan.collapse or "weights" in outcome.additions
    if outcome.is_plain and not (is_weighted or _merged_exact(margin)):
        return exact_lines(margin, margin.scored())
    return added_lines(margin, pieces(margin, merge=True))


def added_lines(margin: Margin, terms: list[Piece], log_lik: str | None = None) -> list[Statement]:
    """Adds each, with its weights, to the target, or to the vector `log_lik` if that is named."""
    lines: list[Statement] = []
    for piece in terms:
        weights = row_weights(margin, piece.subset)
        term: Statement
        if log_lik:
            value = f"{weights} .* ({piece.code})" if weights else piece.code
            term = Assign(piece.subset.of(log_lik), value, "-=" if piece.is_divisor else "+=")
        else:
            total = f"dot_product({weights}, {piece.code})" if weights else f"sum({piece.code})"
            term = Target(f"-{total}" if piece.is_divisor else total, remark=piece.remark)
        lines += piece.subset.unless_empty(term)
    return lines


def exact_lines(margin: Margin, subset: RowSubset) -> list[Statement]:
    """The density of rows that are observed exactly and count once."""
    outcome, plan = margin.outcome, margin.inputs.plan
    component, *others = outcome.components
    if plan.options.threads > 1 and not others:
        return [threaded(margin, component, margin.observed(subset).code, subset)]
    options = outcome.among.offers if outcome.among else outcome.levels or ()
    is_two_way = outcome.family.support.kind == "nominal" and len(options) == 2
    if is_two_way and plan.is_optimized and not others:
        return [two_way_choice(margin, component, subset)]
    y = margin.observed(subset)
    if not others and (right := distribution(margin, component, subset)):
        return [Sample(y.code, right)]
    return [Target(f"sum({margin.call('log_density', y, subset)})")]


def row_weights(margin: Margin, subset: RowSubset) -> str | None:
    inputs, collapse = margin.inputs, margin.inputs.plan.collapse
    if subset.members:
        return merged_weights(margin, subset)
    if weights := margin.outcome.additions.get("weights"):
        meaning = f"weights: {written(weights)}"
        return inputs.observed(weights, "weights", meaning, subset, bounds=None)
    if collapse is None:
        return None
    name = inputs.given("repeats", "vector[N]", "rows that each stands for", collapse.count * 1.0)
    return subset.of(name)


def pieces(margin: Margin, *, merge: bool = False) -> list[Piece]:
    """The log-likelihood of censored and truncated rows, kind by kind.

    With `merge`, one row may stand for all those that have the same tail.
    """
    outcome, found = margin.outcome, []
    additions, y = outcome.additions, outcome.response
    lower, upper = _bounds(outcome)
    meaning = f"rows on which {outcome.name} is not censored"
    merged = _merged_exact(margin) if merge else None
    if exact := merged or margin.subset("exact", meaning, margin.censoring("==", EXACT)):
        found.append(Piece(exact, margin.call("log_density", margin.observed(exact), exact)))
    for kind, name in _CENSORING.items() if "cens" in additions else ():
        if kind == INTERVAL and "cens_upper" not in additions:
            continue
        ends = {LEFT: (lower, y), RIGHT: (y, upper), INTERVAL: (y, additions.get("cens_upper"))}
        start, end = ends[kind]
        end = ex.call("min", end, upper) if kind == INTERVAL and end and upper else end
        rows = _Rows(name, f"{name}-censored rows", margin.censoring("==", kind), merge)
        for piece in _intervals(margin, rows, start, end, holds_start=kind == LEFT):
            found.append(replace(piece, remark=f"{name}-censored"))
    meaning = f"rows on which {outcome.name} is scored"
    return found + truncation_pieces(margin, "scored", meaning, None, merge=merge)


def _merged_exact(margin: Margin) -> RowSubset | None:
    """One of each set of uncensored rows that have the same density."""
    outcome, options = margin.outcome, margin.inputs.plan.options
    # Whether outcomes repeat would change a study's program from fit to fit.
    if options.priors_as_data or options.threads > 1:
        return None
    decision = [outcome.additions["dec"]] if outcome.decision else []
    values = [outcome.response, *map(ex.Column, outcome.cbind), *decision]
    meaning = f"rows on which {outcome.name} is observed"
    return merged_rows(margin, "exact", meaning, margin.censoring("==", EXACT), values)


def truncation_pieces(
    margin: Margin, name: str, meaning: str, condition: ex.Expr | None, *, merge: bool
) -> list[Piece]:
    """The probability that truncation leaves, on the rows that meet the condition."""
    rows = _Rows(name, meaning, condition, merge)
    kept = _intervals(margin, rows, *_bounds(margin.outcome), holds_start=True)
    return [replace(piece, remark="truncation", is_divisor=True) for piece in kept]


def _bounds(outcome: Outcome) -> tuple[ex.Expr | None, ex.Expr | None]:
    lower, upper = outcome.additions.get("lb"), outcome.additions.get("ub")
    if not outcome.family.support.is_discrete:
        return lower, upper
    # The bounds are inclusive, and a count's tails are taken at whole numbers.
    before = lower and algebra.subtract(ex.call("ceil", lower), ex.Number(1.0))
    return before, upper and ex.call("floor", upper)


@dataclass(frozen=True)
class _Rows:
    name: str
    meaning: str
    condition: ex.Expr | None
    may_merge: bool


def _intervals(
    margin: Margin, rows: _Rows, start: ex.Expr | None, end: ex.Expr | None, *, holds_start: bool
) -> Iterator[Piece]:
    """log P(start < Y <= end), apart for the rows on which an end cuts nothing off.

    With `holds_start`, a continuous family's point mass at the start is inside the interval.
    """
    supports = margin.outcome.supports
    lowest = min(support.lower for support in supports)
    has_mass = any(lowest in support.atoms for support in supports) and not holds_start
    inner = sorted({atom for support in supports for atom in support.atoms if atom > lowest})
    for atom in inner if holds_start else ():
        start = start and _short_of(atom, start)
    cuts = ">=" if has_mass or supports[0].is_discrete else ">"
    starts = _has_end(margin, start, cuts, lowest)
    ends = _has_end(margin, end, "<", math.inf)
    for (has_low, has_high), suffix in _KINDS_OF_INTERVAL.items():
        if has_low in starts and has_high in ends:
            name, meaning = rows.name, rows.meaning
            if split := all_of(starts[has_low], ends[has_high]):
                name, meaning = f"{name}_{suffix}", f"some of the {meaning}"
            low, high = start if has_low else None, end if has_high else None
            which, limits = all_of(rows.condition, split), filter(None, (low, high))
            merged = merged_rows(margin, name, meaning, which, limits) if rows.may_merge else None
            if subset := merged or margin.subset(name, meaning, which):
                yield Piece(subset, margin.between(low, high, subset))


def _short_of(atom: float, start: ex.Expr) -> ex.Expr:
    """A start that lies on the point mass is moved just below it, so as to keep it."""
    step = ex.Number(math.ulp(atom) or 1e-300)
    if isinstance(start, ex.Number):
        return ex.Number(atom - step.value) if start.value == atom else start
    return algebra.subtract(start, ex.call("*", step, ex.call("==", start, ex.Number(atom))))


def _has_end(
    margin: Margin, end: ex.Expr | None, comparison: str, limit: float
) -> dict[bool, ex.Expr | None]:
    """Whether intervals have this end: each answer that occurs, with its rows (None for all).

    Without data, any end but the outcome itself may be open on some rows.
    """
    if end is None:
        return {False: None}
    test = ex.call(comparison, end, ex.Number(limit))
    if isinstance(end, ex.Number):
        return {bool(FUNCTIONS[comparison].numpy(end.value, limit)): None}
    if margin.inputs.plan.bound:
        answers = margin.inputs.scope.by_row(test) != 0
        if answers.all() or not answers.any():
            return {bool(answers.all()): None}
    elif end == margin.outcome.response:
        return {True: None}
    return {True: test, False: ex.call("not", test)}


def _group_mixture_lines(margin: Margin) -> list[Statement]:
    """For a mixture that assigns whole groups."""
    outcome, inputs, subset = margin.outcome, margin.inputs, margin.scored()
    group, y, named = outcome.by, margin.observed(subset), inputs.names.named
    assert group
    levels, index = inputs.group_size(group), inputs.group_index(group)
    order, ends = named(f"{outcome.name}_by_group"), named(f"{outcome.name}_group_ends")
    first = named(f"{outcome.name}_group_rows")
    names = {"group": group.name, "levels": levels, "rows": subset, "order": order, "ends": ends}
    sorting = from_template("rows_by_group.stan.jinja", index=index, first=first, **names)
    inputs.program.add("transformed_data", sorting)
    components = [
        {
            "name": named(margin.hint(component, "log_joint")),
            "rows": named(margin.hint(component, "log_density")),
            "weight": margin.weight(component, RowSubset(first, levels, "each")),
            "density": margin.of_component(component, "log_density", y, subset),
        }
        for component in outcome.components
    ]
    total = log_sum_exp(component["name"] for component in components)
    lines = from_template("mixture_by_group.stan.jinja", components=components, **names)
    return [lines, Target(f"sum({total})")]
