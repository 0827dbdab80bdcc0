"""Checks of expressions: the field's three against plain loops, and what is refused."""

import io
import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from made_up import LEARNER, made_up
from numpy.testing import assert_allclose
from scipy.special import expit

import stangen
from stangen import StangenError
from stangen.analysis.checks import expression_check
from stangen.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::stangen.StangenWarning")

TASK = "reward ~ bernoulli(ifelse(choice == 1, 0.8, 0.2))\n"
MEMORY = "state last = 0 -> choice\nstate won = 0 -> reward\n"
BANDIT, VALUES = LEARNER + TASK + MEMORY, {"logit_alpha": -0.5, "beta": 4.0}
TRIALS = stangen.Model(BANDIT, stangen.design(subject=10, trial=30)).simulate(VALUES, seed=1)
TRIALS = TRIALS.sample(frac=1, random_state=1).reset_index(drop=True)
NORMAL = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 2)), columns=["x", "y"])


def stay_probabilities(table, history=None):
    """After a loss and after a win. A missed trial is as if it had not been."""
    stays, history = defaultdict(list), table if history is None else history
    for _, rows in history.sort_values("trial").groupby("subject"):
        last = won = 0
        for row in rows.dropna().itertuples():
            if row.trial > 1:
                stays[won].append(table.choice[row.Index] == last)
            last, won = row.choice, row.reward
    return [np.mean(stays[0]), np.mean(stays[1])]


def replicates(check, table):
    for draw in range(check.replicated.sizes["draw"]):
        yield table.assign(**{name: x.values[draw] for name, x in check.replicated.items()})


@pytest.mark.parametrize("free", [True, False])
def test_stay_probabilities_are_those_of_a_loop_over_trials(free, tmp_path, monkeypatch):
    monkeypatch.setattr(expression_check, "_CHUNK", 2000)
    table = TRIALS.copy()
    table.loc[::7, ["choice", "reward"]] = np.nan
    made_up(BANDIT, table, VALUES).save(tmp_path / "fit.nc")
    fit = stangen.load(tmp_path / "fit.nc")
    check = fit.check("choice == last", by="won", where="position() > 1", free=free, draws=8)
    assert_allclose(check.table["observed"], stay_probabilities(table))
    expected = [stay_probabilities(x, None if free else table) for x in replicates(check, table)]
    assert_allclose(check.draws, expected)
    assert_allclose(check.table["median"], np.median(expected, axis=0))
    assert len(np.unique(expected, axis=0)) == 8


def test_a_free_running_learning_curve_is_that_of_agents_who_play_the_task():
    """The recorded agents never find the better arm, and the model's do."""
    table = stangen.design(subject=40, trial=12).assign(choice=0, reward=1)
    table.loc[0, ["choice", "reward"]] = 1, 0
    table.loc[table.trial % 2 == 0, "choice"] = np.where(table.subject[::2] > 30, np.nan, 0)
    fit = made_up(BANDIT, table, VALUES, draws=100, spread=0)
    rng, agents, curve = np.random.default_rng(0), 40_000, []
    q, misses = np.zeros((agents, 2)), np.arange(agents) >= 0.75 * agents
    for trial in range(1, 13):
        at = np.flatnonzero(~misses | (trial % 2 == 1))
        choice = 1 * (rng.random(at.size) < expit(4 * (q[at, 1] - q[at, 0])))
        reward = rng.random(at.size) < np.where(choice, 0.8, 0.2)
        q[at, choice] += expit(-0.5) * (reward - q[at, choice])
        curve.append(choice.mean())
    check = fit.check("choice", by="position()", free=True)
    assert_allclose(check.table["observed"], table.groupby("trial").choice.mean())
    # 4.5 standard errors of the difference, with 6,000 and 30,000 choices at least.
    assert_allclose(check.draws.mean(), curve, atol=4.5 * 0.5 * np.sqrt(1 / 6000 + 1 / 30_000))
    assert fit.check("choice", by="trial").table["median"].iloc[-1] < 0.3
    (observed,) = (line for line in check.plot().axes[0].lines if line.get_gid() == "observed")
    assert_allclose(observed.get_xydata(), np.c_[1:13, check.table["observed"]])


DIFFUSION = "rt | wiener + dec(response) ~ 0 + condition:stimulus"


@pytest.fixture(scope="module")
def times():
    design = stangen.design(condition=["hard", "easy"], stimulus=[-1, 1], trial=25)
    values = {"b_condition[hard]:stimulus": 0.4, "b_condition[easy]:stimulus": 2.0}
    values |= {"bs": 1.5, "ndt": 0.3, "bias": 0.5}
    table = stangen.Model(DIFFUSION, design).simulate(values)
    table["accuracy"] = 1 * (table.response == (table.stimulus > 0))
    table["response"] = table.response.map({0: "left", 1: "right"})
    text = DIFFUSION + '\ncorrect = (response == "right") == (stimulus > 0)'
    return made_up(text, table, values, spread=0.01)


def test_response_time_quantiles_are_those_of_a_loop_over_trials(times):
    shares = [0.1, 0.5, 0.9]

    def quantiles(table):
        cells = defaultdict(list)
        for row in table.itertuples():
            is_correct = row.response == ("right" if row.stimulus > 0 else "left")
            cells[is_correct, row.condition].append(row.rt)
        return [
            np.quantile(cells[correct, condition] or [np.nan], share, method="inverted_cdf")
            for correct in (False, True)
            for condition in ("hard", "easy")
            for share in shares
        ]

    check = times.check("rt", statistic=shares, by=["correct", "condition"], draws=120)
    expected = np.array([quantiles(table) for table in replicates(check, times.data)])
    assert_allclose(check.table["observed"], quantiles(times.data))
    assert_allclose(check.draws, expected)
    assert np.isnan(expected).any() and "too few rows" in str(check)
    assert_allclose(check.table["replicates"], np.isfinite(expected).sum(axis=0))
    assert_allclose(check.table["upper"], np.nanquantile(expected, 0.975, axis=0))
    above = np.nanmean(np.where(np.isnan(expected), np.nan, expected > quantiles(times.data)), 0)
    assert_allclose(check.table["p_above"], above)
    easy = check.plot().axes[1]
    marked = [line.get_ydata() for line in easy.lines if line.get_gid() == "observed"]
    assert easy.get_title() == "condition easy"
    assert_allclose(np.ravel(marked), check.table.xs("easy", level="condition")["observed"])


def test_each_statistic_is_the_usual_one():
    names = ["mean", "sd", "variance", "min", "max", "sum", "count", "median"]
    found = made_up("y ~ x", NORMAL[:-1]).check(statistic=names, draws=2).table["observed"]
    usual = ["mean", "std", "var", "min", "max", "sum", "count", "median"]
    assert_allclose(found, NORMAL.y[:-1].agg(usual))


def test_with_parameters_each_replicate_is_compared_with_its_own_draws_data():
    shifts = np.linspace(-50, 50, 120)
    fit = made_up("y ~ 1", NORMAL + 1, {"b_Intercept": 0, "sigma": 1}, spread=0)
    fit.posterior.draws["sigma"][:] = 1 + shifts.reshape(2, 60) * 1e-4
    check = fit.check("y + 10000*(sigma - 1)")
    row = check.table.iloc[0]
    assert row["lower"] < row["observed"] < row["upper"] and row["p_above"] == 0
    assert row["observed_upper"] == pytest.approx(NORMAL.y.mean() + 1 + 47.5)
    assert check.as_text().iloc[0, -1] == "*"
    assert check.as_text()["p_above"].iloc[0] == "<0.009"
    check.table["p_above"] = 0.972
    assert check.as_text()[["p_above", ""]].iloc[0].tolist() == ["0.972", ""]


def test_a_level_that_only_replicates_have_is_kept(monkeypatch):
    monkeypatch.setattr(expression_check, "_CHUNK", 100)
    fit = made_up("y | poisson ~ 1", pd.DataFrame({"y": [0, 1, 2] * 10}))
    check = fit.check("y", statistic=["count", "mean"], by="y")
    assert_allclose(check.draws.xs("count", level=1, axis=1).sum(axis=1), 30)
    assert check.table.loc[(4, "count"), "observed"] == 0
    assert np.isnan(check.table.loc[(4, "mean"), "observed"])


def test_a_check_of_the_outcomes_has_the_same_cells_as_one_of_an_expression():
    table = NORMAL.assign(c=[0, 1, 2] * 40)
    fit = made_up("c | poisson ~ 1; y | gaussian ~ c", table)
    plain, named = fit.check(by="c", outcome="y", draws=20), fit.check("y", by="c", draws=20)
    means = plain.draws.xs("mean", level="statistic", axis=1).droplevel("outcome", axis=1)
    expected = pd.DataFrame(x.groupby("c").y.mean() for x in replicates(named, table))
    expected = expected.sort_index(axis=1)
    assert [*means] == [f"{level:g}" for level in expected] and len(expected.columns) > 3
    assert_allclose(means, expected)
    assert_allclose(named.draws, expected)
    assert np.isnan(plain.table.loc[("y", "4", "mean"), "observed"])
    fit.check(by="c > 2", draws=20).plot().savefig(io.BytesIO(), dpi=20)


def test_trials_before_the_first_choice_have_no_last_one():
    table = TRIALS.copy()
    table.loc[(table.trial <= 2) & (table.subject <= 4), ["choice", "reward"]] = np.nan
    fit = made_up(BANDIT.replace("last = 0", "last = -9"), table, VALUES)
    made = table.dropna().sort_values("trial")
    before = made.groupby("subject")[["choice", "reward"]].shift().dropna()
    stays = (made.choice[before.index] == before.choice).groupby(before.reward)
    check = fit.check("choice == last", by="won", where="last != -9", free=True, draws=2)
    assert_allclose(check.table[["observed", "rows"]], stays.agg(["mean", "size"]))
    assert not check.cautions
    check = fit.check("choice == last", by="won", where="position() > 1", draws=2)
    assert "starting value of 'last' and 'won': 4 rows" in check.cautions[0]


def test_every_repeated_condition_holds(tmp_path):
    made_up("y ~ x", NORMAL).save(tmp_path / "fit.nc")
    conditions = ["--where", "x > 1 or x < 0", "--where", "y > 0"]
    with pytest.raises(SystemExit):
        main(["check", str(tmp_path / "fit.nc"), *conditions, "--table", str(tmp_path / "t.csv")])
    expected = NORMAL.query("(x > 1 or x < 0) and y > 0").y.mean()
    assert pd.read_csv(tmp_path / "t.csv").observed.item() == pytest.approx(expected)


def test_a_value_with_many_ties_has_a_bin_of_its_own():
    table = NORMAL.assign(sure=np.r_[np.arange(1, 73) / 100, np.ones(48)])
    fit = made_up("sure | ordered_beta ~ 1; y | gaussian ~ 1", table, {"cutpoint_sure[1]": -2})
    check = fit.check("y", by="sure", bins=5, draws=20)
    assert [*check.table["rows"]] == [18, 18, 18, 18, 48]
    assert [*check.table.index.get_level_values("sure")][-2:] == ["0.54 to under 1", "1"]
    expected = [x.y[x.sure == 1].mean() for x in replicates(check, table)]
    assert_allclose(check.draws.iloc[:, -1], expected)


def test_bins_of_a_few_values_are_named_by_those_they_hold():
    table = NORMAL.assign(soa=[-0.25, -0.1, -0.05, 0.1, 0.15, 0.25] * 20)
    found = made_up("y ~ soa", table).check("y", by="soa", bins=3, draws=2).table
    assert [*found.index.get_level_values("soa")] == [
        "-0.25 to -0.1",
        "-0.05 to 0.1",
        "0.15 to 0.25",
    ]
    assert_allclose(found["observed"], table.y.groupby(table.index % 6 // 2).mean())


def test_more_bins_than_values_leave_each_value_a_cell():
    table = NORMAL.assign(soa=np.arange(120) % 15 / 4)
    found = made_up("y ~ soa", table).check("y", by="soa", bins=20, draws=2).table
    assert_allclose(found.index.get_level_values("soa"), np.arange(15) / 4)
    assert_allclose(found["observed"], table.groupby("soa").y.mean())


def test_values_that_differ_only_by_rounding_are_one_level():
    table = NORMAL.assign(soa=[0.3, 0.1 + 0.2, 0.5] * 40)
    fit, expected = made_up("y ~ soa", table), table.groupby(table.soa > 0.4).y.mean()
    assert_allclose(fit.check("y", by="soa", draws=2).table["observed"], expected)
    whole = fit.check(by="soa", draws=2).table.xs("mean", level="statistic")
    assert_allclose(whole["observed"], expected)
    assert [*fit.means("y", by="soa").index] == [0.3, 0.5]


def test_a_missing_cell_leaves_its_row_out_of_both_sides():
    table = NORMAL.assign(z=np.where(NORMAL.x > 0, 1.0, np.nan))
    fit = made_up("y ~ x", table, {"b_Intercept": 0, "b_x": 1, "sigma": 1e-6}, spread=0)
    check = fit.check("y*z", draws=2)
    assert_allclose(
        check.table.iloc[0][["observed", "median"]], table.dropna()[["y", "x"]].mean(), 1e-5
    )


def test_a_state_that_no_outcome_uses_needs_no_other_state():
    fit = made_up("choice ~ bias; sequence trial | subject; state last = 0 -> choice", TRIALS)
    check = fit.check("choice == last", free=True, draws=3)
    for draw, table in enumerate(replicates(check, TRIALS)):
        last = table.sort_values("trial").groupby("subject").choice.shift(fill_value=0)
        assert check.draws.iloc[draw, 0] == pytest.approx(
            (table.choice == last.sort_index()).mean()
        )
    assert "First trials count too" in str(check)
    last = TRIALS.sort_values("trial").groupby("subject").choice.shift(fill_value=0)
    found = fit.check(by="last", free=True, draws=3).table["observed"]
    assert_allclose(found, TRIALS.choice.groupby(last).mean())


def test_text_levels_keep_their_order():
    arms = pd.Categorical(TRIALS.choice.map({0: "right", 1: "left"}), ["right", "left"])
    text = "arm ~ bias; sequence trial | subject; state last[arm] = 0 -> 1 else 0"
    check = made_up(text, TRIALS.assign(arm=arms)).check("last[arm]", by="arm", free=True, draws=3)
    last = TRIALS.sort_values("trial").groupby("subject").choice.shift().sort_index()
    assert [*check.table.index.get_level_values("arm")] == ["right", "left"]
    assert_allclose(check.table["observed"], (TRIALS.choice == last).groupby(TRIALS.choice).mean())
    later = made_up(text, TRIALS.assign(arm=arms)).check(
        "last[arm]", where='last["left"] + last["right"] > 0', draws=2
    )
    assert later.table["observed"].item() == pytest.approx(
        (TRIALS.choice == last)[last >= 0].mean()
    )


def test_replicates_are_censored_before_the_expression_reads_them():
    table = NORMAL.assign(cut=1 * (NORMAL.y > np.log(3)), y=np.exp(NORMAL.y).clip(upper=3))
    fit = made_up("log(y) | cens(cut) ~ 1", table, {"b_Intercept": np.log(3), "sigma": 1}, spread=0)
    marked, at_limit = (fit.check(text) for text in ("cut", "y == 3"))
    assert_allclose(marked.draws, at_limit.draws)
    assert marked.table["median"].item() == pytest.approx(0.5, abs=0.03)
    assert marked.table["observed"].item() == pytest.approx(table.cut.mean())


def test_bins_hold_equally_many_trials():
    check = made_up(BANDIT, TRIALS).check("choice", by=["trial", "subject"], bins=3, draws=2)
    found = check.table["observed"].xs(4, level="subject").droplevel("statistic")
    own = TRIALS[TRIALS.subject == 4]
    assert [*found.index] == ["1 to 10", "11 to 20", "21 to 30"]
    assert_allclose(found, own.choice.groupby((own.trial - 1) // 10).mean())


def test_a_prior_check_of_an_expression_needs_no_outcome():
    model = stangen.Model(BANDIT, stangen.design(subject=10, trial=20))
    check = stangen.prior_check(model, "choice == last", by="won", values={"beta": 0})
    assert "observed" not in check.table
    assert_allclose(check.table["median"], 0.5, atol=0.03)
    check.plot().savefig(io.BytesIO(), dpi=20)


def test_the_data_does_not_tell_a_prior_check_each_groups_family():
    table = stangen.design(subject=4, trial=40).assign(y=1)
    table.loc[0, "y"] = 0
    text = "y ~ mixture(p, bernoulli(0.05), bernoulli(0.95), by=subject); p ~ beta(50, 50)"
    check = stangen.prior_check(stangen.Model(text, table), "y")
    assert check.draws.mean().item() == pytest.approx(0.5, abs=0.08)


def test_histograms_mark_each_members_count_under_both_distributions():
    fit = made_up("choice ~ bias; bias ~ normal(-3, 0.1)", TRIALS, {"bias": 3})
    figure = fit.check(by="subject").plot(kind="histograms", with_prior=True, only=[7, 2])
    for panel, subject in zip(figure.axes, [7, 2], strict=True):
        assert panel.lines[0].get_xdata()[0] == TRIALS.choice[TRIALS.subject == subject].sum()
        bars = {p.get_label(): p.get_data() for p in panel.patches if hasattr(p, "get_data")}
        means = {name: x.values @ (x.edges[1:] + x.edges[:-1]) / 2 for name, x in bars.items()}
        assert means["prior predictive"] == pytest.approx(30 * expit(-3), abs=1)
        assert means["posterior predictive"] == pytest.approx(30 * expit(3), abs=1)


def test_memory_does_not_grow_with_the_replicates(monkeypatch):
    monkeypatch.setattr(expression_check, "_CHUNK", 20_000)
    fit, peaks = made_up("y ~ x", pd.concat([NORMAL] * 40, ignore_index=True), draws=100), []
    for draws in (20, 200):
        tracemalloc.start()
        fit.check("y", statistic=0.5, by="y > 0", draws=draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_recorded_accuracy_is_refused_until_it_is_vouched_for(times):
    for expression in ("rt", None):
        with pytest.raises(StangenError, match="'accuracy' follows from 'response'"):
            times.check(expression, by="accuracy")
        assert len(times.check(expression, by="accuracy", fixed="accuracy", draws=2).table)


def test_recorded_history_is_refused_beside_a_simulated_one():
    before = TRIALS.sort_values("trial").groupby("subject")[["choice", "reward"]].shift()
    table = TRIALS.assign(previous=before.choice, paid=before.reward)
    fit = made_up(BANDIT, table.assign(stay=1 * (table.choice == table.previous)))
    assert "keeps 'previous' and 'paid' as" in str(fit.check("choice == previous", by="paid"))
    with pytest.raises(StangenError, match="'paid' follows from an earlier row's 'reward'"):
        fit.check("choice == last", by="paid", free=True)
    with pytest.raises(StangenError, match="'stay' follows from 'choice'"):
        fit.check("stay", by="won", free=True)


def test_rewards_that_were_recorded_for_other_choices_are_refused():
    fit = made_up("choice ~ bias; sequence trial | subject\n" + MEMORY, TRIALS)
    for options in ({"by": "won", "free": True}, {"by": "reward"}):
        with pytest.raises(StangenError, match="'reward' follows from 'choice'"):
            fit.check("choice == last", **options)
    assert len(fit.check("choice == last", by="won", draws=2).table) == 2


ODD = NORMAL.assign(arm=[1, 2, 3] * 40, w=[1, 2] * 60, size=np.exp(NORMAL.y / 3), kind=[0, 1] * 60)
ODD["sure"] = pd.Categorical.from_codes(ODD.arm - 1, ["no", "maybe", "yes"], ordered=True)


@pytest.mark.parametrize(
    ("text", "expression", "options", "words"),
    [
        ("y ~ x", "x", {}, "same in the data and in every replicate"),
        ("y ~ x", "y", {"statistic": "mode"}, "cannot be 'mode'"),
        ("y ~ x", "y", {"statistic": [10, 50]}, "between 0 and 1"),
        ("y ~ x", "y", {"where": "x"}, "true or false"),
        ("y ~ x", "y", {"where": "y > 99"}, "holds on no row"),
        ("y ~ x", "scale(y)", {}, "has not learned its mean"),
        ("y ~ x", "mean(y)", {}, r'check\("y", statistic="mean"\)'),
        ("y ~ x", "max(y)", {}, 'statistic="max"'),
        ("y ~ x", "sum(y)", {}, 'statistic="sum"'),
        ("y ~ x", "y", {"by": "arm,kind"}, "--by arm --by kind"),
        ("y ~ x", None, {"by": "log(y)"}, "undefined or infinite"),
        ("size | wiener + dec(kind) ~ 1", "size", {"fixed": "kind"}, "Take kind out of"),
        ("sure | cumulative ~ x", 'sure >= "maybe"', {}, 'sure == "maybe" or sure == "yes"'),
        ("sure | cumulative ~ x", None, {"statistic": "median"}, "an order but no amounts"),
        ("y ~ x", "y", {"bins": 3}, "Add by="),
        ("y ~ x", "log(y)", {}, "undefined or infinite on some rows in the data"),
        (
            "size | gaussian ~ x",
            "log(size)",
            {},
            "undefined or infinite on some rows in replicates",
        ),
        ("abs(y) ~ x", "y", {}, "cannot be turned back"),
        ("arm | categorical ~ x", "arm", {}, "are labels"),
        ("y/2 | von_mises ~ x", "y", {}, "is an angle"),
        ("y | cens(kind) ~ x", "y", {}, "like with like"),
        ("y | weights(w) ~ 1; x | gaussian ~ 1", "x*y", {}, "weigh the rows differently"),
        ("y ~ 1; x | gaussian ~ 1", None, {"statistic": "sd"}, "several outcomes"),
        ("y ~ 1; x | gaussian ~ 1", "x", {"free": True, "fixed": "x"}, "out of fixed="),
    ],
)
def test_what_has_no_meaning_is_refused(text, expression, options, words):
    with pytest.raises(StangenError, match=words):
        made_up(text, ODD).check(expression, **options)


@pytest.mark.parametrize(
    ("expression", "words"), [("q[1]", "Add free=True"), ("q", "a value for each level")]
)
def test_a_state_alone_needs_its_own_history_and_an_index(expression, words):
    with pytest.raises(StangenError, match=words):
        made_up(BANDIT, TRIALS).check(expression)
