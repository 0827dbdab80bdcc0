"""A check refuses columns that were computed from an outcome, and takes those of the design."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up

import stangen
from stangen import StangenError

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")


def experiment(seed=0):
    """Six subjects of unlike speed. At stimulus 0, a coin decides which answer is right."""
    table = stangen.design(subject=6, trial=12, stimulus=[-2, -1, 0, 1, 2])
    rng, size = np.random.default_rng(seed), len(table)
    table["choice"] = 1 * (0.6 * table.stimulus + rng.normal(size=size) > 0)
    table["side"] = np.where(table.stimulus == 0, rng.integers(2, size=size), table.stimulus > 0)
    table["load"] = rng.integers(2, size=size)
    speed = 0.4 * table.subject - 0.3 * table.stimulus.abs()
    table["rt"] = np.exp(speed + 0.6 * table.load + rng.normal(0, 0.2, size)).round(3)
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


TABLE = experiment()
OWN_TIMES = TABLE.groupby("subject").rt
Z = (TABLE.rt - OWN_TIMES.transform("mean")) / OWN_TIMES.transform("std")
QUARTILE = OWN_TIMES.transform(lambda x: pd.qcut(x, 4, labels=False))
TEXT = "choice ~ stimulus; log(rt) | gaussian ~ abs(stimulus)"


@pytest.mark.parametrize("text", [TEXT, TEXT + " + (1 | subject)"])
@pytest.mark.parametrize(
    ("source", "made"),
    [
        ("choice", 1 * (TABLE.choice == TABLE.side)),
        ("rt", Z),
        ("rt", Z.abs()),
        ("rt", Z.abs() > 1.5),
        ("rt", QUARTILE),
        ("rt", QUARTILE.map({0: "quickest", 1: "fast", 2: "slow", 3: "last"})),
        ("rt", TABLE.rt > TABLE.groupby(["subject", "stimulus"]).rt.transform("median")),
    ],
)
def test_a_column_that_follows_within_cells_is_refused(text, source, made):
    fit = made_up(text, TABLE.assign(made=made), draws=2)
    with pytest.raises(StangenError, match=f"'made' follows from '{source}'"):
        fit.check("rt", by="made", draws=2)


def test_it_is_enough_to_follow_on_the_rows_that_count():
    made = np.where(TABLE.trial <= 4, TABLE.choice == TABLE.side, TABLE.load)
    fit = made_up(TEXT, TABLE.assign(made=made), draws=2)
    with pytest.raises(StangenError, match="'made' follows from 'choice'"):
        fit.check("rt", by="made", where="trial <= 4 and stimulus != 0", draws=2)


def test_a_simulation_refuses_such_a_predictor_too():
    text = "log(rt) | gaussian ~ (1 | subject); choice | bernoulli ~ quartile"
    with pytest.raises(StangenError, match="'quartile' follows from 'rt'"):
        stangen.Model(text, TABLE.assign(quartile=QUARTILE)).simulate()


@pytest.mark.parametrize("text", [TEXT, "choice ~ (1 | subject); log(rt) | gaussian ~ 1"])
def test_strong_predictors_that_the_model_lacks_are_taken(text):
    fit = made_up(text, TABLE.assign(correct=TABLE.choice == TABLE.side), draws=2)
    for name in ("side", "load", "stimulus", "trial", "subject"):
        assert len(fit.check("rt*choice", by=name, draws=2).table) == TABLE[name].nunique()


def test_copies_of_a_row_are_no_sign_of_a_rule():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"])
    assert len(made_up("y ~ 1", pd.concat([table] * 5)).check("y", by="x", draws=2).table) == 4


def test_the_days_of_steady_growth_are_taken():
    table = stangen.design(tree=10, day=8)
    table["height"] = table.tree + table.day * (0.5 + table.tree / 10)
    assert len(made_up("height ~ (1 | tree)", table).check("height", by="day").table) == 8


@pytest.mark.parametrize("expression", ["rt", None])
def test_a_figure_names_what_stays_as_recorded(expression):
    figure = made_up(TEXT, TABLE, draws=2).check(expression, by="load", draws=4).plot()
    assert "keeps 'load' as recorded" in " ".join(figure.get_supxlabel().split())
