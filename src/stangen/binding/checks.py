"""Checks before sampling. Each names the columns and the rows at fault."""

import numpy as np

from stangen.binding.learning import Bound
from stangen.binding.outcome_checks import check_outcome
from stangen.binding.repeats import refuse_repeated_values, require_one_value
from stangen.errors import StangenError, listing, row_listing
from stangen.ir import algebra
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.spec import Predictor
from stangen.ir.writing import label, written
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
        for expr in (moves := outcome.chain.inputs if outcome.chain else ()):
            refuse_undefined(scope, expr, scope.known_rows(moves))
        check_outcome(bound, outcome)
        refuse_repeated_values(bound, outcome)
    for predictor in spec.predictors.values():
        _check_design(bound, predictor)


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


def _check_design(bound: Bound, predictor: Predictor) -> None:
    """A column that the others explain would be estimated from its prior alone."""
    name, spec, scope = predictor.name, bound.layout.spec, bound.scope()
    terms = [term for term in predictor.terms if term and bound.layout.width(name, term)]
    if not terms:
        return
    used = bound.users(ex.Linear(name)) & scope.known_rows([ex.Linear(name)])
    design = np.hstack([scope.design(name, term)[used] for term in terms])
    design = design[np.isfinite(design).all(axis=1)]
    labels = [(c, term) for term in terms for c in bound.layout.column_labels(name, term)]
    size = np.abs(design).max(axis=0)
    owner = spec.outcome(predictor.outcome) if predictor.is_outcome and predictor.outcome else None
    if () in predictor.terms or (owner and owner.family.cutpoints == "levels"):
        design -= design.mean(axis=0)
    elif cells := next((term for term in terms if all(f.every_level for f in term)), None):
        # One coefficient for each level spans the intercept too.
        is_other = np.array([term != cells for _, term in labels])
        design[:, is_other] -= design[:, is_other].mean(axis=0)
    norms = np.sqrt(np.einsum("nk,nk->k", design, design))
    are_flat = norms <= 1e-13 * size * len(design) ** 0.5
    for (column, term), is_flat in zip(labels, are_flat, strict=True):
        if is_flat and isinstance(algebra.unnamed(term[-1].expr), ex.Number):
            raise StangenError(
                f"'{column}' is a number, so this formula has no parameter and is not arithmetic.",
                term[-1].expr.span,
                f"To fix a parameter, give it a prior instead:\n  {column} ~ constant(...)",
            )
        if is_flat:
            raise StangenError(
                f"'{column}' is the same on every row that is fitted, so its effect cannot be "
                "estimated.",
                term[-1].expr.span,
                "Leave it out. In an interaction, this means a combination of levels with no rows.",
            )
    gram = design.T @ design / np.outer(norms, norms)
    # Curves may share a straight line, as s(x) and s(x, by=g) do: only their sum is read.
    curves = np.flatnonzero([term[0].expansion == "added" for _, term in labels])
    kept = np.delete(np.arange(len(gram)), curves[_are_explained(gram[np.ix_(curves, curves)])])
    gram, labels = gram[np.ix_(kept, kept)], [labels[place] for place in kept]
    if (is_explained := _are_explained(gram)).any():
        place = int(is_explained.argmax())
        weights = np.linalg.solve(gram[:place, :place], gram[:place, place])
        others = [repr(labels[i][0]) for i in np.flatnonzero(np.abs(weights) > 1e-6)]
        column, term = labels[place]
        involved = [term, *(labels[i][1] for i in np.flatnonzero(np.abs(weights) > 1e-6))]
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
            "powers of a column far from 0, such as a year, write poly(x, 3).",
        )
