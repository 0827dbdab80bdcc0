"""Checks before sampling. Each names the columns and the rows at fault."""

from collections.abc import Mapping

import numpy as np

from stangen.binding.learning import Bound
from stangen.binding.outcome_checks import check_outcome
from stangen.binding.repeats import refuse_repeated_values, require_one_value
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Predictor, WrittenPrior
from stangen.ir.terms import Term
from stangen.ir.writing import label, target_text, written
from stangen.library.functions import FUNCTIONS
from stangen.numeric.scope import Scope

_COLLINEAR = 1e-10
"""The share of a column's variance below which the columns before it are said to explain it."""


def check(bound: Bound) -> None:
    for outcome in bound.layout.spec.outcomes:
        require_one_value(bound, outcome)
    if bound.lacking:
        return
    spec, scope = bound.layout.spec, bound.scope()
    for state in spec.states.values():
        if state.own in spec.walk(spec.likelihood) and bound.rows.order:
            is_first = bound.rows.order.position == 1
            refuse_undefined(scope, state.start, is_first & scope.known_rows([state.start]))
            for expr in state.steps:
                refuse_undefined(scope, expr, scope.known_rows(state.steps))
    for outcome in spec.scored:
        for expr in outcome.needs:
            refuse_undefined(scope, expr, bound.counted[outcome.name])
        for expr in outcome.inputs if outcome.latent else ():
            refuse_undefined(scope, expr, bound.modelled(outcome))
        for expr in (moves := outcome.chain.inputs if outcome.chain else ()):
            refuse_undefined(scope, expr, scope.known_rows(moves))
        check_outcome(bound, outcome)
        refuse_repeated_values(bound, outcome)


def check_designs(bound: Bound, priors: Mapping[str, WrittenPrior]) -> None:
    kinds = {name: own.prior.distribution for name, own in priors.items()}
    for predictor in () if bound.lacking else bound.layout.spec.predictors.values():
        _check_design(bound, predictor, kinds)


def refuse_undefined(scope: Scope, root: ex.Expr, rows: Array) -> None:
    """Finds the innermost part that is not finite on one of the rows, where it is evaluated.

    Parts that need a parameter are passed over, unless the scope has values for them.
    """
    spec, seen = scope.spec, set()

    def visit(expr: ex.Expr, rows: Array) -> None:
        key = (expr, rows.tobytes())
        if key in seen or not rows.any():
            return
        seen.add(key)
        is_open = not scope.values and spec.needs_parameter(expr)
        bad = rows if is_open else rows & ~_all_draws(np.isfinite(scope.value(expr)), scope.size)
        if isinstance(expr, ex.Call) and expr.name == "ifelse":
            test, yes, no = expr.arguments
            visit(test, bad)
            if scope.values or not spec.needs_parameter(test):
                taken = _all_draws(scope.value(test) != 0, scope.size)
                visit(yes, bad & taken)
                visit(no, bad & ~taken)
            return
        for source in spec.sources(expr):
            # An entry that a row does not read may be empty there.
            visit(source, bad & scope.known_rows([source]) if isinstance(expr, ex.Chosen) else bad)
        if not is_open and bad.any() and isinstance(expr, ex.Call) and expr.span:
            raise _undefined(scope, expr, np.flatnonzero(bad))

    visit(root, rows)


def _all_draws(truths: Array, size: int) -> Array:
    return np.broadcast_to(truths.reshape(-1, truths.shape[-1]).all(axis=0), (size,))


def _undefined(scope: Scope, call: ex.Call, rows: Array) -> StangenError:
    values = [
        f"{written(argument)} is {label(float(f'{value:.6g}'))}"
        for argument in call.arguments
        if not isinstance(argument, ex.Number)
        for value in np.broadcast_to(scope.value(argument), (1, 1, scope.size))[0, 0, rows[:1]]
        if not argument.dims
    ]
    domain = FUNCTIONS[call.name].domain
    fix = f"It needs {domain}. " if domain else ""
    return StangenError(
        f"{written(call)} is not a finite number on {row_listing(rows)}"
        + (f": on the first, {listing(values)}." if values else "."),
        call.span,
        fix + "Correct the data, or keep the value in range with clip() or ifelse().",
    )


def _are_explained(gram: Array) -> Array:
    """Whether the columns before each one explain it, from their correlations."""
    left_over = np.diag(np.linalg.cholesky(gram + 1e-12 * np.eye(len(gram)))) ** 2
    return np.asarray(left_over < _COLLINEAR * (1 + len(gram)))


def _within_groups(
    design: Array, places: Array, labels: list[tuple[str, Term]], group: ex.Expr, is_written: Array
) -> Array:
    """What is left of the centered columns when each group has cutpoints of its own."""
    left = design.copy()
    for place in np.unique(places[~np.isnan(places)]):
        left[places == place] -= design[places == place].mean(axis=0)
    are_flat = np.linalg.norm(left, axis=0) <= 1e-10 * np.linalg.norm(design, axis=0)
    left[:, are_flat] = 0.0
    if (are_lost := are_flat & ~is_written).any():
        column, term = labels[int(are_lost.argmax())]
        raise StangenError(
            f"'{column}' does not vary within {written(group)}, so its effect cannot be told from "
            "that group's cutpoints.",
            term[-1].expr.span,
            "Leave it out: the cutpoints hold all that differs between the groups.",
        )
    return left


def _check_design(bound: Bound, predictor: Predictor, priors: Mapping[str, str]) -> None:
    """A column that the others explain is estimated from its prior alone, so that must be written.

    `priors` holds the distributions of those that are.
    """
    name, spec, scope = predictor.name, bound.layout.spec, bound.scope()
    owner = spec.outcome(predictor.outcome) if predictor.is_outcome and predictor.outcome else None
    # Category-specific effects are added to the outcome's others.
    is_specific = owner and name in owner.components[0].specific
    summed = (
        [spec.predictors[f"mu[{predictor.outcome}]"], predictor] if is_specific else [predictor]
    )
    named = [(p.name, t) for p in summed for t in p.terms if t and bound.layout.width(p.name, t)]
    if not (terms := [term for _, term in named]):
        return
    used = bound.users(ex.Linear(name)) & scope.known_rows([ex.Linear(name)])
    design = np.hstack([scope.design(*each)[used] for each in named])
    is_finite = np.isfinite(design).all(axis=1)
    design = design[is_finite]
    labels = [(c, term) for own, term in named for c in bound.layout.column_labels(own, term)]
    names = [own for each in named for own in bound.layout.coefficients[each]]
    is_written = np.array([priors.get(own, "flat") != "flat" for own in names])
    size = np.abs(design).max(axis=0)
    if () in predictor.terms or (owner and owner.family.cutpoints == "levels"):
        design -= design.mean(axis=0)
    elif cells := next((term for term in terms if all(f.every_level for f in term)), None):
        # One coefficient for each level spans the intercept too.
        is_other = np.array([term != cells for _, term in labels])
        design[:, is_other] -= design[:, is_other].mean(axis=0)
    norms = np.sqrt(np.einsum("nk,nk->k", design, design))
    are_flat = norms <= 1e-13 * size * len(design) ** 0.5
    for place in np.flatnonzero(are_flat).tolist():
        column, term = labels[place]
        if isinstance(algebra.unnamed(term[-1].expr), ex.Number):
            raise StangenError(
                f"'{column}' is a number, so this formula has no parameter and is not arithmetic.",
                term[-1].expr.span,
                f"To fix a parameter, give it a prior instead:\n  {column} ~ constant(...)",
            )
        if not is_written[place]:
            raise StangenError(
                f"'{column}' is the same on every row that is fitted, so its effect cannot be "
                "estimated.",
                term[-1].expr.span,
                "Leave it out. In an interaction, this means a combination of levels with no rows. "
                + _offer_priors([names[place]]),
            )
    if owner and (group := owner.additions.get("thres")):
        design = _within_groups(
            design, scope.by_row(group)[used][is_finite], labels, group, is_written
        )
        norms = np.linalg.norm(design, axis=0)
        are_flat |= norms == 0
    norms[are_flat] = 1.0
    gram = design.T @ design / np.outer(norms, norms)
    is_fixed = np.array([priors.get(own) == "constant" for own in names])
    kept = np.flatnonzero(~are_flat & ~is_fixed)
    # Curves may share a straight line, as s(x) and s(x, by=g) do: only their sum is read.
    is_curve = np.array([term[0].expansion == "added" for _, term in labels])
    for may_share in (is_curve, is_written):
        among = kept[may_share[kept]]
        kept = np.setdiff1d(kept, among[_are_explained(gram[np.ix_(among, among)])])
    kept = kept[np.argsort(~is_written[kept], kind="stable")]
    gram, labels = gram[np.ix_(kept, kept)], [labels[place] for place in kept]
    if (is_explained := _are_explained(gram) & ~is_written[kept]).any():
        place = int(is_explained.argmax())
        weights = np.linalg.solve(gram[:place, :place], gram[:place, place])
        others = [repr(labels[i][0]) for i in np.flatnonzero(np.abs(weights) > 1e-6)]
        column, term = labels[place]
        involved = [term, *(labels[i][1] for i in np.flatnonzero(np.abs(weights) > 1e-6))]
        places = kept[[*np.flatnonzero(np.abs(weights) > 1e-6), place]]
        curve = next((own[0].name for own in involved if own[0].expansion == "added"), None)
        by = next((f.by for f, *_ in involved if f.by and not f.by.has_levels), None)
        apart = f" If it holds labels, write by=factor({by.name}) for a curve each." if by else ""
        raise StangenError(
            f"'{column}' is collinear with {listing(others)}, so their effects cannot be told "
            "apart.",
            term[-1].expr.span,
            f"{curve} holds a straight line, and with a numeric by= that column itself. Leave "
            f"out the plain term.{apart}"
            if curve
            else "Leave one of them out. For one coefficient a cell, write 0 + a:b. For the "
            "powers of a column far from 0, such as a year, write poly(x, 3). "
            + _offer_priors([names[own] for own in places if not is_written[own]]),
        )


def _offer_priors(names: list[str]) -> str:
    left = ", ".join(map(target_text, names)) if len(names) <= 4 else "b_*"
    return f"Or let a prior decide what the data cannot:\n  {left} ~ normal(MEAN, SD)"
