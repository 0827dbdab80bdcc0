"""Settles the columns whose reading depends on what the model does with them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from stangen.data.retyping import as_labels, with_levels
from stangen.data.spelling import is_plain, number_in
from stangen.errors import StangenError, listing
from stangen.ir import expressions as ex
from stangen.ir.algebra import unnamed
from stangen.ir.spec import Spec
from stangen.ir.table import Table, TableColumn
from stangen.resolve.resolver import resolve
from stangen.resolve.source import Source

_ALWAYS_ONE = ("true", "upper")


def read_by_use(source: Source, table: Table) -> Table:
    """The table, with labels where the model needs labels, and `upper` after `lower`."""
    were_text = any(c.as_written and c.kind == "number" for c in table.columns.values())
    if not (were_text or any(map(_is_reversed, table.columns.values()))):
        return table
    table = _changed(table, _compared_with_text(source, table))
    spec = resolve(source, table).spec
    uses = _Uses(spec)
    numeric = {n: c for n, c in table.columns.items() if c.kind == "number" and not c.declared}
    changes: dict[str, TableColumn] = {}
    for names in [*([name] for name in uses.groups | uses.levels), uses.indices]:
        columns = {name: numeric[name] for name in names if name in numeric}
        if not any(column.as_written for column in columns.values()):
            continue
        labels = {name: as_labels(column) for name, column in columns.items()}
        cells = {str(level) for column in labels.values() for level in column.levels}
        twins, as_numbers = _twins(cells), columns.keys() & uses.numbers
        if twins and as_numbers:
            raise StangenError(
                f"The model uses '{min(as_numbers)}' both as numbers and as labels, and "
                f"{listing(map(repr, twins))} are one number but different labels.",
                fix="Spell them alike if they are the same. If not, make a column for each use.",
            )
        is_group = columns.keys() <= uses.groups and not as_numbers
        if twins or (is_group and _says_more(*labels.values())):
            changes |= labels
    for name in uses.binary & table.columns.keys():
        if _is_reversed(column := table.columns[name]):
            changes[name] = with_levels(column, sorted(column.levels, key=_is_one))
    return _changed(table, changes)


def _changed(table: Table, changes: Mapping[str, TableColumn]) -> Table:
    return replace(table, columns={**table.columns, **changes})


def _is_one(level: object) -> bool:
    return str(level).lower() in _ALWAYS_ONE


def _is_reversed(column: TableColumn) -> bool:
    if not column.declared:
        return False
    words = [str(level).lower() for level in column.levels]
    pairs = (("true", "false"), ("upper", "lower"))
    return any(a in words and b in words[words.index(a) :] for a, b in pairs)


def _compared_with_text(source: Source, table: Table) -> dict[str, TableColumn]:
    """`item == "1.10"` says that the items are labels."""
    quoted = {text for _, text in re.findall(r"""(["'])([^"'\n]*)\1""", source.text)}
    merging = (name for name, column in table.columns.items() if column.merges and quoted)
    labels = {name: as_labels(table.columns[name]) for name in merging}
    return {name: column for name, column in labels.items() if quoted & {*column.levels}}


def _twins(cells: Iterable[str]) -> list[str]:
    """Cells that are one number, such as 1.1 and 1.10, but not 1 and 1.0."""
    by_number: dict[object, set[str]] = {}
    for cell in cells:
        by_number.setdefault(number_in(cell) or cell, set()).add(
            cell.replace(",", ".").removesuffix(".0")
        )
    return min((sorted(ways) for ways in by_number.values() if len(ways) > 1), default=[])


def _says_more(labels: TableColumn) -> bool:
    numbers = ((str(cell), number_in(cell)) for cell in labels.levels)
    is_odd = any(x is not None and np.isfinite(x) and not is_plain(cell, x) for cell, x in numbers)
    return is_odd or labels.doubt is not None


@dataclass
class _Uses:
    """The columns of a model, by what it does with them."""

    spec: Spec
    groups: set[str] = field(default_factory=set)
    levels: set[str] = field(default_factory=set)
    indices: set[str] = field(default_factory=set)
    binary: set[str] = field(default_factory=set)
    numbers: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        spec, roots = self.spec, list[ex.Expr]()
        self.groups = {name for group in spec.groupings for name in group.columns}
        if spec.sequence:
            self.groups |= {*spec.sequence.within}
            roots.append(ex.Column(spec.sequence.order))
        for outcome in spec.outcomes:
            by = [ex.Column(name) for name in outcome.by.columns] if outcome.by else []
            roots += [expr for expr in outcome.needs if expr not in by]
            if outcome.family.support.kind == "nominal":
                roots.remove(outcome.response)
                (self.indices if outcome.name in spec.axes else self.levels).add(outcome.name)
        found = ex.reachable(roots, self._numeric_sources)
        self.numbers = {part.name for part in found if isinstance(part, ex.Column)}

    def _numeric_sources(self, expr: ex.Expr) -> list[ex.Expr]:
        if isinstance(expr, ex.Coded) and expr.name == "binary":
            self._labels(expr.arguments[0], self.binary)
        if isinstance(expr, ex.Read):
            state = self.spec.states[expr.name]
            rest = [part for index in expr.arguments for part in self._labels(index, self.indices)]
            return [*rest, state.start, *state.steps]
        if not isinstance(expr, ex.Linear):
            return list(expr.children)
        body = self.spec.predictors[expr.name].body
        sources = [body] if body else []
        for factor in (factor for term in self.spec.all_terms(expr.name) for factor in term):
            sources += (
                self._labels(factor.expr, self.levels) if factor.has_levels else [factor.expr]
            )
        return sources

    def _labels(self, expr: ex.Expr, use: set[str]) -> list[ex.Expr]:
        """Notes the columns whose own values are the expression's, and returns its other parts."""
        inner = unnamed(expr)
        if isinstance(inner, ex.Column):
            use.add(inner.name)
            return []
        if isinstance(inner, ex.Call) and inner.name == "ifelse":
            test, yes, no = inner.arguments
            return [test, *self._labels(yes, use), *self._labels(no, use)]
        return [inner]
