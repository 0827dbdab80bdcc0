"""Refuses the rows on which an expression has a wrong value, no finite one, or no gradient."""

from collections.abc import Mapping

import numpy as np

from stangen.errors import Span, StangenError, listing, row_listing
from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.ir.writing import label, written
from stangen.library.domains import limited
from stangen.library.functions import FUNCTIONS
from stangen.numeric.scope import Scope


def refuse_values(bad: Array, values: Array, what: str, span: Span | None, fix: str) -> None:
    """If any row is `bad`, the error says `what`, on which rows, and their values."""
    if bad.any():
        shown = ", ".join(f"{value:.8g}" for value in values[bad][:5])
        raise StangenError(f"{what} on {row_listing(np.flatnonzero(bad))} ({shown}).", span, fix)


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


def refuse_edges(scope: Scope, needed: Mapping[ex.Expr, Array]) -> None:
    """Finds a function that is at the very end of its domain on a row that needs it."""
    for call, rows in needed.items():
        for place in limited(call):
            assert isinstance(call, ex.Call)
            argument = call.arguments[place]
            bad = np.flatnonzero(rows & ~_is_inside(scope, call, place))
            if bad.size and scope.spec.needs_parameter(argument):
                raise StangenError(
                    f"{written(call)} has no gradient on {row_listing(bad)}, where "
                    f"{written(argument)} is at the end of its range.",
                    call.span,
                    "Move the parameters out of it, or set those rows apart with ifelse().",
                )


@np.errstate(all="ignore")
def _is_inside(scope: Scope, call: ex.Call, place: int) -> Array:
    """Whether it stays finite when one argument moves a little, either way."""
    values, function = [*map(scope.value, call.arguments)], FUNCTIONS[call.name].numpy
    moved = (np.nextafter(values[place], end) for end in (-np.inf, np.inf))
    nearby = [function(*values[:place], x, *values[place + 1 :]) for x in moved]
    return _all_draws(np.isfinite(nearby), scope.size)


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
