"""Reads the line that joins outcomes."""

from stangen.errors import StangenError, listing
from stangen.frontend.syntax import tree
from stangen.ir.family import Family
from stangen.ir.outcomes import Outcome


def read_copula(call: tree.Call, outcomes: tuple[Outcome, ...]) -> tuple[str, ...]:
    scored = {outcome.name: outcome for outcome in outcomes if not outcome.is_task}
    margins = [node.name if isinstance(node, tree.Name) else node.text for node in call.children]
    if len(set(margins)) < max(2, len(margins)):
        cause = "A copula joins two or more different outcomes."
        raise StangenError(cause, call.span, "Write copula(choice, rt).")
    for name, node in zip(margins, call.children, strict=True):
        if name not in scored:
            fix = f"The outcomes that are fitted are {listing(scored)}."
            raise StangenError(f"'{name}' is not a fitted outcome.", node.span, fix)
        outcome = scored[name]
        if outcome.chain:
            cause = f"'{name}' is a Markov mixture, so it cannot be part of a copula."
            fix = "Leave it out of the copula; it can still share parameters with the others."
            raise StangenError(cause, node.span, fix)
        if outcome.decision:
            raise StangenError(
                f"'{name}' has a decision, so it cannot be part of a copula.",
                node.span,
                "Leave it out of the copula; it can still share parameters with the others.",
            )
        for component in outcome.components:
            _check_written(component.family, name, node)
            if not component.family.has_cdf:
                raise StangenError(
                    f"The {component.family.name} family has no ordered CDF, so '{name}' cannot "
                    "be part of a copula.",
                    node.span,
                    "Leave it out of the copula; it can still share parameters with the others.",
                )
        _check_atoms(outcome, node)
        if outcome.by or outcome.additions.keys() & {"weights", "lb", "ub"}:
            raise StangenError(
                f"'{name}' has weights, truncation or a mixture by group, which a copula's "
                "margin cannot have.",
                node.span,
                "Leave it out of the copula.",
            )
    return tuple(margins)


def _check_atoms(outcome: Outcome, node: tree.Node) -> None:
    """A copula takes a margin's point masses from its first family, and as ends of its range."""
    supports = [component.family.support for component in outcome.components]
    ends = {min(each.lower for each in supports), max(each.upper for each in supports)}
    atoms = {atom for each in supports for atom in each.atoms}
    if inner := atoms - ends:
        raise StangenError(
            f"'{outcome.name}' is a mixture with a point mass at {min(inner):g}, where another of "
            "its families need not end, so it cannot be part of a copula.",
            node.span,
            "Leave it out of the copula, or mix families that end there, such as beta or gamma.",
        )
    if lacking := atoms - {*supports[0].atoms}:
        cause = f"In a copula, the first family of '{outcome.name}' must have all its point masses."
        fix = f"Put the family with a point mass at {max(lacking):g} first in the mixture."
        raise StangenError(cause, node.span, fix)


def _check_written(family: Family, name: str, node: tree.Node) -> None:
    if family.written and not family.has_cdf:
        cause = f"Without a CDF, the density of '{name}' cannot be part of a copula."
        raise StangenError(cause, node.span, "Give it to custom() as cdf=.")
    formulas = family.formulas
    if family.written and family.support.is_discrete and (formulas.lower or formulas.upper):
        cause = f"'{name}' is a count whose ends vary by row, so it cannot be part of a copula."
        raise StangenError(cause, node.span, "Give lower= and upper= as numbers.")
