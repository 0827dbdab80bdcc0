"""Checks the basis of each approximate Gaussian process against its fitted length scale."""

from collections.abc import Iterator

import numpy as np

from stangen.ir.layout import Layout
from stangen.library.terms.gaussian_process import Process, processes_of
from stangen.library.terms.process_forms import Hilbert
from stangen.numeric.rows import Values

_TOLERATED = 0.25
"""The share of the draws that may be too short, or too long."""
_SHORTER, _LONGER = 1.3, 2
"""Margins, since a basis that does not suit also holds the length scale back."""


def unsuitable_bases(layout: Layout, values: Values) -> Iterator[str]:
    """One problem for each term, whose levels share its `k` and `c`."""
    terms: dict[object, list[tuple[Process, Hilbert]]] = {}
    for process in processes_of(layout):
        if isinstance(process.form, Hilbert):
            key = (process.predictor, process.factor.key(process.factor.name))
            terms.setdefault(key, []).append((process, process.form))
    for levels in terms.values():
        faults = [fault for p, form in levels if (fault := _fault(p, form, values))]
        if not faults:
            continue
        wanted = []
        for process, form in levels:
            low, high = np.quantile(values[process.length], [0.05, 0.75])
            wanted.append(form.suiting(low / _SHORTER, high * _LONGER))
        c = max(c for _, c in wanted)
        k = max(int(np.ceil(k * c / own)) for k, own in wanted)
        others = f" So it is for {len(faults) - 1} more of its levels." if faults[1:] else ""
        largest, _ = max(levels, key=lambda level: level[1].spread.count)
        yield f"{faults[0]}{others} {largest.advice(k, c)}"


def _fault(process: Process, form: Hilbert, values: Values) -> str:
    length = values[process.length]
    basis = f"The basis of {process.name} (k={form.k}, c={form.c:g})"
    if (share := np.mean(length < form.shortest)) > _TOLERATED:
        return (
            f"{basis} is too coarse: it suits a length scale down to {form.shortest:.2g}, and "
            f"{share:.0%} of the draws of {process.length} are shorter. The curve may be too "
            "smooth."
        )
    if (share := np.mean(length > form.longest)) > _TOLERATED:
        return (
            f"{basis} is too narrow: it suits a length scale up to {form.longest:.2g}, and "
            f"{share:.0%} of the draws of {process.length} are longer. It holds the length scale "
            "back, and the curve and its intervals may be wrong, most of all at the data's ends "
            "and beyond."
        )
    return ""
