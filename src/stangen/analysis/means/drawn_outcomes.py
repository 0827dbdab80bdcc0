"""Which outcomes a mean draws anew, and what then cannot stay as it was recorded.

A mean takes no evidence from the rows about an outcome that it averages over. So it can neither
read, nor split the rows by, anything that was recorded of that outcome.
"""

import math
from collections.abc import Collection
from dataclasses import replace

from stangen.analysis.means.options import MeanOptions
from stangen.analysis.options import as_list
from stangen.analysis.quantities import Quantity
from stangen.analysis.rows.interventions import refuse_rewritten_history
from stangen.analysis.rows.prediction_rows import PredictionRows
from stangen.analysis.rows.recorded_columns import vet_recorded
from stangen.analysis.scales import angle_of
from stangen.analysis.simulation.inputs import outcomes_to_draw
from stangen.binding.bound import Bound
from stangen.errors import StangenError, quoted
from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome, columns_of
from stangen.ir.spec import Spec
from stangen.ir.writing import label, written
from stangen.numeric.censoring import Censoring, why_no_limits
from stangen.tables.frames import to_table


def require_free_run(
    rows: PredictionRows, quantity: Quantity, moving: list[str], fixed: list[str]
) -> None:
    """Refuses what cannot be simulated with the `moving` columns set all along the sequences."""
    bound, spec, given = rows.fitted, rows.spec, rows.rows
    kept = [name for name in (*moving, *fixed) if name in given.columns and name not in rows.empty]
    steps = (expr for state in spec.states.values() for expr in state.steps)
    if not {*spec.columns(steps)} <= {*given.columns}:
        # The rows were read for other states, so only the fitted ones can show the feedback.
        given = replace(given, order=None)
    outcomes_to_draw(bound, kept, asked=given)
    refuse_rewritten_history(bound, quantity.run_roots, moving, fixed)
    if quantity.feeders and angle_of(rows.compiled.layout, quantity):
        raise StangenError(
            f"'{quantity.text}' is an angle, and free=True does not average those over histories.",
            fix="Ask about its sine and its cosine.",
        )
    for outcome in quantity.feeders:
        if outcome.by and {*outcome.columns} & {*quantity.unknowns}:
            raise StangenError(
                f"'{outcome.name}' is a mixture by {outcome.by.name}, so its history and its "
                "family would have to be drawn together, which free=True does not do for a mean.",
                fix='Average the draws of fit.predict(kind="response", free=True).',
            )


def require_modelled(spec: Spec, quantity: Quantity) -> None:
    """An average of the table would pass for a posterior that has no uncertainty."""
    is_estimated = any(
        isinstance(part, ex.Linear | ex.Estimate | ex.Belief) for part in spec.walk(quantity.roots)
    )
    if not (is_estimated or quantity.unknowns or quantity.feeders):
        is_fed = {*spec.columns(quantity.roots)} & {*spec.outcome_columns, *_marks(spec)}
        free = " For states that follow simulated outcomes, add free=True."
        raise StangenError(
            f"{quantity.text} holds no parameter and no outcome that is drawn, so the model says "
            "nothing of its mean.",
            fix="Ask about an outcome or a parameter. For the recorded values, use the table or "
            f"fit.evaluate().{free if is_fed and spec.reads_state(quantity.expr) else ''}",
        )


def _marks(spec: Spec) -> dict[str, Outcome]:
    return {name: outcome for outcome in spec.outcomes for name in sorted(spec.marks(outcome))}


def refuse_marks(bound: Bound, quantity: Quantity, given: Collection[str], *, free: bool) -> None:
    """A mean is of values before censoring, so it draws no column of cens()."""
    spec = bound.layout.spec
    read = spec.columns(quantity.roots, history=False)
    for name, outcome in _marks(spec).items():
        if name not in read or {name, *outcome.columns} & {*given}:
            continue
        if ex.Column(name) in ex.parts(quantity.expr):
            way = f'Ask about passing the limit: "{_past_limit(bound, outcome, ">")}"'
        elif free or outcome in _tied(spec, quantity):
            way = (
                f"Let the model use a definition in its place:\n  is_censored = "
                f'{_past_limit(bound, outcome, ">=")}\nOr keep it: fixed=["{name}"], without free='
            )
        else:
            continue
        raise StangenError(
            f"'{name}' records whether '{outcome.name}' was censored, and a mean does not draw it "
            "anew.",
            fix=way,
        )


def _past_limit(bound: Bound, outcome: Outcome, above: str) -> str:
    scope, y = bound.scope(), written(outcome.response)
    if why_no_limits(scope, outcome):
        return f"{y} {above} LIMIT"
    limits = Censoring.learn(scope, outcome)
    ends = {"<=": limits.floor, above: limits.deadline}
    tests = [f"{y} {sign} {label(end)}" for sign, end in ends.items() if math.isfinite(end)]
    return " or ".join(tests) or f"{y} {above} LIMIT"


def refuse_recorded_outcomes(
    spec: Spec, quantity: Quantity, options: MeanOptions, moving: Collection[str]
) -> None:
    """Refuses to take as given an outcome that the model ties to those that are averaged over."""
    together = columns_of(quantity.unknowns.values())
    tied = columns_of(_tied(spec, quantity)) - _untied_decisions(spec, quantity)
    read = spec.columns(quantity.roots, history=False)
    # In a free run, a column that only states read may be fixed to keep their history.
    fixed = [name for name in as_list(options.fixed) if name in read or not options.free]
    for name in (*moving, *options.split_by, *fixed):
        is_split = name in options.split_by and name in tied
        if is_split or (name in together and name not in quantity.unknowns):
            raise StangenError(
                f"The model draws '{name}' together with {quantity.text}, so a mean cannot "
                "hold it, or split the rows by it.",
                fix=f"Compare its levels in simulated data: {_check_by(quantity, name)}",
            )
    settled = {*together, *moving, *as_list(options.fixed)}
    for name in read:
        if name in tied and name not in settled:
            raise StangenError(
                f"{quantity.text} depends on '{name}' both in its formula and through the copula, "
                f"and a mean given the recorded '{name}' would miss the second.",
                fix=f"Let '{name}' follow the model, with free=True. Or set it, which cuts its tie "
                f'to the copula: at={{"{name}": ...}}, or fixed="{name}" for its recorded values. '
                f"To compare its recorded levels: {_check_by(quantity, name)}",
            )


def refuse_recorded_columns(
    rows: PredictionRows, quantity: Quantity, options: MeanOptions, moving: Collection[str]
) -> None:
    """Refuses a column that the table shows to follow from an outcome that is drawn or set."""
    spec = rows.spec
    settled = {*spec.identifiers, *spec.outcome_columns, *as_list(options.fixed)}
    read = spec.columns(quantity.roots, history=False)
    changed = [o for o in spec.outcomes if {*o.columns} & {*quantity.unknowns, *moving}]
    suspects = {name: changed for name in read if name not in moving}
    suspects |= {name: _tied(spec, quantity) for name in options.split_by if name not in read}
    for bound in _tables(rows, options):
        for name in (name for name in suspects if name not in settled):
            if source := _source_of(bound, name, suspects[name], free=bool(quantity.feeders)):
                raise _follows(quantity, name, source, is_read=name in read)


def _untied_decisions(spec: Spec, quantity: Quantity) -> set[str]:
    """A decision says nothing of any score, unless it follows from an outcome that is tied."""
    tied = _tied(spec, quantity)
    drawn = {outcome.name for outcome in (*quantity.unknowns.values(), *quantity.feeders)}
    return {
        outcome.decision
        for outcome in tied
        if outcome.decision and outcome.name in spec.copula and outcome.name not in drawn
        if not {*spec.row_predictors(outcome)} & columns_of(tied)
        if not (
            {*spec.columns(outcome.inputs)} & columns_of(quantity.feeders) or outcome.can_be_missed
        )
    }


def _tied(spec: Spec, quantity: Quantity) -> list[Outcome]:
    """The outcomes that are averaged over, their partners in a copula, and their consequences."""
    drawn = {outcome.name for outcome in (*quantity.unknowns.values(), *quantity.feeders)}
    if drawn & {*spec.copula}:
        drawn |= {*spec.copula}
    found: list[Outcome] = []
    for outcome in spec.outcomes:
        causes = {*spec.row_predictors(outcome)} & columns_of(found)
        learned = {*spec.columns(outcome.inputs)} & columns_of(quantity.feeders)
        if outcome.name in drawn or causes or learned:
            found.append(outcome)
    return found


def _tables(rows: PredictionRows, options: MeanOptions) -> list[Bound]:
    """The fitted table, and the given rows if they bring a column to split by."""
    bound = rows.fitted
    if options.data is None or {*options.split_by} <= bound.table.columns.keys():
        return [bound]
    return [bound, replace(bound, table=to_table(rows.frame), rows=rows.rows)]


def _source_of(bound: Bound, name: str, outcomes: list[Outcome], *, free: bool) -> str | None:
    """The outcomes' column that the named one follows from, if the table shows one."""
    for outcome in outcomes:
        mark = outcome.additions.get("cens")
        if mark and bound.layout.spec.columns([mark]) == [name]:
            return outcome.name
        for source in (column for column in outcome.columns if column in bound.table.columns):
            try:
                vet_recorded(bound, [ex.Column(name)], [source], (), free=free)
            except StangenError:
                # Its advice is for a check.
                return source
    return None


def _follows(quantity: Quantity, name: str, source: str, *, is_read: bool) -> StangenError:
    if is_read:
        way = (
            f"Define it in the model by an expression of {source}, or model it as part of the "
            f"task:\n  {name} ~ FAMILY(...)\nFor the recorded {source}, use fit.evaluate()."
        )
    else:
        way = (
            f"Split simulated data by {source}, or by an expression of it: "
            f"{_check_by(quantity, source)}"
        )
    return StangenError(
        f"In the table, '{name}' follows from '{source}', which the mean of {quantity.text} does "
        f"not take as recorded, while '{name}' would stay as it was.",
        fix=f'{way}\nIf it was settled beforehand, keep it: fixed=["{name}"], or --fixed {name}',
    )


def _check_by(quantity: Quantity, name: str) -> str:
    return f"fit.check({quoted(quantity.text)}, by={quoted(name)})"
