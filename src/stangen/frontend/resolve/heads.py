"""The left of an outcome's `~`: its column, its family and its additions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from stangen.errors import StangenError, counted, listing, suggestion
from stangen.frontend.resolve import foreign, literals, races
from stangen.frontend.resolve.cbind import Cbind, joined_name, read_cbind
from stangen.frontend.resolve.custom import blank_family
from stangen.frontend.resolve.lineup import Lineup, Listed, read_lineup
from stangen.frontend.resolve.names import Names, is_conventional, value_names
from stangen.frontend.resolve.statements import RESULT_PREFIXES, is_outright
from stangen.frontend.syntax import tree
from stangen.library.families import FAMILIES, Family, family_named
from stangen.library.families.races import RACE, unshifted

ADDITIONS = ("trials", "weights", "se", "cens", "trunc", "dec", "per")


@dataclass
class Part:
    """One family of an outcome, with the arguments that the text gives it."""

    family: Family
    given: dict[str, tree.Node] = field(default_factory=dict)
    weight: tree.Node | None = None
    among: tree.Node | None = None
    custom: tree.Call | None = None
    """The call that the family is still to be made from."""
    racers: list["Part"] = field(default_factory=list)
    """As they are written. Without a `lineup`, one stands for all the levels."""
    lineup: Lineup | None = None
    suffix: str = ""
    """What the names of its own parameters end in: the 2 of `sigma2`."""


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
    """It has no parts if no family is named.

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
        _read_family(head, named[0])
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
        if tree.is_call(node, *ADDITIONS) and node.function not in additions and sign > 0:
            if not node.children:
                fix = f"Write {node.function}(column)."
                raise StangenError(f"{node.function}() is empty.", node.span, fix)
            additions[node.function] = node
        elif family is None and sign > 0 and not tree.is_call(node, *ADDITIONS):
            family = node
            _family(node)
        else:
            if isinstance(node, tree.Call):
                foreign.refuse_lacking(node)
            raise StangenError(
                "After the bar stand one family and each addition once, joined by '+'.",
                node.span,
                f"The additions are {listing(ADDITIONS)}.",
            )
    return additions, family


def _family(node: tree.Node, link: str | None = None) -> Family:
    name = node.function if isinstance(node, tree.Call) else literals.word(node)
    if family := family_named(name, link):
        return family
    if isinstance(node, tree.Call):
        foreign.refuse_lacking(node)
    if name == "mixture":
        fix = "Write:\n  y ~ mixture(w, gaussian(mu1), gaussian(mu2))\nand give mu1 a formula."
        raise StangenError("A mixture stands on the right of '~'.", node.span, fix)
    if name == "race":
        fix = f"Write:\n  rt | dec(response) ~ {races.EXAMPLE}\nand give v1 and v2 formulas."
        raise StangenError("A race stands on the right of '~'.", node.span, fix)
    if name == "custom":
        fix = "Write:\n  y ~ custom(log(rate) - rate*y, lower=0)\nand give log(rate) a formula."
        raise StangenError("A density of your own stands on the right of '~'.", node.span, fix)
    if other := foreign.LACKING_FAMILIES.get(name):
        cause = f"stangen has no {name} family."
        raise StangenError(cause, node.span, f"The nearest is {other}. Or use brms for this model.")
    known = [*FAMILIES, *ADDITIONS] if isinstance(node, tree.Call) else FAMILIES
    fix = "Did you mean 'gaussian'?" if name == "normal" else suggestion(name, known, "families")
    raise StangenError(f"There is no family '{name}'.", node.span, fix)


def _link(node: tree.Node, family: Family) -> str:
    link, allowed = literals.word(node), family.latent_links or family.main.links
    if link not in allowed:
        fix = f"Its links are {listing(allowed)}."
        raise StangenError(f"The {family.name} family has no link '{link}'.", node.span, fix)
    return link


def _read_family(head: Head, node: tree.Node) -> None:
    family, given = _family(node), {}
    if isinstance(node, tree.Call):
        further, keywords = family.further_parameters, node.keywords
        example = f"{family.name}({further[0]}=s)" if further else "binomial(link=probit)"
        literals.check_call(node, 0, int("link" not in keywords), example, ["link", *further])
        given = {name: keywords[name] for name in further if name in keywords}
        if link := keywords.get("link", next(iter(node.arguments), None)):
            head.link = _link(link, family)
    head.parts = [Part(_family(node, head.link).taking(given), given)]
    if family.latent_links:
        head.link = "identity"


def _read_outright(head: Head, call: tree.Call) -> None:
    if call.function != "mixture":
        head.parts = [_part(call)]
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
    head.parts, head.by = [_part(node) for node in calls], call.keywords.get("by")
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


def _race(call: tree.Call) -> Part:
    nodes, lineup = races.read_racers(call)
    racers = [_part(node) for node in nodes]
    for place, (node, racer) in enumerate(zip(nodes, racers, strict=True)):
        races.require_racer(node, racer.family, racer.given)
        racer.family, racer.suffix = unshifted(racer.family), races.suffix(lineup, place)
    given = {name: call.keywords[name] for name in RACE.arguments[1:] if name in call.keywords}
    return Part(RACE, given, among=call.keywords.get("among"), racers=racers, lineup=lineup)


def _part(call: tree.Call) -> Part:
    if call.function == "race":
        return _race(call)
    if call.function == "custom":
        blank = blank_family(call)
        return Part(blank, {p.name: call.keywords[p.name] for p in blank.parameters}, custom=call)
    family = _family(call)
    if family.of_one_column:
        return _part_of_shares(call, family)
    given = dict(call.keywords)
    if "link" in given and family.latent_links:
        family = _family(call, _link(given.pop("link"), family))
    names = [*(parameter.name for parameter in family.parameters), *family.further_parameters]
    if family.support.kind == "nominal":
        return _nominal_part(call, family)
    if len(call.arguments) > 1:
        raise _unnamed_arguments_error(call, family)
    for name, node in given.items():
        if name not in names or (name == names[0] and call.arguments):
            cause = f"The {family.name} family has no further parameter '{name}'."
            raise StangenError(cause, node.span, f"Its parameters are {listing(names)}.")
    return Part(family.taking(given), given | dict(zip(names, call.arguments, strict=False)))


def _nominal_part(call: tree.Call, family: Family) -> Part:
    """Its probabilities are one vector, or are listed, and then every keyword is a label."""
    labelled = {word: node for word, node in call.keywords.items() if word != "among"}
    entries, main = [*call.arguments, *labelled.values()], family.main.name
    if len(entries) > 1 or labelled.keys() - {main}:
        listed = Listed(call.span, call.function, call.arguments, labelled)
        read_lineup(listed, ["among"])
        entries = [listed]
    return Part(family, dict(zip([main], entries, strict=False)), among=call.keywords.get("among"))


def _part_of_shares(call: tree.Call, family: Family) -> Part:
    """Whatever is not a further parameter gives the first: as one argument, or as a list."""
    further = [parameter.name for parameter in family.parameters[1:]]
    given = {name: node for name, node in call.keywords.items() if name in further}
    listed = replace(call, keywords={n: v for n, v in call.keywords.items() if n not in further})
    is_whole = len(listed.children) == 1 and listed.keywords.keys() <= {family.main.name}
    return Part(family, {family.main.name: listed.children[0] if is_whole else listed, **given})


def _unnamed_arguments_error(call: tree.Call, family: Family) -> StangenError:
    first, *rest = (node.text for node in call.arguments)
    names, span = [parameter.name for parameter in family.parameters], call.arguments[1].span
    cause = "Only a family's first argument goes without its name."
    if "trials" in family.needs:
        return StangenError(cause, span, f"Write k | trials(n) ~ {family.name}(p).")
    if len(rest) >= len(names):
        cause = f"The {family.name} family has {counted(len(names), 'parameter')}."
        return StangenError(cause, call.arguments[len(names)].span, f"Give {listing(names)} only.")
    named = [f"{name}={text}" for name, text in zip(names[1:], rest, strict=False)]
    named += [f"{name}={node.text}" for name, node in call.keywords.items()]
    return StangenError(cause, span, f"Write {family.name}({', '.join([first, *named])}).")
