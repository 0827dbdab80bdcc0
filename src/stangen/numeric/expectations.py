"""The expectation under the model of an expression that holds outcomes, on each row.

It is exact where the expression is linear in them. Otherwise it is summed or integrated, one
outcome at a time, and simulated where that cannot be done. An outcome that the expression does
not hold stays as recorded, and so does the history that states follow.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.family import Distribution
from stangen.ir.layout import Layout
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import written
from stangen.library.distributions.derived import Derived
from stangen.library.distributions.integrals import (
    Integrand,
    around_circle,
    integrated,
    outweighs_tail,
    stepped,
    summed,
)
from stangen.library.distributions.wrappers import over_parts
from stangen.library.families.bounded import resultant
from stangen.library.functions import FUNCTIONS
from stangen.numeric.censoring import censoring_in_use, leaves_out
from stangen.numeric.column_margins import with_margins
from stangen.numeric.decisions import decision_probabilities
from stangen.numeric.integrands import (
    Unknowns,
    crossings_of,
    is_exp_of_line,
    is_linear_step,
    is_step_function,
    read_outside,
    solved,
    where_equal,
)
from stangen.numeric.likelihood import outcome_distribution
from stangen.numeric.simulation import simulate
from stangen.numeric.states import TableScope
from stangen.numeric.supposing import SupposedRows, as_scored, scored_as, untransformed

_FAR = 1e12
"""Where a tail is looked at, to tell whether it is heavy."""
_FURTHER_REPEATS = 1000
"""The most that are added until each row has a trial that was not missed, to take a mean over."""


class NeedsSimulationError(Exception):
    """An expectation would have to be simulated, and no repeats were allowed."""


def unknowns_of(
    layout: Layout, expr: ex.Expr, given: Collection[str] = (), *, free: bool = False
) -> Unknowns:
    """The outcomes that an expression holds, and those through which one acts on another.

    A time is drawn with its decision, so that is one of them wherever another reads it.
    If `free`, they are joined by all that predict it on its own row.
    """
    spec = layout.spec
    owners = {c: o for c, o in spec.column_owners.items() if c not in given}
    held = {part.name for part in ex.parts(expr) if isinstance(part, ex.Column)} & owners.keys()
    if free:
        held = {*spec.columns([expr], history=False)} & owners.keys()
    found: dict[str, Outcome] = {}
    for column, outcome in _with_causes(spec, held, owners).items():
        if (
            free
            or held & {column, outcome.name, *outcome.cbind}
            or found.keys() & spec.row_predictors(outcome)
        ):
            found[column] = outcome
    if len({outcome.name for outcome in found.values()} & {*spec.copula}) == 1:
        found = {column: outcome.alone for column, outcome in found.items()}
    uses = [expr, *(e for outcome in found.values() for e in outcome.inputs)]
    for column, outcome in found.items():
        response = scored_as(outcome, column)
        is_lost = not isinstance(response, ex.Coded) and untransformed(layout, outcome) is None
        if (
            is_lost
            and column == outcome.name
            and ex.Column(column) in read_outside(spec, uses, response)
        ):
            raise StangenError(
                f"The model is of {written(response)}, which cannot be turned back into "
                f"'{column}'.",
                outcome.span,
                f"Ask about {written(response)}.",
            )
    return found


def _with_causes(spec: Spec, columns: Iterable[str], among: Unknowns) -> dict[str, Outcome]:
    wanted = set(columns)
    for column, outcome in reversed(list(among.items())):
        if column in wanted:
            wanted |= set(spec.row_predictors(outcome))
    return {column: outcome for column, outcome in among.items() if column in wanted}


def answerable(table: TableScope, expr: ex.Expr, unknowns: Unknowns) -> Array:
    """Whether each row has all that the expectation needs."""
    stand_ins: dict[ex.Expr, Array] = {ex.Column(name): np.ones((1, 1)) for name in unknowns}
    inputs = [e for outcome in unknowns.values() for e in outcome.inputs]
    return SupposedRows(table, np.arange(table.size), stand_ins).known_rows([expr, *inputs])


@np.errstate(all="ignore")
def expectation(
    table: TableScope,
    expr: ex.Expr,
    unknowns: Unknowns,
    fitted: TableScope,
    rng: np.random.Generator,
    repeats: int,
) -> Array:
    """(draws, rows), and not finite where a row lacks something or there is no such mean.

    An ordinal or nominal response gives each level's probability, along a first axis. What has to
    be simulated is simulated `repeats` times for each row and draw, and censored as `fitted` was.
    """
    at = np.flatnonzero(answerable(table, expr, unknowns))
    scope = SupposedRows(table, at, {})
    levelled = [(c, o) for c, o in unknowns.items() if scored_as(o, c) == expr and o.levels_of(c)]
    integrator = _Integrator(fitted, rng, repeats)
    if levelled and len(unknowns) == 1:
        mean = np.stack(np.broadcast_arrays(*_probabilities(scope, *levelled[0]).values()))
    elif levelled:
        column, outcome = levelled[0]
        events = [ex.call("==", expr, ex.Number(number)) for number in outcome.levels_of(column)]
        mean = np.stack(np.broadcast_arrays(*(integrator.mean(scope, e, unknowns) for e in events)))
    else:
        mean = integrator.mean(scope, expr, unknowns)
    result = np.full((*mean.shape[:-2], table.draws, table.size), np.nan)
    result[..., at] = mean
    return result


@np.errstate(all="ignore")
def variance(
    table: TableScope,
    outcome: Outcome,
    means: Array,
    fitted: TableScope,
    rng: np.random.Generator,
    repeats: int,
) -> Array:
    """Of an outcome's left side around its `means`, as `expectation` gives those."""
    unknowns = {outcome.name: outcome}
    at = np.flatnonzero(answerable(table, outcome.response, unknowns))
    exact = _distribution(SupposedRows(table, at, {}), outcome).variance()
    if exact is None:
        centre = ex.Estimate(f"mean of {outcome.name}")
        table.pin(centre, means)
        squared = ex.call("square", algebra.subtract(outcome.response, centre))
        return expectation(table, squared, unknowns, fitted, rng, repeats)
    result = np.full((table.draws, table.size), np.nan)
    result[:, at] = exact
    return result


@dataclass(frozen=True)
class _Integrator:
    """Takes means over unknown outcomes, and holds what it needs if it has to simulate them."""

    fitted: TableScope
    rng: np.random.Generator
    repeats: int

    def mean(self, scope: SupposedRows, expr: ex.Expr, unknowns: Unknowns) -> Array:
        unknowns = _with_causes(scope.spec, scope.spec.columns([expr], history=False), unknowns)
        if not unknowns:
            return scope.value(expr)
        if isinstance(expr, ex.Pick) and expr.dims:
            entries = (self.mean(scope, entry, unknowns) for entry in expr.arguments[1:])
            return np.stack(np.broadcast_arrays(*entries))
        unknowns = with_margins(scope.spec, unknowns)
        last, outcome = list(unknowns.items())[-1]
        is_angle = any(c.family.support.is_circular for c in outcome.components)
        sine, cosine = (ex.call(name, outcome.response) for name in ("sin", "cos"))
        if expr == scored_as(outcome, last):
            if is_angle and len(unknowns) > 1:
                sides = (self.mean(scope, side, unknowns) for side in (sine, cosine))
                return np.asarray(np.arctan2(*sides))
            if is_angle:
                return np.asarray(np.angle(over_parts(_distribution(scope, outcome), resultant)))
            if len(unknowns) == 1:
                return _own_mean(scope, last, outcome)
        elif last == outcome.name and expr == ex.Column(last):
            inverse = untransformed(scope.layout, outcome)
            if inverse is not None:
                return self.mean(scope, inverse, unknowns)
        elif isinstance(expr, ex.Defined):
            return self.mean(scope, expr.arguments[0], unknowns)
        elif isinstance(expr, ex.Call) and _goes_term_by_term(scope.spec, expr, unknowns):
            means = [self.mean(scope, argument, unknowns) for argument in expr.arguments]
            return FUNCTIONS[expr.name].numpy(*means)
        elif len(unknowns) == 1 and is_angle and expr in (sine, cosine):
            pointer = over_parts(_distribution(scope, outcome), resultant)
            return pointer.imag if expr == sine else pointer.real
        if _needs_simulation(scope, expr, unknowns):
            return self._simulated(scope, expr, unknowns)
        return self._over_first(scope, expr, unknowns)

    def _over_first(self, scope: SupposedRows, expr: ex.Expr, unknowns: Unknowns) -> Array:
        (column, outcome), *later = unknowns.items()

        def given(y: Array) -> Array:
            supposed = as_scored(scope, outcome, column, np.atleast_2d(y))
            return self.mean(supposed, expr, dict(later))

        if column == outcome.decision or outcome.family.support.kind not in ("real", "count"):
            return _weighted(_probabilities(scope, column, outcome), given)
        distribution = _distribution(scope, outcome)
        is_gaussian = isinstance(distribution, Derived) and outcome.family.is_gaussian
        if is_gaussian and not later and is_exp_of_line(scope, expr, outcome):
            return _lognormal_mean(scope, expr.children[0], column, outcome)
        breaks = [
            (crossing, value)
            for crossing in crossings_of(scope.layout, expr, unknowns)
            if (value := where_equal(scope, unknowns, crossing)) is not None
        ]
        points, discrete = [value for _, value in breaks], outcome.family.support.is_discrete
        if is_step_function(scope, expr, unknowns):
            is_time = bool(outcome.decision)
            return over_parts(
                distribution,
                lambda part: stepped(part, given, points, discrete=discrete, is_time=is_time),
            )
        if discrete:
            return over_parts(distribution, lambda part: summed(part, given, points))
        mean = over_parts(distribution, lambda part: _integral(part, given, points))
        poles = [value for crossing, value in breaks if crossing.kind == "pole"]
        has_none = _has_no_mean(distribution, poles, None if later else given)
        if outcome.has_heavy_tail:
            has_none = has_none | outweighs_tail(distribution.log_ccdf, given)
        return np.where(has_none, np.nan, mean)

    def _simulated(self, scope: SupposedRows, expr: ex.Expr, unknowns: Unknowns) -> Array:
        if not self.repeats:
            raise NeedsSimulationError
        outcomes = list({outcome.name: outcome for outcome in unknowns.values()}.values())
        censoring = censoring_in_use(self.fitted, outcomes, free=False)
        total = count = np.zeros(())
        for done in range(1, self.repeats + _FURTHER_REPEATS):
            simulated = simulate(scope.table, outcomes, self.rng, censoring, free=False)
            supposed, drawn, is_there = scope, simulated.responses, np.ones((), dtype=bool)
            for column, outcome in unknowns.items():
                supposed = as_scored(supposed, outcome, column, drawn[column][:, scope.at])
                if column in simulated.skipped:
                    is_there = is_there & ~simulated.skipped[column][:, scope.at]
            total, count = total + np.where(is_there, supposed.value(expr), 0), count + is_there
            if done >= self.repeats and count.all():
                break
        # A simulation gives a number even where there is no mean.
        for column in unknowns:
            others = {other: y[:, scope.at] for other, y in drawn.items() if other != column}
            total = np.where(_diverges(scope, expr, unknowns, column, others), np.nan, total)
        return np.asarray(total / count)


def _goes_term_by_term(spec: Spec, call: ex.Call, unknowns: Unknowns) -> bool:
    """It is linear, and its terms have their means over the same trials."""
    each = (_with_causes(spec, spec.columns([x], history=False), unknowns) for x in call.arguments)
    trials = {leaves_out(spec, own) for own in each if own}
    return is_linear_step(spec, call, unknowns) and len(trials) < 2


def _lognormal_mean(scope: SupposedRows, line: ex.Expr, column: str, outcome: Outcome) -> Array:
    """The mean of exp(line), where the line is linear in a Gaussian outcome."""
    mu, sigma = (scope.value(outcome.components[0].arguments[name]) for name in ("mu", "sigma"))
    centre, beside = (as_scored(scope, outcome, column, y).value(line) for y in (mu, mu + sigma))
    return np.asarray(np.exp(centre + (beside - centre) ** 2 / 2))


def _own_mean(scope: SupposedRows, column: str, outcome: Outcome) -> Array:
    if column == outcome.decision:
        return _weighted(_probabilities(scope, column, outcome), np.asarray)
    distribution = _distribution(scope, outcome)
    if not outcome.has_heavy_tail:
        return distribution.mean()
    return np.where(outweighs_tail(distribution.log_ccdf, np.asarray), np.inf, distribution.mean())


def _integral(distribution: Distribution, function: Integrand, breaks: list[Array]) -> Array:
    if isinstance(distribution, Derived) and distribution.family.support.is_circular:
        return around_circle(distribution, function, breaks)
    return integrated(distribution, function, breaks)


def _has_no_mean(
    distribution: Distribution, poles: list[Array], function: Integrand | None
) -> Array:
    """Where a pole lies among the likely values, or the function outgrows a heavy tail."""
    found = np.zeros((), dtype=bool)
    for pole in poles:
        nearer_tail = np.minimum(distribution.log_cdf(pole), distribution.log_ccdf(pole))
        found = found | (nearer_tail > np.log(1e-12))
    for far in (np.array(-_FAR), np.array(_FAR)):
        # No tail that falls more slowly than an exponential can hold exp(y) down.
        if function and (is_heavy := distribution.log_density(far) > -1e7).any():
            found = found | (is_heavy & np.isinf(function(far)))
    return found


def _diverges(
    scope: SupposedRows, expr: ex.Expr, unknowns: Unknowns, column: str, others: Mapping[str, Array]
) -> Array:
    """Where the mean over one unknown is not finite, with the others at some drawn values."""
    outcome = unknowns[column]
    is_bounded = outcome.decision and not (outcome.has_heavy_tail and column == outcome.name)
    if outcome.family.support.is_discrete or is_bounded or not outcome.has_quantiles:
        return np.zeros((), dtype=bool)
    for other in (other for other in unknowns if other in others):
        scope = as_scored(scope, unknowns[other], other, others[other])
    alone = {column: outcome}
    crossings = (c for c in crossings_of(scope.layout, expr, alone) if c.kind == "pole")
    poles = [x for c in crossings if (x := where_equal(scope, alone, c)) is not None]

    def given(y: Array) -> Array:
        return as_scored(scope, outcome, column, np.atleast_2d(y)).value(expr)

    distribution = _distribution(scope, outcome)
    is_outweighed = outcome.has_heavy_tail and outweighs_tail(distribution.log_ccdf, given)
    return np.asarray(_has_no_mean(distribution, poles, given) | is_outweighed)


def _distribution(scope: SupposedRows, outcome: Outcome) -> Distribution:
    return outcome_distribution(scope, outcome, decided=False)


def _probabilities(scope: SupposedRows, column: str, outcome: Outcome) -> dict[float, Array]:
    """Of each value of a decision, or of a binary, ordinal or nominal response."""
    if column == outcome.decision:
        return decision_probabilities(scope, outcome)
    distribution, has_levels = _distribution(scope, outcome), outcome.family.support.has_levels
    values = range(1, len(outcome.levels or ()) + 1) if has_levels else (0, 1)
    return {k: np.exp(distribution.log_density(np.full((1, scope.size), float(k)))) for k in values}


def _weighted(probabilities: Mapping[float, Array], given: Callable[[Array], Array]) -> Array:
    terms = (np.where(p == 0, 0, p * given(np.array(float(k)))) for k, p in probabilities.items())
    return np.asarray(sum(terms))


def _needs_simulation(scope: SupposedRows, expr: ex.Expr, unknowns: Unknowns) -> bool:
    if scope.given:
        # The whole expression was already found to need none.
        return False
    if len(unknowns.keys() & scope.spec.copula) > 1 or any(o.cbind for o in unknowns.values()):
        return True
    columns = list(unknowns)
    for place, (column, outcome) in enumerate(unknowns.items()):
        if "cens" in outcome.additions and place < len(columns) - 1:
            # A later outcome was fitted to the censored values.
            return True
        if column == outcome.decision or outcome.family.support.is_discrete:
            continue
        rest = {name: unknowns[name] for name in columns[place:]}
        is_plain_mean = len(rest) == 1 and expr == outcome.response
        # Of a time that has a decision, only the tails are quick, and they are over all decisions.
        has_integral = not outcome.decision or (
            outcome.decision not in unknowns and is_step_function(scope, expr, rest)
        )
        if not (is_plain_mean or (outcome.has_quantiles and has_integral)):
            return True
        for crossing in crossings_of(scope.layout, expr, rest):
            if crossing.kind == "jump" and solved(scope, rest, crossing) is None:
                return True
    # Each further integral would multiply the work by fifty or more.
    return sum(not o.family.support.is_discrete and c == o.name for c, o in unknowns.items()) > 2
