"""Curves and checks compare like with like."""

import io

import numpy as np
import pandas as pd
import pytest
from made_up import LEARNER, made_up
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy import stats

from stangen import StangenError, plots
from stangen.analysis.curves import shortcuts

TABLE = mixed(subjects=4, trials=12).assign(w=[0, 1, 3] * 16, near=lambda t: t.x + 0.3 * t.z)


def curve_of(figure):
    return next(line for line in figure.axes[0].lines if line.get_ls() == "-").get_xydata().T


def caption(figure):
    return " ".join(figure.get_supxlabel().split())


def averaged(fit, rows, weights=None):
    return np.average(fit.predict(rows).mean(["chain", "draw"]), weights=weights)


@pytest.mark.parametrize("left", ["choice | weights(w)", "log(rt) | weights(w)"])
def test_a_curve_averages_the_same_weighted_rows_at_each_point(left):
    fit = made_up(f"{left} ~ x + near + (1 | subject)", TABLE, draws=5)
    figure = plots.curves(fit, "x")
    x, y = curve_of(figure)[:, ::12]
    assert_allclose(y, [averaged(fit, TABLE.assign(x=point), TABLE.w) for point in x])
    assert "averaged over 32 fitted rows with their weights" in caption(figure)


def test_levels_are_adjusted_as_a_contrast_is():
    fit = made_up("choice ~ side + near", TABLE, draws=5)
    means = next(line for line in plots.curves(fit, "side").axes[0].lines).get_ydata()
    assert np.diff(means) == pytest.approx(fit.contrast("choice", between="side")["mean"].iloc[0])


def test_a_curve_keeps_each_rows_state():
    fit = made_up(LEARNER.replace("q[0])\n", "q[0]) + offset(x)\n"), TABLE, draws=5)
    x, y = curve_of(plots.curves(fit, "x"))[:, ::24]
    assert_allclose(y, [averaged(fit, TABLE.assign(x=point)) for point in x])
    assert "other predictors vary" in caption(plots.curves(fit, "trial"))


def test_a_long_table_is_averaged_on_a_sample_that_stands_for_it(monkeypatch):
    table = mixed(subjects=20, trials=50)
    fit = made_up("y ~ x + z", table, draws=5)
    whole = curve_of(plots.curves(fit, "x"))
    monkeypatch.setattr(shortcuts, "_MOST_ROWS", 5000)
    figure = plots.curves(fit, "x")
    assert_allclose(curve_of(figure), whole, atol=0.004)
    assert "on 100 of each curve's rows" in caption(figure)


def test_a_curve_in_log_units_says_so():
    fit = made_up("log(rt) ~ x", TABLE, draws=5)
    for name in ("rt", "log(rt)"):
        assert plots.curves(fit, "x", outcome=name).axes[0].get_ylabel() == f"mean of {name}"


def test_each_replicate_is_split_by_its_own_outcome():
    values = {"b_y_Intercept": 0, "b_y_choice": 5, "sigma_y": 0.1}
    check = made_up("choice ~ 1; y | gaussian ~ choice", TABLE, values, spread=0).check(by="choice")
    means = check.table.xs(("y", "mean"), level=("outcome", "statistic"))
    assert_allclose(means["median"], [0, 5], atol=0.02)
    assert_allclose(means["observed"], TABLE.groupby("choice").y.mean())
    assert check.table.loc[("y", "0", "maximum"), "upper"] < 0.5
    check.plot().savefig(io.BytesIO(), dpi=20)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("by", ["last", "before"])
def test_each_replicate_is_split_by_its_own_state(by, free):
    text = "choice ~ beta*before; sequence trial | subject; state last = 0 -> choice;"
    fit = made_up(text + "before = 2*last - 1", TABLE, {"beta": 2}, spread=0)
    shares = fit.check(by=by, free=free, draws=60).table.xs("share of 1", level="statistic")
    last = TABLE.groupby("subject").choice.shift(fill_value=0)
    assert_allclose(shares["observed"], TABLE.groupby(last).choice.mean())
    assert_allclose(shares["median"], [0.12, 0.88], atol=0.05)


def test_a_state_with_many_values_is_split_in_quarters():
    check = made_up(LEARNER, TABLE).check(by="q[1] - q[0]", draws=10)
    assert all(" to " in level for level in check.table.index.get_level_values(1))
    check.plot().savefig(io.BytesIO(), dpi=20)


def test_a_whole_weight_is_replicated_as_that_many_rows():
    table = pd.DataFrame({"y": [0, 1], "w": [600, 400]})
    check = made_up("y | weights(w) ~ 1", table, {"b_Intercept": 0}, draws=200, spread=0).check()
    row = check.table.iloc[0]
    assert row["observed"] == pytest.approx(0.4)
    assert_allclose(
        row[["lower", "upper"]], stats.binom.ppf([0.025, 0.975], 1000, 0.5) / 1000, atol=0.01
    )
    assert check.replicated.sizes["row"] == 2


def test_a_check_by_trial_keeps_the_trials_in_order():
    table = pd.DataFrame({"trial": np.tile(np.arange(1, 61), 2)}).assign(y=lambda t: -t.trial)
    figure = (
        made_up("y ~ trial", table, {"b_trial": -1}, spread=0).check(by="trial", draws=5).plot()
    )
    observed = next(line for line in figure.axes[0].lines if line.get_label() == "observed")
    assert_allclose(observed.get_ydata(), -np.arange(1, 61))


def test_a_fractional_weight_leaves_the_other_rows_replicated():
    table = pd.DataFrame({"y": [0, 1, 1], "w": [600, 400, 0.5]})
    check = made_up("y | weights(w) ~ 1", table, {"b_Intercept": 0}, draws=200, spread=0).check()
    assert_allclose(check.table.iloc[0][["lower", "upper"]], [0.469, 0.531], atol=0.01)


NORMAL = stats.norm.ppf(np.linspace(0.01, 0.99, 99))


def test_replicates_are_censored_at_a_shared_deadline():
    table = pd.DataFrame({"y": NORMAL.clip(max=0.5), "cut": 1 * (NORMAL > 0.5)})
    fit = made_up("y | cens(cut) ~ 1", table, {"b_Intercept": -1, "sigma": 1}, spread=0)
    check = fit.check()
    found = check.table.loc["y"]
    assert found.loc["mean", "observed"] == pytest.approx(table.y.mean())
    share = found.loc["share censored"]
    assert share["observed"] == pytest.approx(table.cut.mean()) and share["p_above"] == 0
    assert share["median"] == pytest.approx(stats.norm.sf(1.5), abs=0.012)
    assert check.replicated.y.max() == 0.5 and "censored at the deadline of 0.5" in str(check)
    for by in ("cut", "y", "y > 1"):
        with pytest.raises(StangenError, match="like with like"):
            fit.check(by=by)


def test_a_floor_and_a_deadline_each_have_their_share():
    kinds = np.select([NORMAL <= -1, NORMAL > 0.5], ["left", "right"], "none")
    table = pd.DataFrame({"y": np.exp(NORMAL.clip(-1, 0.5)), "cut": kinds, "g": [0, 1, 2] * 33})
    fit = made_up("log(y) | cens(cut) ~ 1", table, {"b_Intercept": 0, "sigma": 1}, spread=0)
    check = fit.check(by="g")
    shares = check.table.groupby("statistic")[["observed", "median"]].mean()
    assert_allclose(shares.loc["share censored, left"], stats.norm.cdf(-1), atol=0.02)
    assert_allclose(shares.loc["share censored, right"], stats.norm.sf(0.5), atol=0.02)
    check.plot().savefig(io.BytesIO(), dpi=20)


def test_with_a_limit_for_each_row_a_check_says_that_it_fills_in():
    limits = np.resize([0.5, 0.6], 99)
    table = pd.DataFrame({"y": NORMAL.clip(max=limits), "cut": 1 * (limits < NORMAL)})
    check = made_up("y | cens(cut) ~ 1", table, {"b_Intercept": 0, "sigma": 1}, spread=0).check()
    found = check.table.loc["y"]
    assert found.loc["median", "observed"] == pytest.approx(0)
    assert found.loc["90% quantile", ["observed", "p_above"]].isna().all()
    assert "can miss a misfit" in str(check)


def test_a_state_is_averaged_with_the_rows_weights():
    table = TABLE.assign(w=TABLE.subject - 1)
    fit = made_up(LEARNER.replace("choice ~", "choice | weights(w) ~"), table, draws=5)
    each = fit.evaluate("q[1]").mean(["chain", "draw"]).to_numpy().reshape(4, 12)
    assert_allclose(curve_of(plots.state(fit, "q[1]", by=[]))[1], np.arange(4) @ each / 6)


def test_an_unpooled_estimate_counts_rows_by_their_weights():
    fit = made_up("y | weights(w) ~ 1 + (1 | subject)", TABLE)
    points = plots.shrinkage(fit).axes[0].lines[0]
    means = [np.average(rows.y, weights=rows.w) for _, rows in TABLE.groupby("subject")]
    assert_allclose(points.get_xdata(), means, atol=1e-5)
