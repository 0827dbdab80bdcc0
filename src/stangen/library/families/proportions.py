"""Families for proportions and slider ratings, between 0 and 1."""

import math
from dataclasses import replace

from stangen.ir.family import Family, Formulas, StanForms, Support
from stangen.ir.symbols import Pair, Symbol, drawn, fn, is_one, is_zero, named, symbols, u, y
from stangen.library.families import parts
from stangen.library.families.parts import PHI, PROBABILITY_LINKS, probability, tails
from stangen.library.special import TINY

logit_mu, phi, cutpoints = symbols("logit_mu", "phi", "cutpoints")
logit_zoi, logit_coi = symbols("logit_zoi", "logit_coi")

_WITH_ENDS = Support("real", "numbers from 0 to 1", lower=0, upper=1, atoms=(0, 1))
_MEAN_BETWEEN = "mean of the values between 0 and 1"
_DRAWS_WITH_ENDS = "with_ends_rng(to_vector(beta_rng(a, b)), p_zero, p_one)"
_ENDS_USE = ("a", "b", "p_zero", "p_one")
_IS_BETWEEN = named("is_between", 1 - is_zero - is_one)


def _beta() -> Formulas:
    a, b = parts.beta_shapes(phi)
    below, above = tails(fn.log_beta_tails(y, a, b))
    # Small shapes put draws so near an end that they round to it, which is a different outcome.
    ends = TINY, math.nextafter(1, 0)
    log_density = (a - 1) * fn.log(y) + (b - 1) * fn.log1m(y) - fn.lbeta_by_lgamma(a, b, phi)
    return Formulas(
        log_density=log_density,
        tails=Symbol(Pair("tails", (fn.beta_tails(y, a, b, log_density).expr,))),
        log_cdf=below,
        log_ccdf=above,
        mean=fn.inv_logit(logit_mu),
        variance=fn.inv_logit(logit_mu) * fn.inv_logit(-logit_mu) / (1 + phi),
        quantile=fn.clip(fn.beta_quantile(a + TINY, b + TINY, u), *ends),
        draw=fn.clip(drawn("beta", a + TINY, b + TINY), *ends),
    )


BETA = Family(
    "beta",
    Support("real", "numbers strictly between 0 and 1", lower=0, upper=1),
    (probability("mu", "mean", PROBABILITY_LINKS), PHI),
    _beta(),
    StanForms(
        "beta",
        {
            "logit": "beta(inv_logit({mu}) .* {phi}, inv_logit(-{mu}) .* {phi})",
            "identity": "beta_proportion({mu}, {phi})",
        },
        draws="to_vector(beta_rng(a, b))",
        draws_use=("a", "b"),
    ),
)


def _inflated_share() -> Symbol:
    log_part = named("log_part", fn.log_inv_logit((1 - 2 * _IS_BETWEEN) * logit_zoi))
    own_end = fn.inv_logit((2 * is_one - 1) * logit_coi)
    return log_part + named("log_end", fn.log(_IS_BETWEEN + (1 - _IS_BETWEEN) * own_end))


ZERO_ONE_INFLATED_BETA = Family(
    "zero_one_inflated_beta",
    _WITH_ENDS,
    (
        probability("mu", _MEAN_BETWEEN, PROBABILITY_LINKS),
        PHI,
        probability("zoi", "probability of a 0 or a 1"),
        probability("coi", "probability of a 1, given a 0 or a 1"),
    ),
    replace(BETA.formulas, log_share=_inflated_share()),
    StanForms("zero_one_inflated_beta", draws=_DRAWS_WITH_ENDS, draws_use=_ENDS_USE),
)


def _ordered_share() -> Symbol:
    first, second = fn.first(cutpoints), fn.second(cutpoints)
    over_first = named("over_first", logit_mu - first)
    under_second = named("under_second", second - logit_mu)
    log_first = named("log_first", (1 - is_one) * fn.log_inv_logit((1 - 2 * is_zero) * over_first))
    log_second = named(
        "log_second", (1 - is_zero) * fn.log_inv_logit((1 - 2 * is_one) * under_second)
    )
    return log_first + log_second + _IS_BETWEEN * named("log_gap", fn.log1m_exp(first - second))


ORDERED_BETA = Family(
    "ordered_beta",
    _WITH_ENDS,
    (probability("mu", _MEAN_BETWEEN, ("logit",)), PHI),
    replace(BETA.formulas, log_share=_ordered_share()),
    StanForms("ordered_beta", draws=_DRAWS_WITH_ENDS, draws_use=_ENDS_USE),
    cutpoints=2,
)
