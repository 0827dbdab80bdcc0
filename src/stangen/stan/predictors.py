"""A predictor on its link scale: body, plus terms times coefficients, plus group effects."""

from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.layout import Effect
from stangen.ir.spec import Group, Predictor, Term
from stangen.stan.hierarchy import Hierarchy
from stangen.stan.lowering import Lowering
from stangen.stan.printing import ROWS, Symbol, level_of


def lower_predictor(hierarchy: Hierarchy, lowering: Lowering, name: str) -> ex.Expr:
    layout = hierarchy.layout
    predictor = layout.spec.predictors[name]
    parts = [lowering.lower(predictor.body)] if predictor.body else []
    effects = [effect for effect, _ in layout.effects_on(name)]
    terms = layout.spec.all_terms(name)
    for term in terms:
        own = [effect for effect in effects if effect.term == term]
        if all(factor.kind == "number" for factor in term):
            is_whole = len(terms) == 1 and not predictor.body and not term
            parts.append(_numeric(hierarchy, lowering, predictor, term, own, is_whole))
        else:
            parts += _expanded(hierarchy, lowering, predictor, term, own)
    value = algebra.add(*(term for part in parts for term in _summands(part)))
    if isinstance(value, ex.Number | Symbol):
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
        coefficient = Symbol(hierarchy.population.term(predictor.name, term))
        if effects and not (is_whole and len(effects) == 1):
            hint = f"{coefficient.name}_by_{effects[0].group.name}"
            pieces[0] = lowering.assign(effects[0], hint, algebra.add(coefficient, pieces[0]))
        else:
            pieces.insert(0, coefficient)
    total = algebra.add(*pieces)
    if not term:
        return total
    return algebra.multiply(total, lowering.lower(algebra.multiply(*(f.expr for f in term))))


def _expanded(
    hierarchy: Hierarchy,
    lowering: Lowering,
    predictor: Predictor,
    term: Term,
    effects: list[Effect],
) -> list[ex.Expr]:
    """A term with several columns."""
    inputs, name, parts = hierarchy.inputs, predictor.name, list[ex.Expr]()
    if term in predictor.terms and not hierarchy.includes_mean.intersection(effects):
        coefficients = hierarchy.population.term(name, term)
        if len(term) == 1 and term[0].kind == "treatment":
            by_level = coefficients if term[0].every_level else f"append_row(0, {coefficients})"
            code = f"{by_level}[{inputs.level_index(name, term)}]"
        else:
            code = f"{inputs.design(name, term)} * {coefficients}"
        hint = f"{inputs.term_name(name, term)}_effect"
        parts.append(lowering.declare((name, term), hint, ROWS, (), value=code))
    for effect in effects:
        column = Symbol(inputs.design(name, term), ROWS, after=str(effect.column + 1))
        parts.append(algebra.multiply(hierarchy.deviations[effect], column))
    return parts
