"""Refuses times that tie at their minimum, where a shifted lognormal has an unbounded spike."""

import numpy as np

from stangen.binding.bound import Bound, time_limits
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import Component, Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import label


def check_floor(bound: Bound, outcome: Outcome, component: Component) -> None:
    spec, family = bound.layout.spec, component.family
    shifts = [component.arguments[p.name] for p in family.parameters if p.below_outcome]
    if (
        family.transform != "log"
        or len(outcome.components) > 1
        or not spec.needs_parameter(*shifts)
    ):
        return
    written_for = {prior.target for prior in spec.priors if prior.prior.distribution == "constant"}
    if all(part.name in written_for for part in spec.walk(shifts) if isinstance(part, ex.Linear)):
        return
    y = bound.scope().by_row(outcome.response)
    for cells in _cells_with_own_floor(spec, shifts):
        for cell, (fastest, at) in time_limits(bound, outcome, cells).items():
            ties = at[y[at] == fastest]
            if ties.size < 2 or not _has_spike(y[at] - fastest, fastest):
                continue
            levels = listing(f"{c} {label(v)}" for c, v in zip(cells, cell, strict=True))
            where = f" for {levels}" if cells else ""
            raise StangenError(
                f"{ties.size:,} of {at.size:,} values of '{outcome.name}'{where} tie "
                f"at the fastest, {label(fastest)} ({row_listing(ties)}). The {family.name} "
                "likelihood grows without bound as the non-decision time nears such a floor.",
                outcome.span,
                "If the apparatus sets the floor, mark those rows as left-censored with cens(). "
                "Or use lognormal, fix the time below the floor (ndt = 0.2), or remove the rows.",
            )


def _cells_with_own_floor(spec: Spec, shifts: list[ex.Expr]) -> list[tuple[str, ...]]:
    """The sets of columns within whose cells a non-decision time can near the fastest response."""
    found: list[tuple[str, ...]] = [()]
    for part in spec.walk(shifts):
        if isinstance(part, ex.Fastest):
            return [part.cells]
        if isinstance(part, ex.Linear):
            factors = [f for term in spec.all_terms(part.name) for f in term if f.has_levels]
            found += [tuple(spec.columns([factor.expr])) for factor in factors]
            found += [group.columns for group, _ in spec.varying(part.name)]
    return list(dict.fromkeys(found))


def _has_spike(excess: Array, fastest: float) -> bool:
    """Whether the posterior of log(fastest - ndt) is as high at rounding error as anywhere."""
    gaps = fastest * np.logspace(0, -13, 27)
    logs = [np.log(excess + gap) for gap in gaps]
    with np.errstate(divide="ignore"):
        log_posterior = np.array([-x.sum() - x.size * np.log(x.std()) for x in logs]) + np.log(gaps)
    return bool(log_posterior[-1] > log_posterior.max() - 5)
