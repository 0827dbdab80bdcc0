"""Means, contrasts, slopes and R², against closed forms."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from made_up import LEARNER, by_row, made_up, values_of_options
from numpy.testing import assert_allclose
from sample_tables import mixed
from scipy import stats
from scipy.special import expit, logit

from stangen import StangenError, StangenWarning
from stangen.analysis import progress
from stangen.analysis.result_tables import ResultTable
from stangen.library.distributions.derived import Derived
from stangen.library.families import FAMILIES

TABLE = mixed(subjects=6, trials=8).assign(w=[0, 1, 3] * 16)
X, Z = TABLE.x.to_numpy(), TABLE.z.to_numpy()
CUTS = {"cutpoint[1]": -1, "cutpoint[2]": 0, "cutpoint[3]": 1.5}
MEMORY = "sequence trial | subject; state m = 0.5 -> m + 0.3*(other - m); choice ~ m + x"


def few(text, values=None, table=TABLE):
    return made_up(text, table, values, draws=4)


def exactly(text, values=None, table=TABLE, draws=2):
    """Every parameter is 0.4 unless given."""
    return made_up(text, table, values, chains=1, draws=draws, spread=0)


def one(table):
    return table["mean"].item()


def test_a_linear_model():
    fit = few("y ~ x*side + z")
    a, b, c, shift, tilt = by_row(
        fit, "b_Intercept", "b_x", "b_z", "b_side[right]", "b_x:side[right]"
    )
    right = np.array([0, 1])
    means = a + c * Z.mean() + shift * right + (b + tilt * right) * X.mean()
    assert_allclose(fit.means("y", between="side", summary=False), means)
    assert_allclose(fit.slopes("y", of="x", between="side", summary=False), b + tilt * right)
    crossed = fit.contrast("y", between=["side", "x"], levels={"x": [1, 3]}, summary=False)
    assert_allclose(crossed, 2 * tilt)
    assert crossed.contrast.item() == "(right - left):(3 - 1)"
    at = fit.contrast("y", between="side", at={"x": [-1, 2], "z": 9}, summary=False)
    assert_allclose(at, shift + tilt * np.array([-1, 2]))
    explained = fit.predict().var("row", ddof=1)
    assert_allclose(
        fit.r2(summary=False)[..., 0], explained / (explained + fit.posterior.draws["sigma"] ** 2)
    )


def test_a_logistic_model():
    fit = few("choice | weights(w) ~ x + side")
    a, b, shift = by_row(fit, "b_Intercept", "b_x", "b_side[right]")
    left, right = (np.average(expit(a + b * X + s), -1, TABLE.w) for s in (0, shift))

    def contrast(compare, **options):
        found = fit.contrast("choice", between="side", compare=compare, summary=False, **options)
        return found[..., 0]

    assert_allclose(contrast("difference"), right - left)
    assert_allclose(contrast("ratio"), right / left)
    assert_allclose(contrast("odds_ratio"), np.exp(logit(right) - logit(left)))
    assert_allclose(contrast("odds_ratio", over="cells"), np.exp(shift[..., 0]))
    p = expit(a + b * X + shift * (TABLE.side == "right").to_numpy())
    slope = np.average(b * p * (1 - p), -1, TABLE.w)
    assert_allclose(fit.slopes("choice", of="x", summary=False), slope, rtol=1e-6)
    p = p[..., TABLE.index.repeat(TABLE.w)]
    explained = p.var(-1, ddof=1)
    assert_allclose(fit.r2(summary=False)[..., 0], explained / (explained + (p * (1 - p)).mean(-1)))


def test_a_ratio_of_ratios_is_a_log_linear_interaction():
    fit = few("rt | lognormal ~ side*flag + x")
    found = fit.contrast("rt", between=["side", "flag"], compare="ratio", summary=False)
    (name,) = (name for name in fit.posterior.draws if ":" in name)
    assert_allclose(found, np.exp(by_row(fit, name)))


def test_a_ratios_probability_is_of_being_above_one():
    fit = made_up("rt | lognormal ~ side", TABLE, {"b_side[right]": 0})
    found = fit.contrast("rt", between="side", compare="ratio")["probability"].item()
    assert found == (fit.posterior.draws["b_side[right]"] > 0).mean()


def test_cells_count_each_combination_once():
    fit = few("choice ~ cond + reward + x + factor(item)")
    grid = itertools.product("abc", [0, 1], [X.mean()], [1, 2, 3, 4])
    grid = pd.DataFrame(grid, columns=["cond", "reward", "x", "item"])
    expected = fit.predict(grid).to_numpy().reshape(2, 4, 3, 8).mean(-1)
    for option in ("between", "by"):
        found = fit.means("choice", over="cells", summary=False, **{option: "cond"})
        assert_allclose(found, expected)


def test_a_factor_with_one_level_leaves_the_others_crossed():
    table = TABLE[(TABLE.cond != "a") | (TABLE.side != "left")]
    fit = few("y ~ cond + side + lab", table=table)
    one_lab = table[table.lab == table.lab.iloc[0]]
    held = fit.means("y", over="cells", at={"lab": table.lab.iloc[0]})
    assert one(fit.means("y", over="cells", data=one_lab)) == pytest.approx(one(held))


@pytest.mark.parametrize("kind", ["mean", "response"])
@pytest.mark.parametrize(("left", "turn"), [("share", 2 * np.pi), ("share*pi()/180", 360)])
def test_a_summary_of_directions_is_not_cut_at_half_a_turn(left, turn, kind):
    fit = made_up(f"{left} | von_mises ~ 1", TABLE, {"kappa": 30}, draws=200)
    fit.posterior.draws["b_Intercept"][:] = np.resize([-60, 50, 70], 200)
    found = fit.predict(TABLE.head(1), kind=kind, summary=True).iloc[0]
    assert abs(found["share_mean"]) == pytest.approx(turn / 2, rel=0.02)
    assert found["share_upper"] - found["share_lower"] < turn / 6


def test_a_parameter_under_a_logit_link_has_odds():
    fit = few("choice ~ bernoulli(0.05 + 0.9*p); logit(p) ~ side")
    found = fit.contrast("p", between="side", compare="odds_ratio", summary=False)
    assert_allclose(found, np.exp(by_row(fit, "b_p_side[right]")))


@pytest.mark.parametrize("group", ["subject", "lab:subject"])
def test_cells_keep_a_level_in_the_cell_that_it_is_nested_in(group):
    table = TABLE[TABLE.subject != 4].iloc[3:]
    fit = few(f"y ~ lab + (1 | {group})", table=table)
    members = table.drop_duplicates("subject")
    by_lab = fit.predict(members).mean(["chain", "draw"]).to_series().groupby(members.lab).mean()
    assert_allclose(fit.means("y", over="cells", by="lab")["mean"], by_lab)
    assert one(fit.means("y", over="cells")) == pytest.approx(by_lab.mean())


def test_by_takes_several_columns_and_keeps_only_their_recorded_combinations():
    fit = few("y ~ x + (1 | subject)")
    means = fit.predict().mean(["chain", "draw"]).to_series()
    expected = means.groupby([TABLE.lab, TABLE.subject]).mean()
    pd.testing.assert_series_equal(
        fit.means("y", by=["lab", "subject"])["mean"], expected, check_names=False
    )


def test_columns_named_as_the_results_own_labels_stay_apart():
    fit = few("y ~ draw*contrast", table=TABLE.assign(contrast=TABLE.cond, draw=TABLE.side))
    table = fit.contrast("y", between="draw", by="contrast")
    assert table.index.names == ["contrast", "contrast_level"] and len(table) == 3
    assert fit.means("y", between="draw", summary=False).dims == ("chain", "draw", "draw_level")
    assert fit.means("y", between="draw", by="draw").index.names == ["draw", "draw (recorded)"]


def test_an_ordinal_outcome_has_a_row_for_each_level():
    table = exactly("rating | cumulative ~ x", CUTS).means("rating", at={"x": [0, 2]})
    expected = np.diff(expit(np.array([-np.inf, -1, 0, 1.5, np.inf]) - 0.8))
    assert_allclose(table.loc[2, "mean"], expected)
    assert table.loc[2].index.tolist() == [1, 2, 3, 4]


def test_a_table_says_its_scale_until_it_is_changed():
    table = exactly("log(rt) ~ x + side").contrast("log(rt)", between="side", at={"x": 1})
    for shown in (str(table), str(table.round(2)), table._repr_html_()):
        assert "Difference in the mean of log(rt)" in shown and "at x = 1" in shown
    assert "log(rt)" not in str(np.exp(table))


def test_a_table_shows_the_digits_that_its_sds_support():
    numbers = {"mean": [11.595859, 0.0000412345], "sd": [2.271467, 0.0000123456]}
    others = {"probability": [0.271467, 0.99996], "elpd": [-1234.5678, 0.00004], "rows": [12345, 7]}
    table = ResultTable(numbers | others, index=[0.123456, 2.0])
    expected = [
        ["0.123456", "11.60", "2.27", "0.271", "-1234.6", "12345"],
        ["2.000000", "0.0000412", "0.0000123", "0.99996", "4e-05", "7"],
    ]
    assert [line.split() for line in str(table).splitlines()[1:]] == expected
    assert all(f">{cell}<" in table._repr_html_() for row in expected for cell in row)
    assert table.to_dict("list") == numbers | others
    assert "11.59586" in str(table.round(5))


def test_a_long_note_hides_no_column_in_a_terminal():
    table = ResultTable({"mean": [1.0], "sd": [0.5], "lower": [0.25], "note": ["n" * 200]})
    with pd.option_context("display.max_columns", 0):
        assert str(table).splitlines()[1].split() == ["0", "1.000", "0.500", "0.250", "n" * 200]


def test_a_state_is_held_or_follows_the_columns_that_are_set():
    fit = exactly(MEMORY)
    held = fit.means("choice", at={"m": [0, 1]})["mean"]
    assert_allclose(held, [expit(0.4 + 0.4 * m + 0.4 * X).mean() for m in (0, 1)])
    assert one(fit.means("choice", at={"m": 1}, over="cells")) == pytest.approx(
        expit(0.8 + 0.4 * X.mean())
    )
    fed = 1 - 0.5 * 0.7 ** np.arange(8)
    assert_allclose(fit.means("m", at={"other": 1}, by="trial")["mean"], fed)
    assert one(fit.slopes("m", of="other")) == pytest.approx((2 * fed - 1).mean())
    p = fit.predict()
    assert one(fit.slopes("choice", of="m")) == pytest.approx(float((0.4 * p * (1 - p)).mean()))


def test_one_value_of_an_indexed_state_is_held():
    fit = few(LEARNER)
    q, beta = values_of_options(TABLE, fit.posterior.draws["alpha"]), by_row(fit, "beta")
    p = expit(beta * (2 - q[..., 0]))
    assert_allclose(fit.means("choice", at={"q[1]": 2}, summary=False), p.mean(-1))
    assert_allclose(fit.predict(at={"q[1]": 2}), p)
    chosen = fit.means("q[choice]", at={"q[1]": 2}, summary=False)
    assert_allclose(chosen, (2 * p + q[..., 0] * (1 - p)).mean(-1))


def test_a_held_state_reaches_what_is_simulated():
    fit = exactly(MEMORY.replace("choice", "y"), draws=200)
    found = one(fit.means("abs(y) > 1", at={"m": 2, "x": 0}))
    assert found == pytest.approx(stats.norm(1.2, 0.4).sf(1), abs=0.005)
    drawn = fit.predict(kind="response", at={"m": 2, "x": 0})
    assert float(drawn.mean()) == pytest.approx(1.2, abs=0.02)


def test_a_total_effect_passes_through_other_outcomes():
    fit = few("y ~ x; y2 | gaussian ~ x + y")
    first, direct, second = (x[..., 0] for x in by_row(fit, "b_y_x", "b_y2_x", "b_y2_y"))
    assert_allclose(fit.slopes("y2", of="x", summary=False), direct)
    total = fit.slopes("y2", of="x", free=True, summary=False)
    assert_allclose(total, direct + first * second, rtol=1e-5)
    assert_allclose(fit.slopes("y2", of="x", free=True, fixed="y", summary=False), direct)


def test_an_ordinal_outcomes_levels_are_averaged_over_a_mediator():
    cuts = {name.replace("[", "_rating["): x for name, x in CUTS.items()}
    fit = exactly("choice ~ x; rating | cumulative ~ choice", cuts)
    low, high = (fit.means("rating", at={"choice": c})["mean"] for c in (0, 1))
    found = fit.means("rating", at={"x": 1}, free=True)["mean"]
    assert_allclose(found, low + expit(0.8) * (high - low))


def test_a_total_effect_passes_through_the_history():
    text = "y ~ x + last; sequence trial | subject; state last = 0 -> y"
    fit = exactly(text)
    options = {"between": "x", "levels": [0, 1], "by": "trial"}
    assert_allclose(fit.contrast("y", **options)["mean"], 0.4)
    total = np.cumsum(0.4 ** np.arange(1, 9))
    assert_allclose(fit.contrast("y", free=True, **options)["mean"], total)


def test_a_table_says_that_a_level_was_never_fitted():
    fit = exactly("y ~ x + (1 | subject)")
    assert "unseen levels of subject" in str(fit.means("y", at={"subject": 99}))
    assert "unseen" not in str(fit.means("y", at={"subject": 1}))


def test_new_groups_are_the_same_in_every_condition_without_a_seed():
    fit = exactly("y ~ side + (1 | subject)")
    found = fit.contrast("y", between="side", groups="new", seed=None, summary=False)
    assert_allclose(found, 0.4)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_a_slope_is_right_in_any_units(unit, origin):
    table = TABLE.assign(t=origin + unit * X)
    text = f"choice ~ bernoulli(inv_logit(beta*(t - {origin})/{unit})); beta ~ normal(0, 1)"
    p = expit(0.4 * X)
    found = one(exactly(text, table=table).slopes("choice", of="t"))
    assert found * unit == pytest.approx((0.4 * p * (1 - p)).mean(), rel=1e-5)


def test_a_slope_is_right_far_from_the_data():
    found = exactly("y ~ x").slopes("y", of="x", at={"x": 1e15})
    assert one(found) == pytest.approx(0.4, rel=1e-3)


def test_a_slope_is_right_where_a_column_spans_orders_of_magnitude():
    dose = np.geomspace(1e-3, 1e3, len(TABLE))
    found = exactly("y ~ log(dose)", table=TABLE.assign(dose=dose)).slopes("y", of="dose")
    assert one(found) == pytest.approx((0.4 / dose).mean(), rel=1e-4)


@pytest.mark.parametrize("term", ["poly(x, 3)", "bs(x, df=5)", "scale(x)", "abs(x)"])
def test_a_slope_passes_through_a_term(term):
    fit = few(f"y ~ {term}")
    below, above = (fit.predict(TABLE.assign(x=X + step)) for step in (-1e-6, 1e-6))
    expected = (above - below).mean("row") / 2e-6
    assert_allclose(fit.slopes("y", of="x", summary=False), expected, rtol=1e-4)


def test_a_slope_moves_a_column_that_is_computed_from_its_own():
    fit = exactly("y ~ x + square", table=TABLE.assign(square=X**2))
    with pytest.warns(StangenWarning, match="square is a function of x"):
        found = fit.slopes("y", of="x", at={"x": [-1, 2]})
    assert_allclose(found["mean"], [-0.4, 2], rtol=1e-6)


def test_the_slope_of_a_probability_is_a_density():
    found = exactly("y ~ z").slopes("y > x", of="x")
    assert one(found) == pytest.approx(-stats.norm(0.4 + 0.4 * Z, 0.4).pdf(X).mean(), rel=1e-5)


@pytest.mark.parametrize(("left", "turn"), [("angle", 2 * np.pi), ("angle*pi()/180", 360)])
def test_angles_are_averaged_and_compared_around_the_circle(left, turn):
    table = TABLE.assign(angle=np.tanh(TABLE.y) * turn / 7, sign=[-1, 1] * 24)
    fit = exactly(f"{left} | von_mises ~ 0 + sign", {"b_sign": 20}, table)
    assert abs(one(fit.means("angle"))) == pytest.approx(turn / 2)
    gap = (4 * np.arctan(20) / (2 * np.pi) - 1) * turn
    assert one(fit.contrast("angle", between="sign")) == pytest.approx(gap)


def test_r2_is_of_the_left_side_and_of_proportions():
    assert exactly("log(rt) ~ x").r2().index.tolist() == ["log(rt)"]
    n = np.resize([4, 8, 30], len(TABLE))
    found = exactly("k | trials(n) ~ x", table=TABLE.assign(n=n, k=TABLE.k.clip(upper=4))).r2()
    p = expit(0.4 + 0.4 * X)
    expected = p.var(ddof=1) / (p.var(ddof=1) + (p * (1 - p) / n).mean())
    assert found.loc["k/n", "mean"] == pytest.approx(expected)


def test_r2_counts_group_effects_as_explained_also_within_a_split():
    fit = exactly("y ~ x + (1 | subject)")
    explained = fit.predict()[0, 0].to_series().groupby(TABLE.side).var()
    assert_allclose(fit.r2(by="side")["mean"], explained / (explained + 0.16))


# A lone lba has no mean, which the matrix expects.
@pytest.mark.parametrize(
    "name",
    [name for name, family in FAMILIES.items() if family.formulas.variance and name != "lba"],
)
def test_a_familys_variance_is_that_of_its_density(name, monkeypatch):
    family = FAMILIES[name]
    column = {"binary": "choice", "count": "k", "real": "share"}[family.support.kind]
    left = f"{column} | {name}" + (" + trials(n)" if family.needs else "")
    usual = {"nu": 7, "shape": 3, "ndt": 0.01}
    values = {p.name: usual[p.name] for p in family.parameters if p.name in usual}
    values |= {"b_Intercept": 3} if name in ("inverse_gaussian", "wald") else {}
    values |= {"cutpoint[1]": -1, "cutpoint[2]": 1} if family.cutpoints else {}
    fit = exactly(f"{left} ~ x", values, TABLE.head(12))
    exact = one(fit.r2())
    monkeypatch.setattr(Derived, "variance", lambda distribution: None)
    assert one(fit.r2()) == pytest.approx(exact, rel=1e-4)


def test_r2_names_the_outcomes_that_have_none():
    table = exactly("y ~ x; cond | categorical ~ x").r2(by="side")
    assert table.index.tolist() == [("y", "left"), ("y", "right")]
    assert "'cond' is nominal" in str(table)


def test_predictions_are_given_for_each_held_value():
    fit = exactly("y ~ x + z + size")
    at = {"x": [0, 1, 2], "z": [5, 10]}
    table = fit.predict({"size": [1, 2]}, at=at, summary=True)
    assert len(table.drop_duplicates(["x", "z", "size"])) == 12
    assert_allclose(table.y_mean, 0.4 * (1 + table.x + table.z + table["size"]))
    assert_allclose(fit.predict({"size": [1]}, at=at).sel(x=2, z=5), 0.4 * 9)


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("k | trials(n) ~ x", "k/n"),
        ("count | poisson ~ x", "count == 0"),
        ("choice ~ x", "1 - choice"),
        ("share | beta ~ x", "share"),
        ("choice ~ bernoulli(p); p = 0.1 + 0.8*Phi(beta*x); beta ~ normal(0, 1)", "p"),
        ("y ~ a*z; logit(a) ~ x; logit(a), b_* ~ normal(0, 1)", "a"),
    ],
)
def test_what_the_model_makes_a_probability_has_odds(text, expression):
    fit, options = exactly(text), {"between": "x", "levels": [0, 1]}
    low, high = logit(fit.means(expression, **options)["mean"])
    found = fit.contrast(expression, compare="odds_ratio", **options)
    assert one(found) == pytest.approx(np.exp(high - low))


def odds(expression):
    return lambda fit: fit.contrast(expression, between="side", compare="odds_ratio")


def slope(of, expression="y", **options):
    return lambda fit: fit.slopes(expression, of=of, **options)


@pytest.mark.parametrize(
    ("text", "ask", "message"),
    [
        ("share/10 | gamma ~ side", odds("share"), "not make share a probability"),
        ("k | trials(n) ~ side", odds("k"), 'proportion: "k/n"'),
        (
            "y ~ x",
            lambda fit: fit.contrast("y", between="x", levels=[-3, 3], compare="ratio"),
            "changes sign",
        ),
        ("y ~ side", slope("side"), "as levels"),
        ("y ~ mo(item)", slope("item"), "as levels"),
        ("y ~ factor(item)", slope("item"), "as levels"),
        ("y ~ item + (1 | item)", slope("item"), "as levels"),
        ("y ~ flag", slope("flag"), "as levels"),
        ("y ~ x + ifelse(x > 0, z, 0)", slope("x"), "changes in steps"),
        ("y ~ sqrt(count)", slope("count"), "no finite slope"),
        ("y ~ x", slope("x", "abs(y) > 1"), "has to be simulated"),
        ("y ~ x", slope("z"), "does not depend on 'z'"),
        ("y ~ x", lambda fit: fit.r2(by="x"), "only one at some level of x"),
        ("cond ~ x", lambda fit: fit.r2(), "no distances"),
        ("share | von_mises ~ x", lambda fit: fit.means("2*share"), "is an angle"),
        ("y ~ d; d = 2*x", lambda fit: fit.means("y", at={"d": 1}), "is a definition"),
        ("y ~ flag", lambda fit: fit.means("y", at={"flag": 2}), "True or False"),
        ("y ~ x", lambda fit: fit.means("y", at={"x": []}), "No value"),
        ("y ~ x", lambda fit: fit.means("y", levels=[1]), "levels cannot be"),
        ("y ~ x", lambda fit: fit.means("y", over="cell"), "Did you mean 'cells'"),
        ("y ~ mo(item)", lambda fit: fit.means("y", at={"item": 1.5}), "'item' would be 1.5"),
        (
            "y ~ (1 | subject)",
            lambda fit: fit.means("y", between="subject", groups="none"),
            "has its own effects",
        ),
        (LEARNER, lambda fit: fit.means("choice", at={"q[choice]": 1}), "not the same one"),
        (LEARNER, lambda fit: fit.means("choice", at={"q[1]": 1}, over="cells"), "or hold it"),
        (
            "choice ~ mixture(0.5, bernoulli(0.5), bernoulli(m), by=subject);"
            "sequence trial | subject; state m = 0.5 -> 0.1 + 0.8*choice; y | gaussian ~ m",
            lambda fit: fit.means("choice", free=True),
            "would have to be drawn together",
        ),
        (LEARNER, lambda fit: fit.means("choice", free=True), "recorded for other values"),
        (
            "y ~ x; y2 | gaussian ~ y",
            lambda fit: fit.predict(kind="response", at={"y": 1}),
            "would be simulated",
        ),
        (
            "y ~ x; y2 | gaussian ~ y",
            lambda fit: fit.means("y2", by="y", free=True),
            "draws 'y' together",
        ),
    ],
)
def test_a_question_with_no_meaning_is_refused(text, ask, message):
    with pytest.raises(StangenError, match=message):
        ask(exactly(text))


def test_r2_is_refused_where_the_variance_is_infinite():
    with pytest.raises(StangenError, match="no finite variance"):
        exactly("y | student ~ x", {"nu": 1.8}).r2()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_question_shows_a_bar_only_in_a_terminal(is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    exactly("y ~ side").means("y", between="side")
    assert ("Averaging" in stream.getvalue()) == is_terminal
