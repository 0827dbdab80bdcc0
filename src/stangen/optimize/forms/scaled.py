"""Chooses how to sample variables whose priors have an estimated location or scale.

Where the data leaves that scale free to shrink, the variables and their scale form a funnel, which
sampling in units of the prior removes. Where the data holds the variables, the same would make a
ridge. A smooth has both at once, so each gets what a group's effects get: the unit scale of its
approximate posterior, given the scale.
"""

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Parameters, Variable
from stangen.library.priors import named_arguments
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.pilot.curvature import semidefinite
from stangen.optimize.pilot.factoring import inverse
from stangen.optimize.records import Quadratic, Scaled

_MOST_DENSE = 64
"""Entries with scales of their own. Each gradient factorizes a matrix of this size."""


def _is_scaled(parameter: Parameter) -> bool:
    if not parameter.prior or parameter.is_bounded:
        return False
    given = named_arguments(parameter.prior)
    return any(isinstance(given.get(key), ex.Expr) for key in ("location", "scale"))


def scalable(layout: Layout, parameters: Parameters) -> list[Variable]:
    """The variables that could be sampled in units of their prior."""
    found = []
    for variable in layout.constrained("interval"):
        own = [parameters[name] for name in variable.entries]
        is_shrunk = all(name in layout.spec.scales.sds for name in variable.entries)
        if is_shrunk or (_is_scaled(own[0]) and _has_one_prior(own)):
            found.append(variable)
    return found


def scaled_sets(layout: Layout, parameters: Parameters) -> list[list[Parameter]]:
    """The entries to adapt, in sets that share hyperparameters. None scales another."""
    scaling = {name for parameter in parameters.values() for name in parameter.hyperparameters}
    sets: list[tuple[list[Parameter], set[str]]] = []
    for variable in layout.constrained("interval"):
        own = [parameters[name] for name in variable.entries]
        if all(map(_is_scaled, own)) and scaling.isdisjoint(variable.entries):
            used = {name for parameter in own for name in parameter.hyperparameters}
            linked = [each for each in sets if each[1] & used]
            sets = [each for each in sets if each not in linked]
            entries = [parameter for others, _ in linked for parameter in others]
            sets.append(([*entries, *own], used.union(*(names for _, names in linked))))
    return [own for own, _ in sets if _has_one_prior(own) or len(own) <= _MOST_DENSE]


def _has_one_prior(entries: list[Parameter]) -> bool:
    return len({parameter.prior for parameter in entries}) == 1


def adapt_scaled(
    pilot: Pilot, found: Approximation, sets: list[list[Parameter]]
) -> tuple[Scaled, ...]:
    """Each set given those before it, with everything else integrated out."""
    solved = pilot.solve(found.point) if sets else None
    if solved is None:
        return ()
    coordinates, point = pilot.coordinates, found.point.population
    places = np.array([coordinates.place[parameter.name] for own in sets for parameter in own])
    unknowns = pilot.population_start + places
    covariance = found.covariance_with(unknowns)[unknowns]
    mode = point[places] + found.solver.solve(solved[1])[unknowns]
    # What the pilot's stand-in for each prior has added is taken out again.
    slope, bend = np.transpose([coordinates.free[p].derivatives(point[p]) for p in places.tolist()])
    stand_in, adapted, first = slope + bend * point[places], [], 0
    for own in sets:
        end = first + len(own)
        precision = inverse(covariance[:end, :end])[first:]
        own_bend = bend[first:end]
        measured = precision[:, first:] - np.diag(own_bend)
        # With the noise integrated out, nothing would stop the entries on their way to a perfect
        # fit. This term gives back what that takes from a Gaussian outcome's information.
        information = 2 * np.outer(slope[first:end], slope[first:end]) / pilot.bound.rows.size
        information += semidefinite(measured[None], own_bend)[0]
        pull, coupling = precision @ mode[:end] - stand_in[first:end], -precision[:, :first]
        pull += (information - measured) @ mode[first:end]
        names, axes = tuple(parameter.name for parameter in own), None
        if _has_one_prior(own) and own[0].hyperparameters:
            information, axes = np.linalg.eigh(information)
            information, pull, coupling = information.clip(0), axes.T @ pull, axes.T @ coupling
        adapted.append(Scaled(names, Quadratic(information, pull, coupling), axes))
        first = end
    return tuple(adapted)
