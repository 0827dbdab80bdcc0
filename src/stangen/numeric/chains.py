"""Filters and smooths a mixture's hidden chain, in logs.

Values are (families, draws, rows), on the chain's rows: its sequences in order, laid end to end.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.chains import Chain
from stangen.ir.outcomes import Outcome
from stangen.library.special import log_sum
from stangen.numeric.likelihood import group_log_joint, memberships, scored_rows
from stangen.numeric.scope import Scope, WholeScope, take_rows


@dataclass(frozen=True, eq=False)
class Path:
    """The rows that a chain steps through: all that have what its transitions need."""

    at: Array
    is_first: Array

    @classmethod
    def of(cls, table: Scope, chain: Chain) -> "Path":
        order = table.rows.order
        assert order
        is_step = table.known(*chain.inputs)
        if (is_step != is_step[:1]).any():
            raise StangenError(
                f"The transitions of '{chain.outcome}' use something that a free run leaves empty "
                "on missed trials, so its hidden state cannot be followed through that run.",
                table.spec.outcome(chain.outcome).span,
                'Leave out free=True, or summarize predict(kind="response", free=True).',
            )
        at = order.ranked[table.known_rows(chain.inputs)[order.ranked]]
        return cls(at, np.diff(order.sequence[at], prepend=-1) != 0)


def unweighted(outcome: Outcome) -> Outcome:
    """The mixture's families alone, so that `group_log_joint` gives their densities."""
    components = tuple(replace(each, weight=ex.Number(1.0)) for each in outcome.components)
    return replace(outcome, components=components, chain=None)


@dataclass(frozen=True, eq=False)
class Filter:
    """The forward and backward recursions of a hidden Markov model."""

    chain: Chain
    path: Path
    log_moves: Array
    """(from, to, draws, rows). Into a sequence's first row, every family moves by the start."""
    log_densities: Array
    """0 on a row that is not scored."""

    @classmethod
    def of(cls, table: WholeScope, outcome: Outcome) -> "Filter":
        assert outcome.chain
        path = Path.of(table, outcome.chain)
        # A simulated trial may be missed in some draws only.
        is_seen = take_rows(table.known(*outcome.needs), path.at)
        is_scored = np.broadcast_to(is_seen.any(axis=0), path.at.shape)
        densities = log_densities(table.subset(path.at[is_scored]), outcome, is_scored)
        whole = cls.on(table.subset(path.at), outcome, path, densities)
        return whole.given(is_seen) if len(is_seen) > 1 else whole

    @classmethod
    def on(cls, scope: Scope, outcome: Outcome, path: Path, densities: Array) -> "Filter":
        """`scope` has the path's rows."""
        chain, first = outcome.chain, np.flatnonzero(path.is_first)
        assert chain
        moves = np.empty((len(densities), *densities.shape))
        for origin, shares in enumerate(chain.moves):
            for place, log_move in enumerate(shares.logs):
                moves[origin, place] = scope.value(log_move)
        for place, log_start in enumerate(chain.log_start):
            start = np.broadcast_to(scope.value(log_start), densities.shape[1:])
            moves[:, place][..., first] = start[:, first]
        return cls(chain, path, moves, densities)

    def given(self, is_seen: Array) -> "Filter":
        """As if the other rows had no outcome."""
        return replace(self, log_densities=np.where(is_seen, self.log_densities, 0.0))

    @functools.cached_property
    @np.errstate(all="ignore")
    def _steps(self) -> Array:
        """A value that no family could give says nothing of which one gave it."""
        highest = self.log_densities.max(axis=0)
        return self.log_moves + np.where(np.isneginf(highest), 0, self.log_densities - highest)

    @functools.cached_property
    def before(self) -> Array:
        """Each family's log probability on the previous row, given the rows up to that one."""
        before = np.roll(_normalized(_carried(self._steps, self.path.is_first)), 1, axis=-1)
        return np.where(self.path.is_first, -np.log(len(before)), before)

    @functools.cached_property
    def predicted(self) -> Array:
        """Each family's log probability on a row, given the earlier rows."""
        return _applied(self.before, self.log_moves)

    @functools.cached_property
    def later(self) -> Array:
        """The later rows' log-likelihood given each family on a row, up to a constant."""
        is_last = np.roll(self.path.is_first, -1)
        back = np.where(is_last, 0.0, np.roll(self._steps, -1, axis=-1).swapaxes(0, 1))
        return _carried(back[..., ::-1], is_last[::-1])[..., ::-1]

    def log_likelihood(self) -> Array:
        """Of each row given the earlier ones: (draws, rows)."""
        return log_sum(self.predicted + self.log_densities)

    def given_the_others(self) -> Array:
        """Each family's log probability on a row, given all rows but that one."""
        return _normalized(self.predicted + self.later)

    @np.errstate(all="ignore")
    def smoothed(self) -> Array:
        """Each family's probability on a row, given all rows."""
        return memberships(self.predicted + self.log_densities + self.later)

    def beliefs(self) -> dict[ex.Expr, Array]:
        found: dict[ex.Expr, Array] = dict(zip(self.chain.beliefs, self.before, strict=True))
        return found | {self.chain.is_first: self.path.is_first[None] * 1.0}


def log_densities(scored: Scope, outcome: Outcome, is_scored: Array) -> Array:
    """Under each family, on a path of which `scored` has the rows that are scored."""
    found = np.zeros((len(outcome.components), scored.draws, is_scored.size))
    if scored.size:
        found[..., is_scored] = group_log_joint(scored, unweighted(outcome))[1]
    return found


def beliefs(table: WholeScope, outcome: Outcome) -> dict[ex.Expr, Array]:
    """On all of the table's rows; NaN where the chain does not step."""
    chain, found = Filter.of(table, outcome), {}
    for belief, values in chain.beliefs().items():
        found[belief] = np.full((len(values), table.size), np.nan)
        found[belief][:, chain.path.at] = values
    return found


def mixture_units(table: Scope, mixture: Outcome) -> Array:
    """The rows that each belong to one family, or the levels of its `by`."""
    if mixture.chain:
        return np.sort(Path.of(table, mixture.chain).at)
    at = scored_rows(table, mixture)
    return np.unique(table.rows.groups[mixture.by][at]) if mixture.by else at


def family_shares(table: WholeScope, mixture: Outcome) -> Array:
    """The (families, draws, units) probabilities of any mixture's `mixture_units`."""
    if mixture.chain:
        chain = Filter.of(table, mixture)
        return chain.smoothed()[..., np.argsort(chain.path.at)]
    return memberships(group_log_joint(table.subset(scored_rows(table, mixture)), mixture)[1])


@np.errstate(all="ignore")
def _normalized(logs: Array) -> Array:
    return np.asarray(logs - log_sum(logs))


def _applied(vectors: Array, matrices: Array) -> Array:
    return log_sum(vectors[:, None] + matrices)


@np.errstate(all="ignore")
def _carried(steps: Array, restarts: Array) -> Array:
    """On each row, the previous row's vector times this row's matrix, up to a constant.

    Where it `restarts`, it is the matrix's first row instead. Neighbours are multiplied in pairs,
    which halves the problem, so that one long sequence takes no longer than many short ones.
    """
    found: Array = steps[0].copy()
    if restarts.all():
        return found
    pairs = restarts.size // 2
    left, right, is_cut = steps[..., : 2 * pairs : 2], steps[..., 1::2], restarts[1::2]
    products = np.where(is_cut, right, np.stack([_applied(row, right) for row in left]))
    products -= np.nan_to_num(products.max(axis=(0, 1)), neginf=0)
    found[..., 1::2] = _carried(products, restarts[: 2 * pairs : 2] | is_cut)
    moved = _applied(found[..., 1:-1:2], steps[..., 2::2])
    found[..., 2::2] = np.where(restarts[2::2], found[..., 2::2], moved)
    return found


class DrawnPath:
    """A chain that runs freely. Each row's weights are the moves from the family drawn last."""

    def __init__(self, table: Scope, chain: Chain) -> None:
        assert table.rows.order
        self._chain, self._sequence = chain, table.rows.order.sequence
        self._last = np.full((table.draws, self._sequence.max() + 1), -1)
        self.families = np.full((table.draws, table.size), -1)
        """Each row's, from 0; -1 where the chain does not step."""

    def pin(self, step: Scope) -> None:
        last = self._last[:, self._sequence[step.at]]
        step.pin(self._chain.is_first, (last < 0) * 1.0)
        for place, belief in enumerate(self._chain.beliefs):
            step.pin(belief, np.where(last == place, 0.0, -np.inf))

    def advance(self, step: Scope, drawn: Array) -> None:
        is_step, sequence = step.known(*self._chain.inputs), self._sequence[step.at]
        self._last[:, sequence] = np.where(is_step, drawn, self._last[:, sequence])
        self.families[:, step.at] = np.where(is_step, drawn, -1)
