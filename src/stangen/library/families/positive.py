"""Families for positive measurements, such as durations."""

from dataclasses import replace

from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms
from stangen.ir.symbols import drawn, fn, named, symbols, u, y
from stangen.library.families.parts import LOG_SQRT_2PI, NDT, POSITIVES, positive, tails
from stangen.library.special import TINY

mu, log_mu, sigma, shape, ndt = symbols("mu", "log_mu", "sigma", "shape", "ndt")

_MEAN = FamilyParameter(
    "mu", "mean", ("log", "identity", "inverse", "softplus"), lower=0, working="log", units=1
)
_SHAPE = positive("shape", "shape", prior=("lognormal", (1, 2)))


def _lognormal() -> Formulas:
    log_y = named("log_y", fn.log(y))
    z = named("z", (log_y - mu) / sigma)
    return Formulas(
        log_density=-0.5 * z**2 - log_y - fn.log(sigma) - LOG_SQRT_2PI,
        log_cdf=fn.log_Phi(z),
        log_ccdf=fn.log_Phi(-z),
        score=z,
        mean=fn.exp(mu + sigma**2 / 2),
        variance=fn.exp(2 * mu + sigma**2) * (fn.exp(sigma**2) - 1),
        quantile=fn.exp(mu + sigma * fn.inv_Phi(u)),
    )


LOGNORMAL = Family(
    "lognormal",
    POSITIVES,
    (
        FamilyParameter("mu", "mean on the log scale", ("identity", "inverse"), units=1),
        positive("sigma", "standard deviation on the log scale", units=1),
    ),
    _lognormal(),
    StanForms(
        "lognormal",
        {"identity": "lognormal({mu}, {sigma})"},
        draws="to_vector(lognormal_rng(mu, sigma))",
    ),
    transform="log",
)

SHIFTED_LOGNORMAL = Family(
    "shifted_lognormal",
    POSITIVES,
    (*LOGNORMAL.parameters, NDT),
    replace(LOGNORMAL.formulas, shift=ndt),
    StanForms("shifted_lognormal", draws="ndt + to_vector(lognormal_rng(mu, sigma))"),
    transform="log",
)


def _gamma() -> Formulas:
    log_scaled = named("log_scaled", fn.log(y * shape) - log_mu)
    below, above = tails(fn.log_gamma_tails(log_scaled, shape))
    return Formulas(
        log_density=shape * log_scaled - fn.exp(log_scaled) - fn.lgamma(shape) - fn.log(y),
        log_cdf=below,
        log_ccdf=above,
        mean=fn.exp(log_mu),
        variance=fn.exp(2 * log_mu) / shape,
        quantile=fn.gamma_quantile(shape, u) * fn.exp(log_mu) / shape,
        # A small shape gives draws that underflow to 0, which the family would refuse as data.
        draw=fn.max(drawn("standard_gamma", shape) * fn.exp(log_mu) / shape, TINY),
    )


GAMMA = Family(
    "gamma",
    POSITIVES,
    (_MEAN, _SHAPE),
    _gamma(),
    StanForms(
        "gamma",
        {
            "log": "gamma({shape}, {shape} ./ exp({mu}))",
            "identity": "gamma({shape}, {shape} ./ {mu})",
        },
        draws="to_vector(gamma_rng(shape, shape ./ exp(log_mu)))",
    ),
)

_HAZARD = named("hazard", y * fn.exp(-log_mu))
EXPONENTIAL = Family(
    "exponential",
    POSITIVES,
    (_MEAN,),
    Formulas(
        log_density=-log_mu - _HAZARD,
        log_cdf=fn.log1m_exp(-_HAZARD),
        log_ccdf=-_HAZARD,
        mean=fn.exp(log_mu),
        variance=fn.exp(2 * log_mu),
        quantile=fn.exp(log_mu + fn.log(-fn.log1m(u))),
    ),
    StanForms(
        "exponential",
        {"log": "exponential(inv(exp({mu})))", "identity": "exponential(inv({mu}))"},
        draws="to_vector(exponential_rng(exp(-log_mu)))",
    ),
)


def _weibull() -> Formulas:
    log_scale = named("log_scale", log_mu - fn.lgamma(1 + 1 / shape))
    log_hazard = named("log_hazard", shape * (fn.log(y) - log_scale))
    return Formulas(
        log_density=fn.log(shape) - fn.log(y) + log_hazard - fn.exp(log_hazard),
        log_cdf=fn.log_inv_cloglog(log_hazard),
        log_ccdf=-fn.exp(log_hazard),
        mean=fn.exp(log_mu),
        variance=fn.exp(2 * log_mu)
        * (fn.exp(fn.lgamma(1 + 2 / shape) - 2 * fn.lgamma(1 + 1 / shape)) - 1),
        quantile=fn.exp(log_scale + fn.log(-fn.log1m(u)) / shape),
    )


WEIBULL = Family(
    "weibull",
    POSITIVES,
    (_MEAN, _SHAPE),
    _weibull(),
    StanForms(
        "weibull", draws="to_vector(weibull_rng(shape, exp(log_scale)))", draws_use=("log_scale",)
    ),
)


def _inverse_gaussian() -> Formulas:
    root = named("root", fn.sqrt(shape / y))
    z = named("z", root * (y / mu - 1))
    log_reflected = named("log_reflected", 2 * shape / mu + fn.log_Phi(-z - 2 * root))
    return Formulas(
        log_density=0.5 * (fn.log(shape) - z**2) - (1.5 * fn.log(y) + LOG_SQRT_2PI),
        log_cdf=fn.log_sum_exp(fn.log_Phi(z), log_reflected),
        log_ccdf=fn.log_Phi(-z) + fn.log1m_exp(fn.log_delayed_share(-z, 2 * root)),
        mean=mu,
        variance=mu**3 / shape,
        sd=fn.sqrt(mu**3 / shape),
        draw=drawn("passage_time", fn.sqrt(shape), fn.sqrt(shape) / mu),
    )


INVERSE_GAUSSIAN = Family(
    "inverse_gaussian",
    POSITIVES,
    (
        replace(
            _MEAN, links=("1/mu^2", "inverse", "identity", "log", "softplus"), working="identity"
        ),
        replace(positive("shape", "shape", units=1), precision_power=3),
    ),
    _inverse_gaussian(),
    StanForms("inverse_gaussian", draws="inverse_gaussian_rng(mu, shape)"),
)
