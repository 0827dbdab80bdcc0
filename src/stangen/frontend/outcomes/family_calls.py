"""One family of an outcome, as its call is written."""

from dataclasses import dataclass, field, replace

from stangen.errors import StangenError, counted, listing, suggestion
from stangen.frontend.expressions.level_lists import LevelList, Listed, read_level_list
from stangen.frontend.outcomes import races
from stangen.frontend.outcomes.custom import blank_family
from stangen.frontend.statements import literals, other_tools
from stangen.frontend.syntax import tree
from stangen.ir.family import Family, FamilyParameter
from stangen.library.families import FAMILIES, family_named
from stangen.library.families.parts import probability
from stangen.library.families.races import RACE, unshifted

ADDITIONS = (
    "trials",
    "weights",
    "se",
    "cens",
    "trunc",
    "dec",
    "per",
    "mi",
    "thres",
    "subset",
    "rate",
)

_ON_THE_RIGHT = {
    "mixture": ("A mixture", "y ~ mixture(w, gaussian(mu1), gaussian(mu2))", "mu1 a formula"),
    "race": ("A race", f"rt | dec(response) ~ {races.EXAMPLE}", "v1 and v2 formulas"),
    "custom": (
        "A density of your own",
        "y ~ custom(log(rate) - rate*y, lower=0)",
        "log(rate) a formula",
    ),
}


@dataclass
class Part:
    """One family, with the arguments that the text gives it. A mixture or a race has several."""

    family: Family
    given: dict[str, tree.Node] = field(default_factory=dict)
    weight: tree.Node | None = None
    among: tree.Node | None = None
    custom: tree.Call | None = None
    """The call that the family is still to be made from."""
    racers: list["Part"] = field(default_factory=list)
    """As they are written. Without a `level_list`, one stands for all the levels."""
    level_list: LevelList | None = None
    suffix: str = ""
    """What the names of its own parameters end in: the 2 of `sigma2`."""


def read_family(node: tree.Node, link: str | None = None) -> Family:
    name = node.function if isinstance(node, tree.Call) else literals.word(node)
    if family := family_named(name, link):
        return family
    if isinstance(node, tree.Call):
        other_tools.refuse_lacking(node)
    if name in _ON_THE_RIGHT:
        what, example, formulas = _ON_THE_RIGHT[name]
        fix = f"Write:\n  {example}\nand give {formulas}."
        raise StangenError(f"{what} stands on the right of '~'.", node.span, fix)
    if other := other_tools.LACKING_FAMILIES.get(name):
        cause = f"stangen has no {name} family."
        raise StangenError(cause, node.span, f"The nearest is {other}. Or use brms for this model.")
    known = [*FAMILIES, *ADDITIONS] if isinstance(node, tree.Call) else FAMILIES
    fix = "Did you mean 'gaussian'?" if name == "normal" else suggestion(name, known, "families")
    raise StangenError(f"There is no family '{name}'.", node.span, fix)


def read_link(node: tree.Node, family: Family) -> str:
    link, allowed = literals.word(node), family.latent_links or family.main.links
    if link not in allowed:
        fix = f"Its links are {listing(allowed)}."
        raise StangenError(f"The {family.name} family has no link '{link}'.", node.span, fix)
    return link


def _race(call: tree.Call) -> Part:
    nodes, level_list = races.read_racers(call)
    racers = [read_part(node) for node in nodes]
    for place, (node, racer) in enumerate(zip(nodes, racers, strict=True)):
        races.require_racer(node, racer.family, racer.given)
        racer.family, racer.suffix = unshifted(racer.family), races.suffix(level_list, place)
    given = {name: call.keywords[name] for name in RACE.arguments[1:] if name in call.keywords}
    return Part(RACE, given, among=call.keywords.get("among"), racers=racers, level_list=level_list)


def read_part(call: tree.Call) -> Part:
    if call.function == "race":
        return _race(call)
    if call.function == "custom":
        blank = blank_family(call)
        return Part(blank, {p.name: call.keywords[p.name] for p in blank.parameters}, custom=call)
    family = read_family(call)
    if family.has_options:
        return _part_with_options(call, family)
    given = dict(call.keywords)
    if "link" in given and family.latent_links:
        family = read_family(call, read_link(given.pop("link"), family))
    names = [*(parameter.name for parameter in family.parameters), *family.further_parameters]
    if len(call.arguments) > 1:
        raise _unnamed_arguments_error(call, family)
    for name, node in given.items():
        if name not in names or (name == names[0] and call.arguments):
            cause = f"The {family.name} family has no further parameter '{name}'."
            raise StangenError(cause, node.span, f"Its parameters are {listing(names)}.")
    return Part(family.taking(given), given | dict(zip(names, call.arguments, strict=False)))


def _part_with_options(call: tree.Call, family: Family) -> Part:
    """Its probabilities are one vector, or are listed, and then other keywords are labels."""
    main, *further = (parameter.name for parameter in family.parameters)
    options = further if family.of_one_column else ["among"]
    given = {name: node for name, node in call.keywords.items() if name in further}
    labelled = {word: node for word, node in call.keywords.items() if word not in options}
    entries = [*call.arguments, *labelled.values()]
    if not entries:
        left = "cbind(...)" if family.of_one_column else "y"
        fix = f"Write {family.name}(softmax(...)), or {left} | {family.name} ~ x."
        raise StangenError(f"{family.name}() needs probabilities.", call.span, fix)
    if len(entries) > 1 or labelled.keys() - {main}:
        listed = Listed(call.span, call.function, call.arguments, labelled)
        read_level_list(listed, options)
        entries = [listed]
    among = call.keywords.get("among") if "among" in options else None
    return Part(family, {main: entries[0], **given}, among=among)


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
    fix = f"Write {family.name}({', '.join([first, *named])})."
    return StangenError(cause, span, f"{fix} The first is the {family.main.meaning}.")


def share_of(lower: FamilyParameter) -> FamilyParameter:
    """What is estimated for a parameter that must stay below another, as an lba's start must."""
    share = probability(f"{lower.name}_share", f"{lower.meaning}, as a share of the {lower.below}")
    return replace(share, working="identity", prior=("beta", (2, 2)))


def gaps(part: Part) -> list[tuple[FamilyParameter, tree.Node]]:
    """The B of `threshold=A + B, start=A`, which has a threshold's bounds and default prior."""
    found, by_name = [], {parameter.name: parameter for parameter in part.family.parameters}
    for lower in (p for p in by_name.values() if p.below and {p.name, p.below} <= {*part.given}):
        upper = by_name[lower.below or ""]
        terms = tree.signed_terms(part.given[upper.name])
        rest = [node for _, node in terms if node.text != part.given[lower.name].text]
        if [sign for sign, _ in terms] == [1, 1] and len(rest) == 1:
            meaning = f"gap from the {lower.name} to the {upper.name}"
            found.append((replace(upper, meaning=meaning), rest[0]))
    return found
