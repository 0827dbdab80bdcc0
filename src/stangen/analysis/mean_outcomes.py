"""Which outcomes a mean draws anew, and what then cannot stay as it was recorded."""

from stangen.analysis.quantities import Quantity, history_of
from stangen.analysis.rows import PredictionRows
from stangen.analysis.scales import angle_of
from stangen.analysis.simulating import outcomes_to_draw
from stangen.errors import StangenError
from stangen.ir import expressions as ex
from stangen.ir.spec import Outcome, Spec


def free_history(rows: PredictionRows, quantity: Quantity, kept: list[str]) -> list[Outcome]:
    """The outcomes to simulate along the sequences: those that feed the states, or their causes."""
    spec = rows.compiled.spec
    outcomes = outcomes_to_draw(rows.compiled.with_table(), kept, asked=rows.rows)
    needed = _feeding(spec, outcomes, history_of(spec, quantity.roots))
    if not needed:
        return []
    if angle_of(rows.compiled.layout, quantity):
        raise StangenError(
            f"'{quantity.text}' is an angle, and free=True does not average those over histories.",
            fix="Ask about its sine and its cosine.",
        )
    for outcome in needed:
        if outcome.by and outcome.name in quantity.unknowns:
            raise StangenError(
                f"'{outcome.name}' is a mixture by {outcome.by.name}, so its history and its "
                "family would have to be drawn together, which free=True does not do for a mean.",
                fix='Average the draws of fit.predict(kind="response", free=True).',
            )
    return needed


def _feeding(spec: Spec, outcomes: list[Outcome], roots: list[ex.Expr]) -> list[Outcome]:
    """Those of the outcomes that the roots read, directly or through another."""
    read = {*spec.columns(roots)}
    found = [o for o in outcomes if read & {*o.columns, *_censoring_columns(spec, o)}]
    causes = [expr for outcome in found for expr in outcome.inputs]
    if {*spec.columns(causes)} <= read:
        return found
    return _feeding(spec, outcomes, [*roots, *causes])


def _censoring_columns(spec: Spec, outcome: Outcome) -> list[str]:
    return spec.columns([outcome.additions["cens"]]) if "cens" in outcome.additions else []


def refuse_drawn(quantity: Quantity, drawn: list[Outcome], names: list[str], by: list[str]) -> None:
    together = {column for outcome in quantity.unknowns.values() for column in outcome.columns}
    simulated = {column for outcome in drawn for column in outcome.columns}
    for name in (*names, *by):
        is_split = name in by and name in together | simulated
        if is_split or (name in together and name not in quantity.unknowns):
            raise StangenError(
                f"The model draws '{name}' together with {quantity.text}, so a mean cannot "
                "hold it, or split the rows by it.",
                fix=f'Compare its levels in simulated data: fit.check(by="{name}")',
            )
