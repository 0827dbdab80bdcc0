"""A check sees a wrong dependence between outcomes, and the joint plot draws its numbers."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from made_up import made_up
from numpy.testing import assert_allclose
from scipy import stats

import stangen
from stangen import StangenError, plots
from stangen.analysis.checks.residual_ranks import mid_ranks
from stangen.cli import main

MARGINS = "a | gaussian ~ x; b | gaussian ~ x"
JOINED = f"{MARGINS}; copula(a, b)"
VALUES = {
    "b_a_Intercept": 0,
    "b_a_x": 2,
    "sigma_a": 1,
    "b_b_Intercept": 0,
    "b_b_x": 2,
    "sigma_b": 1,
}
RESIDUAL, SPREAD = "residual correlation", "sd of residual correlations"


def observed(correlations, rows=100, seed=0):
    """Each level of g has its own correlation. x explains four fifths of both outcomes."""
    rng, r = np.random.default_rng(seed), np.repeat(correlations, rows)
    x, first, second = rng.normal(size=(3, r.size))
    g = np.repeat(np.arange(len(correlations)), rows)
    b = 2 * x + r * first + np.sqrt(1 - r**2) * second
    return pd.DataFrame({"g": g, "x": x, "a": 2 * x + first, "b": b})


def at_truth(table, rescor=None, text=None, **values):
    values = VALUES | values | ({} if rescor is None else {"rescor__a__b": rescor})
    text = text or (MARGINS if rescor is None else JOINED)
    return made_up(text, table, values, draws=100, spread=0)


def of_pair(check, statistic=RESIDUAL, pair="a, b"):
    return check.table.loc[pair].xs(statistic, level="statistic")


def crosses(axes):
    return [line.get_ydata() for line in axes.lines if line.get_label() == "observed"]


def test_a_weight_is_so_many_ranks():
    rng = np.random.default_rng(0)
    values, weights = rng.integers(6, size=(2, 30))
    copies = np.repeat(values, weights)
    expected = (stats.rankdata(copies) - 0.5) / copies.size
    assert_allclose(np.repeat(mid_ranks(values, weights), weights), expected)


def test_the_correlations_are_spearmans_of_the_values_and_of_the_errors():
    table = observed([-0.6, 0.5], rows=300)
    table.loc[::7, "a"], table.loc[::5, "b"] = np.nan, np.nan
    check = at_truth(table, 0.0).check(by="g")
    levels = [rows for _, rows in table.dropna().groupby("g")]
    raw = [stats.spearmanr(t.a, t.b)[0] for t in levels]
    left = [stats.spearmanr(t.a - 2 * t.x, t.b - 2 * t.x)[0] for t in levels]
    assert_allclose(of_pair(check, "rank correlation")["observed"], raw)
    found = of_pair(check)["observed"]
    assert_allclose(found, left, atol=0.02)
    sd = np.sqrt(np.cov(found, aweights=[len(t) for t in levels], ddof=0))
    assert_allclose(of_pair(check, SPREAD)["observed"], sd)


def test_a_missing_copula_shows():
    table = observed([0.5, 0.5])
    assert (of_pair(at_truth(table).check(by="g"))["p_above"] == 0).all()
    assert of_pair(at_truth(table, 0.5).check(by="g"))["p_above"].between(0.025, 0.975).all()


@pytest.mark.parametrize(
    ("correlations", "rows"), [([-0.3, 0.3], 100), (np.linspace(-0.4, 0.4, 42), 30)]
)
def test_a_correlation_that_is_wrongly_shared_shows(correlations, rows):
    wrong, right = (
        of_pair(at_truth(observed(r, rows), 0.0).check(by="g"), SPREAD)["p_above"].item()
        for r in (correlations, np.zeros(len(correlations)))
    )
    assert wrong == 0 and 0.025 < right < 0.975


@pytest.fixture(scope="module")
def with_formula():
    table = observed([-0.3, 0.3]).replace({"g": {0: "easy", 1: "hard"}})
    z = np.arctanh(0.3)
    values = {"fisher_rescor__a__b": -z, "b_rescor__a__b_g[hard]": 2 * z}
    return at_truth(table, text=f"{JOINED}; rescor ~ g", **values)


def test_the_right_formula_passes(with_formula):
    assert with_formula.check(by="g").table.loc["a, b"]["p_above"].between(0.025, 0.975).all()


@pytest.mark.thorough
def test_a_report_splits_the_pairs_as_the_formula_does(with_formula, tmp_path):
    with_formula.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.search(r'<img [^>]*alt="Pairs of outcomes, by g"', page)


def test_weights_are_repeated_rows_and_a_pair_takes_the_lesser():
    table = observed([0.5, -0.5]).assign(w=np.resize([1, 3, 0, 2], 200))
    table.loc[table.w == 3, "b"] *= -1
    text = "a | gaussian + weights(w) ~ x; b | gaussian + weights(2*w) ~ x"
    copies = table.loc[table.index.repeat(table.w)]
    expected = of_pair(at_truth(copies).check(by="g"))["observed"]
    for weights in (table.w, table.w / 7):
        found = of_pair(at_truth(table.assign(w=weights), text=text).check(by="g"))["observed"]
        assert_allclose(found, expected, atol=0.03)


def test_censoring_at_one_limit_is_compared_like_with_like():
    table = observed([0.6, 0.6], rows=200)
    table = table.assign(cut=(table.a > 0) * 1, a=table.a.clip(upper=0))
    text = JOINED.replace("gaussian", "gaussian + cens(cut)", 1)
    right, wrong = (of_pair(at_truth(table, r, text).check(by="g")) for r in (0.6, 0.0))
    assert right["p_above"].between(0.025, 0.975).all() and (wrong["p_above"] == 0).all()


def test_values_filled_in_without_the_copula_are_not_compared():
    table = observed([0.6, 0.6])
    limit = np.where(table.g == 0, np.linspace(0, 3, 200), np.inf)
    table = table.assign(cut=(table.a > limit) * 1, a=np.minimum(table.a, limit))
    censored = MARGINS.replace("gaussian", "gaussian + cens(cut)", 1)
    check = at_truth(table, 0.6, f"{censored}; copula(a, b)").check(by="g")
    assert of_pair(check)["observed"].isna().tolist() == [True, False]
    assert of_pair(check, SPREAD)["observed"].isna().all()
    seen, _, trend, _ = plots.joint(check).axes
    assert [np.isnan(y).all() for y in crosses(trend)] == [True, False]
    (hollow,) = (c for c in seen.collections if c.get_label() == "censored, as recorded")
    assert_allclose(np.sort(hollow.get_offsets()[:, 0]), np.sort(table.a[table.cut == 1]))
    assert (of_pair(at_truth(table, text=censored).check(by="g"))["p_above"] < 0.025).all()


def test_a_time_is_ranked_and_drawn_within_its_decision():
    """Lower responses are slow and unsure, which is no dependence of the time's own."""
    text = "rt | wiener + dec(up) ~ 1; sure | gaussian ~ up"
    values = {"b_rt_Intercept": 0, "bs_rt": 2, "ndt_rt": 0.2, "bias_rt": 0.8}
    values |= {"b_sure_Intercept": 0, "b_sure_up": 3, "sigma_sure": 1}
    table = stangen.Model(text, stangen.design(trial=600)).simulate(values)
    assert stats.spearmanr(table.rt, table.sure)[0] < -0.25
    check = made_up(text, table, values, draws=30, spread=0).check()
    row = check.table.loc[("rt, sure", RESIDUAL)]
    assert abs(row["median"]) < 0.03 and abs(row["observed"]) < 4 / np.sqrt(len(table))
    axes = plots.joint(check).axes
    for up, (seen, trend) in enumerate(zip(axes[::4], axes[2::4], strict=True)):
        own = table[table.up == up]
        assert seen.get_title() == f"observed, up {up}"
        assert_allclose(np.sort(seen.collections[0].get_offsets()[:, 0]), np.sort(own.rt))
        fifths = np.ceil(5 * (own.rt.rank() - 0.5) / len(own))
        assert_allclose(crosses(trend)[0], own.sure.groupby(fifths).mean())


def test_each_data_set_is_split_by_its_own_outcome():
    table = observed([0.0, 0.0]).assign(up=lambda t: (t.x > 0) * 1)
    fit = at_truth(table, text=f"up | bernoulli ~ x; {MARGINS}", b_up_x=2)
    check = fit.check(by="up")
    assert of_pair(check, pair="up, a")["observed"].isna().all()
    trend = plots.joint(check, ["a", "b"]).axes[2]
    for up, own in table.groupby("up"):
        fifths = np.ceil(5 * (own.a.rank() - 0.5) / len(own))
        assert_allclose(crosses(trend)[up], own.b.groupby(fifths).mean())


def test_figures_hold_the_checks_correlations():
    fit = at_truth(observed(np.linspace(-0.5, 0.5, 6), rows=30), 0.0)
    check = fit.check(by="g")
    expected = of_pair(check)["observed"]
    for figure in (plots.joint(fit, by="g"), plots.joint(fit.check(), by="g"), check.plot()):
        assert_allclose(crosses(figure.axes[-1])[0], expected)
    assert f"sd {of_pair(check, SPREAD)['observed'].item():.2f}," in figure.axes[-1].get_title()
    chosen = plots.joint(check, only=[4, 1])
    assert len(chosen.axes) == 4
    assert_allclose(crosses(chosen.axes[-1])[0], expected[["4", "1"]])


def test_unordered_outcomes_and_priors_have_no_residuals():
    table = observed(np.zeros(5), rows=12).assign(kind=np.resize([*"pqr"], 60))
    fit = made_up("kind | categorical ~ 1; a | gaussian ~ x", table, draws=5)
    assert RESIDUAL not in fit.check(by="g").table.index.get_level_values("statistic")
    plots.joint(fit, by="g", only=[0, 1]).savefig(io.BytesIO(), dpi=20)
    with pytest.raises(StangenError, match="only="):
        plots.joint(fit, by="g")
    prior = stangen.prior_check(stangen.Model(JOINED, table[["g", "x"]]), by="g", values=VALUES)
    assert plots.joint(prior).axes[0].get_ylabel() == "rank correlation"


def test_the_command_takes_by(tmp_path):
    made_up(JOINED, observed([0, 0], rows=10), draws=5).save(tmp_path / "fit.nc", keep=["g"])
    with pytest.raises(SystemExit) as ended:
        main(
            ["plot", str(tmp_path / "fit.nc"), "joint", "--by", "g", "-o", str(tmp_path / "a.svg")]
        )
    assert not ended.value.code and "g 1" in (tmp_path / "a.svg").read_text(encoding="utf-8")


@pytest.mark.validate
@pytest.mark.parametrize(
    ("correlations", "rows"), [([-0.3, 0.3], 100), (np.linspace(-0.3, 0.3, 42), 30)]
)
def test_power_and_false_alarms(correlations, rows, runs=100):
    def alarms(truth):
        fits = (at_truth(observed(truth, rows, seed), 0.0) for seed in range(runs))
        checks = (fit.check(by="g", draws=100, seed=seed + runs) for seed, fit in enumerate(fits))
        return sum(abs(of_pair(c, SPREAD)["p_above"].item() - 0.5) > 0.475 for c in checks)

    assert alarms(correlations) > 0.8 * runs
    # The data is as likely to have any of 101 ranks, and 6 of those raise an alarm.
    assert stats.binomtest(alarms(np.zeros(len(correlations))), runs, 6 / 101).pvalue > 0.005
