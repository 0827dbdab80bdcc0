"""Lines up what a call lists, `c(a, b)` or `c(left=a, right=b)`, with the levels of a column."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

from stangen.errors import Span, StangenError, counted, listing, suggestion
from stangen.frontend.expressions.kinds import Kinds, observed_levels
from stangen.frontend.statements.literals import TRUTHS
from stangen.frontend.syntax import tree
from stangen.ir.table import Level, TableColumn, sorted_levels
from stangen.ir.writing import label


class Listed(tree.Call):
    """A family's call, cut down to the entries that it lists: `categorical(p1, p2, p3)`."""


@dataclass(frozen=True)
class LevelList:
    """One entry for each level. Two are equal if they give the same nodes the same labels."""

    call: tree.Call = field(compare=False)
    entries: tuple[tree.Node, ...]
    labels: tuple[str, ...]
    """One for each entry, or none."""

    def with_column(
        self, name: str, column: TableColumn | None, kinds: Kinds
    ) -> dict[Level, tree.Node]:
        """Each level's entry, in the order of the levels. The column may be yet to come."""
        if column is None:
            return self.with_levels(name, (), is_in_order=True)
        if column.declared:
            is_in_order = kinds.is_in_order(column)
            return self.with_levels(name, column.levels, is_in_order=is_in_order, is_closed=True)
        levels = (0.0, 1.0) if column.kind == "boolean" else observed_levels(column)
        return self.with_levels(name, levels, is_in_order=column.kind != "text" or not levels)

    def with_levels(
        self, name: str, levels: tuple[Level, ...], *, is_in_order: bool, is_closed: bool = False
    ) -> dict[Level, tree.Node]:
        """With no levels known, they are the labels, or else count from 1.

        Unless `is_closed`, a label may add a level that the data happens to lack.
        """
        if not self.labels:
            levels = levels or tuple(float(place + 1) for place in range(len(self.entries)))
            self._check_positions(name, levels, is_in_order=is_in_order)
            return dict(zip(levels, self.entries, strict=True))
        found = self._by_label(name, levels, is_closed=is_closed)
        if lacking := [label(level) for level in levels if level not in found]:
            raise StangenError(
                f"{self.call.function}() has no entry for {listing(map(repr, lacking))}, which "
                f"'{name}' can be.",
                self.call.span,
                f"Give one for each of {listing(map(label, levels), most=20)}.",
            )
        order = levels if len(levels) == len(found) else sorted_levels(found)
        return {level: found[level] for level in order}

    def _check_positions(self, name: str, levels: tuple[Level, ...], *, is_in_order: bool) -> None:
        function = self.call.function
        if len(levels) != len(self.entries):
            raise StangenError(
                f"{function}() lists {counted(len(self.entries), 'value')}, and '{name}' has "
                f"{counted(len(levels), 'level')}: {listing(map(label, levels))}.",
                self.call.span,
                "List one for each level. If a level only happens not to occur, give each entry "
                f"its label, as in {function}({label_text(levels[0])}=..., ...).",
            )
        if not is_in_order:
            raise needs_labels(function, name, levels, self.call.span)

    def _by_label(
        self, name: str, levels: tuple[Level, ...], *, is_closed: bool
    ) -> dict[Level, tree.Node]:
        numbers = [_number(word) for word in self.labels]
        is_text = isinstance(levels[0], str) if levels else None in numbers
        found: dict[Level, tree.Node] = {}
        for word, number, entry in zip(self.labels, numbers, self.entries, strict=True):
            level = word if is_text else number
            if level is None or (is_closed and level not in levels):
                fix = suggestion(word, map(label, levels), "levels")
                raise StangenError(f"'{name}' has no level '{word}'.", entry.span, fix)
            if level in found:
                raise StangenError(f"The level {word} is given twice.", entry.span, "Keep one.")
            found[level] = entry
        return found


def read_level_list(call: tree.Call, options: Collection[str] = ()) -> LevelList:
    """Every keyword but the call's own `options` is a label."""
    labelled = {word: node for word, node in call.keywords.items() if word not in options}
    if labelled and call.arguments:
        word, node = next(iter(labelled.items()))
        fix = "Label all of its entries, or none."
        fix += f" Its options are {listing(options)}." if options else ""
        raise StangenError(f"{call.function}() has no option '{word}'.", node.span, fix)
    entries = call.arguments or tuple(labelled.values())
    if len(entries) < 2:
        cause = f"{call.function}() lists one entry for each of two levels or more."
        raise StangenError(cause, call.span, f"Write {call.function}(a, b, ...).")
    return LevelList(call, entries, tuple(labelled))


def needs_labels(
    function: str, name: str, levels: tuple[Level, ...], span: Span | None
) -> StangenError:
    labelled = ", ".join(f"{label_text(level)}=..." for level in levels[:6])
    return StangenError(
        f"'{name}' is text, so the order of its levels does not say which entry is whose.",
        span,
        f"Label them:\n  {function}({labelled}{', ...' if levels[6:] else ''})\n"
        "Or list the levels in a categorical, with ordered=True if their order is the alphabet's.",
    )


def label_text(level: Level) -> str:
    """A level as it is written before `=`."""
    word = label(level)
    is_plain = word.isidentifier() if isinstance(level, str) else level >= 0
    return word if is_plain else f'"{word}"'


def _number(word: str) -> float | None:
    try:
        value = float(TRUTHS.get(word, word))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in word else None
