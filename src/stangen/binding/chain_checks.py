"""Checks that a Markov mixture's probabilities are so, at values that the priors allow."""

import numpy as np

from stangen.errors import StangenError, row_listing
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.chains import Chain
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written
from stangen.numeric.chains import Path
from stangen.numeric.states import TableScope


@np.errstate(all="ignore")
def check_chain(table: TableScope, outcome: Outcome, chain: Chain, rarely: float) -> None:
    """`rarely` is the share of the draws on which a probability may be below 0."""
    path = Path.of(table, chain)

    def refuse(is_wrong: Array, at: Array, what: str, fix: str, share: float) -> None:
        is_wrong = np.broadcast_to(is_wrong, (len(is_wrong), at.size))
        if is_wrong.any(axis=1).mean() > share:
            rows = row_listing(np.sort(at[is_wrong.any(axis=0)]))
            raise StangenError(f"In markov(), {what} on {rows}.", outcome.span, fix)

    for shares in chain.shares:
        at = path.at[path.is_first] if shares is chain.start else path.at
        values = [table.subset(at).value(entry) for entry in shares.entries]
        listed = f"c({', '.join(map(written, shares.entries))})"
        fix = "Write one as what the others leave, as in c(p1, p2, 1 - p1 - p2)."
        is_off = np.abs(sum(values) - 1) > limits.SUM_ERROR
        refuse(is_off, at, f"{listed} does not add up to 1", fix, 0)
        fix = (
            "Probabilities that are plain parameters get a prior on the simplex. Otherwise bound "
            "them with a link or a prior, write softmax(0, a, b) in place of c(), or make each a "
            "share of what the earlier ones leave:\n"
            "  c(stay, (1 - stay)*share, (1 - stay)*(1 - share))"
        )
        is_negative = np.any(np.broadcast_arrays(*(x < 0 for x in values)), axis=0)
        refuse(is_negative, at, f"{listed} can have an entry below 0", fix, rarely)
    if not chain.start:
        at = path.at[path.is_first]
        first = table.subset(at)
        is_known = np.isfinite(sum(first.value(e) for e in chain.inputs))
        is_cut = is_known & ~np.isfinite(sum(map(first.value, chain.log_start)))
        what = "some family cannot be reached from another, so there is no stationary start"
        refuse(is_cut, at, what, "Say where the chain starts, with start=.", 0.5)
