"""Whether two dimensions run over the same things. That both count 1, 2, 3 does not show it."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stangen.frontend.expressions.kinds import Kinds, observed_levels
from stangen.ir import expressions as ex
from stangen.ir.algebra import branches
from stangen.ir.spec import Spec
from stangen.ir.table import Level

_BY_CHANCE = 1e-4


@dataclass(frozen=True)
class Indexing:
    """What gives a dimension its levels, or an outcome its options."""

    indices: Sequence[ex.Expr]
    levels: Sequence[Level]
    offers: Sequence[ex.Expr] = ()


def related_dimensions(
    every: Mapping[str, Indexing], spec: Spec, kinds: Kinds
) -> dict[str, frozenset[str]]:
    """For each name, those that the model or the table shows to be of the same things."""
    columns = {name: {name, *_sources(own.indices, spec, kinds)} for name, own in every.items()}
    found = {name: frozenset([name]) for name in every}
    for one, other in itertools.permutations(every, 2):
        if other not in found[one] and (
            columns[one] & columns[other]
            or _have_same_labels(every[one], every[other], kinds)
            or any(_is_always_offered(i, every[other], kinds) for i in every[one].indices)
        ):
            both = found[one] | found[other]
            found |= dict.fromkeys(both, both)
    return found


def _sources(indices: Iterable[ex.Expr], spec: Spec, kinds: Kinds) -> Iterable[str]:
    """The columns whose levels the indices pass on or recode. A comparison has its own levels."""
    for index in indices:
        values = [part for part in branches(index) if not isinstance(part, ex.Number | ex.Text)]
        for value in values or [index]:
            if isinstance(value, ex.Column) or kinds.of(value) != "boolean":
                yield from spec.columns([value])


def _have_same_labels(one: Indexing, other: Indexing, kinds: Kinds) -> bool:
    """The same words, or declared categories. Words also name levels that are yet to be drawn."""
    if any(isinstance(level, str) and not level.isdecimal() for level in one.levels):
        return not other.levels or {*one.levels} == {*other.levels}
    return bool(_categories(one, kinds) & _categories(other, kinds))


def _categories(own: Indexing, kinds: Kinds) -> set[frozenset[Level]]:
    columns = map(kinds.column, branches(*own.indices))
    return {frozenset(column.levels) for column in columns if column and column.declared}


def _is_always_offered(index: ex.Expr, choice: Indexing, kinds: Kinds) -> bool:
    """As the option that was passed over is, on more rows than chance would have it."""
    column, offers = kinds.column(index), [*filter(None, map(kinds.column, choice.offers))]
    if not (column and offers) or any(each.kind == "text" for each in (column, *offers)):
        return False
    is_there = ~np.isnan(column.values)
    values = np.array([offer.values[is_there] for offer in offers])
    if not (is_there.any() and (values == column.values[is_there]).any(axis=0).all()):
        return False
    levels = observed_levels(column)
    shares = np.isin(values, levels).sum(axis=0) / len(levels)
    return bool(np.log(shares).sum() < math.log(_BY_CHANCE))
