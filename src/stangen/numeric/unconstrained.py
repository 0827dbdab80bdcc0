"""The population's parameters on the whole real line, with every constant of their prior."""

import itertools
import math
from dataclasses import replace

import numpy as np
from scipy import special

from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.variables import Parameter, Parameters
from stangen.library.constraints import JOINT
from stangen.library.priors import support
from stangen.numeric.intervals import Interval
from stangen.numeric.matrices import entries_of
from stangen.numeric.priors import joint_arguments, normalized_log_prior, prior_shift
from stangen.numeric.rows import Values


class Unconstrained:
    """Points are (draws, numbers). The priors must all be proper."""

    def __init__(self, layout: Layout, parameters: Parameters) -> None:
        self._layout, self._parameters = layout, parameters
        self._free = [p for p in parameters.values() if p.is_entry and p.constant is None]
        self._joint = layout.constrained(*JOINT)
        # After the first, an ordered entry is bounded by the one before it.
        orders = (list(variable.entries) for variable in layout.constrained("ordered"))
        self._before = {b: a for names in orders for a, b in itertools.pairwise(names)}

    def _interval(self, parameter: Parameter, values: Values) -> tuple[Interval, Array, Array]:
        """It is an offset plus a scale times a value in the interval."""
        offset, scale = np.zeros(1), np.ones(1)
        if before := self._before.get(parameter.name):
            return Interval(0, math.inf), values[before], scale
        if simplex := parameter.simplex:
            earlier = simplex.names[: simplex.names.index(parameter.name)]
            left = simplex.total - sum((values[name] for name in earlier), offset)
            reach = np.minimum(left, parameter.upper) - parameter.lower
            return Interval(0, 1), offset + parameter.lower, reach
        return Interval(parameter.lower, parameter.upper), offset, scale

    @property
    def size(self) -> int:
        return len(self._free) + sum(JOINT[v.constraint].freedom(v) for v in self._joint)

    def places(self, entries: list[Parameter]) -> list[int]:
        place = {parameter.name: place for place, parameter in enumerate(self._free)}
        return [place[entry.name] for entry in entries]

    @np.errstate(divide="ignore")
    def points(self, values: Values) -> Array:
        columns = [np.empty((len(next(iter(values.values()))), 0))]
        for parameter in self._free:
            interval, offset, scale = self._interval(parameter, values)
            columns.append(interval.unconstrain((values[parameter.name] - offset) / scale))
        for variable in self._joint:
            shares = JOINT[variable.constraint].shares(variable, entries_of(variable, values))
            columns += list(special.logit(shares))
        # Rounding may have put a draw on its bound.
        return np.asarray(np.nan_to_num(np.column_stack(columns), posinf=37.0, neginf=-745.0))

    @np.errstate(all="ignore")
    def values(self, points: Array) -> tuple[dict[str, Array], Array]:
        """Each point by result name, and its log prior density as a point.

        Bounds that join several parameters are left to `joint_bounds.log_share_within`.
        """
        fixed = {n: p.constant for n, p in self._parameters.items() if p.constant is not None}
        values = {name: np.full(len(points), value) for name, value in fixed.items()}
        density, columns = np.zeros(len(points)), iter(points.T)
        for parameter, u in zip(self._free, columns, strict=False):
            interval, offset, scale = self._interval(parameter, values)
            values[parameter.name] = offset + scale * interval.constrain(u)
            density += np.log(scale) + np.log(np.abs(interval.slope(u)))
        for variable in self._joint:
            joint = JOINT[variable.constraint]
            a, b = joint.share_shapes(variable, joint_arguments(variable, self._parameters))
            logits = np.stack([next(columns) for _ in a])
            x = joint.from_shares(variable, special.expit(logits))
            values |= dict(zip(variable.entries, x, strict=True))
            density += a @ special.log_expit(logits) + b @ special.log_expit(-logits)
            density -= special.betaln(a, b).sum()
        for parameter in self._free:
            assert parameter.prior
            x = values[parameter.name] + prior_shift(parameter.prior, values)
            density += normalized_log_prior(self._as_written(parameter), x, values)
        return values, np.where(np.isnan(density), -np.inf, density)

    def _as_written(self, parameter: Parameter) -> Parameter:
        """Above the fastest response it is the likelihood that is 0, and not the prior."""
        if not (parameter.upper_from_data and parameter.prior) or parameter.hyperparameters:
            return parameter
        spec = self._layout.spec
        if not spec.outcome(spec.predictors[parameter.name].outcome or "").is_shifted:
            return parameter
        return replace(parameter, upper=support(parameter.prior)[1])
