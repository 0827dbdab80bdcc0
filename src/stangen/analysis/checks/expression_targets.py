"""Reads what a check of an expression is about, and refuses what has no meaning."""

import re
from dataclasses import dataclass

from stangen.analysis.checks.expression_statistics import NAMES, Statistic, read_statistics
from stangen.analysis.checks.grouping import read_by, read_text
from stangen.analysis.checks.options import CheckOptions
from stangen.analysis.checks.samples import level_names
from stangen.analysis.options import as_list, choice, require_count
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.scales import is_truth
from stangen.errors import StangenError, TextAsNumberError, listing, quoted
from stangen.ir import expressions as ex
from stangen.ir.algebra import unnamed
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import column_text, dims_text, label, written
from stangen.numeric.supposing import own_scale, untransformed


@dataclass(frozen=True)
class CheckTarget:
    """An expression, the statistics to take of it, and the cells and rows to take them in."""

    text: str
    expr: ex.Expr
    statistics: list[Statistic]
    by: dict[str, ex.Expr | None]
    """None for a column that all data sets share."""
    bins: int | None
    where: ex.Expr | None
    outcome: Outcome | None
    """The one whose weights count, if that was said."""

    @property
    def computed(self) -> list[ex.Expr]:
        """What each data set computes for itself."""
        return [expr for expr in (self.expr, *self.by.values(), self.where) if expr is not None]

    @property
    def roots(self) -> list[ex.Expr]:
        return [*self.computed, *(ex.Column(n) for n, expr in self.by.items() if expr is None)]


def read_target(asked: PredictionRows, options: CheckOptions) -> CheckTarget:
    owners = {column: o for o in asked.spec.scored for column in o.columns}
    named = None if options.outcome is None else choice(options.outcome, "The outcome", owners)
    if options.expression is None:
        text, expr = _the_outcome(asked, owners, named)
    else:
        text, expr = options.expression, _one_value(asked, options.expression)
    by = {name: read_by(asked, name) for name in as_list(options.by)}
    bins = None if options.bins is None else require_count(options.bins, "bins", 2)
    if bins and not by:
        raise StangenError("bins= cuts what by= names.", fix="Add by=, or leave it out.")
    where = None if options.where is None else _one_value(asked, options.where)
    target = CheckTarget(
        text,
        expr,
        read_statistics(options.statistic),
        by,
        bins,
        where,
        owners[named] if named else None,
    )
    for outcome in asked.spec.outcomes:
        _require_amount(outcome, target)
        _require_way_back(asked.compiled.layout, outcome, target, free=options.free)
    return target


def is_binary(spec: Spec, expr: ex.Expr) -> bool:
    """A condition, or an outcome that is scored as 0 and 1."""
    inner = unnamed(expr)
    binary = [o.response for o in spec.outcomes if o.family.support.kind == "binary"]
    binary += [
        o.additions["dec"] for o in spec.outcomes if o.decision and not o.levels_of(o.decision)
    ]
    return inner in binary or is_truth(inner)


def _one_value(asked: PredictionRows, text: str) -> ex.Expr:
    try:
        expr = read_text(asked, text)
    except StangenError as error:
        if fix := _better_fix(asked.spec, str(text), error):
            raise StangenError(error.cause, error.span, fix) from None
        raise
    if expr.dims:
        along = dims_text(expr.dims)
        if shared := [o for o in asked.spec.outcomes if o.response.dims == expr.dims]:
            cause = f"{text} has several columns, and a check needs one value for each row."
            raise StangenError(cause, fix=f'Check one of them, such as "{shared[0].cbind[0]}".')
        raise StangenError(
            f"{text} has a value for each level of '{along}', and a check needs one for each row.",
            fix=f"Index it, as in q[{along}].",
        )
    return expr


def _better_fix(spec: Spec, text: str, error: StangenError) -> str | None:
    """For the mistakes that have another way out in a check than in a model."""
    at_fault = error.span.text if error.span else ""
    call = re.fullmatch(r"\s*(\w+)\(([^,]+)\)\s*", text)
    if call and call[1] in NAMES and at_fault in (call[1], text.strip()):
        return (
            f'A summary over rows is a statistic: check({quoted(call[2])}, statistic="{call[1]}"), '
            f"or --statistic {call[1]}"
        )
    for outcome in spec.outcomes:
        is_ordered = outcome.family.support.kind == "ordinal"
        if is_ordered and at_fault == outcome.name and isinstance(error, TextAsNumberError):
            upper = " or ".join(f'{at_fault} == "{x}"' for x in (outcome.levels or ())[1:][-2:])
            return (
                f"Its levels have an order but no amounts. Name those that count, as in {upper}. "
                "With no expression and no statistic, a check gives each level's share."
            )
    return None


def _the_outcome(
    asked: PredictionRows, owners: dict[str, Outcome], name: str | None
) -> tuple[str, ex.Expr]:
    """With no expression: the outcome in its own units, or a binary one as 0 and 1."""
    if name is None and len(asked.spec.scored) > 1:
        raise StangenError(
            f"The model has several outcomes: {listing(owners)}.",
            fix=f'Name the one to summarize: check("{next(iter(owners))}", ...)',
        )
    if name is None and (only := asked.spec.scored[0]).response.dims:
        raise StangenError(
            f"The outcome has several columns: {listing(only.cbind)}.",
            fix=f'Name the one to summarize: check("{only.cbind[0]}", ...)',
        )
    name = name or next(iter(owners))
    outcome = owners[name]
    if name in outcome.cbind:
        return name, ex.Column(name)
    if name == outcome.decision and outcome.levels_of(name):
        raise _has_no_amounts(name, "one share", label(outcome.decision_levels[0]))
    if name == outcome.decision or outcome.family.support.kind == "binary":
        scored = outcome.additions["dec"] if name == outcome.decision else outcome.response
        level = level_names(outcome, scored)[1.0]
        return (written(scored) if level == "1" else f"{name} == {level}"), scored
    if isinstance(outcome.response, ex.Coded):
        return name, _one_value(asked, column_text(name))
    return own_scale(asked.compiled.layout, outcome)


def _require_amount(outcome: Outcome, target: CheckTarget) -> None:
    support, name = outcome.family.support, outcome.name
    names = {statistic.name for statistic in target.statistics} - {"count"}
    is_decision = outcome.decision and unnamed(target.expr) == ex.Column(outcome.decision)
    if outcome.decision and is_decision and names and outcome.levels_of(outcome.decision):
        raise _has_no_amounts(outcome.decision, min(names), label(outcome.decision_levels[0]))
    if unnamed(target.expr) != ex.Column(name):
        return
    if support.kind == "nominal" and names and {*(outcome.levels or ())} != {0, 1}:
        raise _has_no_amounts(name, min(names), next(iter(level_names(outcome).values()), "1"))
    if support.is_circular and (linear := names & {"mean", "sd", "variance", "sum"}):
        raise StangenError(
            f"'{name}' is an angle, so its {min(linear)} depends on where the circle is cut.",
            fix=f'Check "cos({name})" and "sin({name})" instead.',
        )


def _has_no_amounts(name: str, statistic: str, level: str) -> StangenError:
    return StangenError(
        f"The levels of '{name}' are labels, so it has no {statistic}.",
        fix=f'Check the share of one of them: "{name} == {level}"',
    )


def _require_way_back(layout: Layout, outcome: Outcome, target: CheckTarget, *, free: bool) -> None:
    """For `abs(y) ~ x`, a replicate has abs(y) and no y."""
    spec, response = layout.spec, outcome.response
    if isinstance(response, ex.Coded) or untransformed(layout, outcome) is not None:
        return
    parts = ex.reachable(target.computed, lambda e: [] if e == response else spec.sources(e))
    if ex.Column(outcome.name) in parts or (free and outcome.name in _history(spec, target)):
        raise StangenError(
            f"The model simulates {written(response)}, which cannot be turned back into "
            f"'{outcome.name}'.",
            outcome.span,
            f"Check {quoted(written(response))}, or an expression of that.",
        )


def _history(spec: Spec, target: CheckTarget) -> list[str]:
    return spec.columns(e for state in spec.states_read(target.computed) for e in state.steps)
