"""Families for yes-or-no outcomes and counts."""

from dataclasses import replace

from stangen.ir.family import Family, FamilyParameter, Formulas, StanForms, Support
from stangen.ir.symbols import drawn, fn, named, symbols, u, y
from stangen.library.families import parts
from stangen.library.families.parts import COUNTS, PROBABILITY_LINKS, probability, tails
from stangen.library.special import TINY

log_mu, logit_mu, phi, shape = symbols("log_mu", "logit_mu", "phi", "shape")
n = named("n_trials", fn.to_vector(parts.integer_trials))

_SUCCESS = probability("mu", "probability of success", PROBABILITY_LINKS)
_SUCCESSES = replace(COUNTS, words="whole numbers from 0 to the number of trials")
_RATE = FamilyParameter(
    "mu", "mean", ("log", "identity", "sqrt", "softplus"), lower=0, working="log", units=1
)

_LOG_SUCCESS = named("log_success", fn.log_inv_logit(logit_mu))
BERNOULLI = Family(
    "bernoulli",
    Support("binary", "0 or 1", lower=0, upper=1, closed=True),
    (_SUCCESS,),
    Formulas(
        log_density=fn.log_inv_logit((2 * y - 1) * logit_mu),
        log_cdf=fn.log_inv_logit(-logit_mu),
        log_ccdf=_LOG_SUCCESS,
        score=fn.normal_score(_LOG_SUCCESS - logit_mu, _LOG_SUCCESS),
        mean=fn.inv_logit(logit_mu),
        variance=fn.inv_logit(logit_mu) * fn.inv_logit(-logit_mu),
        quantile=fn.is_positive(u - fn.inv_logit(-logit_mu)),
    ),
    StanForms(
        "bernoulli",
        {"logit": "bernoulli_logit({mu})", "identity": "bernoulli({mu})"},
        faster={"logit": "bernoulli_logit_glm({no_columns}, {mu}, rep_vector(0, 0))"},
        draws="bernoulli_logit_rng(logit_mu)",
    ),
    pooling="binomial",
)


def _binomial() -> Formulas:
    # With no trials no count is inside the support, and a shape of 0 would spoil the gradient.
    below, above = tails(fn.log_beta_tails_at_logit(-logit_mu, fn.max(n - y, 1), y + 1))
    return Formulas(
        log_density=fn.lchoose(n, y) + fn.log_sequence(y, n - y, logit_mu),
        log_cdf=below,
        log_ccdf=above,
        mean=n * fn.inv_logit(logit_mu),
        variance=n * fn.inv_logit(logit_mu) * fn.inv_logit(-logit_mu),
        draw=drawn("binomial", n, fn.inv_logit(logit_mu)),
        upper=n,
    )


BINOMIAL = Family(
    "binomial",
    _SUCCESSES,
    (_SUCCESS,),
    _binomial(),
    StanForms(
        "binomial",
        {"logit": "binomial_logit({trials}, {mu})", "identity": "binomial({trials}, {mu})"},
        draws="binomial_rng(trials, inv_logit(logit_mu))",
    ),
    needs=("trials",),
    pooling="binomial",
)


def _beta_binomial() -> Formulas:
    # Beyond this it is the binomial, and the rounding of the lgammas would make false peaks.
    total = named("total", fn.min(phi, 1e10))
    a, b = parts.beta_shapes(total)
    log_after = named("log_after", fn.lbeta_by_lgamma(y + a, n - y + b, n + total))
    below, above = tails(fn.log_beta_binomial_tails(parts.integer_y, parts.integer_trials, a, b))
    return Formulas(
        log_density=fn.lchoose(n, y) + log_after - fn.lbeta_by_lgamma(a, b, total),
        log_cdf=below,
        log_ccdf=above,
        mean=n * fn.inv_logit(logit_mu),
        variance=n * fn.inv_logit(logit_mu) * fn.inv_logit(-logit_mu) * (n + phi) / (1 + phi),
        quantile=fn.beta_binomial_quantile(n, a, b, u),
        draw=drawn("binomial", n, drawn("beta", a + TINY, b + TINY)),
        upper=n,
    )


BETA_BINOMIAL = Family(
    "beta_binomial",
    _SUCCESSES,
    (probability("mu", "mean probability of success", PROBABILITY_LINKS[:-1]), parts.PHI),
    _beta_binomial(),
    StanForms("beta_binomial", draws="beta_binomial_rng(trials, a, b)", draws_use=("a", "b")),
    needs=("trials",),
)


def _poisson() -> Formulas:
    # A count is at most y if the next event comes late.
    early, late = tails(fn.log_waiting_tails(log_mu, y + 1, parts.integer_y))
    mean = named("rate", fn.exp(log_mu))
    return Formulas(
        log_density=fn.times_log(y, log_mu) - mean - fn.lgamma(y + 1),
        log_cdf=late,
        log_ccdf=early,
        mean=mean,
        variance=mean,
        draw=drawn("poisson", mean),
    )


POISSON = Family(
    "poisson",
    COUNTS,
    (_RATE,),
    _poisson(),
    StanForms(
        "poisson",
        {"log": "poisson_log({mu})", "identity": "poisson({mu})"},
        draws="poisson_log_rng(log_mu)",
    ),
    per_exposure=("mu",),
)


def _negbinomial() -> Formulas:
    log_odds = named("log_odds", log_mu - fn.log(shape))
    # A difference of lgammas loses its digits as the shape grows towards the Poisson.
    log_ways = named("log_ways", -fn.lbeta(y + 1, shape) - fn.log(y + shape))
    below, above = tails(fn.log_beta_tails_at_logit(-log_odds, shape, y + 1))
    positive = fn.max(shape, TINY)  # an exposure of 0 makes both the mean and the shape 0
    return Formulas(
        log_density=log_ways + fn.log_sequence(y, shape, log_odds),
        log_cdf=below,
        log_ccdf=above,
        mean=fn.exp(log_mu),
        variance=fn.exp(log_mu) + fn.exp(2 * log_mu) / shape,
        draw=drawn("poisson", fn.exp(log_mu) * drawn("standard_gamma", positive) / positive),
    )


NEGBINOMIAL = Family(
    "negbinomial",
    COUNTS,
    (_RATE, parts.positive("shape", "inverse overdispersion", prior=("inv_gamma", (0.4, 0.3)))),
    _negbinomial(),
    StanForms(
        "negbinomial",
        {"log": "neg_binomial_2_log({mu}, {shape})", "identity": "neg_binomial_2({mu}, {shape})"},
        draws="neg_binomial_2_log_rng(log_mu, shape)",
    ),
    per_exposure=("mu", "shape"),
)

# Each further count has the probability mu / (1 + mu).
_LOG_MORE = named("log_more", fn.log_inv_logit(log_mu))
GEOMETRIC = Family(
    "geometric",
    COUNTS,
    (_RATE,),
    Formulas(
        log_density=fn.times_log(y, _LOG_MORE) - fn.softplus(log_mu),
        log_cdf=fn.log1m_exp((y + 1) * _LOG_MORE),
        log_ccdf=(y + 1) * _LOG_MORE,
        mean=fn.exp(log_mu),
        variance=fn.exp(log_mu) + fn.exp(2 * log_mu),
        quantile=fn.max(fn.ceil(fn.log1m(u) / _LOG_MORE) - 1, 0),
    ),
    StanForms("geometric", draws="neg_binomial_2_log_rng(log_mu, 1)"),
)
