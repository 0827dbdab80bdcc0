"""Turns IR expressions into Stan statements, each as early and as small as it can be.

What needs no parameter is computed once, in transformed data. What varies only by group is
computed for each level and then gathered, and so in an optimized program is whatever has few
distinct values. What a state feeds is computed inside its loop.
"""

from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.groups import Group
from stangen.ir.spec import Spec
from stangen.ir.writing import is_negated, written
from stangen.library.functions import FUNCTIONS
from stangen.numeric.states import depends_on
from stangen.stan.cells import CellFinder
from stangen.stan.guards import Guards, can_be_undefined
from stangen.stan.inputs import Inputs, RowSubset
from stangen.stan.naming import hint_for
from stangen.stan.printing import REAL, ROWS, Cells, Extent, Printer, Stored, extent_of, unit_of
from stangen.stan.tree import Assign, Declare, For, Statement

_COMBINERS = {"sum": "+", "mean": "+", "min": "min", "max": "max", "log_sum_exp": "log_sum_exp"}


@dataclass
class Loop:
    """A state loop that is being written."""

    is_live: Callable[[ex.Expr], bool]
    lines: list[Statement] = field(default_factory=list)


class Lowering:
    """Writes one block's statements. `data` is the lowering of transformed data, if this is not."""

    def __init__(
        self,
        inputs: Inputs,
        lines: list[Statement],
        data: "Lowering | None",
        linear: "Callable[[Lowering, str, bool], ex.Expr] | None" = None,
    ) -> None:
        self.inputs, self.spec, self.lines = inputs, inputs.spec, lines
        self.loop: Loop | None = None
        self.done: dict[ex.Expr, ex.Expr] = {}
        """What each expression has been lowered to."""
        self._data = data
        self.linear = linear
        """Lowers a predictor, given its name and whether to include its body."""
        self.declared: dict[Hashable, Stored] = {}
        self.finder: CellFinder = data.finder if data else CellFinder(inputs)
        self.guards: Guards = data.guards if data else Guards(inputs, self.named)

    def printer(self, at: str | None = None, extent: Extent = ROWS) -> Printer:
        return Printer(self.inputs.group_index, extent, at)

    def lower(self, expr: ex.Expr) -> ex.Expr:
        """The same value, from Stan variables and functions that take vectors."""
        if self._data and not self.spec.needs_parameter(expr):
            return self._data.named(expr)
        if expr not in self.done:
            self.done[expr] = self._lower(expr)
        return self.done[expr]

    def named(self, expr: ex.Expr, hint: str | None = None) -> ex.Expr:
        """As `lower`, but a number or one variable."""
        if self._data and not self.spec.needs_parameter(expr):
            return self._data.named(expr, hint)
        lowered = self.lower(expr)
        if isinstance(lowered, ex.Number | Stored):
            return lowered
        remark = "" if hint or expr.size < 3 else written(expr)
        return self.assign(expr, hint or hint_for(expr), lowered, remark)

    def part(self, expr: ex.Expr, whole: ex.Expr) -> ex.Expr:
        """As `lower`. If it has few distinct values, and the whole has many, it is set apart."""
        if is_negated(expr) and not self.spec.needs_parameter(expr) and _is_sum(whole):
            return _folded(expr.with_children((self.lower(expr.children[0]),)))
        lowered = self.lower(expr)
        if isinstance(lowered, ex.Call) and extent_of(lowered) == ROWS and _is_costly(lowered):
            has_cells = self.finder.has_cells
            if self._data and has_cells(expr) and not has_cells(whole):
                return self.named(expr)
        return lowered

    def rows_or_cells(self, source: Hashable) -> Extent:
        """What to compute a value over that neither is one number nor belongs to one group."""
        cells = self.finder.cells(source) if self._data and isinstance(source, ex.Expr) else None
        return cells or ROWS

    def extent_for(self, source: Hashable, value: ex.Expr) -> Extent:
        """What `assign` computes a lowered value over."""
        if isinstance(source, ex.Expr) and self.is_stepped(source):
            return ROWS
        extent = extent_of(value)
        return self.rows_or_cells(source) if extent == ROWS and _is_costly(value) else extent

    def _lower(self, expr: ex.Expr) -> ex.Expr:
        if leaf := self._leaf(expr):
            return leaf
        match expr:
            case ex.Linear():
                assert self.linear
                return self.linear(self, expr.name, True)
            case ex.Defined():
                body = expr.arguments[0]
                is_by_row = isinstance(body, ex.Call) and not FUNCTIONS[body.name].vectorized
                value = self._by_row(body, hoist=True) if is_by_row else self.lower(body)
                is_simple = isinstance(value, ex.Number | Stored)
                return value if is_simple else self.assign(expr, expr.name, value)
            case ex.Probabilities():
                return self.named(expr.arguments[0], "probabilities")
            case ex.Reduce():
                return self._reduce(expr)
            case ex.Pick():
                return self._pick(expr)
            case ex.Chosen():
                return self._chosen(expr)
        assert isinstance(expr, ex.Call), expr
        if expr.name == "*":
            expr = self._data_factors_together(expr)
        if FUNCTIONS[expr.name].vectorized:
            arguments = tuple(self.part(argument, expr) for argument in expr.children)
            return _folded(expr.with_children(self.guards.arguments(expr, arguments)))
        value = self._by_row(expr, hoist=True)
        return value if isinstance(value, ex.Number) else self.assign(expr, hint_for(expr), value)

    def _leaf(self, expr: ex.Expr) -> ex.Expr | None:
        """What comes from the table, or is in the program already."""
        if isinstance(expr, ex.Number | Stored):
            return expr
        if isinstance(expr, ex.Column):
            return self.inputs.vector(expr, expr.name, "column of the data")
        if isinstance(expr, ex.Total):
            return self.lower(ex.call("+", *map(ex.Column, expr.columns)))
        if isinstance(expr, ex.Offered):
            offer = expr.arguments[0]
            meaning = f"0 where {written(offer)} offers nothing"
            return self.inputs.vector(expr, f"{hint_for(offer)}_is_offered", meaning)
        is_learned = isinstance(expr, ex.Position | ex.Fastest | ex.Standardized | ex.Coded)
        if isinstance(expr, ex.Chosen):
            is_learned = not (self.spec.needs_parameter(expr) or self.spec.reads_state(expr))
        if is_learned or self.spec.is_lag_of_data(expr) or self.inputs.compares_text(expr):
            return self.inputs.prepared(expr, hint_for(expr))
        return None

    def _data_factors_together(self, product: ex.Call) -> ex.Call:
        """beta*x*z as beta*(x*z), whose second factor is then computed once."""
        left, right = product.arguments
        if isinstance(left, ex.Call) and left.name == "*" and not self.spec.needs_parameter(right):
            inner, data = self._data_factors_together(left).arguments
            if self.spec.needs_parameter(inner) and not self.spec.needs_parameter(data):
                return ex.call("*", inner, ex.call("*", data, right))
        return product

    def _by_row(self, expr: ex.Expr, *, hoist: bool) -> ex.Expr:
        """For a loop over rows. A branch may be undefined where it is not taken, so nothing in one
        is computed ahead, except what is always defined."""
        if leaf := self._leaf(expr):
            return leaf
        if isinstance(expr, ex.Call) and not FUNCTIONS[expr.name].vectorized:
            sure = 1 if expr.name == "ifelse" else len(expr.arguments)
            operands = enumerate(self.inputs.operands(expr))
            parts = (self._by_row(a, hoist=hoist and i < sure) for i, a in operands)
            value = _folded(expr.with_children(tuple(parts)))
            return self.guards.choice(expr, value) if hoist and expr.name == "ifelse" else value
        if not hoist and (body := self._risky_body(expr)):
            assert self.linear and isinstance(expr, ex.Linear)
            terms, value = self.linear(self, expr.name, False), self._by_row(body, hoist=False)
            return value if terms == ex.Number(0.0) else ex.call("+", value, terms)
        is_parameter = isinstance(expr, ex.Defined) and expr.name in self.spec.predictors
        is_sure = (is_parameter or _is_always_defined(expr)) and not any(
            map(self._risky_body, ex.parts(expr))
        )
        if hoist or is_sure or not isinstance(expr, ex.Call | ex.Defined):
            return self.lower(expr)
        if isinstance(expr, ex.Defined):
            return self._by_row(expr.arguments[0], hoist=False)
        children = tuple(self._by_row(a, hoist=False) for a in expr.children)
        return _folded(expr.with_children(children))

    def _risky_body(self, expr: ex.Expr) -> ex.Expr | None:
        """That of a predictor, if it can be undefined."""
        body = self.spec.predictors[expr.name].body if isinstance(expr, ex.Linear) else None
        return body if body and can_be_undefined(self.spec, body) else None

    def _target(self, source: Hashable) -> tuple[list[Statement], str | None]:
        """Where a value's statements go, and the rows that they are for."""
        if self.loop and isinstance(source, ex.Expr) and self.loop.is_live(source):
            return self.loop.lines, "now"
        return self.lines, None

    def size(self, extent: Extent) -> str:
        if isinstance(extent, Cells):
            return extent.size
        return self.inputs.group_size(extent) if isinstance(extent, Group) else "N"

    def index(self, extent: Group | Cells) -> str:
        """The array that gives each row's level, or its cell."""
        return extent.index if isinstance(extent, Cells) else self.inputs.group_index(extent)

    def declare(
        self,
        key: Hashable,
        hint: str,
        extent: Extent,
        dims: ex.Dims,
        remark: str = "",
        value: str | None = None,
    ) -> Stored:
        """Declares a variable, once. `value` is Stan text."""
        if key in self.declared:
            return self.declared[key]
        name = self.inputs.names.numbered(("value", key), hint)
        kind = "real" if extent == REAL else f"vector[{self.size(extent)}]"
        if dims:
            kind = f"array[{self.inputs.dims_size(dims)}] {kind}"
        self.lines.append(Declare(kind, name, value, remark=remark))
        self.declared[key] = Stored(name, extent, each=dims)
        return self.declared[key]

    def assign(self, source: Hashable, hint: str, value: ex.Expr, remark: str = "") -> Stored:
        """Gives a lowered value a name. `source` is the expression that it stands for, or a key."""
        if source in self.declared:
            return self.declared[source]
        lines, at = self._target(source)
        extent = self.extent_for(source, value)
        remark = "" if remark == hint else remark
        calls = [FUNCTIONS[part.name] for part in ex.parts(value) if isinstance(part, ex.Call)]
        needs_loop = extent != REAL and not all(function.vectorized for function in calls)
        is_whole = not (at or needs_loop or value.dims)
        whole = self.vector(value, None, extent) if is_whole else None
        variable = self.declare(source, hint, extent, value.dims, remark, whole)
        if needs_loop:
            one = replace(self.printer("n", extent), one_row=True)
            body = [Assign(one.text(variable), one.text(value))]
            lines += self.for_each(value.dims, For("n", at or f"1:{self.size(extent)}", body))
        elif not is_whole:
            left = self.printer(at, extent).text(variable)
            lines += self.for_each(value.dims, Assign(left, self.vector(value, at, extent)))
        return variable

    def vector(self, value: ex.Expr, at: str | None, extent: Extent = ROWS, k: str = "k") -> str:
        """A lowered value as Stan text of the extent's own type, so a real may be repeated."""
        text = replace(self.printer(at, extent), k=k).text(value)
        if extent == REAL or extent_of(value) != REAL:
            return text
        return f"rep_vector({text}, {f'size({at})' if at else self.size(extent)})"

    def for_each(self, dims: ex.Dims, body: Statement, first: int = 1) -> list[Statement]:
        return [For("k", f"{first}:{self.inputs.dims_size(dims)}", [body]) if dims else body]

    def _reduce(self, expr: ex.Reduce) -> Stored:
        values = self.named(expr.arguments[0])
        lines, at = self._target(expr)
        extent = self.rows_or_cells(expr)
        first = self.vector(values, at, extent, k="1")
        total = self.declare(expr, hint_for(expr), extent, (), written(expr), None if at else first)
        left = self.printer(at, extent).text(total)
        combined = self.vector(ex.call(_COMBINERS[expr.name], total, values), at, extent)
        if at:
            lines.append(Assign(left, first))
        lines += self.for_each(values.dims, Assign(left, combined), first=2)
        if expr.name == "mean":
            lines.append(Assign(left, f"{left} / {self.inputs.dims_size(values.dims)}"))
        return total

    def _pick(self, expr: ex.Pick) -> Stored:
        options = [self.lower(option) for option in expr.arguments[1:]]
        lines, at = self._target(expr)
        extent = self.rows_or_cells(expr)
        variable = self.declare(expr, hint_for(expr), extent, expr.dims, "one for each level")
        values = [self.vector(option, at, extent) for option in options]
        if len(values) == 1:
            lines += self.for_each(expr.dims, Assign(self.vector(variable, at, extent), values[0]))
            return variable
        for place, value in enumerate(values, 1):
            lines.append(Assign(self.vector(variable, at, extent, k=str(place)), value))
        return variable

    def is_stepped(self, expr: ex.Expr) -> bool:
        """Whether it is computed inside a state's loop."""
        return bool(self.loop and self.loop.is_live(expr))

    def _chosen(self, expr: ex.Chosen) -> ex.Expr:
        """The entries are laid end to end, as small as they are, and each row looks its own up."""
        place, hint = self.spec.place_of(expr), hint_for(expr)
        if self.is_stepped(expr):
            halved = _halved(place, expr.arguments[1:], 1)
            self.guards.stands_for[halved] = expr
            return self.lower(halved)
        index, inputs = expr.arguments[0], self.inputs
        meaning = f"{written(index)}, with its levels numbered from 1"
        places = inputs.observed(
            place, hint_for(index), meaning, inputs.everything, bounds="<lower=1>"
        )
        entries = [self.lower(entry) for entry in expr.arguments[1:]]
        extent = extent_of(ex.call("+", *entries))
        if self._data is None and extent == ROWS:
            # A loop costs nothing in transformed data, and shares the vector with its other uses.
            whole = self.lower(expr.whole)
            assert isinstance(whole, Stored)
            own = self.declare(expr, hint, ROWS, (), written(expr))
            self.lines.append(
                For("n", "1:N", [Assign(f"{own.name}[n]", f"{whole.name}[{places}[n], n]")])
            )
            return own
        table = self._laid_out(expr, entries, extent)
        if extent != REAL:
            places = self._in_table(places, extent)
        return self.declare(expr, hint, ROWS, (), written(expr), f"{table}[{places}]")

    def _in_table(self, places: str, extent: Extent) -> str:
        """Where each row finds its entry, among entries that each have a value for this extent."""
        inputs, key, data = self.inputs, ("places", places, extent), self._data or self
        if key not in data.declared:
            own = "n" if isinstance(extent, str) else f"{self.index(extent)}[n]"
            hint = f"{places}_by_{unit_of(extent)}"
            place = f"({places}[n] - 1) * {self.size(extent)} + {own}"
            name = inputs.derive(key, hint, "array[N] int", None, "where each row finds its entry")
            data.lines.append(For("n", "1:N", [Assign(f"{name}[n]", place)]))
            data.declared[key] = Stored(name)
        return data.declared[key].name

    def _laid_out(self, expr: ex.Chosen, entries: list[ex.Expr], extent: Extent) -> str:
        key = ("entries", expr.whole)
        if key not in self.declared:
            name, count = self.inputs.names.get(key, hint_for(expr.whole)), len(entries)
            self.declared[key] = Stored(name)
            values = [self.vector(entry, None, extent) for entry in entries]
            if extent == REAL:
                self.lines.append(Declare(f"vector[{count}]", name, f"[{', '.join(values)}]'"))
            else:
                self.lines.append(Declare(f"matrix[{self.size(extent)}, {count}]", name))
                self.lines += [Assign(f"{name}[:, {k}]", v) for k, v in enumerate(values, 1)]
        name = self.declared[key].name
        return name if extent == REAL else f"to_vector({name})"

    def argument(self, expr: ex.Expr, hint: str, subset: RowSubset) -> str:
        """A vector on the subset's rows (or an array of them), to pass to a function.

        It always has a name: stanli is slow on an indexed expression that a function loops over.
        """
        value = self.named(expr, hint)
        if isinstance(value, Stored) and value.extent == ROWS and subset.index is None:
            if value.each or not value.after:
                return value.name
            return self._copy(value, hint, subset)
        if extent_of(value) == REAL and not value.dims:
            return f"rep_vector({self.printer().text(value)}, {subset.size})"
        owner = self._data if self._data and not self.spec.needs_parameter(expr) else self
        return owner._copy(value, hint, subset)

    def _copy(self, value: ex.Expr, hint: str, subset: RowSubset) -> str:
        key = (value, subset.index)
        if key not in self.declared:
            name = self.inputs.names.numbered(("value", key), f"{hint}_{subset.name or 'by_row'}")
            text, kind = self.vector(value, subset.index), f"vector[{subset.size}]"
            if value.dims:
                kind = f"array[{self.inputs.dims_size(value.dims)}] {kind}"
                self.lines.append(Declare(kind, name))
                self.lines += self.for_each(value.dims, Assign(f"{name}[k]", text))
            else:
                self.lines.append(Declare(kind, name, text))
            self.declared[key] = Stored(name)
        return self.declared[key].name


def fed_by(spec: Spec, states: Container[str]) -> Callable[[ex.Expr], bool]:
    """Tells whether an expression depends on one of these states."""
    return depends_on(spec, lambda part: isinstance(part, ex.Read) and part.name in states)


def _halved(place: ex.Expr, entries: tuple[ex.Expr, ...], first: int) -> ex.Expr:
    """The entry at a place, by comparisons."""
    if (half := len(entries) // 2) == 0:
        return entries[0]
    lower, upper = (
        _halved(place, entries[:half], first),
        _halved(place, entries[half:], first + half),
    )
    return ex.call("ifelse", ex.call("<", place, ex.Number(first + half)), lower, upper)


def _is_costly(value: ex.Expr) -> bool:
    """Whether a lowered value takes longer on each row than looking it up would."""
    return any(
        part.extent not in (REAL, ROWS)
        if isinstance(part, Stored)
        else isinstance(part, ex.Call) and FUNCTIONS[part.name].is_slow
        for part in ex.parts(value)
    )


def _is_sum(expr: ex.Expr) -> bool:
    return isinstance(expr, ex.Call) and expr.name == "+"


def _is_always_defined(expr: ex.Expr) -> bool:
    """Whether it is a name for sums, products and the like, which take any value."""
    calls = [part.name for part in ex.parts(expr) if isinstance(part, ex.Call)]
    return isinstance(expr, ex.Defined) and not any(FUNCTIONS[name].domain for name in calls)


def _folded(call: ex.Expr) -> ex.Expr:
    values = [part.value for part in call.children if isinstance(part, ex.Number)]
    if not isinstance(call, ex.Call) or len(values) < len(call.arguments):
        return call
    with np.errstate(all="ignore"):
        return ex.Number(float(FUNCTIONS[call.name].numpy(*map(np.float64, values))))
