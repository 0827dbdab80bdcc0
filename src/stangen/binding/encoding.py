"""Learns the levels, means and knots of the training data, which new rows replay."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound, time_limits
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.algebra import unlagged
from stangen.ir.arrays import Array
from stangen.ir.groups import Group
from stangen.ir.layout import factor_key
from stangen.ir.table import Level, sorted_levels
from stangen.ir.terms import Factor, Together
from stangen.ir.writing import label, written
from stangen.numeric.rows import distinct_rows


class EncodingLearner:
    def __init__(self, bound: Bound) -> None:
        self.bound, self.scope = bound, bound.scope()
        self.spec, self.encoding = bound.layout.spec, bound.layout.encoding

    def learn(self, roots: list[ex.Expr]) -> None:
        parts = list(self.spec.walk(roots))
        standardized = [part for part in parts if isinstance(part, ex.Standardized)]
        for part in sorted(standardized, key=lambda part: len([*self.spec.walk([part])])):
            among = self._observations(part)
            x = self._finite(Factor(written(part), part.arguments[0]), least=2, among=among)
            spread = float(np.std(x, ddof=1)) if part.name == "scale" else 1.0
            self.encoding.constants[written(part)] = [float(np.mean(x)), spread]
        for name in self.spec.predictors:
            used = self.bound.users(ex.Linear(name))
            for factor in (factor for term in self.spec.all_terms(name) for factor in term):
                if factor.has_levels:
                    self.encoding.levels[factor_key(name, factor)] = self._levels(factor, used)
                elif factor.fewest_values:
                    # As in brms, a curve is laid out on the fitted rows alone.
                    is_curve = factor.expansion == "added"
                    among = used if is_curve else self._observations(ex.Linear(name))
                    self.encoding.constants[factor_key(name, factor)] = [
                        constant
                        for part, rows in self._parts(factor, among)
                        for constant in part.learn(
                            self._finite(part, least=factor.fewest_values, among=rows)
                        )
                    ]
        for group in self.spec.groupings:
            self.encoding.groups[group.name] = self._group_levels(group)
        for fastest in (part for part in parts if isinstance(part, ex.Fastest)):
            limits = time_limits(self.bound, self.spec.outcome(fastest.outcome), fastest.cells)
            self.encoding.fastest[written(fastest)] = [[*c, t] for c, (t, _) in limits.items()]

    def _parts(self, factor: Factor, among: Array | slice) -> list[tuple[Factor, Array | slice]]:
        """What learns apart, each under its own name and with its own rows."""
        if not (factor.learns_by_level and (by := factor.by) and by.has_levels):
            return [(factor, among)]
        assert isinstance(among, np.ndarray)
        levels = self._levels(by, among)
        places = self.bound.rows.places(self.scope.by_row(by.expr), levels)
        return [
            (replace(factor, name=f"{factor.name}:{by.name}{suffix}"), among & (places == place))
            for place, suffix in enumerate(by.suffixes(levels))
        ]

    def _observations(self, expr: ex.Expr) -> Array | slice:
        """Every row; but one for each level, if only outcomes under per() use the expression."""
        users = [o for o in self.spec.outcomes if expr in self.spec.walk(o.needs)]
        if not users or not all(outcome.per for outcome in users):
            return slice(None)
        return self.bound.rows.firsts[users[0].name]

    def _finite(self, factor: Factor, *, least: int, among: Array | slice) -> Array:
        """As in R, from every row that has a value, even one that is then dropped."""
        expr = factor.expr
        variables = expr.arguments if isinstance(expr, Together) else (expr,)
        x = np.column_stack([self.scope.by_row(variable)[among] for variable in variables])
        x = x[np.isfinite(x).all(axis=1)]
        if (count := distinct_rows(list(x.T), len(x))[1].size) < least:
            raise StangenError(
                f"{factor.name} needs at least {least} different values, and the data has {count}.",
                expr.span,
                factor.fewer_values(count),
            )
        return np.asarray(x if isinstance(expr, Together) else x[:, 0])

    def _in_order(self, expr: ex.Expr, levels: Iterable[Level]) -> list[Level]:
        inner = unlagged(expr)
        ordered = sorted_levels(levels)
        column = self.bound.table.columns.get(inner.name) if isinstance(inner, ex.Column) else None
        if column and column.levels:
            places = {level: place for place, level in enumerate(column.levels)}
            return sorted(ordered, key=lambda level: places.get(level, len(places)))
        return ordered

    def _levels(self, factor: Factor, used: Array) -> list[Level]:
        values = self.scope.by_row(factor.expr)[used]
        found = self.bound.rows.levels_of(np.unique(values[~np.isnan(values)]))
        for outcome in self.spec.outcomes:
            is_own = unlagged(factor.expr) == ex.Column(outcome.name)
            if is_own and outcome.name in self.bound.lacking:
                found = list(dict.fromkeys([*(outcome.levels or ()), *found]))
        levels = self._in_order(factor.expr, [0.0, 1.0] if factor.is_truth else found)
        unseen = [c for c in self.spec.columns([factor.expr]) if c in self.bound.lacking]
        if unseen and len(levels) < 2:
            raise StangenError(
                f"The levels of '{factor.name}' are not known until '{unseen[0]}' has values.",
                factor.expr.span,
                f"Give '{unseen[0]}' example values that bring out every level. A simulation "
                "replaces them.",
            )
        if len(levels) < 2:
            state = f"is always {label(levels[0])}" if levels else "has no values"
            raise StangenError(
                f"'{factor.name}' {state} on the rows that are fitted, so it has no effect to "
                "estimate.",
                factor.expr.span,
                "Leave it out of the formula, or add rows with another level.",
            )
        return factor.all_levels(levels)

    def _group_levels(self, group: Group) -> list[list[Level]]:
        used, blocks = self.bound.group_users(group), self.bound.layout.blocks(group)
        each = (self.bound.rows.combinations(member.columns) for member in group.members)
        seen = (found[at] for index, found in each for at in np.unique(index[used & (index >= 0)]))
        levels, columns = list(dict.fromkeys(seen)), group.members[0].columns
        if len(levels) < 2:
            raise StangenError(
                f"The group '{group.name}' has one level, "
                f"{':'.join(map(label, levels[0])) if levels else 'or none'}, so nothing can vary "
                "across it.",
                blocks[0].span if blocks else None,
                "Leave out the bar, or add data from more levels.",
            )
        ranks = [
            {v: i for i, v in enumerate(self._in_order(ex.Column(name), {*values}))}
            for name, values in zip(columns, zip(*levels, strict=True), strict=True)
        ]
        levels.sort(key=lambda level: [rank[v] for rank, v in zip(ranks, level, strict=True)])
        return [list(level) for level in levels]
