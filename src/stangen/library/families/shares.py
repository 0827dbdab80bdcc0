"""Families with a probability for each of several unordered levels, or of several columns."""

from dataclasses import replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import drawn, fn, named, symbols, y
from stangen.library.distributions.derived import Derived
from stangen.library.families.counts import BINOMIAL, n
from stangen.library.families.parts import COUNTS, PHI, integer_y, logit_mu, probability
from stangen.library.families.proportions import BETA

(phi,) = symbols("phi")

_LOG_TOTAL = named("log_total", fn.log_sum_of_levels(logit_mu))
_SHARES = fn.exp(logit_mu - _LOG_TOTAL)


CATEGORICAL = Family(
    "categorical",
    Support("nominal", "unordered levels", lower=1, closed=True),
    (FamilyParameter("mu", "probability of each level", ("logit",), 0, 1, working="logit"),),
    Formulas(
        log_density=fn.at_own_level(logit_mu, integer_y) - _LOG_TOTAL,
        mean=_SHARES,  # each level's probability, along the first axis
        draw=drawn("level", _SHARES),
        upper=fn.size(logit_mu),
    ),
    StanForms("categorical", draws="levels_rng(logit_mu)"),
)


class Shares(Derived):
    """Its values and its means have the columns along a first axis."""

    def log_density(self, y: Array) -> Array:
        is_outside = ~self.family.support.holds(y) & ~np.isnan(y)
        return np.where(is_outside.any(axis=0), -np.inf, self.value(self.formulas.log_density, y=y))


MULTINOMIAL = Family(
    "multinomial",
    replace(COUNTS, words="columns of whole numbers from 0"),
    (probability("mu", "probability of each column", ("logit",)),),
    Formulas(
        log_density=fn.lgamma(n + 1) + fn.log_counts(y, logit_mu) - n * _LOG_TOTAL,
        mean=n * _SHARES,
        draw=drawn("multinomial", n, _SHARES),
    ),
    StanForms("multinomial"),
    numpy=Shares,
    needs=("trials",),
    of_one_column=BINOMIAL,
)

DIRICHLET = Family(
    "dirichlet",
    replace(BETA.support, words="columns of positive numbers that add up to 1"),
    (probability("mu", "mean of each column", ("logit",)), PHI),
    Formulas(
        log_density=fn.lgamma(phi) + fn.log_shares(y, logit_mu, fn.log(phi) - _LOG_TOTAL),
        mean=_SHARES,
        draw=drawn("dirichlet", phi * _SHARES),
    ),
    StanForms("dirichlet"),
    numpy=Shares,
    of_one_column=BETA,
)
