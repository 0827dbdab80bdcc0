"""`lag(x)`: a value from the sequence's previous row."""

from collections.abc import Iterable, Iterator

from stangen.errors import Span, StangenError
from stangen.frontend.expressions.kinds import Kinds
from stangen.ir import expressions as ex
from stangen.ir.spec import Spec
from stangen.ir.writing import written


def lag_of(value: ex.Expr, start: ex.Expr | None, call: Span, kinds: Kinds) -> ex.Lag:
    if start and {kinds.of(value), kinds.of(start)} > {"text"} and kinds.of(value) != "unknown":
        fix = 'Start a lag of text at text, as in start="none", and one of numbers at a number.'
        raise StangenError("A lag and its start must be of one kind.", start.span, fix)
    for part in ex.parts(value, *filter(None, [start])):
        if isinstance(part, ex.Estimate):
            cause = f"{part.name} is the same on every row, so it has no lag."
            raise StangenError(cause, part.span, f"Keep it outside, as in {part.name}*lag(x).")
    name = f"lag({written(value)}{f',start={written(start)}' if start else ''})"
    return ex.Lag(name, (), value, start, span=call)


def check_lags(spec: Spec, roots: Iterable[ex.Expr], kinds: Kinds) -> None:
    def sources(expr: ex.Expr) -> list[ex.Expr]:
        return [expr.of] if isinstance(expr, ex.Lag) else spec.sources(expr)

    for outcome in spec.outcomes:
        if lag := next((p for p in ex.parts(outcome.response) if isinstance(p, ex.Lag)), None):
            raise StangenError(
                "A lag cannot stand on the left of '~'.",
                lag.span,
                "For the change from row to row, move it to the right:\n  y ~ offset(lag(y)) + x",
            )
    for lag in (part for part in spec.walk(roots) if isinstance(part, ex.Lag)):
        if lag in ex.reachable([lag.of], sources):
            raise StangenError(
                f"{written(lag.of)} depends on its own lag.",
                lag.span,
                "A value that follows from its own past is a state:\n  state NAME = START -> NEXT",
            )
        if not spec.is_lag_of_data(lag):
            kinds.require_number(lag.of)
        if lag.start is None and not spec.is_lag_of_data(lag) and lag.name in spec.states:
            raise StangenError(
                "A lag of a parameter or a state needs a value for each sequence's first row.",
                lag.span,
                f"Write lag({written(lag.of)}, start=0), or another value.",
            )


def namesake_errors(spec: Spec, roots: Iterable[ex.Expr]) -> Iterator[StangenError]:
    """For lag(x) beside lag(`x`), where x is also a definition or a parameter.

    Lags and scalings are kept under their text, which those two would share.
    """
    first: dict[str, set[ex.Expr]] = {}
    for part in spec.walk(roots):
        if isinstance(part, ex.Lag | ex.Standardized):
            inside = filter(None, [part.of, part.start] if isinstance(part, ex.Lag) else [part])
            names = {e for e in ex.parts(*inside) if e != part and not isinstance(e, ex.Call)}
            if first.setdefault(written(part), names) != names:
                yield StangenError(
                    f"{written(part)} is used both of a column and of something else that has "
                    "the column's name.",
                    part.span,
                    "Rename the definition, state or parameter.",
                )
