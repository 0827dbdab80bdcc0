"""Keeps one parameter of a family below another, as an lba's start is below its threshold."""

from dataclasses import replace

from stangen.frontend.resolve.parts import Part
from stangen.frontend.syntax import tree
from stangen.ir.family import FamilyParameter
from stangen.library.families.parts import probability


def share_of(lower: FamilyParameter) -> FamilyParameter:
    """What is estimated in its place, if it is left out."""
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
