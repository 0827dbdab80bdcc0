"""Checks on the model as a whole: nothing circular, and nothing written in vain."""

import graphlib
import itertools
from collections.abc import Iterator

from stangen.errors import StangenError, listing, nearest, suggestion
from stangen.frontend.resolve.foreign import varying_cutpoints
from stangen.frontend.resolve.functions import too_large
from stangen.frontend.resolve.heads import Head
from stangen.frontend.resolve.kinds import refuse_other_coding
from stangen.frontend.resolve.literals import is_constant
from stangen.frontend.resolve.names import Names
from stangen.frontend.resolve.pairs import defined_pairs, pair_hint
from stangen.frontend.resolve.statements import PRIOR_NAMES, RESULT_PREFIXES
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.terms import Factor, Term, data_factors, term_text
from stangen.ir.writing import written
from stangen.library.families import FAMILIES

_OPTIONS = {
    "family": "Write y | student ~ x.",
    "link": "Write y | bernoulli(link=probit) ~ x.",
    "weights": "Write y | weights(w) ~ x.",
    "trials": "Write k | trials(n) ~ x.",
    "offset": "Write y ~ x + offset(z).",
    "subset": "Filter the data instead.",
}
"""Arguments of R's functions, which as lines of a model would be definitions with no effect."""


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
        inner_first = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise StangenError(
            f"'{cycle[0]}' depends on itself: {' -> '.join(cycle)}.",
            spec.predictors[cycle[0]].span,
            "Give the inner one another name.",
        ) from None
    _check_extent(spec, inner_first)
    _check_shared_shapes(spec)
    _check_added_shapes(spec)


def _check_shared_shapes(spec: Spec) -> None:
    """An estimated shape belongs to the population's term, and only its size varies by group."""

    def columns(term: Term) -> tuple[frozenset[Factor], list[Factor]]:
        return frozenset(term), [factor for factor in data_factors(term) if not factor.is_number]

    for block in spec.blocks:
        for name, term in block.members:
            own = map(columns, spec.predictors[name].terms)
            if data_factors(term) != term and columns(term) not in own:
                raise StangenError(
                    f"{term_text(term)} takes its shape from the same term outside the bar, and "
                    "this formula has none.",
                    block.span,
                    f"Add {term_text(term)} outside the bar too, with the same lower terms.",
                )


def _check_added_shapes(spec: Spec) -> None:
    for name, predictor in spec.predictors.items():
        crossed = [
            term for term in predictor.terms if len(term) > 1 + sum(bool(f.by) for f in term)
        ]
        for term in [*crossed, *(term for _, term in spec.varying(name))]:
            for factor in (factor for factor in term if factor.expansion == "added"):
                cause = f"{factor.name} cannot be part of an interaction or a bar."
                fix = "Add it as a term of its own. Its option by= gives each level a curve."
                raise StangenError(cause, factor.expr.span, fix)


def _check_extent(spec: Spec, inner_first: list[str]) -> None:
    """The limits on an expression hold with its parameters' formulas written out, too."""
    known: dict[ex.Expr, tuple[int, int]] = {}

    def extent(expr: ex.Expr) -> tuple[int, int]:
        if expr not in known:
            inner = [extent(source) for source in spec.sources(expr)]
            depth = max((depth for depth, _ in inner), default=0)
            known[expr] = (1 + depth, 1 + sum(size for _, size in inner))
        return known[expr]

    for name in inner_first:
        depth, size = extent(ex.Linear(name))
        if depth > limits.NESTING or size > limits.EXPRESSION_NODES:
            raise too_large(spec.predictors[name].span)


def in_simulation_order(spec: Spec) -> tuple[Outcome, ...]:
    owner = {column: outcome.name for outcome in spec.outcomes for column in outcome.columns}
    owner |= {mark: outcome.name for outcome in spec.outcomes for mark in spec.marks(outcome)}
    uses = {
        o.name: {owner[c]: c for c in spec.columns(o.inputs, history=False) if c in owner}
        for o in spec.outcomes
    }
    graph = {name: {*used} for name, used in uses.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        columns = [uses[user][used] for user, used in itertools.pairwise(cycle)]
        raise _circular(spec.outcome(cycle[0]), columns) from None
    ordered: list[str] = []
    while len(ordered) < len(graph):
        ordered.append(next(n for n in graph if n not in ordered and graph[n] <= {*ordered}))
    return tuple(spec.outcome(name) for name in ordered)


def _circular(outcome: Outcome, columns: list[str]) -> StangenError:
    name, last = outcome.name, columns[-1]
    fix = (
        "Remove one of these uses. An earlier row's value is a state, and dependence with no "
        "direction is a copula()."
    )
    if columns == [outcome.decision]:
        fix = f"Use what was settled before the decision, such as the stimulus or lag({last})."
    path = " -> ".join([name, *columns]) + ("" if last == name else ", which is drawn with it")
    return StangenError(f"'{name}' depends on itself on the same row: {path}.", outcome.span, fix)


def defined_decisions(heads: list[Head], names: Names) -> Iterator[StangenError]:
    """A simulation could not write such a decision back into the columns that it is made of."""
    for node in (head.decision for head in heads):
        if isinstance(node, tree.Name) and not node.backticked and names.is_defined(node.name):
            yield StangenError(
                f"'{node.name}' is both a decision and a definition or state.",
                node.span,
                "A decision is a column, which a simulation rewrites. Remove the definition, and "
                "compute it in the table. For accuracy coding:\n"
                f"  data[{node.name!r}] = (data['response'] == data['stimulus'])"
                ".where(data['response'].notna())",
            )


def refuse_varying_cutpoints(heads: list[Head], names: Names) -> None:
    """Before any formula is read, where `cutpoint` would be taken for an unknown name."""
    ordinal = [head.name for head in heads if any(part.family.cutpoints for part in head.parts)]
    spellings = {s for name in ordinal for s in ("cutpoint", "cutpoints", f"cutpoint_{name}")}
    formulas = [*names.statements.outcomes, *names.statements.formulas]
    for formula in formulas:
        bars = (node for node in formula.right.walk() if isinstance(node, tree.Bar))
        in_bars = [term for bar in bars for _, term in tree.signed_terms(bar.terms)]
        for node in [*formula.targets, *in_bars]:
            name = node.base.name if isinstance(node, tree.Index) else node.text
            if name in spellings and not names.is_column(name):
                own = (part.text for other in formulas for part in other.right.walk())
                if name not in {*own, *names.statements.names_used(without=formula)}:
                    raise varying_cutpoints(node)


def _hyperparameters(spec: Spec) -> set[str]:
    """The predictors that priors use, each of which must be one number."""
    used = {p.name: p for p in ex.parts(*spec.prior_arguments) if isinstance(p, ex.Estimate)}
    found = {name: p for name, p in spec.predictors.items() if p.intercept_name in used}
    for name, predictor in found.items():
        if predictor.terms != ((),) or predictor.body or spec.varying(name):
            raise StangenError(
                f"A prior's argument is one number, and '{name}' has a formula or a bar.",
                used[predictor.intercept_name].span or predictor.span,
                "Use a parameter that has only a prior.",
            )
    return set(found)


def check_used(spec: Spec, names: Names, mentions: dict[str, tree.Node]) -> None:
    used = {part.name for part in spec.walk(spec.likelihood) if isinstance(part, ex.Linear)}
    used |= _hyperparameters(spec)
    own = [name for name, role in names.roles.items() if role.is_own]
    for name, (target, right) in names.formulas.items():
        if name in used:
            continue
        fix = (
            f"If it is an outcome, name its family:\n  {target.node.text} | gaussian ~ {right.text}"
        )
        first = spec.outcomes[0].name
        if (
            isinstance(right, tree.Call)
            and right.children
            and all(map(is_constant, right.children))
        ):
            fix = suggestion(right.function, sorted(PRIOR_NAMES), "priors")
            raise StangenError(f"There is no prior '{right.function}'.", right.span, fix)
        if not names.in_table(first) and first in (node.text for node in right.walk()):
            fix = f"The first formula, of '{first}', is the outcome. Move this line above it."
        numbered = [other for other in own if other.startswith(name)]
        if close := listing(numbered, last="or") or nearest(name, [*used, *own]):
            fix = f"Did you mean {close}? {fix}"
        fix = keyword_hint(spec, name) or pair_hint(spec, name) or fix
        raise StangenError(f"No outcome uses '{name}'.", target.node.span, fix)
    if "Intercept" in names.declared and "Intercept" not in used:
        _refuse_named_intercept(names)
    for name, node in (names.statements.declared | mentions).items():
        if name not in used:
            cause = f"No outcome uses the parameter '{name}'."
            fix = keyword_hint(spec, name) or "Use it in a formula, or remove it."
            raise next(defined_pairs(names), StangenError(cause, node.span, fix))
    if not used and not any(component.cutpoints for o in spec.scored for component in o.components):
        fix = "Add a parameter, or write the outcome as y ~ 1."
        raise StangenError("The model has nothing to estimate.", spec.outcomes[0].span, fix)


def keyword_hint(spec: Spec, name: str) -> str | None:
    """For a parameter that one of the model's families has only if it is passed by keyword."""
    for component in (component for outcome in spec.outcomes for component in outcome.components):
        family = FAMILIES.get(component.family.name)
        if family and name in family.further_parameters and name not in component.arguments:
            return f"{family.name} has {name} only if it is passed: {family.name}({name}={name})"
    return None


def _refuse_named_intercept(names: Names) -> None:
    """In brms, `0 + Intercept` asks for an intercept that is not centered."""
    rights = (outcome.right for outcome in names.statements.outcomes)
    if any(names.is_intercept(node) for right in rights for node in right.walk()):
        raise StangenError(
            "The formula names its Intercept, which makes it a coefficient like any other.",
            names.declared["Intercept"].span,
            "Put the prior on b_Intercept. For one at the predictors' means, write y ~ 1 + x.",
        )


def check_binary_comparisons(spec: Spec, roots: list[ex.Expr], names: Names) -> None:
    """A binary outcome that is still to be simulated will be 0 or 1."""
    binary = {o.name for o in spec.outcomes if o.family.support.kind == "binary"}
    for part in spec.walk(roots) if names.table else ():
        if isinstance(part, ex.Call) and part.name in ("==", "!="):
            column, number = part.arguments
            is_to_come = isinstance(column, ex.Column) and not names.in_table(column.name)
            if is_to_come and written(column) in binary and isinstance(number, ex.Number):
                refuse_other_coding(column, number, (0.0, 1.0))


def unused_notes(spec: Spec, names: Names) -> list[str]:
    statements = names.statements
    needs = [expr for outcome in spec.outcomes for expr in outcome.needs]
    used = {
        part.name
        for part in spec.walk([*needs, *spec.prior_arguments, *spec.written_densities])
        if isinstance(part, ex.Defined | ex.Read)
    }
    # A definition with one value a level is written out where it is indexed.
    bodies = statements.expressions
    used |= {n.base.name for body in bodies for n in body.walk() if isinstance(n, tree.Index)}
    notes = []
    for name, node in (statements.definitions | statements.states).items():
        if name not in used:
            _refuse_meant_to_apply(spec, node, names)
            notes.append(f"No outcome uses '{name}'.")
    taken = [*statements.definitions, *statements.states, *spec.predictors]
    columns = {*spec.columns(needs)}
    return notes + [
        f"The column '{name}' is unused: the model has its own '{name}'."
        for name in taken
        if names.in_table(name) and name not in columns
    ]


def _refuse_meant_to_apply(spec: Spec, unused: tree.Definition | tree.State, names: Names) -> None:
    """An unused definition may be there to be evaluated later; but not one that fixes a value."""
    name = unused.name.name
    own = {other: role.parameter.name for other, role in names.roles.items() if role.is_own}
    if meant := [other for other, plain in own.items() if name.lower() in (plain, other.lower())]:
        fix = f"Did you mean {listing(meant, last='or')}?"
    elif not isinstance(unused, tree.Definition):
        return
    elif name in _OPTIONS:
        fix = f"It is not an option here. {_OPTIONS[name]}"
    elif not is_constant(unused.body) and not isinstance(unused.body, tree.String):
        return
    elif name.startswith(RESULT_PREFIXES):
        fix = f"To fix an estimate, write:\n  {name} ~ constant({unused.body.text})"
    else:
        close = nearest(name, [*own, *names.declared])
        fix = f"Did you mean {close}?" if close else "Use it in a formula, or remove it."
    fix = keyword_hint(spec, name) or fix
    unread = StangenError(f"No outcome uses '{name}'.", unused.name.span, fix)
    raise next(defined_pairs(names), unread)
