"""`lag` gives the likelihood of a column shifted by pandas, and feeds on its own simulations."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from scipy import stats

import stangen

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")
SEQUENCE = "\nsequence trial | subject"


def trials(*, gaps=True):
    """Sequences of unequal length, in no order, with some cells missing."""
    rng, table = np.random.default_rng(0), stangen.design(subject=4, trial=15)
    size = len(table)
    table = table.assign(
        x=rng.uniform(0.5, 2, size),
        y=rng.normal(size=size),
        side=rng.choice(["left", "right", "up"], size),
        grade=pd.Categorical(rng.choice(["low", "mid", "high"], size), ["low", "mid", "high"]),
        arm=rng.integers(1, 4, size),
    ).sample(frac=0.9, random_state=1)
    for name in ("x", "y", "side") if gaps else ():
        table[name] = table[name].mask(rng.random(len(table)) < 0.1)
    return table.reset_index(drop=True)


def shifted(table, name, start=None, by=1):
    ordered = table.sort_values("trial").groupby("subject")
    values = ordered[name].shift(by)
    return values if start is None else values.mask(ordered.cumcount() == 0, start)


CASES = {
    "lag(x)": lambda t: shifted(t, "x"),
    "lag(y, start=0)": lambda t: shifted(t, "y", 0),
    "log(lag(x))": lambda t: np.log(shifted(t, "x")),
    "lag(lag(x))": lambda t: shifted(t, "x", by=2),
    "lag(x, start=arm)": lambda t: shifted(t, "x", t.arm),
    "lag(side)": lambda t: shifted(t, "side"),
    'lag(side, start="x")': lambda t: shifted(t, "side", "x"),
    "lag(grade)": lambda t: shifted(t, "grade"),
    "I(side == lag(side))": lambda t: (
        (t.side == shifted(t, "side").sort_index())
        .astype(float)
        .where(t.side.notna() & shifted(t, "side").notna())
    ),
    'I(lag(side, start="up") == "up")': lambda t: shifted(t, "side", "up").map(
        {"left": 0, "right": 0, "up": 1}
    ),
}


@pytest.mark.parametrize("term", CASES)
def test_a_lag_is_a_shifted_column(term):
    table = trials()
    fit = made_up(f"y ~ {term}" + SEQUENCE, table)
    plain = made_up("y ~ before", table.assign(before=CASES[term](table)))
    np.testing.assert_allclose(fit.log_likelihood(), plain.log_likelihood())
    assert_agrees(fit.model, points=2)
    assert_agrees(stangen.Model(fit.model.text, table, optimize=False), points=2)


SLOWING = """
y ~ a + b*lag(error, start=0) + c*total
error = x - m
state m = 0 -> m + alpha*error
state total = 0 -> total + lag(m, start=1)*lag(x)
a, b, c, logit(alpha) ~ normal(0, 1)
"""


def test_lags_of_states_and_states_of_lags():
    table = trials()
    values = {"a": 0.2, "b": 0.7, "c": 0.05, "logit_alpha": 0.0, "sigma": 1.5}
    fit = made_up(SLOWING + SEQUENCE, table, values, spread=0)
    expected = 0.0
    for _, rows in table.sort_values("trial").groupby("subject"):
        m, total, last_error, last_m, last_x = 0.0, 0.0, 0.0, 1.0, np.nan
        for row in rows.itertuples():
            expected += np.nan_to_num(
                stats.norm.logpdf(row.y, 0.2 + 0.7 * last_error + 0.05 * total, 1.5)
            )
            total += np.nan_to_num(last_m * last_x)
            last_error, last_m, last_x = row.x - m, m, row.x
            m += np.nan_to_num(0.5 * last_error)
    assert np.nansum(fit.log_likelihood()[0, 0]) == pytest.approx(expected)
    assert_agrees(fit.model, points=2)
    assert_agrees(stangen.Model(fit.model.text, table, optimize=False), points=2)


def test_a_lag_may_index_a_state():
    text = "y ~ b*q[lag(arm)]; state q[arm] = 0 -> q[arm] + alpha*x; b, alpha ~ normal(0, 1)"
    table = trials()
    fit = made_up(text + SEQUENCE, table)
    by_column = text.replace("lag(arm)", "before") + SEQUENCE
    plain = made_up(by_column, table.assign(before=shifted(table, "arm")))
    np.testing.assert_allclose(fit.log_likelihood(), plain.log_likelihood())
    assert_agrees(fit.model, points=2)
    assert_agrees(stangen.Model(fit.model.text, table, optimize=False), points=2)


@pytest.mark.parametrize(
    "outcome", ["arm ~ categorical(softmax(q*pace))", "x | dec(arm) ~ race(wald(q*pace))"]
)
def test_a_lags_start_adds_no_option(outcome):
    text = f"{outcome}; state q[arm] = 0 -> y; pace = beta + q[lag(arm, start=START)]" + SEQUENCE
    stangen.Model(text.replace("START", "1"), trials())
    with pytest.raises(stangen.StangenError, match="no level 0"):
        stangen.Model(text.replace("START", "0"), trials())


@pytest.mark.parametrize(
    ("question", "words"), [("lag(b_y*y)", "same on every row"), ("lag(`x`)", "the column's name")]
)
def test_refused_questions(question, words):
    fit = made_up("arm | gaussian ~ y + lag(x); x = `x`^2" + SEQUENCE, trials())
    with pytest.raises(stangen.StangenError, match=words):
        fit.evaluate(question)


def test_a_simulation_feeds_on_itself():
    model = stangen.Model("y ~ lag(y, start=8)" + SEQUENCE, stangen.design(subject=2, trial=4))
    table = model.simulate({"b_Intercept": 0, "b_lag(y,start=8)": 0.5, "sigma": 1e-9}, seed=1)
    np.testing.assert_allclose(table.y, [4, 2, 1, 0.5] * 2, atol=1e-6)


def test_a_simulation_goes_on_from_the_rows_that_are_only_given():
    table = stangen.design(subject=1, trial=6).assign(
        y=[8.0, 1, 3, 2, 7, 4], x=[1, 2, 4, np.nan, 3, 7]
    )
    values = {"b_Intercept": 0, "b_x": 0, "b_lag(y)": 0.5, "sigma": 1e-9}
    simulated = stangen.Model("y ~ x + lag(y)" + SEQUENCE, table).simulate(values, seed=1)
    np.testing.assert_allclose(simulated.y, [8, 4, 2, 2, 1, 0.5], atol=1e-6)


def test_a_lag_stays_as_recorded_unless_it_is_set():
    values = {"b_x": 1.0, "b_lag(x)": -3.0, "b_lag(y)": 0.5}
    fit = made_up("y ~ x + lag(x) + lag(y)" + SEQUENCE, trials(), values, spread=0)
    assert fit.slopes("y", of="x")["mean"].item() == pytest.approx(1)
    assert fit.slopes("y", of="lag(x)")["mean"].item() == pytest.approx(-3)
    assert fit.contrast("y", between="x", levels=[0, 2])["mean"].item() == pytest.approx(2)
    low, high = (fit.predict(at={"x": x}) for x in (0, 2))
    np.testing.assert_allclose((high - low).dropna("row"), 2)
    with pytest.raises(stangen.StangenError, match=r'Set "lag\(x\)" instead'):
        made_up("y ~ lag(x)" + SEQUENCE, trials()).slopes("y", of="x")


def test_a_lag_of_text_has_levels_to_compare():
    table = trials(gaps=False).assign(side=lambda t: t.side.replace("up", "left"))
    values = {"b_Intercept": 1, "b_side[right]": 2, "b_lag(side)[right]": 4}
    fit = made_up("y ~ side*lag(side)" + SEQUENCE, table, values, spread=0)
    cells = ["side", "lag(side)"]
    np.testing.assert_allclose(fit.means("y", between=cells)["mean"], [1, 5, 3, 7.4])
    held = fit.means("y", between="side", at={"lag(side)": "right"}, over="cells")
    np.testing.assert_allclose(held["mean"], [5, 7.4])
    expected = table.y.groupby([table.side, shifted(table, "side")]).mean()
    np.testing.assert_allclose(fit.check("y", by=cells, draws=4).table["observed"], expected)


def test_a_lag_of_a_residual_is_simulated_beside_its_predictor():
    text = "y ~ gaussian(beta*x + rho*lag(y - beta*x, start=4))" + SEQUENCE
    design = stangen.design(subject=1, trial=3).assign(x=[1.0, 5, 2])
    table = stangen.Model(text, design).simulate({"beta": 1, "rho": 0.5, "sigma": 1e-9})
    np.testing.assert_allclose(table.y, [3, 6, 2.5], atol=1e-6)


def test_a_question_may_hold_a_lag_that_the_model_has_not():
    table = trials().assign(y=lambda t: (t.y > 0).astype(float).where(t.y.notna()))
    fit = made_up("y ~ x" + SEQUENCE, table)
    np.testing.assert_allclose(fit.evaluate("lag(x)")[0, 0], shifted(table, "x").sort_index())
    before = shifted(table.assign(y=table.y.where(table.x.notna())), "y").sort_index()
    stays = (table.y == before)[table.y.notna() & table.x.notna() & before.notna()].mean()
    for free in (False, True):
        (row,) = fit.check("y == lag(y)", free=free).table.itertuples()
        assert row.observed == pytest.approx(stays)
        assert np.isfinite(row.median)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y ~ lag(x)", "order of trials"),
        ("y ~ lag(x, 2)" + SEQUENCE, r"lag\(lag\(x\)\)"),
        ("y ~ lag(side, start=0)" + SEQUENCE, "of one kind"),
        ("y ~ lag(x, start=y)" + SEQUENCE, "start cannot use 'y'"),
        ("y ~ beta + offset(lag(beta*x))" + SEQUENCE, "first row"),
        ("y ~ m; m ~ beta*lag(m, start=0)" + SEQUENCE, "its own lag"),
        ("y - lag(y) ~ x" + SEQUENCE, r"offset\(lag\(y\)\)"),
        ("y ~ lag(x) + lag(`x`); x = `x`^2" + SEQUENCE, "the column's name"),
        ("y ~ scale(x) + scale(`x`); x = `x`^2", "the column's name"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(stangen.StangenError, match=words):
        stangen.Model(text, trials())


def test_without_a_start_there_is_nothing_to_simulate_from():
    model = stangen.Model("y ~ lag(y)" + SEQUENCE, stangen.design(subject=2, trial=4))
    with pytest.raises(stangen.StangenError, match="start="):
        model.simulate({"b_Intercept": 0, "b_lag(y)": 0.5, "sigma": 1})
