"""A built-in family and the same density through custom() give one answer to every question."""

import functools

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees, assert_engines_agree
from matrix import test_matrix
from matrix.models import Row, design, fit_near
from numpy.testing import assert_allclose

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
validate = pytest.mark.validate

DENSITIES = """
log_normal(z, s) = -z^2/2 - log(s) - log(2*pi())/2
hazard(t, mean, a) = (t*exp(lgamma(1 + 1/a))/mean)^a
log_weibull(t, mean, a) = log(a/t) + log(hazard(t, mean, a)) - hazard(t, mean, a)
"""
NORMAL = "custom(log_normal((y - m)/s, s), cdf=Phi((y - m)/s))"
WEIBULL = "custom(log_weibull(y, m, s), lower=0, cdf=1 - exp(-hazard(y, m, s)))"
REAL = "; m ~ TERMS + (1 | subject); log(s) ~ normal(0, 1)"
POSITIVE = "; log(m) ~ TERMS + (1 | subject); log(m) ~ normal(0, 1)"
SHAPED = POSITIVE + "; log(s) ~ normal(0, 1)"
TWINS = {
    "gaussian": ("y ~ {}" + REAL, "gaussian(m, sigma=s)", NORMAL),
    "weibull": ("y ~ {}" + SHAPED, "weibull(m, shape=s)", WEIBULL),
    "poisson": (
        "y ~ {}" + POSITIVE,
        "poisson(m)",
        "custom(y*log(m) - m - lfactorial(y), discrete=true)",
    ),
    "logged": (
        "log(y) ~ {}" + REAL,
        "gaussian(m, sigma=s)",
        "custom(log_normal((log(y) - m)/s, s))",
    ),
    "censored": (
        "y | cens(kind) + trunc(lb=0.05) + weights(w) ~ {}" + SHAPED,
        "weibull(m, shape=s)",
        WEIBULL,
    ),
    "copula": (
        "y | cens(kind) ~ {}; other | poisson ~ x; copula(y, other)" + REAL,
        "gaussian(m, sigma=s)",
        NORMAL,
    ),
    "count in a copula": (
        "y ~ {}; other | gaussian ~ x; copula(y, other)" + POSITIVE,
        "geometric(m)",
        "custom(y*log(m/(1 + m)) - log1p(m), discrete=true, cdf=1 - (m/(1 + m))^(y + 1))",
    ),
    "hidden states": (
        "y ~ mixture(markov(0.8, 0.7), {}, gaussian(2, sigma=1)); sequence trial | subject" + REAL,
        "gaussian(m, sigma=s)",
        NORMAL,
    ),
    "racer": (
        "y | dec(response) ~ race({}, lognormal(0, sigma=1), ndt=0.1)" + SHAPED,
        "weibull(m, shape=s)",
        WEIBULL,
    ),
    "racer for each level": (
        "y | dec(flag) ~ race({}, ndt=0.1); m = exp(-beta*q); sequence trial | subject;"
        "state q[flag] = 0 -> 0.5*q[flag] + 0.5; beta ~ TERMS; beta, b_*, log(s) ~ normal(0, 1)",
        "weibull(m, shape=s)",
        WEIBULL,
    ),
}
QUESTIONS = {
    "log_likelihood": lambda fit: fit.log_likelihood(),
    "predict": lambda fit: fit.predict(outcome="y"),
    "an event": lambda fit: fit.means("y > 1", summary=False),
    "a function": lambda fit: fit.means("log1p(y^2)", summary=False),
    "means": lambda fit: fit.means("y", between="z", levels=[0, 1], summary=False),
    "contrast": lambda fit: fit.contrast("y", between="x", levels=[0, 1], summary=False),
    "slopes": lambda fit: fit.slopes("y", of="x", summary=False),
    "r2": lambda fit: fit.r2("y")["mean"],
}


def rows(name):
    frame, known, own = TWINS[name]
    used = [line for line in DENSITIES.split("\n") if line and line.partition("(")[0] in own]
    return Row(frame.format(known)), Row("; ".join([frame.format(own), *used]))


@functools.cache
def fits(name):
    known, own = rows(name)
    return [fit_near(row.text, known.table(), known.truth, draws=2) for row in (known, own)]


def slow_but(*names):
    return [pytest.param(name, marks=[] if name in names else validate) for name in TWINS]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("name", slow_but("weibull", "poisson"))
def test_each_question_has_one_answer(name, question):
    known, own = map(QUESTIONS[question], fits(name))
    assert np.isfinite(known).all()
    assert_allclose(own, known, rtol=2e-5, atol=1e-7)


@pytest.mark.parametrize("name", slow_but("gaussian", "weibull", "poisson", "racer"))
def test_the_likelihood_is_the_same_and_stan_has_it(name):
    known, own = fits(name)
    assert_allclose(own.log_likelihood(), known.log_likelihood())
    assert_agrees(own.model, points=2, scatter=0.01)


@pytest.mark.parametrize("name", ["weibull", pytest.param("copula", marks=validate)])
def test_one_seed_gives_the_same_data_and_checks(name):
    """These built-in families are drawn through their quantiles too."""
    known, own = rows(name)
    assert_allclose(own.table().y, known.table().y, atol=1e-6)
    pd.testing.assert_frame_equal(*(fit.check(outcome="y").table for fit in fits(name)), rtol=1e-5)


@validate
@pytest.mark.parametrize("law", test_matrix.LAWS, ids=lambda law: law.__name__)
@pytest.mark.parametrize("name", ["gaussian", "weibull", "poisson"])
def test_every_law_of_the_matrix(name, law, tmp_path, monkeypatch):
    monkeypatch.setitem(test_matrix.ROWS, f"own_{name}", own_row(name))
    if (f"own_{name}", law) not in (cell.values for cell in test_matrix.cells()):
        pytest.skip("the law is about another feature")
    test_matrix.test_cell(f"own_{name}", law, tmp_path, monkeypatch)


@functools.cache
def own_row(name):
    return rows(name)[1]


@validate
@pytest.mark.cmdstan
def test_cmdstan_agrees_on_branches_masks_and_every_function():
    text = """y | cens(kind) ~ custom(-abs(gap) - log(2*s), cdf=ifelse(gap < 0, exp(gap)/2,
        1 - exp(-gap)/2)); gap = (y - m)/s; m ~ x + 0; log(s) ~ normal(0, 1)
    n ~ custom(lchoose(12, n) + lbeta(n + alpha, 12 - n + 2) - lbeta(alpha, 2), discrete=true,
        upper=12); alpha ~ lognormal(0, 1)
    size ~ custom(log(2) - (size - shift)^2/2 - log(2*pi())/2, lower=shift); params shift
    v ~ gaussian(log_Phi(beta) + log_Phi(beta*x) + erf(beta) + erfc(beta*x) + expm1(beta)
        + atan(beta) + sinh(beta) + cosh(beta*x) + asinh(beta) + lfactorial(alpha)
        + log1m_exp(-alpha) + log_inv_logit(beta) + log1m(-alpha) + lgamma(alpha))
    beta ~ normal(0, 1)"""
    table = design(5).assign(y=lambda t: t.u, kind=lambda t: t.trial % 3 - 1)
    model = stangen.Model(text, table)
    assert_agrees(model, points=2, scatter=0.01)
    assert_engines_agree(model.compiled)
