"""A predictor on its link scale: body, plus terms times coefficients, plus group effects."""

from dataclasses import replace

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.groups import Group
from stangen.ir.spec import Predictor, on_link_scale, without_index
from stangen.ir.terms import Dot, Term, data_factors, is_one_column, term_text
from stangen.library.terms.gaussian_process import Process
from stangen.numeric.indicators import has_many_levels
from stangen.stan.inputs import needs_data
from stangen.stan.lowering import Lowering
from stangen.stan.parameters.hierarchy import Hierarchy
from stangen.stan.parameters.processes import ProcessWriter
from stangen.stan.printing import ROWS, Cells, Extent, Stored, unit_of


def lower_predictor(
    hierarchy: Hierarchy, lowering: Lowering, name: str, with_body: bool
) -> ex.Expr:
    layout = hierarchy.layout
    predictor, terms = layout.spec.predictors[name], layout.spec.all_terms(name)
    parts = [lowering.part(predictor.body, ex.Linear(name))] if predictor.body and with_body else []
    for term in terms:
        if hierarchy.inputs.plan.bound is None and any(f.by and f.by.has_levels for f in term):
            cause = f"{term_text(term)} has a curve for each level of a factor, so it needs data."
            raise needs_data(cause, predictor.span)
        is_used = term in predictor.terms or any(term == t for _, t in layout.spec.varying(name))
        if not (is_used and layout.width(name, term)):
            continue
        own = _Term(hierarchy, lowering, predictor, term)
        is_whole = len(terms) == 1 and not predictor.body and not term
        parts += [own.one_column(is_whole=is_whole)] if is_one_column(term) else own.columns()
    parts += [_estimated(hierarchy, lowering, addend) for addend in layout.addends(name)]
    value = algebra.add(*(term for part in parts for term in _summands(part)))
    if isinstance(value, ex.Number | Stored) or not with_body:
        return value
    return lowering.assign(ex.Linear(name), _hint(lowering, predictor, value), value)


def _summands(expr: ex.Expr) -> tuple[ex.Expr, ...]:
    return expr.arguments if isinstance(expr, ex.Call) and expr.name == "+" else (expr,)


def _hint(lowering: Lowering, predictor: Predictor, value: ex.Expr) -> str:
    if predictor.is_outcome:
        stem = on_link_scale(without_index(predictor.name), predictor.link)
        return f"{stem}_{predictor.prefix}".removesuffix("_")
    if () not in predictor.terms:
        return predictor.intercept_name
    extent = lowering.extent_for(ex.Linear(predictor.name), value)
    return f"{predictor.intercept_name}_by_{unit_of(extent)}"


def _on(extent: Extent, data: str) -> str:
    """A matrix or an array with an entry for each row, at one row of each cell."""
    return f"{data}[{extent.first}]" if isinstance(extent, Cells) else data


def _estimated(hierarchy: Hierarchy, lowering: Lowering, expr: ex.Expr) -> ex.Expr:
    """Lowers what a kind of term has expanded to."""
    population = hierarchy.population

    def stored(part: ex.Expr) -> ex.Expr | None:
        if isinstance(part, ex.Estimate):
            return Stored(population.code(part.name))
        if isinstance(part, Process):
            return ProcessWriter(population, part).by_row(lowering)
        if not isinstance(part, Dot):
            is_estimated = any(isinstance(p, Dot | ex.Estimate) for p in ex.parts(part))
            return None if is_estimated else lowering.lower(part)
        basis = hierarchy.inputs.basis(part, population.size(part.weights))
        weights = population.name(part.weights)
        extent = lowering.rows_or_cells(part.factor.expr)
        value = f"{_on(extent, basis)} * {weights}"
        return lowering.declare(part, f"{weights}_by_{unit_of(extent)}", extent, (), value=value)

    return ex.rewritten(expr, stored)


def _deviation(lowering: Lowering, group: Group, by_level: Stored) -> ex.Expr:
    """Under multiple membership, the weighted sum of each row's levels'."""
    if not group.is_multiple:
        return by_level
    weights = map(lowering.named, lowering.spec.structure(group).weights)
    each = (replace(by_level, extent=member) for member in group.members)
    return algebra.add(*map(algebra.multiply, weights, each))


class _Term:
    """What one term adds to a predictor."""

    def __init__(
        self, hierarchy: Hierarchy, lowering: Lowering, predictor: Predictor, term: Term
    ) -> None:
        layout, name = hierarchy.layout, predictor.name
        self.lowering, self.predictor, self.term = lowering, predictor, term
        own = [effect for effect, _ in layout.effects_on(name) if effect.term == term]
        self.effects = {e: _deviation(lowering, e.group, hierarchy.deviations[e]) for e in own}
        self.shapes = [_estimated(hierarchy, lowering, x) for x in layout.shapes(name, term)]
        """For each of its columns, the part that is estimated."""
        self.coefficients: str | None = None
        """None if it has none, or if the groups' effects hold them."""
        if term in predictor.terms and not hierarchy.includes_mean.intersection(self.effects):
            self.coefficients = hierarchy.population.name(layout.coefficient_variable(name, term))

    def one_column(self, *, is_whole: bool) -> ex.Expr:
        """The column, times the sum of its coefficient and the groups' deviations from that."""
        effects, pieces = list(self.effects), list[ex.Expr](self.effects.values())
        if self.coefficients:
            pieces.insert(0, Stored(self.coefficients))
            if effects and not (is_whole and len(effects) == 1):
                hint = f"{self.coefficients}_by_{effects[0].group.name}"
                pieces[:2] = [self.lowering.assign(effects[0], hint, algebra.add(*pieces[:2]))]
        data = [factor.expr for factor in data_factors(self.term)]
        column = [self.lowering.lower(algebra.multiply(*data))] if data else []
        return algebra.multiply(algebra.add(*pieces), *self.shapes, *column)

    def columns(self) -> list[ex.Expr]:
        inputs, name, term = self.lowering.inputs, self.predictor.name, self.term
        if self.shapes and inputs.plan.bound is None and any(f.is_categorical for f in term):
            cause = f"{term_text(term)} has a shape for each level of a factor, so it needs data."
            raise needs_data(cause, self.predictor.span)
        weights: list[tuple[ex.Expr, int]]
        weights = [(deviation, effect.column) for effect, deviation in self.effects.items()]
        parts: list[ex.Expr] = []
        if self.coefficients and self.shapes:
            columns = range(len(self.shapes))
            weights[:0] = [(Stored(self.coefficients, before=str(k + 1)), k) for k in columns]
        elif self.coefficients:
            parts.append(self._product(self.coefficients))
        for weight, k in weights:
            design = Stored(inputs.design(name, data_factors(term)), ROWS, after=str(k + 1))
            parts.append(algebra.multiply(weight, *self.shapes[k : k + 1], design))
        return parts

    def _product(self, coefficients: str) -> ex.Expr:
        """Its design matrix times its coefficients. A lone factor, or many cells, are looked up."""
        lowering, name, term = self.lowering, self.predictor.name, self.term
        inputs, extent = lowering.inputs, lowering.rows_or_cells(ex.Linear(name))
        lookups = tuple(factor for factor in term if not factor.is_number)
        is_wide = not inputs.plan.is_textbook and has_many_levels(inputs.layout, name, lookups)
        if is_wide or (len(term) == 1 and term[0].is_lookup):
            if not all(factor.every_level for factor in lookups):
                coefficients = f"append_row(0, {coefficients})"
            code = f"{coefficients}[{_on(extent, inputs.level_index(name, lookups))}]"
            numbers = [lowering.lower(factor.expr) for factor in term if factor.is_number]
        else:
            code, numbers = f"{_on(extent, inputs.design(name, term))} * {coefficients}", []
        hint = f"{inputs.term_name(name, term)}_effect"
        return algebra.multiply(
            lowering.declare((name, term), hint, extent, (), "", code), *numbers
        )
