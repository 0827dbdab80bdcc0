"""Numbers that depend on two features at once."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees
from made_up import made_up
from numpy.testing import assert_allclose
from scipy.special import expit

import stangen
from stangen import StangenError, plots

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

COUNTS = pd.DataFrame(
    {"subject": 1, "x": [0, 1] * 6, "hits": [1, 2, 1] * 4, "misses": [0, 3, 20] * 4, "other": 1}
)


def curve(figure):
    (line,) = (line for line in figure.axes[0].lines if line.get_gid() is None)
    return line.get_xydata().T


def test_truncated_rows_share_a_tail_only_if_their_totals_are_equal():
    hits = np.repeat([1, 2, 3, 4], 3)
    table = COUNTS.assign(hits=hits, misses=np.tile([4, 6, 20], 4) - hits)
    built = assert_agrees(stangen.Model("cbind(hits, misses) | trunc(lb=1) ~ x", table))
    assert built.program.data["N_hits_scored_distinct"] == 6


def test_a_curve_averages_over_every_total():
    fit = made_up("cbind(hits, misses) ~ x", COUNTS, {"b_Intercept": 0, "b_x": 1}, spread=0)
    x, y = curve(plots.curves(fit, "x", expression="hits"))
    assert_allclose(y, expit(x) * (1 + 5 + 21) / 3)


def test_a_curve_tells_rows_with_an_empty_offer_apart():
    table = pd.DataFrame({"left": [1, 2, 1] * 4, "middle": [None, None, 2] * 4, "right": 3})
    table = table.assign(x=[0, 1] * 6, choice=[1, 2, 3] * 4)
    text = (
        "choice ~ categorical(softmax(b*x*pay), among=c(left, middle, right));"
        "pay[choice] = c(1, 2, 3); b ~ normal(0, 1)"
    )
    x, y = curve(
        plots.curves(made_up(text, table, {"b": 1}, spread=0), "x", expression="choice == 3")
    )
    first, second = np.exp(-2 * x), np.exp(-x)
    assert_allclose(y, (1 / (1 + first) + 1 / (1 + second) + 1 / (1 + first + second)) / 3)


def test_new_rows_of_one_level_keep_their_own_totals_under_per():
    text = "cbind(hits, misses, other) | multinomial + per(subject) ~ 1"
    fit = made_up(text, COUNTS.assign(subject=range(12)))
    drawn = fit.predict(COUNTS, kind="response")
    assert (drawn.hits + drawn.misses + drawn.other == np.tile([2, 6, 22], 4)).all()


def test_a_state_waits_out_a_missed_trial_though_the_table_has_none():
    text = """
    rt | dec(choice) ~ race(wald(v, threshold=1), wald(v + 0*s, threshold=1), ndt=0.2)
    sequence trial; state s = 0 -> s + 0.1*(choice - s); v ~ normal(0, 1)
    """
    table = pd.DataFrame({"trial": range(10), "rt": 1.0, "choice": [0, 1] * 5})
    fit = made_up(text, table, {"v": -0.3}, draws=500, spread=0)
    is_missed = fit.predict(kind="response", free=True).rt.isnull()
    # Each racer arrives with probability exp(2*drift*threshold).
    assert_allclose(is_missed.mean(("chain", "draw")), (1 - np.exp(-0.6)) ** 2, atol=0.05)


def test_a_column_that_picks_an_entry_is_a_factor():
    table = pd.DataFrame({"arm": [1, 2, 3] * 4, "y": np.arange(12.0)})
    text = "y ~ gaussian(b*pay[arm]); pay[arm] = c(0, 1, 11); b ~ normal(0, 1)"
    fit = made_up(text, table, {"b": 1}, spread=0)
    assert_allclose(fit.means("y", over="cells")["mean"], 4)
    with pytest.raises(StangenError, match="contrast"):
        fit.slopes("y", of="arm")


def test_a_hidden_chain_of_several_columns_runs_freely():
    text = """
    cbind(hits, misses, other) ~ mixture(markov(0.5, 0.5),
        multinomial(0.2, 0.6, 0.2), multinomial(p, 1 - 2*p, p))
    sequence trial; p ~ uniform(0, 0.5)
    """
    fit = made_up(text, COUNTS.assign(trial=range(12)), {"p": 0.4}, draws=2, spread=0)
    assert_allclose(fit.means("hits", free=True)["mean"], 0.3 * (2 + 6 + 22) / 3)


def test_a_copula_under_per_joins_outcomes_that_are_known_on_different_rows():
    table = stangen.design(subject=300, trial=2)
    table["age"] = np.where(table.trial == 2, table.subject % 5, np.nan)
    text = """
    a | gaussian + per(subject) ~ 1; b | gaussian + per(subject) ~ age; copula(a, b)
    """
    values = {"b_a_Intercept": 0, "b_b_Intercept": 0, "b_b_age": 0, "sigma_a": 1, "sigma_b": 1}
    drawn = stangen.Model(text, table).simulate(values | {"rescor__a__b": 0.9}, seed=1)
    assert drawn.a.corr(drawn.b) == pytest.approx(0.9, abs=0.05)


def test_cells_hold_only_the_sets_of_offers_that_occur():
    offers = [(1, 3, None), (2, 1, 3), (3, 2, None)]
    table = pd.DataFrame(offers * 2, columns=["left", "right", "third"]).eval("choice = left")
    text = (
        "choice ~ categorical(softmax(b*log(pay)), among=c(left, right, third));"
        "pay[choice] = c(1, 2, 3); b ~ normal(0, 1)"
    )
    found = made_up(text, table, {"b": 1}, spread=0).means("choice == 3", over="cells")
    assert_allclose(found["mean"], (3 / 4 + 3 / 6 + 3 / 5) / 3)
