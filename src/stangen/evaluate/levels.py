"""Each level's own values: the population's, plus what sets that level apart."""

import numpy as np

from stangen.evaluate.rows import Rows, Values
from stangen.evaluate.states import TableScope
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.layout import Effect, Layout, deviations_name
from stangen.ir.spec import Group


def level_values(layout: Layout, rows: Rows, group: Group, values: Values) -> dict[str, Array]:
    """(draws, levels) for each of a group's effects, by name.

    A coefficient is the population's plus the level's deviation, on the link scale. A named
    parameter is on its natural scale, and includes whatever else in its formula is constant within
    a level: an age effect, say, or the deviation of the lab that a subject belongs to.
    """
    found = {}
    for place, effect in enumerate(layout.effects[group]):
        if effect.term or layout.spec.predictors[effect.predictor].is_outcome:
            mean = layout.population_name(effect)
            own = values[deviations_name(group)][..., place]
            found[effect.label] = own + (values[mean][:, None] if mean else 0)
        else:
            found |= _parameter_by_level(layout, rows, effect, values)
    return found


def _parameter_by_level(
    layout: Layout, rows: Rows, effect: Effect, values: Values
) -> dict[str, Array]:
    spec, name = layout.spec, effect.predictor
    predictor, index = spec.predictors[name], rows.groups[effect.group]
    table = TableScope(layout, rows, {})
    usable = np.flatnonzero(
        (index < layout.group_size(effect.group)) & table.known_rows([predictor.value])
    )
    _, first, level = np.unique(index[usable], return_index=True, return_inverse=True)

    def is_constant(*exprs: ex.Expr) -> bool:
        if any(isinstance(part, ex.Read | ex.Position) for part in spec.walk(exprs)):
            return False
        columns = (rows.columns[column][0, usable] for column in spec.columns(exprs))
        return all(np.array_equal(x, x[first][level], equal_nan=True) for x in columns)

    kept = dict(values)
    for term in predictor.terms:
        if not is_constant(*(factor.expr for factor in term)):
            kept |= {n: 0 * values[n] for n in layout.coefficients[name, term]}
    for other, place in layout.effects_on(name):
        if not is_constant(*map(ex.Column, other.group.columns), *(f.expr for f in other.term)):
            deviations = kept[deviations_name(other.group)] = kept[
                deviations_name(other.group)
            ].copy()
            deviations[..., place] = 0
    scope = TableScope(layout, rows, kept).subset(usable[first], alone=True)
    if predictor.body and not is_constant(predictor.body):
        scope.pin(predictor.body, np.zeros((1, 1)))
    if predictor.scale and not is_constant(predictor.scale):
        return {predictor.intercept_name: scope.value(ex.Linear(name))}
    return {name: scope.value(predictor.value)}
