"""Refuses a mean over new levels whose Student t effects it exponentiates: that has none."""

from collections.abc import Collection, Iterable, Iterator

from stangen.analysis.quantities import Quantity
from stangen.analysis.rows.prediction_rows import PredictionRows, UndefinedMeanError
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.symbols import Argument, Symbol
from stangen.numeric.likelihood import working_arguments

_LOGS = ("log", "log1p", "log2", "log10")


def require_light_tails(asked: PredictionRows, quantity: Quantity, unseen: Collection[str]) -> None:
    """`unseen` names the groups that have unseen levels on the rows."""
    spec = asked.spec
    drawn = {"new": [group.name for group in spec.groups], "known": unseen, "none": ()}
    heavy = [
        g for g in spec.groups if spec.structure(g).is_student and g.name in drawn[asked.groups]
    ]
    if not heavy:
        return
    terms = _terms(spec, quantity, [quantity.expr])
    exponents = filter(None, (algebra.argument_of("exp", term) for term in terms))
    for part in (p for p in _terms(spec, quantity, exponents) if isinstance(p, ex.Linear)):
        for group in (group for group, _ in spec.varying(part.name) if group in heavy):
            raise UndefinedMeanError(
                f"{quantity.text} has no finite mean over new levels of '{group.name}': it grows "
                "exponentially with their effects, which have Student t tails.",
                spec.structure(group).span,
                'For a typical level, use groups="none". Or ask about an event, such as '
                f'"{quantity.text} > 1", or take medians of predict(groups="new").',
            )


def _terms(spec: Spec, quantity: Quantity, roots: Iterable[ex.Expr]) -> Iterator[ex.Expr]:
    """What the roots' means grow in proportion to."""

    def step(part: ex.Expr) -> Iterable[ex.Expr]:
        if isinstance(part, ex.Column) and part.name in quantity.unknowns:
            return _means(quantity.unknowns[part.name], part)
        if isinstance(part, ex.Linear):
            return filter(None, [spec.predictors[part.name].body])
        if isinstance(part, ex.Defined):
            return part.children
        kept = {"/": slice(1), "ifelse": slice(1, None)}
        if isinstance(part, ex.Call) and part.name in ("+", "*", "negate", *kept):
            return part.arguments[kept.get(part.name, slice(None))]
        return ()

    return ex.reachable(roots, lambda part: list(step(part)))


def _means(outcome: Outcome, column: ex.Column) -> Iterator[ex.Expr]:
    """Under each of its families, roughly, unless truncation bounds it."""
    for component in outcome.components if "ub" not in outcome.additions else ():
        if formula := component.family.formulas.mean:
            working = working_arguments(component)
            given = {p.stan_name: working[p.name] for p in component.family.parameters}
            wanted = (p for p in ex.parts(formula.expr) if isinstance(p, Argument))
            values = {Symbol(p): Symbol(given[p.name]) for p in wanted if p.name in given}
            mean = formula.substituted(values, keep_names=False).expr
            if outcome.response == column:
                yield mean
            elif isinstance(outcome.response, ex.Call) and outcome.response.name in _LOGS:
                yield ex.call("exp", mean)
