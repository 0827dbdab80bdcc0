"""Times with a decision that were censored at a deadline, or truncated."""

import functools

import matplotlib
import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from models.loops import first_passage
from numpy.testing import assert_allclose
from scipy import integrate

import stangen
from stangen import StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

DEADLINE = 1.0
VALUES = {"b_Intercept": 0.7, "b_x": 0.4, "bs": 1.6, "ndt": 0.25, "bias": 0.45}
MISSED = "rt | wiener + dec(response) + cens(missed) ~ x"
GUESSES = "~ mixture(0.8, wiener(v, bs=1.6, ndt=0.25, bias=0.45), uniform(lower=0, upper=4)); v ~ x"
DRIFT = {"v": 0.7, "b_v_x": 0.4}
LEARNER = """rt | wiener + dec(response) + cens(missed) ~ beta*(q[1] - q[0])
sequence trial | subject
state q[response] = 0 -> q[response] + 0.5*(reward - q[response])
reward ~ bernoulli(ifelse(response == 1, 0.9, 0.1))
beta ~ normal(0, 3)"""
RATED = f"{MISSED}; rating | gaussian ~ response"


@functools.cache
def complete(trials=20):
    design = stangen.design(subject=2, trial=trials).assign(x=lambda table: table.trial % 2)
    return stangen.Model("rt | wiener + dec(response) ~ x", design).simulate(VALUES, seed=1)


def with_deadline(table, deadline=DEADLINE):
    missed = table.rt > deadline
    recorded = {"rt": table.rt.clip(upper=deadline), "response": table.response.mask(missed)}
    return table.assign(missed=missed.astype(int), **recorded)


@np.errstate(invalid="ignore")
def density(time, response, x, guessing=0.0):
    own = 0
    if time > 0.26:  # At the fastest times, the loop's series is rounding error.
        own = np.nan_to_num(np.exp(first_passage(time - 0.25, response, 0.7 + 0.4 * x, 1.6, 0.45)))
    return (1 - guessing) * own + guessing * (time < 4) / 8


@functools.cache
def mass(low, high, x, guessing=0.0, responses=(0, 1), power=0):
    def integrand(time):
        return time**power * sum(density(time, response, x, guessing) for response in responses)

    corners = [corner for corner in (0.26, 4) if low < corner < high]
    return integrate.quad(integrand, low, high, points=corners, epsabs=1e-9)[0]


@pytest.mark.parametrize(
    ("text", "values", "guessing", "bounds"),
    [
        pytest.param(MISSED, VALUES, 0, (0, 30), marks=pytest.mark.validate),
        (MISSED.replace(" ~", " + trunc(lb=0.3, ub=3) ~"), VALUES, 0, (0.3, 3)),
        (f"rt | dec(response) + cens(missed) + trunc(lb=0.3) {GUESSES}", DRIFT, 0.2, (0.3, 30)),
    ],
    ids=["deadline", "truncated", "contaminant"],
)
def test_a_missed_trial_has_the_probability_of_either_decision_coming_late(
    text, values, guessing, bounds
):
    table = with_deadline(complete())
    table.loc[np.flatnonzero(table.missed == 0)[0], "response"] = np.nan
    expected = [
        mass(DEADLINE, bounds[1], row.x, guessing) / mass(*bounds, row.x, guessing)
        if row.missed
        else 1
        if np.isnan(row.response)
        else density(row.rt, row.response, row.x, guessing) / mass(*bounds, row.x, guessing)
        for row in table.itertuples()
    ]
    model = stangen.Model(text, table)
    assert_allclose(model.log_likelihood(values), np.log(expected), atol=1e-5)
    assert "Dropped 1 of 40 rows from 'rt'. Missing: 'response' on 1." in str(model)
    code = assert_agrees(model, points=2, tolerance=1e-6).program.code
    assert ("rt_scored_distinct_repeats" in code) == ("trunc" in text)


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [("rt", np.nan, "Put the deadline"), ("rt", 0, "Put the deadline"), ("response", 0, "ignored")],
)
def test_a_missed_trial_needs_its_deadline_and_no_decision(column, cell, words):
    table = with_deadline(complete())
    table[column] = table[column].mask(table.missed == 1, cell)
    with pytest.raises(StangenError, match=words):
        stangen.Model(MISSED, table)


@pytest.mark.parametrize(
    ("right", "values", "guessing", "bounds"),
    [("+ wiener ~ x", VALUES, 0, (0.3, 0.6)), (GUESSES, DRIFT, 0.2, (0.1, 3))],
    ids=["little_is_kept", "contaminant"],
)
def test_truncation_changes_the_decisions_and_the_mean(right, values, guessing, bounds):
    table = complete()[complete().rt.between(*bounds)]
    text = f"rt | dec(response) + trunc(lb={bounds[0]}, ub={bounds[1]}) {right}"
    fit, whole = made_up(text, table, values, draws=2, spread=0), mass(*bounds, 1, guessing)
    expected = [
        mass(*bounds, 1, guessing, power=1) / whole,
        mass(*bounds, 1, guessing, (1,)) / whole,
    ]
    found = [fit.means(name, at={"x": 1})["mean"].item() for name in ("rt", "response")]
    assert_allclose(found, expected, rtol=1e-5)
    drawn = stangen.Model(text, pd.DataFrame({"x": np.r_[0, np.ones(20000)]})).simulate(
        values, seed=1
    )
    assert drawn.rt.between(*bounds).all()
    assert (
        abs(drawn[["rt", "response"]].mean() - expected) < 4 * drawn[["rt", "response"]].sem()
    ).all()


@functools.cache
def learned():
    table = with_deadline(complete(100))
    table["reward"] = table.response
    values = {"beta": 1.5, "bs": 1.6, "ndt": 0.25, "bias": 0.5}
    return stangen.Model(LEARNER, table).simulate(values, seed=2), values


def test_a_simulated_miss_has_no_decision_and_no_reward_and_teaches_nothing():
    table, values = learned()
    missed = table.missed == 1
    assert 20 < missed.sum() < 100
    assert (missed == (table.rt == DEADLINE)).all()
    assert (missed == table.response.isna()).all()
    assert (missed == table.reward.isna()).all()
    q, expected = {}, []
    for row in table.itertuples():
        own = q.setdefault(row.subject, [0.0, 0.0])
        expected.append(own[1] - own[0])
        if not row.missed:
            own[int(row.response)] += 0.5 * (row.reward - own[int(row.response)])
    fit = made_up(LEARNER, table, values, draws=2, spread=0)
    assert_allclose(fit.evaluate("q[1] - q[0]")[0, 0], expected, atol=1e-12)
    assert_agrees(stangen.Model(LEARNER, table[table.trial < 20], optimize=False), points=2)


def test_a_lag_does_not_see_the_recorded_reward_of_a_simulated_miss():
    table, values = learned()
    text = LEARNER.replace("q[0])", "q[0] + lag(reward, start=0))", 1)
    with pytest.raises(StangenError, match="no value after a missed trial"):
        stangen.Model(text, table).simulate(values, seed=3)
    rewritten = "lag(ifelse(missed != 0, 0, reward), start=0)"
    (note,) = (note for note in stangen.Model(text, table).notes if "from 'rt'" in note)
    assert note.endswith(f"will be refused. Give it one, such as 0: {rewritten}")
    text = text.replace("lag(reward, start=0)", rewritten)
    drawn = stangen.Model(text, table).simulate(values, seed=3)
    assert (drawn.reward.isna() == (drawn.missed == 1)).all()


def test_a_program_without_data_cannot_know_what_a_state_missed():
    assert "wiener_logccdf" in stangen.compile(MISSED)
    with pytest.raises(StangenError, match="empty on a missed trial"):
        stangen.compile(LEARNER)


@pytest.mark.parametrize("free", [pytest.param(False, marks=pytest.mark.validate), True])
def test_each_replicate_misses_its_own_trials(free):
    table, values = learned()
    fit = made_up(LEARNER, table, values, draws=30, spread=0)
    summary = fit.check(free=free).table.droplevel(0)
    assert summary.loc["share of response 1", "observed"] == table.response.mean()
    assert summary.loc["share censored", "observed"] == table.missed.mean()
    assert (
        summary["p_above"]
        .drop(summary.index[summary.lower == summary.upper])
        .between(0.01, 0.99)
        .mean()
        > 0.8
    )
    counted = fit.check("response >= 0", statistic="sum", free=free).table.iloc[0]
    assert counted["observed"] == table.response.count()
    assert counted["lower"] < counted["observed"] < counted["upper"]


def test_an_outcome_that_follows_the_decision_is_of_the_trials_that_were_not_missed():
    table = with_deadline(complete(100))
    table["rating"] = table.response + np.random.default_rng(0).normal(0, 0.01, len(table))
    values = {"b_rt_Intercept": 0.7, "b_rt_x": 0.4, "bs_rt": 1.6, "ndt_rt": 0.25, "bias_rt": 0.45}
    values |= {"b_rating_Intercept": 0, "b_rating_response": 1, "sigma_rating": 0.01}
    fit = made_up(RATED, table, values, draws=20, spread=0)
    expected = mass(0, DEADLINE, 1, responses=(1,)) / mass(0, DEADLINE, 1)
    assert abs(fit.means("rating", at={"x": 1}, free=True)["mean"].item() - expected) < 0.005
    for check in (fit.check().table.loc[("rating", "mean")], fit.check("rating + 0").table.iloc[0]):
        assert check["lower"] < check["observed"] < check["upper"]


def test_deadlines_that_differ_are_filled_in_with_a_decision():
    matplotlib.use("agg")
    table = with_deadline(complete(200), 0.7 + 0.5 * complete(200).x)
    check = made_up(MISSED, table, VALUES, draws=20, spread=0).check()
    share = check.table.droplevel(0).loc["share of response 1", "observed"]
    assert abs(share - complete(200).response.mean()) < 0.04
    assert "fills in" in str(check)
    assert check.plot().axes
