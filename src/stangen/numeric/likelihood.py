"""Each row's log-likelihood, as (draws, rows)."""

import functools
from collections.abc import Callable, Collection, Sequence

import numpy as np

from stangen.ir import algebra
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.family import Distribution
from stangen.ir.margins import MarginRows, Test, as_number, either
from stangen.ir.outcomes import EXACT, INTERVAL, LEFT, Component, Outcome
from stangen.ir.spec import Spec
from stangen.library.distributions import copula
from stangen.library.distributions.decisions import Guessed
from stangen.library.distributions.derived import ByCell
from stangen.library.distributions.point_masses import distribution_of
from stangen.library.distributions.scores import Scores, log_never
from stangen.library.distributions.wrappers import (
    Mixture,
    Truncated,
    log_density_off,
    log_interval,
    weighed,
)
from stangen.numeric.cells import argument_cells
from stangen.numeric.matrices import copula_correlations
from stangen.numeric.offers import Offers, OnOffer, guess_probability
from stangen.numeric.scope import PartScope, Scope, WholeScope, take_rows

_DRAWS_FOR_CELLS = 8
"""With fewer, it takes longer to find the cells than to compute every row."""


def working_arguments(component: Component) -> dict[str, Expr]:
    """A family's arguments on the scales that its distribution and its Stan functions take."""
    return {
        parameter.name: algebra.working_value(
            parameter.working, component.arguments[parameter.name]
        )
        for parameter in component.family.parameters
    }


def log_weight(component: Component) -> Expr:
    assert component.weight
    return algebra.log_probability(component.weight)


def ceded_atoms(outcome: Outcome, component: Component) -> list[float]:
    """Where it has a density and another family of the mixture a point mass, which alone counts."""
    own = component.family.support
    others = {atom for c in outcome.components for atom in c.family.support.atoms} - {*own.atoms}
    return sorted(atom for atom in others if own.holds(np.array(atom)))


def component_distribution(
    scope: Scope, outcome: Outcome, component: Component, *, decided: bool | Array = True
) -> Distribution:
    """Unless `decided`, the row's decision is still open, as when it is to be simulated. An array
    is a decision to suppose in place of the recorded one."""
    cells = None
    if scope.cells:
        cells = ByCell(_arguments(scope.cells[0], outcome, component, decided), scope.cells[1])
    own = distribution_of(component.family, cells, **_arguments(scope, outcome, component, decided))
    if outcome.among and outcome.family.support.has_levels:
        return OnOffer(own, Offers(scope, outcome.among))
    if component.guesses and (decision := _decision(scope, outcome, decided)) is not None:
        return Guessed(own, guess_probability(scope, outcome, decision))
    return own


def _decision(scope: Scope, outcome: Outcome, decided: bool | Array) -> Array | None:
    if not isinstance(decided, bool):
        return decided
    return scope.value(outcome.additions["dec"]) if decided else None


def _arguments(
    scope: Scope, outcome: Outcome, component: Component, decided: bool | Array
) -> dict[str, Array | None]:
    arguments: dict[str, Array | None] = {
        name: scope.value(expr) for name, expr in working_arguments(component).items()
    }
    for name in component.family.needs:
        given = outcome.additions[name]
        arguments[name] = (
            _decision(scope, outcome, decided) if name == "dec" else scope.value(given)
        )
    if component.cutpoints:
        arguments["cutpoints"] = np.stack([scope.values[n] for n in component.cutpoints])[..., None]
    if component.cutpoint_groups:
        arguments["sizes"] = np.array(component.cutpoint_groups.sizes)
    return arguments


def outcome_distribution(
    scope: Scope, outcome: Outcome, *, decided: bool | Array = True
) -> Distribution:
    """The distribution of one row's value, before any censoring."""
    each = [component_distribution(scope, outcome, c, decided=decided) for c in outcome.components]
    distribution = each[0]
    if len(each) > 1:
        weights = [scope.value(log_weight(c)) for c in outcome.components]
        distribution = Mixture(weights, each, [ceded_atoms(outcome, c) for c in outcome.components])
    if not outcome.is_truncated:
        return distribution
    lower, upper = _addition(scope, outcome, "lb", -np.inf), _addition(scope, outcome, "ub", np.inf)
    log_mass, is_discrete = None, outcome.family.support.is_discrete
    if scope.cells and isinstance(decided, bool):
        by_cell = outcome_distribution(scope.cells[0], outcome, decided=decided)
        assert isinstance(by_cell, Truncated)
        log_mass = take_rows(np.atleast_2d(by_cell.log_mass), scope.cells[1])
    return Truncated(distribution, lower, upper, discrete=is_discrete, log_mass=log_mass)


def _rows_by_cell(table: WholeScope, outcome: Outcome, at: Array) -> Scope:
    """Some rows to score, whose arguments are computed once for all that share them."""
    rows = table.subset(at)
    if table.draws >= _DRAWS_FOR_CELLS and (cells := argument_cells(table, outcome, at)):
        firsts = table.subset(cells.first, alone=True)
        rows.cells = firsts, cells.place
        for component in outcome.components:
            for expr in working_arguments(component).values():
                rows.pin(expr, take_rows(firsts.value(expr), cells.place))
    return rows


def scored_rows(scope: Scope, outcome: Outcome) -> Array:
    return np.flatnonzero(scope.known_rows(outcome.needs))


def log_likelihood(scope: WholeScope, without: Collection[str] = ()) -> Array:
    """Summed over outcomes, but for those in `without`; 0 where nothing is scored."""
    total = np.zeros((scope.draws, scope.size))
    for outcome in scope.spec.scored:
        if outcome.name not in (*scope.spec.copula, *without):
            at = scored_rows(scope, outcome)
            score = _measurement_log_likelihood if outcome.error else margin_log_likelihood
            total[:, at] += score(_rows_by_cell(scope, outcome, at), outcome)
    return total + _joint(scope) if scope.spec.copula else total


@np.errstate(all="ignore")
def margin_log_likelihood(scope: Scope, outcome: Outcome) -> Array:
    """One outcome on its own, on rows that all have it."""
    if outcome.by:
        # A group's rows are not independent, so each gets an equal share of the group's total.
        group, joint = group_log_joint(scope, outcome)
        return np.asarray((np.logaddexp.reduce(joint) / np.bincount(group))[:, group])
    result = _recorded_log_density(scope, outcome, outcome_distribution)
    weights = _addition(scope, outcome, "weights", 1.0)
    return np.where(weights == 0, 0.0, weights * result)


def is_integrated(spec: Spec, outcome: Outcome) -> bool:
    """Whether its measurements are scored with their true values integrated out."""
    return outcome.is_gaussian and outcome.latent not in {*spec.walk(spec.likelihood)}


def _measurement_log_likelihood(scope: Scope, outcome: Outcome) -> Array:
    """Under `mi(se)`. The pilot has no true values, and takes the measurements for them."""
    assert outcome.latent and outcome.error
    if is_integrated(scope.spec, outcome):
        mean, sigma = map(scope.value, outcome.components[0].arguments.values())
        sd = np.hypot(sigma, scope.value(outcome.error))
    elif outcome.latent.name in scope.values:
        mean, sd = scope.value(outcome.latent), scope.value(outcome.error)
    else:
        return margin_log_likelihood(scope, outcome)
    z = (scope.value(outcome.response) - mean) / sd
    return np.asarray(-(z**2 + np.log(2 * np.pi)) / 2 - np.log(sd))


def _recorded_log_density(
    scope: Scope,
    outcome: Outcome,
    distribution: Callable[[Scope, Outcome], Distribution],
    ceded: Sequence[float] = (),
) -> Array:
    """Of each row's value, or of its interval where it is censored."""
    exact = log_density_off(distribution(scope, outcome), scope.value(outcome.response), ceded)
    kinds = _addition(scope, outcome, "cens", 0.0)
    if not kinds.any():
        return exact
    # A tail can cost far more than a density, so only the rows that need one get it.
    at = np.flatnonzero(np.broadcast_to(kinds.any(axis=0), scope.size))
    rows = PartScope(scope, at)
    censored = log_interval(distribution(rows, outcome), *censored_interval(rows, outcome))
    shape = np.broadcast_shapes(exact.shape, kinds.shape, (*censored.shape[:-1], scope.size))
    found = np.broadcast_to(exact, shape).copy()
    found[..., at] = np.where(take_rows(kinds, at) == EXACT, found[..., at], censored)
    return found


def memberships(joint: Array) -> Array:
    """Each component's probability, from what `group_log_joint` gives and in its shape."""
    return np.asarray(np.exp(joint - np.logaddexp.reduce(joint)))


@np.errstate(all="ignore")
def group_log_joint(scope: Scope, outcome: Outcome) -> tuple[Array, Array]:
    """Each row's unit, and log(weight * likelihood) as (components, draws, units).

    A mixture's units are its groups, or else its rows.
    """
    index = scope.rows.groups[outcome.by][scope.at] if outcome.by else np.arange(scope.size)
    _, first, unit = np.unique(index, return_index=True, return_inverse=True)
    shape = (scope.draws, scope.size)
    joint = []
    for component in outcome.components:
        distribution = functools.partial(component_distribution, component=component)
        by_row = _recorded_log_density(
            scope, outcome, distribution, ceded_atoms(outcome, component)
        )
        weight = np.broadcast_to(scope.value(log_weight(component)), shape)[:, first]
        total = np.zeros(weight.shape)
        np.add.at(total.T, unit, np.broadcast_to(by_row, shape).T)
        joint.append(weighed(weight, total))
    return unit, np.stack(joint)


def _addition(scope: Scope, outcome: Outcome, name: str, default: float) -> Array:
    given = outcome.additions.get(name)
    return scope.value(given) if given else np.full((1, 1), default)


def censored_interval(scope: Scope, outcome: Outcome) -> tuple[Array, Array]:
    y, kind = scope.value(outcome.response), scope.value(outcome.additions["cens"])
    end = np.where(kind == INTERVAL, _addition(scope, outcome, "cens_upper", np.nan), np.inf)
    return np.where(kind == LEFT, -np.inf, y), np.where(kind == LEFT, y, end)


def copula_kinds(scope: Scope, outcome: Outcome) -> Array:
    """Whether each row's value says nothing, or is a point, or an interval of which sort."""
    rows = MarginRows(outcome)
    tops = [atom for atom in rows.support.atoms if rows.is_top(atom)]
    bottoms = [atom for atom in rows.support.atoms if not rows.is_top(atom)]
    low = _holds(scope, either(rows.has_low, *map(rows.has_end_at, tops)))
    high = _holds(scope, either(rows.has_high, *map(rows.has_end_at, bottoms)))
    counts = scope.known_rows(outcome.needs) & (_addition(scope, outcome, "weights", 1.0)[0] != 0)
    return np.select(
        [~counts, _holds(scope, rows.is_point), low & high, low, high],
        [copula.MISSING, copula.POINT, copula.BETWEEN, copula.ABOVE, copula.BELOW],
        copula.MISSING,
    )


def _holds(scope: Scope, test: Test) -> Array:
    return np.asarray(scope.by_row(as_number(test)) == 1)


@np.errstate(all="ignore")
def copula_scores(scope: WholeScope) -> tuple[Array, Array, Array]:
    """The points' log densities, summed; the scores' lower and upper ends; and their kinds.

    A censored time whose decision is unknown gets no ends here.
    """
    outcomes = [scope.spec.outcome(name) for name in scope.spec.copula]
    kinds = np.stack([copula_kinds(scope, outcome) for outcome in outcomes])
    ends = np.zeros((2, len(outcomes), scope.draws, scope.size))
    total = np.zeros((scope.draws, scope.size))
    for place, outcome in enumerate(outcomes):
        if (at := np.flatnonzero(kinds[place] == copula.POINT)).size:
            rows = _rows_by_cell(scope, outcome, at)
            distribution, y = outcome_distribution(rows, outcome), rows.value(outcome.response)
            total[:, at] += distribution.log_density(y)
            ends[1, place][:, at] = Scores(distribution, bool(outcome.decision)).at(y)
        if not outcome.can_be_missed and (at := np.flatnonzero(kinds[place] > copula.POINT)).size:
            rows = _rows_by_cell(scope, outcome, at)
            scores = Scores(outcome_distribution(rows, outcome))
            ends[0, place][:, at], ends[1, place][:, at] = _interval_scores(rows, outcome, scores)
    return total, ends, kinds


@np.errstate(all="ignore")
def _joint(scope: WholeScope) -> Array:
    """Of the copula's outcomes together."""
    outcomes = [scope.spec.outcome(name) for name in scope.spec.copula]
    total, ends, kinds = copula_scores(scope)
    is_missed = np.zeros(scope.size, dtype=bool)
    for place, outcome in enumerate(outcomes):
        if outcome.can_be_missed:
            is_missed, undecided = kinds[place] > copula.POINT, place
    whole = np.where(is_missed, copula.MISSING, kinds)
    total += copula.copula_log_likelihood(ends[0], ends[1], whole, copula_correlations(scope))
    if (at := np.flatnonzero(is_missed)).size:
        total[:, at] += _over_decisions(scope.subset(at), undecided, ends[..., at], kinds[:, at])
    # The margins have the same weights, which are missing only where nothing is scored.
    return np.asarray(np.nan_to_num(_addition(scope, outcomes[0], "weights", 1.0)) * total)


def _interval_scores(scope: Scope, outcome: Outcome, scores: Scores) -> tuple[Array, Array]:
    """An end that a row lacks may hold anything."""
    rows, y = MarginRows(outcome), scope.value(outcome.response)
    lower = upper = np.zeros((1, 1))
    if rows.has_low or rows.has_high:
        lower = upper = scores.at(scope.value(rows.low))
    if rows.high != rows.low:
        upper = scores.at(scope.value(rows.high))
    if rows.support.atoms:
        # The one finite end of an atom's interval is set by its own probability.
        beside = scores.beside_atom(y, y == rows.support.upper)
        is_exact = _holds(scope, rows.is_exact)
        lower, upper = np.where(is_exact, beside, lower), np.where(is_exact, beside, upper)
    return lower, upper


def _over_decisions(scope: Scope, place: int, ends: Array, kinds: Array) -> Array:
    """The copula's term where one margin's time is censored, and its decision unknown.

    Each decision gives the limits other scores. A time that never comes says nothing of its score.
    """
    outcome, correlations = scope.spec.outcome(scope.spec.copula[place]), copula_correlations(scope)
    joint = total = np.array(-np.inf)
    for decision, is_offered in MarginRows(outcome).decisions():
        distribution = outcome_distribution(scope, outcome, decided=scope.value(decision))
        scores = Scores(distribution, is_decided=True)
        ends[0, place], ends[1, place] = _interval_scores(scope, outcome, scores)
        share = scores.log_mass() + np.log(scope.value(is_offered))
        term = copula.copula_log_likelihood(ends[0], ends[1], kinds, correlations)
        joint = np.logaddexp(joint, np.where(share == -np.inf, share, share + term))
        total = np.logaddexp(total, share)
    never, is_open = log_never(distribution), kinds[place] == copula.ABOVE
    others = np.where(np.arange(len(kinds))[:, None] == place, copula.MISSING, kinds)
    term = copula.copula_log_likelihood(ends[0], ends[1], others, correlations)
    joint = np.logaddexp(joint, np.where(is_open, never + term, -np.inf))
    return np.asarray(joint - np.logaddexp(total, never))
