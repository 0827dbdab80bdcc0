"""Default priors for the coefficients and sds of one linear formula.

Each design column is first cleared of its lower-order relatives: the intercept, and for `x:z`
also x and z. The priors are on the coefficients of those cleared columns, in units of their size.
So neither a column's units nor its origin changes what the priors say about predictions.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from stangen.data.learning import Bound
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Layout
from stangen.ir.spec import Prior, Term
from stangen.priors.scales import Scale

_WIDE = 2.5


@dataclass(eq=False)
class _Columns:
    """One term of one predictor, times that predictor's multiplier."""

    predictor: str
    term: Term
    multiplier: ex.Expr
    names: tuple[str, ...]
    variables: frozenset[str]
    is_numeric: bool
    """It holds a measurement, which has units; and not only levels and truth values."""
    cleared: Array
    shifts: list[list[tuple[str, float]]] = field(default_factory=list)


@dataclass
class Regression:
    layout: Layout
    bound: Bound | None
    scale: Scale
    multipliers: Mapping[str, ex.Expr]
    offsets: list[ex.Expr]
    used: Array | None
    cutpoints: tuple[str, ...] = ()
    """They stand in for the intercept."""

    def priors(self) -> dict[str, Prior]:
        predictors = self.layout.spec.predictors
        columns = [self._columns(n, term) for n in self.multipliers for term in predictors[n].terms]
        columns.sort(key=lambda c: (c.is_numeric, len(c.variables)))
        baseline = self._baseline(columns)
        found: dict[str, Prior] = {}
        slopes = [c for c in columns if c is not baseline]
        for place, current in enumerate(slopes):
            self._clear(current, [*filter(None, [baseline]), *_relatives(current, slopes[:place])])
        for current in slopes:
            sizes = _rms(current.cleared) if current.is_numeric else self._unit(current)
            for place, name in enumerate(current.names):
                shift = current.shifts[place]
                found[name] = self._prior(0.0, sizes[place], current.is_numeric, shift)
        if baseline and self.scale.centre is not None:
            found |= self._baseline_priors(baseline, self.scale.centre)
        return found | self._sd_priors(has_intercept=baseline is not None)

    def _values(self, expr: ex.Expr) -> Array:
        if isinstance(expr, ex.Number):
            return np.full(1 if self.used is None else int(self.used.sum()), expr.value)
        if self.bound is None or self._is_lacking(expr):
            return np.full(1 if self.used is None else int(self.used.sum()), np.nan)
        return self.bound.scope().by_row(expr)[self.used]

    def _is_lacking(self, *exprs: ex.Expr) -> bool:
        return self.bound is None or bool(
            {*self.layout.spec.columns(exprs)} & {*self.bound.lacking}
        )

    def _columns(self, predictor: str, term: Term) -> _Columns:
        spec, multiplier = self.layout.spec, self.multipliers[predictor]
        width = self.layout.width(predictor, term)
        design = np.full((1, width), np.nan if term else 1.0)
        if self.bound and not self._is_lacking(*(factor.expr for factor in term)):
            design = self.bound.scope().design(predictor, term)[self.used]
        parts = spec.walk([multiplier, *(factor.expr for factor in term)], history=False)
        sources = (p for p in parts if isinstance(p, ex.Column | ex.Read | ex.Position))
        variables = frozenset(getattr(source, "name", "") for source in sources)
        is_numeric = bool(spec.columns([multiplier])) or spec.reads_state(multiplier)
        is_numeric |= any(not (factor.has_levels or factor.is_truth) for factor in term)
        is_numeric |= "" in variables
        names = self.layout.coefficients.get((predictor, term), ())
        design = design * self._values(multiplier)[:, None]
        shifts: list[list[tuple[str, float]]] = [[] for _ in range(width)]
        return _Columns(predictor, term, multiplier, names, variables, is_numeric, design, shifts)

    def _baseline(self, columns: list[_Columns]) -> _Columns | None:
        """The intercept, or the one coefficient for each level that takes its place."""
        if self.cutpoints:
            ones = -self._values(ex.Number(1.0))[:, None]
            return _Columns("", (), ex.Number(-1.0), (), frozenset(), False, ones, [[]])
        spanning = (c for c in columns if not c.is_numeric and all(f.every_level for f in c.term))
        return next(spanning, None)

    def _unit(self, columns: _Columns) -> Array:
        """The size of a difference between two levels: the constant that multiplies it."""
        multiplier = columns.multiplier
        size = (
            abs(multiplier.value)
            if isinstance(multiplier, ex.Number)
            else _rms(self._values(multiplier))
        )
        return np.full(len(columns.shifts), size or 1.0)

    @staticmethod
    def _clear(current: _Columns, relatives: list[_Columns]) -> None:
        if not relatives:
            return
        basis = np.hstack([relative.cleared for relative in relatives])
        weights = np.full((basis.shape[1], len(current.names)), np.nan)
        usable = np.isfinite(basis).all(axis=1) & np.isfinite(current.cleared).all(axis=1)
        if usable.any():
            basis, sizes = basis[usable], _rms(basis[usable])
            weights = np.linalg.lstsq(basis / sizes, current.cleared[usable])[0] / sizes[:, None]
            cleared = np.full(current.cleared.shape, np.nan)
            cleared[usable] = current.cleared[usable] - basis @ weights
            # A column that its relatives explain wholly keeps its own size.
            is_left = np.sqrt(np.nanmean(cleared**2, axis=0)) > 1e-12 * _rms(current.cleared)
            current.cleared = np.where(is_left, cleared, current.cleared)
        shifts = (shift for relative in relatives for shift in relative.shifts)
        for shift, row in zip(shifts, weights, strict=True):
            shift += zip(current.names, row.tolist(), strict=True)

    def _prior(
        self, centre: float, size: float, from_data: bool, shift: list[tuple[str, float]]
    ) -> Prior:
        spread = float(self.scale.spread / size)
        is_scaled = from_data or self.scale.spread_from_data
        form = ("student_t", (3, centre, _WIDE * spread))
        name, arguments = form if self.scale.is_wide else ("normal", (centre, spread))
        return Prior(name, arguments, source="scaled" if is_scaled else "default", shift=(*shift,))

    def _baseline_priors(self, baseline: _Columns, centre: float) -> dict[str, Prior]:
        for offset in self.offsets:
            centre -= _mean(self._values(offset))
        from_data = self.scale.centre_from_data or bool(self.layout.spec.columns(self.offsets))
        factor = _mean(self._values(baseline.multiplier)) or 1.0
        # Under a logit link, a normal of sd 1.5 is close to uniform on the probability.
        size = abs(factor) / (1.0 if self.scale.is_wide else 1.5)
        return {
            name: self._prior(centre / factor + 0.0, size, from_data, shift)
            for name, shift in zip(
                self.cutpoints or baseline.names,
                baseline.shifts * (len(self.cutpoints) or 1),
                strict=True,
            )
        }

    def _sd_priors(self, *, has_intercept: bool) -> dict[str, Prior]:
        effects = [
            effect for name in self.multipliers for effect, _ in self.layout.effects_on(name)
        ]
        columns = {effect: self._columns(effect.predictor, effect.term) for effect in effects}
        found, reach = {}, {effect.group: 0.0 for effect in effects}
        for effect, c in columns.items():
            if c.is_numeric:
                x = c.cleared[:, effect.column]
                size = float(_rms(x - _mean(x) * has_intercept))
                size = size if size > 1e-12 * _rms(x) or math.isnan(size) else float(_rms(x))
                found[effect.sd] = self._prior(0.0, size, True, [])
                # Far from a varying slope's data, its intercepts spread further.
                reach[effect.group] += (_mean(x) / size) ** 2
        for effect, c in columns.items():
            if not c.is_numeric:
                far = reach[effect.group]
                size = self._unit(c)[0] / math.sqrt(1 + far)
                has_slopes = any(
                    o.is_numeric and e.group == effect.group for e, o in columns.items()
                )
                found[effect.sd] = self._prior(0.0, size, has_slopes, [])
        return found


def _relatives(current: _Columns, earlier: list[_Columns]) -> list[_Columns]:
    return [c for c in earlier if current.is_numeric and c.variables <= current.variables]


def _mean(x: Array) -> float:
    finite = x[np.isfinite(x)]
    return float(finite.mean()) if finite.size else math.nan


def _rms(x: Array) -> Array:
    """Of each column's finite values; 1 for a column of zeros, and NaN if there are none."""
    finite = np.isfinite(x)
    with np.errstate(all="ignore"):
        size = np.sqrt((np.where(finite, x, 0.0) ** 2).sum(axis=0) / finite.sum(axis=0))
    return np.where(size == 0, 1.0, size)
