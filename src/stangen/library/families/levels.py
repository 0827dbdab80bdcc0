"""The family for an outcome that is one of several unordered levels, numbered from 1."""

from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import drawn, fn, named
from stangen.library.families.parts import integer_y, logit_mu

_LOG_TOTAL = named("log_total", fn.log_sum_of_levels(logit_mu))
CATEGORICAL = Family(
    "categorical",
    Support("nominal", "unordered levels", lower=1, closed=True),
    (FamilyParameter("mu", "probability of each level", ("logit",), 0, 1, working="logit"),),
    Formulas(
        log_density=fn.at_own_level(logit_mu, integer_y) - _LOG_TOTAL,
        mean=fn.exp(logit_mu - _LOG_TOTAL),  # each level's probability, along the first axis
        draw=drawn("level", fn.exp(logit_mu - _LOG_TOTAL)),
        upper=fn.size(logit_mu),
    ),
    StanForms("categorical", draws="levels_rng(logit_mu)"),
)
