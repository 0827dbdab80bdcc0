"""Checks on the model as a whole: nothing circular, too large or out of its place."""

import graphlib
import itertools
from collections.abc import Iterable, Iterator, Mapping

from stangen.errors import StangenError
from stangen.frontend.expressions.kinds import refuse_other_coding
from stangen.frontend.expressions.names import Names
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.statements.functions import too_large
from stangen.frontend.statements.other_tools import varying_cutpoints
from stangen.frontend.syntax import tree
from stangen.ir import expressions as ex
from stangen.ir import limits
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.terms import Factor, Term, data_factors, term_text
from stangen.ir.writing import written


def find_cycle(graph: Mapping[str, Iterable[str]]) -> list[str]:
    """A chain of names, each using the next, that ends where it starts. Empty if there is none."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def check_predictors(spec: Spec) -> None:
    graph = {
        name: [
            part.name
            for part in ex.parts(*spec.sources(ex.Linear(name)))
            if isinstance(part, ex.Linear)
        ]
        for name in spec.predictors
    }
    if cycle := find_cycle(graph):
        raise StangenError(
            f"'{cycle[0]}' depends on itself: {' -> '.join(cycle)}.",
            spec.predictors[cycle[0]].span,
            "Give the inner one another name.",
        )
    _check_extent(spec, graphlib.TopologicalSorter(graph).static_order())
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


def _check_extent(spec: Spec, inner_first: Iterable[str]) -> None:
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
    owner = {column: outcome.name for column, outcome in spec.column_owners.items()}
    owner |= {mark: outcome.name for outcome in spec.outcomes for mark in spec.marks(outcome)}
    uses = {
        o.name: {owner[c]: c for c in spec.row_predictors(o) if c in owner} for o in spec.outcomes
    }
    graph = {name: {*used} for name, used in uses.items()}
    if cycle := find_cycle(graph):
        columns = [uses[user][used] for user, used in itertools.pairwise(cycle)]
        raise _circular(spec.outcome(cycle[0]), columns)
    ordered: list[str] = []
    while len(ordered) < len(graph):
        ordered.append(next(n for n in graph if n not in ordered and graph[n] <= {*ordered}))
    return tuple(spec.outcome(name) for name in ordered)


def _circular(outcome: Outcome, columns: list[str]) -> StangenError:
    name, last = outcome.name, columns[-1]
    fix = (
        "Remove one of these uses. An earlier row's value is a lag(), and dependence with no "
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
    formulas = names.statements.every_formula
    for formula in formulas:
        bars = (node for node in formula.right.walk() if isinstance(node, tree.Bar))
        in_bars = [term for bar in bars for _, term in tree.signed_terms(bar.terms)]
        for node in [*formula.targets, *in_bars]:
            name = node.base.name if isinstance(node, tree.Index) else node.text
            if name in spellings and not names.is_column(name):
                own = (part.text for other in formulas for part in other.right.walk())
                if name not in {*own, *names.statements.names_used(without=formula)}:
                    raise varying_cutpoints(node)


def check_binary_comparisons(spec: Spec, roots: list[ex.Expr], names: Names) -> None:
    """A binary outcome that is still to be simulated will be 0 or 1."""
    binary = {o.name for o in spec.outcomes if o.family.support.kind == "binary"}
    for part in spec.walk(roots) if names.table else ():
        if isinstance(part, ex.Call) and part.name in ("==", "!="):
            column, number = part.arguments
            is_to_come = isinstance(column, ex.Column) and not names.in_table(column.name)
            if is_to_come and written(column) in binary and isinstance(number, ex.Number):
                refuse_other_coding(column, number, (0.0, 1.0))


def check_per(spec: Spec) -> None:
    """An outcome with per() cannot depend on what the text shows to change within a level."""
    for outcome in spec.outcomes:
        if not outcome.per:
            continue
        finer = [
            o for o in spec.outcomes if not (o.per and {*o.per.columns} <= {*outcome.per.columns})
        ]
        changing = {ex.Column(name) for other in finer for name in other.columns}
        for part in spec.walk(outcome.inputs, history=False):
            if isinstance(part, ex.Read | ex.Position) or part in changing:
                group = outcome.per.name
                raise StangenError(
                    f"'{outcome.name}' is scored once for each '{group}', but it depends on "
                    f"{written(part)}, which changes from row to row.",
                    part.span or outcome.span,
                    f"Use parameters and columns that have one value for each '{group}'.",
                )
    margins = [spec.outcome(name) for name in spec.copula]
    if len({margin.per for margin in margins}) > 1:
        odd = next(margin for margin in margins if margin.per)
        raise StangenError(
            "A copula's margin cannot have per() unless all of them have the same.",
            odd.span,
            f"Leave '{odd.name}' out of the copula; it can still share parameters with the others.",
        )
