"""Bayes factors equal exact ones, in models that have them."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from scipy import integrate, special, stats

import stangen
from stangen import StangenError
from stangen.analysis.bayes_factors.marginal_likelihood import log_evidence

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"g": np.repeat(range(8), 6), "x": np.tile([0.0, 1.0], 24)})
TABLE["y"] = 0.3 * TABLE.x + RNG.normal(0, 0.6, 8)[TABLE.g] + RNG.normal(size=48)
TABLE["hit"] = (RNG.random(48) < 0.7).astype(int)
SAME_GROUP = np.equal.outer(TABLE.g.values, TABLE.g.values)
FORMS = [
    {"parameterization": "auto"},
    {"parameterization": "centered"},
    {"parameterization": "noncentered"},
    {"optimize": False},
]
NULL = "y ~ 1; sigma = 1; b_Intercept ~ normal(0, 2)"


def normal_evidence(extra):
    return stats.multivariate_normal.logpdf(TABLE.y, cov=np.eye(48) + 4 + extra)


def with_a_bar():
    def density(sd):
        return np.exp(normal_evidence(sd**2 * SAME_GROUP) + 70) * stats.gamma.pdf(sd, 4, scale=0.2)

    return np.log(integrate.quad(density, 0, 8)[0]) - 70


def with_a_slope():
    return normal_evidence(np.outer(TABLE.x, TABLE.x))


def with_a_truncated_slope():
    """The whole prior's evidence, times the posterior's share above 0.5 over the prior's."""
    design = np.column_stack([np.ones(48), TABLE.x])
    covariance = np.linalg.inv(design.T @ design + np.diag([0.25, 1]))
    mean = (covariance @ design.T @ TABLE.y)[1]
    above = stats.norm.logsf(0.5, mean, np.sqrt(covariance[1, 1]))
    return with_a_slope() + above - stats.norm.logsf(0.5)


CASES = {
    "bar": (NULL.replace("~ 1", "~ (1 | g)") + "; sd_* ~ gamma(4, 5)", with_a_bar),
    "merged": (NULL.replace("~ 1", "~ x") + "; b_x ~ normal(0, 1)", with_a_slope),
    "truncated": (
        NULL.replace("~ 1", "~ x") + "; b_x ~ normal(0, 1, lower=0.5)",
        with_a_truncated_slope,
    ),
}


@functools.cache
def null():
    return stangen.fit(NULL, TABLE, progress=False)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: str(*form.values()))
@pytest.mark.parametrize("case", CASES)
def test_it_is_the_exact_one(case, form):
    text, exact = CASES[case]
    fit = stangen.fit(text, TABLE, progress=False, **form)
    assert ("merged" in str(fit.model)) == (form == FORMS[0])
    found = stangen.bayes_factor(fit, null())
    assert abs(found.log - (exact() - normal_evidence(0))) < min(0.05, 4 * found.error)


def test_merged_binary_rows_keep_no_binomial_coefficient():
    fit = stangen.fit("hit ~ bernoulli(theta); theta ~ beta(2, 3)", TABLE, progress=False)
    hits = TABLE.hit.sum()
    exact = special.betaln(2 + hits, 3 + 48 - hits) - special.betaln(2, 3)
    assert "binomial" in fit.run.stan_code
    assert log_evidence(fit, np.random.default_rng(0))[0] == pytest.approx(exact, abs=0.02)


def test_a_non_decision_times_prior_is_not_cut_at_the_fastest_response():
    times = 0.3 + np.exp(TABLE.y.values / 3)
    text = "rt | shifted_lognormal ~ 1; b_Intercept ~ constant(0); sigma = 0.4; ndt ~ uniform(0, 5)"
    fit = stangen.fit(text, {"rt": times}, progress=False)
    grid = np.linspace(0, times.min(), 2000, endpoint=False)
    logs = stats.lognorm.logpdf(times[:, None] - grid, 0.4).sum(axis=0)
    exact = special.logsumexp(logs) + np.log(grid[1] / 5)
    assert log_evidence(fit, np.random.default_rng(0))[0] == pytest.approx(exact, abs=0.02)


def test_defaults_that_both_models_have_count_at_the_predictors_means():
    y, x = TABLE.y.values, TABLE.x.values - 0.5
    a, b, sigma = np.meshgrid(*np.linspace([-3, -3, 0.4], [3, 4, 3], 120).T, indexing="ij")
    shared = stats.t.pdf(a, 3, y.mean(), 2.5 * y.std(ddof=1))
    shared *= stats.t.pdf(sigma, 3, 0, 2.5 * y.std(ddof=1))

    def weighted(b):
        squares = y @ y - 2 * a * y.sum() + 48 * a**2 - 2 * b * (x @ y) + b**2 * (x @ x)
        return shared * sigma**-48 * np.exp(-squares / (2 * sigma**2))

    exact = np.log(7 * 120 / 119 * (weighted(b) * stats.norm.pdf(b)).mean() / weighted(0).mean())
    texts = ("y ~ x; b_x ~ normal(0, 1)", "y ~ 1")
    found = stangen.bayes_factor(*(stangen.fit(text, TABLE, progress=False) for text in texts))
    assert found.log == pytest.approx(exact, abs=0.02)


TWO = "y ~ mixture(0.5, gaussian(mu1, sigma=1), gaussian(mu2, sigma=1))"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ x; sigma = 1; b_Intercept ~ normal(0, 2)", "b_x ~ student_t"),
        ("y ~ 1; b_Intercept ~ normal(0, 2)", "not the same in the other"),
        ("y ~ 1; sigma = 1; b_Intercept ~ flat()", "flat"),
        (f"{TWO}; mu1 ~ normal(-1, 1); mu2 ~ normal(1, 1)", "could swap"),
        (f"{TWO}; mu1 ~ normal(0, 1, upper=1); mu2 ~ normal(0, 1, lower=1)", "at least 400 draws"),
        (NULL.replace("y ~", "y/2 ~"), "cannot be compared"),
        (NULL.replace("~ 1", "~ (1 | g)") + "; sd_* ~ constant(0)", "fixed at 0"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(StangenError, match=words):
        stangen.bayes_factor(made_up(text, TABLE), made_up(NULL, TABLE))


@pytest.mark.parametrize("head", ["(y > 0) | bernoulli", "rating | cumulative"])
def test_a_default_prior_under_another_link_is_another_prior(head):
    table = TABLE.assign(rating=np.arange(48) % 3 + 1)
    fits = [made_up(f"{head}({link}) ~ 1", table) for link in ("logit", "probit")]
    with pytest.raises(StangenError, match="not the same in the other"):
        stangen.bayes_factor(*fits)


def test_a_mode_that_the_fit_did_not_look_for_is_found():
    table = TABLE.assign(y=TABLE.y / 2 + np.resize([-4, 4], 48))
    text = "y ~ mixture(0.5, gaussian(mu, sigma=1), gaussian(mu + gap, sigma=1))"
    fit = stangen.fit(f"{text}; mu, gap ~ normal(0, 5)", table, optimize=False, chains=1)
    with pytest.raises(StangenError, match="do not move between its modes"):
        stangen.bayes_factor(fit, made_up(NULL, table))


def test_one_divergence_is_a_problem():
    fit = null()
    divergent = np.zeros_like(fit.posterior.stats["diverging"])
    divergent[0, 0] = 1
    posterior = replace(fit.posterior, stats={**fit.posterior.stats, "diverging": divergent})
    assert not stangen.bayes_factor(fit, fit).problems
    (problem,) = stangen.bayes_factor(fit, stangen.Fit(fit.model, posterior, fit.run)).problems
    assert "the second fit had divergences" in problem


def test_only_a_groups_effects_are_free():
    fit = stangen.fit("y ~ 0 + (1 | g); sigma = 1; sd_* ~ constant(1)", TABLE, progress=False)
    covariance = np.eye(48) + np.equal.outer(TABLE.g.values, TABLE.g.values)
    exact = stats.multivariate_normal.logpdf(TABLE.y, cov=covariance)
    assert stangen.bayes_factor(fit, null()).log_evidence[0] == pytest.approx(exact, abs=0.05)
