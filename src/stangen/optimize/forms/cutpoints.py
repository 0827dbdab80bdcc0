"""Finds the cutpoint from which the others of its set are measured.

Stan holds an ordered vector as its first entry and the logs of the gaps. If the lowest categories
are empty, that entry roams the prior's tail while a gap must follow it exactly, to keep a later
cutpoint in place. Chains diverge on that curved ridge, and miss the tail.
"""

import numpy as np

from stangen.ir.variables import Variable
from stangen.optimize.pilot.approximation import Approximation, Pilot
from stangen.optimize.pilot.factoring import inverse

_LOOSE = 0.5
"""A cutpoint's variance beyond the least in its set: about what two responses below it leave."""


def anchors(pilot: Pilot, found: Approximation) -> dict[Variable, int]:
    """The place of each set's first cutpoint that the data holds, where that is not its first."""
    places, sets = {}, pilot.layout.constrained("ordered")
    for variable, own in zip(sets, pilot.coordinates.ordered, strict=True):
        precision = inverse(found.population_covariance)[np.ix_(own, own)]
        variances = np.diag(inverse(precision))  # given the other parameters
        if place := int(np.argmax(variances < variances.min() + _LOOSE)):
            places[variable] = place
    return places
