"""Refuses a column that the others explain, unless a written prior says what the data cannot."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, listing
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Predictor, WrittenPrior
from stangen.ir.terms import Term, at_all_cutpoints
from stangen.ir.writing import target_text, written
from stangen.numeric.indicators import Indicators, widest
from stangen.numeric.scope import Scope

_COLLINEAR = 1e-10
"""The share of a column's variance below which the columns before it are said to explain it."""


@dataclass(frozen=True)
class _Column:
    label: str
    term: Term
    target: str
    """What a prior for it is written for."""
    own: WrittenPrior | None

    @property
    def is_written(self) -> bool:
        return self.own is not None and self.own.prior.distribution != "flat"

    @property
    def is_fixed(self) -> bool:
        return self.own is not None and self.own.prior.distribution == "constant"

    @property
    def is_curve(self) -> bool:
        return self.term[0].expansion == "added"

    def error(self, cause: str, fix: str) -> StangenError:
        return StangenError(f"'{self.label}' {cause}", self.term[-1].expr.span, fix)


def check_designs(bound: Bound, priors: Mapping[str, WrittenPrior]) -> list[str]:
    """Gives a note of the coefficients that their priors decide."""
    predictors = () if bound.lacking else bound.layout.spec.predictors.values()
    if names := [name for p in predictors for name in _check_design(bound, p, priors)]:
        return [
            f"The data cannot tell {listing(names)} from the other coefficients, so the priors "
            "decide how they share an effect."
        ]
    return []


def _check_design(
    bound: Bound, predictor: Predictor, priors: Mapping[str, WrittenPrior]
) -> list[str]:
    layout, scope, value = bound.layout, bound.scope(), ex.Linear(predictor.name)
    spec, summed = layout.spec, [predictor]
    owner = spec.outcome(predictor.outcome) if predictor.is_outcome and predictor.outcome else None
    if owner and predictor.name in owner.components[0].specific:
        # Category-specific effects are added to the outcome's others.
        summed.insert(0, spec.predictors[f"mu[{owner.name}]"])
    terms = [(p.name, t) for p in summed for t in p.terms if t and layout.width(p.name, t)]
    if not terms:
        return []
    columns = [
        _Column(
            label, term, _target(spec.predictors[name], term, coefficient), priors.get(coefficient)
        )
        for name, term in terms
        for label, coefficient in zip(
            layout.column_labels(name, term), layout.coefficients[name, term], strict=True
        )
    ]
    used = bound.users(value) & scope.known_rows([value])
    has_cutpoints = owner is not None and owner.family.cutpoints == "levels"
    has_intercept = () in predictor.terms or has_cutpoints
    group = owner.additions.get("thres") if owner else None
    if not group and _is_wide_and_sound(scope, terms, used, has_intercept=has_intercept):
        return []
    design = np.hstack([scope.design(name, term)[used] for name, term in terms])
    is_finite = np.isfinite(design).all(axis=1)
    design = _centered(design[is_finite], columns, has_intercept=has_intercept)
    _refuse_constant(design, columns)
    if group:
        design = _within_groups(design, columns, group, scope.by_row(group)[used][is_finite])
    _refuse_collinear(design, columns)
    free = [place for place, c in enumerate(columns) if not (c.is_fixed or c.is_curve)]
    if not any(columns[place].is_written for place in free) or len(free) >= len(design):
        return []
    unit = design[:, free] / _norms(design[:, free]).clip(1e-300)
    return [columns[free[k]].target for k in np.flatnonzero(_are_explained(unit.T @ unit))]


def _is_wide_and_sound(
    scope: Scope, terms: list[tuple[str, Term]], used: Array, *, has_intercept: bool
) -> bool:
    """Clears a design with many levels without building it. Only a doubtful one is built."""
    if not (wide := widest(scope.layout, terms)):
        return False
    ones = np.ones((used.sum(), 1))
    designs = (scope.design(*each)[used] for each in terms if each != wide)
    others = np.hstack([ones[:, :0], *designs])
    if not np.isfinite(others).all():
        return False
    if has_intercept or all(factor.every_level for factor in wide[1]):
        others = _centered(others, [], has_intercept=True)
    others = np.hstack([ones, others]) if has_intercept else others
    found = Indicators.of(scope, *wide, used).stand_ins(others, ones[:, 0])
    return found is not None and found.independence > _COLLINEAR * (1 + 2 * limits.COEFFICIENTS)


def _target(predictor: Predictor, term: Term, coefficient: str) -> str:
    """A term of `cs()` has the same columns at every cutpoint, so it needs a prior at all."""
    text = at_all_cutpoints(term)
    return f"b_{predictor.prefix}{text}" if text else coefficient


def _centered(design: Array, columns: list[_Column], *, has_intercept: bool) -> Array:
    """What an intercept leaves of the columns. One that it explains becomes exactly 0."""
    size = np.abs(design).max(axis=0)
    if has_intercept:
        design -= design.mean(axis=0)
    elif cells := next((c.term for c in columns if all(f.every_level for f in c.term)), None):
        # One coefficient for each level spans the intercept too.
        is_other = np.array([column.term != cells for column in columns])
        design[:, is_other] -= design[:, is_other].mean(axis=0)
    design[:, _norms(design) <= 1e-13 * size * len(design) ** 0.5] = 0.0
    return design


def _norms(design: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("nk,nk->k", design, design)))


def _refuse_constant(design: Array, columns: list[_Column]) -> None:
    for column in (columns[place] for place in np.flatnonzero(~design.any(axis=0))):
        if isinstance(algebra.unnamed(column.term[-1].expr), ex.Number):
            raise column.error(
                "is a number, so this formula has no parameter and is not arithmetic.",
                f"To fix a parameter, give it a prior instead:\n  {column.label} ~ constant(...)",
            )
        if not column.is_written:
            raise column.error(
                "is the same on every row that is fitted, so its effect cannot be estimated.",
                "Leave it out. In an interaction, this means a combination of levels with no rows. "
                + _offer_priors([column]),
            )


def _within_groups(design: Array, columns: list[_Column], group: ex.Expr, places: Array) -> Array:
    """What is left of the centered columns when each group has cutpoints of its own."""
    left = design.copy()
    for place in np.unique(places[~np.isnan(places)]):
        left[places == place] -= design[places == place].mean(axis=0)
    are_flat = _norms(left) <= 1e-10 * _norms(design)
    left[:, are_flat] = 0.0
    for column in (columns[place] for place in np.flatnonzero(are_flat)):
        if not column.is_written:
            raise column.error(
                f"does not vary within {written(group)}, so its effect cannot be told from that "
                "group's cutpoints.",
                "Leave it out: the cutpoints hold all that differs between the groups.",
            )
    return left


def _refuse_collinear(design: Array, columns: list[_Column]) -> None:
    norms = _norms(design)
    kept = np.flatnonzero((norms > 0) & [not column.is_fixed for column in columns])
    norms[norms == 0] = 1.0
    gram = design.T @ design / np.outer(norms, norms)
    is_written = np.array([column.is_written for column in columns])
    # Curves may share a straight line, as s(x) and s(x, by=g) do: only their sum is read.
    is_curve = np.array([column.is_curve for column in columns])
    for may_share in (is_curve, is_written):
        among = kept[may_share[kept]]
        kept = np.setdiff1d(kept, among[_are_explained(gram[np.ix_(among, among)])])
    # Those with priors go first, so that the blame falls on one that has none.
    kept = kept[np.argsort(~is_written[kept], kind="stable")]
    gram = gram[np.ix_(kept, kept)]
    if (is_explained := _are_explained(gram) & ~is_written[kept]).any():
        place = int(is_explained.argmax())
        weights = np.linalg.solve(gram[:place, :place], gram[:place, place])
        others = [columns[other] for other in kept[:place][np.abs(weights) > 1e-6]]
        raise _collinear(columns[kept[place]], others, columns)


def _are_explained(gram: Array) -> Array:
    """Whether the columns before each one explain it, from their correlations."""
    left_over = np.diag(np.linalg.cholesky(gram + 1e-12 * np.eye(len(gram)))) ** 2
    return np.asarray(left_over < _COLLINEAR * (1 + len(gram)))


def _collinear(column: _Column, others: list[_Column], every: list[_Column]) -> StangenError:
    involved, labels = [column, *others], listing(repr(other.label) for other in others)
    cause = f"is collinear with {labels}, so their effects cannot be told apart."
    if curve := next((own.term[0].name for own in involved if own.is_curve), None):
        factors = (own.term[0] for own in involved)
        by = next((f.by for f in factors if f.by and not f.by.has_levels), None)
        apart = f" If it holds labels, write by=factor({by.name}) for a curve each." if by else ""
        return column.error(
            cause,
            f"{curve} holds a straight line, and with a numeric by= that column itself. Leave "
            f"out the plain term.{apart}",
        )
    if any(at_all_cutpoints(own.term) for own in involved):
        terms = {own.term for own in involved}
        return column.error(
            cause,
            "cs() holds a term's whole effect, so keep the term either inside it or outside. "
            + _offer_priors([own for own in every if own.term in terms]),
        )
    return column.error(
        cause,
        "Leave one of them out. For one coefficient a cell, write 0 + a:b. For the powers of a "
        "column far from 0, such as a year, write poly(x, 3). " + _offer_priors([*others, column]),
    )


def _offer_priors(columns: list[_Column]) -> str:
    names = dict.fromkeys(column.target for column in columns if not column.is_written)
    left = ", ".join(map(target_text, names)) if len(names) <= 4 else "b_*"
    return f"Or let a prior decide what the data cannot:\n  {left} ~ normal(MEAN, SD)"
