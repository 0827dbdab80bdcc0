"""The studies name a copula's correlations as the model text does, and report them as such."""

import numpy as np
import pytest
from made_up import made_up

import stangen
from stangen.studies.posterior_truths import PosteriorTruths
from stangen.studies.simulators import Simulator

TEXT = """mvbind(a, b, c) | gaussian ~ 1;  rescor ~ condition
b_*_Intercept ~ normal(0, 1);  sigma_* ~ lognormal(0, 0.2)"""
PAIRS = ["rescor__a__b", "rescor__a__c", "rescor__b__c"]
QUICK = {"chains": 1, "draws": 100, "warmup": 30, "max_depth": 3, "cores": 1, "progress": False}


@pytest.fixture(scope="module")
def table():
    return stangen.Model(TEXT, stangen.design(condition=["easy", "hard"], trial=8)).simulate()


@pytest.mark.parametrize("name", ["rescor__b__c", "rescor__c__b"])
def test_one_correlation_is_set_and_a_draw_gives_the_others(table, name):
    fit = made_up(TEXT, table, spread=0)
    values = PosteriorTruths(fit, "new", [name]).draw(0) | {name: -0.2}
    truth = Simulator(fit.model, values, ())(1).attrs["truth"]
    kept = [fit.posterior.values[pair][0] for pair in PAIRS[:2]]
    np.testing.assert_allclose([truth[pair] for pair in PAIRS], [*kept, -0.2], atol=1e-6)


@pytest.mark.thorough
def test_a_calibration_ranks_the_correlations_and_their_intercepts(table):
    ranked = stangen.calibrate(TEXT, table, replications=1, **QUICK).summary().index
    assert {*PAIRS, "fisher_rescor__a__b", "log_likelihood"} <= {*ranked}


@pytest.mark.thorough
def test_a_recovery_says_which_numbers_are_correlations(table):
    assert "fisher scale" in str(stangen.recover(TEXT, table, replications=1, **QUICK))


@pytest.mark.thorough
def test_a_prior_is_varied_under_any_name_that_the_text_takes(table):
    priors = {"fisher(rescor)": "normal(0.5, 0.01)", "b_rescor__c__a_condition": "normal(-1, 0.01)"}
    found = stangen.sensitivity(TEXT, table, priors=priors, **QUICK | {"max_depth": 6}).table
    means = found[found.cell == 1].set_index("parameter")["mean"]
    assert means["fisher_rescor__b__c"] == pytest.approx(0.5, abs=0.05)
    assert means["b_rescor__a__c_condition[hard]"] == pytest.approx(-1, abs=0.05)
