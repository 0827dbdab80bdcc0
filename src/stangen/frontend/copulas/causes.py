"""What a copula's correlations may depend on, on their own row.

A row's scores are drawn from its correlations, so those cannot wait for a score. They can wait for
a margin's decision, which is independent of every score.
"""

from stangen.errors import Span, StangenError
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec


def deciding_margin(spec: Spec, pairs: list[str]) -> str | None:
    """The margin on whose decision the pairs' formulas depend, if there is one."""
    margins = [spec.outcome(name) for name in spec.copula]
    deciding: dict[str, Outcome] = {}
    for pair in pairs:
        span = spec.predictors[pair].span
        for column in spec.columns([ex.Linear(pair)], history=False):
            causes = _with_causes(spec, column)
            _refuse_scores(spec, column, causes, span)
            deciding |= {margin.name: margin for margin in margins if margin.decision in causes}
            _check_decisions(list(deciding.values()), span)
    return next(iter(deciding), None)


def _with_causes(spec: Spec, column: str) -> set[str]:
    """A column, and all that it follows from on its row. A decision does not follow its time."""
    found = {column}
    for _ in spec.outcomes:
        for outcome in spec.outcomes:
            if found & {*outcome.columns, *spec.marks(outcome)}:
                found |= {*spec.row_predictors(outcome)}
    return found


def _refuse_scores(spec: Spec, column: str, causes: set[str], span: Span) -> None:
    sources = [name for name in spec.copula if causes & {name, *spec.marks(spec.outcome(name))}]
    if sources:
        what = "is" if column in sources else f"follows from '{sources[0]}',"
        raise StangenError(
            f"This correlation depends on '{column}' on the same row, which {what} one of the "
            "copula's own outcomes. No joint distribution has such correlations.",
            span,
            "Use what is settled before the row's outcomes, such as the stimulus or "
            f"lag({column}). To let one outcome respond to another, put it in that outcome's "
            "formula.",
        )


def _check_decisions(margins: list[Outcome], span: Span) -> None:
    if len(margins) > 1:
        raise StangenError(
            f"The correlations depend on the decisions '{margins[0].decision}' and "
            f"'{margins[1].decision}', and they can depend on only one margin's.",
            span,
            "Leave one out of the formulas, or leave its outcome out of the copula.",
        )
    if margins and margins[0].can_be_missed:
        name, decision = margins[0].name, margins[0].decision
        raise StangenError(
            f"This correlation depends on '{decision}', which is unknown where '{name}' is "
            "censored, so those rows would have no correlations.",
            span,
            f"Leave '{decision}' out of the formula. Or remove the missed trials, and write "
            "trunc(ub=DEADLINE) in place of cens().",
        )
