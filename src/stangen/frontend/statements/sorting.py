"""Sorts a model's statements by kind. One `~` may be an outcome, a formula or a prior."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string import digits

from stangen.errors import StangenError
from stangen.frontend.statements import literals, other_tools
from stangen.frontend.statements.autocorrelation import as_addition, with_sequence
from stangen.frontend.statements.literals import is_constant
from stangen.frontend.syntax import tree
from stangen.ir.spec import without_index
from stangen.library.families import family_named
from stangen.library.priors import DISTRIBUTIONS
from stangen.library.shrinkage import SHRINKAGE
from stangen.library.terms import TERMS

HALVES = {"half_normal": "normal", "half_cauchy": "cauchy", "half_student_t": "student_t"}
PRIOR_NAMES = frozenset([*DISTRIBUTIONS, *HALVES, *SHRINKAGE, "std_normal"])
RESULT_PREFIXES = (
    "b_",
    "sd_",
    "cor_",
    "sigma_",
    "meanme_",
    "sdme_",
    "corme",
    *(p for kind in TERMS.values() for p in kind.result_prefixes),
)


@dataclass
class Statements:
    outcomes: list[tree.Tilde] = field(default_factory=list)
    formulas: list[tree.Tilde] = field(default_factory=list)
    priors: list[tree.Tilde] = field(default_factory=list)
    definitions: dict[str, tree.Definition] = field(default_factory=dict)
    functions: dict[str, tree.Function] = field(default_factory=dict)
    states: dict[str, tree.State] = field(default_factory=dict)
    declared: dict[str, tree.Name] = field(default_factory=dict)
    by_level: dict[str, tree.Index] = field(default_factory=dict)
    """The parameters that have an index, each as it is first written."""
    linked: list[tree.Node] = field(default_factory=list)
    """Further mentions of parameters under their links."""
    sequence: tree.Sequence | None = None
    copula: tree.Call | None = None
    """`copula(...)` or `set_rescor(...)`."""

    @property
    def every_formula(self) -> list[tree.Tilde]:
        """Those of outcomes, and then those of parameters."""
        return [*self.outcomes, *self.formulas]

    @property
    def expressions(self) -> list[tree.Node]:
        """Both sides of every outcome and formula, and the parts of definitions and states."""
        found: list[tree.Node | None] = [d.body for d in self.definitions.values()]
        found += [index for d in self.definitions.values() for index in d.indices]
        for line in self.every_formula:
            found += [*line.targets, line.additions, line.right]
        for state in self.states.values():
            found += [*state.indices, state.start, state.update, state.otherwise]
        return [node for node in found if node is not None]

    def names_used(self, *, without: tree.Tilde) -> set[str]:
        """The names, not in backticks, on the right of every other statement."""
        rights = [s.right for s in self.every_formula if s is not without]
        rights += [definition.body for definition in self.definitions.values()]
        rights += [state.update for state in self.states.values()]
        nodes = (node for right in rights for node in right.walk())
        return {n.name for n in nodes if isinstance(n, tree.Name) and not n.backticked}


def sort(
    nodes: Sequence[tree.Node], families: Mapping[str | None, tree.Node], columns: Collection[str]
) -> Statements:
    """`families` are those named outside the text, by outcome."""
    found, hyperpriors = Statements(), _hyperpriors(nodes, families.values(), columns)
    for node in nodes:
        other_tools.refuse_statement(node)
        match node:
            case tree.Tilde() if tree.is_call(node.targets[0], "mvbind"):
                found.outcomes += _separate_lines(node)
            case tree.Tilde() if is_prior(node) or node in hyperpriors:
                found.priors.append(node)
            case tree.Tilde():
                _sort_tilde(node, found, families)
            case tree.Definition() | tree.State():
                _add_named(node, found)
            case tree.Declaration():
                found.declared |= {plain(name): name for name in node.names}
            case tree.Sequence() if found.sequence is None:
                found.sequence = node
            case tree.Call(function="copula" | "set_rescor") if found.copula is None:
                found.copula = node
            case tree.Sequence() | tree.Call(function="copula" | "set_rescor"):
                word = "sequence" if isinstance(node, tree.Sequence) else "copula or set_rescor"
                raise StangenError(f"A model has one {word} line.", node.span, "Keep one.")
            case tree.Bar():
                fix = "Add it to a formula with '+'."
                raise StangenError("A bar is not a statement.", node.span, fix)
            case _:
                raise StangenError(
                    "This is not a statement.",
                    node.span,
                    "Write an outcome or a prior with '~' (y ~ x), or a definition with '='.",
                )
    if not found.outcomes:
        raise StangenError(
            "The model has no outcome.",
            found.priors[0].span if found.priors else None,
            "Add a line such as y ~ x. A distribution of constants is a prior; to estimate "
            "one, write y ~ 1.",
        )
    found.outcomes = list(map(as_addition, found.outcomes))
    found.sequence = with_sequence(found.outcomes, found.sequence)
    return found


def plain(name: tree.Name) -> str:
    """A name that is being given a meaning, which a column's backticks rule out."""
    if name.backticked:
        raise StangenError(
            "A name in backticks is always a column.", name.span, "Use a name without backticks."
        )
    return name.name


def is_outright(node: tree.Node) -> bool:
    """Whether it calls a family with its arguments, as in `y ~ gaussian(mu)`."""
    return isinstance(node, tree.Call) and (
        node.function in ("mixture", "race", "custom") or family_named(node.function) is not None
    )


def _add_named(node: tree.Definition | tree.State, found: Statements) -> None:
    name = plain(node.name)
    if name in found.definitions or name in found.states:
        raise StangenError(
            f"'{name}' is defined twice.",
            node.name.span,
            "Keep one. The order of lines does not matter, so a name cannot be reassigned.",
        )
    if isinstance(node, tree.State):
        found.states[name] = node
    else:
        found.definitions[name] = node


def _sort_tilde(node: tree.Tilde, found: Statements, with_family: Iterable[str | None]) -> None:
    other_tools.refuse_formula(node, is_first=not found.outcomes, priors=PRIOR_NAMES)
    names = {part.name for part in node.targets[0].walk() if isinstance(part, tree.Name)}
    named = node.additions is not None or is_outright(node.right) or names & set(with_family)
    is_outcome = named or tree.is_call(node.targets[0], "cbind")
    (found.outcomes if is_outcome or not found.outcomes else found.formulas).append(node)


def is_prior(node: tree.Tilde) -> bool:
    """By its right side alone."""
    right = node.right
    if node.additions is not None or not isinstance(right, tree.Call):
        return False
    if tree.is_call(node.targets[0], "cbind"):
        return False
    if right.function in SHRINKAGE:
        return True
    if right.function in DISTRIBUTIONS and DISTRIBUTIONS[right.function].is_variadic:
        return True
    if not all(map(is_constant, right.children)):
        return False
    family = family_named(right.function)
    return right.function in PRIOR_NAMES or (family is not None and not family.support.is_discrete)


def may_be_prior(node: tree.Tilde) -> bool:
    """It calls a prior by name, though perhaps with parameters as its arguments."""
    is_bare = node.additions is None and not tree.is_call(node.targets[0], "cbind")
    return is_bare and tree.is_call(node.right, *PRIOR_NAMES)


def _hyperpriors(
    nodes: Sequence[tree.Node], families: Iterable[tree.Node], columns: Collection[str]
) -> list[tree.Tilde]:
    """The priors whose arguments are not all numbers.

    `b_x ~ exponential(tau)` is a prior, and `y ~ exponential(tau)` an outcome. So such a line is a
    prior only if the rest of the text shows that its left is a parameter or a result.
    """
    lines = [line for line in nodes if isinstance(line, tree.Tilde) and not is_prior(line)]
    declared = {n.name for line in nodes if isinstance(line, tree.Declaration) for n in line.names}
    for line in lines[1:]:
        if not (line.additions or is_outright(line.right) or may_be_prior(line)):
            declared |= {name for target in line.targets for name in _names(target)[:1]}
    heads = [*families, *(line.additions for line in lines if line.additions)]
    own = _family_parameters([*heads, *(line.right for line in lines[:1])])

    def is_parameter(target: tree.Node, line: tree.Tilde) -> bool:
        if line is lines[0] and is_outright(line.right):
            return isinstance(target, tree.Pattern | tree.String)
        is_declared = not declared.isdisjoint(_names(target)[:1])
        is_result = _is_result(target) or target.text.partition("_")[0].rstrip(digits) in own
        return is_declared or (is_result and target.text not in columns)

    found: list[tree.Tilde] = []
    pending = list(filter(may_be_prior, lines))
    while new := [p for p in pending if all(is_parameter(target, p) for target in p.targets)]:
        found, pending = [*found, *new], [line for line in pending if line not in new]
        # What a prior takes as an argument is a parameter too.
        declared |= {name for line in new for name in _names(line.right)} - {*columns}
    return found


def _family_parameters(nodes: Iterable[tree.Node]) -> set[str]:
    """Of the families that are named, all but the first: `shape`, `nu`, `zi`."""
    parts = (part for node in nodes for part in node.walk())
    words = (part.function if isinstance(part, tree.Call) else part.text for part in parts)
    return {p.name for family in map(family_named, words) if family for p in family.parameters[1:]}


def _is_result(target: tree.Node) -> bool:
    if isinstance(target, tree.Name | tree.Call | tree.Index):
        is_cutpoint = without_index(target.text) == "cutpoint"
        return is_cutpoint or target.text == "sigma" or target.text.startswith(RESULT_PREFIXES)
    return isinstance(target, tree.Pattern | tree.String)


def _names(node: tree.Node) -> list[str]:
    return [part.name for part in node.walk() if isinstance(part, tree.Name)]


def _separate_lines(line: tree.Tilde) -> list[tree.Tilde]:
    """One for each entry. They keep the line's span, which so tells that they belong together."""
    call = line.targets[0]
    assert isinstance(call, tree.Call)
    literals.check_call(call, 2, 50, "mvbind(y1, y2)")
    return [replace(line, targets=(entry, *line.targets[1:])) for entry in call.arguments]
