"""Families on the whole real line."""

from stangen.ir.arrays import Array
from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms
from stangen.ir.symbols import drawn, fn, named, pi, symbols, u, y
from stangen.library.distributions.derived import Derived
from stangen.library.families.parts import LOG_SQRT_2PI, REALS, positive, probability, tails

mu, sigma, nu, alpha, beta = symbols("mu", "sigma", "nu", "alpha", "beta")

_LINKS = ("identity", "log", "inverse", "softplus")
_MEAN = FamilyParameter("mu", "mean", (*_LINKS, "logit", "probit", "cloglog", "cauchit"), units=1)
_SIGMA = positive("sigma", "residual standard deviation", units=1)


def _gaussian() -> Formulas:
    z = named("z", (y - mu) / sigma)
    return Formulas(
        log_density=-0.5 * z**2 - fn.log(sigma) - LOG_SQRT_2PI,
        log_cdf=fn.log_Phi(z),
        log_ccdf=fn.log_Phi(-z),
        score=z,
        mean=mu,
        variance=sigma**2,
        quantile=mu + sigma * fn.inv_Phi(u),
        draw=mu + sigma * drawn("standard_normal"),
    )


GAUSSIAN = Family(
    "gaussian",
    REALS,
    (_MEAN, _SIGMA),
    _gaussian(),
    StanForms(
        "gaussian", {"identity": "normal({mu}, {sigma})"}, draws="to_vector(normal_rng(mu, sigma))"
    ),
    pooling="gaussian",
    takes_se=True,
    has_residuals=True,
)


def _student() -> Formulas:
    scale, power = named("scale", sigma * fn.sqrt(nu)), named("power", (nu + 1) / 2)
    z = named("z", (y - mu) / scale)
    # This transform of a t variable is the logit of a symmetric beta variable.
    below, above = tails(fn.log_beta_tails_at_logit(2 * fn.asinh(z), nu / 2, nu / 2))
    log_beta = fn.lbeta_by_lgamma(nu / 2, 0.5, power)
    return Formulas(
        log_density=-power * fn.log1p(z**2) - fn.log(scale) - log_beta,
        log_cdf=below,
        log_ccdf=above,
        mean=mu,
        variance=sigma**2 * nu / fn.max(nu - 2, 0),
        quantile=mu + sigma * fn.student_quantile(nu, u),
        draw=mu + sigma * drawn("standard_t", nu),
    )


_NU = FamilyParameter(
    "nu", "degrees of freedom", ("logm1", "identity"), lower=1, prior=("gamma", (2, 0.1))
)
STUDENT = Family(
    "student",
    REALS,
    (_MEAN, positive("sigma", "residual scale", units=1), _NU),
    _student(),
    StanForms(
        "student",
        {"identity": "student_t({nu}, {mu}, {sigma})"},
        draws="to_vector(student_t_rng(nu, mu, sigma))",
    ),
    takes_se=True,
    has_residuals=True,
)


def _skew_normal() -> Formulas:
    """By its mean and standard deviation."""
    shift = named("shift", fn.sqrt(2 / pi) * alpha / fn.sqrt(1 + alpha**2))
    omega = named("omega", sigma / fn.sqrt(1 - shift**2))
    z = named("z", (y - mu) / omega + shift)
    below, above = tails(fn.log_skew_normal_tails(z, alpha))
    skewed = alpha * fn.abs(drawn("standard_normal")) + drawn("standard_normal")
    return Formulas(
        log_density=fn.log_Phi(alpha * z) - 0.5 * z**2 - fn.log(omega) + 0.5 * fn.log(2 / pi),
        log_cdf=below,
        log_ccdf=above,
        mean=mu,
        variance=sigma**2,
        sd=sigma,
        draw=mu + omega * (skewed / fn.sqrt(1 + alpha**2) - shift),
    )


_ALPHA = FamilyParameter(
    "alpha", "skewness", ("identity", "log", "softplus"), prior=("normal", (0, 4))
)
SKEW_NORMAL = Family(
    "skew_normal",
    REALS,
    (_MEAN, _SIGMA, _ALPHA),
    _skew_normal(),
    StanForms(
        "skew_normal",
        draws="to_vector(skew_normal_rng(mu - omega .* shift, omega, alpha))",
        draws_use=("omega", "shift"),
    ),
    takes_se=True,
)


def _exgaussian() -> Formulas:
    """A normal plus an exponential with mean `beta`. `mu` is the mean of the sum."""
    z = named("z", (y - mu + beta) / sigma)
    rate = named("rate", sigma / beta)
    delayed = named("delayed", fn.log_delayed(z, rate))
    return Formulas(
        log_density=delayed - fn.log(beta),
        log_cdf=fn.log_Phi(z) + fn.log1m_exp(fn.log_delayed_share(z, rate)),
        log_ccdf=fn.log_sum_exp(fn.log_Phi(-z), delayed),
        mean=mu,
        variance=sigma**2 + beta**2,
        sd=fn.sqrt(sigma**2 + beta**2),
        draw=mu + beta * (drawn("standard_exponential") - 1) + sigma * drawn("standard_normal"),
    )


EXGAUSSIAN = Family(
    "exgaussian",
    REALS,
    (
        FamilyParameter("mu", "mean", _LINKS, units=1),
        positive("sigma", "standard deviation of the normal part", units=1),
        positive("beta", "mean of the exponential part", units=1),
    ),
    _exgaussian(),
    StanForms("exgaussian", draws="to_vector(exp_mod_normal_rng(mu - beta, sigma, inv(beta)))"),
)


def _asym_laplace() -> Formulas:
    """Two exponential tails that meet at `mu`, with the probability `quantile` below it."""
    (logit,) = symbols("logit_quantile")
    p, q = named("p", fn.inv_logit(logit)), named("q", fn.inv_logit(-logit))
    log_p, log_q = named("log_p", fn.log(p)), named("log_q", fn.log(q))
    z = named("z", (y - mu) / sigma)
    is_above = named("is_above", fn.is_positive(z))
    fall = named("fall", z * (is_above * p - (1 - is_above) * q))
    near = named("near_tail", is_above * log_q + (1 - is_above) * log_p - fall)
    far = named("far_tail", fn.log1m_exp(near))
    lower, upper = fn.log(fn.min(u / p, 1)) / q, fn.log(fn.min((1 - u) / q, 1)) / p
    return Formulas(
        log_density=log_p + log_q - fn.log(sigma) - fall,
        log_cdf=is_above * far + (1 - is_above) * near,
        log_ccdf=is_above * near + (1 - is_above) * far,
        mean=mu + sigma * (1 / p - 1 / q),
        variance=sigma**2 * (1 / p**2 + 1 / q**2),
        quantile=mu + sigma * (lower - upper),
    )


class _Kinked(Derived):
    def rough_points(self) -> list[Array]:
        return [self.arguments["mu"]]


ASYM_LAPLACE = Family(
    "asym_laplace",
    REALS,
    (
        FamilyParameter("mu", "location of the quantile", _LINKS, units=1),
        positive("sigma", "residual scale", units=1),
        probability("quantile", "probability below mu"),
    ),
    _asym_laplace(),
    StanForms(
        "asym_laplace",
        draws="mu + sigma .* (to_vector(exponential_rng(p)) - to_vector(exponential_rng(q)))",
        draws_use=("p", "q"),
    ),
    numpy=_Kinked,
)
