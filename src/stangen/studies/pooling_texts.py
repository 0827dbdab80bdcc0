"""Derives the texts of complete and of no pooling from that of partial pooling."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from stangen.compiler import Compiled
from stangen.errors import Span, StangenError, suggestion
from stangen.frontend.formulas.written_priors import read_priors, unread
from stangen.frontend.priors.matching import match_priors
from stangen.frontend.resolve.source import Source, parse_prior, read_statements
from stangen.frontend.statements.sorting import Statements
from stangen.frontend.statements.targets import result_name
from stangen.frontend.syntax import tree
from stangen.frontend.syntax.parser import parse
from stangen.ir.expressions import Linear
from stangen.ir.groups import Group
from stangen.ir.layout import Effect
from stangen.ir.variables import parameter_of
from stangen.ir.writing import column_text, label, target_text
from stangen.studies.unpooled_priors import wide_normals


def completely_pooled(compiled: Compiled, group: Group) -> Source:
    """The model without the group's bars, and without the priors that only they needed."""
    return _edited(compiled, group, _spread_names(compiled, group), keep_bars=False)


def unpooled(compiled: Compiled, group: Group, priors: Mapping[str, str]) -> Source:
    """The model in which each member's value has its own, independent, normal prior.

    The bars stay, without correlations, and each effect's mean and sd become constants. That is
    the posterior of `0 + factor(group)`, in a form that suits every kind of bar and formula.
    """
    layout, effects = compiled.layout, compiled.layout.effects[group]
    if unknown := sorted(priors.keys() - {effect.label for effect in effects}):
        fix = suggestion(unknown[0], [effect.label for effect in effects], "effects")
        raise StangenError(f"Nothing named '{unknown[0]}' varies by {group.name}.", fix=fix)
    normals = {
        e: _written_normal(compiled, e, priors[e.label]) for e in effects if e.label in priors
    }
    if rest := [effect for effect in effects if effect not in normals]:
        normals |= wide_normals(compiled, rest)
    constants = {}
    for effect in effects:
        if mean := layout.population_name(effect):
            constants[mean] = normals[effect][0]
        constants[effect.sd] = normals[effect][1]
    gone = {*_spread_names(compiled, group), *constants}
    source, left_sides = _edited(compiled, group, gone, keep_bars=True), _linked_targets(compiled)
    lines = [
        f"{left_sides.get(name, target_text(name))} ~ constant({label(value)})"
        for name, value in constants.items()
    ]
    note = "# No pooling: with a fixed mean and sd, each level has its own independent prior."
    return replace(source, text="\n".join([source.text, note, *lines]))


def _spread_names(compiled: Compiled, group: Group) -> set[str]:
    layout = compiled.layout
    correlations = filter(None, map(layout.correlation, layout.blocks(group)))
    return {*(e.sd for e in layout.effects[group]), *(c.name for c in correlations)}


def _written_normal(compiled: Compiled, effect: Effect, text: str) -> tuple[float, float]:
    written = next(read_priors([parse_prior(f"{target_text(effect.label)} ~ {text}")], unread))
    prior = written.prior
    is_bounded = math.isfinite(prior.lower) or math.isfinite(prior.upper)
    if prior.distribution != "normal" or written.shrinkage or is_bounded or prior.hyperparameters:
        fix = "Write one such as normal(0, 1.5), on the link scale."
        raise StangenError("An unpooled value's prior is an unbounded normal.", written.line, fix)
    if prior.numbers[0] and not compiled.layout.population_name(effect):
        cause = f"'{effect.label}' has no population coefficient, so its prior is centered on 0."
        raise StangenError(cause, written.line, "Add the term outside the bar too.")
    return prior.numbers[0], prior.numbers[1]


def _statements(compiled: Compiled) -> Statements:
    return read_statements(compiled.source, compiled.with_table().table.columns)[0]


def _linked_targets(compiled: Compiled) -> dict[str, str]:
    """A prior's left side may be the only place that gives a parameter its link."""
    statements = _statements(compiled)
    targets = [*statements.linked, *(node for prior in statements.priors for node in prior.targets)]
    return {result_name(node): node.text for node in targets if isinstance(node, tree.Call)}


def _edited(compiled: Compiled, group: Group, gone: Collection[str], *, keep_bars: bool) -> Source:
    """The source with the group's bars rewritten, less the priors of the names that are gone."""
    written = match_priors(compiled.layout)
    kept = _still_used(compiled, gone)
    needed = {prior.span for name, prior in written.items() if name in kept}
    # A prior may be the only line that gives a parameter its index.
    by_level = [node.span for node in _statements(compiled).by_level.values()]
    needed |= {p.span for p in compiled.spec.priors for s in by_level if _holds(p.span, s)}

    def left_side(prior: tree.Tilde) -> str:
        return ", ".join(node.text for node in prior.targets if node.span in needed)

    statements = parse(compiled.source.text)
    text = statements[0].span.source
    priors_at = [prior.span for prior in _statements(compiled).priors]
    for statement in reversed([s for s in statements if isinstance(s, tree.Tilde)]):
        if statement.span not in priors_at:
            text = _replaced(text, statement.right.span, _right(statement.right, group, keep_bars))
        elif left := left_side(statement):
            text = _replaced(text, statement.targets[0].span.to(statement.targets[-1].span), left)
        else:
            text = _without(text, statement.span)
    beside = map(parse_prior, compiled.source.prior_lines)
    priors = {left: prior.right.text for prior in beside if (left := left_side(prior))}
    return replace(compiled.source, text=text.rstrip(), priors=priors)


def _holds(outer: Span, inner: Span) -> bool:
    return outer.source == inner.source and outer.start <= inner.start < outer.end


def _still_used(compiled: Compiled, gone: Collection[str]) -> set[str]:
    """The other parameters, less any that only the priors of those needed."""
    spec, parameters = compiled.spec, compiled.parameters
    used = (part.name for part in spec.walk(spec.likelihood) if isinstance(part, Linear))
    in_likelihood = {spec.predictors[name].intercept_name for name in used}
    in_priors = {name for parameter in parameters.values() for name in parameter.hyperparameters}
    kept = parameters.keys() - {*gone} - (in_priors - in_likelihood)
    while more := {n for own in kept for n in parameter_of(parameters, own).hyperparameters} - kept:
        kept |= more
    return kept


def _as_typed(node: tree.Node) -> str:
    return node.span.source[node.span.start : node.span.end]


def _replaced(text: str, span: Span, new: str) -> str:
    return text[: span.start] + new + text[span.end :]


def _without(text: str, span: Span) -> str:
    """Less a statement and its ';', and less its line if nothing else is on it."""
    start = text.rfind("\n", 0, span.start) + 1
    rest, _, later = text[span.end :].partition("\n")
    line = text[start : span.start] + re.sub(r"^\s*;\s*", "", rest)
    return text[:start] + (line.rstrip("; \t") + "\n" if line.strip() else "") + later


def _right(right: tree.Node, group: Group, keep_bars: bool) -> str:
    if not any(isinstance(node, tree.Bar) for node in right.walk()):
        return _as_typed(right)
    terms = []
    for sign, node in tree.signed_terms(right):
        inner = tree.unbracketed(node)
        texts = _bars(inner, group, keep_bars) if isinstance(inner, tree.Bar) else [_as_typed(node)]
        terms += [f"{'+' if sign > 0 else '-'} {text}" for text in texts]
    return " ".join(terms).removeprefix("+ ") or "1"


def _bars(bar: tree.Bar, group: Group, keep_bars: bool) -> Iterator[str]:
    """`(1 | lab/id)` is two bars, of which one may be the group's."""
    groups, terms = _groups(bar.group), _as_typed(bar.terms)
    if {*group.columns} not in map(set, groups):
        yield _as_typed(bar)
        return
    for columns in groups:
        name = ":".join(map(column_text, columns)) if len(groups) > 1 else _as_typed(bar.group)
        if {*columns} != {*group.columns}:
            sign = f"|{bar.label}|" if bar.label else "|" if bar.correlated else "||"
            yield f"({terms} {sign} {name})"
        elif keep_bars:
            yield f"({terms} || {name})"


def _groups(node: tree.Node) -> list[tuple[str, ...]]:
    node = tree.unbracketed(node)
    if isinstance(node, tree.Name):
        return [(node.name,)]
    if tree.is_call(node, "mm"):
        return []
    if isinstance(node, tree.Call):
        return _groups(node.arguments[0])
    outer, inner = map(_groups, node.children)
    joined = [outer[-1] + columns for columns in inner]
    return (outer if tree.is_operation(node, "/") else outer[:-1]) + joined
