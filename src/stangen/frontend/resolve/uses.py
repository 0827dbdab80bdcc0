"""Settles the columns whose reading depends on what the model does with them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from stangen.errors import StangenError, listing
from stangen.frontend.resolve.resolver import resolve
from stangen.frontend.resolve.source import Source, read_statements
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir.algebra import unnamed
from stangen.ir.spec import Spec
from stangen.ir.table import Table, TableColumn
from stangen.ir.writing import written
from stangen.tables.cells import folded
from stangen.tables.retyping import as_labels, with_levels
from stangen.tables.spelling import is_plain, number_in, twins

_ALWAYS_ONE = ("true", "upper")


def read_by_use(source: Source, table: Table) -> Table:
    """The table, with labels where the model needs labels, and `upper` after `lower`."""
    table = _with_shared_labels(source, table)
    were_text = any(c.as_written and c.kind == "number" for c in table.columns.values())
    if not (were_text or any(map(_is_reversed, table.columns.values()))):
        return table
    table = _changed(table, _compared_with_text(source, table))
    spec = resolve(source, table).spec
    uses = _Uses(spec)
    numeric = {n: c for n, c in table.columns.items() if c.kind == "number" and not c.declared}
    changes: dict[str, TableColumn] = {}
    pooled = [group.columns for group in spec.groups if group.is_multiple]
    for names in [*([name] for name in uses.groups | uses.levels), uses.indices, *pooled]:
        columns = {name: numeric[name] for name in names if name in numeric}
        if not any(column.as_written for column in columns.values()):
            continue
        labels = {name: as_labels(column) for name, column in columns.items()}
        cells = {str(level) for column in labels.values() for level in column.levels}
        alike, as_numbers = _twins(cells), columns.keys() & uses.numbers
        if alike and as_numbers:
            raise StangenError(
                f"The model uses '{min(as_numbers)}' both as numbers and as labels, and "
                f"{listing(map(repr, alike))} are one number but different labels.",
                fix="Spell them alike if they are the same. If not, make a column for each use.",
            )
        is_group = columns.keys() <= uses.groups and not as_numbers
        in_doubt = any(column.merges for column in labels.values())
        if alike or in_doubt or (is_group and _says_more(*labels.values())):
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
    """Its categories list `true` before `false`, or `upper` before `lower`."""
    if not column.declared:
        return False
    words = [str(level).lower() for level in column.levels]
    pairs = (("true", "false"), ("upper", "lower"))
    return any(a in words and b in words[words.index(a) :] for a, b in pairs)


def _compared_with_text(source: Source, table: Table) -> dict[str, TableColumn]:
    """`item == "1.10"` says that the items are labels."""
    statements = read_statements(source, table.columns)[0]
    bodies = {name: definition.body for name, definition in statements.definitions.items()}
    compared: set[str] = set()
    for node in (node for root in statements.expressions for node in _nodes(root)):
        if tree.is_operation(node, "==", "!=") or isinstance(node, tree.Index):
            sides = [value for side in node.children for value in _values(side, bodies)]
            names = {side.name for side in sides if isinstance(side, tree.Name)}
            if isinstance(node, tree.Index) and node.base.name in statements.states:
                names |= {index.text for index in statements.states[node.base.name].indices}
            if any(isinstance(side, tree.String) for side in sides):
                compared |= names
    columns = {name: table.columns[name] for name in compared & table.columns.keys()}
    labels = {n: as_labels(c) for n, c in columns.items() if c.kind == "number" and c.as_written}
    labels = {name: column for name, column in labels.items() if _says_more(column)}
    for line in statements.every_formula:
        for term in _bare_terms(line.right):
            if term.name in labels:
                raise StangenError(
                    f"'{term.name}' is compared with text, so it could be labels or numbers here.",
                    term.span,
                    f"For labels write factor({term.text}). For numbers leave out the quotes.",
                )
    return labels


def _bare_terms(node: tree.Node) -> list[tree.Name]:
    if isinstance(node, tree.Name):
        return [node]
    if isinstance(node, tree.Bar):
        return _bare_terms(node.terms)
    if isinstance(node, tree.Sum | tree.Brackets) or tree.is_operation(node, "*", ":", "/", "^"):
        return [name for child in node.children for name in _bare_terms(child)]
    return []


def _nodes(root: tree.Node) -> Iterator[tree.Node]:
    """Its parts, also those inside bars."""
    for node in root.walk():
        yield from _nodes(node.terms) if isinstance(node, tree.Bar) else [node]


def _values(node: tree.Node, bodies: Mapping[str, tree.Node]) -> list[tree.Node]:
    """What it stands for, through brackets, definitions and the branches of ifelse()."""
    node = tree.unbracketed(node)
    if isinstance(node, tree.Name) and node.name in bodies and not node.backticked:
        others = {name: body for name, body in bodies.items() if name != node.name}
        return _values(bodies[node.name], others)
    if tree.is_call(node, "ifelse"):
        return [value for branch in node.arguments[1:] for value in _values(branch, bodies)]
    return [node]


def _twins(cells: Iterable[str]) -> list[str]:
    words = list(cells)
    return twins(pa.array(words, pa.string()), np.array([*map(number_in, words)], dtype=float))


def _says_more(labels: TableColumn) -> bool:
    """Whether the cells show something that their numbers do not, as 1.10 does."""
    numbers = ((str(cell), number_in(cell)) for cell in labels.levels)
    is_odd = any(x is not None and np.isfinite(x) and not is_plain(cell, x) for cell, x in numbers)
    return is_odd or labels.doubt is not None


class _Uses:
    """The columns of a model, by what it does with them."""

    def __init__(self, spec: Spec) -> None:
        self.spec, roots = spec, list[ex.Expr]()
        self.levels: set[str] = set()
        self.indices: set[str] = set()
        self.binary: set[str] = set()
        self.groups = {*spec.grouping_columns}
        self.groups |= {name for o in spec.outcomes if o.per for name in o.per.columns}
        if spec.sequence:
            self.groups |= {*spec.sequence.within}
            roots.append(ex.Column(spec.sequence.order))
        for outcome in spec.outcomes:
            by = [ex.Column(name) for name in outcome.by.columns] if outcome.by else []
            roots += [expr for expr in outcome.needs if expr not in by]
            for offer in outcome.among.filled if outcome.among else ():
                roots.remove(offer)
                roots += self._labels(offer, self.indices)
            if outcome.family.support.kind == "nominal":
                roots.remove(outcome.response)
                (self.indices if outcome.name in spec.dimensions else self.levels).add(outcome.name)
        found = ex.reachable(roots, self._numeric_sources)
        self.numbers = {part.name for part in found if isinstance(part, ex.Column)}

    def _numeric_sources(self, expr: ex.Expr) -> list[ex.Expr]:
        if isinstance(expr, ex.Coded) and expr.name == "binary":
            self._labels(expr.arguments[0], self.binary)
        if isinstance(expr, ex.Coded) and expr.name == "decision":
            is_index = written(expr) in self.spec.dimensions
            return self._labels(expr.arguments[0], self.indices if is_index else self.levels)
        if isinstance(expr, ex.Coded) and expr.name == "group":
            return self._labels(expr.arguments[0], self.levels)
        if isinstance(expr, ex.Read):
            state = self.spec.state_of(expr)
            rest = [part for index in expr.arguments for part in self._labels(index, self.indices)]
            return [*rest, state.start, *state.steps]
        if isinstance(expr, ex.Chosen | ex.Offered):
            count = 1 if isinstance(expr, ex.Chosen) else len(expr.arguments)
            rest = [
                p for index in expr.arguments[:count] for p in self._labels(index, self.indices)
            ]
            return [*rest, *expr.arguments[count:]]
        if not isinstance(expr, ex.Linear):
            return list(expr.children)
        body = self.spec.predictors[expr.name].body
        sources = [*([body] if body else []), *self.spec.member_weights(expr.name)]
        for factor in (factor for term in self.spec.all_terms(expr.name) for factor in term):
            value = factor.expr
            sources += self._labels(value, self.levels) if factor.has_levels else [value]
        return sources

    def _labels(self, expr: ex.Expr, use: set[str]) -> list[ex.Expr]:
        """Notes the columns whose own values are the expression's, and returns its other parts."""
        inner = unnamed(expr)
        if isinstance(inner, ex.Lag):
            return self._labels(inner.of, use)
        if isinstance(inner, ex.Column):
            use.add(inner.name)
            return []
        if isinstance(inner, ex.Call) and inner.name == "ifelse":
            test, yes, no = inner.arguments
            return [test, *self._labels(yes, use), *self._labels(no, use)]
        return [inner]


def _with_shared_labels(source: Source, table: Table) -> Table:
    """The columns of mm() are one set of labels: if one has codes such as 08, all have codes."""
    if "mm" not in source.text:
        return table
    columns = dict(table.columns)
    for call in _mm_calls(read_statements(source, columns)[0].expressions):
        names = [a.name for a in call.arguments if isinstance(a, tree.Name) and a.name in columns]
        if any(columns[name].codes for name in names):
            columns |= {n: as_labels(columns[n]) for n in names if columns[n].kind == "number"}
        _refuse_lookalikes(call, {n: columns[n] for n in names if columns[n].kind == "text"})
    return replace(table, columns=columns)


def _mm_calls(roots: Iterable[tree.Node]) -> Iterator[tree.Call]:
    bars = (node for root in roots for node in root.walk() if isinstance(node, tree.Bar))
    return (node for bar in bars for node in bar.group.walk() if tree.is_call(node, "mm"))


def _refuse_lookalikes(call: tree.Call, columns: Mapping[str, TableColumn]) -> None:
    """Two spellings that one column has are that column's affair."""
    labels = {name: dict.fromkeys(map(str, column.levels)) for name, column in columns.items()}
    first: dict[object, tuple[str, str]] = {}
    for name, words in labels.items():
        plain = folded(pa.array(list(words), pa.string())).to_pylist()
        for word, text in zip(words, plain, strict=True):
            number = number_in(word)
            is_whole = number is not None and abs(number) < 1e15 and number.is_integer()
            other, where = first.setdefault(number if is_whole else text, (word, name))
            if not any(word in own and other in own for own in labels.values()):
                raise StangenError(
                    f"The columns of mm() share their levels, and {other!r} in '{where}' differs "
                    f"from {word!r} in '{name}' only in how it is written.",
                    call.span,
                    "Spell them alike in the data. If they do differ, rename one.",
                )
