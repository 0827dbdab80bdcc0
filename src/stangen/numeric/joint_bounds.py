"""How much of their independent priors is left once cutpoints are in order, and others fit."""

import math

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir.layout import Layout, deviations_name
from stangen.ir.variables import Parameter, Parameters, Prior
from stangen.numeric.prior_draws import draw_one, draw_values, range_fits

_DRAWS, _FEWEST_WITHIN = 200_000, 100
_FLAT = Prior("beta", (1, 1))


def log_share_within(
    layout: Layout, parameters: Parameters, rng: np.random.Generator
) -> tuple[float, float]:
    """Its log, and the Monte Carlo variance of that. It is exact where the priors are alike."""
    sets = [[parameters[name] for name in v.entries] for v in layout.constrained("ordered")]
    for simplex in dict.fromkeys(p.simplex for p in parameters.values() if p.simplex):
        sets.append([parameters[name] for name in simplex.names])
    for pair in dict.fromkeys(p.range for p in parameters.values() if p.range):
        sets.append([parameters[pair.middle], parameters[pair.width]])
    total, variance = 0.0, 0.0
    for members in sets:
        if _has_equal_orders(members):
            total -= math.lgamma(len(members) + 1)
        else:
            share = _simulated_share(layout, parameters, members, rng)
            total += math.log(share)
            variance += (1 - share) / (share * _DRAWS)
    return total, variance


def _has_equal_orders(members: list[Parameter]) -> bool:
    """Flat weights fit under their total exactly as often as alike values are in order."""
    if members[0].simplex:
        forms = {(p.prior.distribution, p.prior.arguments) for p in members if p.prior}
        is_whole = all((p.lower, p.upper) == (0, members[0].simplex.total) for p in members)
        return is_whole and forms == {(_FLAT.distribution, _FLAT.arguments)}
    return not members[0].range and len({p.prior for p in members}) == 1


def _simulated_share(
    layout: Layout, parameters: Parameters, members: list[Parameter], rng: np.random.Generator
) -> float:
    # Giving what the members' priors cannot need spares drawing it.
    given = {deviations_name(group): np.zeros((1, 1, 1)) for group in layout.spec.groups}
    for variable in layout.constrained("ordered"):
        given |= {name: np.array([float(place)]) for name, (place,) in variable.entries.items()}
    values = draw_values(layout, parameters, given, _DRAWS, rng)
    drawn = np.stack([draw_one(member, values, _DRAWS, rng) for member in members])
    if simplex := members[0].simplex:
        is_within = drawn.sum(axis=0) <= simplex.total
    else:
        is_within = range_fits(*drawn) if members[0].range else (np.diff(drawn.T) > 0).all(axis=1)
    if is_within.sum() < _FEWEST_WITHIN:
        raise StangenError(
            f"The priors of {listing(p.name for p in members)} so seldom keep to their joint "
            "bound that their total mass cannot be found.",
            fix="Give them one prior, or priors that mostly keep to it.",
        )
    return float(is_within.mean())
