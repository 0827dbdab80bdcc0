"""Families for positive measurements, such as durations."""

from dataclasses import dataclass, replace

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, StanForms
from stangen.library.families.bases import Edge, PositiveDistribution, spread
from stangen.library.families.parts import NDT, POSITIVES, TAILS, positive, where_positive
from stangen.library.families.quantiles import newton_quantile
from stangen.library.families.real import Gaussian
from stangen.library.families.special import (
    LOG_SQRT_2PI,
    log1m_exp,
    log_diff_exp,
    log_gamma_tails,
    sp,
)

_MEAN = FamilyParameter(
    "mu", "mean", ("log", "identity", "inverse", "softplus"), lower=0, working="log", units=1
)
_SHAPE = positive("shape", "shape", prior=("lognormal", (1, 2)))
_ON_LOG_SCALE = (
    FamilyParameter("mu", "mean on the log scale", ("identity", "inverse"), units=1),
    positive("sigma", "standard deviation on the log scale", units=1),
)


class Lognormal(PositiveDistribution):
    """Shifted by `ndt`, if that is given."""

    def __init__(self, mu: Array, sigma: Array, ndt: Edge = 0.0) -> None:
        self._logged, self.ndt = Gaussian(mu, sigma), ndt

    def edges(self) -> tuple[Edge, Edge]:
        return self.ndt, np.inf

    def _log_density(self, y: Array) -> Array:
        log_y = np.log(y - self.ndt)
        return np.asarray(self._logged.log_density(log_y) - log_y)

    def _log_cdf(self, y: Array) -> Array:
        return self._logged.log_cdf(np.log(y - self.ndt))

    def _log_ccdf(self, y: Array) -> Array:
        return self._logged.log_ccdf(np.log(y - self.ndt))

    @np.errstate(over="ignore")
    def quantile(self, u: Array) -> Array:
        return np.asarray(self.ndt + np.exp(self._logged.quantile(u)))

    @np.errstate(over="ignore")
    def mean(self) -> Array:
        return np.asarray(self.ndt + np.exp(self._logged.mu + self._logged.sigma**2 / 2))


_LOGNORMAL_TERMS = {"log_x": "log(x)", "z": "(log_x - mu) ./ sigma"}

LOGNORMAL = Family(
    "lognormal",
    POSITIVES,
    _ON_LOG_SCALE,
    Lognormal,
    StanForms(
        "lognormal",
        {"identity": "lognormal({mu}, {sigma})"},
        terms={**where_positive("y"), **_LOGNORMAL_TERMS},
        log_density="log(inside) - 0.5 * square(z) - log_x - log(sigma) - 0.5 * log(2 * pi())",
        log_cdf="log(inside) + log_Phi(z)",
        log_ccdf="inside .* log_Phi(-z)",
        score="(log(y) - mu) ./ sigma",
        draws="to_vector(lognormal_rng(mu, sigma))",
    ),
    transform="log",
)

SHIFTED_LOGNORMAL = Family(
    "shifted_lognormal",
    POSITIVES,
    (*_ON_LOG_SCALE, NDT),
    Lognormal,
    replace(
        LOGNORMAL.stan,
        stem="shifted_lognormal",
        statements={},
        terms={"elapsed": "y - ndt", **where_positive("elapsed"), **_LOGNORMAL_TERMS},
        score="(log(y - ndt) - mu) ./ sigma",
        draws="ndt + to_vector(lognormal_rng(mu, sigma))",
    ),
    transform="log",
)


@dataclass(frozen=True)
class Gamma(PositiveDistribution):
    mu: Array
    shape: Array

    def _scaled(self, y: Array) -> Array:
        return np.asarray(y * self.shape * np.exp(-self.mu))

    def _log_density(self, y: Array) -> Array:
        log_x = np.log(y * self.shape) - self.mu
        return np.asarray(self.shape * log_x - np.exp(log_x) - sp.gammaln(self.shape) - np.log(y))

    def _log_cdf(self, y: Array) -> Array:
        return log_gamma_tails(self._scaled(y), self.shape)[0]

    def _log_ccdf(self, y: Array) -> Array:
        return log_gamma_tails(self._scaled(y), self.shape)[1]

    def quantile(self, u: Array) -> Array:
        return np.asarray(sp.gammaincinv(self.shape, u) * self.mean() / self.shape)

    @np.errstate(over="ignore")
    def mean(self) -> Array:
        return spread(np.exp(self.mu), self.shape)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        y = rng.standard_gamma(self.shape, shape) * self.mean() / self.shape
        # A small shape gives draws that underflow to 0, which the family would refuse as data.
        return np.asarray(np.maximum(y, np.finfo(float).tiny))


GAMMA = Family(
    "gamma",
    POSITIVES,
    (_MEAN, _SHAPE),
    Gamma,
    StanForms(
        "gamma",
        {
            "log": "gamma({shape}, {shape} ./ exp({mu}))",
            "identity": "gamma({shape}, {shape} ./ {mu})",
        },
        terms={
            **where_positive("y"),
            "log_scaled": "log(x .* shape) - log_mu",
            TAILS: "log_gamma_tails(log_scaled, shape)",
        },
        log_density="log(inside) + shape .* log_scaled - exp(log_scaled) - lgamma(shape) - log(x)",
        log_cdf="log(inside) + tails[1]",
        log_ccdf="inside .* tails[2]",
        draws="to_vector(gamma_rng(shape, shape ./ exp(log_mu)))",
    ),
)


class Weibull(PositiveDistribution):
    """By its log mean. With no shape, it is the exponential."""

    def __init__(self, mu: Array, shape: Edge = 1.0) -> None:
        self.mu, self.shape = mu, shape
        self._log_scale = mu - sp.gammaln(1 + 1 / shape)

    def _log_hazard(self, y: Array) -> Array:
        """The log of the cumulative hazard."""
        return np.asarray(self.shape * (np.log(y) - self._log_scale))

    def _log_density(self, y: Array) -> Array:
        log_hazard = self._log_hazard(y)
        return np.asarray(np.log(self.shape) - np.log(y) + log_hazard - np.exp(log_hazard))

    def _log_cdf(self, y: Array) -> Array:
        log_hazard = self._log_hazard(y)
        return np.where(log_hazard < -40, log_hazard, log1m_exp(-np.exp(log_hazard)))

    def _log_ccdf(self, y: Array) -> Array:
        return np.asarray(-np.exp(self._log_hazard(y)))

    @np.errstate(divide="ignore", over="ignore")
    def quantile(self, u: Array) -> Array:
        return np.asarray(np.exp(self._log_scale + np.log(-np.log1p(-u)) / self.shape))

    @np.errstate(over="ignore")
    def mean(self) -> Array:
        return spread(np.exp(self.mu), self.shape)


EXPONENTIAL = Family(
    "exponential",
    POSITIVES,
    (_MEAN,),
    Weibull,
    StanForms(
        "exponential",
        {"log": "exponential(inv(exp({mu})))", "identity": "exponential(inv({mu}))"},
        terms={**where_positive("y"), "hazard": "x .* exp(-log_mu)"},
        log_density="log(inside) - log_mu - hazard",
        log_cdf="log(inside) + log1m_exp(-hazard)",
        log_ccdf="-inside .* hazard",
        draws="to_vector(exponential_rng(exp(-log_mu)))",
    ),
)

WEIBULL = Family(
    "weibull",
    POSITIVES,
    (_MEAN, _SHAPE),
    Weibull,
    StanForms(
        "weibull",
        terms={
            **where_positive("y"),
            "log_scale": "log_mu - lgamma(1 + inv(shape))",
            "log_hazard": "shape .* (log(x) - log_scale)",
        },
        log_density="log(inside) + log(shape ./ x) + log_hazard - exp(log_hazard)",
        log_cdf="log(inside) + log1m_exp(-exp(log_hazard))",
        log_ccdf="-inside .* exp(log_hazard)",
        draws="to_vector(weibull_rng(shape, exp(log_scale)))",
    ),
)


@dataclass(frozen=True)
class InverseGaussian(PositiveDistribution):
    mu: Array
    shape: Array

    def _standardized(self, y: Array) -> Array:
        return np.asarray(np.sqrt(self.shape / y) * (y / self.mu - 1))

    def _log_reflected(self, y: Array) -> Array:
        far = np.sqrt(self.shape / y) * (y / self.mu + 1)
        return np.asarray(2 * self.shape / self.mu + sp.log_ndtr(-far))

    def _log_density(self, y: Array) -> Array:
        twice = np.log(self.shape) - 3 * np.log(y) - self._standardized(y) ** 2
        return np.asarray(twice / 2 - LOG_SQRT_2PI)

    def _log_cdf(self, y: Array) -> Array:
        return np.asarray(np.logaddexp(sp.log_ndtr(self._standardized(y)), self._log_reflected(y)))

    def _log_ccdf(self, y: Array) -> Array:
        return log_diff_exp(sp.log_ndtr(-self._standardized(y)), self._log_reflected(y))

    def quantile(self, u: Array) -> Array:
        return newton_quantile(self, u, np.sqrt(self.mu**3 / self.shape), lower=0)

    def mean(self) -> Array:
        return spread(self.mu, self.shape)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        distance = np.sqrt(self.shape)
        return draw_passage_time(rng, distance, distance / self.mu, shape)


@np.errstate(all="ignore")
def draw_passage_time(
    rng: np.random.Generator, distance: Array, speed: Array, shape: tuple[int, ...]
) -> Array:
    """When a Brownian motion with drift `speed` >= 0 first covers a distance.

    This is Michael, Schucany and Haas's method, in a form that holds down to a speed of 0.
    """
    chi, pull = rng.standard_normal(shape) ** 2, 2 * distance * speed
    early = 2 * distance**2 / (pull + chi + np.sqrt(chi * (chi + 2 * pull)))
    is_early = rng.random(shape) * (distance + speed * early) <= distance
    return np.asarray(np.where(is_early, early, (distance / speed) ** 2 / early))


INVERSE_GAUSSIAN = Family(
    "inverse_gaussian",
    POSITIVES,
    (
        replace(
            _MEAN, links=("1/mu^2", "inverse", "identity", "log", "softplus"), working="identity"
        ),
        replace(positive("shape", "shape", units=1), precision_power=3),
    ),
    InverseGaussian,
    StanForms(
        "inverse_gaussian",
        terms={
            **where_positive("y"),
            "root": "sqrt(shape ./ x)",
            "z": "root .* (x ./ mu - 1)",
            "log_reflected": "2 * shape ./ mu + log_Phi(-z - 2 * root)",
        },
        log_density="log(inside) + log(root ./ x) - 0.5 * square(z) - 0.5 * log(2 * pi())",
        log_cdf="log(inside) + log_sum_exp(log_Phi(z), log_reflected)",
        log_ccdf="inside .* log_diff_exp(log_Phi(-z), log_reflected)",
        draws="""\
vector[N] h = square(to_vector(normal_rng(zeros_vector(N), 1))) .* mu ./ (2 * shape);
vector[N] ratio = 1 + h + sqrt(h .* (h + 2));
vector[N] late = to_vector(bernoulli_rng(inv(1 + ratio)));
return mu .* (late .* ratio + (1 - late) ./ ratio);""",
    ),
)
