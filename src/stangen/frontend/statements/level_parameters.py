"""`bonus[choice] ~ ...` is a parameter for each level: `bonus[left]`, `bonus[right]`.

Each is an ordinary parameter, and `bonus` is defined as their vector.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from stangen.errors import StangenError, listing, suggestion
from stangen.frontend.statements.literals import TRUTHS, constant
from stangen.frontend.statements.sorting import (
    RESULT_PREFIXES,
    Statements,
    is_outright,
    is_prior,
    may_be_prior,
    plain,
)
from stangen.frontend.statements.targets import names_a_parameter, read_target, result_name
from stangen.frontend.syntax import tree
from stangen.ir import limits
from stangen.ir.spec import index_of, without_index
from stangen.ir.table import Level
from stangen.ir.writing import label
from stangen.library.links import LINKS


@dataclass(frozen=True, eq=False)
class ByLevel(tree.Node):
    """A definition's body that has one entry for each level, in their order."""

    index: tree.Node
    entries: tuple[tree.Name, ...]

    @property
    def children(self) -> tuple[tree.Node, ...]:
        return self.entries


def level_name(name: str, index: tree.Node) -> str:
    """The parameter of the level that an index spells: `bonus[2]`, `bonus["a"]` or `bonus[a]`."""
    number = float(TRUTHS[index.text]) if index.text in TRUTHS else constant(index)
    word = index.value if isinstance(index, tree.String) else index.text
    return f"{name}[{word if number is None else label(number)}]"


@dataclass
class Unindexed:
    """Takes the indices off the left of priors and formulas, and off the parameters in bars.

    That leaves `bonus` for all levels, and a name such as `bonus[2]` for one.
    """

    found: dict[str, tree.Index]

    @classmethod
    def of(cls, lines: Sequence[tree.Node], columns: Collection[str]) -> "Unindexed":
        tildes = [line for line in lines if isinstance(line, tree.Tilde)]
        known = {*columns, *(line.targets[0].text for line in tildes)}
        known |= {line.name.name for line in lines if isinstance(line, tree.Definition)}
        mentions: dict[str, dict[str, tree.Index]] = {}
        for target in (target for line in _of_parameters(tildes) for target in line.targets):
            for node in filter(_is_by_column, _indexed(target)):
                mentions.setdefault(plain(node.base), {}).setdefault(node.indices[0].text, node)
        own = (name for name in mentions if _under_link(name) not in mentions)
        return cls({name: _by_column(name, mentions[name], known) for name in own})

    def lines(self, lines: Sequence[tree.Node]) -> list[tree.Node]:
        """Each name is declared too, by which `bonus ~ normal(0, tau)` is known for a prior."""
        tildes = [line for line in lines if isinstance(line, tree.Tilde)]
        changed: dict[tree.Node, tree.Tilde] = {
            old: self.line(old) for old in _of_parameters(tildes)
        }
        declarations = [tree.Declaration(n.span, (n,)) for n in self.names(changed.values())]
        return [*(changed.get(line, line) for line in lines), *declarations]

    def line(self, line: tree.Tilde) -> tree.Tilde:
        return replace(line, targets=tuple(map(self.target, line.targets))) if self.found else line

    def names(self, lines: Iterable[tree.Tilde]) -> list[tree.Name]:
        """The parameters with an index that these lines have on the left, once it is off."""
        parts = (part for line in lines for target in line.targets for part in target.walk())
        names = (part for part in parts if isinstance(part, tree.Name) and not part.backticked)
        return [name for name in names if without_index(name.name) in self.found]

    def target(self, node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Index):
            name = level_name(node.base.name, node.indices[0])
        elif isinstance(node, tree.String):
            name = node.value
        else:
            return tree.with_parts(node, self.target) if _indexed(node) else node
        base, index = without_index(name), index_of(name)
        whole = self.found.get(base) or self.found.get(_under_link(base))
        if whole is None or (isinstance(node, tree.String) and "*" in name and index != "*"):
            return node
        is_quoted = isinstance(node, tree.Index) and isinstance(node.indices[0], tree.String)
        name = base if index in ("", "*", whole.indices[0].text) and not is_quoted else name
        return tree.Name(node.span, name) if base in self.found else tree.String(node.span, name)


def _of_parameters(lines: list[tree.Tilde]) -> list[tree.Tilde]:
    """The priors and the parameters' formulas: all but the outcomes' lines."""
    others = [line for line in lines if not is_prior(line)]
    outcomes = [*others[:1], *(o for o in others if o.additions or is_outright(o.right))]
    return [line for line in lines if may_be_prior(line) or line not in outcomes]


def _indexed(target: tree.Node) -> list[tree.Index]:
    """The indexed names in it, but for those of other results."""
    if isinstance(target, tree.Call) and target.function not in LINKS:
        return []
    found = (node for node in target.walk() if isinstance(node, tree.Index))
    return [n for n in found if not n.base.name.startswith((*RESULT_PREFIXES, "cutpoint"))]


def _is_by_column(node: tree.Index) -> bool:
    index = node.indices[0]
    if isinstance(index, tree.String) or index.text in TRUTHS or constant(index) is not None:
        return False
    if len(node.indices) > 1:
        fix = f"For the other column, give it a formula:\n  {node.base.text}[{index.text}] ~ 0 + "
        fix += f"factor({node.indices[1].text})"
        raise StangenError("A parameter has at most one index.", node.span, fix)
    return True


def _under_link(name: str) -> str:
    """`w`, of `log_w`."""
    links = (link for link in LINKS if name.startswith(f"{link}_"))
    return next((name.removeprefix(f"{link}_") for link in links), "")


def _by_column(name: str, mentions: Mapping[str, tree.Index], known: Collection[str]) -> tree.Index:
    """Beside a column, a bare word is a level, as in the result name `bonus[left]`."""
    nodes = list(mentions.values())
    columns = [node for text, node in mentions.items() if text in known or not text.isidentifier()]
    if len(columns or nodes) > 1:
        first, second = (node.indices[0] for node in (columns or nodes)[:2])
        raise StangenError(
            f"'{name}' is indexed by {first.text} and by {second.text}.",
            second.span,
            f'Use one column on the left of "~". For a level, write {name}["{second.text}"].',
        )
    return (columns or nodes)[0]


def with_level_parameters(
    statements: Statements, levels: Mapping[str, tuple[Level, ...] | None]
) -> Statements:
    """`levels` are each parameter's. While they are not known, one stands in for all unnamed."""
    if not statements.by_level:
        return statements
    each = {
        name: _parameters(name, node, levels.get(name), statements.declared)
        for name, node in statements.by_level.items()
    }
    unindexed = Unindexed(statements.by_level)

    def for_each(target: tree.Node) -> list[tree.Node]:
        name = read_target(target).name if names_a_parameter(target) else None
        return [_renamed(target, name, own) for own in each[name]] if name in each else [target]

    def in_bars(node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Bar):
            terms = [(s, _in_bar(unindexed, term)) for s, term in tree.signed_terms(node.terms)]
            every = [(s, t) for s, term in terms for t in _listed(term, each)]
            return replace(node, terms=tree.Sum(node.terms.span, tuple(every)))
        has_bar = any(isinstance(part, tree.Bar) for part in node.walk())
        return tree.with_parts(node, in_bars) if has_bar else node

    def formula(line: tree.Tilde) -> tree.Tilde:
        """A level with a formula of its own keeps that."""
        targets = [
            t
            for target in line.targets
            for t in for_each(target)
            if t is target or read_target(t).name not in alone
        ]
        return replace(line, targets=tuple(targets), right=in_bars(line.right))

    def pattern(target: tree.Node) -> tree.Node:
        is_whole = for_each(target) != [target]
        return tree.String(target.span, f"{result_name(target)}[*]") if is_whole else target

    alone = {read_target(t).name for line in statements.formulas for t in line.targets}
    lefts = [t for line in (*statements.priors, *statements.formulas) for t in line.targets]
    definitions = dict(statements.definitions)
    for name, node in statements.by_level.items():
        own = definitions.get(name)
        if own and own.indices and not _is_by_column(tree.Index(own.span, own.name, own.indices)):
            cause = f"The levels of '{name}' are parameters, so one of them cannot be defined."
            value = "..." if constant(own.body) is None else own.body.text
            fix = f"To fix it, write:\n  {name}[{own.indices[0].text}] ~ constant({value})"
            raise StangenError(cause, own.span, fix)
        if name in definitions or name in statements.states:
            cause = f"'{name}' is defined elsewhere, so it cannot have a formula or a prior."
            fix = "Put the prior or the formula on the parameters that it is made of."
            raise StangenError(cause, node.span, fix)
        body = ByLevel(node.span, node.indices[0], tuple(each[name]))
        definitions[name] = tree.Definition(node.span, node.base, body, node.indices)
    declared = {name: node for name, node in statements.declared.items() if name not in each}
    return replace(
        statements,
        outcomes=[replace(line, right=in_bars(line.right)) for line in statements.outcomes],
        formulas=[formula(line) for line in statements.formulas],
        priors=[replace(p, targets=tuple(map(pattern, p.targets))) for p in statements.priors],
        linked=[
            t
            for old in (*statements.linked, *lefts)
            if isinstance(old, tree.Call) and names_a_parameter(old)
            for t in for_each(old)
        ],
        definitions=definitions,
        declared=declared | {own.name: own for names in each.values() for own in names},
    )


def _parameters(
    name: str, node: tree.Index, levels: tuple[Level, ...] | None, declared: Mapping[str, tree.Name]
) -> list[tree.Name]:
    named = {
        own[len(name) + 1 : -1]: at for own, at in declared.items() if own.startswith(f"{name}[")
    }
    labels = [*map(label, levels)] if levels else [*named, "*"]
    for word, at in named.items():
        if word not in labels:
            fix = suggestion(word, labels, "levels")
            raise StangenError(f"'{name}' has no level '{word}'.", at.span, fix)
    if len(labels) > limits.LEVEL_PARAMETERS:
        raise StangenError(
            f"'{name}' would be {len(labels):,} parameters, for {listing(labels, most=3)}. The "
            f"limit is {limits.LEVEL_PARAMETERS}.",
            node.span,
            f"Let it vary by a group:\n  {name} ~ 1 + (1 | {node.indices[0].text})",
        )
    return [tree.Name(node.span, f"{name}[{word}]") for word in labels]


def _renamed(node: tree.Node, name: str, own: tree.Name) -> tree.Node:
    if isinstance(node, tree.Name):
        return replace(node, name=own.name) if node.name == name else node
    return tree.with_parts(node, lambda part: _renamed(part, name, own))


def _in_bar(unindexed: Unindexed, term: tree.Node) -> tree.Node:
    return unindexed.target(term) if isinstance(term, tree.Index) else term


def _listed(term: tree.Node, each: Mapping[str, list[tree.Name]]) -> Iterable[tree.Node]:
    if isinstance(term, tree.Name) and not term.backticked and term.name in each:
        return [replace(own, span=term.span) for own in each[term.name]]
    return [term]
