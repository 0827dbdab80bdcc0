"""Which of a written density's ends belong to its support: those at which it is finite.

Stan must know beforehand, since a log of 0 spoils the gradient even on a row that is masked.
"""

import functools

import numpy as np

from stangen.ir import expressions as ex
from stangen.ir.arrays import Array
from stangen.library.functions import FUNCTIONS

_TRIES = 512
_SIZES = (-4, -1, -0.25, 0.25, 0.5, 1, 4, 64)


@np.errstate(all="ignore")
def is_finite_at(density: ex.Expr, response: ex.Expr, end: ex.Expr) -> bool:
    """For some values of the columns and parameters that the log density and its end hold."""
    rng = np.random.default_rng(0)

    @functools.cache
    def value(expr: ex.Expr) -> Array:
        if expr == response:
            return value(end)
        if isinstance(expr, ex.Number):
            return np.array(expr.value, dtype=float)
        if isinstance(expr, ex.Defined):
            return value(expr.arguments[0])
        if not isinstance(expr, ex.Call):
            return np.asarray(rng.random(_TRIES) * rng.choice(_SIZES, _TRIES))
        if FUNCTIONS[expr.name].is_truth and response not in ex.parts(expr):
            return rng.integers(2, size=_TRIES).astype(float)
        return np.asarray(FUNCTIONS[expr.name].numpy(*map(value, expr.arguments)))

    return bool((np.isfinite(value(end)) & np.isfinite(value(density))).any())
