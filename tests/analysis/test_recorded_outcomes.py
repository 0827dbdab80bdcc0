"""A mean never pairs an outcome that it draws or sets with what was recorded for another value."""

import warnings

import numpy as np
import pytest
from made_up import LEARNER, made_up, values_of_options
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy.special import expit, ndtr

from stangen import StangenError, StangenWarning

TABLE = mixed(subjects=6, trials=30)
_CHANCE = np.random.default_rng(1).random(len(TABLE))
BANDIT = TABLE.assign(reward=1 * (np.where(TABLE.choice == 1, 0.8, 0.2) > _CHANCE))
TASK = "reward ~ bernoulli(ifelse(choice == 1, 0.8, 0.2))\n"
ERROR = "pe = reward - q[choice]\n"
TIMED = "rt | lognormal ~ a + b*q[choice]; a, b ~ normal(0, 1)\n"
ALPHA = expit(0.4)
Q = values_of_options(BANDIT, np.full((1, 1), ALPHA))[0, 0]
LEARNED = (1 - (1 - ALPHA) ** np.arange(30)).mean()
"""The mean value of an option that is always chosen and always pays."""


def exactly(text, values=None, table=BANDIT, draws=2):
    """Every parameter is 0.4 unless given."""
    return made_up(text, table, values, chains=1, draws=draws, spread=0)


def one(table):
    return table["mean"].item()


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.means("pe^2"),
        lambda fit: fit.means("reward*(choice == 1)"),
        lambda fit: fit.means("choice", by="reward"),
        lambda fit: fit.contrast("pe", between="choice"),
        lambda fit: fit.slopes("pe^2", of="q[1]"),
    ],
)
def test_a_recorded_reward_is_not_paired_with_another_choice(ask):
    with pytest.raises(StangenError, match="'reward' follows from 'choice'"):
        ask(exactly(LEARNER + ERROR))


def test_the_ways_out_give_the_models_error_or_the_recorded_one():
    p, pays = expit(0.4 * (Q[:, 1] - Q[:, 0])), np.array([0.2, 0.8])
    chosen = np.column_stack([1 - p, p])
    expected = (chosen * (pays * (1 - Q) ** 2 + (1 - pays) * Q**2)).sum(1).mean()
    assert one(exactly(LEARNER + ERROR + TASK).means("pe^2")) == pytest.approx(expected)
    fit, squares = exactly(LEARNER + ERROR), (BANDIT.reward.to_numpy()[:, None] - Q) ** 2
    recorded = squares[np.arange(len(Q)), BANDIT.choice].mean()
    assert one(fit.means("pe^2", fixed="choice")) == pytest.approx(recorded)
    assert one(fit.means("pe^2", fixed="reward")) == pytest.approx((chosen * squares).sum(1).mean())


@pytest.mark.parametrize(
    ("text", "by"),
    [
        ("rt | lognormal ~ x", "fast"),
        ("rt | lognormal + cens(other) ~ x", "other"),
        ("rt | wiener + dec(choice) ~ 1", "correct"),
        ("rt | lognormal ~ x; choice | bernoulli ~ x; copula(rt, choice)", "choice"),
        ("rt | lognormal ~ x; choice | bernoulli ~ x; copula(rt, choice)", "correct"),
        ("rt | lognormal ~ x; choice | bernoulli ~ rt", "choice"),
    ],
)
def test_rows_are_not_split_by_what_tells_of_the_outcome(text, by):
    table = TABLE.assign(fast=TABLE.rt < TABLE.rt.median(), correct=TABLE.choice)
    with pytest.raises(StangenError, match=r'fit\.check\("rt", by='):
        exactly(text, table=table).means("rt", by=by)


def test_given_rows_are_not_split_by_a_copy_of_the_outcome():
    fit = exactly("rt | lognormal ~ x")
    with pytest.raises(StangenError, match="'fast' follows from 'rt'"):
        fit.means("rt", data=TABLE.assign(fast=TABLE.rt < TABLE.rt.median()), by="fast")
    assert len(fit.means("rt", data=TABLE.assign(late=TABLE.trial > 9), by="late")) == 2


def test_a_predictor_in_the_copula_is_drawn_or_set():
    text = "rt | lognormal ~ choice; choice | bernoulli(link=probit) ~ 1; copula(rt, choice)"
    fit = exactly(text, {"rescor__rt__choice": 0.9, "sigma_rt": 0.8}, draws=20)
    with pytest.raises(StangenError, match="through the copula"):
        fit.means("rt")
    low, high = np.exp(np.array([0.4, 0.8]) + 0.8**2 / 2)
    assert_allclose(fit.means("rt", between="choice")["mean"], [low, high])
    held = low + (high - low) * TABLE.choice.mean()
    assert one(fit.means("rt", fixed="choice")) == pytest.approx(held)
    together = low + (high - low) * ndtr(0.4 + 0.9 * 0.8)
    assert one(fit.means("rt", free=True)) == pytest.approx(together, rel=0.015)


def test_a_choice_is_set_on_each_row_beside_the_recorded_history():
    fit, expected = exactly(LEARNER + TASK + TIMED), np.exp(0.4 + 0.4 * Q + 0.4**2 / 2)
    found = fit.means("rt", between="choice")
    assert_allclose(found["mean"], expected.mean(0))
    assert "states that follow the recorded choice" in found.attrs["scale"]
    assert_allclose(fit.predict(outcome="rt", at={"choice": [0, 1]})[0, 0], expected)
    table = fit.predict(outcome="rt", at={"choice": 1}, summary=True)
    assert_allclose(table.rt_mean, expected[:, 1])
    with pytest.raises(StangenError, match="no values of it"):
        fit.means("rt", between="choice", data=BANDIT.drop(columns="choice"))
    with pytest.raises(StangenError, match="only through states"):
        fit.contrast("q[1]", between="choice")


def test_a_choice_is_set_all_along_only_if_the_rewards_can_follow():
    fit = exactly(LEARNER + TIMED)
    with pytest.raises(StangenError, match="recorded for other values"):
        fit.means("rt", between="choice", free=True)
    with pytest.raises(StangenError, match="recorded for other values"):
        fit.predict(kind="response", free=True, fixed="choice", at={"choice": 1})
    found = exactly(LEARNER + TASK, draws=10).means("q[1]", at={"choice": 1}, free=True)
    assert one(found) == pytest.approx(0.8 * LEARNED, abs=0.005)


def test_a_free_run_has_the_predictors_of_what_feeds_a_state():
    text = (
        "y ~ m; sequence trial | subject; state m = 0 -> m + 0.5*(other - m); other | bernoulli ~ x"
    )
    fit = exactly(text, {"b_other_x": 2}, draws=10)
    low, high = 0.4 + 0.4 * expit(np.array([-1.6, 2.4])) * (1 - 0.5 ** np.arange(30)).mean()
    found = fit.means("y", between="x", levels=[-1, 1], free=True)
    assert_allclose(found["mean"], [low, high], atol=0.003)
    assert one(fit.means("y", data=BANDIT.assign(x=1), free=True)) == pytest.approx(high, abs=0.003)


def test_a_free_run_has_the_columns_of_the_task():
    table = BANDIT.assign(pays=np.where(BANDIT.subject > 3, 0.8, 0.6))
    fit = exactly(LEARNER + TASK.replace("0.8", "pays"), table=table)
    options = {"at": {"choice": 1}, "data": table.assign(pays=1), "free": True}
    assert one(fit.means("q[1]", **options)) == pytest.approx(LEARNED)


@pytest.mark.parametrize("rows", ["trial > 15", "trial == 20", "trial != 3"])
def test_part_of_a_fitted_sequence_is_noticed(rows):
    fit, part = exactly(LEARNER), BANDIT.query(rows)
    for ask in (fit.predict, fit.log_likelihood, lambda data: fit.evaluate("q[1]", data)):
        with pytest.warns(StangenWarning, match="lack earlier rows of 6 fitted sequences"):
            assert "lack earlier rows" in ask(part).attrs["note"]
    with pytest.warns(StangenWarning, match="by="):
        assert "lack earlier rows" in fit.means("choice", data=part).attrs["scale"]


def test_whole_beginnings_new_sequences_and_held_states_pass_in_silence():
    fit, late = exactly(LEARNER), BANDIT.query("trial > 15")
    with warnings.catch_warnings(action="error"):
        fit.predict(BANDIT.query("trial < 9").sample(frac=1, random_state=1))
        fit.predict(late.assign(subject=late.subject + 10))
        fit.predict(late, at={"q": 0})
        fit.means("choice", data=late, at={"q": 0})
    with pytest.warns(StangenWarning, match="lack earlier rows"):
        fit.predict(BANDIT.assign(trial=BANDIT.trial + 30))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (LEARNER + ERROR, {"by": "pe"}, "'pe' is a definition"),
        (LEARNER, {"between": "trial"}, 'by="trial"'),
        ("choice ~ x", {"fixed": "nothing"}, "No column named 'nothing'"),
        ("choice ~ factor(item)", {"at": {"item": 9}}, "'item' would be 9"),
        ("choice ~ mo(item)", {"at": {"item": 1.5}}, "'item' would be 1.5"),
        ("k | trials(n) ~ x", {"at": {"n": -2}}, "cannot be -2"),
        ("k | trials(n) ~ x", {"at": {"n": 2.5}}, "cannot be 2.5"),
    ],
)
def test_a_refusal_names_the_column(text, options, words):
    with pytest.raises(StangenError, match=words):
        exactly(text).means("k" if "trials" in text else "choice", **options)


def test_an_array_of_no_dimensions_is_one_value():
    assert one(exactly("y ~ x").means("y", at={"x": np.array(1.0)})) == pytest.approx(0.8)
