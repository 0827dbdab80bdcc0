"""Priors whose arguments are parameters: how they are read, and the posterior that they give."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen.numeric.priors import log_priors

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(48, 6)), columns=[f"x{k}" for k in range(6)])
NOISE = RNG.normal(size=48)
TABLE = X.assign(
    y=np.exp(NOISE), g=np.arange(48) % 6, rating=np.arange(48) % 3 + 1, sd_rt=np.exp(-NOISE)
)
RIDGE = f"y ~ 0 + {' + '.join(X)}; sigma = 1; b_* ~ normal(0, tau); tau ~ exponential(1)"


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("b_x0 ~ normal(0, tau)", "b_x0"),
        ("b_x0 ~ exponential(tau)", "b_x0"),
        ("b_* ~ gamma(2, 1/tau)", "b_x0"),
        ("sigma ~ exponential(tau)", "sigma"),
        ("sd_g__Intercept ~ lognormal(0, tau)", "sd_g__Intercept"),
        ("b_x0 ~ normal(0, kappa); kappa ~ lognormal(0, tau)", "kappa"),
        ("b_x0 ~ normal(0, exp(-tau)*inv_logit(tau))", "b_x0"),
        ("sd_* ~ half_normal(width); width = 2*tau", "sd_g__Intercept"),
    ],
)
@pytest.mark.parametrize("form", ["auto", "centered", "noncentered"])
def test_stan_has_the_evaluators_density(line, name, form):
    text = f"y ~ x0 + (1 | g); {line}; tau ~ gamma(4, 4)"
    model = stangen.Model(text, TABLE, parameterization=form)
    assert model.compiled.parameters[name].hyperparameters == ("tau",)
    assert_agrees(model)


@pytest.mark.parametrize(
    ("text", "family", "name"),
    [
        ("y | gamma ~ x0; shape ~ exponential(tau)", None, "shape"),
        ("y ~ x0; nu ~ gamma(2, tau)", "student", "nu"),
        ("rating | zero_inflated_poisson ~ x0; zi ~ beta(tau, 2)", None, "zi"),
        ("x1 ~ x0; y | gamma ~ x0; shape_y ~ exponential(tau)", None, "shape_y"),
        ("y ~ mixture(0.5, gamma(mu=1), gamma(mu=2)); shape2 ~ exponential(tau)", None, "shape2"),
    ],
)
def test_a_familys_own_parameter_takes_one(text, family, name):
    model = stangen.Model(f"{text}; tau ~ gamma(4, 4)", TABLE, family=family)
    assert model.compiled.parameters[name].hyperparameters == ("tau",)


def test_a_column_on_the_left_stays_an_outcome():
    text = "x0 ~ 1; y ~ exponential(tau); sd_rt ~ gamma(tau); tau ~ gamma(2, 2)"
    outcomes = stangen.Model(text, TABLE).compiled.spec.scored
    assert [outcome.name for outcome in outcomes] == ["x0", "y", "sd_rt"]


def test_a_bounded_parameters_prior_is_renormalized():
    model = stangen.Model("y ~ 1; sigma ~ normal(mu, 2); mu ~ normal(0, 5)", TABLE)
    values = {"b_Intercept": np.zeros(3), "sigma": np.ones(3), "mu": np.array([-30.0, 0, 2])}
    found = log_priors(model.compiled.layout, model.compiled.parameters, values)["sigma"]
    assert_allclose(found, stats.truncnorm.logpdf(1, -values["mu"] / 2, np.inf, values["mu"], 2))


def test_simulation_draws_the_arguments_first():
    model = stangen.Model(RIDGE, X)
    truths = [model.simulate(seed=seed).attrs["truth"] for seed in range(40)]
    units = [truth[f"b_{name}"] / truth["tau"] for truth in truths for name in X]
    assert stats.kstest(units, "norm").pvalue > 0.01


@pytest.mark.parametrize("size", [0, 3])
def test_the_posterior_of_the_scale_is_that_of_the_closed_form(size):
    y = X.to_numpy() @ (size * np.linspace(-1, 1, 6)) + NOISE
    model = stangen.Model(RIDGE, X.assign(y=y))
    assert "z_scaled" in model.stan_code
    taus = np.linspace(1e-4, 12, 3000)
    roots, vectors = np.linalg.eigh(X @ X.T)
    sds = np.sqrt(1 + np.outer(taus**2, roots))
    density = np.exp(stats.norm.logpdf(vectors.T @ y, 0, sds).sum(axis=1) - taus)
    fit = model.fit(progress=False)
    found = fit.summary().loc["tau"]
    error = found["sd"] / np.sqrt(found["ess_bulk"])
    assert abs(found["mean"] - np.average(taus, weights=density)) < 4 * error
    assert fit.diagnostics.ok


def test_a_scale_in_the_wrong_units_is_reported():
    text = RIDGE.replace("exponential(1)", "exponential(1000)")
    fit = stangen.fit(text, X.assign(y=X.x0 + NOISE), progress=False)
    assert "conflicts with the data" in fit.diagnostics.problems[0]


def test_pooling_drops_what_only_the_spreads_needed():
    model = stangen.Model("y ~ x0 + (1 | g); sd_* ~ normal(0, tau); tau ~ gamma(4, 4)", TABLE)
    study = stangen.compare_pooling(model, group="g", chains=1, draws=100, cores=1, progress=False)
    assert (study.fits["status"] != "failed").all() and len(study.fits) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ x0; b_* ~ normal(0, tau); tau ~ normal(0, 1)", "must be positive"),
        ("y ~ x0; b_* ~ normal(0, mu + 10); mu ~ normal(0, 100)", "must be positive"),
        ("y ~ x0; b_* ~ normal(0, tau - 0.001); tau ~ exponential(1)", "must be positive"),
        ("y ~ (x0 | g); b_* ~ normal(0, sd_g__Intercept)", "sd_g__Intercept is not one"),
        ("y ~ x0; b_* ~ normal(0, x1)", "varies by row"),
        ("y ~ x0; b_* ~ normal(0, tau); log(tau) ~ 1 + (1 | g)", "has a formula or a bar"),
        ("y ~ beta*x0; params beta; beta ~ normal(beta, 1)", "depends on itself"),
        ("y ~ beta*x0; beta ~ normal(mu, 1)", "params beta"),
        ("y ~ x0; b_* ~ uniform(0, tau); tau ~ gamma(2, 2)", "set its bounds"),
        ("y ~ x0; b_* ~ half_normal(mu, 1)", "also its bound"),
        ("y ~ (x0 | g); cor_* ~ lkj(eta); eta ~ gamma(2, 2)", "cannot have estimated"),
        ("rating | cumulative ~ x0; cutpoint[1] ~ normal(mu, 1)", "same for all cutpoints"),
        (
            "y ~ mixture(p, q, gaussian(0), gaussian(1), gaussian(2)); params p, q;"
            "p ~ beta(1, kappa); kappa ~ gamma(2, 2)",
            "share a total",
        ),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, TABLE)
