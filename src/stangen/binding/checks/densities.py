"""Checks the densities that users wrote: on the data, and at values of the parameters."""

from collections.abc import Iterator

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, row_listing
from stangen.ir.outcomes import EXACT, Component, Outcome
from stangen.ir.writing import written
from stangen.library.distributions.custom import Custom, DensityError, IntegrationError
from stangen.library.distributions.wrappers import Truncated, log_interval
from stangen.numeric.likelihood import (
    censored_interval,
    component_distribution,
    outcome_distribution,
)
from stangen.numeric.rows import Values
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope

_MOST_ROWS, _POSTERIOR_DRAWS = 2000, 10
_FAR, _MOST_TAILS = np.log(1e-9), 3
"""The log probability below which a CDF's rounding may show, and how many such rows to try."""


def _written_components(bound: Bound) -> list[tuple[Outcome, Component]]:
    spec = bound.layout.spec
    parts = ((o, part) for o in spec.scored for c in o.components for part in c.parts)
    return [(outcome, part) for outcome, part in parts if part.family.written]


def check_ends(bound: Bound, outcome: Outcome, component: Component) -> None:
    """Checks the outcome against a density's `lower` and `upper`, where the data gives those."""
    assert component.family.written
    scope, given, used = bound.scope(), component.family.written.given, bound.counted[outcome.name]
    y, is_count = scope.by_row(outcome.response), component.family.support.is_discrete
    for side, sign, word in (("lower", -1, "below"), ("upper", 1, "above")):
        if side not in given or scope.spec.needs_parameter(given[side]):
            continue
        end, name = scope.by_row(given[side]), f"{side}={written(given[side])}"
        is_odd = ~np.isfinite(end) | (is_count & ((end < 0) | (end != np.floor(end))))
        is_outside = (sign * (y - end) > 0) & (len(outcome.components) == 1)
        for bad, what in (
            (is_odd, f"{name} is not a {'count' if is_count else 'finite number'}"),
            (is_outside, f"{written(outcome.response)} is {word} {name}"),
        ):
            if (used & bad).any():
                cause = f"{what} on {row_listing(np.flatnonzero(used & bad))}."
                raise StangenError(cause, given[side].span, "Correct those rows, or that end.")


def check_at_prior(bound: Bound, values: Values) -> None:
    """A wide prior reaches values that no formula is meant for, so most draws decide."""
    for outcome, component in _written_components(bound):
        verdicts = list(_verdicts(bound, outcome, component, values))
        wrong = [verdict for verdict in verdicts if isinstance(verdict, DensityError)]
        if len(wrong) > verdicts.count(True):
            raise wrong[0]


def faults(bound: Bound, values: Values) -> Iterator[StangenError]:
    """What is wrong with any of the densities, at any of these draws."""
    for outcome, component in _written_components(bound):
        for verdict in _verdicts(bound, outcome, component, values):
            if isinstance(verdict, StangenError):
                yield verdict
    yield from rounded_tails(bound, values)


def rounded_tails(bound: Bound, values: Values) -> Iterator[DensityError]:
    """Where truncation or censoring needs a tail that a written CDF has too few digits for."""
    for outcome in bound.layout.spec.scored:
        own = [component for component in outcome.components if component.family.written]
        if not (own and outcome.additions.keys() & {"cens", "lb", "ub"}):
            continue
        at = np.flatnonzero(bound.weights(outcome) > 0)
        scope = TableScope(bound.layout, bound.rows, values).subset(at)
        for cell, start, end in _farthest_intervals(scope, outcome):
            for component in own:
                whole = component_distribution(scope, outcome, component, decided=False)
                assert isinstance(whole, Custom)
                shape, arguments = (scope.draws, scope.size), whole.arguments.items()
                one = Custom(
                    whole.family, {n: np.broadcast_to(x, shape)[cell] for n, x in arguments}
                )
                try:
                    if np.isfinite(stated := log_interval(one, np.array(start), np.array(end))):
                        one.check_interval(start, end, float(stated))
                except DensityError as error:
                    yield error


@np.errstate(all="ignore")
def _farthest_intervals(
    scope: Scope, outcome: Outcome
) -> list[tuple[tuple[int, int], float, float]]:
    """The draw, the row and the ends of the least probable ones that the likelihood needs."""
    whole, intervals, found = outcome_distribution(scope, outcome, decided=False), [], []
    if isinstance(whole, Truncated):
        intervals.append((whole.lower - whole.discrete, whole.upper, np.array(True)))
        whole = whole.whole
    if "cens" in outcome.additions:
        is_censored = scope.value(outcome.additions["cens"]) != EXACT
        intervals.append((*censored_interval(scope, outcome), is_censored))
    for start, end, is_needed in intervals:
        mass = log_interval(whole, start, end)
        mass = np.where(is_needed & np.isfinite(mass), mass, 0)
        mass = np.broadcast_to(mass, (scope.draws, scope.size))
        starts, ends, _ = np.broadcast_arrays(start, end, mass)
        for place in np.unique(mass, return_index=True)[1][:_MOST_TAILS]:
            if mass[cell := divmod(int(place), scope.size)] < _FAR:
                found.append((cell, float(starts[cell]), float(ends[cell])))
    return found


def posterior_faults(bound: Bound, values: Values) -> list[str]:
    """For a fit's diagnostics. The draws with the most extreme values are among those tried."""
    if not _written_components(bound):
        return []
    scalars = [x for x in values.values() if x.ndim == 1]
    extremes = dict.fromkeys(int(pick(x)) for x in scalars for pick in (np.argmin, np.argmax))
    spread = np.linspace(0, len(scalars[0]) - 1, _POSTERIOR_DRAWS, dtype=int)
    tried = np.unique([*list(extremes)[: 2 * _POSTERIOR_DRAWS], *spread])
    fault = next(faults(bound, {name: x[tried] for name, x in values.items()}), None)
    if fault is None:
        return []
    verdict = "do not use these estimates" if isinstance(fault, DensityError) else "check it"
    return [f"{fault.cause} The posterior reaches there, so {verdict}. {fault.fix}"]


def _verdicts(
    bound: Bound, outcome: Outcome, component: Component, values: Values
) -> Iterator[StangenError | bool]:
    """For each draw, its fault, or else whether it gives a density at all."""
    scope = TableScope(bound.layout, bound.rows, values)
    at = np.flatnonzero(bound.counted[outcome.name])
    whole = component_distribution(scope.subset(at), outcome, component, decided=False)
    assert isinstance(whole, Custom)
    rng = np.random.default_rng(0)
    for draw in range(scope.draws):
        rows = rng.permutation(at.size)[:_MOST_ROWS]
        arguments = {
            name: np.broadcast_to(x, (scope.draws, at.size))[draw, rows]
            for name, x in whole.arguments.items()
        }
        try:
            yield Custom(component.family, arguments).check()
        except (DensityError, IntegrationError) as error:
            yield error
