"""Families for yes-or-no outcomes and counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, StanForms, Support
from stangen.library.families.bases import CountDistribution, Edge, spread
from stangen.library.families.parts import (
    BETA_SHAPES,
    COUNTS,
    PHI,
    PROBABILITY_LINKS,
    TAILS,
    positive,
    probability,
)
from stangen.library.families.special import (
    log_beta_cdf,
    log_choose,
    log_gamma_tails,
    sp,
    times_log,
)

_SUCCESS = probability("mu", "probability of success", PROBABILITY_LINKS)
_SUCCESSES = replace(COUNTS, words="whole numbers from 0 to the number of trials")
_RATE = FamilyParameter(
    "mu", "mean", ("log", "identity", "sqrt", "softplus"), lower=0, working="log", units=1
)
# `x` is the count, or 0 where a truncation bound lies below it.
_COUNT_TERMS = {"k": "to_vector(y)", "reached": "is_positive(k + 1)", "x": "reached .* k"}
_LARGEST_RATE = 1e15


@dataclass(frozen=True)
class Bernoulli(CountDistribution):
    mu: Array

    def edges(self) -> tuple[Edge, Edge]:
        return 0.0, 1.0

    def _log_density(self, k: Array) -> Array:
        return sp.log_expit((2 * k - 1) * self.mu)

    def _log_cdf(self, k: Array) -> Array:
        return sp.log_expit(-self.mu)

    def _log_ccdf(self, k: Array) -> Array:
        return sp.log_expit(self.mu)

    def quantile(self, u: Array) -> Array:
        return np.asarray(np.heaviside(u - sp.expit(-self.mu), 0.0))

    def mean(self) -> Array:
        return sp.expit(self.mu)


BERNOULLI = Family(
    "bernoulli",
    Support("binary", "0 or 1", lower=0, upper=1, closed=True),
    (_SUCCESS,),
    Bernoulli,
    StanForms(
        "bernoulli",
        {"logit": "bernoulli_logit({mu})", "identity": "bernoulli({mu})"},
        faster={"logit": "bernoulli_logit_glm({no_columns}, {mu}, rep_vector(0, 0))"},
        terms={
            "k": "to_vector(y)",
            "reached": "is_positive(k + 1)",
            "short": "is_positive(1 - k)",
            "log_success": "log_inv_logit(logit_mu)",
        },
        log_density="log_inv_logit((2 * k - 1) .* logit_mu)",
        log_cdf="log(reached) + short .* log_inv_logit(-logit_mu)",
        log_ccdf="log(short) + reached .* log_success",
        score="normal_score(log_success - logit_mu, log_success)",
        draws="bernoulli_logit_rng(logit_mu)",
    ),
    pooling="binomial",
)


@dataclass(frozen=True)
class Binomial(CountDistribution):
    trials: Array
    mu: Array

    def edges(self) -> tuple[Edge, Edge]:
        return 0.0, self.trials

    def _log_density(self, k: Array) -> Array:
        successes = times_log(k, sp.log_expit(self.mu))
        failures = times_log(self.trials - k, sp.log_expit(-self.mu))
        return np.asarray(log_choose(self.trials, k) + successes + failures)

    def _log_cdf(self, k: Array) -> Array:
        return log_beta_cdf(sp.expit(-self.mu), sp.expit(self.mu), self.trials - k, k + 1)

    def _log_ccdf(self, k: Array) -> Array:
        return log_beta_cdf(sp.expit(self.mu), sp.expit(-self.mu), k + 1, self.trials - k)

    def mean(self) -> Array:
        return np.asarray(self.trials * sp.expit(self.mu))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return _draw_binomial(rng, self.trials, sp.expit(self.mu), shape)


def _draw_binomial(
    rng: np.random.Generator, trials: Array, p: Array, shape: tuple[int, ...]
) -> Array:
    draws = rng.binomial(np.nan_to_num(trials).astype(np.int64), np.nan_to_num(p), shape)
    return np.where(np.isnan(trials + p), np.nan, draws)


BINOMIAL = Family(
    "binomial",
    _SUCCESSES,
    (_SUCCESS,),
    Binomial,
    StanForms(
        "binomial",
        {"logit": "binomial_logit({trials}, {mu})", "identity": "binomial({trials}, {mu})"},
        terms={
            **_COUNT_TERMS,
            "n": "to_vector(trials)",
            "possible": "is_positive(n - k + 1)",
            "log_ways": "log(possible) + lchoose(n, possible .* k)",
            "short": "is_positive(n - x)",
            TAILS: "log_beta_tails_at_logit(-logit_mu, short .* (n - x) + (1 - short), x + 1)",
        },
        log_density="log_ways + n .* log_inv_logit(logit_mu) - (n - k) .* logit_mu",
        log_cdf="log(reached) + short .* tails[1]",
        log_ccdf="log(is_positive(n - k)) + reached .* tails[2]",
        draws="binomial_rng(trials, inv_logit(logit_mu))",
    ),
    needs=("trials",),
    pooling="binomial",
)


class BetaBinomial(CountDistribution):
    def __init__(self, trials: Array, mu: Array, phi: Array) -> None:
        self.trials = trials
        self._a, self._b = phi * sp.expit(mu), phi * sp.expit(-mu)

    def edges(self) -> tuple[Edge, Edge]:
        return 0.0, self.trials

    def _log_density(self, k: Array) -> Array:
        ratio = sp.betaln(k + self._a, self.trials - k + self._b) - sp.betaln(self._a, self._b)
        return np.asarray(log_choose(self.trials, k) + ratio)

    def _log_probabilities(self) -> Iterator[tuple[int, Array]]:
        for count in range(int(np.nanmax(self.trials, initial=0)) + 1):
            yield count, self.log_density(np.array(count))

    def _log_cdf(self, k: Array) -> Array:
        total = np.array(-np.inf)
        for count, log_p in self._log_probabilities():
            total = np.logaddexp(total, np.where(count > k, -np.inf, log_p))
        return np.asarray(np.minimum(total, 0))

    def _log_ccdf(self, k: Array) -> Array:
        return self._failures().log_cdf(self.trials - k - 1)

    def _failures(self) -> "BetaBinomial":
        return BetaBinomial(self.trials, np.log(self._b / self._a), self._a + self._b)

    def quantile(self, u: Array) -> Array:
        below, result = np.zeros(()), np.zeros(())
        for _, log_p in self._log_probabilities():
            below = below + np.exp(log_p)
            result = result + np.heaviside(u - below, 0.0)
        return np.asarray(np.minimum(result, self.trials))

    def mean(self) -> Array:
        return np.asarray(self.trials * self._a / (self._a + self._b))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        tiny = np.finfo(float).tiny
        p = rng.beta(np.maximum(self._a, tiny), np.maximum(self._b, tiny), shape)
        return _draw_binomial(rng, self.trials, p, shape)


BETA_BINOMIAL = Family(
    "beta_binomial",
    _SUCCESSES,
    (probability("mu", "mean probability of success", PROBABILITY_LINKS[:-1]), PHI),
    BetaBinomial,
    StanForms(
        "beta_binomial",
        terms={
            **BETA_SHAPES,
            "n": "to_vector(trials)",
            "possible": "is_positive(n - to_vector(y) + 1)",
            "k": "possible .* to_vector(y)",
            "log_ratio": "lgamma(k + a) - lgamma(a) + lgamma(n - k + b) - lgamma(b)",
            TAILS: "log_beta_binomial_tails(y, trials, a, b)",
        },
        log_density="log(possible) + lchoose(n, k) + log_ratio + lgamma(phi) - lgamma(n + phi)",
        log_cdf="tails[1]",
        log_ccdf="tails[2]",
        draws="beta_binomial_rng(trials, a, b)",
    ),
    needs=("trials",),
)


@dataclass(frozen=True)
class Poisson(CountDistribution):
    mu: Array

    def _log_density(self, k: Array) -> Array:
        return np.asarray(times_log(k, self.mu) - self.mean() - sp.gammaln(k + 1))

    def _log_cdf(self, k: Array) -> Array:
        return log_gamma_tails(self.mean(), k + 1)[1]

    def _log_ccdf(self, k: Array) -> Array:
        return log_gamma_tails(self.mean(), k + 1)[0]

    @np.errstate(over="ignore")
    def mean(self) -> Array:
        return np.asarray(np.exp(self.mu))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return _draw_poisson(rng, self.mean(), shape)


def _draw_poisson(rng: np.random.Generator, rate: Array, shape: tuple[int, ...]) -> Array:
    """NumPy refuses the rates that a wide prior can give. There the distribution is normal."""
    ordinary = rate < _LARGEST_RATE
    draws = rng.poisson(np.where(ordinary, rate, 0), shape).astype(float)
    if ordinary.all():
        return draws
    noise = rng.standard_normal(shape) / np.sqrt(np.maximum(rate, _LARGEST_RATE))
    return np.where(ordinary, draws, np.round(rate * (1 + noise)))


POISSON = Family(
    "poisson",
    COUNTS,
    (_RATE,),
    Poisson,
    StanForms(
        "poisson",
        {"log": "poisson_log({mu})", "identity": "poisson({mu})"},
        terms={**_COUNT_TERMS, TAILS: "log_gamma_tails(log_mu, x + 1)"},
        log_density="k .* log_mu - exp(log_mu) - lgamma(k + 1)",
        log_cdf="log(reached) + tails[2]",
        log_ccdf="reached .* tails[1]",
        draws="poisson_log_rng(log_mu)",
    ),
)


class NegativeBinomial(CountDistribution):
    def __init__(self, mu: Array, shape: Array) -> None:
        self.mu, self.shape = mu, shape
        self._odds = mu - np.log(shape)

    def _log_density(self, k: Array) -> Array:
        ways = -sp.betaln(k + 1, self.shape) - np.log(k + self.shape)
        events = times_log(k, sp.log_expit(self._odds))
        return np.asarray(ways + events + self.shape * sp.log_expit(-self._odds))

    def _log_cdf(self, k: Array) -> Array:
        return log_beta_cdf(sp.expit(-self._odds), sp.expit(self._odds), self.shape, k + 1)

    def _log_ccdf(self, k: Array) -> Array:
        return log_beta_cdf(sp.expit(self._odds), sp.expit(-self._odds), k + 1, self.shape)

    @np.errstate(over="ignore")
    def mean(self) -> Array:
        return spread(np.exp(self.mu), self.shape)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        rate = self.mean() * rng.standard_gamma(self.shape, shape) / self.shape
        return _draw_poisson(rng, rate, shape)


NEGBINOMIAL = Family(
    "negbinomial",
    COUNTS,
    (_RATE, positive("shape", "inverse overdispersion", prior=("inv_gamma", (0.4, 0.3)))),
    NegativeBinomial,
    StanForms(
        "negbinomial",
        {"log": "neg_binomial_2_log({mu}, {shape})", "identity": "neg_binomial_2({mu}, {shape})"},
        terms={
            **_COUNT_TERMS,
            "log_odds": "log_mu - log(shape)",
            # A difference of lgammas loses its digits as the shape grows towards the Poisson.
            "log_ways": "-lbeta(k + 1, shape) - log(k + shape)",
            TAILS: "log_beta_tails_at_logit(-log_odds, shape, x + 1)",
        },
        log_density="log_ways + k .* log_odds - (k + shape) .* log1p_exp(log_odds)",
        log_cdf="log(reached) + tails[1]",
        log_ccdf="reached .* tails[2]",
        draws="neg_binomial_2_log_rng(log_mu, shape)",
    ),
)
