"""What a question is about: an outcome, or an expression in the model's names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from stangen.analysis.columns import history_of
from stangen.analysis.options import choice
from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome, columns_of
from stangen.ir.spec import Spec
from stangen.ir.table import Level
from stangen.ir.writing import dims_text, written
from stangen.numeric.column_margins import with_totals
from stangen.numeric.expectations import unknowns_of
from stangen.numeric.integrands import Unknowns
from stangen.numeric.supposing import own_scale, scored_as
from stangen.posterior.fitted_model import FittedModel


class SpreadMattersError(StangenError):
    """A mean needs whole series of residuals."""


@dataclass(frozen=True)
class Quantity:
    """An expression that stands for its expectation over the outcomes in `unknowns`."""

    text: str
    expr: ex.Expr
    unknowns: Unknowns
    levels: dict[str, list[Level]]
    """If it has a value for each level of something: that thing's name, and its levels."""
    feeders: tuple[Outcome, ...] = ()
    """In a free run, the outcomes to simulate along the sequences, for its states to follow."""

    @property
    def roots(self) -> list[ex.Expr]:
        return [self.expr, *(expr for o in self.unknowns.values() for expr in o.inputs)]

    @property
    def run_roots(self) -> list[ex.Expr]:
        """The roots, and what the feeders are simulated from."""
        return [*self.roots, *(expr for outcome in self.feeders for expr in outcome.inputs)]

    def recorded(self, spec: Spec) -> list[str]:
        """The columns that it reads from the rows."""
        history = spec.columns(history_of(spec, self.roots))
        fed = columns_of(self.feeders)
        read = (c for c in spec.columns(self.run_roots) if c not in fed)
        return [c for c in read if c in history or c not in self.unknowns]


def read_quantity(
    fit: FittedModel, text: str, given: Sequence[str] = (), *, free: bool = False
) -> Quantity:
    """An outcome among the `given` columns is set, and so is not averaged over.

    If `free`, any other that predicts the quantity is averaged over too.
    """
    spec, quantity = fit.compiled.spec, _on_own_row(fit, text, given, free=free)
    unknowns = _over_residuals(spec, quantity.expr, quantity.unknowns, free=free)
    quantity = replace(quantity, unknowns=unknowns)
    if not free:
        return quantity
    outcomes = [outcome for outcome in spec.outcomes if not {*outcome.columns} & {*given}]
    return replace(
        quantity, feeders=_outcomes_read(spec, outcomes, history_of(spec, quantity.roots))
    )


def _outcomes_read(
    spec: Spec, outcomes: list[Outcome], roots: list[ex.Expr]
) -> tuple[Outcome, ...]:
    """Those of the outcomes that the roots read, directly or through another."""
    read = {*spec.columns(roots)}
    found = tuple(o for o in outcomes if read & {*o.columns, *_censoring_columns(spec, o)})
    causes = [expr for outcome in found for expr in outcome.inputs]
    if {*spec.columns(causes)} <= read:
        return found
    return _outcomes_read(spec, outcomes, [*roots, *causes])


def _censoring_columns(spec: Spec, outcome: Outcome) -> list[str]:
    return spec.columns([outcome.additions["cens"]]) if "cens" in outcome.additions else []


def _on_own_row(fit: FittedModel, text: str, given: Sequence[str], *, free: bool) -> Quantity:
    layout, spec = fit.compiled.layout, fit.compiled.spec
    for outcome in spec.outcomes:
        if text == outcome.name and outcome.response.dims:
            text = written(outcome.response)
        if text in outcome.columns:
            response = scored_as(outcome, text)
            expr: ex.Expr = response if isinstance(response, ex.Coded) else ex.Column(text)
            levels = {text: [*own.values()]} if (own := outcome.levels_of(text)) else {}
            others = [name for name in given if name not in outcome.columns]
            return Quantity(text, expr, unknowns_of(layout, expr, others, free=free), levels)
    expr = read_expression(fit, text)
    for outcome in spec.outcomes:
        expr = expr if {*outcome.columns} & {*given} else with_totals(expr, outcome)
    unknowns = unknowns_of(layout, expr, given, free=free)
    return Quantity(text, expr, unknowns, level_axes(spec, expr))


def outcome_mean(layout: Layout, outcome: Outcome, name: str | None) -> Quantity:
    """An outcome's mean, in its own units unless `name` is its left side or its decision."""
    outcome = outcome.alone
    if name is not None and name == outcome.decision:
        return Quantity(name, outcome.additions["dec"], {name: outcome}, {})
    if name and name in outcome.cbind:
        return Quantity(name, ex.Column(name), {name: outcome}, {})
    if names_left_side(outcome, name):
        text, expr = written(outcome.response), outcome.response
    else:
        text, expr = own_scale(layout, outcome)
    return Quantity(text, expr, dict.fromkeys(outcome.scored_columns, outcome), {})


def level_axes(spec: Spec, expr: ex.Expr) -> dict[str, list[Level]]:
    """The levels for which an expression has a value each, under the name of their axis."""
    if not expr.dims:
        return {}
    return {f"{dims_text(expr.dims)}_level": list(spec.levels_along(expr.dims))}


def read_expression(fit: FittedModel, text: str, *, may_be_text: bool = False) -> ex.Expr:
    """An expression in the names of the model and of its summary."""
    if not isinstance(text, str):
        raise StangenError(f"The expression cannot be {text!r}.", fix='Give text: "exp(b_x)"')
    names = [name for name, x in fit.posterior.draws.items() if x.ndim == 2]
    expr = fit.compiled.resolved.expression(text, names, may_be_text=may_be_text)
    layout = fit.compiled.layout
    for part in layout.spec.walk([expr]):
        if isinstance(part, ex.Standardized) and written(part) not in layout.encoding.constants:
            raise StangenError(
                f"No outcome uses {written(part)}, so the model has not learned its mean and sd.",
                part.span,
                "Write the numbers out, as in (x - 3.2) / 1.5.",
            )
    return expr


def outcomes_named(spec: Spec, name: str | None) -> list[Outcome]:
    """The fitted outcome of that name or left side; with no name, all of them."""
    scored = {outcome.name: outcome for outcome in spec.scored}
    if name is None:
        return list(scored.values())
    as_written = [outcome for outcome in scored.values() if names_left_side(outcome, name)]
    scored |= {column: outcome for outcome in spec.scored for column in outcome.cbind}
    return as_written or [scored[choice(name, "The outcome", scored)]]


def names_left_side(outcome: Outcome, name: str | None) -> bool:
    """Whether a name is a transformed outcome as the model writes it: log(rt) rather than rt."""
    is_same = "".join(str(name).split()) == "".join(written(outcome.response).split())
    return is_same and name != outcome.name


def _over_residuals(spec: Spec, expr: ex.Expr, unknowns: Unknowns, *, free: bool) -> Unknowns:
    """The outcomes without their earlier residuals; or with them, if those must be simulated.

    Autocorrelated residuals average to 0, so a mean leaves them out. Read from the table at other
    values of a predictor, they would take back part of its effect.
    """
    carried = [outcome for outcome in unknowns.values() if outcome.residuals]
    if not carried:
        return unknowns
    inputs = [e for outcome in unknowns.values() for e in outcome.inputs]
    is_cause = any(o.name in spec.columns(inputs, history=False) for o in carried)
    if not is_cause and _is_linear(spec, expr, [o.response for o in unknowns.values()], unknowns):
        return {name: outcome.regression for name, outcome in unknowns.items()}
    if free:
        return unknowns
    response = written(carried[0].response)
    raise SpreadMattersError(
        f"The mean of {written(expr)} depends on how far the autocorrelated residuals of "
        f"{response} spread, which takes a simulation.",
        fix=f'Add free=True. Or ask about "{response}", whose mean is exact.',
    )


def _is_linear(
    spec: Spec, expr: ex.Expr, responses: Collection[ex.Expr], columns: Collection[str]
) -> bool:
    def is_random(part: ex.Expr) -> bool:
        return any(name in columns for name in spec.columns([part], history=False))

    expr = algebra.unnamed(expr)
    if expr in responses or not is_random(expr):
        return True
    name = expr.name if isinstance(expr, ex.Call) else None
    random = [part for part in expr.children if is_random(part)]
    is_scaled = (name == "*" and not random[1:]) or (
        name == "/" and not is_random(expr.children[1])
    )
    return (name in ("+", "negate") or is_scaled) and all(
        _is_linear(spec, part, responses, columns) for part in random
    )
