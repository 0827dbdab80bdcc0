"""Default priors for the coefficients and sds of one linear formula.

Each design column is first cleared of the columns that it contains: the intercept, for `x:z` also
x and z, and any that it is nearly collinear with. The priors are on the coefficients of those
cleared columns, in units of what is left of each given all the others. An effect that the outcome's
spread allows is then within its prior, however the formula spells the columns.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stangen.binding.bound import Bound
from stangen.frontend.priors.clearing import Clearing, norms, shares_left, weighted
from stangen.frontend.priors.scales import Scale
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Effect, Layout
from stangen.ir.terms import Term
from stangen.ir.variables import Prior
from stangen.numeric.indicators import Indicators, StandIns, widest
from stangen.numeric.populations import known_covariance

_WIDE = 2.5
_INDEPENDENT = 1e-12
"""Below this, a design is too near collinear for stand-ins to give its weights."""
_Shift = tuple[tuple[str, float], ...]


@dataclass(frozen=True, eq=False)
class _Columns:
    """One term of one predictor, times that predictor's multiplier."""

    predictor: str
    term: Term
    multiplier: ex.Expr
    names: tuple[str, ...]
    variables: frozenset[str]
    is_numeric: bool
    """It holds a measurement, which has units; and not only levels and truth values."""


@dataclass
class Regression:
    layout: Layout
    bound: Bound | None
    scale: Scale
    multipliers: Mapping[str, ex.Expr]
    offsets: list[ex.Expr]
    row_weights: Array | None
    """How much each of the table's rows counts in the fit."""
    cutpoints: tuple[str, ...] = ()
    """They stand in for the intercept."""

    def priors(self) -> dict[str, Prior]:
        predictors = self.layout.spec.predictors
        terms = [self._columns(n, term) for n in self.multipliers for term in predictors[n].terms]
        terms = [columns for columns in terms if columns.names]
        terms.sort(key=lambda c: (c.is_numeric, len(c.variables)))
        baseline = self._baseline(terms)
        slopes = [c for c in terms if c is not baseline]
        found = self._coefficient_priors(baseline, slopes) if baseline or slopes else {}
        for group in self.layout.spec.groups:
            effects = [e for e in self.layout.effects[group] if e.predictor in self.multipliers]
            found |= self._sd_priors(effects, has_intercept=baseline is not None) if effects else {}
        for name in self.multipliers:
            found |= self._shape_priors(name)
        return found

    def _shape_priors(self, name: str) -> dict[str, Prior]:
        """Their tails are heavy under any link, since a curve with many bends needs a large sd."""
        found, unit = dict[str, Prior](), self._unit(self._columns(name, ()))
        added = self.layout.added[name]
        by_of = {v: f.by for each, f, _ in added for v in each.variables}
        for shape in (v for v in self.layout.shape_variables(name) if v.default is None):
            size = shape.unit
            if (by := by_of.get(shape)) and by.is_number and not by.is_truth:
                size *= math.sqrt(self._mean(ex.call("square", by.expr))) or 1.0
            width = unit * size * (1.0 if self.scale.is_wide else _WIDE)
            prior = _prior(replace(self.scale, is_wide=True), 0.0, width, size != 1, ())
            found |= dict.fromkeys(shape.entries, prior)
        return found

    @cached_property
    def _used(self) -> Array:
        return np.zeros(1, int) if self.row_weights is None else np.flatnonzero(self.row_weights)

    @cached_property
    def _weights(self) -> Array:
        return np.ones(1) if self.row_weights is None else self.row_weights[self._used]

    def _values(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Number):
            return np.full(self._used.size, expr.value)
        if self.bound is None or self._is_lacking(expr):
            return np.full(self._used.size, np.nan)
        return self.bound.scope().by_row(expr)[self._used]

    def _mean(self, expr: ex.Expr) -> float:
        values = self._values(expr)
        at = np.isfinite(values)
        return float(np.average(values[at], weights=self._weights[at])) if at.any() else math.nan

    def _is_lacking(self, *exprs: ex.Expr) -> bool:
        return self.bound is None or bool(
            {*self.layout.spec.columns(exprs)} & {*self.bound.lacking}
        )

    def _columns(self, predictor: str, term: Term) -> _Columns:
        spec, multiplier = self.layout.spec, self.multipliers[predictor]
        parts = spec.walk([multiplier, *(factor.expr for factor in term)], history=False)
        sources = (p for p in parts if isinstance(p, ex.Column | ex.Read | ex.Position))
        variables = frozenset(getattr(source, "name", "") for source in sources)
        is_numeric = bool(spec.columns([multiplier])) or spec.reads_state(multiplier)
        is_numeric |= any(not (factor.is_categorical or factor.is_truth) for factor in term)
        is_numeric |= "" in variables
        names = self.layout.coefficients.get((predictor, term), ())
        return _Columns(predictor, term, multiplier, names, variables, is_numeric)

    def _design(self, columns: _Columns) -> Array:
        predictor, term = columns.predictor, columns.term
        design = np.full((1, self.layout.width(predictor, term)), np.nan if term else 1.0)
        if self.bound and term and not self._is_lacking(*(factor.expr for factor in term)):
            design = self.bound.scope().design(predictor, term)[self._used]
        return np.asarray(design * self._values(columns.multiplier)[:, None])

    def _designs(
        self, terms: list[_Columns]
    ) -> tuple[dict[_Columns, Array], tuple[_Columns, StandIns] | None]:
        """Each one's. A term of many levels may have stand-ins instead, and is then named."""
        plain = {
            (c.predictor, c.term): c
            for c in terms
            if not (c.is_numeric or self._is_lacking(*(factor.expr for factor in c.term)))
        }
        key = widest(self.layout, plain)
        found = {c: self._design(c) for c in terms if not key or c is not plain[key]}
        if not (key and self.bound):
            return found, None
        wide, others = plain[key], np.hstack([np.empty((self._used.size, 0)), *found.values()])
        indicators = Indicators.of(self.bound.scope(), *key, self._used)
        own = indicators.stand_ins(others, self._weights)
        if own is None or own.independence < _INDEPENDENT or not self._mean(wide.multiplier):
            return found | {wide: self._design(wide)}, None
        return found | {wide: own.columns * self._values(wide.multiplier)[:, None]}, (wide, own)

    def _baseline(self, terms: list[_Columns]) -> _Columns | None:
        """The intercept, or the one coefficient for each level that takes its place."""
        if self.cutpoints:
            return _constant(-1.0, self.cutpoints[:1])
        spanning = (c for c in terms if not c.is_numeric and all(f.every_level for f in c.term))
        return next(spanning, None)

    def _unit(self, columns: _Columns) -> float:
        """The size of a difference between two levels: the constant that multiplies it."""
        if isinstance(columns.multiplier, ex.Number):
            return abs(columns.multiplier.value) or 1.0
        return math.sqrt(self._mean(ex.call("square", columns.multiplier))) or 1.0

    def _coefficient_priors(
        self, baseline: _Columns | None, slopes: list[_Columns]
    ) -> dict[str, Prior]:
        terms = [baseline, *slopes] if baseline else slopes
        names = [name for columns in terms for name in columns.names]
        weights, size_of = self._cleared(terms, baseline)
        shifts = {
            name: tuple((names[place], weight) for place, weight in sorted(shift.items()))
            for name, shift in zip(names, weights, strict=True)
        }
        scale = self.scale if baseline else self._without_intercept(slopes)
        if scale is None:
            return {}
        found = {}
        for columns in slopes:
            for name in columns.names:
                size = size_of[name] if columns.is_numeric else self._unit(columns)
                # A curve's straight line can be steeper than the curve, which bends back from it.
                is_curve = any(factor.expansion == "added" for factor in columns.term)
                line = replace(scale, spread=scale.line_share * scale.spread, is_wide=True)
                own = line if is_curve else scale
                found[name] = _prior(own, 0.0, size, columns.is_numeric, shifts[name])
        if baseline and scale.centre is not None:
            found |= self._baseline_priors(baseline, scale.centre, shifts)
        return found

    def _cleared(
        self, terms: list[_Columns], baseline: _Columns | None
    ) -> tuple[list[dict[int, float]], dict[str, float]]:
        """The shifts that clear the columns, and the size that the others leave a numeric one."""
        designs, narrowed = self._designs(terms)
        counter = itertools.count()
        places = {c: [next(counter) for _ in designs[c].T] for c in terms}
        clearing = Clearing.of(weighted(np.hstack([designs[c] for c in terms]), self._weights))
        for number, current in enumerate(terms):
            contained = [c for c in terms[:number] if c is baseline or _contains(current, c)]
            clearing.clear(places[current], [place for c in contained for place in places[c]])
        numeric = {
            n: p for c in terms if c.is_numeric for n, p in zip(c.names, places[c], strict=True)
        }
        sizes = self._sizes(clearing, numeric) if numeric else {}
        if narrowed:
            return clearing.spelled_out(places[narrowed[0]][0], narrowed[1]), sizes
        return clearing.shifts, sizes

    def _sizes(self, clearing: Clearing, numeric: Mapping[str, int]) -> dict[str, float]:
        """Clears those that are nearly collinear first. `numeric` gives their places."""
        # Shrunk columns keep their own sizes: among so many, little is left of any.
        own, shrunk = norms(clearing.columns), self.layout.spec.scales.sds
        clearing.clear_nearly_collinear(list(numeric.values()))
        left = self._sizes_left(clearing.columns)
        return {n: own[p] if n in shrunk and own[p] > 0 else left[p] for n, p in numeric.items()}

    def _sizes_left(self, columns: Array) -> Array:
        """A column keeps its own size on a strict scale, or if the others explain it wholly."""
        if self.scale.is_strict:
            return norms(columns)
        shares = shares_left(columns)
        return np.asarray(norms(columns) * np.where(shares == 0, 1.0, shares))

    def _without_intercept(self, slopes: list[_Columns]) -> Scale | None:
        """With no intercept, the slopes have to reach the outcome's level as well as its spread."""
        scale = self.scale
        if scale.centre is not None:
            from_data = scale.spread_from_data or scale.centre_from_data
            spread = math.hypot(scale.spread, scale.centre)
            return replace(scale, spread=spread, spread_from_data=from_data)
        terms = [*slopes, _constant(1.0, ())]
        designs, _ = self._designs(terms)
        design = np.hstack([designs[c] for c in terms])
        spans_intercept = shares_left(weighted(design, self._weights))[-1] == 0
        return None if spans_intercept else scale

    def _baseline_priors(
        self, baseline: _Columns, centre: float, shifts: Mapping[str, _Shift]
    ) -> dict[str, Prior]:
        centre -= sum(map(self._mean, self.offsets))
        from_data = self.scale.centre_from_data or bool(self.layout.spec.columns(self.offsets))
        factor = self._mean(baseline.multiplier) or 1.0
        # Under a logit link, a normal of sd 1.5 is close to uniform on the probability.
        size = abs(factor) / (1.0 if self.scale.is_wide else 1.5)
        priors = {
            name: _prior(self.scale, centre / factor + 0.0, size, from_data, shifts[name])
            for name in baseline.names
        }
        if self.cutpoints:
            return dict.fromkeys(self.cutpoints, priors[self.cutpoints[0]])
        return priors

    def _sd_priors(self, effects: list[Effect], *, has_intercept: bool) -> dict[str, Prior]:
        """Of one group's effects."""
        terms = {key: self._columns(*key) for key in {(e.predictor, e.term) for e in effects}}
        own = [terms[effect.predictor, effect.term] for effect in effects]
        is_slope = np.array([columns.is_numeric for columns in own])
        sizes = np.array([1.0 if c.is_numeric else self._unit(c) for c in own])
        if is_slope.any():
            designs = {c: self._design(c) for c in terms.values()}
            picked = [designs[c][:, effect.column] for c, effect in zip(own, effects, strict=True)]
            ones = np.full(self._used.size, float(has_intercept))
            with_ones = weighted(np.column_stack([*picked, ones]), self._weights)
            design = with_ones[:, :-1]
            sizes[is_slope] = self._sizes_left(with_ones)[:-1][is_slope]
            if not (is_slope.all() or self.scale.is_strict):
                # Far from a varying slope's data, its intercepts spread further.
                alone, beside = shares_left(design[:, ~is_slope]), shares_left(design)[~is_slope]
                share = np.divide(beside, alone, out=np.ones(alone.size), where=beside != 0)
                sizes[~is_slope] *= share if np.isfinite(design).all() else np.nan
        is_scaled = bool(is_slope.any() or self.layout.spec.structure(effects[0].group).cov)
        return {
            sd: _prior(self.scale, 0.0, size * self._level_sd(effect), is_scaled, ())
            for effect, size in zip(effects, sizes, strict=True)
            for sd in effect.sds
        }

    def _level_sd(self, effect: Effect) -> float:
        """A typical level's sd when the effect's is 1: a known covariance has units of its own."""
        if not self.layout.spec.structure(effect.group).cov:
            return 1.0
        if effect.group.name not in self.layout.encoding.groups:
            return np.nan
        covariance = known_covariance(self.layout, effect.group)
        assert covariance is not None
        return float(np.sqrt(np.diag(covariance).mean()))


def _constant(value: float, names: tuple[str, ...]) -> _Columns:
    return _Columns("", (), ex.Number(value), names, frozenset(), is_numeric=False)


def _contains(current: _Columns, earlier: _Columns) -> bool:
    return current.is_numeric and earlier.variables <= current.variables


def unit_of(prior: Prior) -> float:
    """Of a slope with this default: the outcome's spread over its column's."""
    return prior.numbers[-1] / (_WIDE if prior.distribution == "student_t" else 1.0)


def _prior(scale: Scale, centre: float, size: float, from_data: bool, shift: _Shift) -> Prior:
    spread = float(scale.spread / size)
    is_scaled = from_data or scale.spread_from_data
    form = ("student_t", (3, centre, _WIDE * spread))
    name, arguments = form if scale.is_wide else ("normal", (centre, spread))
    return Prior(name, arguments, source="scaled" if is_scaled else "default", shift=shift)
