"""The example models find the values that their data was simulated from."""

import numpy as np
import pandas as pd
import pytest
from models.cases import BY_NAME, CASES
from models.recovery import (
    TooManyDivergences,
    as_prior,
    assert_recovers_groups,
    assert_recovers_population,
    quick_fit,
)
from scipy.special import expit, logit

validate = pytest.mark.validate
UNLUCKY = ("two_step", "learning_race")
ALIKE = pytest.mark.xfail(
    reason="seed 1 draws a third effect whose subjects have under half its sd (p < 0.005)",
    raises=AssertionError,
    strict=True,
)


def assert_recovers(case, size, seed=1, **options):
    table = case.simulate(*size, seed=seed)
    truth, fit = table.attrs["truth"], quick_fit(case.text, table, **options)
    assert_recovers_population(fit, truth)
    assert_recovers_groups(fit, truth)
    if "components" in table.attrs:
        (true,) = table.attrs["components"].values()
        assert np.mean(fit.membership().to_numpy().argmax(axis=1) + 1 == [*true.values()]) > 0.85


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("memory", (10, 80)),
        ("psychometric_subject", (8, 30)),
        ("bandit", (8, 60)),
        ("strategy_mixture", (12, 40)),
    ],
)
def test_a_small_study(name, size):
    assert_recovers(BY_NAME[name], size, draws=200)


def test_an_estimator_that_returns_the_prior_fails():
    table = BY_NAME["memory"].simulate(10, 80)
    truth, fit = table.attrs["truth"], quick_fit(BY_NAME["memory"].text, table, draws=200)
    for names in (None, ["bias"], ["beta"], ["sd_agent__bias", "sd_agent__beta"]):
        with pytest.raises(AssertionError):
            assert_recovers_population(as_prior(fit, names), truth)
    with pytest.raises(AssertionError):
        assert_recovers_groups(as_prior(fit, ["r_agent"]), truth)


@validate
@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[ALIKE] if case.name in UNLUCKY else []) for case in CASES],
    ids=lambda case: case.name,
)
def test_every_model(case):
    """At the target that `auto` picks, as a user would fit it."""
    assert_recovers(case, case.size, target_accept=None)


@validate
@pytest.mark.parametrize("seed", [11, 12])
@pytest.mark.parametrize("name", UNLUCKY)
def test_on_other_subjects(name, seed):
    assert_recovers(BY_NAME[name], BY_NAME[name].size, seed=seed)


@validate
@pytest.mark.parametrize("form", ["centered", "noncentered"])
@pytest.mark.parametrize("name", ["memory", "psychometric", "bandit"])
def test_the_other_parameterizations(name, form):
    sampler = {"draws": 500, "target_accept": 0.95 if form == "centered" else 0.8}
    assert_recovers(BY_NAME[name], BY_NAME[name].size, parameterization=form, **sampler)


def agents_by_numpy(agents, trials, correlation):
    rng, spread = np.random.default_rng(4), np.array([0.5, 0.4])
    covariance = np.outer(spread, spread) * [[1, correlation], [correlation, 1]]
    deviations = rng.multivariate_normal([0, 0], covariance, agents, method="cholesky")
    agent = np.repeat(np.arange(agents), trials)
    memory = rng.uniform(0.05, 0.95, agent.size)
    bias, beta = (deviations + np.array([0.3, 1.0]))[agent].T
    choice = rng.binomial(1, expit(bias + beta * logit(memory)))
    truth = {
        "bias": 0.3,
        "beta": 1.0,
        "sd_agent__bias": spread[0],
        "sd_agent__beta": spread[1],
        "cor_agent__bias__beta": correlation,
        "r_agent": {
            "bias": dict(enumerate(deviations[:, 0])),
            "beta": dict(enumerate(deviations[:, 1])),
        },
    }
    return pd.DataFrame({"agent": agent, "memory": memory, "choice": choice}), truth


@pytest.mark.parametrize("size", [(12, 80), pytest.param((100, 120), marks=validate)], ids=str)
@pytest.mark.parametrize("form", ["auto", "centered", "noncentered"])
@pytest.mark.parametrize(("bar", "correlation"), [("|", 0.5), ("||", 0.0)])
def test_the_headline_model_on_data_from_numpy(bar, correlation, form, size):
    table, truth = agents_by_numpy(*size, correlation)
    text = f"choice ~ bias + beta*logit(memory) + (1+beta{bar}agent)"
    divergences = 0
    try:
        fit = quick_fit(text, table, parameterization=form)
    except TooManyDivergences as error:
        divergences, fit = error.args
        if (bar, form, size) != ("||", "centered", (12, 80)):
            raise
    assert_recovers_population(fit, truth)
    assert_recovers_groups(fit, truth)
    if divergences:
        pytest.xfail(f"{divergences} divergences: a dozen agents leave the centered form a funnel")
