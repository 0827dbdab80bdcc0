"""The links: each maps a quantity's natural scale onto the line that its formula is written on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.expressions import Expr, call
from stangen.library.functions import FUNCTIONS


@dataclass(frozen=True)
class Link:
    apply: Callable[[Array], Array]
    """From the natural scale to the link scale."""
    inverse: str | None
    """The function that undoes it, from the function table. The identity has none."""
    is_offered: bool = False
    """Messages suggest it for a named parameter."""
    has_unit_scale: bool = False
    """Its range is bounded, so a step of 1 on the link scale is large whatever the data."""
    folds: bool = False
    """Far-apart values on the link scale give like natural ones, so modes may come in pairs."""

    def natural(self, linear: Expr) -> Expr:
        return call(self.inverse, linear) if self.inverse else linear

    def undo(self, linear: Array) -> Array:
        return FUNCTIONS[self.inverse].numpy(linear) if self.inverse else linear


def _cauchit(p: Array) -> Array:
    return np.where((p > 0) & (p < 1), np.tan(np.pi * (p - 0.5)), np.nan)


LINKS = {
    "identity": Link(np.asarray, None),
    "log": Link(np.log, "exp", is_offered=True),
    "logit": Link(FUNCTIONS["logit"].numpy, "inv_logit", is_offered=True, has_unit_scale=True),
    "probit": Link(FUNCTIONS["inv_Phi"].numpy, "Phi", is_offered=True, has_unit_scale=True),
    "softplus": Link(lambda x: x + np.log(-np.expm1(-x)), "softplus", is_offered=True),
    "fisher": Link(np.arctanh, "tanh", has_unit_scale=True),
    "cloglog": Link(lambda p: np.log(-np.log1p(-p)), "inv_cloglog", has_unit_scale=True),
    "cauchit": Link(_cauchit, "inv_cauchit", has_unit_scale=True),
    "inverse": Link(lambda x: 1 / x, "inv", folds=True),
    "sqrt": Link(np.sqrt, "square", folds=True),
    "1/mu^2": Link(lambda x: 1 / x**2, "inv_sqrt"),
    "tan_half": Link(lambda x: np.tan(x / 2), "inv_tan_half", has_unit_scale=True, folds=True),
    "logm1": Link(lambda x: np.log(x - 1), "expp1"),
}
