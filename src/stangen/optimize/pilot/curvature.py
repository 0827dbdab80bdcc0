"""The likelihood's gradient and Gauss-Newton information, from the evaluator alone.

A row's log-likelihood depends on the parameters only through its family's few arguments, here
called features. So it is differentiated twice in those, and they once in the parameters. All of a
group's levels are moved at once, since each row sees one of them. Rows with the same features
are a cell, and only the density itself is computed for each of them.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.ir import algebra
from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr
from stangen.ir.groups import Group
from stangen.ir.outcomes import Outcome
from stangen.numeric.intervals import Interval
from stangen.numeric.likelihood import (
    group_log_joint,
    log_weight,
    margin_log_likelihood,
    memberships,
    working_arguments,
)
from stangen.numeric.rows import Values
from stangen.numeric.scope import Scope, take_rows
from stangen.numeric.states import StepScope, TableScope
from stangen.optimize.pilot.axes import Axis, moved_along, own_axes
from stangen.optimize.pilot.tallies import Tally

_LINE = Interval(-math.inf, math.inf)
_CHUNK = 50_000
"""Numbers in one array, of those that are worked on together. More would leave the cache."""


@dataclass(frozen=True)
class _Feature:
    expr: Expr | str
    """An expression, or a cutpoint's name."""
    interval: Interval = _LINE
    width: int = 1


class Margin:
    """One outcome's log-likelihood, as a function of its features: (features, points, cells)."""

    def __init__(self, bound: Bound, outcome: Outcome, at: Array | None = None) -> None:
        """`at` are its rows, if not those that are scored. They are then not merged."""
        spec = bound.layout.spec
        self.bound, self.outcome, self._data = bound, outcome, bound.scope()
        scored = np.flatnonzero(bound.counted[outcome.name])
        self.tally = Tally.of(self._data, outcome, scored) if at is None else Tally.plain(at)
        self.at = self.tally.firsts
        """One row of each cell."""
        self._has_every_row = np.array_equal(self.at, np.arange(bound.rows.size))
        self.levels = {
            member: np.clip(
                bound.rows.groups[member][self.at], 0, bound.layout.group_size(group) - 1
            )
            for group in bound.layout.effects
            for member in group.members
        }
        """Each cell's. One that has no level does not depend on the group, so any will do."""
        self.shares = {g: self._shares(g) for g in spec.groups if g.is_multiple}
        """Each member's part in what moving all of the levels does: (cells, members)."""
        found: dict[Expr | str, _Feature] = {}
        for component in outcome.components:
            arguments = working_arguments(component)
            for parameter in component.family.parameters:
                expr = arguments[parameter.name]
                is_open = parameter.working != "identity" or parameter.below_outcome
                interval = _LINE if is_open else Interval(parameter.lower, parameter.upper)
                if spec.needs_parameter(expr):
                    found.setdefault(expr, _Feature(expr, interval, spec.size(expr.dims)))
            found |= {name: _Feature(name) for name in component.cutpoints}
        for weight in itertools.chain(*outcome.mixing):
            if spec.needs_parameter(weight):
                logit = algebra.exact_logit(weight)
                feature = _Feature(logit) if logit else _Feature(weight, Interval(0, 1))
                found.setdefault(feature.expr, feature)
        self._features = list(found.values())
        self.count = sum(feature.width for feature in self._features)
        ends = np.cumsum([0, *(feature.width for feature in self._features)]).tolist()
        self.slices = list(itertools.starmap(slice, itertools.pairwise(ends)))
        """Of the features: one for each argument, which may have a value for each option."""
        self.widest = max((feature.width for feature in self._features), default=1)
        self._chunk = _CHUNK // self.widest
        if outcome.chain:
            self._chunk *= 80  # each chunk is filtered step by step
        self._steps: Array | None = None

    @np.errstate(all="ignore")
    def _shares(self, group: Group) -> Array:
        given = self._data.spec.structure(group).weights
        weights = np.stack([self._data.by_row(weight)[self.at] for weight in given], axis=1)
        return np.asarray(np.nan_to_num(weights / weights.sum(axis=1)[:, None], posinf=0, neginf=0))

    def write_features(self, table: TableScope, features: Array) -> None:
        is_merged = self.tally.cell is not None
        rows = table if self._has_every_row else table.subset(self.at, alone=is_merged)
        for f, own in zip(self._features, self.slices, strict=True):
            value = table.values[f.expr][:, None] if isinstance(f.expr, str) else rows.value(f.expr)
            features[own] = f.interval.unconstrain(value)

    def log_likelihood(self, features: Array) -> Array:
        """(points, the tally's rows)."""
        return np.concatenate([self._score(part) for part in self._in_chunks(features)])

    def _score(self, features: Array) -> Array:
        found = margin_log_likelihood(self.scope(features), self.outcome)
        return np.broadcast_to(found, (features.shape[1], self.tally.rows.size))

    def _in_chunks(self, by_point: Array) -> list[Array]:
        """Along the second axis."""
        stride = max(1, self._chunk // self.tally.rows.size)
        return [
            by_point[:, start : start + stride] for start in range(0, by_point.shape[1], stride)
        ]

    @np.errstate(invalid="ignore")
    def _row_terms(self, features: Array, at: Array) -> Array:
        """Terms with the log-likelihood's gradient at `at`, each of one row's features alone.

        In a mixture by group that takes EM's step: the groups' memberships are held as at `at`.
        """
        if not self.outcome.by:
            return self._score(features)
        group, joint = group_log_joint(self.scope(at[:, None]), self.outcome)
        shares = memberships(joint)[..., group]
        scope = self.scope(features)
        terms = group_log_joint(scope, replace(self.outcome, by=None))[1]
        for term, component in zip(terms, self.outcome.components, strict=True):
            # The weight counts once for a group, and not on each of its rows.
            term -= scope.value(log_weight(component)) * (1 - 1 / np.bincount(group)[group])
        return np.asarray(np.where(shares > 0, shares * terms, 0).sum(axis=0))

    def scope(self, features: Array) -> Scope:
        """The evaluator on the tally's rows, with the features set to these values."""
        cells, rows = (
            StepScope(self._data, at, self._data.spec.needs_parameter, None)
            for at in (self.at, self.tally.rows)
        )
        cutpoints, cell = {}, self.tally.cell
        for feature, own in zip(self._features, self.slices, strict=True):
            value = feature.interval.constrain(features[own])
            if isinstance(feature.expr, str):
                cutpoints[feature.expr] = value[0, :, 0]
                continue
            value = value if feature.expr.dims else value[0]
            cells.pin(feature.expr, value)
            rows.pin(feature.expr, value if cell is None else take_rows(value, cell))
        cells.values = rows.values = cutpoints
        cells.draws = rows.draws = features.shape[1]
        rows.cells = None if cell is None else (cells, cell)
        return rows

    def _changes(self, features: Array, axes: list[Axis], moves: Array) -> Array:
        """Of each row's term by each of (moves, axes): (moves, rows). A row that any of them
        leaves without a density has none."""
        parts = self._in_chunks(np.vstack([np.zeros(len(axes)), moves]).T)
        moved = (moved_along(features, axes, part) for part in parts)
        values = np.concatenate([self._row_terms(points, features) for points in moved])
        changes = values[1:] - values[0]
        changes[:, ~np.isfinite(changes).all(axis=0)] = 0
        return np.asarray(changes)

    def _step_sizes(self, features: Array) -> Array:
        # A feature that is fixed at its bound, as nu is for a Cauchy, is infinite here.
        # The logit of a level that is not on offer is all but infinite.
        size = np.sqrt(np.mean(np.where(np.abs(features) < 1e100, features, 0) ** 2, axis=1)) + 1e-3
        steps = 1e-4 * size if self._steps is None else self._steps.clip(1e-11 * size, 0.1 * size)
        return np.asarray(steps)

    def derivatives(self, features: Array, axes: list[Axis] | None = None) -> tuple[Array, Array]:
        """At one point (features, cells): the gradients and negative Hessians, cells first."""
        axes = axes or own_axes(slice(0, self.count))
        count, sizes = len(axes), self._step_sizes(features)
        steps = np.array([sizes[axis.features].mean() for axis in axes])
        unit, (one, other) = np.diag(steps), np.triu_indices(count, 1)
        changes = self._changes(features, axes, np.vstack([unit, -unit, unit[one] + unit[other]]))
        up, down, both = np.split(self.tally.by_cell(changes), [count, 2 * count])
        hessian = np.zeros((self.at.size, count, count))
        np.einsum("nkk->nk", hessian)[:] = -(up + down).T / steps**2
        across = (up[one] + up[other] - both).T / (steps[one] * steps[other])
        hessian[:, one, other] = hessian[:, other, one] = across
        bends = np.abs(changes[:count] + changes[count : 2 * count]) @ self.tally.counts
        self._steps = np.full(self.count, np.inf)
        for axis, bend in zip(axes, bends / self.tally.counts.sum() / steps**2, strict=True):
            own = self._steps[axis.features]
            np.minimum(own, 3e-4 / np.sqrt(bend + 1e-300), out=own)
        return (up - down).T / (2 * steps), hessian

    def location_derivatives(self, features: Array) -> tuple[Array, Array]:
        """Each row's slope and negative curvature in the first feature, at one point."""
        step = self._step_sizes(features)[0]
        up, down = self._changes(features, own_axes(slice(0, 1)), np.array([[step], [-step]]))
        return (up - down) / (2 * step), -(up + down) / step**2


def semidefinite(hessian: Array, beside: Array | float = 0.0, *, reflect: bool = False) -> Array:
    """The nearest stack of positive semidefinite matrices, in units of their mean diagonal.

    `beside` is added to that, for entries that may be nothing but rounding error. With
    `reflect`, a negative curvature changes its sign, and is not dropped.
    """
    scale = np.sqrt(np.abs(np.einsum("nkk->nk", hessian)).mean(axis=0) + beside) + 1e-150
    sizes = np.outer(scale, scale)
    roots, vectors = np.linalg.eigh(hessian / sizes)
    roots = np.abs(roots) if reflect else np.maximum(roots, 0)
    clipped = (vectors * roots[:, None]) @ vectors.transpose(0, 2, 1)
    # Stan wants a matrix symmetric to 1e-8, however large its entries are.
    return np.asarray((clipped + clipped.transpose(0, 2, 1)) / 2 * sizes)


def moved_features(margins: list[Margin], values: Values) -> list[Array]:
    """Each margin's features at many points, evaluated a few points at a time."""
    bound = margins[0].bound
    points = len(next(iter(values.values())))
    found = [np.empty((margin.count, points, margin.at.size)) for margin in margins]
    stride = max(1, 2_000_000 // max(margin.widest * margin.at.size for margin in margins))
    for start in range(0, points, stride):
        within = slice(start, start + stride)
        scope = TableScope(bound.layout, bound.rows, {n: v[within] for n, v in values.items()})
        for margin, features in zip(margins, found, strict=True):
            margin.write_features(scope, features[:, within])
    return found
