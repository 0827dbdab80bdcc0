"""Checks of choices against what was on offer, and of values that each option has."""

import itertools
from collections.abc import Collection, Iterable

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import StangenError, counted, row_listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.offers import Among
from stangen.ir.spec import Spec
from stangen.ir.writing import label, written
from stangen.numeric.scope import Scope


def check_offers(scope: Scope, among: Among, chosen: ex.Column) -> None:
    """On every row that has a choice, and whose offers are not waiting for a missing outcome."""
    offers = f"c({', '.join(map(written, among.offers))})"
    values = [scope.by_row(offer) for offer in among.offers]
    for (one, x), (other, z) in itertools.combinations(zip(among.offers, values, strict=True), 2):
        if (rows := np.flatnonzero(x == z)).size:
            raise StangenError(
                f"{written(one)} and {written(other)} offer the same level on {row_listing(rows)} "
                f"({_first(scope, x, rows)}).",
                other.span,
                "Leave one of the two cells empty, or tell the two options apart.",
            )
    y = scope.by_row(chosen)
    is_computed = [not isinstance(offer, ex.Column) for offer in among.offers]
    is_open = np.any([np.isnan(x) & c for x, c in zip(values, is_computed, strict=True)], axis=0)
    is_open &= ~scope.known_rows(among.filled)
    is_off = ~np.isnan(y) & ~np.any([x == y for x in values], axis=0) & ~is_open
    if (rows := np.flatnonzero(is_off)).size:
        raise StangenError(
            f"{written(chosen)} is not among {offers} on {row_listing(rows)}: on the first, it is "
            f"{_first(scope, y, rows)}.",
            chosen.span,
            "It must name the option, as those do, and not its side. From a side, compute the "
            "option as a column. Leave a missed trial's cell empty.",
        )


def refuse_set_twice(scope: Scope, among: Among, names: Collection[str]) -> None:
    """Of rows on which the named columns have been set. One offer twice is a choice less."""
    for one, other in itertools.permutations(among.offers, 2):
        if not {*names} & {*scope.spec.columns([one], history=False)}:
            continue
        x = scope.by_row(one)
        if (rows := np.flatnonzero(x == scope.by_row(other))).size:
            raise StangenError(
                f"With {written(one)} set to {_first(scope, x, rows)}, {written(other)} would "
                f"offer the same level on {counted(rows.size, 'row')}.",
                fix="Set all the offers, to different levels, with at= and levels=. Or split the "
                "rows by the offer that they had, with by=.",
            )


def _first(scope: Scope, codes: Array, rows: Array) -> str:
    return label(scope.rows.levels_of(codes[rows[:1]])[0])


def may_be_empty(spec: Spec, roots: Iterable[ex.Expr]) -> set[str]:
    """The columns of offers and of single options, which some rows can do without."""
    parts = list(spec.walk(roots))
    optional = [e for part in parts if isinstance(part, ex.Offered) for e in part.arguments]
    optional += [e for part in parts if isinstance(part, ex.Chosen) for e in part.arguments[1:]]
    return {*spec.columns(optional, history=False)} - spec.outcome_columns


def refuse_values_of_the_chosen_only(bound: Bound, simulated: Collection[str]) -> None:
    """A simulation may choose otherwise, and then needs what the other option would have given."""
    spec, scope = bound.layout.spec, bound.scope()
    for part in (part for part in spec.walk(spec.inputs) if isinstance(part, ex.Chosen)):
        if {*simulated}.isdisjoint(spec.columns(part.arguments[:1])):
            continue
        places = scope.places(part)[0]
        for place, entry in enumerate(part.arguments[1:]):
            is_other = ~np.isnan(places) & (places != place)
            for name in sorted({*spec.columns([entry], history=False)} - {*simulated}):
                is_there = ~np.isnan(bound.rows.columns[name][0])
                if is_other.any() and is_there.any() and not is_there[is_other].any():
                    raise StangenError(
                        f"'{name}' is recorded only where its option was chosen, and a simulation "
                        "may choose it on other rows.",
                        entry.span,
                        "Fill in what the option would have given, or model the task:\n"
                        f"  reward ~ FAMILY(mean[{written(part.arguments[0])}])",
                    )
