"""Checks of an outcome's additions, which the program makes since it may be given any table."""

from stangen.errors import listing
from stangen.ir import algebra, limits
from stangen.ir import expressions as ex
from stangen.ir.margins import MarginRows, as_number, both
from stangen.ir.outcomes import Outcome
from stangen.ir.spec import Spec
from stangen.stan.inputs import all_of, any_of, needs_data
from stangen.stan.lowering import Lowering
from stangen.stan.textbook import subsets
from stangen.stan.tree import If, Reject

_CENSORING = {-1: "left-censored", 0: "observed", 1: "right-censored", 2: "interval-censored"}


def check(data: Lowering, outcome: Outcome) -> None:
    """Stops at a row that the likelihood would leave out, or score wrongly."""
    y, added, name = outcome.response, outcome.additions, outcome.name

    def require(holds: ex.Expr | None, hint: str, message: str) -> None:
        if holds:
            test = all_of(subsets.is_scored(data.inputs, outcome), ex.call("not", holds))
            assert test
            _reject_any(data, test, f"{name}_{hint}", message)

    if outcome.can_be_missed and not data.inputs.plan.bound:
        _refuse_use_of_decision(data.spec, outcome)
    if kind := added.get("cens"):
        codes = range(-1, 3 if "cens_upper" in added else 2)
        coding = ", ".join(f"{code} if {_CENSORING[code]}" for code in codes)
        if not _declare_codes(data, kind, f"for {name}: {coding}", codes):
            is_known = any_of(ex.call("==", kind, ex.Number(code)) for code in codes)
            choices = listing(map(str, codes), last="or")
            require(is_known, "is_miscoded", f"cens() must be {choices}.")
        if end := added.get("cens_upper"):
            has_end = ex.call("or", ex.call("!=", kind, ex.Number(2)), ex.call(">", end, y))
            require(has_end, "lacks_end", "An interval needs an upper end above the outcome.")
    total = added.get("trials", ex.Number(1.0))
    if outcome.cbind and not isinstance(total, ex.Total):
        if isinstance(total, ex.Column):  # so that it is declared as the integers that it is
            data.inputs.observed(
                total, "trials", "number of trials", data.inputs.everything, bounds="<lower=0>"
            )
        gap = algebra.subtract(algebra.add(*map(ex.Column, outcome.cbind)), total)
        adds_up = ex.call("<=", ex.call("abs", gap), ex.Number(limits.SUM_ERROR))
        whole = "trials()" if "trials" in added else "1"
        require(adds_up, "is_off", f"The outcome's columns must add up to {whole}.")
    sides = {"lb": ">=", "ub": "<="}
    inside = all_of(*(ex.call(sides[side], y, added[side]) for side in sides if side in added))
    require(inside, "is_outside", "An outcome is outside its truncation bounds.")
    if (weights := added.get("weights")) and not isinstance(weights, ex.Number):
        require(
            ex.call(">=", weights, ex.Number(0)), "has_bad_weight", "Weights must be 0 or more."
        )
    if weights and data.spec.copula[-1:] == (name,):
        _check_latent_rows(data, weights)


def _reject_any(data: Lowering, is_faulty: ex.Expr, hint: str, message: str) -> None:
    faults = data.argument(ex.Defined(hint, (is_faulty,)), hint, data.inputs.everything)
    data.lines.append(If(f"sum({faults}) > 0", [Reject(message)]))


def _check_latent_rows(data: Lowering, weights: ex.Expr) -> None:
    """A weight would fall on an integrand of latent uniforms, and not on its integral."""
    inputs, margins = data.inputs, [*map(data.spec.outcome, data.spec.copula)]
    each = (both(MarginRows(o).is_interval, subsets.is_scored(inputs, o) or True) for o in margins)
    if len(intervals := [as_number(test) for test in each if test]) > 2:
        has_latent = ex.call(">", algebra.add(*intervals), ex.Number(2.0))
        test = both(has_latent, *(ex.call("!=", weights, ex.Number(w)) for w in (0.0, 1.0)))
        message = "A row with more than two discrete or censored values cannot be weighted."
        _reject_any(data, as_number(test), "cannot_be_weighted", message)


def _refuse_use_of_decision(spec: Spec, outcome: Outcome) -> None:
    """A program without data has no empty cells, so a missed trial would pass for a decision."""
    if outcome.decision in spec.predicting_columns(spec.scored):
        raise needs_data(
            f"The model uses '{outcome.decision}', which is empty on a missed trial, and a program "
            "with empty cells needs data.",
            outcome.additions["dec"].span,
        )


def _declare_codes(data: Lowering, kind: ex.Expr, meaning: str, codes: range) -> bool:
    """Whether the data block can bound them: they are a column that is not yet declared."""
    inputs = data.inputs
    if not isinstance(kind, ex.Column) or kind in inputs.integers or kind in inputs.vectors:
        return False
    if inputs.plan.bound and not set(inputs.values(kind)) <= set(codes):
        inputs.vector(kind, kind.name, meaning)  # a row that is not scored has another code
        return False
    inputs.as_given(kind, kind.name, meaning, f"<lower={codes[0]}, upper={codes[-1]}>")
    return True
