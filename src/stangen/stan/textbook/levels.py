"""Levels as integers. Numbers are looked up among the levels, and text comes as codes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.algebra import branches, unnamed
from stangen.ir.table import Level
from stangen.ir.writing import label, written
from stangen.numeric.priors import argument_value
from stangen.stan.inputs import needs_data
from stangen.stan.lowering import Lowering
from stangen.stan.naming import hint_for
from stangen.stan.printing import ROWS, Stored, listed, number
from stangen.stan.textbook.sequences import shifted
from stangen.stan.textbook.subsets import flagged


class Levels:
    """Chooses how each column of levels is coded, and turns one coding into another."""

    def __init__(self, data: Lowering) -> None:
        self.data, self.inputs, self.spec = data, data.inputs, data.spec
        self.program, self.bound = data.inputs.program, data.inputs.plan.bound
        self._given: dict[ex.Expr, ex.Coded] = {}
        """How the data block codes each column of text."""
        scored = [outcome for outcome in self.spec.scored if not outcome.response.dims]
        unread = () if self.bound else scored
        along = [
            (o, d) for o in scored if not o.decision for e in o.as_written.inputs for d in e.dims
        ]
        self.chosen = {o.response: d for o, d in along if not self.bound}
        """Outcomes that a program without data takes as codes from 1, each with its dimension."""
        self._binary = [o.response for o in unread if o.family.support.kind == "binary"]
        self._binary += [o.additions["dec"] for o in unread if "dec" in o.additions]
        """What it takes as 0 or 1."""
        self._options = {
            d: [o.response, *branches(*(o.among.offers if o.among else ()))] for o, d in along
        }
        """The dimensions that an outcome chooses from."""
        self._alike: dict[str | ex.Expr, list[ex.Expr]] = dict(self._options.items())
        """What indexes each dimension, and what each test of equality compares."""
        self._listed_dims: set[str] = set()
        """Those that the text has an entry for each level of, so that no column can add one."""
        for part in self.spec.walk(self.spec.likelihood):
            if isinstance(part, ex.Call) and part.name in ("==", "!="):
                self._alike[part] = branches(*part.arguments)
            elif isinstance(part, ex.Vector):
                self._listed_dims.update(part.dims if part.arguments[2:] else ())
            elif isinstance(part, ex.Chosen):
                dim = part.dimension
                self._listed_dims.add(dim)
                self._alike[dim] = [*self._alike.get(dim, ()), *branches(part.arguments[0])]
            elif isinstance(part, ex.Read):
                dims = self.spec.state_of(part).dims
                for dim, index in zip(dims, part.arguments, strict=False):
                    if not isinstance(index, ex.Each):
                        self._alike[dim] = [*self._alike.get(dim, ()), *branches(index)]

    def of(self, dimension: str) -> tuple[Level, ...]:
        """Its levels, if they are known. Without data, a column may add to those that are named."""
        levels = self.spec.dimensions[dimension] or ()
        is_open = _columns(self._alike.get(dimension, [])) and dimension not in {
            *self._options,
            *self._listed_dims,
        }
        return levels if self.bound or levels == (0, 1) or not is_open else ()

    def _related(self, *exprs: ex.Expr) -> list[ex.Expr]:
        """Whatever must be coded as these are, because a chain of columns joins them."""

        def partners(source: ex.Expr) -> list[ex.Expr]:
            groups = self._alike.values() if isinstance(source, ex.Column) else ()
            return [other for group in groups if source in group for other in group]

        return list(ex.reachable(branches(*exprs), partners))

    def meets_text(self, *exprs: ex.Expr) -> bool:
        return any(isinstance(source, ex.Text) for source in self._related(*exprs))

    def place(self, dimension: str, index: ex.Expr) -> str:
        """Where an index points along a dimension, on row t."""
        levels, inner, sources = self.of(dimension), unnamed(index), self._alike[dimension]
        first = _first_of_run(levels)
        coded = ex.Coded("level", (index,), levels, 1 if first is None else first)
        if not levels and _columns(sources) != sources and not self.meets_text(*sources):
            return self._place_by_value(dimension, index)
        if isinstance(inner, ex.Number) and levels:
            return str(levels.index(inner.value) + 1)
        if isinstance(inner, ex.Number | ex.Text):
            return self.data.printer().text(self._code(inner, coded, sources))
        codes, gap = self.codes(coded, sources), 1 - coded.first
        return f"{codes}[t] {'+' if gap > 0 else '-'} {abs(gap)}" if gap else f"{codes}[t]"

    def _place_by_value(self, dimension: str, index: ex.Expr) -> str:
        """Without data, where the model names or computes levels: they must keep their values."""
        inner = unnamed(index)
        if self.chosen.get(inner) == dimension:
            return f"{self._outcome_codes(inner)}[t]"
        choosers = (o for o, own in self.chosen.items() if dimension in (own, written(o)))
        levels = self._listed(dimension, next(choosers, None))
        hint = f"{dimension}_{hint_for(inner)}" if isinstance(inner, ex.Number) else hint_for(index)
        name = self.inputs.names.get(("place", dimension, inner), f"place_of_{hint}")
        if isinstance(inner, ex.Number):
            value = f"codes_among([{number(inner.value)}]', {levels}, 1)[1]"
            return self.program.derive(name, "int", value)
        values = self.data.argument(index, hint_for(index), self.inputs.everything)
        self.program.derive(name, "array[N] int", f"codes_among({values}, {levels}, 1)")
        return f"{name}[t]"

    def _listed(self, dimension: str, outcome: ex.Expr | None) -> str:
        """Asks for its levels, which are those of the outcome that chooses from it, if one does."""
        name, meaning = dimension, f"each level of {dimension}, once"
        if outcome:
            name = written(outcome)
            meaning = f"the table's value of {name} for each of its codes, ascending"
        size = len(self.of(dimension)) or self.inputs.dims_size((dimension,))
        return self.inputs.given(f"{name}_levels", f"vector[{size}]", meaning, None)

    def numbers(self, outcome: ex.Expr) -> Stored:
        """The model computes with an outcome's own numbers, and not with their codes."""
        value = f"{self._listed(self.chosen[outcome], outcome)}[{self._outcome_codes(outcome)}]"
        name = self.inputs.derive(value, f"{hint_for(outcome)}_number", "vector[N]", value)
        return Stored(name, ROWS)

    def compared(self, call: ex.Call) -> tuple[ex.Expr, ...]:
        """The two sides of a comparison of text, in one coding: a column's own, if it has one."""
        sources = branches(*call.arguments)
        given = (self._given[source] for source in sources if source in self._given)
        coded = next(given, ex.Coded("level", (), (), 1))
        if self.bound:
            levels = [v for c in _columns(sources) for v in self.bound.table.columns[c.name].levels]
            levels += [source.value for source in sources if isinstance(source, ex.Text)]
            coded = replace(coded, levels=tuple(dict.fromkeys([*coded.levels, *levels])))
        return tuple(self._code(side, coded, sources) for side in call.arguments)

    def codes(self, coded: ex.Coded, sources: Sequence[ex.Expr] = ()) -> str:
        """An array of the codes on all rows. `sources` are the values that share its coding."""
        inner, levels, first = unnamed(coded.arguments[0]), coded.levels, coded.first
        is_column = isinstance(inner, ex.Column)
        is_own_code = is_column and inner not in self.inputs.vectors and inner not in self.chosen
        hint = hint_for(inner if is_column else coded.arguments[0])
        if not levels or isinstance(levels[0], str):
            if is_column:
                return self._text_codes(inner, coded)
            chosen = ex.Defined(hint, (self._code(inner, coded, sources or branches(inner)),))
            value = f"whole_numbers({self.data.argument(chosen, hint, self.inputs.everything)})"
        elif is_own_code and _first_of_run(levels) == first:
            known = self.inputs.integers.get(inner)
            is_outcome = any(hint == outcome.name for outcome in self.spec.scored)
            meaning = "the outcome" if is_outcome else "column of the data"
            return known or self.inputs.as_given(inner, hint, meaning, _bounds(coded))
        else:
            if is_own_code and not self.bound and inner not in self.inputs.integers:
                self.inputs.vector(
                    inner, hint, f"one of {listing(map(label, levels), most=8, last='or')}"
                )
            values = self.data.argument(self._checked(coded), hint, self.inputs.everything)
            value = f"codes_among({values}, {listed(levels)}', {first})"
        return self._derive(coded, value)

    def _derive(self, coded: ex.Coded, value: str) -> str:
        hint = f"{hint_for(coded.arguments[0])}_code"
        meaning = f"{written(coded.arguments[0])}, {coding(coded.levels, coded.first)}"
        return self.inputs.derive(("codes", value), hint, "array[N] int", value, meaning)

    def _checked(self, coded: ex.Coded) -> ex.Expr:
        """The value to look up. What a missing cell's stand-in computes need not be a level."""
        (expr,), hint = coded.arguments, hint_for(coded.arguments[0])
        if self.bound and not isinstance(unnamed(expr), ex.Column):
            meaning = f"0 where a cell of {written(expr)} is missing"
            is_known = ~np.isnan(self.inputs.scope.by_row(coded))
            if flags := flagged(self.inputs, f"{hint}_is_known", meaning, is_known):
                stand_in = ex.Number(float(coded.levels[0]))
                return ex.Defined(f"{hint}_filled", (ex.call("ifelse", flags, expr, stand_in),))
        elif not self.bound:
            self._refuse_other_coding(expr, coded.levels)
        return expr

    def _refuse_other_coding(self, expr: ex.Expr, levels: tuple[Level, ...]) -> None:
        """`3 - choice` is no level if the choice is 0 or 1, as it is taken to be without data."""
        for column in self._binary:
            if not {*_at_zero_and_one(expr, column)} <= {*levels}:
                raise _needs_data(expr, f"{written(column)} is 0 or 1")

    def refuse_idle_test(self, test: ex.Call) -> None:
        """Nor could `choice == 2` then tell the choices apart."""
        for column in self._binary:
            is_read = column in map(unnamed, test.arguments)
            if is_read and _at_zero_and_one(test, column) in ([0, 0], [1, 1]):
                raise _needs_data(test, f"{written(column)} is 0 or 1")

    def _outcome_codes(self, column: ex.Expr) -> str:
        return self.inputs.observed(column, hint_for(column), "", self.inputs.everything, bounds="")

    def _text_codes(self, column: ex.Expr, coded: ex.Coded) -> str:
        """A column is asked for once. Stan derives any other coding of it."""
        if not coded.levels and column in self.chosen:
            return self._outcome_codes(column)
        given = self._given.setdefault(column, replace(coded, arguments=(column,)))
        meaning = f"{written(column)}, {coding(given.levels, given.first)}"
        others = [other.name for other in _columns(self._related(column)) if other != column]
        if others and not given.levels:
            meaning += f" together with {listing(others, most=50)}"
        codes = self.inputs.as_given(given, hint_for(column), meaning, _bounds(given))
        if not self.bound and given.levels != coded.levels:
            raise _needs_data(column, "it cannot be coded in two ways")
        if (given.levels, given.first) == (coded.levels[: len(given.levels)], coded.first):
            return codes
        own = listed(_code_of(level, given) for level in coded.levels)
        return self._derive(coded, f"codes_among(to_vector({codes}), {own}', {coded.first})")

    def _code(self, expr: ex.Expr, coded: ex.Coded, sources: Sequence[ex.Expr]) -> ex.Expr:
        """Text in the coding of `coded`, for a loop over rows."""
        expr = unnamed(expr)
        if isinstance(expr, ex.Call) and expr.name == "ifelse":
            test, *sides = expr.arguments
            return ex.call("ifelse", test, *(self._code(side, coded, sources) for side in sides))
        if isinstance(expr, ex.Lag):
            start = expr.start and self._code(expr.start, coded, sources)
            value = ex.Defined(hint_for(expr.of), (self._code(expr.of, coded, sources),))
            return shifted(self.data, expr, value, start)
        if isinstance(expr, ex.Column):
            return Stored(self._text_codes(expr, replace(coded, arguments=(expr,))), ROWS)
        columns = _columns(sources if self.bound else self._related(*sources))
        owner = min((column.name for column in columns), default="text")
        if not isinstance(expr, ex.Text):
            column = ex.Column(owner, span=expr.span)
            raise _needs_data(column, "it is taken for text and for numbers")
        key = ("code", expr, owner, coded.levels, coded.first)
        name = self.inputs.names.get(key, f"{owner}_{hint_for(expr)}")
        meaning = f"the code of {written(expr)} in {owner}"
        if not coded.levels:
            return Stored(self.program.declare(name, "int<lower=1>", meaning, list))
        return Stored(self.program.derive(name, "int", str(_code_of(expr.value, coded)), meaning))


def coding(levels: Sequence[Level], first: int) -> str:
    """Tells the reader how to turn a column into integers."""
    if not 0 < len(levels) <= 12:
        return f"with its levels numbered from {first}"
    return "coded " + ", ".join(f"{i} for {label(v)}" for i, v in enumerate(levels, first))


def _at_zero_and_one(expr: ex.Expr, column: ex.Expr) -> list[float]:
    """Its values when the column is 0 and 1; none if they depend on anything else."""
    cases = [ex.rewritten(expr, {column: ex.Number(value)}.get) for value in (0.0, 1.0)]
    is_fixed = all(isinstance(p, ex.Call | ex.Defined | ex.Number) for p in ex.parts(*cases))
    return [argument_value(case, {}).item() for case in cases] if is_fixed else []


def _code_of(level: Level, coded: ex.Coded) -> int:
    """A level that the coding lacks gets a code that no row has."""
    return coded.first + (*coded.levels, level).index(level)


def _bounds(coded: ex.Coded) -> str:
    upper = f", upper={coded.first + len(coded.levels) - 1}" if coded.levels else ""
    return f"<lower={coded.first}{upper}>"


def _columns(sources: Sequence[ex.Expr]) -> list[ex.Column]:
    return [source for source in sources if isinstance(source, ex.Column)]


def _needs_data(expr: ex.Expr, assumed: str) -> StangenError:
    return needs_data(f"{written(expr)} needs data: without it, {assumed}.", expr.span)


def _first_of_run(levels: tuple[Level, ...]) -> int | None:
    """The first level, if the levels are small whole numbers that count up from it."""
    if not levels or isinstance(levels[0], str) or abs(levels[0]) >= 2**30:
        return None
    first = int(levels[0])
    return first if levels == tuple(range(first, first + len(levels))) else None
