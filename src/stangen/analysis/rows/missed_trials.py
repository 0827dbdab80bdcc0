"""What checks and means make of an outcome that missed trials leave empty, and what they say."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.errors import counted, listing
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Outcome
from stangen.numeric.censoring import censoring_in_use, lost_with, skipped_by
from stangen.numeric.missed import left_empty, missed_rows, reopened_rows, selecting
from stangen.numeric.simulation import simulate
from stangen.numeric.states import TableScope


def as_replicated(bound: Bound, simulated: Collection[str]) -> Bound:
    """Also counts the table's missed trials, on which a replicate may have an answer."""
    reopened = reopened_rows(bound.scope(), simulated)
    more = {name: bound.counted[name] | rows for name, rows in reopened.items()}
    return replace(bound, counted=bound.counted | more)


def unmatched_notes(bound: Bound, outcome: Outcome, simulated: Collection[str]) -> Iterator[str]:
    """Where the replicates cannot lack an outcome in the way that the data does."""
    table, has_it = bound.scope(), bound.counted[outcome.name]
    for other in (o for o in selecting(table, outcome, simulated) if o.name in simulated):
        is_missed = missed_rows(table, other)
        is_reopened = as_replicated(bound, simulated).counted[outcome.name][is_missed].any()
        if outcome not in left_empty(table, other) or not is_reopened:
            yield (
                f"{outcome.name}: it is not scored on {(~has_it[is_missed]).sum():,} of the "
                f"{counted(int(is_missed.sum()), 'row')} where {other.name} is censored, and "
                "replicates leave out those same rows. The model ties the two, so the check may "
                "flag it even if it is right."
            )


def unselected_text(bound: Bound, outcomes: Iterable[Outcome], drawn: Collection[str]) -> str:
    """For means that count the trials on which the table lacks these outcomes, if that matters."""
    names = dict.fromkeys(o.name for o in outcomes if selecting(bound.scope(), o, drawn))
    if not names:
        return ""
    return (
        f"as if {listing(names)} were recorded on missed trials too (for the answered ones alone, "
        "which differ, use check)"
    )


def answered_shares(
    table: TableScope,
    outcomes: list[Outcome],
    fitted: TableScope,
    rng: np.random.Generator,
    repeats: int,
) -> Array:
    """(draws, rows): how often all of these have a value, when they are drawn together."""
    censoring, total = censoring_in_use(fitted, outcomes, free=False), np.zeros(())
    for _ in range(repeats):
        skipped = simulate(table, outcomes, rng, censoring, free=False).skipped
        total = total + ~np.any([*skipped.values()], axis=0)
    return total / repeats


def may_go_unanswered(bound: Bound, outcomes: Collection[Outcome]) -> bool:
    """Whether one of these has no value where another is missed, or never finishes."""
    spec, names = bound.layout.spec, {outcome.name for outcome in outcomes}
    return any(f.name in names for o in outcomes for f in skipped_by(spec, o) + lost_with(spec, o))
