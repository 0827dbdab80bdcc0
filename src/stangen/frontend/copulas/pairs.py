"""Formulas for a copula's correlations. Each pair of its outcomes becomes a parameter."""

from collections.abc import Iterator
from dataclasses import replace

from stangen.errors import StangenError, listing
from stangen.frontend.copulas.causes import deciding_margin
from stangen.frontend.copulas.fixed import cannot_fix, refuse_fixed
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.names import Names
from stangen.frontend.statements.literals import is_constant
from stangen.frontend.statements.targets import Target
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.pairs import EVERY_PAIR, LINK, pair_names, pair_spellings, prior_target
from stangen.ir.spec import Spec, WrittenPrior


def declare_pairs(margins: tuple[str, ...], expressions: Expressions) -> None:
    """If any pair has a formula, every pair becomes a parameter, under its own name."""
    names, spellings = expressions.names, pair_spellings(margins)
    names.margins, used = margins, _names_in_expressions(names)
    lefts = {*spellings, *([EVERY_PAIR] if margins and EVERY_PAIR not in used else [])}
    written = [target for name, (target, _) in names.formulas.items() if name in lefts]
    refuse_fixed(names, {name for name in lefts if name not in used}, has_formula=bool(written))
    if not written:
        return
    _check_margins(margins, written[0].node)
    if name := next((name for name in spellings if name in used), None):
        cause = f"'{name}' is a correlation of the copula, so it cannot be used in an expression."
        fix = f"Give it a parameter of yours, and use that:\n  {name} ~ strength"
        raise StangenError(cause, used[name].span, fix)
    for name, target in names.links.items():
        if name in lefts and (target.link, target.scale) != (LINK, 1):
            cause = f"A correlation's formula is on the {LINK} scale, and takes no other link."
            raise StangenError(cause, target.node.span, f"Write {name} ~ ...")
    names.pairs = pair_names(margins)
    names.formulas = dict(_by_pair(names, lefts, spellings))
    for name in lefts:
        names.declared.pop(name, None)
    for name in names.pairs:
        node = names.formulas[name][0].node if name in names.formulas else written[0].node
        names.declared[name], names.links[name] = node, Target(name, node, LINK)
        expressions.parameter(name, node)


def _names_in_expressions(names: Names) -> dict[str, tree.Name]:
    """The names that the text computes with, apart from columns."""
    lefts = [target for line in names.statements.every_formula for target in line.targets]
    roots = [node for node in names.statements.expressions if not any(node is t for t in lefts)]
    roots += [prior.right for prior in names.statements.priors]
    found = (node for root in roots for node in root.walk() if isinstance(node, tree.Name))
    return {n.name: n for n in found if not (n.backticked or names.is_column(n.name))}


def _check_margins(margins: tuple[str, ...], formula: tree.Node) -> None:
    if len(margins) > limits.MARGINS_WITH_FORMULAS:
        raise StangenError(
            f"This copula has {len(margins)} outcomes, and with formulas for its correlations the "
            f"limit is {limits.MARGINS_WITH_FORMULAS}.",
            formula.span,
            "Join fewer outcomes, or remove the formula.",
        )
    if len(pair_spellings(margins)) < 2 * len(pair_names(margins)):
        cause = "Two pairs of the copula's outcomes would have the same name."
        raise StangenError(cause, formula.span, "Rename the columns that have '__' in them.")


def _by_pair(
    names: Names, lefts: set[str], spellings: dict[str, str]
) -> Iterator[tuple[str, tuple[Target, tree.Node]]]:
    """All formulas, in their written order. A pair with one of its own keeps that."""
    own = [spellings[name] for name in names.formulas if name in spellings]
    for name, formula in names.formulas.items():
        if name not in lefts:
            yield name, formula
        elif name in spellings and own.count(spellings[name]) > 1:
            cause = f"'{spellings[name]}' has two formulas, one under each order of its outcomes."
            raise StangenError(cause, formula[0].node.span, "Join them into one.")
        elif name in spellings:
            yield spellings[name], formula
        elif others := [pair for pair in names.pairs if pair not in own]:
            yield from ((pair, formula) for pair in others)
        else:
            cause = "Every pair has a formula of its own, so this one applies to none."
            raise StangenError(
                cause, formula[0].node.span, "Remove it, or add its terms to theirs."
            )


def with_pairs(spec: Spec, names: Names) -> Spec:
    """Its margins need the pairs' predictors, and its priors name the pairs as results do."""
    if not names.pairs:
        return spec
    deciding = deciding_margin(spec, names.pairs)
    pairs, margins = tuple(map(ex.Linear, names.pairs)), [*map(spec.outcome, spec.copula)]
    residual = {margin.needs for margin in margins}
    return replace(
        spec,
        outcomes=tuple(
            replace(o, correlations=pairs, sets_correlations=o.name == deciding)
            if o.name in spec.copula
            else o
            for o in spec.outcomes
        ),
        states={
            name: replace(s, scored_by=(*s.scored_by, *pairs)) if s.scored_by in residual else s
            for name, s in spec.states.items()
        },
        priors=tuple(_for_pairs(prior, spec.copula) for prior in spec.priors),
    )


def _for_pairs(written: WrittenPrior, margins: tuple[str, ...]) -> WrittenPrior:
    if written.target == EVERY_PAIR:
        raise StangenError(
            "The correlations have a formula, so their priors are on its coefficients.",
            written.span,
            f"Remove this for the defaults, or write them on the {LINK} scale:\n"
            f"  {LINK}({EVERY_PAIR}) ~ normal(0, 0.5)   # the intercepts\n"
            f"  b_{EVERY_PAIR}* ~ normal(0, 0.3)        # any other coefficients",
        )
    return replace(written, target=prior_target(written.target, margins))


def defined_pairs(names: Names) -> Iterator[StangenError]:
    """Such a definition would be ignored."""
    used = _names_in_expressions(names)
    for name in [EVERY_PAIR, *pair_spellings(names.margins)] if names.margins else ():
        if name in names.statements.definitions and name not in used:
            definition = names.statements.definitions[name]
            if is_constant(definition.body):
                yield cannot_fix(Target(name, definition.name), definition.body, names.margins)
                continue
            yield StangenError(
                "A copula's correlation cannot be defined.",
                definition.name.span,
                f"Give it a formula, which is on the {LINK} scale:\n  {name} ~ ...",
            )


def pair_hint(spec: Spec, name: str) -> str | None:
    """For a formula whose left was meant to be a correlation."""
    if name.partition("__")[0] != EVERY_PAIR:
        return None
    if spec.copula:
        return f"The copula's correlations are {listing(pair_names(spec.copula))}."
    return "For a formula of correlations, join two or more outcomes:\n  copula(y1, y2)"
