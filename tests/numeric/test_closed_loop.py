"""Simulated data follows the model that will be fitted to it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import stangen
from stangen import Model, StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TIMES = pd.DataFrame({"t": [0.4, 2, 2, 1.1, 0.2] * 400, "kind": [0, 1, 1, 0, -1] * 400})
TIMES["status"] = TIMES.kind.map({-1: "left", 0: "none", 1: "right"})


@pytest.mark.parametrize("status", ["kind", "status"])
def test_a_floor_and_a_deadline_are_applied_again(status):
    model = Model(f"t | exponential + cens({status}) ~ 1", TIMES)
    table = model.simulate({"b_Intercept": 1})
    words = {"kind": (-1, 0, 1), "status": ("left", "none", "right")}[status]
    expected = np.select([table.t == 0.2, table.t == 2], words[::2], words[1])
    assert table[status].tolist() == expected.tolist()
    assert table.t.between(0.2, 2).all()
    assert (table.t == 2).mean() == pytest.approx(np.exp(-2 / np.e), abs=0.04)


@pytest.mark.parametrize("status", ["1 - event", "event == 0", "t >= 2"])
def test_censoring_may_be_an_expression(status):
    recorded = TIMES.assign(event=1 * (TIMES.t < 2))
    table = Model(f"t | exponential + cens({status}) ~ 1", recorded).simulate({"b_Intercept": 1})
    assert table.t.max() == 2
    assert "event" not in status or table.event.equals(1 * (table.t < 2))


def test_a_state_learns_from_the_censored_value():
    text = """t | exponential + cens(kind) ~ 1; sequence trial; state last = 0 -> t
    y ~ gaussian(last, sigma=0.001)"""
    table = Model(text, TIMES[:50].assign(trial=range(50))).simulate({"b_Intercept": 2})
    assert table.y[1:].values == pytest.approx(table.t[:-1].values, abs=0.01)


@pytest.mark.parametrize(
    "table",
    [
        TIMES.assign(t=TIMES.t + np.linspace(0, 0.1, len(TIMES))),
        TIMES.assign(kind=2),
        TIMES.assign(t=2, kind=1),
        TIMES.drop(columns="t"),
    ],
    ids=["own limits", "intervals", "all censored", "no values"],
)
def test_other_censoring_is_refused_with_the_way_out(table):
    text = "t | exponential + cens(kind, t + 1) ~ 1"
    with pytest.raises(StangenError, match=r"(?s)cannot be censored.*marks no row as censored"):
        Model(text, table).simulate({"b_Intercept": 1})
    assert Model(text, table.assign(kind=0)).simulate({"b_Intercept": 1}).t.max() > 5


def played(seed=0, subjects=4, trials=100):
    """Sticky choices that follow a cue, and what came before and after them."""
    rng, table = np.random.default_rng(seed), stangen.design(subject=subjects, trial=trials)
    size = len(table)
    table["cue"], table["x"] = rng.integers(0, 2, size), rng.normal(size=size)
    table["a"], table["b"] = rng.integers(1, 4, size), rng.integers(4, 7, size)
    table["choice"] = 1 * (rng.random(size) < expit(3 * table.cue - 1.5 + table.x))
    table["chosen"] = np.where(table.choice, table.b, table.a)
    table["stage"] = np.where(rng.random(size) < 0.7, table.choice, 1 - table.choice)
    table["correct"] = 1 * (table.choice == (table.x > 0))
    table["last"] = table.groupby("subject").choice.shift(fill_value=0)
    table["second"], table["reward"] = rng.integers(0, 2, (2, size))
    table["rt"], table["other"] = rng.lognormal(0.1 * table.cue, 0.3), rng.integers(0, 2, size)
    table["matched"], table["fast"] = 1 * (table.choice == table.other), 1 * (table.rt < 1)
    table["log_last_rt"] = np.log(table.groupby("subject").rt.shift(fill_value=1))
    table["wait"] = table.rt**9
    table["last_wait"] = table.groupby("subject").wait.shift(fill_value=1)
    table["second_last"] = table.groupby("subject").choice.shift(2, fill_value=0)
    return table


LEARNS = "sequence trial | subject; beta ~ normal(0, 1); reward ~ bernoulli(0.5);"


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("chosen", "choice ~ beta*(q[b] - q[a]); state q[chosen] = 0 -> reward;" + LEARNS),
        (
            "stage",
            "choice ~ beta*cue; second | bernoulli ~ beta*(q[stage, 1] - q[stage, 0]);"
            "state q[stage, second] = 0 -> reward;" + LEARNS,
        ),
        ("correct", "choice ~ x; rt | lognormal ~ correct"),
        ("correct", "rt | lognormal ~ correct; choice | bernoulli ~ x"),
        ("last", "choice ~ x + last + (1 | subject)"),
        ("last", "choice ~ x + last; sequence trial | subject"),
        ("second_last", "choice ~ x + second_last; sequence trial | subject"),
        ("log_last_rt", "rt | lognormal ~ log_last_rt; sequence trial | subject"),
        ("last_wait", "wait | lognormal ~ last_wait; sequence trial | subject"),
        ("fast", "rt | lognormal ~ cue; second | bernoulli ~ fast"),
        (
            "matched",
            "choice ~ m; rt | lognormal ~ matched; sequence trial | subject; state m = 0 -> other",
        ),
    ],
)
def test_a_column_that_follows_from_an_outcome_is_refused_until_it_is_fixed(column, text):
    table = played()
    table = (
        table.sample(frac=1, random_state=0) if "sequence" in text else table.sort_values("trial")
    )
    model = Model(text, table)
    with pytest.raises(
        StangenError, match=rf"(?s)'{column}' follows from .*'(choice|rt|wait)'.*fixed="
    ):
        model.simulate()
    assert model.simulate(fixed=column)[column].equals(table[column])


def test_a_column_that_the_model_defines_follows_the_simulated_outcomes():
    text = """choice ~ m; rt | lognormal ~ correct; correct = choice == (x > 0)
    sequence trial | subject; state last = 0 -> choice; m = last - 0.5"""
    table = Model(text, played()).simulate()
    assert table.correct.equals(1 * (table.choice == (table.x > 0)))
    assert table["last"].equals(table.groupby("subject").choice.shift(fill_value=0))


@pytest.mark.parametrize(
    "text",
    [
        "choice ~ cue + x",
        "choice ~ cue; rt | lognormal ~ cue + x",
        "choice ~ 1; rt | lognormal ~ x",
        "choice ~ beta*(q[cue, 1] - q[cue, 0]); state q[cue, choice] = 0 -> reward;" + LEARNS,
    ],
)
@pytest.mark.parametrize("is_blocked", [False, True])
def test_a_cue_needs_no_fixing(text, is_blocked):
    table = played()
    if is_blocked:
        table = table.sort_values(["subject", "cue"]).assign(trial=table.trial.values)
    assert Model(text, table).simulate().cue.equals(table.cue)


def test_an_opponent_that_the_learner_tracks_needs_no_fixing():
    rng, design = np.random.default_rng(0), stangen.design(subject=10, trial=200)
    design["other"] = 1 * (rng.random(len(design)) < np.where(design.trial // 25 % 2, 0.9, 0.1))
    text = """choice ~ beta*(m - 0.5); sequence trial | subject; beta ~ normal(0, 9)
    state m = 0.5 -> m + 0.35*(other - m)"""
    recorded = Model(text, design).simulate({"beta": 9})
    assert recorded.choice.corr(recorded.other) > 0.4
    assert Model(text, recorded).simulate().other.equals(design.other)
