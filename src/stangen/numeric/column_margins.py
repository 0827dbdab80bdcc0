"""One column of a cbind() outcome, as an outcome by itself."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Spec


def column_margin(outcome: Outcome, column: str) -> Outcome:
    """A multinomial's column is a binomial, and a Dirichlet's a beta. Any other outcome is itself.

    A mixture keeps its weights, so posterior memberships must be put in first.
    """
    if not outcome.cbind:
        return outcome
    alone, place = replace(outcome, name=column, cbind=()), outcome.cbind.index(column)
    if outcome.response.dims:
        components = tuple(_of_one(component, place) for component in outcome.components)
        return replace(alone, response=ex.Column(column), components=components, levels=None)
    if column == outcome.name:
        return alone
    # The family still scores the successes, which are what the failures leave.
    return replace(alone, response=algebra.subtract(outcome.additions["trials"], ex.Column(column)))


def _of_one(component: Component, place: int) -> Component:
    family, main = component.family.of_one_column, component.family.main.name
    assert family
    shares = component.arguments[main]
    is_own = ex.call("==", ex.Each(shares.dims), ex.Number(float(place)))
    share = ex.Reduce("sum", (algebra.multiply(is_own, shares),))
    return replace(component, family=family, arguments={**component.arguments, main: share})


def scored_margins(outcome: Outcome) -> list[Outcome]:
    """An outcome with one number a row, for each column that the family scores."""
    return [column_margin(outcome, column) for column in outcome.scored_columns]


def with_margins(spec: Spec, unknowns: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """Puts in the margin of each column that is not drawn together with another of them."""
    units = {c: spec.copula if o.name in spec.copula else o.name for c, o in unknowns.items()}
    sizes = Counter(units.values())
    return {c: column_margin(o, c) if sizes[units[c]] == 1 else o for c, o in unknowns.items()}


def with_totals(expr: ex.Expr, outcome: Outcome) -> ex.Expr:
    """The sum of an outcome's columns is known before they are drawn."""
    total = outcome.additions.get("trials", ex.Number(1.0))
    columns = Counter[ex.Expr](map(ex.Column, outcome.cbind))

    def known(part: ex.Expr) -> ex.Expr | None:
        is_sum = (
            isinstance(part, ex.Call) and part.name == "+" and Counter(part.children) == columns
        )
        return total if is_sum or part == ex.Reduce("sum", (outcome.response,)) else None

    return ex.rewritten(expr, known) if outcome.cbind else expr
