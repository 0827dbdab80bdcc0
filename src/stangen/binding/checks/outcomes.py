"""Checks an outcome's values, and those of its additions, against its family."""

from dataclasses import replace

import numpy as np

from stangen.binding.bound import Bound
from stangen.binding.checks.cbind import check_columns, refuse_ruled_out
from stangen.binding.checks.densities import check_ends
from stangen.binding.checks.expressions import refuse_values
from stangen.binding.checks.floors import check_floor
from stangen.binding.checks.offers import check_offers
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.outcomes import EXACT, INTERVAL, LEFT, RIGHT, Component, Outcome
from stangen.ir.writing import label, written
from stangen.library.families import families_for
from stangen.numeric.column_margins import column_margin
from stangen.numeric.scope import Scope
from stangen.numeric.states import TableScope

_LARGEST_COUNT = 2**31 - 1


def check_outcome(bound: Bound, outcome: Outcome) -> None:
    scope, used = bound.scope(), bound.counted[outcome.name]
    check_values(scope, outcome, used)
    refuse_negative_exposure(scope, outcome, used)
    if subset := outcome.additions.get("subset"):
        _check_subset(scope, subset.children[0])
    if outcome.response.dims:
        refuse_ruled_out(scope, outcome, bound.weights(outcome) > 0)
    if "cens" in outcome.additions:
        _check_direction(bound, outcome)
        _check_empty_marks(scope, outcome, used)
    for component in outcome.components:
        _check_arguments(scope, outcome, component, used)
        for part in component.parts:
            _check_order(scope, outcome, part, used)
        check_floor(bound, outcome, component)
        if component.family.written:
            check_ends(bound, outcome, component)
    if outcome.by:
        _check_group_weights(bound, outcome)
    _refuse_unmodelled(bound, outcome)
    _refuse_outside_levels(bound, outcome)


def _check_subset(scope: Scope, test: ex.Expr) -> None:
    values = scope.by_row(test)
    if (bad := ~np.isnan(values) & ~np.isin(values, (0, 1))).any():
        fix = f"Say which value counts as true: subset({written(test)} == {label(values[bad][0])})"
        refuse_values(bad, values, "subset() is neither true nor false", test.span, fix)


def refuse_negative_exposure(scope: Scope, outcome: Outcome, used: Array | bool = True) -> None:
    exposure = outcome.exposure
    if exposure and {*scope.spec.columns([exposure])} <= {*scope.rows.columns}:
        values, what = scope.by_row(exposure), f"The exposure of '{outcome.name}' is negative"
        refuse_values(
            used & (values < 0), values, what, exposure.span, "Correct or empty those cells."
        )


def check_values(scope: Scope, outcome: Outcome, used: Array) -> None:
    if outcome.cbind:
        check_columns(scope, outcome, used)
        outcome = column_margin(outcome, outcome.cbind[0])
    y, name, span = scope.by_row(outcome.response), written(outcome.response), outcome.span
    added = {key: scope.by_row(expr) for key, expr in outcome.additions.items()}
    support = outcome.family.support
    if outcome.among:
        where = outcome.additions.get("dec", outcome.response).span
        check_offers(scope, outcome.among, ex.Column(outcome.decision or outcome.name, span=where))
    if outcome.can_be_missed:
        _check_missed(scope, outcome, used)
    if support.kind not in ("ordinal", "nominal"):
        holds = np.any([c.family.support.holds(y) for c in outcome.components], axis=0)
        # A value that is only known to lie above y may have y at the very edge of the support.
        holds |= (added.get("cens", 0) > 0) & (y == support.lower)
        if (used & ~holds).any():
            fits = listing(families_for(y[used])[:3], last="or")
            what = f"The {outcome.family.name} family needs {support.words}, unlike {name}"
            fix = f"Correct those rows, or use {fits}."
            if np.isin(y[used & ~holds], (0, -1, -9, -99, -999, -9999)).all():
                fix += " If they mark missed trials, list the code in missing= (--missing)."
            refuse_values(used & ~holds, y, what, span, fix)
    if support.is_discrete:
        what = f"{name} is too large for a count"
        refuse_values(used & (y > _LARGEST_COUNT), y, what, span, "Use lognormal or gamma.")
    if "trials" in added:
        n, trials = added["trials"], outcome.additions["trials"]
        bad = used & ((n < 0) | (n != np.floor(n)) | (n > _LARGEST_COUNT))
        refuse_values(bad, n, "trials() is not a count", trials.span, "Give whole numbers.")
        what = f"{name} is above the number of trials, {written(trials)},"
        refuse_values(
            used & (y > n), y, what, span, "trials() is the total: successes plus failures."
        )
    if "weights" in added:
        weights, where = added["weights"], outcome.additions["weights"].span
        refuse_values(
            used & (weights < 0), weights, "A weight is negative", where, "Use 0 or more."
        )
    if "dec" in added:
        codes = range(len(outcome.decision_levels))
        is_decided = used & ~np.isnan(added["dec"])
        bad, where = is_decided & ~np.isin(added["dec"], codes), outcome.additions["dec"].span
        refuse_values(bad, added["dec"], "dec() is not 0 or 1", where, "Code the upper boundary 1.")
    lower, upper = added.get("lb", -np.inf), added.get("ub", np.inf)
    what = f"{name} is outside its truncation bounds"
    refuse_values(
        used & ((y < lower) | (y > upper)), y, what, span, "Remove those rows, or use cens()."
    )
    if "cens" in added:
        _check_censoring(outcome, y, added, used)


def _check_censoring(outcome: Outcome, y: Array, added: dict[str, Array], used: Array) -> None:
    """`added` has the values of the outcome's additions."""
    lower, upper = added.get("lb", -np.inf), added.get("ub", np.inf)
    name = written(outcome.response)
    kind, where = added["cens"], outcome.additions["cens"].span
    bad = used & ~np.isin(kind, (LEFT, EXACT, RIGHT, INTERVAL))
    refuse_values(bad, kind, "cens() is not -1, 0, 1 or 2", where, "Recode it.")
    what = "Interval censoring needs an upper end above the outcome, and lacks one"
    bad = used & (kind == INTERVAL) & ~(added.get("cens_upper", y) > y)
    refuse_values(bad, y, what, where, "Give it as the second argument: cens(censored, upper)")
    supports = outcome.supports
    has_mass = np.any([own.is_discrete | np.isin(y, own.atoms) for own in supports], axis=0)
    bad = used & (((kind > EXACT) & (y == upper)) | ((kind == LEFT) & (y == lower) & ~has_mass))
    what = f"{name} is censored at its truncation bound, past which no value can lie,"
    fix = "If the rows past that limit are kept, use cens() alone; if removed, trunc() alone."
    refuse_values(bad, y, what, where, fix)


def _check_empty_marks(scope: Scope, outcome: Outcome, used: Array) -> None:
    """A column that marks only the censored rows would leave the fit with no others."""
    mark = outcome.additions["cens"]
    kind, is_recorded = scope.by_row(mark), ~np.isnan(scope.by_row(outcome.response))
    empty, kinds = np.flatnonzero(np.isnan(kind) & is_recorded), np.unique(kind[used])
    if empty.size and kinds.size == 1 and kinds[0] != 0:
        name = scope.spec.columns([mark])[0]
        none = "none" if isinstance(mark, ex.Coded) else 0
        raise StangenError(
            f"'{name}' is empty on {row_listing(empty)}, which would be dropped, and marks every "
            "other row as censored.",
            mark.span,
            f"If empty means not censored, say so:\n"
            f"  data[{name!r}] = data[{name!r}].fillna({none!r})",
        )


def _check_missed(scope: Scope, outcome: Outcome, used: Array) -> None:
    """A censored row has its limit for a time, and no decision."""
    kind, decision = outcome.additions["cens"], outcome.additions["dec"]
    time = scope.by_row(outcome.response)
    is_censored, is_late = (np.isin(scope.by_row(kind), kinds) for kinds in ((-1, 1, 2), 1))
    if (timeless := np.flatnonzero((is_censored & np.isnan(time)) | (is_late & (time <= 0)))).size:
        name = outcome.name
        raise StangenError(
            f"'{name}' is censored on {row_listing(timeless)}, but has no time there. How likely "
            "a miss is depends on the deadline.",
            kind.span,
            f"Put the deadline in '{name}' on those rows. For empty cells and a deadline of 2:\n"
            f"  data[{name!r}] = data[{name!r}].fillna(2.0)",
        )
    if (decided := np.flatnonzero(used & is_censored & ~np.isnan(scope.by_row(decision)))).size:
        raise StangenError(
            f"'{outcome.name}' is censored on {row_listing(decided)}, where '{outcome.decision}' "
            "has a value. A censored time is scored over all decisions, so that value would be "
            "ignored.",
            decision.span,
            f"Leave '{outcome.decision}' empty on those rows. If a late response was timed, give "
            "its time and do not mark it as censored.",
        )


def _check_direction(bound: Bound, outcome: Outcome) -> None:
    """Past a deadline, rt is censored on the right, and 1/rt on the left."""
    scope, x = bound.scope(), bound.rows.columns[outcome.name]
    columns = {**bound.rows.columns, outcome.name: x + 1e-6 * (np.abs(x) + 1e-6)}
    raised = TableScope(bound.layout, replace(bound.rows, columns=columns, settled={}), {})
    falls = raised.by_row(outcome.response) < scope.by_row(outcome.response)
    is_one_sided = np.abs(scope.by_row(outcome.additions["cens"])) == 1
    if (bound.counted[outcome.name] & is_one_sided & falls).any():
        name = written(outcome.response)
        raise StangenError(
            f"{name} falls as {outcome.name} rises, so left and right censoring could be meant "
            "of either.",
            outcome.span,
            f"Model -({name}), which has the sides of {outcome.name}; or put {name} in a column.",
        )


def _check_arguments(scope: Scope, outcome: Outcome, component: Component, used: Array) -> None:
    """Arguments that the data alone settles, such as se() or a uniform's ends."""
    for parameter in component.family.parameters:
        expr = component.arguments[parameter.name]
        if expr.dims or scope.spec.needs_parameter(expr):
            continue
        values = scope.by_row(expr)
        bad = (values < parameter.lower) | (values > parameter.upper)
        if parameter.upper > 1 and not parameter.below_outcome and parameter.fixed != 0:
            bad |= values == parameter.lower
        fix = f"It lies between {label(parameter.lower)} and {label(parameter.upper)}."
        what = f"The {parameter.meaning} of '{outcome.name}' is out of range"
        refuse_values(used & bad, values, what, expr.span, fix)
        if parameter.below_outcome and outcome.is_plain:
            y = scope.by_row(outcome.response)
            what = f"'{outcome.name}' is not above its {parameter.meaning}"
            is_under = y < values if component.family.is_closed("lower") else y <= values
            refuse_values(used & is_under, y, what, expr.span, "Lower it, or remove those rows.")


def _check_order(scope: Scope, outcome: Outcome, component: Component, used: Array) -> None:
    for parameter in (p for p in component.family.parameters if p.below):
        low, high = component.arguments[parameter.name], component.arguments[parameter.below or ""]
        if not (low.dims or high.dims or scope.spec.needs_parameter(low, high)):
            values = scope.by_row(low)
            what = f"The {parameter.meaning} of '{outcome.name}' is not below its {parameter.below}"
            refuse_values(
                used & (values >= scope.by_row(high)), values, what, low.span, "Lower it."
            )


def _check_group_weights(bound: Bound, outcome: Outcome) -> None:
    assert outcome.by
    used = bound.counted[outcome.name]
    group = bound.rows.groups[outcome.by][used]
    _, first, unit = np.unique(group, return_index=True, return_inverse=True)
    weights = [component.weight for component in outcome.components if component.weight]
    for part in bound.layout.spec.walk(weights, history=False):
        varies = isinstance(part, ex.Read | ex.Position)
        if isinstance(part, ex.Column):
            values = bound.rows.columns[part.name][0, used]
            varies = bool((values != values[first][unit]).any())
        if varies:
            raise StangenError(
                f"A mixture by '{outcome.by.name}' has one weight for each level, but the weight "
                f"depends on {written(part)}, which changes within a level.",
                part.span or outcome.span,
                "Leave that out of the weight, or mix by row.",
            )


def _refuse_unmodelled(bound: Bound, reader: Outcome) -> None:
    """Under `mi(se)`, a measurement must never stand in for a true value that has no model."""
    spec = bound.layout.spec
    read = {*spec.walk(reader.needs, history=False)}
    for outcome in spec.scored:
        latent, slots = outcome.latent, bound.rows.slots.get(outcome.name)
        if not (latent and slots and outcome.error and latent in read):
            continue
        lacks_model = ~bound.scope().known_rows(outcome.inputs) & ~np.isnan(slots.recorded)
        if (bad := lacks_model & bound.counted[reader.name]).any():
            raise StangenError(
                f"'{reader.name}' uses {written(latent)} on {row_listing(np.flatnonzero(bad))}, "
                f"where a predictor of '{outcome.name}' is missing, so it has no true value.",
                latent.span,
                "Estimate that predictor with mi() too, or remove those rows.",
            )


def _refuse_outside_levels(bound: Bound, outcome: Outcome) -> None:
    """A level that is seen only outside the `subset()` must not get parameters unnoticed."""
    subset, scope = outcome.additions.get("subset"), bound.scope()
    if not (subset and outcome.learns_levels) or bound.table.columns[outcome.name].declared:
        return
    y, is_inside = scope.by_row(ex.Column(outcome.name)), scope.known_rows([subset])
    is_inside = is_inside & ~np.isnan(y)
    is_new = ~np.isnan(y) & ~np.isin(y, y[is_inside])
    if outcome.family.support.kind == "nominal":
        own = (p for p in bound.layout.spec.predictors.values() if p.outcome == outcome.name)
        if outcome.among or not any(p.is_outcome and p.terms for p in own):
            return
    else:
        if (np.diff(np.array(outcome.levels)) == 1).all():
            # A rating that nobody gave is on the scale anyway.
            is_new &= (y < min(y[is_inside].min(), 1)) | (y > y[is_inside].max())
        if groups := outcome.components[0].cutpoint_groups:
            group = scope.by_row(groups.group)
            for own_rows in (group == g for g in np.unique(group[is_inside])):
                is_new |= own_rows & (y > y[own_rows & is_inside].max(initial=-np.inf))
    if is_new.any():
        found = listing(map(label, bound.rows.levels_of(np.unique(y[is_new]))))
        where = " of a group" if outcome.components[0].cutpoint_groups else ""
        raise StangenError(
            f"'{outcome.name}' is {found} only outside its subset(){where}, and would get "
            "parameters for that which no fitted row informs.",
            subset.span,
            f"Leave '{outcome.name}' empty on the other rows. To keep every level, make the column "
            "a categorical.",
        )
