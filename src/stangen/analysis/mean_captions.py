"""What a reader must be told of how a mean was come by."""

from collections.abc import Collection, Sequence

import numpy as np

from stangen.analysis.mean_options import MeanOptions
from stangen.analysis.quantities import Quantity
from stangen.analysis.settings import Settings
from stangen.errors import counted, listing
from stangen.ir.arrays import Array
from stangen.ir.spec import Outcome, Spec

_GROUPS = {"known": "", "new": "for new groups", "none": "without group effects"}


def rows_text(options: MeanOptions, cells: list[Array], weights: Array) -> str:
    used = np.concatenate(cells)
    noun = "fitted row" if options.data is None else "given row"
    rows = counted(used.size, noun)
    if options.by:
        rows = f"the {noun}s of each {listing(options.split_by)}"
    return f"averaged over {rows}" + (" with their weights" if np.ptp(weights[used]) else "")


def conditions_text(spec: Spec, options: MeanOptions, settings: Settings) -> list[str]:
    held = settings.held_text()
    return [f"at {listing(held)}" if held else "", _GROUPS[options.groups] if spec.groups else ""]


def outcomes_text(
    spec: Spec, quantity: Quantity, settings: Settings, drawn: Sequence[Outcome]
) -> list[str]:
    """Which outcomes stay as recorded, and which follow the model."""
    parts = []
    own = spec.columns([quantity.expr], history=False)
    outcomes = [c for outcome in spec.outcomes for c in outcome.columns if c not in settings.values]
    read = [name for name in spec.columns(quantity.roots, history=False) if name in outcomes]
    if given := [name for name in read if name not in quantity.unknowns]:
        parts.append(f"given the recorded {listing(given)}")
    if following := [name for name in quantity.unknowns if name not in own]:
        parts.append(f"with {listing(following)} following the model")
    if drawn:
        parts.append("with states that follow simulated outcomes")
    if any("cens" in outcome.additions for outcome in quantity.unknowns.values()):
        parts.append("before censoring")
    return parts


def unseen_text(options: MeanOptions, groups: Collection[str]) -> str:
    if not groups or options.groups != "known":
        return ""
    return f"with unseen levels of {listing(sorted(groups))} drawn from the population"
