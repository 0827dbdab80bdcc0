"""Refuses a predictor of a copula's correlations that was computed from the row's own outcomes."""

import itertools

from stangen.binding.dependence import in_order
from stangen.binding.exact_rules import follows_exactly
from stangen.binding.feedback import shown_before
from stangen.binding.learning import Bound
from stangen.errors import Span, StangenError
from stangen.ir.outcomes import Outcome
from stangen.ir.writing import written


def refuse_recorded_outcomes(bound: Bound) -> None:
    """Such as a column of accuracy. The text does not show where that came from."""
    spec = bound.layout.spec
    if bound.lacking or not spec.correlations:
        return
    at, labels = in_order(bound), spec.identifiers
    modelled = {column for outcome in spec.outcomes for column in outcome.columns}
    users = {c: pair for pair in spec.correlations for c in spec.columns([pair], history=False)}
    for outcome in map(spec.outcome, spec.copula):
        before = shown_before(spec, outcome.alone)
        cues = [bound.rows.columns[name][0, at] for name in sorted(before - labels)]
        names = sorted(users.keys() - before - labels - modelled)
        selected = bound.counted[outcome.name]
        for name, source in itertools.product(names, outcome.columns):
            if follows_exactly(bound, name, outcome, source, cues, selected):
                raise _recorded(name, source, outcome, spec.predictors[written(users[name])].span)


def _recorded(name: str, source: str, outcome: Outcome, span: Span) -> StangenError:
    cause = f"This correlation depends on '{name}', which in the table follows from '{source}'"
    as_cause = f"If '{name}' is a cause of '{source}', put it in that outcome's formula too."
    if source == outcome.decision:
        return StangenError(
            f"{cause}. The model must say how, since it draws that decision before the scores.",
            span,
            f"Define it in the model, as in\n  correct = {source} == (stimulus > 0)\n{as_cause}",
        )
    return StangenError(
        f"{cause}, one of the copula's own outcomes. No joint distribution has such correlations.",
        span,
        "Use what is settled before the row's outcomes, such as the stimulus or "
        f"lag({name}). {as_cause}",
    )
