"""What an outcome that is scored once for each level may not depend on."""

from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.ir.writing import written


def check_per(spec: Spec) -> None:
    """As far as the text shows. The table shows which other columns change within a level."""
    for outcome in (outcome for outcome in spec.outcomes if outcome.per):
        assert outcome.per
        finer = [
            o for o in spec.outcomes if not (o.per and {*o.per.columns} <= {*outcome.per.columns})
        ]
        changing = {ex.Column(name) for other in finer for name in other.columns}
        for part in spec.walk(outcome.inputs, history=False):
            if isinstance(part, ex.Read | ex.Position) or part in changing:
                raise _changes_within(outcome, part)
    margins = [spec.outcome(name) for name in spec.copula]
    if len({margin.per for margin in margins}) > 1:
        odd = next(margin for margin in margins if margin.per)
        raise StangenError(
            "A copula's margin cannot have per() unless all of them have the same.",
            odd.span,
            f"Leave '{odd.name}' out of the copula; it can still share parameters with the others.",
        )


def _changes_within(outcome: Outcome, part: ex.Expr) -> StangenError:
    assert outcome.per
    return StangenError(
        f"'{outcome.name}' is scored once for each '{outcome.per.name}', but it depends on "
        f"{written(part)}, which changes from row to row.",
        part.span or outcome.span,
        f"Use parameters and columns that have one value for each '{outcome.per.name}'.",
    )
