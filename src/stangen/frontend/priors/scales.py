"""The natural centre and spread of each predictor, on its link scale, where it has them."""

import math
from dataclasses import dataclass

import numpy as np

from stangen.binding.bound import Bound, time_limits
from stangen.ir.family import Family, FamilyParameter
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Predictor
from stangen.library.links import LINKS


@dataclass(frozen=True)
class Scale:
    """NaN stands for a number that the data would set, if it were there."""

    centre: float | None
    """None if an intercept has no natural size."""
    spread: float
    centre_from_data: bool = False
    spread_from_data: bool = False
    is_wide: bool = True
    """Heavy tails and 2.5 spreads, rather than a normal of one spread."""
    line_share: float = 1.0
    """The share of the spread that a curve's straight line gets. Its prior is always wide."""
    is_strict: bool = False
    """No term may add much more than the spread to a row, even where another could cancel it."""


def outcome_moments(bound: Bound | None, outcome: Outcome, family: Family) -> tuple[float, float]:
    """The mean and sd of the outcome, on the scale of its family's first parameter."""
    if bound is None or outcome.response.dims:
        return math.nan, math.nan
    scope = bound.scope()
    with np.errstate(all="ignore"):
        y = scope.by_row(outcome.response)
        if "trials" in outcome.additions:
            y = y / scope.by_row(outcome.additions["trials"])
        y = np.log(y) if family.transform == "log" else y
    weights = bound.weights(outcome)
    used = np.isfinite(y) & (weights > 0)
    if not used.any():
        return math.nan, math.nan
    y, weights = y[used], weights[used]
    mean, count = float(np.average(y, weights=weights)), max(weights.sum(), 2.0)
    variance = np.average((y - mean) ** 2, weights=weights) * count / (count - 1)
    sd = math.sqrt(variance) if np.ptp(y) else 0.0
    is_racer = any(r.family is family for c in outcome.components for r in c.family.racers)
    if family.transform == "log" and (is_racer or any(p.below_outcome for p in family.parameters)):
        # A long shift squeezes log(y), and says nothing of the spread of what is added to it.
        return mean, max(sd, 1.0)
    return mean, sd or abs(mean) or 1.0


def fastest_response(bound: Bound | None, outcome: Outcome) -> float:
    limits = time_limits(bound, outcome) if bound else {}
    return limits[()][0] if limits else math.nan


def family_of(outcome: Outcome, role: FamilyParameter) -> Family:
    families = [part.family for component in outcome.components for part in component.parts]
    found = [family for family in families if role in family.parameters]
    found += [family for family in families if role.name in family.arguments]
    return next(iter(found), outcome.family)


def family_scale(bound: Bound | None, outcome: Outcome, role: FamilyParameter, link: str) -> Scale:
    """For a family's parameter under a link."""
    family = family_of(outcome, role)
    is_main = role == family.main
    if LINKS[link].has_unit_scale or (
        is_main and (family.support.has_levels or family.has_options)
    ):
        return Scale(0.0, 1.0, is_wide=is_main)
    mean, sd = outcome_moments(bound, outcome, family)
    is_location = role.units == 1 and math.isinf(role.lower)
    if role.prior and role.prior[0] == "normal":
        # It has no units, and tails that the data may not hold down.
        centre, spread = role.prior[1]
        is_own = link == "identity"
        return Scale(centre, spread, is_wide=False) if is_own else Scale(0.0, 1.0, is_wide=False)
    if is_main and role.units >= 0:
        if link == "identity":
            return Scale(mean, sd, centre_from_data=True, spread_from_data=True)
        typical = abs(mean) or 0.1
    elif role.below_outcome:
        typical = fastest_response(bound, outcome) / 2
    elif role.units:
        typical = role.typical(mean, sd)
    else:
        return Scale(0.0, 1.0) if link == "identity" else Scale(_typical_log(role), 1.0)
    if link == "identity":
        centre = mean if is_location else 0.0
        return Scale(centre, typical, centre_from_data=is_location, spread_from_data=True)
    if link not in ("log", "logm1"):
        centre = float(LINKS[link].apply(np.array(typical)))
        spread = max(abs(centre), typical if link == "softplus" else 0.0)
        return Scale(centre, spread, centre_from_data=True, spread_from_data=True)
    # The data may allow a non-decision time near 0, and a heavy tail would then never end.
    return Scale(math.log(typical), 1.0, centre_from_data=True, is_wide=not role.below_outcome)


def _typical_log(role: FamilyParameter) -> float:
    """A whole number near the log of the middle of its default prior."""
    if role.prior and role.prior[0] == "lognormal":
        return role.prior[1][0]
    if role.prior and role.prior[0] == "gamma":
        return float(round(math.log(role.prior[1][0] / role.prior[1][1])))
    return 0.0


def own_scale(bound: Bound | None, outcome: Outcome | None, predictor: Predictor) -> Scale | None:
    """The scale that a predictor's family or link gives it."""
    role, link = predictor.role, predictor.link
    if role and outcome:
        if role.below_outcome and fastest_response(bound, outcome) <= 0:
            return None
        if role.below_outcome and link == "logit":
            return Scale(0.0, 1.0, is_wide=False)
        # A probability under a link that does not keep it one has no natural scale.
        others = ["identity"] if role.upper == 1 else ["identity", "log"]
        if link in (*role.links, *others) and not predictor.scale:
            return family_scale(bound, outcome, role, link)
    if link in ("logit", "probit") and predictor.scale is None:
        return Scale(0.0, 1.0, is_wide=False)
    if link == "fisher" and predictor.scale is None:
        return _correlation_scale(len(predictor.peers))
    return Scale(None, 1.0, is_wide=False) if link == "log" else None


def _correlation_scale(pairs: int) -> Scale:
    """The intercepts alone then spread each correlation about as lkj(2) does."""
    outcomes = (1 + math.isqrt(1 + 8 * pairs)) // 2
    spread = round(0.35 * math.sqrt(3 / (outcomes + 1)), 2)
    return Scale(0.0, spread, is_wide=False, line_share=0.4, is_strict=True)
