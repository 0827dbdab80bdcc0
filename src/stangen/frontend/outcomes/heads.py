"""The left of an outcome's `~`: its column, its family and its additions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from stangen.errors import StangenError, listing
from stangen.frontend.expressions.cbind import Cbind, joined_name, read_cbind
from stangen.frontend.expressions.names import Names, is_conventional, value_names
from stangen.frontend.outcomes.family_calls import (
    ADDITIONS,
    Part,
    read_family,
    read_link,
    read_part,
)
from stangen.frontend.statements import literals, other_tools
from stangen.frontend.statements.autocorrelation import ORDERS
from stangen.frontend.statements.sorting import RESULT_PREFIXES, is_outright
from stangen.frontend.syntax import tree


@dataclass
class Head:
    """An outcome's statement, taken apart but not yet resolved."""

    statement: tree.Tilde
    column: tree.Name
    additions: dict[str, tree.Call]
    parts: list[Part] = field(default_factory=list)
    link: str | None = None
    """The link, if it was written."""
    by: tree.Node | None = None
    markov: tree.Call | None = None
    note: str | None = None
    cbind: Cbind | None = None

    @property
    def name(self) -> str:
        return joined_name(self.shared) if self.is_along_columns else self.column.name

    @property
    def shared(self) -> tuple[str, ...]:
        """The columns of cbind(), if each entry is one."""
        return self.cbind.names if self.cbind and not self.cbind.total else ()

    @property
    def is_along_columns(self) -> bool:
        return bool(self.shared) and any(part.family.of_one_column for part in self.parts)

    @property
    def is_outright(self) -> bool:
        return is_outright(self.statement.right)

    @property
    def every_part(self) -> list[Part]:
        return [each for part in self.parts for each in (*part.racers, part)]

    def left(self, family: str | None = None) -> str:
        """The left of the `~`, with its additions and another family or none."""
        after = [*([family] if family else []), *(call.text for call in self.additions.values())]
        target = self.statement.targets[0].text
        return f"{target} | {' + '.join(after)}" if after else target

    @property
    def decision(self) -> tree.Node | None:
        return self.additions["dec"].children[0] if "dec" in self.additions else None


def read_head(
    statement: tree.Tilde, names: Names, outside: Mapping[str | None, tree.Node], *, is_first: bool
) -> Head:
    """An outcome's statement, taken apart. It has no parts if no family is named.

    `outside` holds the families named outside the text, by outcome; None is the first.
    """
    target = statement.targets[0]
    cbind = read_cbind(target) if tree.is_call(target, "cbind") else None
    column, *others = _columns(statement, names, cbind)
    additions, family = _additions(statement)
    head = Head(statement, column, additions, cbind=cbind)
    by_column = (outside[each.name] for each in (column, *others) if each.name in outside)
    elsewhere = next(by_column, outside.get(None) if is_first else None)
    named = [n for n in (family, elsewhere, statement.right if head.is_outright else None) if n]
    if len(named) > 1:
        cause = f"The family of '{column.name}' is named twice."
        raise StangenError(cause, named[0].span, "Keep one.")
    if head.is_outright and isinstance(statement.right, tree.Call):
        _read_outright(head, statement.right)
    elif named:
        _read_named(head, named[0])
    return head


def refuse_parameter_as_outcome(head: Head, names: Names) -> None:
    """A parameter's formula that stands first, or a prior that only an outcome could have."""
    name, statement = head.name, head.statement
    if head.column.backticked or statement.additions or head.cbind:
        return
    as_outcome = f"\nIf it is an outcome, write `{name}` on the left."
    is_first = statement is names.statements.outcomes[0]
    is_used = is_conventional(name) and name in names.statements.names_used(without=statement)
    if is_first and is_used:
        raise StangenError(
            f"The first formula is an outcome, but '{name}' is used like a parameter.",
            head.column.span,
            "Move the outcome's line above this one." + as_outcome,
        )
    is_like_result = is_conventional(name) or name.startswith(RESULT_PREFIXES)
    is_like_parameter = is_used or (is_like_result and not names.in_table(name))
    if head.is_outright and not is_first and is_like_parameter:
        raise StangenError(
            f"This would make '{name}' an outcome.",
            statement.right.span,
            f"For a value for each group, write:\n  {statement.targets[0].text} ~ 1 + (1 | group)\n"
            f"For one value with a continuous prior, add the line:\n  params {name}" + as_outcome,
        )


def _columns(statement: tree.Tilde, names: Names, cbind: Cbind | None) -> tuple[tree.Name, ...]:
    target = statement.targets[0]
    if len(statement.targets) > 1:
        raise StangenError(
            "An outcome has one column on its left, and the first formula is an outcome.",
            target.span.to(statement.targets[-1].span),
            "Give each outcome a line of its own, and put parameters' formulas after the first.",
        )
    found = value_names(target)
    if not cbind and len({name.name for name in found}) != 1:
        raise StangenError(
            "An outcome is one column, or a function of one.",
            target.span,
            "Compute it as a column of the data. For k successes of n, write k | trials(n).",
        )
    columns = cbind.columns if cbind else (found[0],)
    for column in columns:
        if not column.backticked and names.is_defined(column.name):
            cause = f"'{column.name}' is both an outcome and a definition or state."
            raise StangenError(cause, column.span, "An outcome is a column: rename the other.")
    return columns


def _additions(statement: tree.Tilde) -> tuple[dict[str, tree.Call], tree.Node | None]:
    additions: dict[str, tree.Call] = {}
    family = None
    for sign, node in tree.signed_terms(statement.additions) if statement.additions else ():
        if tree.is_call(node, *ADDITIONS, *ORDERS) and node.function not in additions and sign > 0:
            if not node.children and node.function not in ("mi", *ORDERS):
                fix = f"Write {node.function}(column)."
                raise StangenError(f"{node.function}() is empty.", node.span, fix)
            additions[node.function] = node
        elif family is None and sign > 0 and not tree.is_call(node, *ADDITIONS, *ORDERS):
            family = node
            read_family(node)
        else:
            if isinstance(node, tree.Call):
                other_tools.refuse_lacking(node)
            raise StangenError(
                "After the bar stand one family and each addition once, joined by '+'.",
                node.span,
                f"The additions are {listing(ADDITIONS, most=20)}.",
            )
    return additions, family


def _read_named(head: Head, node: tree.Node) -> None:
    family, given = read_family(node), {}
    if isinstance(node, tree.Call):
        further, keywords = family.further_parameters, node.keywords
        for name in (p.name for p in family.parameters[1:] if p.name not in further):
            if name in keywords:
                cause = f"After the bar, {family.name}() does not take '{name}'."
                fix = f"Give it a line of its own:\n  {name} = {keywords[name].text}"
                raise StangenError(cause, keywords[name].span, fix)
        example = f"{family.name}({further[0]}=s)" if further else "binomial(link=probit)"
        literals.check_call(node, 0, int("link" not in keywords), example, ["link", *further])
        given = {name: keywords[name] for name in further if name in keywords}
        if link := keywords.get("link", next(iter(node.arguments), None)):
            head.link = read_link(link, family)
    head.parts = [Part(read_family(node, head.link).taking(given), given)]
    if family.latent_links:
        head.link = "identity"


def _read_outright(head: Head, call: tree.Call) -> None:
    if call.function != "mixture":
        head.parts = [read_part(call)]
        return
    example = "mixture(w, gaussian(mu1), gaussian(mu2))"
    literals.check_call(call, 2, 20, example, ["by"])
    weights = [node for node in call.arguments if not is_outright(node)]
    calls = [node for node in call.arguments[len(weights) :] if isinstance(node, tree.Call)]
    if len(weights) == 1 and tree.is_call(weights[0], "markov") and len(calls) > 1:
        head.markov, weights = weights[0], []
    if not (head.markov or len(calls) == len(weights) + 1) or not all(map(is_outright, calls)):
        raise StangenError(
            "A mixture lists a weight for each family but the last, and then the families.",
            call.span,
            f"Write {example}.",
        )
    head.parts, head.by = [read_part(node) for node in calls], call.keywords.get("by")
    for number, part in enumerate(head.parts, 1):
        part.suffix = str(number)
        for racer in part.racers:
            racer.suffix += f"_{number}" if racer.suffix else str(number)
    for part, weight in zip(head.parts, weights, strict=False):
        part.weight = weight
    if len({(p.family.support.kind, not p.family.of_one_column) for p in head.parts}) > 1:
        raise StangenError(
            "A mixture's families must describe the same kind of value.",
            call.span,
            "Mix continuous families with each other, and counts with counts.",
        )
