"""What the data must be like for a group with strata, weights or a known covariance."""

import numpy as np

from stangen.errors import StangenError, listing, row_listing
from stangen.ir.arrays import Array
from stangen.ir.groups import Group, level_text
from stangen.ir.layout import strata_key
from stangen.ir.spec import Spec
from stangen.numeric.populations import require_related
from stangen.numeric.scope import Scope


def check_tables(spec: Spec) -> None:
    for structure in map(spec.structure, spec.groups):
        if (name := structure.cov) and name not in spec.tables:
            fix = (
                f'Pass it as tables={{"{name}": frame}}, or in the shell with --table {name}=FILE.'
            )
            raise StangenError(f"There is no table '{name}'.", structure.span, fix)


def learn_structure(scope: Scope, group: Group, used: Array) -> None:
    """`used` marks the rows on which the group's effects matter."""
    layout, structure = scope.layout, scope.spec.structure(group)
    if structure.cov:
        require_related(layout, group, scope.rows.unseen[group])
    if structure.by:
        layout.encoding.constants[strata_key(group)] = _strata(scope, group, used)


def _strata(scope: Scope, group: Group, used: Array) -> list[float]:
    layout, structure = scope.layout, scope.spec.structure(group)
    assert structure.by
    levels, strata = scope.rows.groups[group], scope.row_strata(group)
    size = layout.group_size(group)
    at = used & (levels >= 0) & (levels < size) & scope.known_rows([structure.by.expr])
    level, stratum = np.unique([levels[at], strata[at]], axis=1)
    counts = np.bincount(level[stratum >= 0], minlength=size)
    if level.size > size or (counts != 1).any():
        place = int(np.argmax(counts != 1))
        raise StangenError(
            f"Each level of '{group.name}' needs one value of '{structure.by.name}', and "
            f"'{level_text(layout.encoding.groups[group.name][place])}' has "
            f"{counts[place] or 'none that is fitted'}.",
            structure.span,
            f"For a factor that changes within a level, write (0 + factor({structure.by.name}) | "
            f"{group.name}).",
        )
    return [float(place) for place in stratum]


def check_member_weights(scope: Scope) -> None:
    """Of the groups whose weights are scaled to a sum of 1, on the rows that have them."""
    for group in scope.spec.groups:
        structure = scope.spec.structure(group)
        weights = structure.written_weights
        if not weights or not scope.rows.columns.keys() >= {*scope.spec.columns(weights)}:
            continue
        values = np.stack([scope.by_row(weight) for weight in weights])
        for what, is_wrong in (
            ("negative", (values < 0).any(axis=0)),
            ("all 0", (values == 0).all(axis=0)),
        ):
            if is_wrong.any():
                raise StangenError(
                    f"The weights of {listing(group.columns)} are {what} on "
                    f"{row_listing(np.flatnonzero(is_wrong))}, so they cannot be scaled to add up "
                    "to 1.",
                    structure.span,
                    "Correct them. To use them as they are, write scale=false.",
                )
