"""Which dimensions are one and the same, and how each `c(...)` lines up with its levels.

A vector's levels come from every column that indexes it or a vector that it meets, anywhere in the
text. So a model with such vectors is read twice: once to take notes, and once with them settled.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from stangen.errors import Span, StangenError, listing
from stangen.frontend.expressions.level_lists import LevelList
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir.table import Level
from stangen.ir.writing import dims_text, label, written

LISTED = "the listed options"
"""The dimension of softmax(a, b, c), which goes by position alone and so meets no other."""

Dimensions = dict[str, tuple[Level, ...] | None]
_Entries = tuple[tree.Node, ...]


@dataclass(frozen=True)
class Join:
    """Two dimensions whose values meet level by level, and where they do."""

    one: str
    other: str
    span: Span | None


@dataclass
class Alignment:
    """Notes on a model's dimensions, which `dimensions/levels.py` settles."""

    # Noted while reading
    joins: list[Join] = field(default_factory=list)
    beside: list[Join] = field(default_factory=list)
    """Dimensions inside a call with `among`. They join its own if they are of its options."""
    indices: dict[str, list[ex.Expr]] = field(default_factory=dict)
    """What gives levels to each dimension, besides the reads of states."""
    level_lists: dict[str, LevelList] = field(default_factory=dict)
    """Each `c(...)` has a dimension of its own, until it is settled."""
    columns: dict[str, str] = field(default_factory=dict)
    """The dimension that one of those takes if it meets no other."""

    # Settled
    is_settled: bool = False
    names: dict[str, str] = field(default_factory=dict)
    """The one name of dimensions that are joined."""
    related: dict[str, frozenset[str]] = field(default_factory=dict)
    """For each, those that run over the same things, and so may be joined."""
    levels: Dimensions = field(default_factory=dict)
    in_order: set[str] = field(default_factory=set)
    """Those in which a position gives the level."""
    entries: dict[LevelList, tuple[str, _Entries]] = field(default_factory=dict)
    """Each list's dimension, and its entries in the order of the levels."""

    @property
    def needs_settling(self) -> bool:
        return not self.is_settled and bool(self.joins or self.indices or self.level_lists)

    def settled(self) -> "Alignment":
        """To read again with, or to read a further expression."""
        return Alignment(
            is_settled=True,
            names=self.names,
            related=self.related,
            levels=self.levels,
            in_order=self.in_order,
            entries=dict(self.entries),
        )

    def name(self, dimension: str) -> str:
        return self.names.get(dimension, dimension)

    def dimension(self, index: tree.Node) -> str:
        return self.name(dimension_name(index))

    def note(self, dimension: str, *indices: ex.Expr) -> None:
        self.indices.setdefault(dimension, []).extend(indices)

    def line_up(self, level_list: LevelList) -> tuple[str, _Entries]:
        if level_list in self.entries:
            return self.entries[level_list]
        same = (name for name, other in self.level_lists.items() if other == level_list)
        name = next(same, f"{level_list.call.function}() number {len(self.level_lists) + 1}")
        self.level_lists[name] = level_list
        return name, level_list.entries

    def join(self, every: Iterable[ex.Dims], span: Span | None) -> None:
        """Values along these dimensions meet, level by level."""
        first, *others = [*dict.fromkeys(filter(None, every))] or [()]
        for dims in others:
            is_crossed = dims[1:] and (dims[0] == first[-1] or dims[-1] == first[0])
            if len(dims) == len(first) and is_crossed:
                cause = f"This mixes values by {dims_text(first)} with values by {dims_text(dims)}."
                raise StangenError(cause, span, "Give both states their indices in one order.")
            if len(dims) != len(first) or LISTED in (*dims, *first):
                one, other = sorted(self.words(d) for d in (first, dims))
                raise StangenError(
                    f"This mixes values for each level of {one} with values for each level of "
                    f"{other}.",
                    span,
                    "Write softmax(c(a, b)), which lines up by level."
                    if LISTED in (*dims, *first)
                    else "Read one row of the state with two indices, as in q[cue].",
                )
            self.joins += [Join(a, b, span) for a, b in zip(first, dims, strict=True) if a != b]

    def words(self, dims: ex.Dims) -> str:
        return "a column" if dims[0] in self.level_lists else dims_text(dims)

    def joined(self, dimension: str) -> list[str]:
        """The dimensions that a chain of joins leads to, with this one first."""
        found = [dimension]
        for name in found:
            pairs = ((join.one, join.other) for join in self.joins)
            found += {d: None for pair in pairs if name in pair for d in pair if d not in found}
        return found

    def named(self, level_list: str) -> list[str]:
        """The columns' dimensions that a list's own dimension is joined with."""
        members = self.joined(level_list)
        if found := [name for name in members if name not in self.level_lists]:
            return found
        call = self.level_lists[level_list].call
        for name in (name for name in members if name in self.columns):
            self.joins.append(Join(name, self.columns[name], call.span))
            return self.named(level_list)
        raise StangenError(
            f"Nothing says whose levels this {call.function}() lists.",
            call.span,
            f"Name their column:\n  values[choice] = {call.text}\n"
            "For plain numbers, write a + b or max(a, b).",
        )

    def arrange(self, level_list: LevelList, dimension: str) -> None:
        by_level = level_list.with_levels(
            dimension,
            self.levels[dimension] or (),
            is_in_order=dimension in self.in_order,
            is_closed=True,
        )
        self.entries[level_list] = dimension, tuple(by_level.values())

    def wait_for_levels(self, dimension: str, level_lists: Iterable[LevelList]) -> None:
        """Its outcome is yet to be simulated, with levels that are still to be given."""
        self.levels[dimension] = None
        self.entries |= {level_list: (dimension, level_list.entries) for level_list in level_lists}

    def require_levels(self) -> None:
        for dimension, entries in self.entries.values():
            if self.levels[dimension] is None:
                cause = (
                    f"This list needs data: without it, the levels of {dimension} are not known."
                )
                fix = "Give the data (--data FILE), or label the entries."
                raise StangenError(cause, entries[0].span, fix)

    def settle_further(self) -> None:
        """For an expression about a finished model, whose dimensions cannot change."""
        self.columns = {name: self.name(column) for name, column in self.columns.items()}
        for name, level_list in self.level_lists.items():
            own = next((d for d in self.named(name) if d in self.levels), None)
            if own is None:
                cause = "The model has no values for each level of this."
                fix = "Choose between them with ifelse()."
                raise StangenError(cause, level_list.call.span, fix)
            self.arrange(level_list, own)
        for join in self.joins:
            members = [name for name in self.joined(join.one) if self.levels.get(name)]
            for one, other in itertools.pairwise(members):
                ours, theirs = self.levels[one] or (), self.levels[other] or ()
                if other not in self.related.get(one, [other]):
                    raise unrelated(Join(one, other, join.span), ours, theirs)
                if ours != theirs:
                    raise other_levels(Join(one, other, join.span), ours, theirs)


def dimension_name(index: tree.Node) -> str:
    """The same however an index is spaced or quoted."""
    index = tree.unbracketed(index)
    if isinstance(index, tree.Name):
        return index.name
    return "".join(index.text.replace("`", "").split())


def named_entries(root: ex.Expr, dimensions: Mapping[str, tuple[Level, ...] | None]) -> ex.Expr:
    """`payoff[2]` is that level's entry and no more, once the levels are known."""

    def entry(expr: ex.Expr) -> ex.Expr | None:
        if not isinstance(expr, ex.Chosen):
            return None if isinstance(expr, ex.Call | ex.Read) else expr
        (index, *entries), levels = expr.arguments, dimensions.get(expr.dimension)
        if not (levels and isinstance(index, ex.Number | ex.Text)):
            return expr
        if index.value not in levels:
            raise no_such_level("This", index, levels)
        return entries[levels.index(index.value)]

    return ex.rewritten(root, entry)


def no_such_level(owner: str, literal: ex.Expr, levels: Iterable[Level]) -> StangenError:
    return StangenError(
        f"{owner} has no level {written(literal)}.",
        literal.span,
        f"An index is a level, never a position. The levels are {listing(map(label, levels))}.",
    )


def other_levels(join: Join, ours: Iterable[Level], theirs: Iterable[Level]) -> StangenError:
    return StangenError(
        f"This mixes values for each level of {join.one} ({listing(map(label, ours))}) with values "
        f"for each level of {join.other} ({listing(map(label, theirs))}).",
        join.span,
        "Index both by the same column, or read one level of each. If they are the same options, "
        "make both columns categoricals with the same categories.",
    )


def unrelated(join: Join, ours: Sequence[Level], theirs: Sequence[Level]) -> StangenError:
    one, other = (
        f"{name} ({listing(map(label, levels))})" if levels else name
        for name, levels in ((join.one, ours), (join.other, theirs))
    )
    return StangenError(
        f"This mixes values for each level of {one} with values for each level of {other}, and "
        "nothing shows that those are the same things.",
        join.span,
        f"If they are not, read each row's own value, as in NAME[{join.one}]. If they are, index "
        "both by the same column, or make both columns categoricals with the same categories."
        + ("" if ours or theirs else " That takes the data (--data FILE)."),
    )
