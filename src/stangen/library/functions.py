"""The one table of operators and functions, each with its NumPy and its Stan form."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stangen.ir.arrays import Array
from stangen.library import ballistic, correlations, ordinal_steps, passages, special
from stangen.library.special import sp


@dataclass(frozen=True)
class Function:
    numpy: Callable[..., Array]
    stan: str
    """A Stan function's name, an operator, or a template with {0}, {1}... for the arguments."""
    arity: int = 1
    public: bool = True
    """Users may call it by name."""
    vectorized: bool = True
    """Its Stan form takes vectors. The others are computed in a loop over rows."""
    is_truth: bool = False
    domain: str = ""
    """For messages: the values that it takes."""

    @property
    def is_slow(self) -> bool:
        """It takes longer than looking its value up."""
        return self.stan not in ("+", "-", "*", "square", "to_vector", "{0}[1]", "{0}[2]")


def _truth(test: Callable[..., Array], stan: str, arity: int = 2) -> Function:
    def compute(*arguments: Array) -> Array:
        missing = functools.reduce(operator.or_, map(np.isnan, arguments))
        return np.where(missing, np.nan, test(*arguments))

    return Function(compute, stan, arity, public=False, vectorized=False, is_truth=True)


def _internal(numpy: Callable[..., Array], stan: str, arity: int = 1) -> Function:
    return Function(numpy, stan, arity, public=False)


def _ifelse(test: Array, yes: Array, no: Array) -> Array:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


def _softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(0, x))


def _entropy(p: Array) -> Array:
    return np.where((p < 0) | (p > 1), np.nan, sp.entr(p) + sp.entr(1 - p))


def _entropy_of_logit(x: Array) -> Array:
    return np.asarray(sp.expit(x) * _softplus(-x) + sp.expit(-x) * _softplus(x))


def _log_beta(a: Array, b: Array) -> Array:
    return np.where(np.minimum(a, b) < 0, np.nan, sp.betaln(a, b))


def _log_choose(n: Array, k: Array) -> Array:
    fewer = np.minimum(k, n - k)
    inside = np.where(1 + fewer == 1, 0.0, special.log_choose(n, k))
    return np.where((fewer < -1) | (n < -1), np.nan, inside)


_PROBABILITIES = "values strictly between 0 and 1"

FUNCTIONS = {
    "+": _internal(lambda *terms: functools.reduce(operator.add, terms), "+", 2),
    "*": _internal(np.multiply, "*", 2),
    "/": Function(np.divide, "/", 2, public=False, domain="a divisor other than 0"),
    "^": Function(np.power, "pow", 2, public=False, domain="a positive base, or a whole power"),
    "negate": _internal(np.negative, "-"),
    "==": _truth(np.equal, "=="),
    "!=": _truth(np.not_equal, "!="),
    "<": _truth(np.less, "<"),
    "<=": _truth(np.less_equal, "<="),
    ">": _truth(np.greater, ">"),
    ">=": _truth(np.greater_equal, ">="),
    "and": _truth(np.logical_and, "&&"),
    "or": _truth(np.logical_or, "||"),
    "not": _truth(np.logical_not, "!", 1),
    "ifelse": Function(_ifelse, "?", 3, vectorized=False),
    "min": Function(np.minimum, "fmin", 2),
    "max": Function(np.maximum, "fmax", 2),
    "clip": Function(
        lambda x, low, high: np.minimum(np.maximum(x, low), high), "fmin(fmax({0}, {1}), {2})", 3
    ),
    "abs": Function(np.abs, "abs"),
    "sign": Function(np.sign, "sign_of", vectorized=False),
    "exp": Function(np.exp, "exp", domain="values below 709"),
    "log": Function(np.log, "log", domain="positive values"),
    "log2": Function(np.log2, "log2", domain="positive values"),
    "log10": Function(np.log10, "log10", domain="positive values"),
    "log1p": Function(np.log1p, "log1p", domain="values above -1"),
    "sqrt": Function(np.sqrt, "sqrt", domain="values of 0 or more"),
    "logit": Function(sp.logit, "logit", domain=_PROBABILITIES),
    "inv_logit": Function(sp.expit, "inv_logit"),
    "Phi": Function(sp.ndtr, "Phi"),
    "inv_Phi": Function(sp.ndtri, "inv_Phi", domain=_PROBABILITIES),
    "softplus": Function(_softplus, "log1p_exp"),
    "tanh": Function(np.tanh, "tanh"),
    "sin": Function(np.sin, "sin"),
    "cos": Function(np.cos, "cos"),
    "entropy": Function(_entropy, "entropy", domain="values from 0 to 1"),
    # What densities are written with.
    "lgamma": Function(sp.gammaln, "lgamma", domain="positive values"),
    "lfactorial": Function(
        lambda x: sp.gammaln(x + 1), "lgamma({0} + 1)", domain="values above -1"
    ),
    "lbeta": Function(_log_beta, "lbeta", 2, domain="positive values"),
    "lchoose": Function(_log_choose, "lchoose", 2, domain="an n and a k with 0 <= k <= n"),
    "expm1": Function(np.expm1, "expm1", domain="values below 709"),
    "log1m": Function(lambda x: np.log1p(-x), "log1m", domain="values below 1"),
    "log1m_exp": Function(special.log1m_exp, "log1m_exp", domain="negative values"),
    "log_inv_logit": Function(sp.log_expit, "log_inv_logit"),
    "log_pnorm": Function(sp.log_ndtr, "log_pnorm"),
    "erf": Function(sp.erf, "erf"),
    "erfc": Function(sp.erfc, "erfc"),
    "atan": Function(np.arctan, "atan"),
    "sinh": Function(np.sinh, "sinh", domain="values between -709 and 709"),
    "cosh": Function(np.cosh, "cosh", domain="values between -709 and 709"),
    "asinh": Function(np.arcsinh, "asinh"),
    # Inverse links, and the forms that keep digits in the tails.
    "floor": _internal(np.floor, "floor"),
    "ceil": _internal(np.ceil, "ceil"),
    "square": _internal(np.square, "square"),
    "inv": _internal(np.reciprocal, "inv"),
    "inv_sqrt": _internal(lambda x: 1 / np.sqrt(x), "inv_sqrt"),
    "inv_cloglog": _internal(lambda x: -np.expm1(-np.exp(x)), "(-expm1(-exp({0})))"),
    "inv_cauchit": _internal(lambda x: np.arctan(x) / np.pi + 0.5, "(atan({0}) / pi() + 0.5)"),
    "inv_tan_half": _internal(lambda x: 2 * np.arctan(x), "(2 * atan({0}))"),
    "expp1": _internal(lambda x: np.exp(x) + 1, "(exp({0}) + 1)"),
    "log_probability": _internal(np.log, "log_probability"),
    "logit_Phi": _internal(lambda x: sp.log_ndtr(x) - sp.log_ndtr(-x), "logit_Phi"),
    "logit_inv_cloglog": _internal(
        lambda x: np.log(-np.expm1(-np.exp(x))) + np.exp(x), "(log1m_exp(-exp({0})) + exp({0}))"
    ),
    "entropy_of_logit": _internal(_entropy_of_logit, "entropy_of_logit"),
    "log_sum_exp": _internal(np.logaddexp, "log_sum_exp", 2),
    # Only questions to a fit hold it.
    "correlation": _internal(correlations.correlation, "", 2),
}

# What the families' formulas call besides, by its name in Stan, where most take only vectors.
_SAME_NAME: dict[str, tuple[Callable[..., Any], int]] = {
    "size": (lambda stack: np.array(len(stack)), 1),
    "to_vector": (np.asarray, 1),
    "is_positive": (lambda x: np.heaviside(x, 0.0), 1),
    "is_above_zero": (lambda x: np.heaviside(x, 0.0), 1),
    "wrapped_angle": (lambda x: x - 2 * np.pi * np.round(x / (2 * np.pi)), 1),
    "atan2": (np.arctan2, 2),
    "log_diff_exp": (special.log_diff_exp, 2),
    "log_Phi": (sp.log_ndtr, 1),
    "normal_score": (special.normal_score, 2),
    "score_of_shares": (lambda p, q: special.normal_score(np.log(p), np.log(q)), 2),
    "log_sequence": (special.log_sequence, 3),
    "log_delayed": (special.log_delayed, 2),
    "log_delayed_share": (special.log_delayed_share, 2),
    "log_scaled_bessel_i0": (lambda x: np.log(sp.i0e(x)), 1),
    "log_von_mises_arc": (special.log_von_mises_arc, 3),
    "log_passage_series": (passages.log_passage_series, 4),
    "log_passage_tilt": (passages.log_passage_tilt, 4),
    "log_passage_between": (passages.log_passage_between, 6),
    "log_passage_away": (passages.log_passage_away, 5),
    "log_passage_part": (passages.log_passage_part, 6),
    "log_passage_delayed": (passages.log_passage_delayed, 7),
    "log_passage_ranged": (passages.log_passage_ranged, 9),
    "log_wald_survival": (special.log_wald_survival, 3),
    "checked_start": (ballistic.checked_start, 2),
    "log_lba_density": (ballistic.log_lba_density, 5),
    "log_lba_survival": (ballistic.log_lba_survival, 5),
    "log_lba_arrival": (ballistic.log_lba_arrival, 5),
    "cutpoint_at": (lambda y, shift, cutpoints: special.pick(cutpoints, y + shift), 3),
    "own_cutpoint_at": (ordinal_steps.own_cutpoint_at, 5),
    "cutpoints_less": (ordinal_steps.cutpoints_less, 2),
    "own_cutpoints_less": (ordinal_steps.own_cutpoints_less, 4),
    "has_cutpoint": (ordinal_steps.has_cutpoint, 3),
    "repeated": (ordinal_steps.repeated, 2),
    "append_row": (ordinal_steps.append_row, 2),
    "sequential_levels": (ordinal_steps.sequential_levels, 3),
    "adjacent_levels": (ordinal_steps.adjacent_levels, 3),
    "log_levels_to": (ordinal_steps.log_levels_to, 2),
    "log_levels_above": (ordinal_steps.log_levels_above, 2),
    "at_own_level": (special.pick, 2),
    "log_counts": (special.log_counts, 2),
    "log_shares": (special.log_shares, 3),
    "log_sum_of_levels": (special.log_sum_of_levels, 1),
    "log_beta_tails": (lambda x, a, b: special.log_beta_tails(x, 1 - x, a, b), 3),
    "beta_tails": (lambda x, a, b, _: (sp.betainc(a, b, x), sp.betaincc(a, b, x)), 4),
    "log_beta_tails_at_logit": (special.log_beta_tails_at_logit, 3),
    "log_gamma_tails": (lambda log_x, a: special.log_gamma_tails(np.exp(log_x), a), 2),
    "log_waiting_tails": (lambda log_x, a, _: special.log_gamma_tails(np.exp(log_x), a), 3),
    "log_skew_normal_tails": (special.log_skew_normal_tails, 2),
    "log_beta_binomial_tails": (special.log_beta_binomial_tails, 4),
}
PRIMITIVES = {
    **{name: _internal(numpy, name, arity) for name, (numpy, arity) in _SAME_NAME.items()},
    "first": _internal(operator.itemgetter(0), "{0}[1]"),
    "second": _internal(operator.itemgetter(1), "{0}[2]"),
    "largest": _internal(np.max, "max"),
    "once": _internal(ordinal_steps.repeated, "{0}"),
    "of_group": _internal(special.pick, "to_vector({0})[{1}]", 2),
    "times_log": _internal(special.times_log, "*", 2),
    "log_inv_cloglog": _internal(special.log_inv_cloglog, "log1m_exp(-exp({0}))"),
    # Given the sum of the shapes too. Faster than lbeta in Stan, but it cancels if one is huge.
    "lbeta_by_lgamma": _internal(
        lambda a, b, _: sp.betaln(a, b), "(lgamma({0}) + lgamma({1}) - lgamma({2}))", 3
    ),
    # Stan never needs these.
    "student_quantile": _internal(special.student_quantile, "", 2),
    "gamma_quantile": _internal(sp.gammaincinv, "", 2),
    "beta_quantile": _internal(sp.betaincinv, "", 3),
    "beta_binomial_quantile": _internal(special.beta_binomial_quantile, "", 4),
}
QUICK = {
    name: f"quick_{name}"
    for name in (
        "log_Phi",
        "log_delayed",
        "log_wald_survival",
        "log_lba_density",
        "log_lba_survival",
    )
}
"""Each one's twin in Stan, which leaves out the far tails' terms while no row needs them. A twin
errs by 1e-16 even where its value is smaller, and no `for` may hold it."""
PRIMITIVES |= {twin: replace(PRIMITIVES[name], stan=twin) for name, twin in QUICK.items()}
FUNCTIONS |= PRIMITIVES

R_SPELLINGS = {"plogis": "inv_logit", "qlogis": "logit", "pnorm": "Phi", "qnorm": "inv_Phi"}
R_SPELLINGS |= {"pmin": "min", "pmax": "max", "log1p_exp": "softplus", "log_Phi": "log_pnorm"}
