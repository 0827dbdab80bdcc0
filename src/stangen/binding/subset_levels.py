"""A level that is seen only outside an outcome's `subset()` must not get parameters unnoticed."""

import numpy as np

from stangen.binding.learning import Bound
from stangen.errors import StangenError, listing
from stangen.ir.expressions import Column
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import label


def refuse_outside_levels(bound: Bound, outcome: Outcome) -> None:
    subset, scope = outcome.additions.get("subset"), bound.scope()
    if not (subset and outcome.learns_levels) or bound.table.columns[outcome.name].declared:
        return
    y, is_inside = scope.by_row(Column(outcome.name)), scope.known_rows([subset])
    is_inside = is_inside & ~np.isnan(y)
    is_new = ~np.isnan(y) & ~np.isin(y, y[is_inside])
    if outcome.family.support.kind == "nominal":
        own = (p for p in bound.layout.spec.predictors.values() if p.outcome == outcome.name)
        if outcome.among or not any(p.is_outcome and p.terms for p in own):
            return
    else:
        if (np.diff(np.array(outcome.levels)) == 1).all():
            # A rating that nobody gave is on the scale anyway.
            is_new &= (y < min(y[is_inside].min(), 1)) | (y > y[is_inside].max())
        if groups := outcome.components[0].cutpoint_groups:
            group = scope.by_row(groups.group)
            for own_rows in (group == g for g in np.unique(group[is_inside])):
                is_new |= own_rows & (y > y[own_rows & is_inside].max(initial=-np.inf))
    if is_new.any():
        found = listing(map(label, bound.rows.levels_of(np.unique(y[is_new]))))
        where = " of a group" if outcome.components[0].cutpoint_groups else ""
        raise StangenError(
            f"'{outcome.name}' is {found} only outside its subset(){where}, and would get "
            "parameters for that which no fitted row informs.",
            subset.span,
            f"Leave '{outcome.name}' empty on the other rows. To keep every level, make the column "
            "a categorical.",
        )
