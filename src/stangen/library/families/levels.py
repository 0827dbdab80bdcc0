"""Families for an outcome that is one of several levels, numbered from 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, StanForms, Support
from stangen.library.families.bases import CountDistribution, DistributionWithoutCdf, Edge
from stangen.library.families.parts import POSITIVE_LINKS
from stangen.library.families.special import log1m_exp, sp
from stangen.library.families.wrappers import log_interval


def _pick(stack: Array, level: Array) -> Array:
    """Each row's entry in a stack of levels. A level off the stack gets the nearest."""
    result = np.where(np.isnan(level), np.nan, stack[0])
    for index in range(1, len(stack)):
        result = np.where(level > index, stack[index], result)
    return result


@dataclass(frozen=True)
class Latent:
    """The log tails of an ordinal family's latent distribution. In Stan, they are of `{z}`."""

    log_cdf: Callable[[Array], Array]
    log_ccdf: Callable[[Array], Array]
    stan_log_cdf: str
    stan_log_ccdf: str


_LATENTS = {
    "logit": Latent(
        lambda z: sp.log_expit(z),
        lambda z: sp.log_expit(-z),
        "log_inv_logit({z})",
        "log_inv_logit(-{z})",
    ),
    "probit": Latent(
        lambda z: sp.log_ndtr(z), lambda z: sp.log_ndtr(-z), "log_Phi({z})", "log_Phi(-{z})"
    ),
    "cloglog": Latent(
        lambda z: log1m_exp(-np.exp(z)), lambda z: -np.exp(z), "log1m_exp(-exp({z}))", "-exp({z})"
    ),
    "cauchit": Latent(
        lambda z: np.log(np.arctan2(1, -z) / np.pi),
        lambda z: np.log(np.arctan2(1, z) / np.pi),
        "log(atan2(1, -{z}) / pi())",
        "log(atan2(1, {z}) / pi())",
    ),
}


@dataclass(frozen=True)
class Cumulative(CountDistribution):
    """P(Y <= k) is the latent CDF at disc * (cutpoints[k] - mu)."""

    link: str
    mu: Array
    disc: Array
    cutpoints: Array

    def edges(self) -> tuple[Edge, Edge]:
        return 1.0, len(self.cutpoints) + 1.0

    def _standardized(self, k: Array) -> Array:
        return np.asarray(self.disc * (_pick(self.cutpoints, k) - self.mu))

    def _log_density(self, k: Array) -> Array:
        return log_interval(self, k - 1, k)

    def _log_cdf(self, k: Array) -> Array:
        return _LATENTS[self.link].log_cdf(self._standardized(k))

    def _log_ccdf(self, k: Array) -> Array:
        return _LATENTS[self.link].log_ccdf(self._standardized(k))

    @np.errstate(all="ignore")
    def _cumulated(self) -> list[Array]:
        log_cdf = _LATENTS[self.link].log_cdf
        return [np.exp(log_cdf(self.disc * (cut - self.mu))) for cut in self.cutpoints]

    def quantile(self, u: Array) -> Array:
        return np.asarray(1 + sum(np.heaviside(u - p, 0.0) for p in self._cumulated()))

    def mean(self) -> Array:
        """The mean of the levels' numbers."""
        return np.asarray(1 + sum(1 - p for p in self._cumulated()))


_CUMULATIVE_DRAWS = """\
vector[N] log_u = log(to_vector(uniform_rng(zeros_vector(N), 1)));
array[N] int level = ones_int_array(N);
for (cut in cutpoints) {{
  vector[N] z = disc .* (cut - mu);
  vector[N] log_below = {log_cdf};
  for (n in 1:N) {{
    level[n] += log_u[n] > log_below[n];
  }}
}}
return level;"""


def _cumulative_forms(link: str) -> StanForms:
    latent = _LATENTS[link]
    below, above = latent.stan_log_cdf.format, latent.stan_log_ccdf.format
    # With F the latent CDF and S = 1 - F, F(top) - F(bottom) = F(top) S(bottom) - F(bottom) S(top),
    # which keeps its digits in both tails. For the logistic, their log ratio is linear.
    log_ratio = f"{below(z='bottom')} + {above(z='top')} - below_top - above_bottom"
    return StanForms(
        f"cumulative_{link}",
        terms={
            "int C": "rows(cutpoints)",
            "k": "to_vector(y)",
            "reached": "is_positive(k)",
            "has_top": "is_positive(C + 1 - k)",
            "has_bottom": "is_positive(k - 1)",
            "top": "disc .* (cutpoint_at(y, 0, cutpoints) - mu)",
            "bottom": "disc .* (cutpoint_at(y, -1, cutpoints) - mu)",
            "below_top": below(z="top"),
            "above_bottom": above(z="bottom"),
            "has_both": "has_top .* has_bottom",
            "log_ratio": "bottom - top" if link == "logit" else log_ratio,
            "log_share": "has_both .* log1m_exp(has_both .* log_ratio - (1 - has_both))",
        },
        log_density="has_top .* below_top + has_bottom .* above_bottom + log_share",
        log_cdf="log(reached) + has_top .* below_top",
        log_ccdf=f"log(has_top) + reached .* {above(z='top')}",
        score="top" if link == "probit" else f"normal_score(below_top, {above(z='top')})",
        draws=_CUMULATIVE_DRAWS.format(log_cdf=below(z="z")),
    )


CUMULATIVE = {
    link: Family(
        "cumulative",
        Support("ordinal", "ordered levels", lower=1, closed=True),
        (
            FamilyParameter("mu", "location on the latent scale", ("identity",)),
            FamilyParameter(
                "disc",
                "discrimination",
                POSITIVE_LINKS,
                lower=0,
                prior=("lognormal", (0, 1)),
                fixed=1,
            ),
        ),
        partial(Cumulative, link),
        _cumulative_forms(link),
        cutpoints="levels",
        latent=link,
        latent_links=tuple(_LATENTS),
    )
    for link in _LATENTS
}


class Categorical(DistributionWithoutCdf):
    @np.errstate(invalid="ignore")
    def __init__(self, mu: Array) -> None:
        shifted = mu - np.max(mu, axis=0)
        self._log_p = shifted - np.log(np.exp(shifted).sum(axis=0))

    def log_density(self, y: Array) -> Array:
        impossible = (y < 1) | (y > len(self._log_p)) | (y > np.floor(y))
        return np.where(impossible, -np.inf, _pick(self._log_p, y))

    def mean(self) -> Array:
        """The probability of each level, along the first axis."""
        return np.asarray(np.exp(self._log_p))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        u = rng.random(shape)
        passed = (np.heaviside(u - p, 1.0) for p in np.cumsum(self.mean(), axis=0)[:-1])
        return np.asarray(sum(passed, np.ones(shape)))


CATEGORICAL = Family(
    "categorical",
    Support("nominal", "unordered levels", lower=1, closed=True),
    (FamilyParameter("mu", "probability of each level", ("logit",), 0, 1, working="logit"),),
    Categorical,
    StanForms(
        "categorical",
        log_density="""\
vector[N] chosen;
vector[N] log_total = logit_mu[1];
for (k in 2:size(logit_mu)) {
  log_total = log_sum_exp(log_total, logit_mu[k]);
}
for (n in 1:N) {
  chosen[n] = logit_mu[y[n], n];
}
return chosen - log_total;""",
        draws="""\
array[N] int level;
for (n in 1:N) {
  level[n] = categorical_rng(softmax(to_vector(logit_mu[:, n])));
}
return level;""",
    ),
    has_cdf=False,
)
