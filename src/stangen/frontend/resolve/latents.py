"""`mi()` and `me()`: refuses them where an estimated true value has no place."""

from collections.abc import Iterable

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.latents import Latent
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import column_text, written
from stangen.library.terms.uncertain import Uncertain

_SPELLINGS = {"lb": "trunc", "ub": "trunc"}


def check_latents(spec: Spec, roots: Iterable[ex.Expr]) -> None:
    """The roots may be a question's, which can ask only for the true values that were fitted."""
    for outcome in spec.outcomes:
        if outcome.latent:
            _check_outcome(spec, outcome)
    parts = list(spec.walk(roots))
    latents = [part for part in parts if isinstance(part, Latent)]
    for latent in latents:
        _check_use(spec, latent)
    for what, exprs in _settled_by_data(spec, parts) if latents else ():
        for latent in (part for part in spec.walk(exprs) if isinstance(part, Latent)):
            raise StangenError(
                f"{written(latent)} is estimated, so it cannot be part of {what}.",
                latent.span,
                "Use it as a term, in an interaction or in arithmetic, as in "
                f"I({written(latent)}^2).",
            )


def _settled_by_data(spec: Spec, parts: list[ex.Expr]) -> Iterable[tuple[str, Iterable[ex.Expr]]]:
    for outcome in spec.outcomes:
        own = [outcome.response, *outcome.additions.values(), *filter(None, [outcome.error])]
        yield f"the left of '{outcome.name}'", own
        yield "among=", outcome.among.filled if outcome.among else ()
        if outcome.is_task or outcome.per:
            kind = "a task, which is never scored" if outcome.is_task else "an outcome with per()"
            yield kind, outcome.inputs
        if outcome.by:
            yield "the weights of a mixture by group", outcome.mixing[0]
    for name in spec.predictors:
        yield "the weights of mm()", spec.member_weights(name)
        for factor in (factor for term in spec.all_terms(name) for factor in term):
            if not isinstance(factor, Uncertain):
                yield f"the term {factor.name}", [factor.expr]
    for part in parts:
        if isinstance(part, ex.Lag):
            yield "a lag", [part]
        elif isinstance(part, ex.Standardized | ex.Coded):
            yield written(part), part.arguments
        elif isinstance(part, ex.Read | ex.Chosen):
            yield "an index", part.arguments if isinstance(part, ex.Read) else part.arguments[:1]
        elif isinstance(part, Latent) and part.error:
            yield "a standard error", [part.error]


def _check_use(spec: Spec, latent: Latent) -> None:
    name = column_text(latent.column)
    is_outcome = latent.column in spec.outcome_columns
    if latent.is_outcome and latent not in spec.latents:
        raise StangenError(
            f"mi({name}) needs a model for the missing values of '{latent.column}'.",
            latent.span,
            "Add + mi() after its family."
            if is_outcome
            else f"Add a line such as:\n  {name} | gaussian + mi() ~ 1",
        )
    if is_outcome and not latent.is_outcome:
        cause = f"'{latent.column}' is an outcome, and me() would give it a second distribution."
        fix = f"Add mi(se) after its family, and write mi({name}) here."
        raise StangenError(cause, latent.span, fix)
    first = next((own for own in spec.latents if own.column == latent.column), None)
    if latent != first:
        cause = f"No outcome uses {written(latent)}."
        if first:
            cause = f"'{latent.column}' has one true value, which is {written(first)}."
        raise StangenError(cause, latent.span, "Write me() alike wherever it is used.")
    if latent.is_outcome and latent in spec.walk(spec.remembered):
        outcome = spec.outcome(latent.column)
        if outcome.error or latent in spec.walk(outcome.inputs):
            kind = "has an error" if outcome.error else "depends on its own past"
            cause = f"'{latent.column}' {kind}, so no state can learn from mi({name})."
            raise StangenError(cause, latent.span, f"Let the state learn from {name} as recorded.")


def _check_outcome(spec: Spec, outcome: Outcome) -> None:
    for family in (component.family for component in outcome.components):
        is_shifted = any(parameter.below_outcome for parameter in family.parameters)
        support = family.support
        if support.is_discrete or support.atoms or is_shifted or family.written or outcome.cbind:
            raise StangenError(
                f"The {family.name} family does not take mi().",
                outcome.span,
                "It goes with a built-in continuous family that has no point mass and no "
                "non-decision time. Without it, rows with a missing value are dropped and counted.",
            )
    if not isinstance(outcome.response, ex.Column):
        cause = f"mi() needs a plain column on the left, and this is {written(outcome.response)}."
        fix = "Compute it as a column of the data. For a log, use the lognormal family."
        raise StangenError(cause, outcome.span, fix)
    others = [f"{_SPELLINGS.get(key, key)}()" for key in outcome.additions]
    others += ["copula()"] if outcome.name in spec.copula else []
    others += ["a Markov mixture"] if outcome.chain else []
    others += ["a mixture by group"] if outcome.by else []
    if others:
        cause = f"mi() does not go with {others[0]} on one outcome."
        raise StangenError(cause, outcome.span, "Leave out one of them.")
