"""Reads the columns of `mm` as the one set of labels that they are."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from stangen.errors import StangenError
from stangen.frontend.resolve.source import Source, read_statements
from stangen.frontend.syntax import tree
from stangen.ir.table import Table, TableColumn
from stangen.tables.cells import folded
from stangen.tables.retyping import as_labels
from stangen.tables.spelling import number_in


def with_shared_labels(source: Source, table: Table) -> Table:
    """Where one column has codes such as 08, another's 10 is a code too."""
    if "mm" not in source.text:
        return table
    columns = dict(table.columns)
    for call in _calls(read_statements(source, columns)[0].expressions):
        names = [a.name for a in call.arguments if isinstance(a, tree.Name) and a.name in columns]
        if any(columns[name].codes for name in names):
            columns |= {n: as_labels(columns[n]) for n in names if columns[n].kind == "number"}
        _refuse_lookalikes(call, {n: columns[n] for n in names if columns[n].kind == "text"})
    return replace(table, columns=columns)


def _calls(roots: Iterable[tree.Node]) -> Iterator[tree.Call]:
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
