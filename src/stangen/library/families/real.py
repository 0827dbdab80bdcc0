"""Families on the whole real line."""

import math
from dataclasses import dataclass

import numpy as np

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, StanForms
from stangen.library.families.bases import RealDistribution, spread
from stangen.library.families.parts import REALS, TAILS, positive
from stangen.library.families.quantiles import newton_quantile
from stangen.library.families.special import (
    LOG_SQRT_2PI,
    log1m_exp,
    log_beta_cdf,
    log_diff_exp,
    log_integral,
    sp,
)

_LINKS = ("identity", "log", "inverse", "softplus")
_MEAN = FamilyParameter("mu", "mean", (*_LINKS, "logit", "probit", "cloglog", "cauchit"), units=1)
_SIGMA = positive("sigma", "residual standard deviation", units=1)


@dataclass(frozen=True)
class Gaussian(RealDistribution):
    mu: Array
    sigma: Array

    def _log_density(self, y: Array) -> Array:
        z = (y - self.mu) / self.sigma
        return np.asarray(-0.5 * z**2 - np.log(self.sigma) - LOG_SQRT_2PI)

    def _log_cdf(self, y: Array) -> Array:
        return sp.log_ndtr((y - self.mu) / self.sigma)

    def _log_ccdf(self, y: Array) -> Array:
        return sp.log_ndtr((self.mu - y) / self.sigma)

    def quantile(self, u: Array) -> Array:
        return np.asarray(self.mu + self.sigma * sp.ndtri(u))

    def mean(self) -> Array:
        return spread(self.mu, self.sigma)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.asarray(self.mu + self.sigma * rng.standard_normal(shape))


GAUSSIAN = Family(
    "gaussian",
    REALS,
    (_MEAN, _SIGMA),
    Gaussian,
    StanForms(
        "gaussian",
        {"identity": "normal({mu}, {sigma})"},
        terms={"z": "(y - mu) ./ sigma"},
        log_density="-0.5 * square(z) - log(sigma) - 0.5 * log(2 * pi())",
        log_cdf="log_Phi(z)",
        log_ccdf="log_Phi(-z)",
        score="z",
        draws="to_vector(normal_rng(mu, sigma))",
    ),
    pooling="gaussian",
    takes_se=True,
)


@dataclass(frozen=True)
class Student(RealDistribution):
    mu: Array
    sigma: Array
    nu: Array

    def _log_density(self, y: Array) -> Array:
        z = (y - self.mu) / self.sigma
        log_scale = sp.betaln(self.nu / 2, 0.5) + np.log(self.sigma * np.sqrt(self.nu))
        return np.asarray(-(self.nu + 1) / 2 * np.log1p(z**2 / self.nu) - log_scale)

    def _log_cdf(self, y: Array) -> Array:
        return self._log_below((y - self.mu) / self.sigma)

    def _log_ccdf(self, y: Array) -> Array:
        return self._log_below((self.mu - y) / self.sigma)

    def _log_below(self, z: Array) -> Array:
        # This transform of a t variable is the logit of a symmetric beta variable.
        logit = 2 * np.arcsinh(z / np.sqrt(self.nu))
        return log_beta_cdf(sp.expit(logit), sp.expit(-logit), self.nu / 2, self.nu / 2)

    def quantile(self, u: Array) -> Array:
        z = np.where(u == 0, -np.inf, np.where(u == 1, np.inf, sp.stdtrit(self.nu, u)))
        return np.asarray(self.mu + self.sigma * z)

    def mean(self) -> Array:
        return spread(self.mu, self.sigma, self.nu)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.asarray(self.mu + self.sigma * rng.standard_t(self.nu, shape))


STUDENT = Family(
    "student",
    REALS,
    (
        _MEAN,
        positive("sigma", "residual scale", units=1),
        FamilyParameter(
            "nu", "degrees of freedom", ("logm1", "identity"), lower=1, prior=("gamma", (2, 0.1))
        ),
    ),
    Student,
    StanForms(
        "student",
        {"identity": "student_t({nu}, {mu}, {sigma})"},
        terms={
            "z": "(y - mu) ./ (sigma .* sqrt(nu))",
            "log_scale": "log(sigma .* sqrt(nu * pi())) + lgamma(nu / 2) - lgamma((nu + 1) / 2)",
            TAILS: "log_beta_tails_at_logit(2 * asinh(z), nu / 2, nu / 2)",
        },
        log_density="-0.5 * (nu + 1) .* log1p(square(z)) - log_scale",
        log_cdf="tails[1]",
        log_ccdf="tails[2]",
        draws="to_vector(student_t_rng(nu, mu, sigma))",
    ),
    takes_se=True,
)


class SkewNormal(RealDistribution):
    """By its mean and standard deviation."""

    def __init__(self, mu: Array, sigma: Array, alpha: Array) -> None:
        self.mu, self.sigma, self.alpha = mu, sigma, alpha
        self._delta = alpha / np.hypot(1, alpha)
        self._omega = sigma / np.sqrt(1 - 2 / math.pi * self._delta**2)
        self._xi = mu - self._omega * self._delta * math.sqrt(2 / math.pi)

    def _log_density(self, y: Array) -> Array:
        z = (y - self._xi) / self._omega
        return np.asarray(_log_skew_density(z, self.alpha) - np.log(self._omega))

    def _log_cdf(self, y: Array) -> Array:
        return _log_skew_cdf((y - self._xi) / self._omega, self.alpha)

    def _log_ccdf(self, y: Array) -> Array:
        return _log_skew_cdf((self._xi - y) / self._omega, -self.alpha)

    def quantile(self, u: Array) -> Array:
        return newton_quantile(self, u, self.sigma)

    def mean(self) -> Array:
        return spread(self.mu, self.sigma, self.alpha)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        folded, plain = np.abs(rng.standard_normal(shape)), rng.standard_normal(shape)
        z = self._delta * folded + plain / np.hypot(1, self.alpha)
        return np.asarray(self._xi + self._omega * z)


def _log_skew_density(z: Array, alpha: Array) -> Array:
    return np.asarray(math.log(2) - LOG_SQRT_2PI - 0.5 * z**2 + sp.log_ndtr(alpha * z))


def _log_skew_cdf(z: Array, alpha: Array) -> Array:
    """The light tail is integrated. It and the heavy tail sum to twice a normal tail."""
    distance, slant = np.abs(z), np.abs(alpha)
    reach = 60 / (1 + slant**2)
    width = reach / (np.sqrt(distance**2 + reach) + distance)
    light = log_integral(lambda x: _log_skew_density(x, -slant), distance, width)
    heavy = log_diff_exp(math.log(2) + sp.log_ndtr(-distance), light)
    outer = np.where((z > 0) == (alpha > 0), heavy, light)
    return np.where(z > 0, log1m_exp(outer), outer)


SKEW_NORMAL = Family(
    "skew_normal",
    REALS,
    (
        _MEAN,
        _SIGMA,
        FamilyParameter(
            "alpha", "skewness", ("identity", "log", "softplus"), prior=("normal", (0, 4))
        ),
    ),
    SkewNormal,
    StanForms(
        "skew_normal",
        terms={
            "shift": "sqrt(2 / pi()) * alpha ./ sqrt(1 + square(alpha))",
            "omega": "sigma ./ sqrt(1 - square(shift))",
            "z": "(y - mu) ./ omega + shift",
            TAILS: "log_skew_normal_tails(z, alpha)",
        },
        log_density="log_Phi(alpha .* z) - 0.5 * square(z) - log(omega) + 0.5 * log(2 / pi())",
        log_cdf="tails[1]",
        log_ccdf="tails[2]",
        draws="to_vector(skew_normal_rng(mu - omega .* shift, omega, alpha))",
    ),
    takes_se=True,
)


@dataclass(frozen=True)
class ExGaussian(RealDistribution):
    """A normal plus an exponential with mean `beta`. `mu` is the mean of the sum."""

    mu: Array
    sigma: Array
    beta: Array

    def _standardized(self, y: Array) -> Array:
        return np.asarray((y - self.mu + self.beta) / self.sigma)

    def _log_delayed(self, y: Array) -> Array:
        """log P(the normal part <= y < the sum)."""
        z, k = self._standardized(y), self.sigma / self.beta
        scaled = np.log(sp.erfcx((k - z) / math.sqrt(2)) / 2) - z**2 / 2
        return np.where(z < k, scaled, k * (k / 2 - z) + sp.log_ndtr(z - k))

    def _log_density(self, y: Array) -> Array:
        return np.asarray(self._log_delayed(y) - np.log(self.beta))

    def _log_cdf(self, y: Array) -> Array:
        return log_diff_exp(sp.log_ndtr(self._standardized(y)), self._log_delayed(y))

    def _log_ccdf(self, y: Array) -> Array:
        return np.asarray(np.logaddexp(sp.log_ndtr(-self._standardized(y)), self._log_delayed(y)))

    def quantile(self, u: Array) -> Array:
        return newton_quantile(self, u, np.hypot(self.sigma, self.beta))

    def mean(self) -> Array:
        return spread(self.mu, self.sigma, self.beta)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        delay = self.beta * (rng.standard_exponential(shape) - 1)
        return np.asarray(self.mu + self.sigma * rng.standard_normal(shape) + delay)


EXGAUSSIAN = Family(
    "exgaussian",
    REALS,
    (
        FamilyParameter("mu", "mean", _LINKS, units=1),
        positive("sigma", "standard deviation of the normal part", units=1),
        positive("beta", "mean of the exponential part", units=1),
    ),
    ExGaussian,
    StanForms(
        "exgaussian",
        terms={
            "z": "(y - mu + beta) ./ sigma",
            "k": "sigma ./ beta",
            "log_delayed": "k .* (k / 2 - z) + log_Phi(z - k)",
        },
        log_density="log_delayed - log(beta)",
        log_cdf="log_diff_exp(log_Phi(z), log_delayed)",
        log_ccdf="log_sum_exp(log_Phi(-z), log_delayed)",
        draws="to_vector(exp_mod_normal_rng(mu - beta, sigma, inv(beta)))",
    ),
)
