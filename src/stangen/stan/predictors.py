"""A predictor on its link scale: body, plus terms times coefficients, plus group effects."""

from stangen.errors import StangenError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.layout import Effect
from stangen.ir.spec import Group, Predictor
from stangen.ir.terms import Dot, Term, data_factors, is_one_column, term_text
from stangen.stan.hierarchy import Hierarchy
from stangen.stan.inputs import Inputs
from stangen.stan.lowering import Lowering
from stangen.stan.printing import ROWS, Stored, level_of


def lower_predictor(hierarchy: Hierarchy, lowering: Lowering, name: str) -> ex.Expr:
    layout = hierarchy.layout
    predictor = layout.spec.predictors[name]
    parts = [lowering.lower(predictor.body)] if predictor.body else []
    effects = [effect for effect, _ in layout.effects_on(name)]
    terms = layout.spec.all_terms(name)
    for term in terms:
        own = [effect for effect in effects if effect.term == term]
        if is_one_column(term):
            is_whole = len(terms) == 1 and not predictor.body and not term
            parts.append(_numeric(hierarchy, lowering, predictor, term, own, is_whole))
        else:
            parts += _expanded(hierarchy, lowering, predictor, term, own)
    parts += [_estimated(hierarchy, lowering, addend) for addend in layout.addends(name)]
    value = algebra.add(*(term for part in parts for term in _summands(part)))
    if isinstance(value, ex.Number | Stored):
        return value
    return lowering.assign(ex.Linear(name), _hint(lowering, predictor, value), value)


def _summands(expr: ex.Expr) -> tuple[ex.Expr, ...]:
    return expr.arguments if isinstance(expr, ex.Call) and expr.name == "+" else (expr,)


def _hint(lowering: Lowering, predictor: Predictor, value: ex.Expr) -> str:
    if predictor.is_outcome:
        stem = "mu" if predictor.link == "identity" else f"{predictor.link}_mu"
        return f"{stem}_{predictor.prefix}".removesuffix("_")
    if () not in predictor.terms:
        return predictor.intercept_name
    level = level_of(value)
    return f"{predictor.intercept_name}_by_{level.name if isinstance(level, Group) else 'row'}"


def _numeric(
    hierarchy: Hierarchy,
    lowering: Lowering,
    predictor: Predictor,
    term: Term,
    effects: list[Effect],
    is_whole: bool,
) -> ex.Expr:
    """One column, times the sum of its coefficient and the groups' deviations from that."""
    pieces: list[ex.Expr] = [hierarchy.deviations[effect] for effect in effects]
    if term in predictor.terms and not hierarchy.includes_mean.intersection(effects):
        coefficient = Stored(_coefficients(hierarchy, predictor.name, term))
        if effects and not (is_whole and len(effects) == 1):
            hint = f"{coefficient.name}_by_{effects[0].group.name}"
            pieces[0] = lowering.assign(effects[0], hint, algebra.add(coefficient, pieces[0]))
        else:
            pieces.insert(0, coefficient)
    total = algebra.add(*pieces)
    factors = _shapes(hierarchy, lowering, predictor.name, term)
    if data := data_factors(term):
        factors.append(lowering.lower(algebra.multiply(*(factor.expr for factor in data))))
    return algebra.multiply(total, *factors)


def _coefficients(hierarchy: Hierarchy, predictor: str, term: Term) -> str:
    return hierarchy.population.name(hierarchy.layout.coefficient_variable(predictor, term))


def _shapes(hierarchy: Hierarchy, lowering: Lowering, predictor: str, term: Term) -> list[ex.Expr]:
    """For each of a term's columns, the part that is estimated."""
    return [_estimated(hierarchy, lowering, x) for x in hierarchy.layout.shapes(predictor, term)]


def _estimated(hierarchy: Hierarchy, lowering: Lowering, expr: ex.Expr) -> ex.Expr:
    """Lowers what a kind of term has expanded to."""
    population = hierarchy.population

    def stored(part: ex.Expr) -> ex.Expr | None:
        if isinstance(part, ex.Estimate):
            return Stored(population.code(part.name))
        if not isinstance(part, Dot):
            return None if isinstance(part, ex.Call) else lowering.lower(part)
        basis = hierarchy.inputs.basis(part, population.size(part.weights))
        weights = population.name(part.weights)
        return lowering.declare(part, f"{weights}_by_row", ROWS, (), value=f"{basis} * {weights}")

    return ex.rewritten(expr, stored)


def _expanded(
    hierarchy: Hierarchy,
    lowering: Lowering,
    predictor: Predictor,
    term: Term,
    effects: list[Effect],
) -> list[ex.Expr]:
    """A term with several columns."""
    inputs, name, parts = hierarchy.inputs, predictor.name, list[ex.Expr]()
    shapes = _shapes(hierarchy, lowering, name, term)
    if shapes and inputs.plan.bound is None and any(factor.is_categorical for factor in term):
        cause = f"{term_text(term)} has a shape for each level of a factor, so it needs data."
        raise StangenError(cause, predictor.span, "Give the data (--data FILE).")

    def times(weight: ex.Expr, column: int) -> ex.Expr:
        design = Stored(inputs.design(name, data_factors(term)), ROWS, after=str(column + 1))
        return algebra.multiply(weight, *shapes[column : column + 1], design)

    if term in predictor.terms and not hierarchy.includes_mean.intersection(effects):
        coefficients = _coefficients(hierarchy, name, term)
        parts += [times(Stored(coefficients, before=str(k + 1)), k) for k in range(len(shapes))]
        if not shapes:
            hint = f"{inputs.term_name(name, term)}_effect"
            code = _product(inputs, name, term, coefficients)
            parts.append(lowering.declare((name, term), hint, ROWS, (), value=code))
    return [*parts, *(times(hierarchy.deviations[effect], effect.column) for effect in effects)]


def _product(inputs: Inputs, predictor: str, term: Term, coefficients: str) -> str:
    """A term's design matrix times its coefficients."""
    if len(term) > 1 or not term[0].is_lookup:
        return f"{inputs.design(predictor, term)} * {coefficients}"
    by_level = coefficients if term[0].every_level else f"append_row(0, {coefficients})"
    return f"{by_level}[{inputs.level_index(predictor, term)}]"
