"""Every family at chosen parameter values, each with a density from an outside source."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats

from stangen.library.distributions.point_masses import distribution_of
from stangen.library.families import family_named

TO_WORKING = {"identity": np.asarray, "log": np.log, "logit": special.logit}


@dataclass(frozen=True)
class Case:
    name: str
    values: dict
    """The parameters on their natural scale, with any `cutpoints`, `trials` and `dec`."""
    log_density: Callable
    """The outside source."""
    points: tuple
    """Outcomes inside the support, from far in one tail to far in the other."""
    link: str | None = None
    label: str = field(default="", kw_only=True)
    kink: float | None = field(default=None, kw_only=True)
    """Where an integral of the density must be split."""

    @property
    def id(self):
        return "-".join(part for part in (self.name, self.link, self.label) if part)

    @property
    def family(self):
        return family_named(self.name, self.link)

    def working(self):
        """The family's arguments, on the scales that its distribution and Stan functions take."""
        arguments = {name: np.asarray(value, dtype=float) for name, value in self.values.items()}
        for parameter in self.family.parameters:
            scale = "log" if self.family.support.kind == "nominal" else parameter.working
            arguments[parameter.name] = TO_WORKING[scale](arguments[parameter.name])
        return {name: arguments[name] for name in self.family.arguments}

    def distribution(self):
        return distribution_of(self.family, **self.working())


def skew_normal(mean, sd, alpha):
    standard = stats.skewnorm(alpha)
    scale = sd / standard.std()
    return stats.skewnorm(alpha, mean - scale * standard.mean(), scale).logpdf


def negbinomial(mean, shape):
    return stats.nbinom(shape, shape / (shape + mean)).logpmf


def with_atoms(atoms, rest):
    """Point masses, and what is left spread by the log density `rest`."""

    def log_density(y):
        result = np.log1p(-sum(atoms.values())) + rest(y)
        for value, p in atoms.items():
            result = np.where(y == value, np.log(p), result)
        return result

    return log_density


def inflated(zi, base):
    return lambda y: np.logaddexp(np.where(y == 0, np.log(zi), -np.inf), np.log1p(-zi) + base(y))


def by_level(probabilities):
    return lambda y: np.log(probabilities)[np.asarray(y, dtype=int) - 1]


def cumulative(link, latent):
    values = {"mu": 0.4, "disc": 1.3, "cutpoints": (-1.0, 0.2, 1.5)}
    below = latent.cdf(1.3 * (np.array([-np.inf, -1.0, 0.2, 1.5, np.inf]) - 0.4))
    return Case("cumulative", values, by_level(np.diff(below)), (1, 2, 3, 4), link)


def stepwise(name, link, latent):
    values = {"mu": 0.4, "disc": 1.3, "cutpoints": (0.3, 0.0, 0.7)}
    z = 1.3 * (np.array(values["cutpoints"]) - 0.4)
    go = latent.sf(z) if name == "sratio" else latent.cdf(-z)
    if name == "acat":
        weights = np.cumprod([1, *(go / (1 - go))])
    else:
        weights = np.cumprod([1, *go]) * [*(1 - go), 1]
    return Case(name, values, by_level(weights / weights.sum()), (1, 2, 3, 4), link)


def wiener(drift, bs, ndt, bias):
    """Feller's series for the lower boundary, summed far past convergence. SciPy has no wiener.

    test_functions.py compares with Stan's own wiener_lpdf too.
    """

    def log_density(y):
        t, k = np.asarray(y) - ndt, np.arange(1, 2001)
        waves = np.exp(-np.multiply.outer(t, k**2 - 1) * np.pi**2 / (2 * bs**2))
        total = waves @ (k * np.sin(k * np.pi * bias)) * np.pi / bs**2
        return np.log(total) - drift * bs * bias - t * (drift**2 + np.pi**2 / bs**2) / 2

    return log_density


def lba(drift, threshold, start, sd, ndt):
    """The density of distance / speed, averaged over the distance by quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    distance = threshold - start * (nodes + 1) / 2

    def log_density(y):
        t = np.asarray(y)[..., None] - ndt
        each = stats.norm.logpdf(distance / t, drift, sd) + np.log(distance * weights / 2)
        return special.logsumexp(each - 2 * np.log(t), axis=-1) - stats.norm.logcdf(drift / sd)

    return log_density


REALS = (-60, -4, 0.3, 1.5, 2.4, 9, 90)
TIMES = (1e-30, 1e-3, 0.4, 1, 2.5, 12, 900)
COUNTS = (0, 1, 2, 5, 11, 40, 400)
SHARES = (1e-30, 1e-4, 0.2, 0.5, 0.9, 1 - 1e-9)
LATENTS = {
    "logit": stats.logistic,
    "probit": stats.norm,
    "cloglog": stats.gumbel_l,
    "cauchit": stats.cauchy,
}

CASES = (
    Case("gaussian", {"mu": 1.5, "sigma": 1.2}, stats.norm(1.5, 1.2).logpdf, REALS),
    Case("student", {"mu": 1.5, "sigma": 1.2, "nu": 4}, stats.t(4, 1.5, 1.2).logpdf, REALS),
    Case("skew_normal", {"mu": 1.5, "sigma": 1.2, "alpha": 3}, skew_normal(1.5, 1.2, 3), REALS),
    Case(
        "exgaussian",
        {"mu": 0.9, "sigma": 0.1, "beta": 0.3},
        stats.exponnorm(3, 0.6, 0.1).logpdf,
        (-4, 0.2, 0.6, 0.9, 3, 300),
    ),
    Case(
        "lognormal",
        {"mu": 0.2, "sigma": 0.5},
        stats.lognorm(0.5, scale=np.exp(0.2)).logpdf,
        TIMES,
    ),
    Case(
        "shifted_lognormal",
        {"mu": -0.6, "sigma": 0.5, "ndt": 0.3},
        stats.lognorm(0.5, 0.3, np.exp(-0.6)).logpdf,
        (0.301, 0.5, 0.9, 3, 900),
    ),
    Case("gamma", {"mu": 2, "shape": 3.5}, stats.gamma(3.5, scale=2 / 3.5).logpdf, TIMES),
    Case("exponential", {"mu": 1.1}, stats.expon(scale=1.1).logpdf, TIMES),
    Case(
        "weibull",
        {"mu": 2, "shape": 1.6},
        stats.weibull_min(1.6, scale=2 / stats.weibull_min(1.6).mean()).logpdf,
        TIMES,
    ),
    Case(
        "inverse_gaussian",
        {"mu": 1.2, "shape": 3},
        stats.invgauss(1.2 / 3, scale=3).logpdf,
        TIMES[1:],
    ),
    Case(
        "hurdle_lognormal",
        {"mu": 0.2, "sigma": 0.5, "hu": 0.3},
        with_atoms({0: 0.3}, stats.lognorm(0.5, scale=np.exp(0.2)).logpdf),
        (0, *TIMES),
    ),
    Case(
        "wiener",
        {"dec": 0, "mu": 0.8, "bs": 1.5, "ndt": 0.3, "bias": 0.4},
        wiener(0.8, 1.5, 0.3, 0.4),
        (0.32, 0.5, 1.08, 1.09, 2, 40),
    ),
    Case(
        "wald",
        {"mu": 2, "threshold": 1.2, "ndt": 0.3},
        stats.invgauss(1 / 2.4, 0.3, 1.44).logpdf,
        (0.301, 0.5, 0.9, 3, 900),
    ),
    Case(
        "lba",
        {"mu": 2, "threshold": 1.2, "start": 0.5, "sd": 0.8, "ndt": 0.3},
        lba(2, 1.2, 0.5, 0.8, 0.3),
        (0.4, 0.5, 0.9, 3, 900),
    ),
    Case("von_mises", {"mu": 0.7, "kappa": 6}, stats.vonmises(6, 0.7).logpdf, (-3.1, -1, 0.7, 3)),
    Case("uniform", {"lower": -1, "upper": 3}, stats.uniform(-1, 4).logpdf, (-0.99, 0, 2.9)),
    Case("beta", {"mu": 0.3, "phi": 10}, stats.beta(3, 7).logpdf, SHARES),
    Case(
        "zero_one_inflated_beta",
        {"mu": 0.3, "phi": 10, "zoi": 0.25, "coi": 0.6},
        with_atoms({0: 0.1, 1: 0.15}, stats.beta(3, 7).logpdf),
        (0, *SHARES, 1),
    ),
    Case(
        "ordered_beta",
        {"mu": 0.6, "phi": 10, "cutpoints": (-1.5, 1.8)},
        with_atoms(
            {0: special.expit(-1.5 - np.log(1.5)), 1: special.expit(np.log(1.5) - 1.8)},
            stats.beta(6, 4).logpdf,
        ),
        (0, *SHARES, 1),
    ),
    Case("bernoulli", {"mu": 0.3}, stats.bernoulli(0.3).logpmf, (0, 1)),
    Case("binomial", {"trials": 20, "mu": 0.3}, stats.binom(20, 0.3).logpmf, (0, 1, 6, 19, 20)),
    Case(
        "beta_binomial",
        {"trials": 20, "mu": 0.3, "phi": 5},
        stats.betabinom(20, 1.5, 3.5).logpmf,
        (0, 1, 6, 19, 20),
    ),
    Case("poisson", {"mu": 4}, stats.poisson(4).logpmf, COUNTS),
    Case("negbinomial", {"mu": 4, "shape": 2.5}, negbinomial(4, 2.5), COUNTS),
    Case("geometric", {"mu": 4}, stats.geom(1 / 5, loc=-1).logpmf, COUNTS),
    Case(
        "zero_inflated_poisson",
        {"mu": 4, "zi": 0.3},
        inflated(0.3, stats.poisson(4).logpmf),
        COUNTS,
    ),
    Case(
        "zero_inflated_negbinomial",
        {"mu": 6, "shape": 3, "zi": 0.3},
        inflated(0.3, negbinomial(6, 3)),
        COUNTS,
    ),
    Case(
        "hurdle_poisson",
        {"mu": 2, "hu": 0.3},
        with_atoms({0: 0.3}, lambda y: stats.poisson.logpmf(y, 2) - stats.poisson.logsf(0, 2)),
        COUNTS,
    ),
    Case(
        "asym_laplace",
        {"mu": 1.4, "sigma": 0.6, "quantile": 0.2},
        stats.laplace_asymmetric(0.5, 1.4, 0.6 / 0.4).logpdf,
        REALS,
        kink=1.4,
    ),
    Case(
        "hurdle_gamma",
        {"mu": 2, "shape": 3.5, "hu": 0.3},
        with_atoms({0: 0.3}, stats.gamma(3.5, scale=2 / 3.5).logpdf),
        (0, *TIMES),
    ),
    Case(
        "hurdle_negbinomial",
        {"mu": 4, "shape": 2, "hu": 0.3},
        with_atoms({0: 0.3}, lambda y: negbinomial(4, 2)(y) - np.log(8 / 9)),
        COUNTS,
    ),
    Case(
        "zero_inflated_beta",
        {"mu": 0.3, "phi": 10, "zi": 0.25},
        with_atoms({0: 0.25}, stats.beta(3, 7).logpdf),
        (0, *SHARES),
    ),
    Case(
        "zero_inflated_binomial",
        {"trials": 20, "mu": 0.3, "zi": 0.25},
        inflated(0.25, stats.binom(20, 0.3).logpmf),
        (0, 1, 6, 19, 20),
    ),
    *(cumulative(*each) for each in LATENTS.items()),
    *(stepwise(name, *each) for name in ("sratio", "cratio", "acat") for each in LATENTS.items()),
    Case("categorical", {"mu": (0.2, 0.5, 0.3)}, by_level((0.2, 0.5, 0.3)), (1, 2, 3)),
)
"""Ordinary values, which data can recover."""

HARD_CASES = (
    Case(
        "student",
        {"mu": 0, "sigma": 1, "nu": 900},
        stats.t(900).logpdf,
        (-200, -2, 0, 1, 200),
        label="nearly_normal",
    ),
    Case(
        "skew_normal",
        {"mu": 0, "sigma": 1, "alpha": -15},
        skew_normal(0, 1, -15),
        (-70, -2, 0, 1.3, 1.4, 6),
        label="steep",
    ),
    Case(
        "skew_normal",
        {"mu": 0, "sigma": 1, "alpha": 0},
        stats.norm.logpdf,
        (-9, 0, 1),
        label="symmetric",
    ),
    Case(
        "exgaussian",
        {"mu": 1, "sigma": 1, "beta": 0.02},
        stats.exponnorm(0.02, 0.98, 1).logpdf,
        (-9, 1, 2, 70),
        label="nearly_normal",
    ),
    Case(
        "gamma",
        {"mu": 1, "shape": 0.2},
        stats.gamma(0.2, scale=5).logpdf,
        (1e-30, 0.1, 5.9, 6.1, 5000),
        label="spiked",
    ),
    Case(
        "gamma",
        {"mu": 1, "shape": 140},
        stats.gamma(140, scale=1 / 140).logpdf,
        (1e-3, 0.9, 1, 1.007, 1.008, 20),
        label="narrow",
    ),
    Case(
        "poisson",
        {"mu": 5000},
        stats.poisson(5000).logpmf,
        (0, 3800, 3900, 4999, 5100, 7100, 7200),
        label="large",
    ),
    Case(
        "binomial",
        {"trials": 3000, "mu": 0.6},
        stats.binom(3000, 0.6).logpmf,
        (0, 10, 1800, 2990),
        label="large",
    ),
    Case(
        "negbinomial",
        {"mu": 900, "shape": 0.6},
        negbinomial(900, 0.6),
        (0, 3, 900, 9000),
        label="dispersed",
    ),
    Case(
        "geometric",
        {"mu": 900},
        stats.geom(1 / 901, loc=-1).logpmf,
        (0, 3, 900, 9000),
        label="large",
    ),
    Case(
        "hurdle_poisson",
        {"mu": 1e-8, "hu": 0.01},
        with_atoms({0: 0.01}, lambda y: stats.poisson.logpmf(y, 1e-8) - np.log(-np.expm1(-1e-8))),
        (0, 1, 2, 60),
        label="rare",
    ),
    Case(
        "von_mises",
        {"mu": -2.9 + 2 * np.pi, "kappa": 900},
        stats.vonmises(900, -2.9).logpdf,
        (-3.1, -2.9, -2.8, 0, 3.1),
        label="wrapped",
    ),
    Case(
        "von_mises",
        {"mu": 0, "kappa": 14.1},
        stats.vonmises(14.1).logpdf,
        (-3, 0, 0.3),
        label="centred",
    ),
    Case(
        "beta",
        {"mu": 0.25, "phi": 2000},
        stats.beta(500, 1500).logpdf,
        (0.01, 0.24, 0.25, 0.3, 0.99),
        label="precise",
    ),
    Case(
        "wiener",
        {"dec": 1, "mu": -3, "bs": 0.8, "ndt": 0.2, "bias": 0.05},
        wiener(3, 0.8, 0.2, 0.95),
        (0.23, 0.42, 0.43, 9),
        label="unlikely_boundary",
    ),
)
"""Values at which the usual formulas overflow, cancel or converge slowly."""
