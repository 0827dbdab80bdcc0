"""Families for proportions and slider ratings, between 0 and 1."""

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Distribution, Family, StanForms, Support
from stangen.library.families.bases import Edge, RealDistribution
from stangen.library.families.parts import BETA_SHAPES, PHI, PROBABILITY_LINKS, TAILS, probability
from stangen.library.families.special import log1m_exp, log_beta_cdf, sp
from stangen.library.families.wrappers import Mixture
from stangen.library.families.zeros import Atom

_WITH_ENDS = Support("real", "numbers from 0 to 1", lower=0, upper=1, atoms=(0, 1))
_MEAN_BETWEEN = "mean of the values between 0 and 1"
_TINY = float(np.finfo(float).tiny)


def _strictly_inside(y: Array) -> Array:
    """Small shapes put draws so near an end that they round to it, which is a different outcome."""
    return np.asarray(np.clip(y, _TINY, np.nextafter(1, 0)))


class Beta(RealDistribution):
    def __init__(self, mu: Array, phi: Array) -> None:
        self._a, self._b = phi * sp.expit(mu), phi * sp.expit(-mu)

    def edges(self) -> tuple[Edge, Edge]:
        return 0.0, 1.0

    def _log_density(self, y: Array) -> Array:
        kernel = (self._a - 1) * np.log(y) + (self._b - 1) * np.log1p(-y)
        return np.asarray(kernel - sp.betaln(self._a, self._b))

    def _log_cdf(self, y: Array) -> Array:
        return log_beta_cdf(y, 1 - y, self._a, self._b)

    def _log_ccdf(self, y: Array) -> Array:
        return log_beta_cdf(1 - y, y, self._b, self._a)

    def quantile(self, u: Array) -> Array:
        return _strictly_inside(sp.betaincinv(np.maximum(self._a, _TINY), self._b + _TINY, u))

    def mean(self) -> Array:
        return np.asarray(self._a / (self._a + self._b))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return _strictly_inside(rng.beta(self._a + _TINY, self._b + _TINY, shape))


_BETA_TERMS = {
    **BETA_SHAPES,
    "past_zero": "is_above_zero(y)",
    "short": "is_positive(1 - y)",
    "inside": "past_zero .* short",
    "x": "inside .* y + 0.5 * (1 - inside)",
    "log_beta": "(a - 1) .* log(x) + (b - 1) .* log1m(x) + lgamma(phi) - lgamma(a) - lgamma(b)",
    TAILS: "log_beta_tails(x, a, b)",
}

BETA = Family(
    "beta",
    Support("real", "numbers strictly between 0 and 1", lower=0, upper=1),
    (probability("mu", "mean", PROBABILITY_LINKS), PHI),
    Beta,
    StanForms(
        "beta",
        {
            "logit": "beta(inv_logit({mu}) .* {phi}, inv_logit(-{mu}) .* {phi})",
            "identity": "beta_proportion({mu}, {phi})",
        },
        terms=_BETA_TERMS,
        log_density="log(inside) + log_beta",
        log_cdf="log(past_zero) + inside .* tails[1]",
        log_ccdf="log(short) + inside .* tails[2]",
        score="normal_score(tails[1], tails[2])",
        draws="to_vector(beta_rng(a, b))",
    ),
)


class BetaWithEnds(Mixture):
    """Atoms at 0 and 1, and a beta between them."""

    def __init__(self, log_zero: Array, log_between: Array, log_one: Array, beta: Beta) -> None:
        super().__init__((log_zero, log_between, log_one), (Atom(0), beta, Atom(1)))
        self._zero, self._between, self._beta = np.exp(log_zero), np.exp(log_between), beta

    @np.errstate(all="ignore")
    def quantile(self, u: Array) -> Array:
        share = (u - self._zero) / self._between
        between = self._beta.quantile(np.clip(share, 0, 1))
        return np.where(u <= self._zero, 0.0, np.where(share > 1, 1.0, between))


def _with_ends(stem: str, terms: dict[str, str], log_density: str) -> StanForms:
    """The Stan forms of a beta with atoms, from the terms `p_zero`, `p_between` and `p_one`."""
    return StanForms(
        stem,
        terms={
            **_BETA_TERMS,
            "reached": "1 - is_above_zero(-y)",
            "is_zero": "reached - past_zero",
            "is_one": "1 - short - is_positive(y - 1)",
            **terms,
            "log_below": "log(p_zero + p_between .* inside .* exp(tails[1]))",
            "log_above": "log(p_one + p_between .* (inside .* exp(tails[2]) + (1 - inside)))",
        },
        log_density=f"log(inside + is_zero + is_one) + {log_density}",
        log_cdf="log(reached) + short .* log_below",
        log_ccdf="log(short) + reached .* log_above",
        score="normal_score(log_below, log_above)",
        draws="""\
vector[N] u = to_vector(uniform_rng(zeros_vector(N), 1));
vector[N] one = is_positive(p_one - u);
vector[N] between = is_positive(p_one + p_between - u) - one;
return one + between .* to_vector(beta_rng(a, b));""",
    )


def _zero_one_inflated_beta(mu: Array, phi: Array, zoi: Array, coi: Array) -> Distribution:
    log_end = sp.log_expit(zoi)
    return BetaWithEnds(
        log_end + sp.log_expit(-coi), sp.log_expit(-zoi), log_end + sp.log_expit(coi), Beta(mu, phi)
    )


ZERO_ONE_INFLATED_BETA = Family(
    "zero_one_inflated_beta",
    _WITH_ENDS,
    (
        probability("mu", _MEAN_BETWEEN, PROBABILITY_LINKS),
        PHI,
        probability("zoi", "probability of a 0 or a 1"),
        probability("coi", "probability of a 1, given a 0 or a 1"),
    ),
    _zero_one_inflated_beta,
    _with_ends(
        "zero_one_inflated_beta",
        {
            "p_zero": "inv_logit(logit_zoi) .* inv_logit(-logit_coi)",
            "p_between": "inv_logit(-logit_zoi)",
            "p_one": "inv_logit(logit_zoi) .* inv_logit(logit_coi)",
            "log_part": "log_inv_logit((1 - 2 * inside) .* logit_zoi)",
            "log_end": "log(inside + (1 - inside) .* inv_logit((2 * is_one - 1) .* logit_coi))",
        },
        "log_part + log_end + inside .* log_beta",
    ),
)


def _ordered_beta(mu: Array, phi: Array, cutpoints: Array) -> Distribution:
    first, second = cutpoints
    log_between = sp.log_expit(mu - first) + sp.log_expit(second - mu) + log1m_exp(first - second)
    return BetaWithEnds(
        sp.log_expit(first - mu), log_between, sp.log_expit(mu - second), Beta(mu, phi)
    )


ORDERED_BETA = Family(
    "ordered_beta",
    _WITH_ENDS,
    (probability("mu", _MEAN_BETWEEN, ("logit",)), PHI),
    _ordered_beta,
    _with_ends(
        "ordered_beta",
        {
            "over_first": "logit_mu - cutpoints[1]",
            "under_second": "cutpoints[2] - logit_mu",
            "real log_gap": "log1m_exp(cutpoints[1] - cutpoints[2])",
            "p_zero": "inv_logit(-over_first)",
            "p_between": "inv_logit(over_first) .* inv_logit(under_second) * exp(log_gap)",
            "p_one": "inv_logit(-under_second)",
            "log_first": "short .* log_inv_logit((1 - 2 * is_zero) .* over_first)",
            "log_second": "past_zero .* log_inv_logit((1 - 2 * is_one) .* under_second)",
        },
        "log_first + log_second + inside .* (log_gap + log_beta)",
    ),
    cutpoints=2,
)
