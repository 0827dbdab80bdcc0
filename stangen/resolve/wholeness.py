"""Checks on the model as a whole: nothing circular, and nothing written in vain."""

import graphlib

from stangen.errors import StangenError, listing, nearest
from stangen.ir import expressions as ex
from stangen.ir.spec import Outcome, Spec
from stangen.resolve.names import Names
from stangen.syntax import tree


def check_predictors(spec: Spec) -> None:
    graph = {
        name: [
            part.name
            for part in ex.parts(*spec.sources(ex.Linear(name)))
            if isinstance(part, ex.Linear)
        ]
        for name in spec.predictors
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise StangenError(
            f"'{cycle[0]}' depends on itself: {' -> '.join(cycle)}.",
            spec.predictors[cycle[0]].span,
            "Give the inner one another name.",
        ) from None


def in_simulation_order(spec: Spec) -> tuple[Outcome, ...]:
    owner = {column: outcome.name for outcome in spec.outcomes for column in outcome.columns}
    graph = {
        outcome.name: {owner[c] for c in spec.columns(outcome.inputs, history=False) if c in owner}
        for outcome in spec.outcomes
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise StangenError(
            f"'{cycle[0]}' depends on itself on the same row: {' -> '.join(cycle)}.",
            spec.outcome(cycle[0]).span,
            "Remove one of these uses. An earlier row's value is a state, and dependence with no "
            "direction is a copula().",
        ) from None
    ordered: list[str] = []
    while len(ordered) < len(graph):
        ordered.append(next(n for n in graph if n not in ordered and graph[n] <= {*ordered}))
    return tuple(spec.outcome(name) for name in ordered)


def check_used(spec: Spec, names: Names, mentions: dict[str, tree.Node]) -> None:
    used = {part.name for part in spec.walk(spec.likelihood) if isinstance(part, ex.Linear)}
    own = [name for name, role in names.roles.items() if role.is_own]
    for name, (target, right) in names.formulas.items():
        if name in used:
            continue
        fix = (
            f"If it is an outcome, name its family:\n  {target.node.text} | gaussian ~ {right.text}"
        )
        numbered = [other for other in own if other.startswith(name)]
        if close := listing(numbered, last="or") or nearest(name, [*used, *own]):
            fix = f"Did you mean {close}? {fix}"
        raise StangenError(f"No outcome uses '{name}'.", target.node.span, fix)
    for name, node in (names.statements.declared | mentions).items():
        if name not in used:
            cause = f"No outcome uses the parameter '{name}'."
            raise StangenError(cause, node.span, "Use it in a formula, or remove it.")
    if not used and not any(component.cutpoints for o in spec.scored for component in o.components):
        fix = "Add a parameter, or write the outcome as y ~ 1."
        raise StangenError("The model has nothing to estimate.", spec.outcomes[0].span, fix)


def unused_notes(spec: Spec, names: Names) -> list[str]:
    statements = names.statements
    needs = [expr for outcome in spec.outcomes for expr in outcome.needs]
    used = {part.name for part in spec.walk(needs) if isinstance(part, ex.Defined | ex.Read)}
    # A definition with one value a level is written out where it is indexed.
    written = [*statements.outcomes, *statements.formulas, *statements.states.values()]
    bodies = [getattr(node, "right", None) or getattr(node, "update", node) for node in written]
    bodies += [definition.body for definition in statements.definitions.values()]
    used |= {n.base.name for body in bodies for n in body.walk() if isinstance(n, tree.Index)}
    notes = []
    for name, node in (statements.definitions | statements.states).items():
        numbered = [
            own for own, role in names.roles.items() if role.is_own and role.parameter.name == name
        ]
        if name not in used and numbered:
            fix = f"Did you mean {listing(numbered, last='or')}?"
            raise StangenError(f"No outcome uses '{name}'.", node.name.span, fix)
        if name not in used:
            notes.append(f"No outcome uses '{name}'.")
    taken = [*statements.definitions, *statements.states, *spec.predictors]
    columns = {*spec.columns(needs)}
    return notes + [
        f"The column '{name}' is unused: the model has its own '{name}'."
        for name in taken
        if names.in_table(name) and name not in columns
    ]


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
        for component in outcome.components:
            if not component.family.has_cdf:
                raise StangenError(
                    f"The {component.family.name} family has no ordered CDF, so '{name}' cannot "
                    "be part of a copula.",
                    node.span,
                    "Leave it out of the copula; it can still share parameters with the others.",
                )
        if outcome.by or outcome.additions.keys() & {"weights", "lb", "ub"}:
            raise StangenError(
                f"'{name}' has weights, truncation or a mixture by group, which a copula's "
                "margin cannot have.",
                node.span,
                "Leave it out of the copula.",
            )
    return tuple(margins)
