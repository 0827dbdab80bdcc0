"""Checks and means of an outcome that missed trials leave empty, or that reads another outcome."""

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen import StangenError, StangenWarning, plots

RESIDUAL = "residual correlation"
FOLLOWER = "rt | wiener + dec(resp) + cens(miss) ~ easy; conf | gaussian ~ easy + resp"
DIFFUSION = {"b_rt_Intercept": 0.2, "b_rt_easy": 2.8, "bs_rt": 2.4, "ndt_rt": 0.2, "bias_rt": 0.5}
RATING = {"b_conf_Intercept": 0, "b_conf_easy": 2, "b_conf_resp": 0.5, "sigma_conf": 1}
TIME, CONF = "rt | lognormal + cens(miss) ~ 1", "conf | gaussian ~ 1"
TIED = {"b_rt_Intercept": 0, "sigma_rt": 0.4, "b_conf_Intercept": 0, "sigma_conf": 1}
CUT = np.log(1.2) / 0.4
ANSWERED_MEAN = 0.7 * stats.norm.pdf(CUT) / stats.norm.cdf(CUT)


def at_truth(text, table, values, draws=60):
    return made_up(text, table, values, chains=1, draws=draws, spread=0)


def diffusion(text=FOLLOWER, **values):
    table = stangen.design(easy=[0, 1], trial=300).assign(rt=0.6, miss=0)
    table = table.assign(resp=table.trial % 2.0, conf=np.linspace(0, 1, 600))
    table.loc[0, ["rt", "resp", "miss", "conf"]] = [1, np.nan, 1, np.nan]
    values = DIFFUSION | RATING | values
    return at_truth(text, at_truth(text, table, values).model.simulate(values, seed=1), values)


def censored(text=f"{TIME}; {CONF}", lacking=slice(None), **columns):
    """Slow trials have low ratings, and `lacking` picks the missed ones that have none."""
    z = np.random.default_rng(1).multivariate_normal([0, 0], [[1, -0.7], [-0.7, 1]], 800)
    miss = z[:, 0] > CUT
    table = pd.DataFrame({"rt": np.exp(0.4 * z[:, 0]).clip(max=1.2), "conf": z[:, 1], **columns})
    table.loc[np.flatnonzero(miss)[lacking], "conf"] = np.nan
    values = TIED | {"rescor__rt__conf": -0.7}
    return at_truth(f"{text}; copula(rt, conf)", table.assign(miss=miss.astype(int)), values)


def agrees(row):
    """Within about four sds of the replicates."""
    return abs(row["observed"] - row["median"]) < row["upper"] - row["lower"]


@pytest.fixture(scope="module")
def follower():
    return diffusion()


def test_a_replicate_loses_only_its_own_missed_trials(follower):
    named = follower.check("conf", statistic=["mean", "count"]).table
    assert named.observed["count"] == follower.data.conf.count() < 450
    assert agrees(named.loc["count"])
    assert agrees(named.loc["mean"])
    whole = follower.check()
    assert_allclose(whole.table.observed["conf", "mean"], follower.data.conf.mean())
    assert_allclose(whole.table["median"]["conf", "mean"], named["median"]["mean"], atol=0.03)
    assert whole.replicated.conf[:, follower.data.miss == 1].notnull().any()
    assert not any("unscored" in note for note in whole.notes)
    plots.check(whole, by="easy")


def test_a_value_that_the_fit_dropped_is_not_observed(follower):
    fit = at_truth(FOLLOWER, follower.data.fillna({"conf": 99}), DIFFUSION | RATING, 4)
    assert_allclose(fit.check("conf").table.observed["mean"], follower.data.conf.mean())
    assert_allclose(fit.check().table.observed["conf", "mean"], follower.data.conf.mean())


def test_a_fixed_time_keeps_the_misses_of_the_data(follower):
    count = follower.check("conf", statistic="count", free=True, fixed=["rt", "resp"]).table
    assert (count[["lower", "upper"]] == follower.data.conf.count()).all(axis=None)


@pytest.mark.parametrize(
    "text",
    [f"{TIME}; {CONF}", f"{CONF}; {TIME}", f"{TIME}; conf | gaussian + subset(miss == 0) ~ 1"],
)
def test_replicates_lack_a_rating_where_they_miss_if_the_table_does(text):
    fit = censored(text)
    check = fit.check()
    assert_allclose(check.table["median"]["conf", "mean"], ANSWERED_MEAN, atol=0.02)
    assert_allclose(fit.check("conf").table["median"], ANSWERED_MEAN, atol=0.02)
    assert agrees(check.table.loc["rt, conf", "rank correlation"])
    assert (check.replicated.conf.isnull() == (check.replicated.rt > 1.2 - 1e-9)).all()
    with pytest.raises(StangenError, match="no level on a missed trial"):
        fit.check(by="conf > 0")


def test_a_free_running_state_learns_nothing_from_its_own_missed_trials():
    text = f"{TIME}; {CONF} + offset(0*total); sequence t | s; state total = 0 -> total + conf"
    later = "bet ~ gaussian(conf, sigma=1)"
    fit = censored(f"{text}; {later}", t=np.arange(800) % 10, s=np.arange(800) // 10, bet=0.5)
    last = fit.check("total", where="t == 9", free=True).table["median"]
    assert_allclose(last, 9 * stats.norm.cdf(CUT) * ANSWERED_MEAN, atol=0.15)


def test_a_level_that_only_missed_trials_have_gets_no_rating():
    table = censored().data
    is_odd = (table.miss == 1) & (table.index < 50)
    table = table.assign(k=np.where(is_odd, "z", np.where(table.index % 2, "a", "b")))
    check = at_truth(f"{TIME}; conf | gaussian ~ k", table, TIED).check()
    assert (check.replicated.conf.isnull().all("draw") == is_odd.to_numpy()).all()


def test_ratings_on_some_missed_trials_are_noted():
    fit = censored(lacking=slice(100))
    for check in (fit.check(), fit.check("conf")):
        assert any("not scored on 100 of the" in note for note in check.notes)
        assert (check.replicated.conf.isnull() == fit.data.conf.isna().to_numpy()).all()
    complete = censored(lacking=slice(0))
    assert not any("not scored" in note for note in complete.check().notes)
    assert "missed" not in complete.means("conf").attrs["scale"]


def test_given_rows_count_by_how_often_they_are_answered(follower):
    few, rows = follower.thinned(4), follower.data[["easy"]]
    drawn = follower.predict(rows, outcome="conf", kind="response", seed=1)
    means = few.means("conf", free=True, data=rows)
    assert_allclose(means["mean"], drawn.mean(), atol=0.04)
    assert "by how often it is answered" in means.attrs["scale"]


def test_a_mean_says_when_it_counts_trials_that_would_be_missed():
    fit, words = diffusion(f"{FOLLOWER}; copula(rt, conf)", rescor__rt__conf=-0.8), "missed trials"
    fit = fit.thinned(4)
    for answer in (
        fit.means("conf", between="resp"),
        fit.means("conf", fixed="resp"),
        fit.contrast("conf", between="resp"),
        fit.slopes("conf", of="easy", fixed="resp"),
        fit.r2(outcome="conf"),
        censored().means("conf"),
    ):
        assert words in answer.attrs["scale"]
    assert words in " ".join(plots.curves(fit, "resp", expression="conf").get_supxlabel().split())
    answered = fit.check("conf", by="resp").table["median"].to_numpy()
    assert_allclose(answered, fit.data.groupby("resp").conf.mean(), atol=0.25)
    with pytest.warns(StangenWarning, match=words):
        fit.predict(fit.data.dropna().head(1), outcome="conf")


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
def test_a_residual_is_given_the_outcomes_that_predict_it(family):
    rng = np.random.default_rng(1)
    a = rng.normal(size=400) if family == "gaussian" else rng.integers(0, 2, 400)
    table = pd.DataFrame({"a": a, "b": 2 * a + rng.normal(size=400)})
    values = {"b_a_Intercept": 0, "b_b_Intercept": 0, "b_b_a": 2, "sigma_b": 1}
    values |= {"sigma_a": 1} if family == "gaussian" else {}
    text = f"a | {family} ~ 1; b | gaussian ~ a"
    check = at_truth(text, table, values).check()
    row = check.table.loc["a, b", RESIDUAL]
    assert_allclose(row["median"], 0, atol=0.03)
    assert_allclose(row["observed"], np.corrcoef(a, table.b - 2 * a)[0, 1], atol=0.05)
    assert_allclose(check.draws["a, b", RESIDUAL].median(), row["median"])
    too_flat = at_truth(text, table, values | {"b_b_a": 1}).check().table.loc["a, b", RESIDUAL]
    assert too_flat["observed"] > too_flat["upper"] + 0.2


def test_the_joint_plot_has_room_for_its_titles():
    figure = plots.joint(censored(g=np.arange(800) % 2), by="g")
    figure.draw_without_rendering()
    titles = [axes.title for axes in figure.axes if "replicated" in axes.get_title()]
    assert titles
    assert all(title.get_window_extent().x1 < figure.bbox.x1 for title in titles)
