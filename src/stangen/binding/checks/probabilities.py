"""Checks that what must be probabilities are so, at values that the priors allow."""

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.checks.densities import check_at_prior
from stangen.errors import StangenError, row_listing
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.arrays import Array
from stangen.ir.chains import Chain
from stangen.ir.outcomes import Outcome
from stangen.ir.variables import Parameters
from stangen.ir.writing import written
from stangen.numeric.chains import Path
from stangen.numeric.prior_draws import draw_values
from stangen.numeric.priors import has_proper_prior
from stangen.numeric.states import TableScope

_MOST_DRAWS, _MOST_CELLS = 200, 1_000_000
_DENSITY_DRAWS = 7
_RARELY = 0.05
"""The share of the priors that may lie where a weight or a probability is below 0."""


def check_probabilities(bound: Bound, parameters: Parameters) -> None:
    spec, draws = bound.layout.spec, int(np.clip(_MOST_CELLS // bound.rows.size, 2, _MOST_DRAWS))
    for outcome in spec.outcomes:
        if outcome.chain:
            _check_chain(_at_prior_draws(bound, parameters, draws), outcome, outcome.chain)
    if bound.lacking:
        return
    for part in ex.parts(*spec.likelihood):
        if isinstance(part, ex.Probabilities):
            # The evaluator refuses those that do not add up to 1.
            _at_prior_draws(bound, parameters, 3).value(part)
    if spec.written_densities:
        check_at_prior(bound, _at_prior_draws(bound, parameters, _DENSITY_DRAWS).values)
    on_simplex = {name for name, parameter in parameters.items() if parameter.simplex}
    for outcome in spec.scored:
        weights = [c.weight for c in outcome.components if c.weight]
        used = {part.name for part in spec.walk(weights) if isinstance(part, ex.Linear)}
        if len(weights) > 2 and not (outcome.chain or (used and used <= on_simplex)):
            _check_weights(_at_prior_draws(bound, parameters, draws), bound, outcome)


def _at_prior_draws(bound: Bound, parameters: Parameters, draws: int) -> TableScope:
    layout, rng = bound.layout, np.random.default_rng(0)
    improper = (name for name, parameter in parameters.items() if not has_proper_prior(parameter))
    arbitrary = {name: rng.uniform(0.1, 0.3, draws) for name in improper}
    for variable in layout.constrained("ordered"):
        arbitrary |= {name: np.full(draws, float(i)) for name, (i,) in variable.entries.items()}
    return TableScope(layout, bound.rows, draw_values(layout, parameters, arbitrary, draws, rng))


def _check_weights(scope: TableScope, bound: Bound, outcome: Outcome) -> None:
    last = outcome.components[-1].weight
    assert last
    is_over = (scope.value(last) < -1e-9) & bound.counted[outcome.name]
    if is_over.any(axis=1).mean() > _RARELY:
        raise StangenError(
            f"The weights of this mixture can add up to more than 1, on "
            f"{row_listing(np.flatnonzero(is_over.any(axis=0)))}.",
            outcome.span,
            "Weights that are plain parameters get a prior on the simplex. For weights with links "
            "or formulas, make each a share of what the earlier ones leave:\n"
            "  mixture(w1, (1 - w1)*share, ...)\n  logit(w1), logit(share) ~ ...",
        )


@np.errstate(all="ignore")
def _check_chain(table: TableScope, outcome: Outcome, chain: Chain) -> None:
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
        refuse(is_negative, at, f"{listed} can have an entry below 0", fix, _RARELY)
    if not chain.start:
        at = path.at[path.is_first]
        first = table.subset(at)
        is_known = np.isfinite(sum(first.value(e) for e in chain.inputs))
        is_cut = is_known & ~np.isfinite(sum(map(first.value, chain.log_start)))
        what = "some family cannot be reached from another, so there is no stationary start"
        refuse(is_cut, at, what, "Say where the chain starts, with start=.", 0.5)
