"""Simulation runs the model's own text forward, with simulated outcomes feeding the states."""

import numpy as np
import pandas as pd
import pytest
from sample_tables import mixed, with_gaps
from scipy import stats

import stangen
from stangen import Model, StangenError

LEARNER = """choice ~ categorical(softmax(beta*q)); sequence trial | subject
state q[choice] = 0 -> q[choice] + alpha*(reward - q[choice])
logit(alpha), log(beta) ~ normal(0, 1)
"""
TASK = "reward ~ bernoulli(ifelse(choice == 1, 0.8, 0.2))"
VALUES, ARMS = {"alpha": 0.2, "beta": 5}, {"choice": [1, 2]}
DESIGN = stangen.design(subject=200, trial=60)


def test_a_design_crosses_counts_and_lists():
    table = stangen.design(agent=2, block=["pre", "post"])
    assert table.to_dict("list") == {"agent": [1, 1, 2, 2], "block": ["pre", "post"] * 2}


def test_a_learner_ends_up_on_the_better_arm():
    table = Model(LEARNER + TASK, DESIGN).simulate(VALUES, levels=ARMS)
    better = (table["choice"] == 1).groupby(table["trial"]).mean()
    assert better[1] == pytest.approx(0.5, abs=0.1)
    assert better.loc[50:].mean() > 0.9
    assert table.groupby("choice")["reward"].mean().tolist() == pytest.approx([0.8, 0.2], abs=0.04)


def test_a_recorded_reward_is_refused_with_three_ways_out(golden):
    recorded = DESIGN.assign(choice=1 + DESIGN.trial % 2, reward=DESIGN.trial % 3 // 2)
    with pytest.raises(StangenError) as refusal:
        Model(LEARNER, recorded).simulate(VALUES)
    golden("recorded_reward.txt", f"{refusal.value}\n")

    kept = Model(LEARNER, recorded).simulate(VALUES, fixed="reward")
    assert kept["reward"].equals(recorded["reward"])
    offers = DESIGN.assign(pays_1=DESIGN.trial % 3 // 2, pays_2=1 - DESIGN.trial % 3 // 2)
    defined = Model(LEARNER + "reward = ifelse(choice == 1, pays_1, pays_2)", offers)
    assert (defined.simulate(VALUES, levels=ARMS)["choice"] == 2).mean() > 0.65


def test_the_truth_holds_each_groups_own_values():
    model = Model("y ~ alpha + beta*trial + (alpha + beta | subject)", DESIGN)
    given = {"alpha": 1, "beta": 0, "sigma": 1e-6, "sd_subject__alpha": 2, "sd_subject__beta": 0.5}
    table = model.simulate(given | {"cor_subject__alpha__beta": -0.8})
    own = pd.DataFrame(table.attrs["truth"]["r_subject"])
    rows = own.loc[table["subject"]].reset_index(drop=True)
    np.testing.assert_allclose(
        table["y"], 1 + rows["alpha"] + rows["beta"] * table.trial, atol=1e-4
    )
    assert own.std().tolist() == pytest.approx([2, 0.5], rel=0.15)
    assert own["alpha"].corr(own["beta"]) == pytest.approx(-0.8, abs=0.08)


def test_values_that_are_not_given_come_from_their_priors():
    model = Model("y ~ alpha; alpha ~ normal(3, 2); sigma ~ exponential(2)", {"trial": [1]})
    truths = pd.DataFrame([model.simulate(seed=seed).attrs["truth"] for seed in range(200)])
    assert stats.kstest(truths["alpha"], stats.norm(3, 2).cdf).pvalue > 0.01
    assert stats.kstest(truths["sigma"], stats.expon(scale=0.5).cdf).pvalue > 0.01
    assert model.simulate(seed=5).equals(model.simulate(seed=5))


def test_with_no_outcome_to_scale_by_the_priors_to_write_are_named():
    with pytest.raises(StangenError, match=r"(?s)no prior to draw.*b_x ~ .*sigma ~ "):
        Model("y ~ x", {"x": [1, 2, 3]}).simulate()


def test_default_priors_stay_frozen_on_simulated_data():
    model = Model("y ~ x", mixed())
    table = model.simulate({"sigma": 100})
    assert model.with_data(table, keep_priors=True).priors.equals(model.priors)
    assert model.with_data(table.drop(columns="y")).priors.equals(model.priors)
    assert model.with_data(table).priors.equals(stangen.Model(model.text, table).priors)


JOINT = """choice ~ bernoulli(inv_logit(bias)); rt | lognormal ~ rt0; y | gaussian ~ beta*choice
copula(choice, rt, y); params rt0"""
MARGINS = {"bias": 0.5, "rt0": 0, "sigma_rt": 1, "beta": 10, "sigma_y": 1}


def test_a_copula_is_simulated_in_dependency_order():
    pairs = {"rescor__choice__rt": 0.6, "rescor__choice__y": 0, "rescor__rt__y": -0.5}
    table = Model(JOINT, DESIGN).simulate(MARGINS | pairs)
    time, residual = np.log(table["rt"]), table["y"] - 10 * table["choice"]
    share = 1 / (1 + np.exp(-0.5))
    assert table["choice"].mean() == pytest.approx(share, abs=0.015)
    assert residual.std() == pytest.approx(1, abs=0.03)
    assert time.corr(residual) == pytest.approx(-0.5, abs=0.03)
    above = 0.6 * stats.norm.pdf(stats.norm.ppf(share)) / share
    assert time[table["choice"] == 1].mean() == pytest.approx(above, abs=0.04)


@pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
def test_an_outcome_is_missing_where_one_that_it_uses_cannot_be_drawn():
    table = with_gaps(mixed(), "x")
    model = Model("choice ~ x; y | gaussian ~ choice", table)
    assert model.simulate()["y"].isna().equals(table["x"].isna())
    replicated = stangen.prior_check(model, draws=5).replicated["y"]
    assert (np.isnan(replicated) == table["x"].isna().to_numpy()).all()


def test_impossible_correlations_are_refused():
    pairs = {"rescor__choice__rt": 0.9, "rescor__choice__y": 0.9, "rescor__rt__y": -0.9}
    with pytest.raises(StangenError, match="positive definite"):
        Model(JOINT, DESIGN).simulate(MARGINS | pairs)
