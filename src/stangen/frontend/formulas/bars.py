"""Bars: which terms vary by which groups, and which of them are correlated."""

from dataclasses import dataclass, field, replace

from stangen.errors import StangenError, listing
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.formulas.structures import multiple_group, read_structure, without_factor
from stangen.frontend.formulas.terms import Terms
from stangen.frontend.statements import literals, other_tools
from stangen.frontend.syntax import tree
from stangen.ir.groups import Group, Structure
from stangen.ir.spec import Block
from stangen.ir.terms import Factor, Term, is_one_column


def read_groups(node: tree.Node, expressions: Expressions) -> list[Group]:
    """`a:b` is one group, and `a/b` is two: a and a:b."""
    node = without_factor(node, expressions)
    if isinstance(node, tree.Name):
        expressions.names.plain_column(node, "A group", as_labels=True)
        if node.name in expressions.names.outcome_columns:
            cause = f"'{node.name}' is an outcome, so it cannot be a group."
            raise StangenError(cause, node.span, "Use it as a term instead.")
        return [Group((node.name,))]
    if tree.is_operation(node, ":", "/"):
        outer, inner = (read_groups(operand, expressions) for operand in node.operands)
        joined = [Group(tuple(dict.fromkeys(outer[-1].columns + g.columns))) for g in inner]
        return outer + joined if node.operator == "/" else outer[:-1] + joined
    if tree.is_call(node, "gr", "mm"):
        cause = f"{node.function}() stands alone, after a bar."
        raise StangenError(
            cause, node.span, f"Write (1 | {node.text}), and a bar for any other group."
        )
    if isinstance(node, tree.Call):
        other_tools.refuse_lacking(node)
    raise StangenError(
        "A group is a column, or columns joined by ':' or '/'.",
        node.span,
        "For crossed groups, write one bar for each: (1 | subject) + (1 | item)",
    )


def read_group(node: tree.Node, expressions: Expressions) -> Group:
    """The finest of the groups."""
    return read_groups(node, expressions)[-1]


def _has_correlations(block: Block) -> bool:
    is_lone = len(block.members) == 1 and is_one_column(block.members[0][1])
    return block.correlated and not is_lone


@dataclass
class Bars:
    """Collects the bars of every formula."""

    expressions: Expressions
    _blocks: dict[object, Block] = field(default_factory=dict)
    _seen: set[tuple[Group, str, frozenset[Factor]]] = field(default_factory=set)

    @property
    def blocks(self) -> tuple[Block, ...]:
        """Lone effects on one group join into one independent block."""
        merged: dict[object, Block] = {}
        for key, block in self._blocks.items():
            if not _has_correlations(block):
                key, block = (block.group, block.centered), replace(block, correlated=False)
            if key in merged:
                block = replace(merged[key], members=merged[key].members + block.members)
            merged[key] = block
        return tuple(merged.values())

    def add(self, bar: tree.Bar, owner: str, lone: list[str] | None) -> None:
        """`lone` holds the parameters that stand alone in the owner's formula, if arithmetic."""
        members = self._members(bar, owner, lone)
        groups, structure = self._groups(bar.group)
        correlated, centered, label = self._options(bar)
        for group in groups:
            group = self._as_before(group, structure, bar)
            for member in members:
                self._note_repeat(group, member, bar)
            key = (label, group) if label else object()
            block = self._blocks.get(
                key, Block(group, (), correlated, centered, bar.span, structure)
            )
            if block.correlated != correlated or {block.centered, centered} == {True, False}:
                cause = "Bars that share an id must have the same options in gr()."
                raise StangenError(cause, bar.span, "Give them alike, or use another id.")
            form = block.centered if centered is None else centered
            self._blocks[key] = replace(block, members=block.members + members, centered=form)
            if structure.cov and structure.by and _has_correlations(self._blocks[key]):
                cause = "With both cov and by, a bar's effects cannot be correlated."
                raise StangenError(cause, bar.span, "Write '||' for '|', or leave out one option.")

    def check_labels(self) -> None:
        """An id shared by bars on different groups could not make one matrix."""
        first: dict[object, Block] = {}
        for key, block in self._blocks.items():
            other = first.setdefault(key[0], block) if isinstance(key, tuple) else block
            if not set(other.group.columns) <= set(block.group.columns):
                raise StangenError(
                    f"This id is also used with the group '{other.group.name}'.",
                    block.span,
                    "An id joins bars on one group. Give each group its own.",
                )

    def _groups(self, node: tree.Node) -> tuple[list[Group], Structure]:
        if not tree.is_call(node, "gr", "mm"):
            return read_groups(node, self.expressions), Structure()
        structure = read_structure(node, self.expressions)
        named = [read_groups(argument, self.expressions) for argument in node.arguments]
        if node.function == "mm":
            return [multiple_group(node, named, self.expressions)], structure
        if structure.cov and len(named[0]) > 1:
            cause = "A known covariance is of one group, and this names several."
            raise StangenError(cause, node.span, "Give each group its own bar.")
        return named[0], structure

    def _as_before(self, group: Group, structure: Structure, bar: tree.Bar) -> Group:
        """The group as an earlier bar has spelled it, whose options this one must share."""
        for block in self._blocks.values():
            other = block.group
            is_plain = not (group.is_multiple or other.is_multiple)
            if other != group and not (is_plain and {*other.columns} == {*group.columns}):
                continue
            if block.structure != structure:
                raise StangenError(
                    f"The bars on '{other.name}' differ in cov, by, dist or weights, which belong "
                    "to the group.",
                    bar.span,
                    f"Give them alike. For two sets of effects, such as a phylogeny's and the "
                    f"species' own, copy the column '{group.columns[-1]}' under another name, and "
                    "give one bar the copy.",
                )
            return other
        return group

    @staticmethod
    def _options(bar: tree.Bar) -> tuple[bool, bool | None, str | None]:
        given = bar.group.keywords if tree.is_call(bar.group, "gr", "mm") else {}
        return (
            bar.correlated and ("cor" not in given or literals.truth(given["cor"], "cor")),
            literals.truth(given["centered"], "centered") if "centered" in given else None,
            literals.word(given["id"]) if "id" in given else bar.label,
        )

    def _members(
        self, bar: tree.Bar, owner: str, lone: list[str] | None
    ) -> tuple[tuple[str, Term], ...]:
        names, is_arithmetic = self.expressions.names, lone is not None
        parameters, others = [], []
        for sign, node in tree.signed_terms(bar.terms):
            if names.is_intercept(node) or not names.needs_parameter(node):
                others.append((sign, node))
                if is_arithmetic and isinstance(node, tree.Name) and names.is_column(node.name):
                    names.refuse_ambiguous(node)
            elif sign > 0 and isinstance(node, tree.Name) and names.is_parameter(node):
                parameters.append(node.name)
                self.expressions.parameter(node.name, node)
            else:
                raise StangenError(
                    "A bar lists parameters and columns, not expressions of parameters.",
                    node.span,
                    "Name the parameter that varies, as in (1 + beta | subject).",
                )
        reader = Terms(self.expressions, intercept=not parameters)
        terms = reader.read(others)
        if reader.offsets or not (terms or parameters):
            fix = "List what varies, as in (1 + x | subject)."
            raise StangenError("Nothing in this bar can vary.", bar.span, fix)
        if () in terms and lone and len(lone) > 1:
            raise StangenError(
                f"This bar's intercept could be {listing(lone, last='or')}.",
                bar.span,
                f"Name the one that varies: ({lone[0]} | {bar.group.text})",
            )
        intercept = [(lone[0] if lone else owner, ())] if () in terms else []
        slopes = [(owner, term) for term in terms if term]
        return tuple(dict.fromkeys([*intercept, *((name, ()) for name in parameters), *slopes]))

    def _note_repeat(self, group: Group, member: tuple[str, Term], bar: tree.Bar) -> None:
        name, term = member
        key = (group, name, frozenset(term))
        if key in self._seen:
            what = ":".join(factor.name for factor in term)
            what = f"'{what or name}'" if what or name.isidentifier() else "The intercept"
            fix = f"Keep one. A bar has an intercept unless it says 0: (0 + x | {group.name})"
            cause = f"{what} varies by '{group.name}' twice."
            self.expressions.refusals.append(StangenError(cause, bar.span, fix))
        self._seen.add(key)
