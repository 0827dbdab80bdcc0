"""Finds the cutpoint from which the others of its set are measured.

Stan holds an ordered vector as its first entry and the logs of the gaps. If the lowest categories
are empty, that entry roams the prior's tail while a gap must follow it exactly, to keep a later
cutpoint in place. Chains diverge on that curved ridge, and miss the tail.
"""

import numpy as np

from stangen.ir.variables import Variable
from stangen.numeric.chunking import total_log_likelihood
from stangen.optimize.pilot.approximation import Pilot, Point

_FAR = 50.0
_SLIGHT = 3.0
"""A loss of log likelihood that still leaves the prior's tail within the posterior."""


@np.errstate(all="ignore")
def anchors(pilot: Pilot, point: Point) -> dict[Variable, int]:
    """How many of each set's lowest cutpoints no response needs, where there are any.

    They are those that can move far down at a slight loss, whatever the family and its link.
    If the rest can move far up too, none is held in place, and an anchor would only hide the ridge.
    """
    values = pilot.values(point)
    (least,) = total_log_likelihood(pilot.layout, pilot.bound.rows, values) - _SLIGHT

    def can_move(names: list[str], step: float) -> bool:
        moved = values | {name: values[name] + step for name in names}
        return bool(total_log_likelihood(pilot.layout, pilot.bound.rows, moved)[0] > least)

    places = {}
    for variable in pilot.layout.constrained("ordered"):
        names, place = list(variable.entries), 0
        while place + 1 < len(names) and can_move(names[: place + 1], -_FAR):
            place += 1
        if place and not can_move(names[place:], _FAR):
            places[variable] = place
    return places
