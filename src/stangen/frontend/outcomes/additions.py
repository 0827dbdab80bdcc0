"""An outcome's additions: trials, weights, censoring, truncation, se, dec, per, subset and rate."""

from stangen.errors import StangenError, listing
from stangen.frontend.expressions import coding
from stangen.frontend.expressions.building import Expressions
from stangen.frontend.formulas.bars import read_group
from stangen.frontend.outcomes import races
from stangen.frontend.outcomes.heads import Head
from stangen.frontend.outcomes.shares import read_total
from stangen.frontend.statements import literals
from stangen.frontend.statements.autocorrelation import ORDERS
from stangen.frontend.syntax import tree
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.family import Family
from stangen.library.families import FAMILIES

_EXAMPLES = {
    "trials": "trials(n)",
    "dec": "dec(response)",
    "weights": "weights(w)",
    "per": "per(subject)",
    "subset": "subset(included)",
    "rate": "rate(exposure)",
}


def read_additions(head: Head, expressions: Expressions, response: ex.Expr) -> dict[str, ex.Expr]:
    _check_allowed(head)

    found = {}
    if head.cbind and "trials" in head.parts[0].family.needs:
        found["trials"] = read_total(head.cbind, expressions, head.additions.get("trials"))
    for name, call in head.additions.items():
        if name in _EXAMPLES:
            literals.check_call(call, 1, 1, _EXAMPLES[name])
        if name in ("trials", "weights"):
            found[name] = expressions.data_number(call.arguments[0], f"{name}()")
        elif name == "dec":
            found[name] = _decision(head, expressions.data(call.arguments[0], "dec()"), expressions)
        elif name == "per":
            group = read_group(call.arguments[0], expressions)
            found[name] = ex.Once(head.name, group.columns, span=call.span)
        elif name == "subset":
            found[name] = _subset(call, expressions)
        elif name == "trunc":
            literals.check_call(call, 0, 2, "trunc(lb=0, ub=10)", ("lb", "ub"))
            for side, node in literals.by_name(call, ("lb", "ub")).items():
                found[side] = expressions.data_number(node, "trunc()")
        elif name == "cens":
            literals.check_call(call, 1, 2, "cens(censored) or cens(censored, upper)", ["y2"])
            kind, *upper = literals.by_name(call, ("x", "y2")).values()
            found[name] = coding.censoring(expressions.data(kind, "cens()"), expressions.kinds)
            if upper:
                is_interval = ex.call("==", found[name], ex.Number(2.0))
                end = expressions.data_number(upper[0], "cens()")
                found["cens_upper"] = ex.call("ifelse", is_interval, end, response)
    return found


def measurement_error(head: Head, expressions: Expressions) -> ex.Expr | None:
    """The standard error in `mi(se)`, if there is one."""
    call = head.additions.get("mi")
    if call is None or not call.children:
        return None
    literals.check_call(call, 0, int(not call.keywords), "mi() or mi(se)", ["sdy"])
    return expressions.data_number(call.children[0], "mi()")


def _subset(call: tree.Call, expressions: Expressions) -> ex.Expr:
    test = expressions.data_number(call.arguments[0], "subset()")
    for part in ex.parts(test):
        if isinstance(part, ex.Column) and part.name in expressions.names.outcome_columns:
            cause = f"subset() cannot depend on the outcome '{part.name}'."
            fix = "Leave this outcome's cell empty on the other rows. For a bound, use trunc()."
            raise StangenError(cause, part.span, fix)
    return ex.Subset("subset", (test,), span=call.span)


def exposure_of(head: Head, expressions: Expressions) -> ex.Expr | None:
    call = head.additions.get("rate")
    return expressions.data_number(call.arguments[0], "rate()") if call else None


def with_exposure(
    head: Head, expressions: Expressions, family: Family, arguments: dict[str, ex.Expr]
) -> dict[str, ex.Expr]:
    """A count over an exposure is the sum of that many counts of one unit each."""
    exposure = exposure_of(head, expressions)
    assert exposure
    offset = ex.call("log", exposure, span=head.additions["rate"].span)

    def times(value: ex.Expr) -> ex.Expr:
        log = algebra.argument_of("exp", value)
        return ex.call("exp", algebra.add(log, offset)) if log else ex.call("*", value, exposure)

    return {name: times(x) if name in family.per_exposure else x for name, x in arguments.items()}


def _decision(head: Head, value: ex.Expr, expressions: Expressions) -> ex.Expr:
    """If one racer stands for all the levels, `races.with_racers` numbers them."""
    if any("dec" in part.family.needs and not part.racers for part in head.parts):
        return coding.binary(value, expressions.kinds)
    level_lists = [part.level_list for part in head.parts if part.level_list]
    return races.coded(value, races.listed_levels(value, level_lists, expressions.kinds))


def known_error_only(head: Head) -> bool:
    """With se(), and unless it says sigma=true, there is no residual sigma to estimate."""
    if "se" not in head.additions:
        return False
    call = head.additions["se"]
    literals.check_call(call, 1, 1, "se(error) or se(error, sigma=true)", ["sigma"])
    return not ("sigma" in call.keywords and literals.truth(call.keywords["sigma"], "sigma"))


def with_known_error(head: Head, expressions: Expressions, sigma: ex.Expr | None) -> ex.Expr:
    error = expressions.data_number(head.additions["se"].arguments[0], "se()")
    if sigma is None:
        return error
    return ex.call("sqrt", algebra.add(ex.call("square", sigma), ex.call("square", error)))


def _takes(family: Family, addition: str) -> bool:
    optional = {"se": family.takes_se, "cens": family.has_cdf, "trunc": family.has_cdf}
    optional["thres"] = family.cutpoints == "levels"
    optional["rate"] = bool(family.per_exposure) and not family.formulas.log_share
    always = ("weights", "per", "mi", "subset", *ORDERS)
    return optional.get(addition, addition in always or addition in family.needs)


def _check_allowed(head: Head) -> None:
    families = [part.family for part in head.parts]
    if head.additions.keys() >= {"mi", "se"}:
        cause = "mi() does not go with se() on one outcome."
        raise StangenError(cause, head.additions["se"].span, "Give the error as mi(se).")
    for family in families:
        for need in family.needs:
            if need not in head.additions and not head.cbind:
                other = " For 0/1 outcomes, use bernoulli." if need == "trials" else ""
                raise StangenError(
                    f"The {family.name} family needs {need}().",
                    head.statement.targets[0].span,
                    f"Add {_EXAMPLES[need]} after the bar.{other}",
                )
    for name, call in head.additions.items():
        able = [family.name for family in FAMILIES.values() if _takes(family, name)]
        able += ["race"] if name == "dec" else []
        unable = [part for part in head.parts if not _takes(part.family, name)]
        # A contaminant beside a diffusion process guesses at the decision.
        if unable and not (name == "dec" and len(unable) < len(families)):
            cause = f"The {unable[0].family.name} family does not take {name}()."
            fix = f"It goes with {listing(able, most=5)}."
            if name in ("cens", "trunc") and unable[0].custom:
                cause, fix = f"custom() does not take {name}() without a CDF.", "Give it as cdf=."
            raise StangenError(cause, call.span, fix)
        if head.cbind and name == "cens":
            fix = "Write the successes alone, with their total: k | trials(n) + cens(...)"
            raise StangenError("cbind() does not take cens().", call.span, fix)
        if head.by and name in ("cens", "trunc", "weights"):
            cause = f"A mixture by group does not take {name}()."
            raise StangenError(cause, call.span, "Leave out one of them.")
        if name in ("cens", "trunc") and families[0].support.kind in ("binary", "ordinal"):
            cause = f"The {families[0].name} family does not take {name}()."
            raise StangenError(cause, call.span, "It goes with continuous outcomes and counts.")
    if head.decision is not None and not isinstance(head.decision, tree.Name):
        raise StangenError("dec() takes a column.", head.decision.span, "Write dec(response).")
