"""Refuses the other ways of setting a copula's correlation to a number, and gives the one way."""

import math

from stangen.errors import StangenError
from stangen.frontend.expressions.names import Names
from stangen.frontend.statements.literals import constant, is_constant
from stangen.frontend.statements.targets import Target, names_a_parameter, read_target
from stangen.frontend.syntax import tree
from stangen.ir.pairs import EVERY_PAIR, LINK


def refuse_fixed(names: Names, lefts: set[str], *, has_formula: bool) -> None:
    """A number as a formula, or `constant()` of anything but a formula's intercept."""
    for name, (target, right) in names.formulas.items():
        if name in lefts and constant(right) not in (None, -1, 0, 1):
            raise cannot_fix(target, right, names.margins)
    for prior in names.statements.priors if lefts else ():
        given = prior.right.children if tree.is_call(prior.right, "constant") else ()
        if len(given) != 1 or not is_constant(given[0]):
            continue
        mentions = (node for node in prior.targets if any(n.text in lefts for n in node.walk()))
        for target in map(read_target, filter(names_a_parameter, mentions)):
            if not (has_formula and target.link):
                raise cannot_fix(target, given[0], names.margins)


def cannot_fix(target: Target, number: tree.Node, margins: tuple[str, ...]) -> StangenError:
    count, value, span = len(margins), constant(number) or 0.0, target.node.span
    least = -1 / (count - 1)
    if count > 2 and target.name != EVERY_PAIR:
        return StangenError(
            "Among more than two outcomes, each correlation follows from every pair's formula, so "
            "one cannot be fixed alone.",
            span,
            "Join only these two in the copula, or fix every pair's intercept:\n"
            f"  {EVERY_PAIR} ~ 1;  {LINK}({EVERY_PAIR}) ~ constant(...)",
        )
    if target.link != LINK and not least < value < 1:
        cause = f"A correlation of {count} outcomes must be above {least:.3g} and below 1."
        return StangenError(cause, number.span, "Write a number between those.")
    # Where all pairs have z, the ratio of the matrix's two eigenvalues is exp(count * z).
    z = value if target.link == LINK else math.log((1 - value / least) / (1 - value)) / count
    return StangenError(
        f"A copula's correlation is fixed through an intercept on the {LINK} scale.",
        span,
        f"For {number.text}, write:\n"
        f"  {target.name} ~ 1;  {LINK}({target.name}) ~ constant({z:.6g})",
    )
