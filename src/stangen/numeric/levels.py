"""Each level's own values: the population's, plus what sets that level apart."""

from collections.abc import Callable, Iterator

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.algebra import multiply
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.latents import Latent
from stangen.ir.layout import Effect, Layout, deviations_name
from stangen.ir.spec import Predictor, Spec
from stangen.ir.terms import Factor, Term
from stangen.numeric.rows import Rows, Values
from stangen.numeric.states import TableScope

_DEPENDENT = 1e-9
"""A design column of length 1 is redundant if no more of it is left, given the others."""


def level_values(layout: Layout, rows: Rows, group: Group, values: Values) -> dict[str, Array]:
    """(draws, levels) for each of a group's effects, by name.

    A coefficient is on the link scale. It is the population's, recoded as the bar codes the term,
    plus the deviations of the level and of the levels that it is nested in. A named parameter is
    on its natural scale, and includes whatever else in its formula is constant within a level: an
    age effect, say, or the deviation of the lab that a subject belongs to.

    Where the population has no one value of a coefficient, as `factor(x)` has no slope of x, the
    level's deviation is given alone, and named so.
    """
    found, baseline = {}, _Baseline(layout, rows, group, values)
    for place, effect in enumerate(layout.effects[group]):
        own, part = values[deviations_name(group)][..., place], baseline.part(effect, values)
        if part is None:
            found[f"{effect.label} (deviation)"] = own
        elif effect.term or layout.spec.predictors[effect.predictor].is_outcome:
            found[effect.label] = own + part
        elif group.is_multiple:  # no row has one level's value, so this stays on the link scale
            found[layout.spec.predictors[effect.predictor].intercept_name] = own + part
        else:
            found |= _parameter_by_level(baseline, effect, values)
    return found


_Column = tuple[Term, int]
"""One design column of a term."""


class _Baseline:
    """What a group's effects deviate from: the population, and the groups that enclose it."""

    def __init__(self, layout: Layout, rows: Rows, group: Group, values: Values) -> None:
        self.layout, self.rows, self.group = layout, rows, group
        self._scope = TableScope(layout, rows, {name: x[:1] for name, x in values.items()})
        self._recodings: dict[tuple[str, tuple[_Column, ...]], Array] = {}
        others = (other for other in layout.spec.groups if other != group)
        self._enclosing = {o: found for o in others if (found := self._levels_in(o)) is not None}

    def _levels_in(self, other: Group) -> Array | None:
        """The level of the other group that each level lies within, if there is just one."""
        if self.group.is_multiple or other.is_multiple:
            return None
        both = np.stack([self.rows.groups[self.group], self.rows.groups[other]])
        sizes = np.array([[self.layout.group_size(g)] for g in (self.group, other)])
        own, outer = np.unique(both[:, ((both >= 0) & (both < sizes)).all(axis=0)], axis=1)
        return outer if np.array_equal(own, np.arange(sizes[0, 0])) else None

    def part(self, effect: Effect, values: Values) -> Array | None:
        """(draws, levels), with 1 for either. None if it has no one value."""
        layout, name = self.layout, effect.predictor
        population = {
            (term, column): values[coefficient][:, None]
            for term in layout.spec.predictors[name].terms
            for column, coefficient in enumerate(layout.coefficients[name, term])
        }
        for term, coefficient in self._written_terms(name, values):
            population[term, 0] = population.get((term, 0), 0) + coefficient
        sources = [population]
        for other, outer in self._enclosing.items():
            deviations = values[deviations_name(other)]
            effects = [(e, place) for e, place in layout.effects_on(name) if e.group == other]
            sources.append({(e.term, e.column): deviations[:, outer, i] for e, i in effects})
        bar = [(e.term, e.column) for e, _ in layout.effects_on(name) if e.group == self.group]
        own, total = bar.index((effect.term, effect.column)), np.zeros((1, 1))
        for source in filter(None, sources):
            weights = self._recoding(name, bar, list(source))[own]
            if np.isnan(weights).any():
                return None
            total = total + sum(w * x for w, x in zip(weights, source.values(), strict=True) if w)
        return total

    def _written_terms(self, name: str, values: Values) -> Iterator[tuple[Term, Array]]:
        """In arithmetic such as a + b*x, each term whose coefficient is the same on all rows."""
        spec, body = self.layout.spec, self.layout.spec.predictors[name].body
        grouping = {column for group in spec.groups for column in group.columns}
        typical = {**values, **{n: 0 * values[n] for n in map(deviations_name, spec.groups)}}
        for factors in _products(body) if body else ():
            coefficient = [
                f for f in factors if spec.needs_parameter(f) and not spec.reads_state(f)
            ]
            if coefficient and {*spec.columns(coefficient)} <= grouping:
                table, product = TableScope(self.layout, self.rows, typical), multiply(*coefficient)
                first = np.flatnonzero(table.known_rows([product]))[:1]
                term = tuple(Factor("", factor) for factor in factors if factor not in coefficient)
                yield term, table.subset(first, alone=True).value(product)

    def _recoding(self, name: str, bar: list[_Column], source: list[_Column]) -> Array:
        """How much of each source coefficient belongs to each of the bar's: (bar, source)."""
        key = (name, tuple(source))
        if key not in self._recodings:
            same = np.array([[ours == theirs for theirs in source] for ours in bar], dtype=float)
            if not same.any(axis=1).all():
                columns = [*bar, *source]
                same = _recode(self._design(name, columns), same, [term for term, _ in columns])
            self._recodings[key] = same
        return self._recodings[key]

    def _design(self, name: str, columns: list[_Column]) -> Array:
        terms = {term: self._scope.term_columns(name, term)[0] for term in dict(columns)}
        picked = [terms[term][:, column] for term, column in columns]
        design = np.stack([np.broadcast_to(x, self.rows.size) for x in picked], axis=1)
        return np.asarray(design[np.isfinite(design).all(axis=1)])


def _products(expr: ex.Expr) -> Iterator[list[ex.Expr]]:
    """The factors of each term of a sum."""
    if not isinstance(expr, ex.Call) or expr.name not in ("+", "*", "negate"):
        yield [expr]
    elif expr.name == "+":
        for argument in expr.arguments:
            yield from _products(argument)
    elif expr.name == "negate":
        yield from ([ex.Number(-1.0), *factors] for factors in _products(expr.arguments[0]))
    else:
        parts = [list(_products(argument)) for argument in expr.arguments]
        pairs = zip(parts, expr.arguments, strict=True)
        yield [f for terms, whole in pairs for f in (terms[0] if len(terms) == 1 else [whole])]


def _recode(design: Array, same: Array, terms: list[Term]) -> Array:
    """Rewrites the source's columns, the last in `design`, in a basis that starts with the bar's.

    Where columns are redundant, higher terms give way to lower ones, and within a term the earliest
    does, so an intercept is the first level's value.
    `same` marks the columns that the bar and the source share, which are the last to give way.
    Any other coefficient that would depend on which column gave way is NaN.
    """
    count, sizes = len(same), np.linalg.norm(design, axis=0)
    columns = np.asarray(np.linalg.qr(design / np.where(sizes > 0, sizes, 1), mode="r"))
    ours = sorted(range(count), key=lambda place: (not same[place].any(), -place))
    basis: list[int] = []
    left = columns.copy()
    theirs = sorted(range(count, len(sizes)), key=lambda place: (len(terms[place]), -place))
    for place in [*ours, *theirs]:
        if (length := np.linalg.norm(left[:, place])) > _DEPENDENT:
            basis.append(place)
            direction = left[:, place] / length
            left -= np.outer(direction, direction @ left)
    solved = np.linalg.lstsq(columns[:, basis], columns[:, count:], rcond=None)[0]
    solved[abs(solved) < _DEPENDENT] = 0
    recoding = np.where(sizes[:count, None] > 0, 0, same)
    for place, weights in zip(basis, solved, strict=True):
        if place < count:
            recoding[place] = weights * sizes[count:] / sizes[place]
    for column in np.flatnonzero(~same.any(axis=0)):
        # A slope is the same whatever the terms below it take: x is center(x) plus a constant.
        rivals = [
            terms[place]
            for place, weight in zip(basis, solved[:, column], strict=True)
            if place >= count and (weight or terms[place] == terms[count + column])
        ]
        takers = np.flatnonzero(recoding[:, column])
        degree = max((len(terms[place]) for place in takers), default=0)
        if degree and any(len(term) >= degree for term in rivals):
            recoding[takers, column] = np.nan
    return recoding


def group_columns(spec: Spec, group: Group) -> list[ex.Expr]:
    """What says which of a group's effects a row gets."""
    return [*map(ex.Column, group.columns), *spec.structure(group).weights]


def first_rows(
    layout: Layout, rows: Rows, group: Group, predictor: Predictor
) -> tuple[Array, Callable[..., bool]]:
    """Each level's first row with a value, and a test that expressions are constant in levels."""
    spec, index = layout.spec, rows.groups[group]
    table = TableScope(layout, rows, {})
    is_learned = index < layout.group_size(group)
    usable = np.flatnonzero(is_learned & table.known_rows([predictor.value]))
    _, first, level = np.unique(index[usable], return_index=True, return_inverse=True)

    def is_constant(*exprs: ex.Expr) -> bool:
        if any(isinstance(part, ex.Read | ex.Position) for part in spec.walk(exprs)):
            return False
        columns = [rows.columns[column][0, usable] for column in spec.columns(exprs)]
        latents = (part.column for part in spec.walk(exprs) if isinstance(part, Latent))
        columns += [rows.slots[name].place[usable] for name in latents if name in rows.slots]
        return all(np.array_equal(x, x[first][level], equal_nan=True) for x in columns)

    return usable[first], is_constant


def _parameter_by_level(baseline: _Baseline, effect: Effect, values: Values) -> dict[str, Array]:
    layout, rows = baseline.layout, baseline.rows
    spec, name = layout.spec, effect.predictor
    predictor = spec.predictors[name]
    first, is_constant = first_rows(layout, rows, effect.group, predictor)
    # A correlation also follows the other pairs' formulas, which must then have intercepts.
    is_natural = not predictor.peers[1:] or spec.has_intercepts(predictor)
    effects = [each for peer in predictor.peers for each in layout.effects_on(peer)]
    changed = {deviations_name(other.group) for other, _ in effects}
    kept = {key: x.copy() if key in changed else x for key, x in values.items()}
    for (owner, term), names in layout.coefficients.items():
        if owner in predictor.peers and not is_constant(*(factor.expr for factor in term)):
            kept |= {n: 0 * values[n] for n in names}
    for other, place in effects:
        columns = group_columns(spec, other.group)
        if not is_constant(*columns, *(factor.expr for factor in other.term)):
            kept[deviations_name(other.group)][..., place] = 0
    # A term that was left out may hold the intercept, as `0 + condition` does.
    place = layout.effects[effect.group].index(effect)
    whole, rest = baseline.part(effect, values), baseline.part(effect, kept)
    assert whole is not None and rest is not None
    kept[deviations_name(effect.group)][..., place] += whole - rest
    scope = TableScope(layout, rows, kept).subset(first, alone=True)
    addends = (addend for peer in predictor.peers for addend in layout.addends(peer))
    for part in filter(None, [predictor.body, *addends]):
        if not is_constant(part):
            scope.pin(part, np.zeros((1, 1)))
    if not is_natural or (predictor.scale and not is_constant(predictor.scale)):
        return {predictor.intercept_name: scope.value(ex.Linear(name))}
    return {name: scope.value(predictor.value)}
