"""Families for an outcome that is one of several levels, numbered from 1."""

from collections.abc import Callable

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import Symbol, drawn, fn, named, pi, symbols, y
from stangen.library.families.derived import Derived
from stangen.library.families.parts import POSITIVE_LINKS, integer_y

mu, logit_mu, disc, cutpoints = symbols("mu", "logit_mu", "disc", "cutpoints")

# The log CDF and the log CCDF of each latent distribution.
_LATENTS: dict[str, Callable[[Symbol], tuple[Symbol, Symbol]]] = {
    "logit": lambda z: (fn.log_inv_logit(z), fn.log_inv_logit(-z)),
    "probit": lambda z: (fn.log_Phi(z), fn.log_Phi(-z)),
    "cloglog": lambda z: (fn.log_inv_cloglog(z), -fn.exp(z)),
    "cauchit": lambda z: (fn.log(fn.atan2(1, -z) / pi), fn.log(fn.atan2(1, z) / pi)),
}


def _cumulative(link: str) -> Formulas:
    """P(Y <= k) is the latent CDF at disc * (cutpoints[k] - mu)."""
    top = named("top", disc * (fn.cutpoint_at(integer_y, 0, cutpoints) - mu))
    bottom = named("bottom", disc * (fn.cutpoint_at(integer_y, -1, cutpoints) - mu))
    below_top, above_top = _LATENTS[link](top)
    below_bottom, above_bottom = _LATENTS[link](bottom)
    below_top, above_bottom = named("below_top", below_top), named("above_bottom", above_bottom)
    last = fn.size(cutpoints) + 1
    has_top = named("has_top", fn.is_positive(last - y))
    has_bottom = named("has_bottom", fn.is_positive(y - 1))
    has_both = named("has_both", has_top * has_bottom)
    # With F the latent CDF and S = 1 - F, F(top) - F(bottom) = F(top) S(bottom) - F(bottom) S(top),
    # which keeps its digits in both tails. For the logistic, their log ratio is linear.
    log_product = fn.times_log(has_top, below_top) + fn.times_log(has_bottom, above_bottom)
    log_ratio = below_bottom + above_top - below_top - above_bottom
    log_ratio = named("log_ratio", bottom - top if link == "logit" else log_ratio)
    log_left = named("log_left", fn.log1m_exp(fn.times_log(has_both, log_ratio) - (1 - has_both)))
    return Formulas(
        log_density=log_product + has_both * log_left,
        log_cdf=below_top,
        log_ccdf=above_top,
        score=top if link == "probit" else None,
        upper=last,
    )


class Cumulative(Derived):
    def _cumulated(self) -> list[Array]:
        return [np.exp(self.value(self.formulas.log_cdf, y=k)) for k in range(1, int(self.upper))]

    def quantile(self, u: Array) -> Array:
        return np.asarray(1 + sum(np.heaviside(u - p, 0.0) for p in self._cumulated()))

    def mean(self) -> Array:
        """The mean of the levels' numbers."""
        return np.asarray(1 + sum(1 - p for p in self._cumulated()))


_CUMULATIVE_DRAWS = """\
vector[N] log_u = log(to_vector(uniform_rng(zeros_vector(N), 1)));
array[N] int level = ones_int_array(N);
for (cut in 1:size(cutpoints)) {{
  vector[N] log_below = cumulative_{link}_logcdf(rep_array(cut, N), mu, disc, cutpoints);
  for (n in 1:N) {{
    level[n] += log_u[n] > log_below[n];
  }}
}}"""

_DISC = FamilyParameter(
    "disc", "discrimination", POSITIVE_LINKS, lower=0, prior=("lognormal", (0, 1)), fixed=1
)
CUMULATIVE = {
    link: Family(
        "cumulative",
        Support("ordinal", "ordered levels", lower=1, closed=True),
        (FamilyParameter("mu", "location on the latent scale", ("identity",)), _DISC),
        _cumulative(link),
        StanForms(
            f"cumulative_{link}", draws="level", before_draws=_CUMULATIVE_DRAWS.format(link=link)
        ),
        numpy=Cumulative,
        cutpoints="levels",
        latent=link,
        latent_links=tuple(_LATENTS),
    )
    for link in _LATENTS
}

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
