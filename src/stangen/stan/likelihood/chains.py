"""The likelihood of a Markov mixture.

A textbook program runs the forward algorithm, row by row. An optimized one multiplies the rows'
matrices in pairs, which is the same sum over paths in a few vector operations.

Where every move is possible, a state whose share underflows is soon outweighed by new arrivals, so
rescaled probabilities lose nothing. Where a move may be impossible, a path that is far behind can
still win, and the product is taken in logs, which is slower.
"""

import itertools
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.chains import NEVER, Chain, Shares, log_stationary
from stangen.ir.outcomes import Component
from stangen.numeric.chains import Path
from stangen.stan.inputs import Argument, RowSubset
from stangen.stan.likelihood.margins import Margin, total_check
from stangen.stan.likelihood.outcomes import pieces
from stangen.stan.printing import REAL, ROWS, Stored, extent_of
from stangen.stan.program import from_template
from stangen.stan.textbook import sequences
from stangen.stan.textbook.subsets import flagged
from stangen.stan.tree import Assign, Comment, Declare, If, Reject, Statement, Target

_LOG_ZERO = ex.Number(-1e300)
"""It stands for -inf, since log_sum_exp(-inf, -inf) has no gradient. Its exp() is exactly 0."""
_RAREST = 1e-50
"""A fixed probability below this counts as an impossible move."""
_SMOOTH = ("+", "negate", "*", "/", "exp", "inv_logit")
"""Of estimated numbers, these give exactly 0 only by chance."""


def chain_lines(margin: Margin) -> list[Statement]:
    writer = _Writer(margin)
    total = f"sum({writer.forward()})" if margin.inputs.plan.is_textbook else writer.product()
    name = writer.name("log_likelihood")
    return [
        *writer.lines,
        Declare("real", name, total),
        If(f"{name} < -1e299", [Reject("No path of the hidden states can give the data.")]),
        Target(name),
    ]


def chain_log_lik(margin: Margin, name: str) -> list[Statement]:
    """Adds to a vector each row's log-likelihood, given the earlier rows."""
    writer = _Writer(margin)
    value, by_row, scored = writer.forward(), writer.name("log_lik"), margin.scored()
    return [
        *writer.lines,
        Declare("vector[N]", by_row, value),
        Assign(scored.of(name), scored.of(by_row), "+="),
    ]


class _OneFamily(Margin):
    """The outcome, had every row come from one of its families."""

    between_tails = "log_between_or_none"

    def __init__(self, margin: Margin, component: Component) -> None:
        super().__init__(margin.outcome, margin.lowering, margin.population)
        self.component = component

    def call(self, form: str, y: Argument, subset: RowSubset) -> str:
        return self.of_component(self.component, form, y, subset)


@dataclass(frozen=True)
class _Rows:
    """The chain's rows in some order, and the places among them at which sequences start."""

    listed: RowSubset
    starts: str
    first: RowSubset


class _Writer:
    def __init__(self, margin: Margin) -> None:
        assert margin.outcome.chain
        self.margin, self.inputs, self.lowering = margin, margin.inputs, margin.lowering
        self.chain: Chain = margin.outcome.chain
        self.states = range(1, len(self.chain.moves) + 1)
        self.lines: list[Statement] = []

    def name(self, hint: str) -> str:
        return self.inputs.names.named(f"{self.margin.outcome.name}_{hint}")

    def forward(self) -> str:
        rows = self._derived_rows() if self.inputs.plan.is_textbook else self._given_rows()
        densities, starts = self._floored(self._densities()), self._starts(rows.first)
        self._require_totals_of_one(rows)
        moves, size = self.name("log_move"), len(self.states)
        remark = "from each hidden state to each, on the way into a row"
        self.lines.append(Declare(f"array[{size}, {size}] vector[N]", moves, remark=remark))
        for j, k in itertools.product(self.states, repeat=2):
            value = self._on(self._log(self.chain.moves[j - 1], k), self.inputs.everything)
            self.lines.append(Assign(f"{moves}[{j}, {k}]", value))
        density, start = self.name("log_densities"), self.name("log_starts")
        floored = ", ".join(densities)
        self.lines += [
            Declare(f"array[{size}] vector[N]", density, f"{{{floored}}}"),
            Declare(f"array[{size}] vector[{rows.first.size}]", start, f"{{{', '.join(starts)}}}"),
        ]
        return f"markov_forward({density}, {moves}, {start}, {rows.listed.index}, {rows.starts})"

    def product(self) -> str:
        rows, in_logs = self._given_rows(paired=True), any(map(self._may_be_zero, self.chain.moves))
        densities, starts = self._densities(), self._starts(rows.first)
        self._require_totals_of_one(rows)
        if in_logs:
            densities = self._floored(densities)
        kind, names = f"vector[{rows.listed.size}]", [self.name(f"paired{k}") for k in self.states]
        self.lines.append(Comment("On a sequence's first row, the start stands in for the move."))
        for name, density, start in zip(names, densities, starts, strict=True):
            self.lines.append(Declare(kind, name, rows.listed.of(density)))
            self.lines.append(Assign(f"{name}[{rows.starts}]", start, "+="))
        highest, steps, negative = self.name("highest"), [], []
        if not in_logs:
            self.lines.append(Declare(kind, highest, reduce("fmax({}, {})".format, names)))
            self.lines += [Assign(name, f"exp({name} - {highest})") for name in names]
        for j, k in itertools.product(self.states, repeat=2):
            name, shares = self.name(f"move_{j}_{k}"), self.chain.moves[j - 1]
            entry = shares.entries[k - 1]
            move = self._log(shares, k) if in_logs else self.lowering.lower(entry)
            certain = f"rep_vector({0 if in_logs else 1}, {rows.first.size})"
            self.lines.append(Declare(kind, name, self._on(move, rows.listed)))
            if not (in_logs or isinstance(move, ex.Number) or algebra.exact_logit(entry)):
                negative.append(f"{self.lowering.printer().text(move)} < 0")
            self.lines.append(Assign(f"{name}[{rows.starts}]", certain))
            steps.append(f"{name} {'+' if in_logs else '.*'} {names[k - 1]}")
        if negative:
            self.lines.append(If(" || ".join(negative), [Reject("A probability is below 0.")]))
        function = self.name("markov_product")
        context = {"name": function, "states": list(self.states), "in_logs": in_logs}
        source = from_template("markov_product.stan.jinja", **context)
        self.inputs.program.functions.append(source.text.rstrip())
        product = f"{function}({', '.join(steps)})"
        return product if in_logs else f"sum({highest}) + {product}"

    def _may_be_zero(self, shares: Shares) -> bool:
        """An entry cannot if it is a positive number, under a link, or plainly estimated."""

        def is_positive(entry: ex.Expr) -> bool:
            if isinstance(entry, ex.Number):
                return entry.value > _RAREST
            is_plain = all(
                isinstance(part, ex.Number | ex.Linear | ex.Defined)
                or (isinstance(part, ex.Call) and part.name in _SMOOTH)
                for part in self.inputs.spec.walk([entry])
            )
            return bool(algebra.exact_logit(entry)) or (is_plain and self._is_estimated(entry))

        return not all(map(is_positive, shares.entries))

    def _is_estimated(self, expr: ex.Expr) -> bool:
        """It needs parameters, and no prior fixes one of them."""
        parameters, spec = self.inputs.plan.parameters, self.inputs.spec
        names = [part.name for part in ex.parts(expr) if isinstance(part, ex.Linear)]
        is_fixed = any(n in parameters and parameters[n].constant is not None for n in names)
        return spec.needs_parameter(expr) and not is_fixed

    def _densities(self) -> list[str]:
        """A vector for each family. It is 0 on a row that is not scored."""
        names = []
        for k, component in enumerate(self.margin.outcome.components, 1):
            name, found = self.name(f"log_density{k}"), pieces(_OneFamily(self.margin, component))
            if len(found) == 1 and found[0].subset.index is None:
                self.lines.append(Declare("vector[N]", name, found[0].code))
            else:
                self.lines.append(Declare("vector[N]", name, "rep_vector(0, N)"))
                for piece in found:
                    line = self.inputs.fill(name, piece.subset, piece.code)
                    self.lines += piece.subset.unless_empty(replace(line, remark=piece.remark))
            names.append(name)
        return names

    def _floored(self, names: list[str]) -> list[str]:
        # Inside a condition, stanli would add them up one number at a time.
        total = self.name("density_total")
        self.lines.append(Declare("real", total, " + ".join(f"sum({name})" for name in names)))
        refusal = Reject("A parameter of a family is out of range.")
        self.lines.append(If(f"is_nan({total})", [refusal], remark="fmax() would hide it"))
        self.lines += [Assign(name, f"fmax({name}, -1e300)") for name in names]
        return names

    def _require_totals_of_one(self, rows: _Rows) -> None:
        for place, shares in enumerate(self.chain.shares, 1):
            if shares.is_whole:
                continue
            on = rows.first if shares is self.chain.start else rows.listed
            total = self._on(self.lowering.lower(algebra.add(*shares.entries)), on)
            excess = self.name(f"excess{place}")
            self.lines.append(Declare("real", excess, f"max(abs({total} - 1))"))
            self.lines.append(total_check(excess))

    def _log(self, shares: Shares, k: int) -> ex.Expr:
        """The log of its k-th probability, lowered."""
        log = shares.logs[k - 1]
        if log == NEVER:
            return _LOG_ZERO
        if not self._is_estimated(log):
            log = ex.call("log_sum_exp", log, _LOG_ZERO)
        return self.lowering.lower(log)

    def _on(self, lowered: ex.Expr, rows: RowSubset) -> str:
        text = self.lowering.printer(rows.index).text(lowered)
        return f"rep_vector({text}, {rows.size})" if extent_of(lowered) == REAL else text

    def _starts(self, first: RowSubset) -> list[str]:
        """For each family, its log probability on each sequence's first row."""
        if self.chain.start:
            values = [self._on(self._log(self.chain.start, k), first) for k in self.states]
        else:
            values = self._stationary(first)
        names = [self.name(f"log_start{k}") for k in self.states]
        kind = f"vector[{first.size}]"
        self.lines += [Declare(kind, n, value) for n, value in zip(names, values, strict=True)]
        return names

    def _stationary(self, first: RowSubset) -> list[str]:
        numbers, on_first = itertools.count(1), RowSubset(None, first.size, "first")
        self.lines.append(Comment("Each sequence starts from its stationary distribution."))

        def named(value: ex.Expr, at: str | None = None, hint: str = "") -> ex.Expr:
            """One real if it is the same for all sequences, and otherwise a value for each."""
            if isinstance(value, ex.Number) or (isinstance(value, Stored) and at is None):
                return value
            name = self.name(hint or f"log_balance{next(numbers)}")
            is_real = extent_of(value) == REAL
            kind = "real" if is_real else f"vector[{first.size}]"
            self.lines.append(Declare(kind, name, self.lowering.printer(at).text(value)))
            return Stored(name, REAL if is_real else ROWS)

        def move(j: int, k: int) -> ex.Expr:
            shares = self.chain.moves[j - 1]
            if j == k or shares.logs[k - 1] == NEVER:
                return NEVER  # staying does not enter into it
            return named(self._log(shares, k), first.index, f"first_log_move_{j}_{k}")

        matrix = [[move(j, k) for k in self.states] for j in self.states]
        return [self._on(value, on_first) for value in log_stationary(matrix, named)]

    def _given_rows(self, *, paired: bool = False) -> _Rows:
        inputs, path = self.inputs, Path.of(self.inputs.scope, self.chain)
        order = _in_pairs(path.at.size) if paired else np.arange(path.at.size)
        stem = f"{self.margin.outcome.name}_{'paired' if paired else 'chain'}"
        meaning, at = f"rows that the hidden state of {self.chain.outcome} steps through", path.at
        size = inputs.given(f"N_{self.chain.outcome}_chain", "int<lower=1>", meaning, at.size)
        meaning = (
            "each of the first half before its partner in the second" if paired else "in order"
        )
        kind = f"array[{size}] int<lower=1, upper=N>"
        listed = inputs.given(f"{stem}_rows", kind, f"those rows, {meaning}", at[order] + 1)
        places = np.flatnonzero(path.is_first[order]) + 1
        hint = f"N_{self.chain.outcome}_starts"
        count = inputs.given(hint, "int<lower=1>", "sequences among them", places.size)
        kind = f"array[{count}] int<lower=1, upper={size}>"
        starts = inputs.given(f"{stem}_starts", kind, "where in that list each starts", places)
        return self._with_first(RowSubset(listed, size, "chain"), starts, count)

    def _derived_rows(self) -> _Rows:
        inputs, derive = self.inputs, self.inputs.program.derive
        assert inputs.spec.sequence
        listed, size = sequences.trial_order(inputs), "N"
        if inputs.plan.bound:
            meaning = (
                f"0 where a missing cell keeps the hidden state of {self.chain.outcome} as it was"
            )
            known = inputs.scope.known_rows(self.chain.inputs)
            if flags := flagged(inputs, f"{self.chain.outcome}_is_step", meaning, known):
                places = f"rows_where(to_vector({flags.name}[{listed}]))"
                size = derive(self.name("chain_size"), "int", f"sum({flags.name})")
                listed = derive(
                    self.name("chain_rows"), f"array[{size}] int", f"{listed}[{places}]"
                )
        value = f"sequence_starts({sequences.cells(inputs, inputs.spec.sequence.within)}[{listed}])"
        hint = f"N_{self.margin.outcome.name}_sequences"
        count = derive(inputs.names.named(hint), "int", f"size({value})")
        starts = derive(self.name("chain_starts"), f"array[{count}] int", value)
        return self._with_first(RowSubset(listed, size, "chain"), starts, count)

    def _with_first(self, listed: RowSubset, starts: str, count: str) -> _Rows:
        key, hint = ("first", starts), f"{self.chain.outcome}_first_rows"
        first = self.inputs.derive(key, hint, f"array[{count}] int", f"{listed.index}[{starts}]")
        return _Rows(listed, starts, RowSubset(first, count, "first"))


def _in_pairs(size: int) -> Array:
    """The places 0 to size - 1, so that the second half holds the successors of the first.

    The same is true of the pairs in turn. An odd one stays last.
    """
    if size == 1:
        return np.zeros(1, dtype=int)
    earlier = 2 * _in_pairs(size - size // 2)[: size // 2]
    return np.concatenate([earlier, earlier + 1, np.arange(size - size % 2, size)])
