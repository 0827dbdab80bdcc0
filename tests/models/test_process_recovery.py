"""Gaussian processes, sampled: against a posterior in closed form, and against their truth."""

import itertools

import numpy as np
import pandas as pd
import pytest
from models.recovery import assert_recovers_population, quick_fit
from numpy.testing import assert_allclose
from scipy import special, stats

import stangen

pytestmark = [pytest.mark.validate, pytest.mark.filterwarnings("ignore::stangen.StangenWarning")]

PRIORS = "sigma ~ constant(0.3); sdgp_* ~ lognormal(0, 1); lscale_* ~ lognormal(-1.5, 0.75)"


def waves(x):
    noise = np.random.default_rng(0).normal(0, 0.3, x.size)
    return pd.DataFrame({"x": x, "y": np.sin(x) + 0.5 * np.cos(2.3 * x) + noise})


def in_closed_form(table, new):
    """The means and sds of log sdgp, log lscale and the curve at `new`, from a grid of the two."""
    x, y, logs, moments = table.x.to_numpy(), table.y.to_numpy(), [], []
    for log_sd in np.linspace(-1.5, 2, 25):
        for log_length in np.linspace(-3.6, -1.2, 40):
            apart = np.subtract.outer(np.append(x, new), x) / (np.ptp(x) * np.exp(log_length))
            own, cross = np.split(np.exp(2 * log_sd - apart**2 / 2), [x.size])
            own += 0.09 * np.eye(x.size)
            pulls = np.linalg.solve(own, np.column_stack([y, cross.T]))
            prior = stats.norm.logpdf([log_sd, log_length], [0, -1.5], [1, 0.75]).sum()
            logs.append(prior - (y @ pulls[:, 0] + np.linalg.slogdet(own)[1]) / 2)
            mean = np.array([log_sd, log_length, *cross @ pulls[:, 0]])
            variance = [0, 0, *np.exp(2 * log_sd) - np.diag(cross @ pulls[:, 1:])]
            moments.append([mean, mean**2 + variance])
    mean, square = np.average(moments, axis=0, weights=np.exp(logs - np.max(logs)))
    return mean, np.sqrt(square - mean**2)


@pytest.mark.parametrize("x", [np.linspace(0, 10, 15).repeat(4), np.linspace(0, 10, 70)])
def test_the_posterior_is_the_exact_processs_in_few_steps(x):
    table, new = waves(x), np.array([-1.0, 3.3, 10.4, 14.0])
    fit = quick_fit(f"y ~ 0 + gp(x); {PRIORS}", table, draws=1000)
    shapes = np.log([fit.posterior.values[f"{kind}_gp(x)"] for kind in ("sdgp", "lscale")]).T
    found = np.hstack([shapes, fit.predict({"x": new}).to_numpy().reshape(-1, new.size)])
    mean, sd = in_closed_form(table, new)
    assert_allclose((found.mean(axis=0) - mean) / sd, 0, atol=0.12)
    assert_allclose(found.std(axis=0) / sd, 1, atol=0.12)
    assert fit.diagnostics.ok
    assert fit.posterior.stats["n_steps"].sum() / fit.summary().ess_bulk.min() < 30


def test_a_basis_that_is_too_coarse_says_what_to_write():
    table = waves(np.linspace(0, 10, 150))
    problem = quick_fit("y ~ gp(x, k=14)", table, target_accept=0.9).diagnostics.problems[0]
    assert "too coarse" in problem
    fit = quick_fit(f"y ~ gp(x, {problem.split('Write ')[1].split(' in ')[0]})", table)
    assert not any("basis" in problem for problem in fit.diagnostics.problems)


def test_a_learning_rate_that_drifts_with_age_is_recovered():
    text = """choice ~ beta*(q[1] - q[0])
    sequence trial | subject
    state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
    reward ~ bernoulli(ifelse(choice == 1, 0.75, 0.25))
    logit(alpha) ~ gp(age, cov=matern52); beta ~ normal(0, 5)"""
    design = stangen.design(subject=48, trial=40).assign(age=lambda t: 20 + 4 * (t.subject % 12))
    values = {"beta": 4, "logit_alpha": -1, "sdgp_alpha_gp(age)": 1, "lscale_alpha_gp(age)": 0.3}
    table = stangen.Model(text, design).simulate(values, seed=1)
    fit, truth = quick_fit(text, table), table.attrs["truth"]
    summary = fit.summary(groups=True).drop("alpha")
    assert (abs(summary["mean"] - [truth[n] for n in summary.index]) < 4 * summary.sd).all()
    assert (summary.sd.filter(like="zgp_") < 0.8).any()


def test_the_sd_and_length_scale_are_recovered():
    text, values = "y | poisson ~ gp(x)", {"sdgp_gp(x)": 0.7, "lscale_gp(x)": 0.1, "b_Intercept": 1}
    table = stangen.Model(text, {"x": np.linspace(0, 50, 300)}).simulate(values, seed=1)
    assert_recovers_population(quick_fit(text, table), table.attrs["truth"])


@pytest.mark.cmdstan
def test_cmdstan_gives_the_same_posterior():
    table = waves(np.linspace(0, 10, 60)).assign(t=np.arange(60) % 6)
    model = stangen.Model("y ~ gp(x, k=25, cov=matern52) + gp(t, cov=matern32)", table)
    one, other = (
        model.fit(chains=1, engine=engine, seed=1, progress=False).summary()
        for engine in ("stanli", "cmdstan")
    )
    error = np.hypot(one.sd / one.ess_bulk**0.5, other.sd / other.ess_bulk**0.5)
    assert (abs(one["mean"] - other["mean"]) < 4 * error).all()


@pytest.mark.parametrize("x", [np.linspace(0, 10, 15).repeat(4), np.linspace(0, 10, 70)])
def test_the_bayes_factor_is_the_exact_processs(x):
    table, logs = waves(x), []
    for log_sd, log_length in itertools.product(np.arange(-2, 2.5, 0.15), np.arange(-4, -1, 0.06)):
        apart = np.subtract.outer(x, x) / (10 * np.exp(log_length))
        covariance = np.exp(2 * log_sd - apart**2 / 2) + 0.09 * np.eye(x.size)
        prior = stats.norm.logpdf([log_sd, log_length], [0, -1.5], [1, 0.75]).sum()
        logs.append(prior + stats.multivariate_normal.logpdf(table.y, cov=covariance))
    level = stats.multivariate_normal.logpdf(table.y, cov=1 + 0.09 * np.eye(x.size))
    curved = quick_fit(f"y ~ 0 + gp(x); {PRIORS}", table, draws=2000)
    flat = quick_fit("y ~ 1; b_Intercept ~ normal(0, 1); sigma ~ constant(0.3)", table)
    found = stangen.bayes_factor(curved, flat)
    expected = special.logsumexp(logs) + np.log(0.15 * 0.06) - level
    assert found.log == pytest.approx(expected, abs=4 * found.error)
