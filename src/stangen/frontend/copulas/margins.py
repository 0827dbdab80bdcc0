"""Reads the line that joins outcomes."""

from stangen.errors import StangenError, listing
from stangen.frontend.syntax import tree
from stangen.ir.family import Family
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written

_LEAVE_OUT = "Leave it out of the copula; it can still share parameters with the others."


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
            raise StangenError(cause, node.span, _LEAVE_OUT)
        for component in outcome.components:
            _check_written(component.family, name, node)
            if not component.family.has_cdf:
                raise StangenError(
                    f"The {component.family.name} family has no ordered CDF, so '{name}' cannot "
                    "be part of a copula.",
                    node.span,
                    _LEAVE_OUT,
                )
        _check_atoms(outcome, node)
        if outcome.by:
            cause = f"'{name}' is a mixture by group, so it cannot be part of a copula."
            raise StangenError(cause, node.span, "Leave it out of the copula, or mix by row.")
    joined = [scored[name] for name in margins]
    _check_weights(joined)
    if len(missable := [outcome.name for outcome in joined if outcome.can_be_missed]) > 1:
        raise StangenError(
            f"'{missable[0]}' and '{missable[1]}' both have a decision and censoring, and a copula "
            "can have only one such margin.",
            call.span,
            "Leave one out of the copula; it can still share parameters with the others.",
        )
    return tuple(margins)


def _check_weights(margins: list[Outcome]) -> None:
    """A row's likelihood does not factor into its margins', so it has one weight."""
    first = next((outcome for outcome in margins if "weights" in outcome.additions), None)
    if first is None:
        return
    for outcome in margins:
        weights, own = first.additions["weights"], outcome.additions.get("weights")
        if own != weights:
            addition = f"weights({written(weights)})"
            other = f"weights({written(own)})" if own else "none"
            raise StangenError(
                f"A row of a copula has one weight for all of its outcomes, but '{first.name}' has "
                f"{addition} and '{outcome.name}' has {other}.",
                outcome.span,
                f"Give each of them {addition}. To leave out one outcome on a row, empty its cell.",
            )


def _check_atoms(outcome: Outcome, node: tree.Node) -> None:
    """A copula takes a margin's point masses from its first family, and as ends of its range."""
    supports = outcome.supports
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
