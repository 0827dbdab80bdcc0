"""From statements to a Spec: the one function that shows every step of resolution."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

from stangen.errors import StangenError, listing, suggestion
from stangen.frontend.copulas.margins import read_copula
from stangen.frontend.copulas.mvbind import residual_correlation, shared_parameters
from stangen.frontend.copulas.pairs import declare_pairs, defined_pairs, with_pairs
from stangen.frontend.dimensions.finding import find_dimensions, number_levels
from stangen.frontend.dimensions.levels import settle
from stangen.frontend.expressions.alignment import Alignment, Dimensions
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.expressions.cbind import check_family, total_note
from stangen.frontend.expressions.lags import check_lags, namesake_errors
from stangen.frontend.expressions.links import (
    CELL_RULES,
    computed_cells,
    link_of,
    natural_value,
    require_link,
)
from stangen.frontend.expressions.names import Names, is_conventional
from stangen.frontend.formulas.bars import Bars
from stangen.frontend.formulas.building import Formulas
from stangen.frontend.formulas.double_links import Rewrites
from stangen.frontend.formulas.written_priors import hyperparameter, read_priors
from stangen.frontend.outcomes.building import Outcomes
from stangen.frontend.outcomes.default_family import inferred_part
from stangen.frontend.outcomes.heads import Head, read_head, refuse_parameter_as_outcome
from stangen.frontend.outcomes.races import with_racers
from stangen.frontend.outcomes.shares import check_lined_up
from stangen.frontend.resolve.checks import (
    check_binary_comparisons,
    check_per,
    check_predictors,
    defined_decisions,
    in_simulation_order,
    refuse_varying_cutpoints,
)
from stangen.frontend.resolve.latents import check_latents
from stangen.frontend.resolve.notes import guessed_columns, readings_of, shift_notes
from stangen.frontend.resolve.source import Source, read_statements
from stangen.frontend.resolve.states import check_states, read_sequence, read_state
from stangen.frontend.resolve.unused import check_used, unused_notes
from stangen.frontend.statements.functions import written_out
from stangen.frontend.statements.level_parameters import with_level_parameters
from stangen.frontend.statements.sorting import Statements
from stangen.frontend.syntax import tree
from stangen.frontend.syntax.parser import parse_expression
from stangen.ir import expressions as ex
from stangen.ir.layout import Encoding
from stangen.ir.spec import Predictor, Spec, State
from stangen.ir.table import Table
from stangen.ir.writing import written as written_text


@dataclass(frozen=True)
class Resolved:
    spec: Spec
    refusals: tuple[StangenError, ...]
    """Mistakes that leave the model a meaning, so that a fit saved with one still opens."""
    _expressions: Expressions

    @property
    def columns(self) -> list[str]:
        """Those that the text computes with, even in a definition that nothing uses."""
        return list(self._expressions.columns)

    def expression(
        self, text: str, estimates: Collection[str] = (), *, may_be_text: bool = False
    ) -> ex.Expr:
        """A further expression, in the finished model's names and those of its estimates."""
        own = [name for name in estimates if name not in self.spec.predictors]
        names = self._expressions.names.with_results(own)
        node = written_out(parse_expression(text), names.statements.functions)
        alignment = self._expressions.alignment.settled()
        expr = Expressions(names, alignment).build(node, arithmetic=False)
        alignment.settle_further()
        if alignment.level_lists:
            expr = Expressions(names, alignment.settled()).build(node, arithmetic=False)
        for part in ex.parts(expr):
            if isinstance(part, ex.Linear) and part.name not in self.spec.predictors:
                known = [name for name, p in self.spec.predictors.items() if not p.is_outcome]
                fix = suggestion(part.name, known, "parameters")
                fix = fix if known else "Use the names in the summary, or predict() for an outcome."
                raise StangenError(f"The model has no parameter '{part.name}'.", part.span, fix)
        clash = next(namesake_errors(self.spec, [*self.spec.likelihood, expr]), None)
        if clash and not self.refusals:  # a saved fit may have one of its own
            raise clash
        check_latents(self.spec, [expr])
        check_states(self.spec, [expr])
        check_lags(self.spec, [expr], self._expressions.kinds)
        if not may_be_text:
            self._expressions.kinds.require_number(expr)
        return expr


def resolve(source: Source, table: Table | None, learned: Encoding | None = None) -> Resolved:
    """A model that has `learned` its fastest responses keeps the cells that it had then."""
    statements, families = read_statements(source, table.columns if table else ())
    read = partial(_resolve, source.text, statements, families, table)
    readings = (read(Alignment(), rule) for rule in CELL_RULES)
    present = next(readings)
    if not learned or not learned.fastest or _ceilings(present.spec) == {*learned.fastest}:
        return present
    return next((r for r in readings if _ceilings(r.spec) == {*learned.fastest}), present)


def _ceilings(spec: Spec) -> set[str]:
    return {written_text(part) for part in spec.walk(spec.needs) if isinstance(part, ex.Fastest)}


def _resolve(
    text: str,
    written: Statements,
    families: Mapping[str | None, tree.Node],
    table: Table | None,
    alignment: Alignment,
    cells_also_from: Collection[str],
) -> Resolved:
    """One reading. If the model has vectors, a second follows with their levels settled."""
    statements = with_level_parameters(written, _parameter_levels(written, alignment, table))
    names = Names(statements, table, cells_also_from)
    heads = _read_heads(statements, names, families)
    refuse_varying_cutpoints(heads, names)
    expressions = Expressions(names, alignment)
    formulas = Formulas(expressions, Bars(expressions))
    builder = Outcomes(heads, expressions, formulas)

    outcomes = tuple(builder.build(head) for head in heads)
    state_by_name = {n: read_state(s, expressions) for n, s in statements.states.items()}
    definitions = [expressions.definition(n, d.name) for n, d in statements.definitions.items()]
    lines = [] if alignment.needs_settling else statements.priors  # which may name a level
    priors = tuple(read_priors(lines, partial(hyperparameter, expressions)))
    sequence, joining = statements.sequence, statements.copula
    copula, joint_notes = (
        (read_copula(joining, outcomes), [])
        if joining and joining.function == "copula"
        else residual_correlation(statements.outcomes, outcomes, joining)
    )
    declare_pairs(copula, expressions)
    predictors = builder.predictors | _parameters(formulas)
    formulas.bars.check_labels()
    state_by_name |= {name: State.of_lag(lag) for name, lag in expressions.lags.items()}
    state_by_name |= {state.name: state for state in builder.states}
    spec = Spec(
        text=text,
        outcomes=outcomes,
        predictors=predictors,
        blocks=formulas.bars.blocks,
        states=state_by_name,
        dimensions={},
        sequence=read_sequence(sequence, expressions) if sequence else None,
        copula=copula,
        priors=priors,
        readings={},
        notes=(),
    )

    check_predictors(spec)
    spec = with_pairs(spec, names)
    roots = [*spec.needs, *definitions]
    roots += [state.own for state in state_by_name.values()]
    if alignment.needs_settling:
        settle(alignment, spec, roots, expressions.kinds)
        return _resolve(text, written, families, table, alignment.settled(), cells_also_from)

    if table is None:
        alignment.require_levels()
    check_used(spec, names, expressions.parameters)
    check_latents(spec, [*roots, *filter(None, (outcome.error for outcome in outcomes))])
    check_states(spec, roots)
    check_per(spec)
    check_lags(spec, roots, expressions.kinds)
    check_binary_comparisons(spec, roots, names)

    dimensions = find_dimensions(spec, roots, expressions.kinds, alignment)
    for outcome in (outcome for outcome in outcomes if outcome.response.dims):
        check_lined_up(outcome, dimensions, alignment)
        names.column_vectors.add(outcome.cbind)
    ordered = [with_racers(o, dimensions) for o in in_simulation_order(spec)]
    notes = [head.note for head in heads if head.note] + unused_notes(spec, names)
    notes += shift_notes(spec, statements.by_level) + joint_notes
    spec = replace(
        spec,
        outcomes=tuple(number_levels(o, dimensions, expressions.kinds) for o in ordered),
        dimensions=dimensions,
        unordered=frozenset(
            name
            for name, node in statements.by_level.items()
            if alignment.dimension(node.indices[0]) not in alignment.in_order
        ),
        readings=readings_of(spec, expressions),
        notes=(*(guessed_columns(spec, expressions) if table is None else []), *notes),
    )

    refusals = [*defined_decisions(heads, names), *namesake_errors(spec, roots)]
    refusals += shared_parameters(written.outcomes, {*spec.predictors, *statements.by_level})
    refusals += [*defined_pairs(names), *computed_cells(names)]
    return Resolved(spec, (*expressions.refusals, *refusals), expressions)


def _parameter_levels(
    statements: Statements, alignment: Alignment, table: Table | None
) -> Dimensions:
    found: Dimensions = {}
    for name, node in statements.by_level.items():
        index = node.indices[0]
        if table and name in table.columns and not is_conventional(name):
            cause = f"'{name}' is a column, but this makes it a parameter."
            raise StangenError(cause, node.span, "For a parameter, choose another name.")
        found[name] = alignment.levels.get(alignment.dimension(index))
        if alignment.is_settled and table is None and found[name] is None:
            cause = f"'{name}' has a parameter for each level of {index.text}, so it needs data."
            raise StangenError(cause, node.span, "Give the data (--data FILE).")
    return found


def _read_heads(
    statements: Statements, names: Names, families: Mapping[str | None, tree.Node]
) -> list[Head]:
    heads: list[Head] = []
    for statement in statements.outcomes:
        is_first = statement.span == statements.outcomes[0].span  # all of a first mvbind() are
        head = read_head(statement, names, families, is_first=is_first)
        head.parts = head.parts or [inferred_part(head, names, is_first=is_first)]
        for part in head.parts:
            check_family(head.cbind, part.family, statement.targets[0])
        if head.cbind and not head.is_along_columns:
            head.note = total_note(head.cbind, names.columns)
        decision = [head.decision] if isinstance(head.decision, tree.Name) else []
        for column in [*(head.cbind.columns if head.cbind else [head.column]), *decision]:
            if column.name in names.outcome_columns:
                cause = f"'{column.name}' is an outcome twice."
                raise StangenError(cause, column.span, "Keep one.")
            names.outcome_columns.add(column.name)
        refuse_parameter_as_outcome(head, names)
        if any(head.name == other.name for other in heads):
            cause = f"Two outcomes would both be called '{head.name}'."
            raise StangenError(cause, statement.targets[0].span, "Rename one of the columns.")
        heads.append(head)
    for name in families.keys() - {None, *names.outcome_columns}:
        fix = f"The outcomes are {listing(head.name for head in heads)}."
        raise StangenError(f"family= names '{name}', which is not an outcome.", fix=fix)
    return heads


def _parameters(formulas: Formulas) -> dict[str, Predictor]:
    """A predictor for each parameter in use. Reading one's formula may bring more into use."""
    names, used = formulas.expressions.names, formulas.expressions.parameters
    found: dict[str, Predictor] = {}
    while pending := [name for name in used if name not in found]:
        # Formulas come first, in their written order, which then orders a shared bar's effects.
        name = next((n for n in names.formulas if n in pending), pending[0])
        link, scale = link_of(name, names)
        role = names.roles.get(name)
        predictor = Predictor(
            name=name,
            link=link,
            value=natural_value(name, names),
            terms=((),),
            body=None,
            prefix=f"{name}_",
            is_outcome=False,
            span=names.declared.get(name, used[name]).span,
            scale=scale,
            role=role.parameter if role else None,
            outcome=role.outcome if role else None,
        )
        if name in names.formulas:
            rewrites = Rewrites(f"{name} = ...", f"{link}({name}) ~ ...")
            is_unwritten = link != "identity" and name not in names.links
            right = names.formulas[name][1]
            predictor = formulas.read(predictor, right, rewrites if is_unwritten else None)
            require_link(predictor)
        found[name] = predictor
    return found
