"""What a reader must be told of how a mean was come by."""

from collections.abc import Collection

import numpy as np

from stangen.analysis.columns import outcomes_in_history
from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import as_list
from stangen.analysis.quantities import Quantity
from stangen.analysis.rows.conditions import Conditions
from stangen.analysis.rows.missed_trials import unselected_text
from stangen.binding.bound import Bound
from stangen.errors import counted, listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Spec
from stangen.numeric.censoring import leaves_out
from stangen.numeric.histories import StateCells

SIMULATED = "by simulation, whose noise widens any interval"
_GROUPS = {"known": "", "new": "for new groups", "none": "without group effects"}


def rows_text(options: MeanOptions, cells: list[Array], weights: Array) -> str:
    used = np.concatenate(cells)
    noun = "fitted row" if options.data is None else "given row"
    rows = counted(used.size, noun)
    if options.by:
        rows = f"the {noun}s of each {listing(options.split_by)}"
    return f"averaged over {rows}" + (" with their weights" if np.ptp(weights[used]) else "")


def conditions_text(spec: Spec, options: MeanOptions, conditions: Conditions) -> list[str]:
    held = conditions.held_text()
    return [f"at {listing(held)}" if held else "", _GROUPS[options.groups] if spec.groups else ""]


def outcomes_text(
    bound: Bound,
    options: MeanOptions,
    quantity: Quantity,
    conditions: Conditions,
    shifted: Collection[StateCells],
) -> list[str]:
    """Which outcomes stay as recorded, and which follow the model.

    `shifted` is the state or lag that a slope is along.
    """
    spec, parts = bound.layout.spec, []
    own = spec.columns([quantity.expr], history=False)
    outcomes = {c for o in spec.outcomes for c in (*o.columns, *spec.marks(o))}
    outcomes -= {*conditions.values}
    read = [name for name in spec.columns(quantity.roots, history=False) if name in outcomes]
    fixed = as_list(options.fixed)
    if given := [name for name in read if name not in {*quantity.unknowns, *fixed}]:
        parts.append(f"given the recorded {listing(given)}")
    if fixed:
        parts.append(f"with {listing(fixed)} held as recorded")
    if not options.free and (apart := outcomes_in_history(spec, conditions.columns)):
        parts.append(f"with states that follow the recorded {listing(apart)}")
    lags = [lag for lag in spec.walk(quantity.roots, history=False) if isinstance(lag, ex.Lag)]
    held = {cells.name for cells in (*conditions.states.values(), *shifted)}
    if not options.free and (kept := [lag.name for lag in lags if lag.name not in held]):
        parts.append(f"with {listing(kept)} as recorded")
    if following := [name for name in quantity.unknowns if name not in own]:
        parts.append(f"with {listing(following)} following the model")
    hidden = [outcome.name for outcome in quantity.unknowns.values() if outcome.chain]
    if hidden and not options.free:
        parts.append("with hidden states as the recorded earlier rows suggest")
    if quantity.feeders:
        parts.append("with states that follow simulated outcomes")
    return parts + _trials_text(bound, quantity, own)


def _trials_text(bound: Bound, quantity: Quantity, own: list[str]) -> list[str]:
    """What becomes of the trials that are censored, or never finish. It holds the `own` columns."""
    skips_missed, skips_lost = leaves_out(bound.layout.spec, quantity.unknowns)
    if skips_missed:
        return ["given that the trial is not missed"]
    held = {name: outcome for name, outcome in quantity.unknowns.items() if name in own}
    parts = ["before censoring"] if any("cens" in o.additions for o in held.values()) else []
    parts.append(unselected_text(bound, held.values(), quantity.unknowns))
    if skips_lost:
        parts.append("given that there is a response")
    elif any(o.has_heavy_tail and quantity.expr != o.response for o in held.values()):
        parts.append("counting any trial that never finishes as infinitely slow")
    return parts


def unseen_text(options: MeanOptions, groups: Collection[str]) -> str:
    if not groups or options.groups != "known":
        return ""
    return f"with unseen levels of {listing(sorted(groups))} drawn from the population"
